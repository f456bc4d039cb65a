"""Constraints, and the two senses of an objective."""

import math
from typing import Any

import numpy as np

from sartor.model import atoms
from sartor.model.data import shaped
from sartor.model.expression import Expression
from sartor.model.identifiers import new_id
from sartor.model.leaves import Constant, Variable
from sartor.model.sizes import broadcast_shape, is_named, require_square


def _make_zero_dual(shape: tuple[Any, ...]) -> np.ndarray:
    return np.zeros([0] * len(shape) if is_named(shape) else shape)


class Constraint:
    """A condition on `expr`. After a solve, `dual_value` holds its multipliers, with CVXPY's signs."""

    def __init__(self, expr: Expression, *args: Expression) -> None:
        self.expr = expr
        self.args = args
        self.id = new_id()
        self.dual_value: Any = None

    @property
    def size(self) -> Any:
        return self.expr.size

    @property
    def residual(self) -> Any:
        """The violation of each entry, with CVXPY's signs, or None if a value is missing."""
        value = self.expr.value
        return None if value is None else self._compute_residual(value)

    def _compute_residual(self, value: Any) -> Any:
        return self.excess(value)

    def variables(self) -> list[Any]:
        return self.expr.variables()

    def parameters(self) -> list[Any]:
        return self.expr.parameters()

    def dual_from(self, parts: list[np.ndarray | None]) -> Any:
        """The dual value, from the multipliers of the terms that the constraint became. An omitted term has None."""
        present = [part for part in parts if part is not None]
        if self.expr.is_scalar():
            total = np.float64(sum(part.item() if part.size == 1 else part.sum() for part in present))
            return np.full(self.shape, total) if self.shape else total
        return shaped(np.sum(present, axis=0), self.expr.ndim) if present else _make_zero_dual(self.shape)

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.expr.shape

    def is_dcp(self, dpp: bool = False) -> bool:
        return self.expr.is_affine()

    def violation(self) -> float:
        """The largest violation of any entry at the variables' values."""
        if (residual := self.residual) is None:
            raise ValueError(f"a variable or a parameter in {self} has no value")
        return float(np.max(np.abs(residual), initial=0))

    def value(self, tolerance: float = 1e-8) -> bool:
        return self.violation() <= tolerance

    def excess(self, value: Any) -> Any:
        """The violation where `expr` has this value."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self)

    def __bool__(self) -> bool:
        raise TypeError("a constraint has no truth value: write a <= x <= b as two constraints")


class Inequality(Constraint):
    def __init__(self, lower: Any, upper: Any) -> None:
        sides = Constant(lower), Constant(upper)
        super().__init__(sides[0] - sides[1], *sides)

    def is_dcp(self, dpp: bool = False) -> bool:
        return self.expr.is_convex()

    def excess(self, value: Any) -> Any:
        return np.maximum(value, 0)

    def _compute_residual(self, value: Any) -> Any:
        return 0 - self.excess(value)

    def __str__(self) -> str:
        return f"{self.args[0]} <= {self.args[1]}"


class Equality(Constraint):
    def __init__(self, left: Any, right: Any) -> None:
        sides = Constant(left), Constant(right)
        super().__init__(sides[0] - sides[1], *sides)

    def excess(self, value: Any) -> Any:
        return np.abs(value)

    def _compute_residual(self, value: Any) -> Any:
        return 0 - value

    def __str__(self) -> str:
        return f"{self.args[0]} == {self.args[1]}"


class PSD(Constraint):
    """The symmetric part of a square matrix is positive semidefinite."""

    def __init__(self, expr: Expression) -> None:
        matrix = require_square(Constant(expr), "a semidefinite constraint")
        super().__init__(matrix, matrix)

    def dual_from(self, parts: list[np.ndarray | None]) -> Any:
        if parts[0] is None:
            return _make_zero_dual(self.shape)
        order = math.isqrt(2 * parts[0].size)
        upper = np.zeros((order, order))
        upper[np.triu_indices(order)] = -parts[0].ravel()
        return np.where(np.eye(order, dtype=bool), upper, (upper + upper.T) / math.sqrt(2))

    def excess(self, value: Any) -> Any:
        return np.max(-np.linalg.eigvalsh((value + value.T) / 2), initial=0)

    def __str__(self) -> str:
        return f"{self.expr} >> 0"


class Cone(Constraint):
    """Affine arguments lie in a cone. The dual value is a list, with an array for each argument."""

    def __init__(self, *args: Any) -> None:
        given = [Constant(arg) for arg in args]
        super().__init__(self.membership(*given).expr, *given)

    def membership(self, *args: Expression) -> Inequality:
        """The condition for these arguments to lie in the cone."""
        raise NotImplementedError

    def is_dcp(self, dpp: bool = False) -> bool:
        return all(arg.is_affine() for arg in self.args)

    def dual_from(self, parts: list[np.ndarray | None]) -> Any:
        return [
            _make_zero_dual(arg.shape) if part is None else shaped(part.copy(), arg.ndim)[()]
            for part, arg in zip(parts, self.args, strict=True)
        ]

    def excess(self, value: Any) -> Any:
        return np.maximum(value, 0)

    def __str__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(str, self.args))})"


class SOC(Cone):
    """The Euclidean norm of `X`, or of each column (`axis=0`) or row (`axis=1`) of it, is at most `t`."""

    def __init__(self, t: Any, X: Any, axis: int = 0) -> None:
        self.axis = axis
        super().__init__(t, X)

    def membership(self, *args: Expression) -> Inequality:
        t, X = args
        norms = atoms.pnorm(X, 2, self.axis if X.ndim == 2 else None)
        return norms <= atoms.reshape(t, norms.shape)

    def dual_from(self, parts: list[np.ndarray | None]) -> Any:
        t, X = super().dual_from(parts)
        return [np.atleast_1d(t), X]  # CVXPY stores a scalar t as a vector


class ExpCone(Cone):
    """y exp(x / y) ≤ z with y ≥ 0, for each entry."""

    def __init__(self, x: Any, y: Any, z: Any) -> None:
        super().__init__(x, y, z)

    def membership(self, *args: Expression) -> Inequality:
        x, y, z = args
        return atoms.rel_entr(y, z) <= -x


class PowCone3D(Cone):
    """|z| ≤ x^alpha y^(1 - alpha) with x, y ≥ 0, for each entry. `alpha` is a number, or has one for each entry."""

    def __init__(self, x: Any, y: Any, z: Any, alpha: Any) -> None:
        given = Constant(alpha)
        exponents = np.asarray(np.nan if given.parameters() or given.variables() else given.value)
        if not ((exponents > 0) & (exponents < 1)).all():
            raise ValueError(f"alpha is {alpha}, but it must be constant, with entries between 0 and 1")
        args = [Constant(arg) for arg in (x, y, z)]
        distinct = np.unique(exponents)
        shape = broadcast_shape(broadcast_shape(args[0].shape, args[1].shape), args[2].shape)
        if not given.is_scalar() and len(distinct) != 1 and exponents.shape != shape:
            raise ValueError(f"alpha has shape {exponents.shape}, but the arguments of the cone have shape {shape}")
        # Any exponent describes an empty cone.
        self.alpha: float | np.ndarray = exponents if len(distinct) > 1 else float(next(iter(distinct), 0.5))
        super().__init__(*args)

    def membership(self, *args: Expression) -> Inequality:
        x, y, z = args
        if isinstance(self.alpha, np.ndarray):
            x = atoms.broadcast_to(x, self.alpha.shape)
        return atoms.abs(z) <= atoms.elementwise.mean_of_pair(x, y, self.alpha)


def implied_by(variable: Variable) -> list[Constraint]:
    """The constraints that a variable's attributes stand for."""
    attributes = variable.attributes
    lower, upper = attributes.get("bounds", (None, None))
    rules: list[Constraint] = [
        variable >= bound for bound in (lower, 0.0 if variable.is_nonneg() else None) if bound is not None
    ]
    rules += [variable <= bound for bound in (upper, 0.0 if variable.is_nonpos() else None) if bound is not None]
    return rules + [PSD(side) for key, side in (("PSD", variable), ("NSD", -variable)) if key in attributes]


