"""Users' own elementwise functions, derived by SymPy. Importing this loads SymPy."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import sympy

from sartor.model import calculus
from sartor.model.algebra import BY_SIGN, FALLING, NEITHER, RISING
from sartor.model.atoms.smooth import UserFunction
from sartor.model.calculus import Piece, limit_at
from sartor.model.formula import EVERYWHERE, Formula, Register
from sartor.model.symbolic import stabilised, tidied, translated

_MOST_OPERATIONS = 500


def derive(expression: Any, symbol: Any, convex: bool, name: str | None) -> UserFunction:
    t = sympy.Symbol("t", real=True)
    given = _pieces(expression, symbol, t)
    bounded = calculus.within_domain(given, t)
    pieces, corners = _without_corners(bounded or given, t)
    _formula(given, t)  # names what is not supported, before any proof is tried
    label = name or f"({symbol} ↦ {expression})"
    if convex:
        _refute_convexity(label, bounded, corners, t)
    for sense in (1, -1) if bounded else ():
        signed = [Piece(lower, upper, sense * part) for lower, upper, part in pieces]
        if convex or all(calculus.is_nonnegative(_derivative(piece, t, 2), t) for piece in signed):
            formula = _formula(signed, t)._replace(slopes=_slopes(signed, t))
            return UserFunction(label, formula.call(), sense, _direction(signed, t, formula.slopes), corners)
    return UserFunction(label, _formula(pieces, t).call(), 0, NEITHER, corners)


def _pieces(expression: Any, symbol: Any, t: Any) -> list[Piece]:
    if not isinstance(expression, sympy.Expr) or not isinstance(symbol, sympy.Symbol):
        raise ValueError(f"function takes a SymPy expression and its symbol, not {expression!r} and {symbol!r}")
    if others := sorted(map(str, expression.free_symbols - {symbol})):
        raise ValueError(f"{expression} depends on {others[0]} as well as on {symbol}: substitute a number for it")
    if sympy.count_ops(expression) > _MOST_OPERATIONS:
        raise ValueError(f"the function has more than the limit of {_MOST_OPERATIONS} operations")
    exact = expression.xreplace({number: sympy.Rational(str(number)) for number in expression.atoms(sympy.Float)})
    lower = sympy.S.Zero if symbol.is_nonnegative else -sympy.oo
    upper = sympy.S.Zero if symbol.is_nonpositive else sympy.oo
    return calculus.pieces_of(exact.subs(symbol, t), t, lower, upper)


def _derivative(piece: Piece, t: Any, order: int = 1) -> Piece:
    return piece._replace(expression=piece.expression.diff(t, order))


def _jump(left: Piece, right: Piece, t: Any) -> Any:
    """Zero where the two sides differ by no more than the rounding of their coefficients."""
    before, after = limit_at(left.expression, t, left.upper, "-"), limit_at(right.expression, t, left.upper, "+")
    if before is None or after is None or not (before.is_finite and after.is_finite):
        return sympy.nan
    return 0 if abs(float(after - before)) <= 1e-13 * abs(float(before)) else after - before


def _without_corners(pieces: list[Piece], t: Any) -> tuple[list[Piece], tuple[tuple[float, float], ...]]:
    """A differentiable function, and the place and the gain in slope of each hinge that it lacks."""
    smooth, corners, hinges = pieces[:1], [], 0
    for left, right in pairwise(pieces):
        gain = _jump(_derivative(left, t), _derivative(right, t), t)
        if _jump(left, right, t) != 0 or gain is sympy.nan:
            raise ValueError(f"the function must be continuous with finite slopes, and at {left.upper} it is not")
        if gain != 0:
            corners.append((float(left.upper), float(gain)))
            hinges += gain * (t - left.upper)
        smooth.append(right._replace(expression=right.expression - hinges))
    return smooth, tuple(corners)


def _refute_convexity(label: str, pieces: list[Piece] | None, corners: Any, t: Any) -> None:
    if pieces is None:
        raise ValueError(
            f"{label} is declared convex, but its domain is not known to be one interval: "
            "state it with Piecewise, or with a positive symbol"
        )
    points = [calculus.negative_point(_derivative(piece, t, 2), t) for piece in pieces]
    for point in points + [place for place, gain in corners if gain < 0]:
        if point is not None:
            raise ValueError(f"{label} is declared convex, but it bends down at {float(point):.6g}")


def _slopes(pieces: list[Piece], t: Any) -> tuple[float, ...]:
    """Of a convex function. At an end of the domain, the subgradients go on for ever."""
    ends = (pieces[0], pieces[0].lower, "+"), (pieces[-1], pieces[-1].upper, "-")
    limits = [None if end.is_finite else limit_at(piece.expression.diff(t), t, end, side) for piece, end, side in ends]
    return tuple(widest if limit is None else float(limit) for limit, widest in zip(limits, EVERYWHERE, strict=True))


def _direction(pieces: list[Piece], t: Any, slopes: tuple[float, ...]) -> int:
    if slopes[0] >= 0 or slopes[1] <= 0:
        return RISING if slopes[0] >= 0 else FALLING
    at_zero = [piece for piece in pieces if piece.lower < 0 <= piece.upper]
    is_even_ended = pieces[0].lower.is_infinite and pieces[-1].upper.is_infinite
    return BY_SIGN if is_even_ended and at_zero[0].expression.diff(t).subs(t, 0) == 0 else NEITHER


def _formula(pieces: list[Piece], t: Any) -> Formula:
    def joined(z: Register, order: int) -> Register:
        parts = [stabilised(piece.expression).diff(t, order) for piece in pieces]
        registers = [translated(tidied(part) if order else part, t, z) for part in parts]
        result = registers[-1]
        for piece, register in zip(pieces[-2::-1], registers[-2::-1], strict=True):
            result = z.step("select", z.step("less", z, float(piece.upper)), register, result)
        # At an end of a piece, an expression such as t log(t) has only a limit.
        for piece in pieces:
            for end, side in ((piece.lower, "+"), (piece.upper, "-")):
                part = piece.expression.diff(t, order)
                if end.is_finite and not part.subs(t, end).is_real:
                    limit = limit_at(part, t, end, side)
                    value = math.nan if limit is None else float(limit)
                    result = z.step("select", z.step("equal", z, float(end)), value, result)
        return result

    def jet(z: Register) -> Iterator[Register]:
        return (joined(z, order) for order in range(3))

    return Formula.traced(jet, domain=(float(pieces[0].lower), float(pieces[-1].upper)))
