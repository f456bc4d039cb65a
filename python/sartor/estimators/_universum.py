"""The Universum SVM (Weston, Collobert, Sinz, Bottou and Vapnik 2006; Sinz, Chapelle, Agarwal and Schölkopf 2008)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

import sartor as sr
from sartor._validation import align_columns
from sartor.estimators._base import declared
from sartor.estimators._checks import new_features, one_of, require_defaults, training_features
from sartor.estimators._margins import SUPPORT_ATTRIBUTES, TwoClasses
from sartor.kernels._centering import center_points, compute_origin_term, evaluate_expansion, find_kernel_origin
from sartor.kernels._kernel import checked_kernel
from sartor.kernels._points import as_matrix, as_points, matching, number, stacked


def _rows() -> tuple[Any, Any]:
    """Each row's label, which is 0 in the Universum, and the weight of its loss."""
    return sr.Parameter("n", name="y"), sr.Parameter("n", name="C", nonneg=True)


def universum_primal(loss: str) -> sr.Problem:
    X, (y, C) = sr.Parameter(("n", "d"), name="X"), _rows()
    w, b = sr.Variable("d", name="coef"), sr.Variable(name="intercept")
    f = X @ w + b
    if loss == "squared":
        losses = sr.square(f - y) / 2
    else:
        unlabelled = sr.pos(1 - sr.abs(y))
        outside = sr.multiply(unlabelled, sr.abs(f) - sr.Parameter(name="epsilon", nonneg=True))
        losses = sr.pos(sr.abs(y) - sr.multiply(y, f)) + sr.pos(outside)
    return sr.Problem(sr.Minimize(sr.sum_squares(w) / 2 + C @ losses))


def universum_dual(loss: str) -> sr.Problem:
    K, (y, C), a = sr.Parameter(("n", "n"), name="K"), _rows(), sr.Variable("n", name="dual_coef")
    gain = y @ a - sr.quad_form(a, sr.psd_wrap(K)) / 2
    if loss == "squared":
        return sr.Problem(sr.Maximize(gain - sr.inv_pos(C) @ sr.square(a) / 2), [sr.sum(a) == 0])
    tube = sr.Parameter(name="epsilon", nonneg=True) * (sr.pos(1 - sr.abs(y)) @ sr.abs(a))
    box = [a >= sr.multiply(C, sr.pos(y) - 1), a <= sr.multiply(C, 1 - sr.neg(y))]
    return sr.Problem(sr.Maximize(gain - tube), [sr.sum(a) == 0, *box])


@dataclass(eq=False, repr=False, kw_only=True)
class UniversumSVC(TwoClasses):
    """An SVM that keeps its boundary near the Universum: points u of the same domain that are in neither class.

    It minimises ‖w‖² / 2 + C Σ hinge + C_universum Σ max(|f(u)| − epsilon, 0). With `loss="squared"` the two losses
    are (f(x) − y)² / 2 and f(u)² / 2. Without a Universum it is the plain SVM.

    Args:
        kernel: from `sartor.kernels`, or None for a linear model, which has `coef_`.
    """

    C: float = 1.0
    C_universum: float = 1.0
    epsilon: float = 0.05
    loss: str = "hinge"
    kernel: Any = None
    tol: float = 1e-6

    def fit(self, X: Any, y: Any, universum: Any = None) -> UniversumSVC:
        X = training_features(self, X)
        (y,), loss = self._signs(y, X.shape[0]), one_of("loss", self.loss, ("hinge", "squared"))
        C, weight = number("C", self.C), number("C_universum", self.C_universum, zero=True)
        kernel = checked_kernel(self.kernel, self._column_names)
        self.kernel_ = None if kernel is None else kernel.fitted(X)
        if universum is not None:
            universum = align_columns(universum, self._column_names, "universum", "X")
            matching(X, extra := as_matrix(as_points(universum, "universum")), ("X", "universum"))
            if weight > 0:
                X, y = stacked(X, extra), np.pad(y, (0, extra.shape[0]))
        data = {"y": y, "C": np.where(y == 0, weight, C)}
        if loss == "hinge":
            data["epsilon"] = number("epsilon", self.epsilon, zero=True)
        else:
            require_defaults(self, ("epsilon",), "loss is 'squared'")

        self._discard_attributes("coef_", *SUPPORT_ATTRIBUTES)
        if self.kernel_ is None:
            self.result_ = self._solver(universum_primal, loss).solve({"X": X, **data}, **self._options())
            self.coef_, self.intercept_ = self.result_["coef"][None], np.ravel(self.result_["intercept"])
            return self
        self._origin = find_kernel_origin(X, self.kernel_)
        data["K"] = self.kernel_.matrix(center_points(self.kernel_, X, self._origin))
        self.result_ = self._solver(universum_dual, loss).solve(data, **self._options())
        self._keep_support(X.tocsr() if sparse.issparse(X) else X, self.result_["dual_coef"][None])
        origin_term = compute_origin_term(self.kernel_, self.support_vectors_, self.dual_coef_[0], self._origin)
        self.intercept_ = np.ravel(self.result_.dual(declared(universum_dual, loss).constraints[0])) - origin_term
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        X = new_features(self, X)
        if self.kernel_ is None:
            return X @ self.coef_[0] + self.intercept_
        scores = evaluate_expansion(self.kernel_, X, self.support_vectors_, self.dual_coef_[0], self._origin)
        return scores + self.intercept_
