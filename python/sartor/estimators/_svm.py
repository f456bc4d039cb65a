"""Support vector machines, through the one dual that all three share or, for a linear kernel, its primal."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import OutlierMixin, RegressorMixin

import sartor as sr
from sartor.estimators._base import declared
from sartor.estimators._checks import sample_weights, share, targets
from sartor.estimators._kernel_base import KernelEstimator
from sartor.estimators._linear_kernel import should_solve_primal
from sartor.estimators._row_blocks import product
from sartor.kernels import Linear
from sartor.kernels._centering import compute_origin_term, find_kernel_origin, find_origin, subtract_origin
from sartor.kernels._points import number

_MULTIPLIER_ROUNDING = 1e-9  # relative to the largest; smaller multipliers of the primal mark no support vector
# Relative errors of a score, which differ between batches of rows.
_EXPANSION_ROUNDING = 1e-11  # of a sum of kernel entries, each accurate to about 1e-12
_PRODUCT_ROUNDING = 16 * np.finfo(float).eps  # of a product with `coef_`
_BOUND_TOLERANCE = 1e-4  # the relative distance within which a dual coefficient counts as at its bound


def svm_dual(tube: bool) -> sr.Problem:
    """The intercept is the multiplier of the first constraint."""
    K, total = sr.Parameter(("n", "n"), name="K"), sr.Parameter(name="total")
    y, lower, upper = (sr.Parameter("n", name=name) for name in ("y", "lower", "upper"))
    dual_coef = sr.Variable("n", name="dual_coef")
    objective = sr.quad_form(dual_coef, K) / 2 - y @ dual_coef
    if tube:
        objective += sr.Parameter(name="epsilon", nonneg=True) * sr.norm1(dual_coef)
    return sr.Problem(sr.Minimize(objective), [sr.sum(dual_coef) - total == 0, dual_coef >= lower, dual_coef <= upper])


def svm_primal() -> sr.Problem:
    """The primal of `svm_dual` for K = X Xᵀ. The dual coefficients are minus the constraint's multipliers."""
    X = sr.Parameter(("n", "d"), name="X")
    y = sr.Parameter("n", name="y")
    cost_above = sr.Parameter("n", name="cost_above", nonneg=True)
    cost_below = sr.Parameter("n", name="cost_below", nonneg=True)
    epsilon = sr.Parameter(name="epsilon", nonneg=True)
    coef = sr.Variable("d", name="coef")
    intercept = sr.Variable(name="intercept")
    scores = sr.Variable("n", name="scores")
    loss = cost_below @ sr.pos(y - scores - epsilon) + cost_above @ sr.pos(scores - y - epsilon)
    objective = sr.sum_squares(coef) / 2 + loss + sr.Parameter(name="total") * intercept
    return sr.Problem(sr.Minimize(objective), [X @ coef + intercept == scores])


class Machine(NamedTuple):
    rows: np.ndarray  # of the support vectors, in the training set
    dual_coef: np.ndarray
    intercept: float
    result: sr.Result
    coef: np.ndarray | None = None  # under a linear kernel


def _middle_intercept(data: dict[str, Any], dual_coef: np.ndarray, compute_scores: Callable[[], Any]) -> float | None:
    """If every coefficient is at a corner, a range of intercepts is optimal. LIBSVM takes its middle."""
    sizes, lower, upper = np.abs(dual_coef), data["lower"], data["upper"]
    slack = _BOUND_TOLERANCE * np.minimum(upper - lower, sizes.max())
    can_rise, can_fall = upper - dual_coef > slack, dual_coef - lower > slack
    if np.count_nonzero(can_rise & can_fall & (sizes > slack)):
        return None
    residuals, tube = data["y"] - compute_scores(), data.get("epsilon", 0)
    floors = (residuals - np.where(dual_coef >= -slack, tube, -tube))[can_rise]
    ceilings = (residuals + np.where(dual_coef <= slack, tube, -tube))[can_fall]
    return float(np.mean([pick(side) for pick, side in ((np.max, floors), (np.min, ceilings)) if len(side)]))


