"""Transactions, undo and redo: the one stream that every change to a model goes through."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from psygnal import Signal

from onnxlens.core.edit.steps import Step
from onnxlens.core.errors import EditError
from onnxlens.core.graph.change import Change
from onnxlens.core.graph.index import ModelIndex


@dataclass(eq=False, slots=True)
class Transaction:
    """One undo step."""

    label: str
    steps: list[Step]  # applied last to first, they undo it if it is done and redo it if it is undone
    change: Change


class History:
    stepped = Signal(Change)  # after every step, for caches, which must be right in the middle of a transaction
    committed = Signal(Change)  # after a whole transaction, undo or redo, for views

    def __init__(self, index: ModelIndex) -> None:
        self.index = index
        self.done: list[Transaction] = []
        self.undone: list[Transaction] = []
        self._open: Transaction | None = None
        self._saved: Transaction | None = None

    @property
    def latest(self) -> Transaction | None:
        return self.done[-1] if self.done else None

    @property
    def modified(self) -> bool:
        return self.latest is not self._saved

    def mark_saved(self) -> None:
        self._saved = self.latest

    @contextmanager
    def transaction(self, label: str) -> Iterator[None]:
        """Make one undo step of all steps applied inside. An exception takes them back. Inner ones join the outer."""
        with self.index.lock:
            outermost = self._open is None
            current = self._open = self._open or Transaction(label, [], Change())
            mark = len(current.steps)
            try:
                yield
            except BaseException:
                while len(current.steps) > mark:
                    self._run(current.steps.pop(), current.change)
                raise
            finally:
                if outermost:
                    self._open = None
            if not (outermost and current.steps):
                return
            self.done.append(current)
            self.undone.clear()
        self.committed.emit(current.change)

    def apply(self, step: Step) -> None:
        if self._open is None:
            raise RuntimeError("A step needs an open transaction.")
        self._open.steps.append(self._run(step, self._open.change))

    def undo(self) -> bool:
        return self._travel(self.done, self.undone)

    def redo(self) -> bool:
        return self._travel(self.undone, self.done)

    def _travel(self, source: list[Transaction], destination: list[Transaction]) -> bool:
        with self.index.lock:
            if self._open is not None:
                raise EditError(f"Undo and redo cannot be used inside the edit '{self._open.label}'.")
            if not source:
                return False
            transaction, change = source.pop(), Change()
            transaction.steps = [self._run(step, change) for step in reversed(transaction.steps)]
            destination.append(transaction)
        self.committed.emit(change)
        return True

    def _run(self, step: Step, total: Change) -> Step:
        change = Change()
        inverse = step.apply(change)
        self.index.revision += 1
        total.merge(change)
        self.stepped.emit(change)
        return inverse
