"""Sizes that are names, and the rules for shapes that hold them."""

from numbers import Integral
from typing import Any

from sartor.model.expression import CONSTANT, NONNEG, Expression, Node, Shape


class Size(str):
    """A size that is known only when data is bound: a name, or arithmetic on names. It can stand in an expression."""

    expression: Expression
    __array_ufunc__ = None

    @staticmethod
    def made_of(text: str, op: str, sizes: tuple[Any, ...] = (), data: Any = None) -> Size:
        size = Size(text)
        size.expression = Node(op, tuple(size_node(part) for part in sizes), (), CONSTANT, data)
        if op not in ("add", "multiply"):
            size.expression.known_sign = NONNEG
        return size

    @property
    def is_name(self) -> bool:
        return self.expression.op == "symbol"

    def _combine(self, symbol: str, op: str, other: Any, neutral: int) -> Any:
        if not isinstance(other, Size | Integral):
            return self.expression + other if op == "add" else self.expression * other
        if other == neutral:
            return self
        parts = sorted(part if str(part).isalnum() else f"({part})" for part in (str(self), str(other)))
        return Size.made_of(symbol.join(parts), op, (self, other))

    def __add__(self, other: Any) -> Any:
        return self._combine(" + ", "add", other, 0)

    def __mul__(self, other: Any) -> Any:
        return self._combine(" * ", "multiply", other, 1)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> Any:
        return self + -1 * other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __neg__(self) -> Any:
        return self * -1

    def __truediv__(self, other: Any) -> Expression:
        return self.expression / other

    def __rtruediv__(self, other: Any) -> Expression:
        return other / self.expression

    def __pow__(self, other: Any) -> Expression:
        return self.expression**other


def size_node(size: Any) -> Expression:
    return size.expression if isinstance(size, Size) else Node("number", (), (), CONSTANT, float(size))


def as_shape(shape: Any) -> Shape:
    """A declared shape, with its names as sizes."""
    parts = tuple(shape) if isinstance(shape, tuple | list) else () if shape is None else (shape,)
    if len(parts) > 2:
        raise ValueError(f"the shape {parts} has more than the two dimensions that are supported")
    return tuple(_as_size(part, parts) for part in parts)


def _as_size(size: Any, shape: Shape) -> Any:
    if isinstance(size, str) and size:
        return size if isinstance(size, Size) else Size.made_of(size, "symbol", data=size)
    if not isinstance(size, int | Integral) or size < 0:
        raise ValueError(f"each size in the shape {shape} must be a nonnegative integer or a name")
    return int(size)


def may_equal(a: Any, b: Any) -> bool:
    """False if two sizes surely differ. What cannot be told yet is checked when data is bound."""
    if isinstance(a, Size) and isinstance(b, Size):
        return a == b or not (a.is_name and b.is_name)
    return a == b or isinstance(a, Size) or isinstance(b, Size)


def is_named(shape: Shape) -> bool:
    return any(isinstance(size, Size) for size in shape)


def require_square(x: Expression, name: str) -> Expression:
    if x.ndim != 2 or not may_equal(*x.shape):
        raise ValueError(f"{name} needs a square matrix, not shape {x.shape}")
    return x


def broadcast_shape(a: Shape, b: Shape) -> Shape:
    if a == b or not b:
        return a
    if not a:
        return b
    short, long = (a, b) if len(a) <= len(b) else (b, a)
    if len(short) == 1 and long == (short[0], 1) and short[0] != 1:
        raise ValueError(
            f"shapes {a} and {b} would broadcast to a {short[0]} × {short[0]} matrix, which is rarely meant: "
            "flatten the column, or write the vector as a row"
        )
    pairs = list(zip((1,) * (len(long) - len(short)) + short, long, strict=True))
    if not all(x == 1 or y == 1 or may_equal(x, y) for x, y in pairs):
        raise ValueError(f"cannot broadcast shapes {a} and {b}")
    return tuple(y if x == 1 else x for x, y in pairs)
