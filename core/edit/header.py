"""Edits of what describes a model or a graph: versions, producer, doc strings, metadata and opset imports."""

from typing import Any

from onnx import FunctionProto, ModelProto, OperatorSetIdProto, StringStringEntryProto

from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.guards import MissingError, require_alive, require_integer, require_text
from onnxlens.core.edit.steps import SetField, Splice, Target
from onnxlens.core.errors import EditError
from onnxlens.core.graph.index import ModelIndex, Scope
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


def set_field(editor: Editor, target: Target, field: str, value: str | int) -> None:
    """Within a transaction: set a scalar, unless it has this value already. Empty text clears it."""
    if getattr(target.proto, field) != value:
        editor.apply(SetField(target, field, None if value == "" else value))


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


def set_metadata(editor: Editor, key: str, value: str) -> None:
    key, value = require_text(key, "A metadata key", may_be_empty=False), require_text(value, "A metadata value")
    with editor.transaction(f"Set metadata {key}"):
        editor.script_as("model.metadata[{}] = {}", key, value)
        entries = editor.index.proto.metadata_props
        first, *repeats = [k for k, entry in enumerate(entries) if text(entry.key) == key] or [len(entries)]
        for position in reversed(repeats):
            editor.apply(Splice(editor.index, "metadata_props", position, position + 1, []))
        if first == len(entries) or entries[first].value != value:
            entry = StringStringEntryProto(key=key, value=value)
            editor.apply(Splice(editor.index, "metadata_props", first, min(first + 1, len(entries)), [entry]))


def remove_metadata(editor: Editor, key: str) -> None:
    with editor.transaction(f"Remove metadata {key}"):
        positions = [k for k, entry in enumerate(editor.index.proto.metadata_props) if text(entry.key) == key]
        if not positions:
            raise MissingError(f"There is no metadata {quoted(str(key))}.")
        editor.script_as("del model.metadata[{}]", key)
        for position in reversed(positions):
            editor.apply(Splice(editor.index, "metadata_props", position, position + 1, []))


def _imports(editor: Editor, root: Scope | None, domain: str) -> tuple[ModelIndex | Scope, Any, list[int]]:
    target: ModelIndex | Scope = root if root and root.is_function else editor.index
    assert isinstance(target.proto, ModelProto | FunctionProto)
    entries = target.proto.opset_import
    return (
        target,
        entries,
        [k for k, entry in enumerate(entries) if canonical_domain(entry.domain) == canonical_domain(domain)],
    )


def set_opset(editor: Editor, domain: str, version: int, root: Scope | None = None) -> None:
    """Import a domain, into the model or into the function `root`. No node is converted."""
    domain, version = require_text(domain, "A domain"), require_integer(version, "An opset", 1, 2**31 - 1)
    with editor.transaction(f"Set opset of {domain or 'ai.onnx'}"):
        target, entries, positions = _imports(editor, root, domain)
        editor.script_as("{}.opsets[{}] = {}", root or editor.index.main, domain, version)
        if not positions:
            entry = OperatorSetIdProto(domain=domain, version=version)
            editor.apply(Splice(target, "opset_import", len(entries), len(entries), [entry]))
        for position in positions:
            if entries[position].version != version:
                entry = copy_of(entries[position])
                entry.version = version
                editor.apply(Splice(target, "opset_import", position, position + 1, [entry]))


def remove_opset(editor: Editor, domain: str, root: Scope | None = None) -> None:
    with editor.transaction(f"Remove opset of {domain or 'ai.onnx'}"):
        target, _, positions = _imports(editor, root, domain)
        if not positions:
            raise MissingError(f"The domain {quoted(domain or 'ai.onnx')} is not imported.")
        editor.script_as("del {}.opsets[{}]", root or editor.index.main, domain)
        for position in reversed(positions):
            editor.apply(Splice(target, "opset_import", position, position + 1, []))


def import_domain(editor: Editor, root: Scope, domain: str) -> None:
    """Import a domain if it is missing: at the version used elsewhere, or else the one that suits its nodes best."""
    with editor.transaction("Add opset import"):
        if _imports(editor, root, domain)[2]:
            return
        elsewhere = next((version for each in editor.index.roots if (version := each.opset(domain))), None)
        set_opset(editor, domain, elsewhere or _best_opset(root, domain), root)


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
