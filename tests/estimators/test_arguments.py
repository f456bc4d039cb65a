"""No argument is ignored silently, and no invalid input is accepted silently."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.base import clone

import sartor as sr
from sartor import estimators as es
from sartor.kernels import Gaussian

X = np.random.default_rng(0).normal(size=(60, 4))
LABELS = X[:, 0] + X[::-1, 1] > 0


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (es.LinearSVC("elasticnet"), "needs l1_ratio"),
        (es.LogisticRegression("elasticnet"), "needs l1_ratio"),
        (es.LinearSVCCV("elasticnet"), "needs l1_ratios"),
        (es.LogisticRegressionCV(penalty="elasticnet"), "needs l1_ratios"),
        (es.LinearSVC("l2", l1_ratio=0.5), "contradicts l1_ratio=0.5"),
        (es.LogisticRegression("l1", l1_ratio=0), "contradicts l1_ratio=0"),
        (es.LogisticRegressionCV(penalty="l1", l1_ratios=[0.5, 1]), "contradicts l1_ratios"),
        (es.LogisticRegression(None, C=0.1), "C=0.1"),
        (es.LogisticRegression(None, penalty_weights=[1, 2, 3, 4]), "penalty_weights is given"),
        (es.SVC(kernel=Gaussian(), gamma=3), "gamma is 3"),
        (es.KernelRidge(kernel="rbf", kernel_params={"gamma": 3}), "kernel_params"),
        (es.SparsePCA(l2=1), "l2 is 1"),
        (es.UniversumSVC(loss="squared", epsilon=0.5), "epsilon is 0.5"),
        (es.ConfounderCorrectingSVC(confounder_kernel=Gaussian()), "no confounders"),
        (es.VaryingCoefficientGP(task_kernel=Gaussian()), "no tasks"),
    ],
)
def test_argument_without_effect_is_rejected(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, LABELS)


@pytest.mark.parametrize(
    ("arguments", "l1_ratio"),
    [
        ({}, 0),
        ({"penalty": "l1"}, 1),
        ({"penalty": "l1", "l1_ratio": 1}, 1),
        ({"l1_ratio": 0.4}, 0.4),
        ({"penalty": "elasticnet", "l1_ratio": 0.4}, 0.4),
        ({"penalty": "elasticnet", "l1_ratio": 0}, 0),
    ],
)
def test_consistent_arguments_select_the_penalty(arguments, l1_ratio):
    expected = linear_model.LogisticRegression(alpha=4, l1_ratio=l1_ratio, solver="saga", tol=1e-9, max_iter=10_000)
    actual = es.LogisticRegression(alpha=4, tol=1e-10, **arguments)
    assert_allclose(actual.fit(X, LABELS).coef_, expected.fit(X, LABELS).coef_, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "former_defaults"),
    [(es.LinearSVCCV(Cs=2), {"penalty": "elasticnet"}), (es.LinearSVC("l1"), {"l1_ratio": 0.0})],
)
def test_model_pickled_with_the_former_defaults_refits_the_same(model, former_defaults):
    del model.fit(X, LABELS).set_params(**former_defaults)._column_names
    restored = copy.deepcopy(model)
    assert_allclose(clone(restored).fit(X, LABELS).coef_, model.coef_)


def declare_least_squares(X, y):
    w = sr.Variable(X.shape[1])
    return sr.Problem(sr.Minimize(sr.sum_squares(X @ w - y))), X @ w


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize(
    "model",
    [es.Lasso(), es.LinearSVC(), es.SVR(kernel="linear"), es.UniversumSVC(), es.from_model(declare_least_squares)],
    ids=repr,
)
def test_prediction_on_a_dask_array_rejects_values_that_are_not_finite(model, value, message):
    dask_array = pytest.importorskip("dask.array")
    model.fit(X, LABELS)
    invalid = X.copy()
    invalid[45, 2] = value
    assert_allclose(np.asarray(model.predict(dask_array.from_array(X, chunks=(20, 2)))), model.predict(X))
    with pytest.raises(ValueError, match=message):
        np.asarray(model.predict(dask_array.from_array(invalid, chunks=(20, 2))))
