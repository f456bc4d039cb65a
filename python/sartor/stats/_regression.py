"""The regression that takes a condition out of kernel features, tuned as a Gaussian process."""

import numpy as np

from sartor.kernels import Gaussian, Kernel
from sartor.stats._features import CentredFeatures

_WIDTHS = (2.0, 1.0, 0.5, 0.25, 0.125, 0.0625)  # to try, as multiples of a first estimate
_RIDGES = np.logspace(-4, 2, 13)
_UNDERSMOOTHING = 10  # bias in the regression raises false alarms, and variance does not
_CLEARLY_WORSE = 20  # in deviance
_RELEVANCE_ROWS = 400
_TOLERANCE = 1e-8


class Regression:
    """Kernel ridge regression on Z with an intercept, in the eigenvectors of Z's centred Gram matrix."""

    def __init__(self, kernel: Kernel, Z: np.ndarray, rank: int) -> None:
        features = CentredFeatures(kernel, Z, rank, _TOLERANCE).values
        values, vectors = np.linalg.eigh(features.T @ features)
        kept = values > 1e-12 * values.max(initial=0)
        self.values, self.vectors = values[kept], features @ (vectors[:, kept] / np.sqrt(values[kept]))

    def residuals(self, targets: np.ndarray, ridge: float) -> np.ndarray:
        return targets - self.vectors @ ((self.values / (self.values + ridge))[:, None] * (self.vectors.T @ targets))

    def misfits(self, targets: np.ndarray, ridges: np.ndarray) -> np.ndarray:
        """For each ridge, the deviance of the columns as independent draws from one Gaussian process with noise."""
        energies, total = np.sum((self.vectors.T @ targets) ** 2, axis=1), float(np.sum(targets**2))
        left = total - (self.values / (self.values + ridges[:, None])) @ energies
        fit = (len(targets) - 1) * np.log(np.maximum(left, 1e-300))
        return fit + np.log1p(self.values / ridges[:, None]).sum(axis=1)

    def inflation(self, ridge: float) -> float:
        """The variance of a sum of products of residuals, over what it would be if they were uncorrelated."""
        squares = (ridge / (self.values + ridge)) ** 2
        own = 1 - 1 / len(self.vectors) - self.vectors**2 @ (1 - squares)
        outside = len(own) - 1 - len(squares)
        return max(1.0, float((outside + squares @ squares) / max(own @ own, 1e-300)))


def tuned_regression(
    Z: np.ndarray, targets: list[np.ndarray], kernel: Kernel | None, ridge: float | None, rank: int
) -> tuple[Regression, float]:
    """The regression and its ridge. The likelihood of the targets chooses whichever of kernel and ridge is None."""
    if kernel is None:
        widths = _column_widths(Z, targets)
        kernels: list[Kernel] = [Gaussian(bandwidth=factor * widths) for factor in _WIDTHS]
    else:
        kernels = [kernel]
    ridges, least = _RIDGES if ridge is None else np.array([ridge]), np.inf
    for each in kernels:
        regression = Regression(each, Z, rank)
        misfits = np.sum([regression.misfits(target, ridges) for target in targets], axis=0)
        if misfits.min() < least:
            least, best, likeliest = misfits.min(), regression, float(ridges[misfits.argmin()])
        elif misfits.min() > least + _CLEARLY_WORSE:
            break
    return best, likeliest / _UNDERSMOOTHING if ridge is None else ridge


def _column_widths(Z: np.ndarray, targets: list[np.ndarray]) -> np.ndarray:
    """A bandwidth for each column of Z. With one for all, columns that do not matter blur the fit to those that do."""
    from scipy.linalg import cho_factor, cho_solve
    from scipy.optimize import minimize

    median = np.full(Z.shape[1], vars(Gaussian().fitted(Z))["bandwidth"])
    if Z.shape[1] == 1:
        return median
    rows = np.linspace(0, len(Z) - 1, min(len(Z), _RELEVANCE_ROWS)).astype(int)
    points, parts, n = Z[rows], [target[rows] for target in targets], len(rows)

    def deviance(logs: np.ndarray) -> tuple[float, np.ndarray]:
        scaled, ridge = points / np.exp(logs[1:]), np.exp(logs[0])
        K = np.asarray(Gaussian(bandwidth=1).matrix(scaled))
        factor = cho_factor(K + ridge * np.eye(n), lower=True)
        inverse = cho_solve(factor, np.eye(n))
        value, slope = 2 * len(parts) * np.log(factor[0].diagonal()).sum(), len(parts) * inverse
        for part in parts:
            solved = inverse @ part
            energy = np.vdot(solved, part) + 1e-300
            value, slope = value + n * np.log(energy), slope - n / energy * (solved @ solved.T)
        weights = slope * K
        by_width = 2 * (weights.sum(axis=1) @ scaled**2 - np.einsum("ij,ij->j", scaled, weights @ scaled))
        return value / n, np.r_[ridge * np.trace(slope), by_width] / n

    start = np.log(np.r_[0.3, median])
    limits = [np.log(_RIDGES[[0, -1]]), *((each - 3, each + 2) for each in start[1:])]
    found = minimize(deviance, start, jac=True, method="L-BFGS-B", bounds=limits, options={"maxiter": 30, "ftol": 1e-4})
    return np.exp(found.x[1:])
