"""A solver for a class of problems."""

import math
import operator
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from sartor._native import core
from sartor.lowering import lower
from sartor.model.constraints import Constraint, Objective
from sartor.model.data import borrowed
from sartor.model.leaves import data_of
from sartor.model.program import NONE
from sartor.solver.data_options import prepare_inputs
from sartor.solver.result import ADVICE, ConvergenceWarning, Layout, Result
from sartor.solver.starts import checked_starts, from_values, seed_of

type Start = Result | Mapping[Any, Any] | None


def _by_id_and_name(leaves: Iterable[tuple[int, Any]]) -> dict[Any, int | None]:
    places: dict[Any, int | None] = {}
    for place, leaf in leaves:
        places[leaf.id] = None if leaf.id in places else place  # unpickled copies of a parameter share an id
        places[leaf.label] = None if leaf.label in places else place
    return places


def _check_data(data: Any) -> Mapping[Any, Any]:
    if type(data) is dict or isinstance(data, Mapping):
        return data
    if data is not None:
        raise ValueError(f"data must be a dict from parameters or their names to values, not {type(data).__name__}")
    return {}


def _print_now(line: str) -> None:
    print(line, flush=True)


def _settings(
    tol: float = 1e-6,
    time_limit: float | None = None,
    max_iter: int = 10_000,
    threads: int | None = None,
    verbose: bool = False,
    starts: int | None = None,
    rng: Any = None,
    **unknown: Any,
) -> tuple[Any, ...]:
    if unknown:
        raise ValueError(
            f"{min(unknown)} is not an option: "
            "they are tol, time_limit, max_iter, threads, verbose, memory, starts and rng"
        )
    try:
        limits = float(tol), math.inf if time_limit is None else float(time_limit), min(operator.index(max_iter), 2**62)
        team = 0 if threads is None else operator.index(threads)
    except (TypeError, ValueError) as error:
        raise ValueError(f"tol and time_limit must be numbers, and max_iter and threads integers: {error}") from None
    if threads is not None and not 1 <= team <= 1024:
        raise ValueError(f"threads is {threads}, but it must be between 1 and 1024")
    return *limits, team, _print_now if verbose else None, checked_starts(starts), seed_of(rng)


def statement(objective: Objective, constraints: Sequence[Constraint]) -> str:
    shown = [str(constraint) for constraint in constraints[:20]]
    shown += [f"and {len(constraints) - 20} more"] * (len(constraints) > 20)
    return str(objective) + ("\nsubject to " + "\n           ".join(shown) if shown else "")


