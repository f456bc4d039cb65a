"""Offsets and units that leave a local minimiser unchanged must leave the solution unchanged."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

import sartor as sr

TIMES = np.linspace(0, 4, 80)
CURVES = {
    "decay": lambda lib, scale, rate: scale * lib.exp(-rate * TIMES),
    "saturation": lambda lib, scale, rate: scale * TIMES / (rate + TIMES),
    "sigmoid": lambda lib, scale, rate: scale / (1 + lib.exp(-rate * (TIMES - 2))),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", CURVES)
def test_curve_fit_is_invariant_to_a_baseline_and_to_units(name, seed):
    rng = np.random.default_rng(seed)
    y = np.round(4096 * (CURVES[name](np, *rng.uniform(1.5, 3, 2)) + rng.normal(0, 0.02, 80))) / 4096
    expected = least_squares(lambda p: CURVES[name](np, *p[:2]) + p[2] - y, [1, 1, 0], xtol=1e-14, ftol=1e-14)
    offset, unit = 2.0 ** rng.integers(10, 28), 2.0 ** rng.integers(-20, 21)
    scale, rate, baseline = (sr.Variable(value=value) for value in (unit, 1.0, unit * offset))
    problem = sr.Problem(sr.Minimize(sr.sum_squares(CURVES[name](sr, scale, rate) + baseline - unit * (y + offset))))
    problem.solve()
    assert (problem.status, problem.value / unit**2) == (sr.LOCALLY_OPTIMAL, pytest.approx(2 * expected.cost, rel=1e-4))
    assert_allclose([scale.value / unit, rate.value, baseline.value / unit - offset], expected.x, atol=5e-3)


@pytest.mark.parametrize("offset", [0, 1e2, 1e4, 1e6])
@pytest.mark.parametrize("seed", range(2))
def test_factorisation_of_offset_data_reaches_the_truncated_svd(seed, offset):
    rng = np.random.default_rng(seed)
    Y = rng.normal(size=(60, 2)) @ rng.normal(size=(2, 25)) + rng.normal(0, 0.1, (60, 25)) + offset
    problem = sr.Problem(sr.Minimize(sr.sum_squares(sr.Variable((60, 3)) @ sr.Variable((3, 25)) - Y)))
    problem.solve()
    optimum = np.sum(np.linalg.svdvals(Y)[3:] ** 2)
    assert (problem.status, problem.value) == (sr.LOCALLY_OPTIMAL, pytest.approx(optimum, rel=1e-4))


@pytest.mark.parametrize("seed", range(6))
def test_robust_regression_is_invariant_to_column_and_target_offsets(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-256, 257, (120, 3)) / 128
    y = X @ [1, -2, 0.5] + rng.integers(-32, 33, 120) / 128 + 8 * (rng.random(120) < 0.1)
    expected = least_squares(lambda p: X @ p[:3] + p[3] - y, np.zeros(4), loss="cauchy", xtol=1e-14, ftol=1e-14)
    column_offsets, target_offset = 2.0 ** rng.integers(8, 22) * np.eye(3)[seed % 3], 2.0 ** rng.integers(8, 24)
    coef, intercept = sr.Variable(3, value=np.zeros(3)), sr.Variable(value=target_offset)
    residuals = (X + column_offsets) @ coef + intercept - (y + target_offset)
    problem = sr.Problem(sr.Minimize(sr.sum(sr.log1p(sr.square(residuals)))))
    problem.solve()
    assert (problem.status, problem.value) == (sr.LOCALLY_OPTIMAL, pytest.approx(2 * expected.cost, rel=1e-5))
    assert_allclose(coef.value, expected.x[:3], atol=2e-3)
