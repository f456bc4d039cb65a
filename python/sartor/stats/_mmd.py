"""The maximum mean discrepancy and its two-sample test (Gretton, Borgwardt, Rasch, Schölkopf and Smola 2012)."""

import math
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sartor._native import core
from sartor._validation import Names, align_columns, get_column_names
from sartor.kernels import Kernel
from sartor.kernels._centering import evaluate_expansion, find_kernel_origin
from sartor.kernels._embedding import quadratic_forms, signed_masses
from sartor.kernels._points import as_matrix, as_points, matching, pooled_sample
from sartor.kernels._spread import Spread, bandwidth_sample, squared_mmd
from sartor.model.data import is_dask
from sartor.stats._memory import FEWEST_BLOCKS, NO_MEMORY, Memory, longest, memory_of, warn_if_long
from sartor.stats._result import KernelTestResult, Resampling, check_two_samples, resampled_pvalue
from sartor.stats._tiles import ROUNDING, TILE, Centred, Gram, fitted_kernel, spans
from sartor.stats._wild import FEWEST_WILD_ROWS, cosine_count, cosines, rotations

_SUBSETS_AT_ONCE = 2048


class _TwoSamples:
    """The m rows of X and then the n rows of Y, under one kernel."""

    column_names: Names = None

    def __init__(self, X: Any, Y: Any, kernel: Kernel | None, least: int) -> None:
        first, second = check_two_samples(X, Y, least)
        self.column_names = get_column_names(X, Y)
        self.kernel = fitted_kernel(kernel, first, second, column_names=self.column_names)
        self.m, self.n = first.shape[0], second.shape[0]
        self.points = pooled_sample([first, second], self.m + self.n)
        self.parts = slice(0, self.m), slice(self.m, self.m + self.n)

    @cached_property
    def gram(self) -> Gram:
        return Gram(self.kernel, self.points)

    @cached_property
    def sums(self) -> np.ndarray:
        """For each point, the sum of the kernel over X and that over Y."""
        return self.gram.lazy @ np.repeat(np.eye(2), (self.m, self.n), axis=0)

    @cached_property
    def biased(self) -> float:
        return float(quadratic_forms(self.gram.lazy, signed_masses(self.m, self.n)[None], self.gram.diagonal())[0])

    def unbiased(self) -> float:
        (x, y), m, n, diagonal = self.parts, self.m, self.n, self.gram.diagonal()
        within_x, within_y = (self.sums[x, 0] - diagonal[x]).sum(), (self.sums[y, 1] - diagonal[y]).sum()
        return float(within_x / (m * (m - 1)) + within_y / (n * (n - 1)) - 2 * self.sums[x, 1].sum() / (m * n))

    def memory(self) -> Memory:
        """The longer of the two samples' memories."""
        return longest(
            memory_of(Centred(self.gram.part(part), row_sums=self.sums[part, side]))
            for side, part in enumerate(self.parts)
            if part.stop - part.start > 2
        )

    def witness(self, points: Any) -> np.ndarray:
        at = as_points(align_columns(points, self.column_names, "points", "X"), "the points")
        matching(at, self.points, ("the points", "X"))
        origin = find_kernel_origin(self.points, self.kernel)
        gap = evaluate_expansion(self.kernel, as_matrix(at), self.points, signed_masses(self.m, self.n), origin)
        is_zero = self.biased <= ROUNDING * self.gram.diagonal().mean()
        return np.zeros_like(gap) if is_zero else gap / math.sqrt(self.biased)


@dataclass(frozen=True, eq=False)
class MMDResult(KernelTestResult):
    """The outcome of `mmd_test`.

    Attributes:
        kernel: the kernel that was used, with its bandwidth.
    """

    _: KW_ONLY
    kernel: Kernel
    _samples: _TwoSamples = field(repr=False)

    def witness(self, points: Any) -> np.ndarray:
        """The function of unit norm whose mean over X most exceeds its mean over Y: positive where X is denser."""
        return self._samples.witness(points)


