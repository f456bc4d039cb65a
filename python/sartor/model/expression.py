"""A node of an expression tree, with the operators and queries that users call."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import attrgetter
from typing import Any

# Curvature and sign are sets of bits, so that a sum's is the intersection of its terms'.
# Zero times a function is both convex and concave, but lacks the further bit of AFFINE: it still has a domain.
CONVEX, CONCAVE, AFFINE, CONSTANT = 1, 2, 7, 15
NONNEG, NONPOS, ZERO = 1, 2, 3

type Shape = tuple[Any, ...]


class DCPError(ValueError):
    """The rules of disciplined convex programming do not prove the model convex."""


class Expression:
    """A scalar, vector or matrix that depends on variables and parameters."""

    __slots__ = ("op", "args", "shape", "bends", "data", "known_sign")

    _is_sartor_expression = True
    __array_ufunc__ = None
    __array_priority__ = 100
    __pandas_priority__ = 5000

    def __init__(self, op: str, args: tuple[Expression, ...], shape: Shape, bends: int, data: Any = None) -> None:
        self.op = op
        self.args = args
        self.shape = shape
        self.bends = bends
        self.data = data
        # Found on demand: a constant's sign takes a pass over its data, and few rules need it.
        self.known_sign: int | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return self.shape[0] * self.shape[1] if len(self.shape) == 2 else self.shape[0] if self.shape else 1

    @property
    def value(self) -> Any:
        """The value at the variables' and parameters' values, or None if one is missing."""
        return program.evaluate(self)

    @property
    def T(self) -> Expression:
        return algebra.transpose(self)

    @property
    def curvature(self) -> str:
        return "CONSTANT" if self.is_constant() else ("UNKNOWN", "CONVEX", "CONCAVE", "AFFINE")[self.bends & 3]

    @property
    def sign(self) -> str:
        return ("UNKNOWN", "NONNEGATIVE", "NONPOSITIVE", "ZERO")[signs.sign_of(self)]

    def is_constant(self) -> bool:
        return self.bends == CONSTANT

    def is_affine(self) -> bool:
        return self.bends & AFFINE == AFFINE

    def is_convex(self) -> bool:
        return bool(self.bends & CONVEX)

    def is_concave(self) -> bool:
        return bool(self.bends & CONCAVE)

    def is_dcp(self, dpp: bool = False) -> bool:
        return self.bends != 0 and program.has_convex_forms([self])

    def is_nonneg(self) -> bool:
        return bool(signs.sign_of(self) & NONNEG)

    def is_nonpos(self) -> bool:
        return bool(signs.sign_of(self) & NONPOS)

    def is_scalar(self) -> bool:
        return all(size == 1 for size in self.shape)

    def is_vector(self) -> bool:
        return self.ndim < 2 or 1 in self.shape

    def is_matrix(self) -> bool:
        return not self.is_vector()

    def is_zero(self) -> bool:
        return signs.sign_of(self) == ZERO

    def variables(self) -> list[Any]:
        return [node for node in nodes_of([self]) if node.op == "variable"]

    def parameters(self) -> list[Any]:
        return [node for node in nodes_of([self]) if node.op == "parameter"]

    def name(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return printing.render(self)

    def __repr__(self) -> str:
        return str(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickles what the user wrote: an atom's definition can hold closures, and a loop's sum is too deep."""
        if self.op == "atom":
            return algebra.respelt, (self.data,)
        if self.op == "add":
            return reduce, (algebra.add, algebra.summands(self))
        return super().__reduce_ex__(protocol)

    def __hash__(self) -> int:
        return id(self)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value")

    def __iter__(self) -> Iterator[Expression]:
        if not self.shape or not isinstance(self.shape[0], int):
            raise TypeError(f"cannot iterate over an expression of shape {self.shape}")
        return (self[k] for k in range(self.shape[0]))

    def __getitem__(self, key: Any) -> Expression:
        return indexing.index(self, key)

    def __neg__(self) -> Expression:
        return algebra.negate(self)

    def __pos__(self) -> Expression:
        return self

    def __add__(self, other: Any) -> Expression:
        return algebra.add(self, other)

    def __radd__(self, other: Any) -> Expression:
        return self if type(other) is int and other == 0 else algebra.add(other, self)

    def __sub__(self, other: Any) -> Expression:
        return algebra.add(self, algebra.negate(other))

    def __rsub__(self, other: Any) -> Expression:
        return algebra.add(other, algebra.negate(self))

    def __mul__(self, other: Any) -> Expression:
        return algebra.star(self, other)

    def __rmul__(self, other: Any) -> Expression:
        return algebra.star(other, self)

    def __truediv__(self, other: Any) -> Expression:
        return algebra.divide(self, other)

    def __rtruediv__(self, other: Any) -> Expression:
        return algebra.divide(other, self)

    def __matmul__(self, other: Any) -> Expression:
        return atoms.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Expression:
        return atoms.matmul(other, self)

    def __pow__(self, exponent: Any) -> Expression:
        return atoms.power(self, exponent)

    def __rpow__(self, base: Any) -> Expression:
        return atoms.power(base, self)

    def __abs__(self) -> Expression:
        return atoms.abs(self)

    def __le__(self, other: Any) -> constraints.Inequality:
        return constraints.Inequality(self, other)

    def __ge__(self, other: Any) -> constraints.Inequality:
        return constraints.Inequality(other, self)

    def __eq__(self, other: Any) -> constraints.Equality:  # type: ignore[override]
        return constraints.Equality(self, other)

    def __ne__(self, other: Any) -> Any:
        raise ValueError("!= is not a convex constraint")

    def __lt__(self, other: Any) -> Any:
        raise ValueError("strict inequalities are not supported: use <= or >=")

    __gt__ = __lt__

    def __rshift__(self, other: Any) -> constraints.PSD:
        return constraints.PSD(self - other)

    def __lshift__(self, other: Any) -> constraints.PSD:
        return constraints.PSD(other - self)

    __rrshift__, __rlshift__ = __lshift__, __rshift__

    def sum(self, axis: int | None = None, *, keepdims: bool = False) -> Expression:
        return atoms.sum(self, axis, keepdims)

    def mean(self, axis: int | None = None, *, keepdims: bool = False) -> Expression:
        return atoms.mean(self, axis, keepdims)

    def max(self, axis: int | None = None, *, keepdims: bool = False) -> Expression:
        return atoms.max(self, axis, keepdims)

    def min(self, axis: int | None = None, *, keepdims: bool = False) -> Expression:
        return atoms.min(self, axis, keepdims)

    def ptp(self, axis: int | None = None, *, keepdims: bool = False) -> Expression:
        return atoms.ptp(self, axis, keepdims)

    def std(self, axis: int | None = None, *, ddof: int = 0, keepdims: bool = False) -> Expression:
        return atoms.std(self, axis, keepdims, ddof)

    def var(self, axis: int | None = None, *, ddof: int = 0, keepdims: bool = False) -> Expression:
        return atoms.var(self, axis, keepdims, ddof)

    def cumsum(self, axis: int | None = 0) -> Expression:
        return atoms.cumsum(self, axis)

    def reshape(self, shape: Any, order: str = "F") -> Expression:
        return atoms.reshape(self, shape, order)

    def flatten(self, order: str = "F") -> Expression:
        return atoms.vec(self, order)

    def trace(self) -> Expression:
        return atoms.trace(self)


class Node(Expression):
    """Any expression but a leaf. As a base of the leaves it would have Python swap the sides of `node == leaf`."""

    __slots__ = ()


_arguments = attrgetter("args")


def nodes_of(
    roots: list[Expression], parts_of: Callable[[Expression], Sequence[Expression]] = _arguments
) -> Iterator[Expression]:
    """Each node once, parents first. Like every walk here it has its own stack, since a loop builds a deep tree."""
    seen: set[int] = set()
    stack = roots[::-1]
    while stack:
        node = stack.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node
            stack.extend(parts_of(node)[::-1])


# These build on Expression, and its operators on them.
from sartor.model import algebra, atoms, constraints, indexing, printing, program, signs  # noqa: E402
