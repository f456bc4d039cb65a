"""Sums of a kernel over points that may lie in a Dask array. Each pair of blocks is a task that returns its sums."""

from functools import partial
from itertools import accumulate, combinations_with_replacement, pairwise, product
from typing import Any

import numpy as np

from sartor.kernels._centering import Origin, subtract_origin
from sartor.kernels._kernel import Kernel
from sartor.kernels._points import as_matrix, as_points, matching, pooled_sample, sampled_rows
from sartor.kernels._radial import _MEDIAN_SAMPLE
from sartor.model.data import Blocked, is_dask
from sartor.model.large import chunks_of


class Spread:
    """Points in blocks of rows. Any other array than Dask's is one block."""

    def __init__(self, points: Any, name: str, least: int = 1) -> None:
        import dask

        check = dask.delayed(partial(_checked, name=name), pure=False)
        if is_dask(points):
            points = Blocked(points[:, None] if points.ndim == 1 else points, name).source
            heights, blocks = points.chunks[0], chunks_of(points, 0, points.chunks[0])
        else:
            points = as_points(points, name)
            heights, blocks = points.shape[:1], [as_matrix(points)]
        if points.shape[0] < least:
            raise ValueError(f"{name} must have at least {least} rows, but it has {points.shape[0]}")
        self.shape, self.name = points.shape, name
        self.spans = [(start, stop) for start, stop in pairwise(accumulate(heights, initial=0)) if stop > start]
        self.blocks = [check(block) for block, height in zip(blocks, heights, strict=True) if height]

    def subtract_origin(self, origin: Origin) -> None:
        """Translate every block, lazily."""
        import dask

        if origin is not None:
            self.blocks = [dask.delayed(subtract_origin, pure=False)(block, origin) for block in self.blocks]


def _checked(block: Any, name: str) -> Any:
    return as_matrix(as_points(block, name))


def _each(job: Any, arguments: Any) -> tuple[Any, ...]:
    import dask

    task = dask.delayed(job, pure=False)
    return dask.compute(*(task(*own) for own in arguments))


def bandwidth_sample(first: Spread, second: Spread) -> Any:
    """The few points on which a kernel is fitted just as it would be on them all."""
    matching(first, second, (first.name, second.name))  # type: ignore[arg-type]
    chosen, wanted = sampled_rows(first.shape[0] + second.shape[0], _MEDIAN_SAMPLE), []
    for points, rows in ((first, chosen), (second, chosen - first.shape[0])):
        for block, (start, stop) in zip(points.blocks, points.spans, strict=True):
            if len(own := rows[(rows >= start) & (rows < stop)]):
                wanted.append((block, own - start))
    return pooled_sample([as_points(part, "X") for part in _each(_rows, wanted)], _MEDIAN_SAMPLE)


def _rows(block: Any, rows: np.ndarray) -> Any:
    return block[rows]


def _tile_sums(kernel: Kernel, left: Any, right: Any, axis: int | None = None) -> Any:
    return kernel.matrix(left, right).sum(axis)


def _trace(kernel: Kernel, block: Any) -> float:
    return kernel.matrix(block).diagonal().sum()


def total(kernel: Kernel, first: Spread, second: Spread | None = None) -> float:
    """The sum of `kernel.matrix(first, second)`, for a fitted kernel."""
    if second is not None:
        return float(sum(_each(partial(_tile_sums, kernel), product(first.blocks, second.blocks))))
    pairs = list(combinations_with_replacement(first.blocks, 2))
    sums = _each(partial(_tile_sums, kernel), [(left, None if left is right else right) for left, right in pairs])
    return float(np.dot([1 if left is right else 2 for left, right in pairs], sums))


def squared_mmd(kernel: Kernel, first: Spread, second: Spread, unbiased: bool) -> float:
    def within(points: Spread) -> float:
        trace = sum(_each(partial(_trace, kernel), zip(points.blocks))) if unbiased else 0
        return (total(kernel, points) - trace) / points.shape[0] / (points.shape[0] - unbiased)

    value = within(first) + within(second) - 2 * total(kernel, first, second) / first.shape[0] / second.shape[0]
    return float(value if unbiased else max(value, 0))


def mean_embedding(kernel: Kernel, at: Any, points: Any) -> np.ndarray:
    """The mean of k(x, point) over the points, for each row x of `at`."""
    if not isinstance(points, Spread):
        return kernel.matrix(at, points).mean(axis=1)
    pairs = product(Spread(at, "X").blocks, points.blocks)
    return sum(_each(partial(_tile_sums, kernel, axis=1), pairs)) / points.shape[0]
