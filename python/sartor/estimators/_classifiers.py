"""Linear classifiers. In each objective, R(w) = l1_ratio ‖w‖₁ + (1 − l1_ratio) ‖w‖² / 2."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from sartor.estimators._checks import class_weights, labels, looked_up, one_of, share
from sartor.estimators._linear import Data, LinearEstimator
from sartor.kernels._points import number
from sartor.model.data import is_dask
from sartor.solver.result import Result


def winners(scores: np.ndarray) -> np.ndarray:
    """The place of the predicted class, from a column of scores for each class, or from one for the second of two."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


def signs(codes: np.ndarray, classes: int) -> list[np.ndarray]:
    """Labels of ±1 for each class against the rest or, of two classes, for the second alone."""
    return [np.where(codes == place, 1.0, -1.0) for place in range(classes == 2, classes)]


def resolve_l1_ratio(penalty: Any, ratios: Any, argument: str) -> Any:
    """Return the ratio or ratios of ℓ1 that `penalty` and `ratios` agree on, or None for no penalty.

    Args:
        argument: the name of `ratios`, for error messages.
    """
    one_of("penalty", penalty, ("auto", "elasticnet", "l1", "l2", None))
    if penalty == "elasticnet" and ratios is None:
        raise ValueError(f"penalty='elasticnet' needs {argument}, the fraction of the penalty that is ℓ1")
    if penalty in ("auto", "elasticnet"):
        return 0.0 if ratios is None else ratios
    implied_ratio = {"l1": 1.0, "l2": 0.0, None: None}[penalty]
    if ratios is not None and np.any(np.asarray(ratios) != implied_ratio):
        raise ValueError(f"penalty={penalty!r} contradicts {argument}={ratios!r}: give only one of them")
    return implied_ratio


@dataclass(eq=False, repr=False, kw_only=True)
class LinearClassifier(ClassifierMixin, LinearEstimator):
    """`dual` and `intercept_scaling` steer scikit-learn's solvers, and are ignored."""

    class_weight: Any = None
    dual: Any = "auto"
    intercept_scaling: float = 1.0

    _scaling = "C"

    def _encode(self, y: Any, rows: int, weights: np.ndarray | None) -> np.ndarray:
        self.classes_, codes = labels(y, rows, lazy=True)
        self.class_weight_ = class_weights(self.class_weight, self.classes_, codes, weights)
        return codes

    def _weighted(self, factors: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        return weights if self.class_weight is None else factors if weights is None else factors * weights

    def _l1_ratio(self) -> Any:
        ratio = resolve_l1_ratio(self.penalty, vars(self).get("l1_ratio"), "l1_ratio")
        if ratio is None and self.penalty_weights is not None:
            raise ValueError("penalty_weights is given, but penalty is None")
        return None if ratio is None else share("l1_ratio", ratio)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Version 0.1.0 had the defaults penalty="elasticnet" and l1_ratio=0. It recorded no `_column_names`.
        is_version_0_1 = "result_" in state and "_column_names" not in state
        if is_version_0_1 and state["penalty"] == "elasticnet" and state.get("l1_ratios", 0) is None:
            state = state | {"penalty": "auto"}
        if is_version_0_1 and state["penalty"] in ("l1", None) and state.get("l1_ratio") == 0:
            state = state | {"l1_ratio": None}
        super().__setstate__(state)

    def _store(self, coef: np.ndarray, intercept: np.ndarray, results: list[Result]) -> None:
        self.coef_, self.intercept_ = coef, intercept
        self.n_iter_: Any = max(result.iterations for result in results)

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        places = winners(self.decision_function(X))
        return looked_up(self.classes_, places)


@dataclass(eq=False, repr=False, kw_only=True)
class Logistic(LinearClassifier):
    """The logistic loss or, for more than two classes, the multinomial one. `solver` and `n_jobs` are ignored."""

    solver: str = "auto"
    n_jobs: int | None = None

    def _losses(self, y: Any, weights: np.ndarray | None) -> tuple[str, list[Data]]:
        count, weights = len(self.classes_), self._weighted(looked_up(self.class_weight_, y), weights)
        if count == 2:
            return "logistic", [{"y": 2.0 * y - 1, "sample_weight": weights}]
        return "multinomial", [{"y": y[:, None] == np.arange(count), "sample_weight": weights}]

    def _coefficients(self, fits: list[list[Result]]) -> tuple[np.ndarray, np.ndarray]:
        coef, intercept = super()._coefficients(fits)
        # A shift of all classes' intercepts changes nothing, and scikit-learn's have a sum of zero.
        return coef, intercept - intercept.mean(axis=1, keepdims=True) if coef.shape[1] > 1 else intercept

    def _store(self, coef: np.ndarray, intercept: np.ndarray, results: list[Result]) -> None:
        super()._store(coef, intercept, results)
        self.n_iter_ = np.array([self.n_iter_])

    def predict_log_proba(self, X: Any) -> np.ndarray:
        scores: Any = self._scores(X)
        if scores.shape[1] == 1:
            return -np.logaddexp(0, scores * np.array([1, -1]))
        return (
            scores.map_blocks(log_softmax, axis=1, meta=scores._meta)
            if is_dask(scores)
            else log_softmax(scores, axis=1)
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))


