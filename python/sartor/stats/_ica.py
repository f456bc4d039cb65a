"""Kernel independent component analysis (Shen, Jegelka and Gretton 2007)."""

import warnings
from typing import Any

import numpy as np
from scipy.linalg import expm, solve_triangular
from scipy.stats import ortho_group
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from sartor._atomic_fit import AtomicFitMixin
from sartor.kernels import Gaussian
from sartor.kernels._points import count, number
from sartor.stats._features import CentredFeatures
from sartor.stats._result import generator

_RANK, _TOLERANCE = 200, 1e-8  # of the incomplete Cholesky factor of each source
_MOST_SOURCES = 100
_LONGEST_TURN = 0.4  # radians; the contrast has a period of π/2


class _Contrast:
    """The sum of the biased HSIC over all pairs of sources, at one rotation of the whitened data."""

    def __init__(self, white: np.ndarray, rotation: np.ndarray, bandwidth: float) -> None:
        self.rotation, self.sources, self.bandwidth = rotation, white @ rotation, bandwidth
        kernel = Gaussian(bandwidth=bandwidth)
        self.maps = [CentredFeatures(kernel, source[:, None], _RANK, _TOLERANCE) for source in self.sources.T]
        self.features = np.hstack([each.values for each in self.maps])
        owners = np.repeat(np.arange(len(self.maps)), [len(each.mean) for each in self.maps])
        self.own_columns = [owners == source for source in range(len(self.maps))]
        self.covariances = self.features.T @ self.features / len(white) * (owners[:, None] != owners)
        self.value = float(np.sum(self.covariances**2)) / 2

    def _slopes(self, source: int) -> np.ndarray:
        """The derivative of each feature at each point, with the landmarks held still."""
        factor, values = self.maps[source].factor, self.sources[:, source]
        gaps = np.subtract.outer(values[factor.landmarks], values) / self.bandwidth
        slopes = gaps * np.exp(-(gaps**2) / 2) / self.bandwidth
        return solve_triangular(factor.features[factor.landmarks], slopes, lower=True, check_finite=False).T

    def newton_turn(self) -> np.ndarray:
        """An angle for each pair of sources. Where they are independent, the Hessian in these angles is diagonal."""
        n, pulls, products = len(self.sources), np.empty_like(self.sources), np.empty((3, len(self.maps)))
        for source, own in enumerate(self.own_columns):
            slopes = self._slopes(source)
            pulls[:, source] = 2 / n * np.einsum("ij,ij->i", slopes, self.features @ self.covariances[:, own])
            drift, trend = slopes.mean(axis=0), self.sources[:, source] @ self.features[:, own] / n
            products[:, source] = drift @ drift, trend @ trend, drift @ trend
        gradient, crossed = self.sources.T @ pulls, np.outer(products[0], products[1])
        curvature = 2 * (crossed + crossed.T - 2 * np.outer(products[2], products[2]))
        return np.clip((gradient.T - gradient) / np.maximum(curvature, 1e-12), -_LONGEST_TURN, _LONGEST_TURN)


def _descend(
    white: np.ndarray, rotation: np.ndarray, bandwidth: float, tol: float, steps: int
) -> tuple[_Contrast, int]:
    """A local minimum, and the number of steps to it; one more than `steps` if it was not reached."""
    current = _Contrast(white, rotation, bandwidth)
    for step in range(1, steps + 1):
        turn = current.newton_turn()
        while np.abs(turn).max() > tol:
            trial = _Contrast(white, current.rotation @ expm(turn), bandwidth)
            if trial.value < current.value:
                current = trial
                break
            turn /= 2
        else:
            return current, step
    return current, steps + 1


class KernelICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, AtomicFitMixin, BaseEstimator):
    """Unmixes independent sources by minimising the HSIC between them. At most one may be Gaussian.

    The sources have unit variance. Their order and signs are arbitrary.

    Args:
        n_components: how many principal components of the standardised columns to unmix; by default their rank.
        bandwidth: of the Gaussian kernel on each source.
        n_init: the number of starts. The first is FastICA's answer. The others are random, and begin with a kernel
            that is twice as wide.
        tol: the angle, in radians, below which a step is the last.

    Attributes:
        components_: the sources are (X − mean_) @ components_.T.
        mixing_: the inverse of that map.
        contrast_: the sum of the biased HSIC over all pairs of sources.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        bandwidth: float = 0.5,
        n_init: int = 3,
        max_iter: int = 200,
        tol: float = 1e-3,
        random_state: Any = None,
    ) -> None:
        self.n_components, self.bandwidth, self.n_init = n_components, bandwidth, n_init
        self.max_iter, self.tol, self.random_state = max_iter, tol, random_state

    def fit(self, X: Any, y: Any = None) -> KernelICA:
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        bandwidth, tol = number("bandwidth", self.bandwidth), number("tol", self.tol)
        starts, steps = count("n_init", self.n_init), count("max_iter", self.max_iter)
        rng, mean = generator(self.random_state), X.mean(axis=0)
        whitener = self._whitener(X)
        white = (X - mean) @ whitener
        rotations = [_fast_ica(white, rng)]
        for _ in range(starts - 1 if white.shape[1] > 1 else 0):
            start = ortho_group.rvs(white.shape[1], random_state=rng)
            rotations.append(_descend(white, start, 2 * bandwidth, 10 * tol, steps)[0].rotation)
        descents = (_descend(white, rotation, bandwidth, tol, steps) for rotation in rotations)
        best, taken = min(descents, key=lambda descent: descent[0].value)
        if taken > steps:
            warnings.warn(f"KernelICA was still moving after max_iter={steps} steps", ConvergenceWarning, stacklevel=3)

        self.mean_, self.components_ = mean, (whitener @ best.rotation).T
        self.mixing_ = (X - mean).T @ best.sources / len(X)
        self.contrast_, self.n_iter_, self._n_features_out = best.value, min(taken, steps), white.shape[1]
        return self

    def _whitener(self, X: np.ndarray) -> np.ndarray:
        scales = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)  # so that units do not decide the rank
        _, sizes, axes = np.linalg.svd((X - X.mean(axis=0)) / scales, full_matrices=False)
        rank = int(np.count_nonzero(sizes > max(X.shape) * np.finfo(float).eps * sizes[0]))
        wanted = max(rank, 1) if self.n_components is None else count("n_components", self.n_components)
        if wanted > min(rank, _MOST_SOURCES):
            raise ValueError(f"cannot unmix {wanted} sources: X has rank {rank}, and the limit is {_MOST_SOURCES}")
        return axes[:wanted].T / np.outer(scales, sizes[:wanted]) * np.sqrt(len(X))

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return (validate_data(self, X, dtype=np.float64, reset=False) - self.mean_) @ self.components_.T

    def inverse_transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return check_array(X, dtype=np.float64) @ self.mixing_.T + self.mean_


def _fast_ica(white: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # it is only a start
        return FastICA(whiten=False, w_init=rng.normal(size=(white.shape[1],) * 2)).fit(white).components_.T
