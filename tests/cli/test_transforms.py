from pathlib import Path

import numpy as np
import pytest

import onnxlens
from support.transforming import assert_same_outputs, full_check, model, on_runtime, operators

GRAPH = """(float[n,32] x) => (float[n,32] y) {
    [size] s = Shape(x) [same] r = Reshape(x, s) [product] a = MatMul(r, w) [soft] y = Softmax(a) }"""


@pytest.fixture
def says(onnxlens_says, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model(GRAPH, {"w": (32, 32)}, opset=11, ir=6).save("in.onnx")
    return lambda line: onnxlens_says(*line.split())


def written():
    full_check(result := onnxlens.load("out.onnx"))
    return result


def test_simplify_fixes_dimensions_and_reports(says):
    code, out, err = says("simplify in.onnx --dim n=2 --verify -o out.onnx")
    assert (code, operators(written()), written().outputs[0].shape) == (0, ["MatMul", "Softmax"], (2, 32))
    assert "4 → 2 nodes" in out and "Every shape is static" in out and "Output 'y'" in out and "out.onnx" in err
    assert says("simplify in.onnx --dim x=3,32 --skip noops --skip patterns -o out.onnx").code == 0
    assert (operators(written()), written().inputs[0].shape) == (["Reshape", "MatMul", "Softmax"], (3, 32))


@pytest.mark.parametrize("options", ["--input r --output a", "--node product"])
def test_extract(says, options):
    assert says(f"extract in.onnx {options} -o out.onnx")[:2] == (0, "1 node, 1 input, 1 output\n")
    assert [each.name for each in (*written().inputs, *written().outputs)] == ["r", "a"]


def test_convert_does_all_that_is_asked(says):
    code, out, _ = says("convert in.onnx --opset 17 --precision fp16 --keep Softmax --external-data -o out.onnx")
    result, original = written(), onnxlens.load("in.onnx")
    assert (code, result.opsets[""], result.value("a").dtype, result.nodes[-1].name) == (0, 17, np.float16, "soft")
    assert "off by at most" in out and Path("out.onnx").stat().st_size < 1024
    inputs = onnxlens.sample_inputs(original)
    assert_same_outputs(on_runtime(result, inputs), on_runtime(original, inputs), 2e-2)


def test_convert_frees_the_batch_in_place(says):
    model("(float[1,2,2] x) => (float[1,4] y) <int64[2] s = {1, 4}> { y = Reshape(x, s) }").save("out.onnx")
    assert says("convert out.onnx --dynamic batch -o out.onnx").code == 0
    assert written().outputs[0].shape == ("batch", 4)


@pytest.mark.parametrize("options", ["", "--connect a=x"])
def test_merge(says, options):
    assert says(f"merge in.onnx in.onnx {options} -o out.onnx").code == 0
    assert (len(written().nodes), len(written().outputs)) == (8, 2 if options else 1)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("simplify in.onnx --dim m=1", "no dimension 'm'"),
        ("simplify in.onnx --dim n=one", "NAME=N"),
        ("simplify in.onnx --skip all", "no pass 'all'"),
        ("extract in.onnx --output nothing", "no value 'nothing'"),
        ("extract in.onnx", "Nothing is chosen"),
        ("convert in.onnx --opset 3", "from 7"),
        ("convert in.onnx --opset 13 --precision int4", "needs opset 21"),
        ("convert in.onnx --keep soft", "--precision"),
        ("convert absent.onnx", "no such file"),
        ("merge in.onnx in.onnx --connect y=z", "no input 'z'"),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(says, line, reason):
    code, out, err = says(f"{line} -o out.onnx")
    assert (code, out, Path("out.onnx").exists()) == (2, "", False)
    assert reason in err and "Traceback" not in err


def test_errors_of_the_original_need_force(says):
    model("(float[2] x) => (float[2] y) { a = Identity(x) y = Add(a) }").save("in.onnx", force=True)
    assert "--force" in says("simplify in.onnx -o out.onnx").err
    assert says("simplify in.onnx --force -o out.onnx").code == 0
    assert operators(onnxlens.load("out.onnx")) == ["Add"]


def test_replace(says):
    code, out, _ = says("replace in.onnx y=Softmax(x) Clip(y,0,0.01) --verify -o out.onnx")
    assert (code, operators(written())[-2:]) == (0, ["Softmax", "Clip"])
    assert "Matches replaced" in out and "Output 'y'" in out
    code, _, err = says("replace in.onnx Softmax(x) Clip(y) -o other.onnx")
    assert code == 2 and "has no 'y'" in err and "^" in err and not Path("other.onnx").exists()
