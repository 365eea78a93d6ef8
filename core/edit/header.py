"""Edits of what describes a model or a graph: versions, producer, doc strings, metadata and opset imports."""

from typing import Any

from onnx import FunctionProto, OperatorSetIdProto, StringStringEntryProto

from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.guards import MissingError, require_alive, require_integer, require_text
from onnxlens.core.edit.log import Slot
from onnxlens.core.edit.setting import remove_item, set_field, set_item
from onnxlens.core.edit.steps import Splice
from onnxlens.core.errors import EditError
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.protos import copy_of
from onnxlens.core.graph.text import canonical_domain, text
from onnxlens.core.graph.traversal import nodes_within
from onnxlens.core.operators.schemas import schemas
from onnxlens.core.wording import quoted

MODEL_FIELDS = {
    "producer_name": "producer",
    "producer_version": "producer version",
    "domain": "domain",
    "model_version": "model version",
    "ir_version": "IR version",
    "doc_string": "description",
}


def set_model_field(editor: Editor, field: str, value: Any) -> None:
    """`field` is one of MODEL_FIELDS."""
    what = f"The {MODEL_FIELDS[field]}"
    checked = require_integer(value, what) if field in ("model_version", "ir_version") else require_text(value, what)
    with editor.transaction(f"Set {MODEL_FIELDS[field]}"):
        editor.script_as(f"model.{field} = {{}}", checked)
        set_field(editor, editor.index, field, checked)


def set_graph_field(editor: Editor, scope: Scope, field: str, value: str) -> None:
    """`field` is 'name' or 'doc_string'. The calls of a function follow its name."""
    what = "name" if field == "name" else "description"
    value = require_text(value, f"A graph's {what}", may_be_empty=not (scope.is_function and field == "name"))
    with editor.transaction(f"Set graph {what}"):
        require_alive(scope)
        editor.script_as(f"{{:graph}}.{field} = {{}}", scope, value)
        if isinstance(proto := scope.proto, FunctionProto) and field == "name":
            if (
                editor.index.functions.get((canonical_domain(proto.domain), value, text(proto.overload)), scope)
                is not scope
            ):
                raise EditError(f"There is a function {quoted(value)} already.")
            for node in [node for node in editor.index.nodes.values() if node.function is scope]:
                set_field(editor, node, "op_type", value)
        set_field(editor, scope, field, value)


def set_metadata(editor: Editor, key: str, value: str, node: GraphNode | None = None) -> None:
    """Of a node, or else of the model."""
    key, value = require_text(key, "A metadata key", may_be_empty=False), require_text(value, "A metadata value")
    with editor.transaction(f"Set metadata {key}"):
        require_alive(node or editor.index.main)
        editor.script_as("{}.metadata[{}] = {}", node or editor.index.main, key, value)
        slot = Slot(node or editor.index, "metadata_props", key)
        for position in reversed(slot.positions()[1:]):
            editor.apply(Splice(slot.target, "metadata_props", position, position + 1, []))
        if (old := slot.current()) is None or old.value != value:
            set_item(editor, slot, StringStringEntryProto(key=key, value=value), lambda old: text(old.value) == value)


def remove_metadata(editor: Editor, key: str, node: GraphNode | None = None) -> None:
    with editor.transaction(f"Remove metadata {key}"):
        require_alive(node or editor.index.main)
        slot = Slot(node or editor.index, "metadata_props", key)
        if slot.current() is None:
            raise MissingError(f"There is no metadata {quoted(str(key))}.")
        editor.script_as("del {}.metadata[{}]", node or editor.index.main, key)
        remove_item(editor, slot)


def import_slot(editor: Editor, root: Scope | None, domain: str) -> Slot:
    """A domain's import in the function `root`, or else in the model."""
    return Slot(root if root and root.is_function else editor.index, "opset_import", canonical_domain(domain))


