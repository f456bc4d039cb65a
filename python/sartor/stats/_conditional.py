"""The kernel test of conditional independence (Zhang, Peters, Janzing and Schölkopf 2011)."""

from typing import Any

import numpy as np

from sartor._validation import get_column_names
from sartor.kernels import Kernel, Linear
from sartor.kernels._kernel import checked_kernel
from sartor.kernels._points import Points, count, number
from sartor.stats._features import CentredFeatures, standardised
from sartor.stats._independence import Pairing
from sartor.stats._regression import tuned_regression
from sartor.stats._result import KernelTestResult, Resampling, paired_samples, resampled_pvalue
from sartor.stats._tiles import ROUNDING, Centred, Gram

_TOLERANCE = 1e-6  # of an incomplete Cholesky factor


def _standard(points: Points) -> np.ndarray:
    if not isinstance(points, np.ndarray):
        raise ValueError("X, Y and Z must be dense, because their columns are standardised")
    return standardised(points)


def conditional_independence_test(
    X: Any,
    Y: Any,
    Z: Any,
    kernel_x: Kernel | None = None,
    kernel_y: Kernel | None = None,
    kernel_z: Kernel | None = None,
    *,
    ridge: float | None = None,
    rank: int = 400,
    n_resamples: int = 999,
    block_length: float | None = None,
    rng: Any = None,
) -> KernelTestResult:
    """Tests whether X and Y are independent given Z. The rows may be stationary series in time order.

    The features of (X, Z / 2) and of Y are regressed on Z, and the statistic is tr(AB) for the Gram matrices of the two
    residuals. The null is always the wild bootstrap. All columns are standardised before a kernel meets them.

    Args:
        kernel_x: on (X, Z / 2); Gaussian by default.
        kernel_y: on Y; Gaussian by default.
        kernel_z: of the regression. By default it is Gaussian, and the regression's likelihood chooses its widths.
        ridge: of the regression. By default its likelihood chooses.
        rank: the most columns in the incomplete Cholesky factor of each Gram matrix.
    """
    options = Resampling("auto", (), n_resamples, block_length, rng)
    x, y, z = (_standard(points) for points in paired_samples(20, X=X, Y=Y, Z=Z))
    ridge, rank = None if ridge is None else number("ridge", ridge), count("rank", rank)
    x_names = get_column_names(X)
    z_names = get_column_names(Z)
    kernel_x = checked_kernel(kernel_x, x_names + z_names if x_names and z_names else None, "kernel_x")
    kernel_y = checked_kernel(kernel_y, get_column_names(Y), "kernel_y")
    kernel_z = checked_kernel(kernel_z, z_names, "kernel_z")
    sides = (None, x), (kernel_y, y), (kernel_x, np.hstack([x, z / 2]))
    of_x, of_y, of_x_and_z = (CentredFeatures(kernel, points, rank, _TOLERANCE).values for kernel, points in sides)
    regression, ridge = tuned_regression(z, [of_x, of_y], kernel_z, ridge, rank)

    first, second = regression.residuals(of_x_and_z, ridge), regression.residuals(of_y, ridge)
    statistic = float(np.sum((first.T @ second) ** 2))
    if any(np.sum(regression.residuals(each, ridge) ** 2) <= _TOLERANCE * np.sum(each**2) for each in (of_x, of_y)):
        return KernelTestResult(statistic, 1.0, "wild")  # a function of Z is independent of anything, given Z
    pairing = Pairing(Centred(Gram(Linear(), first)), Centred(Gram(Linear(), second)))
    between_rows, block_length = pairing.wild(options)
    within_rows = statistic - pairing.statistic / pairing.scale
    resamples = regression.inflation(ridge) * (within_rows + between_rows / pairing.scale)
    pvalue = resampled_pvalue(statistic, resamples, ROUNDING * statistic)
    return KernelTestResult(statistic, pvalue, "wild", resamples, block_length)
