"""Tensor logic, compiled to ONNX."""

import difflib
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import GraphProto, TensorProto, helper

from onnxlens.core.build.builder import Dims, GraphBuilder, assembled, finished
from onnxlens.core.build.equations import Equation
from onnxlens.core.build.wires import BuildError, Wire
from onnxlens.core.document.model import Model
from onnxlens.core.edit.declarations import require_element
from onnxlens.core.edit.guards import require_integer, require_text
from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.graph.names import Names
from onnxlens.core.graph.protos import defined_in, rename_in
from onnxlens.core.graph.types import Shape, type_to_proto
from onnxlens.core.operators.schemas import newest_opset
from onnxlens.core.operators.text import to_shape
from onnxlens.core.wording import count, quoted

T = TensorProto
_TYPES: tuple[int, ...] = (T.BOOL, T.INT32, T.INT64, T.FLOAT, T.DOUBLE)  # where two meet, the later one holds
_UNARY = {name: name.title() for name in ("relu", "sigmoid", "tanh", "exp", "log", "sqrt", "abs", "neg", "not")}
_BINARY = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "max": "Max", "min": "Min"}
_BINARY |= {"and": "And", "or": "Or"}
_REDUCTIONS = {name: f"Reduce{name.title()}" for name in ("sum", "max", "min", "mean", "prod")}
_LOGICAL = ("not", "and", "or")
_REAL = ("sigmoid", "tanh", "exp", "log", "sqrt", "divide", "mean")
_INDICES = re.compile(r".*?[\[(]([^\[\]()]*)[\])]\s*")


@dataclass
class _Tensor:
    shape: Shape | None = None
    element: int = 0
    wire: Wire | None = None  # None until something reads or computes it


