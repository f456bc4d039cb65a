"""Properties of the state of every class that has a `fit`: failed refits, and what a pickle holds."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier

from sartor import adapt, stats
from sartor import estimators as es
from sartor.kernels import Gaussian, Linear

pytestmark = pytest.mark.filterwarnings("ignore::sartor.adapt.OverlapWarning")

CLASSES = {
    name: value
    for module, names in ((es, es.__all__), (adapt, adapt.__all__), (stats, ["BAHSIC", "KernelCCA", "KernelICA"]))
    for name in names
    if hasattr(value := getattr(module, name), "fit")
}
ARGUMENTS = {
    "ElasticNetCV": {"alphas": 3},
    "InfiniteKernelSVC": {"search_tol": 0.3, "n_starts": 1},
    "KernelICA": {"n_init": 1, "tol": 0.1},
    "Landmarks": {"C": 64},
    "LassoCV": {"alphas": 3},
    "LatentDomains": {"n_domains": 2, "n_init": 1},
    "Reweighted": {"estimator": es.Ridge()},
}


def make_model(name):
    return clone(CLASSES[name](**ARGUMENTS.get(name, {})))


def make_fit_arguments(model, seed=0, row_count=40, feature_count=4):
    name = type(model).__name__
    X, X_target = np.random.default_rng(seed).normal(size=(2, row_count, feature_count))
    labels = seed + (X[:, 0] > 0)
    y = labels if is_classifier(model) or name == "LatentDomains" else np.exp(X[:, 0] + X_target[:, 0])
    special_cases = {
        "ANDA": (X, y, X_target, lambda indices: labels[indices]),
        "Landmarks": (X, y, X_target),
        "MaxMarginTransform": (X, y, X_target, y),
        "MultiTaskLasso": (X, np.c_[y, y**2]),
        "Reweighted": (X, y, X_target),
    }
    return special_cases.get(name, (X, y))


def fit_model(model, **options):
    if type(model).__name__ == "GFK" or not hasattr(model, "__sklearn_tags__"):
        X = make_fit_arguments(es.Ridge(), **options)[0]
        return model.fit(X, X[::-1] * 0.9 + 0.1)
    return model.fit(*make_fit_arguments(model, **options))


@pytest.mark.parametrize("name", CLASSES)
def test_interrupted_refit_leaves_every_attribute_unchanged(name, monkeypatch):
    model = fit_model(make_model(name))
    attributes = dict(vars(model))
    expected = pickle.dumps(model)
    assigned = []

    def assign_then_interrupt(self, key, value):
        object.__setattr__(self, key, value)
        assigned.append(key)
        if len(assigned) == interrupt_index:
            raise KeyboardInterrupt

    monkeypatch.setattr(type(model), "__setattr__", assign_then_interrupt)
    interrupt_index = 0
    fit_model(pickle.loads(expected), seed=1, feature_count=5)
    interrupt_index = len(assigned)
    assigned.clear()
    with pytest.raises(KeyboardInterrupt):
        fit_model(model, seed=1, feature_count=5)
    assert vars(model).keys() == attributes.keys()
    assert all(vars(model)[key] is value for key, value in attributes.items())
    assert pickle.dumps(model) == expected


def test_refit_on_invalid_data_keeps_the_predictions_and_a_first_fit_leaves_no_attribute():
    X, y = make_fit_arguments(es.LinearSVC())
    model = es.LinearSVC()
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X * np.nan, y)
    assert vars(model) == vars(es.LinearSVC())
    expected = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X[:, :2] * np.nan, y + 5)
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize("model_class", [es.MultiTaskSVC, es.UniversumSVC])
def test_refit_with_another_kernel_keeps_no_attribute_of_the_first(model_class):
    model = fit_model(model_class())
    assert not hasattr(fit_model(model.set_params(kernel=Gaussian())), "coef_")
    assert not hasattr(fit_model(model.set_params(kernel=None)), "support_vectors_")


# The manual lists these. The classes with `support_vectors_` are checked below.
CLASSES_THAT_NEED_ROWS = {
    *("KernelRidge", "VaryingCoefficientGP", "SparseCorrelatedProbit", "KernelCCA"),
    *("ANDA", "KLIEP", "KMM", "Landmarks", "Reweighted", "RuLSIF", "ULSIF"),
}


@pytest.mark.parametrize("name", sorted(CLASSES.keys() - CLASSES_THAT_NEED_ROWS))
def test_pickle_holds_no_training_row_but_support_vectors(name):
    model = fit_model(make_model(name))
    serialized = pickle.dumps(model)
    X = make_fit_arguments(es.Ridge())[0]
    stored_rows = {index for index, row in enumerate(X) if row[1].tobytes() in serialized}
    assert stored_rows == set(model.support_ if hasattr(model, "support_vectors_") else ())


@pytest.mark.parametrize(
    "model",
    [
        es.SparsePCA(2),
        es.SparsePCA(2, n_nonzero=3),
        es.LMMLasso(),
        es.Ridge(warm_start=True),
        es.QuantileRegressor(alpha=0.01),
        stats.KernelCCA(kernel_x=Linear(), rank=3),
    ],
    ids=repr,
)
def test_pickle_does_not_grow_with_the_row_count(model):
    """The data is wide, so that no reduction to a Gram matrix hides a value for each row."""
    sizes = [len(pickle.dumps(fit_model(model, row_count=count, feature_count=70))) for count in (20, 60)]
    assert sizes[1] - sizes[0] < 40


def test_pickled_sparse_pca_keeps_its_loadings_and_drops_its_scores():
    model = fit_model(es.SparsePCA(2), row_count=5, feature_count=9)
    restored = pickle.loads(pickle.dumps(model))
    assert model.result_["U"].shape == (5, 2)
    assert_array_equal(restored.result_["V"], model.result_["V"])
    with pytest.raises(KeyError):
        restored.result_["U"]


def test_pickled_path_holds_no_residuals():
    paths = [es.fit_path(es.Lasso(), *make_fit_arguments(es.Lasso(), row_count=count), 3) for count in (20, 200)]
    assert len(pickle.dumps(paths[1])) - len(pickle.dumps(paths[0])) < 180


def test_kmm_without_a_ridge_keeps_no_sample():
    X = make_fit_arguments(es.Ridge())[0]
    assert X[0, 1].tobytes() not in pickle.dumps(fit_model(adapt.KMM(ridge=0)))
