"""The models that correct for confounders, against peers, closed forms and exact orthant probabilities."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import multivariate_normal, norm
from sklearn.linear_model import Lasso
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import sartor as sr
from sartor.estimators import ConfounderCorrectingSVC, LMMLasso, SparseCorrelatedProbit
from sartor.estimators._propagation import propagate
from sartor.kernels import Delta, Gaussian

pytestmark = pytest.mark.filterwarnings("error::sartor.ConvergenceWarning")


def confounded(rows=80):
    """Feature 0 is the group, which shifts y, and feature 1 is a cause."""
    rng = np.random.default_rng(0)
    groups = np.arange(rows) % 4
    X = np.column_stack([groups - 1.5, rng.standard_normal((rows, 5))])
    return X, X[:, 0] + X[:, 1] + 0.5 * rng.standard_normal(rows), groups


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("correction", [0, 300])
def test_the_ccsvm_is_an_svm_on_rescaled_features(correction, form):
    X, y, groups = confounded()
    H = np.eye(80) - 1 / 80
    dependence = np.diag(X.T @ H @ rbf_kernel(groups[:, None], gamma=0.5) @ H @ X) / 79**2
    shrunk = X / np.sqrt(1 + correction * dependence)
    model = ConfounderCorrectingSVC(correction=correction, confounder_kernel=Gaussian(gamma=0.5), tol=1e-10)
    expected = SVC(kernel="linear", tol=1e-9).fit(shrunk, y > 0).decision_function(shrunk)
    assert_allclose(model.fit(form(X), y > 0, groups).decision_function(X), expected, atol=1e-3)


def test_a_feature_that_is_the_confounder_loses_its_weight():
    X, y, groups = confounded()
    weak, strong = (ConfounderCorrectingSVC(correction=size).fit(X, y > 0, groups).coef_[0] for size in (0, 1e4))
    assert weak[0] > 1
    assert abs(strong[0]) < 0.01 * strong[1]


def test_an_identity_kinship_gives_the_lasso_with_a_larger_penalty():
    X, y, _ = confounded()
    model = LMMLasso(0.05, np.eye(80), noise_ratio=2.0, tol=1e-12).fit(X, y, np.arange(80))
    lasso = Lasso(0.05 * 3, tol=1e-12).fit(scale(X), y)
    assert_allclose(X @ model.coef_ + model.intercept_, lasso.predict(scale(X)), atol=1e-5)


def test_the_noise_ratio_is_the_likeliest_and_predictions_add_the_random_effect():
    X, y, groups = confounded()
    model, centred = LMMLasso(0.03).fit(X[:60], y[:60]), y[:60] - y[:60].mean()
    standard = (X - X[:60].mean(axis=0)) / X[:60].std(axis=0)
    K = standard @ standard[:60].T / 6
    best = minimize(
        lambda logs: (
            -multivariate_normal(cov=np.exp(logs[0]) * (K[:60] + np.exp(logs[1]) * np.eye(60))).logpdf(centred)
        ),
        [0, 0],
    )
    assert model.noise_ratio_ == pytest.approx(np.exp(best.x[1]), rel=1e-3)
    assert model.coef_.any()
    fixed = X @ model.coef_ + model.intercept_
    effect = K @ np.linalg.solve(K[:60] + model.noise_ratio_ * np.eye(60), (y - fixed)[:60])
    assert_allclose(model.predict(X), fixed + effect, atol=1e-8)


@pytest.mark.parametrize("estimator", [LMMLasso, SparseCorrelatedProbit])
def test_labels_a_delta_kernel_and_a_matrix_are_one_model(estimator):
    X, y, groups = confounded()
    y, old = y if estimator is LMMLasso else y > 0, groups < 3
    answers = []
    for kernel, given in [(None, np.array(list("abcd"))[groups]), (Delta(), groups), (np.eye(4), groups)]:
        model = estimator(confounder_kernel=kernel, tol=1e-10).fit(X[old], y[old], given[old])
        answers.append(getattr(model, "decision_function", model.predict)(X, given))
    assert_allclose(answers[0], answers[1], atol=1e-4)
    assert_allclose(answers[2], answers[1], atol=1e-4)


def test_a_pickled_lmm_lasso_does_not_hold_the_training_set():
    X, y, _ = confounded(400)
    assert len(pickle.dumps(LMMLasso().fit(X, y))) < X.nbytes / 3


def test_propagation_gives_the_known_probability_of_two_correlated_signs():
    posterior = propagate(np.ones((2, 2)), np.ones(2), np.zeros(2), None, 1e-10)
    assert np.exp(posterior.log_probability) == pytest.approx(0.33273, abs=1e-5)


def test_propagation_is_near_the_exact_probability_and_its_weights_are_its_gradient():
    rng = np.random.default_rng(0)
    K, y, mean = rbf_kernel(rng.standard_normal((5, 2))), np.array([1, -1, 1, 1, -1]), rng.standard_normal(5)
    posterior = propagate(K, y, mean, None, 1e-12)
    exact = multivariate_normal(cov=np.outer(y, y) * (K + np.eye(5)), seed=0).cdf(y * mean)
    assert np.exp(posterior.log_probability) == pytest.approx(exact, rel=0.01)
    moved = [propagate(K, y, mean + step, None, 1e-12).log_probability for step in 1e-6 * np.eye(5)]
    assert_allclose((np.array(moved) - posterior.log_probability) / 1e-6, posterior.weights, atol=1e-5)


def test_propagation_survives_strong_correlation_and_far_tails():
    y, mean = np.where(np.arange(60) % 10, 1, -1), np.r_[40, 40, np.zeros(58)]
    posterior = propagate(np.full((60, 60), 1e3), y, mean, None, 1e-6)
    assert posterior.mismatch <= 1e-6
    assert -2000 < posterior.log_probability < -700


def test_a_diagonal_covariance_gives_l1_probit():
    X, y, _ = confounded()
    design, signs = np.column_stack([scale(X), -scale(X), np.ones(80)]) / 2, np.sign(y)

    def objective(parts):
        return 0.02 * parts[:-1].sum() - norm.logcdf(signs * (design @ parts)).mean()

    best = minimize(objective, np.zeros(13), bounds=[(0, None)] * 12 + [(None, None)], tol=1e-14)
    model = SparseCorrelatedProbit(0.02, 3.0, np.eye(80), tol=1e-10).fit(X, signs, np.arange(80))
    assert_allclose(X @ model.coef_[0] + model.intercept_, 2 * design @ best.x, atol=1e-3)
    assert np.count_nonzero(model.coef_) == np.count_nonzero(best.x[:-1] > 1e-6) < 6
    assert model.log_likelihood_ == pytest.approx(norm.logcdf(signs * (design @ best.x)).sum(), rel=1e-4)


def test_the_correlated_fit_is_stationary_and_predicts_the_conditional_probability():
    X, y, groups = confounded()
    model, signs = SparseCorrelatedProbit(0.02, 2.0, Delta(), tol=1e-10).fit(X[1:], y[1:] > 0, groups[1:]), np.sign(y)
    K, mean = 2.0 * (groups[:, None] == groups), X @ model.coef_[0] + model.intercept_
    old = propagate(K[1:, 1:], signs[1:], mean[1:], None, 1e-10)
    slopes, active = scale(X[1:]).T @ old.weights / 79, model.coef_[0] != 0
    assert_allclose(slopes[active], 0.02 * np.sign(model.coef_[0, active]), atol=1e-5)
    assert np.abs(slopes[~active]).max() < 0.02
    ratio = np.exp(propagate(K, signs, mean, None, 1e-10).log_probability - old.log_probability)
    assert model.predict_proba(X[:1], groups[:1])[0, int(y[0] > 0)] == pytest.approx(ratio, abs=0.003)
    with pytest.warns(sr.ConvergenceWarning, match="1 steps"):
        model.set_params(max_iter=1).fit(X, y > 0, groups)
