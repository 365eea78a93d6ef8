"""Nodes, values, problems and reports as HTML. It takes its text colour from the page, so it suits any theme."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from html import escape
from typing import Any, cast

import numpy as np

from onnxlens.core.document.handles import Node, Problem, Value
from onnxlens.core.graph.constants import find_stored
from onnxlens.core.graph.text import text
from onnxlens.core.inputs.values import Values
from onnxlens.core.operators.notation import attribute_text, short_number, tensor_text
from onnxlens.core.operators.record import Trait, has_trait, operator_of
from onnxlens.core.operators.schema import parameter_label
from onnxlens.core.operators.schemas import schema_of
from onnxlens.core.scene.card_contents import input_label
from onnxlens.core.scene.theme import colours
from onnxlens.core.wording import one_line

Cells = Sequence[str]
_MOST_ROWS, _MOST_VALUES, _MOST_RANKED, _MOST_SPELLED = 24, 6, 5, 8
_NOTE = "font-size:12px;opacity:.65"
_CELL = "padding:2px 16px 2px 0;text-align:left;vertical-align:top;border:none;overflow-wrap:anywhere"


def _safe(words: object) -> str:
    return escape(one_line(str(words), 600))


def _table(rows: Sequence[Cells], columns: Cells = ()) -> str:
    """Without `columns`, the first cell of each row is its label."""

    def line(cells: Cells, quiet: Iterable[int]) -> str:
        shown = (
            f'<td style="{_CELL}{";opacity:.65" * (k in quiet)}">{_safe(cell)}</td>' for k, cell in enumerate(cells)
        )
        return f'<tr style="background:none">{"".join(shown)}</tr>'

    lines = [line(columns, range(len(columns)))] if columns else []
    lines += [line(row, () if columns else (0, 2)) for row in rows[:_MOST_ROWS]]
    lines += [line([f"and {len(rows) - _MOST_ROWS:,} more"], (0,))] if len(rows) > _MOST_ROWS else []
    style = "margin:6px 0 0;border-collapse:collapse;table-layout:auto;font-size:12px;color:inherit"
    return f'<table style="{style}">{"".join(lines)}</table>' if rows else ""


def _card(tint: str, title: str, subtitle: str, *parts: str) -> str:
    """The classes keep MathJax from reading a $ in a name as mathematics."""
    style = f"border-left:4px solid {colours(False)[tint]};border-radius:2px;padding:2px 0 2px 10px;font-size:13px"
    heading = f'<b>{_safe(title)}</b> <span style="opacity:.65;margin-left:6px">{_safe(subtitle)}</span>'
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{heading}{"".join(parts)}</div>'


def _node(handle: Node) -> str:
    node, document = handle._node, handle._document
    if not node.alive:
        return _card("faint", node.op_type, f"{node.name} (no longer in the model)")
    schema = schema_of(node)

    def row(label: str, name: str) -> Cells:
        return (label, name, str(document.checker.type_of(node.scope, name))) if name else (label, "omitted")

    rows: list[Cells] = [(text(each.name), attribute_text(each, document.index.store)) for each in node.proto.attribute]
    rows += [row(f"→ {input_label(node, k, schema)}", name) for k, name in enumerate(node.inputs)]
    formal = schema.outputs if schema else ()
    rows += [row(f"{parameter_label(formal, k)} →", name) for k, name in enumerate(node.outputs)]
    return _card(
        operator_of(node).category, node.op_type, "  ".join(filter(None, (node.name, node.domain))), _table(rows)
    )


def _value(value: Value) -> str:
    scope, name = value._scope, value.name
    constant = find_stored(scope, name)
    rows: list[Cells] = [("holds", tensor_text(constant))] if constant is not None else []
    rows += [("made by", node.op_type, node.name) for node in scope.producers.get(name, ())]
    rows += [("read by", node.op_type, node.name) for node in scope.readers(name)]
    tint = "input_line" if name in scope.inputs else "output_line" if name in scope.outputs else "faint"
    picture = ""
    if constant is not None and constant.size > _MOST_SPELLED and not constant.fault():
        from onnxlens.core.workbench.features.tensors.plates import Meaning
        from onnxlens.widgets.value_pictures import picture_html, view_of

        is_kernel = any(has_trait(each, Trait.HAS_FILTERS) for each in scope.readers(name))
        picture = picture_html(view_of(name, constant, "", Meaning(), is_kernel))
    return _card(tint, name, str(value._type), _table(rows), picture)


def _values(values: Mapping[str, Any]) -> str:
    """Of a run, the first ones. Of a debugger, the latest."""
    from onnxlens.core.workbench.element_text import describe_value
    from onnxlens.widgets.value_pictures import meaning_of, picture_html, view_of

    if isinstance(values, Values):
        document, inputs, names = values._document(), values._inputs, list(values)[:_MOST_VALUES]
    else:
        stepper = cast(Any, values)._stepper
        document, names = stepper._document, list(values)[-_MOST_VALUES:]
        inputs = {name: each for (_, name), each in stepper.given().items()}
    (meaning, fault), cards = meaning_of(document, inputs), []
    for name in names:
        value, parts = values[name], []
        if isinstance(value, np.ndarray) and value.size > 1:
            maker = document.index.main.producer(name) if document else None
            view = view_of(name, value, maker.op_type if maker else "input", meaning)
            if view.picture == "top" and (top := view.ranking()):
                cells = zip(top.labels or [""] * len(top.indices), top.indices, top.values, top.shares, strict=True)
                rows = [
                    (label, str(index), short_number(score), f"{share:.2%}") for label, index, score, share in cells
                ]
                parts.append(_table(rows[:_MOST_RANKED], ("", "index", "value", top.heading)))
            parts.append(picture_html(view))
        cards.append(_card("accent", name, "  ·  ".join(describe_value(value)), *parts))
    notes = [f"and {len(values) - len(names):,} more"] * (len(values) > len(names)) + [fault] * bool(fault)
    cards += [f'<div class="tex2jax_ignore mathjax_ignore" style="{_NOTE}">{_safe(note)}</div>' for note in notes]
    return f'<div style="display:grid;gap:8px">{"".join(cards) or "No values"}</div>'


def _problem(problem: Problem) -> str:
    remedy = '<div style="opacity:.65">Its <code>fix()</code> puts this right.</div>' if problem.fix else ""
    return _card(
        problem.severity, problem.severity.title(), problem.code, f"<div>{_safe(problem.message)}</div>", remedy
    )


def _cell(item: object) -> str:
    if isinstance(item, Node):
        return item._node.describe()
    if isinstance(item, int) and not isinstance(item, bool):
        return f"{item:,}"
    return short_number(item) if isinstance(item, float) else str(item)


def _public(record: Any) -> dict[str, Any]:
    names = [each.name for each in fields(record)] if is_dataclass(record) else getattr(record, "_fields", ())
    return {name.replace("_", " "): getattr(record, name) for name in names if not name.startswith("_")}


def _listing(name: str, items: object) -> str:
    if isinstance(items, Mapping):
        return _table([(_cell(key), _cell(value)) for key, value in items.items()], (name, ""))
    if not isinstance(items, list | tuple) or not items:
        return ""
    if isinstance(items[0], Node) or not (columns := list(_public(items[0]))):
        return _table([(_cell(each),) for each in items], (name,))
    return _table([[_cell(value) for value in _public(each).values()] for each in items], columns)


def _report(report: Any) -> str:
    """Under the first line of its text: the table that it gives, or else its lists."""
    title, _, subtitle = str(report).partition("\n")[0].partition(": ")
    if hasattr(report, "_table"):
        heading, columns, rows = report._table()
        title, _, subtitle = heading.partition(": ")
        lines = (f'<div style="opacity:.65">{_safe(line)}</div>' for line in getattr(report, "_details", ()))
        table = _table([[_cell(each) for each in row] for row in rows], columns)
        return _card("accent", title, subtitle, *lines, table)
    return _card("accent", title, subtitle, *(_listing(name, items) for name, items in _public(report).items()))


def html_of(item: object) -> str:
    match item:
        case Node():
            return _node(item)
        case Value():
            return _value(item)
        case Mapping():
            return _values(item)
        case Problem():
            return _problem(item)
    return _report(item)
