"""An estimate of the β-mixing coefficient from one path."""

from math import log
from typing import Any, NamedTuple

import numpy as np

from sartor.bounds._domains import COUNT, REAL


class BetaEstimate(NamedTuple):
    """A diagnostic, never a certificate. `noise_floor` is the same estimate once the series is shuffled."""

    estimate: float
    noise_floor: float


def estimate_beta(series: Any, *, lag: int, window: int = 1, bins: int = 4, seed: Any = 0) -> BetaEstimate:
    """The histogram estimate of β(lag) between two windows (McDonald, Shalizi and Schervish 2011).

    A series with more distinct values than `bins` is cut at its quantiles.
    """
    values = REAL.check("series", series)
    lag, window, bins = (int(COUNT.scalar(*item)) for item in (("lag", lag), ("window", window), ("bins", bins)))
    if values.ndim != 1 or len(values) < lag + 2 * window:
        raise ValueError(f"series must be a vector of at least lag + 2·window values; got shape {values.shape}")
    if 2 * window * log(bins) > log(2**24) + 1e-9:
        raise ValueError(f"the histogram may have 2^24 cells; bins^(2·window) is {bins}^{2 * window}")
    levels, codes = np.unique(values, return_inverse=True)
    if len(levels) > bins:
        codes = np.searchsorted(np.quantile(values, np.arange(1, bins) / bins), values)
    cells, shift = bins**window, lag + window - 1

    def estimate(codes: Any) -> float:
        words = np.lib.stride_tricks.sliding_window_view(codes, window) @ bins ** np.arange(window)
        single = np.bincount(words, minlength=cells) / len(words)
        joint = np.bincount(words[:-shift] * cells + words[shift:], minlength=cells**2) / (len(words) - shift)
        return float(np.abs(joint - np.outer(single, single).ravel()).sum() / 2)

    return BetaEstimate(estimate(codes), estimate(np.random.default_rng(seed).permutation(codes)))
