"""Edits of a node's attributes."""

from collections.abc import Iterable
from typing import Any

from google.protobuf.message import Message

from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.guards import MissingError, require_alive, require_text
from onnxlens.core.edit.ordering import keep_sorted
from onnxlens.core.edit.steps import Splice
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.text import text
from onnxlens.core.operators.attributes import AttributeReference, attribute_kind, make_attribute
from onnxlens.core.operators.schemas import schema_of
from onnxlens.core.wording import count, quoted


def is_plain(value: Any) -> bool:
    """Whether reading the attribute back gives a value that makes the very same attribute."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return not isinstance(value, Message | AttributeReference)


def expected_kind(node: GraphNode, name: str) -> int | None:
    """The kind that the schema gives this attribute, or else the kind that it has now."""
    schema = schema_of(node)
    if schema and name in schema.attributes:
        return schema.attributes[name].kind
    existing = node.attribute(name)
    return None if existing is None else attribute_kind(existing)


def set_attribute(editor: Editor, node: GraphNode, name: str, value: Any) -> None:
    with editor.transaction(f"Set {name} of {node.op_type}"):
        require_alive(node)
        name = require_text(name, "An attribute's name", may_be_empty=False)
        attribute = make_attribute(name, value, expected_kind(node, name), editor.index.store)
        if is_plain(value):
            editor.script_as("{}.attributes[{}] = {}", node, name, attribute)
        position = _position(node, name)
        if position is None:
            end = len(node.proto.attribute)
            editor.apply(Splice(node, "attribute", end, end, [attribute]))
        else:
            old = node.proto.attribute[position]
            if old.HasField("doc_string"):
                attribute.doc_string = text(old.doc_string)
            if attribute.SerializeToString() != old.SerializeToString():
                editor.apply(Splice(node, "attribute", position, position + 1, [attribute]))
        if node.captures:
            keep_sorted(editor, node)


def set_attribute_on_all(editor: Editor, nodes: Iterable[GraphNode], name: str, value: Any) -> None:
    """One undo step. If one node refuses the value, none changes."""
    chosen = list(nodes)
    with editor.transaction(f"Set {name} of {count(len(chosen), 'node')}"):
        for node in chosen:
            set_attribute(editor, node, name, value)


def remove_attribute(editor: Editor, node: GraphNode, name: str) -> None:
    with editor.transaction(f"Remove {name} of {node.op_type}"):
        require_alive(node)
        position = _position(node, name)
        if position is None:
            raise MissingError(f"{node.describe()} has no attribute {quoted(str(name))}.")
        editor.script_as("del {}.attributes[{}]", node, name)
        editor.apply(Splice(node, "attribute", position, position + 1, []))


def _position(node: GraphNode, name: str) -> int | None:
    return next((k for k, attribute in enumerate(node.proto.attribute) if text(attribute.name) == name), None)
