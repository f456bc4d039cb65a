"""Kernel canonical correlation analysis."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sartor._atomic_fit import AtomicFitMixin
from sartor._validation import Names, align_columns, get_column_names
from sartor.kernels import Kernel
from sartor.kernels._kernel import checked_kernel
from sartor.kernels._points import count, number
from sartor.stats._features import CentredFeatures
from sartor.stats._result import paired_samples

_TOLERANCE = 1e-10


class KernelCCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, AtomicFitMixin, BaseEstimator):
    """Finds pairs of functions, one of each view, whose values are most correlated.

    With centred Gram matrices K and L, it maximises αᵀKLβ subject to αᵀ(K² + ridge K)α = βᵀ(L² + ridge L)β = 1.

    Args:
        kernel_x: Gaussian by default.
        kernel_y: Gaussian by default.
        ridge: positive, because without it rich kernels find a correlation of 1 in any data.
        rank: the most columns in the incomplete Cholesky factor of each Gram matrix.

    Attributes:
        correlations_: the value of that objective for each pair, in falling order.
        approximation_error_: the largest error that `rank` leaves in an entry of either Gram matrix.
    """

    _y_column_names: Names = None

    def __init__(
        self,
        n_components: int = 2,
        *,
        kernel_x: Kernel | None = None,
        kernel_y: Kernel | None = None,
        ridge: float = 0.1,
        rank: int = 500,
    ) -> None:
        self.n_components, self.kernel_x, self.kernel_y = n_components, kernel_x, kernel_y
        self.ridge, self.rank = ridge, rank

    def fit(self, X: Any, y: Any) -> KernelCCA:
        """`y` is the second view, with a row for each row of X."""
        self._y_column_names = get_column_names(y)
        kernel_x = checked_kernel(self.kernel_x, get_column_names(X), "kernel_x")
        kernels = kernel_x, checked_kernel(self.kernel_y, self._y_column_names, "kernel_y")
        X, y = validate_data(self, X, y, accept_sparse="csr", multi_output=True, ensure_min_samples=2)
        wanted, rank = count("n_components", self.n_components), count("rank", self.rank)
        if wanted > rank:
            raise ValueError(f"n_components is {wanted}, but it must be at most the rank of {rank}")
        ridge, views = number("ridge", self.ridge), paired_samples(2, X=X, y=y)
        self._maps = [CentredFeatures(*each, rank, _TOLERANCE) for each in zip(kernels, views, strict=True)]
        first, second = (each.values for each in self._maps)
        whiteners = _whitener(first, ridge), _whitener(second, ridge)
        left, values, right = np.linalg.svd(whiteners[0].T @ (first.T @ second) @ whiteners[1], full_matrices=False)

        missing = (0, max(0, wanted - len(values)))  # a view with few dimensions has no more pairs: they are zero
        self.correlations_ = np.pad(values[:wanted], missing)
        weights = [
            np.pad(whitener @ vectors[:, :wanted], ((0, 0), missing)) * np.sqrt(len(first))
            for whitener, vectors in zip(whiteners, (left, right.T), strict=True)
        ]
        scores = first @ weights[0]
        signs = np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(wanted)])
        self._weights = [each * signs for each in weights]
        self.approximation_error_ = max(each.factor.error for each in self._maps)
        self._n_features_out = wanted
        for feature_map in self._maps:
            feature_map.discard_rows()
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The values of the first view's functions. Their variance on the fitted data is at most 1."""
        check_is_fitted(self)
        return self._maps[0].transform(validate_data(self, X, accept_sparse="csr", reset=False)) @ self._weights[0]

    def transform_y(self, y: Any) -> np.ndarray:
        """The values of the second view's functions."""
        check_is_fitted(self)
        y = align_columns(y, self._y_column_names, "y")
        return self._maps[1].transform(y) @ self._weights[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        return tags


def _whitener(features: np.ndarray, ridge: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(features.T @ features)
    kept = values > 1e-13 * values.max(initial=0)
    return vectors[:, kept] / np.sqrt(values[kept] + ridge)
