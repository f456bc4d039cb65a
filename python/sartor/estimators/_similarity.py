"""How alike two rows are in their confounders."""

import copy
import math
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, cholesky
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from sartor._validation import Names, align_columns, get_column_names
from sartor.estimators._side import per_row
from sartor.kernels import Kernel
from sartor.kernels._centering import find_origin, subtract_origin
from sartor.kernels._points import as_points, matching


def _checked_table(given: Any) -> np.ndarray:
    table = np.asarray(given)
    if table.ndim != 2 or table.shape[0] != table.shape[1] or table.dtype.kind not in "biuf":
        raise ValueError("confounder_kernel must be None, a kernel from sartor.kernels, or a square matrix")
    table = np.asarray(as_points(table, "confounder_kernel"))
    size = np.abs(table).max() or 1.0
    try:
        cholesky(table + 1e-6 * size * np.eye(len(table)), overwrite_a=True)
        if np.abs(table - table.T).max() <= 1e-6 * size:
            return table
    except LinAlgError:
        pass
    raise ValueError("confounder_kernel is a matrix that is not symmetric and positive semidefinite")


def fit_scaler(X: np.ndarray) -> StandardScaler:
    """On its own, `StandardScaler` takes a column for constant if its offset exceeds its spread / (n × eps)."""
    origin = find_origin(X)
    scaler = StandardScaler().set_output(transform="default").fit(subtract_origin(X, origin))
    if origin is not None:
        scaler.mean_ += origin
    return scaler


class Similarity:
    """A kernel between confounders and those of the training rows.

    With no kernel, it is the mean over the columns of the products of standardised numbers, or of whether labels agree.
    With a matrix as the kernel, the confounders are indices into it.
    """

    _column_names: Names = None

    def __init__(self, kernel: Any, confounders: Any, rows: int, column_names: Names = None) -> None:
        """`column_names` are those of `confounders`, if that is an array that was converted from a data frame."""
        self._column_names = column_names or get_column_names(confounders)
        self.kernel: Any = kernel if isinstance(kernel, Kernel | None) else _checked_table(kernel)
        values = per_row(confounders, rows, "confounders").reshape(rows, -1)
        self._template, self._encoder = values[:0].copy(), None
        if kernel is None:
            are_labels = values.dtype.kind in "OUS" and any(isinstance(value, str | bytes) for value in values.flat)
            if are_labels and not all(isinstance(value, str | bytes) for value in values.flat):
                raise ValueError("confounders must be all numbers or all strings, with none missing")
            checked = self._checked(values, are_labels)
            if are_labels:
                self._encoder = OneHotEncoder(handle_unknown="ignore").set_output(transform="default").fit(checked)
            else:
                self._encoder = fit_scaler(checked)
        self.points = self.encode(values, rows)
        if isinstance(kernel, Kernel):
            self.kernel = kernel._bind_features(self._column_names).fitted(self.points)

    @staticmethod
    def _checked(values: np.ndarray, are_labels: bool) -> np.ndarray:
        return values.astype(str) if are_labels else np.asarray(as_points(values, "confounders"))

    def encode(self, confounders: Any, rows: int) -> Any:
        confounders = align_columns(confounders, self._column_names, "confounders")
        values = per_row(confounders, rows, "confounders").reshape(rows, -1)
        matching(values, self._template, ("confounders", "the confounders in fit"))
        if isinstance(self.kernel, np.ndarray):
            size = len(self.kernel)
            if values.shape[1] > 1 or values.dtype.kind not in "iu" or not 0 <= values.min() <= values.max() < size:
                raise ValueError(f"confounder_kernel is a matrix, so confounders must be indices below {size}")
            return values[:, 0].copy()
        values = self._checked(values, isinstance(self._encoder, OneHotEncoder))
        return values.copy() if self._encoder is None else self._encoder.transform(values) / math.sqrt(values.shape[1])

    def matrix(self, points: Any) -> np.ndarray:
        """The kernel between encoded points and the training rows."""
        if self.kernel is None:
            return safe_sparse_dot(points, self.points.T, dense_output=True)
        if isinstance(self.kernel, Kernel):
            return np.asarray(self.kernel.matrix(points, self.points))
        return self.kernel[np.ix_(points, self.points)]

    def times(self, points: Any, weights: np.ndarray) -> np.ndarray:
        """`matrix(points) @ weights`, without that matrix where it can be spared."""
        if self.kernel is None:
            return points @ (self.points.T @ weights)
        lazy = isinstance(self.kernel, Kernel)
        return (self.kernel.matrix(points, self.points) if lazy else self.matrix(points)) @ weights

    def diagonal(self, points: Any) -> np.ndarray:
        if isinstance(self._encoder, OneHotEncoder):
            return np.ones(points.shape[0])  # a new label has no column, yet it agrees with itself
        if self.kernel is None:
            return row_norms(points, squared=True)
        return self.kernel.matrix(points).diagonal() if isinstance(self.kernel, Kernel) else self.kernel[points, points]

    def condensed(self, weights: np.ndarray) -> tuple[Similarity, np.ndarray]:
        """A similarity and weights with the same `times`. Without a kernel, one point stands for all."""
        if self.kernel is not None:
            return self, weights
        short = copy.copy(self)
        short.points = (self.points.T @ weights)[None]
        return short, np.ones(1)
