"""Discrepancy minimisation (Mansour, Mohri and Rostamizadeh 2009)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

import sartor as sr
from sartor.adapt._samples import two_samples
from sartor.adapt._weighting import Weighting
from sartor.kernels._points import dense, number, stacked

MAX_PRODUCTS = 5 * 10**7  # source points × features²


def _moment_gap(source: np.ndarray, target: np.ndarray, weights: Any) -> Any:
    """The spectral norm of the difference of the second moments."""
    m, d = source.shape
    products = np.einsum("ij,ik->jki", source, source / m).reshape(d * d, m)
    return sr.sigma_max(sr.reshape(products @ weights, (d, d)) - target.T @ target / len(target))


def _interval_gap(source: np.ndarray, target: np.ndarray, weights: Any) -> Any:
    """The largest difference in the mass of an interval."""
    m = len(source)
    values, places = np.unique(np.concatenate([source[:, 0], target[:, 0]]), return_inverse=True)
    at_value = sparse.csr_array((np.full(m, 1 / m), (places[:m], np.arange(m))), shape=(len(values), m))
    return sr.ptp(sr.cumsum(at_value @ weights - np.bincount(places[m:], minlength=len(values)) / len(target)))


@dataclass(eq=False)
class DiscrepancyWeights(Weighting):
    """Weights of mean 1 under which no two hypotheses differ by much more, or less, than they do on the target.

    It minimises gap / the gap with equal weights + ridge · mean((weights − 1)²).

    Args:
        loss: "squared", for linear functions: the gap is the spectral norm of the difference of the uncentred second
            moments. Or "zero_one", for thresholds on one feature: it is the largest difference in an interval's mass.
        intercept: whether the linear functions have one.
        ridge: many weights often share the least gap, and this picks even ones.

    Attributes:
        gap_before_, gap_after_: the gap with equal weights, and with `weights_`.
        result_: the solver's result.
    """

    loss: str = "squared"
    intercept: bool = False
    ridge: float = 0.1

    def fit(self, X_source: Any, X_target: Any, **options: Any) -> DiscrepancyWeights:
        """Finds the weights. `options` are those of `Problem.solve`."""
        source, target = self._features(*two_samples(X_source, X_target))
        ridge, m = number("ridge", self.ridge, zero=True), len(source)
        weights = sr.Variable(m, name="weights", bounds=(0, m))
        gap = (_moment_gap if self.loss == "squared" else _interval_gap)(source, target, weights)
        weights.value = np.ones(m)
        self.gap_before_ = float(gap.value)
        rounding = 1e-9 * (np.mean(target**2) or 1.0 if self.loss == "squared" else 1.0)
        objective = gap / max(self.gap_before_, rounding) + ridge / m * sr.sum_squares(weights - 1)
        problem = sr.Problem(sr.Minimize(objective), [sr.mean(weights) == 1])
        problem.solve(**options)
        self.result_, self.gap_after_ = problem.result, float(gap.value)
        evidence = f"the weights take the gap from {self.gap_before_:.3g} to {self.gap_after_:.3g}"
        self._keep(weights.value, far=self.gap_after_ > 0.9 * self.gap_before_ > rounding, evidence=evidence)
        return self

    def _features(self, source: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
        m, d = source.shape
        if self.loss not in ("squared", "zero_one"):
            raise ValueError(f"loss is {self.loss!r}, but it must be 'squared' or 'zero_one'")
        if self.loss == "zero_one" and d != 1:
            raise ValueError(f"the zero_one loss is for thresholds on one feature, but there are {d}")
        if m * d**2 > MAX_PRODUCTS:
            raise ValueError(f"points × features² is {m * d**2:,}, over the limit of {MAX_PRODUCTS:,}: reduce either")
        X = dense(stacked(source, target))
        if self.intercept:
            X = np.column_stack([X, np.ones(len(X))])
        return X[:m], X[m:]
