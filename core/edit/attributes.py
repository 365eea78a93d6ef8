"""Edits of a node's attributes."""

from typing import Any

from onnxlens.core.edit.history import History
from onnxlens.core.edit.steps import Splice
from onnxlens.core.errors import EditError, NotFoundError
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.attributes import attribute_kind, make_attribute
from onnxlens.core.operators.registry import schema_of
from onnxlens.core.wording import quoted


def require_alive(node: GraphNode) -> None:
    if not node.alive:
        raise EditError(f"{node.describe()} is no longer in the model.")


def expected_kind(node: GraphNode, name: str) -> int | None:
    """The kind that the schema gives this attribute, or else the kind that it has now."""
    schema = schema_of(node)
    if schema and name in schema.attributes:
        return schema.attributes[name].kind
    existing = node.attribute(name)
    return None if existing is None else attribute_kind(existing)


def set_attribute(history: History, node: GraphNode, name: str, value: Any) -> None:
    with history.transaction(f"Set {name} of {node.op_type}"):
        require_alive(node)
        if not isinstance(name, str) or not name:
            raise EditError("An attribute needs a name.")
        attribute = make_attribute(name, value, expected_kind(node, name), history.index.store)
        position = _position(node, name)
        if position is None:
            end = len(node.proto.attribute)
            history.apply(Splice(node, "attribute", end, end, [attribute]))
            return
        old = node.proto.attribute[position]
        if old.HasField("doc_string"):
            attribute.doc_string = old.doc_string
        if attribute != old:
            history.apply(Splice(node, "attribute", position, position + 1, [attribute]))


def remove_attribute(history: History, node: GraphNode, name: str) -> None:
    with history.transaction(f"Remove {name} of {node.op_type}"):
        require_alive(node)
        position = _position(node, name)
        if position is None:
            raise NotFoundError(f"{node.describe()} has no attribute {quoted(name)}.")
        history.apply(Splice(node, "attribute", position, position + 1, []))


def _position(node: GraphNode, name: str) -> int | None:
    return next((k for k, attribute in enumerate(node.proto.attribute) if attribute.name == name), None)
