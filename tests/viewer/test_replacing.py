"""Finding and replacing in the window."""

from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from support.desktop import LEFT, NONE
from support.transforming import full_check


def test_a_clip_after_every_softmax_takes_seven_actions(desktop, named_model):
    desktop.open(named_model("decoder-2"))
    desktop.keys("Ctrl+F")
    desktop.write("op:Softmax")
    desktop.keys("Return")
    desktop.click(desktop.bench.selection.nodes[0])
    desktop.keys("Shift+A")
    desktop.write("Clip(y, 0, 0.9)")
    desktop.keys("Return")
    model = desktop.model
    assert [model.value(each.inputs[0]).producer for each in model.find("op:Clip")] == model.find("op:Softmax")
    full_check(model)
    desktop.canvas.setFocus()
    desktop.keys("Ctrl+Z")
    assert not model.find("op:Clip") and not model.undo()


def test_ticks_completion_and_a_marked_mistake(example):
    relus = len(example.model.find("op:Relu"))
    example.click("Relu")
    example.keys("S")
    table = example.row("matches").editor
    cell = table.visualRect(table.model().index(0, 0))
    QTest.mouseClick(table.viewport(), LEFT, NONE, QPoint(cell.left() + 12, cell.center().y()))
    example.settle()
    example.press("Replace…")
    editor = example.row("replacement").editor
    example.write("Leak")
    assert editor.completions.isVisible()
    example.keys("Escape")
    assert example.tab.dialog and not editor.completions.isVisible()
    example.write("y")
    example.keys("Return")
    example.write("q)")
    assert editor.text() == "LeakyRelu(q)"
    assert [each.cursor.selectedText() for each in editor.extraSelections()] == ["q"]
    example.keys("Return")
    assert example.tab.dialog and not example.model.find("op:LeakyRelu")
    example.keys("Left", "Backspace")
    example.write("x")
    example.keys("Return")
    assert [len(example.model.find(f"op:{name}")) for name in ("Relu", "LeakyRelu")] == [1, relus - 1]
