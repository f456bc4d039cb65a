"""The discovery of latent domains (Gong, Grauman and Sha, NIPS 2013)."""

import math
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

import sartor as sr
from sartor._atomic_fit import AtomicFitMixin
from sartor._validation import get_column_names
from sartor.adapt._neighbors import make_neighbors_classifier
from sartor.adapt._samples import labels, median_distance, points
from sartor.kernels import Gaussian, Kernel, KernelMatrix
from sartor.kernels._centering import center_for_distances
from sartor.kernels._kernel import checked_kernel
from sartor.kernels._points import count, number

_MOST_STEPS, _LEAST_GAIN = 100, 1e-4
_MOST_DOMAINS, _FOLDS = 10, 5


def _linear_program(classes: np.ndarray, n_domains: int, slack: float) -> sr.Solver:
    """Maximises `gains` over masses that make each domain a distribution with the overall shares of the classes."""
    m, n_classes = len(classes), classes.max() + 1
    members = (classes == np.arange(n_classes)[:, None]).astype(float)
    shares = np.repeat(members.mean(axis=1)[:, None], n_domains, axis=1)
    gains = sr.Parameter((m, n_domains), name="gains")
    masses = sr.Variable((m, n_domains), name="masses", bounds=(0, 1 / n_classes))
    of_points, of_classes = sr.sum(masses, axis=1), members @ masses
    rules = [sr.sum(masses, axis=0) == 1, of_points >= 1 / m, of_points <= 1 / n_classes]
    rules += [of_classes >= (1 - slack) * shares, of_classes <= (1 + slack) * shares]
    return sr.Problem(sr.Maximize(sr.vdot(gains, masses)), rules).compile()


def _ascend(program: sr.Solver, K: KernelMatrix, masses: np.ndarray) -> tuple[float, np.ndarray]:
    """The sum of the squared MMDs between domains is convex, so maximising its tangent can only raise it."""

    def gains_at(masses: np.ndarray) -> np.ndarray:
        return K @ (masses.shape[1] * masses - masses.sum(axis=1, keepdims=True))

    value, gains = 0.0, gains_at(masses)
    for _ in range(_MOST_STEPS):
        masses = program.solve({"gains": gains})["masses"]
        gains = gains_at(masses)
        previous, value = value, float(np.vdot(masses, gains))
        if value <= previous * (1 + _LEAST_GAIN):
            break
    return value, masses


class LatentDomains(AtomicFitMixin, BaseEstimator):
    """Splits labelled data into domains that are far apart in MMD, and that each hold all the classes.

    The problem is not convex. The answer is the best local optimum from `n_init` random starts.

    Args:
        n_domains: by default it rises from 2, up to 10, while the cross-validated accuracy within the domains does.
        kernel: by default exp(−distance² / median distance²).
        estimator: the classifier of that cross-validation, by default the nearest neighbour.
        slack: how far a class's share of a domain may be from its overall share, relative to it.

    Attributes:
        labels_: the domain of each point.
        n_domains_: their number.
        distinctiveness_: the sum of the squared MMDs between them.
        masses_: the distribution of each domain over the points, in columns. These are not memberships.
        scores_: the accuracy for each number of domains that was tried, if it was not given.
    """

    def __init__(
        self,
        n_domains: int | None = None,
        *,
        kernel: Kernel | None = None,
        estimator: Any = None,
        slack: float = 0.01,
        n_init: int = 5,
        random_state: Any = 0,
    ) -> None:
        self.n_domains, self.kernel, self.estimator = n_domains, kernel, estimator
        self.slack, self.n_init, self.random_state = slack, n_init, random_state

    def fit(self, X: Any, y: Any) -> LatentDomains:
        kernel = checked_kernel(self.kernel, get_column_names(X))
        X = points(X, "X")
        classes = np.unique(labels(y, X.shape[0]), return_inverse=True)[1]
        least = 2 if self.n_domains is None else count("n_domains", self.n_domains)
        room = len(classes) // (int(classes.max()) + 1)
        if least > room:
            raise ValueError(f"{least} domains need {least} points for each class on average, but there are {room}")
        kernel = kernel or Gaussian(bandwidth=median_distance(X) / math.sqrt(2))
        K, rng = kernel.matrix(center_for_distances(kernel, X)), np.random.default_rng(self.random_state)
        self.distinctiveness_, self.masses_ = self._split(K, classes, least, rng)
        self.scores_: dict[int, float] = {}
        if self.n_domains is None:
            self.scores_[2] = self._accuracy(X, classes, self.masses_, rng)
            for n_domains in range(3, min(_MOST_DOMAINS, room) + 1):
                value, masses = self._split(K, classes, n_domains, rng)
                self.scores_[n_domains] = self._accuracy(X, classes, masses, rng)
                if self.scores_[n_domains] <= self.scores_[n_domains - 1]:
                    break
                self.distinctiveness_, self.masses_ = value, masses
        self.labels_, self.n_domains_ = self.masses_.argmax(axis=1), self.masses_.shape[1]
        return self

    def fit_predict(self, X: Any, y: Any) -> np.ndarray:
        return self.fit(X, y).labels_

    def _split(
        self, K: KernelMatrix, classes: np.ndarray, n_domains: int, rng: np.random.Generator
    ) -> tuple[float, np.ndarray]:
        program = _linear_program(classes, n_domains, number("slack", self.slack, zero=True))
        starts = (rng.dirichlet(np.ones(len(classes)), n_domains).T for _ in range(count("n_init", self.n_init)))
        return max((_ascend(program, K, start) for start in starts), key=lambda found: found[0])

    def _accuracy(self, X: Any, classes: np.ndarray, masses: np.ndarray, rng: np.random.Generator) -> float:
        """The share of the points that a classifier gets right from other points of their own domain."""
        estimator = make_neighbors_classifier(1, X) if self.estimator is None else self.estimator
        domains, right = masses.argmax(axis=1), 0
        for domain in np.unique(domains):
            rows = rng.permutation(np.flatnonzero(domains == domain))
            for held in np.array_split(rows, min(_FOLDS, len(rows))):
                kept = np.setdiff1d(rows, held)
                seen = np.unique(classes[kept])
                if len(seen):
                    guesses = clone(estimator).fit(X[kept], classes[kept]).predict(X[held]) if len(seen) > 1 else seen
                    right += int(np.sum(guesses == classes[held]))
        return right / len(classes)
