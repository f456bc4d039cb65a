"""Expressions as the straight-line programs that the core runs. Equal subexpressions become one instruction."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sartor._native import core
from sartor.model import algebra, atoms, empty
from sartor.model.data import borrowed, shaped
from sartor.model.expression import CONSTANT, NONNEG, NONPOS, Expression, Shape, nodes_of
from sartor.model.leaves import BorrowedConstant, Constant, data_of
from sartor.model.printing import describe
from sartor.model.sizes import Size

# The data is such that a model which was lowered as convex is not convex. It is a subclass of ValueError.
NonconvexDataError: type[ValueError] = core.NonconvexDataError

NONE = -1
_LONG_SUM = 8
_ELEMENTWISE = frozenset({"add", "multiply", "divide", "maximum", "huber"})

# Given a node that is not constant, returns its instruction, a node to take its place, or None to emit it as it is.
type Rewrite = Callable[[Expression], int | Expression | None]


class Description(NamedTuple):
    """The core's Description, field for field."""

    symbols: list[str]
    inputs: list[tuple[str, list[int], int]]
    program: list[tuple[str, tuple[int, ...], Any]]
    terms: list[Any]
    objective: int
    exact_objective: int
    outputs: list[int]
    sense: int
    smooth: int = NONE
    curved: Sequence[Any] = ()
    sets: Sequence[tuple[int, ...]] = ()
    blocks: Sequence[tuple[int, ...]] = ()


class Program:
    def __init__(self) -> None:
        self.instructions: dict[tuple[str, tuple[int, ...], Any], int] = {}
        self.symbols: dict[str, int] = {}
        self.inputs: list[tuple[str, list[int], int]] = []
        self.sources: list[Expression] = []  # the leaf behind each input
        self._input_of: dict[Any, int] = {}

    def emit(self, op: str, args: tuple[int, ...] = (), constants: Any = ()) -> int:
        return self.instructions.setdefault((op, args, constants), len(self.instructions))

    def unknown(self, op: str, shape: Shape, symmetric: bool = False) -> int:
        """A new variable or placeholder."""
        rows, columns = (*shape, 1, 1)[:2]
        sizes = self.size(rows), self.size(columns)
        return self.emit(op, sizes, (len(self.instructions), symmetric))

    def size(self, size: Any) -> int:
        return Emitter(self)(size.expression) if isinstance(size, Size) else self.emit("number", (), (size,))

    def symbol(self, name: str) -> int:
        return self.symbols.setdefault(str(name), len(self.symbols))

    def input(self, leaf: Any) -> int:
        key: Any = id(leaf.data if leaf.op == "constant" else leaf)
        if type(leaf) is BorrowedConstant:  # each state of an array that was modified between two uses is checked
            key = key, leaf.fingerprint
        if key not in self._input_of:
            sizes = leaf.shape
            if leaf.op == "parameter" and any(isinstance(size, Size) and not size.is_name for size in sizes):
                raise ValueError(f"each size of {leaf} must be a number or a plain name, and its shape is {sizes}")
            shape = [size if isinstance(size, int) else -1 - self.symbol(size) for size in sizes]
            sign = {NONNEG: 1, NONPOS: -1}.get(leaf.known_sign, 0) if leaf.op == "parameter" else 0
            name = f"the constant {describe(leaf.data)}" if leaf.op == "constant" else leaf.label
            self._input_of[key] = self.emit("input", (), (len(self.inputs),))
            self.inputs.append((name, shape, sign))
            self.sources.append(leaf)
        return self._input_of[key]

    def check_named_sizes(self, roots: list[Expression]) -> None:
        """Makes binding fail if a named size leaves an atom such as `max` without entries. Call it after emitting."""
        for size in empty.find_required_sizes(roots) if self.symbols else ():
            self.emit("checked_count", (self.size(size),))

    def describe(
        self, objective: int, terms: Any = (), exact: int = NONE, outputs: Any = (), sense: int = 1
    ) -> Description:
        parts = list(self.symbols), self.inputs, list(self.instructions)
        return Description(*parts, list(terms), objective, exact, list(outputs), sense)


