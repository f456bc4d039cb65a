"""A change of units keeps the status and the accuracy."""

import numpy as np
import pytest
import scipy.sparse as sp

import sartor as sr
from solving.learning import Case, draw_data, solved

CONSTRAINED = ("intercept", "equality", "inequality")
CASES = [
    Case("squared", "l1", 30, 70, extras=CONSTRAINED),
    Case("squared", "l2", extras=("bounds", "equality")),
    Case("logistic", "l1_l2", extras=CONSTRAINED),
    Case("poisson", "l2", extras=CONSTRAINED),
    Case("quantile", "l1", extras=("bounds", *CONSTRAINED)),
    Case("hinge", "l1", 600, 40, extras=CONSTRAINED),
    Case("hinge", "l2", 200, 900, 0.02, extras=CONSTRAINED),
]


@pytest.mark.parametrize("unit", [1e-8, 1e8])
@pytest.mark.parametrize("which", ["objective_unit", "constraint_unit", "variable_unit"])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_one_unit_changes(case, which, unit):
    result = case.declare(**{which: unit}).compile().solve()
    case.check(result, **({} if which == "constraint_unit" else {which: unit}))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_each_variable_has_a_unit_of_its_own(case):
    units = 10 ** np.random.default_rng(0).uniform(-8, 8, case.columns)
    result = case.declare(variable_unit=units).compile().solve()
    case.check(result, variable_unit=units)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
@pytest.mark.parametrize("layout", [np.asarray, sp.csc_array])
def test_the_data_is_in_other_units(layout, unit):
    case = Case("squared", "l1", 30, 70, extras=("intercept",))
    X, y = draw_data(30, 70)
    w, b = sr.Variable(70, name="w"), sr.Variable(name="b")
    fit = sr.sum_squares(layout(unit * X) @ w + b - y) / 60
    case.check(solved(fit + unit * case.strength * sr.norm1(w)), variable_unit=unit)


@pytest.mark.parametrize("unit", [1e-8, 1.0, 1e8])
def test_a_narrow_contradiction_is_infeasible_in_any_unit(unit):
    x = sr.Variable(2)
    assert solved(sr.sum_squares(x), x[0] + x[1] >= 1.001 * unit, x[0] + x[1] <= unit).status == sr.INFEASIBLE


@pytest.mark.parametrize("unit", [1e-8, 1.0, 1e8])
def test_a_ray_is_unbounded_in_any_unit(unit):
    x = sr.Variable(2)
    assert solved(unit * (x[0] + sr.square(x[1])), x[0] + x[1] <= 1).status == sr.UNBOUNDED


def test_groups_with_columns_of_every_size_all_take_part():
    """Multiple kernel learning on Cholesky features, whose columns fall to rounding level, against its dual."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 10))
    y = np.sign(X[:, 0] * X[:, 1] + X[:, 2] + 0.3 * rng.standard_normal(200))
    kernels = [sr.kernels.Gaussian(gamma=gamma) for gamma in (0.01, 0.05, 0.2, 1)] + [0.1 * sr.kernels.Linear()]
    features = [sr.kernels.pivoted_cholesky(kernel, X, tol=1e-12).features for kernel in kernels]
    weights, b = [sr.Variable(F.shape[1]) for F in features], sr.Variable()
    margins = sr.multiply(y, sum(F @ w for F, w in zip(features, weights, strict=True)) + b)
    lengths = sr.hstack([sr.norm2(w) for w in weights])
    primal = solved(10 * sr.sum(sr.pos(1 - margins)) + sr.square(sr.norm1(lengths)) / 2)
    a, t = sr.Variable(200, bounds=(np.minimum(0, 10 * y), np.maximum(0, 10 * y))), sr.Variable()
    dual = solved(sr.square(t) / 2 - y @ a, sr.sum(a) == 0, *(sr.norm2(F.T @ a) <= t for F in features))
    assert primal.status == dual.status == sr.OPTIMAL
    assert primal.value == pytest.approx(-dual.value, rel=1e-5)


@pytest.mark.filterwarnings("ignore::sartor.ConvergenceWarning")
@pytest.mark.parametrize("power", [4, 8])
def test_a_steep_term_does_not_excuse_a_wide_gap(power):
    rng = np.random.default_rng(0)
    F, y = rng.standard_normal((100, 30)), rng.choice([-1.0, 1.0], 100)
    a, t = sr.Variable(100, bounds=(np.minimum(0, 10 * y), np.maximum(0, 10 * y))), sr.Variable()
    result = solved(sr.power(t, power) / 100 - y @ a, sr.norm2(F.T @ a) <= t)
    assert result.status != sr.OPTIMAL or (result.value < -1 and (result.gap or 0) <= -1e-6 * result.value)


@pytest.mark.parametrize("weight", [1, 1e16])
def test_a_ridge_on_a_variable_in_no_row_does_not_excuse_a_wide_gap(weight):
    x, idle = sr.Variable(2), sr.Variable(3)
    cost = sr.sum(sr.power(sr.pos(-sr.log(sr.log(x + 1.5))), 1.5)) + sr.norm2(x)
    plain, padded = (sr.Problem(sr.Minimize(cost + more)) for more in (0, weight * sr.sum_squares(idle)))
    assert padded.solve() == pytest.approx(plain.solve(), rel=2e-6)
    assert padded.status == "optimal"
