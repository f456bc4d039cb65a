"""Times estimators for tasks and confounders beside the same models put together from scikit-learn's solvers.

Run: python benchmarks/tasks_speed.py FOLDER   The folder is that of tasks.py.
"""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import Lasso
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, LinearSVC

from sartor import estimators as es
from sartor.kernels import Gaussian
from tasks import mice, school, usps
from timing import milliseconds, print_header, print_row, timed

type Race = tuple[Any, Callable[[], float], Callable[[], float]]  # the shape, and two fits that return their objectives


def hinge_objective(model: Any, X: Any, y: np.ndarray) -> float:
    loss = np.maximum(1 - y * model.decision_function(X), 0).sum()
    return model.C * loss + np.square(model.coef_).sum() / 2


def multi_task_svm(folder: Path) -> Race:
    """`MultiTaskSVC`, school | LIBLINEAR on expanded features"""
    X, y, tasks = school(folder)
    y, ours = np.where(y > np.median(y), 1, -1), es.MultiTaskSVC(C=0.01, fit_intercept=False)

    def peer() -> float:
        (n, d), places = X.shape, tasks[:, None].astype(np.int32) * X.shape[1]
        own = sparse.csr_matrix((X.ravel(), (places + np.arange(d)).ravel(), np.arange(n + 1) * d))
        Z = sparse.hstack([X, own], format="csr")
        return hinge_objective(LinearSVC(loss="hinge", C=0.01, fit_intercept=False, max_iter=10**5).fit(Z, y), Z, y)

    return X.shape, lambda: ours.fit(X, y, tasks).result_.value, peer


def multiple_kernels(folder: Path) -> Race:
    """`MultipleKernelSVC`, usps, 4 kernels | LIBSVM, alternating with the weights"""
    X, y = (part[:500] for part in usps(folder))
    y, gammas = 2 * (y % 2) - 1, [0.03, 0.01, 0.003, 0.001]
    ours = es.MultipleKernelSVC([Gaussian(gamma=gamma) for gamma in gammas], normalize=False)

    def peer() -> float:
        kernels, weights = np.array([rbf_kernel(X, gamma=gamma) for gamma in gammas]), np.full(4, 0.5)
        for _ in range(100):
            model, a = SVC(kernel="precomputed", tol=1e-5).fit(np.tensordot(weights, kernels, 1), y), np.zeros(len(y))
            a[model.support_] = model.dual_coef_
            squares = kernels @ a @ a
            value = np.abs(a).sum() - weights @ squares / 2
            if (np.linalg.norm(squares) - weights @ squares) / 2 <= 1e-6 * value:
                break
            weights = np.cbrt(weights**2 * squares)
            weights /= np.linalg.norm(weights)
        return value

    return X.shape, lambda: ours.fit(X, y).result_.value, peer


def confounded_svm(folder: Path) -> Race:
    """`ConfounderCorrectingSVC`, mice | LIBSVM on the Gram matrix of rescaled features"""
    X, y, sex = mice(folder)
    y, ours = np.sign(y), es.ConfounderCorrectingSVC(C=1e-3, correction=100)

    def peer() -> float:
        Z = X / np.sqrt(1 + 100 * ((sex - sex.mean()) / sex.std() @ X / (len(y) - 1)) ** 2)
        model = SVC(kernel="precomputed", C=1e-3, tol=1e-5).fit(K := Z @ Z.T, y)
        loss = np.maximum(1 - y * model.decision_function(K), 0).sum()
        return 1e-3 * loss + np.square(model.dual_coef_ @ Z[model.support_]).sum() / 2

    return X.shape, lambda: ours.fit(X, y, sex).result_.value, peer


def mixed_lasso(folder: Path) -> Race:
    """`LMMLasso`, mice | NumPy's rotation, then `Lasso`"""
    (X, y, _), ours = mice(folder), es.LMMLasso(0.005)

    def peer() -> float:
        # After this, a search for the noise ratio would cost next to nothing.
        values, vectors = np.linalg.eigh(X @ X.T / X.shape[1])
        Z, z = (X.T @ (whitening := vectors / np.sqrt(values + ours.noise_ratio_))).T, y @ whitening
        w = Lasso(0.005, fit_intercept=False, max_iter=10**5).fit(Z, z).coef_
        return np.mean((Z @ w - z) ** 2) / 2 + 0.005 * np.abs(w).sum()

    return X.shape, lambda: ours.fit(X, y).result_.value, peer


def zero_shot(folder: Path) -> Race:
    """`SynthesizedClassifier`, usps | LIBLINEAR"""
    X, y = usps(folder)

    def peer() -> float:
        W = LinearSVC(C=100 / len(y), fit_intercept=False).fit(X, y).coef_
        signs = np.where(y[:, None] == np.arange(10), 1, -1)
        return np.mean(np.maximum(1 - signs * (X @ W.T), 0) ** 2) + 1e-3 * np.square(W).sum() / 2

    return X.shape, lambda: np.mean([one.value for one in es.SynthesizedClassifier().fit(X, y).result_]), peer


def main(folder: str) -> None:
    warnings.simplefilter("ignore")
    print_header(["model", "peer", "size"], ["sartor, ms", "peer, ms", "peer / sartor", "peer's excess objective"])
    for race in (multi_task_svm, multiple_kernels, confounded_svm, mixed_lasso, zero_shot):
        (rows, columns), *fits = race(Path(folder))
        (ours, value), (theirs, other) = map(timed, fits)
        figures = milliseconds(ours), milliseconds(theirs), f"{theirs / ours:.2f}", f"{other / value - 1:.0e}"
        print_row([race.__doc__, f"{rows:,} × {columns:,}", *figures])


if __name__ == "__main__":
    main(*sys.argv[1:])
