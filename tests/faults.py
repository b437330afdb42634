"""Kill each recipe on each engine at random moments, and compare it with an unbroken run."""

import argparse
import itertools
import random
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tests.launching import ENGINES, assert_same_bits, finish, series, start, wait_for_step
from tests.recipes.cases import all_cases
from tests.recipes.method_cases import METHODS

STEPS_A_KILL = 12
EARLY = 0.2  # the share of kills that come while the process is starting


class Outcome(NamedTuple):
    steps: list[int]  # the last that had been logged at each kill
    torn: int  # kills that left a half-written file


def survive(case, engine, kills, seed, cwd, warm=False):
    """Raises `AssertionError` unless the weights, the losses and the result agree bit for bit."""
    rng, steps = random.Random(f"{case} {engine} {seed}"), STEPS_A_KILL * (kills + 2)
    overrides = [*case.tiny, *case.stateful, f"engine={engine}", f"steps={steps}"]
    command = (sys.executable, "-m", f"recipes.{case.recipe}", *overrides, "checkpoint_every=1")

    def launch(name):
        return start(f"run_dir={name}", cwd=cwd, command=command, warm=warm and engine)

    began, unbroken = time.monotonic(), launch("unbroken")
    wait_for_step(unbroken, cwd / "unbroken", 1)
    start_up = time.monotonic() - began
    wait_for_step(unbroken, cwd / "unbroken", steps)
    step_time = (time.monotonic() - began - start_up) / steps
    finish(unbroken)

    folder, reached, torn = cwd / "killed", [0], 0
    for target in sorted(rng.sample(range(1, steps - 2 * STEPS_A_KILL), kills)):
        process = launch("killed")
        if rng.random() < EARLY:
            time.sleep(rng.uniform(0, 0.8 * start_up))
        else:
            wait_for_step(process, folder, max(target, max(reached) + 1), pause=0.001)
            time.sleep(rng.uniform(0, step_time))
        process.kill()
        finish(process, -signal.SIGKILL)
        reached.append(max(series(folder), default=0))
        torn += any(folder.rglob("*.partial"))
    finish(launch("killed"))
    assert_same_bits(folder, cwd / "unbroken")
    assert not any(folder.rglob("*.partial"))
    return Outcome(reached[1:], torn)


def main():
    parser = argparse.ArgumentParser("python -m tests.faults", description=__doc__)
    parser.add_argument("--kills", type=int, default=10, help="of each run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2, help="runs at once")
    options = parser.parse_args()

    def attempt(pair):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                steps, torn = survive(*pair, options.kills, options.seed, Path(scratch))
            except AssertionError as error:
                print(f"{pair[0]} on {pair[1]}: FAILED. {error}", flush=True)
                return False
        print(f"{pair[0]} on {pair[1]}: identical. Killed after steps {steps}; {torn} in a write.")
        return True

    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(attempt, itertools.product([*all_cases(), *METHODS], ENGINES)))
    print(f"{sum(passed)} of {len(passed)} runs ended with the unbroken run's weights.")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
