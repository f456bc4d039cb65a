"""Least squares in a sum of matrix products, such as ‖X - U V‖², without forming any matrix of the size of X."""

import math
from functools import reduce
from typing import NamedTuple

from sartor.model import algebra
from sartor.model.algebra import matrix_product, times, unnamed
from sartor.model.atoms import axes
from sartor.model.expression import CONSTANT, Expression, Node
from sartor.model.formula import Formula, of_unknown_curvature
from sartor.model.leaves import Constant

_MOST_PRODUCTS = 6
# The expanded terms cancel in an exact fit, where their rounding could leave a sum of squares below zero.
_NOT_BELOW_ZERO = Formula.traced(lambda z: (z.step("select", z.step("less", z, 0.0), 0.0, z), 1.0, 0.0)).call()


def _flip(a: Expression) -> Expression:
    return a.args[0] if a.op == "transpose" else a.T


def _inner(a: Expression, b: Expression) -> Expression:
    return axes.total(times(a, b))


class Product(NamedTuple):
    sign: float
    left: Expression
    right: Expression


class Factor(NamedTuple):
    """The squares are tr(M gram M') / 2 - tr(M' pull) and a constant, where M is a variable or its transpose."""

    variable: Expression
    gram: Expression
    pull: Expression
    transposed: bool


class Squares(NamedTuple):
    """‖data + Σ sign left @ right‖²"""

    data: Expression | None
    products: list[Product]

    def expanded(self) -> Expression:
        parts = [] if self.data is None else [Expression("squared_norm", (self.data,), (), CONSTANT)]
        for k, (sign, left, right) in enumerate(self.products):
            if self.data is not None:
                parts.append(times(2 * sign, _inner(left, matrix_product(self.data, _flip(right)))))
            for j, other in enumerate(self.products[: k + 1]):
                overlap = _inner(matrix_product(_flip(left), other.left), matrix_product(right, _flip(other.right)))
                parts.append(times(sign * other.sign * (1 if j == k else 2), overlap))
        return of_unknown_curvature(_NOT_BELOW_ZERO, reduce(algebra.add, parts))

    def build_sum(self, squares: Expression) -> Expression:
        """The sum of `squares`, which the core evaluates in expanded form unless the data has a large offset."""
        if self.data is None:
            return self.expanded()
        return Node("expanded_square", (self.expanded(), axes.total(squares), self.data), (), 0)

    def factors(self, weight: Expression) -> list[Factor]:
        """The left ones come last, since the value shares their product with the data."""
        products = [Product(sign, _flip(right), _flip(left)) for sign, left, right in self.products]
        mirrored = Squares(None if self.data is None else _flip(self.data), products)
        return [factor for side in (mirrored, self) for factor in side._left_factors(weight)]

    def _left_factors(self, weight: Expression) -> list[Factor]:
        found = []
        for own in self.products:
            variable = own.left.args[0] if own.left.op == "transpose" else own.left
            others = [other for other in self.products if other is not own]
            elsewhere = [own.right, *(side for other in others for side in other[1:])]
            if variable.op != "variable" or any(v is variable for side in elsewhere for v in side.variables()):
                continue
            across = _flip(own.right)
            parts = [] if self.data is None else [matrix_product(self.data, across)]
            parts += [times(sign, matrix_product(left, matrix_product(right, across))) for sign, left, right in others]
            if parts:
                gram = times(times(2 * own.sign**2, weight), matrix_product(own.right, across))
                pull = times(times(-2 * own.sign, weight), reduce(algebra.add, parts))
                found.append(Factor(variable, gram, pull, variable is not own.left))
        return found


def _as_product(sign: float, node: Expression, rows: object, columns: object) -> Product | None:
    if node.ndim == 2 and node.shape != (rows, columns) and node.shape[1] == 1:
        return Product(sign, node, algebra.broadcast(Constant(1.0), (1, columns)))
    if node.ndim < 2 or (node.shape != (rows, columns) and node.shape[0] == 1):
        return Product(sign, algebra.broadcast(Constant(1.0), (rows, 1)), algebra.broadcast(node, (1, columns)))
    shapes = [arg.shape for arg in node.args]
    if node.op == "matmul" or (node.op == "multiply" and shapes == [(rows, 1), (1, columns)]):
        return Product(sign, *node.args)
    return None


def squares_of_products(node: Expression) -> Squares | None:
    """If the node is the square of a constant matrix plus thin products, and in one of them both sides vary."""
    if node.op != "huber" or node.ndim != 2 or node.args[1].op != "number" or node.args[1].data != math.inf:
        return None
    data: list[tuple[float, Expression]] = []
    products: list[Product] = []
    stack = [(1.0, node.args[0])]
    while stack and len(stack) + len(products) + len(data) <= _MOST_PRODUCTS:
        sign, given = stack.pop()
        part = unnamed(given)
        if part.op == "add":
            stack += [(sign, arg) for arg in part.args]
        elif part.op == "multiply" and part.args[0].op == "number":
            stack.append((sign * part.args[0].data, part.args[1]))
        elif product := _as_product(sign, part, *node.shape):
            products.append(product)
        elif part.is_constant():
            data.append((sign, part))
        else:
            return None
    bilinear = any(not (left.is_constant() or right.is_constant()) for _, left, right in products)
    depths = [depth for product in products if isinstance(depth := product.left.shape[1], int)]
    is_thick = any(isinstance(size, int) and size < depth for size in node.shape for depth in depths)
    if stack or not bilinear or is_thick or len(data) > 1 or (data and abs(data[0][0]) != 1):
        return None
    sign, matrix = data[0] if data else (1.0, None)
    return Squares(matrix, [product._replace(sign=sign * product.sign) for product in products])
