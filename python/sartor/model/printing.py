"""Expressions as readable mathematics."""

from typing import Any

import numpy as np

from sartor.model import algebra
from sartor.model.data import Compressed
from sartor.model.expression import Expression
from sartor.model.indexing import slice_text

_SUM, _PRODUCT, _POWER, _TIGHT = range(4)
_MOST_NODES = 150

_BRACKETS = {"abs": "|{}|", "norm1": "‖{}‖₁", "norm_inf": "‖{}‖∞", "sum_squares": "‖{}‖²", "norm2": "‖{}‖₂"}
_SYMBOLS = {"multiply": " * ", "divide": " / ", "matmul": " @ "}


def render(node: Expression) -> str:
    return _Printer().text(node, _SUM)


def _number(value: float) -> str:
    return f"{value:.6g}"


def _key(key: Any) -> str:
    if isinstance(key, tuple):
        return ", ".join(map(_key, key))
    if isinstance(key, slice):
        return slice_text(key)
    return "..." if key is ... else "None" if key is None else describe(np.asarray(key))


def describe(data: Any) -> str:
    """An array's entries if they are few, else its kind and shape."""
    if isinstance(data, np.ndarray) and data.size <= 4 and data.ndim <= 1:
        entries = ", ".join(map(_number, data.ravel()))
        return f"[{entries}]" if data.ndim else entries
    kind = "sparse" if isinstance(data, Compressed) else ("vector", "matrix")[len(data.shape) - 1]
    return f"{kind}({'×'.join(map(str, data.shape))})"


def _negated(node: Expression) -> Expression | None:
    return node.args[1] if node.op == "multiply" and node.args[0].op == "number" and node.args[0].data == -1 else None


class _Printer:
    """Prints a limited number of nodes, so that a model built by a long loop stays short and cannot recurse deeply."""

    def __init__(self) -> None:
        self.nodes_left = _MOST_NODES

    def text(self, node: Any, binding: int) -> str:
        if not isinstance(node, Expression):
            return _number(node) if isinstance(node, float) else repr(node)
        self.nodes_left -= 1
        if self.nodes_left < 0:
            return "…"
        text, own = self._bare(node)
        return text if own >= binding else f"({text})"

    def _bare(self, node: Any) -> tuple[str, int]:
        if node.op in ("variable", "parameter"):
            return node.label, _TIGHT
        if node.op == "number":
            return _number(node.data), _TIGHT if node.data >= 0 else _PRODUCT
        if node.op in ("constant", "symbol"):
            return (describe(node.data) if node.op == "constant" else node.data), _TIGHT
        if node.op == "add":
            return self._sum(node), _SUM
        if (positive := _negated(node)) is not None:
            return "-" + self.text(positive, _PRODUCT), _PRODUCT
        if node.op in _SYMBOLS:
            return self.text(node.args[0], _PRODUCT) + _SYMBOLS[node.op] + self.text(node.args[1], _POWER), _PRODUCT
        if node.op == "transpose":
            return self.text(node.args[0], _TIGHT) + ".T", _TIGHT
        if node.op == "atom":
            return self._atom(*node.data)
        if node.op == "huber" and node.args[1].op == "number" and node.args[1].data == np.inf:
            return self._atom("square", node.args, {})
        if node.op in ("reshape", "broadcast", "implicit", "checked_psd", "checked_nonneg"):
            return self._bare(node.args[0])
        return self._atom(node.data.name if node.op == "apply" else node.op, node.args, {})

    def _sum(self, node: Expression) -> str:
        first, *later = algebra.summands(node)
        text = self.text(first, _SUM)
        for term in later:
            if self.nodes_left <= 0:
                return text + " + …"
            if (positive := _negated(term)) is not None:
                text += " - " + self.text(positive, _PRODUCT)
            elif term.op == "number" and term.data < 0:
                text += " - " + _number(-term.data)
            else:
                text += " + " + self.text(term, _SUM)
        return text

    def _atom(self, name: str, args: tuple[Any, ...], options: dict[str, Any]) -> tuple[str, int]:
        options = {key: value for key, value in options.items() if value is not None and value is not False}
        if name == "index":
            return f"{self.text(args[0], _TIGHT)}[{_key(args[1])}]", _TIGHT
        if name == "user_function":
            name, args = args[0].name, args[1:]
        elif name == "square":
            return self.text(args[0], _TIGHT) + "²", _POWER
        if name == "power":
            return f"{self.text(args[0], _TIGHT)}^{_number(args[1])}", _POWER
        if name == "pnorm" and args[1] == 2:
            name, args = "norm2", args[:1]
        if name in _BRACKETS and not options:
            return _BRACKETS[name].format(self.text(args[0], _SUM)), _TIGHT
        parts = [self._argument(arg) for arg in args] + [f"{key}={value!r}" for key, value in options.items()]
        return f"{name}({', '.join(parts)})", _TIGHT

    def _argument(self, arg: Any) -> str:
        if not isinstance(arg, list):
            return self.text(arg, _SUM)
        return "[" + ", ".join([self._argument(item) for item in arg[:8]] + ["…"] * (len(arg) > 8)) + "]"
