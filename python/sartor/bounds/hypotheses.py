"""Classes of hypotheses on a fixed set of points, as the complexities need them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from sartor._validation import get_column_names
from sartor.bounds._data import BATCH_ENTRIES, gram, matrix, squared_row_norms
from sartor.bounds._domains import COUNT, NON_NEGATIVE, POSITIVE, REAL, Array
from sartor.kernels._embedding import quadratic_forms
from sartor.kernels._points import dense
from sartor.model import atoms
from sartor.model.constraints import Constraint, Maximize
from sartor.model.expression import Expression
from sartor.model.leaves import Parameter
from sartor.model.program import evaluate
from sartor.model.sizes import is_named
from sartor.solver.problem import Problem
from sartor.solver.result import INFEASIBLE, UNBOUNDED, Result


class Hypotheses(ABC):
    """A set of vectors f, each holding one hypothesis's values on `n_points` points.

    A new kind of class sets `n_points` and defines `suprema`.

    Attributes:
        workspace: how many numbers one supremum holds in memory, which limits the size of a batch.
        max_exact: the most suprema that an exact complexity may take.
    """

    n_points: int
    workspace: int = 1
    max_exact: int = 200_000

    @abstractmethod
    def suprema(self, weights: Array) -> Array:
        """For each row s of `weights`, the supremum of s·f over the class, or a number above it."""

    def extent(self) -> tuple[Array, Array]:
        """For each point, limits below and above the value of every hypothesis."""
        n = self.n_points
        step = self.batch_rows
        limits = [
            sign * np.concatenate([self.suprema(sign * np.eye(min(step, n - k), n, k)) for k in range(0, n, step)])
            for sign in (-1, 1)
        ]
        return limits[0], limits[1]

    @property
    def batch_rows(self) -> int:
        """How many rows of weights to take at once."""
        return max(1, BATCH_ENTRIES // max(self.n_points, self.workspace))


class FiniteClass(Hypotheses):
    """The rows of `values`, a matrix of hypotheses × points."""

    def __init__(self, values: Any) -> None:
        self.values = matrix("the values (hypotheses × points)", values)
        self.workspace, self.n_points = self.values.shape

    def suprema(self, weights: Array) -> Array:
        return (weights @ self.values.T).max(axis=1)

    def extent(self) -> tuple[Array, Array]:
        return dense(self.values.min(axis=0)).ravel(), dense(self.values.max(axis=0)).ravel()


class _Ball(Hypotheses):
    """A symmetric class that reaches `radius` times `_lengths()` at each point."""

    def __init__(self, X: Any, *, radius: float) -> None:
        self.X = matrix("X", X)
        self.n_points, self.workspace = self.X.shape
        self.radius = POSITIVE.scalar("radius", radius)

    def _lengths(self) -> Array:
        return np.sqrt(squared_row_norms(self.X))

    def extent(self) -> tuple[Array, Array]:
        reach = self.radius * self._lengths()
        return -reach, reach


class L2Ball(_Ball):
    """The linear functions x ↦ w·x with ‖w‖₂ ≤ radius, on the rows of X. For an intercept, add a column of ones."""

    def suprema(self, weights: Array) -> Array:
        return self.radius * np.linalg.norm(weights @ self.X, axis=1)


class L1Ball(_Ball):
    """The linear functions x ↦ w·x with ‖w‖₁ ≤ radius, on the rows of X."""

    def suprema(self, weights: Array) -> Array:
        return self.radius * np.abs(weights @ self.X).max(axis=1)

    def _lengths(self) -> Array:
        return dense(abs(self.X).max(axis=1)).ravel()


class KernelBall(_Ball):
    """The functions of RKHS norm ≤ radius. `kernel` has a `.matrix` method, or is the Gram matrix and needs no X."""

    def __init__(self, X: Any = None, *, kernel: Any, radius: float) -> None:
        self.gram = gram(kernel, None if X is None else matrix("X", X), get_column_names(X))
        self.n_points = self.gram.shape[0]
        self.radius = POSITIVE.scalar("radius", radius)
        self._diagonal = NON_NEGATIVE.check("the kernel's diagonal", self.gram.diagonal())

    def suprema(self, weights: Array) -> Array:
        return self.radius * np.sqrt(quadratic_forms(self.gram, weights, self._diagonal))

    def _lengths(self) -> Array:
        return np.sqrt(self._diagonal)


class SharedSubspace(_Ball):
    """A linear function of norm ≤ radius for each task, all in one subspace of dimension `rank`.

    X has shape tasks × points × features. The class is widened to the weight matrices of that rank whose mean squared
    norm is ≤ radius², where the supremum is a sum of eigenvalues. Its complexity goes into `rademacher_bound` with
    n = tasks · points, for a loss that is 1-Lipschitz in the prediction; the risk is then the mean over tasks.
    """

    def __init__(self, X: Any, *, rank: int, radius: float) -> None:
        self.tasks = REAL.check("X", X)
        if self.tasks.ndim != 3 or self.tasks.size == 0:
            raise ValueError(f"X must have shape tasks × points × features; got {self.tasks.shape}")
        super().__init__(self.tasks.reshape(-1, self.tasks.shape[2]), radius=radius)
        self.rank = int(COUNT.scalar("rank", rank))
        self.radius *= np.sqrt(len(self.tasks))
        self.workspace *= len(self.tasks)

    def suprema(self, weights: Array) -> Array:
        by_task = weights.reshape(len(weights), *self.tasks.shape[:2]).swapaxes(0, 1)
        singular_values = np.linalg.svd((by_task @ self.tasks).swapaxes(0, 1), compute_uv=False)
        return self.radius * np.linalg.norm(singular_values[:, : self.rank], axis=1)


class ConvexSet(Hypotheses):
    """The vectors that an affine expression takes, such as `X @ w`, under convex constraints on its variables.

    Each supremum is a solve, of which the certified upper end is used. `options` are those of `Solver.solve`.
    """

    max_exact = 4096
    _MOST_POINTS_SOLVED = 500

    def __init__(self, values: Expression, constraints: Iterable[Constraint] = (), **options: Any) -> None:
        if not (isinstance(values, Expression) and values.ndim == 1 and values.is_affine() and values.variables()):
            raise ValueError("the values must be an affine vector expression of variables, such as X @ w")
        if any(is_named(part.shape) for part in (values, *values.variables())):
            raise ValueError(f"the sizes in {values} must be numbers, not names")
        self.values, self.constraints, self.options = values, list(constraints), options
        self.n_points = values.size
        self._direction = Parameter(self.n_points)
        self._solver = Problem(Maximize(self._direction @ values), self.constraints).compile()
        if not self._solver.is_convex:
            raise ValueError("the constraints are not proven convex, so their suprema cannot be certified")

    def suprema(self, weights: Array) -> Array:
        results = self._solver.path(None, self._direction, weights, **self.options)
        return np.array([self._upper_end(result, row) for result, row in zip(results, weights, strict=True)])

    def _upper_end(self, result: Result, direction: Array) -> float:
        if result.status in (INFEASIBLE, UNBOUNDED):
            kind = "empty" if result.status == INFEASIBLE else "unbounded"
            raise ValueError(f"the set is {kind}, so it has no complexity")
        if result.bound is None:  # a certificate is easier to build nearer the optimum
            result = self._solver.solve({self._direction: direction}, **{**self.options, "tol": 1e-9})
        if result.bound is None:
            raise ValueError("the solver found no certified bound on a supremum: give the variables finite bounds")
        return result.bound

    def extent(self) -> tuple[Array, Array]:
        """Two solves a point, or on many points the wider limits that a box around the variables gives."""
        variables = self.values.variables()
        if self.n_points > max(self._MOST_POINTS_SOLVED, 2 * sum(variable.size for variable in variables)):
            with suppress(ValueError):  # the variables can be unbounded where the values are not
                return self._box_extent(variables)
        return super().extent()

    def _box_extent(self, variables: list[Any]) -> tuple[Array, Array]:
        entries = atoms.hstack(atoms.vec(variable) for variable in variables)
        low, high = ConvexSet(entries, self.constraints, **self.options).extent()
        ends = np.cumsum([variable.size for variable in variables])

        def values_at(flat: Array) -> Array:
            parts = zip(variables, np.split(flat, ends[:-1]), strict=True)
            return evaluate(self.values, {x.id: part.reshape(x.shape, order="F") for x, part in parts})

        middle = (low + high) / 2
        centre, reach = values_at(middle), np.zeros(self.n_points)
        for k in range(len(middle)):
            reach += np.abs(values_at(np.where(np.arange(len(middle)) == k, high, middle)) - centre)
        return centre - reach, centre + reach
