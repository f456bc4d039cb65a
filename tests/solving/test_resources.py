"""Limits of time and memory."""

import _thread
import subprocess
import sys
import threading
import time
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp

import sartor as sr
from solving.learning import draw_data, solved

# The aim is 0.2 s. The rest allows for a loaded machine, and is still far less than any of these solves takes.
PROMPTLY = 0.6
ENGINES = ["working set of columns", "working set of rows", "Newton", "interior point"]


@cache
def slow_solver(engine):
    """Takes many seconds at `strength` 1e-7, and little at 1e3."""
    strength = sr.Parameter(nonneg=True, name="strength", value=1e-7)
    rng = np.random.default_rng(0)
    if engine in ("working set of rows", "interior point"):
        rows, columns, each = (60_000, 20_000, 10) if engine == "working set of rows" else (20_000, 8000, 4)
        places = np.arange(rows).repeat(each), rng.integers(columns, size=rows * each)
        X = sp.csr_array((rng.standard_normal(rows * each), places))
    else:
        X = rng.standard_normal((2500, 2500)) + 3 * rng.standard_normal((2500, 1))
    w, y = sr.Variable(X.shape[1]), rng.choice([-1, 1], X.shape[0])
    loss = sr.square(X @ w - y) if engine == "working set of columns" else sr.pos(1 - sr.multiply(y, X @ w))
    penalty = sr.sum_squares(w) if engine == "working set of rows" else sr.norm1(w)
    return sr.Problem(sr.Minimize(sr.mean(loss) + strength * penalty)).compile()


@pytest.mark.parametrize("engine", ENGINES)
def test_the_time_limit_stops_promptly_with_a_point(engine):
    solver = slow_solver(engine)
    with pytest.warns(sr.ConvergenceWarning, match="time_limit"):
        result = solver.solve(time_limit=0.2)
    assert result.status == sr.TIME_LIMIT
    assert result.method.startswith(engine)
    assert result.seconds < 0.2 + PROMPTLY
    assert np.isfinite(result[solver.variables[0]]).all()
    assert result.bound <= result.value


@pytest.mark.parametrize("engine", ENGINES[:3])
def test_ctrl_c_stops_promptly_and_leaves_the_solver_usable(engine):
    solver = slow_solver(engine)
    timer = threading.Timer(0.2, _thread.interrupt_main)
    started = time.perf_counter()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            solver.solve(time_limit=10)
    finally:
        timer.cancel()
    assert time.perf_counter() - started < 0.2 + PROMPTLY
    assert solver.solve({"strength": 1e3}).status == sr.OPTIMAL


def test_the_time_limit_is_for_a_whole_path():
    with pytest.warns(sr.ConvergenceWarning, match="time_limit"):
        results = slow_solver(ENGINES[0]).path({}, "strength", [1e-7] * 6, time_limit=0.2)
    assert [result.status for result in results] == [sr.TIME_LIMIT] * 6
    assert sum(result.seconds for result in results) < 0.2 + PROMPTLY


def test_a_time_limit_before_the_first_step_still_gives_a_point():
    X, y = draw_data(50, 20)
    w = sr.Variable(20, bounds=(1, 2))
    with pytest.warns(sr.ConvergenceWarning):
        result = solved(sr.sum_squares(X @ w - y), time_limit=1e-9)
    assert result.value == pytest.approx(np.sum((X @ result[w] - y) ** 2))
    assert result[w].min() >= 1


def run_alone(script, timeout=100):
    """The output of a new interpreter, whose peak memory is then its own."""
    prelude = """
import resource, numpy as np, scipy.sparse as sp, sartor as sr
rng = np.random.default_rng(0)
def status(key):
    return 1024 * next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(key))
"""
    done = subprocess.run([sys.executable, "-c", prelude + script], capture_output=True, text=True, timeout=timeout)
    assert done.returncode == 0, done.stderr
    return done.stdout


def peak_bytes_added(setup, objective):
    script = f"""
{setup}
before = status("VmRSS")
problem = sr.Problem(sr.Minimize({objective}))
problem.solve()
assert problem.status == sr.OPTIMAL
print(status("VmHWM") - before)
"""
    return int(run_alone(script))


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's figures for memory")


