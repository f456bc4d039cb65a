"""Removes large offsets from points, in computations that a translation leaves unchanged.

Inner products of points with an offset of 1e8 and a spread of 1 keep no digit of that spread.
"""

from typing import Any

import numpy as np

from sartor.kernels._kernel import Kernel
from sartor.kernels._points import dense
from sartor.model.data import is_sparse

type Origin = np.ndarray | None

_SAMPLE_ROW_COUNT = 32  # any value within the data's range removes an offset, so a rough median is enough
_MAX_RELATIVE_OFFSET = 8  # in interquartile ranges; such an offset costs two digits, which does not justify a copy


def find_origin(X: Any) -> Origin:
    """Return about the median of each column whose offset is large, and 0 for the others; or None if none is large.

    The origin is 0 in the columns of a sparse matrix that are mostly zero, so subtracting it keeps the matrix sparse.
    """
    sample = X[:: max(1, X.shape[0] // _SAMPLE_ROW_COUNT)]
    row_count = sample.shape[0]
    columns: Any = slice(None)
    if is_sparse(sample):
        columns = np.flatnonzero(2 * np.ravel((sample != 0).sum(axis=0)) > row_count)
    ordered = np.sort(dense(sample[:, columns]), axis=0).astype(np.float64, copy=False)
    medians = ordered[row_count // 2]
    spreads = ordered[3 * row_count // 4] - ordered[row_count // 4]
    has_offset = np.abs(medians) > _MAX_RELATIVE_OFFSET * spreads
    if not has_offset.any():
        return None
    origin = np.zeros(X.shape[1])
    origin[columns] = np.where(has_offset, medians, 0)
    return origin


def subtract_origin(X: Any, origin: Origin) -> Any:
    """Return X − origin in float64, as a CSR array if X is sparse; or X itself if `origin` is None."""
    if origin is None:
        return X
    if not is_sparse(X):
        return X - origin
    from scipy import sparse

    return sparse.csr_array(X) - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(origin[None])


def remove_offsets(X: Any) -> Any:
    return subtract_origin(X, find_origin(X))


def find_kernel_origin(X: Any, *kernels: Any) -> Origin:
    """Return `find_origin(X)` if `center_points` would apply it for any of the kernels, and else None."""
    return find_origin(X) if any(map(_needs_centering, kernels)) else None


def center_points(kernel: Any, X: Any, origin: Origin) -> Any:
    """Return points on which `kernel` gives the same centred Gram matrix as on X, but with less cancellation."""
    return subtract_origin(X, origin) if _needs_centering(kernel) else X


def center_for_distances(kernel: Any, X: Any) -> Any:
    """Return `center_points` about the points' own origin, for a statistic of their distances in feature space."""
    return subtract_origin(X, find_kernel_origin(X, kernel))


def compute_origin_term(kernel: Any, points: Any, coefficients: np.ndarray, origin: Origin) -> Any:
    """Return the constant by which centring x and `points` lowers Σ coefficient × k(x, point).

    The coefficients must sum to zero. The constant is then originᵀw, for the weights w of the kernel's linear part.
    """
    if origin is None or not _needs_centering(kernel) or not len(coefficients):
        return 0.0
    uncentered = kernel.matrix(np.zeros((1, len(origin))), points)[0]
    centered = kernel.matrix(-origin[None], subtract_origin(points, origin))[0]
    return (uncentered - centered) @ coefficients


def evaluate_expansion(kernel: Kernel, X: Any, points: Any, coefficients: np.ndarray, origin: Origin) -> np.ndarray:
    """Return `kernel.matrix(X, points) @ coefficients`. Unless `origin` is None, the coefficients must sum to zero."""
    matrix = kernel.matrix(center_points(kernel, X, origin), center_points(kernel, points, origin))
    return matrix @ coefficients + compute_origin_term(kernel, points, coefficients, origin)


def _needs_centering(kernel: Any) -> bool:
    """The core already computes a stationary kernel accurately at any offset."""
    return isinstance(kernel, Kernel) and kernel._has_invariant_distances() and not kernel._is_stationary()
