"""Reads large data some rows at a time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from sartor._native import core
from sartor.model.data import Blocked, Compressed, borrowed, compressed, is_dask, is_sparse, model_data, prepare


def source_of(data: Any) -> Any:
    return data.source if isinstance(data, Blocked) else data


def _by_rows(source: Any) -> Any:
    """The starts, indices and values of a sparse matrix that is stored by rows, or None."""
    if isinstance(source, Compressed):
        return source[2:] if source.by_rows else None
    return (source.indptr, source.indices, source.data) if is_sparse(source) and source.format == "csr" else None


def rows_of(data: Any, axis: int, start: int, stop: int, name: str = "a matrix") -> Any:
    """A range along an axis, with no copy where the type already fits."""
    source = source_of(data)
    if isinstance(source, np.ndarray):
        return source[:, start:stop] if axis else source[start:stop]
    starts, indices, values = _by_rows(source)
    first, last = starts[start], starts[stop]
    if starts[0] != 0 or not 0 <= first <= last <= len(values):
        raise ValueError(f"{name} is a corrupt sparse matrix: its indptr must rise from 0 to at most {len(values)}")
    parts = {"indptr": starts[start : stop + 1] - first, "indices": indices[first:last], "data": values[first:last]}
    return compressed(SimpleNamespace(format="csr", shape=(stop - start, source.shape[1]), **parts), name)


def chunks_of(array: Any, axis: int, heights: tuple[int, ...]) -> list[Any]:
    """A Dask array as one delayed value for each of the heights along an axis."""
    wanted = tuple(heights if k == axis else (size,) for k, size in enumerate(array.shape))
    return list((array if array.chunks == wanted else array.rechunk(wanted)).to_delayed().ravel())


@contextmanager
def locate_errors(first_row: int) -> Iterator[None]:
    """Name the block in the message of a ValueError, as the core does."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{error} (in the block that starts at row {first_row})") from None


def needs_source(data: Any) -> bool:
    """Whether the core could borrow `data` only after a conversion of all of it, or a transfer."""
    return isinstance(data, Blocked) or (isinstance(data, Compressed) and data.values.dtype != np.float64)


class LoadedArray(NamedTuple):
    data: Any  # as the core borrows it
    copied_bytes: int


def _load_array(data: Any) -> LoadedArray:
    data = borrowed(data)
    arrays = data[2:] if isinstance(data, Compressed) else [data]
    return LoadedArray(data, sum(array.nbytes for array in arrays if array.flags.owndata))


class ArraySource:
    """Data that the core loads whole or a range of rows at a time. The attributes are those of the core's ArraySource.

    Args:
        may_gather: whether `load_all` computes a Dask array. The core asks that only of a vector.
    """

    def __init__(self, data: Blocked | Compressed, name: str, may_gather: bool) -> None:
        self.data = source_of(data)
        self.shape = self.data.shape
        self.location = core.Location.MEMORY
        if isinstance(data, Blocked):
            self.location = core.Location.REMOTE if is_dask(self.data) else core.Location.FILE
        is_compressed = isinstance(self.data, Compressed) or is_sparse(self.data)
        self.float64_bytes = 12.0 * len(self.data.indices) if is_compressed else 8.0 * math.prod(self.shape)
        self.has_ranges = not is_compressed or _by_rows(self.data) is not None, not is_compressed
        self._name = name
        self._whole: Any = data
        self._may_gather = may_gather

    def load_all(self) -> LoadedArray:
        if self._may_gather and is_dask(source_of(self._whole)):
            self._whole = prepare(self.data.compute(), self._name)
        return _load_array(self._whole)

    def load_range(self, axis: int, start: int, stop: int) -> LoadedArray:
        with locate_errors(start):
            return _load_array(model_data(rows_of(self.data, axis, start, stop, self._name), self._name))