@dataclass(eq=False, repr=False, kw_only=True)
class SupportVectors(KernelEstimator):
    """`shrinking` and `cache_size` steer LIBSVM, and are ignored."""

    shrinking: bool = True
    cache_size: float = 200

    _row_variable = "scores"

    def _weights(self, sample_weight: Any, rows: int) -> np.ndarray:
        weights = sample_weights(sample_weight, rows)
        return np.ones(rows) if weights is None else weights

    def _choose_formulation(self, X: Any, ridge: float) -> None:
        """Set the origin, and whether to solve the primal. `ridge` is the targets' scale over the largest cost."""
        self._origin = find_kernel_origin(X, self._kernel)
        is_linear = isinstance(self._kernel, Linear)
        self._is_primal = is_linear and should_solve_primal(subtract_origin(X, self._origin), ridge)

    def _machine(self, X: Any, rows: np.ndarray, data: dict[str, Any], **options: Any) -> Machine:
        """Solves the problem on those rows. `data` has all the dual's parameters but the matrix."""
        data = {"total": 0.0, **data}
        options = self._options() | options
        if isinstance(self._kernel, Linear):
            return self._solve_linear(X, rows, data, options)
        machine = self._solve_dual(self._gram(X, rows), rows, data, options)
        if self._origin is None:
            return machine
        origin_term = compute_origin_term(self._kernel, X[machine.rows], machine.dual_coef, self._origin)
        return machine._replace(intercept=machine.intercept - origin_term)

    def _solve_linear(self, X: Any, rows: np.ndarray, data: dict[str, Any], options: dict[str, Any]) -> Machine:
        """Solve on the centred points. With w = v + total × origin, the problem in v has the same form."""
        points = subtract_origin(X if len(rows) == X.shape[0] else X[rows], self._origin)
        origin = np.zeros(X.shape[1]) if self._origin is None else self._origin
        if data["total"]:
            data = data | {"y": data["y"] - data["total"] * product(points, origin)}
        if self._is_primal:
            machine = self._solve_primal(points, rows, data, options)
            coef = machine.result["coef"]
        else:
            machine = self._solve_dual(Linear().matrix(points), rows, data, options)
            coef = product(points.T, machine.result["dual_coef"])
        coef = coef + data["total"] * origin
        return machine._replace(coef=coef, intercept=machine.intercept - origin @ coef)

    def _solve_dual(self, K: Any, rows: np.ndarray, data: dict[str, Any], options: dict[str, Any]) -> Machine:
        result = self._solver(svm_dual, "epsilon" in data).solve(data | {"K": K}, **options)
        dual_coef = result["dual_coef"]
        if (intercept := _middle_intercept(data, dual_coef, lambda: K @ dual_coef)) is None:
            intercept = float(result.dual(declared(svm_dual, "epsilon" in data).constraints[0]))
        support = dual_coef.nonzero()
        return Machine(rows[support], dual_coef[support], intercept, result)

    def _solve_primal(self, points: Any, rows: np.ndarray, data: dict[str, Any], options: dict[str, Any]) -> Machine:
        costs = {"cost_above": -data["lower"], "cost_below": data["upper"]}
        parameters = {"X": points, "y": data["y"], "total": data["total"], "epsilon": data.get("epsilon", 0.0)}
        result = self._solver(svm_primal).solve(parameters | costs, **options)
        dual_coef = np.clip(-result.dual(declared(svm_primal).constraints[0]), data["lower"], data["upper"])
        dual_coef[np.abs(dual_coef) <= _MULTIPLIER_ROUNDING * np.abs(dual_coef).max()] = 0
        if (intercept := _middle_intercept(data, dual_coef, lambda: product(points, result["coef"]))) is None:
            intercept = float(result["intercept"])
        support = dual_coef.nonzero()
        return Machine(rows[support], dual_coef[support], intercept, result)

    def _store(self, X: Any, support: np.ndarray, machines: list[Machine]) -> None:
        results = [machine.result for machine in machines]
        self.result_ = results if len(results) > 1 else results[0]
        self.support_, self.shape_fit_ = support, X.shape
        self.support_vectors_ = np.empty((0, 0)) if self._is_precomputed else X[support]
        self.intercept_ = np.array([machine.intercept for machine in machines])
        coefs = [machine.coef for machine in machines if machine.coef is not None]
        self._coef = np.column_stack(coefs) if coefs else None
        self.fit_status_ = int(any(result.status != sr.OPTIMAL for result in results))

    def _fit_one(self, X: Any, rows: np.ndarray, data: dict[str, Any]) -> None:
        machine = self._machine(X, rows, data, start=self._starts(1)[0])
        self._store(X, machine.rows, [machine])
        self.dual_coef_, self.n_support_ = machine.dual_coef[None], np.array([len(machine.rows)])
        self.n_iter_: Any = machine.result.iterations

    def _columns(self) -> np.ndarray:
        """The support vectors' coefficients, with a column for each machine."""
        return self.dual_coef_.T

    def _scores(self, X: Any) -> np.ndarray:
        return self._compute_unbiased_scores(self._new_points(X)) + self.intercept_

    def _compute_unbiased_scores(self, points: Any) -> np.ndarray:
        """Return the scores without the intercept, with a column for each machine."""
        if self._coef is not None:
            return product(points, self._coef)
        return self._expansion(points, self.support_vectors_, self.support_, self._columns())

    @property
    def coef_(self) -> np.ndarray:
        if not isinstance(self._kernel, Linear):
            raise AttributeError("coef_ exists only with a linear kernel")
        return (self.support_vectors_.T @ self._columns() if self._coef is None else self._coef).T


