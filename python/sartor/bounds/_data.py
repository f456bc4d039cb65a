"""Checks of data matrices and kernels."""

from typing import Any

import numpy as np
from scipy import sparse

from sartor._validation import Names, align_columns, get_column_names
from sartor.bounds._domains import REAL, Array
from sartor.kernels import Kernel
from sartor.kernels._points import dense

# A batch of this many doubles (32 MB) is large enough for a matrix product to run at full speed.
BATCH_ENTRIES = 2**22


def matrix(name: str, value: Any) -> Any:
    """A finite, non-empty float64 matrix, dense or CSR."""
    if sparse.issparse(value):
        value = sparse.csr_array(value)
        REAL.check(name, value.data)
        value = value.astype(np.float64, copy=False)
    else:
        value = REAL.check(name, value)
    if value.ndim != 2 or 0 in value.shape:
        raise ValueError(f"{name} must be a matrix with at least one row and one column; got shape {value.shape}")
    return value


def two_samples(X_source: Any, X_target: Any) -> tuple[Any, Any]:
    """Two matrices with the same columns. A vector is one column, and data frames are matched by column name."""
    X_target = align_columns(X_target, get_column_names(X_source), "X_target", "X_source")
    source, target = (
        matrix(name, np.reshape(X, (-1, 1)) if np.ndim(X) == 1 else X)
        for name, X in (("X_source", X_source), ("X_target", X_target))
    )
    if source.shape[1] != target.shape[1]:
        raise ValueError(f"X_source has {source.shape[1]} columns, but X_target has {target.shape[1]}")
    return source, target


def squared_row_norms(X: Any) -> Array:
    """‖x‖² for each row x."""
    return np.ravel(X.multiply(X).sum(axis=1)) if sparse.issparse(X) else np.einsum("ij,ij->i", X, X)


def gram(kernel: Any, X: Any = None, column_names: Names = None) -> Any:
    """The Gram matrix of X: lazy from an object with `.matrix`, or `kernel` itself if it is precomputed."""
    if isinstance(kernel, Kernel):
        kernel = kernel._bind_features(column_names)
    if hasattr(kernel, "matrix"):
        if X is None:
            raise ValueError("a kernel needs the points X")
        return kernel.matrix(X)
    if isinstance(kernel, str) or callable(kernel):
        raise ValueError(f"kernel must have a .matrix method or be a Gram matrix; got {kernel!r}")
    K = dense(matrix("the Gram matrix", kernel))
    size = K.shape[0] if X is None else X.shape[0]
    if K.shape != (size, size):
        raise ValueError(f"the Gram matrix must have shape {(size, size)}; got {K.shape}")
    # A full test of semidefiniteness is cubic. These are quadratic, and `quadratic_forms` catches more.
    lengths, step = np.sqrt(np.maximum(K.diagonal(), 0)), max(1, BATCH_ENTRIES // size)
    for start in range(0, size, step):
        rows, limit = K[start : start + step], np.outer(lengths[start : start + step], lengths)
        if np.any(np.abs(rows - K[:, start : start + step].T) > 1e-6 * limit):
            raise ValueError("the Gram matrix is not symmetric and positive semidefinite")
        if np.any(np.abs(rows) > (1 + 1e-6) * limit):
            raise ValueError("the Gram matrix is not positive semidefinite")
    return K
