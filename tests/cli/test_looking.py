import json
import subprocess
import sys

import onnx
import pytest
from PIL import Image

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from support import scene_models


def test_info_describes_the_model(onnxlens_says, named_model):
    facts = json.loads(onnxlens_says("info", named_model("MiniLM"), "--json").out)
    proto = onnx.load(named_model("MiniLM"))
    assert facts["nodes"] == len(proto.graph.node) == sum(facts["operators"].values())
    assert [each["name"] for each in facts["inputs"]] == [each.name for each in proto.graph.input]
    assert (
        "last_hidden_state  float32[batch_size, sequence_length, 384]"
        in onnxlens_says("info", named_model("MiniLM")).out
    )


def test_a_models_text_cannot_drive_the_terminal(onnxlens_says, tmp_path):
    onnx.save(scene_models.hostile(), tmp_path / "m.onnx")
    printed = onnxlens_says("info", tmp_path / "m.onnx").out
    assert "\x1b" not in printed
    assert "line\\nbreak\\x1b[31m" in printed


def test_check_exits_with_1_for_errors_and_names_the_node(onnxlens_says, tmp_path):
    assert onnxlens_says("check", EXAMPLE_MODEL) == (0, "example.onnx: no problems\n", "")
    model = onnxlens.load(EXAMPLE_MODEL)
    model.node("stem_conv").attributes["group"] = 0
    model.save(tmp_path / "m.onnx", force=True)
    outcome = onnxlens_says("check", tmp_path / "m.onnx", "--json")
    (problem,) = json.loads(outcome.out)["problems"]
    assert outcome.code == 1
    assert problem | {"message": ""} == {
        "severity": "error",
        "code": "attribute-value",
        "message": "",
        "node": "stem_conv",
    }


def test_ops_follows_the_opset(onnxlens_says):
    assert "axes" in onnxlens_says("ops", "Squeeze", "--opset", 11).out.partition("Attributes")[2].partition("Types")[0]
    assert "LayerNormalization" in onnxlens_says("ops", "--opset", 17, "--domain", "ai.onnx").out
    assert "Gelu" not in onnxlens_says("ops", "--opset", 17, "--domain", "ai.onnx").out
    missing = onnxlens_says("ops", "Softmx")
    assert (missing.code, missing.out) == (2, "")
    assert "Did you mean Softmax?" in missing.err


@pytest.mark.parametrize("subcommand", ["info", "check", "run", "render"])
@pytest.mark.parametrize(
    "content", [None, b"", EXAMPLE_MODEL.read_bytes()[:900], b"Dear reader,"], ids=["missing", "empty", "cut", "text"]
)
def test_a_bad_file_gets_one_sentence(onnxlens_says, tmp_path, subcommand, content):
    if content is not None:
        (tmp_path / "bad.onnx").write_bytes(content)
    outcome = onnxlens_says(subcommand, tmp_path / "bad.onnx", *["-o", tmp_path / "x.svg"] * (subcommand == "render"))
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert "bad.onnx" in outcome.err


def test_pictures_need_no_display(tmp_path, monkeypatch):
    for variable in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(variable, raising=False)
    program = [sys.executable, "-m", "onnxlens"]
    subprocess.run([*program, "render", EXAMPLE_MODEL, "-o", tmp_path / "graph.png"], check=True)
    subprocess.run([*program, EXAMPLE_MODEL, "--screenshot", tmp_path / "window.png"], check=True)
    assert Image.open(tmp_path / "graph.png").height > 500
    assert Image.open(tmp_path / "window.png").size == (1400, 900)
    if sys.platform == "linux":
        refused = subprocess.run([*program, EXAMPLE_MODEL], capture_output=True, text=True, check=False)
        assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
        assert "no display" in refused.stderr


def test_a_misspelt_subcommand_opens_no_window(onnxlens_says):
    assert onnxlens_says("chekc", EXAMPLE_MODEL) == (
        2,
        "",
        "There is no file or subcommand 'chekc'. Did you mean check?\n",
    )
