"""The inspector for the model, a subgraph or a function."""

from functools import partial

from onnx import FunctionProto

from onnxlens.core.analysis.summary import Summary, summarise
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.text import text
from onnxlens.core.wording import byte_size, count, one_line
from onnxlens.core.workbench.context import FeatureState, Workbench
from onnxlens.core.workbench.drawing import scope_title
from onnxlens.core.workbench.edit_queue import MOST_QUICK_NODES
from onnxlens.core.workbench.features.editing.values import interface_names, open_add_input, open_add_output
from onnxlens.core.workbench.features.inspector import fields, header
from onnxlens.core.workbench.forms import Action, Field, Form, Section
from onnxlens.core.workbench.truncation import listed


class _Totals(FeatureState):
    """Those of a large model are counted behind the face."""

    _revision = -1
    _summary: Summary | None = None

    def summary(self) -> Summary | None:
        index = self.bench.document.index
        if len(index.nodes) <= 3 * MOST_QUICK_NODES:
            if self._revision != index.revision:
                self.bench.jobs.drop("totals")
                self._revision, self._summary = index.revision, summarise(index)
        elif self._revision != index.revision:
            self._revision, self._summary = index.revision, None
            self.bench.jobs.start("totals", "", lambda _: summarise(index), self._counted, self._failed)
        return self._summary

    def _counted(self, summary: Summary) -> None:
        self._summary = summary
        self.bench.panels["inspector"].refresh()

    def _failed(self, error: Exception) -> None:
        """The count takes no lock, so an edit may trip it. Another then follows."""
        if self._revision == self.bench.document.index.revision:
            self.bench.report(error)


def _totals(bench: Workbench) -> dict[str, str | bytes]:
    if (summary := _Totals.of(bench).summary()) is None:
        return {"nodes": f"{len(bench.document.index.nodes):,}", "weights": "counting…"}
    return {
        "nodes": f"{summary.nodes:,}" + f", with {count(summary.constants, 'Constant')}" * bool(summary.constants),
        "weights": f"{summary.weights:,} ({byte_size(summary.weight_bytes)})" if summary.weights else "",
    }


def model_form(bench: Workbench) -> Form:
    index = bench.document.index
    proto = index.proto
    about = fields.facts(
        {
            "made by": f"{text(proto.producer_name)} {text(proto.producer_version)}".strip(),
            "opsets": "\n".join(f"{domain or 'ai.onnx'} {version}" for domain, version in index.opsets.items()),
            **_totals(bench),
            "about": proto.doc_string,
        }
    )
    properties = [*header.model_fields(bench), *header.graph_fields(bench, index.main, ("graph name", "graph notes"))]
    imports = header.opsets(bench, index.main)
    imports.folded = True

    def function_field(position: int, body: Scope) -> Field:
        return fields.link(
            bench, f"function:{position}", "", text(body.proto.name), body, count(len(body.nodes), "node")
        )

    sections = [
        Section("", about),
        *_interface(bench, index.main),
        header.model_metadata(bench),
        fields.metadata(bench, proto.graph.metadata_props, folded=True, title="Graph metadata"),
        Section("Properties", properties, folded=True),
        imports,
        Section("Functions", listed(bench, "function", index.function_scopes, function_field)),
        fields.operator_counts(bench, index.nodes.values(), folded=True),
    ]
    return Form("model", one_line(bench.document.title, 200), sections, "model", "accent")


def graph_form(bench: Workbench, scope: Scope) -> Form:
    proto = scope.proto
    about = header.graph_fields(bench, scope) + fields.facts({"nodes": f"{len(scope.nodes):,}"})
    if isinstance(proto, FunctionProto):
        attributes = [*proto.attribute, *(attribute.name for attribute in proto.attribute_proto)]
        about += fields.facts({"domain": proto.domain, "attributes": ", ".join(map(text, attributes))})
    if scope.owner:
        about.append(fields.node_link(bench, "owner", scope.owner))
    sections = [
        Section("", about),
        *_interface(bench, scope),
        fields.value_list(bench, "Outer values", [(scope, name) for name in scope.outer_names()]),
        *([header.opsets(bench, scope)] if scope.is_function else []),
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


def _interface(bench: Workbench, scope: Scope) -> list[Section]:
    sections = []
    for side, add in (("input", open_add_input), ("output", open_add_output)):
        section = fields.value_list(bench, f"{side.title()}s", [(scope, name) for name in interface_names(scope, side)])
        section.actions = [Action(f"{side}:add", f"Add an {side}", partial(add, bench, scope), "plus")]
        sections.append(section)
    return sections
