"""A function of one number as a short program, which the core interprets and an export compiles."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from sartor.model.algebra import ENTRIES, NEITHER, Call, applied
from sartor.model.expression import CONSTANT, Expression

# With their numbers of operands, in the order of the core's codes. See cpp/sartor/functions/formula_steps.h.
STEPS = {
    "number": 0, "select": 3, "add": 2, "multiply": 2, "divide": 2, "power": 2, "less": 2, "equal": 2,
    "sqrt": 1, "exp": 1, "log": 1, "tanh": 1, "sin": 1, "cos": 1, "atan": 1, "erf": 1, "erfc": 1,
    "sigmoid": 1, "softplus": 1, "log_normal_cdf": 1, "normal_hazard": 1,
}  # fmt: skip
MOST_STEPS = 2000
EVERYWHERE = (-math.inf, math.inf)
_NAMES = list(STEPS)
_HEADER = 7

type Step = tuple[str, tuple[Any, ...]]  # a name and registers, or "number" and the number


class Register(NamedTuple):
    """An intermediate result. Arithmetic on it adds steps to its program, each only once."""

    steps: dict[Step, int]
    place: int

    def step(self, name: str, *operands: Register | float) -> Register:
        places = operands if name == "number" else tuple(self.held(operand).place for operand in operands)
        if len(self.steps) > MOST_STEPS:
            raise ValueError(f"the function and its two derivatives take more than the limit of {MOST_STEPS} steps")
        return Register(self.steps, self.steps.setdefault((name, places), len(self.steps) + 1))

    def held(self, operand: Register | float) -> Register:
        return operand if isinstance(operand, Register) else self.step("number", float(operand))

    def then(self, name: str) -> Register:
        return self.step(name, self)

    def __add__(self, other: Any) -> Register:
        return self.step("add", self, other)

    def __mul__(self, other: Any) -> Register:
        return self.step("multiply", self, other)

    def __pow__(self, exponent: int) -> Register:
        """By repeated squaring."""
        if exponent < 2:
            return self if exponent == 1 else self.held(1.0)
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half


class Formula(NamedTuple):
    """Register 0 is the argument, and step k writes register k + 1."""

    steps: list[Step]
    outputs: tuple[int, ...]  # the registers of the value, the slope and the curvature
    domain: tuple[float, ...] = EVERYWHERE
    slopes: tuple[float, ...] = EVERYWHERE  # their range, if the function is convex

    @classmethod
    def traced(cls, jet: Callable[[Register], Any], **limits: Any) -> Formula:
        """From a function that computes the value, the slope and the curvature, in that order."""
        argument = Register({}, 0)
        outputs = tuple(argument.held(output).place for output in jet(argument))
        return cls(list(argument.steps), outputs, **limits)

    @classmethod
    def of(cls, call: Call) -> Formula:
        numbers = call.constants
        steps: list[Step] = []
        for k in range(_HEADER, len(numbers), 4):
            name = _NAMES[int(numbers[k])]
            steps.append((name, tuple(map(int, numbers[k + 1 : k + 1 + STEPS[name]])) or numbers[k + 1 : k + 2]))
        return cls(steps, tuple(map(int, numbers[4:_HEADER])), numbers[:2], numbers[2:4])

    def call(self) -> Call:
        rows = [(_NAMES.index(name), *operands, 0, 0)[:4] for name, operands in self.steps]
        return Call("formula", ENTRIES, (*self.domain, *self.slopes, *self.outputs, *(n for row in rows for n in row)))


def of_unknown_curvature(call: Call, a: Expression, sign: int = 0) -> Expression:
    node = applied(call, a, NEITHER, sign)
    node.bends = CONSTANT if a.is_constant() else 0
    return node