class Solver:
    """Solves one model for any data that fits its parameters. Made by `Problem.compile()`.

    It can be pickled, and used from several threads at once.
    """

    def __init__(self, objective: Objective, constraints: Sequence[Constraint], indefinite: bool = False) -> None:
        lowered = lower(objective, constraints, indefinite)
        self.description = lowered.description
        self.is_convex = self.description.smooth == NONE
        self.variables = lowered.variables
        self.duplicate_variables = lowered.duplicate_variables
        self._sources: list[Any] = lowered.sources
        self._inputs = _by_id_and_name(pair for pair in enumerate(self._sources) if pair[1].op == "parameter")
        duals = {constraint.id: terms for constraint, terms in zip(constraints, lowered.terms_of, strict=True)}
        counts = Counter(constraint.id for constraint in constraints) if len(duals) < len(constraints) else {}
        self._layout = Layout(
            _by_id_and_name(enumerate(self.variables)), [v.ndim for v in self.variables], duals, counts
        )
        self._core = core.Solver(self.description)
        self._statement: Callable[[], str] = partial(statement, objective, constraints)

    def __getstate__(self) -> dict[str, Any]:
        state = {key: value for key, value in vars(self).items() if key != "_core"}
        return state | {"_statement": partial(str, self._statement())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"duplicate_variables": ()} | state, _core=core.Solver(state["description"]))

    def solve(self, data: Mapping[Any, Any] | None = None, *, start: Start = None, **options: Any) -> Result:
        """Solves for the parameters in `data`, by name or by object. Those left out take their `.value`.

        Args:
            start: an earlier result to start from. A model that is not convex otherwise starts from the variables'
                values, and takes a dict of others here.
            options: `tol=1e-6` (the relative gap), `time_limit` (seconds), `max_iter`, `threads`, `verbose` and
                `memory` (the bytes that a solve may keep beside large data). For a model that is not convex also
                `starts` (how many to try) and `rng` (a seed or a NumPy Generator).
        """
        inputs = prepare_inputs(self.description, self._bind(_check_data(data)), options)
        return self._result(self._core.solve(*inputs, _settings(**options), self._start(start)))

    def path(
        self,
        data: Mapping[Any, Any] | None,
        parameter: Any,
        values: Iterable[Any],
        *,
        start: Start = None,
        **options: Any,
    ) -> list[Result]:
        """Solves for each of the values of one parameter. Each solve starts from the last, and reuses its work.

        `time_limit` is for the whole path.
        """
        place = self._place(parameter)
        steps = [borrowed(self._sources[place].prepare_value(value)) for value in values]
        if not steps:
            return []
        arrays = self._bind(_check_data(data), (place, steps[0]))
        inputs = prepare_inputs(self.description, arrays, options, (place, steps))
        answers = self._core.path(*inputs, place, steps, _settings(**options), self._start(start))
        return [self._result(answer) for answer in answers]

    def explain(self, data: Mapping[Any, Any] | None = None) -> str:
        """The method that `solve(data)` would use, and why. Without the data, the methods that it will choose among."""
        if data is None and any(data_of(source) is None for source in self._sources):
            return f"method: chosen when data is bound, among {', '.join(self._core.methods())}"
        return self._core.explain(*prepare_inputs(self.description, self._bind(_check_data(data)), {}))

    def export(
        self, directory: str | os.PathLike[str], name: str = "model", *, kernels: Mapping[Any, Any] | None = None
    ) -> None:
        """Writes a CMake project that builds this solver as a C library and as a program, both called `name`.

        Args:
            kernels: for a parameter that is a kernel matrix, the kernel and the names of the points that the export
                takes in its place, as in `{"K": (Gaussian(), "X")}` or `{"C": (Gaussian(), "X", "Y")}`.
        """
        from sartor.export import Interface, project_files, write_files

        interface = Interface(self._sources, self.variables, kernels or {}, self._statement())
        write_files(directory, project_files(name, self.description, self._core.engines(), interface))

    def _start(self, start: Start) -> tuple[Any, ...] | None:
        if isinstance(start, Result):
            return start._start
        if start is None and self.is_convex:
            return None
        return from_values(self.variables, self._layout.places, {} if start is None else start)

    def _place(self, key: Any) -> int:
        place = self._inputs.get(key if isinstance(key, str) else getattr(key, "id", None))
        if place is None:
            place = next((index for index, source in enumerate(self._sources) if source is key), None)
        if place is None:
            if isinstance(key, str) and key in self._inputs:
                raise ValueError(f"several parameters are called {key}: use the parameter itself as the key")
            names = ", ".join(name for name in self._inputs if isinstance(name, str)) or "none"
            raise ValueError(f"{key} is not a parameter of this model, whose parameters are: {names}")
        return place

    def _bind(self, data: Mapping[Any, Any], path_start: tuple[int, Any] | None = None) -> list[Any]:
        """The value of each input. `path_start` is the index of the one that a path varies, and its first value."""
        arrays = [data_of(source) for source in self._sources]
        for key, value in data.items():
            place = self._place(key)
            arrays[place] = None if value is None else self._sources[place].prepare_value(value)
        if path_start is not None:
            arrays[path_start[0]] = path_start[1]
        for source, array in zip(self._sources, arrays, strict=True):
            if array is None:
                raise ValueError(f"the parameter {source.label} has no value")
        return arrays

    def _result(self, answer: tuple[Any, ...]) -> Result:
        result = Result(*answer, self._layout)  # type: ignore[call-arg]
        if result.status in ADVICE:
            proof = f"residual {result.residual:.1e}" if result.gap is None else f"gap {result.gap:.1e}"
            message = f"{ADVICE[result.status]}; the best point has value {result.value:.6g} and {proof}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return result
