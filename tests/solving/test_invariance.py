"""Seeded transforms that leave the minimiser unchanged. Clarabel solves the original, and sartor the transformed model.

The data is a multiple of 2^-8, and offsets and scales are powers of two, so no transform rounds.
"""

import zlib
from dataclasses import dataclass, field, replace

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import sartor as sr

REGRESSION_LOSSES = {
    "squared": lambda lib, z, y: lib.sum_squares(z - y),
    "huber": lambda lib, z, y: lib.sum(lib.huber(z - y, 0.5)),
    "quantile": lambda lib, z, y: lib.sum(lib.pos(z - y)) - 0.3 * lib.sum(z - y),
    "root": lambda lib, z, y: 10 * lib.norm2(z - y),
    "asymmetric": lambda lib, z, y: lib.sum(lib.maximum(0.75 * (y - z), 0.25 * (z - y))),
}
MARGIN_LOSSES = {
    "logistic": lambda lib, margins: lib.sum(lib.logistic(-margins)),
    "hinge": lambda lib, margins: lib.sum(lib.pos(1 - margins)),
}
PENALTIES = {
    "ridge": lambda lib, coef: lib.sum_squares(coef),
    "elastic net": lambda lib, coef: 2 * lib.norm1(coef) + lib.sum_squares(coef),
    "group": lambda lib, coef: 3 * lib.norm2(coef[:2]) + 3 * lib.norm2(coef[2:]) + lib.sum_squares(coef),
}


@dataclass
class Model:
    X: np.ndarray
    y: np.ndarray
    loss: str
    penalty: str
    units: np.ndarray | float = 1.0
    origin: float = 0.0
    objective_scale: float = 1.0
    limits: list = field(default_factory=list)
    violation_cost: float | None = None

    def declare(self, lib, X=None):
        """The problem, and the expression of its coefficients in the original units."""
        variable, intercept = lib.Variable(self.X.shape[1]), lib.Variable()
        shifted = variable - self.origin
        scores = (self.X if X is None else X) @ shifted + intercept
        coef = lib.multiply(self.units, shifted)
        if self.loss in REGRESSION_LOSSES:
            objective = REGRESSION_LOSSES[self.loss](lib, scores, self.y)
        else:
            objective = MARGIN_LOSSES[self.loss](lib, lib.multiply(self.y, scores))
        objective += PENALTIES[self.penalty](lib, coef)
        constraints = [lib.abs(coef[1:] - coef[:-1]) <= limit for limit in self.limits]
        constraints += [factor * scores <= limit for limit in self.limits for factor in (1, 2)]
        if self.violation_cost:
            objective += self.violation_cost * lib.pos(coef[0] + coef[1] - 0.5)
        elif self.violation_cost == 0:
            constraints.append(coef[0] + coef[1] <= 0.5)
        return lib.Problem(lib.Minimize(self.objective_scale * objective), constraints), coef


def draw_model(rng, loss, penalty):
    row_count, column_count = [(80, 5), (900, 12), (30, 50)][rng.integers(3)]
    X = rng.integers(-512, 513, (row_count, column_count)) / 256
    y = X[:, :4] @ [1, 1, -2, 0.5] + rng.integers(-256, 257, row_count) / 256
    return Model(X, y if loss in REGRESSION_LOSSES else np.where(y > 0, 1.0, -1.0), loss, penalty)


def offset_columns(model, rng):
    X = model.X + (rng.random(model.X.shape[1]) < 0.4) * 2.0 ** rng.integers(15, 33)
    return model, replace(model, X=sparse.csc_array(X) if rng.random() < 0.3 else X)


def offset_targets(model, rng):
    return model, replace(model, y=model.y + rng.choice([-1, 1]) * 2.0 ** rng.integers(15, 33))


def rescale_columns(model, rng):
    units = 2.0 ** rng.integers(-30, 31, model.X.shape[1])
    return model, replace(model, X=model.X * units, units=units)


def rescale_objective(model, rng):
    return model, replace(model, objective_scale=2.0 ** rng.integers(-60, 61))


