"""Max-margin domain transforms (Hoffman, Rodner, Donahue, Darrell and Saenko 2013)."""

from typing import Any

import numpy as np
from scipy import linalg
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

import sartor as sr
from sartor._atomic_fit import AtomicFitMixin
from sartor._validation import align_columns, get_column_names
from sartor.adapt._samples import check_new_points, labels, points
from sartor.estimators import LinearSVC
from sartor.estimators._classifiers import signs as one_against_rest
from sartor.estimators._classifiers import winners
from sartor.kernels._points import count, dense, number, stacked


def _with_ones(X: Any) -> Any:
    return stacked(X.T, np.ones((1, X.shape[0]))).T


class MaxMarginTransform(ClassifierMixin, AtomicFitMixin, BaseEstimator):
    """Linear SVMs for the source, and a linear map W that takes target points to where those classify them well.

    With a 1 appended to every point, and one θ for each class against the rest, it minimises

        ½‖W‖² + Σ_θ [½‖θ‖² + C_source Σ hinge(θᵀx) + C_target Σ hinge(θᵀWz)]

    over θ and W in turn. Each step is convex, and the answer is a local one. The domains may differ in their features.

    Args:
        near_identity: penalises ½‖W − I‖² instead, for domains with the same features.
        max_iter: the most rounds.
        tol: the relative fall of the objective at which they end.

    Attributes:
        coef_, intercept_: the classifiers, for source points.
        mapping_: W.
        objectives_: the objective after each step.
    """

    def __init__(
        self,
        C_source: float = 0.05,
        C_target: float = 1.0,
        *,
        near_identity: bool = False,
        max_iter: int = 10,
        tol: float = 1e-3,
    ) -> None:
        self.C_source, self.C_target, self.near_identity = C_source, C_target, near_identity
        self.max_iter, self.tol = max_iter, tol

    def fit(self, X: Any, y: Any, X_target: Any, y_target: Any) -> MaxMarginTransform:
        """Learns from the labelled source, and from a few labelled target points."""
        if self.near_identity:
            X_target = align_columns(X_target, get_column_names(X), "X_target", "X")
        self._column_names = get_column_names(X_target, X if self.near_identity else None)
        source, target = _with_ones(points(X, "X")), dense(_with_ones(points(X_target, "X_target")))
        if self.near_identity and source.shape[1] != target.shape[1]:
            raise ValueError("near_identity needs the same features in both domains")
        m, n = source.shape[0], len(target)
        classes = self._encode(labels(y, m), labels(y_target, n, "y_target"))
        signs = np.column_stack(one_against_rest(classes, len(self.classes_)))
        costs = np.repeat([number("C_source", self.C_source), number("C_target", self.C_target)], [m, n])
        rounds, tol = count("max_iter", self.max_iter), number("tol", self.tol, zero=True)
        # Only W's action on the span of the target points matters, and the penalty keeps the rest at its start.
        self._span = linalg.orth(target.T)
        self._change = np.zeros((source.shape[1], self._span.shape[1]))
        self.objectives_: list[float] = []
        for _ in range(rounds):
            rows = stacked(source, self._mapped(target))
            planes = self._best_planes(rows, classes, costs)
            self.objectives_.append(self._objective(rows, signs, costs, planes))
            self._change = self._best_change(target, signs[m:], planes)
            self.objectives_.append(self._objective(stacked(source, self._mapped(target)), signs, costs, planes))
            if len(self.objectives_) > 2 and self.objectives_[-1] >= (1 - tol) * self.objectives_[-3]:
                break
        self._planes, self.coef_, self.intercept_ = planes, planes[:-1].T, planes[-1]
        self.n_features_in_ = target.shape[1] - 1
        return self

    @property
    def mapping_(self) -> np.ndarray:
        return self._mapped(np.eye(len(self._span))).T

    def transform(self, X: Any) -> np.ndarray:
        """Target points in the source's features. The map's last row, which rescales the intercept, is left out."""
        return self._mapped(self._target_points(X))[:, :-1]

    def decision_function(self, X: Any) -> np.ndarray:
        """The scores of target points."""
        X = self._target_points(X)
        planes = self._span @ (self._change.T @ self._planes)
        scores = X @ (planes + self._planes if self.near_identity else planes)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The classes of target points."""
        places = winners(self.decision_function(X))
        return self.classes_[places]

    def _target_points(self, X: Any) -> Any:
        check_is_fitted(self, "coef_")
        return _with_ones(check_new_points(self, X, self.n_features_in_))

    def _encode(self, y: np.ndarray, y_target: np.ndarray) -> np.ndarray:
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("y must have at least 2 classes")
        if strangers := set(y_target.tolist()) - set(self.classes_.tolist()):
            raise ValueError(f"y_target has the class {min(strangers)!r}, which y lacks")
        return np.searchsorted(self.classes_, np.concatenate([y, y_target]))

    def _mapped(self, target: Any) -> np.ndarray:
        change = (target @ self._span) @ self._change.T
        return change + dense(target) if self.near_identity else change

    def _objective(self, rows: Any, signs: np.ndarray, costs: np.ndarray, planes: np.ndarray) -> float:
        losses = costs @ np.maximum(1 - signs * (rows @ planes), 0)
        return float((np.sum(self._change**2) + np.sum(planes**2)) / 2 + losses.sum())

    def _best_planes(self, rows: Any, classes: np.ndarray, costs: np.ndarray) -> np.ndarray:
        svm = LinearSVC(loss="hinge", fit_intercept=False)
        return svm.fit(rows, classes, sample_weight=costs).coef_.T

    def _best_change(self, target: np.ndarray, signs: np.ndarray, planes: np.ndarray) -> np.ndarray:
        """The change in W has its columns in the span of the classifiers, so it is found in those coordinates."""
        basis, coordinates = np.linalg.qr(planes)
        change = sr.Variable((self._span.shape[1], basis.shape[1]), name="change")
        scores = (target @ self._span) @ change @ coordinates + (target @ planes if self.near_identity else 0)
        losses = sr.pos(1 - sr.multiply(signs, scores))
        sr.Problem(sr.Minimize(sr.sum_squares(change) / 2 + self.C_target * sr.sum(losses))).solve()
        return basis @ change.value.T
