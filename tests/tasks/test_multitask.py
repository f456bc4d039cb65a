"""The multi-task models, against closed forms, their limits and CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC

from sartor.estimators import MarginalPredictorSVC, MultiTaskFeatureLearning, MultiTaskSVC, VaryingCoefficientGP
from sartor.kernels import Delta, Gaussian, Laplace, Linear

pytestmark = pytest.mark.filterwarnings("error::sartor.ConvergenceWarning")


def related_tasks(rows=90, features=4, count=3):
    rng = np.random.default_rng(0)
    X, tasks = rng.standard_normal((rows, features)), np.arange(rows) % count
    weights = rng.standard_normal(features) + rng.standard_normal((count, features))
    return X, np.sum(X * weights[tasks], axis=1) + 0.5 * rng.standard_normal(rows), tasks


def liblinear(X, y, C):
    """Its intercept is a penalised constant feature too."""
    return LinearSVC(loss="hinge", C=C, tol=1e-9, max_iter=10**6, random_state=0).fit(X, y)


def test_the_shared_weights_are_a_shrunken_mean_of_the_tasks():
    (X, y, tasks), (own, shared) = related_tasks(), (2.0, 0.7)
    model = MultiTaskSVC(C=3 / (2 * own), mu=3 * shared / own, tol=1e-10).fit(X, y > 0, tasks)
    assert_allclose(model.shared_coef_, own / (own + shared) * model.coef_.mean(axis=0), atol=1e-4)


def test_a_large_mu_gives_separate_svms_and_a_small_one_pools_them():
    X, y, tasks = related_tasks()
    apart = MultiTaskSVC(mu=1e8, tol=1e-10).fit(X, y > 0, tasks)
    for task in range(3):
        alone = liblinear(X[tasks == task], y[tasks == task] > 0, 1)
        assert_allclose(apart.coef_[task], alone.coef_, atol=1e-3)
        assert_allclose(apart.intercept_[task], alone.intercept_, atol=1e-3)
    pooled = MultiTaskSVC(C=1e-6, mu=1e-6, tol=1e-10).fit(X, y > 0, tasks)
    assert_allclose(pooled.decision_function(X, tasks), liblinear(X, y > 0, 1).decision_function(X), atol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, sp.csc_matrix])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_kernel_form_equals_the_linear_one_also_on_a_new_task(form, fit_intercept):
    X, y, tasks = related_tasks()
    classes, names, new = (
        np.digitize(y, [-1, 1]),
        np.array(list("abc"))[tasks],
        np.array(list("cazb"))[np.arange(90) % 4],
    )
    models = [MultiTaskSVC(mu=0.3, kernel=k, fit_intercept=fit_intercept, tol=1e-10) for k in (None, Linear())]
    primal, dual = (model.fit(form(X), classes, names) for model in models)
    assert_allclose(primal.decision_function(form(X), new), dual.decision_function(X, new), atol=1e-3)
    assert_allclose(primal.decision_function(X, "z"), X @ primal.shared_coef_.T + primal.shared_intercept_)


def test_feature_learning_of_one_task_is_ridge():
    X, y, _ = related_tasks()
    model, ridge = MultiTaskFeatureLearning(7.0).fit(X, y + 5), Ridge(7.0).fit(X, y + 5)
    assert_allclose(model.predict(X), ridge.predict(X), atol=1e-3)


def test_feature_learning_drops_the_weak_direction():
    model = MultiTaskFeatureLearning(1.0, fit_intercept=False).fit(np.eye(2), np.diag([3.0, 1.0]))
    assert_allclose(model.coef_, np.diag([1.5, 0]), atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_feature_learning_agrees_with_cvxpy(form):
    X, y, tasks = related_tasks()
    W, b = cp.Variable((3, 4)), cp.Variable(3)
    scores = cp.sum(cp.multiply(X, W[tasks]), axis=1) + b[tasks]
    cp.Problem(cp.Minimize(cp.sum_squares(scores - y) + 5 * cp.normNuc(W) ** 2)).solve("CLARABEL")
    model = MultiTaskFeatureLearning(5.0).fit(form(X), y, tasks)
    assert_allclose(model.predict(form(X), tasks), scores.value, atol=2e-3)
    with pytest.raises(ValueError, match="did not see"):
        model.predict(X, tasks + 1)


def test_the_gp_is_the_posterior_over_all_coefficients():
    X, y, _ = related_tasks(rows=20, features=3)
    t = np.linspace(0, 3, 20)[:, None]
    prior = np.kron(rbf_kernel(t, gamma=0.8), np.eye(3))
    design = sp.block_diag(list(X[:, None])).toarray()
    gain = prior @ design.T @ np.linalg.inv(design @ prior @ design.T + 0.3 * np.eye(20))
    model = VaryingCoefficientGP(task_kernel=Gaussian(gamma=0.8), noise_ratio=0.3, fit_intercept=False).fit(X, y, t)
    assert_allclose(model.coefficients(t)[0].ravel(), gain @ y, atol=1e-4)
    mean, std = model.predict(X, t, return_std=True)
    assert_allclose(mean, design @ gain @ y, atol=1e-4)
    assert_allclose(std**2, model.amplitude_ * np.diag(design @ (prior - gain @ design @ prior) @ design.T), rtol=1e-6)
    covariance = model.amplitude_ * (design @ prior @ design.T + 0.3 * np.eye(20))
    assert model.log_marginal_likelihood_ == pytest.approx(multivariate_normal(cov=covariance).logpdf(y))


def test_the_gp_without_tasks_is_bayesian_linear_regression():
    X, y, _ = related_tasks()
    model = VaryingCoefficientGP(noise_ratio=2.0, fit_intercept=False).fit(X, y)
    assert_allclose(model.predict(X), Ridge(2.0, fit_intercept=False).fit(X, y).predict(X), atol=1e-4)


@pytest.mark.parametrize(("offset", "scale"), [(300, 1), (0, 1e3)])
@pytest.mark.filterwarnings("ignore::sartor.ConvergenceWarning")
def test_the_marginal_likelihood_finds_the_noise_beside_a_large_column(offset, scale):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 3))
    y = X @ [1, -1, 0.5] + 0.1 * rng.standard_normal(100)
    model = VaryingCoefficientGP().fit(X * [scale, 1, 1] + [offset, 0, 0], y)
    assert model.score(X * [scale, 1, 1] + [offset, 0, 0], y) > 0.98
    with pytest.raises(ValueError, match="standardise X"):
        model.fit(X * [scale**3, 1, 1] + [offset**3, 0, 0], y)


def test_the_marginal_likelihood_finds_the_noise_and_follows_a_fast_coefficient():
    rng = np.random.default_rng(1)
    X, t = rng.standard_normal((150, 2)), rng.uniform(0, 1000, 150)
    y = X[:, 0] * np.sin(t / 50) + t / 500 + 0.1 * rng.standard_normal(150)
    model, grid = VaryingCoefficientGP().fit(X, y, t), np.linspace(50, 950, 30)
    assert np.sqrt(model.amplitude_ * model.noise_ratio_) == pytest.approx(0.1, rel=0.25)
    coef, intercept = model.coefficients(grid)
    assert_allclose(coef[:, 0], np.sin(grid / 50), atol=0.25)
    assert_allclose(intercept, grid / 500, atol=0.25)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("on_tasks", [Delta(), Laplace(gamma=[0.3, 2]), Gaussian(gamma=0.5) + 2 * Linear()])
def test_each_kernel_sees_only_its_own_columns(form, on_tasks):
    X, y, tasks = related_tasks(features=30)
    t, on_features = np.column_stack([tasks, tasks % 2]), Gaussian(gamma=0.02)
    K = np.asarray(on_features.matrix(X)) * np.asarray(on_tasks.matrix(t))
    model = VaryingCoefficientGP(kernel=on_features, task_kernel=on_tasks, noise_ratio=1, fit_intercept=False)
    assert_allclose(model.fit(form(X), y, t).predict(X, t), K @ np.linalg.solve(K + np.eye(90), y), atol=1e-4)


def shifted_tasks(sizes, seed=0):
    """The boundary of each task passes through its own mean."""
    rng, tasks = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    X = rng.standard_normal((len(tasks), 2))
    return X + np.outer(rng.uniform(-3, 3, len(sizes))[tasks], [1, 0]), X[:, 0] > 0, tasks


def test_the_limits_of_the_task_bandwidth_pool_the_tasks_or_part_them():
    X, y, tasks = shifted_tasks([25] * 3)
    wide, narrow = (MarginalPredictorSVC(kernel=Linear(), task_bandwidth=width, tol=1e-10) for width in (1e5, 1e-5))
    assert_allclose(
        wide.fit(X, y, tasks).decision_function(X, tasks), liblinear(X, y, 1).decision_function(X), atol=1e-3
    )
    scores = narrow.fit(X, y, tasks).decision_function(X, tasks)
    for rows in tasks == np.arange(3)[:, None]:
        assert_allclose(scores[rows], liblinear(X[rows], y[rows], 1).decision_function(X[rows]), atol=1e-3)


def test_the_marginal_predictor_agrees_with_cvxpy_on_unequal_tasks_and_a_new_one():
    X, y, tasks = shifted_tasks([10, 30, 20, 15])
    means = (tasks == np.arange(4)[:, None]) / np.bincount(tasks)[:, None]
    gram = means @ rbf_kernel(X, gamma=0.2) @ means.T
    likeness = np.exp(-(gram.diagonal()[:, None] + gram.diagonal() - 2 * gram) / (2 * 0.4**2))
    values, vectors = np.linalg.eigh(likeness[np.ix_(tasks, tasks)] * (rbf_kernel(X, gamma=0.5) + 1))
    w, old = cp.Variable(75), tasks < 3
    scores = vectors * np.sqrt(values.clip(0)) @ w
    loss = means[:3, old].sum(axis=0) @ cp.pos(1 - cp.multiply(2 * y[old] - 1, scores[old])) / 3
    cp.Problem(cp.Minimize(2 * 60 * loss + cp.sum_squares(w) / 2)).solve("CLARABEL")
    kernels = {"kernel": Gaussian(gamma=0.5), "embedding_kernel": Gaussian(gamma=0.2)}
    model = MarginalPredictorSVC(C=2, task_bandwidth=0.4, tol=1e-10, **kernels).fit(X[old], y[old], tasks[old])
    assert_allclose(model.decision_function(X, tasks), scores.value, atol=1e-3)


def test_the_marginal_predictor_follows_a_shift_that_pooling_cannot():
    train, (X, y, tasks) = shifted_tasks([30] * 15), shifted_tasks([50] * 6, seed=1)
    assert MarginalPredictorSVC(C=10).fit(*train).score(X, y, tasks=tasks) > 0.88
    assert MarginalPredictorSVC(C=10).fit(*train[:2]).score(X, y) < 0.8
