"""Small random models that nest every kind of atom."""

import operator

import numpy as np

from solving.random_builder import Builder


class NestedAtoms(Builder):
    """Draws atoms, nesting, constraints and scales. Most models are feasible at a hidden point."""

    def __init__(self, cp, seed, disguised=False):
        super().__init__(cp, seed, disguised)
        kinds = [{}, {}, {}, {"nonneg": True}, {"bounds": [-2, 3]}]
        self.vectors = [self.variable(self.size(), **self.pick(kinds)) for _ in range(self.rng.integers(1, 4))]
        for variable, unit in self.variables:
            variable.value = self.rng.uniform(0.2, 2, variable.shape) / unit

    def size(self):
        return int(self.rng.integers(2, 8))

    def affine(self, size=None):
        rng, first = self.rng, self.pick(self.vectors)
        if size is None and rng.random() < 0.3:
            return first - self.pick([0, 1]) * rng.standard_normal(first.shape)
        size = size or self.size()
        total = rng.standard_normal(size) * self.pick([0, 1, 1])
        for variable in [first] + [v for v in self.vectors if v is not first and rng.random() < 0.5]:
            matrix = rng.standard_normal((size, variable.size))
            ties, sparse = np.round(matrix), matrix * (rng.random(matrix.shape) < 0.5)
            total = total + self.pick([matrix, matrix, ties, sparse, matrix[:, :1] * matrix[:1]]) @ variable
        return total

    def above(self, concave):
        """The expression, shifted to be positive at the hidden point."""
        return concave + np.maximum(self.rng.uniform(0.3, 1.5, concave.shape) - concave.value, 0)

    def mild(self, convex):
        return convex / max(1.0, np.abs(convex.value).max() / 2)

    def concave(self, depth):
        cp = self.cp
        if depth == 0 or self.rng.random() < 0.6:
            return self.affine()
        inner = self.above(self.concave(depth - 1))
        choices = [cp.sqrt, cp.log, cp.log1p, lambda x: cp.power(x, 0.25), lambda x: cp.minimum(x, self.affine(x.size))]
        return self.pick(choices)(inner)

    def entries(self, depth):
        """A convex vector."""
        cp = self.cp
        inner = self.entries(depth - 1) if depth and self.rng.random() < 0.4 else self.affine()
        inner, line = self.mild(inner), self.affine()
        choices = [
            lambda: cp.abs(line),
            lambda: cp.square(line),
            lambda: cp.huber(line, self.scale(1)),
            lambda: cp.pos(inner),
            lambda: cp.square(cp.pos(inner)),
            lambda: cp.maximum(inner, self.affine(inner.size)),
            lambda: cp.maximum(0.3 * line, -0.7 * line, 2 * line - 1),
            lambda: cp.exp(inner),
            lambda: cp.logistic(inner),
            lambda: cp.power(cp.pos(inner), self.pick([1.5, 3])),
            lambda: cp.power(self.mild(line), 4),
            lambda: cp.inv_pos(self.above(self.concave(depth))),
            lambda: -cp.log(self.above(self.concave(depth))),
            lambda: -cp.sqrt(self.above(self.concave(depth))),
            lambda: -cp.entr(self.above(line)),
            lambda: self.pick([cp.kl_div, cp.rel_entr])(self.above(line), self.above(self.affine(line.size))),
            lambda: cp.norm(self.matrix(3, 2), 2, axis=self.pick([0, 1])),
            lambda: self.pick([cp.log_sum_exp, cp.max])(self.mild(self.matrix(2, 3)), axis=self.pick([0, 1])),
        ]
        return self.pick(choices)()

    def matrix(self, rows, columns):
        return self.cp.reshape(self.affine(rows * columns), (rows, columns), order="F")

    def symmetric(self, definite=False):
        square = self.matrix(3, 3)
        both = (square + square.T) / 2
        return both + (0.5 - np.linalg.eigvalsh(both.value)[0]) * np.eye(3) if definite else both

    def scalar(self, depth):
        """A convex number."""
        cp, line = self.cp, self.affine()
        factor = self.rng.standard_normal((line.size, self.size()))
        weighted = lambda vector: self.rng.exponential(size=vector.size) @ vector  # noqa: E731
        choices = [
            *[lambda: cp.sum(self.entries(depth))] * 5,
            *[lambda: weighted(self.entries(depth))] * 2,
            lambda: cp.max(self.entries(depth)),
            lambda: cp.sum_largest(self.entries(depth), 2),
            lambda: cp.log_sum_exp(self.mild(self.entries(depth))),
            lambda: cp.norm(cp.pos(self.entries(depth)), 2),
            lambda: cp.norm(line, self.pick([1, 2, 2, "inf", 1.5, 3])),
            lambda: cp.sum_squares(line),
            lambda: cp.quad_form(line, cp.psd_wrap(factor @ factor.T)),
            lambda: cp.quad_over_lin(line, self.above(self.concave(depth))[0]),
            lambda: cp.tv(cp.cumsum(line)),
            lambda: -self.pick([cp.geo_mean, cp.harmonic_mean, cp.min])(self.above(self.concave(depth))),
            lambda: self.pick([cp.normNuc, cp.sigma_max])(self.matrix(self.pick([2, 3]), 3)),
            lambda: cp.lambda_max(self.symmetric()),
            lambda: -cp.log_det(self.symmetric(definite=True)),
            lambda: cp.matrix_frac(self.affine(3), self.symmetric(definite=True)),
            lambda: cp.sum(line),
        ]
        return self.pick(choices)()

    def constraint(self):
        rng, unit = self.rng, self.scale(2)
        room = self.pick([0.1, 0.5, 2.0]) if rng.random() < 0.93 else -3.0
        kind = rng.integers(7)
        if kind == 0:
            line = self.affine(int(rng.integers(1, 3)))
            return self.rules(operator.eq, unit * line, unit * line.value)
        if kind == 1:
            return self.rules(operator.rshift, self.symmetric(definite=True), (0.5 - room) * np.eye(3))
        side = self.affine() if kind < 4 else self.entries(1) if kind == 4 else self.scalar(1)
        return self.rules(operator.le, unit * side, unit * (side.value + room))

    def problem(self):
        cp, rng = self.cp, self.rng
        cost = sum(self.scale(1) * self.scalar(2) for _ in range(rng.integers(1, 4)))
        if rng.random() < 0.9:
            cost += self.scale(1) * sum(
                self.pick([cp.sum_squares, cp.sum_squares, cp.norm1, cp.norm2])(v) for v in self.vectors
            )
        constraints = [rule for _ in range(rng.integers(0, 4)) for rule in self.constraint()]
        unit = self.scale(2)
        return self.pose(unit * cost, constraints, least=0.1 * unit)
