"""Where the objective is scikit-learn's, so are the fitted attributes."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import kernel_ridge, linear_model, svm
from sklearn.datasets import load_iris

from sartor import estimators as es

rng = np.random.default_rng(0)
X = rng.standard_normal((90, 6)) * (rng.random((90, 6)) < 0.7) + [0, 0, 0, 0, 0, 2]
REAL = X[:, :3] @ [2, -1, 0.5] + 3 + rng.standard_t(3, 90)
TARGETS = {
    "real": REAL,
    "several": np.c_[REAL, X[:, 0] - REAL, rng.standard_normal(90)],
    "column": REAL[:, None],
    "count": rng.poisson(np.exp(REAL / 5)).astype(float),
    "two": np.where(REAL > 3.5, "yes", "no"),
    "four": np.array(["d", "a", "c", "b"])[np.digitize(REAL, [1.5, 3, 5])],
}
WEIGHTS = rng.uniform(0.2, 3, 90)
LINEAR, KERNEL = ("coef_", "intercept_"), ("dual_coef_", "intercept_", "support_", "n_support_", "support_vectors_")
TIGHT = {"tol": 1e-10, "max_iter": 100_000}
NO_INTERCEPT = {"fit_intercept": False}  # LIBLINEAR penalises it

# The name, the target, the arguments of both, those of scikit-learn's alone, and the attributes to compare.
CASES = [
    ("Ridge", "real", {"alpha": 3}, {}, LINEAR),
    ("Ridge", "column", {}, {}, LINEAR),
    ("Ridge", "several", {"alpha": np.array([1, 10, 100])}, {}, LINEAR),
    ("Ridge", "real", {"positive": True}, TIGHT, LINEAR),
    ("Lasso", "real", {"alpha": 0.1}, TIGHT, LINEAR),
    ("Lasso", "several", {"alpha": 0.1, "positive": True}, TIGHT, LINEAR),
    ("ElasticNet", "real", {"alpha": 0.2, "l1_ratio": 0.3, **NO_INTERCEPT}, TIGHT, LINEAR),
    ("MultiTaskLasso", "several", {"alpha": 0.3}, TIGHT, LINEAR),
    ("HuberRegressor", "real", {"alpha": 2.0}, TIGHT, (*LINEAR, "scale_", "outliers_")),
    ("PoissonRegressor", "count", {"alpha": 0.1}, TIGHT, LINEAR),
    ("QuantileRegressor", "real", {"alpha": 0.02, "quantile": 0.73}, {}, LINEAR),
    ("LinearSVR", "real", {"epsilon": 0.3, **NO_INTERCEPT}, TIGHT, ("coef_",)),
    ("LinearSVR", "real", {"loss": "squared_epsilon_insensitive", "epsilon": 0.3, **NO_INTERCEPT}, TIGHT, ("coef_",)),
    ("LogisticRegression", "two", {"C": 0.5, "class_weight": "balanced"}, TIGHT, (*LINEAR, "classes_")),
    ("LogisticRegression", "two", {"C": np.inf}, TIGHT, LINEAR),
    ("LogisticRegression", "two", {"alpha": 0}, TIGHT, LINEAR),
    ("LogisticRegression", "two", {"alpha": 4, "l1_ratio": 1}, TIGHT, LINEAR),
    ("PoissonRegressor", "count", {"alpha": 0.1, "l1_ratio": 0.7}, TIGHT, LINEAR),
    ("LogisticRegressionCV", "two", {"alphas": [30, 2, 0.1], "cv": 3}, TIGHT, ("alpha_", "alphas_", "scores_")),
    ("LogisticRegression", "four", {"class_weight": {"a": 3}}, TIGHT, LINEAR),
    ("LogisticRegression", "four", {"l1_ratio": 0.6, "C": 0.3}, {**TIGHT, "solver": "saga"}, LINEAR),
    ("LinearSVC", "two", {"loss": "hinge", "class_weight": {"no": 2}, **NO_INTERCEPT}, TIGHT, ("coef_",)),
    ("LinearSVC", "four", {"class_weight": {"a": 3}, **NO_INTERCEPT}, TIGHT, ("coef_",)),
    ("LinearSVC", "two", {"penalty": "l1", "C": 0.1, **NO_INTERCEPT}, TIGHT, ("coef_",)),
    ("KernelRidge", "several", {"kernel": "rbf", "alpha": np.array([0.1, 1, 3])}, {}, ("dual_coef_",)),
    ("KernelRidge", "real", {"kernel": "poly", "degree": 2}, {}, ("dual_coef_",)),
    ("KernelRidge", "real", {"kernel": "cosine"}, {}, ("dual_coef_",)),
    ("SVC", "two", {"C": 3}, {"tol": 1e-9}, KERNEL),
    ("SVC", "two", {"C": 1e-3}, {"tol": 1e-9}, ("intercept_",)),
    ("SVC", "four", {"class_weight": {"a": 3}}, {"tol": 1e-9}, KERNEL),
    ("SVC", "four", {"kernel": "linear", "decision_function_shape": "ovo"}, {"tol": 1e-9}, LINEAR),
    ("SVC", "four", {"kernel": "poly", "coef0": 1, "break_ties": True}, {"tol": 1e-9}, KERNEL),
    ("SVR", "real", {"C": 2, "epsilon": 0.4, "gamma": "auto"}, {"tol": 1e-9}, KERNEL),
    ("OneClassSVM", "real", {"nu": 0.3}, {"tol": 1e-9}, (*KERNEL, "offset_")),
    ("RidgeCV", "real", {"alphas": [10, 0.1, 1], "store_cv_results": True}, {}, ("alpha_", "cv_results_", *LINEAR)),
    ("RidgeCV", "several", {"alphas": [0.1, 9, 99], "alpha_per_target": True}, {}, ("alpha_", "best_score_")),
    ("RidgeCV", "real", {"scoring": "neg_mean_absolute_error", **NO_INTERCEPT}, {}, ("alpha_", "best_score_")),
    ("RidgeCV", "several", {"cv": 3}, {}, ("alpha_", "best_score_", *LINEAR)),
    ("LassoCV", "real", {"alphas": 20}, TIGHT, ("alpha_", "alphas_", "mse_path_", *LINEAR)),
    ("ElasticNetCV", "real", {"alphas": 9, "l1_ratio": [0.2, 1]}, TIGHT, ("l1_ratio_", "alphas_", "mse_path_")),
    *(
        (
            "LogisticRegressionCV",
            target,
            {"Cs": [0.01, 0.3, 9], "cv": 3, "scoring": scoring, "l1_ratios": [0], "use_legacy_attributes": legacy},
            TIGHT,
            ("C_", "Cs_", "scores_", "coefs_paths_", *LINEAR),
        )
        for target, scoring, legacy in (("two", "neg_log_loss", True), ("four", None, False))
    ),
]


def fitted_peer(name, y, arguments, weights=None, features=X):
    kind = next(getattr(module, name) for module in (linear_model, svm, kernel_ridge) if hasattr(module, name))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return kind(**arguments).fit(features, y, **({} if weights is None else {"sample_weight": weights}))


def assert_close(ours, theirs, tolerance=2e-4):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        ours, theirs = list(ours.values()), list(theirs.values())
    ours, theirs = (one.toarray() if sp.issparse(one) else np.asarray(one) for one in (ours, theirs))
    assert ours.shape == theirs.shape
    if theirs.dtype.kind == "f":
        assert np.abs(ours - theirs).max() <= tolerance * max(np.abs(theirs).max(), 0.1)
    else:
        assert np.array_equal(ours, theirs)


@pytest.mark.filterwarnings("error", "ignore:Cs?_ was deprecated:FutureWarning")
@pytest.mark.parametrize("weighted", [False, True], ids=["dense", "sparse and weighted"])
@pytest.mark.parametrize(("name", "target", "both", "peers_own", "attributes"), CASES, ids=[c[0] for c in CASES])
def test_the_fit_is_scikit_learns(name, target, both, peers_own, attributes, weighted):
    y, weights = TARGETS[target], WEIGHTS if weighted else None
    theirs = fitted_peer(name, y, both | peers_own, weights)
    ours = getattr(es, name)(**both, tol=1e-11).fit(sp.csr_array(X) if weighted else X, y, sample_weight=weights)
    for attribute in attributes:
        assert_close(getattr(ours, attribute), getattr(theirs, attribute))
    for method in ("predict", "decision_function", "predict_proba", "score_samples"):
        assert hasattr(ours, method) == hasattr(theirs, method)
        if hasattr(theirs, method):
            assert_close(getattr(ours, method)(X[:20] + 0.1), getattr(theirs, method)(X[:20] + 0.1))


@pytest.mark.parametrize("kind", [np.array, sp.csc_array])
@pytest.mark.parametrize("intercept", [True, False])
def test_leaving_one_out_of_wide_data_equals_refitting(kind, intercept):
    wide, y, weights = X.reshape(12, -1) + 5, REAL[:12], WEIGHTS[:12]
    model = es.RidgeCV([1e-3, 10], fit_intercept=intercept, store_cv_results=True).fit(kind(wide), y, weights)
    for row, (place, alpha) in zip((0, 7), enumerate(model.alphas), strict=True):
        rest = np.arange(12) != row
        refit = fitted_peer("Ridge", y[rest], {"alpha": alpha, "fit_intercept": intercept}, weights[rest], wide[rest])
        assert model.cv_results_[row, place] == pytest.approx(weights[row] * (refit.predict(wide)[row] - y[row]) ** 2)


@pytest.mark.parametrize("first_class", [0, 1])
def test_probabilities_are_near_libsvms(first_class):
    points, classes = (part[50 * first_class :] for part in load_iris(return_X_y=True))
    arguments = {"probability": True, "random_state": 0}
    theirs = fitted_peer("SVC", classes, arguments, features=points).predict_proba(points)
    ours = es.SVC(**arguments).fit(points, classes).predict_proba(points)
    assert np.allclose(ours.sum(axis=1), 1)
    assert np.abs(ours - theirs).mean() < 0.02  # the folds differ


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_way_to_give_a_kernel_has_one_answer(dtype):
    y = TARGETS["four"]
    expected = es.SVC(kernel="linear", tol=1e-10).fit(X, y).decision_function(X)
    gram = (X @ X.T).astype(dtype)
    assert_close(es.SVC(kernel="precomputed", tol=1e-10).fit(gram, y).decision_function(gram), expected)
    assert_close(es.SVC(kernel=lambda a, b: a @ b.T, tol=1e-10).fit(X.astype(dtype), y).decision_function(X), expected)


@pytest.mark.parametrize("kind", [np.array, sp.csr_array])
@pytest.mark.parametrize("shape", [(90, 6), (12, 45)])
def test_targets_under_one_ridge_share_a_solve(kind, shape):
    features, y, weights = X.reshape(shape), TARGETS["several"][: shape[0]] * [1, 30, 1], WEIGHTS[: shape[0]]
    ours = es.Ridge(3).fit(kind(features), y, weights)
    assert ours.result_.status == "optimal"
    theirs = fitted_peer("Ridge", y, {"alpha": 3}, weights, features)
    for own, expected in zip(np.c_[ours.coef_, ours.intercept_], np.c_[theirs.coef_, theirs.intercept_], strict=True):
        assert_close(own, expected)
