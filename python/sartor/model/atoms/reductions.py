"""Atoms that reduce a vector, or each row or column of a matrix, to a number."""

import math
from numbers import Real
from typing import Any

import numpy as np

from sartor.model import algebra, atoms, empty
from sartor.model.algebra import BY_SIGN, FALLING, RISING, convex_bends, implicit, named
from sartor.model.atoms import axes
from sartor.model.atoms.elementwise import mean_of_pair
from sartor.model.expression import NONNEG, NONPOS, Expression
from sartor.model.indexing import places_in
from sartor.model.leaves import Constant, Variable
from sartor.model.signs import flipped, sign_of
from sartor.model.sizes import Size

__all__ = [
    "cummax", "cvar", "dotsort", "geo_mean", "harmonic_mean", "inv_prod", "log_sum_exp", "max", "min", "mixed_norm",
    "norm", "norm1", "norm2", "norm_inf", "pnorm", "ptp", "quad_over_lin", "std", "sum_largest", "sum_smallest",
    "sum_squares", "tv", "var",
]  # fmt: skip


def _level(a: Expression, axis: Any) -> Variable:
    """A variable for each reduced part, shaped to broadcast against `a`."""
    along = axes.checked_axis(a, axis)
    return Variable(() if along is None else axes.reduced_shape(a, along, True))


def _build_maximum(a: Expression, axis: Any, keepdims: bool, *floors: Expression) -> Expression:
    """The largest entry of `a`. `floors` are further lower bounds, which matter only if `a` is empty."""
    formula = axes.reduced("sum_largest", a, axis, keepdims, RISING, 0, 1, 0)

    def graph() -> tuple[Expression, list[Any]]:
        top = Variable()
        return algebra.reshaped(top, formula.shape), [part <= top for part in (a, *floors)]

    # One maximum is linear constraints on one new variable. A variable for each row would cost more than the prox.
    is_whole = axes.checked_axis(a, axis) is None
    return implicit(formula, formula.bends, sign_of(a), graph, ("max", a, *floors)) if is_whole else formula


def max(x: Any, axis: Any = None, keepdims: bool = False) -> Expression:
    """The largest entry. Convex."""
    a = Constant(x)
    empty.require_entries("max", a, axis)
    return named(_build_maximum(a, axis, keepdims), "max", a, sign=sign_of(a), axis=axis, keepdims=keepdims)


def min(x: Any, axis: Any = None, keepdims: bool = False) -> Expression:
    """The smallest entry. Concave."""
    a = Constant(x)
    empty.require_entries("min", a, axis)
    return named(-max(-a, axis, keepdims), "min", a, axis=axis, keepdims=keepdims)


def ptp(x: Any, axis: Any = None, keepdims: bool = False) -> Expression:
    """The largest entry minus the smallest. Convex."""
    a = Constant(x)
    return named(max(a, axis, keepdims) - min(a, axis, keepdims), "ptp", a, sign=NONNEG, axis=axis, keepdims=keepdims)


def cummax(x: Any, axis: int = 0) -> Expression:
    """Running maxima along an axis. Convex."""
    a = Constant(x)
    down = a.T if axes.checked_axis(a, axis) == 1 else a
    if not down.shape or not isinstance(down.shape[0], int):
        raise ValueError(f"cummax needs an axis of known size, and the shape is {a.shape}")
    formula, reach = down, 1
    while reach < down.shape[0]:
        formula, reach = atoms.maximum(formula, formula[np.maximum(np.arange(down.shape[0]) - reach, 0)]), 2 * reach

    def graph() -> tuple[Expression, list[Any]]:
        tops = Variable(down.shape)
        return tops, [down <= tops] + ([tops[:-1] <= tops[1:]] if down.shape[0] > 1 else [])

    result = implicit(formula, convex_bends((a, RISING)), sign_of(a), graph)
    return named(result if down is a else result.T, "cummax", a, axis=axis)


def checked_count(k: Any) -> float:
    if not isinstance(k, Real) or not float(k) > 0:
        raise ValueError(f"k is {k}, but it must be a positive number")
    return int(float(k)) if float(k).is_integer() else float(k)


