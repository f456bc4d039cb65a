"""Whether the inputs have shifted, how, and what reweighting could do about it."""

import math
import warnings
from typing import Any

import numpy as np
from scipy import sparse, special, stats
from sklearn.neighbors import NearestNeighbors

from sartor._validation import get_column_names
from sartor.adapt._diagnosis import Diagnosis, FeatureShift
from sartor.adapt._discriminative import FOLDS, DiscriminativeWeights
from sartor.adapt._kmm import fit_weighting
from sartor.adapt._samples import center_samples, divided, spreads, two_samples
from sartor.adapt._weighting import OverlapWarning
from sartor.kernels._centering import find_origin
from sartor.kernels._points import count, dense, number, sampled_rows, stacked
from sartor.stats import mmd_test

_LEAST_POINTS = 2 * FOLDS
_COLUMNS_AT_ONCE = 256


def _memory(X: np.ndarray) -> np.ndarray:
    """For each column, how many rows are worth an independent one: the sum of the autocorrelations of its ranks."""
    n = len(X)
    spectrum = np.fft.rfft(stats.rankdata(X, axis=0) - (n + 1) / 2, 2 * n, axis=0)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2, axis=0)[:n]
    correlations = covariances[1:] / np.maximum(covariances[0], 1e-300)
    before_the_noise = np.logical_and.accumulate(correlations > 0, axis=0)
    return np.where(correlations[0] > 2 / math.sqrt(n), 1 + 2 * np.sum(correlations * before_the_noise, axis=0), 1)


def _compare_columns(source: np.ndarray, target: np.ndarray, independent: bool) -> np.ndarray:
    """Rows of Kolmogorov–Smirnov distances, mean shifts and p-values."""
    m, n, pooled = len(source), len(target), np.vstack([source, target])
    order = np.argsort(pooled, axis=0)
    gaps = np.abs(np.cumsum(np.where(order < m, 1 / m, -1 / n), axis=0))[:-1]
    distances = np.max(gaps * (np.diff(np.take_along_axis(pooled, order, axis=0), axis=0) > 0), axis=0)
    variance = 1 / m + 1 / n if independent else _memory(source) / m + _memory(target) / n
    return np.array(
        [distances, target.mean(axis=0) - source.mean(axis=0), special.kolmogorov(distances / variance**0.5)]
    )


def _feature_shifts(source: Any, target: Any, names: Any, independent: bool) -> tuple[FeatureShift, ...]:
    width = source.shape[1]
    blocks = [slice(start, start + _COLUMNS_AT_ONCE) for start in range(0, width, _COLUMNS_AT_ONCE)]
    parts = [_compare_columns(dense(source[:, block]), dense(target[:, block]), independent) for block in blocks]
    distances, shifts, pvalues = np.hstack(parts)
    order = np.lexsort((-distances, pvalues))
    adjusted = np.minimum(np.maximum.accumulate(pvalues[order] * np.arange(width, 0, -1)), 1)
    columns = distances[order].tolist(), shifts[order].tolist(), adjusted.tolist()
    return tuple(map(FeatureShift, [names[place] for place in order], *columns, strict=True))


def _held_out_log_ratios(source: Any, target: Any, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each half of the points is scored by a fit to the other. Squares let the classifier see a change of spread."""
    samples = [stacked(X.T, (X * X).T).T for X in (source, target)]
    halves = [rng.permutation(X.shape[0]) % 2 == 0 for X in samples]
    ratios = [np.empty(X.shape[0]) for X in samples]
    for side in (True, False):
        fitted = DiscriminativeWeights().fit(*(X[half != side] for X, half in zip(samples, halves, strict=True)))
        for X, half, values in zip(samples, halves, ratios, strict=True):
            values[half == side] = np.log(np.maximum(fitted.predict(X[half == side]), 1e-12))
    return ratios[0], ratios[1]


def _coverage(source: Any, target: Any) -> float:
    search = NearestNeighbors(n_neighbors=1).fit(source)
    reach = np.quantile(search.kneighbors()[0], 0.99)
    return float(np.mean(search.kneighbors(target)[0] <= reach + 1e-5))  # The features have unit variance.


def diagnose(
    X_source: Any,
    X_target: Any,
    method: Any = None,
    *,
    feature_names: Any = None,
    level: float = 0.05,
    null: str = "auto",
    max_points: int = 2000,
    random_state: Any = 0,
) -> Diagnosis:
    """Compares the inputs of two domains, each of at least 10 points. The units of the features do not matter.

    Args:
        method: the reweighting whose effective sample size is reported; by default that of `Reweighted`.
        feature_names: by default the columns of a data frame, or else their places.
        level: the chance of a false alarm.
        null: as in `sartor.stats.mmd_test`. The default allows for time series.
        max_points: the most rows of each sample that are examined.
    """
    source, target = two_samples(X_source, X_target, _LEAST_POINTS)
    column_names = get_column_names(X_source, X_target)
    names = list((column_names or range(source.shape[1])) if feature_names is None else feature_names)
    if len(names) != source.shape[1]:
        raise ValueError(f"feature_names has {len(names)} entries, but there are {source.shape[1]} features")
    if not 0.002 <= number("level", level) < 1:
        raise ValueError(f"level is {level}, but it must be from 0.002, which the resamples can reach, to below 1")
    if count("max_points", max_points) < _LEAST_POINTS:
        raise ValueError(f"max_points is {max_points}, but it must be at least {_LEAST_POINTS}")
    sizes, rng = (source.shape[0], target.shape[0]), np.random.default_rng(random_state)
    source, target = (X[sampled_rows(X.shape[0], max_points, rng)] for X in (source, target))
    scales = spreads(source, target)
    origin = find_origin(source) if sparse.issparse(source) else stacked(source, target).mean(axis=0)
    first, second = (divided(X, scales) for X in center_samples(source, target, origin))

    test = mmd_test(first, second, null=null, rng=rng)
    features = _feature_shifts(first, second, names, independent=null == "permutation")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OverlapWarning)  # The overlap is what is being reported.
        log_ratios = _held_out_log_ratios(first, second, rng)
        weighting = fit_weighting(method, source, target, column_names)
    return Diagnosis(
        pvalue=min(2 * min(test.pvalue, features[0].pvalue), 1.0),
        level=level,
        mmd=math.sqrt(max(test.statistic, 0)),
        serial=test.null == "wild",
        features=features,
        overlap=min(float(np.mean(log_ratios[0] > 0) + np.mean(log_ratios[1] <= 0)), 1.0),
        coverage=_coverage(first, second),
        weights=weighting.weights_,
        effective_sample_size=weighting.effective_sample_size_ * sizes[0] / source.shape[0],
        log_ratios=log_ratios,
        sizes=sizes,
        examined=(source.shape[0], target.shape[0]),
    )
