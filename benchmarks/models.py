"""General convex models. Each takes a size, draws its data, and returns a function from a library to a problem."""

from collections.abc import Callable
from typing import Any

import numpy as np

type Declare = Callable[[Any], Any]


def _regression(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    return X, X[:, :5].sum(axis=1) + rng.standard_t(4, rows)


def constrained_lasso(n: int) -> Declare:
    X, y = _regression(n // 4, n)

    def declare(lib: Any) -> Any:
        w = lib.Variable(n)
        return lib.Problem(lib.Minimize(lib.sum_squares(X @ w - y) / len(y) + 0.3 * lib.norm1(w)), [lib.sum(w) == 0])

    return declare


def group_lasso(n: int) -> Declare:
    X, y = _regression(n // 2, n // 5 * 5)

    def declare(lib: Any) -> Any:
        w = lib.Variable(X.shape[1])
        groups = lib.norm(lib.reshape(w, (5, n // 5), order="F"), 2, axis=0)
        return lib.Problem(lib.Minimize(lib.sum_squares(X @ w - y) / len(y) + 0.5 * lib.sum(groups)))

    return declare


def bounded_huber(n: int) -> Declare:
    X, y = _regression(20 * n, n)

    def declare(lib: Any) -> Any:
        w = lib.Variable(n)
        return lib.Problem(lib.Minimize(lib.sum(lib.huber(X @ w - y, 1))), [w >= 0, w <= 0.8])

    return declare


def fair_svm(n: int) -> Declare:
    X, y = _regression(30 * n, n)
    covariance = X.T @ np.sign(X[:, 0]) / len(y)

    def declare(lib: Any) -> Any:
        # With `pos` in place of the slack, CVXPY 1.10 gets a wrong answer through PIQP and HiGHS.
        w, b, slack = lib.Variable(n), lib.Variable(), lib.Variable(len(y), nonneg=True)
        margins = lib.multiply(np.sign(y), X @ w + b) >= 1 - slack
        fairness = [covariance @ w <= 0.05, covariance @ w >= -0.05]
        return lib.Problem(lib.Minimize(lib.mean(slack) + 0.01 * lib.sum_squares(w)), [margins, *fairness])

    return declare


def logistic_in_a_ball(n: int) -> Declare:
    X, y = _regression(20 * n, n)

    def declare(lib: Any) -> Any:
        w = lib.Variable(n)
        return lib.Problem(lib.Minimize(lib.mean(lib.logistic(-lib.multiply(np.sign(y), X @ w)))), [lib.norm(w) <= 1])

    return declare


def portfolio(n: int) -> Declare:
    rng = np.random.default_rng(0)
    factors, own_risk, returns = rng.standard_normal((max(n // 50, 2), n)), rng.uniform(0.5, 2, n), rng.random(n)

    def declare(lib: Any) -> Any:
        x = lib.Variable(n, nonneg=True)
        risk = lib.sum_squares(factors @ x) + own_risk @ lib.square(x)
        return lib.Problem(lib.Maximize(returns @ x - risk), [lib.sum(x) == 1])

    return declare


def trend_filter(n: int) -> Declare:
    signal = np.abs(np.sin(np.linspace(0, 20, n))) + 0.2 * np.random.default_rng(0).standard_normal(n)

    def declare(lib: Any) -> Any:
        x = lib.Variable(n)
        return lib.Problem(lib.Minimize(lib.sum_squares(x - signal) + 50 * lib.norm1(lib.diff(x, 2))))

    return declare


def chebyshev_fit(n: int) -> Declare:
    X, y = _regression(20 * n, n)
    return lambda lib: lib.Problem(lib.Minimize(lib.norm(X @ lib.Variable(n) - y, "inf")))


def maximum_entropy(n: int) -> Declare:
    rng = np.random.default_rng(0)
    features = rng.standard_normal((max(n // 40, 2), n))
    moments = features @ rng.dirichlet(np.ones(n))

    def declare(lib: Any) -> Any:
        p = lib.Variable(n)
        return lib.Problem(lib.Maximize(lib.sum(lib.entr(p))), [features @ p == moments, lib.sum(p) == 1])

    return declare


def graphical_lasso(n: int) -> Declare:
    samples = np.random.default_rng(0).standard_normal((5 * n, n + 1))
    covariance = np.cov((samples[:, 1:] + 0.6 * samples[:, :-1]).T)

    def declare(lib: Any) -> Any:
        P = lib.Variable((n, n), symmetric=True)
        return lib.Problem(lib.Minimize(lib.trace(covariance @ P) - lib.log_det(P) + 0.1 * lib.sum(lib.abs(P))))

    return declare


MODELS = {
    constrained_lasso: 800,
    group_lasso: 500,
    bounded_huber: 100,
    fair_svm: 80,
    logistic_in_a_ball: 80,
    portfolio: 2000,
    trend_filter: 10_000,
    chebyshev_fit: 80,
    maximum_entropy: 2000,
    graphical_lasso: 30,
}
