"""The wild bootstrap (Chwialkowski, Sejdinovic and Gretton 2014), with multipliers that are sums of slow cosines.

The statistic is the squared norm of a sequence's mean. Under the null hypothesis, that mean and the sequence's
projections onto slow cosines are nearly independent Gaussians of one covariance, so a random unit combination of them
is a resample. For one feature this is the t-test of Müller (2007). It allows for the noise in the estimated variance,
which autoregressive multipliers do not, and it needs a product with the cosines only, however many resamples there are.
"""

import numpy as np

from sartor.stats._memory import FEWEST_BLOCKS, Memory, warn_if_long
from sartor.stats._result import Resampling
from sartor.stats._tiles import spans

FEWEST_WILD_ROWS = 10
_MOST_COSINES = 127  # more would add no power


def cosine_count(size: int, memory: Memory, block_length: float | None) -> int:
    if size < FEWEST_WILD_ROWS:
        raise ValueError(f"the wild bootstrap needs at least {FEWEST_WILD_ROWS} rows, but there are {size}")
    if block_length is None:
        warn_if_long(memory, size)
        wanted = max(FEWEST_BLOCKS, size / memory.block_length())
    else:
        wanted = size / block_length
    return int(min(wanted, _MOST_COSINES, size - 1))


def cosines(size: int, count: int) -> np.ndarray:
    """A column of ones and the `count` slowest cosines: orthogonal, each with a mean square of 1."""
    basis = np.outer((np.arange(size) + 0.5) * (np.pi / size), np.arange(count + 1))
    np.cos(basis, out=basis)
    basis[:, 1:] *= np.sqrt(2)
    return basis


def rotations(projected: np.ndarray, options: Resampling) -> np.ndarray:
    """uᵀ · projected · u for random unit vectors u."""
    resamples = np.empty(options.count)
    for batch in spans(options.count, 4096):
        u = options.rng.standard_normal((len(resamples[batch]), len(projected)))
        resamples[batch] = np.einsum("ij,ij->i", u @ projected, u) / np.einsum("ij,ij->i", u, u)
    return resamples
