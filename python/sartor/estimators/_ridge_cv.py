"""Ridge regression, with its penalty chosen by leaving out each row in turn or by folds."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring

from sartor.estimators._checks import require_finite
from sartor.estimators._cv import CrossValidated, Validation
from sartor.estimators._grid import grid
from sartor.estimators._leave_one_out import compute_leave_one_out_errors
from sartor.estimators._regressors import LeastSquares
from sartor.kernels._points import number


class _Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are already made."""

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        return predictions


@dataclass(eq=False, repr=False)
class RidgeCV(CrossValidated, LeastSquares):
    """`Ridge`, with `alpha_` chosen among `alphas`. `gcv_mode` is ignored.

    Without `cv`, each row is left out in turn, and the default score is the squared error. With it, that is R².
    """

    alphas: Any = (0.1, 1.0, 10.0)
    _: KW_ONLY
    gcv_mode: str | None = None
    store_cv_results: bool = False
    alpha_per_target: bool = False

    _scaling = "sum"
    _default_measure = "r2"

    @property
    def _takes_dask(self) -> bool:
        return self.cv is not None

    def _candidates(self) -> tuple[Any, Any]:
        return 0.0, np.atleast_1d(self.alphas)

    def _default_scores(self, predictions: np.ndarray, y: np.ndarray, weights: Any) -> np.ndarray:
        y = y.reshape(len(y), 1, -1)
        spread = np.average((y - np.average(y, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
        errors = np.average((predictions - y) ** 2, axis=0, weights=weights)
        return np.where(spread > 0, 1 - errors / np.where(spread > 0, spread, 1), errors == 0).mean(axis=1)

    def _report(self, table: Validation, paths: list[Any]) -> None:
        self.alpha_, self.best_score_ = table.values[table.best], table.scores[table.best].mean()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        self._discard_attributes("cv_results_")
        if self.cv is not None:
            if self.store_cv_results or self.alpha_per_target:
                raise ValueError("store_cv_results and alpha_per_target need cv=None")
            return super().fit(X, y, sample_weight, groups)
        if self.bounds is not None or self.positive or self.penalty_weights is not None or groups is not None:
            raise ValueError("bounds, positive, penalty_weights and groups need folds: set cv")
        X, y, weights = self._checked(X, y, sample_weight)
        require_finite(X, "X")
        if (len(y) if weights is None else np.count_nonzero(weights)) < 2:
            raise ValueError("leaving a row out needs at least 2 samples, but there is 1 sample")
        falling = grid(self, X, y, weights, *self._candidates(), 1)
        number("the least of alphas", falling[-1])
        scores = self._leave_one_out_scores(X, y, weights, falling)
        measure = "neg_mean_squared_error" if self.scoring is None else str(self.scoring)
        self.validation_ = Validation("alpha", np.zeros(1), falling[None], scores.mean(axis=0)[None, :, None], measure)
        self._report(self.validation_, [])
        if len(scores) > 1:
            self.alpha_, self.best_score_ = falling[scores.argmax(axis=1)], scores.max(axis=1)
        self._fit_at(X, y, weights, self.alpha_, 0.0)
        return self

    def _leave_one_out_scores(self, X: Any, y: np.ndarray, weights: Any, falling: np.ndarray) -> np.ndarray:
        """A row of scores for each target under `alpha_per_target`, and else one row."""
        columns, factors = y.reshape(len(y), -1), np.ones(len(y)) if weights is None else weights
        errors = compute_leave_one_out_errors(X, columns, factors, bool(self.fit_intercept), falling)
        parts: list[Any] = list(range(columns.shape[1])) if self.alpha_per_target or y.ndim == 1 else [slice(None)]
        if self.scoring is None:
            table = errors**2
            scores = [-table[:, part].reshape(-1, len(falling)).mean(axis=0) for part in parts]
        else:
            table = columns[:, :, None] - errors / np.sqrt(np.where(factors > 0, factors, 1))[:, None, None]
            scorer, more = check_scoring(self, self.scoring), {} if weights is None else {"sample_weight": weights}
            steps = np.moveaxis(table, 2, 0)
            scores = [[scorer(_Echo(), step[:, part], columns[:, part], **more) for step in steps] for part in parts]
        if self.store_cv_results:
            as_given = np.searchsorted(-falling, -np.ravel(self.alphas))
            self.cv_results_ = table[:, :, as_given].reshape(*y.shape, -1)
        return np.array(scores)
