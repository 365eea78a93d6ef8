"""`onnxlens.run`: parts of models, wrong inputs, and the second opinion."""

import sys

import numpy as np
import pytest

import onnxlens
from onnxlens.core.progress import Progress
from support.running import assert_close, parse

X = np.float32([[1, -2]])


@pytest.fixture
def model():
    return parse("""(float[N, 2] x, float[2] w) => (float[N, 2] y, float[N, 2] odd) <float[2] w = {10, 20}> {
        [neg] a = Neg(x)
        [add] b = Add(a, w)
        [mul] c = Mul(b, b)
        [sub] y = Sub(c, b)
        [unknown] odd = local.Odd(a)
    }""")


def lists(results):
    return {name: value.ravel().tolist() for name, value in results.items()}


@pytest.mark.parametrize("engine", ["numpy", "onnxruntime"])
def test_any_part_runs(model, engine):
    def run(inputs, outputs=None, **options):
        return lists(onnxlens.run(model, inputs, outputs, engine=engine, **options))

    assert run({"x": X}, ["b", "a"]) == {"b": [9, 22], "a": [-1, 2]}
    assert run({"b": X}, ["y"]) == {"y": [0, 6]}
    assert run({"x": X, "w": [0, 1]}, ["b"]) == {"b": [-1, 3]}
    assert run({"x": X}, ["x", "w"]) == {"x": [1, -2], "w": [10, 20]}
    assert run({"x": X}, nodes=[model.node("add"), "mul"]) == {"b": [9, 22], "c": [81, 484]}
    assert run({"a": X}, nodes=["add", "mul", "sub"]) == {"y": [110, 306]}


def test_an_unavailable_operator_is_named_before_anything_runs(model):
    started = []
    with pytest.raises(onnxlens.RunError, match="no kernel for local/Odd") as caught:
        onnxlens.run(model, {"x": X}, progress=Progress(lambda *report: started.append(report)))
    assert (caught.value.node.name, started) == ("unknown", [])
    assert list(onnxlens.run(model, {"x": X, "odd": X})) == ["y", "odd"]


def test_nodes_inside_a_body_run_from_its_inputs_and_the_values_around_it():
    model = parse("""(float[1, 2] x) => (float[1, 2] y) {
        outer = Neg(x)
        y = Loop("", "", x) <body = b (int64 i, bool go, float[1, 2] s) => (bool go, float[1, 2] t) {
            [inner] t = Mul(s, outer)
        }>
    }""")
    assert lists(onnxlens.run(model, {"x": X, "s": X}, nodes=["inner"])) == {"t": [-1, -4]}
    with pytest.raises(onnxlens.RunError, match=r"Input 's' \(float32\[1, 2\]\) must be given"):
        onnxlens.run(model, {"x": X}, nodes=["inner"])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, r"Input 'x' \(float32\[N, 2\]\) must be given"),
        ({"x": X.astype(float)}, r"'x' must be float32\[N, 2\], but it is float64\[1, 2\]"),
        ({"x": X.T}, r"must be float32\[N, 2\], but it is float32\[2, 1\]"),
        ({"x": X[0]}, r"but it is float32\[2\]"),
        ({"x": [[1, 2], [3]]}, "rows differ in length"),
        ({"x": [["a", "b"]]}, "holds text"),
        ({"x": None}, "but it is nothing"),
        ({"z": X}, "no value 'z'. Its inputs are 'x'"),
        ([X], "must be a mapping"),
    ],
)
def test_wrong_inputs_say_what_was_expected_and_what_came(model, inputs, message):
    with pytest.raises(onnxlens.RunError, match=message):
        onnxlens.run(model, inputs, ["y"])


def test_an_unknown_output_gets_a_suggestion(model):
    with pytest.raises(onnxlens.RunError, match="Did you mean 'odd'"):
        onnxlens.run(model, {"x": X}, ["odds"])


def test_sequences_optionals_and_text_go_in_and_come_out():
    model = parse("""(seq(float[?]) s, optional(float[1]) o, string[1] t) => (seq(float[?]) a, bool b, string[1] c) {
        a = SequenceErase(s)
        b = OptionalHasElement(o)
        c = Identity(t)
    }""")
    inputs = {"s": [X[0], X[0, :1]], "o": None, "t": np.array([b"\xc3\xa9"])}
    expected = [[X[0]], np.array(False), np.array(["é"], object)]
    for engine in ("numpy", "onnxruntime"):
        assert_close(list(onnxlens.run(model, inputs, engine=engine).values()), expected)


def test_the_second_opinion_agrees_on_an_inner_value_of_a_real_model(named_model):
    model = onnxlens.load(named_model("MiniLM"))
    inputs, name = onnxlens.sample_inputs(model), next(n for n in model.nodes if n.op_type == "Softmax").outputs[0]
    assert_close(*(onnxlens.run(model, inputs, [name], engine=engine)[name] for engine in ("numpy", "onnxruntime")))


def test_the_second_opinion_says_when_it_fails_or_is_missing(model, monkeypatch):
    with pytest.raises(onnxlens.RunError, match=r"ONNX Runtime failed: .*Odd"):
        onnxlens.run(model, {"x": X}, engine="onnxruntime")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(onnxlens.RunError, match="not installed"):
        onnxlens.run(model, {"x": X}, ["y"], engine="onnxruntime")


def test_handles_stand_for_names(model):
    results = onnxlens.run(model, {model.inputs[0]: X}, [model.value("a")])
    assert results["a"].tolist() == [[-1, 2]]
    assert [node.name for node in onnxlens.extract(model, nodes="neg").nodes] == ["neg"]
    with pytest.raises(TypeError, match="a value or a value's name, not int"):
        onnxlens.run(model, {"x": X}, [3])
