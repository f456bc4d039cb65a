"""What the generators of random models share: the dice, and the disguise."""

import numpy as np


class Builder:
    """Writes a model against a module, so that the same calls build it in sartor and in CVXPY.

    A disguise changes the model's numbers and not its meaning. It puts the objective, the constraints and the variables
    in units from 1e-8 to 1e8, and repeats constraints. So the plain twin's answer, which can be trusted, still holds.
    """

    def __init__(self, cp, seed, disguised=False):
        self.cp, self.rng = cp, np.random.default_rng(seed)
        self.mask = np.random.default_rng([seed, 1]) if disguised else None
        self.variables = []  # each with its unit
        self.objective_unit = self.unit()

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def scale(self, decades):
        return float(10 ** self.rng.uniform(-decades, decades))

    def unit(self, shape=()):
        """One, a number, or a number for each entry."""
        if self.mask is None or self.mask.random() < 0.25:
            return 1.0
        return 10 ** self.mask.uniform(-8, 8, shape if shape and self.mask.random() < 0.3 else None)

    def variable(self, shape=(), bounds=None, **kind):
        """A new variable times its unit."""
        unit = self.unit(shape)
        if bounds:
            kind["bounds"] = [bound / unit for bound in bounds]
        self.variables.append((self.cp.Variable(shape, **kind), unit))
        return self.in_unit(*self.variables[-1])

    def undisguised(self, result, place):
        """The value of the twin's variable."""
        variable, unit = self.variables[place]
        return result[variable] * unit

    def in_unit(self, expression, unit):
        return expression if np.all(unit == 1) else self.cp.multiply(unit, expression)

    def rules(self, relation, left, right):
        """The constraint, and perhaps copies of it, each in a unit of its own."""
        copies = 1 if self.mask is None else self.mask.choice([1, 1, 2, 3])
        units = [self.unit(left.shape if left.ndim == 1 else ()) for _ in range(copies)]
        return [relation(self.in_unit(left, unit), unit * right) for unit in units]

    def pose(self, cost, constraints, least):
        """The problem. A value counts as no smaller than `least` when errors are made relative."""
        cp, cost, self.least = self.cp, self.in_unit(cost, self.objective_unit), least
        return cp.Problem(cp.Minimize(cost) if self.rng.random() < 0.8 else cp.Maximize(-cost), constraints)
