"""A lowered model's terms, in words."""

from collections.abc import Sequence
from typing import Any

from sartor.lowering import lower
from sartor.lowering.assumptions import assume_convexity
from sartor.lowering.convexity import why_not_convex
from sartor.lowering.lower import AT_MOST_ZERO, FUNCTION, PIECEWISE, QUADRATIC, ZERO, Lowered, Term
from sartor.model.algebra import written_parts
from sartor.model.constraints import Cone, Constraint, Objective
from sartor.model.expression import Expression, nodes_of
from sartor.model.program import NONE

_MOST_LINES = 12
_KINDS = {PIECEWISE: "piecewise linear-quadratic", QUADRATIC: "quadratic form"}


def _spellings(lowered: Lowered, objective: Objective, constraints: Sequence[Constraint]) -> dict[int, Any]:
    """By a node's id, the atom or the cone that the user wrote, and whose definition holds the node."""
    roots = [objective.expr, *(arg for constraint in constraints for arg in constraint.args)]
    written = {id(node): node for node in nodes_of(roots, written_parts)}

    def inside(node: Expression) -> list[Expression]:
        return [part for part in (*node.args, *lowered.expansions.get(id(node), ())) if id(part) not in written]

    owners = [(node, inside(node)) for node in written.values() if node.op == "atom"]
    cones = [(cone, lowered.expansions[id(cone)]) for cone in constraints if isinstance(cone, Cone)]
    return {id(node): owner for owner, parts in (*owners, *cones) for node in nodes_of(parts, inside)}


def _line(term: Term, spellings: dict[int, Any]) -> str:
    kind = term.call.name.replace("_", " ") if term.kind == FUNCTION and term.call else _KINDS[term.kind]
    notes = [kind] + ["with a linear term"] * (term.linear != NONE) + ["under a bound"] * (term.level != NONE)
    return f"  {spellings.get(id(term.source), term.source)}: {', '.join(notes)}"


def summarise(objective: Objective, constraints: Sequence[Constraint], data_reason: str | None) -> str:
    """`data_reason` says why the data makes the model non-convex, if it does."""
    if not data_reason:
        objective, constraints = assume_convexity(objective, constraints) or (objective, constraints)
    constraints = list({constraint.id: constraint for constraint in constraints}.values())
    lowered = lower(objective, constraints, bool(data_reason))
    spellings = _spellings(lowered, objective, constraints)
    functions = [term for term in lowered.terms if term.kind not in (AT_MOST_ZERO, ZERO)]
    lines = [f"  {source}: {note}" for source, note in lowered.notes[:_MOST_LINES]]
    lines += [_line(term, spellings) for term in functions[: _MOST_LINES - len(lines)]]
    if more := len(lowered.notes) + len(functions) - len(lines):
        lines.append(f"  and {more} more functions")
    if linear := len(lowered.terms) - len(functions):
        lines.append(f"  {linear} set{'s' * (linear > 1)} of bounds or linear constraints")
    reason = data_reason or why_not_convex(objective, constraints)
    verdict = [f"not proven convex, so an optimum may be only local: {reason}"] if reason else []
    return "\n".join([*verdict, "recognised as:", *(lines or ["  a linear objective"])])
