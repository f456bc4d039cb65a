"""sartor against CVXPY's solvers, from the declaration of a model to its solution."""

from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

import sartor as sr
from models import MODELS, Declare
from timing import ACCURACY, alone, race

TOLERANCES = [10.0**-power for power in range(3, 11)]
TOLERANCE_NAMES = {
    "PIQP": ("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel"),
    "CLARABEL": ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
    "SCS": ("eps_abs", "eps_rel"),
    "OSQP": ("eps_abs", "eps_rel"),
    "HIGHS": ("primal_feasibility_tolerance", "dual_feasibility_tolerance"),
}
SOLVERS = [solver for solver in TOLERANCE_NAMES if solver in cp.installed_solvers()]


def by_sartor(declare: Declare, tol: float) -> Any:
    problem = declare(sr)
    problem.solve(tol=tol)
    return problem


def by_cvxpy(declare: Declare, solver: str, tol: float) -> Any:
    problem = declare(cp)
    problem.solve(solver=solver, **dict.fromkeys(TOLERANCE_NAMES[solver], tol))
    return problem


def applies(declare: Declare, solver: str) -> bool:
    try:
        declare(cp).get_problem_data(solver)
    except cp.SolverError:
        return False
    return True


def run(model: Any, size: int, repeats: int) -> dict[str, Any]:
    """Races the peers or, given `repeats`, runs sartor alone."""
    declare = model(size)
    if repeats:
        return alone(lambda: by_sartor(declare, ACCURACY).result, repeats)
    reference = by_sartor(declare, 1e-9).value
    judge = declare(cp)

    def error(problem: Any) -> float:
        """As CVXPY evaluates the returned point. Variables are matched by their shapes, which differ in each model."""
        values = {variable.shape: variable.value for variable in problem.variables()}
        if any(value is None for value in values.values()):
            return np.inf
        for variable in judge.variables():
            variable.value = variable.project(values[variable.shape])
        size = 1 + sum(np.abs(value).sum() for value in values.values())
        violations = [np.max(constraint.violation()) / size for constraint in judge.constraints]
        return np.max([abs(judge.objective.value / reference - 1), *violations])

    peers = {solver: [partial(by_cvxpy, declare, solver)] for solver in SOLVERS if applies(model(10), solver)}
    size = f"{sum(variable.size for variable in judge.variables()):,}"
    return race(partial(by_sartor, declare), peers, TOLERANCES, error) | {"variables": size}


JOBS = {f"general/{model.__name__.replace('_', '-')}": partial(run, model, size) for model, size in MODELS.items()}
