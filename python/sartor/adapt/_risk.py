"""The target risk of a fitted model, from its losses on held-out source points."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from sartor import bounds
from sartor.adapt._kmm import KMM, unit_free_kernel
from sartor.adapt._weighting import OverlapWarning

_RIDGES = 10.0 ** np.arange(-1, 4)  # times k(x, x)


def _distinct_rows(X: Any) -> set[bytes]:
    X = sparse.csr_array(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    entries = np.column_stack([X.indices, X.data])
    return {row.tobytes() for row in np.split(entries, X.indptr[1:-1])}


def check_held_out(held_out: Any, errors: np.ndarray, training: Any) -> None:
    """Refuses what plainly voids a bound. Rows that repeat because the data are discrete are not held against it."""
    if not np.all((errors >= 0) & (errors <= 1)):
        raise ValueError(f"the losses must lie in [0, 1], but they run from {errors.min():g} to {errors.max():g}")
    seen, given = _distinct_rows(training), _distinct_rows(held_out)
    if len(seen) > 0.9 * training.shape[0] and len(seen & given) > 0.5 * min(len(seen), len(given)):
        raise ValueError("X repeats the training rows, but the bound holds only for points that fit did not see")


def from_weight_error(method: Any, held_out: Any, errors: np.ndarray, weight_error: Any, delta: float) -> bounds.Bound:
    if not hasattr(method, "predict"):
        raise ValueError(f"{type(method).__name__} has no weights for new points, so state norm, not weight_error")
    cap = float(method.weights_.max())
    error = min(float(np.mean(np.minimum(method.predict(held_out), cap) * errors)), cap)
    return bounds.estimated_weights_risk(
        weighted_error=error, max_weight=cap, weight_error=weight_error, n=len(errors), delta=delta
    )


def from_norm(
    kernel: Any,
    samples: tuple[Any, Any],
    held_out: Any,
    errors: np.ndarray,
    norm: Any,
    approximation: float,
    delta: float,
) -> bounds.Bound:
    source, target = samples
    # The theorem needs a kernel that the target sample did not shape.
    kernel = (kernel or unit_free_kernel(source)).fitted(source)
    if not kernel._is_stationary():
        raise ValueError(f"the bound needs a kernel that is a continuous function of x − y, which {kernel} is not")
    height = kernel._peak(source.shape[1])
    stated = {"norm": norm, "approximation": approximation, "kernel_max": height, "delta": delta}

    def match(ridge: float) -> tuple[bounds.Bound, np.ndarray]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", OverlapWarning)  # The mismatch is a term of the bound.
            weights = KMM(kernel, eps=0, ridge=ridge * height).fit(held_out, target).weights_
        masses = weights / weights.sum()
        mismatch = bounds.mmd(held_out, target, kernel=kernel, weights=masses).value
        sample = {"mismatch": mismatch, "weight_norm": np.linalg.norm(masses), "n_target": target.shape[0]}
        return bounds.matched_weights_risk(weighted_error=0, **sample, **stated), masses

    # The choice is made before the losses are looked at, so it costs no share of delta.
    bound, masses = min(map(match, _RIDGES), key=lambda found: np.sum(found[0].value))
    return bound.at(weighted_error=masses @ errors)
