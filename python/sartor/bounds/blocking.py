"""Bounds for β-mixing processes, by comparison with independent blocks.

`beta` is a function from a lag to a limit on β(lag), such as `MarkovChain.beta`. Where the lag is given, it may also
be that limit itself.
"""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np
from sympy import Max, floor, log, sqrt

from sartor.bounds._bound import Bound, value_and_delta
from sartor.bounds._domains import (
    AT_LEAST_ONE,
    COUNT,
    PROBABILITY,
    ConditionError,
    Count,
    NonNegative,
    Probability,
    Size,
    Unit,
)
from sartor.bounds._theorem import Statement, expression, formula, prepared, theorem
from sartor.bounds.iid import FIXED_CLASS, IID, UNIT_VALUES, hoeffding
from sartor.bounds.mixing import STATIONARY

_BLOCKING = "derived from Yu's blocking lemma, as in Mohri and Rostamizadeh (2010), Lemma 3"
_BETA = "`beta` is a known limit on the β-mixing coefficient, not an estimate"
_MEASURED = {"mean", "errors", "train_error", "ramp_loss", "sample_variance", "complexity", "kl"}


def _blocks(n: Any, length: Any, delta: Any, cost: Any) -> tuple[Any, Any, dict[str, Any]]:
    """The number of blocks, the delta left once each gap has paid `cost`, and the conditions on both."""
    count = floor(n / length)
    paid = (count - 1) * cost
    conditions = {"at least one whole block": n >= length, "delta above the cost of the dependence": delta > paid}
    return count, delta - paid, conditions


@formula
def _thinned_n(*, n: Size, gap: Count) -> Statement:
    return Statement("n", {"n": _blocks(n, gap, 1, 0)[0]})


@formula
def _thinned_delta(*, n: Size, gap: Count, delta: Probability, beta: Unit) -> Statement:
    _, left, conditions = _blocks(n, gap, delta, beta)
    return Statement("delta", {"delta": left}, conditions=conditions)


def _blocked_risk(train_error: Any, complexity: Any, n: Any, block: Any, count: Any, confidence: Any) -> dict[str, Any]:
    # The theorem drops the points past the last pair of blocks; at worst all the loss lies on the others.
    return {
        "train_error": train_error * n / (2 * block * count),
        "complexity": 2 * complexity,
        "confidence": confidence,
    }


@theorem(_BLOCKING)
def _beta_mixing_bound(
    *, train_error: Unit, complexity: NonNegative, n: Size, delta: Probability, beta: Unit, block: Count
) -> Statement:
    count, left, conditions = _blocks(n, 2 * block, delta, 4 * beta)
    terms = _blocked_risk(train_error, complexity, n, block, count, 3 * expression(hoeffding, n=count, delta=left / 4))
    sampled = "`complexity` is that of the first point of every second block"
    return Statement("risk", terms, [STATIONARY, _BETA, UNIT_VALUES, FIXED_CLASS, sampled], conditions)


@theorem(_BLOCKING)
def _expected_beta_mixing_bound(
    *, train_error: Unit, complexity: NonNegative, n: Size, delta: Probability, beta: Unit, block: Count
) -> Statement:
    count, left, conditions = _blocks(n, 2 * block, delta, 2 * beta)
    terms = _blocked_risk(train_error, complexity, n, block, count, expression(hoeffding, n=count, delta=left / 2))
    sampled = "`complexity` is the mean over i.i.d. samples of n // (2·block) points"
    return Statement("risk", terms, [STATIONARY, _BETA, UNIT_VALUES, FIXED_CLASS, sampled], conditions)


