"""Ends every undo step by sorting what it left unsorted, and refreshing the declared types that it made stale."""

from onnx import ValueInfoProto

from onnxlens.core.check.checker import Checker
from onnxlens.core.check.declared import refreshed
from onnxlens.core.edit.declarations import DECLARING, declare, entries_of
from onnxlens.core.edit.history import EditHooks, History, Transaction
from onnxlens.core.edit.ordering import sort_nodes
from onnxlens.core.edit.steps import ReorderNodes, Splice
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import ValueType, type_from_proto
from onnxlens.core.operators.facts import Fact, completed


class ShapeUpkeep(EditHooks):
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
        for scope in self._checker.unsorted_scopes() - self._unsorted - reordered:
            sort_nodes(self._history, scope)
        written = _written(transaction)
        for scope, name in list(transaction.change.values):
            entry = scope.outputs.get(name)
            if scope.alive and isinstance(entry, ValueInfoProto) and not entry.HasField("type"):
                declare(self._history, scope, "output", name, self.type_of(scope, name))
        before: dict[tuple[Scope, str], Fact | None] = {}
        # Declarations stand in for ranks that cannot be inferred, so refreshing one may change more.
        while replaced := self._checker.take_replaced():
            updates = []
            for key, old in replaced.items():
                scope, name = key
                old = before.setdefault(key, old)
                if not scope.alive or key in written or not any(name in entries_of(scope, each) for each in DECLARING):
                    continue
                new = self._checker.inferred(scope, name)
                if new and not new.doubtful and (old is None or old.doubtful or old.type != new.type):
                    updates.append((scope, name, new.type, None if old is None or old.doubtful else old.type))
            for update in updates:
                self._refresh(*update)

    def _refresh(self, scope: Scope, name: str, now: ValueType, was: ValueType | None) -> None:
        for field in DECLARING:
            entry = entries_of(scope, field).get(name)
            is_interface = scope is self._history.index.main and field != "value_info"
            if isinstance(entry, ValueInfoProto) and not (
                is_interface and field == "input" and not scope.has_initializer(name)
            ):
                old = type_from_proto(entry.type)
                new = refreshed(old, now, was)
                declare(self._history, scope, field, name, completed(completed(new, now), old) if is_interface else new)


def _written(transaction: Transaction) -> set[tuple[Scope, str]]:
    """The values whose declared types the transaction changed."""
    first: dict[tuple[Scope, str, str], ValueInfoProto] = {}
    for inverse in transaction.steps:
        if isinstance(inverse, Splice) and isinstance(inverse.target, Scope) and inverse.field in DECLARING:
            for item in inverse.items:
                if isinstance(item, ValueInfoProto):
                    first.setdefault((inverse.target, inverse.field, text(item.name)), item)
    return {
        (scope, name)
        for (scope, field, name), old in first.items()
        if (now := entries_of(scope, field).get(name)) is not None and now.type != old.type
    }
