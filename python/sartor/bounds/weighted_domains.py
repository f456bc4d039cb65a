"""Learning from labelled points of several domains at once, each with a weight. Terms are as in `adaptation`."""

from typing import Any

import numpy as np
from scipy.optimize import brentq
from sympy import Piecewise, floor, log, sqrt

from sartor.bounds._bound import Bound
from sartor.bounds._domains import (
    AT_LEAST_ONE,
    DIVERGENCE,
    UNIT,
    AtLeastOne,
    Count,
    Divergence,
    NonNegative,
    Positive,
    Probability,
    Size,
    TrueDivergence,
    Unit,
)
from sartor.bounds._theorem import Statement, formula, prepared, statement, theorem
from sartor.bounds.adaptation import BEN_DAVID, EXACT, JOINT, TRUE, TWO_SAMPLES, published_slack
from sartor.bounds.iid import FIXED_CLASS, log_growth

_MINIMISER = "the learner minimises the weighted training error exactly"
_FIXED_WEIGHTS = "the weights do not depend on the labelled points, unless their choice is paid for"
WEIGHT_GRID = 101


def _estimation_scale(vc_dimension: Any, n: Any, delta: Any) -> Any:
    return sqrt(2 * log_growth(vc_dimension, n)) + sqrt(2 * log(2 / delta))


def _squared_weights(target_weight: Any, n_source: Any, n_target: Any) -> Any:
    return target_weight**2 / n_target + (1 - target_weight) ** 2 / n_source


@theorem(f"derived as in {BEN_DAVID}")
def _multi_source(
    *,
    best_error: Unit,
    shift: NonNegative,
    squared_weights: Positive,
    vc_dimension: AtLeastOne,
    n: Size,
    delta: Probability,
) -> Statement:
    estimation = _estimation_scale(vc_dimension, n, delta) * sqrt(squared_weights)
    terms = {"best_error": best_error, "estimation": estimation, "shift": shift}
    assumptions = [TWO_SAMPLES, FIXED_CLASS, _MINIMISER, _FIXED_WEIGHTS, TRUE, JOINT]
    return Statement("target error", terms, assumptions, {"vc_dimension labelled points or more": n >= vc_dimension})


@theorem(f"derived as in {BEN_DAVID}")
def _weighted_erm(
    *,
    best_error: Unit,
    divergence: TrueDivergence,
    joint_error: Divergence,
    vc_dimension: AtLeastOne,
    n_source: Size,
    n_target: Size,
    delta: Probability,
    target_weight: Unit,
    candidates: Count,
) -> Statement:
    return statement(
        _multi_source,
        best_error=best_error,
        shift=(1 - target_weight) * (divergence + 2 * joint_error),
        squared_weights=_squared_weights(target_weight, n_source, n_target),
        vc_dimension=vc_dimension,
        n=n_source + n_target,
        delta=delta / candidates,
    )


@formula
def optimal_target_weight(*, n_source: Size, n_target: Size, scale: Positive, shift: NonNegative) -> Statement:
    """The α in [0, 1] that minimises scale·√(α²/n_target + (1 − α)²/n_source) + (1 − α)·shift."""
    n = n_source + n_target
    inner = n_target / n * (1 + n_source * shift / sqrt(scale**2 * n - n_source * n_target * shift**2))
    return Statement(
        "weight", {"weight": Piecewise((inner, (inner < 1) & (n_target * shift**2 < scale**2)), (1, True))}
    )


@formula
def _best_weight(
    *,
    divergence: TrueDivergence,
    joint_error: Divergence,
    vc_dimension: AtLeastOne,
    n_source: Size,
    n_target: Size,
    delta: Probability,
    candidates: Count,
) -> Statement:
    n, shift = n_source + n_target, divergence + 2 * joint_error
    scale = _estimation_scale(vc_dimension, n, delta / candidates)
    return statement(optimal_target_weight, n_source=n_source, n_target=n_target, scale=scale, shift=shift)


@formula
def _on_grid(*, weight: Unit) -> Statement:
    return Statement("weight", {"weight": floor(weight * (WEIGHT_GRID - 1) + 0.5) / (WEIGHT_GRID - 1)})


