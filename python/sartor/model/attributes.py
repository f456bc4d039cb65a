"""Checks a parameter's value against its attributes, and removes violations that are only rounding error."""

import math
from typing import Any

import numpy as np

from sartor.model.data import Blocked, Compressed, Data, is_dask, is_sparse, model_data, stored_values, to_scipy
from sartor.model.expression import NONNEG

_SIGN_ATTRIBUTES = frozenset({"nonneg", "nonpos", "pos", "neg"})
# The error of a short computation, in units in the last place of the largest entry.
_ROUNDING_ULPS = 16
# CVXPY accepts these absolute violations, so its programs rely on them. They shrink with data of magnitude below 1.
_ENTRY_TOLERANCE = 1e-10
_MATRIX_TOLERANCE = 1e-8


def enforce_attributes(parameter: Any, data: Data, value: Any, *, skip_blocked_sign: bool = False) -> Data:
    """Returns `data`, or a corrected copy if it violates an attribute by rounding error. Raises ValueError otherwise.

    Args:
        value: what the user passed, whose type determines the rounding error.
        skip_blocked_sign: leaves the sign of out-of-core data to the core, which checks it while it reads the data.
    """
    sign = 1 if parameter.known_sign == NONNEG else -1
    has_only_sign = parameter.attributes.keys() <= _SIGN_ATTRIBUTES
    if has_only_sign:
        if (isinstance(value, float | int) and sign * float(value) >= 0) or (
            skip_blocked_sign and isinstance(data, Blocked)
        ):
            return data
        entries = stored_values(data)
        if entries is None or not entries.size or not sign * (entries.min() if sign > 0 else entries.max()) < 0:
            return data
    array = _get_array(data, parameter.label)
    if array is None:
        _check_lazy_matrix(parameter, data)
        return data
    is_single = getattr(value, "dtype", None) == np.float32
    epsilon = float(np.finfo(np.float32 if is_single else np.float64).eps)
    corrected = _enforce_entries(parameter, array, epsilon)
    if parameter.is_symmetric():
        corrected = _enforce_structure(parameter, corrected, epsilon)
    return data if corrected is array else model_data(corrected, parameter.label)


def _get_array(data: Data, name: str) -> Any:
    """`data` as a NumPy or SciPy array, or None if it computes its own entries."""
    if isinstance(data, Blocked):
        source = data.source.compute() if is_dask(data.source) else data.source
        data = model_data(source.copy(), name) if is_sparse(source) else np.asarray(source)
    return to_scipy(data) if isinstance(data, Compressed) else data if isinstance(data, np.ndarray) else None


def _compute_tolerance(array: Any, epsilon: float, absolute_tolerance: float) -> float:
    entries = array.data if is_sparse(array) else array
    largest = float(np.max(np.abs(entries), initial=0, where=np.isfinite(entries)))
    return max(_ROUNDING_ULPS * epsilon * max(largest, 1), absolute_tolerance * min(largest, 1))


def _enforce_entries(parameter: Any, array: Any, epsilon: float) -> Any:
    names = [name for name in parameter.attributes if name not in ("symmetric", "PSD", "NSD")]
    if not names:
        return array
    tolerance = _compute_tolerance(array, epsilon, _ENTRY_TOLERANCE)
    for name in names:
        setting = parameter.attributes[name]
        # Only an attribute that is the same for all entries, and that allows zero, can skip the implicit zeros.
        is_uniform = setting is True or (name == "bounds" and not any(map(np.ndim, setting)))
        skips_zeros = is_sparse(array) and is_uniform and _project_entries(name, setting, np.zeros(())) == 0
        entries = array.data if skips_zeros else array.toarray() if is_sparse(array) else array
        projected = _project_entries(name, setting, entries)
        is_changed = (projected < entries) | (projected > entries)
        if not is_changed.any():
            continue
        violations = entries[is_changed][np.abs(projected[is_changed] - entries[is_changed]) > tolerance]
        if violations.size:
            declared = "with bounds" if name == "bounds" else name
            raise ValueError(f"{parameter.label} is declared {declared}, but contains {violations[0]:.12g}")
        array = type(array)((projected, array.indices, array.indptr), array.shape) if skips_zeros else projected
    return array


