"""Reads from a fitted classifier what its margin bound needs."""

from typing import Any, NamedTuple

import numpy as np

from sartor._validation import Names, get_column_names
from sartor.bounds._data import gram, matrix, squared_row_norms
from sartor.bounds._domains import NON_NEGATIVE, REAL, Array
from sartor.kernels._points import dense


class Margins(NamedTuple):
    """For each point, y f(x) / ‖f‖ and k(x, x). An intercept counts as a feature that is always 1."""

    margins: Array
    diagonal: Array


def read_margins(model: Any, X: Any, y: Any) -> Margins:
    """For a binary classifier with `coef_`, or with `dual_coef_`, `support_vectors_` and `kernel`."""
    if len(getattr(model, "classes_", ())) != 2 or not hasattr(model, "decision_function"):
        raise ValueError("model must be a fitted classifier of two classes, with a decision_function")
    points, y = matrix("X", X), np.asarray(y)
    if y.shape != (points.shape[0],):
        raise ValueError(f"y must have one label for each of the {points.shape[0]} rows of X; got shape {y.shape}")
    if not np.isin(y, model.classes_).all():
        raise ValueError(f"y holds a label that is not among the model's classes, {list(model.classes_)}")
    intercept = float(np.ravel(getattr(model, "intercept_", 0))[0])
    if hasattr(model, "coef_"):
        squared_norm, diagonal = float(np.sum(dense(model.coef_) ** 2)), squared_row_norms(points)
    elif all(hasattr(model, name) for name in ("dual_coef_", "support_vectors_", "kernel")):
        diagonal = NON_NEGATIVE.check("the kernel's diagonal", _kernel_diagonal(model, points, get_column_names(X)))
        support = _support_vectors(model, points)
        # αᵀKα, with Kα taken from the model itself.
        squared_norm = float(dense(model.dual_coef_).ravel() @ (np.ravel(model.decision_function(support)) - intercept))
    else:
        raise ValueError(f"model must be linear (coef_) or a kernel machine (dual_coef_); got {type(model).__name__}")
    if intercept != 0 or getattr(model, "fit_intercept", True):
        squared_norm, diagonal = squared_norm + intercept**2, diagonal + 1
    scores = REAL.check("the model's scores", np.ravel(model.decision_function(X)))
    signed = np.where(y == model.classes_[1], scores, -scores)
    return Margins(signed / np.sqrt(squared_norm) if squared_norm > 0 else np.zeros_like(signed), diagonal)


def _support_vectors(model: Any, X: Any) -> Any:
    if np.shape(model.support_vectors_)[0]:
        return model.support_vectors_
    # With a precomputed or callable kernel, scikit-learn keeps only their places among the training points.
    if getattr(model, "shape_fit_", X.shape) != X.shape:
        raise ValueError(f"X must be the data that the model was fitted on, of shape {model.shape_fit_}; got {X.shape}")
    return X[model.support_]


def _kernel_diagonal(model: Any, X: Any, column_names: Names) -> Array:
    kernel = model.kernel
    if hasattr(kernel, "matrix"):
        return gram(kernel, X, column_names).diagonal()
    if kernel == "precomputed":
        return gram(X).diagonal()
    blocks = (X[start : start + 256] for start in range(0, X.shape[0], 256))
    if callable(kernel):
        return np.concatenate([kernel(block, block).diagonal() for block in blocks])
    if kernel not in ("rbf", "poly") or (kernel == "poly" and model.coef0 < 0):
        raise ValueError(f"the bound needs a positive semidefinite kernel, and this {kernel!r} kernel is not one")
    if model.gamma == "scale":
        raise ValueError("gamma='scale' fits the kernel to the data, and the bound needs it fixed; give a number")
    from sklearn.metrics.pairwise import pairwise_kernels

    settings = {"gamma": None if model.gamma == "auto" else model.gamma, "degree": model.degree, "coef0": model.coef0}
    return np.concatenate(
        [pairwise_kernels(B, metric=kernel, filter_params=True, **settings).diagonal() for B in blocks]
    )
