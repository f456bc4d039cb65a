"""Affine atoms."""

import builtins
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from sartor.model import algebra, atoms, empty, program
from sartor.model.algebra import named
from sartor.model.atoms import axes
from sartor.model.expression import CONCAVE, CONSTANT, CONVEX, Expression
from sartor.model.indexing import gathered, places_in
from sartor.model.leaves import Constant, Variable
from sartor.model.signs import sign_of
from sartor.model.sizes import Size, as_shape, broadcast_shape, may_equal, require_square

__all__ = [
    "bmat", "broadcast_to", "concatenate", "conv", "convolve", "cumsum", "diag", "diff", "hstack", "kron", "matmul",
    "mean", "multiply", "outer", "partial_trace", "partial_transpose", "reshape", "scalar_product", "squeeze", "stack",
    "sum", "swapaxes", "trace", "transpose", "upper_tri", "vdot", "vec", "vec_to_upper_tri", "vstack",
]  # fmt: skip


def multiply(x: Any, y: Any) -> Expression:
    """The elementwise product, with broadcasting."""
    a, b = Constant(x), Constant(y)
    if a.bends != CONSTANT != b.bends and program.are_equal(a, b):
        return atoms.square(a)
    return algebra.times(a, b)


def matmul(x: Any, y: Any) -> Expression:
    """The matrix product `x @ y`. Both `x @ x` and `x @ P @ x` are recognised as quadratic."""
    a, b = Constant(x), Constant(y)
    if a.bends != CONSTANT != b.bends and a.ndim == b.ndim == 1:
        if program.are_equal(a, b):
            return atoms.sum_squares(a)
        for product, vector in ((a, b), (b, a)):
            for matrix, other in (product.args, product.args[::-1]) if product.op == "matmul" else ():
                if matrix.bends == CONSTANT and program.are_equal(other, vector):
                    return atoms.quad_form(vector, matrix)
    return algebra.matrix_product(a, b)


def sum(x: Any, axis: Any = None, keepdims: bool = False) -> Expression:
    """The sum of the entries, or the elementwise sum of a list of expressions or arrays."""
    x = list(x) if isinstance(x, Iterator) else x
    if isinstance(x, list | tuple) and axis is None and any(isinstance(term, Expression) for term in x):
        return Constant(builtins.sum(x))
    if isinstance(x, list) and axis is None and any(getattr(term, "ndim", 0) for term in x):
        return Constant(builtins.sum(map(Constant, x)))
    a = Constant(x)
    return named(axes.total(a, axis, keepdims), "sum", a, axis=axis, keepdims=keepdims)


def mean(x: Any, axis: Any = None, keepdims: bool = False) -> Expression:
    """The mean of the entries."""
    a = Constant(x)
    empty.require_entries("mean", a, axis)
    return named(axes.total(a, axis, keepdims) / axes.count_along(a, axis), "mean", a, axis=axis, keepdims=keepdims)


def transpose(x: Any, axes: Sequence[int] | None = None) -> Expression:
    """The transpose, `x.T`, or `x` with its axes in the order given."""
    a = Constant(x)
    order = None if axes is None else [axis + a.ndim * (axis < 0) for axis in axes]
    if order is not None and sorted(order) != list(range(a.ndim)):
        raise ValueError(f"{axes} is not an order of the axes of shape {a.shape}")
    return a if order == [0, 1] else a.T


def swapaxes(x: Any, axis1: int, axis2: int) -> Expression:
    """`x` with two axes exchanged."""
    a = Constant(x)
    return a if axes.checked_axis(a, axis1) == axes.checked_axis(a, axis2) else a.T


def squeeze(x: Any, axis: int | None = None) -> Expression:
    """`x` without its axes of size 1, or without that one."""
    a = Constant(x)
    if axes.count_along(a, axis) != 1 and axis is not None:
        raise ValueError(f"axis {axis} of shape {a.shape} does not have size 1")
    along = axes.checked_axis(a, axis)
    return reshape(a, [size for k, size in enumerate(a.shape) if size != 1 or along not in (None, k)])


def reshape(x: Any, shape: Any, order: str | None = "F") -> Expression:
    """The same entries in another shape, read down the columns unless `order="C"`. One size may be -1."""
    a = Constant(x)
    sizes = list(shape) if isinstance(shape, tuple | list) else [shape]
    if order not in ("F", "C", None):
        raise ValueError(f"order is {order!r}, but it must be 'F' or 'C'")
    if -1 in sizes:
        other = builtins.sum(size for size in sizes if size != -1) or 1
        if isinstance(a.size, Size) and other != 1:
            raise ValueError(f"cannot infer a size of -1 from the shape {a.shape}")
        sizes[sizes.index(-1)] = a.size if other == 1 else a.size // other
    target = as_shape(sizes)
    result = algebra.reshaped(a.T, target[::-1]).T if order == "C" else algebra.reshaped(a, target)
    if not may_equal(result.size, a.size):
        raise ValueError(f"cannot reshape {a.shape} to {shape}")
    return named(result, "reshape", a, target, order=order or "F")


