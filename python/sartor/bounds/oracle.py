"""Oracle inequalities for clipped, regularised risk minimisation on a C-mixing process."""

from typing import NamedTuple

from sympy import Max, Rational, log

from sartor.bounds._domains import AT_LEAST_ONE, COUNT, AtLeastOne, NonNegative, Positive, Probability, Size, Unit
from sartor.bounds._theorem import Statement, expression, theorem
from sartor.bounds.iid import FIXED_CLASS
from sartor.bounds.mixing import C_MIXING, HANG_STEINWART, STATIONARY, effective_n, hang_steinwart_least_n, least_n

_ASSUMPTIONS = (
    STATIONARY,
    C_MIXING,
    FIXED_CLASS,
    "the loss of a clipped prediction is in [0, 1]",
    "each excess loss h has E h² ≤ variance_factor·(E h)^variance_exponent",
    "the learner minimises penalty + training loss to within `tolerance`",
)


@theorem(f"derived from {HANG_STEINWART}, Theorem 3.1")
def mixing_oracle(
    *,
    n: Size,
    delta: Probability,
    c: Positive,
    b: Positive,
    gamma: Positive,
    seminorm: NonNegative,
    hypotheses: AtLeastOne,
    variance_factor: AtLeastOne,
    variance_exponent: Unit,
    penalty: NonNegative,
    excess_risk: Unit,
    tolerance: NonNegative = 0,
) -> Statement:
    """Excess risk of regularised risk minimisation over a finite number of `hypotheses`.

    `penalty` and `excess_risk` are those of any one of them; `seminorm` limits every excess loss.
    """
    level = log(2 * (hypotheses + 1) / delta) / effective_n(n, gamma)
    rate = (1 - variance_exponent / 2) * (2 * variance_factor * level) ** (1 / (2 - variance_exponent)) + 4 * level / 3
    terms = {"approximation": 2 * penalty + 3 * excess_risk, "estimation": 4 * rate, "optimisation": 2 * tolerance}
    n0 = expression(hang_steinwart_least_n, c=c, b=b, gamma=gamma, seminorm=seminorm, sup_norm=2)
    return Statement("2·penalty + excess risk", terms, _ASSUMPTIONS, {"n ≥ n0": n >= n0})


@theorem(HANG_STEINWART, verified=False)
def mixing_oracle_covering(
    *,
    n: Size,
    delta: Probability,
    c: Positive,
    b: Positive,
    gamma: Positive,
    seminorms: NonNegative,
    rate: Unit,
    resolution: Positive,
    entropy: NonNegative,
    entropy_exponent: Unit,
    variance_factor: AtLeastOne,
    variance_exponent: Unit,
    penalty: NonNegative,
    excess_risk: NonNegative,
    loss_bound: AtLeastOne,
    tolerance: NonNegative = 0,
) -> Statement:
    """As `mixing_oracle`, for an infinite class. Unverified.

    The hypotheses with penalty + excess risk ≤ r have log covering number ≤ `entropy`·r^`entropy_exponent` at scale
    `resolution` / 2. `seminorms` is the paper's 4·A0 + A* + A1, `rate` its r and `loss_bound` its B0.
    """
    level, slowdown = log(16 / delta), log(n) ** (2 / gamma) / n
    capacity = Rational(512, 3) * (12 * variance_factor + 1) * (level + entropy * (2 * rate) ** entropy_exponent)
    least_rate = Max((capacity * slowdown) ** (1 / (2 - variance_exponent)), 20 * slowdown * loss_bound * level)
    conditions = {
        "n ≥ n0": n >= least_n(1212 * c * (seminorms + 1), b, gamma),
        "a rate that the sample supports": rate >= least_rate,
        "rate ≥ penalty + excess_risk": rate >= penalty + excess_risk,
        "entropy_exponent > 0": entropy_exponent > 0,
    }
    terms = {
        "approximation": 2 * penalty + 4 * excess_risk,
        "estimation": 4 * rate + 5 * resolution,
        "optimisation": 2 * tolerance,
    }
    return Statement("penalty + excess risk", terms, _ASSUMPTIONS, conditions)


class Schedule(NamedTuple):
    """Powers of n. The constants in front are unknown, so these give no bound."""

    excess_risk: float
    penalty: float
    bandwidth: float
    verified: bool = False


def gaussian_svm_schedule(*, smoothness: float, dimension: int) -> Schedule:
    """How a Gaussian-kernel least-squares SVM should scale with n on a C-mixing process. Unverified.

    For a target of this Besov `smoothness`, the excess risk falls like any power of n above `excess_risk`.
    """
    t, d = AT_LEAST_ONE.scalar("smoothness", smoothness), COUNT.scalar("dimension", dimension)
    return Schedule(excess_risk=-2 * t / (2 * t + d), penalty=-1.0, bandwidth=-1 / (2 * t + d))
