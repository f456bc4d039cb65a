"""Sparse probit regression with correlated noise (Mandt, Wenzel, Nakajima, Cunningham, Lippert and Kloft 2017)."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

import sartor as sr
from sartor.estimators._checks import one_of, training_features
from sartor.estimators._confounders import MixedModel
from sartor.estimators._margins import TwoClasses
from sartor.estimators._models import Form, linear_model
from sartor.estimators._propagation import propagate
from sartor.kernels._points import count, number

_HALVINGS = 20


@dataclass(eq=False, repr=False)
class SparseCorrelatedProbit(MixedModel, TwoClasses):
    """y = sign(Xw + b + e), where e ~ N(0, I + variance K). It minimises −log Pr(y) / n + alpha ‖w‖₁.

    The w are those of standardised features, and K is the kernel of the confounders or, without them, the kinship in X.
    Expectation propagation approximates the probability, and gives each Newton step as a lasso. `problem_` and
    `result_` are the last of these, so the gap says nothing of the approximation.

    Args:
        tol: the steps end when one can gain no more than this share of the objective.
        max_iter: the most steps.

    Attributes:
        coef_, intercept_: the fixed effect, in the units of X.
        log_likelihood_: the approximate log Pr(y).
    """

    alpha: float = 0.01
    variance: float = 1.0
    confounder_kernel: Any = None
    fit_intercept: bool = True
    tol: float = 1e-6
    max_iter: int = 100

    def fit(self, X: Any, y: Any, confounders: Any = None) -> SparseCorrelatedProbit:
        X = training_features(self, X)
        (y,), alpha = self._signs(y, X.shape[0]), number("alpha", self.alpha)
        self._variance = number("variance", self.variance, zero=True)
        constant = one_of("fit_intercept", self.fit_intercept, (True, False))
        X, scaler = self._standardise(X, confounders)
        centre = scaler.mean_ / scaler.scale_
        design = np.column_stack([X if constant else X + centre, np.full(len(y), float(constant))])
        K = self._variance * self._similarity.matrix(self._similarity.points)
        w = self._minimise(design, y, K, alpha)
        self.coef_ = (w[:-1] / scaler.scale_)[None]
        self.intercept_ = np.array([w[-1] - centre @ w[:-1] if constant else 0.0])
        self.log_likelihood_ = self._posterior.log_probability
        return self

    def _minimise(self, X: np.ndarray, y: np.ndarray, K: np.ndarray, alpha: float) -> np.ndarray:
        """Proximal Newton steps. The last column of X is not penalised."""
        steps, tol = count("max_iter", self.max_iter), number("tol", self.tol)
        solver = self._solver(linear_model, Form("squared", "mean", "l1", intercept=False, penalty_weights=True))
        penalised, accuracy = np.r_[np.ones(X.shape[1] - 1), 0], max(0.1 * tol**0.5, 1e-9)

        def evaluated(w: np.ndarray, sites: Any) -> tuple[np.ndarray, Any, float]:
            posterior = propagate(K, y, X @ w, sites, accuracy)
            return w, posterior, alpha * penalised @ np.abs(w) - posterior.log_probability / len(y)

        (w, posterior, value), result, done = evaluated(np.zeros(X.shape[1]), None), None, False
        for self.n_iter_ in range(1, steps + 1):  # noqa: B007, B020
            # With its sites fixed, the likelihood is that of Gaussian observations at the sites' means.
            design = posterior.whiten(X)
            observed = posterior.whiten((posterior.sites.shift / posterior.sites.precision)[:, None])[:, 0]
            data = {"X": design, "y": observed, "alpha": alpha, "penalty_weights": penalised}
            result = solver.solve(data, start=result, tol=tol / 10)
            promised = np.mean((design @ w - observed) ** 2) / 2 + alpha * penalised @ np.abs(w) - result.value
            done = promised <= tol * value
            for halving in range(_HALVINGS):
                trial = evaluated(w + (result["coef"] - w) / 2**halving, posterior.sites)
                if done or trial[2] <= value - 0.1 * promised / 2**halving:
                    break
            w, posterior, value = trial
            if done:
                break
        if not done or posterior.mismatch > accuracy:
            warnings.warn(f"the fit did not converge in {self.n_iter_} steps", sr.ConvergenceWarning, stacklevel=4)
        self.result_, self._posterior = result, posterior
        return w

    def decision_function(self, X: Any, confounders: Any = None) -> np.ndarray:
        """The predicted mean of Xw + b + e, over its standard deviation."""
        fixed, points = self._fixed_effect_and_points(X, confounders)
        across = self._variance * self._similarity.matrix(points)
        known = np.square(self._posterior.whiten(across.T)).sum(axis=0)
        variance = 1 + np.maximum(self._variance * self._similarity.diagonal(points) - known, 0)
        return (fixed + across @ self._posterior.weights) / np.sqrt(variance)

    def predict_proba(self, X: Any, confounders: Any = None) -> np.ndarray:
        return ndtr(self.decision_function(X, confounders)[:, None] * [-1, 1])

    def predict(self, X: Any, confounders: Any = None) -> np.ndarray:
        return self._winners(self.decision_function(X, confounders))
