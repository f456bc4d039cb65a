"""Constants, parameters and variables."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from sartor.model import attributes as attribute_checks
from sartor.model.data import Blocked, Compressed, Data, is_sparse, let_pandas_defer, model_data, prepare
from sartor.model.expression import AFFINE, CONSTANT, NONNEG, NONPOS, ZERO, Expression, Node, nodes_of
from sartor.model.identifiers import get_serial_number, new_id
from sartor.model.sizes import Size, as_shape, may_equal
from sartor.model.snapshots import Fingerprint, compute_fingerprint, copy_if_small, matches_fingerprint

_DISCRETE = {"integer", "boolean"}
_COMPLEX = {"complex", "imag", "hermitian"}


class BorrowedConstant(Expression):
    """A constant that refers to the user's array."""

    __slots__ = ("fingerprint",)

    def __init__(self, data: Data, fingerprint: Fingerprint) -> None:
        super().__init__("constant", (), data.shape, CONSTANT, data)
        self.fingerprint = fingerprint


def data_of(leaf: Any) -> Any:
    """The data of a constant, a parameter or a variable. Raises ValueError if borrowed data has been modified."""
    if leaf.op != "constant":
        return leaf.prepared
    if type(leaf) is BorrowedConstant and not matches_fingerprint(leaf.data, leaf.fingerprint):
        raise ValueError(
            f"the constant {leaf} was modified after it entered an expression; large arrays are borrowed, not copied, "
            "so pass a copy of the array, or use a Parameter for data that changes"
        )
    return leaf.data


def _make_array_constant(data: Data) -> Expression:
    if (copy := copy_if_small(data)) is not None:
        data = copy
    elif (fingerprint := compute_fingerprint(data)) is not None:
        return BorrowedConstant(data, fingerprint)
    return Node("constant", (), data.shape, CONSTANT, data)


def Constant(value: Any) -> Expression:
    """A number or an array as an expression. An array of over 100,000 entries is borrowed, and a smaller one copied."""
    if isinstance(value, Expression):
        return value
    if not isinstance(value, float | int):
        if isinstance(value, Size):
            return value.expression
        if _holds_expression(value):
            raise ValueError(
                "a list or an array of expressions is not an expression: join them with hstack, vstack or bmat, "
                "and write @ for np.dot"
            )
        data = model_data(value, "an operand")
        if data.shape:
            return _make_array_constant(data)
        value = data
    if value != value:
        raise ValueError("an operand is NaN")
    return Node("number", (), (), CONSTANT, float(value))


def _holds_expression(items: Any) -> bool:
    if isinstance(items, np.ndarray):
        return items.dtype == object and _holds_expression(items.tolist())
    return isinstance(items, Expression) or (isinstance(items, list | tuple) and any(map(_holds_expression, items)))


def _normalize_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    """The attributes that are set. A flag of any type becomes True."""
    flags = {key: bool(setting) for key, setting in attributes.items() if isinstance(setting, int | np.bool_)}
    settings = attributes | flags
    return {key: setting for key, setting in settings.items() if setting is not None and setting is not False}


def _copy_bound(bound: Any, name: str) -> Any:
    if bound is None or isinstance(bound, float | int | Expression | Size):
        return bound
    return np.array(prepare(bound.toarray() if is_sparse(bound) else bound, name))


