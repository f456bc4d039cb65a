"""Least-squares importance fitting (Kanamori, Hido and Sugiyama 2009), and its relative form (Yamada et al. 2011)."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

import sartor as sr
from sartor.adapt._basis import BasisRatio, Design
from sartor.kernels import Kernel
from sartor.kernels._points import number

_RIDGES = 10.0 ** np.arange(1, -4.5, -0.5)


@cache
def _least_squares_solver() -> sr.Solver:
    moments, means = sr.Parameter(("k", "k"), name="moments"), sr.Parameter("k", name="means")
    coefficients = sr.Variable("k", name="coefficients")
    return sr.Problem(
        sr.Minimize(sr.quad_form(coefficients, sr.psd_wrap(moments)) / 2 - means @ coefficients)
    ).compile()


@dataclass(eq=False)
class ULSIF(BasisRatio):
    """The sum of kernels nearest to the density ratio in mean square on the source, with negative terms then dropped.

    Args:
        kernel: by default a Gaussian, whose bandwidth is chosen by cross-validation.
        ridge: the penalty on the coefficients, by default chosen likewise.
        n_centers: how many target points are drawn to carry a kernel.
        random_state: the seed of the centres and the folds.
    """

    kernel: Kernel | None = None
    ridge: float | None = None
    n_centers: int = 100
    random_state: Any = 0

    @property
    def _target_share(self) -> float:
        return 0.0

    def fit(self, X_source: Any, X_target: Any, **options: Any) -> ULSIF:
        """Finds the weights. `options` are those of `Problem.solve`."""
        ridge = None if self.ridge is None else number("ridge", self.ridge, zero=True)
        design, chosen = self._choose(X_source, X_target, has_setting=ridge is None)
        self.ridge_ = float(chosen if ridge is None else ridge)
        moments, means = self._moments(design.source, design.target), design.target.mean(axis=0)
        data = {"moments": moments + self.ridge_ * np.eye(len(means)), "means": means}
        self.result_ = _least_squares_solver().solve(data, **options)
        if self.result_["coefficients"] is None:
            raise ValueError("some centres have no source point near them, so ridge must be positive")
        # Dropping the negative terms inflates the sum, so it takes its multiple of least objective.
        clipped = np.maximum(self.result_["coefficients"], 0)
        self.coef_ = clipped * (means @ clipped) / (clipped @ data["moments"] @ clipped or 1)
        # The plain ratio's mean on the target is the factor by which weighting shrinks the sample. The relative
        # ratio's nears 1 / alpha as the domains part.
        level, share = means @ self.coef_, self._target_share
        far = level > max(len(design.source) / 5, 10) or share * (level - 1) > 0.9 * (1 - share)
        self._keep(design.source @ self.coef_, far=far, evidence=f"the ratio has a mean of {level:.3g} on the target")
        return self

    def _moments(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        share = self._target_share
        moments = (1 - share) / len(source) * (source.T @ source)
        return moments + share / len(target) * (target.T @ target) if share else moments

    def _validate(self, design: Design) -> tuple[float, float]:
        ridges = _RIDGES if self.ridge is None else np.array([max(self.ridge, _RIDGES[-1] ** 2)])
        losses, share = np.zeros(len(ridges)), self._target_share
        for held, columns in design.folds():
            source, target = design.source[:, columns], design.target[:, columns]
            kept = np.delete(target, held, 0)
            moments, means = self._moments(np.delete(source, held, 0), kept), kept.mean(axis=0)
            values, vectors = np.linalg.eigh(moments)  # One decomposition gives the minimiser for every ridge.
            minimisers = vectors @ ((means @ vectors)[:, None] / (values[:, None] + ridges))
            coefficients = np.maximum(minimisers, 0)
            on_source, on_target = source[held] @ coefficients, target[held] @ coefficients
            losses += (1 - share) / 2 * np.mean(on_source**2, axis=0)
            losses += np.mean(share / 2 * on_target**2 - on_target, axis=0)
        return losses.min(), ridges[losses.argmin()]


@dataclass(eq=False)
class RuLSIF(ULSIF):
    """As `ULSIF`, for the ratio target / (alpha · target + (1 − alpha) · source), which is at most 1 / alpha."""

    alpha: float = 0.1

    @property
    def _target_share(self) -> float:
        if number("alpha", self.alpha, zero=True) >= 1:
            raise ValueError(f"alpha is {self.alpha}, but it must be below 1")
        return self.alpha
