"""Long lists and long texts, cut to what a form can show quickly."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from onnxlens.core.graph.text import text
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.forms import Field

Item = TypeVar("Item")


_FIRST_ROWS = 24
LONGEST_TEXT = 20_000


def prose(value: str | bytes) -> str:
    """A model's text with its lines kept, and all other controls spelled out."""
    whole = text(value)
    lines = whole[:LONGEST_TEXT].replace("\r\n", "\n").expandtabs(4).split("\n")
    return "\n".join(map(one_line, lines)) + (f"… ({len(whole):,} characters)" if len(whole) > LONGEST_TEXT else "")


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
