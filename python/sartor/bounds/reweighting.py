"""Covariate shift, met by weighting the source points."""

from typing import Any

from sympy import Piecewise, Rational, exp, log, oo, sqrt

from sartor.bounds._domains import AtLeastOne, NonNegative, Positive, Probability, Real, Size, Unit
from sartor.bounds._theorem import Statement, expression, formula, statement, theorem
from sartor.bounds.adaptation import TWO_SAMPLES
from sartor.bounds.iid import FIXED_CLASS, IID, UNIT_VALUES, bernstein, hoeffding, kl_limit, log_growth

COVARIATE_SHIFT = "the law of the label given the input is the same in both domains"
SMOOTH_LOSS = "x ↦ E[loss | x] is uniformly within `approximation` of a function of RKHS norm ≤ `norm`"
_WEIGHTED = (
    IID,
    UNIT_VALUES,
    COVARIATE_SHIFT,
    "the weights are the true density ratio, neither estimated nor normalised",
    "`second_moment` is a known limit on the mean squared weight, not a sample mean",
)
_ONE = "the hypothesis was fixed before the data were seen"
_HELD_OUT = "the hypothesis does not depend on the source points that measure its error"
_IN_RKHS = "E[y | x] has RKHS norm ≤ `norm`, and y is in [0, 1]"
_KERNEL = "k(x, x) ≤ `kernel_max`"


@theorem("Chernoff's method for a non-negative variable")
def importance_weighted(
    *, weighted_error: NonNegative, second_moment: AtLeastOne, n: Size, delta: Probability
) -> Statement:
    """Target risk of one hypothesis, from the mean of weight × loss on the source. The weights may be unbounded."""
    terms = {"weighted_error": weighted_error, "deviation": sqrt(2 * second_moment * log(1 / delta) / n)}
    return Statement("target risk", terms, [*_WEIGHTED, _ONE])


@theorem("Bernstein's inequality")
def importance_weighted_deviation(
    *, second_moment: AtLeastOne, max_weight: AtLeastOne, n: Size, delta: Probability
) -> Statement:
    """Two-sided radius of the weighted error of one hypothesis, for weights up to `max_weight`."""
    terms = statement(bernstein, n=n, delta=delta / 2, variance=second_moment, width=2 * max_weight).terms
    return Statement("|target risk − weighted error|", terms, [*_WEIGHTED, _ONE])


@theorem("Cortes, Mansour and Mohri (2010)", verified=False)
def importance_weighted_class(
    *, weighted_error: NonNegative, second_moment: AtLeastOne, pseudo_dimension: AtLeastOne, n: Size, delta: Probability
) -> Statement:
    """As `importance_weighted`, for every hypothesis of a class at once. Unverified."""
    capacity = (log_growth(pseudo_dimension, 2 * n) + log(4 / delta)) / n
    deviation = 2 ** Rational(5, 4) * sqrt(second_moment) * capacity ** Rational(3, 8)
    terms = {"weighted_error": weighted_error, "deviation": deviation}
    return Statement("target risk", terms, [*_WEIGHTED, FIXED_CLASS], {"n ≥ pseudo_dimension": n >= pseudo_dimension})


@theorem("Chernoff's bound on the weighted losses")
def estimated_weights_risk(
    *, weighted_error: NonNegative, max_weight: Positive, weight_error: Unit, n: Size, delta: Probability
) -> Statement:
    """As `importance_weighted`, for any function w in [0, `max_weight`] in place of the true density ratio.

    `weight_error` is the target mass that w misses, ∫ (target − w · source)₊. The data do not reveal it.
    """
    limit = statement(kl_limit, mean=weighted_error / max_weight, n=n, delta=delta)
    deviation = max_weight * limit.terms["deviation"]
    terms = {"weighted_error": weighted_error, "deviation": deviation, "weight_error": weight_error}
    missed = "the weighted source misses at most the share `weight_error` of the target distribution"
    assumptions = [IID, UNIT_VALUES, COVARIATE_SHIFT, _HELD_OUT, "the weight function does not either", missed]
    return Statement("target risk", terms, assumptions, {"weighted_error ≤ max_weight": weighted_error <= max_weight})


