import numpy as np
import pytest

import onnxlens
from support import editing
from support.running import parse

INF = np.inf


def stops(graph, **inputs):
    debugger, found = onnxlens.Debugger(parse(graph), inputs), []
    debugger.break_on_nonfinite = True
    while debugger.next:
        debugger.resume()
        found += [debugger.last.name] if debugger.reason else []
    return found


def test_those_that_only_pass_it_on_are_not_named():
    graph = """(float[2] x) => (float[2] y) {
        [exp] a = Exp(x)  [neg] b = Neg(a)  [add] c = Add(a, b)  [relu] y = Relu(c)
    }"""
    assert stops(graph, x=[1, 100]) == ["exp", "add"]
    assert stops(graph, x=[1, np.nan]) == ["exp"]  # where the input brings it in
    assert stops(graph, x=[1, 2]) == []


MASKED = """(float16[3] scores, float16[3] more, float[3] mask) => (float16[3] y) {
    [cast] half = Cast <to = 10> (mask)
    [masking] a = Add(scores, half)
    [bias] b = Add(a, more)
    [softmax] y = Softmax(b)
}"""


@pytest.mark.parametrize("lowest", [-INF, np.finfo(np.float32).min, -1e9, -65504])
def test_a_mask_neither_stops_the_run_nor_hides_an_overflow(lowest):
    mask = [0, 0, lowest]
    assert stops(MASKED, scores=[1, 2, -100], more=[0, 0, 0], mask=mask) == []
    assert stops(MASKED, scores=[60000, 2, -100], more=[60000, 0, 0], mask=mask) == ["bias", "softmax"]
    assert stops(MASKED, scores=[-60000, 2, -100], more=[-60000, 0, 0], mask=mask) == ["bias"]


def test_a_row_that_is_all_masked_is_named_at_the_softmax():
    assert stops(MASKED, scores=[1, 2, 3], more=[0, 0, 0], mask=[-INF] * 3) == ["softmax"]


def test_minus_infinity_is_a_mask_only_on_its_way_to_a_softmax():
    assert stops("(float[2] x) => (float[2] y) { [log] a = Log(x)  y = Softmax(a) }", x=[1, 0]) == []
    assert stops("(float[2] x) => (float[2] y) { [log] a = Log(x)  y = Softmax(a) }", x=[0.5, 0]) == ["log"]
    assert stops("(float[2] x) => (float[2] y) { [log] y = Log(x) }", x=[1, 0]) == ["log"]
    assert stops("(float[1] x) => (float16[1] y) { [cast] y = Cast <to = 10> (x) }", x=[-1e9]) == ["cast"]


def test_a_filled_constant_is_deliberate():
    graph = "(int64[1] n) => (float[N] y) { [fill] y = ConstantOfShape <value = float[1] {-inf}> (n) }"
    assert stops(graph, n=[2]) == []


def test_the_node_is_found_inside_a_loop():
    graph = """(float16 x, int64 n) => (float16 y) {
        [loop] y = Loop(n, "", x) <body = b (int64 i, bool go, float16 a) => (bool on, float16 c) {
            on = Identity(go)
            [square] c = Mul(a, a)
        }>
    }"""
    assert stops(graph, x=3, n=6) == ["square"]


def reason_for(text, x=(1, 2), **weights):
    model = editing.model(f"g (float[2] x) => (float[2] y) {text}")
    model.initializers.update({name: np.float32(values) for name, values in weights.items()})
    debugger = onnxlens.Debugger(model, {"x": np.float32(x)})
    debugger.break_on_nonfinite = True
    debugger.resume()
    return debugger.reason


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_a_weight_or_an_input_that_holds_one_is_named(odd):
    kind = "NaN" if odd != odd else "inf"
    text = "{ a = Abs(x) [sum] y = Add(a, w) }"
    assert reason_for(text, w=[1, odd]) == f"Weight 'w' holds 1 {kind}, which Add 'sum' passes on."
    assert reason_for(text, x=[odd, 1], w=[1, 1]).startswith(f"Input 'x' holds 1 {kind}, which the Abs")


def test_a_nan_is_named_in_a_constant_a_branch_and_a_call():
    assert reason_for("{ c = Constant <value_float = nan> () y = Mul(x, c) }").startswith("Constant 'c' holds 1 NaN")
    branch = "b () => (float[2] o) { o = Add(x, w) }"
    text = f"<bool t = {{1}}> {{ y = If(t) <then_branch = {branch}, else_branch = {branch}> }}"
    assert reason_for(text, w=[np.nan, 1]).startswith("Weight 'w' holds 1 NaN, which the Add")


def test_infinities_that_are_meant_and_a_nan_that_goes_nowhere_are_no_news():
    assert reason_for("{ y = Max(x, w) }", w=np.inf) == ""
    assert reason_for("{ a = Add(x, w) y = Softmax(a) }", w=[0, -np.inf]) == ""
    assert reason_for("{ n = IsNaN(x) y = Where(n, w, x) }", x=[np.nan, 1], w=0) == ""
