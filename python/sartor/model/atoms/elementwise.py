"""Atoms that act on each entry."""

import math
from numbers import Real
from typing import Any

import numpy as np

from sartor.model import algebra, atoms
from sartor.model.algebra import BY_SIGN, FALLING, NEITHER, RISING, ROWS, Call, applied, named, spelt
from sartor.model.expression import NONNEG, NONPOS, Expression
from sartor.model.leaves import Constant, Variable
from sartor.model.signs import sign_of
from sartor.model.sizes import broadcast_shape

__all__ = [
    "abs", "entr", "exp", "huber", "inv_pos", "kl_div", "log", "log1p", "logistic", "maximum", "minimum", "neg", "pos",
    "power", "rel_entr", "scalene", "sqrt", "square", "xexp",
]  # fmt: skip


def maximum(x: Any, y: Any, *more: Any) -> Expression:
    """The largest of the arguments. Convex."""
    args = [Constant(arg) for arg in (x, y, *more)]
    return named(algebra.largest_of(args), "maximum", *args)


def minimum(x: Any, y: Any, *more: Any) -> Expression:
    """The smallest of the arguments. Concave."""
    args = [Constant(arg) for arg in (x, y, *more)]
    return named(-algebra.largest_of([-arg for arg in args]), "minimum", *args)


def abs(x: Any) -> Expression:
    """|x|. Convex."""
    a = Constant(x)
    sign = 0 if a.is_affine() else sign_of(a)
    return named(a if sign & NONNEG else -a if sign & NONPOS else algebra.largest_of([a, -a]), "abs", a, sign=NONNEG)


def pos(x: Any) -> Expression:
    """max(x, 0). Convex."""
    a = Constant(x)
    return named(algebra.largest_of([a, Constant(0.0)]), "pos", a, sign=NONNEG)


def neg(x: Any) -> Expression:
    """max(-x, 0). Convex."""
    a = Constant(x)
    return named(algebra.largest_of([-a, Constant(0.0)]), "neg", a, sign=NONNEG)


def scalene(x: Any, alpha: Any, beta: Any) -> Expression:
    """alpha pos(x) + beta neg(x). Convex."""
    a, up, down = Constant(x), Constant(alpha), Constant(beta)
    return named(algebra.times(up, pos(a)) + algebra.times(down, neg(a)), "scalene", a, up, down)


def square(x: Any) -> Expression:
    """x². Convex."""
    a = Constant(x)
    if (norm := spelt(a, "pnorm")) and norm.args[1] == 2:
        return atoms.sum_squares(norm.args[0], **norm.options)
    return named(algebra.huber_of(a, Constant(math.inf)), "square", a)


def huber(x: Any, M: Any = 1) -> Expression:
    """x² where |x| ≤ M, and 2M|x| - M² beyond. Convex."""
    a, threshold = Constant(x), Constant(M)
    if not (threshold.is_constant() and threshold.is_nonneg()):
        raise ValueError(f"the threshold M of huber is {threshold}, but it must be a nonnegative constant")
    return named(algebra.huber_of(a, threshold), "huber", a, threshold)


def exp(x: Any) -> Expression:
    """The exponential. Convex."""
    a = Constant(x)
    return named(applied(Call("exponential"), a, RISING, NONNEG), "exp", a)


def logistic(x: Any) -> Expression:
    """log(1 + exp(x)). Convex."""
    a = Constant(x)
    return named(applied(Call("logistic"), a, RISING, NONNEG), "logistic", a)


def log(x: Any) -> Expression:
    """The natural logarithm. Concave; `log(1 + exp(x))` and `log(sum(exp(x)))` are recognised as convex."""
    a = Constant(x)
    for one, other in (a.args, a.args[::-1]) if a.op == "add" else ():
        if one.op == "number" and one.data == 1 and (growth := spelt(other, "exp")):
            return logistic(*growth.args)
    if (total := spelt(a, "sum")) and (growth := spelt(total.args[0], "exp")):
        return atoms.log_sum_exp(*growth.args, **total.options)
    return named(-applied(Call("negative_log"), a, FALLING), "log", a)


def log1p(x: Any) -> Expression:
    """log(1 + x). Concave."""
    a = Constant(x)
    if growth := spelt(a, "exp"):
        return logistic(*growth.args)
    return named(log(1.0 + a), "log1p", a, sign=sign_of(a))


def entr(x: Any) -> Expression:
    """-x log(x). Concave."""
    a = Constant(x)
    return named(-applied(Call("entropy"), a, NEITHER), "entr", a)


