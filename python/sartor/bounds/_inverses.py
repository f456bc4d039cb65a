"""Inverses with no closed form, as SymPy functions that evaluate on arrays. Each errs upwards."""

from typing import Any

import numpy as np
from scipy import special
from sympy import Function

from sartor.bounds._domains import Array
from sartor.bounds._search import upper_root


def _bennett_h(u: Array) -> Array:
    # The direct form cancels near 0. The series stops on a negative term, so it is below h.
    return np.where(u < 1e-4, u**2 / 2 - u**3 / 6 + u**4 / 12 - u**5 / 20, (1 + u) * np.log1p(u) - u)


def _h_inverse(level: Any) -> Array:
    level = np.asarray(level, dtype=float)
    return upper_root(lambda u: _bennett_h(u) > level, np.zeros_like(level), np.sqrt(2 * level) + level)


def _kl_inverse(mean: Any, level: Any) -> Array:
    q, level = np.broadcast_arrays(np.asarray(mean, dtype=float), np.asarray(level, dtype=float))

    def kl(p: Array) -> Array:
        # log1p keeps the digits of p − q, which is all that matters at a large n.
        ones = np.where(p < 2 * q, -special.xlog1py(q, (p - q) / q), special.rel_entr(q, p))
        return ones - special.xlog1py(1 - q, (q - p) / (1 - q))

    with np.errstate(all="ignore"):
        return upper_root(lambda p: kl(p) > level, q, np.ones_like(q))


def _binomial_inverse(errors: Any, n: Any, delta: Any) -> Array:
    k, n, delta = (np.asarray(x, dtype=float) for x in (errors, n, delta))
    return np.where(k < n, special.betainccinv(k + 1, n - k, delta), 1.0)


def _hypergeometric_inverse(errors: Any, n_train: Any, n_test: Any, delta: Any) -> Array:
    from scipy.stats import hypergeom  # Takes longer to import than the rest of the package.

    k, m, u, delta = np.broadcast_arrays(*(np.asarray(x, dtype=float) for x in (errors, n_train, n_test, delta)))
    plausible, refuted = k, k + u + 1
    while np.any(refuted - plausible > 1):
        middle = (plausible + refuted) // 2
        keep = hypergeom.cdf(k, m + u, middle, m) >= delta * (1 - 1e-9)
        plausible, refuted = np.where(keep, middle, plausible), np.where(keep, refuted, middle)
    return plausible


# SymPy evaluates a function through `_imp_`. These are classes of the module so that a Bound can be pickled.
class h_inverse(Function):
    _imp_ = staticmethod(_h_inverse)


class kl_inverse(Function):
    _imp_ = staticmethod(_kl_inverse)


class binomial_inverse(Function):
    _imp_ = staticmethod(_binomial_inverse)


class hypergeometric_inverse(Function):
    _imp_ = staticmethod(_hypergeometric_inverse)
