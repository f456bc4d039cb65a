"""What `axis` and `keepdims` mean, for every atom that takes them."""

from typing import Any

from sartor.model import algebra
from sartor.model.expression import Expression, Shape


def checked_axis(x: Expression, axis: Any) -> int | None:
    """0 or 1 for one axis of a matrix, and None for all entries."""
    if isinstance(axis, tuple) and len(axis) in (1, x.ndim):
        if len(axis) == 2 and {checked_axis(x, one) for one in axis} != {0, 1}:
            raise ValueError(f"axis is {axis}, which names an axis twice")
        axis = axis[0] if len(axis) == 1 else None
    if axis is not None and axis not in range(-x.ndim, x.ndim):
        raise ValueError(f"axis {axis} is outside an expression of shape {x.shape}")
    return None if axis is None or x.ndim < 2 else axis % 2


def reduced_shape(x: Expression, axis: int | None, keepdims: bool) -> Shape:
    if axis is None:
        return (1,) * x.ndim if keepdims else ()
    if not keepdims:
        return (x.shape[1 - axis],)
    return (1, x.shape[1]) if axis == 0 else (x.shape[0], 1)


def count_along(x: Expression, axis: Any) -> Any:
    along = checked_axis(x, axis)
    return x.size if along is None else x.shape[along]


def total(x: Expression, axis: Any = None, keepdims: bool = False) -> Expression:
    along = checked_axis(x, axis)
    shape = () if along is None else reduced_shape(x, along, True)
    summed = algebra.rearranged("sum", x, shape, (-1 if along is None else along,))
    return algebra.reshaped(summed, reduced_shape(x, along, keepdims))


def reduced(
    name: str, x: Expression, axis: Any, keepdims: bool, direction: int, sign: int | None, *constants: float
) -> Expression:
    """A function of the core along an axis."""
    along = checked_axis(x, axis)
    rows = algebra.reshaped(x, (1, x.size)) if along is None else x if along == 1 else x.T
    result = algebra.applied(algebra.Call(name, algebra.ROWS, constants), rows, direction, sign)
    return algebra.reshaped(result, reduced_shape(x, along, keepdims))
