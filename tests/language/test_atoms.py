"""Every atom against CVXPY's."""

import pickle
import re

import cvxpy as cp
import numpy as np
import pytest

import sartor as sr
from language.cases import CALLS, POINT, model, run, run_at_point, variables_of
from sartor.model.atoms import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore:::cvxpy", "ignore::DeprecationWarning")
ATOMS = {name for family in FAMILIES for name in family.__all__}


def test_every_atom_is_exported_and_has_a_case():
    assert set(re.findall(r"\w+", " ".join(CALLS))) >= ATOMS
    namespace = {}
    exec("from sartor import *", namespace)
    assert ATOMS | {"Problem", "compare"} <= namespace.keys()


@pytest.mark.parametrize("call", CALLS)
def test_value_shape_and_curvature(call):
    ours, theirs = (run_at_point(call, library) for library in (sr, cp))
    assert ours.shape == np.shape(ours.value) == theirs.shape
    assert ours.curvature == theirs.curvature
    np.testing.assert_allclose(ours.value, np.reshape(theirs.value, theirs.shape), rtol=1e-9, atol=1e-12)


ARGUMENTS = ["{}", "abs({})", "-abs({})", "sqrt({})", "-sqrt({})", "(exp({}) - 2)", "log({})"]


@pytest.mark.parametrize("call", [call for call in CALLS if "keepdims" not in call and "S" not in call])
def test_composition_proves_what_cvxpy_proves_and_nothing_false(call):
    rng = np.random.default_rng(0)
    for argument in ARGUMENTS:
        text = re.sub(r"\b[xX]\b", lambda found, argument=argument: f"({argument.format(found[0])})", call)
        variables = variables_of(sr)
        if call.startswith("harmonic_mean") and argument.startswith("-"):
            continue  # CVXPY refuses an argument with no point in the domain
        ours, theirs = run(text, sr, variables), run(text, cp, variables_of(cp))
        claims = [name for name in ("is_convex", "is_concave", "is_nonneg", "is_nonpos") if getattr(ours, name)()]
        for name in {"is_convex", "is_concave", "is_nonneg", "is_nonpos"}.difference(claims):
            assert theirs.is_zero() or not getattr(theirs, name)(), (text, name)
        for name in claims:
            if not getattr(theirs, name)():
                assert all(_holds(name, ours, variables, rng) for _ in range(20)), (text, name)


def _holds(claim, atom, variables, rng):
    """Whether the claim holds at a random segment's middle, where the atom is finite."""
    ends = {name: rng.uniform(rng.choice([-2, 0]), 3, (2, *x.shape)) for name, x in variables.items()}
    values = []
    for share in (0, 1, 0.5):
        for name, x in variables.items():
            x.value = share * ends[name][0] + (1 - share) * ends[name][1]
        try:
            values.append(atom.value)
        except ValueError:
            return True
    if not np.isfinite(values).all():
        return True
    measure = (values[0] + values[1]) / 2 - values[2] if claim in ("is_convex", "is_concave") else values[2]
    return np.all(measure * (1 if claim in ("is_convex", "is_nonneg") else -1) >= -1e-9 * (1 + np.abs(values).max()))


@pytest.mark.parametrize("place", ["objective", "nested", "constraint"])
@pytest.mark.parametrize("call", [call for call in CALLS if "keepdims" not in call or "axis=1" in call])
def test_solve(call, place):
    ours, theirs = model(call, place, sr), model(call, place, cp)
    ours.solve(time_limit=5)
    assert ours.status == "optimal"
    assert ours.value == pytest.approx(theirs.solve(cp.CLARABEL), rel=2e-5, abs=1e-6)
    assert ours.objective.value == pytest.approx(ours.value, rel=1e-6, abs=1e-9)
    assert all(rule.value(1e-4) for rule in ours.constraints)


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("log(1 + exp(x))", lambda x, X: np.logaddexp(0, x)),
        ("log1p(exp(x))", lambda x, X: np.logaddexp(0, x)),
        ("log(sum(exp(X), axis=1))", lambda x, X: np.logaddexp.reduce(X, axis=1)),
        ("sqrt(sum_squares(x))", lambda x, X: np.linalg.norm(x)),
        ("sqrt(sum(x**2))", lambda x, X: np.linalg.norm(x)),
        ("(x - 1) @ (x - 1)", lambda x, X: (x - 1) @ (x - 1)),
        ("multiply(x, x)", lambda x, X: x * x),
        ("x @ np.diag([1, 2, 3, 4]) @ x", lambda x, X: x**2 @ [1, 2, 3, 4]),
        ("2**x", lambda x, X: 2**x),
        ("pnorm(X - 1, 3, axis=0)", lambda x, X: np.linalg.norm(X - 1, 3, axis=0)),
        ("X.var(axis=1, ddof=1)", lambda x, X: X.var(axis=1, ddof=1)),
    ],
)
def test_convex_spellings_beyond_the_rules(text, formula):
    variables = variables_of(sr)
    atom = run(text, sr, variables)
    variables["x"].value, variables["X"].value = POINT["x"], POINT["X"]
    assert atom.curvature == "CONVEX"
    np.testing.assert_allclose(atom.value, formula(POINT["x"], POINT["X"]))


