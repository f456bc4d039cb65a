"""Data that is streamed in blocks of rows gives the answers, the certificates and the statuses of data in memory."""

import re
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp

import sartor as sr
from solving.learning import EXTRAS, LOSSES, PENALTIES, Case, draw_case, draw_data, lasso_solver, solved

IN_BLOCKS = "Newton on blocks of rows"
X, Y = draw_data(300, 8, "sign")
SMALL = {"memory": "80kB", "threads": 1}


def streamed(case, **units):
    result = case.declare(**units).compile().solve(memory=300 * case.rows, threads=1)
    assert result.method == IN_BLOCKS
    return result


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_and_penalty_agrees_with_clarabel(loss, penalty):
    case = draw_case(loss, penalty, 0)
    case = replace(case, rows=case.rows + 20)
    case.check(streamed(case))


@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
def test_many_columns_of_which_few_move(loss):
    case = Case(loss, "l1", 150, 400, 0.1, 0.01, ("intercept",))
    case.check(streamed(case))


@pytest.mark.parametrize("unit", [1e-8, 1e8])
@pytest.mark.parametrize("what", ["objective_unit", "variable_unit", "constraint_unit"])
@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_units_do_not_matter(loss, what, unit):
    case = Case(loss, "l1_l2", 100, 8, extras=EXTRAS)
    case.check(streamed(case, **{what: unit}), **({} if what == "constraint_unit" else {what: unit}))


@pytest.mark.parametrize("mean", [1e3, 1e5])
@pytest.mark.parametrize("penalty", [sr.norm1, sr.sum_squares])
@pytest.mark.parametrize("loss", [sr.logistic, lambda z: sr.pos(1 + z)])
def test_features_need_no_centring(loss, penalty, mean):
    w, b = sr.Variable(8), sr.Variable()
    centred, shifted = (sr.mean(loss(-sr.multiply(Y, (X + shift) @ w + b))) + 0.01 * penalty(w) for shift in (0, mean))
    result, optimum = solved(shifted, **SMALL), solved(centred, tol=1e-9).value
    assert result.status == sr.OPTIMAL
    assert optimum * (1 - 1e-6) <= result.bound <= optimum * (1 + 1e-8) <= result.value * (1 + 2e-8)


@pytest.mark.filterwarnings("ignore::sartor.ConvergenceWarning")
@pytest.mark.parametrize("rows", [300, 60_000])
@pytest.mark.parametrize("is_mixed", [False, True])
def test_partly_separable_data_has_no_optimum(rows, is_mixed):
    """A rare feature occurs in one class alone. With one exception to that, there is an optimum."""
    data, y = draw_data(rows, 4, "sign")
    data[:, 3] = 0
    data[np.flatnonzero(y > 0)[:5], 3] = 1
    mixing = np.eye(4) + is_mixed * np.sin(np.arange(16) ** 2).reshape(4, 4)
    w = sr.Variable(4)
    for status in (sr.UNATTAINED, sr.OPTIMAL):
        objective = sr.mean(sr.logistic(-sr.multiply(y, (data @ mixing) @ w + sr.Variable())))
        assert solved(objective).status == solved(objective, memory=200 * rows, threads=1).status == status
        data[np.argmin(y), 3] = 1


def other_models():
    w, W, b = sr.Variable(8), sr.Variable((8, 3)), sr.Variable(3)
    places = np.argmax(X[:, :3] + X[:, 3:6] ** 2, axis=1)
    scores, one_hot, loss = X @ W + b, np.eye(3)[places], sr.mean(sr.logistic(-sr.multiply(Y, X @ w)))
    weights = np.arange(300) % 3
    return {
        "softmax": (sr.sum(sr.log_sum_exp(scores, axis=1)) - sr.sum(sr.multiply(one_hot, scores)) + sr.norm1(W),),
        "norms of rows": (sr.sum(sr.norm(scores - one_hot, 2, axis=1)) + sr.sum_squares(W),),
        "largest of rows": (
            sr.sum(sr.max(scores - one_hot, axis=1)) - sr.sum(sr.multiply(one_hot, scores)) + sr.sum_squares(W),
        ),
        "groups": (loss + 0.05 * (sr.norm2(w[:4]) + sr.norm2(w[4:])),),
        "ball": (loss, sr.norm2(w) <= 0.5),
        "simplex": (sr.sum_squares(X @ w - Y), w >= 0, sr.sum(w) == 1),
        "nested penalty": (loss + 0.05 * sr.square(sr.norm1(w)),),
        "quadratic form": (loss + sr.quad_form(w, np.eye(8) + 1),),
        "two losses": (loss + sr.norm1(X @ w - Y) / 300,),
        "sums of data": (weights @ sr.huber((X - sr.mean(X, axis=0)) @ w - Y) / sr.sum(weights),),
        "linear term": (sr.sum(sr.exp(X @ w)) - (weights @ sr.Constant(X)) @ w + sr.sum(Y),),
        "effects of groups": (sr.sum_squares(X @ w + b[places] - Y) + sr.norm1(b),),
        "transposed": (sr.sum_squares(w @ sr.Constant(X).T - Y),),
    }


