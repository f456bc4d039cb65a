"""The default grid of alpha, against closed forms and exact invariances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import lsq_linear
from sklearn.base import clone

from sartor import estimators as es
from sartor.estimators._grid import grid

rng = np.random.default_rng(0)
# Multiples of 1 / 64, to which an offset of 1.7e12 adds without rounding.
X = np.round(64 * (rng.normal(size=(80, 6)) + rng.normal(size=(80, 1)))) / 64
Y = np.round(64 * (X[:, :3] @ rng.normal(size=(3, 2)) + rng.normal(size=(80, 2)))) / 64
WEIGHTS = rng.integers(0, 4, 80)
PENALTY_WEIGHTS = np.array([0, 0, 1, 2, 0.5, 1])
MODELS = [
    es.Lasso(penalty_weights=PENALTY_WEIGHTS),
    es.Lasso(penalty_weights=PENALTY_WEIGHTS, fit_intercept=False),
    es.ElasticNet(penalty_weights=PENALTY_WEIGHTS),
    es.GroupLasso([[2, 5], [1, 0], [3, 4]], penalty_weights=[1, 0, 2]),
    es.MultiTaskLasso(penalty_weights=PENALTY_WEIGHTS),
]


def get_targets(model):
    return Y if isinstance(model, es.MultiTaskLasso) else Y[:, 0]


def compute_max_alpha(model, features, y):
    """Without the path's solves, whose accuracy on such data is a matter for the solver's tests."""
    model = clone(model)
    return grid(model, *model._checked(features, y, WEIGHTS), model._l1_ratio(), 2, 0.1)[0]


@pytest.mark.parametrize("limits", [None, (0, None), (-0.1, 0.1)])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_first_alpha_is_the_least_at_which_penalised_coefficients_are_zero(model, limits):
    model = clone(model).set_params(bounds=limits, tol=1e-12)
    y = get_targets(model) * np.sign(X[:, 2] @ get_targets(model))
    path = es.fit_path(model, X, y, 2, eps=0.99, sample_weight=WEIGHTS)
    assert np.abs(path.coefs[0, :, 2:]).max() < 1e-6
    assert np.abs(path.coefs[1, :, 2:]).max() > 1e-4


def test_first_alpha_matches_bounded_least_squares():
    lower = np.array([0.3, -np.inf, -np.inf, -np.inf, -np.inf, 0.2])
    design = np.c_[X[:, :2], np.ones(80)]
    roots = np.sqrt(WEIGHTS)
    target = Y[:, 0] - 0.2 * X[:, 5]
    null_fit = lsq_linear(roots[:, None] * design, roots * target, (lower[:3], np.inf), method="bvls").x
    descent = X.T @ (WEIGHTS * (target - design @ null_fit)) / WEIGHTS.sum()
    expected = max(np.max(np.abs(descent[2:5]) / PENALTY_WEIGHTS[2:5]), descent[5])
    model = es.Lasso(penalty_weights=PENALTY_WEIGHTS, bounds=(lower, None))
    assert compute_max_alpha(model, X, Y[:, 0]) == pytest.approx(expected)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_grid_is_invariant_to_the_effects_of_unpenalised_features(model):
    y = get_targets(model)
    shifted = (y.T + X[:, :2] @ [1e8, -3e3]).T
    assert compute_max_alpha(model, X, shifted) == pytest.approx(compute_max_alpha(model, X, y), rel=1e-5)


def make_dask_array(values):
    return pytest.importorskip("dask.array").from_array(values, chunks=(30, 4))


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, sparse.csc_matrix, make_dask_array])
@pytest.mark.parametrize("model", [es.Lasso(), MODELS[0], *MODELS[3:]], ids=repr)
def test_grid_is_invariant_to_offsets(model, convert):
    y = get_targets(model)
    actual = compute_max_alpha(model, convert(X + [1e8, 1.7e12, 1.7e12, 0, -1e8, 1.7e12]), y + 1.7e12)
    assert actual == pytest.approx(compute_max_alpha(model, X, y), rel=1e-8)


def test_grid_follows_the_units_of_the_data():
    expected = compute_max_alpha(es.Lasso(), X, Y[:, 0])
    assert_allclose(compute_max_alpha(es.Lasso(), 1e-10 * X, 1e-10 * Y[:, 0]), 1e-20 * expected)
    assert_allclose(compute_max_alpha(es.Lasso(), (X + 1e5).astype(np.float32), Y[:, 0]), expected)
