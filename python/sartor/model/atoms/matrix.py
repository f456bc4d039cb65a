"""Quadratic forms, and atoms of eigenvalues and singular values."""

import math
from typing import Any

from sartor.model import algebra, atoms, constraints, empty
from sartor.model.algebra import ALL, BY_SIGN, NEITHER, Call, applied, convex_bends, implicit, named, rearranged, spelt
from sartor.model.atoms import axes
from sartor.model.atoms.reductions import checked_count
from sartor.model.data import get_diagonal_entries
from sartor.model.expression import CONSTANT, NONNEG, NONPOS, Expression
from sartor.model.leaves import Constant, Leaf, Variable
from sartor.model.signs import compute_diagonal_sign
from sartor.model.sizes import is_named, may_equal, require_square

__all__ = [
    "lambda_max", "lambda_min", "lambda_sum_largest", "lambda_sum_smallest", "log_det", "matrix_frac", "normNuc",
    "psd_wrap", "quad_form", "sigma_max", "tr_inv",
]  # fmt: skip


def _square(x: Any, name: str) -> Expression:
    a = Constant(x)
    return require_square(atoms.reshape(a, (1, 1)) if a.ndim < 2 and a.is_scalar() else a, name)


def triangle(a: Expression) -> Expression:
    """The symmetric part of a square matrix, as the vector that the core's functions of eigenvalues take."""
    return rearranged("triangle", a, (None,))  # nothing asks for its size


def psd_wrap(P: Any) -> Expression:
    """A matrix that is trusted to be symmetric and positive semidefinite, so that `quad_form` does not test it."""
    matrix = _square(P, "psd_wrap")
    return named(matrix, "psd_wrap", matrix)


def _is_negative(matrix: Expression) -> bool:
    """Whether a semidefinite matrix is negative, which its trace tells."""
    if matrix.op == "constant":
        entries = get_diagonal_entries(matrix.data)
        return entries is not None and entries.sum(dtype=float) < 0
    if matrix.parameters() or is_named(matrix.shape):
        return compute_diagonal_sign(matrix) == NONPOS
    return atoms.trace(matrix).value < 0


def quad_form(x: Any, P: Any, assume_PSD: bool = False) -> Expression:
    """x'P x: convex for a positive semidefinite constant P, concave for a negative one, and affine in P."""
    given, matrix = Constant(x), _square(P, "quad_form")
    a = algebra.reshaped(given, (given.size,))
    if (given.ndim == 2 and 1 not in given.shape) or not may_equal(a.size, matrix.shape[0]):
        raise ValueError(f"quad_form cannot take shapes {given.shape} and {matrix.shape}")
    if a.bends == CONSTANT or matrix.bends != CONSTANT:
        return named(algebra.matrix_product(a, algebra.matrix_product(matrix, a)), "quad_form", given, matrix)
    matrix = psd_wrap(matrix) if assume_PSD else matrix
    return build_quadratic_form(given, matrix, is_negative=not spelt(matrix, "psd_wrap") and _is_negative(matrix))


def build_quadratic_form(vector: Expression, matrix: Expression, *, is_negative: bool) -> Expression:
    """`quad_form` of a constant matrix, which the core checks to be semidefinite with the given sign."""
    a = algebra.reshaped(vector, (vector.size,))
    is_trusted = spelt(matrix, "psd_wrap") is not None
    form = matrix if is_trusted else rearranged("checked_psd", -matrix if is_negative else matrix, matrix.shape)

    def graph() -> tuple[Expression, list[Any]]:
        # The form is monotone in a non-affine argument, but its square root is not, so that gets a new variable.
        argument = a if a.is_affine() else Variable(a.shape)
        bounds = [] if a.is_affine() else [argument >= a if a.is_nonneg() else argument <= a]
        root = rearranged("square_root", form, form.shape)
        return axes.total(algebra.huber_of(algebra.matrix_product(root, argument), Constant(math.inf))), bounds

    formula = algebra.matrix_product(a, algebra.matrix_product(form, a))
    direction = BY_SIGN if not a.is_affine() and form.is_nonneg() else NEITHER
    result = implicit(formula, convex_bends((a, direction)), NONNEG, graph, ("quadratic", a, form))
    return named(
        -result if is_negative else result, "quad_form", vector, matrix, sign=NONPOS if is_negative else NONNEG
    )


