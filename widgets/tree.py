"""The outline as the rows that are open now."""

from collections.abc import Iterator
from typing import Any

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.outline import Entry, outline, path_to
from onnxlens.widgets.channel import Json


class Tree:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._opened: set[str] = set()
        self._levels: dict[str, list[Entry]] = {}
        self._entries: dict[str, Entry] = {}
        self._current = ""

    def forget(self) -> None:
        self._levels = {}

    def follow_selection(self, opening: bool) -> None:
        """Only a new selection is `opening`: an edit leaves folded what was folded."""
        subject = self._bench.selection.only
        path = [] if subject is None else path_to(self._bench.drawing.builder, subject)
        self._opened.update(path[:-1] if opening else ())
        self._current = path[-1] if path else ""

    def fold_all(self) -> None:
        self._opened.clear()

    def switch(self, key: str) -> None:
        self._opened ^= {key}

    def choose(self, key: str) -> None:
        if entry := self._entries.get(key):
            self.switch(key) if entry.subject is None else self._bench.go_to(entry.subject)

    def data(self) -> Json:
        self._entries = {}
        return {"rows": list(self._rows(None, 0)), "current": self._current}

    def _rows(self, parent: Entry | None, depth: int) -> Iterator[list[Any]]:
        key = parent.key if parent else ""
        if key not in self._levels:
            self._levels[key] = outline(self._bench.drawing.builder, parent)
        for entry in self._levels[key]:
            self._entries[entry.key] = entry
            is_open = entry.has_children and entry.key in self._opened
            yield [*row_data(entry), depth, is_open]
            if is_open:
                yield from self._rows(entry, depth + 1)


def row_data(entry: Entry) -> list[Any]:
    return [entry.key, entry.title, entry.detail, entry.icon, entry.tint, entry.has_children]
