"""Tall data in memory, on a Dask cluster of two worker processes, and in a memory-mapped file.

Run: python benchmarks/large.py [cluster] [dask-ml] [mapped] [--rows N] [--models ...] [--folder PATH]
`dask-ml` needs `pip install dask-ml`. `mapped` needs Linux, and writes a file of 6 GB that it then deletes.
"""

import argparse
import contextlib
import io
import re
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster, wait
from scipy.optimize import fmin_l_bfgs_b

import sartor as sr
from timing import ACCURACY, print_header, print_row, timed

FEATURES, BLOCK, STRENGTH = 100, 250_000, 1e-3
MODELS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "elastic-net": lambda z, y, w: sr.mean(sr.square(z - y)) / 2 + STRENGTH * (sr.norm1(w) + sr.sum_squares(w) / 2),
    "l1-logistic": lambda z, y, w: sr.mean(sr.logistic(-sr.multiply(y, z))) + STRENGTH * sr.norm1(w),
    "l2-logistic": lambda z, y, w: sr.mean(sr.logistic(-sr.multiply(y, z))) + STRENGTH * sr.sum_squares(w) / 2,
    "hinge-svm": lambda z, y, w: sr.mean(sr.pos(1 - sr.multiply(y, z))) + STRENGTH * sr.sum_squares(w) / 2,
}


def features(block: int) -> np.ndarray:
    """Unit variance, and a correlation of 0.5 through one common factor."""
    rng = np.random.default_rng(block)
    X = rng.uniform(-np.sqrt(1.5), np.sqrt(1.5), (BLOCK, FEATURES))
    X += rng.normal(0, np.sqrt(0.5), (BLOCK, 1))
    return X


