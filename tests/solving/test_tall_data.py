"""Data large enough for samples of rows, single-precision Hessians and factors that are kept along a path."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit

import sartor as sr


def newton_logistic(X, y, weights, ridge):
    """The optimum with an intercept, by plain Newton steps. The ridge is on the standardised coefficients."""
    spread = X.std(axis=0)
    A = y[:, None] * np.column_stack([(X - X.mean(axis=0)) / spread, np.ones(len(y))])
    penalty, v = np.append(np.full(len(spread), ridge), 0), np.zeros(A.shape[1])
    for _ in range(40):
        p = expit(-A @ v)
        v += np.linalg.solve(A.T * (weights * p * (1 - p)) @ A + np.diag(penalty), A.T @ (weights * p) - penalty * v)
    return weights @ np.logaddexp(0, -A @ v) + penalty @ v**2 / 2


def draw(rows, columns, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns)) + rng.standard_normal((rows, 1))
    return X, X @ rng.standard_normal(columns) / columns**0.5 + rng.standard_normal(rows), rng


def assert_certifies(problem, optimum):
    problem.solve()
    assert problem.status == "optimal"
    assert optimum * (1 - 1e-9) <= problem.value <= optimum * (1 + 1e-6)
    assert optimum * (1 - 2e-6) <= problem.result.bound <= optimum * (1 + 1e-9)


SPOILERS = {
    "plain": lambda X: X,
    "uncentred": lambda X: X + 3000,
    "nearly equal columns": lambda X: np.column_stack([X, X[:, :5] + 1e-4 * X[::-1, :5]]),
    "beyond the range of singles": lambda X: X * np.r_[1e25, 1e15, np.ones(X.shape[1] - 2)],
}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("spoil", SPOILERS)
def test_logistic_regression_keeps_its_digits(spoil, order):
    X, score, _ = draw(3000, 61, 0)
    X, y = np.asarray(SPOILERS[spoil](X), order=order), np.sign(score)
    w, b = sr.Variable(X.shape[1]), sr.Variable()
    cost = sr.sum(sr.logistic(-sr.multiply(y, X @ w + b))) + 1e-6 / 2 * X.var(axis=0) @ sr.square(w)
    assert_certifies(sr.Problem(sr.Minimize(cost)), newton_logistic(X, y, np.ones(len(y)), 1e-6))


@pytest.mark.parametrize("stored", [np.asarray, np.asfortranarray, sp.csr_matrix, sp.csc_matrix])
@pytest.mark.parametrize("rare", [False, True], ids=["balanced", "so few positives that a sample has none"])
def test_a_start_from_a_sample_leads_to_the_optimum_of_all_rows(stored, rare):
    X, score, rng = draw(50_000, 4, 1)
    order = np.argsort(score)
    X, y = X[order], np.where(np.arange(len(X)) >= (len(X) - 3 if rare else len(X) / 2), 1.0, -1.0)
    weights = rng.integers(0, 4, len(y)) + (y > 0)
    w, b = sr.Variable(4), sr.Variable()
    cost = weights @ sr.logistic(-sr.multiply(y, stored(X) @ w + b)) + 0.1 / 2 * X.var(axis=0) @ sr.square(w)
    assert_certifies(sr.Problem(sr.Minimize(cost)), newton_logistic(X, y, weights, 0.1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(20_001, 3), (4003, 23), (1301, 419), (517, 1203)])
def test_ridge_regression_has_its_closed_form_at_odd_sizes(shape, order, dtype):
    X, y, _ = draw(*shape, 2)
    X = np.asarray(X, dtype, order)
    exact = X.astype(float)
    best = np.linalg.solve(exact.T @ exact + np.eye(shape[1]), exact.T @ y)
    w = sr.Variable(shape[1])
    problem = sr.Problem(sr.Minimize(sr.sum_squares(X @ w - y) + sr.sum_squares(w)))
    assert_certifies(problem, np.sum((exact @ best - y) ** 2) + best @ best)


def test_a_lasso_path_meets_its_conditions_while_variables_come_and_go():
    X, y, _ = draw(150, 400, 3)
    X = np.column_stack([X, X[:, :30]])
    w, lam = sr.Variable(430, name="w"), sr.Parameter(nonneg=True, name="lam")
    solver = sr.Problem(sr.Minimize(sr.sum_squares(X @ w - y) / 2 + lam * sr.norm1(w))).compile()
    values = np.abs(X.T @ y).max() * np.geomspace(0.9, 1e-3, 60)
    path = solver.path({}, "lam", values, tol=1e-9)
    for value, result in zip(values, path, strict=True):
        pull = X.T @ (y - X @ result["w"]) / value
        assert np.abs(pull).max() <= 1 + 1e-6
        np.testing.assert_allclose(pull[result["w"] != 0], np.sign(result["w"][result["w"] != 0]), atol=1e-4)
    supports = np.array([result["w"] != 0 for result in path])
    assert (supports[:-1] & ~supports[1:]).sum() > 10


@pytest.mark.parametrize("ridge", [10, 1e-4])
@pytest.mark.parametrize("stored", [sp.csr_matrix, sp.csc_matrix])
def test_logistic_regression_on_sparse_rows_is_solved_in_the_dual(stored, ridge):
    rng = np.random.default_rng(4)
    X = sp.random(500, 400, 0.03, random_state=rng).toarray()
    y, weights = np.sort(np.sign(X @ rng.standard_normal(400) + 0.1)), rng.integers(0, 3, 500)
    w, b = sr.Variable(400), sr.Variable()
    cost = weights @ sr.logistic(-sr.multiply(y, stored(X) @ w + b)) + ridge / 2 * X.var(axis=0) @ sr.square(w)
    problem = sr.Problem(sr.Minimize(cost))
    assert_certifies(problem, newton_logistic(X, y, weights, ridge))
    assert problem.result.method.startswith("working set of rows")


def test_very_tall_data_is_solved_in_tiles_unless_the_model_or_the_data_forbids():
    X, score, _ = draw(400_000, 2, 5)
    y, w, b = np.sign(score), sr.Variable(2), sr.Variable()
    cost = sr.sum(sr.logistic(-sr.multiply(y, X @ w + b))) + 0.1 / 2 * X.var(axis=0) @ sr.square(w)
    problem = sr.Problem(sr.Minimize(cost))
    assert_certifies(problem, newton_logistic(X, y, np.ones(len(y)), 0.1))
    assert problem.result.method == "Newton on blocks of rows"
    assert problem.result.method in problem.explain()

    whole = sr.Problem(sr.Minimize(sr.norm2(X @ w - score)))
    assert whole.solve() == pytest.approx(np.linalg.lstsq(X, score)[1][0] ** 0.5, rel=1e-6)
    X[300_000, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 300000, column 1"):
        problem.solve(warm_start=False)


def test_tiles_serve_warm_starts_and_share_their_limits_with_the_fallback():
    X, score, _ = draw(400_000, 2, 6)
    w = sr.Variable(2)
    solver = sr.Problem(sr.Minimize(sr.sum(sr.huber(X @ w - score)) + sr.norm1(w))).compile()
    first = solver.solve()
    assert solver.solve(start=first).method == first.method == "Newton on blocks of rows"

    # Tiles find that separable data has no optimum, and the algorithms for data in memory then get their turn.
    labels = np.sign(X[:, 0])
    separated = X + np.outer(labels, [1, 0])
    separable = sr.Problem(sr.Minimize(sr.sum(sr.logistic(-sr.multiply(labels, separated @ w))))).compile()
    with pytest.warns(sr.ConvergenceWarning):
        both = separable.solve()
    assert both.method.startswith("Newton on blocks of rows, then ")
    with pytest.warns(sr.ConvergenceWarning):
        assert separable.solve(max_iter=both.iterations - 1).iterations == both.iterations - 1
