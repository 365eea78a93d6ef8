import json

from support.running import parse


def test_check_takes_a_target(onnxlens_says, tmp_path):
    parse("(float[2] x) => (float[2] y) { y = Relu(x) }").save(path := tmp_path / "new.onnx")
    refused = onnxlens_says("check", path, "--target", "onnxruntime-1.16")
    assert refused.code == 1 and "[target-ir-version]" in refused.out and "1.16: will not load" in refused.err
    taken = onnxlens_says("check", path, "--target", "onnxruntime", "--json")
    assert (taken.code, json.loads(taken.out)["verdict"]) == (0, "no objection")
    mistaken = onnxlens_says("check", path, "--target", "npu")
    assert mistaken.code == 2 and "'npu' is no target" in mistaken.err
