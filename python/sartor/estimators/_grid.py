"""The values of the penalty's parameter along a path."""

import numbers
from typing import Any

import numpy as np

from sartor.estimators._base import compiled
from sartor.estimators._models import Form, linear_model
from sartor.estimators._regressors import LeastSquares
from sartor.estimators._row_blocks import product, split_matrix
from sartor.kernels._centering import Origin, find_origin, remove_offsets, subtract_origin
from sartor.kernels._points import count, number
from sartor.model.data import is_dask

_NULL_FIT_TOLERANCE = 1e-12  # the gradient's relative error is at most the square root of the relative gap
_NULL_FIT_MARGIN = 1e-9  # on the largest alpha, so that a path's own rounding of that fit activates no feature
_DASK_SAMPLE_ROW_COUNT = 256  # leading rows, which reveal the offsets without a pass over the data


def grid(model: Any, X: Any, y: Any, weights: Any, ratio: Any, values: Any, eps: float) -> np.ndarray:
    """The values of the penalty's parameter, from the strongest penalty to the weakest."""
    name = model._strength
    if ratio is None:
        raise ValueError("a path needs a penalty, but penalty is None or C is infinite")
    if not isinstance(values, numbers.Integral):
        rising = np.sort([number(name, value, zero=name == "alpha") for value in np.ravel(values).tolist()])
        count(f"the number of values of {name}", len(rising))
        return rising if name == "C" else rising[::-1]
    steps = count(f"the number of values of {name}", values)
    if name == "C":
        return np.logspace(-4, 4, steps)
    if ratio == 0 or not isinstance(model, LeastSquares):
        raise ValueError("give the values of alpha: they are chosen only for a squared loss with an ℓ1 penalty")
    max_alpha = _compute_max_alpha(model, X, y, weights) / ratio or np.finfo(float).resolution
    return np.geomspace(max_alpha, max_alpha * number("eps", eps), steps)


def _compute_max_alpha(model: Any, X: Any, y: Any, weights: Any) -> float:
    """Return the least ℓ1 penalty at which the null model is optimal.

    In the null model, each penalised coefficient is as near zero as its bounds allow, and the rest minimise the loss.
    """
    data = model._problems(X, y, weights, 1.0)[1][0]
    form = model._model[1][0]
    feature_count = X.shape[1]
    group_indices = np.arange(feature_count)
    for index, group in enumerate(form.groups or ()):
        group_indices[list(group)] = index
    penalty_weights = data.get("penalty_weights", np.ones(group_indices.max() + 1))
    is_free = penalty_weights[group_indices] == 0
    lower = np.ravel(data.get("lower", np.full(feature_count, -np.inf)))
    upper = np.ravel(data.get("upper", np.full(feature_count, np.inf)))
    fixed_coef = np.where(is_free, 0, np.clip(0, lower, upper))

    null_model = _NullModel(X, y, weights, form.intercept)
    null_model.subtract_columns(fixed_coef)
    null_model.fit_columns(np.flatnonzero(is_free), (lower[is_free], upper[is_free]) if form.bounds else None)
    descent = null_model.compute_negative_gradient()
    if not np.isfinite(descent).all():
        raise ValueError("X contains NaN or infinity")

    is_blocked = np.where(descent > 0, (fixed_coef == upper)[:, None], (fixed_coef == lower)[:, None])
    squares = np.zeros((len(penalty_weights), descent.shape[1]))
    np.add.at(squares, group_indices, np.where(is_blocked, 0, descent**2))
    norms = np.sqrt(squares.sum(axis=1) if form.loss == "multi_task" else squares.max(axis=1))
    is_penalized = penalty_weights > 0
    max_alpha = np.max(norms[is_penalized] / penalty_weights[is_penalized], initial=0)
    return max_alpha * (1 + _NULL_FIT_MARGIN) if is_free.any() else max_alpha


class _NullModel:
    """The residuals of a weighted least-squares fit to a few columns. An intercept absorbs the offsets of X and y."""

    def __init__(self, X: Any, y: Any, weights: Any, has_intercept: bool) -> None:
        self._X = X
        self._has_intercept = has_intercept
        self._weights = np.ones(len(y)) if weights is None else np.asarray(weights)
        self._weights = self._weights / self._weights.sum()
        self._residuals = np.asarray(y).reshape(len(y), -1)
        self._origin: Origin = None
        if has_intercept:
            self._origin = find_origin(X[:_DASK_SAMPLE_ROW_COUNT].compute() if is_dask(X) else X)
            self._residuals = self._center(remove_offsets(self._residuals))

    def subtract_columns(self, coef: np.ndarray) -> None:
        """Subtract X @ coef from the residuals."""
        if (columns := np.flatnonzero(coef)).size:
            fitted = product(self._get_columns(columns), coef[columns])
            self._residuals = self._center(self._residuals - fitted[:, None])

    def fit_columns(self, columns: np.ndarray, limits: tuple[np.ndarray, np.ndarray] | None) -> None:
        """Subtract from the residuals their fit to these columns, with coefficients within `limits`."""
        if not columns.size:
            return
        form = Form("squared", "mean", None, self._has_intercept, sample_weight=True, bounds=limits is not None)
        solver = compiled(linear_model, form)
        data = {"X": self._get_columns(columns), "sample_weight": self._weights}
        if limits is not None:
            data["lower"], data["upper"] = limits
        results = [solver.solve(data | {"y": target}, tol=_NULL_FIT_TOLERANCE) for target in self._residuals.T]
        coef = np.column_stack([result["coef"] for result in results])
        self._residuals = self._center(self._residuals - product(data["X"], coef))

    def compute_negative_gradient(self) -> np.ndarray:
        """Return that of the mean loss, by (feature, target)."""
        weighted = self._weights[:, None] * self._residuals
        blocks = split_matrix(self._X)
        return np.asarray(sum(_translate(self._X[rows], self._origin).T @ weighted[rows] for rows in blocks))

    def _get_columns(self, columns: np.ndarray) -> Any:
        selected = self._X[:, columns].compute() if is_dask(self._X) else self._X[:, columns]
        return subtract_origin(selected, None if self._origin is None else self._origin[columns])

    def _center(self, residuals: np.ndarray) -> np.ndarray:
        return residuals - self._weights @ residuals if self._has_intercept else residuals


def _translate(X: Any, origin: Origin) -> Any:
    if origin is None or not is_dask(X):
        return subtract_origin(X, origin)
    return X.rechunk({1: -1}).map_blocks(subtract_origin, origin=origin, meta=X._meta.astype(np.float64))