class NonNeg(Inequality):
    def __init__(self, expr: Any) -> None:
        super().__init__(0.0, expr)

    def _compute_residual(self, value: Any) -> Any:
        return self.excess(value)


class NonPos(Inequality):
    def __init__(self, expr: Any) -> None:
        super().__init__(expr, 0.0)


class Zero(Equality):
    def __init__(self, expr: Any) -> None:
        super().__init__(expr, 0.0)


class Objective:
    sense: int

    def __init__(self, expr: Any) -> None:
        self.expr = Constant(expr)
        if not self.expr.is_scalar():
            raise ValueError(f"an objective must be a scalar, and this one has shape {self.expr.shape}")

    @property
    def args(self) -> list[Expression]:
        return [self.expr]

    @property
    def value(self) -> float | None:
        value = self.expr.value
        return None if value is None else float(np.ravel(value)[0])

    def variables(self) -> list[Any]:
        return self.expr.variables()

    def parameters(self) -> list[Any]:
        return self.expr.parameters()

    def is_dcp(self, dpp: bool = False) -> bool:
        return self.expr.is_convex() if self.sense > 0 else self.expr.is_concave()

    def __add__(self, other: Objective) -> Objective:
        if type(other) is not type(self):
            raise ValueError("only objectives of the same sense can be added")
        return type(self)(self.expr + other.expr)

    def __radd__(self, other: int) -> Objective:
        return self if other == 0 else NotImplemented

    def __sub__(self, other: Objective) -> Objective:
        return self + -other

    def __truediv__(self, divisor: float) -> Objective:
        return self * (1 / divisor)

    def __mul__(self, factor: float) -> Objective:
        return (Minimize if self.sense * factor >= 0 else Maximize)(factor * self.expr)

    __rmul__ = __mul__

    def __neg__(self) -> Objective:
        return self * -1

    def __repr__(self) -> str:
        return f"{'minimize' if self.sense > 0 else 'maximize'} {self.expr}"


class Minimize(Objective):
    sense = 1


class Maximize(Objective):
    sense = -1
