import pickle
import tracemalloc
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn import decomposition
from sklearn.utils.estimator_checks import check_estimator

from sartor.estimators import SparsePCA

pytestmark = pytest.mark.filterwarnings("error::sartor.ConvergenceWarning")

PITPROPS = Path(__file__).resolve().parents[3] / "shared/data/spca/pitprops.npz"
FORMS = [{"alpha": 0.5}, {"alpha": 2, "method": "zou", "tol": 1e-6}, {"n_nonzero": 4}]


def planted(n, d, seed=0):
    """Three factors on four features each, with zeros in most places."""
    rng = np.random.default_rng(seed)
    X = 0.3 * rng.standard_normal((n, d)) * (rng.random((n, d)) < 0.3)
    X[:, :12] += np.repeat(rng.standard_normal((n, 3)) * [3, 2, 1.2] + 1, 4, axis=1)
    return X


def best_variance(S, nonzeros):
    return max(np.linalg.eigvalsh(S[np.ix_(kept, kept)])[-1] for kept in combinations(range(len(S)), nonzeros))


@pytest.mark.skipif(not PITPROPS.exists(), reason="needs the pitprops data")
def test_pitprops():
    data = np.load(PITPROPS)
    zou = SparsePCA(6, alpha=[0.06, 0.16, 0.1, 0.5, 0.5, 0.5], method="zou").fit_covariance(data["X"])
    published = data["spca_loadings"].T
    assert ((zou.components_ != 0) == (published != 0)).all()
    # The authors stop once no loading changes by 0.001, which leaves them up to 0.007 from the limit.
    signs = np.sign((zou.components_ * published).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(signs * zou.components_, published, atol=0.007)
    assert round(100 * zou.explained_variance_ratio_.sum(), 1) == 75.8
    six = SparsePCA(1, n_nonzero=6).fit_covariance(data["X"])
    assert six.explained_variance_[0] == pytest.approx(3.77096, abs=5e-6)
    assert np.flatnonzero(six.components_).tolist() == [0, 1, 6, 7, 8, 9]


@pytest.mark.parametrize("shape", [(60, 15), (20, 40)])
def test_the_default_is_scikit_learns_model(shape):
    X = planted(*shape)
    ours, theirs = SparsePCA(3).fit(X), decomposition.SparsePCA(3, method="cd", tol=1e-12, random_state=0).fit(X)
    assert ours.result_.value == pytest.approx(theirs.error_[-1], rel=1e-7)
    signs = np.sign((ours.components_ * theirs.components_).sum(axis=1))
    np.testing.assert_allclose(ours.components_, signs[:, None] * theirs.components_, atol=1e-3)
    np.testing.assert_allclose(ours.transform(X), signs * theirs.transform(X), atol=0.02)


@pytest.mark.parametrize("form", [{"alpha": 0}, {"alpha": 0, "method": "zou"}, {"n_nonzero": 99}])
def test_no_sparsity_is_plain_pca(form):
    X = planted(40, 15)
    plain = decomposition.PCA(3).fit(X)
    np.testing.assert_allclose(SparsePCA(3, **form).fit(X).explained_variance_, plain.explained_variance_, rtol=1e-6)


def test_a_large_penalty_leaves_nothing():
    X = planted(40, 15)
    model = SparsePCA(2, alpha=1.001 * np.linalg.norm(X - X.mean(axis=0), axis=0).max()).fit(X)
    assert not model.components_.any()
    assert not model.explained_variance_.any()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(60, 15), (20, 40)])
def test_dense_sparse_and_covariance_agree(form, shape):
    X = planted(*shape)
    dense = SparsePCA(3, **form).fit(X)
    centred = X - X.mean(axis=0)
    for other in (
        SparsePCA(3, **form).fit(sparse.csr_array(X)),
        SparsePCA(3, **form).fit_covariance(centred.T @ centred),
    ):
        np.testing.assert_allclose(other.components_, dense.components_, atol=2e-3)
    adjusted = np.diag(np.linalg.qr(centred @ dense.components_.T, mode="r")) ** 2
    np.testing.assert_allclose(dense.explained_variance_ratio_, adjusted / (centred**2).sum())
    np.testing.assert_allclose(pickle.loads(pickle.dumps(dense)).transform(sparse.csc_array(X)), dense.transform(X))


