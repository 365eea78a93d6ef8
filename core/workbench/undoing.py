"""One order of undoing for the model's edits and for what a person changes beside the model, such as overrides."""

from collections.abc import Callable
from typing import NamedTuple

from onnxlens.core.edit.history import History, Transaction


class SideStep(NamedTuple):
    label: str
    undo: Callable[[], object]
    redo: Callable[[], object]
    after: Transaction | None  # the model's latest edit when it was made


class Undoing:
    def __init__(self, history: History) -> None:
        self._history = history
        self._done: list[SideStep] = []
        self._undone: list[SideStep] = []
        history.branched.connect(self._forget_undone)

    def _forget_undone(self) -> None:
        self._undone = []

    def record(self, label: str, undo: Callable[[], object], redo: Callable[[], object]) -> None:
        self._done.append(SideStep(label, undo, redo, self._history.latest))
        self._undone.clear()

    def forget(self) -> None:
        """Drop the side steps, when what they changed is gone."""
        self._done, self._undone = [], []

    def _next(self, steps: list[SideStep], edits: list[Transaction]) -> SideStep | Transaction | None:
        if steps and steps[-1].after is self._history.latest:
            return steps[-1]
        return edits[-1] if edits else None

    @property
    def to_undo(self) -> SideStep | Transaction | None:
        # The history list or a script may have undone the edit that a side step came after.
        while self._done and (after := self._done[-1].after) and after not in reversed(self._history.done):
            self._done[-1] = self._done[-1]._replace(after=self._history.latest)
        return self._next(self._done, self._history.done)

    @property
    def to_redo(self) -> SideStep | Transaction | None:
        return self._next(self._undone, self._history.undone)

    def undo(self) -> SideStep | Transaction | None:
        """Gives what it undid."""
        if isinstance(step := self.to_undo, SideStep):
            self._undone.append(self._done.pop())
            step.undo()
        else:
            self._history.undo()
        return step

    def redo(self) -> SideStep | Transaction | None:
        if isinstance(step := self.to_redo, SideStep):
            self._done.append(self._undone.pop())
            step.redo()
        else:
            self._history.redo()
        return step