def mmd(X: Any, Y: Any, kernel: Kernel | None = None, *, unbiased: bool = True) -> float:
    """The squared MMD of two samples, with a point in each row. The unbiased estimate can be negative.

    The kernel is a Gaussian by default. An open bandwidth is set from both samples together. Either sample may be
    a Dask array.
    """
    if is_dask(X) or is_dask(Y):
        first, second = Spread(X, "X", 1 + unbiased), Spread(Y, "Y", 1 + unbiased)
        subsample = bandwidth_sample(first, second)
        kernel = fitted_kernel(kernel, subsample, column_names=get_column_names(X, Y))
        origin = find_kernel_origin(subsample, kernel)
        first.subtract_origin(origin)
        second.subtract_origin(origin)
        return squared_mmd(kernel, first, second, unbiased)
    samples = _TwoSamples(X, Y, kernel, least=2 if unbiased else 1)
    return samples.unbiased() if unbiased else samples.biased


def mmd_test(
    X: Any,
    Y: Any,
    kernel: Kernel | None = None,
    *,
    null: str = "auto",
    n_resamples: int = 999,
    block_length: float | None = None,
    rng: Any = None,
) -> MMDResult:
    """Tests whether the rows of X and of Y have the same distribution. The statistic is `mmd(X, Y, kernel)`.

    Args:
        null: "permutation" for independent rows; "wild" or "shift" for stationary series in time order. If either
            sample is autocorrelated, "auto" takes "wild", or "shift" for a short series beside a long one.
        block_length: the wild bootstrap's block, in rows of the shorter sample, or the least shift. By default the
            block comes from the autocorrelation, and every shift counts.
        rng: a seed or a NumPy generator.
    """
    options = Resampling(null, ("permutation", "shift", "wild"), n_resamples, block_length, rng)
    samples = _TwoSamples(X, Y, kernel, least=2)
    m, n, statistic = samples.m, samples.n, samples.unbiased()
    centred = Centred(samples.gram, row_sums=samples.sums.sum(axis=1))
    memory = samples.memory() if null != "permutation" and block_length is None else NO_MEMORY
    if null == "auto":
        null = "wild" if block_length is not None else _default_null(min(m, n), max(m, n), memory)

    # Each null gives sums of `centred` over X × X. As its rows sum to zero, the statistic is a multiple of that sum.
    if null == "permutation":
        seeds = options.rng.integers(2**64, size=options.count, dtype=np.uint64)
        native, batches = samples.gram.lazy.native(), spans(options.count, _SUBSETS_AT_ONCE)
        sums = 2 * np.concatenate([core.random_subset_sums(native, centred.offsets, m, seeds[b]) for b in batches])
    elif null == "shift":
        warn_if_long(memory, m + n)
        starts, block_length = options.shifts(m + n, default_least=1)
        sums = _window_sums(centred, min(m, n))[(starts + (m if n < m else 0)) % (m + n)]
    else:
        count = cosine_count(min(m, n), memory, options.block_within(min(m, n)))
        basis = np.vstack([cosines(m, count), cosines(n, count)])
        basis *= signed_masses(m, n)[:, None] / (1 / m + 1 / n)
        sums, block_length = rotations(centred.projected(basis), options), min(m, n) / count
    resamples = (1 / (m * (m - 1)) + 1 / (n * (n - 1)) + 2 / (m * n)) * sums
    pvalue = resampled_pvalue(statistic, resamples, centred.rounding)
    return MMDResult(statistic, pvalue, null, resamples, block_length, kernel=samples.kernel, _samples=samples)


def _default_null(shorter: int, longer: int, memory: Memory) -> str:
    """A short series cannot show the variance of its own mean, but windows of a long one can."""
    if not memory.is_present:
        return "permutation"
    is_short = shorter < 2 * FEWEST_BLOCKS * memory.block_length() and 3 * shorter <= longer
    return "shift" if is_short or shorter < FEWEST_WILD_ROWS else "wild"


def _window_sums(matrix: Centred, width: int) -> np.ndarray:
    """For each start, the sum of a hollow matrix over `width` consecutive rows and columns, counted round a circle."""
    n, index = matrix.size, np.arange(matrix.size)
    ahead, behind, first = np.zeros(n), np.zeros(n), 0.0  # each row's sum over the width − 1 columns after, and before
    for rows in spans(n, TILE):
        for columns in spans(n, TILE):
            if width <= (columns.start - rows.stop + 1) % n <= n - 2 * TILE:
                continue
            pairs = matrix.block(rows, columns) * ((index[columns] - index[rows, None]) % n < width)
            ahead[rows] += pairs.sum(axis=1)
            behind[columns] += pairs.sum(axis=0)
            first += pairs[index[rows] < width][:, index[columns] < width].sum()
    return 2 * (first + np.r_[0, np.cumsum(np.roll(behind, -width) - ahead)[:-1]])
