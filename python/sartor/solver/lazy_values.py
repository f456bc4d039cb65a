"""The value of an expression that takes each row of a Dask matrix alone, as a Dask array."""

from functools import partial
from typing import Any

import numpy as np

from sartor._native import core
from sartor.model.data import borrowed, is_dask, model_data
from sartor.model.expression import Expression
from sartor.model.large import source_of
from sartor.model.program import Description, with_arrays


def lazy_value(vector: Expression) -> Any:
    """`vector` has an entry for each row of the one Dask matrix among its leaves' values."""
    description, arrays = with_arrays(vector)
    main = next((k for k, data in enumerate(arrays) if is_dask(source_of(data))), None)
    if main is None:
        return vector.value
    shapes = [tuple(data.shape) for data in arrays]
    core.RowValue(description, shapes, main)  # raises here, and not in a task, if the rows cannot be taken alone
    others = [None if k == main else data for k, data in enumerate(arrays)]
    matrix = source_of(arrays[main]).rechunk({1: -1})
    evaluate_block = partial(_evaluate_block, description, shapes, main, others)
    return matrix.map_blocks(evaluate_block, drop_axis=1, meta=np.empty(0))


def _evaluate_block(
    description: Description, shapes: list[tuple[int, ...]], main_index: int, others: list[Any], block: Any
) -> np.ndarray:
    if block.shape[0] == 0:
        return np.empty(0)
    arrays = [borrowed(model_data(block, "X") if data is None else data) for data in others]
    return core.RowValue(description, shapes, main_index).evaluate(arrays).ravel()
