"""Dask arrays in models, estimators and kernel sums, on the local scheduler."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp

import sartor as sr
from sartor import estimators
from sartor.adapt import KMM
from sartor.stats import mmd, mmd_test
from solving.learning import draw_data, lasso_solver, solved

X, Y = draw_data(300, 8)
HEIGHTS = (0, 120, 1, 0, 179)
WEIGHTS = np.arange(300) % 4 / 2


def blocks(array, heights=HEIGHTS):
    return da.from_array(array, (heights, *array.shape[1:]))


FORMS = {
    "aligned": lambda: (blocks(X), blocks(Y)),
    "other chunks": lambda: (da.from_array(X, (70, 3)), blocks(Y)),
    "labels here": lambda: (blocks(X), Y),
    "features here": lambda: (X, blocks(Y)),
    "sparse": lambda: (blocks(X).map_blocks(sp.csr_matrix), blocks(Y)),
    "sparse arrays": lambda: (blocks(X).map_blocks(sp.csr_array), blocks(Y)),
    "many blocks": lambda: (blocks(X, 15), blocks(Y, 15)),
}


@pytest.mark.parametrize("memory", [None, "10kB"])
@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_blocks(form, memory):
    result = lasso_solver().solve(dict(zip("Xy", FORMS[form](), strict=True), lam=5), memory=memory)
    assert result.status == sr.OPTIMAL
    assert result.gap <= 1e-6 * result.value
    assert result.value == pytest.approx(lasso_solver().solve({"X": X, "y": Y, "lam": 5}).value, rel=1e-6)


def test_constants_and_weights_in_blocks():
    def problem(X, y, weights, costs):
        w = sr.Variable(8)
        losses = sr.multiply(weights, sr.abs(X @ w - y))
        return sr.Problem(sr.Maximize(-sr.sum(losses) / weights.sum() - costs @ sr.abs(w) / 100))

    lazy = problem(blocks(X), blocks(Y), blocks(WEIGHTS, 100), da.arange(8))
    assert "5 Dask blocks" in lazy.explain()
    assert lazy.solve() == pytest.approx(problem(X, Y, WEIGHTS, np.arange(8)).solve(), rel=1e-6)


def test_nothing_is_gathered_in_silence():
    w = sr.Variable(8, value=np.ones(8))
    with pytest.raises(ValueError, match="takes several rows together"):
        solved(sr.norm_inf(blocks(X) @ w - Y) + sr.norm2(blocks(X) @ w))
    with pytest.raises(ValueError, match="has other rows"):
        solved(sr.sum_squares(blocks(X) @ w - Y) + sr.norm1(blocks(X)[:200] @ w))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        blocks(X)[blocks(Y) > 0] @ w
    for gathers in (
        lambda: (blocks(X) @ w).value,
        lambda: mmd_test(blocks(X), X),
        lambda: estimators.SVR().fit(blocks(X), Y),
    ):
        with pytest.raises(ValueError, match="would have to gather"):
            gathers()


NAMES = np.array(["a", "b", "c"])[np.digitize(Y, [0, 1])]
ESTIMATORS = {
    "elastic net": (lambda: estimators.ElasticNet(0.05), Y),
    "two targets": (lambda: estimators.Ridge(), np.c_[Y, Y**2]),
    "poisson": (lambda: estimators.PoissonRegressor(), np.abs(Y)),
    "logistic": (lambda: estimators.LogisticRegression(l1_ratio=1, class_weight="balanced"), Y > 0),
    "softmax": (lambda: estimators.LogisticRegression(), NAMES),
    "svm": (lambda: estimators.LinearSVC(C=0.1, class_weight={"a": 2}), NAMES),
    "cross-validated": (lambda: estimators.LassoCV(alphas=2, cv=2), Y),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator(name):
    make, y = ESTIMATORS[name]
    lazy, plain = make().fit(blocks(X), blocks(y), blocks(WEIGHTS)), make().fit(X, y, WEIGHTS)
    assert lazy.coef_ == pytest.approx(plain.coef_, abs=2e-3)
    for method in {"predict", "predict_proba"} & set(dir(lazy)):
        answers, expected = getattr(lazy, method)(blocks(X)), getattr(lazy, method)(X)
        assert isinstance(answers, da.Array)
        assert answers.compute() == pytest.approx(expected)


@pytest.mark.parametrize(("classifier", "y"), [(False, Y), (True, Y > 0), (True, NAMES)])
def test_a_declared_estimator_predicts_lazily(classifier, y):
    def model(X, y, shift=lambda X: 0):
        w = sr.Variable(X.shape[1])
        scores = X @ w + sr.Variable()
        return sr.Problem(sr.Minimize(sr.sum_squares(scores - y))), sr.tanh(scores) * X.shape[0] + shift(X)

    fitted = estimators.from_model(model, classifier=classifier).fit(blocks(X), y)
    for lazy in (blocks(X), da.from_array(X, (70, 3)), blocks(X).map_blocks(sp.csr_array)):
        assert isinstance(fitted.predict(lazy), da.Array)
        assert fitted.predict(lazy).compute() == pytest.approx(fitted.predict(X))
    for shift in (sr.mean, lambda X: np.arange(300), lambda X: sr.cumsum(X[:, 0])):
        with pytest.raises(ValueError, match="must take each row alone"):
            fitted.set_params(shift=shift).fit(X, y).predict(blocks(X))


@pytest.mark.parametrize("unbiased", [True, False])
def test_mmd(unbiased):
    first, second = np.tile(X, (3, 1)) + np.arange(900)[:, None] / 900, 1.2 * X
    expected = mmd(first, second, unbiased=unbiased)
    assert mmd(blocks(first, 400), blocks(second), unbiased=unbiased) == pytest.approx(expected, rel=1e-10)
    assert mmd(first, blocks(second).map_blocks(sp.csr_array), unbiased=unbiased) == pytest.approx(expected, rel=1e-10)


def test_the_target_of_kmm():
    source = 1.2 * X[:80] + 0.2
    lazy, plain = KMM().fit(source, blocks(X)), KMM().fit(source, X)
    assert lazy.weights_ == pytest.approx(plain.weights_, abs=1e-6)
    assert lazy.mmd_after_ == pytest.approx(plain.mmd_after_)
    assert lazy.predict(X[:5]) == pytest.approx(plain.predict(X[:5]), abs=1e-5)
