"""Methods that are invariant to a translation in exact arithmetic must be so in floating point."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sartor import adapt, bounds, stats
from sartor import estimators as es
from sartor.kernels import Gaussian, Linear, Polynomial

pytestmark = pytest.mark.filterwarnings("error::sartor.ConvergenceWarning", "ignore::sartor.adapt.OverlapWarning")

rng = np.random.default_rng(0)
# Multiples of 1 / 1024, to which the offsets add without rounding.
SOURCE, TARGET = np.round(1024 * (rng.normal(size=(2, 60, 4)) + [[[0]], [[0.5]]])) / 1024
OFFSETS = np.array([1e7, 0, -1.7e9, 0])
RESPONSE = SOURCE @ [1, -1, 0.5, 0] + 0.5 * rng.normal(size=60)
LABELS = RESPONSE > 0
CLASSES = np.digitize(RESPONSE, [-1, 1])
MIXED_KERNEL = 0.5 * Linear() + Gaussian()
TIGHT = {"tol": 1e-10}


def compute_scores(model, y, X, X_test, **side_inputs):
    model.fit(X, y, **side_inputs)
    return getattr(model, "decision_function", model.predict)(X_test, **side_inputs)


OPERATIONS = {
    "SVC": lambda a, b: compute_scores(es.SVC(kernel="linear", **TIGHT), CLASSES, a, b),
    "SVC, probabilities": lambda a, b: (
        es.SVC(kernel="linear", probability=True, random_state=0, **TIGHT).fit(a, LABELS).predict_proba(b)
    ),
    "SVC, sum": lambda a, b: compute_scores(es.SVC(kernel=MIXED_KERNEL, **TIGHT), CLASSES, a, b),
    "SVR": lambda a, b: compute_scores(es.SVR(kernel="linear", **TIGHT), RESPONSE, a, b),
    "SVR, degree 1": lambda a, b: compute_scores(es.SVR(kernel=Polynomial(1), **TIGHT), RESPONSE, a, b),
    "UniversumSVC": lambda a, b: es.UniversumSVC(kernel=Linear(), **TIGHT).fit(a, LABELS, b[:9]).decision_function(b),
    "MultipleKernelSVC": lambda a, b: compute_scores(es.MultipleKernelSVC([Linear(), Gaussian()]), LABELS, a, b),
    "InfiniteKernelSVC": lambda a, b: compute_scores(
        es.InfiniteKernelSVC(kernels=[Gaussian(), Linear()]), LABELS, a, b
    ),
    "MarginalPredictorSVC": lambda a, b: compute_scores(
        es.MarginalPredictorSVC(embedding_kernel=Linear(), **TIGHT), LABELS, a, b, tasks=np.arange(60) % 3
    ),
    "dependence_": lambda a, b: (
        es.ConfounderCorrectingSVC(confounder_kernel=Linear()).fit(SOURCE, LABELS, a).dependence_
    ),
    "LMMLasso": lambda a, b: compute_scores(es.LMMLasso(), RESPONSE, a, b),
    "SparsePCA": lambda a, b: es.SparsePCA(2, n_nonzero=2).fit(a).transform(b),
    "mmd": lambda a, b: stats.mmd(a, b, MIXED_KERNEL),
    "linear_mmd_test": lambda a, b: stats.linear_mmd_test(a, b, Linear(), rng=0).statistic,
    "witness": lambda a, b: np.diff(stats.mmd_test(a, b, Linear(), n_resamples=9).witness(b)),
    "hsic": lambda a, b: stats.hsic(a, RESPONSE, 2 * Linear()),
    "KernelCCA": lambda a, b: stats.KernelCCA(1, kernel_x=Linear()).fit(a, RESPONSE).transform(b),
    "bounds.mmd": lambda a, b: bounds.mmd(a, b, kernel=Linear()).value,
    "proxy_a_distance": lambda a, b: bounds.proxy_a_distance(a, b).estimate,
    "ANDA": lambda a, b: adapt.ANDA().fit(a, LABELS, b, lambda indices: TARGET[indices, 0] > 0).predict(b),
    "GFK": lambda a, b: np.abs(adapt.GFK(2).fit(a, b).factor_),
    "landmark_weights": lambda a, b: adapt.landmark_weights(a, LABELS, b, MIXED_KERNEL, **TIGHT),
    "Reweighted": lambda a, b: adapt.Reweighted(es.SVR(gamma=1)).fit(a, RESPONSE, b).weights_,
    "diagnose": lambda a, b: adapt.diagnose(a, b).mmd,
}


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", OPERATIONS)
def test_result_is_invariant_to_column_offsets(name, convert):
    actual = OPERATIONS[name](convert(SOURCE + OFFSETS), convert(TARGET + OFFSETS))
    assert_allclose(actual, OPERATIONS[name](convert(SOURCE), convert(TARGET)), atol=2e-3)


def test_mmd_of_dask_arrays_is_invariant_to_column_offsets():
    dask_array = pytest.importorskip("dask.array")
    actual = stats.mmd(dask_array.from_array(SOURCE + OFFSETS, chunks=25), TARGET + OFFSETS, Linear(), unbiased=False)
    assert actual == pytest.approx(np.sum((SOURCE.mean(axis=0) - TARGET.mean(axis=0)) ** 2))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_svr_is_invariant_to_a_target_offset(kernel):
    expected = compute_scores(es.SVR(kernel=kernel, **TIGHT), RESPONSE, SOURCE, TARGET)
    actual = compute_scores(es.SVR(kernel=kernel, **TIGHT), RESPONSE + 1.7e9, SOURCE, TARGET)
    assert_allclose(actual - 1.7e9, expected, atol=1e-4)


def test_gamma_of_sparse_data_is_invariant_to_a_common_offset():
    actual = es.SVC(**TIGHT).fit(sparse.csr_array(SOURCE + 1e9), LABELS).decision_function(TARGET + 1e9)
    assert_allclose(actual, compute_scores(es.SVC(**TIGHT), LABELS, SOURCE, TARGET), atol=1e-4)


def test_mixed_model_standardises_a_column_whose_offset_dwarfs_its_spread():
    X = np.round(8 * SOURCE) / 8
    actual = es.LMMLasso().fit(3 * X + [5e14, 0, 0, 0], RESPONSE).coef_
    assert_allclose(actual, es.LMMLasso().fit(3 * X, RESPONSE).coef_, atol=5e-3)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_float32_predictions_and_validation_scores_equal_those_in_float64(convert):
    X = (SOURCE + [1e4, 0, 0, 0]).astype(np.float32)
    single, double = (es.RidgeCV(cv=3, **TIGHT).fit(convert(X.astype(dtype)), RESPONSE) for dtype in ("f4", "f8"))
    assert_allclose(single.predict(convert(X)), X.astype(np.float64) @ single.coef_ + single.intercept_, atol=1e-9)
    assert_allclose(single.validation_.scores, double.validation_.scores, atol=1e-6)
