"""Active nearest-neighbour domain adaptation (Berlind and Urner 2015)."""

import heapq
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import check_is_fitted

from sartor._atomic_fit import AtomicFitMixin
from sartor._validation import get_column_names
from sartor.adapt._neighbors import make_neighbors_classifier
from sartor.adapt._samples import center_samples, check_new_points, labels, two_samples
from sartor.kernels._centering import find_origin
from sartor.kernels._points import count, stacked

_RULES = ("safe", "emma", "safe-emma")


def _greedy_cover(neighbours: np.ndarray, shortfalls: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Picks the point that removes the most shortfall, until none is left. A negative neighbour is a source point."""
    n = len(shortfalls)
    owners, places = np.nonzero((neighbours >= 0) & (neighbours != np.arange(n)[:, None]))
    counted_by = sparse.csr_array((np.ones(len(owners), int), (neighbours[owners, places], owners)), shape=(n, n))
    gains = shortfalls + counted_by @ (shortfalls > 0)
    queue = sorted(zip((-gains[candidates]).tolist(), candidates.tolist(), strict=True))
    chosen = []
    while queue:
        stale, point = heapq.heappop(queue)
        helped = counted_by.indices[counted_by.indptr[point] : counted_by.indptr[point + 1]]
        helped = helped[shortfalls[helped] > 0]
        gain = int(shortfalls[point]) + len(helped)
        if gain == -stale > 0:  # Gains only fall, so one that has not fallen is still the largest.
            chosen.append(point)
            shortfalls[helped] -= 1
            shortfalls[point] = 0
        elif gain > 0:
            heapq.heappush(queue, (-gain, point))
    return np.sort(np.array(chosen, dtype=np.intp))


class ANDA(ClassifierMixin, AtomicFitMixin, BaseEstimator):
    """Asks for target labels only where the source leaves too few, and learns from all the labelled points.

    Afterwards each target point is labelled, or has `k` labelled points among its `k_prime` nearest in both samples.

    Args:
        rule: "safe" asks for every point that falls short. "emma" asks greedily for those that help the most, and
            usually needs far fewer. "safe-emma" does so among the points that "safe" would ask for.
        estimator: by default the `k` nearest neighbours, for which `sartor.bounds.anda_risk` holds.

    Attributes:
        queries_: the indices of the target points whose labels were asked for.
        estimator_: the fitted classifier.
    """

    def __init__(self, k: int = 7, k_prime: int = 21, *, rule: str = "safe-emma", estimator: Any = None) -> None:
        self.k, self.k_prime, self.rule, self.estimator = k, k_prime, rule, estimator

    def query(self, X_source: Any, X_target: Any) -> np.ndarray:
        """The indices of the target points to label, in order. It needs no labels itself."""
        source, target = two_samples(X_source, X_target)
        k, k_prime, m = count("k", self.k), count("k_prime", self.k_prime), source.shape[0]
        if not k <= k_prime <= m + target.shape[0]:
            raise ValueError(f"k_prime is {k_prime}, but it must be from k = {k} to the {m + target.shape[0]} points")
        if self.rule not in _RULES:
            raise ValueError(f"rule is {self.rule!r}, but it must be one of {', '.join(_RULES)}")
        source, target = center_samples(source, target, find_origin(source))
        search = NearestNeighbors(n_neighbors=k_prime).fit(stacked(source, target))
        neighbours = search.kneighbors(target, return_distance=False) - m
        shortfalls = np.maximum(k - np.sum(neighbours < 0, axis=1), 0)
        candidates = np.arange(len(shortfalls)) if self.rule == "emma" else np.flatnonzero(shortfalls)
        return candidates if self.rule == "safe" else _greedy_cover(neighbours, shortfalls, candidates)

    def fit(self, X: Any, y: Any, X_target: Any, oracle: Callable[[np.ndarray], Any]) -> ANDA:
        """`oracle` takes indices into `X_target` and gives their labels. It is called once, if any are needed."""
        source, target = two_samples(X, X_target)
        self._column_names = get_column_names(X, X_target)
        known = labels(y, source.shape[0])
        if not callable(oracle):
            raise ValueError("oracle must be a function from indices of target points to their labels")
        estimator = make_neighbors_classifier(self.k, source) if self.estimator is None else clone(self.estimator)
        self.queries_ = self.query(source, target)
        if len(self.queries_):
            answers = labels(oracle(self.queries_.copy()), len(self.queries_), "the oracle's answer")
            source, known = stacked(source, target[self.queries_]), np.concatenate([known, answers])
        self.estimator_ = estimator.fit(source, known)
        self.classes_, self.n_features_in_ = np.unique(known), source.shape[1]
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict(check_new_points(self, X, self.n_features_in_))
