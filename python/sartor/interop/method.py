"""Sartor as a solve method of CVXPY's."""

from importlib import import_module
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from sartor.interop.convert import counterparts, load_cvxpy
from sartor.solver.result import ADVICE, LOCALLY_OPTIMAL

# A problem is converted once, so that solving it again reuses the solver and starts warm.
_converted: WeakKeyDictionary[Any, dict[int, Any]] = WeakKeyDictionary()


def register_cvxpy() -> None:
    """Makes `problem.solve(method="sartor")` solve a CVXPY problem, and fill in its values and duals.

    It takes the options of `sartor.Problem.solve`. A solve that ends unproven warns, and has the status `user_limit`.
    A model that is not convex starts from the variables' values, and ends with the status `locally_optimal`.
    """
    load_cvxpy().Problem.register_solve("sartor", _solve)


def _solve(problem: Any, *args: Any, **options: Any) -> float:
    cvxpy = load_cvxpy()
    if problem not in _converted:
        _converted[problem] = counterparts(problem)
    copies = _converted[problem]
    for parameter in reversed(problem.parameters()):  # of those that share an id, the first gives the value
        copies[id(parameter)].value = parameter.value
    for variable in problem.variables():
        if variable.value is not copies[id(variable)].value:  # the user has set a start
            copies[id(variable)].value = variable.value
    ours = copies[id(problem)]
    ours.solve(*args, **options)

    status = cvxpy.USER_LIMIT if ours.status in ADVICE else ours.status
    point = {variable.id: copies[id(variable)].value for variable in problem.variables()}
    solution = import_module("cvxpy.reductions.solution").Solution(status, ours.value, point, {}, {})
    # `unpack` accepts only CVXPY's statuses. It also evaluates the objective again, where 0 * log(0) gives NaN.
    solution.status = cvxpy.OPTIMAL if status == LOCALLY_OPTIMAL else status
    with np.errstate(all="ignore"):
        problem.unpack(solution)
    problem._status = solution.status = status
    problem._value = ours.value
    for constraint in problem.constraints:
        duals = copies[id(constraint)].dual_value
        for holder, dual in zip(constraint.dual_variables, duals if isinstance(duals, list) else [duals], strict=False):
            holder.save_value(dual)
    problem._solver_stats = import_module("cvxpy.problems.problem").SolverStats(*ours.solver_stats)
    return problem.value
