"""While another thread has the model, the window goes on, and what a person does is kept in order."""

import threading
from contextlib import contextmanager

from PySide6.QtTest import QTest

import onnxlens
from onnxlens.core.blocks.hierarchy import Hierarchy
from onnxlens.core.document.model import document_of
from onnxlens.core.scene import builder
from onnxlens.core.scene.options import Arrangement
from support.scene_models import chain


@contextmanager
def long_edit(desktop):
    begun, gate = threading.Event(), threading.Event()

    def edit():
        with desktop.model.edit("Long"):
            desktop.model.metadata["long"] = "yes"
            begun.set()
            assert gate.wait(60)

    desktop.bench.edits.run("A long edit", edit, lambda _: None, is_long=True)
    assert begun.wait(60)
    try:
        yield
    finally:
        gate.set()
    desktop.settle()


def test_commands_wait_for_a_long_edit_and_act_on_what_was_selected_then(example, qtbot):
    path, (first, second) = (
        example.bench.document.file.path,
        (example.node(name) for name in ("stem_relu", "block_relu")),
    )
    with long_edit(example):
        example.bench.selection.set([first])
        example.window.run_command("delete")
        example.bench.selection.set([second])
        example.window.run_command("save")
        qtbot.waitUntil(example.window.status.work.isVisible)
        assert first.alive
        assert not example.window.close()
    saved = onnxlens.load(path)
    assert [node.name for node in saved.nodes if node.op_type == "Relu"] == ["block_relu"]
    assert saved.metadata["long"] == "yes"


def test_a_typed_value_waits_for_a_long_edit_and_a_refusal_still_holds_up_the_save(example):
    example.click("head_softmax")
    before, editor = example.bench.document.file.path.read_bytes(), example.row("attribute:axis").editor
    with long_edit(example):
        editor.setFocus()
        QTest.keyClicks(editor, "x")
        example.window.run_command("save")
    assert "choose Save again" in example.said
    assert example.bench.document.file.path.read_bytes() == before


def test_ctrl_z_during_the_first_edit_undoes_it(example, qtbot):
    with long_edit(example):
        qtbot.waitUntil(example.window.commands["undo"].isEnabled)
        example.window.commands["undo"].trigger()
    assert "long" not in example.model.metadata


def test_a_large_paste_is_undone_and_redone_in_order(desktop):
    desktop.open(chain([f"n{k}" for k in range(2500)]))
    for name in ("select_all", "copy", "paste", "undo", "redo", "paste", "undo"):
        desktop.window.run_command(name)
    desktop.settle()
    history = desktop.bench.document.history
    assert (len(desktop.model.nodes), len(history.done), len(history.undone)) == (5000, 1, 1)


def test_an_edit_need_not_wait_for_a_layout_which_then_shows_it(monkeypatch):
    model = onnxlens.load(chain(["a", "b", "c"]))
    document, edits = document_of(model), []
    scenes = builder.SceneBuilder(document.index)
    document.history.stepped.connect(scenes.invalidate)

    def interrupted(*arguments):
        hierarchy = Hierarchy(*arguments)
        if not edits:
            edits.append(threading.Thread(target=lambda: model.remove_node(model.node("b")), daemon=True))
            edits[0].start()
            edits[0].join(30)
            assert not edits[0].is_alive()
        return hierarchy

    monkeypatch.setattr(builder, "Hierarchy", interrupted)
    scene = scenes.build(document.index.main, Arrangement())
    assert sorted(box.name for box in scene.boxes.values() if box.kind == "node") == ["a", "c"]
