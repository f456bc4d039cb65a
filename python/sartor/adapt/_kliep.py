"""The Kullback–Leibler importance estimation procedure (Sugiyama, Suzuki, Nakajima, von Bünau and Kawanabe 2008)."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

import sartor as sr
from sartor.adapt._basis import BasisRatio, Design
from sartor.kernels import Kernel

_FLOOR = 1e-12  # of the ratio, so that a target point beyond every centre has a finite logarithm
_VALIDATION_TOL = 1e-3


@cache
def _mixture_solver() -> sr.Solver:
    """The likeliest mixture of the columns. At the optimum the shares sum to 1, so that needs no constraint."""
    densities, shares = sr.Parameter(("n", "k"), name="densities"), sr.Variable("k", name="shares", nonneg=True)
    return sr.Problem(sr.Minimize(sr.sum(shares) - sr.mean(sr.log(densities @ shares)))).compile()


def _coefficients(source: np.ndarray, target: np.ndarray, **options: Any) -> tuple[np.ndarray, sr.Result]:
    # A centre far from the source would get an enormous coefficient, so each counts as near one point at least.
    masses = np.maximum(source.mean(axis=0), target.max(axis=0) / len(source))
    masses[masses == 0] = 1
    densities = target / masses + _FLOOR
    densities /= densities.max(axis=1, keepdims=True)
    result = _mixture_solver().solve({"densities": densities}, **options)
    return result["shares"] / result["shares"].sum() / masses, result


@dataclass(eq=False)
class KLIEP(BasisRatio):
    """The weights w, a nonnegative sum of kernels with mean 1 on the source, of greatest mean log w on the target.

    Args:
        kernel: by default a Gaussian, whose bandwidth is chosen by cross-validation.
        n_centers: how many target points are drawn to carry a kernel.
        random_state: the seed of the centres and the folds.
    """

    kernel: Kernel | None = None
    n_centers: int = 100
    random_state: Any = 0

    _most_validated = 1000  # Each fold at each width is a solve.

    def fit(self, X_source: Any, X_target: Any, **options: Any) -> KLIEP:
        """Finds the weights. `options` are those of `Problem.solve`."""
        design, _ = self._choose(X_source, X_target, has_setting=False)
        coefficients, self.result_ = _coefficients(design.source, design.target, **options)
        weights = design.source @ coefficients
        reached = weights.mean()
        self.coef_ = coefficients / (reached if reached > _FLOOR else 1)
        evidence = f"the source reaches {reached:.0%} of the target's fitted density"
        self._keep(design.source @ self.coef_, far=reached < 0.5, evidence=evidence)
        return self

    def _validate(self, design: Design) -> tuple[float, None]:
        # Source points are held out too: a narrow basis would otherwise gain by slipping between them.
        loss = 0.0
        for held, columns in design.folds():
            source, target = design.source[:, columns], design.target[:, columns]
            coefficients, _ = _coefficients(np.delete(source, held, 0), np.delete(target, held, 0), tol=_VALIDATION_TOL)
            loss += np.mean(source[held] @ coefficients) - np.mean(np.log(target[held] @ coefficients + _FLOOR))
        return loss, None
