"""What all estimators share: a declared model that is compiled once, its result, and pickling."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from sartor._atomic_fit import AtomicFitMixin
from sartor._validation import Names
from sartor.kernels._centering import Origin
from sartor.solver.problem import Problem
from sartor.solver.result import Result
from sartor.solver.solver import Solver

type Declare = Callable[..., Problem]


@lru_cache(maxsize=256)
def declared(declare: Declare, *structure: Hashable) -> Problem:
    """The one shared copy of `declare(*structure)`, a problem whose data are named parameters."""
    problem = declare(*structure)
    problem.compile()
    return problem


def compiled(declare: Declare, *structure: Hashable) -> Solver:
    return declared(declare, *structure).compile()


def without_rows(result: Any, row_variable: str | None = None) -> Any:
    """A result, or a list of them, less the multipliers, which are as long as the training set and reveal it.

    The variable named `row_variable` is removed too, and with it the warm start, which holds a copy.
    """
    if isinstance(result, list):
        return [without_rows(one, row_variable) for one in result]
    empty = np.empty(0)
    result = replace(result, _multipliers=[], _start=(result._start[0], empty))
    if row_variable not in result._layout.places:
        return result
    removed_index = result._layout.places[row_variable]
    variables = [empty if index == removed_index else value for index, value in enumerate(result._variables)]
    indices = {key: index for key, index in result._layout.places.items() if index != removed_index}
    return replace(result, _variables=variables, _start=(empty, empty), _layout=result._layout._replace(places=indices))


class Estimator(AtomicFitMixin, BaseEstimator):
    """An estimator whose `fit` solves a declared model.

    Attributes:
        problem_: a new copy of the model, with its parameters unbound.
        result_: the solver's `Result`, or a list of them where `fit` solves several problems.
    """

    result_: Any
    _column_names: Names = None  # of the training data; unlike `feature_names_in_`, they need not be strings
    _origin: Origin = None  # subtracted from a kernel's points, where that leaves the model unchanged
    _row_variable: ClassVar[str | None] = None  # a variable that encodes the training rows, which pickles omit
    _model: tuple[Any, tuple[Any, ...]]  # a function that declares the model, and its arguments

    def _solver(self, declare: Declare, *structure: Hashable) -> Solver:
        """The solver of `declare(*structure)`, which becomes `problem_`. `declare` is a module's function."""
        self._model = declare, structure
        return compiled(declare, *structure)

    def _options(self) -> dict[str, Any]:
        """The solver's options, from whichever of `tol`, `max_iter` and `verbose` the estimator has."""
        given = vars(self)
        options = {"tol": given.get("tol", 1e-6), "verbose": bool(given.get("verbose"))}
        if given.get("max_iter") not in (None, -1):
            options["max_iter"] = given["max_iter"]
        return options

    def _discard_attributes(self, *names: str) -> None:
        """Remove attributes that an earlier fit may have set under other arguments."""
        for name in names:
            self.__dict__.pop(name, None)

    def _starts(self, count: int) -> list[Result | None]:
        """Where each of `count` solves starts: at the last fit's results under `warm_start`."""
        last = vars(self).get("result_") if vars(self).get("warm_start") else None
        starts = last if isinstance(last, list) else [last]
        return starts if len(starts) == count else [None] * count

    @property
    def problem_(self) -> Problem:
        if "_model" not in vars(self):
            raise AttributeError(f"this {type(self).__name__} has no problem_ until it is fitted")
        declare, structure = self._model
        return declare(*structure)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if state.get("result_") is not None:
            state["result_"] = without_rows(state["result_"], self._row_variable)
        return state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
