"""Matches the columns of data frames and the entries of Series by name."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

type Names = tuple[Hashable, ...] | None

_MAX_NAMES_IN_MESSAGE = 10


def get_column_names(*tables: Any) -> Names:
    """Return the column names of the first pandas, polars or Arrow table among `tables`, or None if there is none.

    pandas' default labels 0, 1, ... are returned only if no table has other names.
    """
    default_labels = None
    for table in tables:
        # An Arrow table's `columns` holds its data.
        columns = table.column_names if hasattr(type(table), "column_names") else getattr(table, "columns", None)
        if columns is None:
            continue
        names = tuple(columns)
        if not _are_default_labels(names):
            return names
        default_labels = default_labels or names
    return default_labels


def get_series_names(values: Any) -> Names:
    """Return the index of a pandas Series, or None if `values` is no Series or has the default index."""
    if not hasattr(values, "iloc") or values.ndim != 1:
        return None
    names = tuple(values.index)
    return None if _are_default_labels(names) else names


def match_names(names: Sequence[Hashable], expected: Names, argument: str, reference: str) -> list[int]:
    """Return the index in `names` of each name in `expected`. Every match by name goes through this function.

    Args:
        argument: the input that `names` come from, for error messages.
        reference: the input that `expected` comes from.

    Raises:
        ValueError: if `expected` is None, the two sets of names differ, or a repeated name makes the order ambiguous.
    """
    if expected is None:
        raise ValueError(
            f"{argument} is labelled {_format_names(names)}, but there are no names in {reference} to match: "
            f"name both, or pass {argument} as an array in the order of {reference}"
        )
    if tuple(names) == expected:
        return list(range(len(names)))
    indices = {name: index for index, name in enumerate(names)}
    expected_set = set(expected)
    differences = []
    if missing := [name for name in expected if name not in indices]:
        differences.append(f"lacks {_format_names(missing)}")
    if unexpected := [name for name in names if name not in expected_set]:
        differences.append(f"also has {_format_names(unexpected)}")
    if differences:
        raise ValueError(f"{argument} must have the same names as {reference}, but it {' and '.join(differences)}")
    if repeated := [name for name, count in (Counter(names) | Counter(expected)).items() if count > 1]:
        raise ValueError(f"cannot match {argument} to {reference} by name, because {_format_names(repeated)} repeats")
    return [indices[name] for name in expected]


def align_columns(table: Any, expected: Names, argument: str, reference: str = "the fitted data") -> Any:
    """Return `table` with its columns in the order of `expected`. If either has no names, position decides."""
    if expected is None:
        return table
    names = get_column_names(table)
    if names is None or names == expected or _is_unnamed_beside(names, expected) or _is_unnamed_beside(expected, names):
        return table
    order = match_names(names, expected, argument, reference)
    if hasattr(table, "iloc"):
        return table.iloc[:, order]
    return table.select(order) if hasattr(table, "column_names") else table[:, order]


def align_series(values: Any, expected: Names, argument: str, reference: str = "the columns of X") -> Any:
    """Return `values` in the order of `expected`. Only a pandas Series is matched by name."""
    if not hasattr(values, "iloc") or values.ndim != 1:
        return values
    names = tuple(values.index)
    if _are_default_labels(names) and (expected is None or set(expected) != set(names)):
        return values
    return values.iloc[match_names(names, expected, argument, reference)]


def _are_default_labels(names: Sequence[Hashable]) -> bool:
    return tuple(names) == tuple(range(len(names)))


def _is_unnamed_beside(names: Sequence[Hashable], other_names: Sequence[Hashable]) -> bool:
    """Default labels count as names beside other integers, as in `frame[[2, 0, 1]]`, but not beside strings."""
    return _are_default_labels(names) and all(isinstance(name, str) for name in other_names)


def _format_names(names: Sequence[Hashable]) -> str:
    listed = ", ".join(map(repr, names[:_MAX_NAMES_IN_MESSAGE]))
    omitted_count = len(names) - _MAX_NAMES_IN_MESSAGE
    return f"{listed} and {omitted_count} more" if omitted_count > 0 else listed
