"""One field of a form, as widgets."""

import base64
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QLabel, QVBoxLayout, QWidget

from onnxlens.core.workbench.documentation import markdown_to_html
from onnxlens.core.workbench.forms import Field
from onnxlens.viewer import style
from onnxlens.viewer.editors import Check, Choice, LineEdit, LinesEdit, SearchLine, Slider
from onnxlens.viewer.expression_edit import ExpressionEdit
from onnxlens.viewer.form_table import Bars, FormTable
from onnxlens.viewer.parts import Label, Prose, action_button, boxed, empty, flag

_MESSAGES = {"error": ("circle-alert", "error"), "warning": ("triangle-alert", "warning"), "note": ("info", "muted")}
_BOXED = ("edit", "lines", "expression", "choice")
_BUTTONS_IN_A_ROW = 3
_SUBMITTING: dict[str, type[LineEdit | LinesEdit | ExpressionEdit | FormTable | Bars]] = {
    "expression": ExpressionEdit,
    "edit": LineEdit,
    "lines": LinesEdit,
    "table": FormTable,
    "bars": Bars,
}
_TOP = Qt.AlignmentFlag.AlignTop


class _Picture(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image, self.caption = QLabel(), Label()
        row = boxed(QHBoxLayout(self), spacing=10)
        row.addWidget(self.image)
        row.addWidget(self.caption, 1, _TOP)

    def show_field(self, field: Field) -> None:
        pixmap = QPixmap()
        if pixmap.loadFromData(base64.b64decode(field.image)):
            pixmap = pixmap.scaledToHeight(2 * field.limit, Qt.TransformationMode.SmoothTransformation)
            pixmap.setDevicePixelRatio(2)
        self.image.setPixmap(pixmap)
        self.image.setVisible(bool(field.image))
        self.caption.set_text(field.value)


class FieldRow(QWidget):
    """Made for a field's kind, and then kept up to date in place, so that typing is never interrupted."""

    def __init__(
        self, field: Field, label_width: int, submit: Callable[[str], None], press: Callable[[str], None]
    ) -> None:
        super().__init__()
        self.field, self._press = field, press
        self._shown: Field | None = None
        is_message, is_boxed = field.kind in _MESSAGES, field.kind in (*_BOXED, "buttons")
        row = boxed(QHBoxLayout(self), (28, 6, 6, 5) if is_message else (0, 0, 0, 0), 6)
        self._label, self._label_width = Label(role="muted"), label_width
        if label_width and not is_message and field.kind not in ("markdown", "table", "search"):
            self._label.setFixedWidth(label_width)
            beside = boxed(QVBoxLayout(), (0, 4 if is_boxed else 1, 0, 0))
            beside.addWidget(self._label, 0, _TOP)
            row.addLayout(beside)
        self.editor = self._make_editor(submit)
        self._detail, self._error = Label(role="muted", font=style.font(11)), Label(role="error", font=style.font(11))
        column = boxed(QVBoxLayout(), (0, 0 if is_boxed else 1, 0, 0), 2)
        for widget in (self.editor, self._detail, self._error):
            column.addWidget(widget)
        self._buttons = boxed(QVBoxLayout(), spacing=4)
        column.addLayout(self._buttons)
        column.addStretch()
        row.addLayout(column, 1)
        self._icons = boxed(QHBoxLayout(), (0, 1 if is_boxed else 0, 0, 0))
        row.addLayout(self._icons)
        self.editor.setVisible(field.kind != "buttons")  # only now: without a parent it would be a window
        self.show_field(field)

    def limit_label(self, width: int) -> None:
        self._label.setFixedWidth(min(self._label_width, width))

    def _make_editor(self, submit: Callable[[str], None]) -> QWidget:
        match self.field.kind:
            case "edit" | "lines" | "expression" | "table" | "bars":
                editor = _SUBMITTING[self.field.kind]()
                editor.submitted.connect(submit)
                return editor
            case "search":
                search = SearchLine()
                search.textEdited.connect(submit)
                return search
            case "slider":
                slider = Slider()
                slider.valueChanged.connect(lambda value: submit(str(value)))
                return slider
            case "choice":
                choice = Choice()
                choice.textActivated.connect(submit)
                return choice
            case "picture":
                return _Picture()
            case "check":
                box = Check()
                box.clicked.connect(lambda checked: submit("true" if checked else ""))
                return box
            case "text" | "code" | "markdown":
                prose = Prose()
                if self.field.kind == "code":
                    prose.setFont(style.code_font())
                return prose
        label = Label(role="accent" if self.field.kind == "link" else "text")
        label.clicked.connect(partial(submit, ""))
        return label

    def show_field(self, field: Field) -> None:
        before, self.field, self._shown = self._shown, field, field
        has_strayed = isinstance(self.editor, Choice) and self.editor.currentText() != field.value
        if field == before and not has_strayed and not isinstance(self.editor, LineEdit | LinesEdit):
            return
        self._label.set_text(field.label)
        self._label.setToolTip(style.tooltip(field.help))
        self.editor.setToolTip(style.tooltip(field.help))
        for label, text in ((self._detail, field.detail), (self._error, field.error)):
            label.set_text(text)
            label.setVisible(bool(text))
        self._show_value(field)
        if before is None or list(before.actions) != list(field.actions):
            self._show_actions(field)

    def _show_value(self, field: Field) -> None:
        editor = self.editor
        if isinstance(editor, Label):
            editor.set_text(field.value)
            editor.set_link(field.submit is not None)
            return
        editor.setAccessibleName(field.label)
        flag(editor, "refused", bool(field.error))
        if isinstance(editor, LineEdit | LinesEdit):
            editor.show_value(field.value)
            editor.setPlaceholderText(field.placeholder)
        elif isinstance(editor, ExpressionEdit):
            editor.show_field(field)
        elif isinstance(editor, SearchLine):
            editor.setPlaceholderText(field.placeholder)
            if editor.text() != field.value:
                editor.setText(field.value)
        elif isinstance(editor, FormTable) and field.table:
            editor.show_table(field.table, field.placeholder)
        elif isinstance(editor, _Picture):
            editor.show_field(field)
        elif isinstance(editor, Bars):
            editor.show_series(field.series, field.choices, int(field.value or -1))
        elif isinstance(editor, Slider):
            editor.show_value(int(field.value or 0), field.limit)
        elif isinstance(editor, Choice):
            editor.clear()
            editor.setPlaceholderText(field.placeholder or " ")
            editor.addItems(list(dict.fromkeys([*field.choices, *filter(None, [field.value])])))
            editor.setCurrentIndex(editor.findText(field.value))
        elif isinstance(editor, QCheckBox):
            editor.setChecked(bool(field.value))
        elif isinstance(editor, Prose):
            editor.setHtml(markdown_to_html(field.value)) if field.kind == "markdown" else editor.setPlainText(
                field.value
            )

    def _show_actions(self, field: Field) -> None:
        empty(self._icons)
        empty(self._buttons)
        for action in [action for action in field.actions if action.icon]:
            self._icons.addWidget(action_button(action, self._press), 0, _TOP)
        worded = [action for action in field.actions if not action.icon]
        for start in range(0, len(worded), _BUTTONS_IN_A_ROW):
            self._buttons.addLayout(row := boxed(QHBoxLayout(), spacing=4))
            for action in worded[start : start + _BUTTONS_IN_A_ROW]:
                row.addWidget(action_button(action, self._press))
            row.addStretch()
        if not self._icons.count() and field.kind in _BOXED:
            self._icons.addSpacing(23)  # keeps the boxes of a section one width

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.field.kind in _MESSAGES:
            icon, role = _MESSAGES[self.field.kind]
            with QPainter(self) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(style.colour("field" if role == "muted" else f"{role}_soft"))
                painter.drawRoundedRect(self.rect(), 6, 6)
                style.paint_icon(painter, icon, QRectF(8, 8, 14, 14), style.colour(role))
