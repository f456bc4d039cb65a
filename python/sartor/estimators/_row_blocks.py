"""Float64 arithmetic on a data matrix, one block of rows at a time, so that the matrix is never copied whole."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sartor.model.data import is_dask, is_sparse

_BLOCK_ENTRY_COUNT = 2**17  # 1 MB of float64, which stays in the L2 cache
_MIN_BLOCK_LENGTH = 512  # matrix products on shorter blocks run below full speed


def split_rows(row_count: int, row_length: int) -> Iterator[slice]:
    """Yield consecutive slices of the rows of a matrix that stores `row_length` entries a row."""
    step = max(_BLOCK_ENTRY_COUNT // max(row_length, 1), _MIN_BLOCK_LENGTH)
    return (slice(start, start + step) for start in range(0, row_count, step))


def split_matrix(X: Any, output_count: int = 0) -> Iterator[slice]:
    """Yield slices of the rows of X, each of which gives `output_count` results.

    A Dask array or a CSC matrix, whose rows are costly to slice, is one block.
    """
    if is_dask(X) or (is_sparse(X) and X.format == "csc") or not X.size:
        return iter([slice(None)])
    return split_rows(X.shape[0], X.size // X.shape[0] + output_count)


def product(X: Any, coefficients: np.ndarray) -> np.ndarray:
    """Return X @ coefficients in float64. In float32, a column's offset would cancel the intercept's digits."""
    if X.dtype != np.float32:
        return np.asarray(X @ coefficients)
    return np.concatenate([np.asarray(X[rows].astype(np.float64) @ coefficients) for rows in split_matrix(X)])
