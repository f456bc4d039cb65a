"""What SymPy can prove of a function of one number: its pieces, its domain and its curvature. This loads SymPy."""

from itertools import pairwise
from typing import Any, NamedTuple

import sympy
from sympy.calculus.util import continuous_domain

from sartor.model.symbolic import tidied

_UNDECIDED = (NotImplementedError, TypeError, ValueError, sympy.PolynomialError, sympy.PoleError)
_SMOOTH_EVERYWHERE = {
    getattr(sympy, name) for name in ("exp", "sin", "cos", "atan", "sinh", "cosh", "tanh", "asinh", "erf", "erfc")
}
_SAMPLES = [sympy.Rational(7, 5) ** k for k in (-40, -20, -10, -6, -4, -2, -1, 0, 1, 2, 3, 4, 6, 10, 20)]


class Piece(NamedTuple):
    """One expression on an interval."""

    lower: Any
    upper: Any
    expression: Any

    def inside(self, share: Any) -> Any:
        """Maps the positive numbers onto the interval."""
        if self.lower.is_finite and self.upper.is_finite:
            return (self.lower + self.upper * share) / (1 + share)
        if self.lower.is_finite or self.upper.is_finite:
            return self.lower + share if self.lower.is_finite else self.upper - share
        return share - 1 / share


def limit_at(expression: Any, t: Any, point: Any, side: str) -> Any:
    """The limit from the side "+" or "-", or None if SymPy finds none."""
    if point.is_finite and (value := expression.subs(t, point)).is_real:
        return value
    try:
        value = sympy.limit(expression, t, point, side)
    except _UNDECIDED:
        return None
    return value if value.is_number and value.is_extended_real else None


def _branch_at(expression: Any, t: Any, point: Any) -> Any:
    def chosen(*branches: Any) -> Any:
        return next((value for value, condition in branches if condition.subs(t, point)), sympy.nan)

    return expression.replace(sympy.Piecewise, chosen)


def _split(piece: Piece, t: Any) -> list[Piece]:
    """Cuts a piece where the conditions of its innermost branches change."""
    innermost = (node for node in sympy.postorder_traversal(piece.expression) if isinstance(node, sympy.Piecewise))
    if (choice := next(innermost, None)) is None:
        return [] if piece.expression.has(sympy.nan, sympy.oo) else [piece]
    cuts = set()
    for relation in choice.atoms(sympy.core.relational.Relational):
        roots = sympy.solveset(relation.lhs - relation.rhs, t, sympy.Interval.open(piece.lower, piece.upper))
        if not (roots.is_FiniteSet or roots.is_empty):
            raise ValueError(f"SymPy cannot list the points where the condition {relation} changes")
        cuts |= set(roots)
    parts = [Piece(lower, upper, None) for lower, upper in pairwise([piece.lower, *sorted(cuts), piece.upper])]
    branches = [piece.expression.subs(choice, _branch_at(choice, t, part.inside(sympy.S.One))) for part in parts]
    return [done for part, branch in zip(parts, branches, strict=True) for done in _split(Piece(*part[:2], branch), t)]


def pieces_of(expression: Any, t: Any, lower: Any, upper: Any) -> list[Piece]:
    """Adjacent intervals, on each of which the function has no branch."""
    kinked = (sympy.Abs, sympy.Max, sympy.Min, sympy.sign, sympy.Heaviside)

    def branched(node: Any) -> Any:
        if node.func == sympy.Abs:
            return sympy.Piecewise((node.args[0], node.args[0] >= 0), (-node.args[0], True))
        return node.rewrite(sympy.Piecewise, deep=False)

    pieces = _split(Piece(lower, upper, expression.replace(lambda node: isinstance(node, kinked), branched)), t)
    if not pieces or any(left.upper != right.lower for left, right in pairwise(pieces)):
        raise ValueError(f"{expression} must be defined on one interval")
    return pieces


def _is_plainly_smooth(node: Any) -> bool:
    if node.is_Pow:
        return bool(node.base.is_positive or (node.exp.is_Integer and node.exp > 0))
    if node.func == sympy.log:
        return bool(node.args[0].is_positive)
    return not node.is_Function or node.func in _SMOOTH_EVERYWHERE


def _continuous_part(expression: Any, t: Any, span: Any) -> Any:
    """SymPy's own `is_real` will not do here: it holds for tan(t), poles and all."""
    is_plain = all(map(_is_plainly_smooth, sympy.preorder_traversal(expression)))
    return span if is_plain else continuous_domain(expression, t, span)


def within_domain(pieces: list[Piece], t: Any) -> list[Piece] | None:
    """The pieces cut to where they are real. None unless that is one interval, with no hidden pole or corner."""
    kept = []
    for piece in pieces:
        try:
            domain = _continuous_part(piece.expression, t, sympy.Interval.open(piece.lower, piece.upper))
            if domain.is_empty:
                continue
            inner = sympy.Interval.open(domain.inf, domain.sup)
            if not isinstance(domain, sympy.Interval) or _continuous_part(piece.expression.diff(t), t, inner) != inner:
                return None
        except _UNDECIDED:
            return None
        kept.append(Piece(domain.inf, domain.sup, piece.expression))
    return kept if kept and all(left.upper == right.lower for left, right in pairwise(kept)) else None


def negative_point(piece: Piece, t: Any) -> Any:
    """A point where the piece is negative, if a few samples find one. Rounding differs between the two precisions."""
    for point in map(piece.inside, _SAMPLES):
        rough, fine = (piece.expression.xreplace({t: point.evalf(digits)}).evalf(digits) for digits in (30, 60))
        if rough.is_Float and fine.is_Float and abs(rough - fine) < -1e-3 * fine:
            return point
    return None


def _has_no_sign_change(piece: Piece, t: Any) -> bool:
    polynomial = sympy.Poly(sympy.Mul(*sympy.fraction(sympy.together(piece.expression))), t)
    roots = polynomial.real_roots(multiple=False)
    return not any(count % 2 and piece.lower < root < piece.upper for root, count in roots)


def is_nonnegative(piece: Piece, t: Any) -> bool:
    """Whether SymPy proves it, on the open interval."""
    if negative_point(piece, t) is not None:
        return False
    expression, share = tidied(piece.expression), sympy.Dummy(positive=True)
    if expression.is_nonnegative:
        return True
    try:
        if expression.is_rational_function(t):
            is_positive = any(expression.subs(t, piece.inside(sample)) > 0 for sample in _SAMPLES)
            return is_positive and _has_no_sign_change(piece, t)
        if piece.lower.is_finite or piece.upper.is_finite:
            expression = expression.subs(t, piece.inside(share))
        attempts = (sympy.factor, lambda e: sympy.factor(e.rewrite(sympy.exp)), sympy.simplify)
        return sympy.count_ops(expression) <= 200 and any(form(expression).is_nonnegative for form in attempts)
    except _UNDECIDED:
        return False
