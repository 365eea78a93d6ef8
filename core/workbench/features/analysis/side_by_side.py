"""Old beside new, in the inspector."""

from collections.abc import Collection, Sequence

from onnxlens.core.analysis.cost.cost import COLUMNS, Cost, open_dimensions
from onnxlens.core.analysis.diff.differences import Difference
from onnxlens.core.analysis.diff.listing import operator_name
from onnxlens.core.document.document import Document
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.graph.constants import find_stored
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.text import text
from onnxlens.core.operators.notation import attribute_text, shape_text, short_element, tensor_text
from onnxlens.core.operators.schema import parameter_label
from onnxlens.core.operators.schemas import schema_of
from onnxlens.core.scene.card_contents import input_label
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.forms import Field, Form, Section, Table, table_field
from onnxlens.core.workbench.truncation import prose

_MOST_SLOTS = 24


def _facts(node: GraphNode | None, document: Document) -> dict[str, str]:
    if node is None:
        return {}

    def about(name: str) -> str:
        if (constant := find_stored(node.scope, name)) is not None:
            return f"{short_element(constant.element)} {tensor_text(constant)}"
        kind = document.checker.known_type(node.scope, name)
        return str(kind) if kind.shape is None else f"{short_element(kind.element)} {shape_text(kind.shape)}"

    schema = schema_of(node)
    return {
        "operator": operator_name(node),
        **{text(each.name): attribute_text(each, document.index.store) for each in node.proto.attribute},
        **{
            f"← {input_label(node, k, schema)}": about(name) for k, name in enumerate(node.inputs[:_MOST_SLOTS]) if name
        },
        **{
            f"→ {parameter_label(schema.outputs if schema else (), k)}": about(name)
            for k, name in enumerate(node.outputs[:_MOST_SLOTS])
            if name
        },
    }


def _beside(before: dict[str, str], after: dict[str, str], numeric: Sequence[int] = ()) -> Field:
    rows = [
        [one_line(cell, 200) for cell in (key, before.get(key, ""), after.get(key, ""))] for key in {**after, **before}
    ]
    tints = ["" if old == new else "added" if not old else "removed" if not new else "changed" for _, old, new in rows]
    return table_field("beside", Table(("", "Before", "After"), rows, -1, len(rows), numeric, tints=tints))


def _slot(key: str, before: str, after: str) -> Field:
    was = f"was {one_line(before, 200)}" if after and before not in ("", after) else ""
    return Field(key, one_line(key, 80), one_line(after or before, 200), detail=was)


def _details(difference: Difference, key: str, told: Collection[str] = ()) -> list[Field]:
    return [
        Field(
            f"{key}:{k}",
            one_line(each.aspect, 80),
            prose(each.after or each.note or "none"),
            detail="\n".join(
                [
                    *[f"was {prose(each.before)}"] * (each.before not in ("", each.after)),
                    *[each.note] * bool(each.after and each.note),
                ]
            ),
        )
        for k, each in enumerate(difference.details)
        if each.note or each.aspect not in told
    ]


def node_form(
    before: GraphNode | None, after: GraphNode | None, differences: list[Difference], documents: list[Document]
) -> Form:
    node = after or before
    assert node is not None
    state = "added" if before is None else "removed" if after is None else ""
    state = state or next(("changed" for each in differences if each.is_structural), "unchanged")
    old, new = map(_facts, (before, after), documents)
    slots = [key for key in {**new, **old} if key.startswith(("← ", "→ "))]
    own = [{key: value for key, value in side.items() if key not in slots} for side in (old, new)]
    sections = [
        Section("", [Field("name", "name", prose(node.name))] * bool(node.name)),
        Section("", [_beside(own[0], own[1])]),
        Section("Inputs and outputs", [_slot(key, old.get(key, ""), new.get(key, "")) for key in slots]),
        *(
            Section(
                "What changed" if each._new is after else one_line(f"{each.kind} {each.subject}", 44),
                _details(each, f"change{k}", {**own[0], **own[1]}),
            )
            for k, each in enumerate(differences[:_MOST_SLOTS])
        ),
    ]
    tint = "dimmed" if state == "unchanged" else state
    return Form(f"diff:{state}:{node.id}", one_line(node.op_type, 80), sections, state, tint)


def difference_form(difference: Difference) -> Form:
    title, tint = one_line(difference.title, 200), difference.kind if difference.is_structural else "dimmed"
    section = Section(one_line(difference.subject, 44), _details(difference, "change"))
    return Form(f"diff:{difference.subject}", title, [section], f"{difference.kind} {difference.what}", tint)


def cost_table(models: Sequence[Model], costs: Sequence[Cost]) -> Field:
    before, after = (
        {"Nodes": f"{len(document_of(model).index.nodes):,}", **dict(zip(COLUMNS, each._total._cells(), strict=True))}
        for model, each in zip(models, costs, strict=True)
    )
    field = _beside(before, after, (1, 2))
    field.detail = "With every open dimension at 1." if any(map(open_dimensions, models)) else ""
    if any(each.macs is None for each in costs):
        field.detail = (
            f"{field.detail} ≥ leaves out nodes of unknown size; Cost can take their sizes from a run.".strip()
        )
    return field
