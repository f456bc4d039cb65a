"""Lowers a model that is not proven convex. Its convex parts take the normal form, and the rest goes on a tape."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from sartor.lowering import sets
from sartor.lowering.assumptions import is_parametric_weight
from sartor.lowering.convexity import is_convex_in
from sartor.lowering.factors import Factor, squares_of_products
from sartor.lowering.lower import AT_MOST_ZERO, FUNCTION, PIECEWISE, ZERO, Lowered, Lowering, Term
from sartor.lowering.sampling import on_observed_entries
from sartor.lowering.summands import Summand, is_cornered, suits_convex_model, summands
from sartor.model import algebra, atoms
from sartor.model.algebra import ALL, ROWS, Call, spelt
from sartor.model.atoms import axes
from sartor.model.atoms.matrix import triangle
from sartor.model.constraints import PSD, Cone, Constraint, Equality, Inequality, Minimize, Objective
from sartor.model.expression import DCPError, Expression, Node, nodes_of
from sartor.model.leaves import Constant
from sartor.model.program import NONE, Emitter

_MOST_BLOCKS = 8


def _sum(parts: list[Expression]) -> Expression:
    return reduce(algebra.add, parts) if parts else Constant(0.0)


class NonconvexLowering(Lowering):
    def __init__(self) -> None:
        super().__init__()
        self.tape = Emitter(self.program, self._differentiable)
        self.convex_parts: list[Expression] = []
        self.smooth_parts: list[Summand] = []
        self.curved: list[Term] = []
        self.sets: list[tuple[int, ...]] = []
        self.notes: list[tuple[Any, str]] = []

    def run(self, objective: Objective, constraints: Sequence[Constraint]) -> Lowered:
        found = [sets.set_of(constraint) for constraint in constraints]
        counted = [one is not None and one.kind == sets.CARDINALITY for one in found]
        _refuse_counts([objective.expr, *(c.expr for c, own in zip(constraints, counted, strict=True) if not own)])
        self._split(objective.expr if objective.sense > 0 else -objective.expr)
        is_coupled = bool(self.curved)
        places = [self._place(*pair) for pair in zip(constraints, found, strict=True)]
        smooth, factors = self._smooth_part()
        blocks = self._blocks(factors, is_coupled or len(self.curved) > len(self.sets))

        kept = [constraint for constraint, place in zip(constraints, places, strict=True) if place is None]
        lowered = super().run(Minimize(_sum(self.convex_parts)), kept)
        convex_terms, first = iter(lowered.terms_of), len(lowered.terms)
        terms_of = [next(convex_terms) if place is None else [first + k for k in place] for place in places]
        curved = [term.spec() for term in self.curved]
        description = lowered.description._replace(
            sense=objective.sense, smooth=smooth, curved=curved, sets=self.sets, blocks=blocks
        )
        return replace(lowered, description=description, terms_of=terms_of, notes=self.notes)

    def _differentiable(self, node: Expression) -> int | Expression | None:
        if node.op == "variable":
            return self._variable(node)
        if (fraction := spelt(node, "matrix_frac")) and not fraction.args[1].is_constant():
            given, matrix = fraction.args
            inverse = Node("inverse", (matrix,), matrix.shape, 0)
            return axes.total(algebra.times(given, algebra.matrix_product(inverse, given)))
        return atoms.smooth.unrestricted(node)

    def _split(self, cost: Expression) -> None:
        for summand in map(on_observed_entries, summands(cost)):
            weight, node, written = summand
            if is_cornered(node) and is_parametric_weight(weight):
                # Each sign needs its own method, and one of the two weights is zero.
                for part in (atoms.pos(weight), -atoms.neg(weight)):
                    self._split(axes.total(algebra.times(part, node)))
            elif (total := summand.total()).is_convex() and suits_convex_model(node):
                self.convex_parts.append(total)
            elif is_cornered(node) and weight.is_nonneg():
                self._add_corner(weight, node)
                self.notes.append((written, "corners, of an argument that is not affine"))
            else:
                self.smooth_parts.append(summand)

    def _add_corner(self, weight: Expression, node: Expression) -> None:
        """A convex function with corners, of any argument."""
        if node.op == "apply":
            term = Term(FUNCTION, self.tape(node.args[0]), call=node.data)
        elif len(node.args) == 2:
            # max(a, b) = b + pos(a - b)
            lead, base = sorted(node.args, key=Expression.is_constant)
            self._split(axes.total(algebra.times(weight, algebra.broadcast(base, node.shape))))
            term = Term(PIECEWISE, self.tape(lead - base))
        else:
            sides = atoms.hstack(atoms.reshape(algebra.broadcast(arg, node.shape), (-1, 1)) for arg in node.args)
            term = Term(FUNCTION, self.tape(sides), call=Call("sum_largest", ROWS, (1, 0)))
        term.value = self.tape(algebra.broadcast(weight, node.shape) if weight.shape else weight)
        self.curved.append(term)

    def _place(self, constraint: Constraint, found: sets.Set | None) -> list[int] | None:
        """The curved terms that a constraint becomes, or None if it belongs to the convex part."""
        if found is None and constraint.is_dcp():
            if not isinstance(constraint, Inequality) or constraint.expr.is_affine():
                return None
            if suits_convex_model(constraint.expr):
                return None
        if isinstance(constraint, Cone):
            raise DCPError(f"the arguments of the cone {constraint} must be affine: write it as an inequality")
        self.notes.append((constraint, sets.NAMES[found.kind] if found else "nonlinear constraint"))
        is_count = found is not None and found.kind == sets.CARDINALITY
        if found:
            variable, term = self.tape(found.variable), NONE if is_count else len(self.curved)
            if is_count and any(other[:2] == (sets.CARDINALITY, variable) for other in self.sets):
                raise DCPError(f"{found.variable} has two limits on its cardinality, and a variable can have only one")
            self.sets.append((found.kind, variable, found.axis, self.tape(found.size), term))
        if is_count:
            return []
        if isinstance(constraint, PSD):
            self.curved.append(Term(FUNCTION, self.tape(triangle(constraint.expr)), call=Call("semidefinite", ALL)))
        else:
            kind = ZERO if isinstance(constraint, Equality) else AT_MOST_ZERO
            self.curved.append(Term(kind, self.tape(constraint.expr)))
        return [len(self.curved) - 1]

    def _smooth_part(self) -> tuple[int, list[Factor]]:
        totals, factors = [], []
        for summand in self.smooth_parts:
            weight, node, written = summand
            squares = None if weight.shape else squares_of_products(node)
            self.notes.append((written, "least squares in a thin product" if squares else "differentiated on a tape"))
            totals.append(algebra.times(weight, squares.build_sum(node)) if squares else summand.total())
            if squares and weight.is_nonneg():
                others = {id(v) for other in self.smooth_parts if other is not summand for v in other.node.variables()}
                factors += [factor for factor in squares.factors(weight) if id(factor.variable) not in others]
        return self.tape(_sum(totals)), [factor for factor in factors if not factor.variable.is_symmetric()]  # type: ignore[attr-defined]

    def _blocks(self, factors: list[Factor], is_coupled: bool) -> list[tuple[int, ...]]:
        """The variables to alternate over: factors, those in sets, and all if the model is convex in each."""
        blocks = {variable: (NONE, NONE, 0) for _, variable, *_ in self.sets}
        variables = [variable for variable, _ in self.variables.values()]
        if not is_coupled and 2 <= len(variables) <= _MOST_BLOCKS:
            cost = _sum([summand.total() for summand in self.smooth_parts])
            if all(is_convex_in(cost, variable) for variable in variables):
                blocks |= {self.tape(variable): (NONE, NONE, 0) for variable in variables}
                self.notes.append((", ".join(map(str, variables)), "convex in each while the others are held"))
        for variable, gram, pull, transposed in factors:
            blocks.pop(self.tape(variable), None)
            blocks[self.tape(variable)] = self.tape(gram), self.tape(pull), int(transposed)
        return [(variable, *rest) for variable, rest in blocks.items()]


def _refuse_counts(roots: list[Expression]) -> None:
    for node in nodes_of(roots):
        if spelt(node, "cardinality") and not node.is_constant():
            raise DCPError(f"{node} can only be used as cardinality(x) <= k, with a variable x that is not symmetric")