@dataclass(eq=False, repr=False, kw_only=True)
class SVR(RegressorMixin, SupportVectors):
    """C Σ max(|y − f(x) − b| − epsilon, 0) + ‖f‖² / 2, in the kernel's space."""

    C: float = 1.0
    epsilon: float = 0.1

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> SVR:
        X = self._training_points(X)
        y, caps = targets(y, X.shape[0]), number("C", self.C) * self._weights(sample_weight, X.shape[0])
        rows, tube = np.flatnonzero(caps), number("epsilon", self.epsilon, zero=True)
        y_origin = find_origin(y[rows, None])
        y = subtract_origin(y[rows], y_origin)
        self._choose_formulation(X, min(np.ptp(y) or 1, 1) / caps.max())
        self._fit_one(X, rows, {"y": y, "lower": -caps[rows], "upper": caps[rows], "epsilon": tube})
        if y_origin is not None:
            self.intercept_ = self.intercept_ + y_origin
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)[:, 0]


@dataclass(eq=False, repr=False, kw_only=True)
class OneClassSVM(OutlierMixin, SupportVectors):
    """Separates the points from the origin in the kernel's space, leaving a share of at most `nu` outside."""

    nu: float = 0.5

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> OneClassSVM:
        X = self._training_points(X)
        caps, nu = self._weights(sample_weight, X.shape[0]), number("nu", share("nu", self.nu))
        rows = np.flatnonzero(caps)
        zeros = np.zeros(len(rows))
        self._choose_formulation(X, 1 / caps.max())
        if not isinstance(self._kernel, Linear):
            self._origin = None  # the coefficients do not sum to zero, which only the linear kernel corrects for
        self._fit_one(X, rows, {"y": zeros, "lower": zeros, "upper": caps[rows], "total": nu * caps.sum()})
        self.offset_ = np.array([self._compute_offset(X, caps, nu)])
        self.intercept_ = -self.offset_
        return self

    def _compute_offset(self, X: Any, weights: np.ndarray, nu: float) -> float:
        """Return the solver's offset, lowered so that the rows on the boundary are inliers despite the tolerance."""
        scores = self._compute_unbiased_scores(X)[:, 0]
        dual_coef = np.zeros(len(scores))
        dual_coef[self.support_] = self.dual_coef_[0]
        is_inlier = dual_coef < (1 - _BOUND_TOLERANCE) * weights
        offset = scores[is_inlier].min(initial=-self.intercept_[0])
        if nu < 1 and weights @ (scores < offset) > nu * weights.sum():  # only after an inaccurate solve
            offset = np.quantile(scores, nu, weights=weights, method="inverted_cdf")
        return offset - abs(offset) * (_EXPANSION_ROUNDING if self._coef is None else _PRODUCT_ROUNDING)

    def decision_function(self, X: Any) -> np.ndarray:
        return self._scores(X)[:, 0]

    def score_samples(self, X: Any) -> np.ndarray:
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> np.ndarray:
        return np.where(self.decision_function(X) >= 0, 1, -1)
