"""Whether rows depend on their neighbours, and over what distance."""

import inspect
import math
import traceback
import warnings
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from sartor.stats._tiles import Centred, spans

FEWEST_BLOCKS = 4
_FEWEST_ROWS = 12  # to judge their order by
_FIRST_LAGS = 64
# Standard scores that count as dependence: at the first lag, summed over the first lags, and at any one lag.
_NEIGHBOUR_SCORE, _SUMMED_SCORE, _SINGLE_SCORE = 2.5, 3.3, 5.0
_BIAS = 0.05  # allowed in a bootstrap's mean, in units of the null distribution's scale


class DependenceWarning(UserWarning):
    """The rows depend on each other over so much of the sample that no test is sure to keep its level."""


class Memory(NamedTuple):
    """The serial dependence of a sequence in a kernel's feature space."""

    correlations: np.ndarray  # at lags 1, 2, …, as far as they matter; empty if the rows look exchangeable
    dimension: float  # the effective number of features

    @property
    def is_present(self) -> bool:
        return len(self.correlations) > 0

    def times(self, other: Memory) -> Memory:
        """That of the products of two independent sequences."""
        lags = min(len(self.correlations), len(other.correlations))
        return Memory(self.correlations[:lags] * other.correlations[:lags], self.dimension * other.dimension)

    def reach(self) -> float:
        """The r for which the spectrum falls from frequency 0 as 1 − (r ω)², if correlations decay geometrically."""
        positive = np.maximum(self.correlations, 0)
        total = float(positive.sum())
        mean_lag = float(positive @ np.arange(1, len(positive) + 1)) / (total or 1)
        return mean_lag * math.sqrt(2 * total / (1 + 2 * total))

    def block_length(self) -> float:
        """The l for which the spectrum is nearly flat up to frequency π / l. More features need it flatter."""
        return max(1.0, math.pi * self.reach() * math.sqrt(math.sqrt(self.dimension) / (3 * _BIAS)))


NO_MEMORY = Memory(np.empty(0), 1.0)


def longest(memories: Iterable[Memory]) -> Memory:
    return max(memories, key=lambda each: (each.is_present, each.block_length()), default=NO_MEMORY)


def memory_of(matrix: Centred) -> Memory:
    """Reads the diagonals of a hollow Gram matrix: their means are the autocovariances, and zero for shuffled rows."""
    n, variance = matrix.size, float(matrix.spreads.mean())
    if n < _FEWEST_ROWS:
        return NO_MEMORY
    lags = min(_FIRST_LAGS, n // 4)
    while True:
        pairs = n - np.arange(1, lags + 1)
        sums, squares = _diagonal_sums(matrix, lags)
        size = math.sqrt(squares.sum() / pairs.sum())
        if min(size, variance) <= matrix.rounding:
            return NO_MEMORY
        correlations = sums / pairs / variance
        # A diagonal's own squares keep a few chance coincidences of rare events from passing for dependence.
        span = _span(sums / np.sqrt(np.maximum(pairs * size**2, squares)), correlations, n)
        if span <= lags or lags == n // 4:
            return Memory(correlations[:span], max(1.0, (variance / size) ** 2))
        lags = min(4 * lags, n // 4)


def _diagonal_sums(matrix: Centred, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """The sum of each of the first diagonals above the main one, and the sum of its squares."""
    sums, squares = np.zeros(lags), np.zeros(lags)
    for rows in spans(matrix.size, 128):
        strip = matrix.block(rows, slice(rows.start, min(rows.stop + lags, matrix.size)))
        height, width = len(strip), len(strip) + lags
        padded = np.zeros(height * (width + 1))
        padded[: height * width].reshape(height, width)[:, : strip.shape[1]] = strip
        band = padded.reshape(height, width + 1)[:, 1 : lags + 1]  # one more column makes each diagonal a column
        sums += band.sum(axis=0)
        squares += np.einsum("ij,ij->j", band, band)
    return sums, squares


def _span(scores: np.ndarray, correlations: np.ndarray, n: int) -> int:
    """How many lags matter."""
    lags = np.arange(1, len(scores) + 1)
    # A sum over h lags has a skewness of up to 3 √(h / n), which stretches its upper tail by the last factor.
    summed = np.cumsum(scores) / np.sqrt(lags) / (1 + 1.5 * np.sqrt(lags / n))
    span = 0
    if abs(scores[0]) > _NEIGHBOUR_SCORE or summed.max() > _SUMMED_SCORE:
        # Under geometric decay the summed score peaks near one decay time.
        span = 3 * (1 + int(summed.argmax())) if summed.max() > _NEIGHBOUR_SCORE else 3
    noise = math.sqrt(1 + 2 * float(np.sum(correlations[:span] ** 2)))  # Bartlett's formula
    seasons = np.flatnonzero(np.abs(scores) > _SINGLE_SCORE * noise)
    return max(span, 1 + int(seasons[-1])) if len(seasons) else span


def warn_if_long(memory: Memory, size: int) -> None:
    if 5 * FEWEST_BLOCKS * memory.reach() > size:
        callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe()))
        warnings.warn(
            f"the {size} rows are correlated over about {memory.reach():.0f} steps, which is too far for the p-value "
            "to be trusted. Remove any trend or season. If the rows are independent and only sorted, shuffle them",
            DependenceWarning,
            stacklevel=1 + len(list(takewhile(lambda name: name.startswith("sartor."), callers))),
        )
