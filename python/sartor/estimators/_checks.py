"""Checks on data. Plain arrays take a short way; all else goes to scikit-learn, and gets its messages."""

import numbers
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sartor._validation import get_column_names
from sartor.model.data import is_dask, is_sparse, model_data

_FLOATS = (np.float64, np.float32)


def _is_plain(X: Any) -> bool:
    if is_dask(X) or hasattr(X, "__dask_graph__"):
        if model_data(X, "X").shape[1:] in ((), (0,)) or not len(X):
            raise ValueError(f"X has shape {X.shape}, but it must be a matrix with at least one row and one column")
        return True
    if not (type(X) in (np.ndarray, np.memmap) or (is_sparse(X) and X.format in ("csr", "csc"))):
        return False
    return X.ndim == 2 and X.dtype in _FLOATS and 0 not in X.shape


def require_finite(values: Any, name: str) -> None:
    if not is_dask(values) and not np.isfinite((values.data if is_sparse(values) else values).sum()):
        assert_all_finite(values, input_name=name)


def _check_finite_block(X: Any) -> Any:
    require_finite(X, "X")
    return X


def training_features(estimator: Any, X: Any, *, finite: bool = True) -> Any:
    """X as a dense or compressed matrix of floats, not copied if it is one. Records its columns in `estimator`.

    `finite=False` saves a pass where X goes straight to a solver, which refuses NaN and infinity itself.
    """
    estimator._column_names = get_column_names(X)
    if not _is_plain(X):
        return validate_data(estimator, X, accept_sparse=("csr", "csc"), dtype=_FLOATS)
    if is_dask(X) and not getattr(estimator, "_takes_dask", False):
        raise ValueError(
            f"X is a Dask array, which {type(estimator).__name__} would have to gather in one place, since its fit is "
            "not a sum of losses over the rows: call X.compute()"
        )
    if finite:
        require_finite(X, "X")
    vars(estimator).pop("feature_names_in_", None)
    estimator.n_features_in_ = X.shape[1]
    return X


def new_features(estimator: Any, X: Any) -> Any:
    """X for a fitted estimator, with the columns that it was fitted on."""
    state = vars(estimator)
    if "result_" not in state:
        check_is_fitted(estimator, "result_")
    if _is_plain(X) and X.shape[1] == state["n_features_in_"] and "feature_names_in_" not in state:
        return X.map_blocks(_check_finite_block, meta=X._meta) if is_dask(X) else _check_finite_block(X)
    return validate_data(estimator, X, accept_sparse=("csr", "csc"), dtype=_FLOATS, reset=False)


def _one_for_each_row(values: Any, rows: int, name: str) -> Any:
    if len(values) != rows:
        raise ValueError(f"inconsistent numbers of samples: X has {rows}, but {name} has {len(values)}")
    return values


def _given(y: Any) -> Any:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    return y


def _in_blocks(values: Any, rows: int, name: str, most_axes: int = 1) -> Any:
    values = values[:, 0] if values.shape[1:] == (1,) and most_axes == 1 else values
    if values.ndim > most_axes:
        raise ValueError(f"{name} has shape {values.shape}, but it must be a vector")
    return _one_for_each_row(values, rows, name)


def looked_up(table: np.ndarray, places: Any) -> Any:
    """`table[places]`, which stays lazy if the places are."""
    return places.map_blocks(table.take, dtype=table.dtype) if is_dask(places) else table[places]


def targets(y: Any, rows: int, *, several: bool = False, lazy: bool = False) -> np.ndarray:
    """y as finite float64: a vector or, if `several` allows, a matrix with a column for each target.

    With `lazy`, here and below, a Dask array stays one.
    """
    if lazy and is_dask(y):
        return _in_blocks(y.astype(np.float64), rows, "y", 1 + several)
    if type(y) is np.ndarray and y.dtype == np.float64 and y.size and 1 <= y.ndim <= 1 + several:
        require_finite(y, "y")
    else:
        y = check_array(_given(y), dtype=np.float64, ensure_2d=False, input_name="y")
        y = y if several else column_or_1d(y, warn=True)
    return _one_for_each_row(y, rows, "y")


def _require_classes(y: np.ndarray) -> None:
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)