def _symmetry(a: Expression) -> list[Any]:
    return [] if isinstance(a, Leaf) and a.is_symmetric() else [a == a.T]


def lambda_sum_largest(X: Any, k: float) -> Expression:
    """The sum of the k largest eigenvalues of a matrix, which is constrained to be symmetric. Convex."""
    a = _square(X, "lambda_sum_largest")
    k = checked_count(k)
    result = applied(Call("largest_eigenvalues", ALL, (k,)), triangle(a), NEITHER)
    return named(implicit(result, result.bends, 0, lambda: (result, _symmetry(a))), "lambda_sum_largest", a, k)


def lambda_sum_smallest(X: Any, k: float) -> Expression:
    """The sum of the k smallest eigenvalues. Concave."""
    a = _square(X, "lambda_sum_smallest")
    return named(-lambda_sum_largest(-a, k), "lambda_sum_smallest", a, k)


def lambda_max(X: Any) -> Expression:
    """The largest eigenvalue of a matrix, which is constrained to be symmetric. Convex."""
    a = _square(X, "lambda_max")
    empty.require_entries("lambda_max", a)
    return named(lambda_sum_largest(a, 1), "lambda_max", a)


def lambda_min(X: Any) -> Expression:
    """The smallest eigenvalue. Concave."""
    a = _square(X, "lambda_min")
    empty.require_entries("lambda_min", a)
    return named(-lambda_max(-a), "lambda_min", a)


def log_det(X: Any) -> Expression:
    """The logarithm of the determinant of a matrix whose symmetric part is positive definite. Concave."""
    a = _square(X, "log_det")
    return named(-applied(Call("negative_log_det", ALL), triangle(a), NEITHER), "log_det", a)


def _of_singular_values(X: Any, name: str, count: float) -> Expression:
    a = Constant(X)
    return named(applied(Call("largest_singular_values", ALL, (count,)), a, NEITHER, NONNEG), name, a)


def sigma_max(X: Any) -> Expression:
    """The largest singular value. Convex."""
    return _of_singular_values(X, "sigma_max", 1)


def normNuc(X: Any) -> Expression:
    """The sum of the singular values. Convex."""
    return _of_singular_values(X, "normNuc", math.inf)


def matrix_frac(X: Any, P: Any) -> Expression:
    """trace(X' inverse(P) X) for a positive definite P. Convex."""
    given, matrix = Constant(X), _square(P, "matrix_frac")
    a = given if given.ndim == 2 else algebra.reshaped(given, (given.size, 1))
    if not may_equal(a.shape[0], matrix.shape[0]):
        raise ValueError(f"matrix_frac cannot take shapes {given.shape} and {matrix.shape}")
    root = rearranged("inverse_root", matrix, matrix.shape)
    root.known_sign = 0
    whitened = algebra.matrix_product(root, a)
    formula = axes.total(algebra.huber_of(whitened, Constant(math.inf)))

    def graph() -> tuple[Expression, list[Any]]:
        bound = Variable((a.shape[1],) * 2, symmetric=True)
        return atoms.trace(bound), [constraints.PSD(atoms.bmat([[matrix, a], [a.T, bound]]))]

    bends = convex_bends((a, NEITHER), (matrix, NEITHER))
    return named(
        formula if matrix.is_constant() else implicit(formula, bends, NONNEG, graph), "matrix_frac", given, matrix
    )


def tr_inv(X: Any) -> Expression:
    """The trace of the inverse of a positive definite matrix. Convex."""
    a = _square(X, "tr_inv")
    return named(matrix_frac(atoms.diag(algebra.broadcast(Constant(1.0), a.shape[:1])), a), "tr_inv", a)
