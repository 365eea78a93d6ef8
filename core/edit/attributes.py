"""Edits of a node's attributes."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from google.protobuf.message import Message
from onnx import AttributeProto

from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.guards import MissingError, require_alive, require_text
from onnxlens.core.edit.log import Slot
from onnxlens.core.edit.ordering import keep_sorted
from onnxlens.core.edit.setting import remove_item, set_item, write_item
from onnxlens.core.errors import LoadError
from onnxlens.core.graph.constants import same_elements
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.protos import copy_of
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.graph.text import text
from onnxlens.core.operators.attributes import FIELDS, ITEM_KINDS, AttributeReference, attribute_kind, make_attribute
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
        slot, store, kind = Slot(node, "attribute", name), editor.index.store, expected_kind(node, name)
        tells_no_kind = isinstance(value, AttributeReference) or (isinstance(value, list | tuple) and not value)
        if not kind and tells_no_kind and (earlier := editor.log.find(slot, lambda old: old is not None)):
            kind = attribute_kind(earlier.value)
        attribute, old = make_attribute(name, value, kind, store), slot.current()
        if is_plain(value):
            editor.script_as("{}.attributes[{}] = {}", node, name, attribute)
        if old is not None and old.HasField("doc_string"):
            attribute.doc_string = text(old.doc_string)
        is_same = partial(_holds, store, attribute, is_plain(value))
        if old is None or not is_same(old):
            set_item(editor, slot, attribute, is_same)
        elif attribute != old and not (old.type and attribute.HasField("t")):  # this mends one that is malformed
            write_item(editor, slot, attribute)
        if node.captures:
            keep_sorted(editor, node)


def _holds(store: TensorStore, new: AttributeProto, is_plain: bool, old: AttributeProto) -> bool:
    """Whether reading `old` gives the value that `new` was made from."""
    if attribute_kind(old) != new.type or text(old.ref_attr_name) != new.ref_attr_name:
        return False
    if new.ref_attr_name:
        return True
    ours, theirs = (getattr(each, FIELDS[new.type]) for each in (new, old))
    pairs = zip(ours, theirs, strict=True) if new.type in ITEM_KINDS else [(ours, theirs)]
    if new.type in ITEM_KINDS and len(ours) != len(theirs):
        return False
    if is_plain and new.type in (AttributeProto.TENSOR, AttributeProto.TENSORS):
        return all(same_elements(store.tensor(a), store.tensor(b)) for a, b in pairs)
    return all(_spelled(store, a) == _spelled(store, b) for a, b in pairs)


def _spelled(store: TensorStore, item: Any) -> str | bytes:
    if not isinstance(item, Message):
        return repr(item)  # which tells -0.0 from 0.0, and makes a NaN equal to itself
    copy = copy_of(item)
    with suppress(LoadError):
        store.fill(copy)
    return copy.SerializeToString()


def set_attribute_on_all(editor: Editor, nodes: Iterable[GraphNode], name: str, value: Any) -> None:
    """One undo step. If one node refuses the value, none changes."""
    chosen = list(nodes)
    with editor.transaction(f"Set {name} of {count(len(chosen), 'node')}"):
        for node in chosen:
            set_attribute(editor, node, name, value)


def remove_attribute(editor: Editor, node: GraphNode, name: str) -> None:
    with editor.transaction(f"Remove {name} of {node.op_type}"):
        require_alive(node)
        slot = Slot(node, "attribute", name)
        if slot.current() is None:
            raise MissingError(f"{node.describe()} has no attribute {quoted(str(name))}.")
        editor.script_as("del {}.attributes[{}]", node, name)
        remove_item(editor, slot, most=1)
