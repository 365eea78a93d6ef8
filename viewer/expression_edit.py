"""The box that an expression is typed in, with its completions and its mistake underlined."""

from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QTextEdit

from onnxlens.core.workbench.forms import Assist, Field
from onnxlens.viewer import style
from onnxlens.viewer.editors import ENTER, GrowingEdit
from onnxlens.viewer.lists import ListRow, RowList

_STEPS = {Qt.Key.Key_Down: 1, Qt.Key.Key_Up: -1}


class ExpressionEdit(GrowingEdit):
    tallest = 124
    completions: RowList | None = None  # events arrive before __init__ has ended

    def __init__(self) -> None:
        super().__init__()
        self.setFont(style.code_font(12))
        self._assist, self._sent, self._is_new = Assist(), "", True
        self.textChanged.connect(self._send)
        self.cursorPositionChanged.connect(self._send)

    def _send(self) -> None:
        cursor = self.textCursor()
        cursor.setPosition(cursor.position())
        cursor.movePosition(QTextCursor.MoveOperation.Start, QTextCursor.MoveMode.KeepAnchor)
        caret, text = len(cursor.selectedText()), self.text()
        if (entry := f"{text[:caret]}\0{text[caret:]}") != self._sent:
            self._sent = entry
            self.submitted.emit(entry)

    def show_field(self, field: Field) -> None:
        self._assist = field.assist or Assist()
        self.setPlaceholderText(field.placeholder)
        if field.value != self.text():
            self.blockSignals(True)
            self.setPlainText(field.value)
            self.moveCursor(QTextCursor.MoveOperation.End if self._assist.opening else QTextCursor.MoveOperation.Start)
            if self._is_new and self._assist.opening == "select":
                self.selectAll()
            self.blockSignals(False)
            self._fit()
        self._is_new = False
        self.setExtraSelections([self._underline(*self._assist.flaw)] if self._assist.flaw else [])
        self._offer()

    def _underline(self, start: int, stop: int) -> QTextEdit.ExtraSelection:
        cursor, look, marked = QTextCursor(self.document()), QTextCharFormat(), QTextEdit.ExtraSelection()
        cursor.setPosition(start)
        cursor.setPosition(stop, QTextCursor.MoveMode.KeepAnchor)
        look.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        look.setUnderlineColor(style.colour("error"))
        marked.cursor, marked.format = cursor, look
        return marked

    def _offer(self) -> None:
        """The list lies over the dialog and is no window of its own, so the keys stay here."""
        offered = self._assist.completions if self.hasFocus() else ()
        if offered and self.completions is None:
            self.completions = RowList()
            self.completions.setParent(self.window())
            self.completions.setObjectName("completions")
            self.completions.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            self.completions.clicked.connect(self._complete)
        if (shown := self.completions) is not None:
            shown.show_rows([ListRow(label, about) for label, _, about in offered])
            shown.setCurrentRow(0)
            corner = self.mapTo(self.window(), QPoint(0, self.height() + 2))
            height = min(len(offered) * shown.sizeHintForRow(0) + 8, self.window().height() - corner.y() - 4)
            shown.setGeometry(corner.x(), corner.y(), self.width(), height)
            shown.setVisible(bool(offered))
            shown.raise_()

    def _complete(self) -> None:
        assert self.completions is not None
        cursor, (_, text, _) = self.textCursor(), self._assist.completions[self.completions.currentRow()]
        self.completions.hide()
        cursor.setPosition(self._assist.start, QTextCursor.MoveMode.KeepAnchor)
        cursor.insertText(text)

    def event(self, event: QEvent) -> bool:
        """Not in keyPressEvent, which never sees Tab."""
        shown = self.completions
        if not (isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and shown and shown.isVisible()):
            return super().event(event)
        if event.key() in (*ENTER, Qt.Key.Key_Tab) and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._complete()
        elif step := _STEPS.get(Qt.Key(event.key())):
            shown.move_by(step)
        elif event.key() == Qt.Key.Key_Escape:
            shown.hide()
            self.submitted.emit(self._sent)  # the same text again is offered nothing
        else:
            shown.hide()  # its rows are for the text as it was
            return super().event(event)
        return True

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            event.ignore()  # the dialog presses its button
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if self.completions:
            self.completions.hide()
