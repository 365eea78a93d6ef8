"""One node at the border between two versions of its operator, and the table of rules for such borders."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import AttributeProto, TensorProto

from onnxlens.core.edit.attributes import remove_attribute
from onnxlens.core.edit.dead_code import remove_unread_constants
from onnxlens.core.edit.nodes import insert_node, make_node, set_node_inputs
from onnxlens.core.edit.operands import insert_after, insert_before, set_input
from onnxlens.core.edit.steps import SetField, Splice
from onnxlens.core.graph.constants import find_constant
from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.text import text
from onnxlens.core.graph.traversal import is_read
from onnxlens.core.graph.types import Shape
from onnxlens.core.operators.attributes import attribute_value, make_attribute
from onnxlens.core.operators.schema import Schema, parameter_label
from onnxlens.core.transform.draft import Draft
from onnxlens.core.wording import quoted


class BlockedError(Exception):
    """Its text is a clause on why the node cannot cross."""


class Crossing:
    """`schema` is the version that the node comes from. New nodes are written for the side that it goes to."""

    def __init__(self, draft: Draft, node: GraphNode, schema: Schema) -> None:
        self.draft, self.node, self.schema = draft, node, schema
        self.added: list[GraphNode] = []

    def get(self, name: str, default: Any = None) -> Any:
        """The attribute, or else its default."""
        if (found := self.node.attribute(name)) is None:
            spec = self.schema.attributes.get(name)
            return default if spec is None or spec.default is None else spec.default
        if found.ref_attr_name:
            raise BlockedError(f"its {name} comes from its function's caller: inline the function first")
        return attribute_value(found, self.draft.store)

    def pop(self, name: str, default: Any = None) -> Any:
        value = self.get(name, default)
        self.drop(name)
        return value

    def drop(self, *names: str) -> None:
        for name in names:
            if self.node.attribute(name) is not None:
                remove_attribute(self.draft, self.node, name)

    def set(self, name: str, value: Any, kind: int | None = None) -> None:
        self.drop(name)
        end = len(self.node.proto.attribute)
        self.draft.apply(
            Splice(self.node, "attribute", end, end, [make_attribute(name, value, kind, self.draft.store)])
        )

    def rename(self, op_type: str) -> None:
        self.draft.apply(SetField(self.node, "op_type", op_type))

    def input(self, position: int) -> str:
        return self.node.inputs[position] if position < len(self.node.inputs) else ""

    def uses_output(self, position: int) -> bool:
        return any(is_read(self.node.scope, name) for name in self.node.outputs[position:])

    def shape(self, position: int = 0) -> Shape | None:
        return self.draft.type_of(self.node.scope, self.input(position)).shape

    def rank(self, position: int = 0) -> int:
        if (shape := self.shape(position)) is None:
            raise BlockedError(f"the rank of {quoted(self.input(position))} is not known")
        return len(shape)

    def dtype(self, position: int = 0) -> np.dtype[Any]:
        if (element := self.draft.type_of(self.node.scope, self.input(position)).element) not in ELEMENTS:
            raise BlockedError(f"the type of {quoted(self.input(position))} is not known")
        return ELEMENTS[element].dtype

    def known(self, position: int) -> Array | None:
        """An input's contents, if they are the same in every run."""
        if tensor := find_constant(self.node.scope, self.input(position)):
            if tensor.type.element == TensorProto.STRING:
                raise BlockedError(f"its {parameter_label(self.schema.inputs, position)} holds text, not numbers")
            return tensor.array()
        fact = self.draft.fact(self.node.scope, self.input(position))
        if fact.items is None or not all(isinstance(item, int | float) for item in fact.items):
            return None
        return np.array(fact.items, self.dtype(position)).reshape(-1 if fact.type.shape else ())

    def fixed(self, position: int) -> Array:
        if (array := self.known(position)) is None:
            label = parameter_label(self.schema.inputs, position)
            raise BlockedError(f"its {label} is computed in a run, and has to be a constant there")
        return array

    def feed(self, position: int, value: str | Array, role: str = "") -> None:
        old = self.input(position)
        set_input(self.draft, self.node, position, value, role)
        remove_unread_constants(self.draft, self.node.scope, [old])

    def keep_inputs(self, *positions: int) -> None:
        old, names = self.node.inputs, [self.input(position) for position in positions]
        while names and not names[-1]:
            names.pop()
        set_node_inputs(self.draft, self.node, names)
        remove_unread_constants(self.draft, self.node.scope, old)

    def before(self, op_type: str, *inputs: str | Array, **attributes: Any) -> str:
        name = insert_before(self.draft, self.node, op_type, *inputs, **attributes)
        self.added += self.node.scope.producers[name]
        return name

    def after(self, op_type: str, *inputs: str, **attributes: Any) -> None:
        """Put a node behind this one, which takes over the name of its output."""
        self.added.append(insert_after(self.draft, self.node, op_type, *inputs, **attributes))

    def pass_on(self, name: str, position: int) -> bool:
        """Make an input of a list of integers that the function's caller gives. False if it is no such attribute."""
        found = self.node.attribute(name)
        if found is None or not found.ref_attr_name or found.type != AttributeProto.INTS:
            return False
        output = self.draft.new_value_name(self.node.scope, f"{self.node.outputs[0]}_{name}")
        proto = make_node(self.draft, "Constant", [], [output])
        proto.attribute.add(name="value_ints", type=found.type, ref_attr_name=text(found.ref_attr_name))
        insert_node(self.draft, self.node.scope, 0, proto)
        self.drop(name)
        self.feed(position, output)
        return True


Rule = Callable[[Crossing], None]
UP: dict[tuple[str, int], list[Rule]] = {}  # by operator, and the opset that the newer version came with
DOWN: dict[tuple[str, int], list[Rule]] = {}


def rule(table: dict[tuple[str, int], list[Rule]], opset: int, names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        for name in names.split():
            table.setdefault((name, opset), []).append(function)
        return function

    return register
