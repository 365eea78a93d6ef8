"""What a face must know before it closes or replaces a model, so that no work is lost."""

from collections.abc import Callable
from typing import Literal

from onnxlens.core.wording import one_line
from onnxlens.core.workbench.jobs import SAVING
from onnxlens.core.workbench.requests import Notice
from onnxlens.core.workbench.workbench import Workbench

# Who made the model: a script or a cell, which goes on holding it; the face, from a file; or a command, from another.
Origin = Literal["given", "opened", "derived"]


class Custody:
    def __init__(self, bench: Workbench, origin: Origin) -> None:
        self._bench = bench
        self._origin: Origin = "given" if bench.lens else origin  # a picture of two models holds nothing of its own
        self._told_of_change = False

    @property
    def is_modified(self) -> bool:
        """Whether the model holds something that no file does."""
        document = self._bench.document
        path = document.file.path
        return document.history.modified or (self._origin == "derived" if path is None else not path.exists())

    @property
    def holds_up_closing(self) -> bool:
        return self._bench.jobs.busy(SAVING) or (self._origin != "given" and self.is_modified)

    def unless_unsaved(self, go_on: Callable[[], None], ask: Callable[[str], None]) -> None:
        """`ask` gets the heading of the question, where going on would lose edits."""
        title = one_line(self._bench.document.title)
        if self._bench.jobs.busy(SAVING):
            self._bench.request(Notice(f"{title} is still being written."))
        elif self.holds_up_closing:
            ask(f"{title} has unsaved edits")
        else:
            go_on()

    def leave_to_replace(self) -> Callable[[], bool]:
        """Says later whether it still holds: leave to discard covers only the edits that there were."""
        index, jobs = self._bench.document.index, self._bench.jobs
        revision = index.revision
        return lambda: index.revision == revision and not jobs.busy(SAVING)

    def change_on_disk(self) -> str | None:
        """A sentence, once for each time that the file is changed behind our back."""
        document, told = self._bench.document, self._told_of_change
        if self._bench.jobs.busy(SAVING):
            return None
        self._told_of_change = document.file.changed_on_disk()
        is_news = self._told_of_change and not told
        return f"{one_line(document.title)} was changed by another program." if is_news else None
