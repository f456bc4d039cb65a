"""The reweighting methods against closed forms, true density ratios and Clarabel."""

import pickle
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

from sartor import bounds
from sartor.adapt import KLIEP, KMM, ULSIF, DiscrepancyWeights, OverlapWarning, RuLSIF
from sartor.kernels import Delta, Gaussian, Linear

pytestmark = pytest.mark.filterwarnings("error")

METHODS = [KMM(), KLIEP(n_centers=30), ULSIF(), RuLSIF(), DiscrepancyWeights(intercept=True)]
every_method = pytest.mark.parametrize("method", METHODS, ids=lambda method: type(method).__name__)


def shifted(m, n, d=2, shift=0.7, seed=0):
    """Two samples, and the true ratio at the source points."""
    rng = np.random.default_rng(seed)
    source, target = rng.normal(size=(m, d)), rng.normal(size=(n, d)) + shift * np.eye(d)[0]
    return source, target, np.exp(shift * source[:, 0] - shift**2 / 2)


def histograms(seed):
    counts, wanted = np.random.default_rng(seed).integers(1, 15, (2, 4))
    source = np.repeat(range(4), counts)
    return source, np.repeat(range(4), wanted), (wanted / wanted.sum() * counts.sum() / counts)[source]


@pytest.mark.parametrize("seed", range(4))
def test_kliep_on_indicators_is_the_ratio_of_the_histograms(seed):
    source, target, ratio = histograms(seed)
    assert_allclose(KLIEP(Delta()).fit(source, target, tol=1e-10).weights_, ratio, rtol=1e-4)


