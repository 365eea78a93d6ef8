"""The inspector for a value, or a family of them."""

from typing import TYPE_CHECKING

from onnx import TensorProto, ValueInfoProto

from onnxlens.core.graph.constants import find_constant
from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.graph.text import text
from onnxlens.core.scene.notation import tensor_text
from onnxlens.core.scene.scene import Family, ValueRef
from onnxlens.core.wording import byte_size, count, one_line
from onnxlens.core.workbench.forms import Field, Form, Section
from onnxlens.core.workbench.inspector import fields

if TYPE_CHECKING:
    from onnxlens.core.workbench.workbench import Workbench


def value_form(bench: "Workbench", value: ValueRef) -> Form:
    scope, name = value
    roles = {
        "graph input": name in scope.inputs,
        "initializer": scope.has_initializer(name),
        "graph output": name in scope.outputs,
    }
    role = ", ".join(title for title, holds in roles.items() if holds) or (
        "value" if scope.defines(name) else "undefined"
    )
    declared = [entries.get(name) for entries in (scope.inputs, scope.outputs, scope.value_info)]
    info = next((each for each in declared if isinstance(each, ValueInfoProto)), ValueInfoProto())
    about = fields.facts(
        {
            "name": name,
            "type": str(bench.type_of(scope, name)),
            "denotation": info.type.denotation,
            "description": info.doc_string,
        }
    )
    constant, contents = find_constant(scope, name), []
    if constant is not None:
        contents = [_elements(bench, value, tensor_text(constant)), *_storage(constant)]
    elif scope is bench.document.index.main and (computed := bench.runner.value(name)):
        contents = [_elements(bench, value, computed.type, computed.summary)]
    readers = scope.readers(name)
    sections = [
        fields.problems(bench, bench.validation.of(value)),
        Section("", about),
        Section("Contents", contents),
        Section(
            "Producer",
            [fields.node_link(bench, f"producer:{k}", n) for k, n in enumerate(scope.producers.get(name, ()))],
        ),
        Section(
            "Consumers",
            fields.listed(bench, "consumer", readers, lambda k, n: fields.node_link(bench, f"consumer:{k}", n)),
        ),
        fields.metadata(bench, info.metadata_props),
    ]
    tint = "input_line" if name in scope.inputs else "output_line" if name in scope.outputs else "faint"
    return Form(f"value:{scope.id}:{name}", one_line(name, 200), sections, role, tint)


def _elements(bench: "Workbench", value: ValueRef, shown: str, detail: str = "") -> Field:
    return Field(
        "elements", "elements", shown, "link", detail, "Show its elements", submit=lambda _: bench.show_tensor(value)
    )


def _storage(tensor: Tensor) -> list[Field]:
    proto = tensor.proto
    if not isinstance(proto, TensorProto):
        return fields.facts({"stored": f"sparse, {count(int(*proto.values.dims[:1]), 'element')}"})
    external = {text(entry.key): text(entry.value) for entry in proto.external_data}
    place = f"{external.get('location', '')}, from byte {external.get('offset', 0)}" if external else ""
    return fields.facts(
        {"size": byte_size(tensor.byte_size) if tensor.byte_size else "", "stored in": place, "note": proto.doc_string}
    )


def family_form(bench: "Workbench", family: Family) -> Form:
    rows = fields.listed(
        bench, "member", family.names, lambda k, name: fields.value_link(bench, f"member:{k}", "", family.scope, name)
    )
    is_input = family.names[0] in family.scope.inputs
    subtitle = count(len(family.names), "graph input" if is_input else "graph output")
    tint = "input_line" if is_input else "output_line"
    return Form(f"family:{family.title}", one_line(family.title, 200), [Section("", rows)], subtitle, tint)