class EinsumGraph:
    """A graph of named tensors and operations on them. Each operation names its result, and gives that name back.

    `dtype` is the type of tensors that are declared without one, and the one that truth values take as numbers.
    """

    def __init__(self, name: str = "einsum_graph", *, opset: int = 13, dtype: DTypeLike = "float32") -> None:
        self._opset = require_integer(opset, "The opset", 12, newest_opset("") or 12)
        self._builder, self._default = GraphBuilder(name, opset=opset), _element(dtype)
        self._tensors: dict[str, _Tensor] = {}
        self._numbers = itertools.count()
        self._outputs: dict[str, None] = {}
        self._casts: dict[tuple[Wire, int], Wire] = {}

    def tensor(self, name: str, shape: Dims | None = None, dtype: DTypeLike | None = None) -> str:
        """Declare a tensor. It becomes an input if it is read and nothing computes it.

        Without a shape, 'knows[x, y]' has the dimensions x and y, and another takes its rank from its first einsum.
        """
        self._require_new(name)
        self._tensors[name] = _Tensor(
            None if shape is None else to_shape(shape), 0 if dtype is None else _element(dtype)
        )
        return name

    def constant(self, name: str, array: ArrayLike, dtype: DTypeLike | None = None) -> str:
        """A tensor that is stored in the model."""
        self._require_new(name)
        kind = np.asarray(array).dtype.kind
        usual = T.BOOL if kind == "b" else self._common([], real=kind == "f")
        element = ELEMENTS[usual if dtype is None else _element(dtype)]
        self._tensors[name] = _Tensor(wire=self._builder.initializer(f"stored {name}", array, element.dtype))
        return name

    def einsum(self, equation: str, *inputs: str, output: str) -> str:
        """As in NumPy, but truth values count as 0 and 1."""
        parsed = Equation(equation, len(inputs))
        with self._computing(output):
            wires = [self._read(name, term) for name, term in zip(inputs, parsed.terms, strict=True)]
            explicit = parsed.explicit(inputs, [wire.shape or () for wire in wires])
            return self._define(output, self._builder.op("Einsum", *self._as_numbers(wires), equation=explicit))

    def apply(self, operation: str, *inputs: str, output: str) -> str:
        """Element by element: relu, sigmoid, tanh, exp, log, sqrt, abs, neg or not of one tensor; or add, subtract,
        multiply, divide, max, min, and or or of two, which broadcast. Any number but 0 is true.
        """
        op_type = _operator(operation, _UNARY | _BINARY, "operation")
        if len(inputs) != (needed := 1 if operation in _UNARY else 2):
            hint = " To take it over axes, use reduce()." * (operation in _REDUCTIONS)
            raise BuildError(f"'{operation}' takes {count(needed, 'tensor')}, not {len(inputs)}.{hint}")
        with self._computing(output):
            wires = [self._read(name) for name in inputs]
            if operation in _LOGICAL or (operation in ("max", "min") and set(map(_type_of, wires)) == {T.BOOL}):
                op_type = {"Max": "Or", "Min": "And"}.get(op_type, op_type)
                return self._define(output, self._builder.op(op_type, *(self._cast(each, T.BOOL) for each in wires)))
            wires = self._as_numbers(wires, real=operation in _REAL)
            if operation == "relu" and _type_of(wires[0]) in (T.INT32, T.INT64):  # Relu takes those only from opset 14
                return self._define(output, self._builder.op("Max", wires[0], 0))
            return self._define(output, self._builder.op(op_type, *wires))

    def reduce(
        self,
        operation: str,
        tensor: str,
        axes: int | Sequence[int] | None = None,
        *,
        output: str,
        keepdims: bool = False,
    ) -> str:
        """The sum, max, min, mean or prod over these axes, by default all."""
        op_type, builder = _operator(operation, _REDUCTIONS, "reduction"), self._builder
        with self._computing(output):
            source = self._read(tensor)
            rank = len(source.shape or ())
            listed = range(rank) if axes is None else [axes] if isinstance(axes, int | np.integer) else axes
            chosen = [require_integer(axis, f"An axis of {quoted(tensor)}", -rank, rank - 1) % rank for axis in listed]
            if len(set(chosen)) < len(chosen):
                raise BuildError(f"The axes {list(listed)} name one twice.")
            (numbers,) = self._as_numbers([source], real=operation in _REAL)
            if not chosen:
                result = builder.op("Identity", numbers)
            elif self._opset >= (13 if operation == "sum" else 18):
                result = builder.op(op_type, numbers, chosen, keepdims=int(keepdims))
            else:
                result = builder.op(op_type, numbers, axes=chosen, keepdims=int(keepdims))
            if operation in ("max", "min") and _type_of(source) == T.BOOL:
                result = builder.op("Greater", result, 0)  # not a Cast: the largest of no numbers is -inf
            return self._define(output, result)

    def output(self, *names: str) -> None:
        """Make these tensors outputs of the model."""
        for name in names:
            if self._known(name).wire is None:
                raise BuildError(f"Nothing computes {quoted(name)}, so it cannot be an output.")
        for name in names:
            if name not in self._outputs:
                self._builder.output(self._read(name))
                self._outputs[name] = None

    @property
    def names(self) -> Mapping[str, str]:
        """What each tensor is called in the model. A name that is safe already stays as it is."""
        safe = {name: _safe(name) for name in self._tensors}
        taken = Names(name for name in safe if safe[name] == name)
        return {name: name if spelled == name else taken.fresh(spelled) for name, spelled in safe.items()}

    def build(self) -> Model:
        proto = assembled(self._builder)
        self._name_values(proto.graph)
        return finished(self._builder, proto)

    def _name_values(self, graph: GraphProto) -> None:
        wires = {name: each.wire for name, each in self._tensors.items() if each.wire}
        names, originals = self.names, {wire.name: name for name, wire in wires.items()}
        others, order = Names(names.values()), {key: position for position, key in enumerate(originals)}
        graph.input.sort(key=lambda entry: order[entry.name])
        given = {entry.name for entry in graph.output}
        graph.value_info.extend(
            helper.make_value_info(wire.name, type_to_proto(wire._fact.type))
            for wire in wires.values()
            if wire._is_computed and wire.name not in given
        )
        for entry in (*graph.input, *graph.initializer, *graph.value_info):
            if entry.name in originals:  # type: ignore[attr-defined]
                entry.doc_string = originals[entry.name]  # type: ignore[attr-defined]
        renamed = {key: names[name] for key, name in originals.items()}
        for output, name in zip(graph.output, self._outputs, strict=True):
            output.doc_string = name
            if output.name not in renamed:
                renamed[output.name] = others.fresh(f"{names[name]}_output")
        rename_in(graph, {key: renamed.get(key) or others.fresh(key) for key in dict.fromkeys(defined_in(graph))})

    @contextmanager
    def _computing(self, output: str) -> Iterator[None]:
        """A mistake takes back the inputs and Casts that were made on the way to it."""
        if require_text(output, "A tensor's name", False) in self._tensors and self._tensors[output].wire:
            raise BuildError(f"{quoted(output)} has been read or computed already, and can have only one value.")
        graph, casts = self._builder._main._proto, dict(self._casts)
        lengths = {field: len(getattr(graph, field)) for field in ("node", "input", "initializer")}
        unread = [each for each in self._tensors.values() if each.wire is None]
        try:
            yield
        except BaseException:
            for field, length in lengths.items():
                del getattr(graph, field)[length:]
            for each in unread:
                each.wire = None
            self._casts = casts
            raise

    def _require_new(self, name: str) -> None:
        if require_text(name, "A tensor's name", may_be_empty=False) in self._tensors:
            raise BuildError(f"There is a tensor named {quoted(name)} already.")

    def _known(self, name: str) -> _Tensor:
        if require_text(name, "A tensor's name") not in self._tensors:
            raise BuildError(f"There is no tensor {quoted(name)}.{_hint(name, self._tensors) or ' Declare it first.'}")
        return self._tensors[name]

    def _read(self, name: str, term: str = "...") -> Wire:
        tensor = self._known(name)
        if tensor.wire is None:
            shape = tensor.shape
            if shape is None and (indices := _INDICES.fullmatch(name)):
                shape = tuple(_safe(each) for each in indices[1].split(",") if each.strip())
            if shape is None and "." in term:
                raise BuildError(f"The rank of {quoted(name)} is not known. Declare it with a shape.")
            dtype = ELEMENTS[tensor.element or self._default].dtype
            dims = [None] * len(term) if shape is None else shape
            tensor.wire = self._builder.input(f"input {next(self._numbers)}", dims, dtype)
        return tensor.wire

    def _define(self, name: str, wire: Wire) -> str:
        declared = self._tensors.get(name, _Tensor())
        if _type_of(wire) != (declared.element or _type_of(wire)):
            wire = self._builder.op("Cast", wire, to=declared.element)
        if declared.shape is not None:
            self._builder._output_type(wire, None, declared.shape)
        if name in self._tensors and declared.wire:
            raise BuildError(f"{quoted(name)} cannot be computed from itself.")
        declared.wire, self._tensors[name] = wire, declared
        return name

    def _common(self, elements: Collection[int], real: bool) -> int:
        numbers = [each for each in elements if each != T.BOOL]
        element = max(numbers, key=_TYPES.index, default=self._default)
        if element == T.BOOL or (real and element in (T.INT32, T.INT64)):
            return T.DOUBLE if self._default == T.DOUBLE else T.FLOAT
        return element

    def _as_numbers(self, wires: Sequence[Wire], real: bool = False) -> list[Wire]:
        element = self._common([_type_of(wire) for wire in wires], real)
        return [self._cast(wire, element) for wire in wires]

    def _cast(self, wire: Wire, element: int) -> Wire:
        if _type_of(wire) != element and (wire, element) not in self._casts:
            self._casts[wire, element] = self._builder.op("Cast", wire, to=element)
        return self._casts.get((wire, element), wire)


def _type_of(wire: Wire) -> int:
    return wire._fact.type.element


def _element(dtype: DTypeLike) -> int:
    if (element := require_element(dtype)).code not in _TYPES:
        raise BuildError(f"The type is one of {', '.join(ELEMENTS[code].name for code in _TYPES)}, not {element.name}.")
    return element.code


def _operator(name: str, table: Mapping[str, str], noun: str) -> str:
    if not isinstance(name, str) or name not in table:
        raise BuildError(
            f"There is no {noun} {quoted(str(name))}.{_hint(str(name), table)} They are {', '.join(table)}."
        )
    return table[name]


def _hint(name: str, known: Collection[str]) -> str:
    return "".join(f" Did you mean {quoted(each)}?" for each in difflib.get_close_matches(name, known, 1))


def _safe(name: str) -> str:
    """An identifier of C, as ONNX asks of names."""
    if name.isascii() and name.isidentifier():
        return name
    spelled = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_")
    return spelled if spelled[:1].isalpha() else f"t_{spelled}".rstrip("_")
