"""Protects a constant from later writes to the user's array: small data is copied, and large data is sampled."""

import math
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from sartor.model.data import Compressed, Data, is_memory_mapped, is_sparse
from sartor.model.large import source_of

# Copying this many entries takes under 0.1 ms and 1 MB. A solve on them takes several times as long.
MAX_COPIED_SIZE = 100_000
# Reading one entry in this many touches 3% of the cache lines, and every row and column that is at least this long.
_SAMPLE_STRIDE = 251
# Each sample of a memory-mapped file can cost a disk read, and adds pages to the resident set.
_MAPPED_SAMPLE_COUNT = 16
# The key of a copy only has to separate most arrays, because a match is confirmed on all entries.
_KEY_SAMPLE_COUNT = 32

_copies: WeakValueDictionary[tuple[Any, ...], np.ndarray] = WeakValueDictionary()


def copy_if_small(data: Data) -> Data | None:
    """A read-only copy of `data`, or None if it is large or lazy."""
    if isinstance(data, np.ndarray):
        return _copy_array(data) if data.size <= MAX_COPIED_SIZE else None
    if isinstance(data, Compressed) and max(array.size for array in data[2:]) <= MAX_COPIED_SIZE:
        return Compressed(data.shape, data.by_rows, *map(_copy_array, data[2:]))
    return None


def _copy_array(array: np.ndarray) -> np.ndarray:
    """Equal arrays share a copy, so that repeated uses of one array take no more memory and become one input."""
    contents = array.tobytes("A")
    key = array.shape, array.strides, array.dtype, array.ravel("A")[:: array.size // _KEY_SAMPLE_COUNT + 1].tobytes()
    copy = _copies.get(key)
    if copy is None or copy.base != contents:
        copy = _copies[key] = np.ndarray(array.shape, array.dtype, contents, order="F" if array.flags.fnc else "C")
    return copy


class Fingerprint(NamedTuple):
    """Entries of borrowed data at a fixed stride, as they were when it entered an expression."""

    stride: int
    values: bytes
    indices: bytes  # of a sparse matrix
    checksum: int | None  # of all entries of a vector in memory, which a solve reads many times anyway


def _get_arrays(data: Data) -> tuple[np.ndarray, ...]:
    """The values, followed for a sparse matrix by the indices and the index pointers. Empty for lazy data."""
    source: Any = source_of(data)
    if isinstance(source, Compressed):
        return source.values, source.indices, source.starts
    if is_sparse(source):
        return source.data, source.indices, source.indptr
    return (source.T if source.flags.fnc else source,) if isinstance(source, np.ndarray) else ()


def _sample_entries(array: np.ndarray, stride: int) -> bytes:
    entries = array.reshape(-1) if array.flags.c_contiguous else array.flat
    return entries[::stride].tobytes() + entries[-1:].tobytes()


def compute_fingerprint(data: Data, stride: int | None = None) -> Fingerprint | None:
    """None for data that has no stored entries to sample, such as a Dask array."""
    if not (arrays := _get_arrays(data)):
        return None
    values = arrays[0]
    is_mapped = is_memory_mapped(values)
    if stride is None:
        stride = max(values.size // _MAPPED_SAMPLE_COUNT, 1) if is_mapped else _SAMPLE_STRIDE
        while values.ndim == 2 and math.gcd(stride, values.shape[1]) > 1:  # or some columns are never sampled
            stride += 1
    indices = _sample_entries(arrays[1], stride) if len(arrays) > 1 else b""
    checksum = int(values.view(np.uint64).sum()) if len(data.shape) == 1 and not is_mapped else None
    return Fingerprint(stride, _sample_entries(values, stride), indices, checksum)


def matches_fingerprint(data: Data, expected: Fingerprint) -> bool:
    actual = compute_fingerprint(data, expected.stride)
    if actual is None or actual == expected:
        return True
    if expected.indices:
        return _has_sampled_entries(data, expected)
    # Unpickling moves mapped data into memory, where it gains a checksum.
    return expected.checksum is None and actual.values == expected.values


def _has_sampled_entries(data: Data, expected: Fingerprint) -> bool:
    """Whether each sampled entry is still in its row or column. Many SciPy operations sort the indices in place."""
    values, indices, starts = _get_arrays(data)
    positions = [*range(0, values.size, expected.stride), values.size - 1]
    sampled_values = np.frombuffer(expected.values, values.dtype)
    sampled_indices = np.frombuffer(expected.indices, indices.dtype)
    if not len(positions) == len(sampled_values) == len(sampled_indices):
        return False
    lines = np.searchsorted(starts[:-1], positions, side="right") - 1
    for line, value, index in zip(lines, sampled_values, sampled_indices, strict=True):
        segment = slice(starts[line], starts[line + 1])
        if value not in values[segment][indices[segment] == index]:
            return False
    return True
