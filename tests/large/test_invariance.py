"""Offsets, units and outliers do not change the minimiser that a solve in blocks of rows finds, or its certificate.

The data lies on a binary grid, and offsets and scales are integers or powers of two, so each transform is exact.
"""

from dataclasses import dataclass, replace
from functools import cache

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp

import sartor as sr
from sartor.solver.dask_transport import DaskConnection
from solving.learning import solved

BLOCK_NEWTON = "Newton on blocks of rows"
FEATURE_COUNT = 4
SMALL_ROW_COUNT = 400
TILED_ROW_COUNT = 400_000
CHUNK_SIZES = (0, 150, 1, 2, 0, 5, 242)

REGRESSION_LOSSES = {
    "squared": lambda z, y: sr.square(z - y),
    "huber": lambda z, y: sr.huber(z - y),
    "absolute": lambda z, y: sr.abs(z - y),
    "pinball": lambda z, y: sr.maximum(y - z, 0.25 * (z - y)),  # its targets are breakpoints, not offsets
}
LOSSES = REGRESSION_LOSSES | {
    "logistic": lambda z, y: sr.logistic(-sr.multiply(y, z)),
    "hinge": lambda z, y: sr.pos(1 - sr.multiply(y, z)),
    "softmax": lambda z, y: sr.log_sum_exp(z, axis=1) - sr.sum(sr.multiply(y, z), axis=1),
}
PENALTIES = {
    "ridge": lambda w: 0.05 * sr.sum_squares(w),
    "elastic net": lambda w: 0.02 * sr.norm1(w) + 0.02 * sr.sum_squares(w),
    "group": lambda w: 0.05 * sr.norm2(sr.vec(w[:2], order="F")) + 0.02 * sr.sum_squares(w),
}


@dataclass(frozen=True)
class Instance:
    loss: str
    penalty: str
    X: np.ndarray
    y: np.ndarray
    sample_weight: np.ndarray | None = None
    column_scale: np.ndarray | None = None  # the variable is the coefficient over this
    variable_offset: float = 0.0
    linear_cost: float = 0.0  # of each prediction
    value_offset: float = 0.0  # that the transform adds to the optimum
    is_sparse: bool = False


def round_to_grid(values):
    return np.round(256 * values) / 256


@cache
def create_instance(loss, penalty, row_count=SMALL_ROW_COUNT):
    rng = np.random.default_rng([list(LOSSES).index(loss), list(PENALTIES).index(penalty)])
    X = round_to_grid(rng.standard_normal((row_count, FEATURE_COUNT)))
    scores = round_to_grid(X @ [1, -1, 0.5, 0.25] + rng.standard_normal(row_count))
    labels = np.eye(3)[np.digitize(scores, [-0.5, 0.5])] if loss == "softmax" else np.where(scores > 0, 1.0, -1.0)
    return Instance(loss, penalty, X, scores if loss in REGRESSION_LOSSES else labels)


def add_feature_offsets(instance):
    return instance, replace(instance, X=instance.X + np.array([2.0**31, 0, 1.7e12, 0]))


def add_target_offset(instance):
    return instance, replace(instance, y=instance.y + 1.7e9)


def translate_variable(instance):
    return instance, replace(instance, variable_offset=2.0**27)


def scale_columns(instance):
    scale = 2.0 ** np.array([-25, 20, 0, 7])
    return instance, replace(instance, X=instance.X * scale, column_scale=scale)


def add_outlier(instance):
    """Beyond the quadratic piece, an outlier adds only a constant."""
    small, large = (np.r_[size, instance.y[1:]] for size in (2.0**8, 2.0**32))
    slope = 2 if instance.loss == "huber" else 1
    return replace(instance, y=small), replace(instance, y=large, value_offset=slope * (2**32 - 2**8) / len(small))


def supports_transform(loss, transform):
    if transform is add_outlier:
        return loss in ("huber", "absolute", "pinball")
    return transform is not add_target_offset or loss in REGRESSION_LOSSES


TRANSFORMS = [add_feature_offsets, add_target_offset, translate_variable, scale_columns, add_outlier]


def solve_instance(instance, backend, **options):
    """Return the result and the coefficients of the untransformed model."""
    X, y, sample_weight = instance.X, instance.y, instance.sample_weight
    if backend == "dask":
        X = da.from_array(X, (options.pop("chunk_sizes", CHUNK_SIZES), FEATURE_COUNT))
        X = X.map_blocks(sp.csr_array) if instance.is_sparse else X
    elif instance.is_sparse:
        X = sp.csr_array(X)
    if backend == "streamed":
        options |= {"memory": 250 * len(y), "threads": 1}
    output_shape = y.shape[1:]
    variable = sr.Variable((FEATURE_COUNT, *output_shape))
    shifted = variable - instance.variable_offset if instance.variable_offset else variable
    coef = shifted
    if instance.column_scale is not None:
        coef = sr.multiply(instance.column_scale.reshape(-1, *(1 for _ in output_shape)), shifted)
    predictions = X @ shifted + sr.Variable(output_shape)
    losses = LOSSES[instance.loss](predictions, y)
    objective = sr.mean(losses) if sample_weight is None else sample_weight @ losses / sr.sum(sample_weight)
    if instance.linear_cost:
        objective += instance.linear_cost * sr.mean(predictions)
    result = solved(objective + PENALTIES[instance.penalty](coef), **options)
    return result, result[coef]


