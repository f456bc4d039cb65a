"""Describes the data of a solve to the core, which decides whether to read it in place or in blocks of rows."""

import numbers
import re
from typing import Any, NamedTuple

from sartor.model.data import Blocked, borrowed
from sartor.model.large import ArraySource, needs_source
from sartor.model.program import NONE, Description
from sartor.solver.dask_transport import DaskTransport

_MIN_MEMORY = 1e4  # bytes, about the state of one block
_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


class DataOptions(NamedTuple):
    """The core's DataOptions, less the sources, which stand among the inputs."""

    memory_budget: float | None
    transport: DaskTransport
    fold_grams: Any


def parse_memory(memory: Any) -> float:
    """Return the bytes that the option `memory` stands for."""
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]*)?) ?([kmgt]i?|)b", memory.lower()) if isinstance(memory, str) else None
    size = float(match[1]) * _UNITS[match[2]] if match else memory
    if not isinstance(size, numbers.Real) or not float(size) >= _MIN_MEMORY:
        raise ValueError(
            f"memory is {memory!r}, but it must be a number of bytes or a text such as '2GB', from 10kB up"
        )
    return float(size)


def prepare_inputs(
    description: Description,
    arrays: list[Any],
    options: dict[str, Any],
    path: tuple[int, list[Any]] | None = None,
) -> tuple[list[Any], DataOptions | None]:
    """Return the inputs and the options as the core takes them.

    Args:
        options: those of the solve. This removes `memory`, and the estimators' `_fold_grams`, which is a
            `core.FoldGrams` that solves on the same matrix share.
        path: the index of the input that a path varies, and its values.
    """
    memory = options.pop("memory", None)
    fold_grams = options.pop("_fold_grams", None)
    if memory is None and fold_grams is None and Blocked not in map(type, arrays):
        return [borrowed(array) for array in arrays], None
    budget = None if memory is None else parse_memory(memory)
    inputs = [
        ArraySource(array, name, may_gather=description.smooth == NONE) if needs_source(array) else borrowed(array)
        for array, (name, _, _) in zip(arrays, description.inputs, strict=True)
    ]
    return inputs, DataOptions(budget, DaskTransport(description, inputs, budget, path), fold_grams)
