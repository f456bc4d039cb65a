"""An objective under constraints."""

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from sartor.lowering.assumptions import is_dcp
from sartor.lowering.summary import summarise
from sartor.model.constraints import Constraint, Inequality, Objective
from sartor.model.expression import Expression
from sartor.model.leaves import find_leaves
from sartor.model.program import NonconvexDataError, has_convex_forms
from sartor.solver.result import Result
from sartor.solver.solver import Solver, Start, statement

_OPTIONS = ("tol", "time_limit", "max_iter", "threads", "verbose", "memory", "starts", "rng")
_COMPILER_HINTS = ("ignore_dpp", "enforce_dpp", "canon_backend")  # CVXPY's, which change no answer


class SolverStats(NamedTuple):
    """A solve's figures, under CVXPY's names."""

    solver_name: str
    solve_time: float
    setup_time: float
    num_iters: int
    extra_stats: Result


def _as_constraint(given: Any) -> Constraint:
    if isinstance(given, bool | np.bool_):
        return Inequality(0.0, 1.0 if given else -1.0)
    if not isinstance(given, Constraint):
        raise ValueError(f"{given!r} is not a constraint")
    return given


class Problem:
    """Minimises or maximises an objective under constraints."""

    def __init__(self, objective: Objective, constraints: Iterable[Constraint] | None = None) -> None:
        if not isinstance(objective, Objective):
            raise ValueError("the objective must be Minimize(...) or Maximize(...)")
        if isinstance(constraints, Constraint):
            raise ValueError(f"the constraints must be a list: write [{constraints}]")
        self._objective = objective
        self._constraints = [_as_constraint(given) for given in (() if constraints is None else constraints)]
        self._solver: Solver | None = None
        self._result: Result | None = None
        self._indefinite_solver: Solver | None = None
        self._saved: dict[int, Any] = {}  # by a variable's id, the value that the last solve gave it

    @property
    def objective(self) -> Objective:
        return self._objective

    @property
    def constraints(self) -> list[Constraint]:
        return list(self._constraints)

    @property
    def result(self) -> Result | None:
        """The last solve's result."""
        return self._result

    @property
    def status(self) -> str | None:
        return self._result.status if self._result else None

    @property
    def value(self) -> float | None:
        return self._result.value if self._result else None

    @property
    def solver_stats(self) -> SolverStats | None:
        result = self._result
        return SolverStats("SARTOR", result.seconds, 0.0, result.iterations, result) if result else None

    def _roots(self) -> list[Expression]:
        return [self._objective.expr, *(constraint.expr for constraint in self._constraints)]

    def variables(self) -> list[Any]:
        return find_leaves(self._roots(), "variable")

    def parameters(self) -> list[Any]:
        return find_leaves(self._roots(), "parameter")

    @property
    def var_dict(self) -> dict[str, Any]:
        return {variable.label: variable for variable in self.variables()}

    @property
    def param_dict(self) -> dict[str, Any]:
        return {parameter.label: parameter for parameter in self.parameters()}

    def is_dcp(self, dpp: bool = False) -> bool:
        """Whether the composition rules prove the problem convex."""
        if not is_dcp(self._objective, self._constraints):
            return False
        if has_convex_forms(self._roots()):
            return True
        try:  # the form may be indefinite only in fixed variables, which binding finds
            self.compile().explain({})
        except ValueError:
            return False
        return True

    is_dpp = is_dcp  # a parameter may stand wherever a constant may

    def compile(self) -> Solver:
        """The solver for this model and any data."""
        if self._solver is None:
            self._solver = Solver(self._objective, self._constraints)
        return self._solver

    def solve(self, solver: Any = None, *, warm_start: bool = True, **options: Any) -> float:
        """Solves, sets the variables' values and the constraints' dual values, and returns the objective's value.

        Args:
            solver: ignored with a warning, along with that solver's own options.
            warm_start: whether to start from the last solve's result. A model that is not convex starts from the
                values that you have set in any case.
            options: `tol=1e-6` (the relative gap), `time_limit` (seconds), `max_iter`, `threads`, `verbose` and
                `memory` (the bytes that a solve may keep beside large data). For a model that is not convex also
                `starts` (how many to try) and `rng` (a seed or a NumPy Generator).
        """
        for hint in _COMPILER_HINTS:
            options.pop(hint, None)
        if solver is not None:
            ignored = ", ".join([f"solver={solver}", *(key for key in options if key not in _OPTIONS)])
            warnings.warn(f"sartor generates its own solver, and ignores {ignored}", stacklevel=2)
            options = {key: value for key, value in options.items() if key in _OPTIONS}
        compiled = self.compile()
        try:
            result = compiled.solve(start=self._start(compiled, warm_start), **options)
        except NonconvexDataError:
            compiled = self._compile_nonconvex()
            result = compiled.solve(start=self._start(compiled, warm_start), **options)
        self._result = result
        for variable in compiled.variables:
            self._saved[variable.id] = value = result[variable]
            variable.save_value(value)
        for variable in compiled.duplicate_variables:
            variable.save_value(self._saved[variable.id])
        for constraint in self._constraints:
            constraint.dual_value = result.dual(constraint)
        return result.value

    def explain(self) -> str:
        """The objective as it was recognised, the method chosen, and why."""
        try:
            method, reason = self.compile().explain(), None
        except NonconvexDataError as error:
            method, reason = self._compile_nonconvex().explain(), str(error)
        return "\n".join([str(self), summarise(self._objective, self._constraints, reason), method])

    def _start(self, compiled: Solver, is_warm: bool) -> Start:
        if compiled.is_convex:
            return self._result if is_warm else None
        found = [v for v in compiled.variables if v.prepared is not None and v.prepared is self._saved.get(v.id)]
        if not is_warm:
            return dict.fromkeys(found)
        return self._result if len(found) == len(compiled.variables) else None

    def _compile_nonconvex(self) -> Solver:
        """The local solver, for data that makes the model non-convex."""
        if self._indefinite_solver is None:
            self._indefinite_solver = Solver(self._objective, self._constraints, indefinite=True)
        return self._indefinite_solver

    def __repr__(self) -> str:
        return statement(self._objective, self._constraints)
