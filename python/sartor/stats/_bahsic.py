"""Backward elimination of features by HSIC (Song, Smola, Gretton, Bedo and Borgwardt 2012)."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sartor._atomic_fit import AtomicFitMixin
from sartor._validation import get_column_names
from sartor.kernels import Delta, Kernel
from sartor.kernels._kernel import checked_kernel
from sartor.kernels._points import as_points, count, number
from sartor.stats._features import standardised
from sartor.stats._tiles import Centred, Gram, lower_tiles

_MOST_NUMBERED_CLASSES = 20
_SIDE = 96  # of a tile, which is read once for each feature


class BAHSIC(SelectorMixin, AtomicFitMixin, BaseEstimator):
    """Selects the features that together depend most on the target, including those that matter only in combination.

    Each round drops the features without which the unbiased HSIC stays highest. The features are standardised, and
    their kernel is exp(−‖x − x′‖² / 2d) while d are left.

    Args:
        n_features_to_select: by default half of them.
        step: the share of the remaining features that a round drops; it drops at least one.
        target_kernel: by default `Delta` for labels that are text or at most 20 whole numbers, else `Gaussian`.

    Attributes:
        ranking_: for each feature, its place from 1 for the best.
        support_: whether each feature is selected.
    """

    def __init__(
        self, n_features_to_select: int | None = None, *, step: float = 0.1, target_kernel: Kernel | None = None
    ) -> None:
        self.n_features_to_select, self.step, self.target_kernel = n_features_to_select, step, target_kernel

    def fit(self, X: Any, y: Any) -> BAHSIC:
        target_kernel = checked_kernel(self.target_kernel, get_column_names(y), "target_kernel")
        X, y = validate_data(self, X, y, dtype=np.float64, multi_output=True, ensure_min_samples=4)
        features, wanted = X.shape[1], self.n_features_to_select
        wanted = max(1, features // 2) if wanted is None else count("n_features_to_select", wanted)
        if not isinstance(y, np.ndarray):
            raise ValueError("y is sparse, but it must be dense")
        if wanted > features:
            raise ValueError(f"n_features_to_select is {wanted}, but X has {features} feature(s)")
        if number("step", self.step) >= 1:
            raise ValueError(f"step is {self.step}, but it must be below 1")
        columns, target = np.ascontiguousarray(standardised(X).T), self._target_matrix(y, target_kernel)

        self.ranking_ = np.ones(features, dtype=int)
        varies = columns.any(axis=1)
        remaining = np.flatnonzero(varies)
        self.ranking_[~varies] = np.arange(len(remaining), features) + 1
        while len(remaining) > 1:
            remaining = remaining[np.argsort(_scores_without_each(columns[remaining], target), kind="stable")]
            self.ranking_[remaining] = np.arange(len(remaining)) + 1
            remaining = remaining[: -max(1, int(self.step * len(remaining)))]
        self.support_ = self.ranking_ <= wanted
        return self

    def _target_matrix(self, y: np.ndarray, target_kernel: Kernel | None) -> Centred:
        is_text = y.dtype.kind in "OSU" and isinstance(y.flat[0], str | bytes)
        points = as_points(np.unique(y, return_inverse=True)[1].reshape(y.shape) if is_text else y, "y")
        are_classes = is_text or (
            y.size == y.shape[0]
            and len(values := np.unique(np.asarray(points))) <= _MOST_NUMBERED_CLASSES
            and not any(values % 1)
        )
        kernel = Delta() if target_kernel is None and are_classes else target_kernel
        return Centred(Gram.of(kernel, points))

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _scores_without_each(columns: np.ndarray, target: Centred) -> np.ndarray:
    """A multiple of the unbiased HSIC for all the features but one, for each of them."""
    columns = columns / np.sqrt(2 * len(columns))
    sizes, scores = np.einsum("ij,ij->j", columns, columns), np.zeros(len(columns))
    for rows, others, copies in lower_tiles(target.size, _SIDE):
        weights = target.block(rows, others).ravel()
        distances = sizes[rows, None] + sizes[others] - 2 * columns[:, rows].T @ columns[:, others]
        for place, column in enumerate(columns):
            exponents = np.subtract.outer(column[rows], column[others])
            np.square(exponents, out=exponents)
            exponents -= distances
            scores[place] += copies * (np.exp(exponents, out=exponents).ravel() @ weights)
    return scores