def sum_largest(x: Any, k: float, axis: Any = None, keepdims: bool = False) -> Expression:
    """The sum of the k largest entries; k may be fractional. Convex."""
    a = Constant(x)
    k = checked_count(k)
    formula = axes.reduced("sum_largest", a, axis, keepdims, RISING, 0, k, 0)

    def graph() -> tuple[Expression, list[Any]]:
        cut, count = _level(a, axis), atoms.minimum(k, axes.count_along(a, axis))
        return count * algebra.reshaped(cut, formula.shape) + axes.total(atoms.pos(a - cut), axis, keepdims), []

    return named(implicit(formula, formula.bends, sign_of(a), graph), "sum_largest", a, k, axis=axis, keepdims=keepdims)


def sum_smallest(x: Any, k: float, axis: Any = None, keepdims: bool = False) -> Expression:
    """The sum of the k smallest entries. Concave."""
    a = Constant(x)
    return named(-sum_largest(-a, k, axis, keepdims), "sum_smallest", a, k, axis=axis, keepdims=keepdims)


def cvar(x: Any, beta: float, axis: Any = None, keepdims: bool = False) -> Expression:
    """The mean of the largest share 1 - beta of the entries. Convex."""
    a = Constant(x)
    count = axes.count_along(a, axis)
    empty.require_entries("cvar", a, axis)
    if not 0 <= beta < 1 or not isinstance(count, int):
        raise ValueError(f"cvar needs a known size and beta in [0, 1), not shape {a.shape} and {beta}")
    result = sum_largest(a, (1 - beta) * count, axis, keepdims) / ((1 - beta) * count)
    return named(result, "cvar", a, beta, axis=axis, keepdims=keepdims)


def dotsort(x: Any, weights: Any) -> Expression:
    """The product of the sorted entries with the sorted weights, which are fixed and padded with zeros. Convex."""
    a, given = Constant(x), Constant(weights)
    if not given.is_constant() or given.parameters() or places_in(given).size > places_in(a).size:
        raise ValueError(f"dotsort needs fixed weights, no more than the {a.size} entries")
    falling = -np.sort(-np.pad(np.ravel(given.value), (0, a.size - given.size)))
    drops = -np.diff(falling)
    # Summation by parts, from both ends, so that weights of one sign leave the atom monotone.
    middle = int((falling > 0).sum())
    above, below = -np.diff(falling[:middle], append=0), np.r_[-falling[middle : middle + 1], drops[middle:]][::-1]
    parts = [
        step * sum_largest(side, k + 1)
        for side, steps in ((a, above), (-a, below))
        for k, step in enumerate(steps)
        if step
    ]
    return named(atoms.sum(parts or 0 * axes.total(a)), "dotsort", a, given)


def log_sum_exp(x: Any, axis: Any = None, keepdims: bool = False) -> Expression:
    """log(sum(exp(x))). Convex."""
    a = Constant(x)
    empty.require_entries("log_sum_exp", a, axis)
    result = axes.reduced("log_sum_exp", a, axis, keepdims, RISING, None)
    return named(result, "log_sum_exp", a, axis=axis, keepdims=keepdims)


def sum_squares(x: Any, axis: Any = None, keepdims: bool = False) -> Expression:
    """The sum of the squared entries. Convex."""
    a = Constant(x)
    return named(axes.total(atoms.square(a), axis, keepdims), "sum_squares", a, axis=axis, keepdims=keepdims)


def norm1(x: Any, axis: Any = None, keepdims: bool = False) -> Expression:
    """The sum of the entries' magnitudes. Convex."""
    a = Constant(x)
    return named(axes.total(atoms.abs(a), axis, keepdims), "norm1", a, axis=axis, keepdims=keepdims)


def norm_inf(x: Any, axis: Any = None, keepdims: bool = False) -> Expression:
    """The largest magnitude. Convex."""
    a = Constant(x)
    result = _build_maximum(atoms.abs(a), axis, keepdims, *_make_zero_if_empty(a.size))
    return named(result, "norm_inf", a, sign=NONNEG, axis=axis, keepdims=keepdims)


def _make_zero_if_empty(size: Any) -> list[Expression]:
    """A vector that is [0] if `size` is zero and empty otherwise. It is omitted if `size` is known to be positive."""
    if not isinstance(size, Size):
        return [] if size else [Constant(0.0)]
    at_most_one = algebra.broadcast(Constant(0.0), (size,))[:1].size
    return [algebra.broadcast(Constant(0.0), (1 - at_most_one,))]


