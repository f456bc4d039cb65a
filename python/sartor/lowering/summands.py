"""Splits an objective into weighted parts, and tells which of them have corners."""

from collections.abc import Iterator
from typing import NamedTuple

from sartor.model import algebra
from sartor.model.algebra import broadcast
from sartor.model.atoms import axes
from sartor.model.atoms.smooth import is_one_sided_power, is_quadratic_form
from sartor.model.expression import CONSTANT, Expression, nodes_of
from sartor.model.leaves import Constant

_WITH_CORNERS = frozenset({"norm2", "sum_largest", "largest_eigenvalues", "largest_singular_values"})


class Summand(NamedTuple):
    """The sum of a node's entries, times a constant that broadcasts to its shape."""

    weight: Expression
    node: Expression
    written: Expression  # the nearest atom around the node, for explanations

    def total(self) -> Expression:
        if self.weight.shape:
            return axes.total(algebra.times(self.weight, self.node))
        return algebra.times(self.weight, axes.total(self.node) if self.node.shape else self.node)


def summands(cost: Expression) -> Iterator[Summand]:
    """Down to affine parts and functions. A part that occurs again stays whole, or their number could explode."""
    stack, seen = [Summand(Constant(1.0), cost, cost)], {}
    while stack:
        weight, node, written = summand = stack.pop()
        inner = [] if node.is_affine() or id(node) in seen else _opened(weight, node)
        seen[id(node)] = node
        if not inner:
            yield summand
        for factor, part in reversed(inner):
            is_named = written.op == "atom" and part.op != "atom" and written.data.name not in ("sum", "mean")
            stack.append(Summand(factor, part, written if is_named else part))


def _scaled(weight: Expression, factor: Expression) -> Expression:
    if weight.op == factor.op == "number":
        return Constant(weight.data * factor.data)
    return factor if weight.op == "number" and weight.data == 1 else algebra.times(weight, factor)


def _opened(weight: Expression, node: Expression) -> list[tuple[Expression, Expression]]:
    op, args = node.op, node.args
    if is_one_sided_power(node) or (algebra.spelt(node, "matrix_frac") and args[0].op == "implicit"):
        return []  # a tape has its own definitions of these
    if op in ("atom", "sum") or (op == "implicit" and not node.bends and not is_quadratic_form(node)):
        return [(weight, args[0])]
    if op == "add":
        return [(weight, broadcast(arg, node.shape)) for arg in args]
    if op in ("reshape", "transpose") and not weight.shape:
        return [(weight, args[0])]
    if op == "reshape":
        return [(algebra.reshaped(broadcast(weight, node.shape), args[0].shape), args[0])]
    if op == "divide" and args[1].bends == CONSTANT:
        return [(algebra.divide(weight, args[1]), broadcast(args[0], node.shape))]
    if (op == "multiply" or (op == "matmul" and not node.shape)) and CONSTANT in (args[0].bends, args[1].bends):
        factor, other = args if args[0].bends == CONSTANT else args[::-1]
        return [(_scaled(weight, factor), broadcast(other, node.shape) if op == "multiply" else other)]
    return []


def is_cornered(node: Expression) -> bool:
    """Whether the node itself is a function that lacks a derivative somewhere."""
    return node.op == "maximum" or (node.op == "apply" and node.data.name in _WITH_CORNERS)


def suits_convex_model(root: Expression) -> bool:
    """For a convex part: whether it has corners or is one function of affine arguments. Others do better on a tape.

    Whole powers and quadratic forms mean more there too: the base may be negative, and the matrix indefinite.
    """
    varying = [node for node in nodes_of([root]) if not node.is_affine()]
    if any(is_quadratic_form(node) or is_one_sided_power(node) for node in varying):
        return False
    is_steep = root.op == "apply" and root.data.name == "power" and root.data.constants[0] > 1
    return any(map(is_cornered, varying)) or (all(arg.is_affine() for arg in root.args) and not is_steep)
