"""The intake of a source and a target."""

from typing import Any

import numpy as np
from scipy import sparse

from sartor._validation import align_columns, get_column_names
from sartor.kernels import Gaussian
from sartor.kernels._centering import Origin, remove_offsets, subtract_origin
from sartor.kernels._points import as_matrix, as_points, dense, matching, stacked


def points(X: Any, name: str, features: int | None = None) -> Any:
    """A finite array or CSR array with a point in each row, of the width that was fitted if that is given."""
    matrix = as_matrix(as_points(X, name))
    if features not in (None, matrix.shape[1]):
        raise ValueError(f"{name} has {matrix.shape[1]} features, but the fitted data had {features}")
    return matrix


def check_new_points(model: Any, X: Any, feature_count: int) -> Any:
    """Return X as `points` does, with its columns in the order of the `_column_names` that `model` was fitted on."""
    return points(align_columns(X, getattr(model, "_column_names", None), "X"), "X", feature_count)


def two_samples(X_source: Any, X_target: Any, least: int = 1) -> tuple[Any, Any]:
    """Both as by `points`, with the same columns and at least `least` rows. If one is sparse, both are."""
    X_target = align_columns(X_target, get_column_names(X_source), "X_target", "X_source")
    source, target = points(X_source, "X_source"), points(X_target, "X_target")
    matching(source, target, ("X_source", "X_target"))
    for name, X in (("X_source", source), ("X_target", target)):
        if X.shape[0] < least:
            raise ValueError(f"{name} must have at least {least} points, but it has {X.shape[0]}")
    if sparse.issparse(source) or sparse.issparse(target):
        return sparse.csr_array(source), sparse.csr_array(target)
    return source, target


def center_samples(source: Any, target: Any, origin: Origin) -> tuple[Any, Any]:
    return subtract_origin(source, origin), subtract_origin(target, origin)


def spreads(*samples: Any) -> np.ndarray:
    """The standard deviation of each feature over all the points, and 1 for a constant feature."""
    X = stacked(*samples)
    if sparse.issparse(X):
        X = remove_offsets(X)
        deviations = np.sqrt(np.maximum(X.multiply(X).mean(axis=0) - X.mean(axis=0) ** 2, 0))
        varies = np.ravel(dense(X.max(axis=0) - X.min(axis=0))) > 0
        return np.where(varies & (deviations > 0), deviations, 1.0)
    deviations = (X - X[0]).std(axis=0)  # The shift makes that of a constant exactly 0.
    return np.where(deviations > 0, deviations, 1.0)


def divided(X: Any, scales: np.ndarray) -> Any:
    """Each column over its scale."""
    return sparse.csr_array(X.multiply(1 / scales)) if sparse.issparse(X) else X / scales


def median_distance(X: Any) -> float:
    return vars(Gaussian().fitted(X))["bandwidth"]


def labels(y: Any, rows: int, name: str = "y") -> np.ndarray:
    """One class for each row."""
    values = np.asarray(y)
    if values.shape != (rows,):
        raise ValueError(f"{name} has shape {values.shape}, but it must have one label for each of the {rows} points")
    if values.dtype.kind == "f" and not np.all(np.isfinite(values) & (values == np.round(values))):
        raise ValueError(f"{name} must hold classes, but it has NaN, infinite or fractional values")
    return values
