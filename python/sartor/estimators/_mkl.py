"""Support vector machines that learn their kernel."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

import sartor as sr
from sartor._validation import Names
from sartor.estimators._base import declared
from sartor.estimators._checks import new_features, one_of, sample_weights, training_features
from sartor.estimators._margins import MarginClassifier, in_box, squeezed
from sartor.kernels import Gaussian, Kernel, pivoted_cholesky
from sartor.kernels._centering import Origin, center_points, compute_origin_term, evaluate_expansion, find_kernel_origin
from sartor.kernels._points import number

_FACTOR_ACCURACY = 1e-12
_DEFAULT_STRETCHES = (0.5, 1, 2)


def multiple_kernel_dual(kernels: int, p: float) -> sr.Problem:
    """max y·a − ‖(aᵀ K_r a)_r‖_q / 2, where 1/p + 1/q = 1, and K_r = F_r F_rᵀ. `a` has a column for each class."""
    y, C = sr.Parameter(("n", "k"), name="y"), sr.Parameter(("n", 1), name="C")
    a = sr.Variable(("n", "k"), name="dual_coef")
    # No optimum reaches the ceiling. It gives these variables a size, and the result a certificate.
    box = (0, sr.Parameter(name="ceiling"))
    norm = sr.Variable(name="norm", bounds=box)
    limits: Any = [norm] * kernels
    in_norm = []
    if p > 1:  # the limits have a 2q-norm of at most `norm`
        limits, shares = sr.Variable(kernels, name="limits", bounds=box), sr.Variable(kernels, bounds=box)
        power = (1 - 1 / p) / 2
        means = sr.geo_mean(sr.vstack([shares, norm * np.ones(kernels)]), [power, 1 - power], axis=0)
        in_norm = [limits <= means, sr.sum(shares) == norm]
    factors = [sr.Parameter(("n", f"rank_{r}"), name=f"F_{r}") for r in range(kernels)]
    sizes = [sr.norm(F.T @ a, "fro") <= limits[r] for r, F in enumerate(factors)]
    objective = sr.Maximize(sr.sum(sr.multiply(y, a)) - sr.square(norm) / 2)
    return sr.Problem(objective, [sr.sum(a, axis=0) == 0, *sizes, *in_norm, *in_box(a, y, C)])


def kernel_list(name: str, given: Any, column_names: Names) -> list[Kernel]:
    if not isinstance(given, list | tuple) or not given or not all(isinstance(each, Kernel) for each in given):
        raise ValueError(f"{name} is {given!r}, but it must be a list of kernels from sartor.kernels")
    return [kernel._bind_features(column_names) for kernel in given]


def factor_of(kernel: Kernel, X: Any, origin: Origin) -> np.ndarray:
    features = pivoted_cholesky(kernel, center_points(kernel, X, origin), tol=_FACTOR_ACCURACY).features
    return features if features.size else np.zeros((X.shape[0], 1))


class KernelLearner(MarginClassifier):
    """An SVM on Σ kernel_weights_[r] kernels_[r]. All classes share the weights."""

    kernels_: list[Kernel]

    def _combine(self, factors: list[np.ndarray], y: np.ndarray, C: np.ndarray, p: float) -> np.ndarray:
        """Sets the weights and the intercepts, and returns the dual coefficients with a column for each class."""
        solver = self._solver(multiple_kernel_dual, len(factors), p)
        # At the optimum, norm² is at most Σ y a.
        data = {"y": y, "C": C[:, None], "ceiling": math.sqrt(2 * y.shape[1] * C.sum())}
        self.result_ = solver.solve(data | {f"F_{r}": F for r, F in enumerate(factors)}, **self._options())
        balance, *sizes = declared(multiple_kernel_dual, len(factors), p).constraints[: len(factors) + 1]
        a = self.result_["dual_coef"]
        # The multiplier of a size is ‖w_r‖, from which the best weights follow.
        parts = np.array([max(float(self.result_.dual(size)), 0) for size in sizes])
        weights = parts ** (2 / (p + 1)) if parts.any() else np.ones(len(factors))
        self.kernel_weights_ = weights / np.linalg.norm(weights, p)
        self.intercept_ = np.ravel(self.result_.dual(balance))
        return a

    def _keep_support(self, points: Any, dual_coef: np.ndarray) -> None:
        """Also converts the intercepts from the centred points to the given ones."""
        super()._keep_support(points, dual_coef)
        for weight, kernel in zip(self.kernel_weights_, self.kernels_, strict=True):
            origin_term = compute_origin_term(kernel, self.support_vectors_, self.dual_coef_.T, self._origin)
            self.intercept_ = self.intercept_ - weight * origin_term

    def decision_function(self, X: Any) -> np.ndarray:
        X = new_features(self, X)
        coefficients = self.dual_coef_.T
        scores = np.tile(self.intercept_, (X.shape[0], 1))
        for weight, kernel in zip(self.kernel_weights_, self.kernels_, strict=True):
            if weight > 0:
                scores += weight * evaluate_expansion(kernel, X, self.support_vectors_, coefficients, self._origin)
        return squeezed(scores)


@dataclass(eq=False, repr=False)
class MultipleKernelSVC(KernelLearner):
    """ℓp-norm multiple kernel learning (Kloft, Brefeld, Sonnenburg and Zien 2011).

    It minimises C Σ hinge + Σ ‖w_r‖² / (2 θ_r), over weights θ ≥ 0 with ‖θ‖_p ≤ 1.

    Args:
        kernels: by default Gaussians of half, once and twice the median distance.
        p: 1 picks few kernels, and infinity takes their plain sum.
        normalize: divides each kernel by the variance of the training points in its feature space.

    Attributes:
        kernels_, kernel_weights_: the kernels after that division, and θ.
    """

    kernels: Any = None
    p: float = 2.0
    C: float = 1.0
    normalize: bool = True
    tol: float = 1e-6

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> MultipleKernelSVC:
        X = training_features(self, X)
        y, weights = np.transpose(self._signs(y, X.shape[0])), sample_weights(sample_weight, X.shape[0])
        weights, C = np.ones(len(y)) if weights is None else weights, number("C", self.C)
        if not isinstance(self.p, numbers.Real) or not float(self.p) >= 1:
            raise ValueError(f"p is {self.p!r}, but it must be at least 1")
        if not np.ptp(y[weights > 0], axis=0).any():
            raise ValueError("at least 2 classes must have a positive weight, but only one class has")
        kernels = [kernel.fitted(X) for kernel in self._given_kernels(X)]
        self._origin = find_kernel_origin(X, *kernels)
        factors = [factor_of(kernel, X, self._origin) for kernel in kernels]
        if one_of("normalize", self.normalize, (True, False)):
            scales = [1 / _variance(F, weights) for F in factors]
            kernels = [scale * kernel for scale, kernel in zip(scales, kernels, strict=True)]
            factors = [math.sqrt(scale) * F for scale, F in zip(scales, factors, strict=True)]
        self.kernels_ = kernels
        self._keep_support(X, self._combine(factors, y, C * weights, float(self.p)).T)
        return self

    def _given_kernels(self, X: Any) -> list[Kernel]:
        if self.kernels is not None:
            return kernel_list("kernels", self.kernels, self._column_names)
        median: Any = Gaussian().fitted(X)
        return [Gaussian(bandwidth=stretch * median.bandwidth) for stretch in _DEFAULT_STRETCHES]


def _variance(features: np.ndarray, weights: np.ndarray) -> float:
    """mean(diag K) − mean(K), or 1 where that is only rounding."""
    shares = weights / weights.sum()
    variance = float(shares @ np.square(features - shares @ features).sum(axis=1))
    return variance if variance > _FACTOR_ACCURACY * (shares @ np.square(features).sum(axis=1)) else 1.0
