"""Runs CVXPY's solvers in another process, the only way to survive a crash and to hold every one to a time limit."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import time
from typing import Any, NamedTuple

from sartor.interop.convert import load_cvxpy
from sartor.interop.recipe import perform
from sartor.model.algebra import Spelling
from sartor.solver.result import TIME_LIMIT

FAILED = "failed"
_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from sartor.interop.peers import serve; serve()"
_START_SECONDS = 120


class Outcome(NamedTuple):
    status: str
    seconds: float | None = None
    solver_seconds: float | None = None
    values: list[Any] | None = None  # of the variables
    note: str = ""


class Peers:
    """A process that holds one model, and solves it with one solver after another."""

    def __init__(self, calls: list[Spelling], variables: list[int]) -> None:
        self.model = calls, variables
        self.process: Any = None

    def solve(self, solver: str, options: dict[str, Any], time_limit: float) -> Outcome:
        try:
            if self.process is None:
                command = [sys.executable, "-c", _PROGRAM, *map(str, sys.path)]
                pipe = subprocess.PIPE
                self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
                self._ask(self.model, _START_SECONDS)
            return self._ask((solver, options), _START_SECONDS) or self._ask("start", time_limit)
        except TimeoutError:
            self.close()
            return Outcome(TIME_LIMIT, note=f"stopped after {time_limit:g} s")
        except EOFError, OSError, pickle.UnpicklingError:
            return Outcome(FAILED, note=f"its process ended with code {self.close()}")

    def _ask(self, message: Any, seconds: float) -> Any:
        process, expired = self.process, threading.Event()

        def expire() -> None:
            expired.set()
            process.kill()

        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), expire)
        timer.start()
        try:
            _send(message, process.stdin)
            return pickle.load(process.stdout)
        finally:
            timer.cancel()
            if expired.is_set():
                raise TimeoutError

    def close(self) -> int | None:
        process, self.process = self.process, None
        if process is None:
            return None
        process.kill()
        with contextlib.suppress(OSError):
            process.communicate()
        return process.wait()


def _send(message: Any, pipe: Any) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def serve() -> None:
    """The other process. For each solver it says when it is ready, and then what came of the solve."""
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # solvers print
    cvxpy = load_cvxpy()
    calls, variables = pickle.load(requests)
    _send(None, answers)
    while True:
        solver, options = pickle.load(requests)
        try:
            # A first solve loads the solver's libraries, which is not the model's cost.
            x = cvxpy.Variable(2)
            cvxpy.Problem(cvxpy.Minimize(cvxpy.sum(x)), [x >= 1]).solve(solver=solver)
            made = perform(calls, cvxpy)
            _send(None, answers)
            pickle.load(requests)
            start = time.perf_counter()
            made[-1].solve(solver=solver, **options)
            seconds = time.perf_counter() - start
            values = [made[place].value for place in variables]
            outcome = Outcome(made[-1].status, seconds, made[-1].solver_stats.solve_time or None, values)
        except Exception as error:
            outcome = Outcome(FAILED, note=" ".join(str(error).split()) or type(error).__name__)
        _send(outcome, answers)
