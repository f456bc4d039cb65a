"""Norms of weighted sums of points in a kernel's feature space."""

from typing import Any

import numpy as np


def signed_masses(m: int, n: int, weights: np.ndarray | None = None) -> np.ndarray:
    """For m source points and then n target points, the masses whose quadratic form is the biased, squared MMD."""
    return np.concatenate([np.full(m, 1 / m) if weights is None else weights, np.full(n, -1 / n)])


def quadratic_forms(K: Any, weights: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """sᵀKs for each row s of `weights`."""
    forms = np.einsum("ij,ji->i", weights, K @ weights.T)
    negative = ~(forms >= 0)
    if np.any(~(forms[negative] >= -1e-6 * (np.abs(weights[negative]) @ np.sqrt(diagonal)) ** 2)):
        raise ValueError("the Gram matrix is not positive semidefinite")
    return np.maximum(forms, 0)
