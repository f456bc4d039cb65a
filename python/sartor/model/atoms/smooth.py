"""Atoms beyond CVXPY's, and your own."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from numbers import Real
from typing import Any, NamedTuple

from sartor.model import algebra, atoms
from sartor.model.algebra import FALLING, Call, applied, named, spelt
from sartor.model.atoms import axes
from sartor.model.expression import NONNEG, Expression
from sartor.model.formula import Formula, Register, of_unknown_curvature
from sartor.model.leaves import Constant

__all__ = [
    "cardinality",
    "cos",
    "erf",
    "function",
    "log_normal_cdf",
    "mcp",
    "scad",
    "sigmoid",
    "sin",
    "softmax",
    "tanh",
]

type Jet = Callable[[Register], Iterator[Register]]


class UserFunction(NamedTuple):
    """An elementwise atom: a differentiable formula plus hinges. Made by `function`."""

    name: str
    call: Call
    sense: int  # 1 if the formula is the convex part, -1 if it is the negative of the concave part, and else 0
    direction: int
    corners: tuple[tuple[float, float], ...]  # each hinge's place and slope

    def __call__(self, x: Any) -> Expression:
        return user_function(self, x)

    def __repr__(self) -> str:
        return self.name


def user_function(f: UserFunction, x: Any) -> Expression:
    a = Constant(x)
    result = applied(f.call, a, f.direction) if f.sense else of_unknown_curvature(f.call, a)
    result = -result if f.sense < 0 else result
    for place, gain in f.corners:
        result = result + gain * atoms.pos(a - place)
    return named(result, "user_function", f, a)


def function(expression: Any, symbol: Any, *, convex: bool = False, name: str | None = None) -> UserFunction:
    """An elementwise atom from a SymPy expression in one symbol. Convex if SymPy proves it, or on your word."""
    return import_module("sartor.model.custom").derive(expression, symbol, convex, name)


@cache
def _call(jet: Jet, **limits: Any) -> Call:
    return Formula.traced(jet, **limits).call()


def _atom(name: str, jet: Jet, x: Any, sign: int = 0) -> Expression:
    a = Constant(x)
    return named(of_unknown_curvature(_call(jet), a, sign), name, a)


def _tanh(z: Register) -> Iterator[Register]:
    yield (value := z.then("tanh"))
    yield (slope := value * value * -1 + 1)
    yield value * slope * -2


def _sigmoid(z: Register) -> Iterator[Register]:
    yield (value := z.then("sigmoid"))
    yield (slope := value * (z * -1).then("sigmoid"))
    yield slope * (value * -2 + 1)


def _sin(z: Register) -> Iterator[Register]:
    yield (value := z.then("sin"))
    yield z.then("cos")
    yield value * -1


def _cos(z: Register) -> Iterator[Register]:
    yield (value := z.then("cos"))
    yield z.then("sin") * -1
    yield value * -1


def _erf(z: Register) -> Iterator[Register]:
    yield z.then("erf")
    yield (slope := (z * z * -1).then("exp") * (2 / math.sqrt(math.pi)))
    yield slope * z * -2


def _probit_loss(z: Register) -> Iterator[Register]:
    yield z.then("log_normal_cdf") * -1
    yield (hazard := z.then("normal_hazard")) * -1
    yield hazard * (hazard + z)


def tanh(x: Any) -> Expression:
    """The hyperbolic tangent. Not convex."""
    return _atom("tanh", _tanh, x)


def sigmoid(x: Any) -> Expression:
    """1 / (1 + exp(-x)). Not convex."""
    return _atom("sigmoid", _sigmoid, x, NONNEG)


def sin(x: Any) -> Expression:
    """The sine. Not convex."""
    return _atom("sin", _sin, x)


def cos(x: Any) -> Expression:
    """The cosine. Not convex."""
    return _atom("cos", _cos, x)


def erf(x: Any) -> Expression:
    """The error function. Not convex."""
    return _atom("erf", _erf, x)


def log_normal_cdf(x: Any) -> Expression:
    """The logarithm of the standard normal distribution function, accurate in both tails. Concave."""
    a = Constant(x)
    return named(-applied(_call(_probit_loss, slopes=(-math.inf, 0.0)), a, FALLING, NONNEG), "log_normal_cdf", a)


def softmax(x: Any, axis: Any = None) -> Expression:
    """exp(x) over its sum along an axis. Not convex."""
    a = Constant(x)
    shares = algebra.unnamed(atoms.exp(a - atoms.log_sum_exp(a, axis, keepdims=True)))
    return named(shares, "softmax", a, axis=axis)


def _nonzero(z: Register) -> Iterator[Register]:
    yield z.step("select", z, 1.0, 0.0)
    yield from [z.held(0.0)] * 2


def cardinality(x: Any, axis: Any = None) -> Expression:
    """The number of nonzero entries, for the constraint `cardinality(x) <= k` on a variable. Not convex."""
    a = Constant(x)
    return named(axes.total(of_unknown_curvature(_call(_nonzero), a, NONNEG), axis), "cardinality", a, axis=axis)


def _checked_penalty(x: Any, lam: Any, gamma: Any, least: int) -> tuple[Expression, Expression]:
    strength = Constant(lam)
    if not (strength.is_constant() and strength.is_nonneg()):
        raise ValueError(f"lam is {strength}, but it must be a nonnegative constant, or a parameter declared nonneg")
    if not isinstance(gamma, Real) or not least < float(gamma) < math.inf:
        raise ValueError(f"gamma is {gamma!r}, but it must be a finite number above {least}")
    return Constant(x), strength


def mcp(x: Any, lam: Any, gamma: float = 3.0) -> Expression:
    """The minimax concave penalty of each entry: its slope falls from lam at 0 to zero at gamma lam. Not convex."""
    a, strength = _checked_penalty(x, lam, gamma, 0)
    penalty = algebra.times(strength, atoms.abs(a)) - atoms.huber(a, gamma * strength) / (2 * gamma)
    return named(penalty, "mcp", a, strength, gamma, sign=NONNEG)


def scad(x: Any, lam: Any, gamma: float = 3.7) -> Expression:
    """The SCAD penalty of each entry: its slope is lam up to lam, and falls to zero at gamma lam. Not convex."""
    a, strength = _checked_penalty(x, lam, gamma, 1)
    relief = (atoms.huber(a, gamma * strength) - atoms.huber(a, strength)) / (2 * (gamma - 1))
    return named(algebra.times(strength, atoms.abs(a)) - relief, "scad", a, strength, gamma, sign=NONNEG)


def is_one_sided_power(node: Expression) -> bool:
    """Whether it is a whole power such as x³, which the convex rules confine to x ≥ 0."""
    power = spelt(node, "power")
    return power is not None and power.args[1] > 2 and power.args[1].is_integer() and not node.args[0].data.constants[1]


@cache
def _whole_power(p: int) -> Call:
    return Formula.traced(lambda z: (z**p, z ** (p - 1) * p, z ** (p - 2) * (p * (p - 1)))).call()


def is_quadratic_form(node: Expression) -> bool:
    return node.op == "implicit" and node.data[1] is not None and node.data[1][0] == "quadratic"


def unrestricted(node: Expression) -> Expression | None:
    """Such a power of any number, or a quadratic form of any matrix. None for other nodes."""
    if is_quadratic_form(node):
        _, vector, form = node.data[1]
        matrix = form.args[0] if form.op == "checked_psd" else form
        return algebra.matrix_product(vector, algebra.matrix_product(matrix, vector))
    if not is_one_sided_power(node):
        return None
    base, p = node.data.args
    return of_unknown_curvature(_whole_power(int(p)), base)
