"""Means and suprema of a sample drawn without replacement from a fixed population."""

from typing import Any

from sympy import Max, Piecewise, Rational, log, sqrt

from sartor.bounds._domains import Count, NonNegative, Positive, Probability, Size, Unit, Whole
from sartor.bounds._inverses import hypergeometric_inverse
from sartor.bounds._theorem import Statement, expression, theorem
from sartor.bounds.iid import FIXED_CLASS, IN_WIDTH, KNOWN_VARIANCE, UNIT_VALUES, hoeffding

UNIFORM = "the sample is drawn uniformly at random, without replacement"
_BARDENET = "Bardenet and Maillard (2015)"
_TOLSTIKHIN = "Tolstikhin, Blanchard and Kloft (2014)"
_CENTRED = "each function has population mean 0, values in [−1, 1] and variance ≤ `variance`"
MAX_POPULATION = 10**7


def _fits(n: Any, population: Any) -> dict[str, Any]:
    return {"n ≤ population": n <= population}


def _shrinkage(n: Any, population: Any) -> Any:
    return Piecewise((1 - (n - 1) / population, n <= population / 2), ((1 - n / population) * (1 + 1 / n), True))


def _mean_statement(terms: dict[str, Any], n: Any, population: Any, width: Any, *assumptions: str) -> Statement:
    terms = {name: Piecewise((term, n < population), (0, True)) for name, term in terms.items()}
    assumed = [UNIFORM, IN_WIDTH, *assumptions]
    return Statement("population mean − sample mean", terms, assumed, _fits(n, population), width)


@theorem("Serfling (1974), applied to the sample or, past half the population, to its complement")
def hoeffding_serfling(*, n: Size, population: Size, delta: Probability, width: Positive = 1) -> Statement:
    """One-sided radius for the mean of a population; it reaches 0 at n = population."""
    radius = sqrt(_shrinkage(n, population)) * expression(hoeffding, n=n, delta=delta, width=width)
    return _mean_statement({"deviation": radius}, n, population, width)


@theorem(_BARDENET, verified=False)
def bernstein_serfling(
    *, n: Size, population: Size, delta: Probability, variance: NonNegative, width: Positive = 1
) -> Statement:
    """As `hoeffding_serfling`, given the population's variance. Unverified; `bernstein` also holds here."""
    rest, level = population - n, log(2 / delta) / n
    ratio = Piecewise((n * (n - 1) / (rest + 1), n <= population / 2), (Max(rest - 1, 0) * rest / (n + 1), True))
    terms = {
        "variance": sqrt(2 * variance * _shrinkage(n, population) * level),
        "range": (Rational(4, 3) + sqrt(ratio / population)) * width * level,
    }
    return _mean_statement(terms, n, population, width, KNOWN_VARIANCE)


@theorem(_BARDENET, verified=False)
def empirical_bernstein_serfling(
    *, n: Size, population: Size, delta: Probability, sample_variance: NonNegative, width: Positive = 1
) -> Statement:
    """As `hoeffding_serfling`, from the sample variance with divisor n. Unverified."""
    level = log(5 / delta) / n
    terms = {
        "variance": sqrt(2 * sample_variance * _shrinkage(n, population) * level),
        "range": (Rational(7, 3) + 3 / sqrt(2)) * width * level,
    }
    return _mean_statement(terms, n, population, width)


def _exact_statement(quantity: str, limit: Any, errors: Any, n_train: Any, n_test: Any) -> Statement:
    conditions = {
        "errors ≤ n_train": errors <= n_train,
        f"at most {MAX_POPULATION} points (past that, use kl_limit)": n_train + n_test <= MAX_POPULATION,
    }
    return Statement(quantity, {"limit": limit}, [UNIFORM, "the classifier was fixed before the split"], conditions)


@theorem("inversion of the hypergeometric law")
def hypergeometric(*, errors: Whole, n_train: Count, n_test: Count, delta: Probability) -> Statement:
    """Exact limit on a fixed classifier's test error rate. For one of many, multiply delta by its prior weight."""
    total = hypergeometric_inverse(errors, n_train, n_test, delta)
    return _exact_statement("test error", (total - errors) / n_test, errors, n_train, n_test)


@theorem("inversion of the hypergeometric law")
def hypergeometric_population(*, errors: Whole, n_train: Count, n_test: Count, delta: Probability) -> Statement:
    """As `hypergeometric`, for the error rate on all the points."""
    total = hypergeometric_inverse(errors, n_train, n_test, delta)
    return _exact_statement("population error", total / (n_train + n_test), errors, n_train, n_test)


@theorem(f"{_TOLSTIKHIN}, Theorem 1")
def supremum_subgaussian(*, population: Size, delta: Probability, variance: Unit) -> Statement:
    """How far the supremum of a class's sums over the sample exceeds its mean, at any sample size."""
    terms = {"deviation": 2 * sqrt(2 * population * variance * log(1 / delta))}
    return Statement("supremum − its mean", terms, [UNIFORM, _CENTRED], trivial=population)


@theorem(f"{_TOLSTIKHIN}, Theorem 2")
def supremum_bennett(*, n: Size, delta: Probability, variance: Unit, expected: NonNegative) -> Statement:
    """The supremum of a class's sums over the sample, from its `expected` value when drawing with replacement."""
    level = log(1 / delta)
    terms = {"expected": expected, "variance": sqrt(2 * (n * variance + 2 * expected) * level), "range": level / 3}
    return Statement("supremum", terms, [UNIFORM, _CENTRED], trivial=n)


@theorem(f"{_TOLSTIKHIN}, Lemma 3")
def replacement_gap(*, n: Size, population: Size) -> Statement:
    """How much drawing with replacement raises the expected supremum of sums."""
    terms = {"gap": 2 * n**3 / population}
    return Statement("gain in the expected supremum", terms, [_CENTRED], _fits(n, population), n)


def _risk_statement(terms: dict[str, Any], conditions: dict[str, Any]) -> Statement:
    variance = "no loss has a variance above `variance` on the population (1/4 is always true)"
    return Statement("population risk", terms, [UNIFORM, UNIT_VALUES, FIXED_CLASS, variance], conditions)


@theorem(f"{_TOLSTIKHIN}, Theorem 5")
def population_risk_subgaussian(
    *, train_error: Unit, expected_gap: Unit, n: Size, population: Size, delta: Probability, variance: Unit = 0.25
) -> Statement:
    """Population risk of every hypothesis; `expected_gap` is E sup (population risk − train error)."""
    confidence = expression(supremum_subgaussian, population=population, delta=delta, variance=variance) / n
    terms = {"train_error": train_error, "complexity": expected_gap, "confidence": confidence}
    return _risk_statement(terms, _fits(n, population))


@theorem(f"{_TOLSTIKHIN}, Theorem 6")
def population_risk_bennett(
    *, train_error: Unit, expected_gap: Unit, n: Size, delta: Probability, variance: Unit = 0.25
) -> Statement:
    """As `population_risk_subgaussian`, with `expected_gap` taken under sampling with replacement."""
    level = log(1 / delta) / n
    confidence = sqrt(2 * variance * level) + 4 * level / 3
    return _risk_statement({"train_error": train_error, "complexity": 2 * expected_gap, "confidence": confidence}, {})