def pnorm(
    x: Any, p: Any = 2, axis: Any = None, keepdims: bool = False, max_denom: int | None = None, approx: bool = False
) -> Expression:
    """(Σ|x|^p)^(1/p) over all entries: convex for p ≥ 1, and concave on x ≥ 0 for p < 1."""
    a = Constant(x)
    p = math.inf if isinstance(p, str) and p.lower() == "inf" else p
    if not isinstance(p, Real) or p == 0 or not float(p) > -math.inf:
        raise ValueError(f"p is {p!r}, but it must be a number other than 0, or 'inf'")
    p = float(p)
    if p < 0:
        empty.require_entries("pnorm with p < 0", a, axis)
    if p in (1, math.inf):
        return (norm1 if p == 1 else norm_inf)(a, axis, keepdims)
    if p == 2:
        result = axes.reduced("norm2", a, axis, keepdims, BY_SIGN, NONNEG)
        return named(result, "pnorm", a, 2, axis=axis, keepdims=keepdims)
    formula = atoms.power(axes.total(atoms.power(atoms.abs(a) if p > 1 else a, p), axis, keepdims), 1 / p)

    def graph() -> tuple[Expression, list[Any]]:
        # The norm is split into a share for each entry.
        level, shares = _level(a, axis), Variable(a.shape)
        if p > 1:
            rule = atoms.abs(a) <= mean_of_pair(shares, level, 1 / p)
        else:
            rule = shares <= mean_of_pair(a, level, p) if p > 0 else level <= mean_of_pair(shares, a, 1 / (1 - p))
        result = algebra.reshaped(level, formula.shape)
        return result, [rule, axes.total(shares, axis, keepdims) == result]

    bends = convex_bends((a, BY_SIGN)) if p > 1 else flipped(convex_bends((a, FALLING)))
    return named(implicit(formula, bends, NONNEG, graph), "pnorm", a, p, axis=axis, keepdims=keepdims)


def norm(x: Any, p: Any = 2, axis: Any = None, keepdims: bool = False) -> Expression:
    """A vector's p-norm. Of a matrix, also of one row: the induced norm for p of 1, 2 or "inf", or "fro" or "nuc"."""
    a = Constant(x)
    p = p.lower() if isinstance(p, str) else p
    along = axes.checked_axis(a, axis)
    if p == "fro":
        return pnorm(a, 2, axis, keepdims)
    if p == "nuc" and along is not None:
        raise ValueError(f"axis is {axis}, but the nuclear norm is defined only for a whole matrix")
    if p != "nuc" and (along is not None or a.ndim < 2):
        return pnorm(a, 1 if a.is_scalar() and isinstance(p, Real) else p, axis, keepdims)
    is_transposed = a.ndim == 2 and isinstance(axis, tuple) and axes.checked_axis(a, axis[0]) == 1
    result = _build_matrix_norm(a.T if is_transposed else a, p)
    return atoms.reshape(result, (1,) * a.ndim) if keepdims else result


def _build_matrix_norm(a: Expression, p: Any) -> Expression:
    if p == "nuc":
        return atoms.normNuc(a)
    if a.shape[1] == 1:
        return pnorm(a, p)
    if p not in (1, 2, math.inf, "inf"):
        raise ValueError(f"p is {p!r}, but for a matrix it must be 1, 2, 'inf', 'fro' or 'nuc'")
    if a.shape[0] == 1:  # the induced norm of a row is the dual norm of its entries
        return pnorm(a, math.inf if p == 1 else 2 if p == 2 else 1)
    return atoms.sigma_max(a) if p == 2 else norm_inf(norm1(a, axis=0 if p == 1 else 1))


def norm2(x: Any, axis: Any = None) -> Expression:
    """`norm(x, 2)`. Convex."""
    return norm(x, 2, axis)


def mixed_norm(x: Any, p: Any = 2, q: Any = 1) -> Expression:
    """The q-norm of the rows' p-norms. Convex."""
    a = Constant(x)
    return named(norm(norm(a, p, axis=1), q), "mixed_norm", a, p, q)


