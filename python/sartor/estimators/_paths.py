"""A linear estimator's coefficients along a range of penalties."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from sartor._native import core
from sartor.estimators._base import without_rows
from sartor.estimators._grid import grid
from sartor.estimators._linear import LinearEstimator
from sartor.estimators._regressors import LeastSquares
from sartor.model.data import is_dask
from sartor.solver.result import Result


@dataclass(frozen=True)
class Path:
    """Fits from the strongest penalty to the weakest.

    Attributes:
        parameter: "alpha" or "C".
        values: of that parameter.
        coefs: of shape (values, outputs, features).
        intercepts: of shape (values, outputs).
        results: for each value, the `Result` of each problem that a fit solves.
        feature_names: those of a data frame, or None.
    """

    parameter: str
    values: np.ndarray
    coefs: np.ndarray
    intercepts: np.ndarray
    results: list[list[Result]]
    feature_names: np.ndarray | None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"results": without_rows(self.results)}


def fit_path(
    estimator: Any, X: Any, y: Any, values: Any = 100, *, eps: float = 1e-3, sample_weight: Any = None
) -> Path:
    """Fits a copy of a linear estimator at each value of its `alpha` or `C`. Each fit starts from the last.

    Args:
        values: the values, or their number. C then runs from 1e-4 to 1e4. For a squared loss with an ℓ1 penalty,
            alpha runs from the least value at which every penalised coefficient is zero down to `eps` times that.
    """
    if not isinstance(estimator, LinearEstimator) or not hasattr(estimator, estimator._strength):
        raise ValueError(f"{estimator!r} is not one of sartor's linear estimators with an alpha or a C")
    model = clone(estimator)
    X, y, weights = model._checked(X, y, sample_weight)
    ratio = model._l1_ratio()
    steps = grid(model, X, y, weights, ratio, values, eps)
    return solve_path(model, X, y, weights, ratio, steps, model._options())


def create_fold_grams(model: Any, X: Any, weights: Any, test_sets: list[np.ndarray]) -> Any:
    """Return the Gram matrices that least-squares paths on X can share, or None if they would share nothing.

    Args:
        test_sets: the rows that each fold holds out. The remaining rows form one more fold.
    """
    row_count, feature_count = X.shape
    # A Gram matrix for each fold must not take much more memory than X does.
    if not isinstance(model, LeastSquares) or is_dask(X) or len(test_sets) * feature_count > 2 * row_count:
        return None
    fold_indices = np.zeros(row_count, np.int32)
    for fold_index, rows in enumerate(test_sets[:row_count], 1):
        fold_indices[rows] = fold_index
    return core.FoldGrams(fold_indices, np.ones(row_count) if weights is None else weights)


def solve_path(
    model: Any, X: Any, y: Any, weights: Any, ratio: Any, values: np.ndarray, options: Any, fold_grams: Any = None
) -> Path:
    solver, problems = model._problems(X, y, weights, ratio)
    if fold_grams is None and len(problems) > 1:
        fold_grams = create_fold_grams(model, X, weights, [])
    paths = [
        solver.path(data, model._strength, values.tolist(), _fold_grams=fold_grams, **options) for data in problems
    ]
    for data, path in zip(problems, paths, strict=True):
        steps = zip(path, values, strict=True)
        path[:] = [model._refine(result, data | {model._strength: value}, ratio) for result, value in steps]
    results = [list(step) for step in zip(*paths, strict=True)]
    coefs, intercepts = model._coefficients(results)
    names = vars(model).get("feature_names_in_")
    return Path(model._strength, values, coefs, intercepts, results, names)
