"""Processes whose mixing coefficients are known, with simulators."""

from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property, lru_cache
from math import exp, inf, log, log1p, pi, sqrt
from typing import Any

import numpy as np
from scipy import special
from scipy.sparse.csgraph import connected_components

from sartor.bounds._data import matrix
from sartor.bounds._domains import COUNT, UNIT, Array, ConditionError, Domain
from sartor.kernels._points import dense

MAX_STATES = 500
MAX_STATES_FOR_ALPHA = 18


def _per_lag(coefficient: Callable[[int], float], lag: Any) -> Any:
    lags = COUNT.check("lag", lag)
    values = np.vectorize(lambda k: coefficient(int(k)), otypes=[float])(lags)
    return values if lags.ndim else float(values)


def _stationary_law(P: Array) -> Array:
    """By state reduction, which never subtracts, so rare states keep their digits."""
    reduced, law = P.copy(), np.ones(len(P))
    for k in range(len(P) - 1, 0, -1):
        reduced[:k, k] /= reduced[k, :k].sum()
        reduced[:k, :k] += np.outer(reduced[:k, k], reduced[k, :k])
    for k in range(1, len(P)):
        law[k] = law[:k] @ reduced[:k, k]
    return law / law.sum()


def _row_distances(deviation: Array) -> Array:
    return np.minimum(np.abs(deviation).sum(axis=1) / 2, 1)


