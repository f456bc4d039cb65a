"""Turns users' arrays into the forms that the core borrows, with no copy where the type already fits."""

import datetime
import mmap
import sys
from typing import Any, NamedTuple

import numpy as np

_LARGEST_INDEX = 2**31 - 1
_DOUBLE = np.dtype(np.float64)
_SMALL = 100_000  # entries
_TEMPORAL_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


class Compressed(NamedTuple):
    """A sparse matrix by rows or by columns. The core checks its indices."""

    shape: tuple[int, int]
    by_rows: bool
    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray


class LazyMatrix:
    """A matrix that computes its entries when they are needed."""

    shape: tuple[int, int]

    def native(self) -> Any:
        """The core's matrix."""
        raise NotImplementedError


class Blocked(LazyMatrix):
    """A Dask array or a memory-mapped one, which a solve may read a block of rows at a time."""

    def __init__(self, source: Any, name: str) -> None:
        if source.ndim > 2 or source.dtype.kind not in "biuf":
            raise ValueError(
                f"{name} has shape {source.shape} and type {source.dtype}, and only vectors and matrices of real "
                "numbers are supported"
            )
        if np.isnan(source.shape).any():
            raise ValueError(f"{name} has blocks of unknown size: call its compute_chunk_sizes() first")
        self.source, self.shape, self._name = source, source.shape, name

    def native(self) -> Any:
        return _in_memory(self.source, self._name)


Data = np.ndarray | Compressed | LazyMatrix


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def is_dask(value: Any) -> bool:
    return "dask.array" in sys.modules and isinstance(value, sys.modules["dask.array"].Array)


def _is_mapped(value: Any) -> bool:
    owner = value.data if is_sparse(value) and value.format in ("csr", "csc") else value
    if not isinstance(owner, np.ndarray) or owner.size < _SMALL or isinstance(owner, np.ma.MaskedArray):
        return False
    return is_memory_mapped(owner)


def is_memory_mapped(array: np.ndarray) -> bool:
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, mmap.mmap)


def prepare(value: Any, name: str) -> Data:
    """`value` as a contiguous float64 array of at most two dimensions, a compressed matrix or a lazy one."""
    if type(value) is np.ndarray and value.dtype == _DOUBLE and value.ndim <= 2:
        flags = value.flags
        if flags.forc and flags.aligned:
            return value
    elif type(value) is float:
        return np.array(value)
    elif isinstance(value, Compressed | LazyMatrix):
        return value
    elif is_sparse(value):
        return compressed(value, name) if value.ndim == 2 else _dense(value.toarray(), name)
    return _dense(value, name)


def model_data(value: Any, name: str) -> Data:
    """Like `prepare`, but with no copy of a float32 matrix, or of data that may be larger than memory."""
    if type(value) is float:
        return np.array(value)
    if type(value) is np.ndarray and value.size < _SMALL:
        return prepare(value, name) if value.dtype is _DOUBLE else _in_memory(value, name)
    if (is_dask(value) and value.ndim > 0) or (_is_mapped(value) and value.ndim == 2):
        return Blocked(value, name)
    return _in_memory(value, name)


def _in_memory(value: Any, name: str) -> Data:
    if isinstance(value, np.ndarray) and value.dtype == np.float32 and value.ndim == 2 and min(value.shape) > 1:
        return _dense(value, name, np.float32)
    if is_sparse(value) and value.dtype == np.float32 and value.ndim == 2:
        return compressed(value, name, np.float32)
    return prepare(value, name)


def borrowed(data: Data) -> Any:
    """As the core takes it. Sparse float32 is widened only now, so that a solve in blocks never widens all of it."""
    if isinstance(data, LazyMatrix):
        data = data.native()
    if isinstance(data, Compressed) and data.values.dtype != np.float64:
        return data._replace(values=data.values.astype(np.float64))
    return data


def stored_values(data: Data) -> np.ndarray | None:
    if isinstance(data, Blocked):
        return _values_in(data.source)
    return data.values if isinstance(data, Compressed) else data if isinstance(data, np.ndarray) else None


def _values_in(source: Any) -> Any:
    """For a Dask array, the extremes: they have all its signs."""
    if not is_dask(source):
        return source.data if is_sparse(source) else source
    if not isinstance(source._meta, np.ndarray) or source.size == 0:
        return None
    dask = sys.modules["dask"]
    return np.concatenate(dask.compute(*map(dask.delayed(_extremes), source.to_delayed().ravel())))


def _extremes(block: np.ndarray) -> np.ndarray:
    """Dask's own reductions fail on a matrix with empty blocks."""
    return np.array([block.min(), block.max()]) if block.size else block.ravel()


