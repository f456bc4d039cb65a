"""Searches along one number."""

from collections.abc import Callable, Iterable
from math import inf, sqrt
from typing import Any

import numpy as np

from sartor.bounds._domains import Array

SIZES = [2**k for k in range(81)]
DELTAS = [10.0**-k for k in (300, 200, 100, 50, 25, 12, 6, 3, 2, 1)] + [0.25, 0.5, 0.75, 1 - 1e-12]


def upper_root(exceeds: Callable[[Array], Any], low: Any, high: Any) -> Array:
    """The least double in (low, high] at which an increasing test turns true, else `high`, for each entry.

    Non-negative doubles are ordered like their bits, so 63 halvings reach adjacent doubles at any scale.
    """
    below, above = (np.array(np.abs(end), dtype=np.float64).view(np.int64) for end in (low, high))
    while np.any(above - below > 1):
        middle = above - (above - below) // 2
        passed = exceeds(np.asarray(middle).view(np.float64))
        below, above = np.where(passed, below, middle), np.where(passed, middle, above)
    return above.view(np.float64)


def least_reaching(function: Callable[[Any], float], target: float, grid: Iterable[Any]) -> Any:
    """The least x with function(x) <= target, or None. The function is inf where it has no value.

    The grid brackets the answer; it is whole if the grid is.
    """
    previous, had_value = None, False
    for x in grid:
        value = function(x)
        if had_value and value == inf:
            # The best value may be at the very edge of the conditions, as at n = population.
            x, _ = _narrow(lambda x: function(x) == inf, previous, x)
            value = function(x)
            had_value = False
        else:
            had_value = value < inf
        if value <= target:
            return x if previous is None else _narrow(lambda x: function(x) <= target, previous, x)[1]
        previous = x
    return None


def _narrow(test: Callable[[Any], bool], fails: Any, passes: Any) -> tuple[Any, Any]:
    whole = isinstance(passes, int)
    while passes - fails > (1 if whole else 1e-13 * passes):
        middle = (fails + passes) // 2 if whole else sqrt(fails) * sqrt(passes)
        fails, passes = (fails, middle) if test(middle) else (middle, passes)
    return fails, passes
