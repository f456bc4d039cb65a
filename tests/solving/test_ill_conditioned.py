"""Problems whose solutions lie far from the magnitudes of their data. Each must be solved, and not merely reported."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import isotonic_regression, linprog

import sartor as sr
from solving.learning import solved

EPOCH_SECONDS = 1.8e9


def assert_optimum(result, expected, rel=2e-6):
    assert (result.status, result.value) == (sr.OPTIMAL, pytest.approx(expected, rel=rel, abs=0))
    assert result.bound is None or result.bound <= expected + 1e-7 * abs(expected)


def draw_regression(row_count, column_count):
    rng = np.random.default_rng(3)
    X = rng.integers(-64, 65, (row_count, column_count)) / 32
    return X, X.sum(axis=1) + rng.integers(-64, 65, row_count) / 64


@pytest.mark.parametrize("offset", [1e5, EPOCH_SECONDS, 1000 * EPOCH_SECONDS])
@pytest.mark.parametrize("row_count", [100, 20_000])
def test_least_squares_with_a_timestamp_has_its_closed_form_and_a_bound(row_count, offset):
    X, y = draw_regression(row_count, 4)
    expected, (optimum,), *_ = np.linalg.lstsq(np.c_[X, np.ones(row_count)], y)
    coef = sr.Variable(4)
    result = solved(sr.sum_squares((X + [offset, 0, 0, 0]) @ coef + sr.Variable() - y))
    assert_optimum(result, optimum)
    assert result.bound == pytest.approx(optimum, rel=1e-6)
    assert_allclose(result[coef], expected[:4], rtol=1e-4)


def test_chebyshev_fit_of_offset_columns():
    X, y = draw_regression(1500, 8)
    design, ones = np.c_[X, np.ones(1500)], np.ones((1500, 1))
    rows = np.block([[design, -ones], [-design, -ones]])
    expected = linprog(np.eye(10)[-1], rows, np.r_[y, -y], bounds=(None, None)).fun
    assert_optimum(solved(sr.norm_inf((X + 2.0**22) @ sr.Variable(8) + sr.Variable() - y)), expected)


def test_polynomial_in_calendar_years():
    years = np.arange(1980.0, 2020)
    y = np.sin(years / 7) + np.random.default_rng(0).normal(0, 0.1, 40)
    optimum = np.linalg.lstsq(np.vander(years - 2000, 4), y)[1][0]
    assert_optimum(solved(sr.sum_squares(np.vander(years, 4) @ sr.Variable(4) - y)), optimum, rel=1e-5)


def test_isotonic_regression_of_timestamps():
    y = np.arange(200) / 64 + np.random.default_rng(0).integers(-64, 65, 200) / 32
    fit = sr.Variable(200)
    result = solved(sr.sum_squares(fit - (y + EPOCH_SECONDS)), sr.diff(fit) >= 0)
    assert result.status == sr.OPTIMAL
    assert_allclose(result[fit] - EPOCH_SECONDS, isotonic_regression(y).x, atol=1e-4)


def test_quadratic_form_about_a_distant_center():
    X, _ = draw_regression(12, 5)
    center = np.array([2.0, 1, 3, 0, 4])
    u, x = cp.Variable(5), sr.Variable(5)
    expected = cp.Problem(cp.Minimize(cp.quad_form(u - center, X.T @ X)), [cp.diff(u) >= 0]).solve(cp.CLARABEL)
    assert_optimum(solved(sr.quad_form(x - (center + 1e8), X.T @ X), sr.diff(x) >= 0), expected)


@pytest.mark.parametrize("spare_seconds", [-1, 0, 1])
def test_schedule_in_epoch_seconds(spare_seconds):
    durations = np.array([120.0, 45, 300, 80])
    starts = sr.Variable(5)
    deadline = EPOCH_SECONDS + durations.sum() + spare_seconds
    result = solved(sr.sum(starts), starts[0] >= EPOCH_SECONDS, sr.diff(starts) >= durations, starts[-1] <= deadline)
    assert result.status == (sr.INFEASIBLE if spare_seconds < 0 else sr.OPTIMAL)
    if spare_seconds >= 0:
        assert_allclose(result[starts] - EPOCH_SECONDS, np.r_[0, durations.cumsum()], atol=1e-3)


@pytest.mark.parametrize(("growth", "period_count"), [(1.05, 360), (1.1, 240), (2, 35)])
def test_compound_growth(growth, period_count):
    balance = sr.Variable(period_count)
    final = growth ** (period_count - 1)
    assert_optimum(solved(balance[-1], balance[0] >= 1, balance[1:] >= growth * balance[:-1]), final, rel=1e-5)
    assert_optimum(solved(-balance[-1], balance[0] <= 1, balance[1:] <= growth * balance[:-1]), -final, rel=1e-5)


def test_hinge_loss_with_a_huge_cost_is_the_hard_margin():
    X, _ = draw_regression(150, 6)
    y = np.where(X[:, 1] > 0, 1.0, -1.0)
    X[:, 1] += y / 4
    u, coef = cp.Variable(6), sr.Variable(6)
    expected = cp.Problem(cp.Minimize(cp.sum_squares(u)), [cp.multiply(y, X @ u + cp.Variable()) >= 1]).solve(
        cp.CLARABEL
    )
    losses = sr.pos(1 - sr.multiply(y, X @ coef + sr.Variable()))
    assert_optimum(solved(sr.sum_squares(coef) + 1e9 * sr.sum(losses)), expected, rel=1e-5)


@pytest.mark.parametrize("row_count", [150, 40_000])
def test_huber_regression_ignores_the_size_of_an_outlier(row_count):
    X, y = draw_regression(row_count, 20)
    coef = sr.Variable(20)
    moderate, huge = (
        solved(sr.sum(sr.huber(X @ coef - np.append(y[:-1], size))) + sr.norm1(coef)) for size in (100, 1e11)
    )
    assert huge.status == sr.OPTIMAL
    assert_allclose(huge[coef], moderate[coef], atol=2e-3)


def test_least_absolute_deviations_ignore_the_size_of_an_outlier():
    X, y = draw_regression(150, 6)
    u, coef = cp.Variable(6), sr.Variable(6)
    cp.Problem(cp.Minimize(cp.norm1(X @ u - np.append(y[:-1], 100)))).solve(cp.CLARABEL)
    result = solved(sr.norm1(X @ coef - np.append(y[:-1], 1e11)))
    assert result.status == sr.OPTIMAL
    assert_allclose(result[coef], u.value, atol=1e-3)


@pytest.mark.parametrize("cost", [1e-3, 1e-9])
def test_ray_with_a_small_cost_is_unbounded(cost):
    X, y = draw_regression(100, 4)
    free = sr.Variable(nonneg=True)
    assert solved(sr.sum_squares(X @ sr.Variable(4) - y) - cost * free).status == sr.UNBOUNDED


@pytest.mark.parametrize("tap_count", [6, 12, 20])
def test_filter_design_with_rounding_noise_in_the_data(tap_count):
    """The row of the frequency π has sines of about 1e-16."""
    frequencies = np.linspace(0, np.pi, 12 * tap_count)
    phases, target = np.outer(frequencies, np.arange(tap_count)), 0.4 * tap_count * frequencies + 0.1

    def declare_problem(lib):
        taps = lib.Variable(tap_count)
        errors = lib.square(np.cos(phases) @ taps - np.cos(target)) + lib.square(np.sin(phases) @ taps - np.sin(target))
        return lib.Problem(lib.Minimize(lib.max(errors)))

    assert_optimum(declare_problem(sr).compile().solve(), declare_problem(cp).solve(cp.CLARABEL), rel=1e-5)


def test_high_order_smoothing_between_fixed_ends():
    size, x = 120, sr.Variable(120)
    differences = np.diff(np.eye(size), 3, axis=0)
    optimum = np.linalg.lstsq(differences[:, 3:-3], -differences[:, -3:].sum(axis=1))[1][0]
    assert_optimum(solved(sr.sum_squares(sr.diff(x, 3)), x[:3] == 0, x[-3:] == 1), optimum, rel=1e-5)


def test_unpenalised_column_that_explains_a_huge_part_of_the_target():
    X, y = draw_regression(40, 120)
    coef, weights = sr.Variable(120), np.r_[0, np.ones(119)]
    small, large = (
        solved(sr.sum_squares(X @ coef - (y + share * X[:, 0])) + 20 * weights @ sr.abs(coef)) for share in (0, 1e5)
    )
    assert_optimum(large, small.value)
    assert_allclose(large[coef][1:], small[coef][1:], atol=1e-3)


def test_polishing_gives_exact_multipliers():
    """Projection onto the simplex: the multiplier of the sum is the threshold of the sorted entries."""
    point, x = np.array([0.9, 0.5, 0.1, -0.3]), sr.Variable(4)
    total, nonnegative = sr.sum(x) == 1, x >= 0
    result = solved(sr.sum_squares(x - point) / 2, total, nonnegative)
    assert_allclose(result[x], [0.7, 0.3, 0, 0], atol=1e-9)
    assert result.dual(total) == pytest.approx(0.2, abs=1e-9)
    assert_allclose(result.dual(nonnegative), [0, 0, 0.1, 0.5], atol=1e-9)


@pytest.mark.parametrize("target", [1e12, 1e20])
def test_weak_pull_towards_a_distant_target_does_not_round_away_the_data(target):
    """Far below its target, each absolute value is a linear cost."""
    X, y = draw_regression(50, 3)
    coef, intercept = sr.Variable(3), sr.Variable()
    scores = X @ coef + intercept
    pull = (sr.norm1(scores - target) + sr.norm1(2 * scores - 2 * target)) / target
    result = solved(sr.sum_squares(scores - y) + pull)
    expected, (optimum,), *_ = np.linalg.lstsq(np.c_[X, np.ones(50)], y)
    assert_optimum(result, optimum + 150)
    assert_allclose(result[coef], expected[:3], atol=1e-3)
