"""Finite feature maps whose inner products are near a kernel. No kernel matrix is replaced by one unasked."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sartor._native import core
from sartor._validation import Names, align_columns, get_column_names
from sartor.kernels._kernel import Kernel
from sartor.kernels._matrix import KernelMatrix
from sartor.kernels._points import as_matrix, as_points, count, matching, number

_LEAST_PIVOT = 1e-12  # of a point's own k(x, x); below that, rounding decides


@dataclass(frozen=True, eq=False)
class LandmarkFeatures:
    """The projection onto some of the points. On all of them, K − features @ features.T is positive semidefinite.

    Attributes:
        features: a row for each point.
        landmarks: the indices of the points projected onto.
        error: the largest entry of that difference.
        trace_error: its trace, which bounds its spectral and Frobenius norms.
    """

    kernel: Kernel
    features: np.ndarray
    landmarks: np.ndarray
    error: float
    trace_error: float
    _points: Any
    _column_names: Names = None

    def transform(self, X: Any) -> np.ndarray:
        """The features of other points. `error` does not cover them."""
        X = align_columns(X, self._column_names, "X")
        return _project(self.kernel, X, self._points, self.features[self.landmarks])


@dataclass(frozen=True, eq=False)
class FourierFeatures:
    """Cosines and sines at random frequencies, whose inner product is an unbiased estimate of the kernel.

    Attributes:
        features: a row for each point.
        error: with probability 1 − delta over the frequencies, no entry of K − features @ features.T is larger.
    """

    kernel: Kernel
    features: np.ndarray
    frequencies: np.ndarray
    error: float
    _origin: np.ndarray
    _column_names: Names = None

    def transform(self, X: Any) -> np.ndarray:
        """The features of other points. `error` does not cover them."""
        points = as_points(align_columns(X, self._column_names, "X"), "X")
        matching(points, self.frequencies, ("X", "the fitted data"))
        return _waves(self.kernel, as_matrix(points), self.frequencies, self._origin)


def pivoted_cholesky(kernel: Kernel, X: Any, rank: int | None = None, *, tol: float = 1e-6) -> LandmarkFeatures:
    """Adds the worst-fitted point as a landmark, until there are `rank` or each k(x, x) is met to `tol` of itself."""
    K = kernel.matrix(X)
    most = len(K) if rank is None else count("rank", rank)
    features, pivots = core.pivoted_cholesky(K.native(), most, max(number("tol", tol, zero=True), _LEAST_PIVOT))
    return _with_errors(K, X, features, np.array(pivots, dtype=int))


def nystrom(kernel: Kernel, X: Any, rank: int, *, random_state: Any = None) -> LandmarkFeatures:
    """Draws `rank` landmarks uniformly, and drops any that the others span."""
    K, points = kernel.matrix(X), as_matrix(as_points(X, "X"))
    drawn = np.random.default_rng(random_state).choice(len(K), min(count("rank", rank), len(K)), replace=False)
    factor, pivots = core.pivoted_cholesky(K.kernel.matrix(points[drawn]).native(), len(drawn), _LEAST_PIVOT)
    return _with_errors(K, X, _project(K.kernel, points, points[drawn[pivots]], factor[pivots]), drawn[pivots])


def random_fourier(
    kernel: Kernel, X: Any, n_features: int, *, delta: float = 0.05, random_state: Any = None
) -> FourierFeatures:
    """An even number of features for a kernel that is a continuous function of x − y."""
    if count("n_features", n_features) % 2:
        raise ValueError(f"n_features is {n_features}, but it must be even: each frequency gives a cosine and a sine")
    if number("delta", delta) >= 1:
        raise ValueError(f"delta is {delta}, but it must be below 1")
    column_names = get_column_names(X)
    kernel = kernel._bind_features(column_names).fitted(X)
    points = as_matrix(as_points(X, "X"))
    draws = n_features // 2
    frequencies = kernel._frequencies(np.random.default_rng(random_state), draws, points.shape[1])
    # Hoeffding's inequality for a mean of cosines, and a union over the pairs of points.
    pairs = max(1, math.comb(points.shape[0], 2))
    error = kernel._peak(points.shape[1]) * math.sqrt(2 * math.log(2 * pairs / delta) / draws)
    origin = points.mean(axis=0) if isinstance(points, np.ndarray) else np.zeros(points.shape[1])
    features = _waves(kernel, points, frequencies, origin)
    return FourierFeatures(kernel, features, frequencies, error, origin, column_names)


def _project(kernel: Kernel, X: Any, landmarks: Any, factor: np.ndarray) -> np.ndarray:
    from scipy.linalg import solve_triangular

    if not len(factor):
        return np.zeros((as_points(X, "X").shape[0], 0))
    return solve_triangular(factor, np.asarray(kernel.matrix(X, landmarks)).T, lower=True, overwrite_b=True).T


def _with_errors(K: KernelMatrix, X: Any, features: np.ndarray, landmarks: np.ndarray) -> LandmarkFeatures:
    missing = np.abs(K.diagonal() - np.einsum("ij,ij->i", features, features))
    points = as_matrix(as_points(X, "X"))[landmarks]
    errors = float(missing.max()), float(missing.sum())
    return LandmarkFeatures(K.kernel, features, landmarks, *errors, points, get_column_names(X))


def _waves(kernel: Kernel, points: Any, frequencies: np.ndarray, origin: np.ndarray) -> np.ndarray:
    dense = isinstance(points, np.ndarray)
    phases = (points - origin) @ frequencies.T if dense else points @ frequencies.T - frequencies @ origin
    return np.hstack([np.cos(phases), np.sin(phases)]) * math.sqrt(kernel._peak(len(origin)) / len(frequencies))
