"""Rewrites a loss on a masked matrix product, as in matrix completion, as a loss on the entries that the mask keeps."""

from itertools import islice
from typing import Any

import numpy as np

from sartor.lowering.summands import Summand
from sartor.model.algebra import ENTRIES, unnamed
from sartor.model.atoms.smooth import is_one_sided_power
from sartor.model.data import Compressed, to_scipy
from sartor.model.expression import Expression, nodes_of
from sartor.model.indexing import gathered
from sartor.model.leaves import Constant, data_of
from sartor.model.sizes import is_named

_ENTRYWISE = frozenset({"add", "multiply", "divide", "huber", "maximum", "apply"})
_DEEPEST = 8
_FULLEST = 0.3  # beyond this share of the entries, the whole product is cheaper

type Places = tuple[np.ndarray, np.ndarray]


def _mask_in(node: Expression, shape: tuple[int, ...]) -> Places | None:
    """Where a product can be nonzero, if a constant factor says that it is in few places."""
    stack = [node]
    for _ in range(_DEEPEST):
        if not stack:
            break
        if (factor := unnamed(stack.pop())).op == "multiply":
            stack += factor.args
        elif factor.op == "constant" and factor.shape == shape and (matrix := _entries(factor)) is not None:
            rows, columns = matrix.nonzero()
            if 0 < len(rows) <= _FULLEST * factor.size:
                return rows.astype(np.int64), columns.astype(np.int64)
    return None


def _entries(constant: Expression) -> Any:
    """A constant as an array that can be indexed, or None if it is lazy."""
    data = data_of(constant)
    return to_scipy(data) if isinstance(data, Compressed) else data if isinstance(data, np.ndarray) else None


def _sampled(node: Expression, shape: tuple[int, ...], places: Places, depth: int = 0) -> Expression:
    rows, columns = places
    while node.op == "atom" and not is_one_sided_power(node):
        node = node.args[0]
    if not node.shape:
        return node
    if node.op == "constant" and node.shape == shape and (matrix := _entries(node)) is not None:
        return Constant(matrix[rows, columns])
    is_entrywise = node.op in _ENTRYWISE and (node.op != "apply" or node.data.grouping == ENTRIES)
    if is_entrywise and depth < _DEEPEST:
        args = tuple(_sampled(arg, shape, places, depth + 1) for arg in node.args)
        return Expression(node.op, args, rows.shape, node.bends, node.data)
    height, width = (1, *node.shape)[-2:]
    return gathered(node, rows * (height > 1) + height * columns * (width > 1))


def on_observed_entries(summand: Summand) -> Summand:
    """The mask may be the weight, or a factor under a square or a Huber loss. Without one, nothing changes."""
    weight, node, written = summand
    if node.ndim != 2 or is_named(node.shape):
        return summand
    products = (part for part in islice(nodes_of([node]), 64) if part.op == "matmul" and part.shape == node.shape)
    if not any(not any(arg.is_constant() for arg in product.args) for product in products):
        return summand
    places = _mask_in(weight, node.shape) or (_mask_in(node.args[0], node.shape) if node.op == "huber" else None)
    if places is None:
        return summand
    return Summand(_sampled(weight, node.shape, places), _sampled(node, node.shape, places), written)
