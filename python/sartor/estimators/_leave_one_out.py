"""The leave-one-out errors of ridge regression, from one singular value decomposition (Rifkin and Lippert 2007).

The decomposition comes from a Gram matrix where that is well conditioned. Otherwise, as when one column is a timestamp,
it comes from a Jacobi SVD, whose accuracy does not depend on the scales of the columns (Drmač and Veselić 2008).
"""

from typing import Any

import numpy as np
from scipy import linalg

from sartor.estimators._row_blocks import split_matrix, split_rows
from sartor.kernels._centering import find_origin, subtract_origin
from sartor.kernels._points import dense
from sartor.model.data import is_sparse

_MAX_GRAM_CONDITION = 1e9  # including the ridge; the errors then keep about seven digits
_MIN_LEVERAGE_COMPLEMENT = 1e-10  # below it, 1 − leverage keeps under six digits, and the row is left out explicitly


def compute_leave_one_out_errors(
    X: Any, y: np.ndarray, weights: np.ndarray, has_intercept: bool, alphas: np.ndarray
) -> np.ndarray:
    """Return each row's error under the fit without it, times the root of its weight, by (row, target, alpha)."""
    errors = np.zeros((*y.shape, len(alphas)))
    rows: Any = slice(None)
    if not weights.all():
        rows = np.flatnonzero(weights)
        X = X[rows]
    design = _Design(X, y[rows], weights[rows], has_intercept)
    is_tall = X.shape[0] > X.shape[1] + has_intercept
    errors[rows] = _compute_tall_errors(design, alphas) if is_tall else _compute_wide_errors(design, alphas)
    return errors


class _Design:
    """X and y, less their weighted means if there is an intercept, with each row times the root of its weight."""

    def __init__(self, X: Any, y: np.ndarray, weights: np.ndarray, has_intercept: bool) -> None:
        self.has_intercept = has_intercept
        self.weights = weights
        self.roots = np.sqrt(weights)
        fractions = has_intercept * weights / weights.sum()
        self.intercept_direction = np.sqrt(fractions)
        origin = find_origin(X) if has_intercept else None
        self.X = subtract_origin(X, origin)
        self.y = subtract_origin(y, find_origin(y)) if has_intercept else y
        self.X_means: Any = sum(fractions[rows] @ self.X[rows] for rows in split_matrix(self.X))
        self.y_means = fractions @ self.y
        self.targets = self.roots[:, None] * (self.y - self.y_means)

    def get_block(self, rows: Any = slice(None), columns: Any = slice(None)) -> np.ndarray:
        block = dense(self.X[rows, columns]) - self.X_means[columns]
        block *= self.roots[rows, None]
        return block

    def compute_row_gram(self, columns: np.ndarray | None = None) -> np.ndarray:
        """Return the inner products of the rows, in these columns or in all."""
        row_count, column_count = self.X.shape
        if not is_sparse(self.X):
            parts = split_rows(column_count if columns is None else len(columns), row_count)
            blocks = (self.get_block(columns=part if columns is None else columns[part]) for part in parts)
            return sum((block @ block.T for block in blocks), np.zeros((row_count, row_count)))
        X, means = (self.X, self.X_means) if columns is None else (self.X[:, columns], self.X_means[columns])
        X = X.astype(np.float64, copy=False)
        shifts = X @ means - means @ means / 2
        return ((X @ X.T).toarray() - shifts - shifts[:, None]) * np.outer(self.roots, self.roots)


def _is_well_conditioned(eigenvalues: np.ndarray, alphas: np.ndarray) -> bool:
    return eigenvalues.max() <= _MAX_GRAM_CONDITION * (max(eigenvalues.min(), 0) + alphas.min())


