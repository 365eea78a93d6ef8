import json

import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

import onnxlens
from onnxlens.cli import main
from onnxlens.core.operators.registry import operators
from support import editing


def test_lookup_and_listing_follow_the_opset():
    assert operators.find("Softmax", opset=12).attributes["axis"].default == 1
    assert operators.find("Softmax", "ai.onnx").attributes["axis"].default == -1
    assert [each.since_version for each in operators.versions("Softmax")] == [1, 11, 13]
    names = {each.name for each in operators.list("", opset=11)}
    assert ("Relu" in names, "Gelu" in names, "Upsample" in names, "ZipMap" in names) == (True, False, False, False)


@pytest.mark.parametrize("name", ["SkipLayerNormalization", "FusedMatMul", "QLinearAdd"])
def test_runtime_signatures_are_those_of_the_runtime(name):
    theirs = next(each for each in get_all_operator_schema() if (each.domain, each.name) == ("com.microsoft", name))
    ours = operators.find(name, "com.microsoft")
    assert [each.name for each in ours.inputs] == [each.name for each in theirs.inputs]
    assert set(ours.attributes) == set(theirs.attributes)


def test_checking_a_usage():
    assert operators.check("Conv", ["float32", "float32"], {"strides": [2, 2]}) == []
    assert operators.check("Clip", ["float32", None, "float32"], opset=13) == []
    assert len(operators.check("Conv", ["float32", "int8"], {"group": 0})) == 2
    assert operators.check("Cast", ["float32"], {"to": "x"}) == ["Attribute 'to' takes an integer, not 'x'."]


def test_open_models_follow_a_registered_schema():
    model = editing.model(
        "g (float[2] x) => (float[2] y) { y = test.registry.Blur(x) }", imports=', "test.registry": 1'
    )
    assert editing.codes(model) == ["custom-operator"]
    operators.register(
        "Blur",
        "test.registry",
        inputs={"X": "T", "mask?": "bool"},
        outputs={"Y": "T"},
        attributes={"radius": int, "gain": 1.0, "axes?": list[int]},
        types={"T": ["float32", "float16"]},
    )
    assert editing.codes(model) == ["attribute-missing"]
    model.nodes[0].attributes["radius"] = 3
    model.set_type("x", "float16")
    assert (model.problems, model.outputs[0].dtype) == ([], "float16")
    with pytest.raises(onnxlens.EditError, match="not a type"):
        operators.register("Bad", "test.registry", inputs={"X": "T"}, outputs=["Y"])


def test_ops_command(capsys):
    assert main(["ops", "Softmax", "--opset", "12"]) == 0
    assert "axis: an integer, default 1" in capsys.readouterr().out
    assert main(["ops", "--opset", "11"]) == main(["ops", "MatMulNBits"]) == 0
    assert "com.microsoft" in capsys.readouterr().out
    assert main(["ops", "Gelu", "--opset", "11"]) == 2
    assert "from opset 20" in capsys.readouterr().err


def test_check_command(capsys, tmp_path):
    path = tmp_path / "model.onnx"
    assert main(["check", str(path)]) == 2
    path.write_bytes(editing.proto("g (float[2] x, float u) => (float[2] y) { y = Relu(x) }").SerializeToString())
    assert main(["check", str(path)]) == 0
    assert "warning [unused-input]" in capsys.readouterr().out
    path.write_bytes(editing.proto("g (float[2] x) => (float[2] y) { [n] y = Not(x) }").SerializeToString())
    assert main(["check", str(path), "--json"]) == 1
    (row,) = json.loads(capsys.readouterr().out)["problems"]
    assert (row["severity"], row["code"], row["node"]) == ("error", "type-constraint", "n")
