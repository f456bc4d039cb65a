"""The comparison with CVXPY's solvers."""

import cvxpy as cp
import numpy as np
import pytest
from matplotlib.figure import Figure

import sartor as sr
from sartor.interop import peers

TARGET = np.array([3.0, -1, 4])


def _projection(library):
    x = library.Variable(3, nonneg=True)
    return library.Problem(library.Minimize(library.norm(x - TARGET) + 1), [library.sum(x) <= 3]), x


@pytest.fixture(scope="module")
def table():
    problem, x = _projection(sr)
    comparison = sr.compare(
        problem, {"OSQP": {}, "NO_SUCH": {}, "CLARABEL": {"verbose": True}, "SCS": {"max_iters": 3}}
    )
    assert x.value is None and problem.status is None
    return comparison


def test_solvers_agree_with_the_closed_form(table):
    for row in (table["sartor"], table["clarabel"]):
        assert (row.status, row.objective) == ("optimal", pytest.approx(4, rel=1e-5))
        assert row.violation < 1e-5
        assert 0 < row.solver_seconds < row.seconds


def test_figures_come_from_the_returned_point(table):
    problem, x = _projection(cp)
    with pytest.warns(UserWarning):
        problem.solve(cp.SCS, max_iters=3)
    assert table["SCS"].objective == pytest.approx(np.linalg.norm(x.value - TARGET) + 1)
    assert table["SCS"].violation == pytest.approx(max(x.value.sum() - 3, -x.value.min(), 0))
    assert abs(table["SCS"].objective - 4) > 1e-3


def test_a_peer_that_fails_is_a_row(table):
    assert (table["OSQP"].status, table["OSQP"].objective) == ("failed", None)
    assert "not installed" in table["NO_SUCH"].note


def test_text_html_and_figure(table):
    lines = str(table).splitlines()
    assert [line.split()[0] for line in lines] == ["solver", "sartor", "OSQP", "NO_SUCH", "CLARABEL", "SCS"]
    assert table._repr_html_().count("<tr>") == 6
    ax = table.plot(Figure().subplots())
    assert list(ax.lines[0].get_xdata()) == [row.seconds for row in table if row.status != "failed"]
    assert ax.get_yticklabels()[1].get_text() == "OSQP (failed)"


def test_a_peer_that_passes_the_limit_is_stopped_and_the_next_runs():
    rng = np.random.default_rng(0)
    x = cp.Variable(30)
    problem = cp.Problem(cp.Minimize(cp.norm1(rng.standard_normal((60, 30)) @ x - 1)))
    endless = {"eps_abs": 1e-300, "eps_rel": 1e-300, "max_iters": 10**9}
    table = sr.compare(problem, {"SCS": endless, "CLARABEL": {}}, time_limit=1)
    assert [row.status for row in table] == ["optimal", "time_limit", "optimal"]


def test_a_peer_that_crashes_is_a_row(monkeypatch):
    monkeypatch.setattr(peers, "_PROGRAM", "import os; os._exit(3)")
    table = sr.compare(_projection(sr)[0])
    assert {row.status for row in table.rows[1:]} == {"failed"}
    assert table["CLARABEL"].note == "its process ended with code 3"


def test_model_that_its_data_makes_nonconvex_is_solved_locally():
    x = sr.Variable(bounds=(1, 2))
    table = sr.compare(sr.Problem(sr.Minimize(sr.Parameter(value=-1.0) * sr.square(x))), solvers=[])
    assert (table["sartor"].status, table["sartor"].objective) == ("locally_optimal", pytest.approx(-4))
