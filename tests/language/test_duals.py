"""Dual values against CVXPY's, on problems where they are unique."""

import cvxpy as cp
import numpy as np
import pytest

import sartor as sr
from language.cases import POINT, run, variables_of

CONSTRAINTS = """
    x >= 1.2; x <= c; 1.2 >= x; 2 * x >= c + 1; -3 * x[1:3] >= -1; x >= 1.2, x >= c; x >= 1, x <= 1.1; x[0] == 3;
    c == x; X >= x; X <= c; X[:, [0, 2]] == 1; sum(x) == 1; 1 == sum(x); C @ x == 1; C @ x >= 1; sum(X, axis=0) <= c;
    sum(X, axis=1, keepdims=True) == 1; x[0] >= x[1] + 1, x[1] >= x[2] + 1; x >= 0, sum(x) == 1; cumsum(x) <= c;
    NonNeg(x - c); Zero(x - c); abs(x - 1) <= 0.1; abs(C @ x) <= 0.1; abs(X) <= c; abs(x[0]) <= x[1] - 1;
    maximum(x, X[0]) <= 1; minimum(x, X[0]) >= 1.5; pos(x - 1) <= 0.1; max(x) <= 1; min(x) >= 2; max(X, axis=1) <= 1;
    norm_inf(x) <= 1; norm1(x) <= 1; norm(x) <= 1; 2 * norm(x) + x[0] <= 1; norm(X, axis=1) <= c[:3];
    norm(X, axis=0) <= x; sum_squares(x) <= 1; square(x) <= c; quad_form(x, P) <= 1; sum(exp(x)) <= 5; log(x) >= 0.5;
    sum(entr(x)) >= 0; sum(huber(x)) <= 1; norm1(x) + norm(x) <= 1; log_sum_exp(x) <= 1; geo_mean(x) >= 2;
    sum_largest(x, 2) <= 1; sum(pos(x - 1)) <= 0.1; sigma_max(X) <= 1; lambda_max(S) <= 1; log_det(S) >= 4;
    SOC(x[0], x[1:]); SOC(x[0] - 20, x[1:]); SOC(x, X); SOC(x[:3], X, axis=1); ExpCone(x[0], x[1], x[2]);
    ExpCone(X[0], X[1], X[2]); PowCone3D(X[0], X[1], 3 * X[2], 0.3);
    S >> P; S << np.eye(4); P << 2 * S; PSD(S - P); X[:, 1:] >> np.eye(3); S >> 0, trace(S) == 1; diag(S) == 1;
    x >= 2, c <= 5 + 0 * x
    """


def _solved(library, build, **options):
    problem = build(library, variables_of(library))
    problem.solve(**options)
    assert problem.status == "optimal"
    return problem


def _assert_same_duals(build):
    ours = _solved(sr, build, tol=1e-9)
    theirs = _solved(cp, build, solver=cp.CLARABEL, tol_gap_abs=1e-9, tol_gap_rel=1e-9)
    assert ours.value == pytest.approx(theirs.value, rel=1e-6)
    largest = 0
    for mine, other in zip(ours.constraints, theirs.constraints, strict=True):
        duals = [rule.dual_value if isinstance(rule.dual_value, list) else [rule.dual_value] for rule in (mine, other)]
        assert isinstance(mine.dual_value, list) or np.shape(mine.dual_value) == other.shape
        for got, expected in zip(*duals, strict=True):
            np.testing.assert_allclose(np.squeeze(got), np.squeeze(expected), rtol=2e-3, atol=2e-3)
            largest = max(largest, np.abs(expected).max())
    assert largest > 0.01


@pytest.mark.parametrize("maximise", [False, True])
@pytest.mark.parametrize("text", [text.strip() for text in CONSTRAINTS.split(";")])
def test_constraint(text, maximise):
    def build(library, variables):
        cost = sum(library.sum_squares(variables[name] - value) for name, value in POINT.items())
        objective = (
            library.Maximize(-3 * cost)
            if maximise
            else library.Minimize(cost + library.norm1(variables["x"] + 0.3) / 9)
        )
        return library.Problem(objective, run(f"[{text}]", library, variables))

    _assert_same_duals(build)


@pytest.mark.parametrize("penalty", ["sum(x)", "sum_squares(x)", "c @ x + sum_squares(x)"])
@pytest.mark.parametrize(
    "rules",
    [
        "[P @ X[0] / 9 >= c - x, x >= 0]",
        "[P @ X[0] / 9 - c == 2 * x, x >= -0.1]",
        "[P @ X[0] / 9 - c <= x, c - P @ X[0] / 9 <= x]",
        "[c - P @ X[0] / 9 <= x, 0 <= x, x <= 1]",
    ],
)
def test_slack_variables(penalty, rules):
    def build(library, variables):
        objective = run(f"Minimize(sum_squares(X) + 0.5 * ({penalty}))", library, variables)
        return library.Problem(objective, run(rules, library, variables))

    _assert_same_duals(build)


def test_the_duals_of_an_infeasible_problem_are_a_farkas_certificate():
    x = sr.Variable()
    problem = sr.Problem(sr.Minimize(x), [x >= 1, 2 * x <= 1])
    assert problem.solve() == np.inf
    assert (problem.status, x.value) == (sr.INFEASIBLE, None)
    lower, upper = (constraint.dual_value for constraint in problem.constraints)
    assert upper > 0
    assert lower == pytest.approx(2 * upper, rel=1e-12)
    with pytest.raises(KeyError, match="not a constraint of this model"):
        problem.result.dual(x >= 0)


@pytest.mark.parametrize("swap", [False, True])
def test_an_equality_with_a_bare_parameter_keeps_its_sides(swap):
    x, level = sr.Variable(2), sr.Parameter(value=1.0)
    rule = level == sr.sum(x) if swap else sr.sum(x) == level
    sr.Problem(sr.Minimize(sr.sum_squares(x)), [rule]).solve()
    assert rule.dual_value == pytest.approx(1 if swap else -1, rel=1e-5)
