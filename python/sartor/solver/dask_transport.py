"""Carries the core's requests to the blocks of a Dask array, wherever Dask's current scheduler puts them."""

import math
import os
import threading
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from sartor._native import core
from sartor.model.data import borrowed, is_dask, model_data
from sartor.model.large import ArraySource, chunks_of, locate_errors, rows_of
from sartor.model.program import Description

type Message = dict[str, Any]

_FAN_IN = 16  # the most replies that one task, or the client, adds up
_MIN_BLOCK_ROW_COUNT = 16  # chunks that are all smaller are merged, since they could not detect a column's offset


class BlockRecipe(NamedTuple):
    """The arguments of `core.WorkerBlock`, less the data."""

    description: Description
    shapes: list[list[int]]
    main_index: int
    part_index: int
    first_row: int


class DaskBlock:
    """Answers requests on one chunk of rows. Its state between them is only a cache, which pickling leaves behind."""

    def __init__(self, recipe: BlockRecipe, names: list[str], *parts: Any) -> None:
        self._recipe = recipe
        self._names = names
        self._parts = parts
        self._core: Any = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return DaskBlock, (self._recipe, self._names, *self._parts)

    def __sizeof__(self) -> int:
        """Dask moves the smaller of a task's inputs, so requests come to the block."""
        from dask.sizeof import sizeof

        return sizeof(self._parts)

    def answer(self, request: Message) -> Message:
        with self._lock:
            if self._core is None:
                with locate_errors(self._recipe.first_row):
                    arrays = [borrowed(model_data(*pair)) for pair in zip(self._parts, self._names, strict=True)]
                self._core = core.WorkerBlock(*self._recipe, arrays)
            return self._core.answer(request)


def add_replies(*replies: Message) -> Message:
    """The core's function, under a name that every build of it can unpickle."""
    return core.add_replies(*replies)


class DaskConnection(NamedTuple):
    blocks: list[Any]  # a delayed `DaskBlock` for each chunk that has rows
    block_count: int  # including empty ones
    blocks_stay: bool  # whether their data is at hand in each round, and need not be computed again

    def exchange(self, request: Message) -> Message:
        import dask

        answer = dask.delayed(partial(DaskBlock.answer, request=request), pure=False)
        add = dask.delayed(add_replies, pure=False)
        replies = [answer(block) for block in self.blocks]
        while len(replies) > _FAN_IN:
            replies = [add(*replies[first : first + _FAN_IN]) for first in range(0, len(replies), _FAN_IN)]
        return add_replies(*dask.compute(*replies, optimize_graph=False))


class DaskTransport(NamedTuple):
    description: Description
    inputs: list[Any]  # as the core takes them
    memory_budget: float | None
    path: tuple[int, list[Any]] | None  # the index of the input that a path varies, and its values

    def connect(self, spec: Any) -> DaskConnection:
        """Make a block for each chunk of the main input's rows. `spec` is a `core.RemoteBlockSpec`."""
        import dask

        inputs = [*self.inputs, *spec.totals]
        if self.path is not None:
            input_index, values = self.path
            inputs[input_index] = values[spec.path_position]
        all_names = [name for name, _, _ in self.description.inputs] + ["a sum over the rows"] * len(spec.totals)
        names = [all_names[index] for index in spec.input_indices]
        main = inputs[spec.main_index].data
        heights = main.chunks[0]
        if max(heights) < _MIN_BLOCK_ROW_COUNT:
            heights = main.rechunk({0: _MIN_BLOCK_ROW_COUNT}).chunks[0]
        spans = list(pairwise(accumulate(heights, initial=0)))
        parts_by_input = [
            _split_input(inputs[index], name, axis, spans)
            for index, name, axis in zip(spec.input_indices, names, spec.row_axes, strict=True)
        ]
        make_recipe = partial(BlockRecipe, self.description, spec.shapes, spec.main_index, spec.part_index)
        blocks = [
            dask.delayed(partial(DaskBlock, make_recipe(start), names), pure=False)(*parts)
            for (start, stop), *parts in zip(spans, *parts_by_input, strict=True)
            if stop > start
        ]
        blocks_stay = _has_cluster() or main.nbytes <= (self.memory_budget or _get_physical_memory() / 2)
        return DaskConnection(list(dask.persist(*blocks)) if blocks_stay else blocks, len(spans), blocks_stay)


def _split_input(given: Any, name: str, axis: int, spans: list[tuple[int, int]]) -> list[Any]:
    """Return a delayed value for each span of rows. An `axis` of -1 gives each the whole input."""
    import dask

    data = given
    if isinstance(given, ArraySource):
        data = given.load_all().data if axis < 0 else given.data
    if is_dask(data):
        return chunks_of(data, axis, tuple(stop - start for start, stop in spans))
    parts = [data if axis < 0 else rows_of(data, axis, *span, name) for span in spans]
    return [dask.delayed(partial(_return_value, part), pure=False)() for part in parts]


def _return_value(value: Any) -> Any:
    """Hides `value` from Dask, which would traverse a tuple."""
    return value


def _has_cluster() -> bool:
    from dask.base import get_scheduler

    return hasattr(getattr(get_scheduler(), "__self__", None), "scheduler_info")


def _get_physical_memory() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
