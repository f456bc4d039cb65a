"""Kernel matrices against scikit-learn and SciPy."""

import _thread
import pickle
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.gaussian_process import kernels as gp
from sklearn.metrics import pairwise

import sartor as sr
from sartor.kernels import Delta, Gaussian, InverseMultiquadric, Laplace, Linear, Matern, Polynomial


def ramp(d):
    return np.linspace(1, 3, d) * np.sqrt(d)


# For a number of features: our kernel, and another library's.
PAIRS = {
    "gaussian": lambda d: (Gaussian(gamma=1 / d), lambda X, Y: pairwise.rbf_kernel(X, Y, 1 / d)),
    "gaussian widths": lambda d: (Gaussian(bandwidth=ramp(d)), gp.RBF(ramp(d))),
    "laplace": lambda d: (Laplace(bandwidth=d), lambda X, Y: pairwise.laplacian_kernel(X, Y, 1 / d)),
    "laplace widths": lambda d: (
        Laplace(gamma=1 / ramp(d)),
        lambda X, Y: np.exp(-cdist(X / ramp(d), Y / ramp(d), "cityblock")),
    ),
    "matern 1/2": lambda d: (Matern(0.5, bandwidth=3), gp.Matern(3, nu=0.5)),
    "matern 3/2": lambda d: (Matern(bandwidth=ramp(d)), gp.Matern(ramp(d), nu=1.5)),
    "matern 5/2": lambda d: (Matern(2.5, gamma=0.25), gp.Matern(2, nu=2.5)),
    "multiquadric": lambda d: (InverseMultiquadric(bandwidth=2), gp.RationalQuadratic(2, 0.5)),
    "inverse power": lambda d: (InverseMultiquadric(gamma=0.25, power=2), gp.RationalQuadratic(1, 2)),
    "polynomial": lambda d: (Polynomial(5), lambda X, Y: pairwise.polynomial_kernel(X, Y, 5)),
    "linear": lambda d: (Linear(), lambda X, Y: X @ Y.T),
    "delta": lambda d: (Delta(), lambda X, Y: 1.0 * (cdist(X, Y) == 0)),
    "algebra": lambda d: (
        np.float64(2) * (Gaussian(bandwidth=3) + Linear() * 0.5) * Matern(bandwidth=4),
        2 * (gp.RBF(3) + 0.5 * gp.DotProduct(0)) * gp.Matern(4),
    ),
}


def draw(rng, n, d):
    return rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.6)


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("d", [3, 40])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_entries(name, d, form):
    rng = np.random.default_rng(d)
    X, Y = draw(rng, 270, d), draw(rng, 45, d)
    Y[:5] = X[:5]
    kernel, reference = PAIRS[name](d)
    assert_allclose(kernel.matrix(form(X), form(Y)), reference(X, Y), rtol=1e-11, atol=1e-12)
    gram = np.asarray(kernel.matrix(form(X)))
    assert_allclose(gram, reference(X, X), rtol=1e-11, atol=1e-12)
    assert_array_equal(gram, gram.T)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    name=st.sampled_from(sorted(PAIRS)),
    n=st.sampled_from([1, 2, 33, 256, 257, 800]),
    m=st.sampled_from([None, 1, 31, 300]),
    d=st.integers(1, 30),
    form=st.sampled_from([np.asarray, np.asfortranarray, sparse.csc_array, sparse.coo_matrix]),
    filled=st.sampled_from([0, 0.2, 1]),
)
def test_operations_agree_with_the_array(name, n, m, d, form, filled):
    rng = np.random.default_rng(n + d)
    X = draw(rng, n, d)
    Y = X if m is None else draw(rng, m, d)
    kernel, reference = PAIRS[name](d)
    K, A = kernel.matrix(form(X), None if m is None else Y), reference(X, Y)
    V, U = rng.normal(size=(len(Y), 3)) * (rng.random((len(Y), 1)) < filled), rng.normal(size=(2, n))
    operations = [
        lambda M: M @ V,
        lambda M: M @ V[:, 0],
        lambda M: U @ M,
        lambda M: U[0] @ M,
        lambda M: (0.5 * M).T @ U.T,
        lambda M: M.sum(axis=0),
        lambda M: M.mean(axis=1),
        lambda M: M.mean(),
        lambda M: M.diagonal(),
        lambda M: M[::-3, [0, -1]],
        lambda M: M[-1],
        lambda M: M[[0, -1], [-1, 0]],
        lambda M: np.asarray(pickle.loads(pickle.dumps(M))),
    ]
    for operation in operations:
        assert np.shape(operation(K)) == np.shape(operation(A))
        assert_allclose(operation(K), operation(A), rtol=1e-9, atol=1e-10 * abs(A).max())


@pytest.mark.parametrize("d", [1, 50])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("widths", [False, True])
def test_points_near_1e9_give_the_matrix_that_they_give_near_zero(d, form, widths):
    near = np.random.default_rng(0).integers(2, size=(40, d)).astype(float)
    gamma = np.linspace(0.3, 0.7, d) / d if widths else 1 / d
    expected = np.exp(-cdist(near * np.sqrt(gamma), near * np.sqrt(gamma), "sqeuclidean"))
    kernel = Gaussian(gamma=gamma)
    assert_allclose(kernel.matrix(form(near + 1e9)), expected, rtol=1e-12)
    # No one centre serves two clusters.
    both = kernel.matrix(form(np.vstack([near, near + 1e9])))
    assert_allclose(both, np.kron(np.eye(2), expected), rtol=1e-12)


