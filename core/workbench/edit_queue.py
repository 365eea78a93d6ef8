"""Keeps a person's edits in order, and long ones off the face's thread."""

from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple, TypeVar

from psygnal import Signal

from onnxlens.core.errors import Error
from onnxlens.core.scene.scene import Subject
from onnxlens.core.wording import count
from onnxlens.core.workbench.jobs import Job, Jobs
from onnxlens.core.workbench.selection import Selection
from onnxlens.core.workbench.validation import Validation

Result = TypeVar("Result")
_LANE = "edit"
MOST_QUICK_NODES = 1000  # An edit of more takes longer than a face should stand still.


class _Waiting(NamedTuple):
    action: Callable[[], object]
    subjects: tuple[Subject, ...] | None  # what was selected when it was asked for, if it acts on that


class EditQueue:
    """An edit needs the model's lock and a finished check. While it would have to wait for either, it waits here."""

    long_edit_begins = Signal()

    def __init__(
        self, jobs: Jobs, selection: Selection, validation: Validation, attempt: Callable[[Callable[[], object]], None]
    ) -> None:
        self._jobs, self._selection, self._validation, self._attempt = jobs, selection, validation, attempt
        self._waiting: deque[_Waiting] = deque()
        self._long_edits = 0
        self._is_checking = False  # whether a job is under way after which the first in line has its turn
        self.is_catching_up = False  # while an action that has waited is being done
        self._awaited: Job | None = None
        jobs.changed.connect(self._go_on)

    @property
    def is_editing(self) -> bool:
        """Whether another thread has the model, or is about to take it."""
        return self._long_edits > 0

    @property
    def is_busy(self) -> bool:
        return self.is_editing or bool(self._waiting)

    @property
    def is_edit_coming(self) -> bool:
        return self.is_editing or (self._awaited in self._jobs.active)

    def wait_for(self, job: Job) -> None:
        """The job ends in an edit, so what is asked for meanwhile comes after it."""
        self._awaited = job

    def when_ready(self, action: Callable[[], object], needs_check: bool = True, on_selection: bool = True) -> None:
        """At once if it can be. Otherwise after all that was asked for earlier, and on what is selected now."""
        waiting = _Waiting(action, self._selection.subjects if on_selection else None)
        if self.is_catching_up:  # it is part of the action whose turn it is
            self._waiting.appendleft(waiting) if self.is_edit_coming else action()
        elif self._waiting or self.is_edit_coming or (needs_check and self._validation.is_slow):
            self._waiting.append(waiting)
            self._go_on()
        else:
            action()

    def _go_on(self) -> None:
        if self._waiting and not (self.is_edit_coming or self._is_checking):
            self._is_checking = True
            title = "Checking the model before the edit"
            self._jobs.start(_LANE, title, self._validation.finish, self._do_first, self._give_up, queue=True)

    def _do_first(self, _: object) -> None:
        self._is_checking = False
        if self.is_edit_coming:
            return
        action, subjects = self._waiting.popleft()
        self.is_catching_up = True
        try:
            with nullcontext() if subjects is None else self._selection.borrowed(subjects):
                self._attempt(action)
        finally:
            self.is_catching_up = False
        self._go_on()

    def _give_up(self, error: Exception) -> None:
        dropped, self._is_checking = count(len(self._waiting), "waiting action"), False
        self._waiting.clear()
        self._attempt(lambda: _unless_error(Error(f"{error} That leaves {dropped} undone.")))

    def run(self, title: str, edit: Callable[[], Result], then: Callable[[Result], object], is_long: bool) -> None:
        """`edit` may be called on another thread, and `then` is called on the face's."""
        if not is_long:
            then(edit())
            return

        def ended(result: Result | Exception) -> None:
            self._long_edits -= 1
            self._attempt(lambda: then(_unless_error(result)))

        self.long_edit_begins.emit()
        self._long_edits += 1
        self._jobs.start(_LANE, title, lambda _: edit(), ended, ended, queue=True)


def _unless_error(result: Result | Exception) -> Result:
    if isinstance(result, Exception):
        raise result
    return result
