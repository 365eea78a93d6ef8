"""What the edits so far have replaced, so that a value which is set back can be written as it was before.

One value has many spellings in a file: a field that is empty or absent, a tensor in raw_data or in a data file, an item
early or late in its list. Undo takes notes back, so the log follows from the edits that a script holds.
"""

import itertools
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from onnxlens.core.edit.steps import ENTRY_LISTS, SetField, Splice, Step, Target, entries_of
from onnxlens.core.graph.entries import entry_name, renamed_entry
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.text import canonical_domain, text

_MOST_COMPARED = 16  # of a slot's latest versions, besides its first two, so that editing it in a loop stays linear
_NAME_OF: dict[str, Callable[[Any], str]] = {
    "attribute": entry_name,
    "metadata_props": lambda item: text(item.key),
    "opset_import": lambda item: canonical_domain(item.domain),
    **dict.fromkeys(ENTRY_LISTS, entry_name),
}


class Slot(NamedTuple):
    """A scalar field, or the item of a list that has this name."""

    target: Target
    field: str
    name: str = ""

    @property
    def items(self) -> Any:
        return getattr(self.target.proto, self.field)

    def positions(self) -> list[int]:
        """Where the item is. Only a damaged file has it twice."""
        if isinstance(self.target, Scope) and self.field in ENTRY_LISTS:
            return entries_of(self.target, self.field).positions(self.name)
        return [position for position, item in enumerate(self.items) if _NAME_OF[self.field](item) == self.name]

    def current(self) -> Any:
        """The item, or None."""
        if isinstance(self.target, Scope) and self.field in ENTRY_LISTS:
            return entries_of(self.target, self.field).get(self.name)
        return next((self.items[position] for position in self.positions()), None)


class Note(NamedTuple):
    time: int
    value: Any


