"""Models that learn several tasks at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin

import sartor as sr
from sartor.estimators._base import Estimator
from sartor.estimators._checks import new_features, one_of, targets, training_features
from sartor.estimators._joint_kernel import Constant, JointKernel, joined
from sartor.estimators._margins import (
    SUPPORT_ATTRIBUTES,
    MarginClassifier,
    hinge,
    squeezed,
    unbiased_svm_dual,
    values_of,
)
from sartor.estimators._side import TakesTasks, by_task, known_codes, task_codes
from sartor.kernels import Delta, Linear
from sartor.kernels._kernel import checked_kernel
from sartor.kernels._points import number


def multi_task_svm() -> sr.Problem:
    X, blocks = sr.Parameter(("n", "d"), name="X"), sr.Parameter(("n", "m"), name="X_by_task")
    y, C, mu = sr.Parameter("n", name="y"), sr.Parameter(name="C", nonneg=True), sr.Parameter(name="mu", nonneg=True)
    shared, own = sr.Variable("d", name="shared"), sr.Variable("m", name="own")
    loss = sr.sum(hinge(y, X @ shared + blocks @ own))
    return sr.Problem(sr.Minimize(C * loss + mu * sr.sum_squares(shared) / 2 + sr.sum_squares(own) / 2))


@dataclass(eq=False, repr=False, kw_only=True)
class MultiTaskSVC(TakesTasks, MarginClassifier):
    """Regularised multi-task learning (Evgeniou and Pontil 2004): task t has the weights w₀ + v_t.

    It minimises C Σ hinge + mu ‖w₀‖² / 2 + Σ ‖v_t‖² / 2, which is one SVM with the kernel (1 / mu + [s = t]) k(x, x').
    A task that `fit` did not see is predicted by w₀.

    Args:
        mu: large values part the tasks. Small ones, with C / mu held, pool them.
        kernel: from `sartor.kernels`, or None for a linear model.
        fit_intercept: adds a constant feature, which is shared and penalised like the others.

    Attributes:
        coef_, intercept_: of a linear model, by task and then by class.
        shared_coef_, shared_intercept_: its w₀, by class.
    """

    C: float = 1.0
    mu: float = 1.0
    kernel: Any = None
    fit_intercept: bool = True
    tol: float = 1e-6

    def fit(self, X: Any, y: Any, tasks: Any = None) -> MultiTaskSVC:
        X = training_features(self, X)
        columns, C, mu = self._signs(y, X.shape[0]), number("C", self.C), number("mu", self.mu)
        self.tasks_, codes = task_codes(tasks, X.shape[0])
        constant = one_of("fit_intercept", self.fit_intercept, (True, False))
        self._discard_attributes("coef_", "intercept_", "shared_coef_", "shared_intercept_", *SUPPORT_ATTRIBUTES)
        if self.kernel is None:
            self._fit_linear(joined(X, np.full(len(codes), constant)), columns, codes, C, mu)
            return self
        kernel = (checked_kernel(self.kernel, self._column_names) or Linear()).fitted(X)
        self.kernel_: Any = JointKernel(kernel + Constant(float(constant)), Delta() + Constant(1 / mu), X.shape[1])
        points = joined(X, codes)
        data = {"K": self.kernel_.matrix(points), "C": np.full(len(codes), C)}
        self._keep_support(
            points, values_of(self._solve_each(self._solver(unbiased_svm_dual), data, columns), "dual_coef")
        )
        return self

    def _fit_linear(self, X: Any, columns: list[np.ndarray], codes: np.ndarray, C: float, mu: float) -> None:
        data = {"X": X, "X_by_task": by_task(X, codes, codes.max() + 1), "C": C, "mu": mu}
        results = self._solve_each(self._solver(multi_task_svm), data, columns)
        shared = values_of(results, "shared")
        weights = shared + values_of(results, "own").reshape(len(columns), -1, X.shape[1]).swapaxes(0, 1)
        self.kernel_ = None
        self.coef_, self.intercept_ = weights[..., :-1], weights[..., -1]
        self.shared_coef_, self.shared_intercept_ = shared[:, :-1], shared[:, -1]

    def decision_function(self, X: Any, tasks: Any = None) -> np.ndarray:
        X = new_features(self, X)
        codes = known_codes(self.tasks_, tasks, X.shape[0])
        if self.kernel_ is not None:
            return squeezed(self.kernel_.matrix(joined(X, codes), self.support_vectors_) @ self.dual_coef_.T)
        # The shared model comes last, where the code -1 of a new task finds it.
        coef, intercept = (
            np.vstack([self.coef_, [self.shared_coef_]]),
            np.vstack([self.intercept_, self.shared_intercept_]),
        )
        return squeezed(by_task(X, codes % len(coef), len(coef)) @ np.hstack(list(coef)).T + intercept[codes])

    def predict(self, X: Any, tasks: Any = None) -> np.ndarray:
        return self._winners(self.decision_function(X, tasks))


def feature_learning(same_rows: bool, intercept: bool) -> sr.Problem:
    X, W = sr.Parameter(("n", "d"), name="X"), sr.Variable(("d", "T"), name="coef")
    if same_rows:
        y, scores = sr.Parameter(("n", "T"), name="y"), X @ W
        offsets: Any = sr.Variable((1, "T"), name="intercept")
    else:
        y, membership = sr.Parameter("n", name="y"), sr.Parameter(("n", "T"), name="membership")
        scores = sr.sum(sr.multiply(X, membership @ W.T), axis=1)
        offsets = membership @ sr.Variable("T", name="intercept")
    loss = sr.sum_squares((scores + offsets if intercept else scores) - y)
    return sr.Problem(sr.Minimize(loss + sr.Parameter(name="alpha", nonneg=True) * sr.square(sr.normNuc(W))))


@dataclass(eq=False, repr=False)
class MultiTaskFeatureLearning(TakesTasks, RegressorMixin, Estimator):
    """Tasks that share a few linear features (Argyriou, Evgeniou and Pontil 2008).

    It minimises Σ (x·w_t + b_t − y)² + alpha ‖W‖², in the trace norm. Either `tasks` gives each row's task, or y has a
    column for each task.

    Attributes:
        coef_, intercept_: by task.
        components_: the shared features, as orthonormal rows.
        singular_values_: their strengths, in falling order.
    """

    alpha: float = 1.0
    fit_intercept: bool = True
    tol: float = 1e-8

    def fit(self, X: Any, y: Any, tasks: Any = None) -> MultiTaskFeatureLearning:
        X = training_features(self, X)
        y = targets(y, X.shape[0], several=True)
        if y.ndim > 1 and tasks is not None:
            raise ValueError("y has a column for each task, so tasks must be None")
        self.tasks_, codes = task_codes(tasks, len(y))
        data = {"X": X, "y": y, "alpha": number("alpha", self.alpha, zero=True)}
        if y.ndim == 1:
            data["membership"] = sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), codes)))
        intercept = bool(one_of("fit_intercept", self.fit_intercept, (True, False)))
        self._same_rows = y.ndim > 1
        self.result_ = self._solver(feature_learning, self._same_rows, intercept).solve(data, **self._options())
        self.coef_ = self.result_["coef"].T
        self.intercept_ = self.result_["intercept"].ravel() if intercept else np.zeros(len(self.coef_))
        _, self.singular_values_, self.components_ = np.linalg.svd(self.coef_, full_matrices=False)
        return self

    def predict(self, X: Any, tasks: Any = None) -> np.ndarray:
        X = new_features(self, X)
        codes = known_codes(self.tasks_, tasks, X.shape[0])
        if self._same_rows:
            return X @ self.coef_.T + self.intercept_
        if codes.min() < 0:
            raise ValueError(f"row {codes.argmin()} belongs to a task that fit did not see")
        return by_task(X, codes, len(self.coef_)) @ self.coef_.ravel() + self.intercept_[codes]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
