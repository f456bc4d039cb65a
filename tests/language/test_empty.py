"""Expressions without entries have NumPy's value where one exists, and raise ValueError otherwise."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import sartor as sr
from language.cases import run


def test_no_atom_crashes_on_empty_arguments():
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    command = [sys.executable, "-W", "ignore", "-m", "language.empty_models"]
    process = subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr[-2000:]
    assert int(process.stdout) > 1500  # the models that were solved, not rejected


def declare_empty_slice(has_named_size):
    """An empty slice of a variable, and a cost that has the minimum 0 and fixes the variable's size."""
    size = "n" if has_named_size else 2
    x = sr.Variable(size, value=np.ones(2))
    return x[2:], sr.sum_squares(x - sr.Parameter(size, value=np.ones(2)))


@pytest.mark.parametrize("has_named_size", [False, True])
@pytest.mark.parametrize("is_convex", [True, False])
@pytest.mark.parametrize(
    "text", ["sum(exp(e))", "sum_squares(e)", "norm1(e)", "norm(e)", "norm_inf(e)", "pnorm(e, 3)", "sum_largest(e, 2)"]
)
def test_sum_or_norm_of_no_entries_is_zero(text, is_convex, has_named_size):
    empty, cost = declare_empty_slice(has_named_size)
    atom, level = run(text, sr, {"e": empty if is_convex else sr.sin(empty)}), sr.Variable()
    assert atom.value == 0
    assert sr.Problem(sr.Minimize(cost + atom + 1)).solve() == pytest.approx(1, rel=1e-5)
    bound = atom <= level - 3
    assert sr.Problem(sr.Minimize(cost + level), [bound]).solve() == pytest.approx(3, rel=1e-5)
    assert bound.dual_value == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize("has_named_size", [False, True])
@pytest.mark.parametrize("name", ["max", "min", "ptp", "mean", "log_sum_exp", "geo_mean", "harmonic_mean"])
def test_undefined_reduction_raises(name, has_named_size):
    empty, cost = declare_empty_slice(has_named_size)
    uses = [lambda atom: atom.value, lambda atom: sr.Problem(sr.Minimize(cost + atom)).solve()]
    for use in [*uses, lambda atom: sr.Problem(sr.Minimize(cost), [atom <= 1]).solve()]:
        with pytest.raises(ValueError, match="undefined.*empty"):
            use(getattr(sr, name)(empty))


def test_empty_constraints_hold_and_have_empty_duals():
    empty, square, t = sr.Variable(0), sr.Variable((0, 0), symmetric=True), sr.Variable()
    constraints = [empty >= 1, empty == 1, square >> 0, sr.SOC(t - 1, empty)]
    assert sr.Problem(sr.Minimize(t), constraints).solve() == pytest.approx(1, rel=1e-5)
    assert [constraint.dual_value.shape for constraint in constraints[:3]] == [(0,), (0,), (0, 0)]
    assert (empty.value.shape, constraints[3].dual_value[1].shape) == ((0,), (0,))
    assert sr.Problem(sr.Minimize(t**2), [sr.norm(empty) <= -1]).solve() == np.inf


@pytest.mark.parametrize("layout", [np.array, sp.csr_array, sp.csc_array])
@pytest.mark.parametrize(("shape", "expected"), [((0, 3), 0), ((3, 0), 3), ((0, 0), 0)])
def test_compiled_solver_accepts_zero_rows_or_columns(shape, expected, layout):
    X, y, w = sr.Parameter(("n", "d")), sr.Parameter("n"), sr.Variable("d")
    solver = sr.Problem(sr.Minimize(sr.sum_squares(X @ w - y) + sr.norm1(w - 1))).compile()
    result = solver.solve({X: layout(np.ones(shape)), y: np.ones(shape[0])})
    assert (result.status, result.value) == ("optimal", pytest.approx(expected))
    np.testing.assert_allclose(result[w], np.ones(shape[1]), strict=True)