@on_linux
def test_ten_thousand_solves_leak_nothing():
    script = """
import gc
X, y = rng.standard_normal((8, 6)), np.resize([-1.0, 1.0], 8)
wide = sp.random_array((8, 300), density=0.05, format="csr", rng=0)
w, v, unknown = sr.Variable(6), sr.Variable(300), sr.Parameter(8, name="y")
objectives = [
    sr.sum_squares(X @ w - unknown) + sr.norm1(w),
    sr.sum_squares(X @ w - unknown) + sr.norm2(w[:3]) + sr.norm2(w[3:]),
    sr.sum(sr.pos(1 - sr.multiply(unknown, wide @ v))) + sr.sum_squares(v),
    sr.quad_form(w, X.T @ X) - unknown @ X @ w + sr.norm1(w),
    sr.sum(sr.logistic(sr.multiply(unknown, X @ w))) + sr.sum_squares(w),
    sr.norm1(X @ w - unknown),
]
solvers = [sr.Problem(sr.Minimize(objective)).compile() for objective in objectives]
def resident_after(solves):
    for k in range(solves):
        solvers[k % 6].solve({"y": y.copy()}, tol=0.1)[v if k % 6 == 2 else w]
        if k % 20 == 0:
            sr.Problem(sr.Minimize(sr.sum_squares(X.copy() @ w - y)), [w >= 0]).solve(tol=0.1)
            try:
                solvers[0].solve({"y": y * np.nan})
            except ValueError:
                gc.collect(0)
    gc.collect()
    return status("VmRSS")
before = resident_after(600)
print(len({solver.solve({"y": y}).method for solver in solvers}), resident_after(10_000) - before)
"""
    engines, growth = map(int, run_alone(script).split())
    assert engines == 6
    assert growth < 150_000  # the least block that one solve in two could leak adds 160,000 bytes


@on_linux
@pytest.mark.slow
@pytest.mark.parametrize(
    "call", ["sr.stats.mmd_test(X, Y, n_resamples=9)", "sr.stats.hsic_test(X, Y, n_resamples=1)", "KMM().fit(X, Y)"]
)
def test_fifty_thousand_points_a_side_take_under_a_gigabyte(call):
    script = f"""
from sartor.adapt import KMM
X, Y = rng.standard_normal((50_000, 3)), 0.8 * rng.standard_normal((50_000, 3)) + 0.3
{call}
print(status("VmHWM"))
"""
    assert int(run_alone(script, timeout=1000)) < 1e9


@on_linux
@pytest.mark.parametrize("layout", ["csc", "coo"])
def test_no_sparse_layout_is_made_dense(layout):
    setup = f"""
n, d = 50_000, 5000
X, w = sp.csr_array((rng.random(n), rng.integers(d, size=n), np.arange(n + 1))).asformat("{layout}"), sr.Variable(d)
"""
    assert peak_bytes_added(setup, "sr.sum_squares(X @ w - rng.random(n)) + 10 * sr.norm1(w)") < 1e8  # of 2 GB


@on_linux
def test_the_factor_of_a_tree_does_not_fill_in():
    """From the root down, which is the order of the variables, it would be dense."""
    setup = "children, x = np.arange(1, 10_000), sr.Variable(10_000)"
    assert (
        peak_bytes_added(setup, "sr.norm1(x[children] - x[children // 2]) + sr.sum_squares(x - rng.random(10_000))")
        < 5e7
    )


@on_linux
def test_weights_and_centring_keep_a_million_sparse_rows_sparse():
    setup = """
n, d = 10**6, 2000
X = sp.csr_array((rng.random(n), rng.integers(d, size=n), np.arange(n + 1)))
y, weights, w = X @ (np.arange(d) < 5) + rng.random(n), rng.random(n), sr.Variable(d)
"""
    objective = "weights @ sr.square(X @ w - X.mean(axis=0) @ w - y) + 30 * sr.norm1(w)"
    assert peak_bytes_added(setup, objective) < 1e9  # a dense copy takes 16 GB


@on_linux
@pytest.mark.parametrize(
    "objective",
    [
        "sr.sum_squares(X @ w + b - y) / len(y) + 0.01 * sr.norm1(w)",
        "sr.mean(sr.pos(1 - sr.multiply(y, X @ w + b))) + 0.01 * sr.sum_squares(w)",
    ],
    ids=["lasso", "svm"],
)
def test_a_solve_adds_at_most_one_copy_of_the_data(objective):
    setup = """
X = rng.standard_normal((20_000, 400))
y, w, b = np.sign(X[:, 0] + rng.standard_normal(len(X))), sr.Variable(400), sr.Variable()
"""
    assert peak_bytes_added(setup, objective) < 1.25 * 8 * 20_000 * 400


@on_linux
@pytest.mark.parametrize(
    "objective",
    [
        "sr.sum_squares(sr.Variable((10**6, 10**6)) - 1)",
        "sr.norm1(sr.Variable((10**6, 1)) - np.ones((1, 10**6)))",
    ],
    ids=["variable", "broadcast"],
)
def test_a_problem_too_large_for_memory_says_its_size(objective):
    # The limit on the address space protects the machine if the guard fails, and then the message has no size.
    script = f"""
resource.setrlimit(resource.RLIMIT_AS, (6 * 2**30, 6 * 2**30))
try:
    sr.Problem(sr.Minimize({objective})).solve()
except MemoryError as error:
    print(error)
"""
    assert " GB" in run_alone(script)
