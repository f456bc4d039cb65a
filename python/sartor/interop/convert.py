"""Problems from CVXPY, and to it."""

from importlib import import_module
from typing import Any

import sartor
from sartor.interop.recipe import perform, transcribe
from sartor.interop.table import NAME_OF_CLASS, TABLE
from sartor.model.algebra import Spelling, summands
from sartor.model.atoms import smooth
from sartor.model.constraints import Constraint, Equality, Inequality, Objective
from sartor.model.data import Compressed, LazyMatrix, to_scipy
from sartor.model.expression import Expression
from sartor.model.leaves import Leaf, data_of
from sartor.model.program import evaluate
from sartor.model.sizes import Size, is_named
from sartor.solver.problem import Problem

_OPERATIONS = {"multiply": "multiply", "divide": "/", "matmul": "matmul", "transpose": "transpose"}
_OWN_ATOMS = {*smooth.__all__, "user_function"}


def load_cvxpy() -> Any:
    try:
        return import_module("cvxpy")
    except ImportError as error:
        raise ImportError("this needs CVXPY: pip install 'sartor[cvxpy]'") from error


def from_cvxpy(problem: Any) -> Problem:
    """A CVXPY problem as sartor's. Variables and parameters keep their names, and constraints their order."""
    return counterparts(problem)[id(problem)]


def counterparts(problem: Any) -> dict[int, Any]:
    """Sartor's copy of each part of a CVXPY problem, by the part's `id()`."""
    cvxpy = load_cvxpy()
    if not isinstance(problem, cvxpy.Problem):
        raise ValueError(f"a cvxpy.Problem was expected, not {type(problem).__name__}")

    # CVXPY identifies a leaf by its `id` attribute, which an unpickled copy shares.
    first_by_id: dict[tuple[type, int], Any] = {}

    def spell(node: Any) -> Spelling:
        if isinstance(node, cvxpy.Variable | cvxpy.Parameter):
            first = first_by_id.setdefault((type(node), node.id), node)
            if first is not node:
                return Spelling("identity", (first,), {})
        if isinstance(node, cvxpy.Constant):
            return Spelling("Constant", (node.value,), {})
        if isinstance(node, cvxpy.Variable):
            return Spelling("Variable", (node.shape, node.name()), {**node.attributes, "value": node.value})
        if isinstance(node, cvxpy.Parameter):
            return Spelling("Parameter", (node.shape, node.name(), node.value), node.attributes)
        if (name := NAME_OF_CLASS.get(type(node).__name__)) is None:
            raise ValueError(f"CVXPY's {type(node).__name__} has no counterpart in sartor")
        return Spelling(name, tuple(TABLE[name].arguments(node)), {})

    calls, places = transcribe(problem, (cvxpy.Expression, cvxpy.Constraint, cvxpy.Minimize, cvxpy.Maximize), spell)
    made = perform(calls, sartor)
    return {key: made[place] for key, place in places.items()}


def to_cvxpy(problem: Problem) -> Any:
    """A problem as CVXPY's. Variables and parameters keep their names, and constraints their order.

    Named sizes are fixed by the parameters' values. A parameter whose value is sparse becomes a constant.
    """
    return perform(calls_for(problem, keep_parameters=True)[0], load_cvxpy())[-1]


def calls_for(problem: Problem, *, keep_parameters: bool) -> tuple[list[Spelling], dict[int, int]]:
    """The calls that make a problem in CVXPY, and their places by the `id()` of its parts."""
    if not isinstance(problem, Problem):
        raise ValueError(f"a sartor.Problem was expected, not {type(problem).__name__}")
    return transcribe(problem, (Expression, Constraint, Objective), _Speller(problem, keep_parameters).spell)


def sizing_parameters(problem: Problem) -> list[Any]:
    """The parameters whose values fix the named sizes."""
    sizing = [parameter for parameter in problem.parameters() if is_named(parameter.shape)]
    for parameter in sizing:
        if parameter.value is None:
            raise ValueError(f"the parameter {parameter.label} has no value, so its shape {parameter.shape} is unknown")
    return sizing


class _Speller:
    def __init__(self, problem: Problem, keep_parameters: bool) -> None:
        self.sizing = sizing_parameters(problem)
        self.keep_parameters = keep_parameters

    def spell(self, node: Any) -> Spelling:
        if isinstance(node, Expression):
            return self._expression(node)
        if isinstance(node, Inequality | Equality):
            return Spelling("<=" if isinstance(node, Inequality) else "==", node.args, {})
        name = type(node).__name__
        return Spelling(name, tuple(TABLE[name].arguments(node)), {})

    def _known(self, shape: Any) -> tuple[int, ...]:
        return tuple(int(self._value(size.expression)) if isinstance(size, Size) else size for size in shape)

    def _value(self, node: Expression) -> Any:
        return evaluate(node, sized_by=self.sizing)

    def _expression(self, node: Expression) -> Spelling:
        if node.op == "atom":
            name, args, options = node.data
            if name in _OWN_ATOMS and not node.is_constant():
                raise ValueError(f"{node} has no counterpart in CVXPY")
            if name not in TABLE:
                return Spelling("identity", node.args, {})
            args = (args[0], self._known(args[1])) if name in ("reshape", "broadcast_to") else args
            return Spelling(name, args, {key: x for key, x in options.items() if x is not None and x is not False})
        if node.op == "add":
            return Spelling("+", tuple(summands(node)), {})
        if node.op in _OPERATIONS:
            return Spelling(_OPERATIONS[node.op], node.args, {})
        if isinstance(node, Leaf):
            return self._leaf(node)
        return Spelling("Constant", (node.data if node.op == "number" else self._array(node),), {})

    def _leaf(self, leaf: Leaf) -> Spelling:
        args = self._known(leaf.shape), leaf.label
        if leaf.op == "variable":
            return Spelling("Variable", args, leaf.attributes)
        if self.keep_parameters and not isinstance(leaf.prepared, Compressed | LazyMatrix):
            return Spelling("Parameter", args, {**leaf.attributes, "value": leaf.value})
        return Spelling("Constant", (self._array(leaf),), {})

    def _array(self, node: Expression) -> Any:
        data = data_of(node) if node.op in ("constant", "parameter") else None
        if isinstance(data, Compressed):
            return to_scipy(data)
        return self._value(node) if data is None or isinstance(data, LazyMatrix) else data
