"""PAC-Bayesian domain adaptation for binary voters.

For two voters drawn from the posterior, a disagreement is the chance that they differ, and a joint error the chance
that both are wrong. The constants `a`, `b` and `c` trade the terms off, and are fixed before the data are seen.
"""

from typing import Any

from sympy import log
from sympy.codegen.cfunctions import expm1

from sartor.bounds._domains import AtLeastOne, Divergence, NonNegative, Positive, Probability, Size, Unit
from sartor.bounds._theorem import Statement, theorem
from sartor.bounds.adaptation import TWO_SAMPLES

_FIXED = "the prior and the constants were fixed before the data were seen"
_RATIO = "`density_ratio` and `outside_mass` are known limits; unlabelled data cannot reveal them"
_RISK = "target Gibbs risk"


def _inflation(x: Any) -> Any:
    return -x / expm1(-x)


@theorem("the split of a Gibbs risk into disagreement and joint error")
def gibbs_shift(*, source_risk: Unit, disagreement_gap: Unit, joint_error_gap: Unit) -> Statement:
    """Target Gibbs risk, from the true source risk and the absolute gaps between the domains."""
    terms = {"source_risk": source_risk, "disagreement": disagreement_gap / 2, "joint_error": joint_error_gap}
    return Statement(_RISK, terms, ["`joint_error_gap` is a known limit; unlabelled data cannot reveal it"])


@theorem("Germain et al. (2013), Theorems 4 and 5")
def gibbs_disagreement_bound(
    *,
    source_error: Unit,
    disagreement_gap: Unit,
    distance_to_best: Divergence,
    kl: NonNegative,
    n: Size,
    delta: Probability,
    a: Positive,
    c: Positive,
) -> Statement:
    """Excess target Gibbs risk over the best posterior, from n points of each domain.

    `distance_to_best` is the chance that a voter differs from one of the best posterior, summed over both domains.
    """
    terms = {
        "source_error": _inflation(c) * source_error,
        "disagreement": _inflation(2 * a) * (disagreement_gap + 1) - 1,
        "complexity": (_inflation(c) / c + 2 * _inflation(2 * a) / a) * (kl + log(3 / delta)) / n,
        "distance_to_best": distance_to_best,
    }
    known = "`distance_to_best` is a known limit; unlabelled data cannot reveal it"
    return Statement(f"excess {_RISK}", terms, [TWO_SAMPLES, _FIXED, known])


@theorem("Germain et al. (2016), Theorem 3")
def gibbs_ratio_shift(
    *,
    target_disagreement: Unit,
    source_joint_error: Unit,
    density_ratio: NonNegative,
    order: AtLeastOne,
    outside_mass: Unit,
) -> Statement:
    """Target Gibbs risk from true values; `density_ratio` is the L^order norm, on the source, of the joint ratio."""
    terms = {
        "disagreement": target_disagreement / 2,
        "joint_error": density_ratio * source_joint_error ** (1 - 1 / order),
        "outside_mass": outside_mass,
    }
    return Statement(_RISK, terms, [_RATIO])


@theorem("Germain et al. (2016), Theorem 6")
def gibbs_ratio_bound(
    *,
    target_disagreement: Unit,
    source_joint_error: Unit,
    density_ratio: Positive,
    outside_mass: Unit,
    kl: NonNegative,
    n_source: Size,
    n_target: Size,
    delta: Probability,
    b: Positive,
    c: Positive,
) -> Statement:
    """Target Gibbs risk from sample values; `density_ratio` is the largest ratio of the joint densities."""
    source_factor = _inflation(b) * density_ratio
    terms = {
        "disagreement": _inflation(c) * target_disagreement / 2,
        "joint_error": source_factor * source_joint_error,
        "outside_mass": outside_mass,
        "complexity": (_inflation(c) / (n_target * c) + source_factor / (n_source * b)) * (2 * kl + log(2 / delta)),
    }
    return Statement(_RISK, terms, [TWO_SAMPLES, _FIXED, _RATIO])
