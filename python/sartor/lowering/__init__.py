"""From an expression tree to the description that the core generates a solver for."""

from collections.abc import Sequence

from sartor.lowering.assumptions import assume_convexity
from sartor.lowering.lower import Lowered, Lowering
from sartor.lowering.nonconvex import NonconvexLowering
from sartor.model.constraints import Constraint, Objective

__all__ = ["Lowered", "lower"]


def lower(objective: Objective, constraints: Sequence[Constraint], indefinite: bool = False) -> Lowered:
    """`indefinite` says that the data makes the model non-convex, which the composition rules cannot see."""
    distinct = {constraint.id: constraint for constraint in constraints}
    model = objective, list(distinct.values())
    convex_model = None if indefinite else assume_convexity(*model)
    lowering = Lowering() if convex_model else NonconvexLowering()
    lowered = lowering.run(*(convex_model or model))
    if lowering.program.symbols:
        lowering.program.check_named_sizes([objective.expr, *(constraint.expr for constraint in constraints)])
        lowered.description = lowered.description._replace(
            symbols=list(lowering.program.symbols), program=list(lowering.program.instructions)
        )
    if len(distinct) < len(constraints):
        terms_by_id = dict(zip(distinct, lowered.terms_of, strict=True))
        lowered.terms_of = [terms_by_id[constraint.id] for constraint in constraints]
    return lowered