class Leaf(Expression):
    __slots__ = ("id", "label", "attributes", "given", "prepared")

    def __init__(self, op: str, shape: Any, name: str | None, value: Any, attributes: dict[str, Any]) -> None:
        super().__init__(op, (), as_shape(shape), AFFINE if op == "variable" else CONSTANT)
        let_pandas_defer()
        if name is not None and not isinstance(name, str):
            raise ValueError(f"a name must be a string, not {name!r}")
        self.id = new_id()
        self.label = name or f"{'var' if op == 'variable' else 'param'}{get_serial_number(self.id)}"
        self.attributes = _normalize_attributes(attributes) if attributes else {}
        self.known_sign = 0
        if self.attributes:
            self._check_attributes()
        self.given: Any = None
        self.prepared: Data | None = None
        if value is not None:
            self.value = value

    def _check_attributes(self) -> None:
        keys = self.attributes.keys()
        if keys & _DISCRETE and self.op == "variable":
            raise ValueError(f"{self.label} is integer or boolean, and sartor solves continuous problems only")
        if keys & _COMPLEX:
            raise ValueError(f"{self.label} is complex, and sartor solves real problems only")
        known = {"nonneg", "nonpos", "pos", "neg", "bounds", "symmetric", "PSD", "NSD", *_DISCRETE}
        if unknown := sorted(keys - known):
            raise ValueError(f"the attribute {unknown[0]} of {self.label} is not supported")
        if self.is_symmetric() and not (self.ndim == 2 and may_equal(*self.shape)):
            raise ValueError(f"{self.label} is symmetric, so its shape {self.shape} must be square")
        if "bounds" in keys:
            self.attributes["bounds"] = self._copy_bounds(self.attributes["bounds"])
        is_nonneg = bool(keys & {"nonneg", "pos"}) or self.attributes.get("boolean") is True
        self.known_sign = NONNEG * is_nonneg | NONPOS * bool(keys & {"nonpos", "neg"})
        if self.known_sign == ZERO and self.op == "parameter":
            raise ValueError(f"{self.label} is declared both nonneg and nonpos")

    def _copy_bounds(self, bounds: Any) -> tuple[Any, ...]:
        if not isinstance(bounds, list | tuple) or len(bounds) != 2:
            raise ValueError(f"the bounds of {self.label} must be a pair (lower, upper)")
        if self.op == "parameter" and any(isinstance(bound, Expression | Size) for bound in bounds):
            raise ValueError(f"the bounds of the parameter {self.label} must be numbers or arrays, not expressions")
        return tuple(_copy_bound(bound, f"a bound of {self.label}") for bound in bounds)

    def __copy__(self) -> Self:
        """As in CVXPY, a shallow copy is the same leaf. A deep copy is an independent one."""
        return self

    def is_symmetric(self) -> bool:
        return bool(self.attributes.keys() & {"symmetric", "PSD", "NSD"})

    @property
    def value(self) -> Any:
        return self.given

    @value.setter
    def value(self, value: Any) -> None:
        data = None if value is None else (prepare if self.op == "variable" else model_data)(value, self.label)
        if data is not None and (
            len(data.shape) != self.ndim or not all(map(may_equal, data.shape, self.shape, strict=True))
        ):
            raise ValueError(f"{self.label} has shape {self.shape}, and cannot take a value of shape {data.shape}")
        if data is not None and self.attributes and self.op == "parameter":
            data = attribute_checks.enforce_attributes(self, data, value)
        self.prepared = data
        self.given = (
            data[()] if isinstance(data, np.ndarray) else value if isinstance(data, Compressed | Blocked) else data
        )

    def save_value(self, value: np.ndarray | None) -> None:
        """Sets a value that is known to fit."""
        self.given = self.prepared = value


class Variable(Leaf):
    """An unknown scalar, vector or matrix. Sizes may be names.

    The attributes are `nonneg`, `nonpos`, `bounds=(lower, upper)`, `symmetric`, `PSD` and `NSD`.
    """

    __slots__ = ()

    def __init__(self, shape: Any = (), name: str | None = None, *, value: Any = None, **attributes: Any) -> None:
        super().__init__("variable", shape, name, value, attributes)


class Parameter(Leaf):
    """Data that is given later, and may change between solves. Sizes may be names.

    The attributes are those of a variable, and `integer` and `boolean`. Each value is checked against them.
    """

    __slots__ = ()

    def __init__(self, shape: Any = (), name: str | None = None, value: Any = None, **attributes: Any) -> None:
        super().__init__("parameter", shape, name, value, attributes)

    def prepare_value(self, value: Any) -> Data:
        """`value` as the data of one solve, checked against the attributes. The core checks its shape."""
        data = model_data(value, self.label)
        return (
            attribute_checks.enforce_attributes(self, data, value, skip_blocked_sign=True) if self.attributes else data
        )


def find_leaves(roots: list[Expression], op: str) -> list[Any]:
    """The variables or the parameters of `roots` and of their variables' bounds. Variables of one id count once."""
    leaves: dict[int, Any] = {}
    for node in nodes_of(roots, _get_arguments_or_bounds):
        if isinstance(node, Leaf) and node.op == op:
            leaves.setdefault(node.id if op == "variable" else id(node), node)
    return list(leaves.values())


def _get_arguments_or_bounds(node: Expression) -> Sequence[Expression]:
    if not isinstance(node, Leaf):
        return node.args
    return [bound for bound in node.attributes.get("bounds", ()) if isinstance(bound, Expression)]
