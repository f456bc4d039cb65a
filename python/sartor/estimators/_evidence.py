"""The marginal likelihood of y ~ N(0, amplitude (K + ratio I)), at the best amplitude."""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize_scalar


def grid_minimum(cost: Callable[[float], float], grid: np.ndarray, accuracy: float) -> float:
    """The best point of a grid, refined by Brent's method between its neighbours."""
    costs = [cost(point) for point in grid]
    best = int(np.argmin(costs))
    ends = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    refined = minimize_scalar(cost, bounds=ends, method="bounded", options={"xatol": accuracy})
    return float(refined.x if refined.fun < costs[best] else grid[best])


class Evidence:
    """K is made tridiagonal once, in a basis that starts with y. Each ratio then costs a pass over n numbers."""

    def __init__(self, K: np.ndarray, y: np.ndarray) -> None:
        bordered = np.zeros((len(y) + 1, len(y) + 1), order="F")
        bordered[1:, 0], bordered[1:, 1:] = y, K.T
        work = int(lapack.dsytrd_lwork(len(bordered), lower=True)[0])
        _, diagonal, beside, _, _ = lapack.dsytrd(bordered, lower=True, lwork=work, overwrite_a=True)
        # In reverse, so that the last pivot of a factorisation is 1 / the entry of the inverse that y picks.
        self._diagonal, self._beside, self._square = diagonal[:0:-1], beside[:0:-1], y @ y

    def log_likelihood(self, ratio: float) -> float:
        pivots = self._diagonal + ratio
        if len(pivots) > 1:
            pivots = lapack.dpttrf(pivots, self._beside)[0]
        if pivots.min() <= 0:
            raise ValueError(f"noise_ratio is {ratio:g}, which is lost in the rounding of the kernel")
        amplitude = max(self._square / pivots[-1] / len(pivots), 1e-300)
        return float(-(np.log(pivots).sum() + len(pivots) * (math.log(2 * math.pi * amplitude) + 1)) / 2)

    def best_ratio(self, reach: float, extension: float = 0) -> float:
        """The likeliest ratio from exp(−reach − extension) to exp(reach) times the mean of K's diagonal."""
        unit = self._diagonal.mean() or 1.0
        grid = np.linspace(-reach - extension, reach, 101)
        return unit * math.exp(grid_minimum(lambda log: -self.log_likelihood(unit * math.exp(log)), grid, 1e-6))
