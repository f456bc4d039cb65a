"""Spellings whose meaning is easy to get wrong, against CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import sartor as sr
from language.cases import CALLS, POINT, run, run_at_point, variables_of

pytestmark = pytest.mark.filterwarnings("ignore:::cvxpy", "ignore::DeprecationWarning")


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, (0, 1), (1, 0), (-1, -2)])
@pytest.mark.parametrize("order", [1, 2, np.inf, "fro", "nuc"])
@pytest.mark.parametrize("shape", [(1, 3), (3, 1), (1, 1), (2, 3)])
def test_matrix_norm_matches_numpy(shape, order, axis, keepdims):
    matrix = np.random.default_rng(0).standard_normal(shape)
    expected = np.linalg.norm(matrix, order, axis, keepdims)
    np.testing.assert_allclose(sr.norm(matrix, order, axis, keepdims).value, expected, strict=True)


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([np.array([1.0, 2.0]), np.array([10.0, 20.0])], [11, 22]),
        ([1, np.array([1.0, 2.0])], [2, 3]),
        ([sp.eye_array(2), np.ones((2, 2))], [[2, 1], [1, 2]]),
        ([1, 2, 3], 6),
        ([], 0),
    ],
)
def test_sum_of_list_adds_its_items(terms, expected):
    for given in (terms, (term for term in terms)):
        np.testing.assert_array_equal(sr.sum(given).value, np.array(expected, float), strict=True)


@pytest.mark.parametrize(
    "text",
    ["x >= 1.2", "X <= c", "x == c", "S >> P", "x[:0] >= 1"]
    + [f"constraints.{call}" for call in ("NonNeg(x - c)", "NonPos(x - c)", "Zero(x - c)", "psd.PSD(-S)")],
)
def test_violation_and_residual(text):
    actual, expected = (run_at_point(text, library) for library in (sr, cp))
    assert type(actual) is getattr(sr.constraints, type(expected).__name__)
    assert type(actual.violation()) is float
    assert actual.violation() == pytest.approx(expected.violation())
    np.testing.assert_allclose(actual.residual, expected.residual)


@pytest.mark.parametrize("text", ["x >= 2", "sum(x) == 1", "norm(x) <= 1", "S >> P", "SOC(x[0], x[1:])"])
@pytest.mark.parametrize("is_convex", [True, False])
def test_occurrences_of_a_constraint_share_its_dual(text, is_convex):
    duals = []
    for count in (1, 3):
        variables = variables_of(sr)
        cost = sum(sr.sum_squares(variables[name] - value) for name, value in POINT.items())
        constraint = run(text, sr, variables)
        problem = sr.Problem(sr.Minimize(cost if is_convex else cost + 0 * sr.sin(cost)), count * [constraint])
        problem.solve()
        parts = constraint.dual_value if isinstance(constraint.dual_value, list) else [constraint.dual_value]
        duals.append(count * np.concatenate([np.ravel(part) for part in parts]))
    assert np.abs(duals[0]).max() > 0.01
    np.testing.assert_allclose(duals[1], duals[0], atol=1e-6)


@pytest.mark.parametrize("attribute", ["nonneg", "nonpos"])
@pytest.mark.parametrize("call", [call for call in CALLS if "keepdims" not in call])
def test_sign_of_atom_on_signed_variable(call, attribute):
    if attribute == "nonpos" and call.startswith("harmonic_mean"):
        call = "max(x)"  # CVXPY rejects an argument that has no point in the domain
    actual, expected = (run(call, library, variables_of(library, **{attribute: True})) for library in (sr, cp))
    assert actual.sign == expected.sign or expected.sign in ("UNKNOWN", "ZERO") or actual.is_zero()


@pytest.mark.parametrize(
    "text", ["A", "B", "-A", "A - B", "A + B", "A.T", "A + P", "A - P", "A[1:, 1:]", "A[1:, :3]", "kron(P, A)", "S"]
)
def test_sign_of_trace(text):
    signs = []
    for library in (sr, cp):
        variables = {"A": library.Variable((4, 4), PSD=True), "B": library.Variable((4, 4), NSD=True)}
        signs.append(run(f"trace({text})", library, variables | variables_of(library)).sign)
    assert signs[0] == signs[1]


def test_form_of_negated_semidefinite_parameter_is_concave():
    assert sr.quad_form(sr.Variable(2), -2 * sr.Parameter((2, 2), PSD=True)).curvature == "CONCAVE"


@pytest.mark.parametrize("position", ["{}, x[0] >= -9", "sqrt(1 + x[0]) * -1 + exp({} / 50), x[0] >= 0", "0, {} <= 1"])
@pytest.mark.parametrize("argument", ["square(x)", "-abs(x - 1)"])
def test_form_of_signed_convex_argument(argument, position):
    values = []
    # The matrix has the nonnegative factor P**2, which gives the reference.
    for library, form in [(sr, f"quad_form({argument}, P**2 @ P**2)"), (cp, f"sum_squares(P**2 @ ({argument}))")]:
        variables = variables_of(library)
        cost, constraint = run(position.format(form), library, variables)
        problem = library.Problem(library.Minimize(cost + library.sum_squares(variables["x"] - 3)), [constraint])
        values.append(problem.solve(**({"solver": cp.CLARABEL} if library is cp else {})))
        assert problem.status == "optimal"
    assert values[0] == pytest.approx(values[1], rel=2e-5)


def test_form_with_negative_entry_is_not_monotone():
    assert not sr.quad_form(sr.abs(sr.Variable(2)), np.array([[1, -0.9], [-0.9, 1]])).is_dcp()


@pytest.mark.parametrize("alpha", [[0.7, 0.2, 0.7], [[0.3, 0.5, 0.9], [0.6, 0.3, 0.1]]])
def test_power_cone_with_an_exponent_for_each_entry(alpha):
    alpha = np.array(alpha)
    x = 2 + np.arange(alpha.size).reshape(alpha.shape)
    z = sr.Variable(alpha.shape)
    cone = sr.PowCone3D(x, np.full(alpha.shape, 0.5), z, alpha)
    problem = sr.Problem(sr.Maximize(sr.sum(z)), [cone])
    problem.solve(tol=1e-9)
    expected = x**alpha * 0.5 ** (1 - alpha)
    np.testing.assert_allclose(z.value, expected, rtol=1e-5)
    np.testing.assert_allclose(cone.dual_value[0], alpha * expected / x, rtol=1e-3)
    assert sr.from_cvxpy(sr.to_cvxpy(problem)).solve() == pytest.approx(expected.sum(), rel=1e-5)


def test_result_evaluates_an_expression_at_its_own_point():
    x, target = sr.Variable(2, value=[9.0, 9.0]), sr.Parameter(2, name="target", value=[7.0, 7.0])
    result = sr.Problem(sr.Minimize(sr.sum_squares(x - target))).compile().solve({target: [3, 4]})
    assert result[sr.norm(x) + x[0]] == pytest.approx(8)
    with pytest.raises(ValueError, match="parameter target"):
        result[x - target]
    with pytest.raises(KeyError, match="no variable"):
        result[x + sr.Variable(value=1.0)]
    with pytest.raises(TypeError, match="indexed by a variable"):
        result[0]
