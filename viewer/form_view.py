"""Renders any form of the workbench."""

import re
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QContextMenuEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QApplication, QHBoxLayout, QMenu, QScrollArea, QToolButton, QVBoxLayout, QWidget

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.forms import Action, Form, FormSlot, Section
from onnxlens.viewer import style
from onnxlens.viewer.editors import SearchLine
from onnxlens.viewer.form_rows import FieldRow
from onnxlens.viewer.form_table import FormTable
from onnxlens.viewer.parts import Label, action_button, boxed, panel


class _Swatch(QWidget):
    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role
        self.setFixedWidth(4)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(style.colour(self._role))
            painter.drawRoundedRect(self.rect(), 2, 2)


class FormView(QScrollArea):
    def __init__(
        self, bench: Workbench, slot: FormSlot, titled: bool = True, label_width: int = 92, buttons: bool = True
    ) -> None:
        super().__init__()
        self._bench, self._slot, self._titled, self._label_width = bench, slot, titled, label_width
        self._buttons = buttons
        self.form: Form | None = None
        self.rows: dict[str, FieldRow] = {}
        self._outline: object = None
        self._folded: dict[str, bool] = {}  # by title, so that a section opened once stays open for the next node
        self._heading = (Label(), Label())
        self.setWidgetResizable(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def refresh(self) -> None:
        before, self.form = self.form, self._slot.form
        form = self.form or Form("", "", [])
        outline = (form.id, form.tint, list(form.actions), [self._outline_of(section) for section in form.sections])
        if outline != self._outline:
            self._outline = outline
            self._build(form, same=before is not None and before.id == form.id)
        for label, text in zip(self._heading, (form.title, form.subtitle), strict=True):
            label.set_text(text)
        for field in form.fields():
            if field.id in self.rows:
                self.rows[field.id].show_field(field)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._limit_labels()

    def _limit_labels(self) -> None:
        """The wide labels of a panel under the picture would push the values out of a narrow one."""
        for row in () if self._titled else self.rows.values():
            row.limit_label(self.width() * 2 // 5)

    def focus_first_field(self, wanted: str = "") -> None:
        """The one with this id, or else an attribute, if there is one."""
        rows = [row for row in self.rows.values() if row.field.submit]
        rows.sort(key=lambda row: (row.field.id != wanted, not row.field.id.startswith("attribute:")))
        if rows:
            rows[0].editor.setFocus(Qt.FocusReason.TabFocusReason)

    def _width_of_labels(self, section: Section) -> int:
        """Wider than usual where that saves breaking a word, and the values are only counts."""
        labels = [field.label for field in section.fields if field.label]
        if (
            labels
            and self._label_width
            and all(field.kind == "link" and len(field.value) < 9 for field in section.fields)
        ):
            return min(
                2 * self._label_width,
                max(self._label_width, 4 + max(map(self.fontMetrics().horizontalAdvance, labels))),
            )
        words = (word for label in labels for word in re.split(r"(?<=[_/.\s])", label[:200]))
        longest = 2 + max(map(self.fontMetrics().horizontalAdvance, words), default=0)
        return min(max(self._label_width, longest), self._label_width * 3 // 2) if labels else 0

    def _is_folded(self, section: Section) -> bool:
        return bool(section.title) and self._folded.get(section.title, section.folded)

    def _outline_of(self, section: Section) -> object:
        return section.title, self._is_folded(section), list(section.actions), [(f.id, f.kind) for f in section.fields]

    def _build(self, form: Form, same: bool) -> None:
        """Rows that the same form still has are kept, with what is being typed in them."""
        kept, self.rows = self.rows if same else {}, {}
        focused, scrolled = QApplication.focusWidget(), self.verticalScrollBar().value() if same else 0
        page = panel(self)
        column = boxed(QVBoxLayout(page), (14, 12, 10, 14), 5)
        if self._titled:
            column.addLayout(self._title(form))
        elif form.actions and self._buttons:
            column.addLayout(self._with_actions(boxed(QHBoxLayout(), spacing=6), form.actions))
        for section in form.sections:
            if section.title:
                column.addSpacing(7)
                column.addLayout(self._section_heading(section))
            width = self._width_of_labels(section)
            for field in () if self._is_folded(section) else section.fields:
                row = kept.get(field.id)
                if row is None or row.field.kind != field.kind:
                    row = FieldRow(field, width, partial(self._submit, form.id, field.id), self._press)
                    if isinstance(row.editor, SearchLine):
                        row.editor.stepped.connect(self._step_in_table)
                        row.editor.entered.connect(self._step_in_table)
                self.rows[field.id] = row
                column.addWidget(row)
        column.addStretch(1)
        self._limit_labels()
        if old := self.takeWidget():
            old.setParent(self)
            old.hide()
            old.deleteLater()  # one of its widgets may be in the middle of the click that brought us here
        self.setWidget(page)
        if focused and page.isAncestorOf(focused):
            focused.setFocus()
        QTimer.singleShot(0, self, partial(self.verticalScrollBar().setValue, scrolled))

    def _title(self, form: Form) -> QHBoxLayout:
        self._heading = (Label(font=style.font(15, bold=True)), Label(role="muted", font=style.font(11)))
        row, texts = boxed(QHBoxLayout(), (0, 0, 0, 6), 9), boxed(QVBoxLayout())
        if form.tint:
            row.addWidget(_Swatch(form.tint))
        for label in self._heading:
            texts.addWidget(label)
        row.addLayout(texts, 1)
        row.addLayout(self._with_actions(boxed(QHBoxLayout()), form.actions if self._buttons else ()))
        return row

    def _step_in_table(self, rows: int = 0) -> None:
        """With no step, take the current row."""
        if table := next((row.editor for row in self.rows.values() if isinstance(row.editor, FormTable)), None):
            table.move_by(rows) if rows else table.take_current()

    def _section_heading(self, section: Section) -> QHBoxLayout:
        def switch() -> None:
            self._folded[section.title] = not self._is_folded(section)
            self.refresh()
            if section.fields and (first := self.rows.get(section.fields[0].id)):
                QTimer.singleShot(30, first, partial(self._scroll_to, first))

        button = QToolButton()
        button.setObjectName("heading")
        button.setText(style.caption(section.title))
        button.setIcon(style.icon("chevron-right" if self._is_folded(section) else "chevron-down", "faint"))
        button.setIconSize(QSize(12, 12))
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        button.setMinimumWidth(40)
        button.clicked.connect(switch)
        row = boxed(QHBoxLayout())
        row.addWidget(button)
        return self._with_actions(row, section.actions)

    def _with_actions(self, row: QHBoxLayout, actions: Sequence[Action]) -> QHBoxLayout:
        row.addStretch()
        for action in actions:
            row.addWidget(action_button(action, self._press))
        return row

    def _scroll_to(self, row: FieldRow) -> None:
        """A section that opens below the middle comes up, with its heading."""
        bar = self.verticalScrollBar()
        if row.y() - bar.value() > self.height() // 2:
            bar.setValue(row.y() - 40)

    def _submit(self, form_id: str, field_id: str, text: str) -> None:
        self._bench.submit(self._slot, form_id, field_id, text)

    def _press(self, action_id: str) -> None:
        self._bench.press(self._slot, action_id)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if (form := self.form) is None:
            return
        menu, clipboard = QMenu(self), QApplication.clipboard()
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for row in self.rows.values():
            if row.rect().contains(row.mapFromGlobal(event.globalPos())):
                menu.addAction("Copy", partial(clipboard.setText, row.field.value))
                if row.field.detail:
                    menu.addAction("Copy the details", partial(clipboard.setText, row.field.detail))
        menu.addAction("Copy all", partial(clipboard.setText, form.as_text()))
        menu.popup(event.globalPos())
