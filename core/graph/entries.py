"""Lookup by name in one of a graph's lists: inputs, outputs, initializers or value_info."""

from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

from onnx import SparseTensorProto, TensorProto, ValueInfoProto

from onnxlens.core.graph.text import text

# A function's inputs and outputs are bare names.
Entry = TypeVar("Entry", bound=ValueInfoProto | TensorProto | SparseTensorProto | str)


def entry_name(entry: ValueInfoProto | TensorProto | SparseTensorProto | str | bytes) -> str:
    if isinstance(entry, str | bytes):
        return text(entry)
    return text(entry.values.name if isinstance(entry, SparseTensorProto) else entry.name)


def renamed_entry(entry: Any, name: str) -> Any:
    """The entry itself if it has this name, and otherwise a copy that has."""
    if entry_name(entry) == name:
        return entry
    if isinstance(entry, str | bytes):
        return name
    copy = type(entry)()
    copy.CopyFrom(entry)
    (copy.values if isinstance(copy, SparseTensorProto) else copy).name = name
    return copy


class Entries(Generic[Entry]):
    """Mirrors a repeated field. A broken file may repeat a name; lookups then give the first."""

    __slots__ = ("_first", "_repeated", "items", "names")

    def __init__(self, items: Iterable[Entry]) -> None:
        self.items = list(items)
        self.names = [entry_name(item) for item in self.items]
        self._rebuild()

    def _rebuild(self) -> None:
        self._first = dict(zip(reversed(self.names), reversed(self.items), strict=True))
        self._repeated = len(self._first) != len(self.names)

    def __contains__(self, name: str) -> bool:
        return name in self._first

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def get(self, name: str) -> Entry | None:
        return self._first.get(name)

    def count(self, name: str) -> int:
        return self.names.count(name) if self._repeated else int(name in self._first)

    def positions(self, *names: str) -> list[int]:
        """Where these names are, in rising order."""
        present = {name for name in names if name in self._first}
        if len(present) > 1 or (present and self._repeated):
            return [position for position, each in enumerate(self.names) if each in present]
        return [self.names.index(name) for name in present]

    def splice(self, start: int, stop: int, items: list[Entry]) -> list[str]:
        """Follow the same change to the field, and return the names that came or went."""
        old, new = self.names[start:stop], [entry_name(item) for item in items]
        self.names[start:stop], self.items[start:stop] = new, items
        for name in old:
            self._first.pop(name, None)
        self._first.update(zip(new, items, strict=True))
        if self._repeated or len(self._first) != len(self.names):
            self._rebuild()
        return old + new
