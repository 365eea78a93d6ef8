"""Ends every undo step by sorting what it left unsorted, and refreshing the declared types that it made stale."""

from collections import Counter
from typing import NamedTuple

from onnx import ValueInfoProto

from onnxlens.core.check.checker import Checker
from onnxlens.core.check.declared import contradicts, refreshed
from onnxlens.core.edit.declarations import DECLARING, declare, retyped
from onnxlens.core.edit.history import EditHooks, History, Transaction
from onnxlens.core.edit.log import Slot
from onnxlens.core.edit.ordering import sort_nodes
from onnxlens.core.edit.setting import SET_BACK
from onnxlens.core.edit.steps import ReorderNodes, entries_of
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.types import ValueType, type_from_proto
from onnxlens.core.operators.facts import Fact, completed

_MOST_VISITS = 4  # of one declaration with one inferred type, in case a loop's types never settle


class _Versions(NamedTuple):
    """How a value has been declared under each type that was inferred for it, since a person last declared it."""

    entries: dict[ValueType | None, ValueInfoProto]  # oldest first; under None, while an error kept the type in doubt
    inferred: ValueType | None  # the latest

    def then(self, inferred: ValueType | None, entry: ValueInfoProto) -> "_Versions":
        return _Versions(self.entries | {inferred: entry}, inferred)


class Refresher(EditHooks):
    """Declarations that were stale before the edit, and those that the edit itself wrote, are left as they are."""

    def __init__(self, history: History, checker: Checker) -> None:
        self._history = history
        self._checker = checker
        self._unsorted: set[Scope] = set()

    def type_of(self, scope: Scope, name: str) -> ValueType:
        return self._checker.type_of(scope, name)

    def begin(self) -> None:
        self._checker.take_replaced()
        self._unsorted = self._checker.unsorted_scopes()

    def finish(self, transaction: Transaction) -> None:
        reordered = {step.scope for step in transaction.steps if isinstance(step, ReorderNodes)}
        for scope in () if transaction.is_complete else self._checker.unsorted_scopes() - self._unsorted - reordered:
            sort_nodes(self._history, scope)
        _Refresh(self._history, self._checker, transaction).run()


