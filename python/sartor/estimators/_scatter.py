"""Centred data as sparse PCA needs it: compact, with its principal axes, and with limits on its sparse variance."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, svds

from sartor.kernels._points import dense
from sartor.model.data import is_sparse

_LARGEST_GRAM = 1500
_CHEAP_PRODUCT = 3e8  # multiply-adds
_MAX_VARIANCE_RATIO = 1e6  # between columns; beyond it, eigenvalues keep under ten digits of the smallest variance


def _factor_equilibrated(matrix: np.ndarray) -> np.ndarray:
    """Return rows whose Gram matrix is `matrix`, with each entry accurate relative to the scales of its columns."""
    scales = np.sqrt(matrix.diagonal().clip(0))
    divisors = np.where(scales > 0, scales, 1)
    values, vectors = linalg.eigh(matrix / np.outer(divisors, divisors), driver="evd")
    return np.sqrt(values.clip(0))[:, None] * vectors.T * scales


def _sum_of_largest(values: np.ndarray, count: int) -> np.ndarray:
    """Along the last axis."""
    return np.partition(values, -count, axis=-1)[..., -count:].sum(axis=-1)


@dataclass(eq=False)
class Scatter:
    """The matrix D = data - left @ right, of which only D'D matters. Dense data has no second term."""

    data: Any
    left: np.ndarray
    right: np.ndarray
    rank: int  # how many principal axes are wanted

    @classmethod
    def of_rows(cls, rows: np.ndarray, rank: int) -> Scatter:
        return cls(rows, np.zeros((len(rows), 0)), np.zeros((0, rows.shape[1])), rank)

    @classmethod
    def of_covariance(cls, matrix: np.ndarray, rank: int, rounding: float = np.inf) -> Scatter:
        """Raises if an eigenvalue is negative by more than `rounding` times the largest."""
        values, vectors = linalg.eigh(matrix, driver="evd")
        if values[0] < 0 and values[0] / rounding < -values[-1]:
            raise ValueError(f"a covariance matrix must be positive semidefinite, but an eigenvalue is {values[0]:.3g}")
        values, axes = np.maximum(values[::-1], 0), np.ascontiguousarray(vectors.T[::-1])
        rows = np.sqrt(values)[:, None] * axes
        variances = matrix.diagonal()
        if variances.max() > _MAX_VARIANCE_RATIO * variances[variances > 0].min(initial=np.inf):
            rows = _factor_equilibrated(matrix)
            _, roots, axes = linalg.svd(rows)
            values = roots**2
        scatter = cls.of_rows(rows, rank)
        vars(scatter)["spectrum"] = values[:rank], axes[:rank]
        return scatter

    @classmethod
    def of_data(cls, X: Any, mean: np.ndarray, rank: int) -> Scatter:
        """Tall data shrinks to a square root of its Gram matrix."""
        n, d = X.shape
        whole = cls(X, np.ones((n, 1)), mean[None], rank) if is_sparse(X) else cls.of_rows(X - mean, rank)
        is_tall = d < n and d <= max(_LARGEST_GRAM, 2 * rank)
        return cls.of_covariance(whole.gram(slice(None)), rank) if is_tall else whole

    @property
    def is_implicit(self) -> bool:
        return len(self.right) > 0

    def arrays(self) -> dict[str, Any]:
        return {"X": self.data, "L": self.left, "R": self.right} if self.is_implicit else {"X": self.data}

    def times(self, vectors: np.ndarray) -> np.ndarray:
        return self.data @ vectors - self.left @ (self.right @ vectors)

    def transposed(self) -> Scatter:
        return Scatter(self.data.T, self.right.T, self.left.T, self.rank)

    def gram(self, rows: slice) -> np.ndarray:
        """Some rows of D'D."""
        product = dense(self.data[:, rows].T @ self.data)
        if not self.is_implicit:
            return product
        across = self.data.T @ self.left
        return product - across[rows] @ self.right - self.right.T[rows] @ self.transposed().times(self.left).T

    @cached_property
    def variances(self) -> np.ndarray:
        """The diagonal of D'D."""
        if not self.is_implicit:
            return np.einsum("ij,ij->j", self.data, self.data)
        overlap = (self.left.T @ self.left) @ self.right - 2 * (self.data.T @ self.left).T
        return np.maximum(np.ravel(self.data.multiply(self.data).sum(axis=0)) + (self.right * overlap).sum(axis=0), 0)

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """The largest eigenvalues of D'D, and their eigenvectors as rows. Those of a zero eigenvalue may be zero."""
        n, d = self.data.shape
        flipped, count = self.transposed(), min(self.rank, n)
        if n <= _LARGEST_GRAM or 2 * self.rank >= min(n, d):
            values, vectors = linalg.eigh(flipped.gram(slice(None)), subset_by_index=(n - count, n - 1))
            axes = flipped.times(vectors).T
        elif self.variances.any():
            operator = LinearOperator((n, d), self.times, flipped.times, self.times, float, flipped.times)
            _, roots, axes = svds(operator, count, v0=np.random.default_rng(0).standard_normal(min(n, d)))
            values = roots**2
        else:
            values, axes = np.zeros(count), np.zeros((count, d))
        order, missing = np.argsort(-values), self.rank - count
        return np.pad(np.maximum(values[order], 0), (0, missing)), np.pad(
            unit_rows(axes[order]), ((0, missing), (0, 0))
        )

    def deflated(self, axis: np.ndarray) -> Scatter:
        """Return the residuals of all columns on the scores of `axis`: Schur-complement deflation (Mackey 2008).

        Projecting out `axis` alone would leave the same factor in the columns that `axis` does not use.
        """
        scores = unit_rows(self.times(axis)[None])[0]
        loadings = self.transposed().times(scores)
        if not self.is_implicit:
            return Scatter.of_rows(self.data - np.outer(scores, loadings), self.rank)
        return Scatter(self.data, np.column_stack([self.left, scores]), np.vstack([self.right, loadings]), self.rank)

    def most_variance(self, nonzeros: int) -> float:
        """An upper bound on x'D'D x over unit vectors with so many nonzeros: the least of three."""
        d, (values, axes) = self.data.shape[1], self.spectrum
        # Such a vector has at most this much of its weight on each principal axis, and the rest on lesser ones.
        filled = np.minimum(np.cumsum(_sum_of_largest(axes[:-1] ** 2, nonzeros)), 1)
        bounds = [values @ np.diff(filled, prepend=0, append=1), _sum_of_largest(self.variances, nonzeros)]
        if d * max(self.data.size, 20 * d) <= _CHEAP_PRODUCT:
            # Gershgorin's circles, in every principal submatrix of that order.
            blocks = (self.gram(slice(first, first + 64)) for first in range(0, d, 64))
            bounds.append(max(_sum_of_largest(np.abs(block), nonzeros).max() for block in blocks))
        return float(min(bounds)) * (1 + 1e-12)

    def adjusted_variances(self, components: np.ndarray) -> np.ndarray:
        """The squared length of each component's scores, less what the earlier scores account for."""
        basis = self.times(components.T)
        squares = np.zeros(len(components))
        for j, scores in enumerate(basis.T):
            before = scores @ scores
            for _ in range(2):
                scores -= basis[:, :j] @ (scores @ basis[:, :j])
            squares[j] = after if (after := scores @ scores) > 1e-24 * before else 0
            scores *= squares[j] ** -0.5 if squares[j] else 0
        return squares


def unit_rows(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)