@dataclass(eq=False, repr=False)
class LogisticRegression(Logistic):
    """C Σ −log p(y | x) + R(w), where C is 1 / `alpha` unless it is given, and may be infinite.

    `penalty` may be "l1", "l2" or None in place of `l1_ratio`. "elasticnet" needs `l1_ratio`. With neither, R is ℓ2.
    """

    penalty: str | None = "auto"
    _: KW_ONLY
    alpha: float = 1.0
    C: float | None = None
    l1_ratio: float | None = None

    def _given_strength(self) -> Any:
        if self.C is None:
            return 1 / self.alpha if number("alpha", self.alpha, zero=True) else math.inf
        if self.alpha != 1:
            raise ValueError("give either alpha or its inverse C, but not both")
        return self.C

    def _l1_ratio(self) -> Any:
        ratio = super()._l1_ratio()
        strength = self._given_strength()
        if ratio is None and strength not in (1, math.inf):
            raise ValueError(f"alpha={self.alpha!r} and C={self.C!r} set the penalty's strength, but penalty is None")
        return None if strength == math.inf else ratio


@dataclass(eq=False, repr=False)
class Hinge(LinearClassifier):
    """The hinge loss or its square, for each class against the rest."""

    penalty: str | None = "auto"
    loss: str = "squared_hinge"
    _: KW_ONLY
    multi_class: str = "ovr"

    def _losses(self, y: Any, weights: np.ndarray | None) -> tuple[str, list[Data]]:
        one_of("multi_class", self.multi_class, ("ovr",))
        columns, factors = signs(y, len(self.classes_)), looked_up(self.class_weight_, y)
        # As in LIBLINEAR, a class's weight does not count while it is among the rest.
        own = [factors] if len(columns) == 1 else [np.where(column > 0, factors, 1) for column in columns]
        return one_of("loss", self.loss, ("hinge", "squared_hinge")), [
            {"y": column, "sample_weight": self._weighted(factor, weights)}
            for column, factor in zip(columns, own, strict=True)
        ]


@dataclass(eq=False, repr=False)
class LinearSVC(Hinge):
    """C Σ max(1 − y (Xw + b), 0)² + R(w), or with `loss="hinge"` the same without the square.

    `penalty` may be "l1" or "l2" in place of `l1_ratio`. "elasticnet" needs `l1_ratio`. With neither, R is ℓ2.
    The intercept is not penalised, as it is in scikit-learn.
    """

    _: KW_ONLY
    C: float = 1.0
    l1_ratio: float | None = None
