"""Fields that several of the inspector's forms share."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from onnx import StringStringEntryProto

from onnxlens.core.check.findings import Finding
from onnxlens.core.graph.constants import find_stored
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.text import text
from onnxlens.core.scene.families import family_stems
from onnxlens.core.scene.notation import tensor_text
from onnxlens.core.scene.scene import Family, Subject, value_ref
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.forms import Action, Field, Section
from onnxlens.core.workbench.validation import at_its_node

if TYPE_CHECKING:
    from onnxlens.core.workbench.workbench import Workbench

Item = TypeVar("Item")
_LONGEST_TEXT = 20_000
_FIRST_ROWS = 24


def prose(value: str | bytes) -> str:
    """A model's text with its lines kept, and all other controls spelled out."""
    whole = text(value)
    lines = whole[:_LONGEST_TEXT].replace("\r\n", "\n").expandtabs(4).split("\n")
    return "\n".join(map(one_line, lines)) + (f"… ({len(whole):,} characters)" if len(whole) > _LONGEST_TEXT else "")


def facts(rows: dict[str, str | bytes]) -> list[Field]:
    return [Field(label, label, prose(value)) for label, value in rows.items() if value]


def editable(field_id: str, label: str, value: str | bytes, assign: Callable[[str], object]) -> Field:
    """Text that an editor would hand back changed, such as bytes or control characters, can only be read."""
    whole = text(value)
    plain = whole.replace("\t", " ").split("\n")
    if isinstance(value, bytes) or len(whole) > _LONGEST_TEXT or any(one_line(line) != line for line in plain):
        return Field(field_id, label, prose(value))
    return Field(field_id, label, whole, "lines", submit=assign)


def listed(
    bench: "Workbench", key: str, items: Sequence[Item], make: Callable[[int, Item], Field], first: int = _FIRST_ROWS
) -> list[Field]:
    """The first of many, and a link for more: a form must stay quick with ten thousand readers of a value."""
    limit = bench.list_limits.get(key, first)

    def more(_: str) -> None:
        bench.list_limits[key] = limit * 4

    fields = [make(position, item) for position, item in enumerate(items[:limit])]
    if len(items) > limit:
        fields.append(Field(f"{key}:more", "", f"{len(items) - limit:,} more…", "link", submit=more))
    return fields


def link(bench: "Workbench", field_id: str, label: str, value: str, target: Subject, detail: str = "") -> Field:
    return Field(
        field_id, label, one_line(value, 400), "link", detail, submit=lambda _: bench.go_to(target), target=target
    )


def node_link(bench: "Workbench", field_id: str, node: GraphNode) -> Field:
    return link(bench, field_id, one_line(node.op_type, 80), node.name or "(no name)", node)


def value_link(bench: "Workbench", field_id: str, label: str, scope: Scope, name: str) -> Field:
    """A value with its type, what it holds if that is known, and a way to its elements."""
    if not name:
        return Field(field_id, label, "omitted")
    target, constant = value_ref(scope, name), find_stored(scope, name)
    computed = bench.runner.value(name, scope) if constant is None else None
    detail = f"{computed.type}\n{computed.summary}" if computed else one_line(str(bench.label_type(scope, name)), 300)
    if constant is not None and not (spelled := tensor_text(constant)).startswith("‹"):
        detail += f" = {spelled}"
    field = link(bench, field_id, label, name, target, detail + ("  (outer)" if target.scope is not scope else ""))
    if constant is not None or bench.runner.has(target):
        field.actions = [
            Action(f"{field_id}:elements", "Show its elements", lambda: bench.show_tensor(target), "table")
        ]
    return field


def value_list(bench: "Workbench", title: str, values: Sequence[tuple[Scope, str]]) -> Section:
    """In a long list, each family is one row."""
    stems = family_stems(name for _, name in values) if len(values) > 8 else {}
    rows: dict[tuple[Scope, str], list[str]] = {}
    for scope, name in values:
        rows.setdefault((scope, f"{stems[name]}*" if name in stems else name), []).append(name)

    def row(position: int, entry: tuple[tuple[Scope, str], list[str]]) -> Field:
        (scope, shown), names = entry
        if len(set(names)) == 1:
            return value_link(bench, f"{title}:{position}", "", scope, names[0])
        types = {bench.type_of(scope, name) for name in names}
        detail = f"{len(names):,} × {one_line(str(types.pop()), 300)}" if len(types) == 1 else f"{len(names):,} values"
        return link(bench, f"{title}:{position}", "", shown, Family(scope, shown, tuple(names)), detail)

    return Section(title, listed(bench, title, list(rows.items()), row))


def problem_field(bench: "Workbench", field_id: str, finding: Finding, in_inspector: bool = True) -> Field:
    fix = finding.fix
    actions = [Action(f"{field_id}:fix", fix.title, lambda: fix.apply(bench.document.history))] if fix else []
    return Field(
        field_id,
        "",
        at_its_node(finding) if in_inspector and finding.node is bench.selection.only else finding.message,
        finding.severity,
        help=finding.code,
        actions=actions,
    )


def problems(bench: "Workbench", findings: Sequence[Finding]) -> Section:
    return Section("", listed(bench, "problem", findings, lambda k, each: problem_field(bench, f"problem:{k}", each)))


def metadata(
    bench: "Workbench", entries: Sequence[StringStringEntryProto], folded: bool = False, title: str = "Metadata"
) -> Section:
    def row(position: int, entry: StringStringEntryProto) -> Field:
        return Field(f"{title}:{position}", one_line(text(entry.key), 200), prose(entry.value))

    return Section(title, listed(bench, title, entries, row), folded)


def operator_counts(bench: "Workbench", nodes: Iterable[GraphNode], folded: bool = False) -> Section:
    groups: dict[str, list[GraphNode]] = {}
    for node in nodes:
        groups.setdefault(node.op_type, []).append(node)

    def row(position: int, entry: tuple[str, int]) -> Field:
        op_type, times = entry
        field = Field(f"operator:{position}", one_line(op_type, 80), f"{times:,}", "link", help="Select them")
        field.submit = lambda _: bench.selection.set(groups[op_type])
        return field

    ranked = Counter({op_type: len(group) for op_type, group in groups.items()}).most_common()
    return Section("Operators", listed(bench, "operator", ranked, row), folded)
