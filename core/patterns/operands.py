"""What a part of a pattern is held against: a value of the graph, or the setting of an attribute."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto

from onnxlens.core.graph.constants import find_constant
from onnxlens.core.graph.elements import ELEMENTS, Array, element_named, find_element
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.types import Shape
from onnxlens.core.operators.attributes import AttributeReference, attribute_value
from onnxlens.core.operators.facts import Fact
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.operators.schemas import schema_of

FactOf = Callable[[Scope, str], Fact]

# How far a stored number may lie from the one that is written, as a share of it.
_PRECISION: dict[int, float] = {TensorProto.FLOAT: 1e-6, TensorProto.DOUBLE: 1e-12}
_HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)  # so coarse that the next number is another one
_MOST_PASSED = 8  # Identities in a row
_MOST_COMPARED = 4096  # elements
# The schemas give these no default, since their length depends on the input.
_ON_EVERY_AXIS = {"strides": 1, "dilations": 1, "steps": 1, "pads": 0, "output_padding": 0}


@dataclass(frozen=True)
class Setting:
    """An attribute's value, or a number that an idiom has worked out. None if it is not set and has no default."""

    value: Any


Operand = str | Setting  # a string is the name of a value, and '' an input that is left out


class Operands:
    """Reads a model for the matcher. With `as_written` it sees only what is stored, and looks through no node."""

    def __init__(self, fact_of: FactOf, as_written: bool = False) -> None:
        self.fact, self.as_written = fact_of, as_written

    def shape(self, scope: Scope, name: str) -> Shape | None:
        return self.fact(scope, name).type.shape if name else None

    def element(self, scope: Scope, name: str) -> int:
        found = self.fact(scope, name).type
        return found.element if found.kind == "tensor" else 0

    def passes_on(self, node: GraphNode) -> bool:
        """Whether it gives its input as it is. Exporters leave such nodes in the middle of anything."""
        if self.as_written or not (node.inputs and node.inputs[0] and node.outputs):
            return False
        if node.op_type == "Identity":
            return not node.domain and not node.function
        if not has_trait(node, Trait.CASTS):
            return False
        return 0 != self.element(node.scope, node.inputs[0]) == self.element(node.scope, node.outputs[0])

    def producers(self, scope: Scope, name: str) -> list[tuple[GraphNode, str]]:
        """The node that makes a value, and then each one before it for as long as they only pass it on."""
        found: list[tuple[GraphNode, str]] = []
        while len(found) <= _MOST_PASSED and (node := scope.producer(name)):
            found.append((node, name))
            if not self.passes_on(node):
                break
            name = node.inputs[0]
        return found

    def source(self, scope: Scope, name: str) -> str:
        """The earliest name of a value that is passed on."""
        for node, made in self.producers(scope.home(name) or scope, name)[-1:]:
            return node.inputs[0] if self.passes_on(node) else made
        return name

    def is_constant(self, scope: Scope, name: str) -> bool:
        return bool(name) and (
            find_constant(scope, self.source(scope, name)) is not None or self.contents(scope, name) is not None
        )

    def contents(self, scope: Scope, name: str, most: float = _MOST_COMPARED) -> Array | None:
        """Of a value that is the same in every run, unless it has more than `most` elements."""
        if not name:
            return None
        if tensor := find_constant(scope, name) or find_constant(scope, self.source(scope, name)):
            return tensor.array() if tensor.size <= most else None
        return None if self.as_written else self.fact(scope, name).array()

    def plain(self, scope: Scope, operand: Operand) -> Any:
        """As numbers, strings and lists. None if it is left out, and NotImplemented if only a run would tell."""
        value = operand.value if isinstance(operand, Setting) else self.contents(scope, operand)
        if value is None and operand and isinstance(operand, str):
            return NotImplemented
        return as_plain(value)

    def same(self, scope: Scope, a: Operand, b: Operand) -> bool:
        """Whether one name may stand for both."""
        if isinstance(a, str) and isinstance(b, str):
            if a == b or self.as_written:
                return a == b
            if self.source(scope, a) == self.source(scope, b):
                return True
        first = self.plain(scope, a)
        return first is not NotImplemented and _near(first, self.plain(scope, b), 0)

    def equals(
        self, scope: Scope, written: Any, operand: Operand, reader: GraphNode | None, role: str, exactly: bool = False
    ) -> bool:
        """Whether an operand is what the pattern gives. `role` is its name as an attribute, if it ever is one.

        With `exactly`, the number must round to the very same one in the operand's type.
        """
        element: int = TensorProto.FLOAT
        if isinstance(operand, Setting):
            found = operand.value
        elif (found := self.contents(scope, operand, np.size(written))) is None and operand:
            return False
        if found is None or written is None:
            if found is None and role in _ON_EVERY_AXIS and written is not None:
                if role == "pads" and reader and "SAME" in str(self.setting(reader, "auto_pad").value):
                    return False
                return bool(np.all(np.array(written, object) == _ON_EVERY_AXIS[role]))
            return found is None and written is None
        if isinstance(found, np.ndarray):
            element = known.code if (known := find_element(found.dtype)) else 0
        if isinstance(written, str) and isinstance(found, int):
            return ELEMENTS.get(found) is element_named(written) is not None
        if (element in _HALVES or (exactly and element in _PRECISION)) and np.asarray(written).dtype.kind in "if":
            with np.errstate(over="ignore"):
                written, element = as_plain(np.asarray(written).astype(ELEMENTS[element].dtype)), 0
        found = as_plain(found)
        if not isinstance(written, list) and np.size(found) == 1 and isinstance(found, list):
            if not role and not self._adds_no_axis(scope, np.ndim(found), operand, reader):
                return False
            found = np.ravel(found).tolist()[0]
        if role in ("axis", "axes") and reader and (rank := self._rank_for_axes(reader)):
            written, found = _from_the_front(written, rank), _from_the_front(found, rank)
        return _near(written, found, _PRECISION.get(element, 0))

    def _adds_no_axis(self, scope: Scope, rank: int, operand: Operand, reader: GraphNode | None) -> bool:
        if reader is None or not has_trait(reader, Trait.BROADCASTS):
            return False
        return any(len(self.shape(scope, other) or ()) >= rank for other in reader.inputs if other != operand)

    def _rank_for_axes(self, node: GraphNode) -> int:
        """An idiom's axes are held against its last node, whose first input may be a bias or have other axes."""
        is_result = has_trait(node, Trait.ADDS_AXES) or has_trait(node, Trait.BROADCASTS) or node.op_type == "Reshape"
        counted = node.outputs if is_result else node.inputs
        return len(self.shape(node.scope, counted[0]) or ()) if counted else 0

    def setting(self, node: GraphNode, name: str) -> Setting:
        """The node's attribute, or else its default."""
        if (attribute := node.attribute(name)) is not None:
            return Setting(attribute_value(attribute, node.scope.index.store))
        spec = schema.attributes.get(name) if (schema := schema_of(node)) else None
        if spec and name == "kernel_shape" and not spec.required and len(node.inputs) > 1:
            sizes = (self.shape(node.scope, node.inputs[1]) or ())[2:]
            return Setting(list(sizes) if sizes and all(isinstance(each, int) for each in sizes) else None)
        return Setting(spec.default if spec else None)


def as_plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        is_odd_float = value.dtype.type.__module__ != "numpy" and "int" not in value.dtype.name
        return (value.astype(np.float64) if is_odd_float else value).tolist()
    return [as_plain(each) for each in value] if isinstance(value, list | tuple) else value


def _from_the_front(axes: Any, rank: int) -> Any:
    if isinstance(axes, list):
        return [_from_the_front(each, rank) for each in axes]
    return axes + rank if isinstance(axes, int) and axes < 0 else axes


def _near(written: Any, found: Any, precision: float) -> bool:
    """Whole numbers must be met exactly, since every type holds them so."""
    if isinstance(written, list) and isinstance(found, list):
        return len(written) == len(found) and all(_near(a, b, precision) for a, b in zip(written, found, strict=True))
    if isinstance(written, float) and isinstance(found, int | float):
        if math.isnan(written):
            return math.isnan(found)
        if math.isfinite(written) and not (written.is_integer() and abs(written) <= 2**24):
            return abs(found - written) <= precision * abs(written)
    if isinstance(found, AttributeReference) or isinstance(written, AttributeReference):
        return isinstance(written, AttributeReference) and written == found
    return bool(written == found)
