"""Turns a formula, written once in SymPy, into a checked function of numbers, arrays and symbols."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, get_type_hints

import numpy as np
import sympy as sp

from sartor.bounds._bound import OF_SAMPLES, UNVERIFIED, Bound, Call, value_and_delta
from sartor.bounds._domains import ConditionError, Domain


@dataclass(frozen=True)
class Statement:
    """`quantity` ≤ the sum of `terms`. Arguments are checked against `conditions`; `assumptions` cannot be checked."""

    quantity: str
    terms: Mapping[str, Any]
    assumptions: Sequence[str] = ()
    conditions: Mapping[str, sp.Rel] = field(default_factory=dict)
    trivial: Any = 1


class _Evaluator:
    def __init__(self, state: Callable[..., Statement]) -> None:
        self.state = state
        self.name = state.__name__.lstrip("_")

    @cached_property
    def domains(self) -> dict[str, Domain]:
        hints = get_type_hints(self.state, include_extras=True)
        return {name: hint.__metadata__[0] for name, hint in hints.items() if name != "return"}

    @cached_property
    def statement(self) -> Statement:
        return self.state(**{name: sp.Symbol(name) for name in self.domains})

    @cached_property
    def formula(self) -> sp.Expr:
        return sp.Add(*self.statement.terms.values())

    @cached_property
    def _parts(self) -> list[sp.Expr]:
        return [sp.sympify(part) for part in (*self.statement.terms.values(), self.statement.trivial)]

    @cached_property
    def _numeric_parts(self) -> Callable[..., list[Any]]:
        return sp.lambdify(sp.symbols(list(self.domains)), self._parts, ["scipy", "numpy"], cse=True)

    @cached_property
    def _numeric_conditions(self) -> list[tuple[str, sp.Rel, list[str], Callable[..., Any]]]:
        compiled = []
        for text, relation in self.statement.conditions.items():
            symbols = list(relation.free_symbols)
            sides = sp.lambdify(symbols, [relation.lhs, relation.rhs], ["scipy", "numpy"])
            compiled.append((text, relation, [symbol.name for symbol in symbols], sides))
        return compiled

    def bound(self, call: Call, reference: str, notes: tuple[str, ...]) -> Bound:
        arguments, delta = self._resolve(call.given)
        symbolic = any(isinstance(x, sp.Basic) for x in arguments.values())
        with np.errstate(all="ignore"):
            undecided = self._check_conditions(arguments)
            terms, value, trivial = self._substitute(arguments) if symbolic else self._compute(arguments)
        inherited = [text for x in call.given.values() if isinstance(x, Bound) for text in x.assumptions]
        return Bound(
            quantity=self.statement.quantity,
            value=value,
            terms=dict(zip(self.statement.terms, terms, strict=True)),
            formula=self.formula,
            arguments={name: _plain(x) for name, x in arguments.items()},
            delta=_plain(delta),
            trivial=trivial,
            assumptions=tuple(dict.fromkeys([*notes, *self.statement.assumptions, *undecided, *inherited])),
            reference=reference,
            call=call,
        )

    def _resolve(self, given: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
        """Check each argument. One that is itself a Bound gives its value and uses up its share of delta."""
        arguments, spent = {}, 0
        for name, domain in self.domains.items():
            x, share = value_and_delta(given[name])
            spent = spent + share
            if domain.population and isinstance(given[name], Bound) and given[name].quantity.endswith(OF_SAMPLES):
                raise ValueError(f"{name} must be that of the distributions: pass it through {name}_limit first")
            if isinstance(x, sp.Expr) and x.is_number:
                x = float(x) if x.is_real else complex(x)
            if not isinstance(x, sp.Expr):
                x = domain.check(name, np.minimum(x, domain.high) if isinstance(given[name], Bound) else x)
            arguments[name] = x
        delta = arguments.get("delta", spent)
        if "delta" in arguments and np.any(spent != 0):
            left = arguments["delta"] = delta - spent
            if not isinstance(left, sp.Expr) and np.any(left <= 0):
                raise ConditionError(f"{self.name} needs delta > {spent}, which the bounds among its arguments use up")
        _common_shape(arguments)
        return arguments, delta

    def _check_conditions(self, arguments: Mapping[str, Any]) -> list[str]:
        """Raise for a condition that fails, and return those that symbols leave open."""
        undecided = []
        for text, relation, names, sides in self._numeric_conditions:
            if any(isinstance(arguments[name], sp.Basic) for name in names):
                undecided.append(text)
                continue
            left, right = np.broadcast_arrays(*sides(*(arguments[name] for name in names)))
            holds = _COMPARISONS[relation.rel_op](left, right)
            if not holds.all():
                first = f"{left[~holds].flat[0]:.15g} {relation.rel_op} {right[~holds].flat[0]:.15g}"
                raise ConditionError(f"{self.name} needs {text}, but {first} is false")
        return undecided

    def _compute(self, arguments: Mapping[str, Any]) -> tuple[list[Any], Any, Any]:
        shape = _common_shape(arguments)
        *terms, trivial = self._numeric_parts(*(_plain_array(x) for x in arguments.values()))
        value = np.asarray(sum(terms[1:], terms[0]), dtype=np.float64)
        if value.size and np.isnan(value.min()):
            raise ConditionError(f"{self.name} cannot be evaluated in floating point for these arguments")
        if not shape:
            return [float(term) for term in terms], float(value), float(trivial)
        return [np.broadcast_to(term, shape) for term in terms], np.broadcast_to(value, shape), _plain(trivial)

    def _substitute(self, arguments: Mapping[str, Any]) -> tuple[list[Any], Any, Any]:
        if _common_shape(arguments):
            raise ValueError("symbols cannot be mixed with arrays; pass single numbers beside them")
        values = {sp.Symbol(name): _to_sympy(x) for name, x in arguments.items()}
        *terms, trivial = (part.xreplace(values) for part in self._parts)
        return terms, sp.Add(*terms), trivial


_COMPARISONS: dict[str, Callable[..., Any]] = {
    ">=": np.greater_equal,
    ">": np.greater,
    "<=": np.less_equal,
    "<": np.less,
    "==": np.equal,
}


def _common_shape(arguments: Mapping[str, Any]) -> tuple[int, ...]:
    shapes = {name: x.shape for name, x in arguments.items() if getattr(x, "shape", ())}
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        raise ValueError(f"the shapes of the arguments do not broadcast: {shapes}") from None


def _plain_array(x: Any) -> Any:
    return x if x.ndim else x[()]


def _plain(x: Any) -> Any:
    return x if isinstance(x, sp.Basic) or np.ndim(x) else float(x)


def _to_sympy(x: Any) -> sp.Expr:
    if isinstance(x, sp.Basic):
        return x
    return sp.Integer(int(x)) if x == int(x) else sp.Float(float(x))


def _given(signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    return {**{k: x for k, x in bound.arguments.items() if k != "rest"}, **bound.arguments.get("rest", {})}


def theorem[**P](reference: str, *, verified: bool = True) -> Callable[[Callable[P, Statement]], Callable[P, Bound]]:
    """Decorate a function from symbols to a Statement. It is run and compiled once, on first use."""

    source, notes = (reference, ()) if verified else (f"attributed to {reference}", (UNVERIFIED,))

    def decorate(state: Callable[P, Statement]) -> Callable[P, Bound]:
        evaluator, signature = _Evaluator(state), inspect.signature(state)

        @wraps(state)
        def evaluate(*args: P.args, **kwargs: P.kwargs) -> Bound:
            call = Call(evaluate, _given(signature, args, kwargs))
            return evaluator.bound(call, source, notes)

        evaluate.__signature__ = signature.replace(return_annotation=Bound)  # type: ignore[attr-defined]
        return evaluate

    return decorate


def formula[**P](state: Callable[P, Statement]) -> Callable[P, Any]:
    """As `theorem`, for a quantity that is no bound: the function returns the bare value."""
    evaluate = theorem("")(state)

    @wraps(state)
    def value(*args: P.args, **kwargs: P.kwargs) -> Any:
        return evaluate(*args, **kwargs).value

    value.__signature__ = inspect.signature(state).replace(return_annotation=Any)  # type: ignore[attr-defined]
    return value


def statement(function: Callable[..., Any], **symbols: Any) -> Statement:
    """What a theorem or formula states, for use inside another."""
    return function.__wrapped__(**symbols)  # type: ignore[attr-defined]


def expression(function: Callable[..., Any], **symbols: Any) -> sp.Expr:
    """The sum of the terms of `statement`."""
    return sp.Add(*statement(function, **symbols).terms.values())


def prepared[**P](*whole: str) -> Callable[[Callable[P, Bound]], Callable[P, Bound]]:
    """Decorate a function that prepares a theorem's arguments, so that `at` and `solve_for` prepare them again.

    Arguments named in `whole` do not broadcast. Further keywords are collected as `**rest`.
    """

    def decorate(prepare: Callable[P, Bound]) -> Callable[P, Bound]:
        signature = inspect.signature(prepare)

        @wraps(prepare)
        def evaluate(*args: P.args, **kwargs: P.kwargs) -> Bound:
            given = _given(signature, args, kwargs)
            bound = prepare(*args, **kwargs)
            return replace(bound, call=Call(evaluate, given, whole), delta=_plain(np.asarray(given["delta"])[()]))

        return evaluate

    return decorate
