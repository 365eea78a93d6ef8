"""Open, browse, edit, run and save a real model."""

import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image
from PySide6.QtTest import QTest

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.workbench.features.tensors.open_tensor import OpenTensor
from support.desktop import LEFT, NONE

ATTENTION = "/encoder/layer.0/attention/self"


@pytest.fixture
def minilm(desktop, named_model, tmp_path):
    return desktop.open(shutil.copy(named_model("MiniLM"), tmp_path / "minilm.onnx"))


def in_runtime(path, inputs):
    return onnxruntime.InferenceSession(path).run(None, inputs)[0]


def test_an_error_is_marked_listed_refused_and_undone(minilm, tmp_path):
    stored = (tmp_path / "minilm.onnx").stat().st_mtime_ns
    minilm.click(f"{ATTENTION}/Transpose")
    assert minilm.row("perm").editor.text() == "0, 2, 1, 3"
    minilm.enter("perm", "[0, 2, 1, 9]")
    assert "error" in minilm.bench.marks[minilm.bench.cursor.key]
    assert "9" in minilm.row("perm").field.error
    assert minilm.tab.bottom.problems.isVisible()
    minilm.keys("Ctrl+S")
    minilm.shot("refused")
    assert "perm" in minilm.row("reason:0").field.value
    assert (tmp_path / "minilm.onnx").stat().st_mtime_ns == stored
    minilm.press("Save anyway")
    assert onnxlens.load(tmp_path / "minilm.onnx").node(f"{ATTENTION}/Transpose").attributes["perm"] == [0, 2, 1, 9]
    minilm.keys("Ctrl+Z")
    assert minilm.bench.validation.errors == []
    assert minilm.bench.marks == {}


def test_saved_edits_show_in_onnx_runtime(minilm, tmp_path):
    path, inputs = tmp_path / "minilm.onnx", onnxlens.sample_inputs(minilm.model, {"sequence_length": 8})
    before = in_runtime(path, inputs)
    minilm.click(f"{ATTENTION}/Softmax")
    minilm.enter("axis", "2")
    minilm.keys("Ctrl+S")
    with_axis = in_runtime(path, inputs)
    assert np.abs(with_axis - before).max() > 0.01

    minilm.click(minilm.node(minilm.model.outputs[0].producer.name))
    minilm.press("Show its elements")
    table = minilm.tab.bottom.tensor.table
    for click in (QTest.mouseClick, QTest.mouseDClick):
        click(table.viewport(), LEFT, NONE, table.visualRect(table.model().index(3, 0)).center())
    minilm.keys("Ctrl+A")
    minilm.write("100")
    minilm.keys("Return", "Ctrl+S")
    minilm.shot("cell")
    assert not minilm.window.isWindowModified()
    onnx.checker.check_model(path, full_check=True)
    moved = np.abs(in_runtime(path, inputs) - with_axis).max(axis=(0, 1))
    assert np.flatnonzero(moved > 1e-4).tolist() == [3]


def test_a_selection_runs_and_shows_its_results(minilm):
    for name in ("MatMul", "Div", "Add", "Softmax"):
        minilm.click(f"{ATTENTION}/{name}", extend=name != "MatMul")
    minilm.keys("F5", "F5")
    minilm.shot("run-selection")
    minilm.follow(f"{ATTENTION}/Softmax_output_0")
    np.testing.assert_allclose(OpenTensor.of(minilm.bench).view.data.sum(axis=-1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (EXAMPLE_MODEL.read_bytes()[:900], "cut off"),
        (b"<!DOCTYPE html><html></html>", "HTML"),
    ],
    ids=["missing", "empty", "truncated", "html"],
)
def test_a_bad_file_gets_a_sentence_and_the_window_goes_on(desktop, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad.onnx").write_bytes(content)
    desktop.open(tmp_path / "bad.onnx")
    desktop.shot("bad-file")
    assert cause in desktop.said
    assert "bad.onnx" in desktop.said
    desktop.press("Try the example")
    assert desktop.canvas.scene.boxes


@pytest.fixture
def on_a_display():
    """The environment of a process that has a screen."""
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1600x1000x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        yield os.environ | {"DISPLAY": f":{server.stdout.readline().decode().strip()}", "QT_QPA_PLATFORM": "xcb"}
        server.terminate()


WINDOW_AFTER_A_PICTURE = """
import sys, onnxlens
from PySide6.QtGui import QFontDatabase, QGuiApplication
from onnxlens.viewer import app

def look_and_close(_):
    (window,) = (each for each in app.QApplication.topLevelWidgets() if isinstance(each, app.Window))
    print(QGuiApplication.platformName(), "Inter" in QFontDatabase.families())
    app.QTimer.singleShot(500, window.close)

app.offer_unsaved_work = look_and_close
for _ in range(2):
    onnxlens.render(*sys.argv[1:])
    onnxlens.open_window(sys.argv[1])
"""


def test_a_window_after_a_picture_is_on_the_display(on_a_display, tmp_path):
    command = [sys.executable, "-c", WINDOW_AFTER_A_PICTURE, EXAMPLE_MODEL, tmp_path / "graph.png"]
    assert subprocess.check_output(command, env=on_a_display, text=True, timeout=120).split() == ["xcb", "True"] * 2


def test_the_window_opens_on_a_real_display(on_a_display, tmp_path):
    command = [sys.executable, "-m", "onnxlens", EXAMPLE_MODEL, "--screenshot", tmp_path / "window.png"]
    subprocess.run(command, env=on_a_display, check=True, timeout=120)
    pixels = np.asarray(Image.open(tmp_path / "window.png").convert("RGB"))
    conv_title = (pixels[:, 300:1000] == (0x35, 0x60, 0x9F)).all(axis=-1)
    assert conv_title.sum() > 1000
