"""Indexing, broadcasting and operands of other libraries, against NumPy."""

import operator

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sartor as sr

A = np.arange(1.0, 13).reshape(3, 4) ** 1.5
s_ = np.s_


def assert_computes(function, point, expected):
    """Checks the value, and also the affine map that a model gets, which another part of the core builds."""
    x = sr.Variable(np.shape(point), value=point)
    result = function(x)
    assert result.shape == np.shape(expected)
    np.testing.assert_allclose(result.value, expected)
    copy = sr.Variable(result.shape)
    sr.Problem(sr.Minimize(0), [x == point, copy == result]).solve(tol=1e-9)
    np.testing.assert_allclose(copy.value, expected, atol=1e-5)


VECTOR_KEYS = [0, -1, np.int32(2), s_[1:], s_[:-1], s_[::-1], s_[3:0:-2], s_[-9:9], ..., None, s_[:, None], [2, 0, 2]]
VECTOR_KEYS += [[-1], range(2), A[0] > 2, pd.Series(A[0] > 2), np.array([[0, 1], [3, 3]]), np.array(1), ()]
MATRIX_KEYS = [1, -1, s_[1, 2], s_[-1, -1], s_[:, 1], s_[1:, ::2], s_[::-1, ::-1], s_[..., 0], s_[0, ...], s_[0, None]]
MATRIX_KEYS += [s_[:, None, 0], [2, 0], s_[:, [3, 0]], s_[[0, 1], [1, 3]], s_[1, [0, 0]], s_[1:, A[0] > 2], A > 9]
MATRIX_KEYS += [np.ix_([0, 2], [1, 2]), np.triu_indices(3)]


@pytest.mark.parametrize(("array", "key"), [(A[0], key) for key in VECTOR_KEYS] + [(A, key) for key in MATRIX_KEYS])
def test_indexing(array, key):
    assert_computes(lambda x: x[key], array, array[key])
    assert str(sr.Variable(array.shape, "x")[key]).startswith("x[")


def test_an_empty_slice_adds_nothing():
    x = sr.Variable(3)
    cost = sr.sum_squares(x - 1) + sr.sum(x[3:]) + sr.norm1(x[:0]) + sr.sum_squares(x[np.zeros(3, bool)])
    assert sr.Problem(sr.Minimize(cost), [x[3:] >= 5, x <= 0]).solve() == pytest.approx(3)


SHAPES = [(), (1,), (4,), (1, 1), (1, 4), (3, 1), (3, 4)]


@pytest.mark.parametrize("left", SHAPES)
@pytest.mark.parametrize("right", SHAPES)
def test_broadcasting(left, right):
    a, b = np.resize(A, left), np.resize(A[::-1] - 9, right)
    assert_computes(lambda x: b - x / b + sr.multiply(b, x), a, b - a / b + b * a)
    x = sr.Variable(left)
    loss = sr.Problem(sr.Minimize(sr.sum(sr.maximum(x, b) + sr.multiply(b**2, sr.abs(x)))), [x == a]).solve()
    assert loss == pytest.approx((np.maximum(a, b) + b**2 * a).sum(), rel=1e-5)


KINDS = {
    "Fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "integer": lambda a: a.astype(np.int16),
    "float32": lambda a: a.astype(np.float32),
    "big-endian": lambda a: a.astype(">f8"),
    "list": lambda a: a.tolist(),
    "frame": pd.DataFrame,
    "nullable frame": lambda a: pd.DataFrame(a).astype("Int64"),
    **{kind: getattr(sparse, kind) for kind in ("csr_array", "csc_array", "coo_array", "dia_array", "lil_array")},
    **{kind: getattr(sparse, kind) for kind in ("csr_matrix", "csc_matrix")},
}
B = np.array([[1.0, 0, -2], [0, 3, 4], [5, 0, 0]])


@pytest.mark.parametrize("kind", KINDS)
def test_a_matrix_on_either_side(kind):
    given, point = KINDS[kind](B), A[:, :3]
    for operation in (operator.add, operator.sub, operator.matmul):
        assert_computes(lambda x, f=operation: f(given, x), point, operation(B, point))
        assert_computes(lambda x, f=operation: f(x, given), point, operation(point, B))
    assert_computes(lambda x: given @ x + x @ given, point[0], B @ point[0] + point[0] @ B)
    assert_computes(lambda x: sr.multiply(given, x), point, B * point)
    assert_computes(lambda x: given * x - 3 * (x * given), 2.0, -4 * B)


@pytest.mark.parametrize("kind", KINDS)
def test_a_matrix_on_either_side_of_a_constraint(kind):
    x = sr.Variable((3, 3), value=np.ones((3, 3)))
    given = KINDS[kind](B)
    for rule, excess in [(given <= x, B - 1), (x <= given, 1 - B), (given >= x, 1 - B), (given == x, abs(B - 1))]:
        np.testing.assert_allclose(np.abs(rule.residual), np.maximum(excess, 0))
        assert rule.violation() == pytest.approx(excess.max())
    assert (given >> x).violation() == pytest.approx(-np.linalg.eigvalsh((B + B.T) / 2 - 1)[0])


def test_series_and_numpy_scalars():
    series, point = pd.Series([1.0, 2, 4], index=list("abc")), A[:, 0]
    assert_computes(lambda x: series @ x + x @ series, point, 2 * point @ [1, 2, 4])
    assert_computes(lambda x: series - x / series, point, [1, 2, 4] - point / [1, 2, 4])
    assert_computes(lambda x: np.float32(2) * x + np.int64(1) - x * np.array(3) + True, point, 2 - point)
    assert series @ series == 21


def test_attributes():
    target = np.array([[1.0, -3], [1, -2]])
    values, vectors = np.linalg.eigh((target + target.T) / 2)
    for attributes, expected in [
        ({"nonneg": True}, target.clip(0)),
        ({"nonpos": True}, target.clip(max=0)),
        ({"bounds": (-1, np.array([0.5, np.inf]))}, target.clip(-1, [0.5, np.inf])),
        ({"bounds": [None, sr.Parameter(value=0.5)]}, target.clip(max=0.5)),
        ({"symmetric": True}, (target + target.T) / 2),
        ({"PSD": True}, vectors * values.clip(0) @ vectors.T),
        ({"NSD": True}, vectors * values.clip(max=0) @ vectors.T),
    ]:
        x = sr.Variable((2, 2), **attributes)
        sr.Problem(sr.Minimize(sr.sum_squares(x - target))).solve(tol=1e-10)
        np.testing.assert_allclose(x.value, expected, atol=1e-4)


def test_a_model_with_no_variable():
    assert sr.Problem(sr.Minimize(1)).solve() == 1
    assert sr.Problem(sr.Minimize(1), [sr.Constant(np.ones(2)) <= 0]).solve() == np.inf