def _compute_jacobi_spectrum(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues and eigenvectors of matrixᵀ matrix, accurate under any scaling of rows and columns."""
    # The options are LAPACK's JOBA="F" (full pivoting), JOBU="N" and JOBV="V".
    values, _, vectors, scales, _, info = linalg.lapack.dgejsv(matrix, joba=2, jobu=3, jobv=0)
    if info:
        raise ValueError(f"the singular value decomposition of X failed with LAPACK code {info}")
    return (values * (scales[0] / scales[1])) ** 2, vectors


def _fit_tall_path(design: _Design, alphas: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the principal axes, 1 / (eigenvalue + alpha), and the coefficients by (axis, target, alpha)."""
    column_count = design.X.shape[1]
    gram = np.zeros((column_count, column_count))
    correlations = np.zeros((column_count, design.targets.shape[1]))
    for rows in split_rows(*design.X.shape):
        block = design.get_block(rows)
        gram += block.T @ block
        correlations += block.T @ design.targets[rows]
    eigenvalues, axes = np.linalg.eigh(gram)
    projections = axes.T @ correlations
    if not _is_well_conditioned(eigenvalues, alphas):
        factor = np.zeros((column_count, column_count + design.targets.shape[1]))
        for rows in split_rows(*design.X.shape):
            block = np.hstack([design.get_block(rows), design.targets[rows]])
            factor = np.linalg.qr(np.vstack([factor, block]), mode="r")[:column_count]
        eigenvalues, axes = _compute_jacobi_spectrum(factor[:, :column_count])
        projections = (factor[:, :column_count] @ axes).T @ factor[:, column_count:]
    inverses = 1 / (eigenvalues.clip(0)[:, None] + alphas)
    return axes, inverses, projections[:, :, None] * inverses[:, None]


def _compute_tall_errors(design: _Design, alphas: np.ndarray) -> np.ndarray:
    """The error is the residual over one minus the leverage."""
    axes, inverses, coefs = _fit_tall_path(design, alphas)
    errors = np.empty((*design.targets.shape, len(alphas)))
    complements = np.empty((len(errors), len(alphas)))
    for rows in split_rows(*design.X.shape):
        scores = design.get_block(rows) @ axes
        errors[rows] = design.targets[rows, :, None] - np.tensordot(scores, coefs, 1)
        complements[rows] = 1 - design.intercept_direction[rows, None] ** 2 - np.square(scores, out=scores) @ inverses
    errors /= complements.clip(_MIN_LEVERAGE_COMPLEMENT)[:, None]
    for row in np.flatnonzero(complements.min(axis=1) < _MIN_LEVERAGE_COMPLEMENT).tolist():
        errors[row] = _refit_without_row(design, row, alphas)
    return errors


def _refit_without_row(design: _Design, row: int, alphas: np.ndarray) -> np.ndarray:
    weights = design.weights.copy()
    weights[row] = 0
    others = _Design(design.X, design.y, weights, design.has_intercept)
    axes, _, coefs = _fit_tall_path(others, alphas)
    scores = (dense(others.X[[row]])[0] - others.X_means) @ axes
    return design.roots[row] * ((others.y[row] - others.y_means)[:, None] - np.tensordot(scores, coefs, 1))


def _compute_wide_errors(design: _Design, alphas: np.ndarray) -> np.ndarray:
    """The error is the dual coefficient over the diagonal of the regularised Gram matrix's inverse."""
    gram = design.compute_row_gram()
    direction = design.intercept_direction
    # The intercept's direction is fitted exactly. Made the first eigenvector, it can be left out.
    eigenvalues, axes = np.linalg.eigh(gram - (gram.diagonal().max() or 1) * np.outer(direction, direction))
    kept = slice(int(design.has_intercept), None)
    eigenvalues, axes = eigenvalues[kept], axes[:, kept]
    if not _is_well_conditioned(eigenvalues, alphas):
        basis = linalg.null_space(direction[None])
        eigenvalues, axes = _compute_jacobi_spectrum(_compress_columns(design).T @ basis)
        axes = basis @ axes
    inverses = 1 / (eigenvalues.clip(0)[:, None] + alphas)
    duals = np.tensordot(axes, (axes.T @ design.targets)[:, :, None] * inverses[:, None], 1)
    return duals / (axes**2 @ inverses)[:, None]


def _compress_columns(design: _Design) -> np.ndarray:
    """Return a matrix with the same row Gram matrix: the n largest columns, and a factor of the others'."""
    X = design.X
    extremes = np.vstack([dense(X.min(axis=0)), dense(X.max(axis=0))])
    magnitudes = np.abs(extremes - design.X_means).max(axis=0)
    largest, others = np.split(np.argsort(-magnitudes), [X.shape[0]])
    eigenvalues, axes = np.linalg.eigh(design.compute_row_gram(others))
    return np.hstack([design.get_block(columns=largest), axes * np.sqrt(eigenvalues.clip(0))])
