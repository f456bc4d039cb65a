"""The few operations that every atom is built from, with their rules for shape and curvature."""

import warnings
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from operator import and_
from typing import Any, NamedTuple

from sartor.model.expression import AFFINE, CONCAVE, CONSTANT, CONVEX, NONNEG, NONPOS, ZERO, Expression, Node, Shape
from sartor.model.leaves import Constant
from sartor.model.signs import flipped, sign_of
from sartor.model.sizes import broadcast_shape, may_equal, size_node

# How a function moves with its argument. BY_SIGN rises above zero and falls below it.
NEITHER, RISING, FALLING, BY_SIGN = 0, 1, 2, 3
# Which entries a function takes together.
ENTRIES, ROWS, ALL = 0, 1, 2


class Call(NamedTuple):
    """A function of the core."""

    name: str
    grouping: int = ENTRIES
    constants: tuple[float, ...] = ()


class Spelling(NamedTuple):
    """How the user wrote an atom."""

    name: str
    args: tuple[Any, ...]
    options: dict[str, Any]


def named(definition: Expression, name: str, *args: Any, sign: int | None = None, **options: Any) -> Expression:
    """The definition, under the name by which it prints and converts."""
    node = Node("atom", (definition,), definition.shape, definition.bends, Spelling(name, args, options))
    node.known_sign = sign
    return node


def respelt(spelling: Spelling) -> Expression:
    name, args, options = spelling
    return args[0][args[1]] if name == "index" else getattr(import_module("sartor.model.atoms"), name)(*args, **options)


def unnamed(node: Expression) -> Expression:
    while node.op == "atom":
        node = node.args[0]
    return node


def written_parts(node: Expression) -> list[Expression]:
    """The expressions that the user made a node from."""
    if node.op != "atom":
        return list(node.args)
    given = node.data.args[:1] if node.data.name == "index" else node.data.args
    parts = [part for arg in given for part in (arg if isinstance(arg, list) else [arg])]
    return [part for part in parts if isinstance(part, Expression)]


def spelt(node: Expression, name: str) -> Spelling | None:
    return node.data if node.op == "atom" and node.data.name == name else None


def add(left: Any, right: Any) -> Expression:
    a, b = Constant(left), Constant(right)
    chain = 1 + max(a.data or 0 if a.op == "add" else 0, b.data or 0 if b.op == "add" else 0)
    return Node("add", (a, b), broadcast_shape(a.shape, b.shape), a.bends & b.bends, chain)


def summands(node: Expression) -> list[Expression]:
    """The terms of `a + b + c + ...`."""
    later = []
    while node.op == "add":
        later.append(node.args[1])
        node = node.args[0]
    return [node, *reversed(later)]


def _product_bends(a: Expression, b: Expression) -> int:
    factor, other = (a, b) if a.bends == CONSTANT else (b, a)
    if factor.bends != CONSTANT:
        return 0
    if other.bends & AFFINE == AFFINE:
        return other.bends
    sign = sign_of(factor)
    if sign == ZERO and other.bends:
        return CONVEX | CONCAVE
    return other.bends if sign & NONNEG else flipped(other.bends) if sign & NONPOS else 0


def times(left: Any, right: Any) -> Expression:
    a, b = Constant(left), Constant(right)
    return Node("multiply", (a, b), broadcast_shape(a.shape, b.shape), _product_bends(a, b))


def negate(operand: Any) -> Expression:
    a = Constant(operand)
    return Constant(-a.data) if a.op == "number" else times(-1.0, a)


def divide(left: Any, right: Any) -> Expression:
    a, b = Constant(left), Constant(right)
    if b.op == "number" and b.data == 0:
        raise ValueError(f"{a} is divided by zero")
    bends = _product_bends(b, a) if b.bends == CONSTANT else 0
    return Node("divide", (a, b), broadcast_shape(a.shape, b.shape), bends)


def star(left: Any, right: Any) -> Expression:
    """`*` as in CVXPY: it scales by a scalar, and otherwise is an old spelling of `@`."""
    a, b = Constant(left), Constant(right)
    if a is b and not a.shape:
        return a**2
    if not a.shape or not b.shape or a.is_scalar() or b.is_scalar():
        return times(a, b)
    warnings.warn("* between arrays is a matrix product: write @ for that, or multiply() for elementwise", stacklevel=3)
    return a @ b


