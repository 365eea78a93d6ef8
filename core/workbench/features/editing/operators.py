"""The operator palette: adding a node, inserting one on an edge, and changing what a node is."""

from collections.abc import Callable
from functools import partial

from onnxlens.core.edit.nodes import add_operator, change_operator, insert_on_edge
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.text import text
from onnxlens.core.operators.schemas import STANDARD_DOMAINS, schemas
from onnxlens.core.scene.scene import ValueRef
from onnxlens.core.wording import count, one_line
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.dialogs import ask, pick
from onnxlens.core.workbench.forms import Action, Field

_BRANCH = "Nothing: start a new branch"
_MOST_READERS = 40


def _choose_operator(
    bench: Workbench,
    scope: Scope,
    title: str,
    subtitle: str,
    chosen: Callable[[str, str], object],
    options: Callable[[], list[Field]] = list,
) -> None:
    """Of the model's functions, and of the operators that exist at its opsets."""
    domains = sorted(
        {schema.domain for schema in schemas.list()},
        key=lambda domain: (scope.opset(domain) is None, domain not in STANDARD_DOMAINS, domain),
    )
    found = [
        (schema.name, domain, schema.summary)
        for domain in domains
        for schema in schemas.list(domain, scope.opset(domain))
    ]
    found += [
        (name, domain, text(body.proto.doc_string) or "A function of this model")
        for (domain, name, _), body in scope.index.functions.items()
        if body is not scope.root
    ]

    def custom() -> None:
        fields = [Field("name", "operator", "", "edit"), Field("domain", "domain", "", "edit", placeholder="ai.onnx")]
        ask(bench, title, fields, "Use it", lambda typed: chosen(typed["name"].strip(), typed["domain"].strip()))

    rows = [(one_line(name, 80), one_line(f"{domain}  {about}".strip()[:160])) for name, domain, about in found]
    pick(
        bench,
        title,
        ("Operator", "What it does"),
        rows,
        lambda row: chosen(*found[row][:2]),
        subtitle=subtitle,
        options=options,
        actions=[Action("custom", "Custom operator…", custom)],
    )


def open_palette(bench: Workbench, after: ValueRef | None, branching: bool = False) -> None:
    """Ask for an operator, and add it: on its own, or reading `after`."""
    history = bench.document.history
    if after is None:
        scope = bench.drawing.scope
        _choose_operator(bench, scope, "Add a node", "", lambda *op: bench.go_to_new(add_operator(history, scope, *op)))
        return
    scope, name = after
    readers, is_output = scope.readers(name), name in scope.outputs
    targets: dict[str, GraphNode | None] = {}
    if readers or is_output:
        everything = [count(len(readers), "reader")] * bool(readers) + ["the graph output"] * is_output
        lone = len(readers) == 1 and not is_output
        targets[one_line(readers[0].describe(), 80) if lone else " and ".join(everything).capitalize()] = None
        for position, reader in enumerate([] if lone else readers[:_MOST_READERS]):
            label = f"Only {one_line(reader.describe(), 80)}"
            targets[f"{label} ({position + 1})" if label in targets else label] = reader
    feeds = [_BRANCH if branching or not targets else next(iter(targets))]

    def add(op_type: str, domain: str) -> None:
        if feeds[0] in targets:
            node = insert_on_edge(history, scope, name, op_type, domain, targets[feeds[0]])
        else:
            node = add_operator(history, scope, op_type, domain, [name])
        bench.go_to_new(node)

    def options() -> list[Field]:
        choices, choose = [*targets, _BRANCH], partial(feeds.__setitem__, 0)
        return [Field("feeds", "it feeds", feeds[0], "choice", choices=choices, submit=choose)] if targets else []

    subtitle = f"It reads {one_line(name, 80)}, {one_line(str(bench.type_of(scope, name)), 80)}"
    _choose_operator(bench, scope, "Add a node", subtitle, add, options)


def open_palette_after_each(bench: Workbench, values: list[ValueRef]) -> None:
    """Ask for an operator, and put one behind each value, as one edit."""
    history, values = bench.document.history, list(dict.fromkeys(values))

    def add(op_type: str, domain: str) -> None:
        with history.transaction(f"Add {op_type} after {count(len(values), 'value')}"):
            added = [
                insert_on_edge(history, scope, name, op_type, domain)
                if scope.readers(name) or name in scope.outputs
                else add_operator(history, scope, op_type, domain, [name])
                for scope, name in values
            ]
        bench.jobs.call_soon(lambda: bench.select(added))

    subtitle = "Each reads one of the selected values, and feeds all that read it now."
    _choose_operator(bench, values[0].scope, f"Add {count(len(values), 'node')}", subtitle, add)


def open_change(bench: Workbench, nodes: list[GraphNode]) -> None:
    history = bench.document.history
    what = one_line(nodes[0].op_type, 80) if len(nodes) == 1 else count(len(nodes), "node")

    def change(op_type: str, domain: str) -> None:
        with history.transaction(f"Change {what} to {op_type}"):
            for node in nodes:
                change_operator(history, node, op_type, domain)

    subtitle = "Edges stay, and so do the attributes that the new operator has too."
    _choose_operator(bench, nodes[0].scope, f"Change {what} to…", subtitle, change)
