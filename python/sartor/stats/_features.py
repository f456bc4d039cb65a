"""Explicit, centred coordinates for points."""

from dataclasses import replace
from typing import Any

import numpy as np

from sartor.kernels import Kernel, pivoted_cholesky
from sartor.kernels._centering import Origin, find_kernel_origin, subtract_origin
from sartor.kernels._points import Points, as_matrix, as_points, matching
from sartor.stats._tiles import fitted_kernel


class CentredFeatures:
    """An incomplete Cholesky factor of a kernel's matrix, less the mean of each column."""

    _origin: Origin = None

    def __init__(self, kernel: Kernel | None, points: Points, rank: int, tol: float) -> None:
        kernel = fitted_kernel(kernel, points)
        matrix = as_matrix(points)
        self._origin = find_kernel_origin(matrix, kernel)
        self.factor = pivoted_cholesky(kernel, subtract_origin(matrix, self._origin), rank, tol=tol)
        self.mean = self.factor.features.mean(axis=0)

    @property
    def values(self) -> np.ndarray:
        return self.factor.features - self.mean

    def discard_rows(self) -> None:
        """Keep only the landmarks' features, which are all that `transform` needs. `values` is then invalid."""
        landmarks = self.factor.landmarks
        features = self.factor.features[landmarks]
        self.factor = replace(self.factor, features=features, landmarks=np.arange(len(landmarks)))

    def transform(self, points: Any) -> np.ndarray:
        matrix = as_matrix(as_points(points, "X"))
        matching(matrix, self.factor._points, ("X", "the fitted data"))
        return self.factor.transform(subtract_origin(matrix, self._origin)) - self.mean


def standardised(points: np.ndarray) -> np.ndarray:
    """Each column with mean 0 and variance 1, or all zero if it is constant."""
    shifted = points - points[0]
    shifted /= np.where((sizes := np.abs(shifted).max(axis=0)) > 0, sizes, 1)
    shifted -= shifted.mean(axis=0)
    return shifted / np.where(sizes > 0, shifted.std(axis=0), 1)
