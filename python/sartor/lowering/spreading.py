"""Finds the operands that would fill a dense block if they were broadcast, such as the mean in `x - mean(x)`."""

import math
from itertools import islice

from sartor.model.expression import AFFINE, CONSTANT, Expression, nodes_of

SPREADING = frozenset({"add", "multiply", "divide", "broadcast"})
_MOST_COPIES = 256
_MOST_NODES = 64


def is_costly_to_spread(operand: Expression, whole: Expression) -> bool:
    return (
        operand.bends == AFFINE
        and operand.shape != whole.shape
        and bool(operand.args)
        and _has_many_copies(operand, whole)
        and _mixes_many_variables(operand)
    )


def _has_many_copies(operand: Expression, whole: Expression) -> bool:
    own = (1,) * (whole.ndim - operand.ndim) + operand.shape
    grown = [size for mine, size in zip(own, whole.shape, strict=True) if mine == 1]
    return not all(isinstance(size, int) for size in grown) or math.prod(grown) > _MOST_COPIES


def _mixes_many_variables(operand: Expression) -> bool:
    parts = list(islice(nodes_of([operand], _varying_parts), _MOST_NODES))
    return len(parts) == _MOST_NODES or any(part.op in ("sum", "matmul") for part in parts)


def _varying_parts(node: Expression) -> list[Expression]:
    return [arg for arg in node.args if arg.bends != CONSTANT]