def test_a_sparse_laplacian_has_the_sign_of_its_diagonal():
    from scipy.sparse import csgraph, random_array

    x = sr.Variable(30)
    for seed in range(10):
        edges = random_array((30, 30), density=0.2, random_state=seed)
        laplacian = csgraph.laplacian(edges + edges.T)
        assert sr.quad_form(x, laplacian).curvature == "CONVEX"
        assert sr.quad_form(x, -laplacian).curvature == "CONCAVE"


def test_matrix_frac_is_not_monotone_in_a_positive_matrix():
    assert not sr.matrix_frac(sr.abs(sr.Variable(2)), np.array([[1, 0.9], [0.9, 1]])).is_dcp()


@pytest.mark.parametrize(
    "text",
    [
        "sum_squares(x - mean(x) - y) + norm1(x)",
        "var(x - y) + norm1(x)",
        "norm1(y * sum(x) + x - 1) + sum_squares(x)",
        "sum(logistic(x - y @ x / 300)) + sum(x - mean(x) / 2) + sum_squares(x)",
        "sum(maximum(y, y @ x)) + sum_squares(x - y)",
    ],
)
def test_a_sum_that_is_spread_over_many_entries(text):
    y = np.random.default_rng(0).standard_normal(300)
    ours, theirs = (
        library.Problem(library.Minimize(run(text, library, {"x": library.Variable(300), "y": y})))
        for library in (sr, cp)
    )
    assert ours.solve() == pytest.approx(theirs.solve(cp.CLARABEL), rel=1e-5)
    assert (ours.status, ours.objective.value) == ("optimal", pytest.approx(ours.value))
    assert int(re.search(r"(\d+) coefficients", ours.explain())[1]) < 10 * 300


@pytest.mark.parametrize("place", ["objective", "nested", "constraint"])
@pytest.mark.parametrize(
    "text",
    [
        "sum(maximum(x, 2 * x - 1, x[0])) + sum(square(pos(x - c)) + 3 * huber(x - c) + 2 * (x - c))",
        "sum(maximum(abs(x - c), square(x))) + sum(huber(pos(x) + abs(x), 0.5))",
        "sum(maximum(abs(X), c) + abs(x)) + sum(pos(abs(X) - c[:3, None]))",
        "sum(abs(C @ x) + pos(1 - C @ x) + square(2 * (C @ x) + 1))",
        "sum(exp(X) - x) + sum(logistic(x) - 2 * x) + sum(np.abs(C) @ abs(x))",
        "max(hstack([norm(x), norm1(X), 1])) + norm(cumsum(square(x)))",
        "quad_over_lin(abs(x), sqrt(x[0])) + exp(quad_form(x, P) / 10)",
        "pnorm(x, 3) ** 2 + norm(x) ** 3 + sum(abs(x) ** 3)",
        "lambda_max(X[:, 1:] + X[:, 1:].T) + sum_largest(x, 9) + sum(cummax(x[:1]))",
        "sum(x) + 0 * sum(log(x)) - 0 * norm1(x) + norm(x)",
        "sum(pos(x - 0 * abs(x))) - sum(sqrt(cumsum(x + 0 * exp(x))))",
    ],
)
def test_compositions(text, place):
    test_solve(text, place)


def test_zero_times_an_atom_keeps_its_domain():
    x = sr.Variable()
    assert sr.Problem(sr.Minimize((x + 1) ** 2 + 0 * sr.sqrt(x))).solve() == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize("call", CALLS)
def test_a_problem_survives_pickling(call):
    problem = model(call, "objective", sr)
    copy = pickle.loads(pickle.dumps(problem))
    assert (str(copy), copy.objective.value) == (str(problem), problem.objective.value)


def test_lambda_max_makes_its_argument_symmetric():
    test_solve("lambda_max(X[:, 1:]) + X[0, 2]", "objective")
