"""Estimators that choose their penalty by cross-validation along paths."""

import copy
import numbers
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv

from sartor.estimators._checks import one_of, share
from sartor.estimators._classifiers import Hinge, LinearClassifier, Logistic, resolve_l1_ratio
from sartor.estimators._grid import grid
from sartor.estimators._jobs import side_by_side, with_progress
from sartor.estimators._linear import LinearEstimator
from sartor.estimators._paths import Path, create_fold_grams, solve_path
from sartor.estimators._regressors import LeastSquares
from sartor.estimators._row_blocks import product, split_matrix
from sartor.kernels._points import number


class Validation(NamedTuple):
    """The scores behind a choice of penalty. Larger is better."""

    parameter: str  # "alpha" or "C"
    l1_ratios: np.ndarray
    values: np.ndarray  # (l1_ratios, values), from the strongest penalty to the weakest
    scores: np.ndarray  # (l1_ratios, values, folds)
    measure: str

    @property
    def best(self) -> tuple[int, int]:
        """The places of the ratio and the value with the best mean score. A tie goes to the stronger penalty."""
        means = self.scores.mean(axis=2)
        if np.isnan(means).all():
            raise ValueError(f"the {self.measure} is NaN on some fold for every value of {self.parameter}")
        return divmod(int(np.nanargmax(means)), means.shape[1])


def _take_rows(X: Any, rows: np.ndarray) -> Any:
    """Return X[rows], with no copy of a dense matrix if the rows are consecutive."""
    return X[rows[0] : rows[-1] + 1] if (np.diff(rows) == 1).all() else X[rows]


@dataclass(eq=False, repr=False, kw_only=True)
class CrossValidated(LinearEstimator):
    """A fold is a weight of zero on the rows that it holds out, so all folds share one X and one solver.

    Args:
        cv: as in scikit-learn; 5 folds by default.
        scoring: a scorer or its name.
        verbose: whether to count the paths on stderr. By default they are counted once 2 seconds have passed.
        n_jobs: ignored. Folds run side by side on all cores, up to `OMP_NUM_THREADS`.

    Attributes:
        validation_: the scores, which `sartor.plot.validation_curve` draws.
    """

    cv: Any = None
    scoring: Any = None
    verbose: Any = None
    n_jobs: int | None = None

    def _candidates(self) -> tuple[Any, Any]:
        """The values of `l1_ratio`, and those of `alpha` or `C` or their number."""
        raise NotImplementedError

    def _default_scores(self, predictions: np.ndarray, y: np.ndarray, weights: Any) -> np.ndarray:
        """The score at each value, from predictions of shape (rows, values, outputs)."""
        raise NotImplementedError

    def _compute_default_scores(self, path: Path, X: Any, y: np.ndarray, weights: Any) -> np.ndarray:
        predictions = product(X, path.coefs.reshape(-1, X.shape[1]).T).reshape(len(y), *path.intercepts.shape)
        return self._default_scores(predictions + path.intercepts, y, weights)

    _default_measure = "neg_mean_squared_error"

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"verbose": False}

    def _validate(self, X: Any, y: Any, weights: Any, groups: Any) -> tuple[list[Any], Any]:
        """Sets `validation_`. Returns the coefficients on each fold if `_keeps_paths`, and the folds' Gram matrices."""
        given, values = self._candidates()
        ratios = [share("l1_ratio", ratio) for ratio in np.ravel(given).tolist() or [None]]
        grids = [grid(self, X, y, weights, ratio, values, vars(self).get("eps", 1e-3)) for ratio in ratios]
        rows = np.arange(len(y))
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        folds = [(rows[train], rows[test]) for train, test in splitter.split(X, y, groups)]
        if not folds:
            raise ValueError("cv gave no folds")

        fold_grams = create_fold_grams(self, X, weights, [test for _, test in folds])

        def run(job: Any, threads: int | None) -> tuple[np.ndarray, Any]:
            ratio, steps, fold = job
            (train, test), options = folds[fold], self._options() | {"threads": threads}
            kept = np.bincount(train, minlength=len(y)) * (1.0 if weights is None else weights)
            if not kept.any() or not len(test):
                raise ValueError("a fold has no rows of positive weight to train on, or none to test on")
            path = solve_path(self, X, y, kept, ratio, steps, options, fold_grams)
            scores = self._score_path(path, _take_rows(X, test), y[test], None if weights is None else weights[test])
            return scores, np.dstack([path.coefs, path.intercepts]) if self._keeps_paths else None

        jobs = [(ratio, steps, fold) for ratio, steps in zip(ratios, grids, strict=True) for fold in range(len(folds))]
        answers = side_by_side(run, jobs, X.size * len(grids[0]))
        scores, paths = zip(*with_progress(answers, len(jobs), type(self).__name__, self.verbose), strict=True)
        table = np.reshape(scores, (len(ratios), len(folds), -1)).transpose(0, 2, 1)
        measure = self._default_measure if self.scoring is None else str(self.scoring)
        self.validation_ = Validation(self._strength, np.array(ratios), np.array(grids), table, measure)
        return list(paths), fold_grams

    _keeps_paths = False

    def _score_path(self, path: Path, X: Any, y: np.ndarray, weights: Any) -> np.ndarray:
        if weights is not None and not weights.any():
            return np.zeros(len(path.values))  # such a fold prefers no value
        if self.scoring is None:
            return self._compute_default_scores(path, X, y, weights)
        model, scorer, scores = copy.copy(self), check_scoring(self, self.scoring), []
        model.__dict__.pop("feature_names_in_", None)
        truth = self.classes_[y] if is_classifier(self) else y
        for coef, intercept, model.result_ in zip(path.coefs, path.intercepts, path.results, strict=True):
            model._store(coef, intercept, model.result_)
            scores.append(scorer(model, X, truth, **({} if weights is None else {"sample_weight": weights})))
        return np.array(scores)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        """`groups` goes to the splitter."""
        X, y, weights = self._checked(X, y, sample_weight)
        paths, fold_grams = self._validate(X, y, weights, groups)
        table = self.validation_
        self._fit_at(X, y, weights, table.values[table.best], table.l1_ratios[table.best[0]], fold_grams)
        self._report(table, paths)
        return self

    def _report(self, table: Validation, paths: list[Any]) -> None:
        """Sets scikit-learn's attributes."""
        raise NotImplementedError


