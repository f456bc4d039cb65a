"""A model as a flat list of calls, which either library can perform and another process can be sent."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sartor.model.algebra import Spelling


@dataclass(frozen=True, slots=True)
class Earlier:
    """The outcome of an earlier call."""

    place: int


def _add(*terms: Any) -> Any:
    """Half by half, since CVXPY copies the terms of a sum each time that it grows."""
    middle = len(terms) // 2
    return _add(*terms[:middle]) + _add(*terms[middle:]) if middle else terms[0]


_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": _add,
    "/": operator.truediv,
    "<=": operator.le,
    "==": operator.eq,
    "identity": lambda node: node,
    "index": operator.getitem,
    "negative": operator.neg,
}


def _replaced(given: Any, kinds: Any, replace: Callable[[Any], Any]) -> Any:
    if isinstance(given, kinds):
        return replace(given)
    if type(given) in (list, tuple):
        return type(given)(_replaced(item, kinds, replace) for item in given)
    if isinstance(given, dict):
        return {key: _replaced(item, kinds, replace) for key, item in given.items()}
    return given


def transcribe(root: Any, kinds: Any, spell: Callable[[Any], Spelling]) -> tuple[list[Spelling], dict[int, int]]:
    """The calls that make `root` and each node of `kinds` in it, and their places by the nodes' ids."""
    calls: list[Spelling] = []
    places: dict[int, int] = {}
    alive = []  # so that no id is used again
    stack: list[tuple[Any, Spelling | None]] = [(root, None)]
    while stack:
        node, call = stack.pop()
        if call is not None:
            places[id(node)] = len(calls)
            calls.append(Spelling(*_replaced(tuple(call), kinds, lambda part: Earlier(places[id(part)]))))
        elif id(node) not in places:
            alive.append(call := spell(node))
            parts: list[Any] = []
            _replaced(tuple(call), kinds, parts.append)
            stack += [(node, call), *((part, None) for part in reversed(parts))]
    return calls, places


def perform(calls: list[Spelling], library: Any) -> list[Any]:
    """The outcome of each call, made with the functions of `library`."""
    made: list[Any] = []
    for call in calls:
        name, args, options = _replaced(tuple(call), Earlier, lambda earlier: made[earlier.place])
        made.append((_OPERATORS.get(name) or getattr(library, name))(*args, **options))
    return made
