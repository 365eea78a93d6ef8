"""Setting something back after other edits, an undo or a crash."""

import contextlib
import shutil

import onnx
import pytest

import onnxlens
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.document.recovery import Journal, find_recoverable
from support import editing
from support.detours import difference, put

JOIN = """g (float[batch,past,4] p, float[batch,seq,4] x) => (float[batch,total,4] y) <float[batch,total,4] joined> {
  [join] joined = Concat<axis = 1>(p, x)  y = Relu(joined) }"""
LASTING = {
    "an element type": lambda model: [model.set_type(name, "float16") for name in "px"],
    "a dimension's name": lambda model: [model.set_type(n, shape=["rows", *model.value(n).shape[1:]]) for n in "px"],
    "an output's name": lambda model: model.rename("y", "result"),
    "a new output": lambda model: model.set_outputs(["y", "p"]),
}


@pytest.mark.parametrize("axis", [0, 2, 7, None])
@pytest.mark.parametrize("edit", LASTING.values(), ids=LASTING)
def test_an_edit_in_between_has_the_effect_that_it_has_alone(edit, axis):
    model, plain = editing.model(JOIN), editing.model(JOIN)
    put(model.node("join").attributes, "axis", axis)
    edit(model), edit(plain)
    model.node("join").attributes["axis"] = 1
    assert model.to_bytes() == plain.to_bytes(), difference(plain, model)


def test_an_edit_that_was_undone_is_forgotten_as_a_script_would():
    model = editing.model("g (float[2] x) => (float[2] y) { [n] y = Selu<alpha = 1.0, gamma = 2.0>(x) }")
    before = model.to_bytes()
    model.node("n").attributes["alpha"] = 3.0
    model.undo()
    with contextlib.suppress(ZeroDivisionError), model.edit("Fails"):
        del model.node("n").attributes["alpha"]
        raise ZeroDivisionError
    assert document_of(model).history.log.now == 0 and model.to_bytes() == before


def test_a_program_may_still_remove_the_import_that_went_with_its_node():
    model = editing.model(JOIN)
    before = model.to_bytes()
    first, second = (model.add_node("Gelu", ["x"], [name], domain="com.microsoft") for name in "ab")
    model.remove_node(first)
    assert "com.microsoft" in model.opsets
    model.remove_node(second)
    assert model.to_bytes() == before
    del model.opsets["com.microsoft"]
    with pytest.raises(KeyError):
        del model.opsets["com.other"]


def test_an_edit_from_before_a_crash_can_be_set_back(tmp_path):
    onnx.save(editing.proto(JOIN), tmp_path / "model.onnx")
    model = onnxlens.load(tmp_path / "model.onnx")
    before, journal = model.to_bytes(), Journal(document_of(model), tmp_path)
    model.node("join").attributes["axis"] = 2
    shutil.copy(next(tmp_path.glob("*.journal")), tmp_path / "crashed.journal")
    journal.close()
    recovered = find_recoverable(tmp_path)[0].restore()
    Model(recovered.document).node("join").attributes["axis"] = 1
    assert Model(recovered.document).to_bytes() == before
    recovered.close()
