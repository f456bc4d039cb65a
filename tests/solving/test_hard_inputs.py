"""Small problems with known answers, each of a kind that solvers get wrong."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import sartor as sr
from solving.learning import LOSSES, PENALTIES, Case, draw_data, solved

Y = np.array([3, -0.5, -2])
LAYOUTS = [np.asarray, sp.csr_array]


def lasso(w, weights=1.0):
    return sr.sum_squares(np.eye(3) @ w - Y) / 2 + sr.norm1(sr.multiply(weights, w))


def assert_optimum(result, variable, expected, atol=1e-3):
    """A relative gap of 1e-6 places a smooth optimum to about its square root."""
    assert result.status == sr.OPTIMAL
    assert_allclose(result[variable], expected, rtol=0, atol=atol)


@pytest.mark.parametrize("unit", [1e-8, 1.0, 1e8])
def test_the_lasso_has_an_exact_zero_in_any_unit(unit):
    w = sr.Variable(3)
    result = solved(unit * lasso(w))
    assert_optimum(result, w, [2, 0, -1], 1e-6)
    assert result[w][1] == 0
    assert result.value == pytest.approx(4.125 * unit, rel=1e-6, abs=0)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_strong_l1_penalty_gives_exact_zeros(loss):
    result = Case(loss, "l1", strength=50, extras=("intercept",)).declare().compile().solve()
    assert result.status == sr.OPTIMAL
    assert not result["w"].any()


@pytest.mark.parametrize("loss", LOSSES)
def test_bounds_hold_exactly(loss):
    w = Case(loss, "l1_l2", extras=("bounds", "equality")).declare().compile().solve()["w"]
    assert w.min() >= -0.1
    assert w.max() <= 0.3


def test_the_lasso_with_an_equality():
    w = sr.Variable(3)
    assert_optimum(solved(lasso(w), sr.sum(w) == 0), w, [1.5, 0, -1.5])


@pytest.mark.parametrize(("weights", "expected"), [([0, 1, 1], [3, 0, -1]), (0, Y), ([0, 0, 0], Y)])
def test_the_lasso_with_zero_weights(weights, expected):
    w = sr.Variable(3)
    assert_optimum(solved(lasso(w, weights)), w, expected)


def test_tiny_coefficients_on_a_large_simplex():
    x = sr.Variable(2)
    assert_optimum(solved(sr.sum_squares(1e-5 * x - [1, 0]), x >= 0, sr.sum(x) == 1e4), x, [1e4, 0], 0.1)


def test_huge_targets_are_not_infeasible():
    x = sr.Variable(2)
    assert_optimum(solved(sr.sum_squares(x - [3e9, 1e9]) + sr.norm1(x)), x, [3e9 - 0.5, 1e9 - 0.5], 100)


@pytest.mark.parametrize("unit", [1e-7, 1e-14, 1e14])
def test_a_flat_objective_leaves_the_start(unit):
    x = sr.Variable()
    assert_optimum(solved(unit * sr.square(x - 3)), x, 3)


@pytest.mark.parametrize("size", [1, 2])
def test_a_tiny_constraint_still_binds(size):
    x = sr.Variable(size)
    assert_optimum(solved(sr.sum_squares(x), 1e-9 * sr.mean(x) >= 1e-9), x, np.ones(size))


@pytest.mark.parametrize("feature", [1e6, 1e-6])
def test_logistic_loss_on_a_badly_scaled_feature(feature):
    w = sr.Variable(1)
    margins = sr.multiply([1, 1, 1, -1], np.full((4, 1), feature) @ w)
    assert_optimum(solved(sr.sum(sr.logistic(-margins))), w, np.log(3) / feature, 3e-3 / feature)


def test_an_intercept_far_from_zero():
    w, b = sr.Variable(), sr.Variable()
    result = solved(sr.sum(sr.pos(1 - sr.multiply([-1, 1], np.array([99, 101]) * w + b))) + 0.01 * sr.square(w))
    assert_optimum(result, w, 1, 1e-5)
    assert_optimum(result, b, -100)


def fit(loss, penalty, X, y, weights=1.0):
    w, b = sr.Variable(X.shape[1], name="w"), sr.Variable(name="b")
    result = solved(sr.sum(sr.multiply(weights, LOSSES[loss][1](sr, X @ w + b, y))) + PENALTIES[penalty](sr, w))
    assert result.status == sr.OPTIMAL
    assert np.isfinite(result["w"]).all()
    return result


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", ["squared", "huber", "quantile"])
def test_a_constant_target_goes_to_the_intercept(loss, penalty, layout):
    result = fit(loss, penalty, layout(draw_data(40, 8)[0]), np.full(40, 2.5))
    assert_optimum(result, "b", 2.5)
    assert_optimum(result, "w", np.zeros(8))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("loss", LOSSES)
def test_zero_and_duplicate_columns_leave_an_l1_model_as_it_was(loss, layout):
    X, y = draw_data(40, 8, LOSSES[loss][0])
    X[0] = 0
    padded = fit(loss, "l1", layout(np.hstack([np.zeros((40, 1)), X, X[:, :3]])), y)
    assert padded.value == pytest.approx(fit(loss, "l1", X, y).value, rel=2e-6)
    assert padded["w"][0] == 0


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_data_that_is_all_zeros(loss, penalty, layout):
    X, y = draw_data(20, 8, LOSSES[loss][0])
    b = sr.Variable()
    alone = solved(sr.sum(LOSSES[loss][1](sr, b * np.ones(20), y)))
    assert fit(loss, penalty, layout(0 * X), y).value == pytest.approx(alone.value, rel=2e-6)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("loss", LOSSES)
def test_integer_weights_are_repeated_rows(loss, layout):
    X, y = draw_data(40, 8, LOSSES[loss][0])
    counts = np.arange(40) % 4
    weighted = fit(loss, "l1_l2", layout(X), y, counts)
    repeated = fit(loss, "l1_l2", X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.value == pytest.approx(repeated.value, rel=2e-6)
    assert_allclose(weighted["w"], repeated["w"], atol=1e-2)


@pytest.mark.parametrize(
    ("spelling", "optimum"),
    [
        (lambda x: x @ x - 2 * sr.sum(x), -2),
        (lambda x: sr.sum(sr.log(1 + sr.exp(x)) - x / 2), 2 * np.log(2)),
        (lambda x: sr.sqrt(sr.sum_squares(x - [3, 4])) + sr.sum_squares(x) / 2, 4.5),
    ],
    ids=["x @ x", "log(1 + exp)", "sqrt(sum_squares)"],
)
def test_spellings_that_are_convex_without_following_the_rules(spelling, optimum):
    result = solved(spelling(sr.Variable(2)))
    assert result.status == sr.OPTIMAL
    assert result.value == pytest.approx(optimum, rel=2e-6)


@pytest.mark.parametrize("order", [3, 400])
@pytest.mark.parametrize("shift", [0, -1e-14])
def test_a_singular_quadratic_form_is_convex(order, shift):
    x = sr.Variable(order)
    form = sr.quad_form(x, np.ones((order, order)) + shift * np.eye(order))
    result = solved(form - 2 * sr.sum(x), x >= 0, x <= 1)
    assert result.status == sr.OPTIMAL
    assert result.value == pytest.approx(-1, rel=2e-6)


def test_a_singular_form_too_large_for_eigenvalues_is_convex():
    """The Laplacian of a path, whose ends are held 1 apart."""
    x = sr.Variable(50_001)
    steps = sp.eye_array(50_000, 50_001) - sp.eye_array(50_000, 50_001, k=1)
    result = solved(sr.quad_form(x, steps.T @ steps), x[0] == 0, x[-1] == 1)
    assert result.status == sr.OPTIMAL
    assert result.value == pytest.approx(1 / 50_000, rel=2e-6)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("matrix", [[[1, 2], [2, 1]], [[1, 0], [0, -1]], [[0, 1], [1, 0]], [[1e8, 0], [0, -1]]])
def test_an_indefinite_quadratic_form_is_never_optimal(matrix, layout):
    x = sr.Variable(2)
    problem = sr.Problem(sr.Minimize(sr.quad_form(x, layout(np.array(matrix, float)))), [x >= -1, x <= 1])
    with pytest.raises(ValueError, match="indefinite"):
        problem.compile().solve()
    assert problem.solve() == pytest.approx(-2 if matrix[0][1] else -1)
    assert problem.status == sr.LOCALLY_OPTIMAL
