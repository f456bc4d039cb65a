"""Null distributions for the inner product of two centred Gram matrices."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from sartor._native import core
from sartor.stats._memory import NO_MEMORY, Memory, memory_of, warn_if_long
from sartor.stats._result import KernelTestResult, Resampling, resampled_pvalue
from sartor.stats._tiles import Centred, Product, lower_tiles, spans
from sartor.stats._wild import cosine_count, cosines, rotations

NULLS = ("permutation", "shift", "wild", "gamma")
MOST_REORDERED_ROWS = 5000  # each reordering costs a pass over all pairs; past this the default takes a few in all
_FEWEST_SHIFTED_ROWS = 40  # there are fewer shifts than rows
_SKEW_SAMPLE = 600
_LEFT_ENTRIES, _RIGHT_ENTRIES, _ORDERS_AT_ONCE = 2**21, 2**19, 1024


class Pairing:
    """Two matrices over the same rows. The statistic is `scale` times the sum of their product."""

    @np.errstate(over="ignore", invalid="ignore")
    def __init__(self, left: Centred, right: Centred) -> None:
        self.left, self.right, self.size = left, right, left.size
        self.scale = 1 / (self.size * (self.size - 3 * left.hollow))
        self.rounding = left.rounding * abs(right.spreads.mean()) + right.rounding * abs(left.spreads.mean())
        totals = np.zeros(4)
        for rows, columns, copies in lower_tiles(self.size):
            a, b = left.block(rows, columns), right.block(rows, columns)
            product = a * b
            totals += copies * np.array([product.sum(), *(np.einsum("ij,ij->", c, c) for c in (a, b, product))])
        if not np.isfinite(totals).all():
            raise ValueError("the product of the kernels overflows on these points: scale them down")
        self.statistic = float(self.scale * totals[0])
        self.norms, self.product_norm = math.sqrt(totals[1]) * math.sqrt(totals[2]), math.sqrt(totals[3])

    @cached_property
    def memory(self) -> Memory:
        """If either variable's rows are exchangeable there is none, whatever the other's are."""
        first = memory_of(self.left)
        return first.times(memory_of(self.right)) if first.is_present else NO_MEMORY

    def test(self, options: Resampling) -> KernelTestResult:
        null, block_length = self._default_null(options) if options.null == "auto" else options.null, None
        if null == "gamma":
            return KernelTestResult(self.statistic, self._gamma_pvalue(options.rng), null)
        if null == "permutation":
            resamples = self._permuted(options)
        else:
            resamples, block_length = self._shifted(options) if null == "shift" else self.wild(options)
        pvalue = resampled_pvalue(self.statistic, resamples, self.rounding)
        return KernelTestResult(self.statistic, pvalue, null, resamples, block_length)

    def _default_null(self, options: Resampling) -> str:
        if options.block_length is None and not self.memory.is_present:
            return "permutation" if self.size <= MOST_REORDERED_ROWS else "gamma"
        return "shift" if _FEWEST_SHIFTED_ROWS <= self.size <= MOST_REORDERED_ROWS else "wild"

    def _permuted(self, options: Resampling) -> np.ndarray:
        def orders(batch: slice) -> np.ndarray:
            rows = np.broadcast_to(np.arange(self.size), (batch.stop - batch.start, self.size)).copy()
            return options.rng.permuted(rows, axis=1, out=rows)

        return self._reordered(options.count, orders)

    def _shifted(self, options: Resampling) -> tuple[np.ndarray, float]:
        """Rolls one series past the other (Chwialkowski and Gretton 2014)."""
        n, least = self.size, 1
        if options.block_length is None:
            warn_if_long(self.memory, n)
            least = max(1, min(math.ceil(self.memory.reach()), n // 50))
        shifts, block_length = options.shifts(n, least)
        return self._reordered(len(shifts), lambda batch: (shifts[batch, None] + np.arange(n)) % n), block_length

    def _reordered(self, count: int, orders_of: Callable[[slice], np.ndarray]) -> np.ndarray:
        n, sums = self.size, np.zeros(count)
        for batch in spans(count, _ORDERS_AT_ONCE):
            orders = np.empty((len(sums[batch]), n), dtype=np.intc)
            for few in spans(len(orders), 64):
                orders[few] = orders_of(slice(batch.start + few.start, batch.start + few.stop))
            for rows in spans(n, max(256, _LEFT_ENTRIES // n)):
                left = self.left.block(rows, slice(0, rows.stop))
                for images in spans(n, max(32, _RIGHT_ENTRIES // n)):
                    right = self.right.block(images, slice(0, n))
                    sums[batch] += core.permuted_sums(rows.start, left, images.start, right, orders)
        return 2 * self.scale * sums

    def wild(self, options: Resampling) -> tuple[np.ndarray, float]:
        count = cosine_count(self.size, self.memory, options.block_within(self.size))
        projected = Product(self.left, self.right).projected(cosines(self.size, count))
        # Rare events that happen never to coincide leave the product with less spread than independence implies.
        shortfall = self.norms / (self.size * self.product_norm) if self.product_norm else 1.0
        return self.scale * max(1.0, shortfall) * rotations(projected, options), self.size / count

    def _gamma_pvalue(self, rng: np.random.Generator) -> float:
        """From the exact mean and variance over all permutations, and the skewness of the large-sample law."""
        from scipy.special import gammaincc

        deviation = math.sqrt(2 * self.scale) * self.scale * self.norms
        if deviation <= self.rounding:
            return 1.0
        rows = rng.choice(self.size, min(self.size, _SKEW_SAMPLE), replace=False)
        skewness = math.sqrt(8) * _concentration(self.left, rows) * _concentration(self.right, rows)
        shape = 4 / max(skewness, 1e-3) ** 2
        tail = gammaincc(shape, max(0, shape + math.sqrt(shape) * self.statistic / deviation))
        return max(float(tail), math.ulp(0))


def _concentration(matrix: Centred, rows: np.ndarray) -> float:
    """Σλ³ / (Σλ²)^1.5 over the eigenvalues of the kernel's operator. It is 1 if there is only one."""
    block, k = matrix.block(rows, rows), len(rows)
    if not (norm := np.linalg.norm(block)):
        return 1.0
    block /= norm
    return float(np.clip(np.vdot(block @ block, block) * math.sqrt(k * (k - 1)) / (k - 2), 0, 1))
