"""What users read: printed expressions, explanations and errors."""

import numpy as np
import pytest

import sartor as sr


def run(text):
    leaves = {"x": sr.Variable(3, "x"), "X": sr.Variable((2, 3), "X"), "t": sr.Variable(name="t")}
    leaves |= {"p": sr.Parameter(name="p"), "w": sr.Variable("d", "w"), "A": np.ones((5, 3)), "np": np}
    return eval(text, {**{name: getattr(sr, name) for name in sr.__all__}, **leaves})


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("sum_squares(A @ x - 1) / 2 + p * norm1(x)", "‖matrix(5×3) @ x - 1‖² / 2 + p * ‖x‖₁"),
        ("t - (p - x[0])", "t - (p - x[0])"),
        ("-(t + 1) / (2 * p)", "-(t + 1) / (2 * p)"),
        ("(t + 1) ** 2 + t**1.5", "(t + 1)² + t^1.5"),
        ("(-t) ** 2", "(-t)²"),
        ("max(X.T[1:, ::2], axis=0)", "max(X.T[1:, ::2], axis=0)"),
        ("abs(x - [1, 2, 3]) <= norm(x)", "|x - [1, 2, 3]| <= ‖x‖₂"),
        ("hstack([x, t]) == 0", "hstack([x, t]) == 0"),
        ("sum_smallest(x, 2) + std(x)", "sum_smallest(x, 2) + std(x)"),
        ("sum(w) / w.size", "sum(w) / d"),
        ("SOC(t, x)", "SOC(t, x)"),
        ("Problem(Maximize(t), [t <= 1, x >= t])", "maximize t\nsubject to t <= 1\n           t <= x"),
    ],
)
def test_printing(text, printed):
    assert str(run(text)) == printed


@pytest.mark.parametrize(
    "term", ["norm1(x)", "pos(1 - x[0])", "-log(t)", "pnorm(x, 3)", "sum_largest(x, 2)", "tv(X)", "quad_over_lin(x, t)"]
)
def test_explain_shows_terms_as_written(term):
    lines = run(f"Problem(Minimize({term} + exp(t)), [SOC(t, x)])").explain().splitlines()
    listed = {line.strip().split(": ")[0] for line in lines if line.startswith("  ") and ": " in line}
    assert listed == {str(run(term.lstrip("-"))), "exp(t)", "SOC(t, x)"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Variable(2, integer=True)", "continuous problems only"),
        ("Variable(2, complex=True)", "real problems only"),
        ("Variable(2, nonnegative=True)", "attribute nonnegative"),
        ("Variable((2, 3), PSD=True)", "must be square"),
        ("Variable((2, 2, 2))", "two dimensions"),
        ("Variable(-1)", "nonnegative integer"),
        ("Variable(2, bounds=1)", "must be a pair"),
        ("Parameter(2, value=[1, 2, 3])", r"cannot take a value of shape \(3,\)"),
        ("Parameter(nonneg=True, value=-1)", "declared nonneg, but contains -1"),
        ("x + np.ones(4)", "cannot broadcast"),
        ("x + np.ones((3, 1))", "3 × 3 matrix"),
        ("X @ X", "cannot multiply shapes"),
        ("2 @ x", "does not take a scalar"),
        ("x + 1j", "complex"),
        ("x + 'a'", "only real numbers"),
        ("x + None", "NaN|None"),
        ("x + np.nan", "NaN"),
        ("x / 0", "divided by zero"),
        ("x < 1", "strict inequalities"),
        ("x != 1", "not a convex constraint"),
        ("x[t]", "must be a number"),
        ("w[np.ones(3, bool)]", "one list of integers"),
        ("X >> 0", "square matrix"),
        ("norm([t, t])", "hstack"),
        ("t + np.dot(A, x)", "write @ for np.dot"),
        ("x**p", "exponent"),
        ("(-2) ** t", "must be positive"),
        ("sum(x, axis=1)", "axis 1"),
        ("reshape(x, (2, 2))", "cannot reshape"),
        ("vstack([x, X.T])", "cannot stack"),
        ("hstack([])", "nothing to stack"),
        ("diag(X, 1)", "square matrix"),
        ("diff(x, 3)", "less than the size"),
        ("huber(x, -1)", "nonnegative constant"),
        ("sum_largest(x, p)", "positive number"),
        ("pnorm(x, 'two')", "must be a number"),
        ("norm(X, 3)", "for a matrix"),
        ("geo_mean(x, [1, -1, 1])", "nonnegative weight"),
        ("var(x, ddof=3)", "ddof"),
        ("quad_form(x, np.eye(2))", "cannot take shapes"),
        ("matrix_frac(x, np.eye(2))", "shapes"),
        ("PowCone3D(t, t, t, 2)", "between 0 and 1"),
        ("Minimize(x)", "must be a scalar"),
        ("Problem(t)", "Minimize"),
        ("Problem(Minimize(t), [t])", "not a constraint"),
        ("Problem(Minimize(t), t >= 0)", "must be a list"),
        ("Problem(Minimize(p * t)).solve()", "p has no value"),
        ("Problem(Minimize(t)).solve(eps=1)", "eps is not an option"),
        ("Problem(Minimize(quad_form(x, np.diag([2, 1, -1])))).compile().solve()", "indefinite"),
        ("Problem(Minimize(p * abs(t))).compile().solve({p: -1})", "weight that depends on p"),
        ("Problem(Minimize(p * t**2)).compile().solve([1.0])", "data must be a dict"),
        ("Problem(Minimize(p * t**2)).compile().path(np.ones(2), p, [1.0])", "data must be a dict"),
        ("PowCone3D(x, x, x, [0.2, 0.3])", "alpha has shape"),
        ("norm(X, 'nuc', axis=0)", "whole matrix"),
        ("norm(X[:1], 3)", "for a matrix"),
        ("sum(X, axis=(0, -2))", "axis twice"),
        ("Parameter(bounds=(0, p))", "not expressions"),
        ("Problem(Minimize(t), [SOC(t, abs(x))]).solve()", "must be affine"),
    ],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        run(text)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Problem(Maximize(norm(x)))", "would have to be concave, but ‖x‖₂ is convex"),
        ("Problem(Minimize(sum(hstack([1, t * x[0]]))))", "curvature of t * x[0],"),
        ("Problem(Minimize(t), [abs(t) == 1])", "in the constraint |t| == 1,"),
    ],
)
def test_explanations_name_what_is_not_convex(text, reason):
    assert reason in run(text).explain()


def test_mistakes_of_python_itself():
    for text, kind, message in [
        ("0 <= t <= 1", TypeError, "two constraints"),
        ("x[3]", IndexError, "outside axis 0"),
        ("x[0, 0]", IndexError, "too many"),
    ]:
        with pytest.raises(kind, match=message):
            run(text)


def test_another_solver_is_ignored_with_one_warning():
    with pytest.warns(UserWarning, match="ignores solver=SCS, eps") as caught:
        assert run("Problem(Minimize(t), [t >= 1])").solve(solver=sr.SCS, eps=1, ignore_dpp=True) == pytest.approx(1)
    assert len(caught) == 1


def test_objectives_combine():
    t = sr.Variable()
    total = sum([sr.Minimize((t - 1) ** 2), sr.Minimize((t + 1) ** 2)]) / 2 - sr.Maximize(-(t**2))
    assert sr.Problem(total).solve() == pytest.approx(1)
