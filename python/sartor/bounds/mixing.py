"""Deviation of the mean of a stationary, dependent process."""

from typing import Any

from sympy import LambertW, Max, Piecewise, Rational, ceiling, exp, floor, log, re, sqrt

from sartor.bounds._domains import AtLeastOne, Correlation, NonNegative, Positive, Probability, Size, Unit
from sartor.bounds._theorem import Statement, expression, formula, theorem
from sartor.bounds.iid import DEVIATION, IN_WIDTH, KNOWN_VARIANCE, hoeffding

STATIONARY = "the process is stationary"
C_MIXING = "its C-mixing coefficient, forward or time-reversed, is at most c·exp(−b·lag^gamma)"
CENTRED = "|value − true mean| ≤ `sup_norm`"
TWO_SIDED = "|true mean − sample mean|"
HANG_STEINWART = "Hang and Steinwart (2017)"


def least_n(square: Any, b: Any, gamma: Any) -> Any:
    """Hang and Steinwart's n0, where `square` is what n² must reach."""
    power = 2 / gamma
    # The larger root of m = 4 (ln m)^power. The smaller one is below 3.
    crossing = exp(-power * re(LambertW(-1 / (power * 4 ** (1 / power)), -1)))
    return ceiling(Max(sqrt(square), crossing, exp(3 / b)))


def effective_n(n: Any, gamma: Any) -> Any:
    """The i.i.d. sample size that a geometrically C-mixing sample is worth."""
    return n / (4 * log(n) ** (2 / gamma))


def _bernstein_radius(n: Any, variance: Any, scale: Any, level: Any) -> dict[str, Any]:
    """The terms of the root of n ε² = 2 level (variance + scale ε)."""
    linear = scale * level / n
    return {"variance": sqrt(linear**2 + 2 * variance * level / n), "range": linear}


@formula
def hang_steinwart_least_n(
    *, c: Positive, b: Positive, gamma: Positive, seminorm: NonNegative, sup_norm: Positive
) -> Statement:
    """The sample size from which `hang_steinwart` holds."""
    return Statement("n0", {"n0": least_n(808 * c * (3 * seminorm + sup_norm) / sup_norm, b, gamma)})


@theorem(f"{HANG_STEINWART}, Theorem 3.1")
def hang_steinwart(
    *,
    n: Size,
    delta: Probability,
    c: Positive,
    b: Positive,
    gamma: Positive,
    seminorm: NonNegative,
    sup_norm: Positive,
    variance: NonNegative,
) -> Statement:
    """One-sided Bernstein radius for a geometrically C-mixing process, which may be a deterministic system.

    `seminorm`, `sup_norm` and `variance` are limits for the centred function whose mean is taken.
    """
    n0 = expression(hang_steinwart_least_n, c=c, b=b, gamma=gamma, seminorm=seminorm, sup_norm=sup_norm)
    level = log(2 / delta) / effective_n(n, gamma)
    terms = {"variance": sqrt(2 * variance * level), "range": 2 * sup_norm * level / 3}
    assumptions = [STATIONARY, C_MIXING, CENTRED, KNOWN_VARIANCE]
    return Statement(DEVIATION, terms, assumptions, {"n ≥ n0, below which there is no bound": n >= n0}, sup_norm)


@theorem("Modha and Masry (1996)", verified=False)
def modha_masry(
    *, n: Size, delta: Probability, c: Positive, b: Positive, gamma: Positive, sup_norm: Positive, variance: NonNegative
) -> Statement:
    """One-sided Bernstein radius for an α-mixing process. Unverified; prefer `thinned`."""
    blocks = floor(n / ceiling((8 * n / b) ** (1 / (gamma + 1))))
    terms = _bernstein_radius(blocks, variance, sup_norm / 3, log((1 + 4 * exp(-2) * c) / delta))
    assumptions = [STATIONARY, "α(lag) ≤ c·exp(−b·lag^gamma)", CENTRED, KNOWN_VARIANCE]
    return Statement(DEVIATION, terms, assumptions, {"at least 2 blocks": blocks >= 2}, sup_norm)


