"""Symmetric matrices that are made a block at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from sartor._validation import Names
from sartor.kernels import Gaussian, Kernel
from sartor.kernels._centering import center_for_distances
from sartor.kernels._kernel import checked_kernel
from sartor.kernels._points import Points, as_matrix

TILE = 384  # a few tiles stay in the cache together
ROUNDING = 1e-13  # of a mean of entries, relative to the largest

type Rows = slice | np.ndarray


def spans(stop: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, stop)) for start in range(0, stop, step)]


def lower_tiles(size: int, side: int = TILE) -> Iterator[tuple[slice, slice, int]]:
    """The rows and columns of each tile up to the diagonal, and how often it occurs in the whole matrix."""
    for rows in spans(size, side):
        for columns in spans(rows.stop, side):
            yield rows, columns, 1 if rows == columns else 2


def fitted_kernel(kernel: Kernel | None, *samples: Points, column_names: Names = None) -> Kernel:
    return (checked_kernel(kernel, column_names) or Gaussian()).fitted(*samples)


class Tiled(ABC):
    size: int

    @abstractmethod
    def block(self, rows: Rows, columns: Rows) -> np.ndarray:
        """A new array. Rows and columns are two bounded slices, or one array of distinct indices."""

    @abstractmethod
    def diagonal(self) -> np.ndarray: ...

    def row_sums(self) -> np.ndarray:
        sums = np.zeros(self.size)
        for rows, columns, copies in lower_tiles(self.size):
            tile = self.block(rows, columns)
            sums[rows] += tile.sum(axis=1)
            if copies == 2:
                sums[columns] += tile.sum(axis=0)
        return sums

    def projected(self, basis: np.ndarray) -> np.ndarray:
        """basisᵀ · this · basis."""
        total = np.zeros((basis.shape[1],) * 2)
        for rows in spans(self.size, TILE):
            strip = self.block(rows, rows) @ basis[rows]
            for columns in spans(rows.start, TILE):
                strip += 2 * (self.block(rows, columns) @ basis[columns])
            total += basis[rows].T @ strip
        return (total + total.T) / 2


class Gram(Tiled):
    """The matrix of a fitted kernel, for use after centring."""

    def __init__(self, kernel: Kernel, points: Any, *, recentre: bool = True) -> None:
        if recentre:
            points = center_for_distances(kernel, points)  # centring removes the origin anyway, but not its rounding
        self.kernel, self.points, self.size = kernel, points, points.shape[0]
        self.lazy = kernel.matrix(points)
        self._only_tile = np.asarray(self.lazy) if self.size <= TILE else None

    @classmethod
    def of(cls, kernel: Kernel | None, points: Points) -> Gram:
        return cls(fitted_kernel(kernel, points), as_matrix(points))

    def part(self, rows: slice) -> Gram:
        return Gram(self.kernel, self.points[rows], recentre=False)

    def block(self, rows: Rows, columns: Rows) -> np.ndarray:
        if self._only_tile is not None:
            return self._only_tile[rows][:, columns].copy()
        return np.asarray(self.kernel.matrix(self.points[rows], self.points[columns]))

    def diagonal(self) -> np.ndarray:
        return self.lazy.diagonal() if self._only_tile is None else self._only_tile.diagonal()

    def row_sums(self) -> np.ndarray:
        return self.lazy.sum(axis=1) if self._only_tile is None else self._only_tile.sum(axis=1)


class Product(Tiled):
    """Entry by entry."""

    def __init__(self, first: Tiled, second: Tiled) -> None:
        self.first, self.second, self.size = first, second, first.size

    def block(self, rows: Rows, columns: Rows) -> np.ndarray:
        block = self.first.block(rows, columns)
        block *= self.second.block(rows, columns)
        return block

    def diagonal(self) -> np.ndarray:
        return self.first.diagonal() * self.second.diagonal()


class Centred(Tiled):
    """source[i, j] − offsets[i] − offsets[j], with rows that sum to zero.

    If it is `hollow` its diagonal is zero, and the rows sum to zero without it. That is the U-centring of Székely and
    Rizzo (2014), which makes a sum over pairs an unbiased estimate.
    """

    def __init__(self, source: Tiled, *, hollow: bool = True, row_sums: np.ndarray | None = None) -> None:
        n, diagonal = source.size, source.diagonal()
        sums = source.row_sums() if row_sums is None else row_sums
        if hollow:
            sums = sums - diagonal
            self.offsets = (sums - sums.sum() / (2 * (n - 1))) / (n - 2)
        else:
            self.offsets = (sums - sums.mean() / 2) / n
        self.source, self.size, self.hollow = source, n, hollow
        self.spreads = diagonal - 2 * self.offsets  # each point's squared distance from the mean embedding
        self.rounding = ROUNDING * float(np.abs(diagonal).mean())

    def block(self, rows: Rows, columns: Rows) -> np.ndarray:
        block = self.source.block(rows, columns)
        block -= self.offsets[rows, None]
        block -= self.offsets[columns]
        if self.hollow:
            ahead = rows.start - columns.start if isinstance(rows, slice) and isinstance(columns, slice) else 0
            np.fill_diagonal(block[max(-ahead, 0) :, max(ahead, 0) :], 0)
        return block

    def diagonal(self) -> np.ndarray:
        return np.zeros(self.size) if self.hollow else self.spreads
