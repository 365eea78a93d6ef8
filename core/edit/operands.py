"""Constants for one node's inputs: new ones that suit it, and private copies of shared ones."""

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto

from onnxlens.core.edit.attributes import set_attribute
from onnxlens.core.edit.guards import require_alive
from onnxlens.core.edit.history import History
from onnxlens.core.edit.names import fresh_value_name
from onnxlens.core.edit.nodes import add_node, add_operator, connect
from onnxlens.core.edit.weights import as_array, blank, require_constant, set_initializer
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.operators.registry import schema_of
from onnxlens.core.operators.schema import parameter_at, parameter_label
from onnxlens.core.operators.usage import allowed_types


def uses(scope: Scope, name: str) -> int:
    """How many inputs and graph outputs read a value, in subgraphs too. Above 1, an edit of it is felt elsewhere."""

    def inside(current: Scope) -> int:
        readers = current.consumers.get(name, ())
        nested = (inner for node in readers for inner in node.subgraphs if not inner.defines(name))
        return sum(node.inputs.count(name) for node in readers) + current.outputs.count(name) + sum(map(inside, nested))

    return inside(scope.home(name) or scope)


def unshare(history: History, node: GraphNode, position: int) -> str:
    """Give one input its own copy of a constant, if others read it too. Returns the name that it then reads."""
    name = node.inputs[position]
    with history.transaction(f"Copy {name}"):
        require_alive(node)
        _, tensor = require_constant(node.scope, name)
        return name if uses(node.scope, name) == 1 else _feed(history, node, position, f"{name}_copy", tensor.array())


def suggest_constant(history: History, node: GraphNode, position: int) -> Array:
    """A starting value of a type that this input accepts: int64 for a Reshape's shape, the data's type for an Add."""
    schema = schema_of(node)
    parameter = parameter_at(schema.inputs, position) if schema else None
    if schema is None or parameter is None:
        return np.zeros((), np.float32)
    fellows = (
        history.type_of(node.scope, name).element
        for other, name in enumerate(node.inputs)
        if name and other != position and (each := parameter_at(schema.inputs, other)) and each.type == parameter.type
    )
    allowed = [each.element for each in allowed_types(schema, parameter.type) if each.kind == "tensor"]
    choices = (*fellows, TensorProto.FLOAT, TensorProto.INT64, *allowed)
    element = next(code for code in choices if code and (code in allowed or not allowed))
    if parameter.name == "shape" and element == TensorProto.INT64:
        return np.array([-1 if schema.name == "Reshape" else 1], np.int64)
    return blank(
        [1] if element == TensorProto.INT64 and parameter.name != "indices" and len(allowed) <= 2 else [], element
    )


def add_constant_input(history: History, node: GraphNode, position: int, value: ArrayLike | None = None) -> str:
    """Feed an input from a new constant, by default the suggested one. Returns its name."""
    with history.transaction(f"Add constant to {node.op_type}"):
        require_alive(node)
        schema = schema_of(node)
        stem = f"{node.name or node.op_type}_{parameter_label(schema.inputs if schema else (), position)}"
        array = suggest_constant(history, node, position) if value is None else as_array(value, stem)
        return _feed(history, node, position, stem, array)


def _feed(history: History, node: GraphNode, position: int, stem: str, array: Array) -> str:
    scope, name = node.scope, fresh_value_name(node.scope, stem)
    if takes_initializers(scope):
        set_initializer(history, scope, name, array)
    else:
        add_node(history, scope, "Constant", [], [name], attributes={"value": array})
    connect(history, node, position, name)
    return name


def takes_initializers(scope: Scope) -> bool:
    """Before IR version 4 an initializer is an input too, and a subgraph's inputs are fixed by its operator."""
    return not scope.is_function and not (scope.owner and scope.index.proto.ir_version < 4)


def cast_input(history: History, node: GraphNode, position: int, element: int) -> None:
    """Put a Cast in front of one input."""
    with history.transaction(f"Cast an input of {node.op_type}"):
        require_alive(node)
        cast = add_operator(history, node.scope, "Cast", "", [node.inputs[position]])
        set_attribute(history, cast, "to", element)
        connect(history, node, position, cast.outputs[0])
