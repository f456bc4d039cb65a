"""The lazy matrix of a kernel."""

import numbers
from typing import TYPE_CHECKING, Any

import numpy as np

from sartor._native import core
from sartor.kernels._points import Points, as_matrix
from sartor.model.data import LazyMatrix, is_sparse, prepare
from sartor.model.expression import Expression

if TYPE_CHECKING:
    from sartor.kernels._kernel import Kernel


class KernelMatrix(LazyMatrix):
    """The entries k(X[i], Y[j]), computed when they are needed and never stored. Made by `Kernel.matrix`.

    Attributes:
        kernel: the kernel, with every bandwidth known.
    """

    ndim = 2
    dtype = np.dtype(np.float64)
    __array_priority__ = 50  # so that `array @ K` does not make K dense

    def __init__(self, kernel: Kernel, X: Points, Y: Points | None) -> None:
        self.kernel, self._left, self._right = kernel, X, Y
        self.shape = (X.shape[0], (X if Y is None else Y).shape[0])
        self._native = core.kernel_matrix(kernel._formula(X.shape[1]), X, Y)

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelMatrix, (self.kernel, self._left, self._right)

    def native(self) -> Any:
        return self._native

    @property
    def T(self) -> KernelMatrix:
        return self if self._right is None else KernelMatrix(self.kernel, self._right, self._left)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("a kernel matrix stores no entries, so there are none to view without a copy")
        return np.asarray(core.kernel_entries(self._native), dtype)

    def __getitem__(self, key: Any) -> Any:
        """The chosen rows and columns as an array, computing no others."""
        rows, columns = key if isinstance(key, tuple) and len(key) == 2 else (key, slice(None))
        i, j = np.arange(self.shape[0])[rows], np.arange(self.shape[1])[columns]
        if isinstance(rows, slice) or isinstance(columns, slice):
            i = np.reshape(i, np.shape(i) + (1,) * np.ndim(j))
        if 0 in (shape := np.broadcast_shapes(np.shape(i), np.shape(j))):
            return np.empty(shape)
        (used_i, place_i), (used_j, place_j) = np.unique(i, return_inverse=True), np.unique(j, return_inverse=True)
        left, right = as_matrix(self._left), as_matrix(self._left if self._right is None else self._right)
        block = np.asarray(self.kernel.matrix(left[used_i], right[used_j]))
        return block[place_i.reshape(np.shape(i)), place_j.reshape(np.shape(j))]

    def __matmul__(self, other: Any) -> Any:
        return NotImplemented if isinstance(other, Expression) else self._product(other, transpose=False)

    def __rmatmul__(self, other: Any) -> np.ndarray:
        return self._product(other, transpose=True)

    def _product(self, other: Any, *, transpose: bool) -> np.ndarray:
        given = np.asarray(prepare(other.toarray() if is_sparse(other) else other, "the operand"))
        operand = given.T if transpose else given
        if operand.ndim == 0 or len(operand) != self.shape[not transpose]:
            shapes = (given.shape, self.shape) if transpose else (self.shape, given.shape)
            raise ValueError(f"cannot multiply shapes {shapes[0]} and {shapes[1]}")
        result = core.kernel_product(self._native, transpose, operand[:, None] if operand.ndim == 1 else operand)
        return result[:, 0] if operand.ndim == 1 else result.T if transpose else result

    def __mul__(self, other: Any) -> Any:
        """Lazy for a positive number, and an array otherwise."""
        if isinstance(other, numbers.Real) and float(other) > 0:
            return KernelMatrix(self.kernel * float(other), self._left, self._right)
        return NotImplemented if isinstance(other, Expression) else np.asarray(self) * np.asarray(other)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Any:
        return NotImplemented if isinstance(other, Expression) else self * (1 / other)

    def sum(self, axis: int | None = None) -> Any:
        """The sum of the entries, of each column (axis 0) or of each row (axis 1), from one product."""
        if axis not in (None, 0, 1, -1, -2):
            raise ValueError(f"axis is {axis!r}, but it must be None, 0 or 1")
        totals = np.ones(self.shape[0]) @ self if axis in (0, -2) else self @ np.ones(self.shape[1])
        return totals.sum() if axis is None else totals

    def mean(self, axis: int | None = None) -> Any:
        """The mean of the entries, of each column (axis 0) or of each row (axis 1), from one product."""
        return self.sum(axis) / (self.shape[0] * self.shape[1] if axis is None else self.shape[axis])

    def diagonal(self) -> np.ndarray:
        return core.kernel_diagonal(self._native)

    def __repr__(self) -> str:
        return f"<{self.shape[0]}×{self.shape[1]} matrix of {self.kernel}>"
