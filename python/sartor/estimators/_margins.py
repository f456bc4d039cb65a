"""What the classifiers for tasks and confounders share: one class against the rest, and the dual of an SVM."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

import sartor as sr
from sartor.estimators._base import Estimator
from sartor.estimators._checks import labels
from sartor.estimators._classifiers import signs, winners

SUPPORT_ATTRIBUTES = ("support_", "support_vectors_", "dual_coef_")


def hinge(y: Any, scores: Any) -> Any:
    return sr.pos(1 - sr.multiply(y, scores))


def in_box(a: Any, y: Any, C: Any) -> list[Any]:
    """The constraints that put each y a between 0 and C."""
    return [a >= sr.multiply(C, sr.minimum(y, 0)), a <= sr.multiply(C, sr.maximum(y, 0))]


def unbiased_svm_dual() -> sr.Problem:
    """The dual of ½‖f‖² + Σ C hinge, with no intercept outside the kernel. Then f = K a."""
    K, y, C = sr.Parameter(("n", "n"), name="K"), sr.Parameter("n", name="y"), sr.Parameter("n", name="C")
    a = sr.Variable("n", name="dual_coef")
    return sr.Problem(sr.Maximize(y @ a - sr.quad_form(a, sr.psd_wrap(K)) / 2), in_box(a, y, C))


class MarginClassifier(ClassifierMixin, Estimator):
    """Predicts by the sign of one score or, for more than two classes, by the largest of a score for each."""

    decision_function: Any

    def _signs(self, y: Any, rows: int) -> list[np.ndarray]:
        self.classes_, codes = labels(y, rows)
        return signs(codes, len(self.classes_))

    def _solve_each(self, solver: sr.Solver, data: dict[str, Any], columns: list[np.ndarray]) -> list[sr.Result]:
        results = [solver.solve({**data, "y": column}, **self._options()) for column in columns]
        self.result_ = results if len(results) > 1 else results[0]
        return results

    def _keep_support(self, points: Any, dual_coef: np.ndarray) -> None:
        """Keeps the points that have a coefficient in some row of `dual_coef`."""
        self.support_ = np.flatnonzero(dual_coef.any(axis=0)) if dual_coef.any() else np.arange(1)
        self.support_vectors_, self.dual_coef_ = points[self.support_], dual_coef[:, self.support_]

    def _winners(self, scores: np.ndarray) -> np.ndarray:
        return self.classes_[winners(scores)]

    def predict(self, X: Any) -> np.ndarray:
        return self._winners(self.decision_function(X))


def values_of(results: list[sr.Result], name: str) -> np.ndarray:
    return np.array([result[name] for result in results])


def squeezed(scores: np.ndarray) -> np.ndarray:
    """The scores of two classes as a vector."""
    return scores[:, 0] if scores.shape[1] == 1 else scores


class TwoClasses(MarginClassifier):
    def _signs(self, y: Any, rows: int) -> list[np.ndarray]:
        columns = super()._signs(y, rows)
        if len(columns) > 1:
            raise ValueError(f"Only binary classification is supported, but y has {len(columns)} classes")
        return columns

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
