"""What one new node gives, or what is wrong with it; and the types of the plain numbers that it is given."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, helper

from onnxlens.core.build.wires import BuildError, Wire
from onnxlens.core.check.checker import Checker
from onnxlens.core.edit.contents import fit
from onnxlens.core.edit.literals import bound_element
from onnxlens.core.errors import EditError
from onnxlens.core.graph.elements import Array, Element, find_element
from onnxlens.core.graph.index import ModelIndex
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.graph.types import type_to_proto
from onnxlens.core.operators.facts import NOTHING, Fact
from onnxlens.core.operators.node_inference import Usage, evaluate
from onnxlens.core.operators.schema import Schema
from onnxlens.core.wording import one_line


def infer_plain(
    node: NodeProto, schema: Schema | None, inputs: Sequence[Fact | None], store: TensorStore
) -> list[Fact]:
    if schema is None:
        return [NOTHING] * len(node.output)
    attributes = tuple(attribute.SerializeToString() for attribute in node.attribute)
    outcome = evaluate(Usage(schema, attributes, tuple(inputs), (True,) * len(node.output)), store)
    for objection in outcome.objections:
        if objection.severity == "error" or objection.code == "attribute-unknown":
            raise BuildError(f"{node.op_type}: {objection.text}")
    return [*outcome.outputs, *[NOTHING] * len(node.output)][: len(node.output)]


def infer_nested(node: NodeProto, reads: Mapping[str, Fact], header: ModelProto, store: TensorStore) -> list[Fact]:
    """A node with subgraphs is checked as a model of its own."""
    model = ModelProto(ir_version=max(4, header.ir_version), opset_import=header.opset_import)
    model.graph.name = "node"
    model.graph.node.append(node)
    model.graph.input.extend(helper.make_value_info(name, type_to_proto(fact.type)) for name, fact in reads.items())
    index = ModelIndex(model, store)
    checker = Checker(index)
    if error := next((each for each in checker.findings() if each.severity == "error" and each.node), None):
        raise BuildError(error.message)
    return [Fact(checker.type_of(index.main, name)) for name in node.output]


def as_stored(value: Any, element: Element | None, floats: Element) -> Array:
    """In this element type. Without one, floats take the builder's precision and all else stays as NumPy has it."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise BuildError(f"{one_line(repr(value), 60)} is not an array: {error}") from None
    if array.dtype == object and not all(isinstance(item, str | bytes) for item in array.reshape(-1)):
        raise BuildError(f"{one_line(repr(value), 60)} is neither a value of this builder nor an array.")
    chosen = element or (floats if array.dtype in (np.float32, np.float64) else find_element(array.dtype))
    if chosen is None:
        raise BuildError(f"ONNX has no element type for {array.dtype}.")
    try:
        return fit(array, chosen)
    except EditError as error:
        raise BuildError(str(error)) from None


def element_for(schema: Schema | None, operands: Sequence[Any], position: int) -> Element | None:
    """The type of the wires that this input must agree with, or else the only one that it takes."""
    elements = [each._fact.type.element if isinstance(each, Wire) else 0 for each in operands]
    return bound_element(schema, elements, position)