class MarkovChain:
    """An irreducible chain on the states 0, 1, ..., started from its `stationary` law.

    Its coefficients are upper limits for those of any function of the state.
    """

    def __init__(self, transition: Any) -> None:
        P = matrix("transition", transition)
        if P.shape[0] != P.shape[1] or not 2 <= P.shape[0] <= MAX_STATES:
            raise ValueError(f"transition must be square, with 2 to {MAX_STATES} states; got shape {P.shape}")
        P = UNIT.check("transition", dense(P))
        if np.abs(P.sum(axis=1) - 1).max() > 1e-9:
            raise ValueError("each row of transition must sum to 1")
        if connected_components(P > 0, connection="strong")[0] > 1:
            raise ValueError("the chain must be irreducible: some state cannot be reached from another")
        self.transition = P / P.sum(axis=1, keepdims=True)
        self.stationary = _stationary_law(self.transition)
        # Powers of P − Π equal P^k − Π, and go on shrinking where that difference would stop at rounding error.
        self._deviation = self.transition - self.stationary
        self._known_distances: dict[int, Array] = {}
        root = np.sqrt(self.stationary)
        self._symmetrised = root[:, None] * self._deviation / root

    def _distances(self, lag: int) -> Array:
        if lag not in self._known_distances:
            self._known_distances[lag] = _row_distances(np.linalg.matrix_power(self._deviation, lag))
        return self._known_distances[lag]

    def alpha(self, lag: Any) -> Any:
        """The α-mixing coefficient, by trying every set of states."""
        states = len(self.stationary)
        if states > MAX_STATES_FOR_ALPHA:
            raise ValueError(f"alpha takes at most {MAX_STATES_FOR_ALPHA} states; got {states}. Use beta(lag) / 2")
        masses = (np.arange(2 ** (states - 1))[:, None] >> np.arange(states) & 1) * self.stationary
        return _per_lag(lambda k: np.abs(masses @ np.linalg.matrix_power(self._deviation, k)).sum(1).max() / 2, lag)

    def beta(self, lag: Any) -> Any:
        """The β-mixing coefficient."""
        return _per_lag(lambda k: min(float(self.stationary @ self._distances(k)), 1.0), lag)

    def phi(self, lag: Any) -> Any:
        """The φ-mixing coefficient."""
        return _per_lag(lambda k: self._distances(k).max(), lag)

    @cached_property
    def phi_sum(self) -> float:
        """An upper limit on φ(1) + φ(2) + ..., within about 2% of it."""
        if not self.phi(2**40) < 1e-13:
            raise ConditionError("the φ coefficients have no finite sum: the chain is periodic, or all but reducible")
        total, lag, power = 0.0, 1, self._deviation
        while (phi := float(_row_distances(power).max())) > 1e-12:
            step = max(1, lag // 50)  # φ never grows, so one value covers a run of lags.
            total, lag, power = total + step * phi, lag + step, power @ np.linalg.matrix_power(self._deviation, step)
        # φ(j + k) ≤ 2 φ(j) φ(k), so the tail is below a geometric series.
        return (total + phi) / (1 - 2 * phi)

    @cached_property
    def singular_value(self) -> float:
        """The second largest singular value of the chain as an operator on L2(stationary)."""
        return min(float(np.linalg.norm(self._symmetrised, 2)), 1.0)

    @cached_property
    def right_eigenvalue(self) -> float:
        """The second largest eigenvalue of the mean of the chain and its reversal, or 0 if that is negative."""
        return float(np.clip(np.linalg.eigvalsh(self._symmetrised + self._symmetrised.T)[-1] / 2, 0, 1))

    @cached_property
    def pseudo_gap(self) -> float:
        """The pseudo spectral gap, over the first 64 powers. Fewer powers give a smaller gap, which is safe."""
        gap, power = 0.0, self._symmetrised
        for k in range(1, 65):
            if gap >= 1 / k:
                break
            gap, power = max(gap, float(1 - np.linalg.norm(power, 2) ** 2) / k), power @ self._symmetrised
        return gap

    @property
    def c_mixing(self) -> dict[str, float]:
        """`c`, `b` and `gamma` for `hang_steinwart`, with seminorm 0."""
        if self.singular_value > 1 - 1e-12:
            raise ConditionError("a geometric envelope needs a second singular value below 1")
        rarest = float(self.stationary.min())
        return {"c": sqrt((1 - rarest) / rarest), "b": -log(max(self.singular_value, 1e-12)), "gamma": 1.0}

    def simulate(self, n: int, seed: Any = None) -> Any:
        """A path of n states."""
        tables = np.cumsum(np.vstack([self.transition, self.stationary]), axis=1)[:, :-1].tolist()
        state, path = -1, []
        for uniform in np.random.default_rng(seed).random(int(COUNT.scalar("n", n))).tolist():
            state = bisect_right(tables[state], uniform)
            path.append(state)
        return np.array(path)


def _recursion(factor: float, shocks: Array) -> Array:
    from scipy.signal import lfilter  # Slow to import.

    return lfilter([1.0], [1.0, -factor], shocks)


def _pinsker(r: float) -> float:
    return min(sqrt(-log1p(-r * r)) / 2, 1)


@lru_cache(maxsize=4096)
def _gaussian_beta(r: float) -> float:
    from scipy.integrate import quad  # Slow to import.

    if r < 1e-6:
        return _pinsker(r)
    variance = 1 - r * r

    def weighted_distance(x: float) -> float:
        # N(r x, variance) is denser than N(0, 1) between two crossings.
        crossings = (x + np.array([-1, 1]) * sqrt(variance * (x * x - log1p(-r * r)))) / r
        left, right = special.ndtr((crossings - r * x) / sqrt(variance)) - special.ndtr(crossings)
        return (right - left) * exp(-x * x / 2) * sqrt(2 / pi)

    value, error = quad(weighted_distance, 0, inf, epsabs=1e-13, epsrel=1e-9)
    return min(value + error, 1.0)


class AR1:
    """The stationary Gaussian process x ← coefficient·x + noise, with variance 1."""

    def __init__(self, coefficient: float) -> None:
        self.coefficient = Domain(-1, 1, strict=True).scalar("coefficient", coefficient)
        self.singular_value = self.right_eigenvalue = abs(self.coefficient)
        self.pseudo_gap = 1 - self.coefficient**2

    def alpha(self, lag: Any) -> Any:
        """An upper limit on the α-mixing coefficient."""
        return _per_lag(lambda k: self.singular_value**k / 4, lag)

    def beta(self, lag: Any) -> Any:
        """The β-mixing coefficient, by quadrature; `beta_limit` once the correlation is below 1e-6."""
        return _per_lag(lambda k: _gaussian_beta(self.singular_value**k), lag)

    def beta_limit(self, lag: Any) -> Any:
        """Pinsker's upper limit on `beta`."""
        return _per_lag(lambda k: _pinsker(self.singular_value**k), lag)

    def phi(self, lag: Any) -> Any:
        """The φ-mixing coefficient, which never falls: a large enough value is remembered at any lag."""
        return _per_lag(lambda _: float(self.coefficient != 0), lag)

    def simulate(self, n: int, seed: Any = None) -> Array:
        """A path of n values."""
        shocks = np.random.default_rng(seed).standard_normal(int(COUNT.scalar("n", n)))
        shocks[1:] *= sqrt(1 - self.coefficient**2)
        return _recursion(self.coefficient, shocks)


class DoublingMap:
    """The system x ← 2x mod 1 from a uniform start. It is deterministic, so not α-, β- or φ-mixing."""

    @property
    def c_mixing(self) -> dict[str, float]:
        """`c`, `b` and `gamma` for `hang_steinwart`, with the Lipschitz constant as the seminorm."""
        return {"c": 0.5, "b": log(2), "gamma": 1.0}

    def simulate(self, n: int, seed: Any = None) -> Array:
        """An orbit of n points. It is drawn backwards, since doubling a float reaches 0 within about 53 steps."""
        rng = np.random.default_rng(seed)
        shocks = rng.integers(2, size=int(COUNT.scalar("n", n))) / 2
        shocks[0] = rng.random()
        return _recursion(0.5, shocks)[::-1]


def windowed(coefficient: Callable[[int], float], window: int) -> Callable[[int], float]:
    """The mixing coefficient, as a function of the lag, of examples made of `window` consecutive values."""
    overlap = int(COUNT.scalar("window", window)) - 1
    return lambda lag: coefficient(lag - overlap) if lag > overlap else 1.0
