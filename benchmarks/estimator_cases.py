"""Each estimator's objective, written from its definition, and the peers that minimise it."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, xlogy
from sklearn import kernel_ridge, linear_model, svm
from sklearn.metrics.pairwise import rbf_kernel

NO_LIMIT, GROUP = 10**6, 2
type Way = Callable[[float], Any]  # from a tolerance to a fitted model


class Case(NamedTuple):
    arguments: dict[str, Any]
    objective: Callable[[Any], float]
    peers: dict[str, list[Way]]


def fits(kind: Any, X: Any, y: Any, arguments: dict[str, Any], *variants: dict[str, Any]) -> list[Way]:
    """A way for each variant. A kind that is a text is imported when it runs, since that peer may be absent."""

    def fit(variant: dict[str, Any], tol: float) -> Any:
        made = getattr(import_module(kind.split(".")[0]), kind.split(".")[1]) if isinstance(kind, str) else kind
        takes = made.__init__.__code__.co_varnames
        limits = {key: value for key, value in {"tol": tol, "max_iter": NO_LIMIT}.items() if key in takes}
        if isinstance(kind, str):
            limits["max_iter"] = 1000  # outer rounds
        return made(**arguments, **limits, **variant).fit(X, y)

    return [partial(fit, variant) for variant in variants or [{}]]


def scores(model: Any, X: Any) -> np.ndarray:
    return np.squeeze(X @ np.transpose(model.coef_) + model.intercept_)


def grpnet(X: Any, y: np.ndarray, alphas: Any, tol: float, family: str = "gaussian", **settings: Any) -> Any:
    import adelie

    matrix = adelie.matrix.sparse(X.tocsc()) if sp.issparse(X) else np.asfortranarray(X)
    loss = getattr(adelie.glm, family)(np.ascontiguousarray(y))
    quiet = {"early_exit": False, "progress_bar": False, "max_iters": 10 * NO_LIMIT}
    return adelie.grpnet(matrix, loss, lmda_path=np.asarray(alphas), tol=tol, irls_tol=tol, **quiet, **settings)


def adelie_fit(X: Any, y: np.ndarray, alpha: float, tol: float, /, **settings: Any) -> Any:
    state = grpnet(X, y, alpha * 2.0 ** np.arange(3, -1, -1), tol * 1e-3, **settings)  # its screening needs a path
    coef = state.betas[-1].toarray().reshape(X.shape[1], -1).T
    return SimpleNamespace(coef_=np.squeeze(coef), intercept_=state.intercepts[-1])


def liblinear_fit(X: Any, y: np.ndarray, options: str, tol: float) -> Any:
    from liblinear.liblinearutil import train

    model = train(y, sp.csr_matrix(X), f"-q {options} -e {tol}")
    w = np.ctypeslib.as_array(model.w, (model.nr_feature,)) * (1 if model.is_regression_model() else model.label[0])
    return SimpleNamespace(coef_=np.pad(w, (0, X.shape[1] - len(w))), intercept_=0)


def least_squares(name: str, X: Any, y: np.ndarray) -> Case:
    """Lasso, ElasticNet, GroupLasso and MultiTaskLasso, at a twentieth of the alpha that zeroes every coefficient."""
    n, d = X.shape
    sizes = [GROUP] * (d // GROUP) + [d % GROUP] * (d % GROUP > 0) if name == "GroupLasso" else [1] * d
    starts, ratio = np.cumsum(sizes) - sizes, 0.5 if name == "ElasticNet" else 1.0

    def norms(w: np.ndarray) -> np.ndarray:
        return np.sqrt(np.add.reduceat(np.sum(w.reshape(d, -1) ** 2, axis=1), starts))

    alpha = norms(X.T @ (y - y.mean(axis=0))).max() / n / ratio / 20
    more: dict[str, Any] = {"GroupLasso": {"groups": sizes}, "ElasticNet": {"l1_ratio": ratio}}
    arguments = {"alpha": alpha, **more.get(name, {})}

    def objective(m: Any) -> float:
        each = norms(m.coef_.T)
        return np.sum((y - scores(m, X)) ** 2) / (2 * n) + alpha * (ratio * each.sum() + (1 - ratio) * each @ each / 2)

    own = {"groups": starts, "penalty": np.ones(len(sizes)), "family": "multigaussian" if y.ndim > 1 else "gaussian"}
    packages = ("skglm", "celer") if y.ndim == 1 else ("skglm",)  # celer's MultiTaskLasso needs an older scikit-learn
    peers = {peer: fits(f"{peer}.{name}", X, y, arguments) for peer in packages}
    peers["adelie"] = [partial(adelie_fit, X, y, alpha / (y.size // n), alpha=ratio, **own)]
    if name != "GroupLasso":
        variants = [{}] + [{"precompute": True}] * (n > d and y.ndim == 1 and not sp.issparse(X))
        peers["scikit-learn"] = fits(getattr(linear_model, name), X, y, arguments, *variants)
    return Case(arguments, objective, peers)


def regression(name: str, X: Any, y: np.ndarray) -> Case:
    """Ridge, RidgeCV, HuberRegressor, PoissonRegressor and QuantileRegressor, which only scikit-learn has."""

    def huber(m: Any) -> float:
        sizes = np.abs(y - scores(m, X))

        def total(scale: float) -> float:
            return np.sum(scale + np.where(sizes > 1.35 * scale, 2.7 * sizes - 1.35**2 * scale, sizes**2 / scale))

        return minimize_scalar(total, bounds=(0, 2), options={"xatol": 1e-10}).fun + m.coef_ @ m.coef_

    def ridge(m: Any) -> float:
        return np.sum((y - scores(m, X)) ** 2) + getattr(m, "alpha_", 1) * m.coef_ @ m.coef_

    def poisson(m: Any) -> float:
        return np.mean(np.exp(z := scores(m, X)) - y * z + xlogy(y, y) - y) + 1e-3 * m.coef_ @ m.coef_ / 2

    def quantile(m: Any) -> float:
        return np.abs(y - scores(m, X)).mean() / 2 + 0.01 * np.abs(m.coef_).sum()

    arguments, objective, solvers = {
        "Ridge": ({}, ridge, ["auto", "lsqr"]),
        "RidgeCV": ({"alphas": np.logspace(-1, 4, 10)}, ridge, []),
        "HuberRegressor": ({"alpha": 1.0}, huber, []),
        "PoissonRegressor": ({"alpha": 1e-3}, poisson, ["lbfgs", "newton-cholesky"]),
        "QuantileRegressor": ({"alpha": 0.01}, quantile, ["highs", "highs-ipm"]),
    }[name]
    ways = fits(getattr(linear_model, name), X, y, arguments, *({"solver": solver} for solver in solvers))
    return Case(arguments, objective, {"scikit-learn": ways})


def logistic(name: str, X: Any, y: np.ndarray) -> Case:
    """Two classes have no intercept, which LIBLINEAR would penalise."""
    l1, several, C = name.endswith("l1"), name.endswith("multinomial"), 0.1
    arguments = {"C": C, "l1_ratio": float(l1), "fit_intercept": several}

    def objective(m: Any) -> float:
        z = scores(m, X)
        losses = logsumexp(z, axis=1) - z[np.arange(len(y)), y.astype(int)] if several else np.logaddexp(0, -y * z)
        return C * losses.sum() + (np.abs(m.coef_).sum() if l1 else np.sum(m.coef_**2) / 2)

    solvers = ["liblinear"] * (not several) + (["newton-cd"] if l1 else ["lbfgs", "newton-cg"])
    solvers += ["newton-cd-gram" if l1 else "newton-cholesky"] * (X.shape[1] < 300)
    peers = {"scikit-learn": fits(linear_model.LogisticRegression, X, y, arguments, *({"solver": s} for s in solvers))}
    if not several:
        peers["LIBLINEAR"] = [partial(liblinear_fit, X, y, f"-s {s} -c {C}") for s in ([6] if l1 else [0, 7])]
    if l1:
        alpha = 1 / (C * len(y))
        peers["skglm"] = fits("skglm.SparseLogisticRegression", X, y, {"alpha": alpha, "fit_intercept": False})
        peers["celer"] = fits("celer.LogisticRegression", X, y, {"C": C})
        peers["adelie"] = [partial(adelie_fit, X, (y + 1) / 2, alpha, family="binomial", intercept=False)]
    return Case(arguments, objective, peers)


def linear_svm(name: str, X: Any, y: np.ndarray) -> Case:
    """No intercept, which LIBLINEAR would penalise."""
    own, loss, solvers = {
        "LinearSVC": ({}, lambda z: np.maximum(1 - y * z, 0) ** 2, [1, 2]),
        "LinearSVC hinge": ({"loss": "hinge"}, lambda z: np.maximum(1 - y * z, 0), [3]),
        "LinearSVR": ({"epsilon": 0.1}, lambda z: np.maximum(np.abs(y - z) - 0.1, 0), [13]),
    }[name]
    arguments = {"C": 0.1, "fit_intercept": False, **own}
    peers = {
        "scikit-learn": fits(getattr(svm, name.split()[0]), X, y, arguments),
        "LIBLINEAR": [partial(liblinear_fit, X, y, f"-s {solver} -c 0.1 -p 0.1") for solver in solvers],
    }
    return Case(arguments, lambda m: 0.1 * loss(scores(m, X)).sum() + np.sum(m.coef_**2) / 2, peers)


def kernel(name: str, X: Any, y: np.ndarray) -> Case:
    """The dual objective, which the peers minimise too; summed over the pairs of classes."""
    gamma = 1 / X.shape[1]

    def dual(points: Any, coef: np.ndarray, linear: Any, extra: float = 0) -> float:
        return coef @ rbf_kernel(points, gamma=gamma) @ coef / 2 - linear @ coef + extra

    def objective(m: Any) -> float:
        if name == "KernelRidge":
            return dual(X, m.dual_coef_, y, m.dual_coef_ @ m.dual_coef_ / 2)
        coef, points = m.dual_coef_.toarray() if sp.issparse(m.dual_coef_) else m.dual_coef_, X[m.support_]
        if not name.startswith("SVC"):
            return dual(points, coef[0], y[m.support_] * (name == "SVR"), 0.1 * np.abs(coef).sum() * (name == "SVR"))
        owner, total = np.repeat(np.arange(len(m.n_support_)), m.n_support_), 0.0
        for i, j in zip(*np.triu_indices(len(m.n_support_), 1), strict=True):
            pair = np.r_[coef[j - 1, owner == i], coef[i, owner == j]]
            total += dual(points[(owner == i) | (owner == j)], pair, np.sign(pair))
        return total

    arguments = {"kernel": "rbf", "gamma": gamma}
    kind = kernel_ridge.KernelRidge if name == "KernelRidge" else getattr(svm, name.split()[0])
    return Case(arguments, objective, {"scikit-learn": fits(kind, X, y, arguments)})


# For each estimator: its case, its kind of target, and its realistic data.
CASES = {
    "Ridge": (regression, "real", ["tall", "mice", "books"]),
    "RidgeCV": (regression, "real", ["tall", "leukemia"]),
    "Lasso": (least_squares, "real", ["tall", "mice", "leukemia", "books"]),
    "ElasticNet": (least_squares, "real", ["mice", "books"]),
    "GroupLasso": (least_squares, "real", ["tall", "leukemia", "books"]),
    "MultiTaskLasso": (least_squares, "tasks", ["usps", "leukemia"]),
    "HuberRegressor": (regression, "real", ["tall", "cpusmall"]),
    "PoissonRegressor": (regression, "count", ["tall", "a9a"]),
    "QuantileRegressor": (regression, "real", ["abalone"]),
    "LogisticRegression": (logistic, "two", ["usps", "a9a", "books"]),
    "LogisticRegression l1": (logistic, "two", ["usps", "a9a", "books"]),
    "LogisticRegression multinomial": (logistic, "classes", ["tall", "usps"]),
    "LinearSVC": (linear_svm, "two", ["usps", "a9a", "books"]),
    "LinearSVC hinge": (linear_svm, "two", ["usps", "a9a", "books"]),
    "LinearSVR": (linear_svm, "real", ["cpusmall", "books"]),
    "KernelRidge": (kernel, "real", ["abalone", "usps"]),
    "SVC": (kernel, "two", ["cpusmall", "usps", "books"]),
    "SVC multiclass": (kernel, "classes", ["usps"]),
    "SVR": (kernel, "real", ["abalone", "cpusmall"]),
    "OneClassSVM": (kernel, "real", ["abalone", "usps"]),
}
