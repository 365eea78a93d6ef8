import pytest

import onnxlens
from support.running import parse


@pytest.fixture
def debugger():
    model = parse("(float[1] x) => (float[1] y) { [neg] a = Neg(x) [leak] b = LeakyRelu(a) [log] y = Log(b) }")
    return onnxlens.Debugger(model, {"x": [4]})


def test_steps_go_forwards_and_back(debugger):
    assert (debugger.last, debugger.next.name) == (None, "neg")
    assert [debugger.step().name, debugger.step().name] == ["neg", "leak"]
    assert list(debugger.values) == ["x", "a", "b"]
    debugger.back()
    assert ("b" in debugger.values, debugger.next.name) == (False, "leak")
    debugger.resume()
    assert (debugger.step(), debugger.last.name) == (None, "log")


def test_resume_stops_before_a_breakpoint_once(debugger):
    debugger.break_at(debugger.model.node("leak"))
    debugger.resume()
    assert debugger.next.name == "leak"
    debugger.resume()
    assert debugger.next is None


def test_values_follow_an_edit(debugger):
    debugger.resume()
    debugger.model.node("leak").attributes["alpha"] = -0.25
    assert (debugger.values["b"].tolist(), debugger.values["y"].tolist()) == ([1], [0])


def test_one_node_or_name_is_a_selection(debugger):
    for nodes in ("leak", debugger.model.node("leak")):
        assert len(onnxlens.Debugger(debugger.model, {"x": [4]}, nodes=nodes)) == 1
        assert list(onnxlens.run(debugger.model, {"x": [4]}, nodes=nodes)) == ["b"]


def test_given_and_overridden_values_follow_their_renaming(debugger):
    model = debugger.model
    debugger.resume()
    model.rename("x", "first")
    model.rename("a", "x")
    assert (debugger.values["first"].tolist(), debugger.values["x"].tolist()) == ([4], [-4])
    debugger.override("b", [1])
    model.rename("b", "kept")
    assert debugger.values["y"].tolist() == [0]
    model.undo()
    assert debugger.values["y"].tolist() == [0]
    inner = onnxlens.Debugger(model, {"b": [1]})
    model.rename("b", "other")
    inner.resume()
    assert inner.values["y"].tolist() == [0]


def test_an_input_is_not_fed_to_the_value_that_a_cut_puts_in_its_place(debugger):
    onnxlens.cut(debugger.model, inputs=["b"])
    with pytest.raises(onnxlens.RunError, match=r"'b'.*must be given"):
        debugger.resume()


def test_an_input_follows_a_change_of_its_type():
    model = parse("(float[1] x) => (float[1] y) { y = Mul(x, x) }")
    debugger = onnxlens.Debugger(model, {"x": [300.5]})
    debugger.resume()
    model.set_type("x", "float16")
    assert debugger.values["y"].tolist() == [float("inf")]
    model.set_type("x", "int32")
    with pytest.raises(onnxlens.RunError, match="'x' must be int32"):
        debugger.values["y"]
    model.set_type("x", "float32")
    assert debugger.values["y"].tolist() == [300.5**2]


def test_a_misspelt_setting_is_not_ignored(debugger):
    for target, name in ((debugger, "break_on_nan"), (debugger.model, "opset"), (debugger.model.graph, "title")):
        with pytest.raises(AttributeError, match=name):
            setattr(target, name, 1)
