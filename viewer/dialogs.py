"""The workbench's dialogs, and the few that belong to the window. None of them blocks."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QHBoxLayout, QMessageBox, QVBoxLayout, QWidget

from onnxlens.core.workbench.requests import ChoosePath
from onnxlens.core.workbench.workbench import Workbench
from onnxlens.viewer.form_view import FormView
from onnxlens.viewer.parts import LineEdit, boxed, text_button


def commit_typing() -> None:
    """Take what is being typed as entered, before a command that would otherwise miss it."""
    if isinstance(line := QApplication.focusWidget(), LineEdit):
        line.commit()


class FormDialog(QDialog):
    def __init__(self, bench: Workbench, parent: QWidget) -> None:
        super().__init__(parent)
        self._bench, form = bench, bench.dialog.form
        assert form is not None
        self.form_id = form.id
        self.view = FormView(bench, bench.dialog)
        self.setWindowTitle("onnxlens")
        column, buttons = boxed(QVBoxLayout(self), (4, 4, 4, 0)), boxed(QHBoxLayout(), (14, 0, 10, 14), 8)
        column.addWidget(self.view)
        column.addLayout(buttons)
        buttons.addStretch()
        buttons.addWidget(text_button("Cancel", self.reject))
        for action in form.actions:
            button = text_button(action.title, partial(self._press, action.id), action.primary)
            buttons.addWidget(button)
            button.setDefault(action.primary)
        self.view.refresh()
        if page := self.view.widget():
            self.resize(520, min(600, page.heightForWidth(500) + 60))
        if editor := next(
            (row.editor for row in self.view.rows.values() if row.field.kind in ("edit", "choice")), None
        ):
            editor.setFocus()
        self.rejected.connect(lambda: bench.open_dialog(None))

    def _press(self, action_id: str) -> None:
        commit_typing()
        self._bench.press(self._bench.dialog, action_id)


def choose_path(parent: QWidget, request: ChoosePath, attempt: Callable[[Callable[[], None]], None]) -> None:
    patterns = " ".join(f"*{suffix}" for suffix in request.suffixes)
    dialog = QFileDialog(parent, request.title, str(request.suggestion), f"{patterns} ({patterns});;All files (*)")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if request.existing:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    else:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(request.suffixes[0])
        dialog.selectFile(request.suggestion.name)
    dialog.fileSelected.connect(lambda name: attempt(partial(request.chosen, Path(name))))
    dialog.open()


def ask(
    parent: QWidget, question: str, detail: str, answers: dict[str, Callable[[], object]], closing: str = "Cancel"
) -> None:
    """The first answer is the default."""
    box = QMessageBox(QMessageBox.Icon.NoIcon, "onnxlens", f"{question}\n\n{detail}", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setEscapeButton(box.addButton(closing, QMessageBox.ButtonRole.RejectRole))
    for position, (title, action) in enumerate(answers.items()):
        role = QMessageBox.ButtonRole.DestructiveRole if position else QMessageBox.ButtonRole.AcceptRole
        button = text_button(title, action, primary=not position)
        box.addButton(button, role)
        if not position:
            box.setDefaultButton(button)
    box.open()