def matrix_product(a: Expression, b: Expression) -> Expression:
    if not a.shape or not b.shape:
        raise ValueError("@ does not take a scalar: use *")
    if not may_equal(a.shape[-1], b.shape[0]):
        raise ValueError(f"cannot multiply shapes {a.shape} and {b.shape}")
    return Node("matmul", (a, b), a.shape[:-1] + b.shape[1:], _product_bends(a, b))


def transpose(a: Expression) -> Expression:
    return a if a.ndim < 2 else rearranged("transpose", a, a.shape[::-1])


def rearranged(op: str, a: Expression, shape: Shape, data: tuple[float, ...] = (), *more: Expression) -> Expression:
    """A linear operation with no negative coefficient, which therefore keeps curvature and sign."""
    return Node(op, (a, *more), shape, a.bends, data)


def matrix_sizes(shape: Shape) -> tuple[Expression, Expression]:
    """The rows and columns that the core gives a shape."""
    rows, columns = (*shape, 1, 1)[:2]
    return size_node(rows), size_node(columns)


def reshaped(a: Expression, shape: Shape) -> Expression:
    return a if a.shape == shape else rearranged("reshape", a, shape, (), *matrix_sizes(shape))


def broadcast(a: Expression, shape: Shape) -> Expression:
    if a.shape == shape:
        return a
    a = reshaped(a, (1, *a.shape)) if a.ndim == 1 and len(shape) == 2 else a
    return rearranged("broadcast", a, shape, (), *matrix_sizes(shape))


def joined(parts: list[Expression], axis: int) -> Expression:
    if not parts:
        raise ValueError("there is nothing to stack")
    first = parts[0]
    for part in parts:
        if part.ndim != first.ndim or (part.ndim == 2 and not may_equal(part.shape[1 - axis], first.shape[1 - axis])):
            raise ValueError(f"cannot stack shapes {first.shape} and {part.shape} along axis {axis}")
    shape = (*first.shape[:axis], sum(part.shape[axis] for part in parts), *first.shape[axis + 1 :])
    return Node("concatenate", tuple(parts), shape, reduce(and_, (part.bends for part in parts)), (axis,))


def _composed_bends(a: Expression, direction: int) -> int:
    """The curvature of a convex function of `a`."""
    if a.bends & AFFINE == AFFINE:
        return CONSTANT if a.bends == CONSTANT else CONVEX
    if direction == BY_SIGN:
        direction = sign_of(a)
    return CONVEX if (direction & RISING and a.bends & CONVEX) or (direction & FALLING and a.bends & CONCAVE) else 0


def convex_bends(*arguments: tuple[Expression, int]) -> int:
    """The curvature of a convex function of several arguments, each with its direction."""
    return reduce(lambda bends, pair: bends & _composed_bends(*pair), arguments, CONSTANT)


def largest_of(args: list[Expression]) -> Expression:
    shape = reduce(broadcast_shape, (a.shape for a in args))
    return Node("maximum", tuple(args), shape, convex_bends(*((a, RISING) for a in args)))


def huber_of(a: Expression, threshold: Expression) -> Expression:
    node = Node("huber", (a, threshold), broadcast_shape(a.shape, threshold.shape), _composed_bends(a, BY_SIGN))
    node.known_sign = NONNEG
    return node


def applied(
    call: Call, a: Expression, direction: int, sign: int | None = 0, data: Expression | None = None
) -> Expression:
    """A convex function of the core, on each entry, on each row or on the whole of `a`.

    The entries of `data` follow the call's constants. Only convex models can bind them.
    """
    shape = a.shape if call.grouping == ENTRIES else a.shape[:1] if call.grouping == ROWS else ()
    node = Node("apply", (a,) if data is None else (a, data), shape, _composed_bends(a, direction), call)
    node.known_sign = sign
    return node


type Graph = Callable[[], tuple[Expression, list[Any]]]


def implicit(formula: Expression, bends: int, sign: int, graph: Graph, data: Any = None) -> Expression:
    """An atom whose value is `formula`, and which a model gets as the best of an expression under constraints.

    `graph` makes both, on new variables. `data` marks an atom that the lowering has a shorter way for.
    """
    node = Node("implicit", (formula,), formula.shape, bends, (graph, data))
    node.known_sign = sign
    return node
