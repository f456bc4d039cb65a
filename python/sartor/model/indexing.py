"""NumPy's indexing on expressions."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from sartor.model import algebra
from sartor.model.expression import Expression
from sartor.model.leaves import Constant
from sartor.model.sizes import Size, is_named


def index(a: Expression, key: Any) -> Expression:
    parts = key if isinstance(key, tuple) else (key,)
    if any(isinstance(part, Expression | str) for part in parts):
        raise ValueError(f"an index of {a} is an expression or a named size, and it must be a number")
    if all(part is None or part is ... or isinstance(part, slice) or _is_integer(part) for part in parts):
        result = _basic(a, parts)
    elif is_named(a.shape):
        result = _listed(a, parts)
    else:
        result = gathered(a, places_in(a, key))
    return algebra.named(result, "index", a, _copy_key(key))


def _copy_key(key: Any) -> Any:
    """Pickling and conversion index again, by which time the user may have modified an index array."""
    if isinstance(key, tuple):
        return tuple(map(_copy_key, key))
    return (
        np.array(key, dtype=int if type(key) is list and not key else None)
        if hasattr(key, "__len__") and np.ndim(key)
        else key
    )


def places_in(a: Expression, key: Any = ...) -> np.ndarray:
    """Where the entries `a[key]` lie in column order."""
    if is_named(a.shape):
        raise ValueError(f"this operation needs known sizes, and the shape is {a.shape}")
    if a.ndim < 2:
        return np.arange(a.size).reshape(a.shape)[key]
    grids: Any = np.indices(a.shape, sparse=True)
    rows, columns = (np.broadcast_to(grid, a.shape)[key] for grid in grids)
    return rows + a.shape[0] * columns


def gathered(a: Expression, places: np.ndarray) -> Expression:
    return algebra.rearranged("gather", a, places.shape, (), Constant(places))


def _is_integer(part: Any) -> bool:
    return isinstance(part, int | Integral) and not isinstance(part, bool)


def _listed(a: Expression, parts: tuple[Any, ...]) -> Expression:
    """A list of entries, rows or columns of an expression whose sizes are not known yet."""
    axis = int(isinstance(parts[0], slice))
    places = np.asarray(_copy_key(parts[min(axis, len(parts) - 1)]))
    others = parts[:axis] + parts[axis + 1 :]
    if places.ndim != 1 or places.dtype.kind not in "iu" or not all(isinstance(part, slice) for part in others):
        raise ValueError(f"an expression of shape {a.shape} takes integers, slices and one list of integers as indices")
    block = _basic(a, (*parts[:axis], slice(None), *parts[axis + 1 :]))
    if a.ndim == 1 and (places >= 0).all():
        return gathered(block, places)
    if not places.size:
        return _sliced(block, axis, slice(0))
    return algebra.joined([_sliced(block, axis, place) for place in places.tolist()], axis)


def _basic(a: Expression, parts: tuple[Any, ...]) -> Expression:
    spare = a.ndim - sum(part is not None and part is not ... for part in parts)
    if spare < 0:
        raise IndexError(f"too many indices for an expression of shape {a.shape}")
    at = parts.index(...) if ... in parts else len(parts)
    shape: list[Any] = []
    axis = 0
    for part in parts[:at] + (slice(None),) * spare + parts[at + 1 :]:
        if part is None:
            shape.append(1)
            continue
        a = _sliced(a, axis, part)
        shape += [a.shape[axis]] if isinstance(part, slice) else []
        axis += 1
    if len(shape) > 2:
        raise ValueError("at most two dimensions are supported")
    return algebra.reshaped(a, tuple(shape))


def _sliced(a: Expression, axis: int, part: Any) -> Expression:
    size = a.shape[axis]
    if part == slice(None):
        return a
    count: Any = 1
    if not isinstance(part, slice):
        if isinstance(size, int) and not -size <= part < size:
            raise IndexError(f"index {part} is outside axis {axis} of size {size}")
        ends = (float(part), float(part + 1) or math.nan, 1.0)
    else:
        part.indices(0)  # raises for a step of zero, or ends that are not integers
        start, stop = (math.nan if end is None else float(end) for end in (part.start, part.stop))
        ends = (start, stop, float(part.step or 1))
        if isinstance(size, int):
            count = len(range(*part.indices(size)))
        else:
            count = Size.made_of(f"len({size}[{slice_text(part)}])", "slice_size", (size,), ends)
    taken = algebra.rearranged("slice", a, a.shape[:axis] + (count,) + a.shape[axis + 1 :], (axis, *ends))
    if isinstance(size, int) or isinstance(part, slice):
        return taken
    # A slice past the end is silently empty, so its size of 1 is looked up at the index, which the core does check.
    sizes = list(algebra.matrix_sizes(taken.shape))
    sizes[axis] = gathered(algebra.broadcast(Constant(1.0), (size,)), np.array(max(part, -1 - part)))
    return algebra.rearranged("reshape", taken, taken.shape, (), *sizes)


def slice_text(part: slice) -> str:
    ends = (part.start, part.stop) + (() if part.step is None else (part.step,))
    return ":".join("" if end is None else str(end) for end in ends)