@formula
def gaussian_second_moment(*, shift: Real, source_sd: Positive, target_sd: Positive) -> Statement:
    """The mean squared density ratio of two Gaussians whose means are `shift` apart; inf if the target is too wide."""
    room = 2 * source_sd**2 - target_sd**2
    moment = source_sd**2 * exp(shift**2 / room) / (target_sd * sqrt(room))
    return Statement("second moment", {"second_moment": Piecewise((moment, room > 0), (oo, True))})


def _embedding_error(squared_scale: Any, delta: Any) -> Any:
    return (1 + sqrt(2 * log(2 / delta))) * sqrt(squared_scale)


@theorem("McDiarmid's inequality on the mean embeddings")
def kmm_mismatch(
    *, max_weight: AtLeastOne, kernel_max: Positive, n_source: Size, n_target: Size, delta: Probability
) -> Statement:
    """The RKHS distance that the true weights leave between the weighted source sample and the target sample."""
    terms = {"deviation": _embedding_error(kernel_max * (max_weight**2 / n_source + 1 / n_target), delta)}
    assumptions = [TWO_SAMPLES, _KERNEL, "the true weights are at most `max_weight`"]
    return Statement("mismatch", terms, assumptions, trivial=(max_weight + 1) * sqrt(kernel_max))


@theorem("the reproducing property and Hoeffding's inequality")
def kmm_mean_error(
    *,
    mismatch: NonNegative,
    weight_norm: Positive,
    norm: NonNegative,
    kernel_max: Positive,
    n_target: Size,
    delta: Probability,
) -> Statement:
    """Error of Σ q_i y_i as the target mean of y. `mismatch` is `mmd` with these weights, and `weight_norm` is ‖q‖₂."""
    terms = {
        "mismatch": norm * mismatch,
        "target_sampling": norm * _embedding_error(kernel_max / n_target, delta),
        "label_noise": expression(hoeffding, n=1, delta=delta / 4, width=weight_norm),
    }
    assumptions = [TWO_SAMPLES, COVARIATE_SHIFT, _KERNEL, _IN_RKHS, "the weights depend on the inputs only"]
    return Statement("|weighted mean − target mean|", terms, assumptions)


@theorem("the reproducing property and Hoeffding's inequality")
def matched_weights_risk(
    *,
    weighted_error: NonNegative,
    mismatch: NonNegative,
    weight_norm: Positive,
    norm: NonNegative,
    approximation: NonNegative,
    kernel_max: Positive,
    n_target: Size,
    delta: Probability,
) -> Statement:
    """Target risk from Σ q_i loss_i, for masses q of sum 1. The other arguments are as in `kmm_mean_error`."""
    sample = {"mismatch": mismatch, "weight_norm": weight_norm, "n_target": n_target, "delta": delta}
    error = statement(kmm_mean_error, norm=norm, kernel_max=kernel_max, **sample)
    terms = {"weighted_error": weighted_error, **error.terms, "approximation": 2 * approximation}
    assumptions = [text for text in error.assumptions if text != _IN_RKHS]
    return Statement("target risk", terms, [*assumptions, UNIT_VALUES, _HELD_OUT, SMOOTH_LOSS])


@theorem("Yu and Szepesvári (2012)", verified=False)
def yu_szepesvari(
    *,
    max_weight: AtLeastOne,
    norm: NonNegative,
    kernel_max: Positive,
    n_source: Size,
    n_target: Size,
    delta: Probability,
) -> Statement:
    """As `kmm_mean_error`, before the weights are known. Unverified."""
    error = (1 + 2 * sqrt(kernel_max) * norm) * sqrt(2 * (max_weight**2 / n_source + 1 / n_target) * log(6 / delta))
    assumptions = [TWO_SAMPLES, COVARIATE_SHIFT, _KERNEL, _IN_RKHS, "the weights are those of kernel mean matching"]
    return Statement("|weighted mean − target mean|", {"deviation": error}, assumptions)
