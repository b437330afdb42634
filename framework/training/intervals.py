"""How many steps lie between two evaluations, unless `eval_every` says so."""

import math

_SHARE = 0.1  # of the training steps' cost, which the evaluations between them may add
_MOST = 50  # evaluations in a run, which are enough for a curve
_FEWEST_TO_CHOOSE_FROM = 5


def eval_interval(steps: int, cost: float, chooses: bool) -> int:
    """Spread evaluations of `cost` steps each over the run. 0 means only the one at its end.

    No clock is read, so any machine gets the same interval.
    """
    count = min(1 + int(_SHARE * steps / cost), _MOST)
    if chooses:
        count = max(count, _FEWEST_TO_CHOOSE_FROM)
    return math.ceil(steps / count) if count > 1 else 0
