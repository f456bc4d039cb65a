"""Landmarks: the source points that are distributed most like the target (Gong, Grauman and Sha 2013)."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

import sartor as sr
from sartor._atomic_fit import AtomicFitMixin
from sartor._validation import get_column_names
from sartor.adapt._gfk import GFK, flow_factor, principal_axes
from sartor.adapt._samples import center_samples, check_new_points, labels, median_distance, two_samples
from sartor.estimators import LinearSVC, MultipleKernelSVC
from sartor.kernels import Gaussian, Kernel, Linear
from sartor.kernels._centering import find_kernel_origin
from sartor.kernels._formula import Formula
from sartor.kernels._kernel import checked_kernel
from sartor.kernels._points import number, stacked

_GAMMAS = 4.0 ** np.arange(-6, 7)  # over the median squared distance
_COSTS = (2**6, 2**8, 2**10, 2**12, 2**14, 2**16)
_ROUGH, _FINE = 1e-2, 1e-4  # relative gaps: to choose C, and for the final SVM
_SUPPORT = 1e-8
_MOST_CHOSEN, _LEAST_OF_A_CLASS = 2 / 3, 1 / 3


def landmark_weights(
    X_source: Any, y: Any, X_target: Any, kernel: Kernel | None = None, *, balance: float = 1.0, **options: Any
) -> np.ndarray:
    """Masses on the source points, of sum 1, with the least MMD to the target. Most are usually zero.

    Each class keeps at least `balance` times its share of the source. `options` are those of `Problem.solve`.
    """
    source, target = two_samples(X_source, X_target)
    m = source.shape[0]
    if number("balance", balance, zero=True) > 1:
        raise ValueError(f"balance is {balance}, but it must be at most 1")
    classes = np.unique(labels(y, m), return_inverse=True)[1]
    members = (classes == np.arange(classes.max() + 1)[:, None]).astype(float)
    kernel = (checked_kernel(kernel, get_column_names(X_source, X_target)) or Gaussian()).fitted(source, target)
    source, target = center_samples(source, target, find_kernel_origin(source, kernel))
    masses = sr.Variable(m, name="masses", bounds=(0, 1))
    likeness = kernel.matrix(source, target).mean(axis=1)
    squared_mmd = sr.quad_form(masses, kernel.matrix(source)) - 2 * likeness @ masses + kernel.matrix(target).mean()
    shares, wanted = members @ masses, members.mean(axis=1)
    rules = [shares == wanted] if balance == 1 else [shares >= balance * wanted, sr.sum(masses) == 1]
    sr.Problem(sr.Minimize(squared_mmd), rules).solve(**options)
    return masses.value


@dataclass(frozen=True)
class _Block(Linear):
    """The linear kernel on the features from `start` to `stop`."""

    start: int
    stop: int

    def _formula(self, features: int) -> Formula:
        scales = np.zeros(features)
        scales[self.start : self.stop] = 1
        return super()._formula(features)._replace(scales=scales)


class Landmarks(ClassifierMixin, AtomicFitMixin, BaseEstimator):
    """A classifier for the target, trained on the source points that resemble it.

    Landmarks are chosen at 13 scales. Each scale moves its own to the target, and gives the `GFK` of that easier pair
    of domains. An SVM then learns a mix of those kernels on all the landmarks.

    Args:
        n_components: the dimension of the subspaces, by default as in `GFK`.
        C: the SVM's cost over the number of landmarks, for kernels of mean diagonal 1. Given several, it takes the
            best for an even mix, judged on the source points that are no landmarks.
        balance: as in `landmark_weights`.
        estimator: a classifier to take the SVM's place. It gets the features of an even mix of the kernels.

    Attributes:
        landmarks_: their indices in the source.
        kernel_weights_: the share of each scale that was kept. One that chooses over 2/3 of the source is dropped.
        n_components_, C_, estimator_: what was used.
    """

    def __init__(
        self, n_components: int | None = None, *, C: Any = _COSTS, balance: float = 1.0, estimator: Any = None
    ) -> None:
        self.n_components, self.C, self.balance, self.estimator = n_components, C, balance, estimator

    def fit(self, X: Any, y: Any, X_target: Any) -> Landmarks:
        source, target = two_samples(X, X_target, 2)
        self._column_names = get_column_names(X, X_target)
        y, costs = labels(y, source.shape[0]), sorted(number("C", cost) for cost in np.ravel(self.C).tolist())
        if not costs:
            raise ValueError("C must have at least one value")
        self.classes_, flow = np.unique(y), GFK(self.n_components).fit(source, target)
        self.n_components_, self.n_features_in_ = flow.n_components_, source.shape[1]
        chosen = self._select(flow.transform(source), y, flow.transform(target))
        is_landmark = _topped_up(chosen.sum(axis=0) > 0, y)
        self.landmarks_ = np.flatnonzero(is_landmark)
        factors = [self._auxiliary_factor(source, target, moved) for moved in chosen]
        factors = [factor for factor in factors if factor.size] or [flow.factor_]
        sizes = [np.sum((source[is_landmark] @ factor) ** 2) / len(self.landmarks_) for factor in factors]
        # Side by side and scaled like this, the features have the even mix as their inner product.
        scaled = [factor / np.sqrt(len(factors) * size or 1) for factor, size in zip(factors, sizes, strict=True)]
        self._factor = np.hstack(scaled)
        features = source @ self._factor
        if self.estimator is None:
            self.C_ = _best_cost(costs, features, y, is_landmark)
            edges = np.cumsum([0, *(factor.shape[1] for factor in factors)]).tolist()
            kernels = [len(factors) * _Block(*pair) for pair in itertools.pairwise(edges)]
            model = MultipleKernelSVC(kernels, p=1, C=self.C_ / len(self.landmarks_), normalize=False, tol=_FINE)
        else:
            model = clone(self.estimator)
        self.estimator_ = model.fit(features[is_landmark], y[is_landmark])
        even = np.full(len(factors), 1 / len(factors))
        self.kernel_weights_ = model.kernel_weights_ if self.estimator is None else even
        return self

    def _select(self, source: np.ndarray, y: np.ndarray, target: np.ndarray) -> np.ndarray:
        """A row for each scale that is kept, which marks its landmarks."""
        squared_median = median_distance(stacked(source, target)) ** 2
        kernels = [Gaussian(gamma=gamma / squared_median) for gamma in _GAMMAS]
        chosen = np.array([landmark_weights(source, y, target, k, balance=self.balance) > _SUPPORT for k in kernels])
        kept = chosen.mean(axis=1) <= _MOST_CHOSEN
        # If every scale wants most of the source, the domains are alike and all of it is used.
        return chosen[kept] if kept.any() else np.ones((1, len(y)), bool)

    def _auxiliary_factor(self, source: Any, target: Any, moved: np.ndarray) -> np.ndarray:
        if np.sum(~moved) < 2:
            return np.empty((source.shape[1], 0))
        both = [principal_axes(X, self.n_components_) for X in (source[~moved], stacked(target, source[moved]))]
        size = min(axes.shape[1] for axes in both)
        return flow_factor(both[0][:, :size], both[1][:, :size])

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "estimator_")
        return self.estimator_.predict(check_new_points(self, X, self.n_features_in_) @ self._factor)


def _best_cost(costs: list[float], features: np.ndarray, y: np.ndarray, is_landmark: np.ndarray) -> float:
    if len(costs) == 1 or is_landmark.all():
        return costs[len(costs) // 2]
    svm = LinearSVC(loss="hinge", tol=_ROUGH, warm_start=True)
    majority = np.unique(y[is_landmark], return_counts=True)[1].max()

    def merit(cost: float) -> tuple[bool, float]:
        svm.set_params(C=cost / is_landmark.sum()).fit(features[is_landmark], y[is_landmark])
        right = svm.predict(features) == y
        # Where the other points contradict the landmarks, they would favour an SVM that has learnt nothing.
        return right[is_landmark].sum() > majority, right[~is_landmark].mean()

    return max(costs, key=merit)


def _topped_up(chosen: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Marks more points, evenly spaced, until each class has a third of its own."""
    for label in np.unique(y):
        others = np.flatnonzero((y == label) & ~chosen)
        missing = math.ceil(_LEAST_OF_A_CLASS * np.sum(y == label)) - np.sum((y == label) & chosen)
        chosen[others[np.linspace(0, len(others), max(missing, 0), endpoint=False).astype(int)]] = True
    return chosen
