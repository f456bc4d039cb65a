"""A path mixes the models at its two ends where it can. Each of its points must be that of a solve on its own."""

import numpy as np
import pytest

import sartor as sr

rng = np.random.default_rng(0)
X, y, costs = rng.standard_normal((40, 12)), rng.choice([-1.0, 1.0], 40), rng.uniform(0, 1, 12)

MODELS = {
    "l1": lambda w, t: (sr.sum_squares(X @ w - y) + t * sr.norm1(w), []),
    "l1 against l2": lambda w, t: (sr.sum_squares(X @ w - y) + t * sr.norm1(w) + sr.sum_squares(w), [w <= 0.2]),
    "weights with zeros": lambda w, t: (sr.sum_squares(X @ w - y) + t * (costs > 0.5) @ sr.abs(w), []),
    "two corners": lambda w, t: (sr.sum_squares(X @ w - y) + t * sr.norm1(w) + sr.norm1(w - 0.1), []),
    "the loss": lambda w, t: (t * sr.sum(sr.logistic(-sr.multiply(y, X @ w))) + sr.norm1(w), [sr.sum(w) == 0]),
    "a hinge": lambda w, t: (t * sr.sum(sr.pos(1 - sr.multiply(y, X @ w))) + sr.sum_squares(w), []),
    "two losses": lambda w, t: (t * sr.norm1(X @ w - y) + sr.sum_squares(X @ w - y), []),
    "linear costs": lambda w, t: (sr.sum_squares(X @ w - y) + t * (costs @ w + sr.sum(X @ w) + 3), [w >= -1]),
    "groups": lambda w, t: (sr.sum_squares(X @ w - y) + t * (sr.norm2(w[:6]) + sr.norm2(w[6:])), []),
    "a corner that turns": lambda w, t: (sr.sum_squares(X @ w - y) + t * sr.sum(sr.pos(w)) + sr.sum(sr.neg(w)), []),
    "a shifted ridge": lambda w, t: (sr.norm1(X @ w - y) + t * sr.sum_squares(w - 1) + sr.sum_squares(w + costs), []),
    "squared": lambda w, t: (sr.sum_squares(X @ w - y) + t * t * sr.norm1(w), []),
    "inverse": lambda w, t: (sr.sum_squares(X @ w - y) / t + sr.norm1(w), []),
    "a bound": lambda w, t: (sr.sum_squares(X @ w - y), [w <= t / 100]),
    "a radius": lambda w, t: (sr.sum_squares(X @ w - y), [sr.norm1(w) <= t]),
}


@pytest.mark.parametrize("name", MODELS)
def test_each_point_is_that_of_a_solve(name):
    t = sr.Parameter(pos=True, name="t")
    cost, constraints = MODELS[name](sr.Variable(12), t)
    problem, values = sr.Problem(sr.Minimize(cost), constraints), [30, 1e-3, 4, 1, 0.2, 1]
    solver = problem.compile()
    for value, result in zip(values, solver.path({}, "t", values, tol=1e-8), strict=True):
        alone = solver.solve({"t": value}, tol=1e-8)
        assert result.status == alone.status == "optimal"
        assert result.value == pytest.approx(alone.value, rel=1e-7)