@pytest.mark.parametrize("seed", range(6))
def test_the_bound_holds_and_the_search_meets_an_exhaustive_one(seed):
    rng = np.random.default_rng(seed)
    X, nonzeros = rng.standard_normal((6 + 3 * seed, 10)) * rng.uniform(0.8, 1.2, 10), 1 + seed % 4
    model, S = SparsePCA(2, n_nonzero=nonzeros).fit(sparse.csr_array(X) if seed % 2 else X), np.cov(X.T)
    for axis, variance, bound in zip(model.components_, model.captured_variance_, model.variance_bound_, strict=True):
        assert variance == pytest.approx(best_variance(S, nonzeros))
        assert best_variance(S, nonzeros) <= bound <= np.linalg.eigvalsh(S)[-1] * (1 + 1e-9)
        S = S - np.outer(S @ axis, S @ axis) / (axis @ S @ axis)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("row_count", [15, 120])
def test_each_component_finds_another_factor(row_count, convert):
    """The first factor has more columns than one component can use."""
    rng = np.random.default_rng(0)
    factors = np.linalg.qr(np.c_[np.ones(row_count), rng.standard_normal((row_count, 3))])[0][:, 1:] * [3, 2, 1]
    factor_of_column = np.repeat(np.arange(3), [12, 8, 4])
    X = factors[:, factor_of_column] + 0.003 * rng.standard_normal((row_count, 24))
    model = SparsePCA(3, n_nonzero=4).fit(convert(X))
    assert [set(factor_of_column[row != 0]) for row in model.components_] == [{0}, {1}, {2}]
    np.testing.assert_allclose(model.explained_variance_, model.captured_variance_)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_components_beyond_the_rank_are_zero(convert):
    model = SparsePCA(4, n_nonzero=2).fit(convert(np.random.default_rng(0).standard_normal((3, 6))))
    assert model.components_.any(axis=1).tolist() == [True, True, False, False]


def test_large_column_leaves_the_other_components_accurate():
    X = np.c_[planted(60, 12), np.random.default_rng(1).standard_normal(60)][:, [0, 1, 2, 12, *range(3, 12)]]
    expected, actual = (
        SparsePCA(3, n_nonzero=[1, 4, 4]).fit(X * np.where(np.arange(13) == 3, scale, 1)) for scale in (100, 1e10)
    )
    np.testing.assert_allclose(actual.components_, expected.components_, atol=1e-4)


@pytest.mark.parametrize("form", FORMS)
def test_wide_data_never_becomes_a_square_matrix(form):
    X = sparse.hstack([sparse.csr_array(planted(10, 12)), sparse.csr_array((10, 20_000))]).tocsr()
    tracemalloc.start()
    model = SparsePCA(1, **form | {"tol": 1e-3}).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e7
    assert model.components_[0, :12].any()


@pytest.mark.parametrize("form", [{"alpha": 3}, {"n_nonzero": 4}])
def test_data_too_large_for_a_gram_matrix(form):
    X = sparse.hstack([planted(1600, 12), sparse.random_array((1600, 1600), density=1e-3, rng=0)]).tocsr()
    model = SparsePCA(2, **form).fit(X)
    assert [np.flatnonzero(np.abs(row) > 0.1).tolist() for row in model.components_] == [[0, 1, 2, 3], [4, 5, 6, 7]]


@pytest.mark.parametrize(
    ("options", "S", "message"),
    [
        ({}, [[1, 2], [0, 1]], "symmetric"),
        ({}, [[1, 2], [2, 1]], "semidefinite"),
        ({"alpha": -1}, np.eye(2), "alpha is -1"),
        ({"method": "power"}, np.eye(2), "method is 'power'"),
        ({"n_nonzero": 0}, np.eye(2), "n_nonzero is 0"),
        ({"n_nonzero": [1, 1, 1]}, np.eye(2), "3 entries"),
        ({"n_components": 3, "method": "zou"}, np.eye(2), "at most n_features=2"),
    ],
)
def test_bad_input(options, S, message):
    with pytest.raises(ValueError, match=message):
        SparsePCA(**options).fit_covariance(S)


@pytest.mark.parametrize("form", [FORMS[0], *(pytest.param(form, marks=pytest.mark.slow) for form in FORMS[1:])])
def test_scikit_learns_checks(form):
    check_estimator(SparsePCA(2, **form), on_skip=None)
