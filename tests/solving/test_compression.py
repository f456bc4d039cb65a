"""Tall sums of squares, which are solved on their triangular factor."""

import cvxpy
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import nnls
from sklearn import linear_model
from sklearn.model_selection import KFold, ShuffleSplit

import sartor as sr
from sartor import estimators
from sartor.estimators import _cv

ROWS, COLUMNS = 4000, 12


def draw(seed, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((ROWS, COLUMNS)) + rng.standard_normal((ROWS, 1))
    return X, X @ rng.standard_normal(COLUMNS) + noise * rng.standard_normal(ROWS), rng


def assert_certifies(problem, optimum):
    assert "compressed" in problem.explain()
    problem.solve()
    assert problem.status == "optimal"
    assert problem.value == pytest.approx(optimum, rel=1e-6)
    assert problem.value == pytest.approx(problem.objective.value, rel=1e-7)
    assert optimum * (1 - 2e-6) <= problem.result.bound <= optimum * (1 + 1e-8)


SPOILERS = {
    "plain": lambda X, y: (X, y),
    "uncentred": lambda X, y: (X + 1e4, y + 100),
    "nearly equal columns": lambda X, y: (np.column_stack([X, X[:, :3] + 1e-6 * X[::-1, :3]]), y),
    "equal and empty columns": lambda X, y: (np.column_stack([X, X[:, :3], 0 * y]), y),
    "nearly a perfect fit": lambda X, y: (X, X.sum(axis=1) + 1e-5 * y[::-1]),
    "scales far apart": lambda X, y: (X * np.geomspace(1e-8, 1e8, COLUMNS), y),
}


@pytest.mark.parametrize("stored", [np.asarray, np.asfortranarray, sp.csr_matrix])
@pytest.mark.parametrize("spoil", SPOILERS)
def test_weighted_ridge_regression_keeps_its_digits(spoil, stored):
    X, y, rng = draw(0)
    X, y = SPOILERS[spoil](X, y)
    weights, spread = rng.integers(0, 3, ROWS), X.std(axis=0) + (X.std(axis=0) == 0)
    centred = np.sqrt(weights)[:, None] * (X - np.average(X, 0, weights)) / spread
    stacked = np.vstack([centred, 0.1 * np.eye(X.shape[1])])
    target = np.append(np.sqrt(weights) * (y - np.average(y, 0, weights)), np.zeros(X.shape[1]))
    optimum = np.sum((stacked @ np.linalg.lstsq(stacked, target, rcond=None)[0] - target) ** 2)
    w, b = sr.Variable(X.shape[1]), sr.Variable()
    cost = weights @ sr.square(stored(X) @ w + b - y) + 0.01 * spread**2 @ sr.square(w)
    assert_certifies(sr.Problem(sr.Minimize(cost)), optimum)


@pytest.mark.parametrize("seed", range(3))
def test_nonnegative_least_squares_agrees_with_scipy(seed):
    X, y, _ = draw(seed)
    w = sr.Variable(COLUMNS, nonneg=True)
    assert_certifies(sr.Problem(sr.Minimize(sr.sum_squares(X @ w - y))), nnls(X, y)[1] ** 2)


def test_constraints_keep_their_multipliers():
    X, y, rng = draw(3)
    G = rng.standard_normal((5, COLUMNS))

    def declare(cp):
        w = cp.Variable(COLUMNS)
        cost = cp.sum_squares(X @ w - y) / ROWS + 0.1 * cp.norm2(w[:6]) + cp.sum(X @ w) / ROWS
        return cp.Problem(cp.Minimize(cost), [cp.sum(w) == 1, G @ w <= 0.1])

    ours, theirs = declare(sr), declare(cvxpy)
    assert_certifies(ours, theirs.solve(solver="CLARABEL"))
    ours.solve(tol=1e-9)
    for own, other in zip(ours.constraints, theirs.constraints, strict=True):
        np.testing.assert_allclose(own.dual_value, other.dual_value, atol=1e-3)


def test_contradictions_and_rays_are_still_found():
    X, y, _ = draw(4)
    w = sr.Variable(COLUMNS + 1)
    squares = sr.sum_squares(np.column_stack([X, X[:, 0]]) @ w - y)
    falling, blocked = sr.Problem(sr.Minimize(squares + w[0] - w[-1])), [sr.sum(w) >= 1, w <= 0]
    assert falling.solve() == -np.inf
    assert sr.Problem(sr.Minimize(squares), blocked).solve() == np.inf


@pytest.mark.parametrize("weighs", ["the penalty", "the loss", "some rows"])
def test_a_path_has_each_closed_form(weighs):
    X, y, _ = draw(5)
    w, t, half = sr.Variable(COLUMNS, name="w"), sr.Parameter(nonneg=True, name="t"), ROWS // 2
    factors = {"the penalty": lambda t: (1, 1, t), "the loss": lambda t: (t, t, 1), "some rows": lambda t: (t, 1, 1)}
    parts = sr.sum_squares(X[:half] @ w - y[:half]), sr.sum_squares(X[half:] @ w - y[half:]), sr.sum_squares(w)
    cost = sum(factor * part for factor, part in zip(factors[weighs](t), parts, strict=True))
    values = np.geomspace(1e4, 1e-4, 9)
    for value, result in zip(values, sr.Problem(sr.Minimize(cost)).compile().path({}, "t", values), strict=True):
        *by_half, ridge = factors[weighs](value)
        weights = np.repeat(by_half, half)
        best = np.linalg.solve(X.T * weights @ X + ridge * np.eye(COLUMNS), X.T @ (weights * y))
        optimum = weights @ (X @ best - y) ** 2 + ridge * best @ best
        assert result.bound <= optimum * (1 + 1e-10)
        assert result.value == pytest.approx(optimum, rel=1e-6)


def draw_offset_data(seed, target_count=1):
    """Data on a binary grid, and the same with offsets of several sizes in its columns and targets."""
    rng = np.random.default_rng(seed)
    X = np.round(256 * rng.standard_normal((ROWS, COLUMNS))) / 256
    Y = np.round(256 * (X[:, :4] @ rng.standard_normal((4, target_count)) + rng.standard_normal((ROWS, 1)))) / 256
    offsets = np.r_[2.0**31, 1.7e12, 40, np.zeros(COLUMNS - 3)]
    return X, Y, X + offsets, Y + 1.7e9


@pytest.mark.parametrize("stored", [np.asarray, np.asfortranarray, sp.csr_array])
@pytest.mark.parametrize(("name", "target_count"), [("Lasso", 1), ("Lasso", 3), ("MultiTaskLasso", 3)])
def test_a_path_on_offset_data_keeps_nothing_of_the_row_count(name, target_count, stored):
    X, Y, shifted_X, shifted_Y = draw_offset_data(6, target_count)
    weights = np.arange(ROWS) % 3
    estimator = getattr(estimators, name)
    path = estimators.fit_path(estimator(), stored(shifted_X), shifted_Y, 6, sample_weight=weights)
    for alpha, coef, intercept, results in zip(path.values, path.coefs, path.intercepts, path.results, strict=True):
        expected = estimator(alpha, tol=1e-10).fit(X, Y, weights)
        np.testing.assert_allclose(coef, np.atleast_2d(expected.coef_), atol=1e-3)
        np.testing.assert_allclose(
            shifted_X[:9] @ coef.T + intercept - 1.7e9, expected.predict(X[:9]).reshape(9, -1), atol=1e-2
        )
        for result, reference in zip(results, np.atleast_1d(expected.result_), strict=True):
            assert result.status == "optimal"
            assert result.bound <= reference.value * (1 + 1e-9)
            assert result.value == pytest.approx(reference.value, rel=2e-6)
            assert len(result._start[1]) < ROWS / 10


def test_a_path_from_no_penalty_has_the_multipliers_of_single_solves():
    X, y, _ = draw(7)
    w, lam = sr.Variable(COLUMNS), sr.Parameter(nonneg=True, name="lam")
    constraints = [sr.sum(w) == 1, w <= 0.5]
    cost = (sr.sum_squares(X @ w + sr.Variable() - y) + sr.sum(X @ w)) / ROWS + lam * sr.square(sr.norm1(w))
    solver = sr.Problem(sr.Minimize(cost), constraints).compile()
    values = [0, 0.01, 0.1]
    for value, result in zip(values, solver.path({}, "lam", values), strict=True):
        expected = solver.solve({"lam": value})
        assert len(result._start[1]) < ROWS / 10
        assert result.value == pytest.approx(expected.value, rel=2e-6)
        for constraint in constraints:
            np.testing.assert_allclose(result.dual(constraint), expected.dual(constraint), atol=1e-2)


@pytest.mark.parametrize(
    "splitter", [KFold(4), KFold(4, shuffle=True, random_state=0), ShuffleSplit(3, random_state=0)]
)
def test_folds_share_their_gram_matrices(splitter, monkeypatch):
    created, create = [], _cv.create_fold_grams
    monkeypatch.setattr(_cv, "create_fold_grams", lambda *arguments: created.append(create(*arguments)) or created[-1])
    X, Y, shifted_X, shifted_Y = draw_offset_data(8)
    weights = 1 + np.arange(ROWS) % 3 / 7
    arguments = {"alphas": [0.5, 0.1, 0.01], "l1_ratio": [0.5, 1], "cv": splitter}
    expected = linear_model.ElasticNetCV(**arguments, tol=1e-10).fit(X, Y[:, 0], weights)
    for features, targets in ((X, Y), (shifted_X, shifted_Y)):
        fitted = estimators.ElasticNetCV(**arguments).fit(features, targets[:, 0], weights)
        np.testing.assert_allclose(fitted.mse_path_, expected.mse_path_, rtol=1e-3)
    if isinstance(splitter, KFold):
        assert created[0].computed_row_count == ROWS
