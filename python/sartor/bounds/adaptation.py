"""Target error of binary classifiers under a change of domain, through the HΔH divergence.

`divergence` is twice the largest difference in mass, between the domains, of a set where two hypotheses disagree.
`joint_error` is the least source error + target error in the class. Unlabelled target data cannot reveal it.
"""

from typing import Any

from sympy import log, sqrt

from sartor.bounds._domains import AtLeastOne, Divergence, Probability, Size, TrueDivergence, Unit
from sartor.bounds._theorem import Statement, expression, statement, theorem
from sartor.bounds.iid import FIXED_CLASS, hoeffding, vc_bound

TWO_SAMPLES = "the source and target samples are i.i.d. and independent of each other"
BEN_DAVID = "Ben-David et al. (2010)"
JOINT = "some hypothesis has source error + target error ≤ `joint_error`"
EXACT = "`divergence` is at least the HΔH divergence of the two samples, which a proxy A-distance is not"
TRUE = "`divergence` is at least the HΔH divergence of the two distributions"


def two_sample_radius(n_source: Any, n_target: Any, delta: Any) -> Any:
    """Hoeffding's radius for a difference of two means of values in [0, 1]."""
    return expression(hoeffding, n=1 / (1 / n_source + 1 / n_target), delta=delta)


@theorem(BEN_DAVID)
def domain_shift(*, source_risk: Unit, divergence: TrueDivergence, joint_error: Divergence) -> Statement:
    """Target error from the true source error and the true divergence. Either may be a Bound."""
    terms = {"source_risk": source_risk, "divergence": divergence / 2, "joint_error": joint_error}
    return Statement("target error", terms, [TRUE, JOINT])


@theorem("Hoeffding's inequality on the set that attains the divergence")
def divergence_limit(*, divergence: Divergence, n_source: Size, n_target: Size, delta: Probability) -> Statement:
    """The true divergence, from the exact `divergence` of two unlabelled samples."""
    terms = {"divergence": divergence, "sampling": 2 * two_sample_radius(n_source, n_target, delta)}
    return Statement("HΔH divergence", terms, [TWO_SAMPLES, FIXED_CLASS, EXACT], trivial=2)


@theorem(f"{BEN_DAVID}, with sharper sampling terms")
def ben_david(
    *,
    source_error: Unit,
    divergence: Divergence,
    joint_error: Divergence,
    vc_dimension: AtLeastOne,
    n_labelled: Size,
    n_source: Size,
    n_target: Size,
    delta: Probability,
) -> Statement:
    """Target error of every classifier, from its training error on `n_labelled` source points.

    `divergence`, in [0, 2], is the exact one between `n_source` and `n_target` unlabelled points.
    """
    source = statement(vc_bound, train_error=source_error, vc_dimension=vc_dimension, n=n_labelled, delta=delta / 2)
    terms = {
        "source_error": source_error,
        "complexity": source.terms["complexity"],
        "confidence": source.terms["confidence"],
        "divergence": divergence / 2,
        "divergence_sampling": two_sample_radius(n_source, n_target, delta / 2),
        "joint_error": joint_error,
    }
    return Statement("target error", terms, [TWO_SAMPLES, FIXED_CLASS, EXACT, JOINT], source.conditions)


def published_slack(vc_dimension: Any, n: Any, level: Any) -> Any:
    """The published sampling term of the divergence."""
    return 4 * sqrt((2 * vc_dimension * log(2 * n) + level) / n)


@theorem(f"{BEN_DAVID}, as commonly quoted; implied by `divergence_limit`")
def ben_david_published(
    *,
    source_risk: Unit,
    divergence: Divergence,
    joint_error: Divergence,
    vc_dimension: AtLeastOne,
    n_unlabelled: Size,
    delta: Probability,
) -> Statement:
    """The looser published form, from the true source error and `n_unlabelled` points of each domain."""
    terms = statement(domain_shift, source_risk=source_risk, divergence=divergence, joint_error=joint_error).terms
    sampling = published_slack(vc_dimension, n_unlabelled, log(2 / delta))
    return Statement("target error", {**terms, "divergence_sampling": sampling}, [TWO_SAMPLES, EXACT, JOINT])
