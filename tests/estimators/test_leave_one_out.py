"""RidgeCV's leave-one-out errors on badly scaled data, against refits in 80-digit arithmetic."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sartor import estimators as es

pytestmark = pytest.mark.filterwarnings("ignore::sartor.ConvergenceWarning")  # the final fit is not under test

ALPHAS = [0.01, 10]


@mpmath.workdps(80)
def compute_exact_error(X, y, weights, has_intercept, alpha, row):
    design = mpmath.matrix(np.c_[X, np.full(len(X), float(has_intercept))].tolist())
    weighted = design.T * mpmath.diag(np.where(np.arange(len(X)) == row, 0, weights).tolist())
    penalty = mpmath.diag([alpha] * X.shape[1] + [0 if has_intercept else 1])
    coef = mpmath.lu_solve(weighted * design + penalty, weighted * mpmath.matrix(y.tolist()))
    return float(weights[row] * ((design * coef)[row] - y[row]) ** 2)


def make_data(case, shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = X[:, 0] - 2 * X[:, 2] + rng.normal(size=len(X))
    match case:
        case "milliseconds":
            X[:, 1] = 1.7e12 + 1e10 * X[:, 1]
        case "nanoseconds":
            X[:, 1] = 1.7e18 + 1e16 * X[:, 1]
        case "start and end":
            X[:, 1] = 1.7e9 + 1e7 * X[:, 1]
            X[:, 2] += X[:, 1]
        case "graded":
            X *= rng.permutation(np.geomspace(1e-3, 1e12, shape[1]))
        case "large":
            X *= 1e8
        case "offsets":
            X[:, 1] += 1.7e9
            y += 1.7e9
        case "one large entry":
            X[0, 1] = 1e9
    return X, y, rng.uniform(0.5, 2, len(X)) * (np.arange(len(X)) != 3)


@pytest.mark.parametrize("has_intercept", [True, False])
@pytest.mark.parametrize("shape", [(20, 4), (7, 5), (6, 14)])
@pytest.mark.parametrize(
    "case", ["milliseconds", "nanoseconds", "start and end", "graded", "large", "offsets", "one large entry"]
)
def test_errors_match_exact_refits(case, shape, has_intercept):
    X, y, weights = make_data(case, shape)
    expected = [[compute_exact_error(X, y, weights, has_intercept, alpha, row) for alpha in ALPHAS] for row in (0, 5)]
    model = es.RidgeCV(ALPHAS, fit_intercept=has_intercept, store_cv_results=True, max_iter=5)
    for features in (X, sparse.csr_array(X)):
        assert_allclose(model.fit(features, y, weights).cv_results_[[0, 5]], expected, rtol=1e-4)
