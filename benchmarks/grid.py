"""sartor against the solvers that were written for each family of models."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from cells import CELLS, Cell
from exported import by_program, peers_of_program
from interfaces import INTERFACES, Solve, by_solve
from peers import peers_of
from problems import Learning, problem_of
from timing import ACCURACY, alone, race

CORES = os.process_cpu_count() or 1
TOLERANCES = [10.0**-power for power in range(1, 15)]


@contextmanager
def _threads(count: int) -> Iterator[None]:
    os.environ["OMP_NUM_THREADS"] = str(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        os.environ["OMP_NUM_THREADS"] = "1"


@cache
def _warm_up(family: str, storage: str) -> None:
    """Imports, and skglm's compilation, happen here, so that they are not timed."""
    columns = "text" if storage in ("csr", "csc") else "plain"
    for ways in peers_of(problem_of(Cell(family, "60x20", storage, columns, "strong", "solve", "one"))).values():
        ways[-1](1e-3)


def _prepare(cell: Cell) -> tuple[Learning, Solve]:
    problem = replace(problem_of(cell), threads=CORES if cell.threads == "all" else 1)
    return problem, (INTERFACES | {"program": by_program})[cell.interface](problem)


def _with_peers(cell: Cell) -> dict[str, Any]:
    problem, solve = _prepare(cell)
    peers = (peers_of_program if cell.interface == "program" else peers_of)(problem)
    _warm_up(cell.family, cell.storage)

    def error(w: np.ndarray) -> float:
        excess = (problem.value(w) - bound) / abs(bound)
        if excess < -1e-9:
            raise RuntimeError(f"a point of {cell.name} is below the certified bound")
        return excess

    with _threads(problem.threads):
        bound = by_solve(problem)(ACCURACY / 100).result.bound
        if bound is None:
            raise RuntimeError(f"{cell.name} has no certificate to measure against")
        return race(lambda tol: solve(tol).w, peers, TOLERANCES, error)


def run(cell: Cell, repeats: int) -> dict[str, Any]:
    """Races the peers or, given `repeats`, runs sartor alone."""
    if not repeats:
        return _with_peers(cell)
    problem, solve = _prepare(cell)
    with _threads(problem.threads):
        return alone(lambda: solve(ACCURACY).result, repeats)


JOBS = {cell.name: partial(run, cell) for cell in CELLS}
