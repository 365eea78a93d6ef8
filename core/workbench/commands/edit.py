"""The Edit menu."""

from onnxlens.core.edit.history import Transaction
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.commands.command import Command, Menu


def _label(transactions: list[Transaction]) -> str:
    return one_line(transactions[-1].label, 50) if transactions else ""


EDIT: Menu = [
    [
        Command(
            "undo",
            "Undo",
            ("Ctrl+Z",),
            "undo-2",
            lambda bench: bench.document.history.undo(),
            lambda bench: bench.document.history.done,
            detail=lambda bench: _label(bench.document.history.done),
        ),
        Command(
            "redo",
            "Redo",
            ("Ctrl+Shift+Z", "Ctrl+Y"),
            "redo-2",
            lambda bench: bench.document.history.redo(),
            lambda bench: bench.document.history.undone,
            detail=lambda bench: _label(bench.document.history.undone),
        ),
    ],
]
