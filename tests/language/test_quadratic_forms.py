"""The convexity test of `quad_form` depends neither on the variables' units nor on variables that are fixed."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import sartor as sr
from language.cases import run

LAYOUTS = [np.array, sp.csr_array]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("spread", [1, 1e14, 1e40])
@pytest.mark.parametrize("block", [[[1, 0], [0, -1]], [[1, 2], [2, 1]], [[0, 1], [1, 0]], [[1, 1], [1, 0]]])
def test_indefinite_block_is_found_at_any_scale(block, spread, scale, layout):
    x = sr.Variable(3, bounds=(-1, 1))
    indefinite, definite = (scale * sp.block_diag([[[spread]], part]).toarray() for part in (block, np.ones((2, 2))))
    assert sr.Problem(sr.Minimize(sr.quad_form(x, layout(definite)))).is_dcp()
    assert not sr.Problem(sr.Minimize(sr.quad_form(x, layout(indefinite)))).is_dcp()


# Positive definite on the last two entries only.
INDEFINITE = np.array([[-1.0, 3.0, 1.0], [3.0, 2.0, 0.5], [1.0, 0.5, 1.0]])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("fixing", "corner"),
    [("x[0] == 2", -1), ("x[0] == 2", -1e4), ("3 * x[:1] == 6", -1), ("x[0] >= 2, x[0] <= 2", -1)],
)
@pytest.mark.parametrize("other", ["", "sum(x) >= 1", "norm(x[1:]) <= 1", "x[1] >= -1"])
def test_form_is_convex_in_the_free_variables(fixing, corner, other, layout):
    matrix = INDEFINITE.copy()
    matrix[0, 0] = corner
    x, free = sr.Variable(3), cp.Variable(2)
    constraints = run(f"[{fixing}, {other}]", sr, {"x": x})
    problem = sr.Problem(sr.Minimize(0.5 * sr.quad_form(x, layout(matrix))), constraints)
    cost = 0.5 * cp.quad_form(free, matrix[1:, 1:]) + 2 * matrix[0, 1:] @ free + 2 * corner
    expected = cp.Problem(cp.Minimize(cost), run(f"[{other}]", cp, {"x": cp.hstack([2, free])})).solve(cp.CLARABEL)
    for result in (problem.compile().solve(), (problem.solve(tol=1e-10), problem.result)[1]):
        assert (result.status, result.value) == ("optimal", pytest.approx(expected, rel=1e-5))
    assert problem.result.bound == pytest.approx(expected, rel=1e-5)


def test_dual_of_the_fixing_constraint_includes_the_form():
    x = sr.Variable(3)
    fixing = x[0] == 2
    problem = sr.Problem(sr.Minimize(sr.quad_form(x, INDEFINITE)), [fixing])
    problem.solve(tol=1e-10)
    assert problem.is_dcp()
    np.testing.assert_allclose(2 * INDEFINITE @ x.value, [-fixing.dual_value, 0, 0], atol=1e-4)


@pytest.mark.parametrize("fixing", ["x[1] == 2", "x[0] >= 2", "x[0] + x[1] == 2"])
def test_form_that_is_indefinite_in_free_variables_is_rejected(fixing):
    x = sr.Variable(3, bounds=(-5, 5))
    problem = sr.Problem(sr.Minimize(sr.quad_form(x, INDEFINITE)), [run(fixing, sr, {"x": x})])
    with pytest.raises(ValueError, match="indefinite"):
        problem.compile().solve()
    problem.solve()
    assert (problem.status, problem.result.bound) == ("locally_optimal", None)


def test_indefinite_form_in_a_constraint_is_not_factorised():
    x = sr.Variable(3, bounds=(-5, 5))
    form = sr.quad_form(x, INDEFINITE)
    with pytest.raises(ValueError, match="indefinite"):
        sr.Problem(sr.Minimize(form), [x[0] == 2, form <= 1]).compile().solve()
