"""The widgets that a person types or chooses in."""

from PySide6.QtCore import QEvent, QRectF, Qt, Signal
from PySide6.QtGui import (
    QFocusEvent,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextOption,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QCheckBox, QComboBox, QLineEdit, QSizePolicy, QSlider, QTableView, QTextEdit

from onnxlens.viewer import style

ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)


def commit_typing() -> None:
    """Take what is being typed as entered, before a command that would otherwise miss it."""
    editor = QApplication.focusWidget()
    if isinstance(editor, LineEdit | LinesEdit):
        editor.commit()
    elif editor and (viewport := editor.parent()) and isinstance(table := viewport.parent(), QTableView):
        table.setFocus()  # a cell's editor commits when it loses the focus


def _is_undo_or_redo(event: QEvent) -> bool:
    keys = (QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo)
    return (
        isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride and any(map(event.matches, keys))
    )


def _is_escape(event: QEvent) -> bool:
    return isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and event.key() == Qt.Key.Key_Escape


class LineEdit(QLineEdit):
    """Submits on Enter or on leaving. Until something is typed, undo is the model's and not the line's."""

    submitted = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._shown = ""
        self.editingFinished.connect(self.commit)

    def show_value(self, text: str) -> None:
        self._shown = text
        if not self.isModified() and text != self.text():
            self.setText(text)
            self.setCursorPosition(len(text) if self.hasFocus() else 0)

    def commit(self) -> None:
        if self.isModified():
            self.setModified(False)
            self.submitted.emit(self.text())

    def event(self, event: QEvent) -> bool:
        if _is_undo_or_redo(event) and not self.isModified():
            return False
        if _is_escape(event) and self.isModified():
            self.setText(self._shown)
            return True
        return super().event(event)


class GrowingEdit(QTextEdit):
    """Plain text that wraps, in a box that grows with it."""

    submitted = Signal(str)
    tallest = 220

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("lines")
        self.setAcceptRichText(False)
        self.setTabChangesFocus(True)
        self.document().setDocumentMargin(3)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setFixedHeight(23)
        self.document().setModified(False)
        self.textChanged.connect(self._fit)

    def _fit(self) -> None:
        height = round(self.document().size().height()) + 2
        policy = (
            Qt.ScrollBarPolicy.ScrollBarAsNeeded if height > self.tallest else Qt.ScrollBarPolicy.ScrollBarAlwaysOff
        )
        if self.isVisible():
            self.setVerticalScrollBarPolicy(policy)
            self.setFixedHeight(min(max(23, height), self.tallest))

    def text(self) -> str:
        """Not toPlainText, which would turn no-break spaces into plain ones."""
        return self.document().toRawText().replace("\u2029", "\n").replace("\u2028", "\n")

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()


class LinesEdit(GrowingEdit):
    """Like LineEdit, but Shift+Enter breaks a line."""

    _shown = ""

    def show_value(self, text: str) -> None:
        self._shown = text
        if not self.document().isModified() and text != self.text():
            self.setPlainText(text)
            self.document().setModified(False)

    def commit(self) -> None:
        if self.document().isModified():
            self.document().setModified(False)
            self.submitted.emit(self.text())

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self.commit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.commit()
            event.ignore()  # a dialog presses its button
        else:
            super().keyPressEvent(event)

    def event(self, event: QEvent) -> bool:
        if _is_undo_or_redo(event) and not self.document().isModified():
            return False
        if _is_escape(event) and self.document().isModified():
            self.document().setModified(False)
            self.show_value(self._shown)
            return True
        return super().event(event)


class SearchLine(QLineEdit):
    """Leaves Up, Down and Enter to the list that it searches."""

    stepped = Signal(int)
    entered = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("search")
        self.addAction(style.icon("search", "faint"), QLineEdit.ActionPosition.LeadingPosition)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Down, Qt.Key.Key_Up):
            self.stepped.emit(1 if event.key() == Qt.Key.Key_Down else -1)
        elif event.key() in ENTER:
            self.entered.emit()
        else:
            super().keyPressEvent(event)


class Choice(QComboBox):
    """Scrolling past it must not edit the model."""

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMaxVisibleItems(20)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            style.paint_icon(
                painter, "chevron-down", QRectF(self.width() - 18, self.height() / 2 - 6, 12, 12), style.colour("muted")
            )


class Slider(QSlider):
    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def show_value(self, value: int, limit: int) -> None:
        if not self.isSliderDown():
            self.blockSignals(True)
            self.setRange(0, limit)
            self.setPageStep(max(1, limit // 20))
            self.setValue(value)
            self.blockSignals(False)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class Check(QCheckBox):
    """The style sheet gives it a box that shows in both themes, and this its tick."""

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.isChecked():
            with QPainter(self) as painter:
                style.paint_icon(
                    painter, "check", QRectF(1, self.height() / 2 - 6, 12, 12), style.colour("on_accent"), 3.5
                )
