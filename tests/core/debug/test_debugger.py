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
