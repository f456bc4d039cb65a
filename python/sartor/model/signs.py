"""The sign of an expression, from those of its leaves."""

from functools import reduce
from operator import and_, or_

import numpy as np

from sartor.model.data import get_diagonal_entries, stored_values
from sartor.model.expression import NONNEG, NONPOS, ZERO, Expression


def flipped(bits: int) -> int:
    """The sign, or the curvature, of the negative."""
    return bits & ~3 | (bits & 1) << 1 | (bits & 2) >> 1


def sign_of(root: Expression) -> int:
    stack = [root]
    while root.known_sign is None:
        node = stack[-1]
        if unknown := [arg for arg in node.args if arg.known_sign is None]:
            stack += unknown
        elif (node := stack.pop()).known_sign is None:
            node.known_sign = _from_arguments(node, [arg.known_sign or 0 for arg in node.args])
    return root.known_sign


def _from_arguments(node: Expression, signs: list[int]) -> int:
    if node.op == "number":
        return NONNEG * (node.data >= 0) | NONPOS * (node.data <= 0)
    if node.op == "constant":
        return _compute_entries_sign(stored_values(node.data))
    if node.op in ("multiply", "divide", "matmul"):
        return _multiply_signs(*signs)
    if node.op == "diagonal":
        return compute_diagonal_sign(node.args[0])
    if node.op == "apply":  # only log_sum_exp leaves its sign open
        return signs[0] & NONNEG
    if node.op in ("add", "concatenate"):
        return reduce(and_, signs)
    if node.op == "maximum":
        return reduce(or_, signs) & NONNEG | reduce(and_, signs) & NONPOS
    return signs[0]


def _compute_entries_sign(values: np.ndarray | None) -> int:
    if values is None:
        return 0
    # NaN counts as either sign, so that the error is the one that says where it is.
    return NONNEG * (not (values < 0).any()) | NONPOS * (not (values > 0).any())


def _multiply_signs(left: int, right: int) -> int:
    return ZERO if ZERO in (left, right) else 0 if 0 in (left, right) else NONNEG if left == right else NONPOS


def compute_diagonal_sign(root: Expression) -> int:
    """The sign of a square matrix's diagonal, which a semidefinite matrix has even if its other entries have none."""
    signs: dict[int, int] = {}
    stack = [root]
    while stack:
        node = stack[-1]
        parts = _get_diagonal_parts(node)
        if pending := [part for part in parts if id(part) not in signs]:
            stack += pending
        else:
            signs[id(stack.pop())] = _combine_diagonal_signs(node, [signs[id(part)] for part in parts])
    return signs[id(root)]


def _is_square(node: Expression) -> bool:
    return node.ndim == 2 and node.shape[0] == node.shape[1]


def _get_diagonal_parts(node: Expression) -> tuple[Expression, ...]:
    """The operands whose diagonals determine the diagonal of `node`."""
    if not _is_square(node):
        return ()
    if node.op in ("add", "multiply", "divide", "transpose"):
        return node.args
    if node.op != "atom":
        return ()
    name, args, _ = node.data
    if name == "index" and _is_square(args[0]) and isinstance(args[1], tuple) and len(args[1]) == 2:
        rows, columns = args[1]
        is_principal = isinstance(rows, slice) and isinstance(columns, slice) and rows == columns
        return args[:1] if is_principal else ()
    is_kept = name == "kron" or (name in ("reshape", "broadcast_to") and args[0].shape == node.shape)
    return tuple(arg for arg in args if isinstance(arg, Expression)) if is_kept else ()


def _combine_diagonal_signs(node: Expression, signs: list[int]) -> int:
    if signs:
        return reduce(and_ if node.op == "add" else _multiply_signs, signs)
    if node.op == "constant" and _is_square(node):
        return _compute_entries_sign(get_diagonal_entries(node.data))
    attributes = getattr(node, "attributes", ())
    is_psd = "PSD" in attributes or (node.op == "atom" and node.data.name == "psd_wrap")
    return sign_of(node) | NONNEG * is_psd | NONPOS * ("NSD" in attributes)