@pytest.mark.parametrize("name", other_models())
def test_other_models_agree_with_the_solve_in_memory(name):
    model = other_models()[name]
    result, reference = solved(*model, **SMALL), solved(*model, tol=1e-8)
    assert (result.status, result.method) == (sr.OPTIMAL, IN_BLOCKS)
    assert result.value == pytest.approx(reference.value, rel=1e-6)
    assert (result.bound is None) <= (solved(*model).bound is None)
    assert result.bound is None or result.bound <= reference.value + 1e-8 * abs(reference.value)


def test_zeros_are_exact_and_duals_are_those_in_memory():
    w = sr.Variable(8, name="w")
    model = sr.sum_squares(X @ w - Y) + 60 * sr.norm1(w), sr.sum(w) == 0.1, w <= 0.2
    result, reference = solved(*model, **SMALL), solved(*model)
    assert 0 < np.count_nonzero(result["w"]) == np.count_nonzero(np.abs(reference["w"]) > 1e-7) < 8
    for rule in model[1:]:
        assert result.dual(rule) == pytest.approx(reference.dual(rule), abs=1e-3)


def test_duals_of_bounds_include_linear_costs_over_the_rows():
    w = sr.Variable(8)
    model = sr.sum_squares(X @ w - Y) - 3 * sr.sum(X @ w), w <= 0.05
    assert solved(*model, **SMALL).dual(model[1]) == pytest.approx(solved(*model).dual(model[1]), abs=1e-2)


@pytest.mark.parametrize("is_dask", [False, True])
def test_a_path_over_the_targets(is_dask):
    data, values = {"X": X, "lam": 5}, [Y, Y + X[:, 0], -Y]
    results = lasso_solver().path(data | ({"X": da.from_array(X, (100, -1))} if is_dask else {}), "y", values, **SMALL)
    assert {result.method for result in results} == {IN_BLOCKS}
    expected = [lasso_solver().solve(data | {"y": y}).value for y in values]
    assert [result.value for result in results] == pytest.approx(expected)


def test_a_path():
    data, values = {"X": X, "y": Y}, [100, 30, 1]
    results = lasso_solver().path(data, "lam", values, **SMALL)
    assert [one.value for one in results] == pytest.approx(
        [one.value for one in lasso_solver().path(data, "lam", values)]
    )


@pytest.mark.filterwarnings("ignore::sartor.ConvergenceWarning")
def test_statuses():
    w, t = sr.Variable(8), sr.Variable()
    hinge = sr.sum(sr.pos(1 - sr.multiply(Y, X @ w)))
    separable = sr.sum(sr.logistic(-sr.multiply(np.sign(X[:, 0]), X @ w)))
    assert solved(separable, **SMALL).status == sr.UNATTAINED
    assert solved(hinge, sr.sum(w) >= 1, w <= 0, **SMALL).status == sr.INFEASIBLE
    assert solved(hinge + t, **SMALL).status == sr.UNBOUNDED
    assert solved(sr.sum_squares(X @ w - X[:, 0]), **SMALL).value < 1e-12
    optimum = solved(hinge + sr.norm1(w)).value
    for limit, status in ({"max_iter": 1}, sr.ITERATION_LIMIT), ({"time_limit": 1e-9}, sr.TIME_LIMIT):
        result = solved(hinge + sr.norm1(w), **SMALL, **limit)
        assert result.status == status
        assert result.bound <= optimum <= result.value


def test_a_sampled_hessian_that_misses_a_rare_column():
    tall, y = draw_data(40_000, 4, "sign")
    tall[:, 3] = np.isin(np.arange(40_000), [5, 6, 7, 20_001])
    w = sr.Variable(4)
    objective = sr.sum(sr.logistic(-sr.multiply(y, tall @ w))) + 1e-3 * sr.norm1(w)
    result = solved(objective, memory="12MB", threads=1)
    assert (result.status, result.method) == (sr.OPTIMAL, IN_BLOCKS)
    assert result.value == pytest.approx(solved(objective).value, rel=1e-6)


def mapped(path, array):
    np.save(path, array)
    return np.load(path, mmap_mode="r")


def mapped_csr(folder, array, values, indices):
    matrix = sp.csr_array(array)
    matrix.data = mapped(folder / "data.npy", matrix.data.astype(values))
    matrix.indices = mapped(folder / "indices.npy", matrix.indices.astype(indices))
    matrix.indptr = mapped(folder / "indptr.npy", matrix.indptr.astype(indices))
    return matrix


