"""Kernel ridge regression."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics.pairwise import pairwise_kernels

import sartor as sr
from sartor.estimators._checks import each, sample_weights, targets
from sartor.estimators._kernel_base import KernelEstimator
from sartor.estimators._linear_kernel import should_solve_primal
from sartor.estimators._margins import values_of
from sartor.estimators._models import Form, linear_model
from sartor.estimators._row_blocks import product
from sartor.kernels import Linear
from sartor.kernels._points import number

type _Solutions = tuple[list[sr.Result], np.ndarray]  # with the dual coefficients by (row, target)


def kernel_ridge() -> sr.Problem:
    K, y = sr.Parameter(("n", "n"), name="K"), sr.Parameter("n", name="y")
    ridge = sr.Parameter("n", name="ridge", nonneg=True)  # alpha over each row's weight
    dual_coef = sr.Variable("n", name="dual_coef")
    return sr.Problem(sr.Minimize(sr.quad_form(dual_coef, K) + ridge @ sr.square(dual_coef) - 2 * y @ dual_coef))


@dataclass(eq=False, repr=False)
class KernelRidge(MultiOutputMixin, RegressorMixin, KernelEstimator):
    """‖y − f(X)‖² + alpha ‖f‖², in the kernel's space, through its dual. A kernel function takes two points."""

    alpha: Any = 1
    _: KW_ONLY
    kernel: Any = "linear"
    gamma: Any = None
    coef0: float = 1
    kernel_params: dict[str, Any] | None = None

    def _called(self, X: Any, Y: Any) -> Any:
        return pairwise_kernels(X, Y, metric=self.kernel, **(self.kernel_params or {}))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> KernelRidge:
        if self.kernel_params and not callable(self.kernel):
            raise ValueError(f"kernel_params is for a kernel that is a function, but kernel is {self.kernel!r}")
        X = self._training_points(X)
        y, weights = targets(y, X.shape[0], several=True), sample_weights(sample_weight, X.shape[0])
        weights, columns = np.ones(len(y)) if weights is None else weights, y.reshape(len(y), -1).T
        given_alphas = each("alpha", self.alpha, len(columns))
        alphas = np.array([number("alpha", alpha, zero=True) for alpha in given_alphas])
        ridge = alphas.min() / weights.max()
        is_primal = isinstance(self._kernel, Linear) and ridge > 0 and should_solve_primal(X, ridge)
        results, dual_coef = (self._solve_primal if is_primal else self._solve_dual)(X, columns, weights, alphas)
        self.result_ = results if len(results) > 1 else results[0]
        self.dual_coef_, self.X_fit_ = dual_coef.reshape(y.shape), None if self._is_precomputed else X
        self._coef = values_of(results, "coef").T.reshape(-1, *y.shape[1:]) if is_primal else None
        self.n_iter_ = max(result.iterations for result in results)
        return self

    def _solve_dual(self, X: Any, columns: np.ndarray, weights: np.ndarray, alphas: np.ndarray) -> _Solutions:
        rows = np.flatnonzero(weights)
        solver = self._solver(kernel_ridge)
        K = self._gram(X, rows)
        results = []
        for column, alpha, start in zip(columns, alphas, self._starts(len(columns)), strict=True):
            data = {"K": K, "y": column[rows], "ridge": alpha / weights[rows]}
            results.append(solver.solve(data, start=start, **self._options()))
            if results[-1].status == sr.UNBOUNDED:
                raise ValueError("alpha is 0, and no function of this kernel fits y exactly: make alpha positive")
        dual_coef = np.zeros(columns.T.shape)
        dual_coef[rows] = values_of(results, "dual_coef").T
        return results, dual_coef

    def _solve_primal(self, X: Any, columns: np.ndarray, weights: np.ndarray, alphas: np.ndarray) -> _Solutions:
        solver = self._solver(linear_model, Form("squared", "sum", "l2", intercept=False, sample_weight=True))
        results = []
        for column, alpha, start in zip(columns, alphas, self._starts(len(columns)), strict=True):
            data = {"X": X, "y": column, "sample_weight": weights, "alpha": alpha}
            results.append(solver.solve(data, start=start, **self._options()))
        residuals = columns.T - product(X, values_of(results, "coef").T)
        return results, weights[:, None] * residuals / alphas

    def predict(self, X: Any) -> np.ndarray:
        X = self._new_points(X)
        if self._coef is not None:
            return product(X, self._coef)
        return self._expansion(X, self.X_fit_, slice(None), self.dual_coef_)
