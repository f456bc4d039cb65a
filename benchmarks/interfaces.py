"""sartor's ways to solve a learning problem in Python. Each gives a function from a tolerance to an `Answer`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import sartor as sr
from problems import CLASSES, GROUP, QUANTILE, Learning
from sartor import estimators
from sartor.kernels import Gaussian


class Answer(NamedTuple):
    w: np.ndarray
    result: Any


type Solve = Callable[[float], Answer]
LOSSES = {
    "squared": lambda z, y: sr.square(z - y) / 2,
    "huber": lambda z, y: sr.huber(z - y, 1) / 2,
    "quantile": lambda z, y: sr.maximum(QUANTILE * (y - z), (QUANTILE - 1) * (y - z)),
    "logistic": lambda z, y: sr.logistic(-sr.multiply(y, z)),
    "hinge": lambda z, y: sr.pos(1 - sr.multiply(y, z)),
    "squared hinge": lambda z, y: sr.square(sr.pos(1 - sr.multiply(y, z))),
    "softmax": lambda z, y: sr.log_sum_exp(z, axis=1) - sr.sum(sr.multiply(y, z), axis=1),
}


def inputs(p: Learning) -> dict[str, Any]:
    strengths = {name: value for name, value in {"l1": p.l1, "l2": p.l2}.items() if value}
    return {"X": p.X, "y": np.eye(CLASSES)[p.y] if p.loss == "softmax" else p.y, **strengths}


def declare(p: Learning, X: Any, y: Any, l1: Any = None, l2: Any = None) -> sr.Problem:
    """The model of `p`, on arrays or on parameters."""
    w = sr.Variable((X.shape[1], *y.shape[1:]), name="w", nonneg=p.penalty == "nonnegative")
    objective = sr.mean(LOSSES[p.loss](X @ w, y))
    if p.penalty == "groups":
        objective += l1 * sr.sum(sr.norm(sr.reshape(w, (GROUP, w.size // GROUP), order="F"), 2, axis=0))
    elif p.l1:
        objective += l1 * sr.norm1(w)
    if p.l2:
        objective += l2 / 2 * sr.sum_squares(w)
    return sr.Problem(sr.Minimize(objective))


def solver_for(p: Learning) -> sr.Solver:
    columns = p.X.shape[1] if p.penalty == "groups" else "d"
    X, y = sr.Parameter(("n", columns), name="X"), sr.Parameter(("n", "k") if p.loss == "softmax" else "n", name="y")
    return declare(p, X, y, sr.Parameter(nonneg=True, name="l1"), sr.Parameter(nonneg=True, name="l2")).compile()


def by_solve(p: Learning) -> Solve:
    def linear(tol: float) -> Answer:
        problem = declare(p, **inputs(p))
        problem.solve(tol=tol)
        return Answer(problem.result["w"], problem.result)

    def kernel(tol: float) -> Answer:
        alpha = sr.Variable(len(p.y), bounds=(0, p.cost))
        dual = sr.quad_form(sr.multiply(p.y, alpha), Gaussian(gamma=p.gamma).matrix(p.X)) / 2 - sr.sum(alpha)
        problem = sr.Problem(sr.Minimize(dual), [p.y @ alpha == 0])
        problem.solve(tol=tol)
        return Answer(p.y * alpha.value, problem.result)

    return kernel if p.loss == "kernel" else linear


def by_compiled(p: Learning) -> Solve:
    solver = solver_for(p)
    return lambda tol: Answer((result := solver.solve(inputs(p), tol=tol))["w"], result)


def coefficients(p: Learning, fitted: Any) -> np.ndarray:
    """Those of a fitted estimator, ours or a peer's, as `Learning.value` takes them."""
    if p.loss != "kernel":
        return np.squeeze(fitted.coef_.T)
    signed = np.zeros(len(p.y))
    signed[fitted.support_] = np.ones(1) @ fitted.dual_coef_
    return signed


def _estimator(p: Learning, tol: float) -> Any:
    if p.loss == "kernel":
        return estimators.SVC(C=p.cost, gamma=p.gamma, tol=tol)
    common = {"tol": tol, "fit_intercept": False}
    if p.penalty == "groups":
        return estimators.GroupLasso(GROUP, p.l1, **common)
    if p.loss == "squared" and not p.l1:
        return estimators.Ridge(p.l2 * len(p.y), positive=p.penalty == "nonnegative", **common)
    common["l1_ratio"] = p.l1 / (p.l1 + p.l2)
    if p.loss == "squared":
        return estimators.ElasticNet(p.l1 + p.l2, **common)
    if p.loss == "quantile":
        return estimators.QuantileRegressor(quantile=QUANTILE, alpha=p.l1 + p.l2, **common)
    if p.loss in ("logistic", "softmax"):
        return estimators.LogisticRegression(C=p.cost, **common)
    return estimators.LinearSVC(loss=p.loss.replace(" ", "_"), C=p.cost, **common)


def by_estimator(p: Learning) -> Solve:
    return lambda tol: Answer(coefficients(p, fitted := _estimator(p, tol).fit(p.X, p.y)), fitted.result_)


INTERFACES = {"solve": by_solve, "compiled": by_compiled, "estimator": by_estimator}
