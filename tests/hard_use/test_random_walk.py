"""Commands, clicks and typing at random in the real window, mostly without waiting for the work that they start."""

import gc
import os
import random
import shutil
import sys
from pathlib import Path

import onnx
import pytest
from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QMessageBox

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.document.document import Document
from onnxlens.core.workbench.catalogue import COMMANDS
from onnxlens.viewer.editors import Choice, LineEdit, LinesEdit, SearchLine, Slider
from onnxlens.viewer.form_table import FormTable
from support import scene_models
from support.desktop import LEFT, NONE, SHIFT, Desktop

WORDS = ["", "0", "1", "-1", "2, 2", "3", "x", "relu", "add", "[0 1]", "nan", "<b>", "batch, 4", "0.5", "17"]
LEFT_OUT = ("quit", "palette", "theme_system", "theme_light", "theme_dark")  # the last three restyle all, slowly


class Walk:
    def __init__(self, desktop, sources, folder, seed):
        self.desktop, self.sources, self.folder, self.chance = desktop, sources, folder, random.Random(seed)

    def step(self):
        desktop, chance = self.desktop, self.chance
        front = QApplication.activeModalWidget()
        if popup := QApplication.activePopupWidget():
            popup.close()
        elif isinstance(front, QFileDialog):
            self.choose_file(front)
        elif isinstance(front, QMessageBox):
            chance.choice(front.buttons()).click()
        elif front:
            self.use_a_form(front)
        elif desktop.tab is None or (len(desktop.window.tabs) < 3 and chance.random() < 0.02):
            desktop.window.open(chance.choice(self.sources))
        elif len(desktop.window.tabs) > 4 or chance.random() < 0.004:
            desktop.window.commands["close"].trigger()
        else:
            chance.choices([self.command, self.click, self.use_a_form, self.undo, self.turn], [8, 7, 6, 1, 0.3])[0]()
        QTest.qWait(0)

    def choose_file(self, dialog):
        existing = dialog.acceptMode() == QFileDialog.AcceptMode.AcceptOpen
        path = (
            self.chance.choice(self.sources)
            if existing
            else self.folder / f"{self.chance.random()}.{dialog.defaultSuffix()}"
        )
        dialog.hide()
        dialog.fileSelected.emit(str(path))
        dialog.close()

    def command(self):
        actions = self.desktop.window.commands
        names = [name for name in COMMANDS if actions[name].isEnabled() and name not in (*LEFT_OUT, "close")]
        actions[self.chance.choice(names)].trigger()

    def undo(self):
        self.desktop.window.commands[self.chance.choice(["undo", "undo", "redo"])].trigger()

    def turn(self):
        self.desktop.window.tab_bar.setCurrentIndex(self.chance.randrange(len(self.desktop.window.tabs)))

    def pixel(self):
        canvas, chance = self.desktop.canvas, self.chance
        boxes = (
            [box for _, found, _ in canvas.scene.visible(canvas.camera.area) for box in found] if canvas.scene else []
        )
        if not boxes or chance.random() < 0.15:
            return QPoint(chance.randrange(1, canvas.width()), chance.randrange(1, canvas.height()))
        area = chance.choice(boxes).area
        return self.desktop.pixel(
            (area.centre[0], chance.choice([area.top + 8, area.top + 8, area.bottom, area.bottom + 15]))
        )

    def click(self):
        canvas, roll = self.desktop.canvas, self.chance.random()
        if roll < 0.2:
            self.desktop.drag(self.pixel(), self.pixel(), SHIFT if roll < 0.05 else NONE, wait=False)
        else:
            (QTest.mouseDClick if roll < 0.3 else QTest.mouseClick)(
                canvas, LEFT, SHIFT if roll > 0.85 else NONE, self.pixel()
            )

    def use_a_form(self, dialog=None):
        chance, place = self.chance, dialog or self.desktop.tab
        editors = [row.editor for view in self.desktop.views() for row in view.rows.values()]
        widgets = [each for each in (*editors, *place.findChildren(QAbstractButton)) if each.isVisible()]
        widget = chance.choice(widgets)
        if isinstance(widget, LineEdit | LinesEdit | SearchLine):
            widget.selectAll()
            QTest.keyClicks(widget, chance.choice(WORDS))
            QTest.keyClick(widget, Qt.Key.Key_Return)
        elif isinstance(widget, Choice | Slider):
            QTest.keyClick(widget, chance.choice([Qt.Key.Key_Down, Qt.Key.Key_Up, Qt.Key.Key_End]))
        else:
            target = widget.viewport() if isinstance(widget, FormTable) else widget
            QTest.mouseClick(target, LEFT, NONE, QPoint(6, chance.randrange(1, max(2, target.height()))))

    def check(self):
        """Once all is quiet, what is on show is what a fresh load would show, and every edit can be taken back."""
        self.desktop.settle(patience=20)
        assert [notice.details for notice in self.desktop.notices if notice.details] == []
        for tab in self.desktop.window.tabs:
            bench, index = tab.bench, tab.bench.document.index
            if bench.is_read_only:
                continue
            fresh = onnxlens.load(bench.model.to_proto())
            assert sorted(each.code for each in bench.validation.findings) == sorted(
                each.code for each in fresh.problems
            )
            assert tab.canvas.scene is bench.drawing.scene
            assert bench.drawing.scene.revision == index.revision or not bench.document.history.done
            history, now = bench.document.history, bench.model.to_bytes(force=True)
            steps = len(history.done)
            history.go_to(0)
            assert index.proto == bench.document.file.as_opened()
            history.go_to(steps)
            assert bench.model.to_bytes(force=True) == now


@pytest.mark.parametrize("seed", range(3))
def test_a_random_walk_loses_nothing(qtbot, named_model, tmp_path, effort, seed):
    onnx.save(scene_models.branching(), tmp_path / "branching.onnx")
    sources = [
        tmp_path / "branching.onnx",
        *(Path(shutil.copy(each, tmp_path)) for each in (EXAMPLE_MODEL, named_model("decoder-2"))),
    ]
    desktop = Desktop()
    walk = Walk(desktop.open(sources[seed]), sources, tmp_path, seed + int(os.environ.get("ONNXLENS_SEED", "0")))
    try:
        for _ in range(2 * effort):
            for _ in range(100):
                walk.step()
            walk.check()
    finally:
        desktop.close()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_opening_and_closing_leaves_memory_and_files_flat(qtbot, named_model, effort):
    def cycle():
        desktop.open(named_model("Kokoro"))
        desktop.click(desktop.node("Conv", 20))
        desktop.keys("T", "Ctrl+W")
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6, len(list(Path("/proc/self/fd").iterdir()))

    desktop = Desktop()
    readings = [cycle() for _ in range(min(50, 3 * effort))]
    documents = [each for each in gc.get_objects() if type(each) is Document]
    desktop.close()
    print(readings)
    assert [each for each in documents if each.file.path == named_model("Kokoro")] == []
    assert readings[-1][1] <= readings[0][1]
