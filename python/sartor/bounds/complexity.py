"""Rademacher, transductive and permutational complexities: from data, and in closed form for balls.

Those from data take a matrix of hypotheses × points, or any `Hypotheses`. They are exact where the outcomes are few
enough to list. Otherwise, or if `n_draws` is given, the value is a Monte Carlo mean plus its error at level `delta`,
and a bound that receives the result takes that level out of its own.
"""

from typing import Any

import numpy as np
from sympy import log, oo, sqrt

from sartor.bounds._bound import Bound
from sartor.bounds._domains import COUNT, PROBABILITY, AtLeastOne, Count, NonNegative, Positive, Probability, Size
from sartor.bounds._theorem import Statement, theorem
from sartor.bounds._weights import Signs, Splits
from sartor.bounds.hypotheses import FiniteClass, Hypotheses

_JENSEN = "the dual norm and Jensen's inequality"
DEFAULT_DRAWS = 2000
MAX_EXACT_ENTRIES = 4_000_000


@theorem("every outcome, enumerated")
def _exact(*, mean: NonNegative, ceiling: NonNegative) -> Statement:
    return Statement("complexity", {"exact": mean}, trivial=ceiling)


@theorem("a Monte Carlo mean, with McDiarmid's inequality for its error")
def _sampled(
    *, mean: NonNegative, spread: NonNegative, n_draws: Size, delta: Probability, ceiling: NonNegative
) -> Statement:
    terms = {"estimate": mean, "monte_carlo": spread * sqrt(log(1 / delta) / n_draws)}
    return Statement("complexity", terms, ["the seed was not picked for its result"], trivial=ceiling)


def _as_class(losses: Any) -> Hypotheses:
    return losses if isinstance(losses, Hypotheses) else FiniteClass(losses)


def _mean_supremum(hypotheses: Hypotheses, law: Signs | Splits, n_draws: int | None, delta: float, seed: Any) -> Bound:
    PROBABILITY.scalar("delta", delta)
    draws = DEFAULT_DRAWS if n_draws is None else int(COUNT.scalar("n_draws", n_draws))
    rows, extent = hypotheses.batch_rows, hypotheses.extent()
    ceiling = law.ceiling(*extent)
    # No complexity is negative, so a mean that rounding or chance leaves below 0 is raised to it.
    if n_draws is None and law.outcomes <= min(hypotheses.max_exact, MAX_EXACT_ENTRIES / law.n_points):
        mean = sum(float(chances @ hypotheses.suprema(weights)) for weights, chances in law.every(rows))
        return _exact(mean=max(mean, 0), ceiling=ceiling)
    rng, total, buffer = np.random.default_rng(seed), 0.0, np.empty((min(rows, draws), law.n_points))
    for start in range(0, draws, rows):
        weights = buffer[: draws - start]
        law.draw(rng, weights)
        total += hypotheses.suprema(weights).sum()
    return _sampled(mean=max(total / draws, 0), spread=law.spread(*extent), n_draws=draws, delta=delta, ceiling=ceiling)


def _part(name: str, size: Any, n_points: int) -> int:
    if n_points < 2:
        raise ValueError("a split needs at least 2 points")
    if not COUNT.scalar(name, size) < n_points:
        raise ValueError(f"{name} must be less than the number of points, {n_points}; got {size}")
    return int(size)


def rademacher(losses: Any, *, n_draws: int | None = None, delta: float = 0.001, seed: Any = 0) -> Bound:
    """E sup (1/n) Σ σ_i f_i over fair signs σ: no factor 2 and no absolute value. Exact up to 17 points."""
    hypotheses = _as_class(losses)
    return _mean_supremum(hypotheses, Signs(hypotheses.n_points, 1 / hypotheses.n_points), n_draws, delta, seed)


def transductive_rademacher(
    losses: Any, *, n_train: int, n_draws: int | None = None, delta: float = 0.001, seed: Any = 0
) -> Bound:
    """(1/m + 1/u) E sup Σ σ_i f_i on all N = m + u points, with σ_i = ±1 at probability mu/N² each, and otherwise 0.

    m is `n_train`. Exact up to 11 points.
    """
    hypotheses = _as_class(losses)
    total = hypotheses.n_points
    m = _part("n_train", n_train, total)
    law = Signs(total, 1 / m + 1 / (total - m), m * (total - m) / total**2)
    return _mean_supremum(hypotheses, law, n_draws, delta, seed)


def permutational_rademacher(
    losses: Any, *, split: int | None = None, n_draws: int | None = None, delta: float = 0.001, seed: Any = 0
) -> Bound:
    """E sup (mean of f off B − mean of f on B), over random subsets B of `split` points, by default half of them.

    A half split is exact up to 20 points.
    """
    hypotheses = _as_class(losses)
    split = _part("split", hypotheses.n_points // 2 if split is None else split, hypotheses.n_points)
    return _mean_supremum(hypotheses, Splits(hypotheses.n_points, split), n_draws, delta, seed)._with(split=split)


@theorem(_JENSEN)
def l2_rademacher(*, n: Size, radius: Positive, mean_square: NonNegative) -> Statement:
    """Rademacher complexity of an ℓ2 or RKHS ball; `mean_square` is the mean of ‖x‖² or k(x, x)."""
    return Statement("complexity", {"complexity": radius * sqrt(mean_square / n)}, trivial=radius * sqrt(mean_square))


@theorem("the dual norm and Massart's lemma")
def l1_rademacher(*, n: Size, radius: Positive, mean_square: NonNegative, dimension: AtLeastOne) -> Statement:
    """Rademacher complexity of an ℓ1 ball; `mean_square` is the largest mean of squares of a feature."""
    return Statement("complexity", {"complexity": radius * sqrt(2 * mean_square * log(2 * dimension) / n)}, trivial=oo)


@theorem(_JENSEN)
def l2_transductive(*, n_train: Size, n_test: Size, radius: Positive, mean_square: NonNegative) -> Statement:
    """Transductive complexity of an ℓ2 or RKHS ball; `mean_square` is the mean of k(x, x) on all the points."""
    terms = {"complexity": radius * sqrt(2 * mean_square * (1 / n_train + 1 / n_test))}
    return Statement("complexity", terms, trivial=2 * radius * sqrt(mean_square))


@theorem(_JENSEN)
def l2_permutational(*, n: Size, split: Count, radius: Positive, variance: NonNegative) -> Statement:
    """Permutational complexity of an ℓ2 or RKHS ball; `variance` is the mean of K's diagonal minus the mean of K."""
    terms = {"complexity": radius * n * sqrt(variance / (split * (n - split) * (n - 1)))}
    return Statement("complexity", terms, (), {"split < n": split < n}, oo)
