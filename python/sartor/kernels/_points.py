"""Checks on points and on a kernel's parameters."""

import math
import numbers
from typing import Any

import numpy as np

from sartor.model.data import Compressed, LazyMatrix, is_sparse, prepare

Points = np.ndarray | Compressed


def as_points(value: Any, name: str) -> Points:
    """A matrix with a point in each row. A vector is points on a line."""
    data = prepare(value, name)
    if isinstance(data, LazyMatrix):
        data = np.asarray(data)
    if isinstance(data, np.ndarray) and data.ndim == 1:
        data = data[:, None]
    if len(data.shape) != 2 or 0 in data.shape:
        raise ValueError(
            f"{name} has shape {data.shape}, but it must hold at least one point, with at least one feature"
        )
    values = data.values if isinstance(data, Compressed) else data
    if not np.isfinite(values).all():
        raise ValueError(f"{name} contains {'NaN' if np.isnan(values).any() else 'infinity'}")
    return data


def matching(first: Points, second: Points, names: tuple[str, str] = ("X", "Y")) -> None:
    if first.shape[1] != second.shape[1]:
        raise ValueError(f"{names[0]} has {first.shape[1]} features, but {names[1]} has {second.shape[1]}")


def as_matrix(points: Points) -> Any:
    """The points as a NumPy array or a SciPy sparse array by rows."""
    if isinstance(points, np.ndarray):
        return points
    from scipy import sparse

    kind = sparse.csr_array if points.by_rows else sparse.csc_array
    matrix = kind((points.values, points.indices, points.starts), shape=points.shape)
    matrix.check_format()
    return matrix.tocsr()


def dense(X: Any) -> np.ndarray:
    return X.toarray() if is_sparse(X) else np.asarray(X)


def stacked(*parts: Any) -> Any:
    """The rows of all, which are sparse if any are."""
    if not any(map(is_sparse, parts)):
        return np.vstack(parts)
    from scipy import sparse

    return sparse.csr_array(sparse.vstack([sparse.csr_array(part) for part in parts], format="csr"))


def sampled_rows(total: int, most: int, rng: np.random.Generator | int = 0) -> np.ndarray:
    """At most `most` of the indices below `total`, in order."""
    return np.arange(total) if total <= most else np.sort(np.random.default_rng(rng).choice(total, most, replace=False))


def pooled_sample(sets: list[Points], most: int) -> Any:
    """At most `most` of all the points, the same ones at every call."""
    chosen = sampled_rows(sum(points.shape[0] for points in sets), most)
    parts = []
    for points in sets:
        parts.append(as_matrix(points)[chosen[(chosen >= 0) & (chosen < points.shape[0])]])
        chosen = chosen - points.shape[0]
    return stacked(*parts)


def number(name: str, value: Any, *, zero: bool = False) -> float:
    """`value` as a finite number that is positive, or zero if that is allowed."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf or (value == 0 and not zero):
        raise ValueError(
            f"{name} is {value!r}, but it must be a {'non-negative' if zero else 'positive'} finite number"
        )
    return float(value)


def count(name: str, value: Any) -> int:
    if not isinstance(value, numbers.Integral) or not 1 <= int(value) < 2**31:
        raise ValueError(f"{name} is {value!r}, but it must be a positive integer")
    return int(value)


def widths(name: str, value: Any) -> float | tuple[float, ...] | None:
    """None, one positive number, or one for each feature."""
    if value is None:
        return None
    if np.ndim(value) == 0:
        return number(name, value[()] if isinstance(value, np.ndarray) else value)
    if np.ndim(value) > 1:
        raise ValueError(f"{name} has shape {np.shape(value)}, but it must be a number, or one for each feature")
    return tuple(number(f"an entry of {name}", entry) for entry in value)
