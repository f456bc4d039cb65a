"""The parts of an export's C header, example and README that depend on the model."""

from sartor.export.interface import Field, Interface

_EXAMPLE_SIZE = "4"


def manual_parts(interface: Interface) -> dict[str, str]:
    inputs, outputs = interface.inputs, interface.outputs
    rows = [("parameter", "in C", "in the program", "shape")]
    rows += [(field.label, f"inputs.{field.member}", f"--{field.word}", _shape(field)) for field in inputs]
    rows += [("", "", "", ""), ("variable", "in C", "in the program", "shape")]
    rows += [(field.label, f"result.{field.member}", f"{field.word}.npy", field.shape) for field in outputs]
    widths = [min(max(map(len, column)), 30) + 3 for column in zip(*rows, strict=True)]
    arguments = (f" --{field.word} {field.word + '.npy' if field.sizes else field.sign}" for field in inputs)
    return {
        "input_members": "".join(map(_member, inputs)) or "  char unused;\n",
        "output_members": "".join(map(_member, outputs)),
        "assignments": "".join(_assignments(field) for field in inputs if field.fallback is None),
        "printing": "".join(map(_printing, outputs[:3])),
        "statement_block": _block(interface.statement.split("\n")),
        "names_block": _block(["".join(map(str.ljust, row, widths, strict=True)) for row in rows]),
        "arguments": "".join(arguments),
    }


def _block(lines: list[str]) -> str:
    """Indented, so that nothing in it can end it."""
    return "\n".join(("    " + "".join(c if c.isprintable() else "?" for c in line)).rstrip() for line in lines)


def _shape(field: Field) -> str:
    return field.shape + ("" if field.fallback is None else f", by default {field.fallback:g}")


def _member(field: Field) -> str:
    return f"  {field.c_type} {field.member};" + (f" /* {field.shape} */\n" if field.sizes else "\n")


def _assignments(field: Field) -> str:
    if not field.sizes:
        return f"  inputs.{field.member} = {field.sign * 0.1};\n"
    sizes = [size if size.isdigit() else _EXAMPLE_SIZE for size in field.sizes]
    keys = ["size"] if len(sizes) == 1 else ["rows", "columns"]
    shape = ", ".join(f".{key} = {size}" for key, size in zip(keys, sizes, strict=True))
    values = f"filled({' * '.join(sizes)}, {field.sign})"
    return f"  inputs.{field.member} = ({field.c_type}){{.values = {values}, {shape}}};\n"


def _printing(field: Field) -> str:
    first = f"{field.member}.values[0]" if field.sizes else field.member
    return f'  if (solved) printf("{first} = %g\\n", result.{first});\n'
