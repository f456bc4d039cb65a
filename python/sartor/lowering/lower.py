"""Lowers a convex model to the normal form: a linear objective over variables and terms, each a function of an affine
argument.

A function in the objective becomes a term, and a placeholder takes its place. A function inside another, or beside
another in a constraint, becomes a new variable that bounds it from above.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sartor.lowering import fusing
from sartor.lowering.spreading import SPREADING, is_costly_to_spread
from sartor.model import algebra
from sartor.model.algebra import ALL, Call, unnamed
from sartor.model.atoms.matrix import triangle
from sartor.model.constraints import PSD, Cone, Constraint, Equality, Inequality, Objective, implied_by
from sartor.model.expression import AFFINE, CONSTANT, Expression, Node
from sartor.model.identifiers import new_id
from sartor.model.leaves import Variable
from sartor.model.program import NONE, Description, Emitter, Program

FUNCTION, PIECEWISE, AT_MOST_ZERO, ZERO, QUADRATIC = range(5)
_FUNCTIONS = frozenset({"maximum", "huber", "apply"})


@dataclass(slots=True)
class Term:
    """The core's TermSpec, and the node that it came from."""

    kind: int
    argument: int
    form: int = NONE
    value: int = NONE
    linear: int = NONE
    level: int = NONE
    call: Call | None = None
    source: Expression | Constraint | None = None

    def spec(self) -> tuple[Any, ...]:
        return self.kind, self.argument, self.form, self.value, self.linear, self.level, self.call


@dataclass(slots=True)
class Lowered:
    description: Description
    sources: list[Expression]  # the leaf behind each input
    variables: list[Variable]
    terms: list[Term]
    terms_of: list[list[int]]  # for each constraint, those whose multipliers make its own
    expansions: dict[int, list[Expression]]  # by a node's id, what the lowering wrote in its place
    notes: Sequence[tuple[Any, str]] = ()  # on the parts that are outside the normal form
    duplicate_variables: Sequence[Variable] = ()  # unpickled copies, which have the id of one of `variables`