@dataclass(eq=False, repr=False, kw_only=True)
class _SparseCV(CrossValidated, LeastSquares):
    eps: float = 1e-3
    alphas: Any = 100

    _several_targets = False

    def _compute_default_scores(self, path: Path, X: Any, y: np.ndarray, weights: Any) -> np.ndarray:
        """Return minus the mean squared errors, from blocks of residuals that stay in the cache."""
        coefs = np.ascontiguousarray(path.coefs[:, 0].T)
        weights = np.ones(len(y)) if weights is None else weights
        totals = np.zeros(len(path.values))
        for rows in split_matrix(X, len(totals)):
            residuals = product(X[rows], coefs)
            residuals += path.intercepts[:, 0]
            residuals -= y[rows, None]
            totals += weights[rows] @ np.square(residuals, out=residuals)
        return -totals / weights.sum()

    def _report(self, table: Validation, paths: list[Any]) -> None:
        self.alpha_, self.l1_ratio_ = table.values[table.best], table.l1_ratios[table.best[0]]
        shared = len(table.values) == 1 or np.ndim(self.alphas) > 0
        self.alphas_ = table.values[0] if shared else table.values
        if self.scoring is None:
            self.mse_path_ = -np.squeeze(table.scores)


@dataclass(eq=False, repr=False, kw_only=True)
class LassoCV(_SparseCV):
    """`Lasso`, with `alpha_` chosen among `alphas`: values, or how many to take down to `eps` times the largest."""

    def _candidates(self) -> tuple[Any, Any]:
        return 1.0, self.alphas


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNetCV(_SparseCV):
    """`ElasticNet`, with `alpha_` chosen as in `LassoCV`, and `l1_ratio_` among the values of `l1_ratio`."""

    l1_ratio: Any = 0.5

    def _candidates(self) -> tuple[Any, Any]:
        return self.l1_ratio, self.alphas


