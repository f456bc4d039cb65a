"""A description as the C++ tables of cpp/standalone/tables.h."""

from collections.abc import Iterable, Sequence
from typing import Any

from sartor.export.formulas import MOST_INLINE_STEPS, formula_source
from sartor.export.interface import Constant, Field, Interface, KernelInput
from sartor.export.names import listed, number_literal, string_literal
from sartor.model.formula import Formula
from sartor.model.program import NONE, Description

_KINDS = ("function", "piecewise", "at_most_zero", "zero", "quadratic")
_GROUPINGS = ("entries", "rows", "all")


class ModelSource:
    """`parts` fills the template of the model's source, and `constants` are the arrays that it expects beside it."""

    def __init__(self, description: Description, engines: Sequence[str], interface: Interface) -> None:
        kernels = [origin for origin in interface.origins if isinstance(origin, KernelInput)]
        points = [side for kernel in kernels for side in (kernel.left, kernel.right)]
        constants = list(dict.fromkeys(each for each in [*interface.origins, *points] if isinstance(each, Constant)))
        self._places = {id(each): place for place, each in enumerate([*interface.inputs, *constants, *kernels])}
        self._includes = {"sartor/functions/library.h", "standalone/tables.h"}
        self._makers: dict[Any, str] = {}  # of the formulas that are inline
        self.constants = [constant.data for constant in constants]

        inputs = [self._input(*pair) for pair in zip(description.inputs, interface.origins, strict=True)]
        steps = [f"/* {place} */ {self._step(*step)}" for place, step in enumerate(description.program)]
        members = {
            "symbols": listed(map(string_literal, description.symbols)),
            "inputs": _rows(inputs),
            "constants": "kConstants" if constants else None,
            "program": _rows(steps),
            "terms": _rows(self._term(*term) for term in description.terms),
            "objective": description.objective,
            "exact_objective": "kNone" if description.exact_objective == NONE else description.exact_objective,
            "outputs": listed(description.outputs),
            "sense": description.sense,
            **({} if description.smooth == NONE else self._nonconvex_members(description)),
            "plan": _rows(f".{engine} = make_{engine}" for engine in engines),
            "add_kernels": "add_kernels" if kernels else None,
        }
        definitions = ['#include "constants.inc"\n'] * bool(constants)
        definitions += [formula_source(maker, Formula.of(call)) for call, maker in self._makers.items()]
        if kernels:
            definitions.append(self._kernels(kernels))
            self._includes.add("standalone/kernel_inputs.h")
        self.parts = {
            "includes": "".join(f'#include "{path}"\n' for path in sorted(self._includes)),
            "definitions": "".join(f"{definition}\n" for definition in definitions),
            "tables": "".join(f"    .{key} = {value},\n" for key, value in members.items() if value is not None),
            "statement": string_literal(interface.statement),
            "input_fields": _rows(map(_field, interface.inputs)),
            "output_fields": _rows(map(_field, interface.outputs)),
        }

    def _nonconvex_members(self, description: Description) -> dict[str, Any]:
        return {
            "smooth": description.smooth,
            "curved": _rows(self._term(*term) for term in description.curved),
            "sets": _rows(listed(map(int, row)) for row in description.sets),
            "blocks": _rows(listed(map(int, row)) for row in description.blocks),
        }

    def _input(self, spec: tuple[str, list[int], int], origin: Field | Constant | KernelInput) -> str:
        name, shape, sign = spec
        name = origin.word if isinstance(origin, Field) else "a kernel matrix" if type(origin) is KernelInput else name
        return listed([string_literal(name), listed(shape), sign, self._places[id(origin)]])

    def _step(self, operation: str, arguments: Sequence[int], constants: Any) -> str:
        parts = [f"Operation::{operation}", listed(arguments)]
        if operation == "apply":
            return listed([*parts, "{}", self._call(constants)])
        return listed([*parts, _numbers(constants)] if len(constants) else parts)

    def _term(self, kind: int, argument: int, form: int, value: int, linear: int, level: int, call: Any) -> str:
        places = {"argument": argument, "form": form, "value": value, "linear": linear, "level": level}
        parts = [f".kind = TermSpec::{_KINDS[kind]}", *(f".{key} = {at}" for key, at in places.items() if at != NONE)]
        return listed(parts if call is None else [*parts, f".call = {self._call(call)}"])

    def _call(self, call: Any) -> str:
        maker, constants = f"functions::{call.name}", call.constants
        if call.name == "formula":
            self._includes.add("sartor/functions/formula.h")
            if len((formula := Formula.of(call)).steps) <= MOST_INLINE_STEPS:
                maker = self._makers.setdefault(call, f"formula_{len(self._makers) + 1}")
                constants = *formula.domain, *formula.slopes
        return listed([maker, f"Grouping::{_GROUPINGS[call.grouping]}", _numbers(constants)])

    def _kernels(self, kernels: list[KernelInput]) -> str:
        lines = ["static void add_kernels(std::vector<Array>& arrays) {"]
        for kernel in kernels:
            sides = ", ".join(
                f"{self._array(side)}, {string_literal(side.word if isinstance(side, Field) else 'a constant')}"
                for side in (kernel.left, kernel.right)
            )
            lines += [
                "  arrays.push_back(kernel_input(",
                f"      {self._kernel(kernel.formula, kernel)},",
                f"      {sides}));",
            ]
        return "\n".join([*lines, "}\n"])

    def _array(self, origin: Field | Constant | None) -> str:
        return f"arrays[{self._places[id(origin)]}]"

    def _kernel(self, formula: Any, kernel: KernelInput) -> str:
        points = self._array(kernel.left)
        parts = [
            f".form = Kernel::Form::{formula.form.name.lower()}",
            f".measure = Measure::{formula.measure.name.lower()}",
        ]
        if formula.scales is not None:
            parts.append(f".scales = scales_for({points}, {_numbers(formula.scales)})")
        if formula.gamma is None:
            parts.append(f".gamma = 1.0 / {points}.columns()")
        elif isinstance(formula.gamma, tuple):
            parts.append(f".gamma = gamma_for({self._array(kernel.bandwidth)}, {_numbers(formula.gamma)[1:-1]})")
        else:
            parts.append(f".gamma = {number_literal(formula.gamma)}")
        parts += [f".{key} = {number_literal(getattr(formula, key))}" for key in ("shift", "power", "factor")]
        if formula.parts:
            parts.append(f".parts = {listed(self._kernel(part, kernel) for part in formula.parts)}")
        return "Kernel" + listed(parts)


def _numbers(values: Iterable[float]) -> str:
    return listed(map(number_literal, values))


def _rows(rows: Iterable[str]) -> str:
    text = "".join(f"        {row},\n" for row in rows)
    return f"{{\n{text}    }}" if text else "{}"


def _field(field: Field) -> str:
    fallback = [] if field.fallback is None else [number_literal(field.fallback)]
    return listed([string_literal(field.word), listed(map(string_literal, field.sizes)), *fallback])
