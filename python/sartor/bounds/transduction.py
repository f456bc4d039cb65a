"""Test error of a whole class, when a fixed set of points is split at random into training and test points."""

from typing import Any

from sympy import Eq, Max, Min, Mod, Rational, beta, floor, log, oo, pi, sqrt

from sartor.bounds._bound import Bound
from sartor.bounds._domains import Count, NonNegative, Probability, Size, Unit
from sartor.bounds._theorem import Statement, expression, formula, prepared, theorem
from sartor.bounds.iid import FIXED_CLASS, UNIT_VALUES
from sartor.bounds.without_replacement import UNIFORM

_EL_YANIV = "El-Yaniv and Pechyony (2009)"
_PERMUTATIONAL = "Tolstikhin, Zhivotovskiy and Blanchard (2015)"
_ASSUMPTIONS = (UNIFORM, UNIT_VALUES, FIXED_CLASS)


@theorem(f"{_EL_YANIV}, Lemma 2")
def split_mcdiarmid(*, n_train: Size, n_test: Size, delta: Probability, sensitivity: NonNegative) -> Statement:
    """Deviation of a function F of the split, which a swap of two points moves by at most `sensitivity`."""
    spread = n_train * n_test / ((2 * (n_train + n_test) - 1) * (1 - 1 / (2 * Max(n_train, n_test))))
    terms = {"deviation": sensitivity * sqrt(spread * log(1 / delta))}
    return Statement("F − E F", terms, [UNIFORM], trivial=sensitivity * Min(n_train, n_test))


@theorem(f"{_EL_YANIV}, Theorem 1")
def transductive_bound(
    *, train_error: Unit, complexity: NonNegative, n_train: Size, n_test: Size, delta: Probability
) -> Statement:
    """Test error of every hypothesis, from the `transductive_rademacher` complexity of the losses on all points."""
    step = 1 / n_train + 1 / n_test
    terms = {
        "train_error": train_error,
        "complexity": complexity,
        "slack": sqrt(Rational(32, 3) * (1 + log(4))) * step * sqrt(Min(n_train, n_test)),
        "confidence": expression(split_mcdiarmid, n_train=n_train, n_test=n_test, delta=delta, sensitivity=step),
    }
    return Statement("test error", terms, _ASSUMPTIONS)


@formula
def _half(*, n_train: Size) -> Statement:
    return Statement("split", {"split": floor(n_train / 2)}, conditions={"n_train ≥ 2": n_train >= 2})


@theorem(f"derived from the symmetrisation of {_PERMUTATIONAL} and {_EL_YANIV}, Lemma 2")
def _permutational_bound(
    *, train_error: Unit, complexity: NonNegative, n_train: Size, n_test: Size, split: Count, delta: Probability
) -> Statement:
    # A swap moves the gap by 1/n_train + 1/n_test, and the complexity by 2/n_train.
    step = 3 / n_train + 1 / n_test
    confidence = expression(split_mcdiarmid, n_train=n_train, n_test=n_test, delta=delta, sensitivity=step)
    terms = {"train_error": train_error, "complexity": complexity, "confidence": confidence}
    conditions = {
        "split < n_train": split < n_train,
        "n_train − split ≤ n_test (measure the complexity with a larger split)": n_train - split <= n_test,
    }
    return Statement("test error", terms, _ASSUMPTIONS, conditions)


@prepared()
def permutational_bound(
    *, train_error: Any, complexity: Any, n_train: Any, n_test: Any, delta: Any, split: Any = None
) -> Bound:
    """Test error of every hypothesis, from the `permutational_rademacher` complexity of the training losses alone.

    `split` is the one that `complexity` was measured with. It is read from a Bound, and otherwise a half.
    """
    if split is None and isinstance(complexity, Bound):
        split = complexity.arguments.get("split")
    if split is None:
        split = _half(n_train=n_train)
    return _permutational_bound(
        train_error=train_error, complexity=complexity, n_train=n_train, n_test=n_test, split=split, delta=delta
    )


def _even(n: Any) -> dict[str, Any]:
    return {"an even number of points": Eq(Mod(n, 2), 0)}


@theorem(_PERMUTATIONAL, verified=False)
def permutational_bound_published(
    *, train_error: Unit, complexity: NonNegative, n_train: Count, delta: Probability
) -> Statement:
    """As `permutational_bound`, for as many test points as training points and a half split. Unverified."""
    confidence = 2 * sqrt(4 * n_train * log(2 / delta)) / (2 * n_train - Rational(1, 2))
    terms = {"train_error": train_error, "complexity": complexity, "confidence": confidence}
    return Statement("test error", terms, [*_ASSUMPTIONS, "n_test = n_train"], _even(n_train))


@theorem(f"derived after {_PERMUTATIONAL}")
def permutational_from_rademacher(*, complexity: NonNegative, n: Count) -> Statement:
    """The permutational complexity of a half split, from the `rademacher` complexity on the same n points."""
    # The chance that n fair signs sum to 0, in a form that does not overflow.
    tie = beta((n + 1) / 2, Rational(1, 2)) / pi
    return Statement("permutational complexity", {"complexity": 2 * complexity / (1 - tie)}, (), _even(n), oo)


@theorem(_PERMUTATIONAL, verified=False)
def permutational_from_transductive(*, complexity: NonNegative, n_train: Count) -> Statement:
    """The mean permutational complexity of a half split, from the transductive one at n_test = n_train. Unverified."""
    terms = {"complexity": (2 + 4 / (sqrt(4 * pi * n_train) - 2)) * complexity}
    return Statement("mean permutational complexity", terms, ["n_test = n_train"], _even(n_train), oo)
