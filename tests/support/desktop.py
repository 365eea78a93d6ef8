"""Drives the real window with real input events, as a person would."""

import os
import time
from pathlib import Path

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QKeySequence, QMouseEvent, QPainter
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QLineEdit, QMessageBox

from onnxlens.core.scene.scene import ValueRef
from onnxlens.core.workbench.features.editing.wiring import handle_of
from onnxlens.core.workbench.settings import Settings
from onnxlens.viewer.editors import Choice
from onnxlens.viewer.window import Window

LEFT, SHIFT, NONE = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.NoModifier


class Desktop:
    def __init__(self, settings=None, size=(1400, 900)):
        self.window = Window(settings or Settings())
        self.notices = []
        self.window.toast.said.connect(self.notices.append)
        if size:
            self.window.resize(*size)
        self.window.show()
        self.settle()

    def close(self):
        for dialog in self.window.findChildren(QFileDialog) + self.window.findChildren(QMessageBox):
            dialog.close()
        for tab in self.window.workspace.tabs:
            if tab.kept:
                tab.kept.give_up()
        self.window.workspace.shut_down()
        self.window.close()
        self.window.deleteLater()
        assert [notice.details for notice in self.notices if notice.details] == []

    @property
    def tab(self):
        return self.window.tab

    @property
    def bench(self):
        return self.tab.bench

    @property
    def model(self):
        return self.bench.model

    @property
    def canvas(self):
        return self.tab.canvas

    @property
    def said(self):
        """The message on show."""
        return self.window.toast.message.text() if self.window.toast.isVisible() else ""

    def settle(self, patience=None):
        """Wait until all background work is done and painted. What takes over `patience` seconds is cancelled."""
        quiet, start = 0, time.monotonic()
        while quiet < 3:
            QTest.qWait(1)
            busy = self.window.jobs.active or any(tab.bench.jobs.active or tab._topics for tab in self.window.tabs)
            quiet = 0 if busy else quiet + 1
            if patience and time.monotonic() - start > patience:
                for job in (job for tab in self.window.tabs for job in tab.bench.jobs.active if job.lane == "run"):
                    job.progress.cancel()
            if busy:
                time.sleep(0.005)  # qWait keeps the interpreter from the workers
        if (front := QApplication.activeModalWidget() or self.window) is not QApplication.activeWindow():
            front.activateWindow()
            QTest.qWaitForWindowActive(front, 200)

    def open(self, source):
        self.window.open(source)
        self.settle()
        return self

    def shot(self, name):
        """With ONNXLENS_SCREENSHOTS set to a folder, keep a picture of this moment there."""
        if folder := os.environ.get("ONNXLENS_SCREENSHOTS"):
            self.settle()
            picture = self.window.grab()
            if front := QApplication.activeModalWidget() or QApplication.activePopupWidget():
                with QPainter(picture) as painter:
                    painter.fillRect(self.window.rect(), QColor(0, 0, 0, 60))
                    painter.drawPixmap(self.window.rect().center() - front.rect().center(), front.grab())
            picture.save(str(Path(folder) / f"{name}.png"))

    def keys(self, *sequences):
        """Such as 'Ctrl+Z', to whatever has the focus."""
        for sequence in sequences:
            QTest.keySequence(QApplication.focusWidget() or self.window, QKeySequence(sequence))
            self.settle()

    def write(self, text):
        QTest.keyClicks(QApplication.focusWidget(), text)
        self.settle()

    def command(self, title):
        """Through the palette."""
        self.window.commands["palette"].trigger()
        palette = QApplication.activePopupWidget()
        QTest.keyClicks(palette.query, title)
        QTest.keyClick(palette.query, Qt.Key.Key_Return)
        assert not palette.isVisible(), f"{title!r} is not enabled"
        self.settle()

    def node(self, name_or_operator, position=0):
        nodes = self.bench.document.index.nodes.values()
        return [node for node in nodes if name_or_operator in (node.name, node.op_type)][position]

    def value(self, name):
        return ValueRef(self.bench.drawing.scope, name)

    def pixel(self, point):
        return QPoint(*map(round, self.canvas.camera.to_view(point)))

    def spot(self, subject):
        """A pixel on the title of a node, block or pill, which is brought into view first."""
        self.bench.reveal(subject, centre=False)
        self.settle()
        area = self.bench.drawing.box_of(subject).area
        return self.pixel((area.left + min(area.width / 2, 40), area.top + 10))

    def click(self, subject, extend=False):
        """`subject` may be a node's name or operator."""
        subject = self.node(subject) if isinstance(subject, str) else subject
        QTest.mouseClick(self.canvas, LEFT, SHIFT if extend else NONE, self.spot(subject))
        self.canvas.setFocus()
        self.settle()

    def drag(self, start, end, modifier=NONE, wait=True):
        QTest.mousePress(self.canvas, LEFT, modifier, start)
        for point in ((start + end) / 2, end):
            QApplication.sendEvent(self.canvas, _move(point, modifier))
        QTest.mouseRelease(self.canvas, LEFT, modifier, end)
        if wait:
            self.settle()

    def wire(self, source, target):
        """`target` is a subject, or a pixel."""
        self.click(source)
        end = target if isinstance(target, QPoint) else self.spot(target)
        self.drag(self.pixel(handle_of(self.canvas.scene, self.bench.cursor)), end)

    def views(self):
        """The forms in sight, the one in front first."""
        tab = self.tab
        if tab.dialog:
            return [tab.dialog.view]
        return [view for view in (tab.inspector, *tab.bottom.findChildren(type(tab.inspector))) if view.isVisible()]

    def row(self, id_or_label, panel=None):
        views = [view for view in self.views() if panel is None or panel.isAncestorOf(view)]
        rows = [row for view in views for row in view.rows.values()]
        found = [row for row in rows if id_or_label in (row.field.id, row.field.label)]
        assert found, f"{id_or_label!r} is not among {[(row.field.id, row.field.label) for row in rows]}"
        return found[0]

    def enter(self, id_or_label, text, confirm=True):
        """Type into a field and press Enter, which in a dialog also presses its button; or choose in it."""
        editor = self.row(id_or_label).editor
        editor.setFocus()
        if isinstance(editor, Choice):
            assert editor.findText(text) >= 0, [editor.itemText(k) for k in range(editor.count())]
            editor.showPopup()
            editor.view().setCurrentIndex(editor.model().index(editor.findText(text), 0))
            QTest.keyClick(editor.view(), Qt.Key.Key_Return)
        else:
            editor.selectAll()
            QTest.keyClicks(editor, text) if text else QTest.keyClick(editor, Qt.Key.Key_Delete)
            QTest.keyClick(editor, Qt.Key.Key_Return if confirm else Qt.Key.Key_Tab)
        self.settle()

    def follow(self, id_or_label, panel=None):
        """Click a link, a message or a check box."""
        QTest.mouseClick(self.row(id_or_label, panel).editor, LEFT, NONE, QPoint(6, 6))
        self.settle()

    def choose_row(self, text, table_id=None):
        """Click the first row of a table that has a cell with this text."""
        rows = [row for view in self.views() for row in view.rows.values() if row.field.table]
        row = self.row(table_id) if table_id else rows[0]
        position = next(k for k, cells in enumerate(row.field.table.rows) if any(text in cell for cell in cells))
        row.editor.scrollTo(index := row.editor.model().index(position, 0))
        QTest.mouseClick(row.editor.viewport(), LEFT, NONE, row.editor.visualRect(index).center())
        self.settle()

    def press(self, title, within=None):
        """Click the button in sight with this text or tooltip. `within` is a field's id or label."""
        place = self.row(within) if within else QApplication.activeModalWidget() or self.window
        shown = [button for button in place.findChildren(QAbstractButton) if button.isVisible()]
        found = [button for button in shown if title in (button.text(), button.accessibleName())]
        assert found, f"{title!r} is not among {[button.text() or button.accessibleName() for button in shown]}"
        QTest.mouseClick(found[0], LEFT)
        self.settle()

    def choose_file(self, path):
        dialog = next(each for each in self.window.findChildren(QFileDialog) if each.isVisible())
        line = dialog.findChild(QLineEdit, "fileNameEdit")
        line.setText(str(path))
        QTest.keyClick(line, Qt.Key.Key_Return)
        self.settle()


def _move(point, modifier):
    return QMouseEvent(QEvent.Type.MouseMove, QPointF(point), QPointF(point), Qt.MouseButton.NoButton, LEFT, modifier)
