"""Makes a model convex by assuming facts about its data, which the core checks when the data is bound.

The assumptions are the sign of a weight that depends on parameters, such as `1 - ratio`, and the sign of a quadratic
form on the variables that no constraint fixes.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from sartor.model import algebra
from sartor.model.algebra import Spelling, spelt
from sartor.model.atoms import affine
from sartor.model.atoms.matrix import build_quadratic_form
from sartor.model.constraints import Constraint, Equality, Inequality, Objective
from sartor.model.expression import CONCAVE, CONSTANT, CONVEX, NONNEG, Expression, Node, nodes_of
from sartor.model.signs import compute_diagonal_sign, sign_of

_BINARY = {"add": algebra.add, "multiply": algebra.times, "divide": algebra.divide, "matmul": algebra.matrix_product}
_REARRANGEMENTS = frozenset({"transpose", "reshape", "broadcast", "sum", "gather"})
_LINEAR_ATOMS = frozenset({*affine.__all__, "index"})
# Their weights are arguments of the atom, so the products are found in the definition.
_WEIGHTED_ATOMS = frozenset({"scalene", "kron", "convolve", "outer"})


class _Variant(NamedTuple):
    """An expression that equals the original one where its assumptions hold."""

    node: Expression
    nonpositive_count: int = 0  # weights are usually nonnegative, so the variant with fewer exceptions is preferred
    has_array_weight: bool = False


type _Variants = dict[int, _Variant]  # by curvature, CONVEX or CONCAVE


def is_dcp(objective: Objective, constraints: Sequence[Constraint]) -> bool:
    return objective.is_dcp() and all(constraint.is_dcp() for constraint in constraints)


def assume_convexity(
    objective: Objective, constraints: Sequence[Constraint]
) -> tuple[Objective, Sequence[Constraint]] | None:
    """The model in a form that the composition rules prove convex, or None if no assumption achieves that."""
    if is_dcp(objective, constraints):
        return objective, constraints
    in_objective = _Rewriter(has_fixed_variables=any(map(_fixes_variable, constraints)))
    cost = in_objective.rewrite(objective.expr, CONVEX if objective.sense > 0 else CONCAVE)
    if cost is None:
        return None
    in_constraints, rewritten = _Rewriter(has_fixed_variables=False), []
    for constraint in constraints:
        if not constraint.is_dcp():
            if not isinstance(constraint, Inequality):
                return None
            lower = in_constraints.rewrite(constraint.args[0], CONVEX)
            upper = in_constraints.rewrite(constraint.args[1], CONCAVE)
            if lower is None or upper is None:
                return None
            constraint = Inequality(lower, upper)
        rewritten.append(constraint)
    return type(objective)(cost), rewritten


def _fixes_variable(constraint: Constraint) -> bool:
    if not isinstance(constraint, Equality):
        return False
    side, other = sorted(constraint.args, key=Expression.is_constant)
    return other.is_constant() and (side.data.args[0] if spelt(side, "index") else side).op == "variable"


def is_parametric_weight(node: Expression) -> bool:
    """Whether `node` is a constant whose sign depends on data that is given later."""
    if node.bends != CONSTANT or sign_of(node):
        return False
    return any(part.op in ("parameter", "symbol") for part in nodes_of([node]))


def _assume_nonnegative(weight: Expression) -> Expression:
    checked = algebra.rearranged("checked_nonneg", weight, weight.shape)
    checked.known_sign = NONNEG
    return checked


def _is_opened(node: Expression) -> bool:
    return node.op == "atom" and node.data.name in _WEIGHTED_ATOMS


def _get_nonaffine_parts(node: Expression) -> list[Expression]:
    parts = node.args if _is_opened(node) else algebra.written_parts(node)
    return list({id(part): part for part in parts if not part.is_affine()}.values())


def _replace_parts(node: Expression, replacements: dict[int, Expression]) -> Expression | None:
    """`node` on other arguments, with its curvature derived again. None for an operation that has no rule."""

    def replace(argument: Any) -> Any:
        return list(map(replace, argument)) if isinstance(argument, list) else replacements.get(id(argument), argument)

    if _is_opened(node):
        name, args, options = node.data
        return algebra.named(replace(node.args[0]), name, *args, **options)
    if node.op == "atom":
        return algebra.respelt(Spelling(node.data.name, tuple(map(replace, node.data.args)), node.data.options))
    args = tuple(map(replace, node.args))
    if node.op in _BINARY:
        return _BINARY[node.op](*args)
    return Node(node.op, args, node.shape, args[0].bends, node.data) if node.op in _REARRANGEMENTS else None


class _Rewriter:
    """Finds a convex and a concave variant of each node, from the leaves up."""

    def __init__(self, has_fixed_variables: bool) -> None:
        self.has_fixed_variables = has_fixed_variables
        self.variants: dict[int, _Variants] = {}

    def rewrite(self, root: Expression, curvature: int) -> Expression | None:
        stack = [] if root.bends & curvature else [root]
        while stack:
            if pending := [part for part in _get_nonaffine_parts(stack[-1]) if id(part) not in self.variants]:
                stack += pending
            elif id(node := stack.pop()) not in self.variants:
                self.variants[id(node)] = self._select_variants(node)
        variant = _Variant(root) if root.bends & curvature else self.variants[id(root)].get(curvature)
        return variant.node if variant else None

    def _select_variants(self, node: Expression) -> _Variants:
        candidates = [_Variant(node), *sorted(self._generate_candidates(node), key=lambda one: one.nonpositive_count)]
        return {
            curvature: candidate
            for candidate in reversed(candidates)
            for curvature in (CONVEX, CONCAVE)
            if candidate.node.bends & curvature
        }

    def _generate_candidates(self, node: Expression) -> Iterator[_Variant]:
        if self.has_fixed_variables and node.bends in (CONVEX, CONCAVE) and (call := spelt(node, "quad_form")):
            vector, matrix = call.args
            if vector.is_affine() and matrix.op == "constant" and not compute_diagonal_sign(matrix):
                yield _Variant(build_quadratic_form(vector, matrix, is_negative=node.bends == CONVEX))
        parts = _get_nonaffine_parts(node)
        if not parts or not all(self.variants[id(part)] for part in parts):
            return
        is_nonlinear = node.op == "atom" and not _is_opened(node) and node.data.name not in _LINEAR_ATOMS
        for chosen in self._combine_variants(parts):
            has_array_weight = any(variant.has_array_weight for variant in chosen)
            # An array inside a nonlinear function is usually data of both signs, as in a curve fit.
            if is_nonlinear and has_array_weight:
                continue
            count = sum(variant.nonpositive_count for variant in chosen)
            replacements = {id(a): b.node for a, b in zip(parts, chosen, strict=True) if b.node is not a}
            if replacements and (rebuilt := _replace_parts(node, replacements)) is not None:
                yield _Variant(rebuilt, count, has_array_weight)
            weights = node.args if node.op in ("multiply", "matmul", "divide") else ()
            for weight in filter(is_parametric_weight, weights):
                for is_nonpositive in (False, True):
                    assumed = -_assume_nonnegative(-weight) if is_nonpositive else _assume_nonnegative(weight)
                    if (rebuilt := _replace_parts(node, replacements | {id(weight): assumed})) is not None:
                        yield _Variant(rebuilt, count + is_nonpositive, has_array_weight or not weight.is_scalar())

    def _combine_variants(self, parts: list[Expression]) -> list[Sequence[_Variant]]:
        """Only atoms of two arguments can increase in one and decrease in the other."""
        options = [self.variants[id(part)] for part in parts]
        if len(parts) <= 2:
            return list(product(*(option.values() for option in options)))
        return [
            [option[curvature] for option in options]
            for curvature in (CONVEX, CONCAVE)
            if all(curvature in option for option in options)
        ]