def test_the_default_bandwidth_is_the_median_distance_between_distinct_points():
    X, Y = np.random.default_rng(0).normal(size=(2, 30, 4))
    assert Gaussian().fitted(X, Y).bandwidth == pytest.approx(np.median(pdist(np.vstack([X, Y]))))
    assert Laplace().matrix(sparse.csr_array(X)).kernel.bandwidth == pytest.approx(np.median(pdist(X, "cityblock")))
    assert Matern().fitted([0, 0, 0, 0, 0, 7]).bandwidth == 7
    assert_array_equal(Gaussian().matrix(np.ones((3, 2))), np.ones((3, 3)))


@pytest.mark.parametrize("kernel", [Gaussian(), 2 * Laplace() + Linear(), Matern() * Gaussian()], ids=repr)
def test_training_and_test_matrices_share_an_open_bandwidth(kernel):
    X = np.random.default_rng(0).normal(size=(30, 4))
    X_test = np.vstack([X[:5], 10 * X])
    assert_allclose(kernel.matrix(X_test, X)[:5], kernel.matrix(X)[:5])


def test_which_kernels_are_characteristic():
    yes = [Gaussian(), Laplace(), Matern(), InverseMultiquadric(), Delta(), Linear() + Laplace(), 2 * Matern()]
    no = [Linear(), Polynomial(), Linear() + Polynomial(), Gaussian() * Linear()]
    assert all(kernel.characteristic for kernel in [*yes, Gaussian() * Laplace()])
    assert not any(kernel.characteristic for kernel in no)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Gaussian(gamma=0), "gamma is 0"),
        (lambda: Gaussian(gamma=1, bandwidth=1), "not both"),
        (lambda: Laplace(bandwidth=[1, np.nan]), "an entry of bandwidth is nan"),
        (lambda: Gaussian(bandwidth=1e-200).matrix([1, 2]), "out of range"),
        (lambda: Gaussian(gamma=[1, 2]).matrix(np.eye(3)), "2 entries, but the points have 3"),
        (lambda: Matern(nu=1), "0.5, 1.5 or 2.5"),
        (lambda: Polynomial(2.5), "positive integer"),
        (lambda: Polynomial(coef0=-1), "coef0 is -1"),
        (lambda: -1 * Linear(), "factor is -1"),
        (lambda: Linear().matrix([[1, np.nan]]), "X contains NaN"),
        (lambda: Linear().matrix(np.eye(2), sparse.csr_array([[np.inf, 0]])), "Y contains infinity"),
        (lambda: Linear().matrix(np.eye(2), np.eye(3)), "X has 2 features, but Y has 3"),
        (lambda: Linear().matrix(np.empty((0, 2))), "at least one point"),
        (lambda: Linear().matrix(["a", "b"]), "real numbers"),
        (lambda: Polynomial(40).matrix([1e10]), "overflows"),
        (lambda: Linear().matrix(np.eye(2)) @ np.ones(3), r"shapes \(2, 2\) and \(3,\)"),
        (lambda: Linear().matrix(np.eye(2)).sum(axis=2), "axis is 2"),
    ],
)
def test_bad_input_is_named(action, message):
    with pytest.raises(ValueError, match=message):
        action()


def test_a_matrix_too_large_to_store_is_refused_and_its_product_can_be_interrupted():
    K = Gaussian(gamma=1).matrix(np.arange(2e6))
    with pytest.raises(MemoryError, match="GB"):
        np.asarray(K)
    vector, timer = np.ones(len(K)), threading.Timer(0.2, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        K @ vector


def test_bounds_take_real_kernels():
    from sklearn.svm import SVC

    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(300, 2)), rng.normal(size=(50, 2)) + 1
    kernel, gram = Gaussian(gamma=0.5), lambda A, B: pairwise.rbf_kernel(A, B, 0.5)
    squared = gram(X, X).mean() - 2 * gram(X, Y).mean() + gram(Y, Y).mean()
    assert sr.bounds.mmd(X, Y, kernel=kernel).value == pytest.approx(np.sqrt(squared))

    balls = sr.bounds.KernelBall(Y, kernel=kernel, radius=2), sr.bounds.KernelBall(kernel=gram(Y, Y), radius=2)
    lazy, stored = (sr.bounds.rademacher(ball, n_draws=200).value for ball in balls)
    assert lazy == pytest.approx(stored)

    labels = np.sign(X[:, 0])
    svm = SVC(gamma=0.5).fit(X, labels)
    fields = ("classes_", "dual_coef_", "support_vectors_", "support_", "intercept_", "decision_function")
    ours = type("Machine", (), {"kernel": kernel, **{name: getattr(svm, name) for name in fields}})
    found, expected = (sr.bounds.certify(model, X, labels, regime="iid").value for model in (ours, svm))
    assert found == pytest.approx(expected)