def _project_entries(name: str, setting: Any, entries: np.ndarray) -> np.ndarray:
    """The nearest entries that have the attribute `name`."""
    if name in _SIGN_ATTRIBUTES:
        return np.asarray(np.maximum(entries, 0) if name in ("nonneg", "pos") else np.minimum(entries, 0))
    if name == "bounds":
        return np.asarray(np.clip(entries, *setting))
    rounded = np.asarray(np.round(np.clip(entries, 0, 1) if name == "boolean" else entries))
    if setting is True:
        return rounded
    # As in CVXPY, the setting selects entries: by a tuple of index arrays, or by a list of coordinates.
    is_selected = np.zeros(entries.shape or 1, bool)
    is_selected[setting if isinstance(setting, tuple) else tuple(np.array(setting, int).T)] = True
    return np.where(is_selected.reshape(entries.shape), rounded, entries)


def _enforce_structure(parameter: Any, matrix: Any, epsilon: float) -> Any:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{parameter.label} is declared symmetric, but its value has shape {matrix.shape}")
    # The core reports a non-finite entry with its index.
    if 0 in matrix.shape or not np.isfinite(matrix.data if is_sparse(matrix) else matrix).all():
        return matrix
    # Independent errors in the entries add up to about sqrt(order) times as much in an eigenvalue.
    tolerance = _compute_tolerance(matrix, epsilon * math.sqrt(matrix.shape[0]), _MATRIX_TOLERANCE)
    matrix = _enforce_symmetry(parameter.label, matrix, tolerance)
    for name, sign in (("PSD", 1), ("NSD", -1)):
        if name in parameter.attributes and not _is_semidefinite(matrix if sign > 0 else -matrix):
            matrix = sign * _clip_eigenvalues(f"{parameter.label} is declared {name}", sign * matrix, tolerance)
    return matrix


def _enforce_symmetry(label: str, matrix: Any, tolerance: float) -> Any:
    rows, columns = (matrix != matrix.T).nonzero()
    if not len(rows):
        return matrix
    scales = np.sqrt(np.abs(matrix.diagonal()))
    differences = np.abs(matrix[rows, columns] - matrix[columns, rows])
    violations = np.flatnonzero(differences > tolerance + _MATRIX_TOLERANCE * scales[rows] * scales[columns])
    if violations.size:
        row, column = rows[violations[0]], columns[violations[0]]
        raise ValueError(
            f"{label} is declared symmetric, but has {matrix[row, column]:.12g} at ({row}, {column}) and "
            f"{matrix[column, row]:.12g} at ({column}, {row})"
        )
    return (matrix + matrix.T) / 2


def _clip_eigenvalues(declaration: str, matrix: Any, tolerance: float) -> Any:
    """A positive semidefinite matrix within `tolerance` of `matrix`, which has a negative eigenvalue."""
    matrix = matrix.astype(np.float64)
    if is_sparse(matrix):
        from scipy import sparse

        shifted = matrix + tolerance * sparse.eye_array(matrix.shape[0])
        if _is_semidefinite(shifted):
            return shifted
    else:
        eigenvalues, eigenvectors = np.linalg.eigh(matrix)
        if eigenvalues[0] >= -tolerance:
            factor = eigenvectors * np.sqrt(eigenvalues.clip(0))
            return factor @ factor.T
    raise ValueError(f"{declaration}, but its value has an eigenvalue of the opposite sign")


def _is_semidefinite(matrix: Any) -> bool:
    """By the test of `quad_form`, so that a value which passes here passes there."""
    from sartor.model import program  # which imports the leaves, and through them this module

    return program.is_semidefinite(matrix)


def _check_lazy_matrix(parameter: Any, matrix: Data) -> None:
    if "PSD" in parameter.attributes and not _is_semidefinite(matrix):
        raise ValueError(f"{parameter.label} is declared PSD, but its value has a negative eigenvalue")
