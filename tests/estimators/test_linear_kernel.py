"""Kernel estimators on data whose linear Gram matrix has lost digits, and the outlier fraction of OneClassSVM."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm

from sartor import estimators as es
from sartor.kernels import Gaussian, Linear

pytestmark = pytest.mark.filterwarnings("error::sartor.ConvergenceWarning")

rng = np.random.default_rng(0)
X = rng.normal(size=(80, 4))
RESPONSE = X @ [1, -1, 0.5, 0] + 0.5 * rng.normal(size=80)
WEIGHTS = rng.integers(0, 3, 80)
TARGETS = {"SVC": np.digitize(RESPONSE, [-1, 1]), "SVR": RESPONSE}


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("scale", [1e7, 1e12])
@pytest.mark.parametrize("name", TARGETS)
def test_large_column_scale_gives_the_limit_of_moderate_scales(name, scale, convert):
    """A scale s divides the column's penalty by s². At s = 300 that has converged, and the dual is still accurate."""
    moderate = X * [300, 1, 1, 1]
    expected = getattr(es, name)(kernel="precomputed", tol=1e-10).fit(moderate @ moderate.T, TARGETS[name], WEIGHTS)
    scales = np.array([scale, 1, 1, 1])
    actual = getattr(es, name)(kernel="linear", tol=1e-10).fit(convert(X * scales), TARGETS[name], WEIGHTS)
    assert np.array_equal(actual.support_, expected.support_)
    assert_allclose(actual.dual_coef_, expected.dual_coef_, atol=2e-3)
    assert_allclose(actual.intercept_, expected.intercept_, atol=2e-3)
    method = "predict" if name == "SVR" else "decision_function"
    scores = getattr(pickle.loads(pickle.dumps(actual)), method)(X * scales)
    assert_allclose(scores, getattr(expected, method)(moderate @ moderate.T), atol=2e-3)


@pytest.mark.parametrize("kernel", [Linear(), Linear() + Gaussian(gamma=1)], ids=repr)
def test_attributes_refer_to_the_uncentred_points(kernel):
    points = X + [30, 0, -20, 0]
    model = es.SVR(kernel=kernel, tol=1e-11).fit(points, RESPONSE)
    expected = kernel.matrix(points, model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.predict(points), expected, atol=1e-5)


@pytest.mark.parametrize(("offset", "scale"), [(1e7, 1), (0, 1e7)])
@pytest.mark.parametrize("row_count", [80, 3])
def test_kernel_ridge_matches_least_squares(offset, scale, row_count):
    points = (X * [scale, 1, 1, 1] + [offset, 0, 0, 0])[:row_count]
    y = np.c_[RESPONSE, X[:, 3]][:row_count]
    system = np.vstack([points, 2 * np.eye(4)])
    norms = np.linalg.norm(system, axis=0)
    expected = points / norms @ np.linalg.lstsq(system / norms, np.vstack([y, np.zeros((4, 2))]))[0]
    model = es.KernelRidge(4, tol=1e-10).fit(points, y)
    assert_allclose(model.predict(points), expected, atol=1e-4)
    assert_allclose(model.dual_coef_, (y - expected) / 4, atol=1e-4)


@pytest.mark.parametrize("nu", [0.001, 0.05, 0.3, 0.9])
@pytest.mark.parametrize("arguments", [{}, {"gamma": 30}, {"tol": 1e-2}, {"kernel": "linear"}, {"kernel": "poly"}])
def test_outlier_fraction_is_at_most_nu(arguments, nu):
    points = X + 3
    for weights in (None, WEIGHTS):
        model = es.OneClassSVM(nu=nu, **arguments).fit(points, sample_weight=weights)
        assert np.average(model.predict(points) == -1, weights=weights) <= nu
        assert np.average([model.predict(row[None])[0] == -1 for row in points], weights=weights) <= nu


def test_linear_one_class_svm_matches_libsvm_at_a_moderate_offset():
    points = X + [30, 0, -20, 0]
    expected = svm.OneClassSVM(kernel="linear", nu=0.21, tol=1e-9).fit(points)
    actual = es.OneClassSVM(kernel="linear", nu=0.21).fit(points)
    assert_allclose(actual.coef_, expected.coef_, rtol=1e-4)
    assert_allclose(actual.offset_, expected.offset_, rtol=1e-5)


@pytest.mark.parametrize("offset", [1e7, 1.7e12])
def test_linear_one_class_svm_cuts_off_the_rows_nearest_the_origin(offset):
    points = X + [offset, 0, 0, 0]
    outliers = np.flatnonzero(es.OneClassSVM(kernel="linear", nu=0.08).fit(points).predict(points) == -1)
    assert set(outliers) == set(np.argsort(X[:, 0])[:6])
