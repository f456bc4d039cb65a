"""The speed, memory, false-alarm rate and power of the tests in sartor.stats, on seeded data.

Run: python benchmarks/kernel_tests.py [scale] [speed] [power] [level]   Speed and power need `pip install hyppo`.
"""

import resource
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.signal import lfilter

from sartor import stats
from timing import milliseconds, print_header, print_row, timed

TRIALS, POWER_TRIALS, RESAMPLES = 1000, 200, 199
type Draw = Callable[[np.random.Generator], Any]


def series(rng: np.random.Generator, n: int, coefficient: float = 0, features: int = 1) -> np.ndarray:
    """Independent, stationary AR(1) columns of unit variance."""
    return lfilter([np.sqrt(1 - coefficient**2)], [1, -coefficient], rng.normal(size=(n + 200, features)), axis=0)[200:]


def independent(*sizes: int, coefficient: float) -> Draw:
    return lambda rng: [series(rng, n, coefficient) for n in sizes]


def common_cause(n: int, coefficient: float = 0) -> Draw:
    def draw(rng: np.random.Generator) -> list[np.ndarray]:
        Z = series(rng, n, coefficient)
        return [*(np.sin(2 * Z) + 0.3 * series(rng, n, coefficient) for _ in "XY"), Z]

    return draw


def rejections(test: Callable[..., Any], draw: Draw, trials: int) -> str:
    """The share of p-values up to 0.05. Every test sees the same draws."""
    generators = (np.random.default_rng([trial, 1]) for trial in range(trials))
    return f"{np.mean([test(*draw(rng), rng=rng).pvalue <= 0.05 for rng in generators]):.3f}"


def numpy_mmd_test(X: np.ndarray, Y: np.ndarray, resamples: int) -> float:
    """The whole Gram matrix times all the permutations, for equal sizes and with the bandwidth given."""
    Z = np.vstack([X, Y]) / np.sqrt(2 * X.shape[1])
    K, halves = Z @ Z.T, np.sum(Z**2, axis=1) / 2
    K -= halves
    K -= halves[:, None]
    np.exp(K, out=K)
    signs = np.tile(np.repeat([1.0, -1.0], len(X)), (resamples + 1, 1))
    np.random.default_rng(0).permuted(signs[1:], axis=1, out=signs[1:])
    values = np.einsum("ij,ij->i", signs @ K, signs)
    return float(np.mean(values >= values[0]))


def scale() -> None:
    """The memory is the peak of the whole process, so this comes first."""
    print_header(["50,000 rows each, 10 features", "null"], ["seconds", "peak memory so far, GB"])
    X, Y = np.random.default_rng(0).normal(size=(2, 50_000, 10))
    for test in (stats.linear_mmd_test, stats.mmd_test, stats.hsic_test):
        seconds, result = timed(partial(test, rng=0), X, Y)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
        print_row([test.__name__, result.null, f"{seconds:.1f}", f"{peak:.2f}"])


def speed() -> None:
    from hyppo.independence import Hsic

    def best(job: Callable[[], Any], repeats: int = 3) -> float:
        return min(timed(job)[0] for _ in range(repeats))

    def hyppo_permutations(X: np.ndarray, Y: np.ndarray) -> float:
        """The time of 1,000, from the time that some more add."""
        more = 10 if len(X) > 500 else 200
        few, many = (best(partial(Hsic().test, X, Y, reps=reps, auto=False), 1) for reps in (1, 1 + more))
        return few + (many - few) * 999 / more

    print_header(["test", "rows", "peer"], ["sartor, ms", "peer, ms", "ratio"])
    Hsic().test(*np.random.default_rng(0).normal(size=(2, 30, 10)), reps=1, auto=False)  # it compiles on first use
    for n in (100, 2000):
        X, Y = np.random.default_rng(0).normal(size=(2, n, 10))
        mmd, hsic = (partial(test, X, Y, n_resamples=1000, rng=0) for test in (stats.mmd_test, stats.hsic_test))
        for name, peer, ours, theirs in (
            ("mmd_test", "NumPy, one product", best(mmd), best(partial(numpy_mmd_test, X, Y, 1000))),
            ("hsic_test", "hyppo, permutations", best(hsic), hyppo_permutations(X, Y)),
            ('hsic_test, "gamma"', "hyppo, χ²", best(partial(hsic, null="gamma")), best(partial(Hsic().test, X, Y), 2)),
        ):
            print_row([name, f"{n:,}", peer, milliseconds(ours), milliseconds(theirs), f"{theirs / ours:.1f}"])


def level() -> None:
    def run(test: Callable[..., Any], null: str = "") -> Callable[..., Any]:
        return partial(test, n_resamples=RESAMPLES, **({"null": null} if null else {}))

    def split(*samples: Any, rng: Any) -> Any:
        return stats.interaction_test(*samples, n_resamples=RESAMPLES, rng=rng).splits["Z"]

    def both(*sizes: int) -> list[Draw]:
        return [independent(*sizes, coefficient=coefficient) for coefficient in (0, 0.8)]

    mmd, hsic, conditional = stats.mmd_test, stats.hsic_test, stats.conditional_independence_test
    print_header(["test", "rows"], ["independent rows", "AR(1), 0.8"])
    for name, rows, test, draws in (
        ("hsic_test", "100", run(hsic), both(100, 100)),
        ('hsic_test, "wild"', "100", run(hsic, "wild"), both(100, 100)),
        ("linear_mmd_test", "100 a side", stats.linear_mmd_test, both(100, 100)),
        ("mmd_test", "100 a side", run(mmd), both(100, 100)),
        ('hsic_test, "gamma"', "100", run(hsic, "gamma"), both(100, 100)),
        ("conditional_independence_test", "100", run(conditional), [common_cause(100, c) for c in (0, 0.8)]),
        ("interaction_test, one split", "60", split, both(60, 60, 60)),
        ("mmd_test", "20 and 80", run(mmd), both(20, 80)),
    ):
        print_row([name, rows, *(rejections(test, draw, TRIALS) for draw in draws)])


def power() -> None:
    from hyppo.independence import Hsic
    from hyppo.ksample import MMD

    def pair(function: Callable[[np.ndarray], np.ndarray], noise: float, features: int = 1) -> Draw:
        return lambda rng: [X := series(rng, 100, features=features), function(X) + noise * rng.normal(size=X.shape)]

    def moved(m: int, n: int, features: int, shift: float = 0, spread: float = 1) -> Draw:
        return lambda rng: [series(rng, m, features=features), spread * series(rng, n, features=features) + shift]

    mmd, hsic = (stats.mmd_test, MMD), (stats.hsic_test, Hsic)
    print_header(["alternative"], ["sartor", "hyppo"])
    for name, (ours, theirs), draw in (
        ("mean, 50 a side, 1 feature", mmd, moved(50, 50, 1, shift=0.5)),
        ("mean, 20 against 80, 10 features", mmd, moved(20, 80, 10, shift=0.25)),
        ("spread, 50 a side, 5 features", mmd, moved(50, 50, 5, spread=1.35)),
        ("linear, 100 rows", hsic, pair(lambda X: X, 3.5)),
        ("quadratic, 100 rows, 5 features", hsic, pair(np.square, 1.5, 5)),
        ("sine, 100 rows", hsic, pair(lambda X: np.sin(3 * X), 1)),
    ):
        tests = ours, lambda X, Y, rng, peer=theirs: peer().test(X, Y)
        print_row([name, *(rejections(test, draw, POWER_TRIALS) for test in tests)])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (scale, speed, power, level):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
            print()
