"""The fixed costs, which decide the time of a small problem."""

import subprocess
import sys
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np

import sartor as sr
from problems import draw
from timing import timed

IMPORT = "import time, numpy; t = time.perf_counter(); import sartor; print(time.perf_counter() - t)"


def lasso(X: Any, y: Any, strength: Any) -> sr.Problem:
    w = sr.Variable(X.shape[1])
    return sr.Problem(sr.Minimize(sr.sum_squares(X @ w - y) / 2 + strength * sr.norm1(w)))


def typical(job: Callable[[], Any]) -> float:
    return median(timed(job)[0] for _ in range(500))


def run(_: int) -> dict[str, Any]:
    X, scores = draw(100, 20, "correlated")
    y = scores[:, 0].copy()
    data = {"X": X, "y": y, "lam": 0.1 * np.abs(X.T @ y).max()}
    parameters = sr.Parameter(("n", "d"), name="X"), sr.Parameter("n", name="y"), sr.Parameter(nonneg=True, name="lam")
    solver = lasso(*parameters).compile()
    return {
        "declare and solve a 100 × 20 lasso": typical(lambda: lasso(*data.values()).solve()),
        "solve it with a compiled solver, from a cold start": typical(lambda: solver.solve(data)),
        "`import sartor`, after NumPy": median(
            float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(9)
        ),
    }


JOBS = {"latency": run}
