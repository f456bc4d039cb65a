"""Bounds for independent, identically distributed samples."""

from typing import Any

from sympy import Piecewise, log, sqrt

from sartor.bounds._domains import AtLeastOne, Count, NonNegative, Positive, Probability, Size, Unit, Whole
from sartor.bounds._inverses import binomial_inverse, h_inverse, kl_inverse
from sartor.bounds._theorem import Statement, expression, statement, theorem

IID = "the points are i.i.d."
UNIT_VALUES = "the values lie in [0, 1]"
IN_WIDTH = "the values lie in an interval of length `width`"
KNOWN_VARIANCE = "`variance` is a known limit, not the sample variance"
FIXED_CLASS = "the class was fixed before the data were seen"
DEVIATION = "true mean − sample mean"
SYMMETRISATION = "the standard argument by symmetrisation and McDiarmid's inequality"


def log_growth(vc_dimension: Any, n: Any) -> Any:
    """Sauer's limit on the logarithm of the growth function, for n ≥ vc_dimension."""
    return vc_dimension * (1 + log(n / vc_dimension))


@theorem("Hoeffding's inequality")
def hoeffding(*, n: Size, delta: Probability, width: Positive = 1) -> Statement:
    """One-sided radius for the mean of values in an interval of length `width`."""
    return Statement(DEVIATION, {"deviation": width * sqrt(log(1 / delta) / (2 * n))}, [IID, IN_WIDTH], trivial=width)


@theorem("Bernstein's inequality")
def bernstein(*, n: Size, delta: Probability, variance: NonNegative, width: Positive = 1) -> Statement:
    """One-sided radius for a mean, given a limit on the variance. No value is more than `width` below the mean."""
    terms = {"variance": sqrt(2 * variance * log(1 / delta) / n), "range": width * log(1 / delta) / (3 * n)}
    return Statement(DEVIATION, terms, [IID, "true mean − value ≤ `width`", KNOWN_VARIANCE], trivial=width)


@theorem("Bennett's inequality")
def bennett(*, n: Size, delta: Probability, variance: NonNegative, width: Positive = 1) -> Statement:
    """As `bernstein`, and never larger; inverts h(u) = (1 + u) ln(1 + u) − u."""
    radius = variance / width * h_inverse(width**2 * log(1 / delta) / (n * variance))
    assumptions = statement(bernstein, n=n, delta=delta, variance=variance, width=width).assumptions
    return Statement(DEVIATION, {"deviation": Piecewise((radius, variance > 0), (0, True))}, assumptions, trivial=width)


@theorem("Maurer and Pontil (2009), Theorem 4")
def empirical_bernstein(*, n: Size, delta: Probability, sample_variance: NonNegative, width: Positive = 1) -> Statement:
    """One-sided radius for a mean, from the sample variance with divisor n − 1."""
    terms = {
        "variance": sqrt(2 * sample_variance * log(2 / delta) / n),
        "range": 7 * width * log(2 / delta) / (3 * (n - 1)),
    }
    return Statement(DEVIATION, terms, [IID, IN_WIDTH], {"n ≥ 2": n >= 2}, width)


@theorem("Hoeffding's inequality, in its relative-entropy form")
def kl_limit(*, mean: Unit, n: Size, delta: Probability) -> Statement:
    """Upper limit for the mean of values in [0, 1], from their sample `mean`."""
    terms = {"sample_mean": mean, "deviation": kl_inverse(mean, log(1 / delta) / n) - mean}
    return Statement("true mean", terms, [IID, UNIT_VALUES])


@theorem("inversion of the binomial law")
def clopper_pearson(*, errors: Whole, n: Count, delta: Probability) -> Statement:
    """Exact upper limit for an error rate, from the count of `errors` on a test set."""
    terms = {"test_error": errors / n, "deviation": binomial_inverse(errors, n, delta) - errors / n}
    assumptions = [IID, "the classifier does not depend on these points"]
    return Statement("risk", terms, assumptions, {"errors ≤ n": errors <= n})


@theorem(SYMMETRISATION)
def rademacher_bound(*, train_error: Unit, complexity: NonNegative, n: Size, delta: Probability) -> Statement:
    """Risk of every hypothesis at once, from the `rademacher` complexity of the losses on the sample."""
    confidence = 3 * expression(hoeffding, n=n, delta=delta / 2)
    terms = {"train_error": train_error, "complexity": 2 * complexity, "confidence": confidence}
    return Statement("risk", terms, [IID, UNIT_VALUES, FIXED_CLASS])


@theorem(SYMMETRISATION)
def expected_rademacher_bound(*, train_error: Unit, complexity: NonNegative, n: Size, delta: Probability) -> Statement:
    """As `rademacher_bound`, from the mean of the complexity over samples."""
    confidence = expression(hoeffding, n=n, delta=delta)
    terms = {"train_error": train_error, "complexity": 2 * complexity, "confidence": confidence}
    return Statement("risk", terms, [IID, UNIT_VALUES, FIXED_CLASS, "`complexity` is the mean over samples"])


@theorem(SYMMETRISATION)
def margin_bound(
    *, ramp_loss: Unit, complexity: NonNegative, margin: Positive, n: Size, delta: Probability
) -> Statement:
    """Error rate from the mean of clip(1 − y f(x) / margin, 0, 1) and the `rademacher` complexity of the scores f."""
    terms = statement(rademacher_bound, train_error=ramp_loss, complexity=complexity / margin, n=n, delta=delta).terms
    return Statement("risk", terms, [IID, "the class and the margin were fixed before the data were seen"])


@theorem(SYMMETRISATION)
def vc_bound(*, vc_dimension: AtLeastOne, n: Size, delta: Probability, train_error: Unit) -> Statement:
    """Error rate of every classifier in a class of finite VC dimension."""
    terms = {
        "train_error": train_error,
        "complexity": sqrt(2 * log_growth(vc_dimension, n) / n),
        "confidence": expression(hoeffding, n=n, delta=delta),
    }
    return Statement("risk", terms, [IID, FIXED_CLASS], {"a sample size ≥ vc_dimension": n >= vc_dimension})


@theorem("Maurer (2004), Theorem 5")
def pac_bayes(*, train_error: Unit, kl: NonNegative, n: Size, delta: Probability) -> Statement:
    """Gibbs risk of every posterior at once; `kl` is KL(posterior ‖ prior). A majority vote errs at most twice that."""
    limit = kl_inverse(train_error, (kl + log(2 * sqrt(n) / delta)) / n)
    terms = {"train_error": train_error, "deviation": limit - train_error}
    return Statement("Gibbs risk", terms, [IID, UNIT_VALUES, "the prior was fixed before the data were seen"])
