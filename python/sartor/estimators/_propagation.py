"""Expectation propagation for the probability that y (mean + f + noise) > 0 in every row.

Here f ~ N(0, K) and the noise is standard normal. Each row's factor Φ(y z), of z = mean + f, is replaced by a Gaussian
site exp(shift z − precision z² / 2). All sites move at once, damped (Minka 2001; Rasmussen and Williams 2006, 3.6).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import erfcx, log_ndtr

_LEAST_PRECISION = 1e-12
_MOST_SWEEPS = 500


class Sites(NamedTuple):
    precision: np.ndarray
    shift: np.ndarray


class Posterior:
    """The Gaussian that the sites give, and the sites that would match each row's moments under it.

    Attributes:
        weights: the gradient of `log_probability` in the mean. The posterior mean of f is K @ weights.
    """

    def __init__(self, K: np.ndarray, y: np.ndarray, mean: np.ndarray, sites: Sites) -> None:
        self.sites, self._roots = sites, np.sqrt(sites.precision)
        scaled = self._roots[:, None] * K * self._roots
        scaled[np.diag_indices(len(y))] += 1
        self._factor = cholesky(scaled, lower=True, overwrite_a=True, check_finite=False)
        pulls = sites.shift - sites.precision * mean
        self.weights = pulls - self._roots * cho_solve((self._factor, True), self._roots * (K @ pulls))
        centre, variance = K @ self.weights, np.maximum(K.diagonal() - np.square(self.whiten(K)).sum(axis=0), 0)

        # The cavity is the posterior of one f without its own site.
        kept = 1 - sites.precision * variance
        cavity_centre, cavity_variance = (centre - variance * pulls) / kept, variance / kept
        spread = np.sqrt(1 + cavity_variance)
        margin = y * (mean + cavity_centre) / spread
        hazard = math.sqrt(2 / math.pi) / erfcx(-margin / math.sqrt(2))
        slope, bend = y * hazard / spread, np.clip(hazard * (margin + hazard), 0, 1) / spread**2
        precision = np.maximum(bend / (1 - bend * cavity_variance), _LEAST_PRECISION)
        self.matched = Sites(precision, slope * (1 + precision * cavity_variance) + precision * (mean + cavity_centre))
        self.mismatch = max(np.abs(slope - self.weights).max(), np.abs(precision - sites.precision).max())

        # Each site is scaled so that it has the factor's integral under the cavity.
        integrals = pulls**2 * cavity_variance + 2 * pulls * cavity_centre - sites.precision * cavity_centre**2
        scales = log_ndtr(margin) - (kept * integrals + np.log(kept)) / 2
        self.log_probability = float(scales.sum() + pulls @ centre / 2 - np.log(self._factor.diagonal()).sum())

    def whiten(self, columns: np.ndarray) -> np.ndarray:
        """A @ columns, where AᵀA = (K + diag(1 / precision))⁻¹."""
        scaled = self._roots[:, None] * columns
        return solve_triangular(self._factor, scaled, lower=True, overwrite_b=True, check_finite=False)


def propagate(K: np.ndarray, y: np.ndarray, mean: np.ndarray, sites: Sites | None, accuracy: float) -> Posterior:
    """Moves the sites until their mismatch is at most `accuracy`, or the sweeps run out."""
    posterior = Posterior(K, y, mean, sites or Sites(np.full(len(y), _LEAST_PRECISION), np.zeros(len(y))))
    step = 1.0
    for _ in range(_MOST_SWEEPS):
        if posterior.mismatch <= accuracy:
            break
        moved = (old + step * (new - old) for old, new in zip(posterior.sites, posterior.matched, strict=True))
        last, posterior = posterior.mismatch, Posterior(K, y, mean, Sites(*moved))
        step = max(0.7 * step, 0.05) if posterior.mismatch > 0.9 * last else step
    return posterior
