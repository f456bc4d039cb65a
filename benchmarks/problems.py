"""Learning problems of the form mean(loss) + l1 |w|_1 + l2 |w|^2 / 2, on seeded data."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import huber, logsumexp
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize

from cells import Cell

CLASSES, GROUP, QUANTILE = 5, 5, 0.7
LOSSES = {
    "squared": lambda z, y: (z - y) ** 2 / 2,
    "huber": lambda z, y: huber(1, z - y),
    "quantile": lambda z, y: np.maximum(QUANTILE * (y - z), (QUANTILE - 1) * (y - z)),
    "logistic": lambda z, y: np.logaddexp(0, -y * z),
    "hinge": lambda z, y: np.maximum(1 - y * z, 0),
    "squared hinge": lambda z, y: np.maximum(1 - y * z, 0) ** 2,
    "softmax": lambda z, y: logsumexp(z, axis=1) - z[np.arange(len(y)), y],
}
FAMILIES = {
    "lasso": ("squared", "l1"),
    "elastic-net": ("squared", "l1 + l2"),
    "ridge": ("squared", "l2"),
    "nnls": ("squared", "nonnegative"),
    "group-lasso": ("squared", "groups"),
    "huber": ("huber", "l2"),
    "l1-huber": ("huber", "l1"),
    "quantile": ("quantile", "l1"),
    "l2-quantile": ("quantile", "l2"),
    "l1-logistic": ("logistic", "l1"),
    "l2-logistic": ("logistic", "l2"),
    "hinge": ("hinge", "l2"),
    "l1-hinge": ("hinge", "l1"),
    "squared-hinge": ("squared hinge", "l2"),
    "l1-squared-hinge": ("squared hinge", "l1"),
    "softmax": ("softmax", "l2"),
    "kernel-svm": ("kernel", "l2"),
}


@dataclass(frozen=True)
class Learning:
    loss: str
    penalty: str
    X: Any
    y: np.ndarray
    l1: float = 0.0
    l2: float = 0.0
    threads: int = 1

    @property
    def cost(self) -> float:
        """The C of LIBLINEAR's convention, which weighs the summed loss against a penalty of strength one."""
        return 1 / (len(self.y) * (self.l1 + self.l2))

    @property
    def row_energy(self) -> int:
        """The squared length of a typical row."""
        return 1 if sp.issparse(self.X) else self.X.shape[1]

    @property
    def gamma(self) -> float:
        return 1 / self.row_energy

    def sizes(self, w: np.ndarray) -> np.ndarray:
        """What the l1 penalty sums."""
        return np.linalg.norm(w.reshape(-1, GROUP), axis=1) if self.penalty == "groups" else np.abs(w)

    def value(self, w: np.ndarray) -> float:
        """The objective. That of a kernel SVM is the dual's, at the signed multipliers `w`."""
        w = np.asarray(w, float)
        if self.loss == "kernel":
            points, w = self.X[w != 0].astype(float), w[w != 0]
            return w @ rbf_kernel(points, gamma=self.gamma) @ w / 2 - np.abs(w).sum()
        if self.penalty == "nonnegative":
            w = np.maximum(w, 0)
        return LOSSES[self.loss](self.X @ w, self.y).mean() + self.l1 * self.sizes(w).sum() + self.l2 * np.sum(w**2) / 2


def _dense(rows: int, columns: int, kind: str, rng: np.random.Generator) -> np.ndarray:
    """Gaussian features. Correlated ones have 0.8 with the one before, and unscaled ones span four powers of ten."""
    X = rng.standard_normal((columns, rows))
    for j in range(1, columns if kind == "correlated" else 0):
        X[j] = 0.8 * X[j - 1] + 0.6 * X[j]
    if kind == "unscaled":
        X *= rng.permutation(np.logspace(-2, 2, columns))[:, None]
    return X.T


def _text(rows: int, columns: int, rng: np.random.Generator) -> sp.csr_matrix:
    """Rows of unit length with 60 draws each from a vocabulary that follows Zipf's law."""
    frequencies = 1 / np.arange(10, columns + 10)
    words = rng.choice(columns, 60 * rows, p=frequencies / frequencies.sum())
    return normalize(sp.csr_matrix((np.ones(60 * rows), (np.arange(rows).repeat(60), words)), shape=(rows, columns)))


@lru_cache(maxsize=2)
def draw(rows: int, columns: int, kind: str) -> tuple[Any, np.ndarray]:
    """Features, and a noisy score for each class that depends on a twentieth of them."""
    rng = np.random.default_rng(0)
    X = _text(rows, columns, rng) if kind == "text" else _dense(rows, columns, kind, rng)
    used = np.array([rng.permutation(columns) < max(columns // 20, 5) for _ in range(CLASSES)]).T
    truth = rng.standard_normal(used.shape) * used
    signal = X @ (truth / X[:100].std(axis=0)[:, None] if kind == "unscaled" else truth)
    return X, signal / signal.std(axis=0) + 0.5 * rng.standard_normal(signal.shape)


def _stored(X: Any, storage: str) -> Any:
    if sp.issparse(X):
        return X.asformat(storage)
    return np.asarray(X, np.float32, "C") if storage == "f32" else np.asarray(X, order=storage)


def _target(loss: str, scores: np.ndarray) -> np.ndarray:
    if loss == "softmax":
        return scores.argmax(axis=1)
    if loss in ("squared", "huber", "quantile"):
        return scores[:, 0].copy()
    return np.where(scores[:, 0] > np.median(scores[:, 0]), 1.0, -1.0)


def problem_of(cell: Cell) -> Learning:
    X, scores = draw(*cell.shape, cell.columns)
    loss, penalty = FAMILIES[cell.family]
    p = Learning(loss, penalty, _stored(X, cell.storage), _target(loss, scores))
    rows, weak = len(scores), cell.penalty == "weak"
    if penalty == "nonnegative":
        return p
    if penalty == "l2":
        return replace(p, l2=(1 if loss == "kernel" else p.row_energy) / rows / (30 if weak else 1))
    slopes = (LOSSES[loss](1e-6, p.y) - LOSSES[loss](-1e-6, p.y)) / 2e-6
    l1 = float(p.sizes(X.T @ slopes).max()) / rows / (100 if weak else 10)
    return replace(p, l1=l1, l2=l1 * (penalty == "l1 + l2"))
