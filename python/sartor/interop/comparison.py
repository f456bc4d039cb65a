"""Solves one model with sartor and with CVXPY's solvers, and judges every answer in the same way."""

import time
import warnings
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from sartor.interop.convert import calls_for, from_cvxpy, load_cvxpy, sizing_parameters
from sartor.interop.peers import Outcome, Peers
from sartor.interop.report import Comparison, Row
from sartor.model.constraints import Minimize, implied_by
from sartor.model.data import prepare
from sartor.model.leaves import Variable
from sartor.model.program import NonconvexDataError, evaluate
from sartor.solver.problem import Problem
from sartor.solver.result import ConvergenceWarning
from sartor.solver.solver import Solver

PEERS = ("CLARABEL", "SCS", "OSQP", "PIQP", "HIGHS", "GUROBI", "MOSEK")


def compare(
    problem: Any,
    solvers: Iterable[str] | Mapping[str, dict[str, Any]] | None = None,
    *,
    time_limit: float = 60.0,
    **options: Any,
) -> Comparison:
    """Solves a problem of sartor's or CVXPY's with each solver, from a cold start. The problem is left as it was.

    Args:
        solvers: CVXPY's names, or a mapping from them to their options. By default, those installed of Clarabel, SCS,
            OSQP, PIQP, HiGHS, Gurobi and MOSEK.
        time_limit: the seconds that each solver may take.
        options: sartor's own, such as `tol`.
    """
    cvxpy = load_cvxpy()
    if not time_limit > 0:
        raise ValueError(f"time_limit is {time_limit}, but it must be positive")
    if not isinstance(problem, Problem):
        problem = from_cvxpy(problem)
    if solvers is None:
        installed = cvxpy.installed_solvers()
        solvers = [name for name in PEERS if name in installed]
    if not isinstance(solvers, Mapping):
        solvers = {name: {} for name in ([solvers] if isinstance(solvers, str) else solvers)}

    variables = problem.variables()
    rows = [_judged("sartor", _own_outcome(problem, time_limit, options), problem)]
    calls, places = calls_for(problem, keep_parameters=False)
    with closing(Peers(calls, [places[id(variable)] for variable in variables])) as peers:
        rows += [_judged(name, peers.solve(name, given, time_limit), problem) for name, given in solvers.items()]
    return Comparison(tuple(rows))


def _own_outcome(problem: Problem, time_limit: float, options: dict[str, Any]) -> Outcome:
    x = Variable(2)
    Problem(Minimize(x.sum()), [x >= 1]).solve()  # as for the peers, loading the code is not timed
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the row gives the status
        start = time.perf_counter()
        model = problem.objective, problem.constraints
        try:
            result = Solver(*model).solve(time_limit=time_limit, **options)
        except NonconvexDataError:
            result = Solver(*model, indefinite=True).solve(time_limit=time_limit, **options)
        seconds = time.perf_counter() - start
    values = [result[variable] for variable in problem.variables()]
    return Outcome(result.status, seconds, result.seconds, values, result.method)


def _judged(solver: str, outcome: Outcome, problem: Problem) -> Row:
    row = Row(solver, outcome.status, outcome.seconds, outcome.solver_seconds, None, None, outcome.note)
    if outcome.values is None or not all(value is not None and np.isfinite(value).all() for value in outcome.values):
        return row
    variables, sizing = problem.variables(), sizing_parameters(problem)
    point = {x.id: prepare(value, x.label) for x, value in zip(variables, outcome.values, strict=True)}
    rules = problem.constraints + [rule for variable in variables for rule in implied_by(variable)]
    violations = [np.max(rule.excess(evaluate(rule.expr, point, sizing)), initial=0) for rule in rules]
    objective = np.ravel(evaluate(problem.objective.expr, point, sizing))[0]
    return row._replace(objective=float(objective), violation=float(np.max(violations, initial=0)))
