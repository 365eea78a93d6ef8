"""Spelling out an operator that an older opset lacks, in those that it has."""

from typing import Any

import numpy as np
from onnx import FunctionProto, TensorProto, defs

from onnxlens.core.edit.nodes import insert_node, make_node, set_node_inputs
from onnxlens.core.edit.steps import SetField, Splice
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.protos import copy_of
from onnxlens.core.graph.types import type_to_proto
from onnxlens.core.operators.registry import schema_of
from onnxlens.core.operators.usage import without_shape
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.inlining import inline_body
from onnxlens.core.transform.opsets.crossing import BlockedError, Crossing


def expand(draft: Draft, node: GraphNode) -> bool:
    """At the node's present opset. False if ONNX does not define it in terms of others."""
    schema, opset = schema_of(node), node.scope.opset(node.domain) or 0
    if schema is None or schema.source != "onnx":
        return False
    if node.op_type == "LayerNormalization":
        try:
            _layer_norm(Crossing(draft, node, schema), opset)
        except BlockedError:
            return False
        return True
    definition: Any = defs.get_schema(node.op_type, opset, node.domain)
    defaults = [each.default_value for each in definition.attributes.values() if each.default_value.name]
    types = [draft.type_of(node.scope, name) for name in node.inputs]
    if fixed := [each for each in definition.function_opset_versions if each <= opset]:
        encoded = definition.get_function_with_opset_version(max(fixed))
    elif varying := [each for each in definition.context_dependent_function_opset_versions if each <= opset]:
        if any(name and without_shape(each).kind == "unknown" for name, each in zip(node.inputs, types, strict=True)):
            return False
        if any(each.ref_attr_name for each in node.proto.attribute):
            return False
        proto = copy_of(node.proto)
        proto.attribute.extend(each for each in defaults if node.attribute(each.name) is None)
        given = [type_to_proto(each).SerializeToString() for each in types]
        encoded = definition.get_context_dependent_function_with_opset_version(
            max(varying), proto.SerializeToString(), given
        )
    else:
        return False
    function = FunctionProto.FromString(encoded)
    function.attribute_proto.extend(defaults)
    return bool(function.node) and bool(inline_body(draft, node, function))


def _layer_norm(at: Crossing, opset: int) -> None:
    """ONNX's own definition fails where the scale broadcasts, and takes the variance in a way that cancels badly."""
    node, axis, epsilon, dtype, x = at.node, at.get("axis"), at.get("epsilon"), at.dtype(), at.input(0)
    axes = list(range(axis if axis < 0 else axis - at.rank(), 0))
    element, is_half = at.draft.type_of(node.scope, x).element, dtype.itemsize < 4

    def mean(name: str) -> str:
        if opset < 18:
            return at.before("ReduceMean", name, axes=axes)
        return at.before("ReduceMean", name, np.array(axes, np.int64))

    x = at.before("Cast", x, to=TensorProto.FLOAT) if is_half else x
    centred = at.before("Sub", x, centre := mean(x))
    variance = mean(at.before("Mul", centred, centred))
    spread = at.before("Sqrt", at.before("Add", variance, np.array(epsilon, np.float32 if is_half else dtype)))
    result = at.before("Div", centred, spread)
    result = at.before("Cast", result, to=element) if is_half else result
    operands = [at.before("Mul", result, at.input(1)), at.input(2)] if at.input(2) else [result, at.input(1)]
    statistics = list(zip(node.outputs[1:], [centre, spread], ["Identity", "Reciprocal"], strict=False))
    stash = at.get("stash_type")
    at.draft.apply(SetField(node, "op_type", "Add" if at.input(2) else "Mul"))
    at.draft.apply(Splice(node, "attribute", 0, len(node.proto.attribute), []))
    at.draft.apply(Splice(node, "output", 1, len(node.outputs), []))
    set_node_inputs(at.draft, node, operands)
    for name, source, op_type in statistics:
        if name:
            source = source if op_type == "Identity" else at.before(op_type, source)
            insert_node(
                at.draft, node.scope, node.scope.position(node), make_node(at.draft, "Cast", [source], [name], to=stash)
            )
