"""The inspector for one node."""

import textwrap
from typing import TYPE_CHECKING

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.text import text
from onnxlens.core.operators.registry import schema_of
from onnxlens.core.operators.schema import Schema, parameter_at, parameter_label
from onnxlens.core.scene.looks import input_label, node_category
from onnxlens.core.scene.origins import source_line
from onnxlens.core.wording import count, one_line
from onnxlens.core.workbench.forms import Field, Form, Section
from onnxlens.core.workbench.inspector import fields
from onnxlens.core.workbench.inspector.attributes import attribute_fields
from onnxlens.core.workbench.validation import at_its_node

if TYPE_CHECKING:
    from onnxlens.core.workbench.workbench import Workbench


def node_form(bench: "Workbench", node: GraphNode) -> Form:
    schema, scope = schema_of(node), node.scope

    def input_field(position: int, name: str) -> Field:
        field = fields.value_link(bench, f"input:{position}", input_label(node, position, schema), scope, name)
        field.help = formal.description if schema and (formal := parameter_at(schema.inputs, position)) else ""
        return field

    def output_field(position: int, name: str) -> Field:
        label = parameter_label(schema.outputs if schema else (), position)
        field = fields.value_link(bench, f"output:{position}", label, scope, name)
        field.help = formal.description if schema and (formal := parameter_at(schema.outputs, position)) else ""
        return field

    def captured_field(position: int, name: str) -> Field:
        return fields.value_link(bench, f"capture:{position}", "", scope, name)

    about = fields.facts({"name": node.name, "description": node.proto.doc_string})
    if function := node.function:
        about.append(
            fields.link(
                bench, "function", "function", text(function.proto.name), function, count(len(function.nodes), "node")
            )
        )
    if source := source_line(node):
        about.append(Field("source", "source", fields.prose(source), "code"))
    attributes = attribute_fields(bench, [node])
    beside_a_field = {each.error for each in attributes}
    sections = [
        fields.problems(
            bench, [each for each in bench.validation.of(node) if each.fix or at_its_node(each) not in beside_a_field]
        ),
        Section("", about),
        Section("Attributes", attributes),
        Section("Inputs", fields.listed(bench, "input", node.inputs, input_field)),
        Section("Read by its subgraphs", fields.listed(bench, "capture", node.captures, captured_field)),
        Section("Outputs", fields.listed(bench, "output", node.outputs, output_field)),
        fields.metadata(bench, node.proto.metadata_props, folded=True),
        Section("Documentation", [_documentation(schema)] if schema and schema.description else [], folded=True),
    ]
    version = schema.since_version if schema else scope.opset(node.domain)
    subtitle = one_line(node.domain or "ai.onnx", 80) + (f" v{version}" if version else "")
    return Form(f"node:{node.id}", one_line(node.op_type, 80), sections, subtitle, node_category(node))


def _documentation(schema: Schema) -> Field:
    parts = [textwrap.dedent(schema.description).strip()]
    described = {
        "Attributes": [(spec.name, spec.description) for spec in schema.attributes.values()],
        "Inputs": [(each.name, f"({each.type}, {each.option}) {each.description}") for each in schema.inputs],
        "Outputs": [(each.name, f"({each.type}, {each.option}) {each.description}") for each in schema.outputs],
        "Types": [
            (
                name,
                ", ".join(
                    kind.replace("tensor(", "", 1)[:-1] if kind.startswith("tensor(") else kind for kind in kinds
                ),
            )
            for name, kinds in schema.type_constraints.items()
        ],
    }
    for heading, rows in described.items():
        lines = [f"**{name}** {' '.join(about.replace(', single)', ')').split())}" for name, about in rows]
        parts += [f"#### {heading}", *lines] if lines else []
    return Field("documentation", "", "\n\n".join(parts), "markdown")
