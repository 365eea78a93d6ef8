"""Long lists and long texts, cut to what a form can show quickly."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from onnxlens.core.graph.text import text
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.forms import Action, Field

Item = TypeVar("Item")


_FIRST_ROWS = 24
_FIRST_LINES, _FIRST_CHARACTERS = 3, 120
LONGEST_TEXT = 20_000


def prose(value: str | bytes) -> str:
    """A model's text with its lines kept, and all other controls spelled out."""
    whole = text(value)
    lines = whole[:LONGEST_TEXT].replace("\r\n", "\n").expandtabs(4).split("\n")
    return "\n".join(map(one_line, lines)) + (f"… ({len(whole):,} characters)" if len(whole) > LONGEST_TEXT else "")


def shortened(bench: Workbench, field: Field) -> Field:
    """A long text as its start, with a button for the rest."""
    start = "\n".join(field.value.strip()[:_FIRST_CHARACTERS].split("\n")[:_FIRST_LINES])
    if len(field.value) - len(start) < 40 or bench.list_limits.get(field.id, 0):
        return field

    def show_all() -> None:
        bench.list_limits[field.id] = 1
        bench.panels["inspector"].refresh()

    more = Action(f"{field.id}:all", f"All {len(field.value):,} characters", show_all)
    return replace(field, value=f"{start}…", actions=[more])


def listed(
    bench: Workbench, key: str, items: Sequence[Item], make: Callable[[int, Item], Field], first: int = _FIRST_ROWS
) -> list[Field]:
    """The first of many, and a link for more: a form must stay quick with ten thousand readers of a value."""
    limit = bench.list_limits.get(key, first)

    def more(_: str) -> None:
        bench.list_limits[key] = limit * 4

    fields = [make(position, item) for position, item in enumerate(items[:limit])]
    if len(items) > limit:
        fields.append(Field(f"{key}:more", "", f"{len(items) - limit:,} more…", "link", submit=more))
    return fields
