"""What one node reads and gives: new constants, private copies of shared ones, and helper nodes around it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto

from onnxlens.core.edit.attributes import set_attribute
from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.guards import require_alive
from onnxlens.core.edit.literals import allowed_elements, fellow_inputs
from onnxlens.core.edit.nodes import add_operator, connect, insert_node, make_node, name_stem
from onnxlens.core.edit.steps import Splice
from onnxlens.core.edit.weights import add_constant, as_array, blank, require_constant
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.traversal import scopes_reading
from onnxlens.core.operators.schema import parameter_at, parameter_label
from onnxlens.core.operators.schemas import schema_of


def uses(scope: Scope, name: str) -> int:
    """How many inputs and graph outputs read a value, in subgraphs too. Above 1, an edit of it is felt elsewhere."""
    return sum(
        sum(node.inputs.count(name) for node in each.consumers.get(name, ())) + each.outputs.count(name)
        for each in scopes_reading(scope.home(name) or scope, name)
    )


def unshare(editor: Editor, node: GraphNode, position: int) -> str:
    """Give one input its own copy of a constant, if others read it too. Returns the name that it then reads."""
    name = node.inputs[position]
    with editor.transaction(f"Copy {name}"):
        require_alive(node)
        _, tensor = require_constant(node.scope, name)
        if uses(node.scope, name) > 1:
            connect(editor, node, position, add_constant(editor, node.scope, f"{name}_copy", tensor.array()))
        return node.inputs[position]


def suggest_constant(editor: Editor, node: GraphNode, position: int) -> Array:
    """A starting value of a type that this input accepts: int64 for a Reshape's shape, the data's type for an Add."""
    schema = schema_of(node)
    parameter = parameter_at(schema.inputs, position) if schema else None
    if schema is None or parameter is None:
        return np.zeros((), np.float32)
    others = (k for k in fellow_inputs(schema, len(node.inputs), position) if k != position and node.inputs[k])
    fellows = (editor.type_of(node.scope, node.inputs[k]).element for k in others)
    allowed = allowed_elements(schema, position)
    choices = (*fellows, TensorProto.FLOAT, TensorProto.INT64, *allowed)
    element = next(code for code in choices if code and (code in allowed or not allowed))
    if parameter.name == "shape" and element == TensorProto.INT64:
        return np.array([-1 if schema.name == "Reshape" else 1], np.int64)
    return blank(
        [1] if element == TensorProto.INT64 and parameter.name != "indices" and len(allowed) <= 2 else [], element
    )


def add_constant_input(editor: Editor, node: GraphNode, position: int, value: ArrayLike | None = None) -> str:
    """Feed an input from a new constant, by default the suggested one. Returns its name."""
    with editor.transaction(f"Add constant to {node.op_type}"):
        require_alive(node)
        schema = schema_of(node)
        role = parameter_label(schema.inputs if schema else (), position)
        array = suggest_constant(editor, node, position) if value is None else as_array(value, role)
        set_input(editor, node, position, array, role)
        return node.inputs[position]


def set_input(editor: Editor, node: GraphNode, position: int, value: str | Array, role: str = "") -> None:
    """Within a transaction: like `connect`, but an array becomes a constant, named for the node and the `role`."""
    if not isinstance(value, str):
        value = add_constant(editor, node.scope, f"{name_stem(node)}_{role or position}", value)
    connect(editor, node, position, value)


def insert_before(editor: Editor, node: GraphNode, op_type: str, /, *inputs: str | Array, **attributes: Any) -> str:
    """Within a transaction: put a helper node in front of a node, and give its output. Arrays become constants."""
    scope, stem = node.scope, f"{name_stem(node)}_{op_type}"
    reads = [each if isinstance(each, str) else add_constant(editor, scope, f"{stem}_in", each) for each in inputs]
    proto = make_node(editor, op_type, reads, [editor.new_value_name(scope, f"{stem}_output")], **attributes)
    if node.name:
        proto.name = editor.new_node_name(stem)
    return insert_node(editor, scope, scope.position(node), proto).outputs[0]


def insert_after(
    editor: Editor, node: GraphNode, op_type: str, /, *inputs: str, position: int = 0, **attributes: Any
) -> GraphNode:
    """Within a transaction: put a node behind this one. It reads the output at `position`, and takes over its name."""
    scope, result = node.scope, node.outputs[position]
    between = editor.new_value_name(scope, f"{result}_before_{op_type}")
    editor.apply(Splice(node, "output", position, position + 1, [between]))
    proto = make_node(editor, op_type, [between, *inputs], [result], **attributes)
    if node.name:
        proto.name = editor.new_node_name(f"{node.name}_{op_type}")
    return insert_node(editor, scope, scope.position(node) + 1, proto)


def cast_input(editor: Editor, node: GraphNode, position: int, element: int) -> None:
    """Put a Cast in front of one input."""
    with editor.transaction(f"Cast an input of {node.op_type}"):
        require_alive(node)
        cast = add_operator(editor, node.scope, "Cast", "", [node.inputs[position]])
        set_attribute(editor, cast, "to", element)
        connect(editor, node, position, cast.outputs[0])