def set_opset(editor: Editor, domain: str, version: int, root: Scope | None = None) -> None:
    """Import a domain, into the model or into the function `root`. No node is converted."""
    domain, version = require_text(domain, "A domain"), require_integer(version, "An opset", 1, 2**31 - 1)
    with editor.transaction(f"Set opset of {domain or 'ai.onnx'}"):
        slot = import_slot(editor, root, domain)
        editor.script_as("{}.opsets[{}] = {}", root or editor.index.main, domain, version)
        positions = slot.positions()
        if len(positions) < 2:
            entry = copy_of(slot.current()) or OperatorSetIdProto(domain=domain)
            if entry.version != version:
                entry.version = version
                set_item(editor, slot, entry, lambda old: old.version == version)
        for position in positions if len(positions) > 1 else ():
            if (entry := copy_of(slot.items[position])).version != version:
                entry.version = version
                editor.apply(Splice(slot.target, "opset_import", position, position + 1, [entry]))


def remove_opset(editor: Editor, domain: str, root: Scope | None = None) -> None:
    with editor.transaction(f"Remove opset of {domain or 'ai.onnx'}"):
        slot = import_slot(editor, root, domain)
        # A program that adds a node, removes it and then removes its import must not fail on the last step.
        went_with_its_node = [note.value for note in editor.log.notes(("imported for a node", slot))[-1:]] == [None]
        if slot.current() is None and not went_with_its_node:
            raise MissingError(f"The domain {quoted(domain or 'ai.onnx')} is not imported.")
        editor.script_as("del {}.opsets[{}]", root or editor.index.main, domain)
        remove_item(editor, slot)


def import_domain(editor: Editor, root: Scope, domain: str) -> None:
    """Import a domain if it is missing: at the version used elsewhere, or else the one that suits its nodes best."""
    with editor.transaction("Add opset import"):
        slot = import_slot(editor, root, domain)
        if slot.current() is None:
            elsewhere = next((version for each in editor.index.roots if (version := each.opset(domain))), None)
            version = elsewhere or _best_opset(root, domain)
            editor.remember(("imported for a node", slot), version)
            set_opset(editor, domain, version, root)


def release_domain(editor: Editor, root: Scope, domain: str) -> None:
    """Within a transaction: remove an import that came with a node, once the last node of its domain has gone."""
    slot = import_slot(editor, root, domain)
    version = editor.log.latest(("imported for a node", slot))
    if version and (entry := slot.current()) and entry.version == version and not uses_domain(root, domain):
        editor.remember(("imported for a node", slot), None)
        remove_item(editor, slot)


def uses_domain(root: Scope, domain: str) -> bool:
    """Whether the function `root`, or else the model, has a node of this domain."""
    nodes = nodes_within(root) if root.is_function else root.index.nodes.values()
    return any(node.domain == domain for node in nodes)


def _best_opset(root: Scope, domain: str) -> int:
    """The oldest of the versions under which the most nodes have the right inputs and attributes."""
    nodes = [node for node in nodes_within(root) if node.domain == domain]
    uses = {
        (node.op_type, len(node.inputs), frozenset(text(each.name) for each in node.proto.attribute)) for node in nodes
    }
    versions = {schema.since_version for name, _, _ in uses for schema in schemas.versions(name, domain)}

    def fitting(opset: int) -> int:
        return sum(
            (schema := schemas.find(name, domain, opset)) is not None
            and not schema.deprecated
            and attributes <= schema.attributes.keys()
            and inputs >= sum(each.option == "single" for each in schema.inputs)
            and (inputs <= len(schema.inputs) or any(each.option == "variadic" for each in schema.inputs))
            for name, inputs, attributes in uses
        )

    floor = 1 if domain else 13  # runtimes have dropped the early opsets, so those come only where they fit better
    return max({floor, *versions}, key=lambda opset: (fitting(opset), opset >= floor, -abs(opset - floor)))
