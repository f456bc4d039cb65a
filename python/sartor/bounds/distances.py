"""Distances between a source sample and a target sample."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sartor._validation import get_column_names
from sartor.bounds._bound import OF_SAMPLES, Bound
from sartor.bounds._data import gram, two_samples
from sartor.bounds._domains import NON_NEGATIVE, POSITIVE, PROBABILITY, Array, Divergence, NonNegative, Positive
from sartor.bounds._theorem import Statement, theorem
from sartor.bounds.adaptation import BEN_DAVID, divergence_limit
from sartor.bounds.distance_bounds import GRETTON
from sartor.kernels._centering import center_for_distances, find_origin, subtract_origin
from sartor.kernels._embedding import quadratic_forms, signed_masses
from sartor.kernels._points import dense, stacked

MAX_EIGENPROBLEM = 5000
MAX_STUMP_PAIRS = 2 * 10**9
MAX_STUMP_FEATURES = 500
_MASS_ROUNDING = 1e-12  # weights whose sum is this near 1 count as normalised


@theorem("the discrepancy as defined in Cortes, Mohri and Muñoz Medina (2019)")
def _discrepancy(*, moment_gap: NonNegative, radius: Positive) -> Statement:
    return Statement("discrepancy" + OF_SAMPLES, {"discrepancy": 4 * radius**2 * moment_gap}, trivial=float("inf"))


@theorem(GRETTON)
def _mmd(*, squared: NonNegative) -> Statement:
    return Statement("MMD" + OF_SAMPLES, {"mmd": squared**0.5}, trivial=float("inf"))


@theorem(BEN_DAVID)
def _divergence(*, mass_gap: Divergence) -> Statement:
    return Statement("HΔH divergence" + OF_SAMPLES, {"divergence": 2 * mass_gap}, trivial=2)


def _pool(X_source: Any, X_target: Any, weights: Any) -> tuple[Any, Array]:
    """All the points, and their source mass minus their target mass."""
    source, target = two_samples(X_source, X_target)
    m, n = source.shape[0], target.shape[0]
    weights = None if weights is None else NON_NEGATIVE.check("weights", weights)
    if weights is not None and weights.shape != (m,):
        raise ValueError(f"weights must have one entry for each of the {m} source points; got shape {weights.shape}")
    return stacked(source, target), signed_masses(m, n, weights)


def discrepancy(X_source: Any, X_target: Any, *, radius: float, kernel: Any = None, weights: Any = None) -> Bound:
    """The squared-loss discrepancy of two samples, for linear functions of ℓ2 norm ≤ radius.

    With a `kernel` (an object with `.matrix`, or the Gram matrix of the source rows and then the target rows), it is
    for that RKHS ball. `weights` replace the masses 1/n of the source points.
    """
    POSITIVE.check("radius", radius)
    X, masses = _pool(X_source, X_target, weights)
    order = min(X.shape) if kernel is None else X.shape[0]
    if order > MAX_EIGENPROBLEM:
        raise ValueError(f"the discrepancy needs an eigenproblem of order {order}; the limit is {MAX_EIGENPROBLEM}")
    if kernel is not None or X.shape[1] > X.shape[0]:
        K = X @ X.T if kernel is None else gram(kernel, X, get_column_names(X_source, X_target))
        values, vectors = np.linalg.eigh(dense(K))
        if values[0] < -1e-6 * values[-1]:
            raise ValueError("the Gram matrix is not positive semidefinite")
        X = vectors * np.sqrt(np.maximum(values, 0))
    moments = dense(X.T @ (sparse.diags(masses) @ X))
    return _discrepancy(moment_gap=np.abs(np.linalg.eigvalsh(moments)).max(), radius=radius)


def mmd(X_source: Any, X_target: Any, *, kernel: Any, weights: Any = None) -> Bound:
    """The RKHS distance between the mean embeddings of two samples: the biased MMD, not squared.

    `kernel` and `weights` are as in `discrepancy`.
    """
    X, masses = _pool(X_source, X_target, weights)
    if abs(masses.sum()) <= _MASS_ROUNDING:
        X = center_for_distances(kernel, X)
    K = gram(kernel, X, get_column_names(X_source, X_target))
    return _mmd(squared=quadratic_forms(K, masses[None], np.asarray(K.diagonal()))[0])


def _largest_interval(ranks: Any, masses: Array) -> float:
    cumulative = np.cumsum(np.bincount(ranks, masses))
    return max(cumulative.max(), 0) - min(cumulative.min(), 0)


def _largest_xor(first: Any, second: Any, masses: Array) -> float:
    """The largest |mass| of {first ≤ s} xor {second ≤ t}; `first` is sorted."""
    rows, columns = first[-1] + 1, second.max() + 1
    # Row s of the table is the mass of the xor at every t. It starts from the empty set of `first`.
    carried, largest, step = np.cumsum(np.bincount(second, masses)), 0.0, max(1, 2**16 // columns)
    for start in range(0, rows, step):
        points = slice(*np.searchsorted(first, [start, start + step]))
        cells = (first[points] - start) * columns + second[points]
        below = np.bincount(cells, masses[points], min(step, rows - start) * columns).reshape(-1, columns).cumsum(1)
        table = carried + np.cumsum(below[:, -1:] - 2 * below, axis=0)
        carried, largest = table[-1], max(largest, table.max(), -table.min())
    return largest


def stump_divergence(X_source: Any, X_target: Any) -> Bound:
    """The exact HΔH divergence of two samples, in [0, 2], for thresholds on any one feature, facing either way.

    Every pair of thresholds on two different features is tried, so the time is quadratic in both sizes.
    """
    X, masses = _pool(X_source, X_target, None)
    if X.shape[1] > MAX_STUMP_FEATURES:
        raise ValueError(f"the exact divergence takes at most {MAX_STUMP_FEATURES} features; got {X.shape[1]}")
    ranks = [np.unique(column, return_inverse=True)[1] for column in dense(X).T]
    levels = [int(rank.max()) + 1 for rank in ranks]
    pairs = sum(max(a * b, len(masses)) for a, b in combinations(levels, 2))
    if pairs > MAX_STUMP_PAIRS:
        raise ValueError(f"these samples need {pairs:.3g} pairs of thresholds; the limit is {MAX_STUMP_PAIRS:.0e}")
    gap = max(_largest_interval(rank, masses) for rank in ranks)
    for j, rank in enumerate(ranks[:-1]):
        order = np.argsort(rank)
        gap = max(gap, *(_largest_xor(rank[order], other[order], masses[order]) for other in ranks[j + 1 :]))
    return _divergence(mass_gap=min(gap, 1))


def threshold_divergence(X_source: Any, X_target: Any) -> Bound:
    """The exact HΔH divergence of two samples on a line, in [0, 2], for thresholds. It takes one sort."""
    source, target = two_samples(X_source, X_target)
    if source.shape[1] != 1:
        raise ValueError(f"thresholds need one feature; got {source.shape[1]}. Use stump_divergence")
    return stump_divergence(source, target)


class ProxyDistance(NamedTuple):
    """Evidence that a shift exists. It is no upper limit, so no bound accepts it as a divergence.

    With probability 1 − `delta`, the divergence over the classifier's own class is at least `lower_limit`.
    """

    estimate: float
    lower_limit: float
    delta: float

    def __array__(self, *args: Any, **kwargs: Any) -> Array:
        raise ValueError("a proxy A-distance is a lower estimate, and a bound needs an upper one")


def proxy_a_distance(
    X_source: Any, X_target: Any, *, classifier: Any = None, delta: float = 0.05, seed: Any = 0
) -> ProxyDistance:
    """2·(1 − 2e), where e is the balanced error of a classifier of domains, fitted on half and tested on the rest.

    `classifier` follows scikit-learn, and is a logistic regression by default.
    """
    from sklearn.base import clone
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    PROBABILITY.scalar("delta", delta)
    samples, rng = two_samples(X_source, X_target), np.random.default_rng(seed)
    if min(X.shape[0] for X in samples) < 2:
        raise ValueError("each sample needs at least 2 points")
    if classifier is None:
        origin = find_origin(samples[0])  # the scaler cannot centre sparse data
        samples = subtract_origin(samples[0], origin), subtract_origin(samples[1], origin)
        scaler = StandardScaler(with_mean=not any(sparse.issparse(X) for X in samples))
        classifier = make_pipeline(scaler, LogisticRegression(class_weight="balanced", max_iter=1000))
    (fit_source, source), (fit_target, target) = (
        [X[rows] for rows in np.array_split(rng.permutation(X.shape[0]), 2)] for X in samples
    )
    is_source = np.repeat([1, 0], [fit_source.shape[0], fit_target.shape[0]])
    model = clone(classifier).fit(stacked(fit_source, fit_target), is_source)
    estimate = 2 * float(np.mean(model.predict(source)) - np.mean(model.predict(target)))
    radius = divergence_limit(divergence=0, n_source=source.shape[0], n_target=target.shape[0], delta=delta).value
    return ProxyDistance(estimate, max(estimate - radius, 0.0), delta)
