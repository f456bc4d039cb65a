"""A start from a sample of the rows, and Hessians in single precision, save work and never change the answer."""

import dask.array as da
import numpy as np
import pytest

import sartor as sr
from sartor.solver.dask_transport import DaskBlock
from solving.learning import draw_data, solved

TILE = 8192  # the rows of a tile of narrow data
X, Y = draw_data(32 * TILE, 4, "sign")


@pytest.fixture
def on_sample(monkeypatch):
    """Whether each request to a block was for its sample."""
    flags, answer = [], DaskBlock.answer

    def noted(self, request):
        flags.append(request["on_sample"])
        return answer(self, request)

    monkeypatch.setattr(DaskBlock, "answer", noted)
    return flags


def logistic(X, y, penalty=sr.sum_squares, **options):
    w = sr.Variable(X.shape[1])
    return solved(sr.mean(sr.logistic(-sr.multiply(y, X @ w + sr.Variable()))) + 1e-4 * penalty(w), **options)


def assert_certified(result, optimum):
    assert result.status == sr.OPTIMAL
    assert optimum * (1 - 1e-6) <= result.bound <= optimum * (1 + 1e-8) <= result.value * (1 + 2e-8)


def test_a_sample_saves_passes_if_the_blocks_stay(on_sample):
    logistic(da.from_array(X, -1), Y, memory="10kB")
    assert not any(on_sample)
    without = len(on_sample)
    on_sample.clear()
    assert_certified(logistic(da.from_array(X, -1), Y), logistic(X, Y, tol=1e-9).value)
    assert on_sample.count(False) < without


@pytest.mark.parametrize("penalty", [sr.norm1, sr.sum_squares])
@pytest.mark.parametrize("fault", ["one class", "separable", "zeros", "tiny"])
def test_a_sample_that_misleads(fault, penalty, on_sample):
    data, y, sample = X.copy(), Y.copy(), np.arange(len(X)) // TILE % 32 == 15
    y[sample] = {"one class": 1, "separable": np.sign(X[sample, 0])}.get(fault, y[sample])
    data[sample] *= {"zeros": 0, "tiny": 1e-6}.get(fault, 1)
    assert_certified(logistic(da.from_array(data, -1), y, penalty), logistic(data, y, penalty, tol=1e-9).value)
    assert any(on_sample)


@pytest.mark.parametrize("fault", ["none", "not centred", "repeated"])
def test_single_precision_gives_way(fault):
    data, y = draw_data(2000, 60, "sign")
    data[:, 1] = data[:, 0] if fault == "repeated" else data[:, 1]
    result = logistic(data + 1e4 * (fault == "not centred"), y, memory="1MB", threads=1)
    assert_certified(result, logistic(data, y, tol=1e-9).value)
    assert result.iterations <= 4
