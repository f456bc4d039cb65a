"""The geodesic flow kernel, its dimension and the rank of a domain (Gong, Shi, Sha and Grauman 2012)."""

from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_is_fitted

from sartor._atomic_fit import AtomicFitMixin
from sartor._validation import get_column_names
from sartor.adapt._samples import check_new_points, two_samples
from sartor.kernels._centering import remove_offsets
from sartor.kernels._points import count, dense, stacked

_MOST_COMPONENTS = 100  # that are tried when none is given
_ORTHOGONAL = 0.995  # a disagreement that counts as 1
_NO_VARIANCE = 1e-12  # of the largest


def principal_axes(X: Any, most: int) -> np.ndarray:
    """The leading axes in columns: `most` of them, or as many as the points vary along."""
    X = remove_offsets(X)
    n, features = X.shape
    most = min(most, n - 1, features)
    if not np.any(dense(X.max(axis=0) - X.min(axis=0))):
        return np.empty((features, 0))
    if 10 * most < min(n, features):
        pca = PCA(most, svd_solver="arpack", random_state=0).fit(X)
        variances, axes = pca.explained_variance_, pca.components_.T
    elif sparse.issparse(X) and features < n:
        pca = PCA(most, svd_solver="covariance_eigh").fit(X)
        variances, axes = pca.explained_variance_, pca.components_.T
    else:
        centred = dense(X) - X.mean(axis=0)
        order = min(n, features)
        gram = centred.T @ centred if features <= n else centred @ centred.T
        variances, vectors = (part[..., ::-1] for part in linalg.eigh(gram, subset_by_index=(order - most, order - 1)))
        axes = vectors if features <= n else np.linalg.qr(centred.T @ vectors)[0]
    return axes[:, variances > _NO_VARIANCE * variances[0]]


def _principal_vectors(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bases of two subspaces whose columns pair up, and the angle of each pair."""
    left, cosines, right = np.linalg.svd(first.T @ second)
    first, second = first @ left, second @ right.T
    return first, second, np.arctan2(np.linalg.norm(second - first * cosines, axis=0), cosines)


def flow_factor(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """L such that L Lᵀ is the mean projector along the geodesic between two subspaces."""
    first, second, angles = _principal_vectors(first, second)
    # In the plane of each pair, the mean projector's eigenvectors are the pair's sum and its difference.
    overlap, half = np.sinc(angles / np.pi), angles / 2
    along = (first + second) * np.sqrt((1 + overlap) / 8) / np.cos(half)
    across = (first - second) * np.sqrt((1 - overlap) / 8) / np.maximum(np.sin(half), 1e-8)
    return np.hstack([along, across])


def _disagreements(source: Any, target: Any, most: int) -> tuple[np.ndarray, list[np.ndarray]]:
    limit = min(most, max(source.shape[1] // 2, 1))
    *own, pooled = (principal_axes(X, limit) for X in (source, target, stacked(source, target)))
    sizes = range(1, min(axes.shape[1] for axes in (*own, pooled)) + 1)
    products = [axes.T @ pooled for axes in own]
    cosines = np.array([[linalg.svdvals(product[:d, :d])[-1] for d in sizes] for product in products])
    return np.sqrt(np.maximum(1 - cosines**2, 0)).mean(axis=0), own


def subspace_disagreement(X_source: Any, X_target: Any, max_components: int = _MOST_COMPONENTS) -> np.ndarray:
    """For d = 1, 2, ..., the mean sine of the largest angle from each domain's d principal axes to those of both.

    It stops at half the number of features, or at the rank of a sample.
    """
    return _disagreements(*two_samples(X_source, X_target, 2), count("max_components", max_components))[0]


def _subspaces(source: Any, target: Any, n_components: int | None) -> list[np.ndarray]:
    if n_components is None:
        disagreements, both = _disagreements(source, target, _MOST_COMPONENTS)
        hits = np.flatnonzero(disagreements >= _ORTHOGONAL)
        size = hits[0] + 1 if len(hits) else max(len(disagreements), 1)
    else:
        size = count("n_components", n_components)
        both = [principal_axes(X, size) for X in (source, target)]
    for name, axes in zip(("X_source", "X_target"), both, strict=True):
        if axes.shape[1] < size:
            raise ValueError(f"n_components is {size}, but {name} varies in only {axes.shape[1]} directions")
    return [axes[:, :size] for axes in both]


def rank_of_domain(X_source: Any, X_target: Any, n_components: int | None = None) -> float:
    """The principal angles, weighted by how much the variances along them differ. Prefer the source of least rank."""
    samples = two_samples(X_source, X_target, 2)
    *bases, angles = _principal_vectors(*_subspaces(*samples, n_components))
    ratios = np.var(samples[0] @ bases[0], axis=0) / np.var(samples[1] @ bases[1], axis=0)
    return float(np.mean(angles * (ratios / 2 + 1 / (2 * ratios) - 1)))


class GFK(AtomicFitMixin, BaseEstimator):
    """Features whose inner product averages those in all the subspaces from the source's to the target's.

    Args:
        n_components: the dimension of the subspaces. By default, the first at which `subspace_disagreement` reaches
            0.995, or else the last that it tries.

    Attributes:
        n_components_: the dimension that was used. There are twice as many features.
        factor_: `transform(X)` is `X @ factor_`, and the kernel's matrix G is `factor_ @ factor_.T`.
    """

    def __init__(self, n_components: int | None = None) -> None:
        self.n_components = n_components

    def fit(self, X_source: Any, X_target: Any) -> GFK:
        self.source_axes_, self.target_axes_ = _subspaces(*two_samples(X_source, X_target, 2), self.n_components)
        self.n_features_in_, self.n_components_ = self.source_axes_.shape
        self._column_names = get_column_names(X_source, X_target)
        self.factor_ = flow_factor(self.source_axes_, self.target_axes_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The features of points of either domain."""
        check_is_fitted(self)
        return check_new_points(self, X, self.n_features_in_) @ self.factor_