def vec(x: Any, order: str | None = "F") -> Expression:
    """The entries as a vector, column after column."""
    return reshape(x, -1, order)


def broadcast_to(x: Any, shape: Any) -> Expression:
    """`x` repeated to fill a shape."""
    a, target = Constant(x), as_shape(shape)
    if broadcast_shape(a.shape, target) != target:
        raise ValueError(f"cannot broadcast {a.shape} to {target}")
    return named(algebra.broadcast(a, target), "broadcast_to", a, target)


def hstack(parts: Iterable[Any]) -> Expression:
    """Scalars and vectors end to end, or matrices side by side."""
    given = [Constant(part) for part in parts]
    blocks = [part if part.shape else algebra.reshaped(part, (1,)) for part in given]
    return named(algebra.joined(blocks, int(bool(blocks) and blocks[0].ndim == 2)), "hstack", given)


def vstack(parts: Iterable[Any]) -> Expression:
    """Rows and matrices, one above another."""
    given = [Constant(part) for part in parts]
    blocks = [part if part.ndim == 2 else algebra.reshaped(part, (1, part.size)) for part in given]
    return named(algebra.joined(blocks, 0), "vstack", given)


def concatenate(parts: Iterable[Any], axis: int | None = 0) -> Expression:
    """Expressions joined along an axis, as in NumPy."""
    given = [Constant(part) for part in parts]
    if axis is None:
        return hstack(vec(part, "C") for part in given)
    return vstack(given) if given and axes.checked_axis(given[0], axis) == 0 else hstack(given)


def stack(parts: Iterable[Any], axis: int = 0) -> Expression:
    """Scalars or vectors of one shape, joined along a new axis."""
    given = [Constant(part) for part in parts]
    if any(part.ndim != given[0].ndim or part.ndim > 1 for part in given):
        raise ValueError("stack needs scalars alone or vectors alone, since at most two dimensions are supported")
    rows = vstack(given) if given and given[0].shape else hstack(given)
    return rows.T if axes.checked_axis(rows, axis) == 1 else rows


def bmat(blocks: Iterable[Iterable[Any]]) -> Expression:
    """A matrix from rows of blocks."""
    return vstack(hstack(row) for row in blocks)


def diag(x: Any, k: int = 0) -> Expression:
    """A matrix with a vector on its k-th diagonal, or the k-th diagonal of a square matrix."""
    if not isinstance(k, int | np.integer):
        raise ValueError(f"k is {k}, but it must be an integer")
    a, skip = Constant(x), abs(k)
    if a.ndim == 2 and 1 not in a.shape:
        require_square(a, "diag")
        block = a if k == 0 else a[:-k, k:] if k > 0 else a[skip:, :k]
        return named(algebra.rearranged("diagonal", block, block.shape[:1]), "diag", a, k)
    vector = vec(a) if k == 0 else hstack([vec(a), np.zeros(skip)])
    matrix = algebra.rearranged("diagonal_matrix", vector, vector.shape * 2)
    if k:
        matrix = matrix[:, np.roll(places_in(vector), skip)]
    return named(matrix if k >= 0 else matrix.T, "diag", a, k)


def trace(x: Any) -> Expression:
    """The sum of a square matrix's diagonal."""
    a = require_square(Constant(x), "trace")
    if a.op == "matmul":  # forming the product would cost its order times more
        return named(axes.total(algebra.times(a.args[0].T, a.args[1])), "trace", a)
    return named(axes.total(algebra.rearranged("diagonal", a, a.shape[:1])), "trace", a)


def upper_tri(x: Any) -> Expression:
    """The entries above a square matrix's diagonal, row after row, as a column."""
    a = require_square(Constant(x), "upper_tri")
    places = places_in(a)
    return named(gathered(a, places[np.triu_indices(len(places), 1)][:, None]), "upper_tri", a)


def vec_to_upper_tri(x: Any, strict: bool = False) -> Expression:
    """A square matrix with a vector in its upper triangle, row after row; `strict` leaves the diagonal zero."""
    a = Constant(x)
    count = places_in(a).size
    order = math.isqrt(2 * count)
    if a.is_matrix() or order * (order + 1) != 2 * count:
        raise ValueError(f"the entries of shape {a.shape} do not fill a triangle")
    places = np.full((order + strict,) * 2, count)
    places[np.triu_indices(order + strict, int(strict))] = np.arange(count)
    return named(gathered(hstack([vec(a), 0.0]), places), "vec_to_upper_tri", a, strict=strict)


