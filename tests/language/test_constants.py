"""A write to an array after it entered an expression has no effect, or raises an error."""

import datetime
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import sartor as sr

CONTAINERS = {
    "C order": np.array,
    "Fortran order": np.asfortranarray,
    "float32": np.float32,
    "csr": sp.csr_array,
    "csc": sp.csc_array,
    "frame": pd.DataFrame,
}


def negate_in_place(data):
    if isinstance(data, pd.DataFrame):
        data.iloc[:, :] = -data.to_numpy()
    else:
        entries = data.data if sp.issparse(data) else data
        entries *= -1


def make_matrix(row_count, column_count):
    return np.random.default_rng(0).integers(1, 9, (row_count, column_count)).astype(float)


def declare_least_squares(data, targets):
    w = sr.Variable(data.shape[1])
    return sr.Problem(sr.Minimize(sr.sum_squares(data @ w - targets))), w


@pytest.mark.parametrize("container", CONTAINERS)
def test_small_constant_keeps_its_value(container):
    matrix = make_matrix(30, 3)
    data, targets = CONTAINERS[container](matrix.copy()), matrix @ [1, 2, 3]
    problem, w = declare_least_squares(data, targets)
    negate_in_place(data)
    targets += 5
    problem.solve()
    np.testing.assert_allclose(w.value, [1, 2, 3], rtol=1e-4)


@pytest.mark.parametrize("container", CONTAINERS)
def test_large_constant_is_checked_on_each_use(container, tmp_path):
    matrix = make_matrix(30_000, 4)
    data = CONTAINERS[container](matrix.copy())
    problem, w = declare_least_squares(data, matrix @ [1, 2, 3, 4])
    pickle.loads(pickle.dumps(problem)).solve()
    problem.solve()
    negate_in_place(data)
    uses = [problem.solve, lambda: problem.objective.value, lambda: sr.to_cvxpy(problem)]
    for use in [*uses, lambda: problem.compile().export(tmp_path / "model")]:
        with pytest.raises(ValueError, match="modified after it entered"):
            use()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(502, 502), (400, 300)])
def test_write_to_any_row_or_column_is_detected(shape, order):
    data = np.ones(shape, order=order)
    constant = sr.Constant(data)
    for line in [*data[::7], *data.T[::7]]:
        line += 1
        with pytest.raises(ValueError, match="modified"):
            _ = constant.value
        line -= 1
    assert sr.sum(constant).value == data.size


def test_write_to_one_entry_of_large_vector_is_detected_between_uses():
    x, target = sr.Variable(200_000), np.zeros(200_000)
    earlier = sr.sum_squares(x - target)
    target[12_345] = 1
    with pytest.raises(ValueError, match="modified"):
        sr.Problem(sr.Minimize(sr.sum_squares(x - target) + earlier)).solve()


def test_write_to_memory_mapped_constant_is_detected(tmp_path):
    data = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", float, (30_000, 4))
    data[:] = make_matrix(30_000, 4)
    problem, _ = declare_least_squares(data, np.ones(30_000))
    problem.solve()
    data *= 2
    with pytest.raises(ValueError, match="modified"):
        problem.solve()


def test_sorting_sparse_indices_is_not_a_modification():
    matrix = make_matrix(30_000, 4)
    data = sp.csr_array((matrix[:, ::-1].ravel(), np.tile(np.int32([3, 2, 1, 0]), 30_000), 4 * np.arange(30_001)))
    data.indices = data.indices.astype(np.int32)
    problem, w = declare_least_squares(data, matrix @ [1, 2, 3, 4])
    data.indptr = data.indptr.astype(np.int32)
    data.sort_indices()
    problem.solve()
    np.testing.assert_allclose(w.value, [1, 2, 3, 4], rtol=1e-4)


@pytest.mark.parametrize(("row_count", "use_count"), [(100_000, 1), (5000, 100)])
def test_large_data_is_not_copied_and_small_data_is_copied_once(row_count, use_count):
    data, w = make_matrix(row_count, 10), sr.Variable(10)
    tracemalloc.start()
    try:
        products = [data @ w for _ in range(use_count)]
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 0.05 * len(products) * data.nbytes


def test_arrays_that_differ_in_one_entry_are_not_merged():
    constants = [sr.Constant(row) for row in np.eye(200)]
    np.testing.assert_array_equal(sr.vstack(constants).value, np.eye(200))


def test_bounds_and_indices_keep_their_values():
    lower, indices = np.array([1.0, 2.0]), np.array([1])
    x = sr.Variable(2, bounds=(lower, None))
    problem = sr.Problem(sr.Minimize(sr.sum(x) + sr.sum(x[indices])))
    lower[:], indices[:] = 0, 0
    assert pickle.loads(pickle.dumps(problem)).solve() == pytest.approx(5)


@pytest.mark.parametrize(
    "column",
    [
        pd.date_range("2020", periods=2),
        pd.date_range("2020", periods=2, tz="UTC"),
        pd.to_timedelta([1, 2], "s"),
        pd.Categorical(pd.date_range("2020", periods=2)),
        [datetime.date(2020, 1, 1)] * 2,
    ],
    ids=["naive", "zoned", "duration", "categorical", "object"],
)
def test_temporal_column_is_rejected(column):
    frame = pd.DataFrame({"amount": [1.0, 2.0], "time": column})
    for convert in (sr.Constant, lambda value: sr.Parameter((2, 2), value=value)):
        with pytest.raises(ValueError, match="not an array of real numbers"):
            convert(frame)
