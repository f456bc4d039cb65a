"""The specialists. Each gives its ways to solve a problem, as functions from a tolerance to the coefficients."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy import optimize
from sklearn import linear_model, svm

from interfaces import coefficients
from problems import GROUP, LOSSES, QUANTILE, Learning

type Way = Callable[[float], np.ndarray]
NO_LIMIT, ROUNDS = 10**6, 1000


def _estimator(kind: Any, p: Learning, **settings: Any) -> Way:
    return lambda tol: coefficients(p, kind(tol=tol, fit_intercept=False, **settings).fit(p.X, p.y))


def _elastic_net(kind: Any, p: Learning, **settings: Any) -> Way:
    return _estimator(kind, p, alpha=p.l1 + p.l2, l1_ratio=p.l1 / (p.l1 + p.l2), **settings)


def scikit_learn(p: Learning) -> list[Way]:
    narrow, dense = p.X.shape[1] <= min(p.X.shape[0], 1000), not sp.issparse(p.X)
    if p.loss == "kernel":
        machine = partial(svm.SVC, C=p.cost, gamma=p.gamma, cache_size=1000)
        return [lambda tol: coefficients(p, machine(tol=tol).fit(p.X, p.y))]
    if p.penalty == "groups" or p.loss in ("huber", "quantile") or (p.loss, p.penalty) == ("hinge", "l1"):
        return []
    if p.loss == "squared" and p.l1:
        grams = [True] * (narrow and dense) + [False]
        return [_elastic_net(linear_model.ElasticNet, p, max_iter=NO_LIMIT, precompute=gram) for gram in grams]
    if p.loss == "squared":
        ridge = partial(_estimator, linear_model.Ridge, p, alpha=p.l2 * len(p.y), max_iter=NO_LIMIT)
        solvers = ["cholesky"] * dense + ["sparse_cg", "lsqr"]
        return [ridge(solver=solver) for solver in solvers] if p.l2 else [ridge(positive=True)]
    common = {"C": p.cost, "max_iter": NO_LIMIT, "random_state": 0}
    if p.loss in ("logistic", "softmax"):
        logistic = partial(_estimator, linear_model.LogisticRegression, p, l1_ratio=float(p.l1 > 0), **common)
        solvers = (
            ["newton-cd-gram"] * narrow + ["liblinear", "newton-cd"]
            if p.l1
            else ["newton-cholesky"] * narrow + ["newton-cg", "lbfgs"]
        )
        return [logistic(solver=solver) for solver in solvers]
    return [_estimator(svm.LinearSVC, p, penalty=p.penalty, loss=p.loss.replace(" ", "_"), **common)]


def liblinear_options(p: Learning) -> list[str]:
    by_l1, by_l2 = {"logistic": [6], "squared hinge": [5]}, {"logistic": [0, 7], "hinge": [3], "squared hinge": [2, 1]}
    return [f"-q -s {solver} -c {p.cost!r}" for solver in (by_l1 if p.l1 else by_l2).get(p.loss, [])]


def liblinear(p: Learning) -> list[Way]:
    from liblinear.liblinearutil import train

    def solve(options: str, tol: float) -> np.ndarray:
        model = train(p.y, sp.csr_matrix(p.X), f"{options} -e {tol}")
        w = np.ctypeslib.as_array(model.w, (model.nr_feature,)) * model.label[0]
        return np.pad(w, (0, p.X.shape[1] - len(w)))

    return [partial(solve, options) for options in liblinear_options(p)]


def skglm(p: Learning) -> list[Way]:
    import skglm

    def huber(tol: float) -> np.ndarray:
        solver = skglm.solvers.AndersonCD(tol=tol, max_iter=ROUNDS, fit_intercept=False)
        model = skglm.GeneralizedLinearEstimator(skglm.datafits.Huber(1.0), skglm.penalties.L1(p.l1), solver)
        return model.fit(p.X, p.y).coef_

    if p.penalty == "groups":
        return [_estimator(skglm.GroupLasso, p, groups=GROUP, alpha=p.l1, max_iter=ROUNDS)]
    if not p.l1:
        return []
    logistic = _estimator(skglm.SparseLogisticRegression, p, alpha=p.l1, max_iter=ROUNDS)
    squared = _elastic_net(skglm.ElasticNet, p, max_iter=ROUNDS)
    return {"squared": [squared], "logistic": [logistic], "huber": [huber]}.get(p.loss, [])


def celer(p: Learning) -> list[Way]:
    import celer

    if p.penalty == "groups":
        return [_estimator(celer.GroupLasso, p, groups=GROUP, alpha=p.l1, max_iter=ROUNDS)]
    if not p.l1:
        return []
    logistic = _estimator(celer.LogisticRegression, p, C=p.cost, max_iter=ROUNDS)
    return {"squared": [_elastic_net(celer.ElasticNet, p, max_iter=ROUNDS)], "logistic": [logistic]}.get(p.loss, [])


def adelie(p: Learning) -> list[Way]:
    from adelie import glm, grpnet, matrix, solver

    def features() -> Any:
        return matrix.sparse(p.X.tocsc(), n_threads=p.threads) if sp.issparse(p.X) else p.X

    def nonnegative(tol: float) -> np.ndarray:
        limits = np.zeros(p.X.shape[1]), np.full(p.X.shape[1], np.inf)
        return solver.bvls(features(), p.y, *limits, tol=tol, n_threads=p.threads).beta

    def penalised(steps: int, tol: float) -> np.ndarray:
        y, starts = p.y.astype(p.X.dtype), np.arange(0, p.X.shape[1], GROUP if p.penalty == "groups" else 1)
        state = grpnet(
            features(),
            glm.gaussian(y) if p.loss == "squared" else glm.binomial((y + 1) / 2),
            groups=starts,
            penalty=np.ones(len(starts), y.dtype),
            alpha=p.l1 / (p.l1 + p.l2),
            lmda_path=(p.l1 + p.l2) * 2 ** np.arange(steps, dtype=y.dtype)[::-1],
            tol=tol,
            irls_tol=tol,
            n_threads=p.threads,
            intercept=False,
            early_exit=False,
            progress_bar=False,
        )
        return state.betas[-1].toarray().ravel()

    if p.penalty == "nonnegative":
        return [nonnegative]
    # A short path, which lets it screen, can be faster than one solve.
    return [partial(penalised, steps) for steps in (1, 4)] if p.loss in ("squared", "logistic") and p.l1 else []


def rehline(p: Learning) -> list[Way]:
    from rehline import plqERM_Ridge

    def solve(tol: float) -> np.ndarray:
        return plqERM_Ridge(loss=losses[p.loss], C=p.cost, tol=tol, max_iter=NO_LIMIT).fit(p.X, p.y).coef_

    losses = {"hinge": {"name": "svm"}, "quantile": {"name": "QR", "qt": QUANTILE}, "huber": {"name": "huber"}}
    return [solve] if p.loss in losses and not p.l1 and not sp.issparse(p.X) else []


def scipy(p: Learning) -> list[Way]:
    rows, columns = p.X.shape

    def highs(method: str, _: float) -> np.ndarray:
        # The dual has a row for each feature, so it is the smaller linear program. Its multipliers are w.
        shares = np.sort([0 * p.y, p.y], axis=0).T if p.loss == "hinge" else (QUANTILE - 1, QUANTILE)
        features, limits = sp.csr_matrix(p.X).T, np.full(2 * columns, rows * p.l1)
        found = optimize.linprog(-p.y, sp.vstack([features, -features]), limits, bounds=shares, method=method)
        return found.ineqlin.marginals[columns:] - found.ineqlin.marginals[:columns]

    def huber(w: np.ndarray) -> tuple[float, np.ndarray]:
        z = p.X @ w
        return LOSSES["huber"](z, p.y).mean() + p.l2 * w @ w / 2, (z - p.y).clip(-1, 1) @ p.X / rows + p.l2 * w

    def lbfgs(tol: float) -> np.ndarray:
        return optimize.minimize(huber, np.zeros(columns), jac=True, method="L-BFGS-B", tol=tol).x

    if p.loss in ("hinge", "quantile") and p.l1:
        return [partial(highs, method) for method in ("highs-ipm", "highs-ds")]
    if p.penalty == "nonnegative" and not sp.issparse(p.X):
        return [lambda _: optimize.nnls(p.X, p.y)[0]]
    return [lbfgs] if p.loss == "huber" and not p.l1 else []


# Those that are often fastest come first, so that the others can be cut off early.
PEERS = {
    "SciPy": ("scipy", scipy),
    "skglm": ("skglm", skglm),
    "ReHLine": ("rehline", rehline),
    "scikit-learn": ("sklearn", scikit_learn),
    "adelie": ("adelie", adelie),
    "celer": ("celer", celer),
    "LIBLINEAR": ("liblinear", liblinear),
}


def peers_of(p: Learning) -> dict[str, list[Way]]:
    """The installed peers' ways. float32 is converted in the peer's time, and also given as it is where it may be."""

    def converted(ways_for: Callable[[Learning], list[Way]], place: int, tol: float) -> np.ndarray:
        return ways_for(replace(p, X=p.X.astype(float)))[place](tol)

    found = {}
    for name, (module, ways_for) in PEERS.items():
        ways = ways_for(p) if find_spec(module) else []
        if p.X.dtype == np.float32:
            own = ways if name in ("scikit-learn", "adelie") else []
            ways = own + [partial(converted, ways_for, place) for place in range(len(ways))]
        if ways:
            found[name] = ways
    return found
