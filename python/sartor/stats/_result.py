"""What every test takes and gives."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sartor._validation import align_columns, get_column_names
from sartor.kernels._points import Points, as_points, count, matching, number

MOST_RESAMPLES = 10**7


@dataclass(frozen=True, eq=False)
class KernelTestResult:
    """The outcome of a test. It unpacks as `statistic, pvalue`.

    Attributes:
        null: how the null distribution was found; never "auto".
        null_distribution: the resampled statistics, or None if a formula gave the p-value.
        block_length: in rows: the block of "wild" or of "t" on a series, or the least shift of "shift".
    """

    statistic: float
    pvalue: float
    null: str
    null_distribution: np.ndarray | None = field(default=None, repr=False)
    block_length: float | None = None

    def __iter__(self) -> Iterator[float]:
        return iter((self.statistic, self.pvalue))


class Resampling:
    """A test's checked options."""

    def __init__(self, null: str, allowed: tuple[str, ...], n_resamples: int, block_length: Any, rng: Any) -> None:
        if not isinstance(null, str) or null not in ("auto", *allowed):
            raise ValueError(f"null is {null!r}, but it must be one of {('auto', *allowed)}")
        if block_length is not None and null not in ("auto", "wild", "shift"):
            raise ValueError(f"block_length is for time series, but null is {null!r}")
        if count("n_resamples", n_resamples) > MOST_RESAMPLES:
            raise ValueError(f"n_resamples is {n_resamples}, but the limit is {MOST_RESAMPLES}")
        self.null, self.count, self.rng = null, int(n_resamples), generator(rng)
        self.block_length = None if block_length is None else number("block_length", block_length)

    def block_within(self, size: int) -> float | None:
        if self.block_length is not None and self.block_length > size // 2:
            raise ValueError(f"block_length is {self.block_length:g}, but it must be at most half of the {size} rows")
        return self.block_length

    def shifts(self, size: int, default_least: int) -> tuple[np.ndarray, float]:
        """Distinct shifts round a circle of `size` rows, and the least that was allowed in either direction."""
        least = math.ceil(self.block_within(size) or default_least)
        every = np.arange(least, size - least + 1)
        return every if len(every) <= self.count else self.rng.choice(every, self.count, replace=False), float(least)


def generator(rng: Any) -> np.random.Generator:
    if isinstance(rng, np.random.RandomState):
        rng = rng.randint(2**31, size=4)
    try:
        return np.random.default_rng(rng)
    except TypeError, ValueError:
        raise ValueError(f"rng is {rng!r}, but it must be None, a non-negative integer or a Generator") from None


def resampled_pvalue(statistic: float, resamples: np.ndarray, rounding: float) -> float:
    """The observed statistic counts as one resample, and a tie up to rounding counts against it."""
    reached = np.count_nonzero(resamples >= statistic - rounding - 1e-11 * abs(statistic))
    return (1 + int(reached)) / (1 + len(resamples))


def sample(value: Any, name: str, least: int) -> Points:
    points = as_points(value, name)
    if points.shape[0] < least:
        raise ValueError(f"{name} must have at least {least} rows, but it has {points.shape[0]}")
    return points


def check_two_samples(X: Any, Y: Any, min_row_count: int) -> tuple[Points, Points]:
    """Return two samples of the same variables, with the columns of Y in the order of X."""
    first = sample(X, "X", min_row_count)
    second = sample(align_columns(Y, get_column_names(X), "Y", "X"), "Y", min_row_count)
    matching(first, second)
    return first, second


def paired_samples(least: int, **values: Any) -> list[Points]:
    samples = [sample(value, name, least) for name, value in values.items()]
    if len({points.shape[0] for points in samples}) > 1:
        sizes = ", ".join(f"{name} has {points.shape[0]}" for name, points in zip(values, samples, strict=True))
        raise ValueError(f"the variables must have the same number of rows, but {sizes}")
    return samples
