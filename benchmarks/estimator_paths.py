"""A lasso path of 100 values down to a hundredth of the largest, and its 5-fold cross-validation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import linear_model
from sklearn.model_selection import KFold

from estimator_cases import NO_LIMIT, grpnet
from sartor import estimators

type PathWay = Callable[
    [Any, np.ndarray, np.ndarray, float], np.ndarray
]  # gives a column of coefficients for each alpha


def alphas_for(X: Any, y: np.ndarray) -> np.ndarray:
    return np.abs(X.T @ (y - y.mean())).max() / len(y) * np.geomspace(1, 0.01, 100)


def objectives(X: Any, y: np.ndarray, alphas: np.ndarray, coefs: np.ndarray) -> np.ndarray:
    return np.var(y[:, None] - X @ coefs, axis=0) / 2 + alphas * np.abs(coefs).sum(axis=0)


def ours(X: Any, y: np.ndarray, alphas: np.ndarray, tol: float) -> np.ndarray:
    return estimators.fit_path(estimators.Lasso(tol=tol), X, y, alphas).coefs[:, 0].T


def _centred(path: Any, X: Any, y: np.ndarray, **settings: Any) -> np.ndarray:
    means = np.asarray(X.mean(axis=0)).ravel()
    if sp.issparse(X):
        return path(X.tocsc(), y - y.mean(), X_offset=means, X_scale=np.ones(len(means)), **settings)[1]
    return path(np.subtract(X, means, order="F"), y - y.mean(), **settings)[1]


def scikit_learn(X: Any, y: np.ndarray, alphas: np.ndarray, tol: float) -> np.ndarray:
    return _centred(linear_model.lasso_path, X, y, alphas=alphas, tol=tol, max_iter=NO_LIMIT)


def celer(X: Any, y: np.ndarray, alphas: np.ndarray, tol: float) -> np.ndarray:
    from celer import celer_path

    return _centred(partial(celer_path, pb="lasso"), X, y, alphas=alphas, tol=tol, max_iter=1000, prune=True)


def skglm(X: Any, y: np.ndarray, alphas: np.ndarray, tol: float) -> np.ndarray:
    from skglm import Lasso

    by_columns = X.tocsc() if sp.issparse(X) else np.asfortranarray(X)
    return Lasso(tol=tol, max_iter=1000).path(by_columns, y, alphas)[1][: X.shape[1]]


def adelie(X: Any, y: np.ndarray, alphas: np.ndarray, tol: float) -> np.ndarray:
    return grpnet(X, y, alphas, tol * 1e-3).betas.toarray().T


PEERS: dict[str, PathWay] = {"scikit-learn": scikit_learn, "skglm": skglm, "celer": celer, "adelie": adelie}


def cross_validate(path: PathWay, X: Any, y: np.ndarray, alphas: np.ndarray, tol: float) -> None:
    """All of LassoCV but its last fit, which a peer is spared."""
    for train, test in KFold(5).split(y):
        X[test] @ path(X[train], y[train], alphas, tol)
