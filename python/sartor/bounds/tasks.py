"""Multi-task, lifelong and active learning."""

from typing import Any, NamedTuple

from sympy import Rational, ceiling, log, pi, sqrt

from sartor.bounds._domains import AtLeastOne, Count, NonNegative, Positive, Probability, Size, Unit
from sartor.bounds._theorem import Statement, expression, formula, theorem
from sartor.bounds.iid import UNIT_VALUES, hoeffding
from sartor.bounds.reweighting import COVARIATE_SHIFT

_MAURER = "Maurer, Pontil and Romera-Paredes (2016)"
_IID_TASKS = "the tasks are i.i.d., and so are the points of each"
_MINIMISER = (
    "the loss is in [0, 1] and 1-Lipschitz in the prediction",
    "the learner finds the exact empirical minimiser, not a local one",
)


@theorem("Pentina and Lampert (2014), Theorem 1")
def lifelong(
    *, train_error: Unit, hyper_kl: NonNegative, task_kl: NonNegative, n_tasks: Size, n: Size, delta: Probability
) -> Statement:
    """Expected Gibbs risk on a new task, with a learnt prior.

    n is the harmonic mean of the tasks' sizes, `hyper_kl` is KL(hyperposterior ‖ hyperprior), and `task_kl` is the mean
    over tasks of the expected KL(posterior ‖ prior).
    """
    level = hyper_kl + log(2 / delta)
    terms = {
        "train_error": train_error,
        "environment": (level + Rational(1, 8)) / sqrt(n_tasks),
        "tasks": (level / n_tasks + task_kl + Rational(1, 8)) / sqrt(n),
    }
    fixed = "the hyperprior and the deterministic learner were fixed before the data were seen"
    return Statement("risk on a new task", terms, [_IID_TASKS, UNIT_VALUES, fixed])


@formula
def gaussian_hyper_kl(*, squared_norm: NonNegative, dimension: Count, variance: Positive) -> Statement:
    """KL(N(w, I) ‖ N(0, variance·I)), where `squared_norm` is ‖w‖²."""
    return Statement("KL", {"kl": squared_norm / (2 * variance) + dimension * (log(variance) + 1 / variance - 1) / 2})


def _task_terms(features: Any, predictors: Any, level: Any) -> dict[str, Any]:
    return {"features": features, "predictors": predictors, "confidence": sqrt(8 * level)}


@theorem(f"{_MAURER}, equation 7")
def multitask_subspace(
    *,
    rank: Count,
    radius: Positive,
    trace: NonNegative,
    spectral: NonNegative,
    n_tasks: Size,
    n: Size,
    delta: Probability,
) -> Statement:
    """Mean excess risk of linear predictors of norm ≤ radius that share `rank` features, with n points a task.

    `trace` and `spectral` are norms of the uncentred second moment of all the inputs. For a bound that holds for any
    fitted predictors, see `SharedSubspace`.
    """
    total = n * n_tasks
    features = 2 * radius * sqrt(rank * trace * log(total) / total)
    terms = _task_terms(features, radius * sqrt(8 * rank * spectral / n), log(2 / delta) / total)
    return Statement("mean excess risk", terms, _MINIMISER, {"spectral ≤ trace": spectral <= trace})


@theorem(f"{_MAURER}, Theorem 4", verified=False)
def multitask_features(
    *,
    c1: Positive,
    c2: Positive,
    rank: Count,
    radius: Positive,
    lipschitz: Positive,
    trace: NonNegative,
    spectral: NonNegative,
    n_tasks: Size,
    n: Size,
    delta: Probability,
) -> Statement:
    """As `multitask_subspace`, with a `lipschitz` activation. Unverified: the paper gives no `c1` or `c2`."""
    scale, total = lipschitz * radius, n * n_tasks
    features = c1 * scale * rank * sqrt(trace / total)
    terms = _task_terms(features, c2 * scale * sqrt(rank * spectral / n), log(2 / delta) / total)
    return Statement("mean excess risk", terms, _MINIMISER)


