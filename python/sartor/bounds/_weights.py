"""The random weight vectors that define each complexity: how to list them all, and how to draw a batch."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice
from math import comb, exp, inf, sqrt

import numpy as np
from numpy.typing import NDArray

from sartor.bounds._domains import Array
from sartor.bounds.transduction import split_mcdiarmid


@dataclass(frozen=True)
class Signs:
    """Independent weights: ±`scale` with probability `chance` each, and 0 otherwise."""

    n_points: int
    scale: float
    chance: float = 0.5

    @property
    def outcomes(self) -> float:
        return (2 if self.chance == 0.5 else 3) ** self.n_points if self.n_points < 64 else inf

    def every(self, rows: int) -> Iterator[tuple[Array, Array]]:
        """Batches of all the vectors, with their probabilities."""
        base = 2 if self.chance == 0.5 else 3
        values, chances = np.array([self.scale, -self.scale, 0]), np.array([self.chance] * 2 + [1 - 2 * self.chance])
        for start in range(0, int(self.outcomes), rows):
            numbers = np.arange(start, min(start + rows, int(self.outcomes)))
            digits = numbers[:, None] // base ** np.arange(self.n_points) % base
            yield values[digits], chances[digits].prod(axis=1)

    def draw(self, rng: np.random.Generator, out: Array) -> None:
        if self.chance == 0.5:
            _fill(out, _coins(rng, *out.shape), -self.scale, self.scale)
        else:
            rng.random(out=out)
            np.multiply((out < self.chance).view(np.int8) - (out >= 1 - self.chance), self.scale, out=out)

    def spread(self, lower: Array, upper: Array) -> float:
        """A supremum exceeds or misses its mean by spread·√ln(1/δ) at most, by McDiarmid's inequality."""
        return sqrt(2) * self.scale * float(np.linalg.norm(np.maximum(-lower, upper)))

    def ceiling(self, lower: Array, upper: Array) -> float:
        """The complexity of the whole box between the limits."""
        return self.chance * self.scale * float(np.sum(upper - lower))


@dataclass(frozen=True)
class Splits:
    """−1/`split` on a uniformly random subset of that size, and weights that sum to 1 on the rest."""

    n_points: int
    split: int

    @property
    def _few(self) -> int:
        return min(self.split, self.n_points - self.split)

    @property
    def outcomes(self) -> float:
        return comb(self.n_points, self._few) if self._few < 32 else inf

    def _weigh(self, smaller_side: NDArray[np.uint8], out: Array) -> None:
        inside, outside = -1 / self.split, 1 / (self.n_points - self.split)
        _fill(out, smaller_side, *((outside, inside) if self._few == self.split else (inside, outside)))

    def every(self, rows: int) -> Iterator[tuple[Array, Array]]:
        """Batches of all the vectors, with their probabilities."""
        subsets = combinations(range(self.n_points), self._few)
        while batch := list(islice(subsets, rows)):
            mask, weights = np.zeros((len(batch), self.n_points), np.uint8), np.empty((len(batch), self.n_points))
            np.put_along_axis(mask, np.array(batch), 1, axis=1)
            self._weigh(mask, weights)
            yield weights, np.full(len(batch), 1 / self.outcomes)

    def draw(self, rng: np.random.Generator, out: Array) -> None:
        self._weigh(_subsets(rng, len(out), self.n_points, self._few), out)

    def spread(self, lower: Array, upper: Array) -> float:
        """As for `Signs`, by the form of McDiarmid's inequality for splits."""
        rest = self.n_points - self.split
        swap = (1 / self.split + 1 / rest) * self.ceiling(lower, upper)
        return split_mcdiarmid(n_train=self.split, n_test=rest, delta=exp(-1), sensitivity=swap).value

    def ceiling(self, lower: Array, upper: Array) -> float:
        """The range of the values."""
        return max(float(upper.max() - lower.min()), 0.0)


def _fill(out: Array, mask: NDArray[np.uint8], at_zero: float, at_one: float) -> None:
    rows = max(1, 2**15 // out.shape[1])  # Both passes then run in the cache.
    for start in range(0, len(out), rows):
        block = out[start : start + rows]
        np.multiply(mask[start : start + rows], at_one - at_zero, out=block)
        block += at_zero


def _bytes(rng: np.random.Generator, rows: int, columns: int) -> NDArray[np.uint8]:
    words = rng.integers(2**64, size=-(-rows * columns // 8), dtype=np.uint64)
    return words.view(np.uint8)[: rows * columns].reshape(rows, columns)


def _coins(rng: np.random.Generator, rows: int, columns: int) -> NDArray[np.uint8]:
    return np.unpackbits(_bytes(rng, rows, -(-columns // 8)), axis=1, count=columns)


def _subsets(rng: np.random.Generator, rows: int, columns: int, size: int) -> NDArray[np.uint8]:
    """Rows with `size` ones, uniformly placed, for size ≤ columns / 2.

    Shuffling would cost several times the matrix product that follows. So start from independent coins of about the
    right bias, and flip random places until the count is right. No step favours a place, so no subset is favoured.
    """
    level = round(256 * size / columns)
    if level == 128:
        mask = _coins(rng, rows, columns)
    else:
        # Surplus ones are slow to find in a sparse row, so such a row starts empty.
        mask = (_bytes(rng, rows, columns) < (level if level >= 16 else 0)).view(np.uint8)
    flat, missing = mask.reshape(-1), size - mask.sum(axis=1, dtype=np.int32).astype(np.int64)
    while missing.any():
        owners = np.repeat(np.arange(rows), np.abs(missing))
        places = owners * columns + rng.integers(columns, size=len(owners))
        places = np.sort(places[flat[places] != (missing[owners] > 0)])
        places = places[np.diff(places, prepend=-1) > 0]
        flat[places] ^= 1
        missing -= np.sign(missing) * np.bincount(places // columns, minlength=rows)
    return mask
