"""The two-sample test in linear time (Gretton, Borgwardt, Rasch, Schölkopf and Smola 2012, section 6)."""

import math
from typing import Any

import numpy as np

from sartor._validation import get_column_names
from sartor.kernels import Kernel
from sartor.kernels._centering import find_kernel_origin, subtract_origin
from sartor.kernels._points import as_matrix
from sartor.stats._memory import longest, memory_of
from sartor.stats._result import KernelTestResult, check_two_samples, generator
from sartor.stats._tiles import ROUNDING, Centred, Gram, fitted_kernel, spans
from sartor.stats._wild import FEWEST_WILD_ROWS, cosine_count

_PROBED_ROWS = 2000  # of each sample, for autocorrelation


def linear_mmd_test(X: Any, Y: Any, kernel: Kernel | None = None, *, rng: Any = None) -> KernelTestResult:
    """The t-test of an MMD estimated from disjoint pairs. It needs far more points than `mmd_test`.

    Each sample gives as many points as the smaller has. The pairs are random, unless the rows are autocorrelated: then
    the first half is paired with the second, and the variance allows for the correlation between successive pairs.
    """
    from scipy.fft import dct
    from scipy.special import stdtr

    first, second = check_two_samples(X, Y, 2 * FEWEST_WILD_ROWS)
    fitted = fitted_kernel(kernel, first, second, column_names=get_column_names(X, Y))
    shuffler = generator(rng)
    origin = find_kernel_origin(as_matrix(first), fitted)
    samples = [subtract_origin(as_matrix(points), origin) for points in (first, second)]
    pairs = min(first.shape[0], second.shape[0]) // 2
    memory = longest(memory_of(Centred(Gram(fitted, each[:_PROBED_ROWS]))) for each in samples)
    if memory.is_present:
        rows, freedom = [np.arange(2 * pairs).reshape(2, pairs)] * 2, cosine_count(pairs, memory.times(memory), None)
    else:
        rows, freedom = [shuffler.choice(each.shape[0], (2, pairs), replace=False) for each in samples], pairs - 1

    terms, largest = np.empty(pairs), 0.0
    for batch in spans(pairs, max(64, 2**20 // first.shape[1])):
        (x1, x2), (y1, y2) = ([each[half] for half in its[:, batch]] for each, its in zip(samples, rows, strict=True))
        values = np.array([fitted.matrix(a, b).diagonal() for a, b in ((x1, x2), (y1, y2), (x1, y2), (x2, y1))])
        terms[batch], largest = np.array([1, 1, -1, -1]) @ values, max(largest, float(np.abs(values).max()))

    # With all the cosines this is the usual standard error; the slowest alone give that of a series.
    statistic, slowest = float(terms.mean()), dct(terms, norm="ortho")[1 : freedom + 1]
    error = math.sqrt(slowest @ slowest / freedom / pairs)
    if error <= ROUNDING * largest:  # equal terms: all that is left to test is their signs
        pvalue = 0.5**pairs if statistic > ROUNDING * largest else 1.0
    else:
        pvalue = float(stdtr(freedom, -statistic / error))
    block_length = pairs / freedom if memory.is_present else None
    return KernelTestResult(statistic, max(pvalue, math.ulp(0)), "t", None, block_length)
