"""The margin bound of a fitted classifier."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sartor.bounds._bound import Bound
from sartor.bounds._domains import (
    COUNT,
    POSITIVE,
    PROBABILITY,
    Count,
    Divergence,
    NonNegative,
    Probability,
    Size,
    TrueDivergence,
    Unit,
)
from sartor.bounds._margins import Margins, read_margins
from sartor.bounds._theorem import Statement, prepared, statement, theorem
from sartor.bounds.adaptation import BEN_DAVID, domain_shift
from sartor.bounds.blocking import beta_mixing_bound
from sartor.bounds.complexity import l2_rademacher
from sartor.bounds.iid import IID, SYMMETRISATION, UNIT_VALUES, rademacher_bound
from sartor.bounds.transduction import permutational_bound, permutational_from_rademacher

# Fixed before any data are seen. It spans 19 decades, so that the units of X hardly matter.
MARGIN_GRID = 2.0 ** (np.arange(-64, 64) / 2)
_NEEDS = {"iid": (), "mixing": ("beta",), "without_replacement": ("n_test",), "shifted": ("divergence", "joint_error")}


@theorem(SYMMETRISATION)
def _iid(*, train_error: Unit, complexity: NonNegative, n: Size, delta: Probability, candidates: Count) -> Statement:
    source = statement(rademacher_bound, train_error=train_error, complexity=complexity, n=n, delta=delta / candidates)
    return Statement("risk", source.terms, [IID])


@theorem(f"{SYMMETRISATION}; {BEN_DAVID}")
def _shifted(
    *,
    train_error: Unit,
    complexity: NonNegative,
    n: Size,
    delta: Probability,
    candidates: Count,
    divergence: TrueDivergence,
    joint_error: Divergence,
) -> Statement:
    source = statement(_iid, train_error=train_error, complexity=complexity, n=n, delta=delta, candidates=candidates)
    shift = statement(domain_shift, source_risk=0, divergence=divergence, joint_error=joint_error)
    terms = {**source.terms, "divergence": shift.terms["divergence"], "joint_error": shift.terms["joint_error"]}
    whole_class = "H is the class of all halfspaces in the model's feature space"
    return Statement(shift.quantity, terms, [IID, *shift.assumptions, whole_class])


def _regime_bound(
    regime: str, diagonal: Any, delta: float, candidates: int, given: dict[str, Any]
) -> Callable[[Any, Any], Bound]:
    """The bound as a function of the ramp loss and the margin. By contraction, ramp losses are a ball of 1 / margin."""
    n = len(diagonal)

    def ball(margin: Any, size: int, points: Any = diagonal) -> Any:
        return l2_rademacher(n=size, radius=1 / margin, mean_square=np.mean(points)).value

    if regime == "mixing":
        shared = {"n": n, "delta": delta / candidates, "beta": given["beta"]}
        block = int(beta_mixing_bound(train_error=0, complexity=lambda _: 0, **shared).arguments["block"])
        points = diagonal[: n - 2 * block + 1 : 2 * block]
        return lambda ramp, margin: beta_mixing_bound(
            train_error=ramp, complexity=ball(margin, len(points), points), block=block, **shared
        )
    if regime == "without_replacement":
        # By Jensen's inequality, the complexity with `held` points on one side is at most the mean complexity of a
        # half split of 2·held random points. That serves an odd n and a small test set alike.
        held = min(max(n // 2, 1), int(COUNT.scalar("n_test", given["n_test"])))
        return lambda ramp, margin: permutational_bound(
            train_error=ramp,
            complexity=permutational_from_rademacher(complexity=ball(margin, 2 * held), n=2 * held).value,
            n_train=n,
            n_test=given["n_test"],
            split=n - held,
            delta=delta / candidates,
        )
    evaluate: Callable[..., Bound] = _shifted if regime == "shifted" else _iid
    return lambda ramp, margin: evaluate(
        train_error=ramp, complexity=ball(margin, n), n=n, delta=delta, candidates=candidates, **given
    )


@prepared("data")
def _best_margin(*, data: Margins, delta: float, regime: str, margin: float | None, given: dict[str, Any]) -> Bound:
    grid = MARGIN_GRID if margin is None else np.array([POSITIVE.scalar("margin", margin)])
    bound_at = _regime_bound(regime, data.diagonal, PROBABILITY.scalar("delta", delta), len(grid), given)
    ramps = np.array([np.clip(1 - data.margins / rho, 0, 1).mean() for rho in grid])
    best = np.argmin(bound_at(ramps, grid).value)
    fixed = f"the features, the kernel{'' if margin is None else ' and the margin'} do not depend on these points"
    return bound_at(ramps[best], grid[best])._with(fixed, without=UNIT_VALUES, margin=float(grid[best]))


def certify(
    model: Any,
    X: Any,
    y: Any,
    *,
    regime: str,
    delta: float = 0.05,
    margin: float | None = None,
    beta: Callable[[int], float] | None = None,
    n_test: int | None = None,
    divergence: Any = None,
    joint_error: Any = None,
) -> Bound:
    """A bound on the error rate of a binary linear or kernel classifier, from the points it was fitted on.

    `regime` says how they were sampled:

    - "iid".
    - "mixing": in order, from a stationary process; `beta` maps a lag to a limit on β(lag).
    - "without_replacement": at random from a fixed set; the bound is for the `n_test` points left over.
    - "shifted": i.i.d. from a source; the bound is for a target, with `divergence` and `joint_error` as in
      `domain_shift`.

    `margin` is y f(x) / ‖f‖, with the intercept inside the norm. If it is omitted, the best of 128 fixed values is used
    and the choice is paid for. The term "train_error" is the ramp loss at `arguments["margin"]`.
    """
    if regime not in _NEEDS:
        raise ValueError(f"regime must be one of {list(_NEEDS)}; got {regime!r}")
    options = {"beta": beta, "n_test": n_test, "divergence": divergence, "joint_error": joint_error}
    for name, value in options.items():
        if (value is None) == (name in _NEEDS[regime]):
            raise ValueError(f"the regime {regime!r} {'needs' if value is None else 'does not use'} {name}")
        if np.ndim(value):
            raise ValueError(f"{name} must not be an array here")
    given = {name: options[name] for name in _NEEDS[regime]}
    return _best_margin(data=read_margins(model, X, y), delta=delta, regime=regime, margin=margin, given=given)
