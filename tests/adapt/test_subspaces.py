"""The geodesic flow kernel and latent domains."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel

from sartor.adapt import GFK, LatentDomains, rank_of_domain, subspace_disagreement
from sartor.kernels import Gaussian

pytestmark = pytest.mark.filterwarnings("error", "ignore:numpy.isfortran is deprecated")  # inside SciPy's logm


def domains(n, features, seed=0):
    rng = np.random.default_rng(seed)
    mixing = (rng.normal(size=(features, features)) * 0.8 ** np.arange(features)[:, None] for _ in range(2))
    return [rng.normal(size=(n, features)) @ matrix + 3 for matrix in mixing]


@pytest.mark.parametrize(("n", "features", "d"), [(50, 8, 3), (10, 30, 4), (60, 45, 2), (50, 5, 4)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_kernel_is_the_integral_along_the_geodesic(n, features, d, form):
    source, target = domains(n, features)
    first, second = (PCA(d, svd_solver="full").fit(X).components_.T for X in (source, target))
    # The geodesic comes from the logarithm of a product of reflections, with no principal vectors.
    reflections = [np.eye(features) - 2 * P @ P.T for P in (first, second)]
    turn = linalg.logm(reflections[1] @ reflections[0]).real / 2
    nodes, weights = np.polynomial.legendre.leggauss(20)
    path = [linalg.expm((t + 1) / 2 * turn) @ first for t in nodes]
    integral = sum(w / 2 * P @ P.T for w, P in zip(weights, path, strict=True))
    gfk = GFK(d).fit(form(source), form(target))
    G = gfk.factor_ @ gfk.factor_.T
    assert_allclose(G, integral, atol=1e-9)
    assert np.trace(G) == pytest.approx(d)
    overlap = np.sinc(linalg.subspace_angles(first, second) / np.pi)
    expected = np.sort(np.concatenate([1 + overlap, 1 - overlap]) / 2)[::-1][:features]
    assert_allclose(linalg.svdvals(G)[: 2 * d], expected, atol=1e-9)
    assert_allclose(gfk.transform(form(source)) @ gfk.transform(target).T, source @ integral @ target.T, atol=1e-6)


def test_identical_domains_give_the_projector_and_no_disagreement():
    X = domains(40, 8)[0]
    gfk, axes = GFK(3).fit(X, X), PCA(3).fit(X).components_
    assert_allclose(gfk.factor_ @ gfk.factor_.T, axes.T @ axes, atol=1e-12)
    assert_allclose(subspace_disagreement(X, X), np.zeros(4), atol=1e-6)
    assert rank_of_domain(X, X, 3) == pytest.approx(0, abs=1e-12)
    assert GFK().fit(X, X).n_components_ == 4


def test_the_dimension_is_the_first_at_which_the_subspaces_are_orthogonal():
    axes = np.vstack([np.eye(8), -np.eye(8)])
    source, target = axes * [9, 8, 5, 0, 4.9, 1, 0, 0], axes * [9, 8, 0, 5, 4.9, 0, 1, 0]
    assert_allclose(subspace_disagreement(source, target)[:3], [0, 0, 1], atol=1e-6)
    assert GFK().fit(source, target).n_components_ == 3


def test_the_rank_of_a_domain():
    line = np.array([[-1.0], [1.0]])
    assert rank_of_domain(line * [2, 0], line * [0.5**0.5, 0.5**0.5], 1) == pytest.approx(9 * np.pi / 32)
    source, target = domains(50, 8)
    assert rank_of_domain(source, target, 3) == pytest.approx(rank_of_domain(target, source, 3))


def test_a_subspace_that_the_data_do_not_fill_is_refused():
    source, target = domains(5, 8)
    with pytest.raises(ValueError, match="X_source varies in only 4 directions"):
        GFK(6).fit(source, target)
    with pytest.raises(ValueError, match="X_target varies in only 0 directions"):
        GFK().fit(source, np.ones((5, 8)))
    with pytest.raises(ValueError, match="X has 3 features"):
        GFK(2).fit(source, target).transform(np.eye(3))


@pytest.mark.parametrize("seed", range(6))
def test_every_start_finds_two_distant_domains(seed):
    domain, y = np.arange(40) % 2, np.arange(40) // 20
    X = np.random.default_rng(seed).normal(size=(40, 2)) + np.column_stack([8 * domain, 2 * y])
    assert adjusted_rand_score(LatentDomains(2, n_init=1, random_state=seed).fit_predict(X, y), domain) == 1


def test_classes_that_lie_apart_are_not_taken_for_domains():
    domain, y = np.arange(60) % 2, np.arange(60) // 30
    X = np.random.default_rng(0).normal(size=(60, 2)) + np.column_stack([6 * domain, 12 * y])
    found = LatentDomains(2, kernel=Gaussian(gamma=0.01)).fit(X, y)
    assert_allclose(found.masses_[y == 0].sum(axis=0), 0.5, atol=0.00501)
    assert abs(adjusted_rand_score(found.labels_, y)) < 0.05
    difference = found.masses_ @ [1, -1]
    assert found.distinctiveness_ == pytest.approx(difference @ rbf_kernel(X, gamma=0.01) @ difference)


def test_the_number_of_domains_stops_where_the_accuracy_does():
    domain, y = np.arange(90) % 3, np.arange(90) // 45
    X = np.random.default_rng(0).normal(size=(90, 4)) + 9 * np.eye(4)[domain] + 2 * np.outer(y, np.eye(4)[3])
    found = LatentDomains(n_init=2).fit(X, y)
    assert found.n_domains_ == max(found.scores_, key=found.scores_.get) == max(found.scores_) - 1
    assert adjusted_rand_score(LatentDomains(3).fit_predict(X, y), domain) == 1
    with pytest.raises(ValueError, match="50 domains need"):
        LatentDomains(50).fit(X, y)