@dataclass(eq=False, repr=False, kw_only=True)
class _ClassifierCV(CrossValidated, LinearClassifier):
    """`Cs` are the values of C, or how many to take from 1e-4 to 1e4. The default score is the accuracy.

    Attributes:
        C_, l1_ratio_: the chosen values.
        scores_: of shape (folds, l1_ratios, Cs).
        coefs_paths_: of shape (folds, l1_ratios, Cs, outputs, features), with any intercept as one more feature.
    """

    Cs: Any = 10
    l1_ratios: Any = None
    refit: bool = True
    use_legacy_attributes: bool = False

    _default_measure = "accuracy"
    _keeps_paths = True

    def _candidates(self) -> tuple[Any, Any]:
        one_of("refit", self.refit, (True,))
        penalty = one_of("penalty", self.penalty, ("auto", "elasticnet", "l1", "l2"))
        return resolve_l1_ratio(penalty, self.l1_ratios, "l1_ratios"), self.Cs

    def _default_scores(self, predictions: np.ndarray, y: np.ndarray, weights: Any) -> np.ndarray:
        places = predictions[..., 0] > 0 if predictions.shape[2] == 1 else predictions.argmax(axis=2)
        return np.average(places == y[:, None], axis=0, weights=weights)

    def _report(self, table: Validation, paths: list[Any]) -> None:
        self.C_: Any = float(table.values[table.best])
        self.l1_ratio_: Any = float(table.l1_ratios[table.best[0]])
        self.scores_: Any = table.scores.transpose(2, 0, 1)
        self.Cs_, self.l1_ratios_ = table.values[0], table.l1_ratios
        stacked = np.reshape(paths, (len(table.l1_ratios), -1, *paths[0].shape)).swapaxes(0, 1)
        self.coefs_paths_: Any = stacked if self.fit_intercept else stacked[..., :-1]
        if self.use_legacy_attributes:
            self._report_by_class()

    def _report_by_class(self) -> None:
        """The attributes as scikit-learn had them before 1.10."""
        names = self.classes_[-len(self.coef_) :]
        scores, paths = self.scores_.swapaxes(1, 2), self.coefs_paths_.swapaxes(1, 2)
        if self.l1_ratios is None:
            scores, paths = scores[:, :, 0], paths[:, :, 0]
        self.C_, self.l1_ratio_ = np.full(len(names), self.C_), np.full(len(names), self.l1_ratio_)
        self.scores_ = dict.fromkeys(names, scores)
        self.coefs_paths_ = {name: paths[..., place, :] for place, name in enumerate(names)}


@dataclass(eq=False, repr=False)
class LogisticRegressionCV(_ClassifierCV, Logistic):
    """`LogisticRegression`, with `C_` chosen among `Cs` and `l1_ratio_` among `l1_ratios`.

    `alphas`, `alphas_` and `alpha_` are the inverses of `Cs`, `Cs_` and `C_`.
    """

    _: KW_ONLY
    alphas: Any = 10
    Cs: Any = None
    penalty: str = "auto"

    def _candidates(self) -> tuple[Any, Any]:
        ratios, values = super()._candidates()
        if values is None and isinstance(self.alphas, numbers.Integral):
            return ratios, self.alphas
        if values is None:
            return ratios, [1 / number("alpha", alpha) for alpha in np.ravel(self.alphas).tolist()]
        if not np.array_equal(self.alphas, 10):
            raise ValueError("give either alphas or their inverses Cs, but not both")
        return ratios, values

    def _report(self, table: Validation, paths: list[Any]) -> None:
        super()._report(table, paths)
        self.alphas_, self.alpha_ = 1 / self.Cs_, 1 / float(table.values[table.best])


@dataclass(eq=False, repr=False)
class LinearSVCCV(_ClassifierCV, Hinge):
    """`LinearSVC`, with `C_` chosen among `Cs` and `l1_ratio_` among `l1_ratios`."""
