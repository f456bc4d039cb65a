"""Translates SymPy expressions into formulas, in forms that do not overflow. Importing this loads SymPy."""

import operator
from functools import reduce
from typing import Any

import sympy

from sartor.model.formula import Register


class sigmoid(sympy.Function):
    def fdiff(self, argindex: int = 1) -> Any:
        return self * sigmoid(-self.args[0])


class softplus(sympy.Function):
    def fdiff(self, argindex: int = 1) -> Any:
        return sigmoid(self.args[0])


_DIRECT = ("exp", "log", "tanh", "sin", "cos", "atan", "erf", "erfc", "sigmoid", "softplus")
_REWRITTEN = {
    **dict.fromkeys(("sinh", "cosh", "sech", "csch", "coth"), sympy.exp),
    **dict.fromkeys(("asinh", "acosh", "atanh"), sympy.log),
    **dict.fromkeys(("tan", "cot", "sec", "csc"), "sincos"),
    **dict.fromkeys(("asin", "acos"), sympy.atan),
}


def _exponents(total: Any) -> list[Any] | None:
    """The a and b of a sum exp(a) + exp(b), whose terms may have positive factors or be positive numbers."""
    parts = [term.as_coeff_Mul() for term in total.args] if total.is_Add and len(total.args) == 2 else []
    if not parts or not all(factor > 0 and (rest == 1 or rest.func == sympy.exp) for factor, rest in parts):
        return None
    return [sympy.log(factor) + (0 if rest == 1 else rest.args[0]) for factor, rest in parts]


def _without_overflow(node: Any) -> Any:
    if node.func == sympy.log and node.args[0].func == sympy.cosh:
        inner = node.args[0].args[0]
        return softplus(2 * inner) - inner - sympy.log(2)
    if node.func == sympy.log and (pair := _exponents(node.args[0])):
        return pair[0] + softplus(pair[1] - pair[0])
    if node.is_Pow and node.exp.is_negative and (pair := _exponents(node.base)):
        return (sympy.exp(-pair[0]) * sigmoid(pair[0] - pair[1])) ** -node.exp
    if node.is_Mul:
        for share in (factor for factor in node.args if factor.func == sigmoid):
            if (growth := sympy.exp(-share.args[0])) in node.args:
                return node / share / growth * sigmoid(-share.args[0])
    return node


def stabilised(expression: Any) -> Any:
    """The same function, with sums of exponentials written as softplus and sigmoid."""
    return sympy.bottom_up(expression, _without_overflow)


def tidied(derivative: Any) -> Any:
    """The shorter of a derivative and its factored form, unless that brings back a branch."""
    if sympy.count_ops(derivative) > 200:
        return derivative
    factored = sympy.factor(derivative)
    return derivative if factored.has(sympy.Abs) else min(factored, derivative, key=sympy.count_ops)


def translated(node: Any, t: Any, z: Register) -> Register:
    """Adds the steps of an expression in the symbol `t` to the program whose argument is `z`."""
    if node == t:
        return z
    if node.is_number and not node.has(sigmoid, softplus):
        if not node.is_extended_real:
            raise ValueError(f"the function holds {node}, which is not a real number")
        return z.held(float(node))
    name = node.func.__name__
    if name in _REWRITTEN:
        return translated(node.rewrite(_REWRITTEN[name], deep=False), t, z)
    if node.is_Pow and node.exp.is_Rational and node.exp.q <= 2 and abs(node.exp) <= 64:
        base = translated(node.base, t, z)
        raised = (base if node.exp.q == 1 else base.then("sqrt")) ** abs(node.exp.p)
        return raised if node.exp > 0 else z.step("divide", 1.0, raised)
    if not (node.is_Add or node.is_Mul or node.is_Pow or name in _DIRECT):
        known = ", ".join(sorted({*_DIRECT[:-2], *_REWRITTEN, "Abs", "Max", "Min", "Piecewise"}))
        raise ValueError(f"the function holds {name}, and only arithmetic, powers and these are supported: {known}")
    operands = [translated(arg, t, z) for arg in node.args]
    if node.is_Add or node.is_Mul:
        return reduce(operator.add if node.is_Add else operator.mul, operands)
    return z.step("power" if node.is_Pow else name, *operands)