def translate_variables(model, rng):
    return model, replace(model, origin=2.0 ** rng.integers(15, 27))


def add_huge_limits(model, rng):
    return model, replace(model, limits=[10.0 ** rng.integers(8, 31)])


def replace_constraint_by_exact_penalty(model, rng):
    return replace(model, violation_cost=0), replace(model, violation_cost=10.0 ** rng.integers(5, 12))


def enlarge_outlier(model, rng):
    return tuple(replace(model, y=np.append(model.y[:-1], size)) for size in (1e3, 2.0 ** rng.integers(18, 38)))


ALL_LOSSES = [*REGRESSION_LOSSES, *MARGIN_LOSSES]
TRANSFORM_LOSSES = {
    offset_columns: ALL_LOSSES,
    offset_targets: list(REGRESSION_LOSSES),
    rescale_columns: ALL_LOSSES,
    rescale_objective: ALL_LOSSES,
    translate_variables: ALL_LOSSES,
    add_huge_limits: ALL_LOSSES,
    replace_constraint_by_exact_penalty: ALL_LOSSES,
    enlarge_outlier: ["huber", "quantile"],
}
CASES = [(transform, loss) for transform, losses in TRANSFORM_LOSSES.items() for loss in losses]


def make_generator(*keys):
    return np.random.default_rng(zlib.crc32(repr(keys).encode()))


def solve_reference(model):
    problem, coef = model.declare(cp)
    return problem.solve(cp.CLARABEL), coef.value


def check_transform(transform, loss, penalty, seed):
    rng = make_generator(transform.__name__, loss, penalty, seed)
    original, transformed = transform(draw_model(rng, loss, penalty), rng)
    optimum, expected = solve_reference(original)
    problem, coef = transformed.declare(sr)
    problem.solve()
    assert problem.status == sr.OPTIMAL
    assert np.linalg.norm(coef.value - expected) <= 5e-3 * np.linalg.norm(expected)
    if transform is not enlarge_outlier:
        assert problem.value / transformed.objective_scale == pytest.approx(optimum, rel=3e-6)
        assert (problem.result.bound or 0) / transformed.objective_scale <= optimum * (1 + 1e-7)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize(("transform", "loss"), CASES)
def test_minimiser_is_invariant(transform, loss, penalty):
    check_transform(transform, loss, penalty, seed=0)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 9))
@pytest.mark.parametrize(("transform", "loss"), CASES)
def test_minimiser_is_invariant_for_more_seeds(transform, loss, seed):
    for penalty in PENALTIES:
        check_transform(transform, loss, penalty, seed)


@pytest.mark.parametrize("seed", range(40))
def test_minimiser_is_invariant_to_several_transforms_at_once(seed):
    rng = np.random.default_rng(seed)
    loss, penalty = rng.choice(["huber", "quantile"]), rng.choice(list(PENALTIES))
    original, transformed = enlarge_outlier(draw_model(rng, loss, penalty), rng)
    for transform in (offset_targets, rescale_columns, rescale_objective):
        transformed = transform(transformed, rng)[1]
    problem, coef = replace(transformed, limits=[1e20]).declare(sr)
    problem.solve()
    expected = solve_reference(original)[1]
    assert problem.status == sr.OPTIMAL
    assert np.linalg.norm(coef.value - expected) <= 1e-2 * np.linalg.norm(expected)


@pytest.mark.parametrize("scale", [1e-7, 1e7])
@pytest.mark.parametrize("loss", ALL_LOSSES)
def test_warm_start_from_data_in_other_units_does_not_change_the_minimiser(loss, scale):
    model = draw_model(make_generator(loss, scale), loss, "elastic net")
    X = sr.Parameter(model.X.shape, value=scale * model.X)
    problem, coef = model.declare(sr, X)
    problem.solve()
    X.value = model.X
    optimum, expected = solve_reference(model)
    assert (problem.solve(), problem.status) == (pytest.approx(optimum, rel=3e-6), sr.OPTIMAL)
    assert np.linalg.norm(coef.value - expected) <= 5e-3 * np.linalg.norm(expected)
