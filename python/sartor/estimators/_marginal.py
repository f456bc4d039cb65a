"""Marginal predictor learning (Blanchard, Lee and Scott 2011)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sartor.estimators._checks import new_features, one_of, training_features
from sartor.estimators._joint_kernel import Constant, JointKernel, joined
from sartor.estimators._margins import MarginClassifier, squeezed, unbiased_svm_dual, values_of
from sartor.estimators._side import TakesTasks, as_in_fit, task_codes
from sartor.kernels import Gaussian
from sartor.kernels._centering import center_points, find_kernel_origin
from sartor.kernels._kernel import checked_kernel
from sartor.kernels._points import number

_ROUNDING = 1e-13  # in a squared MMD, relative to the squared norm of a mean embedding


def _members(codes: np.ndarray) -> list[np.ndarray]:
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def _coordinates(gram: np.ndarray) -> np.ndarray:
    """Points whose distances are those of the vectors that have this Gram matrix."""
    values, vectors = np.linalg.eigh(gram - gram.mean(axis=0) - gram.mean(axis=1)[:, None] + gram.mean())
    kept = values > _ROUNDING * gram.trace()
    return vectors[:, kept] * np.sqrt(values[kept]) if kept.any() else np.zeros((len(gram), 1))


@dataclass(eq=False, repr=False, kw_only=True)
class MarginalPredictorSVC(TakesTasks, MarginClassifier):
    """Classifies the rows of a new task from their features and from how that task's rows are distributed.

    It is an SVM with the kernel exp(−MMD²(P, P') / (2 task_bandwidth²)) k(x, x'), in which all tasks weigh the same.
    In `predict`, the rows that share a label in `tasks` are one sample P, whether or not `fit` saw that label.

    Args:
        C: the mean weight of a row's hinge loss.
        kernel: k; Gaussian by default.
        embedding_kernel: that of the MMD; Gaussian by default.
        task_bandwidth: by default the median MMD between the training tasks.
        fit_intercept: adds 1 to k.
    """

    C: float = 1.0
    kernel: Any = None
    embedding_kernel: Any = None
    task_bandwidth: float | None = None
    fit_intercept: bool = True
    tol: float = 1e-6

    def fit(self, X: Any, y: Any, tasks: Any = None) -> MarginalPredictorSVC:
        X = training_features(self, X)
        columns, C = self._signs(y, X.shape[0]), number("C", self.C)
        self.tasks_, self._codes = task_codes(tasks, X.shape[0])
        width = None if self.task_bandwidth is None else number("task_bandwidth", self.task_bandwidth)
        constant = Constant(float(one_of("fit_intercept", self.fit_intercept, (True, False))))
        self.kernel_ = (checked_kernel(self.kernel, self._column_names) or Gaussian()).fitted(X) + constant
        embedding_kernel = checked_kernel(self.embedding_kernel, self._column_names, "embedding_kernel")
        self.embedding_kernel_ = (embedding_kernel or Gaussian()).fitted(X)
        self._origin = find_kernel_origin(X, self.embedding_kernel_)  # the MMD is invariant to it
        self._points = self._center(X).copy()

        gram = np.array([self._overlaps(self._points[rows]) for rows in _members(self._codes)])
        self._norms, places = gram.diagonal().copy(), _coordinates(gram)
        on_tasks: Any = Gaussian(bandwidth=width).fitted(places)
        self.task_bandwidth_ = on_tasks.bandwidth
        K = JointKernel(self.kernel_, on_tasks, X.shape[1]).matrix(joined(X, places[self._codes]))
        sizes = np.bincount(self._codes)
        data = {"K": K, "C": C * sizes.mean() / sizes[self._codes]}
        self._keep_support(X, values_of(self._solve_each(self._solver(unbiased_svm_dual), data, columns), "dual_coef"))
        if self.tasks_ is None:
            del self._points  # only the comparison of tasks reads all the rows
        return self

    def _center(self, X: Any) -> Any:
        return center_points(self.embedding_kernel_, X, self._origin)

    def _overlaps(self, sample: Any) -> np.ndarray:
        """The inner products of a sample's mean embedding with those of the training tasks."""
        means = self.embedding_kernel_.matrix(self._points, sample).mean(axis=1)
        return np.bincount(self._codes, means) / np.bincount(self._codes)

    def _likeness(self, sample: Any) -> np.ndarray:
        """The kernel between a sample and each training task."""
        if self.tasks_ is None:
            return np.ones(1)
        sample = self._center(sample)
        squares = self.embedding_kernel_.matrix(sample).mean() - 2 * self._overlaps(sample) + self._norms
        return np.exp(-np.where(squares > _ROUNDING * self._norms, squares, 0) / (2 * self.task_bandwidth_**2))

    def decision_function(self, X: Any, tasks: Any = None) -> np.ndarray:
        X = new_features(self, X)
        as_in_fit(tasks, self.tasks_ is not None, "tasks")
        scores = np.empty((X.shape[0], len(self.dual_coef_)))
        for rows in _members(task_codes(tasks, X.shape[0])[1]):
            weights = self.dual_coef_ * self._likeness(X[rows])[self._codes[self.support_]]
            scores[rows] = self.kernel_.matrix(X[rows], self.support_vectors_) @ weights.T
        return squeezed(scores)

    def predict(self, X: Any, tasks: Any = None) -> np.ndarray:
        return self._winners(self.decision_function(X, tasks))
