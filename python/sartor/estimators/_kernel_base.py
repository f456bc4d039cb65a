"""What the kernel estimators share: scikit-learn's names for kernels, and predictions from stored points."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from sartor.estimators._base import Estimator
from sartor.estimators._checks import new_features, one_of, require_defaults, training_features
from sartor.estimators._row_blocks import product
from sartor.kernels import Gaussian, Kernel, Laplace, Linear, Polynomial
from sartor.kernels._centering import center_points, evaluate_expansion
from sartor.kernels._points import dense, number
from sartor.model.data import is_sparse


def _beyond_rounding(K: np.ndarray) -> np.ndarray:
    """Rounding to float32 makes a singular matrix indefinite. This adds as much to its diagonal."""
    if K.dtype != np.float32:
        return K
    K = K.astype(float)
    K[np.diag_indices_from(K)] *= 1 + 4 * np.finfo(np.float32).eps * len(K) ** 0.5
    return K


def _variance(X: Any) -> float:
    if not is_sparse(X):
        return float(X.var(dtype=np.float64))
    X = X.astype(float)
    X.sum_duplicates()
    entry_count = math.prod(X.shape)
    mean = X.data.sum() / entry_count
    return float(np.sum((X.data - mean) ** 2) + (entry_count - X.nnz) * mean**2) / entry_count


@dataclass(eq=False, repr=False, kw_only=True)
class KernelEstimator(Estimator):
    """`kernel` is one of `sartor.kernels`, one of scikit-learn's names, "precomputed" or a function.

    The first, and "rbf", "laplacian", "poly" and "linear", are never stored. Any other matrix is stored, and refused
    if it is not positive semidefinite, since the problem would not be convex.
    """

    kernel: Any = "rbf"
    degree: int = 3
    gamma: Any = "scale"
    coef0: float = 0.0
    tol: float = 1e-6
    max_iter: int | None = None
    warm_start: bool = False
    verbose: bool = False

    # Under a linear kernel, the weights by (feature, output), which the dual coefficients may not resolve.
    _coef: np.ndarray | None = field(default=None, init=False)

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def _training_points(self, X: Any) -> Any:
        """The checked points. Fixes the kernel's open parameters."""
        X = training_features(self, X)
        if self._is_precomputed and X.shape[0] != X.shape[1]:
            raise ValueError(f"a precomputed kernel matrix must be square, but its shape is {X.shape}")
        X = X.tocsr() if is_sparse(X) else np.asarray(X)
        self._kernel = None
        if isinstance(self.kernel, Kernel):
            require_defaults(self, ("gamma", "degree", "coef0"), "a kernel from sartor.kernels has its own parameters")
            self._kernel = self.kernel._bind_features(self._column_names).fitted(X)
        if isinstance(self.kernel, str) and not self._is_precomputed:
            self._gamma = self._resolved_gamma(X) if self.kernel != "linear" else None
            self._kernel = self._lazy_kernel()
        elif not (self._kernel or self._is_precomputed or callable(self.kernel)):
            raise ValueError(f"kernel is {self.kernel!r}, but it must be a name, a function or one of sartor.kernels")
        return X

    def _resolved_gamma(self, X: Any) -> float:
        if not isinstance(self.gamma, str | None):
            return number("gamma", self.gamma)
        if one_of("gamma", self.gamma, ("scale", "auto", None)) != "scale":
            return 1.0 if self.kernel == "chi2" else 1 / X.shape[1]
        return 1 / (X.shape[1] * _variance(X) or 1)

    def _lazy_kernel(self) -> Kernel | None:
        if self.kernel in ("rbf", "laplacian"):
            return (Gaussian if self.kernel == "rbf" else Laplace)(gamma=self._gamma)
        if self.kernel in ("poly", "polynomial") and isinstance(self.degree, int) and self.degree > 0 <= self.coef0:
            return Polynomial(self.degree, gamma=self._gamma, coef0=self.coef0)
        return Linear() if self.kernel == "linear" else None

    def _called(self, X: Any, Y: Any) -> Any:
        """The matrix of a kernel that is a function."""
        return self.kernel(X, Y)

    def _matrix(self, X: Any, Y: Any) -> Any:
        if self._kernel:
            return self._kernel.matrix(X, Y)
        X, Y = X.astype(float, copy=False), Y.astype(float, copy=False)
        if callable(self.kernel):
            return dense(self._called(X, Y))
        shape = {"gamma": self._gamma, "degree": self.degree, "coef0": self.coef0}
        return pairwise_kernels(X, Y, metric=self.kernel, filter_params=True, **shape)

    def _gram(self, X: Any, rows: np.ndarray) -> Any:
        """The kernel matrix of some training rows, which are in rising order."""
        if self._is_precomputed:
            return _beyond_rounding(dense(X if len(rows) == X.shape[0] else X[np.ix_(rows, rows)]))
        points = X if len(rows) == X.shape[0] else X[rows]
        points = center_points(self._kernel, points, self._origin)
        return self._matrix(points, points)

    def _expansion(self, X: Any, points: Any, rows: Any, coefficients: np.ndarray) -> np.ndarray:
        """Σ coefficient × k(x, point) for each x in X. The points were those `rows` of the training set."""
        if self._is_precomputed:
            return np.asarray(X[:, rows] @ coefficients)
        if not len(coefficients):
            return np.zeros((X.shape[0], *coefficients.shape[1:]))
        if isinstance(self._kernel, Linear):
            return product(X, points.T @ coefficients)
        if self._kernel:
            return evaluate_expansion(self._kernel, X, points, coefficients, self._origin)
        return self._matrix(X, points) @ coefficients

    def _new_points(self, X: Any) -> Any:
        X = new_features(self, X)
        return X if is_sparse(X) else np.asarray(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed
        return tags