def labels(y: Any, rows: int, *, lazy: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, of which there are at least two, and each row's place among them."""
    if lazy and is_dask(y):
        y = _in_blocks(y, rows, "y")
        found = np.asarray(np.unique(y))
        return labels(found, len(found))[0], y.map_blocks(found.searchsorted, dtype=np.intp)
    if type(y) is not np.ndarray or y.ndim != 1:
        y = column_or_1d(_given(y), warn=True)
    is_float = y.dtype.kind == "f"
    if not is_float and y.dtype.kind not in "biuUS":
        _require_classes(y)
    classes = np.unique(_one_for_each_row(y, rows, "y"))
    if is_float and not all(map(float.is_integer, classes.astype(float).tolist())):
        _require_classes(y)
    if len(classes) < 2:
        raise ValueError(f"y must have at least 2 classes, but it has one class: {classes[0]}")
    return classes, classes.searchsorted(y)


def sample_weights(given: Any, rows: int, *, lazy: bool = False) -> np.ndarray | None:
    """None, or a finite float64 weight for each row. None is negative, and some are positive."""
    if given is None:
        return None
    if lazy and is_dask(given) and given.ndim > 0:
        blocked = _in_blocks(given.astype(np.float64), rows, "sample_weight")
        sample_weights([float(blocked.min()), float(blocked.max())], 2)
        return blocked
    weights = np.asarray(given, dtype=np.float64)
    if weights.ndim > 1:
        raise ValueError(f"sample_weight has shape {weights.shape}, but it must be a number or a vector")
    weights = _one_for_each_row(weights, rows, "sample_weight") if weights.ndim else np.full(rows, weights)
    require_finite(weights, "sample_weight")
    if weights.min() < 0:
        raise ValueError(f"sample_weight contains {weights.min():g}, but no weight may be negative")
    if weights.max() == 0:
        raise ValueError("every sample_weight is zero, but at least one must be positive")
    return weights


def class_weights(given: Any, classes: np.ndarray, codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """A factor for each class, from `class_weight`. At least two classes must keep some weight."""
    if given is None and weights is None and not is_dask(codes):
        return np.ones(len(classes))
    if is_dask(codes) or is_dask(weights):
        masses = codes[:, None] == np.arange(len(classes))
        totals = np.asarray((masses if weights is None else masses * weights[:, None]).sum(axis=0))
    else:
        totals = np.bincount(codes, weights, len(classes))
    if given is None:
        factors = np.ones(len(classes))
    elif isinstance(given, dict):
        factors = compute_class_weight(given, classes=classes, y=classes)
    elif isinstance(given, str) and given == "balanced":
        factors = totals.sum() / len(classes) / np.where(totals > 0, totals, np.inf)
    else:
        raise ValueError(f"class_weight is {given!r}, but it must be None, 'balanced' or a dict")
    if not 0 <= factors.min() <= factors.max() < np.inf:
        raise ValueError(f"class_weight is {given!r}, but each weight must be finite and not negative")
    if np.count_nonzero(totals * factors) < 2:
        raise ValueError("at least 2 classes must have a positive weight, but only one class has")
    return factors


def one_of(name: str, value: Any, choices: tuple[Any, ...]) -> Any:
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        raise ValueError(f"{name} is {value!r}, but it must be one of {', '.join(map(repr, choices))}")
    return value


def require_defaults(estimator: Any, names: tuple[str, ...], reason: str) -> None:
    """Raise if an argument among `names`, which the fit would ignore for `reason`, is not at its default."""
    for name in names:
        value = getattr(estimator, name)
        if not np.array_equal(value, getattr(type(estimator), name)):
            raise ValueError(f"{name} is {value!r}, but it has no effect, because {reason}")


def share(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} is {value!r}, but it must be a number from 0 to 1")
    return float(value)


def vector(name: str, value: Any, size: int) -> np.ndarray:
    array = np.asarray(value, dtype=np.float64)
    if array.shape not in ((), (1,), (size,)) or np.isnan(array).any():
        raise ValueError(f"{name} must be a number or {size} numbers, and not NaN; its shape is {array.shape}")
    return np.broadcast_to(array, size)


def each(name: str, value: Any, count: int) -> Any:
    """A value for each of `count` targets, from one for all or one for each."""
    return vector(name, value, count) if isinstance(value, list | tuple | np.ndarray) else [value] * count
