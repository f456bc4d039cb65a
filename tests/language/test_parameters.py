"""Parameters' attributes, and weights whose sign is known only from their values."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import sartor as sr
from language.cases import DATA, run

ROUNDING_ERROR = 1 - 0.9 - 0.1
SINGULAR = np.outer([1.0, 2.0], [1.0, 2.0])

# The attributes, a value that has them up to rounding error, and one that does not.
ATTRIBUTE_CASES = [
    ({"nonneg": True}, ROUNDING_ERROR, -1e-6),
    ({"nonneg": True}, [1e12, -1e-4], [1e12, -1]),
    ({"nonneg": True}, [1e-12, 0], [1e-12, -1e-12]),
    ({"nonpos": True}, [-1, -ROUNDING_ERROR], [-1, 1e-6]),
    ({"pos": True}, [[1, ROUNDING_ERROR], [0, 1]], [[1, -1], [0, 1]]),
    ({"bounds": (0, 0.3)}, 0.1 + 0.2, 0.31),
    ({"bounds": (None, np.array([1, 2]))}, [-5, 2], [2, 1]),
    ({"bounds": (1, 2)}, [[1, 2], [2, 1]], [[1, 0], [2, 1]]),
    ({"integer": True}, [[0.1 * 30, 0], [-2, 1]], [[0.5, 0], [0, 1]]),
    ({"integer": [(0,)]}, [3, 0.5], [0.5, 3]),
    ({"boolean": True}, [[1, ROUNDING_ERROR], [0, 1]], [[2, 0], [0, 1]]),
    ({"symmetric": True}, [[1, 0.3], [0.1 + 0.2, -1]], [[1, 0.3], [0.31, 1]]),
    ({"PSD": True}, SINGULAR - 1e-9 * np.eye(2), SINGULAR - 1e-5 * np.eye(2)),
    ({"PSD": True}, np.diag([1, ROUNDING_ERROR]), np.diag([1e12, -1])),
    ({"PSD": True}, np.eye(2), [[1, 0.5], [0, 1]]),
    ({"NSD": True}, -SINGULAR, np.diag([-1, 0.01])),
]


@pytest.mark.parametrize("route", ["value", "solve", "path"])
@pytest.mark.parametrize(("attributes", "valid", "invalid"), ATTRIBUTE_CASES)
def test_attribute_is_checked_up_to_rounding(attributes, valid, invalid, route):
    parameter, x = sr.Parameter(np.shape(valid), "p", **attributes), sr.Variable(np.shape(valid))
    solver = sr.Problem(sr.Minimize(sr.sum_squares(x - parameter))).compile()

    def solve_for(value):
        if route == "value":
            parameter.value = value
            return solver.solve()
        return solver.solve({"p": value}) if route == "solve" else solver.path({}, "p", [valid, value])[1]

    for container in (np.array, sp.csr_array)[: 1 + (np.ndim(valid) == 2)]:
        np.testing.assert_allclose(solve_for(container(valid))[x], valid, rtol=1e-6, atol=1e-3)
        with pytest.raises(ValueError, match="p is declared"):
            solve_for(container(invalid))


def test_rounding_error_is_removed_from_a_copy():
    weights, matrix = np.array([2, ROUNDING_ERROR]), np.diag([1, ROUNDING_ERROR])
    x = sr.Variable(2, bounds=(1, 2))
    penalty = sr.Parameter(2, nonneg=True, value=weights) @ sr.abs(x)
    problem = sr.Problem(sr.Minimize(penalty + sr.quad_form(x, sr.Parameter((2, 2), PSD=True, value=matrix))))
    assert (problem.solve(), problem.status) == (pytest.approx(3), "optimal")
    assert weights[1] == matrix[1, 1] == ROUNDING_ERROR


def test_sign_follows_from_attributes():
    assert sr.Parameter(2, boolean=True).is_nonneg()
    assert not sr.Parameter(2, boolean=[(0,)]).is_nonneg()
    assert not sr.Variable(nonneg=np.False_).is_nonneg()


def declare_model(library, text, ratio):
    x = library.Variable(4)
    penalty, *constraints = run(f"[{text}]", library, {"x": x, "r": ratio})
    return library.Problem(library.Minimize(library.sum_squares(x - 2 * DATA["c"]) + penalty), constraints)


@pytest.mark.parametrize(
    "text",
    [
        "(1 - r) * norm1(x) + r * sum_squares(x)",
        "(r - 1) * sum(log(x))",
        "-r * sum(sqrt(x))",
        "-(r * sum(entr(x)))",
        "norm(x) / (1 - r)",
        "(c - r) @ abs(x)",
        "sum(multiply(c - r, exp(x)))",
        "r * ((1 - r) * norm(x) + r * max(x))",
        "(1 - r) * quad_form(x, P)",
        "sum(scalene(x - 2, r, 1 - r))",
        "square(pos((1 - r) * norm(x) - 1))",
        "max(hstack([r * norm1(x), (1 - r) * norm(x), x[0]]))",
        "quad_over_lin(r * abs(x), (1 - r) * sqrt(x[0]))",
        "0, (1 - r) * norm1(x) + r * sum_squares(x) <= 2",
        "0, r * log(x) >= 0.3, x <= 9",
    ],
)
def test_weight_of_unknown_sign_keeps_the_certificate(text):
    ratio = sr.Parameter(value=0.25)
    problem, reference = declare_model(sr, text, ratio), declare_model(cp, text, 0.25)
    expected = reference.solve(cp.CLARABEL)
    for result in (problem.compile().solve({ratio: 0.25}), (problem.solve(tol=1e-8), problem.result)[1]):
        assert (result.status, result.value) == ("optimal", pytest.approx(expected, rel=1e-5))
    assert problem.result.bound == pytest.approx(expected, rel=1e-5)
    assert "not proven convex" not in problem.explain()
    for actual, other in zip(problem.constraints, reference.constraints, strict=True):
        np.testing.assert_allclose(actual.dual_value, np.reshape(other.dual_value, actual.shape), rtol=5e-3, atol=5e-3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("(1 - r) * norm1(x)", 2 * DATA["c"] + 0.25), ("(1 - r) * sum_squares(x)", 4 * DATA["c"])],
)
def test_weight_of_wrong_sign_is_solved_locally_or_rejected_by_a_compiled_solver(text, expected):
    ratio = sr.Parameter(name="ratio", value=1.5)
    problem = declare_model(sr, text, ratio)
    problem.variables()[0].value = np.ones(4)
    problem.solve()
    assert (problem.status, problem.result.bound) == ("locally_optimal", None)
    np.testing.assert_allclose(problem.variables()[0].value, expected, rtol=1e-3)
    assert "weight that depends on ratio" in problem.explain()
    for solve in (problem.compile().solve, lambda: problem.compile().path({}, ratio, [0.1, 0.2, 0.3, 1.5])):
        with pytest.raises(ValueError, match="weight that depends on ratio"):
            solve()
    ratio.value = 0.5
    problem.solve()
    assert problem.status == "optimal"


def test_weight_of_unknown_sign_in_a_nonconvex_model():
    x, ratio = sr.Variable(value=1.0), sr.Parameter(value=0.5)
    problem = sr.Problem(sr.Minimize(sr.square(x - 2) + (1 - ratio) * sr.abs(x) + 0 * sr.sin(x)))
    problem.solve()
    assert x.value == pytest.approx(1.75, rel=1e-4)


def test_data_inside_a_nonlinear_function_is_not_assumed_nonnegative():
    data, x = sr.Parameter((2, 2)), sr.Variable(2, value=np.ones(2))
    solver = sr.Problem(sr.Minimize(sr.sum(sr.logistic(data @ sr.square(x))) + sr.sum_squares(x))).compile()
    result = solver.solve({data: [[0.5, -0.5], [-0.5, 0.5]]})
    assert (result.status, result.value) == ("locally_optimal", pytest.approx(2 * np.log(2)))


def test_weights_of_unknown_sign_on_streamed_rows():
    rng = np.random.default_rng(0)
    X, y, row_weights = rng.standard_normal((2000, 3)), rng.standard_normal(2000), rng.uniform(1, 2, 2000)
    weights, w = sr.Parameter(2000, value=row_weights), sr.Variable(3)
    problem = sr.Problem(sr.Minimize(weights @ sr.square(X @ w - y)))
    problem.solve(memory="20kB")
    np.testing.assert_allclose(w.value, np.linalg.solve(X.T * row_weights @ X, X.T * row_weights @ y), atol=1e-5)
