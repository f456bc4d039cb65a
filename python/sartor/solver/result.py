"""What a solve returns."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sartor.model.data import shaped
from sartor.model.expression import Expression
from sartor.model.program import evaluate

OPTIMAL = "optimal"
LOCALLY_OPTIMAL = "locally_optimal"
INFEASIBLE = "infeasible"
UNBOUNDED = "unbounded"
UNATTAINED = "unattained"
ITERATION_LIMIT = "iteration_limit"
TIME_LIMIT = "time_limit"
STALLED = "stalled"

ADVICE = {
    UNATTAINED: "the objective approaches its limit but no point reaches it, as when data is separable: add a penalty",
    ITERATION_LIMIT: "the solver reached max_iter",
    TIME_LIMIT: "the solver reached time_limit",
    STALLED: "the solver could not reach the tolerance",
}


class ConvergenceWarning(UserWarning):
    """A solve ended at a point that is not proven optimal."""


class Layout(NamedTuple):
    """Where a model's variables and constraints are in the core's answer."""

    places: dict[Any, int | None]  # by id and by name; None for a name that several share
    ndims: list[int]
    terms_of: dict[int, list[int]]  # by a constraint's id
    occurrence_counts: Mapping[int, int] = {}  # by id, of the constraints if any is listed more than once

    def __deepcopy__(self, memo: dict[Any, Any]) -> Layout:
        """Deep copies of variables and constraints have new ids. The copy accepts those and the original ones."""

        def add_copied_keys(mapping: Any) -> dict[Any, Any]:
            return {**mapping, **deepcopy(mapping, memo)}

        places, terms_of, counts = map(add_copied_keys, (self.places, self.terms_of, self.occurrence_counts))
        return Layout(places, self.ndims, terms_of, counts)


@dataclass(frozen=True, slots=True)
class Result:
    """The outcome of a solve. `result["w"]` or `result[w]` is a variable's value.

    Attributes:
        status: `"optimal"`, `"locally_optimal"` if the model is not proven convex, or why the solve ended otherwise.
        value: the objective at the returned point.
        bound: a proven limit on the optimum (below it for a minimisation), or None where none could be built.
        residual: the largest relative error in the constraints and, if there is no bound, in optimality.
        method: the engines that ran.
        iterations: the points that were judged; each may take many inner steps.
        seconds: the time in the core.
    """

    status: str
    value: float
    bound: float | None
    residual: float
    method: str
    iterations: int
    seconds: float
    _variables: list[np.ndarray] = field(repr=False, compare=False)
    _multipliers: list[np.ndarray | None] = field(repr=False, compare=False)
    _start: tuple[np.ndarray, np.ndarray] = field(repr=False, compare=False)
    _layout: Layout = field(repr=False, compare=False)

    @property
    def gap(self) -> float | None:
        """The distance from `value` to `bound`: `value` is no worse than the optimum by more."""
        return None if self.bound is None else abs(self.value - self.bound)

    def __getitem__(self, variable: Any) -> Any:
        """A copy of the value of a variable or of an expression, or None if the problem has no point to give."""
        if not isinstance(variable, str | Expression):
            raise TypeError(f"a result is indexed by a variable, its name or an expression, not by {variable!r}")
        if isinstance(variable, Expression) and variable.op != "variable":
            return self._evaluate(variable)
        key = getattr(variable, "id", variable)
        place = self._layout.places.get(key)
        if place is None:
            problem = "several variables are" if key in self._layout.places else "no variable is"
            raise KeyError(f"{problem} called {variable}")
        return shaped(self._variables[place].copy(), self._layout.ndims[place]) if self._variables else None

    def _evaluate(self, expression: Expression) -> Any:
        if parameters := expression.parameters():
            raise ValueError(
                f"{expression} depends on the parameter {parameters[0]}, and a result does not store the data of its "
                "solve: write the expression with that data as a constant"
            )
        point = {variable.id: self[variable] for variable in expression.variables()}
        return None if any(value is None for value in point.values()) else evaluate(expression, point)

    def dual(self, constraint: Any) -> Any:
        """The constraint's multipliers, with CVXPY's signs.

        For an infeasible problem they are its Farkas certificate, and for an unbounded one None.
        """
        terms = self._layout.terms_of.get(constraint.id)
        if terms is None:
            raise KeyError(f"{constraint} is not a constraint of this model")
        if not self._multipliers:
            return None
        parts = [self._multipliers[term] for term in terms]
        # As in CVXPY, the occurrences of a constraint share its multipliers equally.
        if count := self._layout.occurrence_counts.get(constraint.id):
            parts = [None if part is None else part / count for part in parts]
        return constraint.dual_from(parts)
