"""With an intercept, seeded offsets of the columns and the targets must not change a linear model's coefficients."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_classifier

from sartor import estimators as es

pytestmark = pytest.mark.filterwarnings("error::sartor.ConvergenceWarning")

ESTIMATORS = [
    es.Ridge(),
    es.Lasso(alpha=0.05),
    es.ElasticNet(alpha=0.05),
    es.GroupLasso(groups=2, alpha=0.05),
    es.QuantileRegressor(alpha=0.02),
    es.LinearSVR(),
    es.LogisticRegression(),
    es.LogisticRegression(l1_ratio=1),
    es.LinearSVC(),
    es.LinearSVC(loss="hinge"),
    es.RidgeCV(),
    es.RidgeCV(cv=3),
    es.LassoCV(cv=3),
    es.LogisticRegressionCV(cv=3),
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_fit_is_invariant_to_offsets(estimator, convert, seed):
    rng = np.random.default_rng(seed)
    row_count = [90, 3000, 300][seed]
    X = rng.integers(-512, 513, (row_count, 6)) / 256
    y = X @ [1, -1, 0.5, 0, 0, 2] + rng.integers(-1024, 1025, row_count) / 256
    target_offset = 2.0 ** rng.integers(20, 32)
    if is_classifier(estimator):
        y, target_offset = np.digitize(y, [-1, 1] if seed == 2 else [0]), 0
    shifted = X + 2.0 ** rng.integers(20, 36) * (rng.permutation(6) < 2)
    expected = clone(estimator).fit(X, y)
    actual = clone(estimator).fit(convert(shifted), y + target_offset)
    assert np.linalg.norm(actual.coef_ - expected.coef_) <= 5e-3 * np.linalg.norm(expected.coef_)
    # The scores of a softmax are defined only up to a common shift.
    method = next(name for name in ("predict_proba", "decision_function", "predict") if hasattr(expected, name))
    assert_allclose(getattr(actual, method)(convert(shifted)) - target_offset, getattr(expected, method)(X), atol=0.02)
