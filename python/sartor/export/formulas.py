"""A function that the core would interpret, such as one from SymPy, as straight-line C++."""

from sartor.export.names import number_literal
from sartor.model.formula import Formula

MOST_INLINE_STEPS = 200  # a longer formula stays a table: inline, it would take too much stack and compile time


def formula_source(name: str, formula: Formula) -> str:
    """Defines `name` as a maker of the function."""
    registers = ["z", *(f"r{place + 1}" for place in range(len(formula.steps)))]
    lines, done = [], 0
    for order, (part, output) in enumerate(zip(("value", "slope", "curvature"), formula.outputs, strict=True)):
        for place, (step, operands) in enumerate(formula.steps[done:output], done + 1):
            given = ["z", number_literal(operands[0])] if step == "number" else [registers[k] for k in operands]
            lines.append(f"const Strip r{place} = steps::{step}({', '.join(given)});")
        done = max(done, output)
        lines += [f"out.{part} = {registers[output]};"] + [f"if (order == {order}) return;"] * (order < 2)
    body = "".join(f"    {line}\n" for line in lines)
    return (
        f"static std::shared_ptr<const Function> {name}(const FunctionShape& shape) {{\n"
        f"  return functions::compiled_formula(shape, [](const Strip& z, int order, Jet& out) {{\n{body}  }});\n}}\n"
    )
