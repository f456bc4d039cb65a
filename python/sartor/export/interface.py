"""A model's inputs and outputs as the callers of its export see them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sartor.export import names
from sartor.model.data import LazyMatrix
from sartor.model.expression import NONPOS
from sartor.model.leaves import data_of

_KERNEL_ENTRY = 'a kernel and the names of its points, such as (kernel, "X") or (kernel, "X", "Y")'


@dataclass(eq=False)
class Field:
    label: str
    sizes: list[str]
    fallback: float | None = None
    sign: int = 1  # of the example's numbers
    word: str = ""  # the program's option, or the stem of its file
    member: str = ""  # of the C struct

    @property
    def c_type(self) -> str:
        return ("double", "sartor_vector", "sartor_matrix")[len(self.sizes)]

    @property
    def shape(self) -> str:
        return " by ".join(self.sizes) or "a number"


@dataclass(eq=False)
class Constant:
    data: Any


class KernelInput(NamedTuple):
    formula: Any  # from the kernel's `_open_formula`
    left: Field | Constant
    right: Field | Constant
    bandwidth: Field | None


class Interface:
    """`origins` tells where each input of the description comes from."""

    def __init__(self, sources: Sequence[Any], variables: Sequence[Any], kernels: Mapping[Any, Any], statement: str):
        parameters = [source for source in sources if source.op == "parameter"]
        self._labels = _stable_labels(parameters, "param") | _stable_labels(variables, "var")
        self.statement = "".join(self._labels.get(word, word) for word in re.split(r"(\w+)", statement))
        symbols = list(dict.fromkeys(size for leaf in parameters for size in leaf.shape if isinstance(size, str)))
        self._symbols = dict(zip(symbols, names.identifiers(symbols), strict=True))
        self._bandwidths: dict[Any, Field] = {}

        requests = _by_parameter(kernels, parameters)
        origins: dict[int, Any] = {id(leaf): self._field(leaf) for leaf in parameters if id(leaf) not in requests}
        self.inputs: list[Field] = list(origins.values())
        for leaf in sources:
            if id(leaf) in requests:
                origins[id(leaf)] = self._requested_kernel(leaf, *requests[id(leaf)])
            elif leaf.op != "parameter":
                origins[id(leaf)] = _constant_origin(data_of(leaf))
        self.origins: list[Field | Constant | KernelInput] = [origins[id(leaf)] for leaf in sources]
        self.outputs = [self._field(variable) for variable in variables]
        for fields, words_for in ((self.inputs, names.options), (self.outputs, names.file_stems)):
            labels = [field.label for field in fields]
            for field, word, member in zip(fields, words_for(labels), names.identifiers(labels), strict=True):
                field.word, field.member = word, member

    def _size(self, size: Any) -> str:
        return self._symbols.get(size) or re.sub(r"[^\w +*()\[\]:-]", "_", str(size), flags=re.ASCII)

    def _field(self, leaf: Any) -> Field:
        has_fallback = leaf.op == "parameter" and leaf.ndim == 0 and leaf.value is not None
        label, sizes = self._labels.get(leaf.label, leaf.label), [self._size(size) for size in leaf.shape]
        return Field(label, sizes, float(leaf.value) if has_fallback else None, -1 if leaf.known_sign == NONPOS else 1)

    def _requested_kernel(self, leaf: Any, kernel: Any, *points: str) -> KernelInput:
        if leaf.ndim != 2:
            raise ValueError(f"{leaf.label} has shape {leaf.shape}, so it cannot be a kernel matrix")
        features = next(
            (field.sizes[1:] for field in self.inputs if field.label in points), [f"{self._size(points[0])}_features"]
        )
        left = self._points(points[0], [self._size(leaf.shape[0]), *(features or ["1"])])
        right = self._points(points[-1], [self._size(leaf.shape[1]), *(features or ["1"])])
        formula, is_open = kernel._open_formula()
        if is_open and kernel not in self._bandwidths:
            self._bandwidths[kernel] = Field("bandwidth", [])
            self.inputs.append(self._bandwidths[kernel])
        return KernelInput(formula, left, right, self._bandwidths.get(kernel))

    def _points(self, label: str, sizes: list[str]) -> Field:
        found = [field for field in self.inputs if field.label == label]
        if len(found) > 1 or (found and not found[0].sizes):
            raise ValueError(f"{label} cannot name a kernel's points, since it is a number or several parameters")
        if not found:
            found.append(Field(label, sizes))
            self.inputs += found
        return found[0]


def _stable_labels(leaves: Sequence[Any], prefix: str) -> dict[str, str]:
    """An automatic label depends on what else the process has declared, so those are numbered afresh."""
    unnamed = [leaf.label for leaf in leaves if leaf.label == f"{prefix}{leaf.id % 2**32}"]
    return {label: f"{prefix}{number}" for number, label in enumerate(unnamed, 1)}


def _by_parameter(kernels: Mapping[Any, Any], parameters: Sequence[Any]) -> dict[int, tuple[Any, ...]]:
    requests = {}
    for key, entry in kernels.items():
        found = [leaf for leaf in parameters if (leaf.label == key if isinstance(key, str) else leaf is key)]
        if len(found) != 1:
            raise ValueError(f"kernels has an entry for {key}, but {len(found)} parameters go by that name")
        is_tuple = isinstance(entry, tuple) and len(entry) in (2, 3)
        if not (is_tuple and hasattr(entry[0], "_open_formula") and all(isinstance(name, str) for name in entry[1:])):
            raise ValueError(f"the entry of kernels for {key} must be {_KERNEL_ENTRY}")
        requests[id(found[0])] = entry
    return requests


def _constant_origin(data: Any) -> Constant | KernelInput:
    if not isinstance(data, LazyMatrix):
        return Constant(data)
    matrix: Any = data
    if not hasattr(matrix, "kernel"):
        raise ValueError(f"an export cannot hold the streamed constant of shape {data.shape}: declare a Parameter")
    left = Constant(matrix._left)
    right = left if matrix._right is None else Constant(matrix._right)
    return KernelInput(matrix.kernel._open_formula()[0], left, right, None)