FILES = {
    "float64": lambda folder, a: mapped(folder / "X.npy", a),
    "float32": lambda folder, a: mapped(folder / "X.npy", a.astype(np.float32)),
    "int8": lambda folder, a: mapped(folder / "X.npy", a.astype(np.int8)),
    "fortran": lambda folder, a: mapped(folder / "X.npy", np.asfortranarray(a)),
    "some columns": lambda folder, a: mapped(folder / "X.npy", np.c_[a, a[:, 0]])[:, :-1],
    "csr": lambda folder, a: mapped_csr(folder, a, np.float64, np.int32),
    "csr of other types": lambda folder, a: mapped_csr(folder, a, np.float32, np.int64),
}


@pytest.mark.parametrize("memory", [None, "2MB"])
@pytest.mark.parametrize("kind", FILES)
def test_a_file(kind, memory, tmp_path):
    array, y = draw_data(6000, 40)
    array = array.round()
    result = lasso_solver().solve({"X": FILES[kind](tmp_path, array), "y": y, "lam": 100}, memory=memory)
    assert (result.method == IN_BLOCKS) == (memory is not None)
    assert result.value == pytest.approx(lasso_solver().solve({"X": array, "y": y, "lam": 100}).value, rel=1e-6)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("offset", [0, 2**12])
def test_the_budget_holds(tmp_path, offset):
    """In memory, this solve takes over 100 MB beside the data."""
    script = """
import sys
import numpy as np, sartor as sr
X = np.lib.format.open_memmap(sys.argv[1], "w+", np.float32, (600_000, 10))
np.random.default_rng(0).standard_normal(dtype=np.float32, out=X)
w, y = sr.Variable(10), np.where(X[:, 0] > np.sin(np.arange(len(X))), 1.0, -1.0)
X += int(sys.argv[2])
problem = sr.Problem(sr.Minimize(sr.mean(sr.logistic(-sr.multiply(y, X @ w + sr.Variable()))) + 0.01 * sr.norm1(w)))
open("/proc/self/clear_refs", "w").write("5")
print(open("/proc/self/status").read())
problem.solve(memory="20MB", threads=2)
assert problem.status == sr.OPTIMAL
print(open("/proc/self/status").read())
"""
    report = subprocess.check_output([sys.executable, "-c", script, tmp_path / "X.npy", str(offset)], text=True)
    before, after = map(int, re.findall(r"VmHWM:\s*(\d+)", report))
    assert 1024 * (after - before) < 25e6


def test_sparse_float32_is_widened_a_block_at_a_time():
    matrix, y = sp.random_array((20_000, 50), density=0.5, format="csr", dtype=np.float32, rng=0), np.arange(20_000) % 2
    data, solver = {"X": matrix, "y": y.astype(float), "lam": 10}, lasso_solver()
    tracemalloc.start()
    result = solver.solve(data, memory="2MB", threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * matrix.nnz
    for whole in (matrix, matrix.astype(float)):
        assert result.value == pytest.approx(solver.solve(data | {"X": whole}).value, rel=1e-6)


def refusals():
    w, z = sr.Variable(8), sr.Variable(300)
    residuals = X @ w - Y
    return [
        ("norm2 takes several rows together", sr.norm2(residuals)),
        ("a slice takes several rows together", sr.norm1(residuals[1:])),
        ("a variable for each row", sr.sum_squares(residuals - z) + sr.norm1(z)),
        ("the rows are in a constraint", sr.norm1(w), residuals <= 5),
        ("the rows are in a constraint", sr.norm1(w), sr.sum_squares(residuals) <= 500),
        ("inside a function or a constraint", sr.sum_squares(residuals), sr.mean(X @ w) == 0),
        ("a loss is infinite for some arguments", -sr.sum(sr.log(X @ w + 9))),
        ("not stored by rows", sr.sum_squares(sp.csc_array(X) @ w - Y)),
    ]


@pytest.mark.parametrize("place", range(len(refusals())))
def test_any_other_model_is_refused_with_the_reason(place):
    reason, *model = refusals()[place]
    with pytest.raises(ValueError, match=reason):
        solved(*model, **SMALL)


def test_bad_input():
    data = {"X": X, "y": Y, "lam": 1}
    for memory in ("lots", -1, np.nan, 5):
        with pytest.raises(ValueError, match="memory is"):
            lasso_solver().solve(data, memory=memory)
    with pytest.raises(ValueError, match=r"y has shape \(299,\)"):
        lasso_solver().solve(data | {"y": Y[1:]}, **SMALL)
    broken = X.copy()
    broken[200, 3] = np.nan
    with pytest.raises(ValueError, match="X contains NaN") as error:
        lasso_solver().solve(data | {"X": broken}, **SMALL)
    row, column, first = map(int, re.findall(r"\d+", str(error.value)))
    assert (first + row, column) == (200, 3)
