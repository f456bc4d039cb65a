"""Decides between the dual and the primal declaration of a model whose kernel is linear."""

from typing import Any

import numpy as np

from sartor.kernels._centering import remove_offsets
from sartor.model.data import is_sparse

# Beyond it, the Gram matrix's rounding error is over 1e-8 of its least relevant eigenvalue, and nears the tolerance.
_MAX_GRAM_CONDITION = 1e8


def should_solve_primal(X: Any, ridge: float) -> bool:
    """Return whether rounding X Xᵀ would change the solution of a dual problem that is regularised by `ridge`."""
    trace = _compute_column_squares(X).sum()
    if trace <= _MAX_GRAM_CONDITION * ridge:
        return False
    # The n largest columns can each dominate one direction. Any further ones raise the least eigenvalue.
    row_count = X.shape[0]
    remaining_squares = np.sort(_compute_column_squares(remove_offsets(X)))[:-row_count]
    return trace > _MAX_GRAM_CONDITION * (ridge + remaining_squares.sum() / row_count)


def _compute_column_squares(X: Any) -> np.ndarray:
    if is_sparse(X):
        return np.ravel(X.astype(np.float64).power(2).sum(axis=0))
    return np.einsum("ij,ij->j", X, X, dtype=np.float64)