def labels(X: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(int(1e9 * abs(X[0, 0])))
    return np.sign(X[:, :20] @ np.cos(np.arange(20)) / 2 + 0.3 + rng.logistic(size=len(X)))


def solve(model: str, X: Any, y: Any, *, intercept: bool = True) -> tuple[float, sr.Result, list[str]]:
    """The seconds from arrays to answer, the result, and the rounds and kilobytes that it took."""

    def job() -> sr.Result:
        w = sr.Variable(FEATURES, name="w")
        z = X @ w + sr.Variable() if intercept else X @ w
        return sr.Problem(sr.Minimize(MODELS[model](z, y, w))).compile().solve(verbose=True)

    with contextlib.redirect_stdout(io.StringIO()) as log:
        seconds, result = timed(job)
    if result.status != sr.OPTIMAL or result.gap is None:
        raise RuntimeError(f"{model} ended {result.status}, with a gap of {result.gap}")
    found = re.search(r"(\d+) rounds, (\d+) bytes .* (\d+) bytes", log.getvalue())
    return seconds, result, [found[1], f"{int(found[2]) / 1e3:.0f}", f"{int(found[3]) / 1e3:.0f}"] if found else []


def best(repeats: int, job: Callable[..., tuple[Any, ...]], *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
    """The outcome with the fewest seconds. A first run pays for imports on the workers, and for fresh memory."""
    return min((job(*arguments, **keywords) for _ in range(repeats)), key=lambda outcome: outcome[0])


@contextlib.contextmanager
def on_cluster(rows: int) -> Iterator[tuple[da.Array, da.Array]]:
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster):
        blocks = [dask.delayed(features)(k) for k in range(rows // BLOCK)]
        X = da.concatenate([da.from_delayed(block, (BLOCK, FEATURES), float) for block in blocks])
        X, y = dask.persist(X, X.map_blocks(labels, drop_axis=1, meta=np.empty(0)))
        wait([X, y])
        yield X, y


def fill(X: np.ndarray) -> np.ndarray:
    """Writes the features, and returns their labels."""
    y = np.empty(len(X))
    for k in range(len(X) // BLOCK):
        rows = slice(k * BLOCK, (k + 1) * BLOCK)
        X[rows] = block = features(k)
        y[rows] = labels(block)
    return y


def cluster(options: argparse.Namespace) -> None:
    X = np.empty((options.rows, FEATURES))
    y = fill(X)
    in_memory = {model: best(options.repeats, solve, model, X, y) for model in options.models}
    del X, y
    figures = ["in memory, s", "cluster, s", "ratio", "difference", "rounds", "kB to a block", "kB from it"]
    with on_cluster(options.rows) as (X, y):
        print_header([f"{options.rows:,} × {FEATURES}"], figures)
        for model, (alone, reference, _) in in_memory.items():
            seconds, result, traffic = best(options.repeats, solve, model, X, y)
            times = f"{alone:.2f}", f"{seconds:.2f}", f"{seconds / alone:.2f}"
            print_row([model, *times, f"{abs(result.value / reference.value - 1):.0e}", *traffic])


def peer_fit(penalty: str, solver: str, X: da.Array, y: da.Array, iterations: int) -> tuple[float, float]:
    """The seconds and the value. dask-ml would penalise an intercept, and its standardisation changes the objective."""
    from dask_glm import algorithms
    from dask_ml.linear_model import LogisticRegression

    # Its fastest solver passes an argument that SciPy no longer has.
    algorithms.fmin_l_bfgs_b = lambda *given, iprint, **named: fmin_l_bfgs_b(*given, **named)
    settings = {"C": 1 / STRENGTH / len(y), "max_iter": iterations, "tol": 1e-12, "solver_kwargs": {"normalize": False}}
    peer = LogisticRegression(penalty, solver=solver, fit_intercept=False, **settings)
    wait(positive := (y > 0).persist())
    seconds, _ = timed(peer.fit, X, positive)
    w = np.asarray(peer.coef_)
    size = np.abs(w).sum() if penalty == "l1" else w @ w / 2
    return seconds, float(da.logaddexp(0, -y * (X @ w)).mean() + STRENGTH * size)


def fewest_iterations(fit: Callable[[int], tuple[float, float]], goal: float, limit: float) -> tuple[Any, ...]:
    """The seconds, value and iterations of the shortest fit that reaches the goal, or of the first over the limit."""
    too_few, enough = 0, 1
    while (outcome := fit(enough))[1] > goal:
        if outcome[0] > limit:
            return *outcome, enough
        too_few, enough = enough, 2 * enough
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if (trial := fit(middle))[1] > goal:
            too_few = middle
        else:
            outcome, enough = trial, middle
    return *min(outcome, fit(enough)), enough


def dask_ml(options: argparse.Namespace) -> None:
    warnings.simplefilter("ignore")
    with on_cluster(options.rows) as (X, y):
        print_header(["model", "solver"], ["iterations", "error", "dask-ml, s", "sartor, s", "ratio"])
        for penalty, solvers in {"l2": ["lbfgs", "admm"], "l1": ["proximal_grad", "admm"]}.items():
            if (model := f"{penalty}-logistic") not in options.models:
                continue
            ours, result, _ = best(options.repeats, solve, model, X, y, intercept=False)
            goal = (1 + ACCURACY) * result.value
            for solver in filter(options.solvers.__contains__, solvers):
                fit = partial(peer_fit, penalty, solver, X, y)
                seconds, value, iterations = fewest_iterations(fit, goal, options.patience * ours)
                times = f"{seconds:.1f}", f"{ours:.2f}", f"{'> ' * (value > goal)}{seconds / ours:.1f}"
                print_row([model, solver, iterations, f"{value / result.value - 1:.0e}", *times])


@contextlib.contextmanager
def allocated() -> Iterator[list[float]]:
    """Samples the whole process's resident memory that no file backs, in GB."""
    seen, done = [], threading.Event()

    def watch() -> None:
        while not done.wait(0.005):
            seen.append(int(Path("/proc/self/status").read_text().partition("RssAnon:")[2].split()[0]) * 1024e-9)

    threading.Thread(target=watch).start()
    try:
        yield seen
    finally:
        done.set()


def mapped(options: argparse.Namespace) -> None:
    print_header(["6 GB file", "model"], ["seconds", "rounds", "peak allocated, GB"])
    for dtype in options.types:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            shape = 6 * 10**9 // FEATURES // np.dtype(dtype).itemsize, FEATURES
            X = np.memmap(Path(folder, "X"), dtype, "w+", shape=shape)
            y = fill(X).astype(np.int8)
            for model in options.models:
                with allocated() as seen:
                    seconds, _, traffic = solve(model, X, y)
                print_row(
                    [f"{shape[0]:,} × {FEATURES}, {dtype}", model, f"{seconds:.1f}", traffic[0], f"{max(seen):.2f}"]
                )


if __name__ == "__main__":
    parts = {"cluster": cluster, "dask-ml": dask_ml, "mapped": mapped}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rows", type=int, default=4_000_000, help=f"a multiple of {BLOCK}")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--solvers", nargs="+", default=["lbfgs", "proximal_grad", "admm"], help="of dask-ml")
    parser.add_argument("--repeats", type=int, default=2, help="of each solve in memory or on the cluster")
    parser.add_argument("--patience", type=float, default=6, help="times our seconds, after which dask-ml gets no more")
    parser.add_argument("--types", nargs="+", default=["float64", "float32"], help="of the file")
    parser.add_argument("--folder", help="for the file")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments)
