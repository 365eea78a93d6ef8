"""The inspector for the model, a subgraph or a function."""

from typing import TYPE_CHECKING

from onnx import FunctionProto

from onnxlens.core.analysis.summary import summarise
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.text import text
from onnxlens.core.wording import byte_size, count, one_line
from onnxlens.core.workbench.drawing import scope_title
from onnxlens.core.workbench.forms import Field, Form, Section
from onnxlens.core.workbench.inspector import fields

if TYPE_CHECKING:
    from onnxlens.core.workbench.workbench import Workbench


def model_form(bench: "Workbench") -> Form:
    index, summary = bench.document.index, summarise(bench.document.index)
    proto = index.proto
    about = fields.facts(
        {
            "producer": f"{text(proto.producer_name)} {text(proto.producer_version)}".strip(),
            "opsets": "\n".join(f"{domain or 'ai.onnx'} {version}" for domain, version in index.opsets.items()),
            "IR version": str(proto.ir_version),
            "graph": proto.graph.name,
            "domain": proto.domain,
            "version": str(proto.model_version or ""),
            "nodes": f"{summary.nodes:,}",
            "weights": f"{summary.weights:,} ({byte_size(summary.weight_bytes)})" if summary.weights else "",
            "description": proto.doc_string,
            "graph notes": proto.graph.doc_string,
        }
    )

    def function_field(position: int, body: Scope) -> Field:
        return fields.link(
            bench, f"function:{position}", "", text(body.proto.name), body, count(len(body.nodes), "node")
        )

    sections = [
        Section("", about),
        *_interface(bench, index.main),
        fields.metadata(bench, [*proto.metadata_props, *proto.graph.metadata_props]),
        Section("Functions", fields.listed(bench, "function", index.function_scopes, function_field)),
        fields.operator_counts(bench, index.nodes.values(), folded=True),
    ]
    return Form("model", one_line(bench.document.title, 200), sections, "model", "accent")


def graph_form(bench: "Workbench", scope: Scope) -> Form:
    proto = scope.proto
    about = fields.facts({"name": proto.name, "nodes": f"{len(scope.nodes):,}", "description": proto.doc_string})
    if isinstance(proto, FunctionProto):
        attributes = [*proto.attribute, *(attribute.name for attribute in proto.attribute_proto)]
        opsets = [f"{text(entry.domain) or 'ai.onnx'} {entry.version}" for entry in proto.opset_import]
        about += fields.facts(
            {"domain": proto.domain, "opsets": "\n".join(opsets), "attributes": ", ".join(map(text, attributes))}
        )
    if scope.owner:
        about.append(fields.node_link(bench, "owner", scope.owner))
    sections = [
        Section("", about),
        *_interface(bench, scope),
        fields.value_list(bench, "Outer values", [(scope, name) for name in scope.outer_names()]),
        fields.metadata(bench, proto.metadata_props),
        fields.operator_counts(bench, scope.nodes, folded=True),
    ]
    return Form(
        f"graph:{scope.id}",
        one_line(scope_title(scope), 200),
        sections,
        "function" if scope.is_function else "subgraph",
        "control",
    )


def _interface(bench: "Workbench", scope: Scope) -> list[Section]:
    return [
        fields.value_list(bench, "Inputs", [(scope, name) for name in scope.inputs if not scope.has_initializer(name)]),
        fields.value_list(bench, "Outputs", [(scope, name) for name in scope.outputs]),
    ]
