"""Editors for a node's attributes, chosen by its schema."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from onnx import AttributeProto, GraphProto

from onnxlens.core.edit.attributes import expected_kind, remove_attribute, set_attribute, set_attribute_on_all
from onnxlens.core.errors import EditError
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.text import text
from onnxlens.core.operators.attributes import (
    FIELDS,
    ITEM_KINDS,
    attribute_kind,
    attribute_value,
    kind_phrase,
)
from onnxlens.core.operators.notation import attribute_text
from onnxlens.core.operators.schemas import schema_of
from onnxlens.core.operators.text import TEXT_KINDS, attribute_choices, format_attribute, parse_attribute
from onnxlens.core.wording import one_line, quoted
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.dialogs import ask
from onnxlens.core.workbench.features.editing.constants import ask_for_tensor
from onnxlens.core.workbench.features.inspector.fields import link
from onnxlens.core.workbench.features.tensors.open_tensor import OpenTensor
from onnxlens.core.workbench.forms import Action, Field, removal
from onnxlens.core.workbench.truncation import listed
from onnxlens.core.workbench.typed_tensors import LONGEST_LINE
from onnxlens.core.workbench.validation import at_its_node

_LONGEST_LIST = 256  # items, or characters times 16, that a line can be expected to hold
_OFFERED = (*TEXT_KINDS, AttributeProto.TENSOR, AttributeProto.GRAPH)  # have a row even while they are not set
_KINDS = {kind_phrase(kind): kind for kind in TEXT_KINDS}


def attribute_actions(bench: Workbench, node: GraphNode) -> list[Action]:
    """An operator without a schema may have any attribute."""

    def add(typed: Mapping[str, str]) -> None:
        name, kind = typed["name"].strip(), _KINDS[typed["kind"]]
        if node.attribute(name) is not None:
            raise EditError(f"It has an attribute {quoted(name)} already.")
        set_attribute(bench.document.history, node, name, parse_attribute(typed["value"], kind))

    asked = [
        Field("name", "name", "", "edit"),
        Field("kind", "kind", kind_phrase(AttributeProto.INT), "choice", choices=[*_KINDS]),
        Field("value", "value", "", "edit"),
    ]
    open_dialog = partial(ask, bench, "Add an attribute", asked, "Add", add)
    return [] if schema_of(node) else [Action("attribute:add", "Add an attribute", open_dialog, "plus")]


def attribute_fields(bench: Workbench, nodes: list[GraphNode]) -> list[Field]:
    """For nodes of one operator: what they set, and then what the schema lets them set."""
    schema = schema_of(nodes[0])
    present = [text(attribute.name) for node in nodes for attribute in node.proto.attribute]
    names = list(dict.fromkeys([*present, *(schema.attributes if schema else ())]))
    names = [name for name in names if name in present or expected_kind(nodes[0], name) in _OFFERED]
    return listed(bench, "attribute", names, lambda _, name: _field(bench, nodes, name))


def _field(bench: Workbench, nodes: list[GraphNode], name: str) -> Field:
    node, history = nodes[0], bench.document.history
    schema, attribute = schema_of(node), node.attribute(name)
    spec = schema.attributes.get(name) if schema else None
    kind = expected_kind(node, name) or AttributeProto.UNDEFINED
    mixed = any(other.attribute(name) != attribute for other in nodes[1:])
    on_what = node.op_type if len(nodes) == 1 else f"{len(nodes):,} nodes"

    def remove() -> None:
        with history.transaction(f"Remove {name} of {on_what}"):
            for each in nodes:
                if each.attribute(name) is not None:
                    remove_attribute(history, each, name)

    def assign(value: object) -> None:
        set_attribute_on_all(history, nodes, name, value) if nodes[1:] else set_attribute(history, node, name, value)

    if attribute is not None and not mixed and not _fits_a_line(attribute):
        field = _summary(bench, node, attribute)
        if kind == AttributeProto.TENSOR or kind in TEXT_KINDS:
            replace = partial(_ask_for_value, bench, node, name, kind, assign)
            field.actions = [Action(f"{field.id}:replace", "Replace…", replace, "pencil")]
    elif kind not in TEXT_KINDS:
        field = Field(f"attribute:{name}", "", "mixed" if mixed else "set…", "link")
        field.submit = lambda _: _ask_for_value(bench, node, name, kind, assign)
    else:
        value = None if attribute is None or mixed else attribute_value(attribute, node.scope.index.store)
        default = None if spec is None else spec.default
        shown = "" if value is None or attribute is None else format_attribute(value, attribute_kind(attribute))
        field = Field(f"attribute:{name}", "", shown, "edit")
        field.placeholder = "mixed" if mixed else "" if default is None else format_attribute(default, kind)
        if choices := dict(attribute_choices(schema, name)):
            labels = {choice: label for label, choice in choices.items()}
            field.kind, field.choices = "choice", list(choices)
            field.value = labels.get(value, shown) if isinstance(value, int | str) else shown
            field.placeholder = "mixed" if mixed else labels.get(default, field.placeholder)
            field.submit = lambda label: assign(choices[label]) if label in choices else None
        else:
            field.submit = lambda typed: assign(parse_attribute(typed, kind)) if typed.strip() else remove()
    field.label = one_line(name, 200)
    field.help = f"{kind_phrase(kind).capitalize()}. {' '.join(spec.description.split()) if spec else ''}".strip()
    field.error = next(
        (
            at_its_node(each)
            for each in bench.validation.of(node)
            if each.attribute == name and each.severity == "error"
        ),
        "",
    )
    if attribute is not None or mixed:
        field.actions = [*field.actions, removal(f"attribute:{name}:remove", f"Remove {field.label}", remove)]
    return field


def _ask_for_value(bench: Workbench, node: GraphNode, name: str, kind: int, assign: Callable[[object], None]) -> None:
    """For an attribute that has no line of its own to type in. A subgraph starts empty, to be entered and filled."""
    title = f"Set {one_line(name, 60)} of {one_line(node.op_type, 60)}"
    if kind == AttributeProto.GRAPH:
        assign(GraphProto(name=name))
    elif kind == AttributeProto.TENSOR:
        attribute = node.attribute(name)
        now = node.scope.index.store.tensor(attribute.t) if attribute and attribute.HasField("t") else None
        small = now is not None and now.size <= LONGEST_LINE and not now.fault()
        start = now.array() if now and small else np.zeros(1 if node.op_type == "ConstantOfShape" else (), np.float32)
        ask_for_tensor(bench, title, start, lambda array, _: assign(array), verb="Set")
    elif kind in TEXT_KINDS:
        asked = [Field("value", "value", "", "lines", help=kind_phrase(kind))]
        ask(bench, title, asked, "Set", lambda typed: assign(parse_attribute(typed["value"], kind)))


def _fits_a_line(attribute: AttributeProto) -> bool:
    kind = attribute_kind(attribute)
    if kind not in TEXT_KINDS or attribute.ref_attr_name:
        return False
    if kind in ITEM_KINDS and len(getattr(attribute, FIELDS[kind])) > _LONGEST_LIST:
        return False
    # A line cannot hold bytes or line breaks, and would save them changed.
    strings = [attribute.s, *attribute.strings]
    return all(
        len(each) <= 16 * _LONGEST_LIST and text(each).encode() == each and text(each).isprintable() for each in strings
    )


def _summary(bench: Workbench, node: GraphNode, attribute: AttributeProto) -> Field:
    name = text(attribute.name)
    field_id, shown = f"attribute:{name}", attribute_text(attribute, node.scope.index.store)
    if body := next((body for body in node.subgraphs if body.label.partition("[")[0] == name), None):
        return link(bench, field_id, "", shown, body, one_line(text(body.proto.name), 200))
    kind = attribute_kind(attribute)
    if attribute.ref_attr_name or kind not in (*TEXT_KINDS, AttributeProto.TENSOR, AttributeProto.SPARSE_TENSOR):
        return Field(field_id, "", shown)
    return Field(field_id, "", shown, "link", submit=lambda _: OpenTensor.of(bench).show((node, name)))