@theorem("Mohri and Rostamizadeh (2010), Theorem 8")
def phi_mixing(*, n: Size, delta: Probability, phi_sum: NonNegative, width: Positive = 1) -> Statement:
    """Two-sided radius for a mean, or any function that one point moves by at most `width` / n.

    `phi_sum` is at least φ(1) + ... + φ(n).
    """
    radius = (1 + 2 * phi_sum) * expression(hoeffding, n=n, delta=delta / 2, width=width)
    return Statement(TWO_SIDED, {"deviation": radius}, [STATIONARY, IN_WIDTH, "Σφ(lag) ≤ `phi_sum`"], trivial=width)


@theorem("Samson (2000)", verified=False)
def samson_convex(*, delta: Probability, coupling: AtLeastOne) -> Statement:
    """Deviation of a convex, 1-Lipschitz F of a φ-mixing process on [0, 1]; `coupling` is 1 + Σ√(2φ). Unverified."""
    terms = {"deviation": coupling * sqrt(2 * log(1 / delta))}
    return Statement("F − E F", terms, ["F is convex and 1-Lipschitz on the unit cube"], trivial=float("inf"))


@theorem("Samson (2000)", verified=False)
def samson_supremum(*, delta: Probability, coupling: AtLeastOne, sup_norm: Positive, squares: NonNegative) -> Statement:
    """Deviation of Z = sup |Σ g(X_i)|, with `squares` = E Σ sup g(X_i)² and `coupling` = 1 + Σ√(2φ). Unverified."""
    level = 8 * coupling**2 * log(1 / delta)
    terms = {"deviation": Max(sup_norm * level, 2 * sqrt(squares * level))}
    return Statement("Z − E Z", terms, ["|g| ≤ `sup_norm`"], trivial=float("inf"))


@theorem("Fan, Jiang and Sun (2021), Theorems 3 and 12")
def markov_hoeffding(
    *, n: Size, delta: Probability, eigenvalue: Correlation, width: Positive = 1, start_ratio: AtLeastOne = 1
) -> Statement:
    """One-sided radius for a function of a Markov chain.

    `eigenvalue` is the chain's `right_eigenvalue`, or its `singular_value` if the function changes with time.
    `start_ratio` is the largest ratio of the starting law to the stationary one.
    """
    slowdown = (1 + Max(eigenvalue, 0)) / (1 - Max(eigenvalue, 0))
    radius = expression(hoeffding, n=n / slowdown, delta=delta / start_ratio, width=width)
    assumptions = ["the starting law is at most `start_ratio` times the stationary one", IN_WIDTH]
    return Statement(DEVIATION, {"deviation": radius}, assumptions, {"eigenvalue < 1": eigenvalue < 1}, width)


@theorem("Paulin (2015), Theorem 3.4")
def markov_bernstein(
    *, n: Size, delta: Probability, pseudo_gap: Unit, sup_norm: Positive, variance: NonNegative
) -> Statement:
    """Two-sided Bernstein radius for a function of a Markov chain, from its pseudo spectral gap."""
    terms = _bernstein_radius(n * pseudo_gap, 4 * variance * (1 + 1 / (n * pseudo_gap)), 10 * sup_norm, log(2 / delta))
    conditions = {"pseudo_gap > 0": pseudo_gap > 0}
    return Statement(TWO_SIDED, terms, [STATIONARY, CENTRED, KNOWN_VARIANCE], conditions, sup_norm)


@theorem("Jiang, Sun and Fan, arXiv 1805.10721", verified=False)
def jiang_sun_fan(
    *, n: Size, delta: Probability, singular_value: Unit, sup_norm: Positive, variance: NonNegative
) -> Statement:
    """One-sided Bernstein radius for a function of a Markov chain. Unverified; prefer `markov_bernstein`."""
    gap = 1 - singular_value
    scale = Piecewise((5 / gap, singular_value > 0), (Rational(1, 3), True))
    terms = _bernstein_radius(n, variance * (1 + singular_value) / gap, scale * sup_norm, log(1 / delta))
    conditions = {"singular_value < 1": singular_value < 1}
    return Statement(DEVIATION, terms, [STATIONARY, CENTRED, KNOWN_VARIANCE], conditions, sup_norm)
