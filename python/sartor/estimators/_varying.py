"""The varying-coefficient Gaussian process (Bussas, Sawade, Kühn, Scheffer and Landwehr 2017)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from sklearn.base import RegressorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from sartor._validation import align_columns, get_column_names
from sartor.estimators._base import Estimator
from sartor.estimators._checks import new_features, one_of, require_defaults, targets, training_features
from sartor.estimators._evidence import Evidence, grid_minimum
from sartor.estimators._joint_kernel import Constant, JointKernel, joined
from sartor.estimators._kernel_ridge import kernel_ridge
from sartor.estimators._side import TakesTasks, as_in_fit, per_row
from sartor.kernels import Gaussian, Linear
from sartor.kernels._centering import remove_offsets
from sartor.kernels._kernel import checked_kernel
from sartor.kernels._points import as_points, count, matching, number

_LOG_STRETCHES = np.linspace(-4, 4, 7)
_RATIO_REACH = 10
_ROUNDING_MARGIN = 100  # the least noise ratio, over the rounding error n × eps × mean(diag K) of the eigenvalues
_MOST_ROWS_FOR_STD = 15_000


@dataclass(eq=False, repr=False, kw_only=True)
class VaryingCoefficientGP(TakesTasks, RegressorMixin, Estimator):
    """y = x·ω(t) + noise, where each coefficient is a Gaussian process over task variables t, such as place and time.

    This is one Gaussian process with the covariance amplitude (k(x, x') k_T(t, t') + noise_ratio I).

    Args:
        kernel: k, linear by default.
        task_kernel: k_T, Gaussian by default. An open bandwidth is chosen by marginal likelihood.
        noise_ratio: by default chosen by marginal likelihood.
        fit_intercept: centres y, and adds a constant feature, whose coefficient varies like the others.
        max_points: the marginal likelihood is that of at most so many rows. The posterior uses all.

    Attributes:
        task_scale_: the chosen bandwidth over the median distance between tasks, or 1.
        log_marginal_likelihood_: on those rows.
    """

    kernel: Any = None
    task_kernel: Any = None
    noise_ratio: float | None = None
    fit_intercept: bool = True
    max_points: int = 1000
    tol: float = 1e-10

    _task_names = None  # the columns of `tasks` in fit

    def fit(self, X: Any, y: Any, tasks: Any = None) -> VaryingCoefficientGP:
        X = training_features(self, X)
        y, self._has_tasks = targets(y, X.shape[0]), tasks is not None
        if tasks is None:
            require_defaults(self, ("task_kernel",), "fit got no tasks")
        self._task_names = get_column_names(tasks)
        self._constant = float(one_of("fit_intercept", self.fit_intercept, (True, False)))
        self.y_mean_, variables = self._constant * y.mean(), self._variables(tasks, len(y))
        on_features = (checked_kernel(self.kernel, self._column_names) or Linear()).fitted(X) + Constant(self._constant)
        given = checked_kernel(self.task_kernel, self._task_names, "task_kernel") or Gaussian()
        self.kernel_ = JointKernel(on_features, given.fitted(variables), X.shape[1])

        some = np.random.default_rng(0).permutation(len(y))[: count("max_points", self.max_points)]
        is_open = self._has_tasks and self.kernel_.on_tasks != given
        self._choose_hyperparameters(X[some], y[some] - self.y_mean_, variables[some], is_open)

        self._tasks = variables / self.task_scale_
        self._points = joined(X, self._tasks)
        data: dict[str, Any] = {
            "K": self.kernel_.matrix(self._points),
            "y": y - self.y_mean_,
            "ridge": np.full(len(y), self.noise_ratio_),
        }
        self.result_ = self._solver(kernel_ridge).solve(data, **self._options())
        self.dual_coef_ = self.result_["dual_coef"]
        self.amplitude_ = max(float(data["y"] @ self.dual_coef_), 0) / len(y)
        return self

    def _variables(self, tasks: Any, rows: int) -> np.ndarray:
        as_in_fit(tasks, self._has_tasks, "tasks")
        tasks = align_columns(tasks, self._task_names, "tasks")
        return np.zeros((rows, 1)) if tasks is None else np.asarray(as_points(per_row(tasks, rows, "tasks"), "tasks"))

    def _choose_hyperparameters(self, X: Any, y: np.ndarray, variables: np.ndarray, is_open: bool) -> None:
        given = None if self.noise_ratio is None else number("noise_ratio", self.noise_ratio)
        extension = 0.0 if given else self._compute_search_extension(X)

        def likelihood_and_ratio(log_scale: float) -> tuple[float, float]:
            evidence = Evidence(np.asarray(self.kernel_.matrix(joined(X, variables / math.exp(log_scale)))), y)
            ratio = given or evidence.best_ratio(_RATIO_REACH, extension)
            return evidence.log_likelihood(ratio), ratio

        best = grid_minimum(lambda log: -likelihood_and_ratio(log)[0], _LOG_STRETCHES, 0.05) if is_open else 0
        self.task_scale_ = math.exp(best)
        self.log_marginal_likelihood_, self.noise_ratio_ = likelihood_and_ratio(best)

    def _compute_search_extension(self, X: Any) -> float:
        """Return the log of the factor by which the search for `noise_ratio` must extend further down.

        The search is relative to K's diagonal. Under a linear kernel, one column's offset or scale can dominate that,
        while the likeliest ratio is on the scale of the other columns.
        """
        if self.kernel not in (None, Linear()):
            return 0.0
        X = X.astype(np.float64)
        variances = StandardScaler(with_mean=False).fit(remove_offsets(X)).var_
        squared_means = np.ravel(X.mean(axis=0)) ** 2
        varies = variances > 0
        if not varies.any():
            return 0.0
        dynamic_range = np.mean(variances + squared_means) / variances[varies].min()
        if self._constant:  # the intercept must cancel the offsets, which raises the amplitude
            dynamic_range *= 1 + np.max(squared_means[varies] / variances[varies])
        max_range = 1 / (_ROUNDING_MARGIN * X.shape[0] * np.finfo(float).eps)
        if dynamic_range > max_range:
            raise ValueError(
                f"the offsets and scales of the columns of X need a noise_ratio of about {1 / dynamic_range:.0e} of "
                "the linear kernel's diagonal, which is lost in its rounding: standardise X"
            )
        return min(math.log(max(dynamic_range, 1)), math.log(max_range) - _RATIO_REACH)

    def _scaled(self, variables: np.ndarray) -> np.ndarray:
        matching(variables, self._tasks, ("tasks", "the tasks in fit"))
        return variables / self.task_scale_

    def predict(self, X: Any, tasks: Any = None, return_std: bool = False) -> Any:
        """The posterior mean and, if asked for, the standard deviation of that mean, which leaves out the noise."""
        X = new_features(self, X)
        points = joined(X, self._scaled(self._variables(tasks, X.shape[0])))
        across = self.kernel_.matrix(points, self._points)
        mean = across @ self.dual_coef_ + self.y_mean_
        if not return_std:
            return mean
        if (rows := len(self.dual_coef_)) > _MOST_ROWS_FOR_STD:
            raise ValueError(f"return_std takes at most {_MOST_ROWS_FOR_STD} training rows, but there are {rows}")
        covariance = np.asarray(self.kernel_.matrix(self._points))
        covariance[np.diag_indices(rows)] += self.noise_ratio_
        factor = cholesky(covariance, lower=True, overwrite_a=True)
        known = np.square(solve_triangular(factor, np.asarray(across).T, lower=True)).sum(axis=0)
        return mean, np.sqrt(self.amplitude_ * np.maximum(self.kernel_.matrix(points).diagonal() - known, 0))

    def coefficients(self, tasks: Any) -> tuple[np.ndarray, np.ndarray]:
        """For a linear k, the posterior means of ω(t) and of the intercept, with a row for each of the tasks."""
        check_is_fitted(self, "result_")
        if self.kernel not in (None, Linear()):
            raise ValueError(f"only a linear kernel has coefficients, but the kernel is {self.kernel}")
        as_in_fit(tasks, self._has_tasks, "tasks")
        variables = self._scaled(self._variables(tasks, 1 if tasks is None else len(np.atleast_1d(tasks))))
        weights = np.asarray(self.kernel_.on_tasks.matrix(variables, self._tasks)) * self.dual_coef_
        coef = weights @ self._points[:, : self.n_features_in_]
        return coef, self.y_mean_ + self._constant * weights.sum(axis=1)