class _Refresh:
    """The work on declarations at the end of one undo step."""

    def __init__(self, history: History, checker: Checker, transaction: Transaction) -> None:
        self._history, self._log, self._checker, self._transaction = history, history.log, checker, transaction
        self._sets_back = bool(self._log.notes(SET_BACK, transaction.began))
        self._before: dict[tuple[Scope, str], ValueType | None] = {}  # what was inferred, by a value's first name
        self._versions: dict[Slot, _Versions] = {}  # up to the start of the undo step
        self._written: set[tuple[Scope, str]] = set()
        self._visits: Counter[tuple[Slot, ValueType | None]] = Counter()

    def run(self) -> None:
        values = self._take_changed() | self._redeclared()
        while values:  # declarations stand in for ranks that cannot be inferred, so refreshing one may change more
            inferred = [(*value, self._inferred(*value)) for value in values if value[0].alive and self._meet(*value)]
            for scope, name, now in inferred:
                for field in DECLARING:
                    self._refresh(Slot(scope, field, name), now)
            values = self._take_changed()
        for slot in self._versions:
            self._remember(slot)

    def _redeclared(self) -> set[tuple[Scope, str]]:
        """The values that need a look though their types stay: new outputs, and entries that went or came back."""
        log = self._log
        found = {
            (slot.target, slot.name)
            for slot in log.slots_since(self._transaction.began)
            if slot.field == "output" or (slot.field in DECLARING and any(each.value for each in log.notes(slot)))
        }
        touched = self._transaction.change.values if found else ()
        return {(scope, name) for scope, name in touched if (scope, log.first_name(scope, name)) in found}

    def _remember(self, slot: Slot) -> None:
        scope, entry, versions = slot.target, slot.current(), self._versions[slot]
        assert isinstance(scope, Scope)
        if entry is not None:
            now = self._inferred(scope, slot.name)
            # The entries that a replay writes count as refreshed. One that a person wrote starts anew when it is met.
            if now == versions.inferred or (
                (scope, slot.name) in self._written and self._wanted(scope, slot, now).type != entry.type
            ):
                return
            versions = versions.then(now, entry)
        self._history.remember(("declared", self._log.identity(slot)), versions)

    def _inferred(self, scope: Scope, name: str) -> ValueType | None:
        return _certain(self._checker.inferred(scope, name))

    def _take_changed(self) -> set[tuple[Scope, str]]:
        """The declared values for which something else is inferred than at the last call."""
        replaced = self._checker.take_replaced()
        for (scope, name), old in replaced.items():
            self._before.setdefault((scope, self._log.first_name(scope, name, self._transaction.began)), _certain(old))
        return {(scope, name) for scope, name in replaced if any(name in entries_of(scope, each) for each in DECLARING)}

    def _meet(self, scope: Scope, name: str) -> bool:
        """Look up the versions of a value's declarations. False if it has none."""
        slots = [Slot(scope, field, name) for field in DECLARING]
        for slot in [slot for slot in slots if slot not in self._versions]:
            first, entry = self._log.as_of(slot, self._transaction.began), slot.current()
            if not isinstance(start := entry if first is None else first, ValueInfoProto):
                continue
            key = scope, self._log.first_name(scope, name)
            was = self._before[key] if key in self._before else self._inferred(scope, name)
            known = self._log.latest(("declared", self._log.identity(slot)))
            # An entry that has come back goes on from where it left, whatever was inferred in the meantime.
            if known and known.entries[known.inferred].type == start.type and (first is None or known.inferred == was):
                self._versions[slot] = known
            else:
                is_new_output = first is None and slot.field == "output" and not start.HasField("type")
                if is_new_output and not self._transaction.is_complete:
                    declare(self._history, scope, "output", name, self._checker.type_of(scope, name))
                    start, was = slot.current(), self._inferred(scope, name)
                self._versions[slot] = _Versions({was: start}, was)
            if first is not None and entry is not None and first.type != entry.type:
                self._written.add((scope, name))
        return any(slot in self._versions for slot in slots)

    def _refresh(self, slot: Slot, now: ValueType | None) -> None:
        scope, entry = slot.target, slot.current()
        assert isinstance(scope, Scope)
        if not isinstance(entry, ValueInfoProto):
            return
        self._visits[slot, now] += 1
        is_settled = self._transaction.is_complete or (scope, slot.name) in self._written
        if not is_settled and self._visits[slot, now] <= _MOST_VISITS:
            wanted = self._wanted(scope, slot, now)
            declare(self._history, scope, slot.field, slot.name, type_from_proto(wanted.type), like=wanted)

    def _wanted(self, scope: Scope, slot: Slot, now: ValueType | None) -> ValueInfoProto:
        """The entry for this inferred type. It does not depend on the types that the value has passed through."""
        entries, last = self._versions[slot]
        is_interface = scope is scope.index.main and slot.field != "value_info"
        if now == last or (now is None and not (self._sets_back and None in entries)):
            return entries[last]
        if is_interface and slot.field == "input":  # it follows only its default, and only where that does not fit
            default = scope.initializer(slot.name)
            fits = (
                each
                for each in entries.values()
                if default and not contradicts(type_from_proto(each.type), default.type)
            )
            if fitting := next(fits, None if default else entries[last]):
                return fitting
        if now is None or now in entries:
            return entries[now]
        known = [each for each in entries if each is not None]
        alike = (each for each in known if _rank(each) == _rank(now) is not None)
        was = next(alike, last or (known[-1] if known else None))
        old = type_from_proto(entries[was].type)
        new = refreshed(old, now, was)
        return retyped(entries[was], completed(completed(new, now), old) if is_interface else new)


def _certain(fact: Fact | None) -> ValueType | None:
    return None if fact is None or fact.doubtful else fact.type


def _rank(found: ValueType) -> int | None:
    return _rank(found.inner) if found.inner else None if found.shape is None else len(found.shape)
