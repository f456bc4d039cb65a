"""Fitting under weights, and importance-weighted cross-validation (Sugiyama, Krauledat and Müller 2007)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.validation import has_fit_parameter

from sartor.kernels._points import number

type Loss = Callable[[np.ndarray, np.ndarray], Any]


def fit_weighted(estimator: Any, X: Any, y: Any, weights: np.ndarray) -> Any:
    """A fitted clone. The weights are scaled to a mean of 1, so that a penalty keeps its meaning.

    They go to the last step of a pipeline. An estimator that takes none gets each row about as often as its weight.
    """
    if not weights.any():
        raise ValueError("all the weights are zero, so there is nothing to fit: the domains do not overlap")
    fitted = last = clone(estimator)
    weights, route = weights / weights.mean(), ""
    while isinstance(last, Pipeline):
        route, last = f"{route}{last.steps[-1][0]}__", last.steps[-1][1]
    if has_fit_parameter(last, "sample_weight"):
        return fitted.fit(X, y, **{f"{route}sample_weight": weights})
    # The order is shuffled, since evenly spaced draws could fall into step with a pattern in the rows.
    order = np.random.default_rng(0).permutation(len(weights))
    rows = np.sort(order[np.searchsorted(np.cumsum(weights[order]), np.arange(len(weights)) + 0.5)])
    return fitted.fit(*(_safe_indexing(part, rows) for part in indexable(X, y)))


def losses(estimator: Any, X: Any, y: Any, loss: Loss | None) -> np.ndarray:
    """One for each row: by default the 0-1 loss of a classifier, and else the squared error."""
    truth, predictions = np.asarray(y), np.asarray(estimator.predict(X))
    if truth.size != predictions.size or len(truth) != len(predictions):
        raise ValueError(f"y has shape {truth.shape}, but the predictions have shape {predictions.shape}")
    if truth.dtype.kind == "f" and np.isnan(truth).any():
        raise ValueError("y contains NaN")
    truth = truth.reshape(predictions.shape)
    if loss is None:
        errors = truth != predictions if is_classifier(estimator) else (truth - predictions) ** 2
        return errors.reshape(len(errors), -1).mean(axis=1)
    values = np.asarray(loss(truth, predictions), dtype=float)
    if values.shape != (len(truth),):
        raise ValueError(f"loss gave shape {values.shape}, but it must give one value for each of {len(truth)} rows")
    return values


def importance_weighted_cv(
    estimator: Any, X: Any, y: Any, weights: Any, *, flattening: float = 1.0, loss: Loss | None = None, cv: Any = 10
) -> np.ndarray:
    """For each fold, the mean of weight × loss on the rows that it holds out. Their mean estimates the target risk.

    Args:
        weights: the density ratio at each row, such as the `weights_` of `KMM`.
        flattening: the estimator is trained with the weights to this power. It is always judged with them in full.
        loss: a function of the labels and the predictions, with a value for each row.
        cv: as in scikit-learn.
    """
    X, y = indexable(X, y)
    ratios, power = np.asarray(weights, dtype=float), number("flattening", flattening, zero=True)
    if ratios.shape != (len(y),) or not np.all((ratios >= 0) & (ratios < np.inf)):
        raise ValueError(f"weights must be {len(y)} finite numbers that are not negative, one for each row")
    scores = []
    for kept, held in check_cv(cv, y, classifier=is_classifier(estimator)).split(X, y):
        fitted = fit_weighted(estimator, _safe_indexing(X, kept), _safe_indexing(y, kept), ratios[kept] ** power)
        scores.append(np.mean(ratios[held] * losses(fitted, _safe_indexing(X, held), _safe_indexing(y, held), loss)))
    return np.array(scores)
