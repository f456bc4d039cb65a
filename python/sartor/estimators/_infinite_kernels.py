"""Infinite kernel learning (Gehler and Nowozin 2008)."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
from sklearn.utils import check_random_state

import sartor as sr
from sartor.estimators._checks import training_features
from sartor.estimators._mkl import KernelLearner, factor_of, kernel_list
from sartor.kernels import Gaussian, Kernel
from sartor.kernels._centering import Origin, center_points, find_kernel_origin
from sartor.kernels._points import count, dense, number

_LEAST_WEIGHT = 1e-5
_NEW_IN_A_ROUND = 3
_GAMMAS = (1e-8, 30.0)  # of a feature with a variance of 1
_SEARCH_STEPS = 30


def _alignment(kernel: Kernel, X: Any, a: np.ndarray, origin: Origin) -> float:
    """aᵀ K a, summed over the classes."""
    return float(np.vdot(a, kernel.matrix(center_points(kernel, X, origin)) @ a))


class _GaussianFamily:
    """Gaussians with a gamma for each feature. The search works on standardised features."""

    def __init__(self, X: Any, starts: int, random_state: Any) -> None:
        X = dense(X).astype(float)
        spreads = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        self._points, self._variances = (X - X.mean(axis=0)) / spreads, spreads**2
        self._starts, self._rng = starts, check_random_state(random_state)
        self.first = Gaussian(gamma=1 / len(spreads) / self._variances)

    def search(self, a: np.ndarray, in_use: list[Any]) -> Iterator[Kernel]:
        """Kernels whose alignment is locally largest."""
        if not (support := a.any(axis=1)).any():
            return
        starts = [kernel.gamma * self._variances for kernel in in_use]
        for start in np.zeros((self._starts, len(self._variances))):
            # A kernel that is narrow in many features is flat, so each start looks at a few.
            chosen = self._rng.permutation(len(start))[: self._rng.randint(1, 6)]
            start[chosen] = np.exp(self._rng.uniform(-2, 2)) / len(chosen)
            starts.append(start)
        data = self._points[support], a[support] @ a[support].T / np.vdot(a, a)
        limits, options = Bounds(*_GAMMAS), {"maxiter": _SEARCH_STEPS, "ftol": 1e-5}
        for start in np.clip(starts, *_GAMMAS):
            best = minimize(_cost_and_slopes, start, data, "L-BFGS-B", jac=True, bounds=limits, options=options)
            yield Gaussian(gamma=best.x / self._variances)


def _cost_and_slopes(gammas: np.ndarray, points: np.ndarray, pairs: np.ndarray) -> tuple[float, np.ndarray]:
    """Minus the alignment of a Gaussian, and its gradient."""
    squares = np.square(points)
    sizes = squares @ gammas
    terms = pairs * np.exp(np.maximum(2 * gammas * points @ points.T - sizes - sizes[:, None], -50))
    return -terms.sum(), 2 * (terms.sum(axis=0) @ squares - np.sum(points * (terms @ points), axis=0))


@dataclass(eq=False, repr=False, kw_only=True)
class InfiniteKernelSVC(KernelLearner):
    """An SVM on the best convex combination of all the Gaussians that have a width for each feature.

    Each round solves ℓ1 multiple kernel learning on a few kernels, and searches for others that would lower its
    objective. That search is local, so `result_` certifies only the combination of the kernels that were found.

    Args:
        kernels: a finite family to search in place of the Gaussians.
        n_starts: the random starts of each search, beside those from the kernels in use.
        search_tol: the rounds end when no kernel is found that could lower the objective by this share.
        max_iter: the most rounds.

    Attributes:
        kernels_, kernel_weights_: the kernels in use, and their weights, which sum to 1.
    """

    C: float = 1.0
    kernels: Any = None
    n_starts: int = 10
    search_tol: float = 1e-3
    max_iter: int = 100
    tol: float = 1e-5
    random_state: Any = None

    def fit(self, X: Any, y: Any) -> InfiniteKernelSVC:
        X = training_features(self, X)
        y, C = np.transpose(self._signs(y, X.shape[0])), np.full(X.shape[0], number("C", self.C))
        rounds, slack = count("max_iter", self.max_iter), number("search_tol", self.search_tol)
        starts = count("n_starts", self.n_starts)
        gaussians = _GaussianFamily(X, starts, self.random_state) if self.kernels is None else None
        family = [] if gaussians else kernel_list("kernels", self.kernels, self._column_names)
        listed = [kernel.fitted(X) for kernel in family]
        self._origin = origin = find_kernel_origin(X, *listed)

        kernels: list[Kernel] = [gaussians.first if gaussians else listed[0]]
        factors: dict[Kernel, np.ndarray] = {}
        for self.n_iter_ in range(1, rounds + 1):  # noqa: B020
            factors = {k: factors[k] if k in factors else factor_of(k, X, origin) for k in kernels}
            a = self._combine(list(factors.values()), y, C, 1.0)
            used = self.kernel_weights_ > _LEAST_WEIGHT
            self.kernels_ = [kernel for kernel, is_used in zip(factors, used, strict=True) if is_used]
            self.kernel_weights_ = self.kernel_weights_[used] / self.kernel_weights_[used].sum()
            self._keep_support(X, a.T)

            # A kernel can lower the objective by at most half the excess of its alignment.
            level = max(np.square(F.T @ a).sum() for F in factors.values()) + 2 * slack * abs(self.result_.value)
            found = gaussians.search(a, self.kernels_) if gaussians else listed
            scores = {kernel: _alignment(kernel, self.support_vectors_, self.dual_coef_.T, origin) for kernel in found}
            if not (new := _distinct_best(scores, level)):
                return self
            kernels = [*self.kernels_, *new]
        warnings.warn(
            f"the search still found better kernels after {rounds} rounds", sr.ConvergenceWarning, stacklevel=3
        )
        return self

    def _options(self) -> dict[str, Any]:
        return {"tol": self.tol}


def _distinct_best(scores: dict[Kernel, float], level: float) -> list[Kernel]:
    """The best few kernels above a level. Climbs that end at nearly one score count as one."""
    best: list[Kernel] = []
    for kernel in sorted(scores, key=scores.__getitem__, reverse=True):
        if scores[kernel] > level and (not best or scores[kernel] < (1 - 1e-3) * scores[best[-1]]):
            best.append(kernel)
    return best[:_NEW_IN_A_ROUND]
