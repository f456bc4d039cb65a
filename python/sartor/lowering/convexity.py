"""Says why the composition rules do not prove a model convex, and in which variables they do."""

from collections.abc import Sequence
from functools import reduce
from operator import and_

from sartor.model.algebra import written_parts
from sartor.model.constraints import Cone, Constraint, Objective
from sartor.model.expression import AFFINE, CONSTANT, CONVEX, Expression
from sartor.model.signs import flipped


def why_not_convex(objective: Objective, constraints: Sequence[Constraint]) -> str | None:
    if not objective.is_dcp():
        wanted = "convex" if objective.sense > 0 else "concave"
        return f"the objective would have to be {wanted}, but {_reason(objective.expr)}"
    for constraint in constraints:
        if not constraint.is_dcp():
            reason = "its arguments are not affine" if isinstance(constraint, Cone) else _reason(constraint.expr)
            return f"in the constraint {constraint}, {reason}"
    return None


def _reason(node: Expression) -> str:
    if node.bends:
        return f"{node} is {node.curvature.lower()}"
    while True:
        parts = written_parts(node)
        culprit = next((part for part in parts if not part.bends), None)
        if culprit is None:
            break
        node = culprit
    described = " and ".join(f"{part.curvature.lower()} of {part.sign.lower()} sign" for part in parts[:3])
    return f"no rule gives the curvature of {node}, whose parts are {described}"


def is_convex_in(root: Expression, variable: Expression) -> bool:
    """Whether an expression is convex in one variable while the others are held."""
    known: dict[int, int] = {}
    stack = [root]
    while stack:
        node = stack[-1]
        if unknown := [arg for arg in node.args if id(arg) not in known]:
            stack += unknown
        else:
            parts = [known[id(arg)] for arg in node.args]
            known[id(stack.pop())] = AFFINE if node is variable else _partial_bends(node, parts) | node.bends
    return bool(known[id(root)] & CONVEX)


def _partial_bends(node: Expression, parts: list[int]) -> int:
    together = reduce(and_, parts, CONSTANT)
    if together == CONSTANT:
        return CONSTANT
    if node.op in ("multiply", "matmul", "divide"):
        if parts[1] != CONSTANT and (parts[0] != CONSTANT or node.op == "divide"):
            return 0
        factor = node.args[parts[1] == CONSTANT]
        return together if together == AFFINE or factor.is_nonneg() else flipped(together) * factor.is_nonpos()
    if node.op in ("apply", "huber", "maximum"):
        return CONVEX if together == AFFINE and (node.op != "apply" or node.data.name != "formula") else 0
    return 0 if node.op in ("implicit", "inverse_root") else together
