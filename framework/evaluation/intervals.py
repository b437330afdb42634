"""95% intervals of a score, for the chance in which examples were scored."""

import math
from collections.abc import Callable

import numpy as np

_Z = 1.959963984540054  # the normal distribution's 97.5th percentile
_FEWEST_RESAMPLES, _MOST_RESAMPLES = 200, 1000
_VALUES = 10**8  # resampled in all, between those limits


def wilson(share: float, count: int) -> tuple[float, float]:
    """Return Wilson's interval for a share of `count` trials."""
    spread = _Z * math.sqrt(share * (1 - share) / count + (_Z / count) ** 2 / 4)
    centre, scale = share + _Z**2 / count / 2, 1 + _Z**2 / count
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)


def bootstrap(score: Callable[[np.ndarray], float], shape: tuple[int, ...]) -> tuple[float, float]:
    """Return the percentile interval of a score on arrays of this shape, with examples on axis 0.

    `score` is told how often each example was drawn, and returns NaN where it is undefined.
    """
    rng, count = np.random.default_rng(0), shape[0]
    resamples = np.clip(_VALUES // math.prod(shape), _FEWEST_RESAMPLES, _MOST_RESAMPLES)
    draws = (
        np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(resamples)
    )
    low, high = np.nanquantile([score(times) for times in draws], [0.025, 0.975])
    return float(low), float(high)


def bounds(key: str, interval: tuple[float, float]) -> dict[str, float]:
    return {f"{key}_low": interval[0], f"{key}_high": interval[1]}
