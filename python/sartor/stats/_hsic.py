"""The Hilbert–Schmidt independence criterion, and the tests of two and of three variables."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from sartor._validation import get_column_names
from sartor.kernels import Kernel
from sartor.kernels._kernel import checked_kernel
from sartor.stats._independence import NULLS, Pairing
from sartor.stats._result import KernelTestResult, Resampling, paired_samples
from sartor.stats._tiles import Centred, Gram, Product


def _centred_grams(kernels: tuple[Kernel | None, ...], least: int, hollow: bool, **variables: Any) -> list[Centred]:
    samples = paired_samples(least, **variables)
    grams = []
    for kernel, variable, points in zip(kernels, variables.values(), samples, strict=True):
        gram = Gram.of(checked_kernel(kernel, get_column_names(variable)), points)
        grams.append(Centred(gram, hollow=hollow))
    return grams


def hsic(
    X: Any, Y: Any, kernel_x: Kernel | None = None, kernel_y: Kernel | None = None, *, unbiased: bool = True
) -> float:
    """The HSIC of paired rows: unbiased as in Song et al. (2012), which can be negative, or else tr(HKH HLH) / n².

    Each kernel is a Gaussian by default, and an open bandwidth is set from its own variable.
    """
    return Pairing(*_centred_grams((kernel_x, kernel_y), 4 if unbiased else 1, bool(unbiased), X=X, Y=Y)).statistic


def hsic_test(
    X: Any,
    Y: Any,
    kernel_x: Kernel | None = None,
    kernel_y: Kernel | None = None,
    *,
    null: str = "auto",
    n_resamples: int = 999,
    block_length: float | None = None,
    rng: Any = None,
) -> KernelTestResult:
    """Tests whether each row of X is independent of the same row of Y. The statistic is `hsic(X, Y, …)`.

    Args:
        null: "permutation" or "gamma" for independent rows; "shift" or "wild" for stationary series in time order.
            "auto" takes the rows for series if both variables are autocorrelated, or if there is a `block_length`.
            It takes the first of each pair up to 5,000 rows, and the second, which is faster, beyond.
        block_length: the least shift, or the wild bootstrap's block. By default it comes from the autocorrelation.
        rng: a seed or a NumPy generator.
    """
    options = Resampling(null, NULLS, n_resamples, block_length, rng)
    return Pairing(*_centred_grams((kernel_x, kernel_y), 4, True, X=X, Y=Y)).test(options)


@dataclass(frozen=True, eq=False)
class InteractionResult(KernelTestResult):
    """The outcome of `interaction_test`. Its p-value, null and block length are those of the weakest split.

    Attributes:
        splits: for each of "X", "Y" and "Z", the test that it is independent of the other two together.
    """

    _: KW_ONLY
    splits: dict[str, KernelTestResult]


def interaction_test(
    X: Any,
    Y: Any,
    Z: Any,
    kernel_x: Kernel | None = None,
    kernel_y: Kernel | None = None,
    kernel_z: Kernel | None = None,
    *,
    null: str = "auto",
    n_resamples: int = 999,
    block_length: float | None = None,
    rng: Any = None,
) -> InteractionResult:
    """Tests for a three-way (Lancaster) interaction, as in Sejdinovic, Gretton and Bergsma (2013).

    The null hypothesis is that some variable is independent of the other two together. The statistic is the mean of the
    product of the three centred Gram matrices. The options are those of `hsic_test`.
    """
    options = Resampling(null, NULLS, n_resamples, block_length, rng)
    grams = _centred_grams((kernel_x, kernel_y, kernel_z), 4, False, X=X, Y=Y, Z=Z)
    splits = {}
    for place, name in enumerate("XYZ"):
        others = Product(grams[place - 1], grams[place - 2])
        splits[name] = Pairing(Centred(others), Centred(grams[place].source)).test(options)
    statistic = float(Product(others, grams[2]).row_sums().mean() / others.size)
    weakest = max(splits.values(), key=lambda split: split.pvalue)
    return InteractionResult(statistic, weakest.pvalue, weakest.null, None, weakest.block_length, splits=splits)
