"""What all kernels share, and their algebra."""

import numbers
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sartor._validation import Names, align_columns, get_column_names
from sartor.kernels._formula import Form, Formula
from sartor.kernels._matrix import KernelMatrix
from sartor.kernels._points import Points, as_points, matching, number


class Kernel(ABC):
    """A positive semidefinite function of two points. Kernels are immutable, and combine by `+` and `*`."""

    __array_ufunc__ = None  # so that a NumPy number times a kernel is a kernel

    @property
    @abstractmethod
    def characteristic(self) -> bool:
        """Whether a known rule proves that the MMD is zero only between equal distributions."""

    def matrix(self, X: Any, Y: Any = None) -> KernelMatrix:
        """The lazy matrix of k(X[i], Y[j]), for dense or sparse points in rows. Y defaults to X.

        A bandwidth that was left open is set from Y alone, so `matrix(X_train)` and `matrix(X_test, X_train)` share
        it. To share one among any other matrices, call `fitted` first. Data frames are matched by column name.
        """
        sets = _point_sets(X, Y)
        kernel = self._bind_features(get_column_names(X, Y))._fitted(sets[-1:])
        return KernelMatrix(kernel, sets[0], sets[1] if len(sets) > 1 else None)

    def fitted(self, X: Any, Y: Any = None) -> Kernel:
        """This kernel, with each open bandwidth set to the median distance between distinct points of X and Y."""
        return self._fitted(_point_sets(X, Y))

    def __add__(self, other: Any) -> Kernel:
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: Any) -> Kernel:
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for the built-in sum

    def __mul__(self, other: Any) -> Kernel:
        if isinstance(other, numbers.Real):
            return Multiple(number("a kernel's factor", other), self)
        return Product(self, other) if isinstance(other, Kernel) else NotImplemented

    __rmul__ = __mul__

    @abstractmethod
    def _formula(self, features: int) -> Formula: ...

    def _open_formula(self) -> tuple[Formula, bool]:
        from sartor.kernels._open import open_formula

        return open_formula(self)

    def _fitted(self, sets: list[Points]) -> Kernel:
        return self

    def _bind_features(self, column_names: Names) -> Kernel:
        """Return this kernel for arrays with these columns: widths that name their features become positional."""
        return self

    def _is_stationary(self) -> bool:
        """Whether the kernel is a continuous function of x − y."""
        return False

    def _has_invariant_distances(self) -> bool:
        """Whether a translation of the points preserves their distances in feature space, as under xᵀy."""
        return self._is_stationary()

    def _frequencies(self, rng: np.random.Generator, count: int, features: int) -> np.ndarray:
        """Draws from the normalised Fourier transform of a stationary kernel, one in each row."""
        raise ValueError(f"{self} is not a continuous function of x − y, so it has no Fourier features")

    def _peak(self, features: int) -> float:
        """k(0, 0)."""
        return float(self.matrix(np.zeros((1, features))).diagonal()[0])


def _point_sets(X: Any, Y: Any) -> list[Points]:
    sets = [as_points(X, "X")]
    if Y is not None and Y is not X:
        sets.append(as_points(align_columns(Y, get_column_names(X), "Y", "X"), "Y"))
        matching(sets[0], sets[1])
    return sets


@dataclass(frozen=True)
class Multiple(Kernel):
    factor: float
    kernel: Kernel

    @property
    def characteristic(self) -> bool:
        return self.kernel.characteristic

    def _formula(self, features: int) -> Formula:
        formula = self.kernel._formula(features)
        return formula._replace(factor=self.factor * formula.factor)

    def _fitted(self, sets: list[Points]) -> Kernel:
        return replace(self, kernel=self.kernel._fitted(sets))

    def _bind_features(self, column_names: Names) -> Kernel:
        return replace(self, kernel=self.kernel._bind_features(column_names))

    def _is_stationary(self) -> bool:
        return self.kernel._is_stationary()

    def _has_invariant_distances(self) -> bool:
        return self.kernel._has_invariant_distances()

    def _frequencies(self, rng: np.random.Generator, count: int, features: int) -> np.ndarray:
        return self.kernel._frequencies(rng, count, features)

    def __repr__(self) -> str:
        return f"{self.factor:g} * {self.kernel}"


@dataclass(frozen=True, repr=False)
class _Pair(Kernel):
    first: Kernel
    second: Kernel

    def _fitted(self, sets: list[Points]) -> Kernel:
        return replace(self, first=self.first._fitted(sets), second=self.second._fitted(sets))

    def _bind_features(self, column_names: Names) -> Kernel:
        first = self.first._bind_features(column_names)
        return replace(self, first=first, second=self.second._bind_features(column_names))

    def _is_stationary(self) -> bool:
        return self.first._is_stationary() and self.second._is_stationary()

    def _joined(self, form: Form, features: int) -> Formula:
        return Formula(form, parts=(self.first._formula(features), self.second._formula(features)))


class Sum(_Pair):
    @property
    def characteristic(self) -> bool:
        return self.first.characteristic or self.second.characteristic

    def _formula(self, features: int) -> Formula:
        return self._joined(Form.SUM, features)

    def _has_invariant_distances(self) -> bool:
        return self.first._has_invariant_distances() and self.second._has_invariant_distances()

    def _frequencies(self, rng: np.random.Generator, count: int, features: int) -> np.ndarray:
        from_first = rng.random((count, 1)) * self._peak(features) < self.first._peak(features)
        draws = [part._frequencies(rng, count, features) for part in (self.first, self.second)]
        return np.where(from_first, draws[0], draws[1])

    def __repr__(self) -> str:
        return f"({self.first} + {self.second})"


class Product(_Pair):
    @property
    def characteristic(self) -> bool:
        # Spectra convolve, so one that has full support passes it on.
        return self._is_stationary() and (self.first.characteristic or self.second.characteristic)

    def _formula(self, features: int) -> Formula:
        return self._joined(Form.PRODUCT, features)

    def _frequencies(self, rng: np.random.Generator, count: int, features: int) -> np.ndarray:
        return self.first._frequencies(rng, count, features) + self.second._frequencies(rng, count, features)

    def __repr__(self) -> str:
        return f"{self.first} * {self.second}"


def checked_kernel(kernel: Any, column_names: Names, name: str = "kernel") -> Kernel | None:
    """Return None, or `kernel` for arrays whose columns are `column_names`."""
    if not isinstance(kernel, Kernel | None):
        raise ValueError(f"{name} is {kernel!r}, but it must come from sartor.kernels")
    return None if kernel is None else kernel._bind_features(column_names)