class Lowering:
    def __init__(self) -> None:
        self.program = Program()
        self.affine = Emitter(self.program, self._bound_functions)
        self.terms: list[Term] = []
        self.pending: deque[tuple[Constraint, list[int]]] = deque()
        self.variables: dict[int, tuple[Variable, int]] = {}
        self.duplicate_variables: list[Variable] = []
        self.stand_ins: dict[int, tuple[Expression, Expression]] = {}
        self.copies: dict[int, tuple[Expression, Expression]] = {}
        self.expansions: dict[int, list[Expression]] = {}
        self.first_id = new_id()  # variables made from now on are not the user's
        self.is_relaxed = False  # whether a new variable stands for a part of the model

    def run(self, objective: Objective, constraints: Sequence[Constraint]) -> Lowered:
        cost = objective.expr if objective.sense > 0 else -objective.expr
        linear = self._lower_objective(cost)
        exact = NONE
        if self.is_relaxed:
            exact = Emitter(self.program, lambda node: self.affine(node) if node.op == "variable" else None)(cost)
        terms_of: list[list[int]] = [[] for _ in constraints]
        self.pending.extendleft(reversed(list(zip(constraints, terms_of, strict=True))))
        while self.pending:
            self._lower_constraint(*self.pending.popleft())
        last_id = new_id()
        shown = [pair for key, pair in self.variables.items() if not self.first_id < key <= last_id]
        specs, outputs = [term.spec() for term in self.terms], [instruction for _, instruction in shown]
        description = self.program.describe(linear, specs, exact, outputs, objective.sense)
        variables = [variable for variable, _ in shown]
        return Lowered(
            description,
            self.program.sources,
            variables,
            self.terms,
            terms_of,
            self.expansions,
            duplicate_variables=self.duplicate_variables,
        )

    def _require(self, *constraints: Constraint) -> None:
        self.pending.extend((constraint, []) for constraint in constraints)

    def _variable(self, variable: Any) -> int:
        if variable.id not in self.variables:
            instruction = self.program.unknown("variable", variable.shape, variable.is_symmetric())
            self.variables[variable.id] = variable, instruction
            if variable.attributes:
                self._require(*implied_by(variable))
        elif self.variables[variable.id][0] is not variable:
            self.duplicate_variables.append(variable)
        return self.variables[variable.id][1]

    def _stand_in(self, node: Expression) -> Expression:
        """What takes the place of an implicit atom, or a new variable above a function."""
        if id(node) not in self.stand_ins:
            if node.op == "implicit":
                other, constraints = node.data[0]()
                self.expansions[id(node)] = [other, *(constraint.expr for constraint in constraints)]
            else:
                other = Variable(node.shape)
                constraints = [_Definition(node, other)]
            self.is_relaxed |= bool(constraints) or not node.is_affine()
            self.stand_ins[id(node)] = node, other
            self._require(*constraints)
        return self.stand_ins[id(node)][1]

    def _bound_functions(self, node: Expression) -> int | Expression | None:
        if node.op == "variable":
            return self._variable(node)
        if node.op in _FUNCTIONS or node.op == "implicit" or _is_summed_function(node):
            return self._stand_in(node)
        return self._with_cheap_operands(node)

    def _with_cheap_operands(self, node: Expression) -> Expression | None:
        if node.op not in SPREADING or not node.shape or not any(is_costly_to_spread(arg, node) for arg in node.args):
            return None
        args = tuple(self._copy(arg) if is_costly_to_spread(arg, node) else arg for arg in node.args)
        return Node(node.op, args, node.shape, node.bends, node.data)

    def _copy(self, node: Expression) -> Expression:
        """A new variable that equals an affine expression."""
        if id(node) not in self.copies:
            self.copies[id(node)] = node, Variable(node.shape)
            self._require(self.copies[id(node)][1] == node)
            self.is_relaxed = True
        return self.copies[id(node)][1]

    def _functions_in(self, root: Expression, with_quadratics: bool) -> list[Expression]:
        """The functions of which an expression is an affine combination."""
        found, seen, stack = [], set(), [root]
        while stack:
            node = stack.pop()
            if node.bends & AFFINE == AFFINE or id(node) in seen:
                continue
            seen.add(id(node))
            if node.op in _FUNCTIONS or (with_quadratics and _shortcut(node, "quadratic")):
                found.append(node)
            else:
                stack += [self._stand_in(node)] if node.op == "implicit" else node.args[::-1]
        return found

    def _identify(self, node: Expression) -> int:
        return self.affine(node) if node.is_affine() else -id(node)

    def _argument_of(self, function: Expression) -> tuple[Expression, set[int]] | None:
        """The one argument of a piecewise function, and the nodes that stand for it, if it has only one."""
        inputs = fusing.inputs_of(function)
        if (found := fusing.common_argument(inputs, self._identify)) is not None:
            return found
        varying = [arg for arg in function.args if arg.bends != CONSTANT]
        return (varying[0], {id(varying[0])}) if len(varying) == 1 else None

    def _term(self, function: Expression, base: tuple[Expression, set[int]] | None) -> Term:
        if function.op == "apply":
            first, *data = map(self.affine, function.args)
            return Term(FUNCTION, first, data[0] if data else NONE, call=function.data, source=function)
        if base is None:
            _, vector, matrix = function.data[1]
            return Term(QUADRATIC, self.affine(vector), self.affine(matrix), source=function)
        argument, marks = base
        identity = self.program.emit("argument")
        form = Emitter(self.program, lambda node: identity if id(node) in marks else None)(function)
        return Term(PIECEWISE, self.affine(algebra.broadcast(argument, function.shape)), form, source=function)

    def _share_arguments(self, bases: dict[int, Any], functions: list[Expression]) -> None:
        """Gives piecewise functions of scaled copies of one expression that expression as their argument."""
        by_root = defaultdict(list)
        for function in functions:
            if bases.get(id(function)) is not None and bases[id(function)][0].is_affine():
                root = fusing.scaled_parts(bases[id(function)][0])[-1]
                if root.op != "variable":
                    by_root[self._identify(root)].append(function)
        for group in by_root.values():
            if len(group) > 1:
                inputs = [node for function in group for node in fusing.inputs_of(function)]
                if (shared := fusing.common_argument(inputs, self._identify)) is not None:
                    bases.update({id(function): shared for function in group})

    def _lower_objective(self, cost: Expression) -> int:
        functions = self._functions_in(cost, with_quadratics=True)
        bases = {id(node): self._argument_of(node) for node in functions if node.op in ("maximum", "huber")}
        if len(bases) > 1:
            self._share_arguments(bases, functions)
        placeholders: dict[int, int] = {}
        tiltable: dict[int, Term] = {}
        for function in functions:
            if function.op == "maximum" and bases[id(function)] is None:
                continue
            term = self._term(function, bases.get(id(function)))
            placeholders[id(function)] = term.value = self.program.unknown("placeholder", function.shape)
            self.terms.append(term)
            if term.kind != QUADRATIC:
                tiltable[term.argument] = term

        def rewrite(node: Expression) -> int | Expression | None:
            if id(node) in placeholders:
                return placeholders[id(node)]
            if node.op in ("variable", "maximum", "implicit"):
                return self._bound_functions(node)
            # A linear function of a term's argument joins the term, where it keeps zero among the subgradients.
            if node.bends == AFFINE and (term := tiltable.get(self.affine(node))) is not None:
                if term.linear == NONE:
                    term.linear = self.program.unknown("placeholder", node.shape)
                return term.linear
            return self._with_cheap_operands(node)

        return Emitter(self.program, rewrite)(cost)

    def _add(self, term: Term, owners: list[int]) -> None:
        owners.append(len(self.terms))
        self.terms.append(term)

    def _lower_constraint(self, constraint: Constraint, owners: list[int]) -> None:
        if isinstance(constraint, Equality):
            self._add(Term(ZERO, self.affine(constraint.expr)), owners)
        elif isinstance(constraint, PSD):
            argument = self.affine(triangle(constraint.expr))
            self._add(Term(FUNCTION, argument, call=Call("semidefinite", ALL), source=constraint), owners)
        elif isinstance(constraint, Cone):
            # The multipliers of the copies are the cone's, also at its tip, where no gradient gives them.
            copies = [Variable(arg.shape, str(arg)) for arg in constraint.args]
            self.pending.extend((copy == arg, owners) for copy, arg in zip(copies, constraint.args, strict=True))
            self._require(rule := constraint.membership(*copies))
            self.expansions[id(constraint)] = [rule.expr]
        elif constraint.expr.is_affine():
            self._add(Term(AT_MOST_ZERO, self.affine(constraint.expr)), owners)
        elif parts := _parts_below(constraint):
            self.pending.extend((Inequality(part, constraint.args[1]), owners) for part in parts)
        else:
            self._add(self._nonlinear(constraint), owners)

    def _nonlinear(self, constraint: Constraint) -> Term:
        """One function under a bound is an epigraph. Maxima, and functions side by side, take new variables."""
        if isinstance(constraint, _Definition):
            function = unnamed(constraint.args[0].args[0]) if constraint.args[0].op == "sum" else constraint.args[0]
            term = self._term(function, self._argument_of(function) if function.op == "huber" else None)
            term.level = self.affine(-constraint.args[1])
            return term
        functions = self._functions_in(constraint.expr, with_quadratics=False)
        if len(functions) > 1 or not functions or functions[0].op == "maximum" or not constraint.expr.is_scalar():
            return Term(AT_MOST_ZERO, self.affine(constraint.expr))
        function = functions[0]
        term = self._term(function, self._argument_of(function) if function.op == "huber" else None)
        term.value = self.program.unknown("placeholder", function.shape)

        def rewrite(node: Expression) -> int | Expression | None:
            return term.value if node is function else self._bound_functions(node) if node.op != "sum" else None

        term.level = Emitter(self.program, rewrite)(constraint.expr)
        return term


class _Definition(Inequality):
    """A function, or its sum, is at most a new variable of the same shape."""


def _shortcut(node: Expression, kind: str) -> bool:
    return node.op == "implicit" and node.data[1] is not None and node.data[1][0] == kind


def _is_summed_function(node: Expression) -> bool:
    """Whether one variable can bound the whole sum, or each row's, instead of one for each entry."""
    if node.op != "sum" or node.data[0] == 0:
        return False
    inner = unnamed(node.args[0])
    return inner.op == "huber" or (inner.op == "apply" and (node.data[0] < 0 or inner.ndim == 2))


def _parts_below(constraint: Constraint) -> list[Expression]:
    """A maximum is below a bound if each of its parts is."""
    lower, upper = unnamed(constraint.args[0]), constraint.args[1]
    if not upper.is_affine():
        return []
    if lower.op == "maximum":
        return [algebra.broadcast(part, constraint.shape) for part in lower.args]
    return list(lower.data[1][1:]) if _shortcut(lower, "max") and not upper.shape else []
