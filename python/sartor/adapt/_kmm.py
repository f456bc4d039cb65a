"""Kernel mean matching (Huang, Smola, Gretton, Borgwardt and Schölkopf 2007)."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import sartor as sr
from sartor._validation import Names, get_column_names
from sartor.adapt._samples import check_new_points, divided, median_distance, points, spreads, two_samples
from sartor.adapt._weighting import Weighting
from sartor.kernels import Gaussian, Kernel
from sartor.kernels._kernel import checked_kernel
from sartor.kernels._points import number, stacked
from sartor.kernels._spread import Spread, bandwidth_sample, mean_embedding, total
from sartor.model.data import is_dask

_RIDGE_PER_ROOT_POINT = 0.005
_ROUNDING = 1e-14  # in a squared MMD, relative to k(x, x)


@dataclass(eq=False)
class KMM(Weighting):
    """Weights on the m source points that bring their kernel mean nearest to the target's.

    It minimises MMD² + ridge ‖weights − 1‖² / m², over 0 ≤ weights ≤ B and |mean(weights) − 1| ≤ eps.

    Args:
        kernel: by default a Gaussian. An open bandwidth is set from both samples together.
        B: the largest weight; it may be infinite.
        eps: by default 1 − 1/√m.
        ridge: shrinks the weights towards 1. By default 0.005 √m times the mean of k(x, x).

    Attributes:
        mmd_before_, mmd_after_: the MMD, not squared, with equal weights and with `weights_`.
        kernel_, ridge_: the values that were used.
        result_: the solver's result. Its value and its bound are those of the objective above.
    """

    kernel: Kernel | None = None
    B: float = 1000
    eps: float | None = None
    ridge: float | None = None

    def fit(self, X_source: Any, X_target: Any, **options: Any) -> KMM:
        """Finds the weights. The target may be a Dask array. `options` are those of `Problem.solve`."""
        target: Any
        if is_dask(X_target):
            source, target = points(X_source, "X_source"), Spread(X_target, "X_target")
        else:
            source, target = two_samples(X_source, X_target)
        m = source.shape[0]
        cap, slack = self._limits(m)
        given_ridge = None if self.ridge is None else number("ridge", self.ridge, zero=True)
        self._column_names = get_column_names(X_source, X_target)
        kernel = checked_kernel(self.kernel, self._column_names) or Gaussian()
        if isinstance(target, Spread):
            kernel = kernel.fitted(bandwidth_sample(Spread(source, "X_source"), target))
            target_norm = total(kernel, target) / target.shape[0] ** 2
        else:
            kernel = kernel.fitted(source, target)
            target_norm = kernel.matrix(target).mean()

        K, likeness = kernel.matrix(source), mean_embedding(kernel, source, target)
        before, height = K.mean() - 2 * likeness.mean() + target_norm, K.diagonal().mean() or 1.0
        ridge = _RIDGE_PER_ROOT_POINT * math.sqrt(m) * height if given_ridge is None else given_ridge
        if ridge == 0 and before <= _ROUNDING * height and cap >= 1:
            ridge = height  # equal weights are one minimiser of many, and any ridge picks that one

        weights = sr.Variable(m, name="weights")
        objective = sr.quad_form(weights, K) / m**2 - (2 / m * likeness) @ weights + target_norm
        if ridge > 0:
            objective += ridge / m**2 * sr.sum_squares(weights - 1)
        mean = sr.mean(weights)
        mass: list[sr.Constraint] = [mean >= 1 - slack, mean <= 1 + slack] if slack > 0 else [mean == 1]
        # No weight can exceed their sum, and a finite cap makes the certificate cheap.
        problem = sr.Problem(sr.Minimize(objective), [weights >= 0, weights <= min(cap, m * (1 + slack)), *mass])
        value = problem.solve(**options)

        self.kernel_, self.ridge_, self.result_ = kernel, ridge, problem.result
        self.mmd_before_ = math.sqrt(max(before, 0))
        self.mmd_after_ = math.sqrt(max(value - ridge * np.mean((weights.value - 1) ** 2) / m, 0))
        self._samples: Any = (source, target) if ridge > 0 else None  # only `predict` reads them
        self._cap = cap
        self._price_of_mass = float(mass[-1].dual_value - (mass[0].dual_value if slack > 0 else 0))
        self._keep(
            weights.value,
            far=self.mmd_after_**2 > 0.25 * max(target_norm, before, _ROUNDING * height),
            evidence=f"the weights take the MMD from {self.mmd_before_:.3g} to {self.mmd_after_:.3g}",
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Weights for other points, from the condition that the optimal weights meet. It needs a ridge."""
        self._check_fitted()
        if self.ridge_ == 0:
            raise ValueError("KMM has weights for other points only if its ridge is positive")
        source, target = self._samples
        X, m = check_new_points(self, X, source.shape[1]), source.shape[0]
        shortfall = m * mean_embedding(self.kernel_, X, target) - self.kernel_.matrix(X, source) @ self.weights_
        return np.clip(1 + (shortfall - m * self._price_of_mass / 2) / self.ridge_, 0, self._cap)

    def _limits(self, m: int) -> tuple[float, float]:
        cap = math.inf if np.ndim(self.B) == 0 and math.inf == self.B else number("B", self.B)
        slack = 1 - 1 / math.sqrt(m) if self.eps is None else number("eps", self.eps, zero=True)
        if cap < 1 - slack:
            raise ValueError(f"B is {cap:g}, so the weights cannot reach a mean of 1 − eps = {1 - slack:g}")
        return cap, slack


def unit_free_kernel(*samples: Any) -> Kernel:
    """The Gaussian of median bandwidth on features of unit variance, as a kernel on the features as they are."""
    scales = spreads(*samples)
    return Gaussian(bandwidth=scales * median_distance(divided(stacked(*samples), scales)))


def fit_weighting(method: Any, source: Any, target: Any, column_names: Names) -> Any:
    """Fit a copy of `method` to two arrays with these columns. None stands for KMM on features of unit variance."""
    if method is None:
        method = KMM(unit_free_kernel(source, target))
    if isinstance(method, type) or not hasattr(method, "fit"):
        raise ValueError(f"method is {method!r}, but it must be a reweighting such as KMM()")
    method = copy.deepcopy(method)
    if isinstance(getattr(method, "kernel", None), Kernel):
        method.kernel = checked_kernel(method.kernel, column_names)
    method = method.fit(source, target)
    if isinstance(method, Weighting):
        method._column_names = column_names
    return method