def power(x: Any, p: Any, max_denom: int | None = None, approx: bool = False) -> Expression:
    """x to a fixed power: concave for p in (0, 1), and else convex. x must be nonnegative unless p is 2, 4, 8, ...

    A positive constant to the power of an expression is convex.
    """
    a = Constant(x)
    if isinstance(p, Expression) and p.op != "number" and a.op in ("number", "constant"):
        if not (a.value > 0).all():
            raise ValueError(f"the base {a} must be positive, since its exponent is an expression")
        return exp(algebra.times(np.log(a.value), p))
    if isinstance(p, Expression | np.ndarray) and Constant(p).op == "number":
        p = Constant(p).data
    if not isinstance(p, Real) or not math.isfinite(p):
        raise ValueError(f"the exponent is {p}, but it must be a finite number")
    p = float(p)
    if p in (0, 1, 2):
        return atoms.broadcast_to(1.0, a.shape) if p == 0 else a if p == 1 else square(a)
    if p == 0.5 and (squares := spelt(a, "sum_squares")):
        return atoms.pnorm(squares.args[0], 2, **squares.options)
    if p == 0.5 and (total := spelt(a, "sum")) and (squares := spelt(total.args[0], "square")):
        return atoms.pnorm(squares.args[0], 2, **total.options)
    if 0 < p < 1:
        return named(-applied(Call("power", constants=(p, 0)), a, FALLING, NONPOS), "power", a, p)
    even = p > 1 and math.log2(p).is_integer()
    if p > 1 and (magnitude := spelt(a, "abs")) and magnitude.args[0].is_affine():
        return named(applied(Call("power", constants=(p, 1)), magnitude.args[0], BY_SIGN, NONNEG), "power", a, p)
    direction = FALLING if p < 0 else BY_SIGN if even else RISING
    return named(applied(Call("power", constants=(p, even)), a, direction, NONNEG), "power", a, p)


def sqrt(x: Any) -> Expression:
    """The square root. Concave; `sqrt(sum_squares(x))` is recognised as a norm."""
    return power(x, 0.5)


def inv_pos(x: Any) -> Expression:
    """1 / x for positive x. Convex."""
    return power(x, -1)


def pairs(x: Expression, y: Expression) -> tuple[Expression, tuple[Any, ...]]:
    """The broadcast entries of x and y as the two columns of a matrix, and their common shape."""
    shape = broadcast_shape(x.shape, y.shape)
    return atoms.hstack(atoms.reshape(algebra.broadcast(side, shape), (-1, 1)) for side in (x, y)), shape


def mean_of_pair(x: Expression, y: Expression, share: float | np.ndarray) -> Expression:
    """x^share y^(1 - share), elementwise. An array of exponents has the common shape of `x` and `y`."""
    both, shape = pairs(x, y)

    def build_means(rows: Expression, exponent: float) -> Expression:
        return -applied(Call("geometric_mean", ROWS, (exponent, 1 - exponent)), rows, FALLING)

    if not isinstance(share, np.ndarray):
        return algebra.reshaped(build_means(both, share), shape)
    # A function of the core has one set of exponents, so the rows are grouped by exponent.
    exponents, counts = np.unique(share, return_counts=True)
    order = np.argsort(share.ravel("F"), kind="stable")
    groups = zip(np.split(order, np.cumsum(counts)[:-1]), exponents.tolist(), strict=True)
    means = atoms.hstack(build_means(both[rows], exponent) for rows, exponent in groups)
    return algebra.reshaped(means[np.argsort(order)], shape)


def rel_entr(x: Any, y: Any) -> Expression:
    """x log(x / y). Convex."""
    a, b = Constant(x), Constant(y)
    if b.op in ("number", "constant") and (b.value > 0).all():
        return named(-entr(a) - algebra.times(a, log(b)), "rel_entr", a, b)
    both, shape = pairs(a, b)
    result = applied(Call("relative_entropy", ROWS), both, NEITHER)
    result.bends = algebra.convex_bends((a, NEITHER), (b, FALLING))
    return named(algebra.reshaped(result, shape), "rel_entr", a, b)


def kl_div(x: Any, y: Any) -> Expression:
    """x log(x / y) - x + y. Convex."""
    a, b = Constant(x), Constant(y)
    return named(rel_entr(a, b) - a + b, "kl_div", a, b, sign=NONNEG)


def xexp(x: Any) -> Expression:
    """x exp(x) for nonnegative x. Convex."""
    a = Constant(x)

    def graph() -> tuple[Expression, list[Any]]:
        above, bound = Variable(a.shape), Variable(a.shape)
        return bound, [above == a if a.is_affine() else above >= a, rel_entr(above, bound) + square(above) <= 0]

    bends = algebra.convex_bends((a, RISING if a.is_nonneg() else NEITHER))
    return named(algebra.implicit(algebra.times(a, exp(a)), bends, NONNEG, graph), "xexp", a)
