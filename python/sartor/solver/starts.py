"""Where the solve of a model that is not convex starts."""

import operator
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from sartor.model.data import borrowed, prepare
from sartor.model.leaves import Variable
from sartor.model.sizes import may_equal

MOST_STARTS = 1_000_000
_NOTHING = np.empty(0)


def checked_starts(starts: Any) -> int:
    """0 leaves the choice to the core."""
    if starts is not None and not (isinstance(starts, Integral) and 1 <= int(starts) <= MOST_STARTS):
        raise ValueError(f"starts is {starts!r}, but it must be an integer from 1 to {MOST_STARTS}")
    return operator.index(starts or 0)


def seed_of(rng: Any) -> int:
    if rng is None:
        return 0
    if isinstance(rng, np.random.Generator):
        return int(rng.integers(2**63))
    if not (isinstance(rng, Integral) and 0 <= int(rng) < 2**64):
        raise ValueError(f"rng is {rng!r}, but it must be a NumPy Generator, or an integer from 0 to 2**64 - 1")
    return operator.index(rng)


def from_values(variables: Sequence[Variable], places: Mapping[Any, int | None], given: Any) -> tuple[Any, ...]:
    """The core's start, from the variables' values and those that `given` maps them or their names to."""
    if not isinstance(given, Mapping):
        raise ValueError(f"start is {given!r}, but it must be a Result, or a dict of the variables' values")
    values = [variable.prepared for variable in variables]
    for key, value in given.items():
        if (place := places.get(key if isinstance(key, str) else getattr(key, "id", None))) is None:
            raise ValueError(f"start names {key}, which is not exactly one variable of this model")
        shape = variables[place].shape
        values[place] = data = None if value is None else prepare(value, f"the start of {key}")
        if data is not None and (
            len(data.shape) != len(shape) or not all(map(may_equal, data.shape, shape, strict=True))
        ):
            raise ValueError(f"{key} has shape {shape}, and cannot start from a value of shape {data.shape}")
    return _NOTHING, _NOTHING, *(None if value is None else borrowed(value) for value in values)
