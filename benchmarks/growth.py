"""How time and memory grow with ten times the data, and how near the larger solve is to the machine's limit."""

import ctypes
import multiprocessing
import resource
import sys
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from cells import Cell
from interfaces import by_solve
from problems import Learning, problem_of
from timing import ACCURACY, timed

# The smaller size, the larger, and the factor by which the job grows.
CASES = {
    "lasso-tall": (Cell("lasso", "50kx100", "C", "correlated", "weak", "solve", "one"), "500kx100", 10),
    "lasso-wide": (Cell("lasso", "500x10k", "F", "correlated", "strong", "solve", "one"), "500x100k", 10),
    "lasso-text": (Cell("lasso", "20kx30k", "csc", "text", "weak", "solve", "one"), "200kx30k", 10),
    "l1-logistic": (Cell("l1-logistic", "50kx100", "F", "correlated", "strong", "solve", "one"), "500kx100", 10),
    "l2-logistic": (Cell("l2-logistic", "50kx100", "C", "correlated", "weak", "solve", "one"), "500kx100", 10),
    "hinge": (Cell("hinge", "50kx100", "C", "correlated", "strong", "solve", "one"), "500kx100", 10),
    "kernel-svm": (Cell("kernel-svm", "2kx10", "C", "plain", "strong", "solve", "one"), "20kx10", 100),
}
# Data that leaves the caches costs about twice as much a byte. A process's peak is blurred by some megabytes.
CACHE_ALLOWANCE, BLUR = 2.5, 20e6


def _peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _measure(p: Learning) -> tuple[float, int]:
    """A solve's seconds, and the bytes by which it raises the peak memory of a forked process."""

    def work() -> None:
        before = _peak()
        seconds = timed(by_solve(p), ACCURACY)[0]
        extra = _peak() - before
        again = [timed(by_solve(p), ACCURACY)[0] for _ in range(2 if seconds < 0.5 else 0)]
        theirs.send((min([seconds, *again]), extra))

    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)  # or the solve would reuse, unseen, what glibc has kept from making the data
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    (child := context.Process(target=work)).start()
    theirs.close()
    child.join()
    return ours.recv()


def run(cell: Cell, larger: str, factor: int, _: int) -> dict[str, Any]:
    small_seconds, small_bytes = _measure(problem_of(cell))
    seconds, extra = _measure(p := problem_of(cell._replace(size=larger)))
    X, w = p.X, np.ones(p.X.shape[1])
    record = {
        "case": f"{cell.family}, {cell.storage}",
        "sizes": [cell.size, larger],
        "seconds": [small_seconds, seconds],
        "bytes": [small_bytes, extra],
        "factor": factor,
        "as required": seconds < CACHE_ALLOWANCE * factor * small_seconds and extra < 10 * (small_bytes + BLUR),
    }
    if p.loss != "kernel":
        record["data bytes"] = X.data.nbytes + X.indices.nbytes if sp.issparse(X) else X.nbytes
        record["pass"] = min(timed(X.dot, w)[0] for _ in range(3))
        if not sp.issparse(X) and len(w) < len(p.y):
            record["Gram"] = timed(X.T.dot, X)[0]
    return record


JOBS = {f"growth/{name}": partial(run, *case) for name, case in CASES.items()}
