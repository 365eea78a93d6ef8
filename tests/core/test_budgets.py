"""Work that nobody asked for ends, and says what it left undone."""

import pytest
from onnx import helper
from onnx.helper import make_node

import onnxlens
from onnxlens.core.check import inference
from onnxlens.core.files import limits
from onnxlens.core.transform import proposal
from support.transforming import model, operators


def test_functions_that_each_call_the_next_twice_are_checked_in_part(monkeypatch):
    monkeypatch.setattr(inference, "_MOST_IN_CALLS", 100)
    imports = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    bodies = [[make_node("Constant", [], ["p"], value_ints=[0, 1]), make_node("Pad", ["a", "p"], ["c"])]]
    bodies += [[make_node(f"F{k}", [a], [b], domain="local") for a, b in ("ab", "bc")] for k in range(30)]
    functions = [helper.make_function("local", f"F{k}", ["a"], ["c"], body, imports) for k, body in enumerate(bodies)]
    ends = [[helper.make_tensor_value_info(name, 1, [size])] for name, size in (("x", 1), ("y", None))]
    graph = helper.make_graph([make_node("F30", ["x"], ["y"], "call", domain="local")], "g", *ends)
    subject = onnxlens.load(helper.make_model(graph, opset_imports=imports, functions=functions))
    assert [(each.code, each.severity) for each in subject.problems] == [("function-unchecked", "warning")]
    subject.node("call").op_type = "F3"
    assert not subject.problems and subject.value("y").shape == (9,)


@pytest.mark.parametrize(
    "nodes",
    [
        'p = Einsum <equation="ab,ac,ad,ae,bc,bd,be,cd,ce,de->"> (e,e,e,e,e,e,e,e,e,e)',
        "k = Reshape(e, four) c = Conv<pads = [2000, 2000, 2000, 2000]>(k, k) p = ReduceSum<keepdims = 0>(c)",
    ],
)
def test_folding_leaves_what_would_take_too_long(nodes):
    subject = model(f"""(float x) => (float y) <int64[2] s = {{200, 200}}, int64[4] four = {{1, 1, 200, 200}}> {{
        e = ConstantOfShape(s) {nodes} y = Add(x, p) }}""")
    report = onnxlens.simplify(subject, max_growth=2**28)
    assert "would have taken too long" in str(report) and {"Einsum", "Conv"} & {*operators(subject)}


def test_a_verification_that_was_not_asked_for_gives_up_on_an_endless_loop(monkeypatch):
    monkeypatch.setattr(proposal, "unasked_seconds", lambda size: 0.2)
    subject = model("""(float[1] x) => (float[1] y) <int64 n = {9000000000000}, bool t = {1}> { y = Loop(n, t, x)
        <body = b (int64 i, bool c, float[1] v) => (bool d, float[1] o) { d = Identity(c) o = Sin(v) }> }""")
    report = onnxlens.convert_precision(subject, "fp16")
    assert report.changed and report.max_abs_error is None and "were not compared" in str(report)


@pytest.mark.parametrize(
    "text", ['graph { node { op_type: "A" } node { op_type: "A" } ', '{"graph": {"node": [{"opType": 1}, {"opType": 1}']
)
def test_a_text_past_the_node_limit_is_refused_before_it_is_parsed(monkeypatch, tmp_path, text):
    monkeypatch.setattr(limits, "MAX_NODES", 1)
    (tmp_path / "m.txt").write_text(text)  # it is cut off, which a parser would complain of
    with pytest.raises(onnxlens.LimitError):
        onnxlens.load(tmp_path / "m.txt")