@theorem(f"{_MAURER}, Theorem 5")
def learning_to_learn(
    *,
    rank: Count,
    radius: Positive,
    trace: NonNegative,
    spectral: NonNegative,
    n_tasks: Size,
    n: Size,
    delta: Probability,
    lipschitz: Positive = 1,
) -> Statement:
    """Excess risk on a new task, with learnt features. `spectral` is the true norm: see `spectral_limit`."""
    scale = sqrt(2 * pi) * lipschitz * radius
    terms = _task_terms(
        scale * rank * sqrt(trace / n_tasks), scale * sqrt(rank * spectral / n), log(4 / delta) / n_tasks
    )
    true_norm = "`spectral` is at least the norm of the environment's second moment, not the sample's"
    return Statement("excess risk on a new task", terms, [_IID_TASKS, *_MINIMISER, true_norm])


@theorem("Hoeffding's inequality along the top eigenvector")
def spectral_limit(*, spectral: Unit, n_tasks: Size, delta: Probability) -> Statement:
    """The spectral norm of the environment's second moment, from that of the sample."""
    terms = {"spectral": spectral, "sampling": expression(hoeffding, n=n_tasks, delta=delta)}
    return Statement("spectral norm", terms, [_IID_TASKS, "‖x‖ ≤ 1"])


@theorem("Berlind and Urner (2015), Theorem 1")
def anda_risk(
    *,
    bayes_error: Unit,
    lipschitz: NonNegative,
    diameter: Positive,
    covering: AtLeastOne,
    k: Count,
    k_prime: Count,
    n_target: Size,
) -> Statement:
    """Expected target error of active nearest-neighbour adaptation. `covering` sets of `diameter` cover the target."""
    terms = {
        "noise": (1 + sqrt(8 / k)) * bayes_error,
        "smoothness": 9 * lipschitz * diameter,
        "coverage": 2 * covering * k_prime / n_target,
    }
    assumptions = [COVARIATE_SHIFT, "P(y = 1 | x) is `lipschitz`-Lipschitz, and the Bayes error is ≤ `bayes_error`"]
    return Statement("expected target error", terms, assumptions, {"k ≥ 10": k >= 10, "k_prime ≥ k": k_prime >= k})


@formula
def _anda_k(*, vc_dimension: AtLeastOne, n_target: Size, delta: Probability, spread: Positive) -> Statement:
    # The paper's level is 1 − 2δ.
    k = ceiling(9 * (vc_dimension * log(2 * n_target) + log(12 / delta)))
    conditions = {"spread > 1": spread > 1, "(spread + 1)·k < n_target": (spread + 1) * k < n_target}
    return Statement("k", {"k": k}, conditions=conditions)


@formula
def _anda_source(*, n_target: Size, delta: Probability, spread: Positive, mass_ratio: Positive) -> Statement:
    ratio = n_target / (spread * mass_ratio)
    conditions = {"mass_ratio < 9·n_target / spread": 9 * ratio > 1}
    return Statement("n_source", {"n": ceiling(72 * log(12 / delta) * ratio * log(9 * ratio))}, conditions=conditions)


class AndaSizes(NamedTuple):
    """The least number of neighbours and of source points."""

    k: Any
    n_source: Any


def anda_sizes(*, vc_dimension: Any, n_target: Any, delta: Any, spread: Any, mass_ratio: Any) -> AndaSizes:
    """What active nearest-neighbour adaptation needs to ask for no label where the source covers the target.

    With k' = (spread + 1)·k and probability 1 − delta, no point is queried whose ball of spread·k target neighbours
    has a source-to-target mass ratio above `mass_ratio`. `vc_dimension` is that of balls (Berlind and Urner 2015).
    """
    shared = {"n_target": n_target, "delta": delta, "spread": spread}
    return AndaSizes(_anda_k(vc_dimension=vc_dimension, **shared), _anda_source(mass_ratio=mass_ratio, **shared))