def get_diagonal_entries(data: Data) -> np.ndarray | None:
    """The stored entries on the diagonal of a matrix, or None if it is lazy."""
    if not isinstance(data, Compressed):
        return data.diagonal() if isinstance(data, np.ndarray) else None
    lines = np.searchsorted(data.starts, np.arange(len(data.indices)), side="right") - 1
    return data.values[lines == data.indices]


def to_scipy(data: Compressed) -> Any:
    """A SciPy copy of a sparse matrix, with validated indices and no duplicate entries."""
    from scipy import sparse

    matrix = (sparse.csr_array if data.by_rows else sparse.csc_array)(data[:1:-1], data.shape, copy=True)
    matrix.check_format()
    matrix.sum_duplicates()
    return matrix


def shaped(matrix: np.ndarray, ndim: int) -> np.ndarray:
    """A matrix of the core, which has no vectors or scalars, with the user's number of dimensions."""
    return matrix if ndim == 2 else matrix.reshape(-1 if ndim else ())


def _dense(value: Any, name: str, dtype: type = np.float64) -> np.ndarray:
    if type(value).__name__ == "MaskedArray" and value.mask.any():
        raise ValueError(f"{name} has masked entries; fill them first")
    if hasattr(value, "__dask_graph__") and getattr(value, "ndim", 1) > 0:
        remedy = "use NumPy's operations on it" if is_dask(value) else "convert it with to_dask_array(lengths=True)"
        raise ValueError(
            f"{name} is a Dask collection, which this step would have to gather in one place: {remedy}, or call its "
            "compute()"
        )
    try:
        array = np.asarray(value)
        _reject_temporal_values(value, array)
        if array.dtype.kind == "O" and hasattr(value, "to_numpy"):
            array = value.to_numpy(dtype=np.float64, na_value=np.nan)
        if array.dtype.kind in "biufO":
            array = np.require(array, dtype, "A")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not an array of real numbers: {error}") from None
    if array.dtype != dtype:
        kind = "complex" if array.dtype.kind == "c" else f"of type {array.dtype}"
        raise ValueError(f"{name} is {kind}, and only real numbers are supported")
    if array.ndim > 2:
        raise ValueError(f"{name} has shape {array.shape}, and at most two dimensions are supported")
    return array if array.flags.forc else array.copy(order="K")


def _reject_temporal_values(value: Any, array: np.ndarray) -> None:
    """Conversion to float would turn a date or a duration into a count of some unit of time."""
    if hasattr(value, "columns"):
        for column, dtype in zip(value.columns, getattr(value, "dtypes", ()), strict=False):
            if getattr(dtype, "kind", None) in ("M", "m") or (hasattr(dtype, "is_temporal") and dtype.is_temporal()):
                raise TypeError(f"its column {column!r} has type {dtype}")
    for entry_type in set(map(type, array.flat)) if array.dtype.kind == "O" else ():
        if issubclass(entry_type, _TEMPORAL_TYPES):
            raise TypeError(f"it has an entry of type {entry_type.__name__}")


def compressed(matrix: Any, name: str, dtype: type = np.float64) -> Compressed:
    if matrix.format == "coo":
        # SciPy's conversion trusts the indices.
        for indices, size in zip((matrix.row, matrix.col), matrix.shape, strict=True):
            _check_indices(indices, size, name)
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    if matrix.indices.dtype != np.int32:
        _check_indices(matrix.indices, _LARGEST_INDEX, name)
    starts, indices = np.ascontiguousarray(matrix.indptr, np.int64), np.ascontiguousarray(matrix.indices, np.int32)
    return Compressed(matrix.shape, matrix.format == "csr", starts, indices, _dense(matrix.data, name, dtype))


def _check_indices(indices: np.ndarray, size: int, name: str) -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < size:
        raise ValueError(f"{name} is a corrupt sparse matrix: an index is outside 0 to {size - 1}")


def let_pandas_defer() -> None:
    """Makes `frame @ expression` reach the expression.

    pandas gives way to `__pandas_priority__` in every operator but `@`. Other operands behave as before.
    """
    for kind in ("DataFrame", "Series"):
        owner = getattr(sys.modules.get("pandas"), kind, None)
        if owner is not None and not hasattr(owner.__matmul__, "defers"):
            owner.__matmul__ = _deferring(owner.__matmul__)


def _deferring(matmul: Any) -> Any:
    def __matmul__(self: Any, other: Any) -> Any:
        return NotImplemented if getattr(other, "_is_sartor_expression", False) else matmul(self, other)

    __matmul__.__dict__["defers"] = True
    __matmul__.__doc__ = matmul.__doc__
    return __matmul__