def assert_invariant(original, transformed, backend, **options):
    # A matrix in column order is never tiled, so the reference comes from the algorithms for data in memory.
    reference, expected = solve_instance(replace(original, X=np.asfortranarray(original.X)), "memory", tol=1e-9)
    assert BLOCK_NEWTON not in reference.method
    result, actual = solve_instance(transformed, backend, **options)
    optimum = reference.value + transformed.value_offset
    assert (result.status, result.method) == (sr.OPTIMAL, BLOCK_NEWTON)
    assert np.linalg.norm(actual - expected) <= 0.01 * np.linalg.norm(expected)
    assert result.value == pytest.approx(optimum, rel=2e-6)
    assert optimum - 2e-6 * abs(optimum) <= result.bound <= optimum + 1e-7 * abs(optimum)


def list_cases(losses):
    """Each loss with each transform, and with the penalties in rotation."""
    pairs = [(loss, transform) for loss in losses for transform in TRANSFORMS if supports_transform(loss, transform)]
    return [(loss, list(PENALTIES)[index % len(PENALTIES)], transform) for index, (loss, transform) in enumerate(pairs)]


@pytest.mark.parametrize("backend", ["streamed", "dask"])
@pytest.mark.parametrize(("loss", "penalty", "transform"), list_cases(LOSSES))
def test_blocks_are_invariant(loss, penalty, transform, backend):
    assert_invariant(*transform(create_instance(loss, penalty)), backend)


@pytest.mark.parametrize(("loss", "penalty", "transform"), list_cases(["huber"]) + list_cases(["logistic"])[:1])
def test_tiles_are_invariant(loss, penalty, transform):
    assert_invariant(*transform(create_instance(loss, penalty, TILED_ROW_COUNT)), "tiles")


@pytest.mark.parametrize("backend", ["streamed", "dask"])
@pytest.mark.parametrize(
    "changes",
    [{"is_sparse": True}, {"sample_weight": np.arange(SMALL_ROW_COUNT) % 4 / 2}, {"linear_cost": 0.125}],
    ids=lambda changes: next(iter(changes)),
)
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_offsets_with_sparse_blocks_weights_and_linear_costs(loss, changes, backend):
    instance = replace(create_instance(loss, "elastic net"), **changes)
    assert_invariant(instance, replace(instance, X=instance.X + np.array([2.0**24, 0, 2.0**20, 0])), backend)


def test_offsets_in_chunks_of_two_rows():
    assert_invariant(*add_feature_offsets(create_instance("squared", "ridge")), "dask", chunk_sizes=2)


def test_huge_inactive_limits():
    instance, w = create_instance("squared", "ridge"), sr.Variable(FEATURE_COUNT)
    objective = sr.sum_squares(instance.X @ w - instance.y) + sr.sum_squares(w)
    result = solved(objective, instance.X[:3] @ w <= 1e20, instance.X[3:6] @ w >= -1e20, memory="100kB")
    assert (result.status, result.method) == (sr.OPTIMAL, BLOCK_NEWTON)
    assert result.value == pytest.approx(solved(objective).value, rel=1e-6)


def test_a_penalty_that_is_centered_far_from_the_solution():
    instance, w = create_instance("squared", "ridge"), sr.Variable(FEATURE_COUNT, name="w")
    penalty = 1e-30 * (sr.sum_squares(w - 1e13) + sr.norm1(w[1:] - w[:-1] - 1))
    result = solved(sr.sum_squares(instance.X @ w - instance.y) + penalty, memory="100kB")
    assert result.status == sr.OPTIMAL
    np.testing.assert_allclose(result["w"], np.linalg.lstsq(instance.X, instance.y)[0], atol=1e-5)


def test_a_penalized_intercept_is_not_centered_against():
    instance = create_instance("squared", "ridge")
    w, b = sr.Variable(FEATURE_COUNT), sr.Variable()
    objective = sr.sum_squares((instance.X + 1000) @ w + b - instance.y) + sr.sum_squares(w) + sr.square(b)
    assert solved(objective, memory="100kB").value == pytest.approx(solved(objective).value, rel=1e-6)


@pytest.mark.parametrize(
    ("transform", "survey_count"), [(scale_columns, 1), (add_feature_offsets, 2), (translate_variable, 2)]
)
def test_only_offsets_repeat_the_survey(transform, survey_count, monkeypatch):
    kinds, exchange = [], DaskConnection.exchange
    monkeypatch.setattr(
        DaskConnection, "exchange", lambda self, request: kinds.append(request["kind"]) or exchange(self, request)
    )
    solve_instance(transform(create_instance("squared", "ridge"))[1], "dask")
    assert kinds.count(kinds[0]) == survey_count
    assert len(kinds) > survey_count


@pytest.mark.parametrize(
    ("offsets", "is_centered"),
    [([0] * 4, False), ([2**31] * 4, True), ([1e4, 2e4, 3e4, 4e4], False)],
    ids=["no offset", "one offset", "a trend that is constant within each block"],
)
def test_explain_names_the_backend_and_the_presolve(offsets, is_centered):
    instance = create_instance("squared", "ridge")
    X = da.from_array(instance.X + np.repeat(offsets, 100)[:, None], (100, -1))
    w = sr.Variable(FEATURE_COUNT)
    plan = sr.Problem(sr.Minimize(sr.sum_squares(X @ w + sr.Variable() - instance.y) + sr.norm1(w))).explain()
    assert "400 rows, in 4 Dask blocks" in plan
    assert ("centred against an intercept" in plan) == is_centered