def tv(x: Any, *more: Any) -> Expression:
    """Total variation: Σ|x[i+1] - x[i]| of a vector, and the sum of the gradients' lengths of matrices. Convex."""
    a = Constant(x)
    if not a.shape:
        raise ValueError("tv needs a vector or a matrix")
    if a.ndim == 1:
        return named(norm1(a[1:] - a[:-1]), "tv", a)
    images = [a, *map(Constant, more)]
    steps = [step - image[:-1, :-1] for image in images for step in (image[:-1, 1:], image[1:, :-1])]
    return named(axes.total(pnorm(atoms.hstack(atoms.reshape(step, (-1, 1)) for step in steps), 2, 1)), "tv", *images)


def quad_over_lin(x: Any, y: Any, axis: Any = None, keepdims: bool = False) -> Expression:
    """sum_squares(x) / y for a positive scalar y. Convex."""
    a, given = Constant(x), Constant(y)
    if not given.is_scalar():
        raise ValueError(f"the divisor of quad_over_lin must be a scalar, not shape {given.shape}")
    b, squares = algebra.reshaped(given, ()), sum_squares(a, axis, keepdims)
    if b.op == "number" and b.data == 1:
        return squares

    def graph() -> tuple[Expression, list[Any]]:
        bound = Variable(squares.shape)
        return bound, [pnorm(a, 2, axis, keepdims) <= mean_of_pair(bound, b, 0.5)]

    if b.is_constant():
        result = squares * atoms.inv_pos(b)
    else:
        result = implicit(squares / atoms.maximum(b, 1e-300), convex_bends((a, BY_SIGN), (b, FALLING)), NONNEG, graph)
    return named(result, "quad_over_lin", a, given, axis=axis, keepdims=keepdims)


def geo_mean(
    x: Any, p: Any = None, max_denom: int | None = None, approx: bool = False, axis: Any = None, keepdims: bool = False
) -> Expression:
    """The geometric mean of nonnegative entries, with weights p. Concave."""
    a = given = Constant(x)
    along = axes.checked_axis(a, axis)
    empty.require_entries("geo_mean", a, axis)
    weights = np.zeros(0) if p is None else np.asarray(p, dtype=float).ravel()
    if p is not None:
        if weights.size != axes.count_along(a, axis) or not (weights >= 0).all() or not 0 < weights.sum() < math.inf:
            raise ValueError("p must have a nonnegative weight for each entry, and not only zeros")
        a = atoms.vec(a)[weights > 0] if along is None else a[(slice(None),) * along + (weights > 0,)]
    means = -axes.reduced("geometric_mean", a, along, False, FALLING, NONPOS, *weights[weights > 0])
    result = algebra.reshaped(means, axes.reduced_shape(given, along, keepdims))
    return named(result, "geo_mean", given, p=None if p is None else weights.tolist(), axis=axis, keepdims=keepdims)


def harmonic_mean(x: Any) -> Expression:
    """The harmonic mean of positive entries. Concave."""
    a = Constant(x)
    empty.require_entries("harmonic_mean", a)
    return named(a.size * pnorm(a, -1), "harmonic_mean", a)


def inv_prod(x: Any) -> Expression:
    """One over the product of positive entries. Convex."""
    a = Constant(x)
    return named(atoms.power(geo_mean(a), -places_in(a).size), "inv_prod", a)


def _deviations(a: Expression, axis: Any, ddof: int) -> tuple[Expression, Any]:
    count = axes.count_along(a, axis) - ddof
    if isinstance(count, int) and count < 1:
        raise ValueError(f"ddof is {ddof}, but it must be less than the number of entries, {count + ddof}")
    centred = a - atoms.mean(a, axis, keepdims=axes.checked_axis(a, axis) is not None)
    return centred, count if isinstance(count, int) else atoms.pos(count)


def var(x: Any, axis: Any = None, keepdims: bool = False, ddof: int = 0) -> Expression:
    """The variance of the entries. Convex."""
    a = Constant(x)
    deviations, count = _deviations(a, axis, ddof)
    result = sum_squares(deviations, axis, keepdims) / count
    return named(result, "var", a, axis=axis, keepdims=keepdims, **({"ddof": ddof} if ddof else {}))


def std(x: Any, axis: Any = None, keepdims: bool = False, ddof: int = 0) -> Expression:
    """The standard deviation of the entries. Convex."""
    a = Constant(x)
    deviations, count = _deviations(a, axis, ddof)
    result = pnorm(deviations, 2, axis, keepdims) / count**0.5
    return named(result, "std", a, axis=axis, keepdims=keepdims, **({"ddof": ddof} if ddof else {}))
