"""Ridge regression on wide data with a vanishing penalty, against the pseudoinverse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import nnls

from sartor import estimators as es

pytestmark = pytest.mark.filterwarnings("error::sartor.ConvergenceWarning")

rng = np.random.default_rng(0)
X = rng.normal(size=(12, 30)) * np.geomspace(1, 100, 30) + 50 * (np.arange(30) == 0)
Y = rng.normal(size=(12, 2)) + 3


def solve_minimum_norm(features, y, has_intercept):
    means = has_intercept * features.mean(axis=0)
    coef = np.linalg.pinv(features - means, rcond=1e-10) @ y
    return coef.T, has_intercept * y.mean(axis=0) - means @ coef


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("y", [Y[:, 0], Y], ids=["one target", "two targets"])
@pytest.mark.parametrize("has_intercept", [True, False])
@pytest.mark.parametrize("alpha", [0, 1e-16, 1e-9])
def test_coefficients_have_minimum_norm(alpha, has_intercept, y, convert):
    model = es.Ridge(alpha, fit_intercept=has_intercept).fit(convert(X), y)
    coef, intercept = solve_minimum_norm(X, y, has_intercept)
    assert_allclose(model.coef_, coef, atol=1e-3 * np.abs(coef).max())
    assert_allclose(model.intercept_, intercept, atol=1e-3)
    assert_allclose(model.predict(X), y, atol=1e-4)


def test_norm_is_weighted_and_ignores_rows_of_zero_weight():
    roots = np.linspace(0.5, 2, 30)
    weights = np.arange(12) % 3
    model = es.Ridge(0, penalty_weights=roots**2).fit(X, Y[:, 0], weights)
    expected = solve_minimum_norm(X[weights > 0] / roots, Y[weights > 0, 0], True)[0] / roots
    assert_allclose(model.coef_, expected, atol=1e-3 * np.abs(expected).max())


def test_norm_is_minimal_within_the_bounds():
    y = X @ np.ones(30)
    expected = nnls(np.vstack([X, 1e-4 * np.eye(30)]), np.r_[y, np.zeros(30)])[0]
    assert_allclose(es.Ridge(0, positive=True, fit_intercept=False).fit(X, y).coef_, expected, atol=5e-3)


def test_path_ends_at_the_minimum_norm():
    expected = solve_minimum_norm(X, Y[:, 0], True)[0]
    assert_allclose(es.fit_path(es.Ridge(), X, Y[:, 0], [0]).coefs[0, 0], expected, atol=1e-3 * np.abs(expected).max())
