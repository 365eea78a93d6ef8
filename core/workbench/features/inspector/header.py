"""Editors for what describes a model or a graph: names, versions, opset imports and metadata."""

from collections.abc import Mapping
from functools import partial

from onnx import FunctionProto, StringStringEntryProto

from onnxlens.core.edit import header
from onnxlens.core.errors import EditError
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.text import text
from onnxlens.core.wording import one_line, quoted
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.dialogs import ask, whole_number
from onnxlens.core.workbench.features.inspector import fields
from onnxlens.core.workbench.forms import Action, Field, Section, removal
from onnxlens.core.workbench.truncation import listed

_LABELS = {"producer_version": "its version", "model_version": "version"}


def model_fields(bench: Workbench) -> list[Field]:
    history, proto = bench.document.history, bench.document.index.proto

    def set_number(name: str, typed: str) -> None:
        header.set_model_field(history, name, whole_number(typed.strip() or "0", f"The {header.MODEL_FIELDS[name]}"))

    def editor(name: str) -> Field:
        label, value = _LABELS.get(name, header.MODEL_FIELDS[name]), getattr(proto, name)
        if isinstance(value, int):
            return Field(name, label, str(value or ""), "edit", submit=partial(set_number, name))
        return fields.editable(name, label, value, partial(header.set_model_field, history, name))

    return [editor(name) for name in header.MODEL_FIELDS]


def graph_fields(bench: Workbench, scope: Scope, labels: tuple[str, str] = ("name", "description")) -> list[Field]:
    assign = partial(header.set_graph_field, bench.document.history, scope)
    return [
        fields.editable(f"graph:{name}", label, getattr(scope.proto, name), partial(assign, name))
        for name, label in zip(("name", "doc_string"), labels, strict=True)
    ]


def opsets(bench: Workbench, root: Scope) -> Section:
    history = bench.document.history
    imports = (root.proto if isinstance(root.proto, FunctionProto) else root.index.proto).opset_import

    def assign(domain: str, typed: str) -> None:
        header.set_opset(history, domain, whole_number(typed, "An opset"), root)

    def add() -> None:
        asked = [
            Field("domain", "domain", "", "edit", placeholder="com.microsoft"),
            Field("opset", "opset", "1", "edit"),
        ]
        ask(bench, "Import an opset", asked, "Import", import_new)

    def import_new(typed: Mapping[str, str]) -> None:
        domain = typed["domain"].strip()
        shown = domain or "ai.onnx"
        if entry := next((each for each in imports if (text(each.domain) or "ai.onnx") == shown), None):
            raise EditError(f"{quoted(shown)} is imported already, at opset {entry.version}. Change it in its row.")
        assign(domain, typed["opset"])

    rows = []
    for position, entry in enumerate(imports):
        domain = text(entry.domain)
        row = Field(f"opset:{position}", one_line(domain or "ai.onnx", 80), str(entry.version), "edit")
        row.help = "Changing this converts no node; the Transform menu does."
        row.submit, remove = partial(assign, domain), partial(header.remove_opset, history, domain, root)
        row.actions = [removal(f"{row.id}:remove", f"Remove {row.label}", remove)]
        rows.append(row)
    return Section("Opsets", rows, actions=[Action("opset:add", "Import an opset", add, "plus")])


def model_metadata(bench: Workbench) -> Section:
    history, entries = bench.document.history, bench.document.index.proto.metadata_props

    def row(position: int, entry: StringStringEntryProto) -> Field:
        key = text(entry.key)
        assign, remove = partial(header.set_metadata, history, key), partial(header.remove_metadata, history, key)
        field = fields.editable(f"metadata:{position}", one_line(key, 200), entry.value, assign)
        field.actions = [removal(f"{field.id}:remove", f"Remove {field.label}", remove)]
        return field

    def put(typed: Mapping[str, str]) -> None:
        if any(text(entry.key) == typed["key"] for entry in entries):
            raise EditError(f"There is an entry {quoted(typed['key'])} already.")
        header.set_metadata(history, typed["key"], typed["value"])

    asked = [Field("key", "key", "", "edit"), Field("value", "value", "", "edit")]
    add = Action("metadata:add", "Add metadata", partial(ask, bench, "Add metadata", asked, "Add", put), "plus")
    return Section("Metadata", listed(bench, "metadata", entries, row), actions=[add])
