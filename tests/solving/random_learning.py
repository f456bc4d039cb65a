"""Random learning problems on awkward data, large enough to reach every engine."""

import operator

import numpy as np
import scipy.sparse as sp

import sartor
from solving.learning import LOSSES, PENALTIES
from solving.random_builder import Builder

# Rows, columns and density.
SHAPES = [(40, 10, 1), (20, 60, 1), (700, 35, 1), (40, 400, 1), (120, 120, 1), (1500, 60, 0.1), (200, 700, 0.02)]


def is_sparse(X):
    return np.mean(X != 0) < 0.2


class Learning(Builder):
    """A loss and a penalty on data, or a kernel's quadratic."""

    means = 0  # that a disguise adds to the columns, and the intercept takes up

    def features(self, rows, columns, density=1):
        """Plain, correlated, rank-deficient, tied, off-centre or unscaled; perhaps with repeats and zeros."""
        rng = self.rng
        X, rank = rng.standard_normal((rows, columns)), max(1, min(rows, columns) // 3)
        choices = [
            lambda: X,
            lambda: X[:, :1] + X * self.pick([0.5, 0.03]),
            lambda: X[:, :rank] @ rng.standard_normal((rank, columns)) / np.sqrt(rank),
            lambda: np.round(X),
            lambda: 1.0 * (X > 0),
            lambda: X + 5,
            lambda: X * 10 ** rng.uniform(-1.5, 1.5, columns),
        ]
        X = self.pick(choices)() * (rng.random((rows, columns)) < density)
        for view in (X, X.T):
            if rng.random() < 0.3:
                view[len(view) - len(view) // 4 :] = view[: len(view) // 4]
            if rng.random() < 0.2:
                view[rng.integers(len(view))] = 0
        return X

    def layout(self, X):
        return self.pick([sp.csr_array, sp.csc_array] if is_sparse(X) else [np.ascontiguousarray, np.asfortranarray])

    def undisguised(self, result, place):
        value = super().undisguised(result, place)
        return value + np.sum(self.means * self.undisguised(result, 0)) if place == 1 else value

    def targets(self, X, kind, count=()):
        rng = self.rng
        signal = X[:, :10] @ rng.standard_normal((min(10, X.shape[1]), *count))
        signal = (signal - signal.mean(axis=0)) / (signal.std() + 1e-9)
        noisy = signal + 0.3 + self.pick([0, 0.1, 0.7]) * rng.standard_normal(signal.shape)
        if kind == "count":
            return rng.poisson(np.exp(np.tanh(signal))).astype(float)
        return np.where(noisy > 0, 1.0, -1.0) if kind == "sign" else self.pick([noisy, noisy, np.round(noisy)])

    def penalty(self, w):
        cp = self.cp
        groups = lambda: cp.sum(cp.norm(cp.reshape(w, (w.size // 5, 5), order="C"), 2, axis=1))  # noqa: E731
        weights = self.rng.uniform(0.3, 3, w.shape)
        choices = [
            *[lambda name=name: PENALTIES[name](cp, w) for name in PENALTIES] * 3,
            lambda: cp.sum(cp.multiply(weights, cp.abs(w))),
            groups,
            lambda: groups() + cp.sum(cp.abs(w)) / 2,
            lambda: cp.norm1(w) + cp.tv(w) if w.ndim == 1 else cp.sum(cp.norm(w, 2, axis=1)),
        ]
        return 10 ** self.rng.uniform(-5, -0.5) * self.pick(choices)()

    def constraints(self, w):
        cp, limits = self.cp, self.rng.standard_normal((3, w.size))
        limits[2] = limits[0] + limits[1]
        choices = [
            lambda: self.rules(operator.eq, cp.sum(w), 0.2),
            lambda: self.rules(operator.eq, limits @ w, limits.mean(axis=1) / 10),
            lambda: self.rules(operator.le, limits @ w, np.array([-0.05, -0.05, -0.1])),
            lambda: self.rules(operator.le, cp.norm(w, self.pick([1, 2])), 0.8),
        ]
        return [rule for choice in choices if self.rng.random() < 0.1 for rule in choice()]

    def regression(self):
        """One target. The variable's unit goes into the data's columns."""
        cp, X = self.cp, self.features(*self.pick(SHAPES))
        w = self.variable(X.shape[1], **self.pick([{}] * 6 + [{"nonneg": True}, {"bounds": [-0.1, 0.3]}]))
        bare, unit = self.variables[-1]
        intercept, stored = self.variable() if self.rng.random() < 0.5 else 0, self.layout(X)
        if len(self.variables) == 2 and self.mask and not is_sparse(X) and self.mask.random() < 0.5:
            self.means = 10 ** self.mask.uniform(0, 4) * self.mask.standard_normal(X.shape[1])
        z = stored((X + self.means) * unit) @ bare + intercept
        kind, loss = LOSSES[name := self.pick([*LOSSES, "squared", "squared", "logistic", "hinge"])]
        y = self.targets(X, kind)
        if name == "squared" and self.rng.random() < 0.15:
            fit = cp.norm2(z - y) / np.sqrt(len(y))
        elif name in ("squared", "quantile"):
            target_unit = self.unit()
            losses = loss(cp, self.in_unit(z, target_unit), target_unit * y)
            fit = cp.mean(losses) / target_unit ** (2 if name == "squared" else 1)
        else:
            weights = self.pick([np.ones(len(y)), self.rng.integers(3, size=len(y))])
            fit = weights @ loss(cp, z, y) / len(y)
        return fit + self.penalty(w), self.constraints(w)

    def several_targets(self):
        cp, X = self.cp, self.features(*self.pick([(60, 10, 1), (30, 50, 1), (300, 20, 1), (150, 100, 0.05)]))
        W, Y = self.variable((X.shape[1], 3)), self.targets(X, "real", (3,))
        Z, classes = self.layout(X)(X) @ W, np.eye(3)[Y.argmax(axis=1)]
        if self.rng.random() < 0.5:
            Z = Z + np.ones((len(X), 1)) @ self.variable((1, 3))
        choices = [
            lambda: cp.sum_squares(Z - Y) / 2,
            lambda: cp.sum(cp.log_sum_exp(Z, axis=1)) - cp.sum(cp.multiply(classes, Z)),
            lambda: cp.sum(cp.max(Z + 1 - classes, axis=1)) - cp.sum(cp.multiply(classes, Z)),
        ]
        return self.pick(choices)() / len(X) + self.penalty(W), []

    def kernel_quadratic(self):
        """The dual of an SVM or SVR, or a mean on the simplex. The twin gets a factor of the matrix."""
        cp, rng = self.cp, self.rng
        large = rng.random() < 0.03
        X = self.features(1600 if large else self.pick([30, 100, 200]), 2 if large else self.pick([2, 10]))
        X = X / (X.std() + 1e-9)
        kernel = sartor.kernels.Gaussian(gamma=self.scale(0.5) / (10 if large else X.shape[1]))
        kernel = self.pick([kernel, kernel, sartor.kernels.Linear()])
        y, cap, lazy = self.targets(X, "sign"), self.scale(1.5), rng.random() < 0.5 or large
        shape = self.pick(["ridge", "simplex"] if large else ["svm", "svm", "svr", "simplex"])
        a = self.variable(len(X), bounds={"svm": [0, cap], "simplex": [0, 0.1]}.get(shape, [-cap, cap]))
        signed = cp.multiply(y, a) if shape == "svm" else a
        if cp is sartor:
            form = cp.quad_form(signed, kernel.matrix(X) if lazy else np.asarray(kernel.matrix(X)))
        else:
            form = cp.sum_squares(sartor.kernels.pivoted_cholesky(kernel, X, tol=1e-13).features.T @ signed)
        if shape == "simplex":
            cost = form - 2 * kernel.matrix(X, X[:10] + 0.5).mean(axis=1) @ a + self.pick([0, 0.1]) * cp.sum_squares(a)
            return cost, self.rules(operator.eq, cp.sum(a), 1)
        extra = {"svm": 0, "svr": 0.1 * cp.norm1(a), "ridge": cp.sum_squares(a)}[shape]
        return form / 2 - y @ signed + extra, self.rules(operator.eq, cp.sum(signed), 0)

    def problem(self):
        cost, constraints = self.pick([self.regression] * 6 + [self.several_targets, self.kernel_quadratic])()
        return self.pose(cost, constraints, least=1e-3)