class EditLog:
    """Notes by subject. Those on a slot are its earlier versions, with None for one that was absent."""

    def __init__(self) -> None:
        self._notes: dict[Hashable, list[Note]] = {}
        self._subjects: list[Hashable] = []

    @property
    def now(self) -> int:
        return len(self._subjects)

    def add(self, subject: Hashable, value: Any) -> None:
        self._notes.setdefault(subject, []).append(Note(len(self._subjects), value))
        self._subjects.append(subject)

    def rewind(self, time: int) -> list[tuple[Hashable, Any]]:
        """Take out the notes from this time on, and give them in the order in which to `add` them again."""
        return [(subject := self._subjects.pop(), self._notes[subject].pop().value) for _ in range(self.now - time)][
            ::-1
        ]

    def notes(self, subject: Hashable, since: int = 0) -> list[Note]:
        found = self._notes.get(subject, [])
        return found[bisect_left(found, since, key=attrgetter("time")) :] if since else found

    def slots_since(self, time: int) -> set[Slot]:
        """The identities of the slots that have changed."""
        return {subject for subject in self._subjects[time:] if isinstance(subject, Slot)}

    def latest(self, subject: Hashable) -> Any:
        return next((note.value for note in reversed(self.notes(subject))), None)

    def identity(self, slot: Slot) -> Slot:
        """The subject of the notes on a slot. It stays the same when a value is renamed."""
        name = self.first_name(slot.target, slot.name) if slot.field in ENTRY_LISTS else slot.name
        return slot if name == slot.name else Slot(slot.target, slot.field, name)

    def first_name(self, scope: Target, name: str, time: int | None = None) -> str:
        """What a value was called before any renaming. `name` is what it is called now, or was at `time`."""
        for note in reversed(self._notes.get(("name", scope, name), ())):
            if time is None or note.time < time:
                return str(note.value)
        return name

    def versions(self, slot: Slot, since: int = 0) -> list[Note]:
        return self.notes(self.identity(slot), since)

    def find(self, slot: Slot, is_same: Callable[[Any], bool]) -> Note | None:
        """The latest earlier version that passes the test."""
        versions = self.versions(slot)
        compared = versions[: max(0, min(2, len(versions) - _MOST_COMPARED))] + versions[-_MOST_COMPARED:]
        return next((note for note in reversed(compared) if is_same(note.value)), None)

    def as_of(self, slot: Slot, time: int) -> Any:
        """The item as it was at that time, or None."""
        versions = self.versions(slot, time)
        return versions[0].value if versions else slot.current()

    def removed_names(self, node: GraphNode) -> list[str]:
        """Of the attributes that a node has had."""
        return list(dict.fromkeys(name for note in self.notes((node, "attribute")) for name in note.value[1]))

    def observe(self, step: Step) -> None:
        """Note what a step is about to replace."""
        match step:
            case SetField(target, field):
                self.add(Slot(target, field), getattr(target.proto, field) if target.proto.HasField(field) else None)
            case Splice(GraphNode(), "input" | "output"):
                pass  # these go by position, and `connect` keeps notes of its own
            case Splice(target, field, start, stop, items) if field in _NAME_OF:
                self._observe_items(target, field, start, getattr(target.proto, field)[start:stop], items)

    def _observe_items(self, target: Target, field: str, start: int, old: Sequence[Any], new: Sequence[Any]) -> None:
        gone, come = ([Slot(target, field, _NAME_OF[field](item)) for item in items] for items in (old, new))
        if isinstance(target, Scope) and field in ENTRY_LISTS and self._is_renaming(target, old, new):
            self.follow_renaming(target, gone[0].name, come[0].name)
            return
        for slot in dict.fromkeys([*gone, *come]):
            self.add(self.identity(slot), slot.current())
        if gone != come:
            self.add((target, field), (start, *([self.identity(slot).name for slot in each] for each in (gone, come))))

    def _is_renaming(self, scope: Scope, old: Sequence[Any], new: Sequence[Any]) -> bool:
        """It is told from the steps, since they are all that a journal has."""
        if len(old) != 1 or len(new) != 1:
            return False
        before, after = names = entry_name(old[0]), entry_name(new[0])
        is_new = before != after and (not scope.home(after) or self.latest((scope, "renaming")) == names)
        return is_new and bool(renamed_entry(old[0], after) == new[0])

    def follow_renaming(self, scope: Scope, old: str, new: str) -> None:
        """Make the notes on a value pass to its new name. Telling the same renaming again does nothing."""
        if self.latest((scope, "renaming")) != (old, new):
            self.add((scope, "renaming"), (old, new))
            for name, first in [(old, self.first_name(scope, new)), (new, self.first_name(scope, old))]:
                self.add(("name", scope, name), first)

    def old_position(self, slot: Slot, time: int) -> int | None:
        """Where an item that was taken out after that time belongs among those that are there. None if it was not.

        The changes to its list are played again on ranks: rising numbers, of which each item keeps its own.
        """
        name, changes = self.identity(slot).name, self.notes((slot.target, slot.field))
        if not any(name in note.value[1] for note in self.notes((slot.target, slot.field), time)):
            return None
        length = len(slot.items) - sum(len(come) - len(gone) for _, (_, gone, come) in changes)
        ranks: list[float] = list(range(length))
        higher, had, wanted = itertools.count(length), defaultdict[str, list[float]](list), []
        for when, (start, gone, come) in changes:
            freed = ranks[start : start + len(gone)]
            del ranks[start : start + len(gone)]
            for each, rank in zip(gone, freed, strict=True):
                had[each].append(rank)
                wanted += [rank] * (each == name and when >= time)
            for position, each in enumerate(come, start):
                low = ranks[position - 1] if position else -1
                high = ranks[position] if position < len(ranks) else next(higher) + 1
                fresh = (low + high) / 2 if position < len(ranks) else high - 1
                ranks.insert(position, next((rank for rank in had[each] if low < rank < high), fresh))
        return bisect_left(ranks, wanted[0])