class Emitter:
    """Emits trees into a program, each node once. Variables that no rewrite takes are inputs."""

    def __init__(self, program: Program, rewrite: Rewrite | None = None) -> None:
        self.program = program
        self.rewrite = rewrite
        self.done: dict[int, int] = {}
        self._alive: list[Expression] = []  # so that no id in `done` is used again

    def __call__(self, root: Expression) -> int:
        done, rewrite = self.done, self.rewrite
        stack: list[tuple[Expression, Any]] = [(root, None)]
        self._alive.append(root)
        while stack:
            node, operands = stack.pop()
            if operands is not None:
                args = tuple([done[id(operand)] for operand in operands])
                done[id(node)] = args[0] if type(operands) is list else self._operation(node, operands, args)
                continue
            if id(node) in done:
                continue
            other = rewrite(node) if rewrite is not None and node.bends != CONSTANT else None
            if type(other) is int:
                done[id(node)] = other
            elif other is None and not node.args:
                done[id(node)] = self._leaf(node)
            else:
                # A list stands for one node whose instruction is this node's too.
                if other is not None or node.op in ("atom", "implicit"):
                    operands = [node.args[0] if other is None else other]
                    self._alive += operands
                else:
                    operands = self._terms(node) if node.op == "add" and (node.data or 0) > _LONG_SUM else node.args
                stack.append((node, operands))
                stack += [(operand, None) for operand in operands[::-1]]
        return done[id(root)]

    def _terms(self, node: Expression) -> tuple[Expression, ...]:
        """A sum that a loop built, as one operation: adding pair by pair would copy its partial sums each time."""
        terms, ndim = [], node.ndim
        while node.op == "add" and (node.data or 0) > _LONG_SUM and id(node) not in self.done and node.ndim == ndim:
            node, term = (
                node.args if node.args[0].op == "add" and node.args[0].data == node.data - 1 else node.args[::-1]
            )
            terms.append(term)
        return (node, *terms[::-1])

    def _leaf(self, node: Expression) -> int:
        if node.op == "number":
            return self.program.emit("number", (), (node.data,))
        if node.op == "symbol":
            return self.program.emit("symbol", (), (self.program.symbol(node.data),))
        return self.program.input(node)

    def _operation(self, node: Expression, operands: tuple[Expression, ...], args: tuple[int, ...]) -> int:
        """The core holds a vector as a column, so one that acts as a row is transposed on the way in or out."""
        emit, op = self.program.emit, node.op
        if op in _ELEMENTWISE:
            if len(node.shape) == 2:
                args = tuple(emit("transpose", (k,)) if a.ndim == 1 else k for a, k in zip(operands, args, strict=True))
            return emit(op, args)
        if op == "matmul" and operands[0].ndim == 1:
            return emit("transpose", (emit(op, (emit("transpose", args[:1]), args[1])),))
        return emit(op, args, node.data or ())


def evaluate(node: Expression, point: Mapping[int, Any] | None = None, sized_by: Iterable[Expression] = ()) -> Any:
    """The value of an expression from its leaves' values, or None if one has none.

    `point` gives other values to leaves, by their ids. `sized_by` are further leaves, whose shapes fix named sizes.
    """
    description, arrays = with_arrays(node, point, sized_by)
    if any(array is None for array in arrays):
        return None
    return shaped(core.evaluate(description, [borrowed(array) for array in arrays]), node.ndim)[()]


def with_arrays(
    node: Expression, point: Mapping[int, Any] | None = None, sized_by: Iterable[Expression] = ()
) -> tuple[Description, list[Any]]:
    """The description of a value, and its inputs."""
    program = Program()
    for leaf in sized_by:
        program.input(leaf)
    value = Emitter(program, atoms.smooth.unrestricted)(node)
    program.check_named_sizes([node])
    description = program.describe(value)
    return description, [(point or {}).get(getattr(leaf, "id", 0), data_of(leaf)) for leaf in program.sources]


def are_equal(a: Expression, b: Expression) -> bool:
    """Whether two trees are the same operations on the same leaves."""
    emit = Emitter(Program())
    return a is b or (a.shape == b.shape and emit(a) == emit(b))


def _passes_check(checked: Expression) -> bool:
    try:
        evaluate(checked[:1])
    except NonconvexDataError:
        return False
    return True


def is_semidefinite(symmetric: Any) -> bool:
    matrix = Constant(symmetric)
    return _passes_check(algebra.rearranged("checked_psd", matrix, matrix.shape))


def has_convex_forms(roots: list[Expression]) -> bool:
    """Whether each matrix that a quadratic form takes to be semidefinite is so, where it has a value."""
    try:
        return all(_passes_check(node) for node in nodes_of(roots) if node.op == "checked_psd")
    except ValueError:  # an asymmetric or non-finite matrix
        return False
