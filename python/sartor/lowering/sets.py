"""Recognises the constraints on one variable that the core can project on."""

from typing import NamedTuple

from sartor.model import atoms
from sartor.model.algebra import spelt
from sartor.model.atoms import axes
from sartor.model.constraints import Constraint, Equality, Inequality
from sartor.model.expression import Expression
from sartor.model.leaves import Variable

BALL, SPHERE, ORTHONORMAL, CARDINALITY = range(4)
NAMES = ("ball", "sphere", "orthonormal matrix", "limit on the number of nonzeros")


class Set(NamedTuple):
    """What each column of a variable must satisfy (axis 0), each row (1), or the whole (-1)."""

    kind: int
    variable: Expression
    axis: int
    size: Expression  # the radius, the number of nonzeros, or what should be the identity matrix


def set_of(constraint: Constraint) -> Set | None:
    if not isinstance(constraint, Equality | Inequality):
        return None
    is_equality = isinstance(constraint, Equality)
    side, size = constraint.args[::-1] if is_equality and constraint.args[0].is_constant() else constraint.args
    fits = size.is_constant() and side.shape == constraint.shape
    found = (_equality(side, size) if is_equality else _inequality(side, size)) if fits else None
    return found if found and isinstance(found.variable, Variable) and not found.variable.is_symmetric() else None


def _along(kind: int, argument: Expression, options: dict[str, object], size: Expression) -> Set:
    axis = axes.checked_axis(argument, options.get("axis"))
    return Set(kind, argument, -1 if axis is None else axis, size)


def _of_norm(kind: int, side: Expression, size: Expression) -> Set | None:
    if (norm := spelt(side, "pnorm")) and norm.args[1] == 2:
        return _along(kind, norm.args[0], norm.options, size)
    if (total := spelt(side, "sum")) and (squares := spelt(total.args[0], "square")):
        return _along(kind, squares.args[0], total.options, atoms.sqrt(atoms.pos(size)))
    if squares := spelt(side, "sum_squares"):
        return _along(kind, squares.args[0], squares.options, atoms.sqrt(atoms.pos(size)))
    return None


def _inequality(side: Expression, size: Expression) -> Set | None:
    count = spelt(side, "cardinality")
    return _along(CARDINALITY, count.args[0], count.options, size) if count else _of_norm(BALL, side, size)


def _equality(side: Expression, size: Expression) -> Set | None:
    for axis, (flipped, variable) in enumerate((side.args, side.args[::-1]) if side.op == "matmul" else ()):
        if flipped.op == "transpose" and flipped.args[0] is variable:
            return Set(ORTHONORMAL, variable, axis, size)
    return _of_norm(SPHERE, side, size)
