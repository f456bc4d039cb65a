"""Inputs with names are matched by name: a permutation of one of them changes no result."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sartor import adapt, bounds, kernels, stats
from sartor import estimators as es
from sartor.kernels import Gaussian, Linear

pytestmark = pytest.mark.filterwarnings("ignore::sartor.adapt.OverlapWarning")

NAMES = ["w", "x", "y", "z"]
PERMUTED = ["y", "w", "z", "x"]
SOURCE, TARGET, HELD_OUT = np.random.default_rng(0).normal(size=(3, 40, 4)) * [1, 2, 3, 4] + [0, 1, 2, 3]
RESPONSE = SOURCE @ [1, -1, 0.5, 0.2] + HELD_OUT[:, 0]
LABELS = SOURCE[:, 0] > 0
KERNEL = Gaussian(bandwidth=4.0)


def label_target(indices):
    return TARGET[indices, 0] > 0


# Each takes two data frames, of which only the second is permuted.
OPERATIONS = {
    "matrix": lambda a, b: KERNEL.matrix(a, b),
    "fitted": lambda a, b: Gaussian().fitted(a, b).bandwidth,
    "pivoted_cholesky": lambda a, b: kernels.pivoted_cholesky(KERNEL, a, 5).transform(b),
    "nystrom": lambda a, b: kernels.nystrom(KERNEL, a, 5, random_state=0).transform(b),
    "random_fourier": lambda a, b: kernels.random_fourier(KERNEL, a, 6, random_state=0).transform(b),
    "mmd": stats.mmd,
    "mmd_test": lambda a, b: stats.mmd_test(a, b, n_resamples=9).statistic,
    "witness": lambda a, b: stats.mmd_test(a, HELD_OUT, n_resamples=9).witness(b),
    "linear_mmd_test": lambda a, b: stats.linear_mmd_test(a, b, rng=0).statistic,
    "KernelCCA": lambda a, b: stats.KernelCCA().fit(HELD_OUT, a).transform_y(b),
    "bounds.mmd": lambda a, b: bounds.mmd(a, b, kernel=KERNEL).value,
    "discrepancy": lambda a, b: bounds.discrepancy(a, b, radius=1).value,
    "stump_divergence": lambda a, b: bounds.stump_divergence(a, b).value,
    "proxy_a_distance": lambda a, b: bounds.proxy_a_distance(a, b).estimate,
    "KMM": lambda a, b: adapt.KMM().fit(a, b).predict(b),
    "KMM, unnamed source": lambda a, b: adapt.KMM().fit(HELD_OUT, a).predict(b),
    "KLIEP": lambda a, b: adapt.KLIEP(KERNEL).fit(a, b).predict(b),
    "RuLSIF": lambda a, b: adapt.RuLSIF(KERNEL).fit(a, b).predict(b),
    "DiscriminativeWeights": lambda a, b: adapt.DiscriminativeWeights().fit(a, b).predict(b),
    "DiscrepancyWeights": lambda a, b: adapt.DiscrepancyWeights().fit(a, b).gap_before_,
    "GFK": lambda a, b: adapt.GFK(2).fit(a, b).transform(b),
    "rank_of_domain": lambda a, b: adapt.rank_of_domain(a, b, 2),
    "ANDA": lambda a, b: adapt.ANDA().fit(a, LABELS, b, label_target).predict(b),
    "Landmarks": lambda a, b: adapt.Landmarks(2, estimator=LogisticRegression()).fit(a, LABELS, b).predict(b),
    "MaxMarginTransform": lambda a, b: adapt.MaxMarginTransform().fit(HELD_OUT, LABELS, a, LABELS).transform(b),
    "near_identity": lambda a, b: adapt.MaxMarginTransform(near_identity=True).fit(a, LABELS, b, LABELS).transform(b),
    "Reweighted": lambda a, b: adapt.Reweighted(es.Ridge()).fit(a, RESPONSE, b).predict(b),
    "method_": lambda a, b: adapt.Reweighted(es.Ridge()).fit(a, RESPONSE, HELD_OUT).method_.predict(b),
    "bound": lambda a, b: (
        adapt.Reweighted(es.LinearSVC()).fit(a, LABELS, HELD_OUT).bound(b, LABELS, weight_error=0.1).value
    ),
    "diagnose": lambda a, b: adapt.diagnose(a, b).mmd,
    "LMMLasso": lambda a, b: es.LMMLasso().fit(HELD_OUT, RESPONSE, a).predict(HELD_OUT, b),
    "probit": lambda a, b: es.SparseCorrelatedProbit().fit(HELD_OUT, LABELS, a).decision_function(HELD_OUT, b),
    "tasks": lambda a, b: es.VaryingCoefficientGP().fit(HELD_OUT, RESPONSE, a).predict(HELD_OUT, b),
    "coefficients": lambda a, b: es.VaryingCoefficientGP().fit(HELD_OUT, RESPONSE, a).coefficients(b)[0],
    "universum": lambda a, b: es.UniversumSVC().fit(a, LABELS, b).coef_,
}


def make_frame(values, library="pandas"):
    return pytest.importorskip(library).DataFrame(dict(zip(NAMES, values.T, strict=True)))


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("name", OPERATIONS)
def test_permuted_columns_give_the_result_of_arrays_in_order(name, library):
    actual = OPERATIONS[name](make_frame(SOURCE, library), make_frame(TARGET, library)[PERMUTED])
    assert_allclose(actual, OPERATIONS[name](SOURCE, TARGET), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", OPERATIONS)
def test_different_columns_are_named_in_the_error(name):
    with pytest.raises(ValueError, match="lacks 'x' and also has 'other'"):
        OPERATIONS[name](make_frame(SOURCE), make_frame(TARGET).rename(columns={"x": "other"}))


def test_repeated_names_are_rejected_unless_the_order_is_the_same():
    source = pd.DataFrame(SOURCE, columns=list("aabc"))
    assert stats.mmd(source, pd.DataFrame(TARGET, columns=list("aabc"))) == pytest.approx(stats.mmd(SOURCE, TARGET))
    with pytest.raises(ValueError, match="'a' repeats"):
        stats.mmd(source, pd.DataFrame(TARGET, columns=list("abac")))


def test_default_labels_are_names_beside_integers_only():
    expected = pytest.approx(stats.mmd(SOURCE, TARGET))
    assert stats.mmd(pd.DataFrame(SOURCE), pd.DataFrame(TARGET)[[2, 0, 3, 1]]) == expected
    assert stats.mmd(pd.DataFrame(SOURCE), make_frame(TARGET)) == expected


def test_pipeline_selects_its_own_columns_from_a_wider_target():
    pipeline = make_pipeline(make_column_transformer((StandardScaler(), ["w", "x"])), es.Ridge())
    expected = adapt.Reweighted(pipeline).fit(make_frame(SOURCE), RESPONSE, make_frame(TARGET)).weights_
    target = make_frame(TARGET)[PERMUTED].assign(extra=1.0)
    assert_allclose(adapt.Reweighted(pipeline).fit(make_frame(SOURCE), RESPONSE, target).weights_, expected)


# Each takes a data frame and a value for each of its columns.
PER_FEATURE_OPERATIONS = {
    "penalty_weights": lambda X, v: es.Lasso(penalty_weights=v).fit(X, RESPONSE).coef_,
    "bounds": lambda X, v: es.Ridge(bounds=(-v / 10, v / 10)).fit(X, RESPONSE).coef_,
    "singleton groups": lambda X, v: es.GroupLasso(penalty_weights=v).fit(X, RESPONSE).coef_,
    "path": lambda X, v: es.fit_path(es.Lasso(penalty_weights=v), X, RESPONSE, 3).coefs,
    "cv": lambda X, v: es.LassoCV(penalty_weights=v, alphas=3, scoring="r2").fit(X, RESPONSE).validation_.scores,
    "matrix": lambda X, v: (2 * Gaussian(bandwidth=v) + Linear()).fitted(X).matrix(X),
    "random_fourier": lambda X, v: kernels.random_fourier(Gaussian(gamma=v), X, 4, random_state=0).features,
    "SVR": lambda X, v: es.SVR(kernel=Gaussian(bandwidth=v)).fit(X, RESPONSE).predict(X),
    "MultipleKernelSVC": lambda X, v: es.MultipleKernelSVC([Gaussian(bandwidth=v)]).fit(X, LABELS).intercept_,
    "LMMLasso": lambda X, v: es.LMMLasso(confounder_kernel=Gaussian(bandwidth=v)).fit(X, RESPONSE).predict(X),
    "hsic": lambda X, v: stats.hsic(X, RESPONSE, Gaussian(bandwidth=v)),
    "bounds.mmd": lambda X, v: bounds.mmd(X, TARGET, kernel=Gaussian(bandwidth=v)).value,
    "Reweighted": lambda X, v: (
        adapt.Reweighted(es.Ridge(), adapt.KMM(Gaussian(bandwidth=v))).fit(X, RESPONSE, TARGET).weights_
    ),
}


@pytest.mark.parametrize("name", PER_FEATURE_OPERATIONS)
def test_series_is_matched_to_the_columns_or_rejected(name):
    operation = PER_FEATURE_OPERATIONS[name]
    values = pd.Series([0.5, 2, 4, 9], index=NAMES)
    expected = operation(SOURCE, values.to_numpy())
    assert_allclose(operation(make_frame(SOURCE), values[PERMUTED]), expected, rtol=1e-4, atol=1e-6)
    assert_allclose(operation(make_frame(SOURCE), values.reset_index(drop=True)), expected, rtol=1e-4, atol=1e-6)
    with pytest.raises(ValueError, match="lacks 'w'"):
        operation(make_frame(SOURCE), values[1:])
    with pytest.raises(ValueError, match="no names"):
        operation(SOURCE, values)


def test_group_weights_are_matched_to_the_names_of_the_groups():
    groups = pd.Series({"first": [0, 1], "second": [2, 3]})
    model = es.GroupLasso(groups, 100, penalty_weights=pd.Series({"second": 1, "first": 0})).fit(SOURCE, RESPONSE)
    assert np.flatnonzero(model.coef_).tolist() == [0, 1]


def test_descriptions_and_phantoms_are_matched_by_name():
    descriptions = {False: pd.Series(SOURCE[0], NAMES), True: pd.Series(SOURCE[1], NAMES)[PERMUTED]}
    actual = es.SynthesizedClassifier(descriptions | {2: SOURCE[2]}, phantoms=make_frame(TARGET)[PERMUTED])
    expected = es.SynthesizedClassifier(dict(enumerate(SOURCE[:3])), phantoms=TARGET).fit(SOURCE, LABELS)
    assert_allclose(actual.fit(SOURCE, LABELS).coef_, expected.coef_, atol=1e-6)