@prepared()
def weighted_erm(
    *,
    best_error: Any,
    divergence: Any,
    joint_error: Any,
    vc_dimension: Any,
    n_source: Any,
    n_target: Any,
    delta: Any,
    target_weight: Any = None,
    candidates: Any = 1,
) -> Bound:
    """Target error of the classifier that minimises a mix of its errors on labelled source and target points.

    `best_error` is the least target error in the class. If `target_weight` was picked from several by looking at the
    labelled points, give their number as `candidates`. If it is omitted, the best is used, and is in `arguments`. Where
    `divergence` or `joint_error` is a Bound, that choice rests on data, so it is made on a grid of 101 and paid for.
    """
    problem = {"divergence": divergence, "joint_error": joint_error, "vc_dimension": vc_dimension, "delta": delta}
    problem |= {"n_source": n_source, "n_target": n_target, "candidates": candidates}
    if target_weight is None and (isinstance(divergence, Bound) or isinstance(joint_error, Bound)):
        problem["candidates"] = WEIGHT_GRID
        target_weight = _on_grid(weight=_best_weight(**problem))
    elif target_weight is None:
        target_weight = _best_weight(**problem)
    return _weighted_erm(best_error=best_error, target_weight=target_weight, **problem)


@theorem(f"{BEN_DAVID}, as commonly quoted; implied by `weighted_erm`")
def weighted_erm_published(
    *,
    best_error: Unit,
    divergence: Divergence,
    joint_error: Divergence,
    vc_dimension: AtLeastOne,
    n_source: Size,
    n_target: Size,
    n_unlabelled: Size,
    delta: Probability,
    target_weight: Unit,
) -> Statement:
    """The looser published form, from the exact `divergence` between `n_unlabelled` points of each domain."""
    n, level = n_source + n_target, log(8 / delta)
    capacity = 2 * vc_dimension * log(2 * (n + 1)) + 2 * level
    distance = divergence / 2 + published_slack(vc_dimension, n_unlabelled, level) + joint_error
    terms = {
        "best_error": best_error,
        "estimation": 4 * sqrt(_squared_weights(target_weight, n_source, n_target) * capacity),
        "shift": 2 * (1 - target_weight) * distance,
    }
    assumptions = [TWO_SAMPLES, FIXED_CLASS, _MINIMISER, _FIXED_WEIGHTS, EXACT, JOINT]
    return Statement("target error", terms, assumptions, {"vc_dimension labelled points or more": n >= vc_dimension})


@prepared("sizes", "divergences", "joint_errors", "weights")
def multi_source(
    *,
    best_error: Any,
    sizes: Any,
    divergences: Any,
    joint_errors: Any,
    vc_dimension: float,
    delta: float,
    weights: Any = None,
) -> Bound:
    """As `weighted_erm`, with one entry for each domain in the vectors. The target's divergence and joint error are 0.

    If `weights` is omitted, the best are used, and are `arguments["weights"]`.
    """
    sizes = AT_LEAST_ONE.check("sizes", sizes)
    vectors = [DIVERGENCE.check("divergences", divergences), DIVERGENCE.check("joint_errors", joint_errors)]
    vectors += [] if weights is None else [UNIT.check("weights", weights)]
    if sizes.ndim != 1 or not sizes.size or any(vector.shape != sizes.shape for vector in vectors):
        raise ValueError("sizes, divergences, joint_errors and weights must be vectors with one entry for each domain")
    shifts = vectors[0] + 2 * vectors[1]
    problem = {"vc_dimension": vc_dimension, "n": sizes.sum(), "delta": delta}
    if weights is None:
        scale = float(_multi_source(best_error=0, shift=0, squared_weights=1, **problem))
        # At the optimum each weight is in proportion to size·(level − shift)₊, for one common level.
        excess = shifts - shifts.min()
        top = 2 * scale / np.sqrt(sizes[excess.argmin()])
        level = brentq(lambda level: sizes @ np.maximum(level - excess, 0) ** 2 - scale**2, 0, top, xtol=1e-300)
        weights = sizes * np.maximum(level - excess, 0)
        weights /= weights.sum()
    else:
        weights = vectors[2]
        if abs(weights.sum() - 1) > 1e-9:
            raise ValueError(f"weights must sum to 1; got {weights.sum():g}")
    bound = _multi_source(
        best_error=best_error, shift=weights @ shifts, squared_weights=weights**2 @ (1 / sizes), **problem
    )
    return bound._with(weights=weights)
