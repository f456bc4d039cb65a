"""The result of every theorem."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np
import sympy as sp

from sartor.bounds._domains import NON_NEGATIVE, ConditionError
from sartor.bounds._search import DELTAS, SIZES, least_reaching

UNVERIFIED = "the constants are unverified: they were not checked against the paper"
OF_SAMPLES = " of the samples"


@dataclass(frozen=True)
class Call:
    """How a bound was made, so that it can be made again. The arguments in `whole` do not broadcast."""

    function: Callable[..., Bound]
    given: Mapping[str, Any]
    whole: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False, eq=False)
class Bound:
    """An upper bound that holds with probability at least 1 − `delta`, under `assumptions`.

    Attributes:
        quantity: what is bounded.
        value: a float, an array or a SymPy expression, as the arguments were.
        terms: the named parts, whose sum is `value`.
        formula: `value` in SymPy, with a symbol for each argument.
        arguments: the numbers behind `value`, with the free parameters that were chosen.
        trivial: the bound that holds with no data at all.
    """

    quantity: str
    value: Any
    terms: Mapping[str, Any]
    formula: sp.Expr
    arguments: Mapping[str, Any]
    delta: Any
    trivial: Any
    assumptions: tuple[str, ...]
    reference: str
    call: Call

    @property
    def vacuous(self) -> Any:
        """Whether the value is no better than `trivial`; None while it is symbolic."""
        if isinstance(self.value, sp.Basic):
            return None
        vacuous = (self.value >= self.trivial) & (self.trivial > 0)
        return vacuous if np.ndim(vacuous) else bool(vacuous)

    @property
    def verified(self) -> bool:
        """False if a constant in the bound was neither checked against a paper nor derived."""
        return UNVERIFIED not in self.assumptions

    def at(self, **changes: Any) -> Bound:
        """The same bound with some arguments changed. Free parameters are chosen afresh."""
        unknown = sorted(changes.keys() - self.call.given.keys())
        if unknown:
            raise ValueError(f"this bound has no argument {unknown[0]!r}; it has {', '.join(self.call.given)}")
        return self.call.function(**{**self.call.given, **changes})

    def solve_for(self, name: str, *, value: Any) -> Any:
        """The least sample size (`n`, `n_source`, ...) or `delta` at which the bound holds and is at most `value`.

        Every other argument stays as it is, a measured error or complexity too.
        """
        unknowns = [key for key in self.call.given if key in ("n", "delta") or key.startswith("n_")]
        if name not in unknowns:
            raise ValueError(f"cannot solve for {name!r}; this bound can be solved for {unknowns}")
        others = {key: x for key, x in self.call.given.items() if key != name and key not in self.call.whole}
        arrays = {key: x for key, x in others.items() if np.ndim(x)}
        targets, *columns = np.broadcast_arrays(NON_NEGATIVE.check("value", value), *arrays.values())
        answers = [
            self._solve(name, float(targets[index]), {key: x[index] for key, x in zip(arrays, columns, strict=True)})
            for index in np.ndindex(targets.shape)
        ]
        return np.reshape(answers, targets.shape) if targets.ndim else answers[0]

    def _solve(self, name: str, target: float, fixed: Mapping[str, Any]) -> Any:
        def value_at(x: float) -> float:
            try:
                return float(self.at(**fixed, **{name: x}))
            except ConditionError:
                return inf

        grid = DELTAS if name == "delta" else SIZES
        answer = least_reaching(value_at, target, grid)
        if answer is None:
            raise ConditionError(f"found no {name} up to {grid[-1]:.3g} at which the bound holds and is ≤ {target:g}")
        return answer

    def _with(self, *assumptions: str, without: str = "", **arguments: Any) -> Bound:
        kept = tuple(text for text in self.assumptions if text != without)
        return replace(self, assumptions=kept + assumptions, arguments={**self.arguments, **arguments})

    def __float__(self) -> float:
        if np.ndim(self.value) or getattr(self.value, "free_symbols", None):
            raise ValueError(f"the bound is not a single number: {_show(self.value)}")
        return float(self.value)

    def _flags(self) -> str:
        flags = [] if self.verified else ["constants unverified"]
        if np.any(self.vacuous):
            flags.append("vacuous" if np.all(self.vacuous) else "partly vacuous")
        return f" ({', '.join(flags)})" if flags else ""

    def __repr__(self) -> str:
        confidence = f" with probability ≥ 1 − {_show(self.delta)}" if np.any(self.delta != 0) else ""
        lines = [f"{self.quantity} ≤ {_show(self.value)}{confidence}{self._flags()}"]
        if len(self.terms) > 1:
            lines += [f"  {name}: {_show(term)}" for name, term in self.terms.items()]
        return "\n".join([*lines, *(f"  assuming {text}" for text in self.assumptions), f"  {self.reference}"])

    def _repr_latex_(self) -> str | None:
        if np.ndim(self.value):
            return None
        symbolic = isinstance(self.value, sp.Basic)
        right = sp.latex(self.value) if symbolic else f"{sp.latex(self.formula)} = {self.value:.6g}"
        return rf"$\displaystyle \text{{{self.quantity}}} \le {right}\text{{{self._flags()}}}$"


def _show(x: Any) -> str:
    if isinstance(x, sp.Basic):
        return str(x)
    return np.array2string(x, precision=4, threshold=8) if np.ndim(x) else f"{x:.6g}"


def value_and_delta(x: Any) -> tuple[Any, Any]:
    """An argument's value, and the probability that it is too small: 0 unless it is a Bound."""
    return (x.value, x.delta) if isinstance(x, Bound) else (x, 0)