def _best_lag(radius: Callable[[float, float, int, float], float], n: Any, delta: Any, beta: Any) -> Any:
    """The lag with the least radius(n, delta, lag, β(lag)); every lag to 100 is tried, then steps of 2%."""
    if not callable(beta):
        raise ValueError("to have the lag chosen, pass beta as a function of the lag")

    def best(n: float, delta: float) -> int:
        chosen, least, lag = 0, inf, 1
        while lag <= n:
            try:
                if chosen and radius(n, delta, lag, 0) >= least:
                    break  # Longer lags lose even if they remove all dependence.
                value = radius(n, delta, lag, beta(lag))
                if value < least:
                    chosen, least = lag, value
            except ConditionError:
                pass
            lag += max(1, lag // 50)
        if not chosen:
            raise ConditionError(f"no lag is both short enough for n = {n:g} and long enough for delta = {delta:g}")
        return chosen

    return np.vectorize(best, otypes=[float])(AT_LEAST_ONE.check("n", n), PROBABILITY.check("delta", delta))[()]


def _beta_at(beta: Any, lag: Any) -> Any:
    if not callable(beta):
        return beta
    return np.vectorize(lambda lag: beta(int(lag)), otypes=[float])(COUNT.check("the lag", lag))


def thinning_gap(*, n: Any, delta: Any, beta: Callable[[int], float]) -> Any:
    """The gap that `thinned` should use. It depends on no data, so choosing it costs nothing."""

    def radius(n: float, delta: float, gap: int, beta: float) -> float:
        left = _thinned_delta(n=n, gap=gap, delta=delta, beta=beta)
        return hoeffding(n=_thinned_n(n=n, gap=gap), delta=left).value

    gap = _best_lag(radius, n, delta, beta)
    return gap if np.ndim(gap) else int(gap)


@prepared()
def thinned(bound: Callable[..., Bound], *, n: Any, delta: Any, beta: Any, gap: Any = None, **rest: Any) -> Bound:
    """Any i.i.d. `bound`, for the points `Z[gap - 1 :: gap]` of a β-mixing process, by Yu's blocking lemma.

    Further keywords go to `bound`. The gap that was used is `arguments["gap"]`.
    """
    if gap is None:
        if measured := sorted(_MEASURED & rest.keys()):
            raise ValueError(f"{measured[0]} must be measured on the thinned points, so give gap; see thinning_gap")
        gap = thinning_gap(n=n, delta=delta, beta=beta)
    left = _thinned_delta(n=n, gap=gap, delta=delta, beta=_beta_at(beta, gap))
    result = bound(n=_thinned_n(n=n, gap=gap), delta=left, **rest)
    return result._with(STATIONARY, _BETA, "only the points Z[gap - 1 :: gap] are used", without=IID, gap=gap)


@prepared()
def beta_mixing_bound(
    *, train_error: Any, complexity: Any, n: Any, delta: Any, beta: Any, block: Any = None, expected: bool = False
) -> Bound:
    """Risk of every hypothesis at once, from its `train_error` on all n points of a β-mixing process.

    `complexity` maps a range of indices to the `rademacher` complexity of the losses on those points or, if `expected`,
    to its mean for as many i.i.d. points. If `block` is given, it may be that number for the points `Z[:: 2 * block]`
    of the whole pairs of blocks. Otherwise the block length is chosen from n, delta and beta alone.
    """
    evaluate = _expected_beta_mixing_bound if expected else _beta_mixing_bound

    def radius(n: float, delta: float, block: int, beta: float) -> float:
        return evaluate(train_error=0, complexity=0, n=n, delta=delta, beta=beta, block=block).value

    def measure(n: float, block: float) -> tuple[float, float]:
        stride = 2 * int(block)
        if n < stride:
            raise ConditionError(f"beta_mixing_bound needs n ≥ 2·block = {stride}; got {n:g}")
        return value_and_delta(complexity(range(0, int(n) - stride + 1, stride)))

    if block is None:
        if not callable(complexity):
            raise ValueError("complexity depends on the block length: give block, or a function of the indices")
        block = _best_lag(radius, n, delta, beta)
    value = complexity
    if callable(complexity):
        sizes = AT_LEAST_ONE.check("n", n), COUNT.check("block", block)
        value, spent = np.vectorize(measure, otypes=[float, float])(*sizes)
        if np.any(PROBABILITY.check("delta", delta) <= spent):
            raise ConditionError(f"beta_mixing_bound needs delta > {spent}, which the complexity uses up")
        delta = delta - spent
    return evaluate(
        train_error=train_error, complexity=value, n=n, delta=delta, beta=_beta_at(beta, block), block=block
    )


@theorem("McDonald, Shalizi and Schervish (2011), Theorem 2.4")
def beta_estimate_error(
    *,
    n: Size,
    delta: Probability,
    block: Count,
    beta: Unit,
    window: Count,
    single_error: NonNegative,
    joint_error: NonNegative,
) -> Statement:
    """How far `estimate_beta` is from its aim. It needs the true `beta` at lag `block`, so it certifies no estimate.

    `single_error` and `joint_error` are the expected L1 errors of the histograms of one window and of two.
    """
    count, left, conditions = _blocks(n, 2 * block, delta, 4 * beta)
    spread = sqrt(2 * log(4 / left) / count)
    terms = {"deviation": Max(2 * (spread + single_error), spread + joint_error)}
    conditions["at least `window` pairs of blocks"] = count >= window
    return Statement("|estimate − β of the windows|", terms, [STATIONARY, _BETA], conditions)
