"""Two worker processes on loopback, with uneven and empty blocks."""

import itertools
import os
import re
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster, wait

import sartor as sr
from sartor.solver import dask_transport
from solving.learning import draw_data, solved

X, Y = draw_data(6000, 12, "sign")
HEIGHTS = (2500, 0, 1, 1499, 2000, 0)
MODELS = {
    "elastic net": lambda z, y, w: sr.mean(sr.square(z - y)) + 0.02 * sr.norm1(w) + 0.01 * sr.sum_squares(w),
    "logistic": lambda z, y, w: sr.mean(sr.logistic(-sr.multiply(y, z))) + 0.01 * sr.norm1(w),
    "hinge": lambda z, y, w: sr.mean(sr.pos(1 - sr.multiply(y, z))) + 0.01 * sr.sum_squares(w),
}


@pytest.fixture(scope="module")
def client():
    # On a busy machine, a worker may take longer to come back than the cluster waits by default.
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10m"}),
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


def fit(model, X, y, **options):
    w = sr.Variable(12)
    return solved(MODELS[model](X @ w + sr.Variable(), y, w), **options)


def on_workers(client):
    client.wait_for_workers(2, timeout=120)
    arrays = dask.persist(da.from_array(X, (HEIGHTS, 12)), da.from_array(Y, (HEIGHTS,)))
    wait(arrays)
    return arrays


def assert_optimal(model, result):
    optimum = fit(model, X, Y, tol=1e-9).value
    assert result.status == sr.OPTIMAL
    assert result.value == pytest.approx(optimum, rel=1e-6)
    assert optimum * (1 - 1e-6) <= result.bound <= optimum * (1 + 1e-9)


@pytest.mark.parametrize("model", MODELS)
def test_the_optimum_is_that_in_memory_also_if_a_worker_dies(client, model, monkeypatch, capsys):
    assert_optimal(model, fit(model, *on_workers(client), verbose=True))
    rounds, _, received = map(int, re.search(r"(\d+) rounds, (\d+) .* (\d+) bytes", capsys.readouterr().out).groups())
    assert received <= rounds * 8 * (13 * 14 / 2 + 2 * 13)

    calls, total, killed = itertools.count(1), dask_transport.add_replies, []

    def total_and_kill(*replies):
        if next(calls) == rounds // 2:
            holder = next(workers[0] for key, workers in client.who_has().items() if "DaskBlock" in str(key))
            killed.append(client.run(os.getpid)[holder])
            os.kill(killed[0], signal.SIGKILL)
        return total(*replies)

    monkeypatch.setattr(dask_transport, "add_replies", total_and_kill)
    assert_optimal(model, fit(model, *on_workers(client)))
    assert killed


def test_an_error_on_a_worker_arrives(client):
    with pytest.raises(ValueError, match="NaN at row 3, column 0 .in the block that starts at row 2501"):
        fit("hinge", da.from_array(np.where(X[2504, 0] == X, np.nan, X), (HEIGHTS, 12)), Y)
