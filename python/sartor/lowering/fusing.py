"""Finds the one argument of which a tree of maxima, squares and scalings is a piecewise linear-quadratic function."""

from collections.abc import Callable

from sartor.model.expression import CONSTANT, Expression

_SCALINGS = frozenset({"add", "multiply", "divide", "atom"})
_DEEPEST = 64

type Identify = Callable[[Expression], int]


def inputs_of(root: Expression) -> list[Expression]:
    """The parts, other than constants, that a maximum or a Huber function is built from by piecewise linear steps."""
    found: list[Expression] = []
    stack = [arg for arg in root.args if arg.bends != CONSTANT]
    for _ in range(_DEEPEST):
        if not stack:
            break
        node = stack.pop()
        if node.is_affine() or not (node.op == "maximum" or node.op in _SCALINGS):
            found.append(node)
        else:
            stack += [arg for arg in node.args if arg.bends != CONSTANT]
    return found + stack


def scaled_parts(node: Expression) -> list[Expression]:
    """The node, and in turn what it is a scaled and shifted copy of."""
    chain = [node]
    while node.op in _SCALINGS and node.is_affine() and len(chain) < _DEEPEST:
        varying = [arg for arg in node.args if arg.bends != CONSTANT]
        if len(varying) > 1 or varying[0].shape != node.shape:
            break
        chain.append(node := varying[0])
    return chain


def common_argument(inputs: list[Expression], identify: Identify) -> tuple[Expression, set[int]] | None:
    """The highest part that all inputs are scaled copies of, and the ids of the nodes that stand for it."""
    if len(inputs) == 1:
        return inputs[0], {id(inputs[0])}
    chains = [{identify(part): part for part in reversed(scaled_parts(node))} for node in inputs]
    for key in reversed(chains[0]):
        if all(key in chain for chain in chains):
            return chains[0][key], {id(chain[key]) for chain in chains}
    return None
