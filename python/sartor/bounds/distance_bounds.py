"""What the discrepancy and the maximum mean discrepancy (MMD) imply, and how far their sample values can be off."""

from typing import Any

from sympy import floor, log, oo, sqrt

from sartor.bounds._domains import NonNegative, Positive, Probability, Real, Size, TrueDistance, Unit
from sartor.bounds._theorem import Statement, statement, theorem
from sartor.bounds.adaptation import TWO_SAMPLES, two_sample_radius
from sartor.bounds.iid import FIXED_CLASS
from sartor.bounds.reweighting import COVARIATE_SHIFT, SMOOTH_LOSS

GRETTON = "Gretton et al. (2012)"
_FIXED_KERNEL = "the kernel was fixed before the data were seen"
_NON_NEGATIVE_KERNEL = (TWO_SAMPLES, _FIXED_KERNEL, "0 ≤ k ≤ `kernel_max`")
_TRUE_DISCREPANCY = "`discrepancy` is at least that of the two distributions"


@theorem("the triangle inequality")
def discrepancy_bound(
    *, best_error: NonNegative, source_distance: NonNegative, discrepancy: TrueDistance, best_distance: NonNegative
) -> Statement:
    """Target risk of h for a symmetric loss in [0, 1] with the triangle inequality.

    `best_error` is the least target risk. `source_distance` is the source loss between h and the best source
    hypothesis; `best_distance` is the loss between the best hypotheses of the two domains, on either.
    """
    terms = {
        "best_error": best_error,
        "source_distance": source_distance,
        "discrepancy": discrepancy,
        "best_distance": best_distance,
    }
    return Statement("target risk", terms, ["the loss obeys the triangle inequality", _TRUE_DISCREPANCY])


@theorem("the triangle inequality in L2")
def squared_loss_shift(
    *, source_risk: NonNegative, discrepancy: TrueDistance, reference_source: NonNegative, reference_target: NonNegative
) -> Statement:
    """Target risk under the squared loss, given the source and target risks of any one reference hypothesis."""
    risk = (sqrt(reference_target) + sqrt((sqrt(source_risk) + sqrt(reference_source)) ** 2 + discrepancy)) ** 2
    return Statement("target risk", {"risk": risk}, ["both hypotheses are in the class", _TRUE_DISCREPANCY], trivial=oo)


@theorem("Hoeffding's inequality on the pair that attains the discrepancy")
def discrepancy_limit(
    *, discrepancy: NonNegative, loss_bound: Positive, n_source: Size, n_target: Size, delta: Probability
) -> Statement:
    """The true discrepancy, from that of two samples. For the squared loss, `loss_bound` is 4·radius²·max ‖x‖²."""
    terms = {"discrepancy": discrepancy, "sampling": loss_bound * two_sample_radius(n_source, n_target, delta)}
    assumptions = [TWO_SAMPLES, FIXED_CLASS, "the loss between two hypotheses is ≤ `loss_bound` on any input"]
    return Statement("discrepancy", terms, assumptions, trivial=loss_bound)


@theorem("McDiarmid's inequality on the second moments")
def reweighted_discrepancy_limit(
    *, discrepancy: NonNegative, loss_bound: Positive, n_target: Size, delta: Probability
) -> Statement:
    """The squared-loss discrepancy between a source sample with fitted weights and the target distribution."""
    terms = {"discrepancy": discrepancy, "sampling": loss_bound * (1 + sqrt(log(1 / delta))) / sqrt(n_target)}
    assumptions = ["the target points are i.i.d.", "`loss_bound` is at least 4·radius²·‖x‖² on any input"]
    return Statement("discrepancy", terms, assumptions, trivial=loss_bound)


def _mmd_statement(quantity: str, terms: dict[str, Any], kernel_min: Any, kernel_max: Any) -> Statement:
    assumptions = [TWO_SAMPLES, _FIXED_KERNEL, "`kernel_min` ≤ k ≤ `kernel_max`"]
    conditions = {"kernel_min < kernel_max": kernel_min < kernel_max}
    return Statement(quantity, terms, assumptions, conditions, sqrt(2 * (kernel_max - kernel_min)))


@theorem("Hoeffding's inequality on the witness function")
def mmd_limit(
    *, mmd: NonNegative, kernel_min: Real, kernel_max: Positive, n_source: Size, n_target: Size, delta: Probability
) -> Statement:
    """The true MMD, from the biased, unsquared `mmd` of two samples."""
    sampling = sqrt(2 * (kernel_max - kernel_min)) * two_sample_radius(n_source, n_target, delta)
    return _mmd_statement("MMD", {"mmd": mmd, "sampling": sampling}, kernel_min, kernel_max)


@theorem("McDiarmid's inequality on the mean embeddings")
def mmd_deviation(
    *, kernel_min: Real, kernel_max: Positive, n_source: Size, n_target: Size, delta: Probability
) -> Statement:
    """Two-sided radius of the biased, unsquared MMD."""
    sizes = {"n_source": n_source, "n_target": n_target}
    one_sided = statement(mmd_limit, mmd=0, kernel_min=kernel_min, kernel_max=kernel_max, delta=delta, **sizes)
    terms = {"bias": sqrt(kernel_max * (1 / n_source + 1 / n_target)), "sampling": one_sided.terms["sampling"]}
    return _mmd_statement("|sample MMD − MMD|", terms, kernel_min, kernel_max)


@theorem(f"{GRETTON}, Theorem 7")
def mmd_deviation_published(*, kernel_max: Positive, n_source: Size, n_target: Size, delta: Probability) -> Statement:
    """The looser published form of `mmd_deviation`."""
    terms = {
        "bias": 2 * (sqrt(kernel_max / n_source) + sqrt(kernel_max / n_target)),
        "sampling": 2 * sqrt(kernel_max) * two_sample_radius(n_source, n_target, delta / 2),
    }
    return Statement("|sample MMD − MMD|", terms, _NON_NEGATIVE_KERNEL, trivial=sqrt(2 * kernel_max))


@theorem(f"{GRETTON}, Corollary 9")
def mmd_null_threshold(*, kernel_max: Positive, n: Size, delta: Probability) -> Statement:
    """The biased, unsquared MMD of two samples of n points from one distribution."""
    terms = {"threshold": sqrt(2 * kernel_max / n) * (1 + sqrt(2 * log(1 / delta)))}
    assumptions = [*_NON_NEGATIVE_KERNEL, "the two distributions are equal"]
    return Statement("sample MMD", terms, assumptions, trivial=sqrt(2 * kernel_max))


@theorem(f"{GRETTON}, Theorem 10")
def mmd_unbiased_deviation(*, kernel_max: Positive, n: Size, delta: Probability) -> Statement:
    """One-sided radius, on either side, of the unbiased squared MMD of two samples of n points."""
    terms = {"deviation": kernel_max * sqrt(8 * log(1 / delta) / floor(n / 2))}
    return Statement("MMD² − its estimate", terms, _NON_NEGATIVE_KERNEL, {"n ≥ 2": n >= 2}, 4 * kernel_max)


@theorem("the reproducing property")
def mmd_shift(*, source_risk: Unit, mmd: TrueDistance, norm: NonNegative, approximation: NonNegative) -> Statement:
    """Target risk from the true source risk and the true MMD. Either may be a Bound."""
    terms = {"source_risk": source_risk, "mmd": norm * mmd, "approximation": 2 * approximation}
    assumptions = [COVARIATE_SHIFT, SMOOTH_LOSS, "`mmd` is at least that of the distributions"]
    return Statement("target risk", terms, assumptions)
