"""Offers the edits that a crash left behind."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from onnxlens.core.document.recovery import Recoverable, find_recoverable
from onnxlens.core.wording import count, one_line
from onnxlens.viewer.dialogs import ask


def offer_recovery(parent: QWidget, restore: Callable[[Recoverable], None]) -> None:
    """One at a time. Those that are put off are offered again at the next start."""
    waiting = find_recoverable()

    def offer_next() -> None:
        if not waiting:
            return
        found = waiting.pop(0)
        box = ask(
            parent,
            f"{one_line(found.title, 80)} had {count(found.edits, 'unsaved edit')} when onnxlens stopped.",
            f"The last was made on {found.time:%d %B at %H:%M}. The file itself is as you last saved it.",
            {"Recover the edits": lambda: restore(found), "Discard them": found.discard},
            "Later",
        )
        box.finished.connect(offer_next)

    offer_next()