def _factor_places(a: Expression, dims: Sequence[int], axis: int, name: str) -> np.ndarray:
    """The places of a matrix on a product of spaces, with a row axis and a column axis for each space."""
    places = places_in(require_square(a, name))
    if math.prod(dims) != len(places) or axis not in range(len(dims)):
        raise ValueError(f"{name} needs sizes whose product is {len(places)} and one of their axes, not {dims}, {axis}")
    return places.reshape(*dims, *dims)


def partial_trace(x: Any, dims: Sequence[int], axis: int = 0) -> Expression:
    """The trace over one factor of a matrix on a product of spaces of sizes `dims`."""
    a = Constant(x)
    places = _factor_places(a, dims, axis, "partial_trace").diagonal(0, axis, axis + len(dims))
    order = a.shape[0] // dims[axis]
    result = reshape(axes.total(gathered(a, places.reshape(-1, dims[axis])), 1), (order, order), "C")
    return named(result, "partial_trace", a, tuple(dims), axis)


def partial_transpose(x: Any, dims: Sequence[int], axis: int = 0) -> Expression:
    """The transpose of one factor of a matrix on a product of spaces of sizes `dims`."""
    a = Constant(x)
    places = _factor_places(a, dims, axis, "partial_transpose").swapaxes(axis, axis + len(dims))
    return named(gathered(a, places.reshape(a.shape)), "partial_transpose", a, tuple(dims), axis)


def diff(x: Any, k: int = 1, axis: int = 0) -> Expression:
    """Differences of order k along an axis."""
    a = result = Constant(x)
    size = axes.count_along(a, axis)
    if k < 0 or (isinstance(size, int) and k >= size):
        raise ValueError(f"k is {k}, but it must be at least 0 and less than the size {size}")
    lead = (slice(None),) * (axes.checked_axis(a, axis) or 0)
    for _ in range(k):
        result = result[(*lead, slice(1, None))] - result[(*lead, slice(None, -1))]
    return named(result, "diff", a, k, axis=axis)


def cumsum(x: Any, axis: int | None = 0) -> Expression:
    """Running sums along an axis."""
    a = Constant(x)
    if axis is None or not a.shape:
        a, axis = vec(a, "C"), 0
    along = axes.checked_axis(a, axis)
    down = a.T if along == 1 else a

    def graph() -> tuple[Expression, list[Any]]:
        # Written out, the sums would be a dense triangular matrix.
        sums = Variable(down.shape)
        steps = sums if down.shape[0] == 1 else concatenate([sums[:1], sums[1:] - sums[:-1]])
        return sums, [{CONVEX: steps >= down, CONCAVE: steps <= down}.get(down.bends, steps == down)]

    result = algebra.implicit(algebra.rearranged("cumsum", down, down.shape), a.bends, sign_of(a), graph)
    return named(result.T if along == 1 else result, "cumsum", a, axis=axis)


def kron(x: Any, y: Any) -> Expression:
    """The Kronecker product of two matrices, one of them constant."""
    a, b = Constant(x), Constant(y)
    if a.ndim != 2 or b.ndim != 2:
        raise ValueError(f"kron needs two matrices, not shapes {a.shape} and {b.shape}")
    left, right = np.kron(places_in(a), np.ones(b.shape, int)), np.tile(places_in(b), a.shape)
    return named(algebra.times(gathered(a, left), gathered(b, right)), "kron", a, b)


def convolve(kernel: Any, x: Any) -> Expression:
    """The full convolution of a constant vector with a vector."""
    c, a = Constant(kernel), Constant(x)
    if c.ndim > 1 or a.ndim > 1:
        raise ValueError(f"convolve needs vectors, not shapes {c.shape} and {a.shape}")
    for vector in (c, a):
        empty.require_entries("convolve", vector)
    short, long = sorted((vec(c), vec(a)), key=lambda vector: places_in(vector).size)
    shifts = np.arange(short.size + long.size - 1)[:, None] - np.arange(short.size)
    shifted = gathered(hstack([long, 0.0]), np.where((shifts >= 0) & (shifts < long.size), shifts, long.size))
    return named(algebra.matrix_product(shifted, short), "convolve", c, a)


def outer(x: Any, y: Any) -> Expression:
    """The outer product of two vectors, one of them constant."""
    a, b = Constant(x), Constant(y)
    if a.is_matrix() or b.is_matrix():
        raise ValueError(f"outer needs vectors, not shapes {a.shape} and {b.shape}")
    return named(algebra.times(reshape(a, (-1, 1)), reshape(b, (1, -1))), "outer", a, b)


def vdot(x: Any, y: Any) -> Expression:
    """The sum of the elementwise product."""
    return vec(x) @ vec(y)


conv, scalar_product = convolve, vdot