@pytest.mark.parametrize("alpha", [0, 0.1, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_least_squares_on_indicators_is_the_relative_ratio(alpha, seed):
    source, target, ratio = histograms(seed)
    method = RuLSIF(Delta(), ridge=0, alpha=alpha) if alpha else ULSIF(Delta(), ridge=0)
    assert_allclose(method.fit(source, target).weights_, ratio / (alpha * ratio + 1 - alpha), rtol=1e-4)


def test_kliep_reaches_the_constrained_optimum():
    source, target, _ = shifted(150, 80)
    target = target / 2  # Every centre is then near some source points.
    kliep = KLIEP(Gaussian(gamma=0.5), n_centers=20).fit(source, target)
    at_source, at_target = (rbf_kernel(X, kliep.centers_, gamma=0.5) for X in (source, target))
    a = cp.Variable(20, nonneg=True)
    best = cp.Problem(cp.Maximize(cp.mean(cp.log(at_target @ a))), [cp.mean(at_source @ a) == 1]).solve("CLARABEL")
    assert np.log(kliep.predict(target)).mean() == pytest.approx(best, abs=1e-5)
    assert kliep.weights_.mean() == pytest.approx(1)


def test_ulsif_clips_after_the_solve_and_takes_the_best_multiple():
    source, target, _ = shifted(150, 80)
    ulsif = ULSIF(Gaussian(gamma=0.5), ridge=1e-3).fit(source, target, tol=1e-12)
    at_source, at_target = (rbf_kernel(X, ulsif.centers_, gamma=0.5) for X in (source, target))
    exact = np.linalg.solve(at_source.T @ at_source / 150 + 1e-3 * np.eye(80), at_target.mean(axis=0))
    assert exact.min() < 0
    clipped = np.maximum(exact, 0)
    multiple = np.mean(at_target @ clipped) / (np.mean((at_source @ clipped) ** 2) + 1e-3 * clipped @ clipped)
    assert_allclose(ulsif.coef_, multiple * clipped, atol=1e-5)


@every_method
def test_defaults_recover_a_gaussian_ratio(method):
    source, target, ratio = shifted(800, 600)
    weights = clone(method).fit(source, target).weights_
    assert np.abs(weights / weights.mean() - ratio).mean() < 0.5 * np.abs(1 - ratio).mean()


@pytest.mark.parametrize("method", [KMM(), KMM(eps=0), KMM(B=3, eps=1e-4), *METHODS[1:4]], ids=repr)
def test_predicted_weights_extend_the_fitted_ones(method):
    source, target, _ = shifted(300, 200)
    fitted = pickle.loads(pickle.dumps(clone(method).fit(source, target, tol=1e-9)))
    assert_allclose(fitted.predict(source), fitted.weights_, atol=1e-3)
    fresh, _, ratio = shifted(300, 1, seed=1)
    assert np.median(np.abs(fitted.predict(fresh) - ratio)) < 0.3


@every_method
def test_weights_ignore_the_format_and_a_common_unit(method):
    source, target, _ = shifted(80, 60)
    weights = clone(method).fit(source, target).weights_
    assert_allclose(clone(method).fit(sparse.csc_matrix(source), pd.DataFrame(target)).weights_, weights, atol=0.02)
    plain = clone(method).set_params(intercept=False) if hasattr(method, "intercept") else clone(method)
    weights = plain.fit(source, target).weights_
    assert_allclose(plain.fit(1e6 * source, 1e6 * target).weights_, weights, atol=0.02)


@every_method
def test_distant_domains_are_reported(method):
    with pytest.warns(OverlapWarning, match="hardly overlap"):
        weights = clone(method).fit(*shifted(100, 100, shift=12)[:2]).weights_
    assert np.isfinite(weights).all()


@every_method
def test_equal_samples_keep_nearly_equal_weights(method):
    source = shifted(200, 1)[0]
    assert clone(method).fit(source, source[::-1]).effective_sample_size_ > 190
    assert_allclose(clone(method).fit(np.ones((9, 2)), np.ones((7, 2))).effective_sample_size_, 9)


def test_discrepancy_of_two_points_against_one():
    fitted = DiscrepancyWeights().fit([1, 3], [2])
    assert_allclose(fitted.weights_ / 2, [5 / 8, 3 / 8], atol=1e-6)
    assert (fitted.gap_before_, fitted.gap_after_) == pytest.approx((1, 0), abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_least_discrepancy_is_that_of_the_semidefinite_program(seed):
    source, target, _ = shifted(12, 30, d=4, seed=seed)
    q, t = cp.Variable(12, nonneg=True), cp.Variable()
    gap = target.T @ target / 30 - source.T @ cp.diag(q) @ source
    best = cp.Problem(cp.Minimize(t), [gap << t * np.eye(4), gap >> -t * np.eye(4), cp.sum(q) == 1]).solve("CLARABEL")
    fitted = DiscrepancyWeights(ridge=0).fit(source, target)
    assert fitted.gap_after_ == pytest.approx(best, rel=1e-4)
    assert bounds.discrepancy(source, target, radius=0.5, weights=fitted.weights_ / 12).value == pytest.approx(
        best, 1e-4
    )


def test_the_zero_one_discrepancy_is_the_largest_mass_between_source_points():
    fitted = DiscrepancyWeights("zero_one", ridge=0).fit([0, 10, 20, 30], [0, 0, 0, 0, 0, 0, 11, 12, 20, 25])
    assert (fitted.gap_before_, fitted.gap_after_) == pytest.approx((0.35, 0.2), abs=1e-6)


def test_parameters_can_be_read_and_set():
    kmm = clone(KMM(Gaussian(gamma=2), B=5)).set_params(eps=0.1)
    assert kmm.get_params() == {"kernel": Gaussian(gamma=2), "B": 5, "eps": 0.1, "ridge": None}
    with pytest.raises(ValueError, match="no parameter 'gamma'"):
        kmm.set_params(gamma=1)
    with pytest.raises(ValueError, match="not fitted"):
        kmm.predict([1])


def test_kernel_weights_need_no_scikit_learn():
    script = "import sys; from sartor.adapt import KMM, KLIEP, ULSIF; assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("method", "target", "message"),
    [
        (KLIEP(), [1, 2], "X_target must have at least 5 points"),
        (KLIEP(Linear()), [-1], "negative values"),
        (KLIEP(n_centers=0), [1], "n_centers is 0"),
        (ULSIF(n_centers=1), range(9), "at least 2"),
        (ULSIF(ridge=-1), [1], "ridge is -1"),
        (ULSIF(Delta(), ridge=0), [99], "ridge must be positive"),
        (RuLSIF(alpha=1), range(9), "alpha is 1"),
        (DiscrepancyWeights("hinge"), [1], "loss is 'hinge'"),
        (DiscrepancyWeights(), [np.inf], "X_target contains infinity"),
    ],
)
def test_bad_input_is_named(method, target, message):
    with pytest.raises(ValueError, match=message):
        method.fit(range(9), target)


def test_other_columns_and_large_problems_are_refused():
    frame = pd.DataFrame(np.eye(2), columns=["a", "b"])
    with pytest.raises(ValueError, match="lacks 'b' and also has 'c'"):
        KMM().fit(frame, frame.rename(columns={"b": "c"}))
    with pytest.raises(ValueError, match="over the limit"):
        DiscrepancyWeights().fit(np.ones((100, 1000)), np.ones((1, 1000)))
