"""Keeps a person's edits in order, and long ones off the face's thread."""

from collections.abc import Callable
from typing import TypeVar

from onnxlens.core.scene.scene import Subject
from onnxlens.core.workbench.jobs import Jobs
from onnxlens.core.workbench.selection import Selection
from onnxlens.core.workbench.validation import Validation

Result = TypeVar("Result")
_LANE = "edit"
MOST_QUICK_NODES = 1000  # An edit of more takes longer than a face should stand still.


class EditQueue:
    """An edit needs the model's lock and a finished check. While it would have to wait for either, it waits here."""

    def __init__(
        self, jobs: Jobs, selection: Selection, validation: Validation, attempt: Callable[[Callable[[], object]], None]
    ) -> None:
        self._jobs, self._selection, self._validation, self._attempt = jobs, selection, validation, attempt
        self._working: list[str] = []  # the titles of the long edits that have not ended

    @property
    def is_busy(self) -> bool:
        return self._jobs.busy(_LANE)

    def must_wait(self, edits: bool = True) -> bool:
        """What only reads the model waits for earlier edits, and not for the check."""
        return self.is_busy or (edits and self._validation.is_slow)

    def in_turn(self, action: Callable[[], object], edits: bool = True) -> None:
        """At once if it can be. Otherwise later, with what is selected now."""
        self._wait(action, self._selection.subjects) if self.must_wait(edits) else action()

    def _wait(self, action: Callable[[], object], subjects: tuple[Subject, ...]) -> None:
        def done(_: object) -> None:
            if self._working:  # what waited before this has begun a long edit
                self._wait(action, subjects)
            else:
                self._selection.set(subjects)
                self._selection.prune()
                self._attempt(action)

        title = self._working[0] if self._working else "Checking the model before the edit"
        self._jobs.start(_LANE, title, self._validation.finish, done, queue=True)

    def run(self, title: str, edit: Callable[[], Result], then: Callable[[Result], object], is_long: bool) -> None:
        """`edit` may be called on another thread, and `then` is called on the face's."""
        if not is_long:
            then(edit())
            return

        def ended(result: Result | Exception) -> None:
            self._working.remove(title)
            self._attempt(lambda: then(_unless_error(result)))

        self._working.append(title)
        self._jobs.start(_LANE, title, lambda _: edit(), ended, ended, queue=True)


def _unless_error(result: Result | Exception) -> Result:
    if isinstance(result, Exception):
        raise result
    return result
