"""The corpus and the named models give what ONNX Runtime gives."""

import re

import numpy as np
import onnx
import pytest

import onnxlens
from support.running import assert_close, session, speech_inputs

pytestmark = pytest.mark.filterwarnings("ignore:The kernel of")

# ONNX Runtime loads these and fails to run them on our samples. All others that it loads must run on them.
LOADS_ONLY = {"opset_10", "opset_13", "gh_issue_11717", "sparse_to_dense_matmul", "tiny_gpt2_beamsearch"}


def outputs_of(runtime, inputs):
    return dict(zip([output.name for output in runtime.get_outputs()], runtime.run(None, inputs), strict=True))


def assert_same_outputs(actual, expected, tolerance=1e-3):
    assert list(actual) == list(expected)
    for name, value in expected.items():
        if type(value).__name__.startswith("Sparse"):  # we give such a value dense
            assert np.count_nonzero(actual[name]) == np.count_nonzero(value.values())
        else:
            assert_close(actual[name], value, tolerance, name)


def test_corpus(corpus_file):
    model = onnxlens.load(corpus_file)
    inputs = onnxlens.sample_inputs(model)
    try:
        runtime = session(corpus_file)
    except Exception:
        runtime = None
    expected = outputs_of(runtime, inputs) if runtime and corpus_file.stem not in LOADS_ONLY else None
    try:
        actual = onnxlens.run(model, inputs)
    except onnxlens.RunError as error:
        assert expected is None or re.match(r"There is no kernel for (?!ai\.onnx(\.ml)?/)[\w.]+/\w+", str(error))
        return
    if expected is not None:
        # ONNX Runtime skips the rounding between float16 nodes, and we do not.
        half = any(node.op_type == "Cast" and node.attributes["to"] == onnx.TensorProto.FLOAT16 for node in model.nodes)
        assert_same_outputs(actual, expected, 1e-2 if half else 1e-3)


@pytest.mark.parametrize("name", ["MiniLM", "ResNet-50", "Piper", "decoder-2", "decoder-12-dynamo", "nameless"])
def test_named_model(named_model, name):
    model = onnxlens.load(named_model(name))
    inputs = speech_inputs(name, 24) if name == "Piper" else onnxlens.sample_inputs(model)
    expected = outputs_of(session(named_model(name)), inputs)
    for _ in ("cold", "warm"):
        assert_same_outputs(onnxlens.run(model, inputs), expected)


@pytest.mark.parametrize("name", ["Kokoro", "MiniLM-int8"])
def test_each_node_of_a_model_that_amplifies_rounding(named_model, name):
    model, proto = onnxlens.load(named_model(name)), onnx.load(named_model(name))
    inputs = speech_inputs(name, 6) if name == "Kokoro" else onnxlens.sample_inputs(model)
    del proto.graph.output[:]
    proto.graph.output.extend(onnx.ValueInfoProto(name=each) for node in model.nodes for each in node.outputs if each)
    values = inputs | outputs_of(session(proto), inputs)
    for node in model.nodes:
        given = {each: values[each] for each in node.inputs if each in values}
        for output, actual in onnxlens.run(model, inputs | given, filter(None, node.outputs)).items():
            assert_close(actual, values[output], name=f"{node.op_type} {output}")


def test_what_onnx_runtime_optimises_runs(named_model, tmp_path):
    import onnxruntime

    for name in ("MiniLM", "decoder-2"):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "fused.onnx"), 4
        runtime = onnxruntime.InferenceSession(named_model(name), options)
        model = onnxlens.load(tmp_path / "fused.onnx")
        assert any(node.domain == "com.microsoft" for node in model.nodes)
        inputs = onnxlens.sample_inputs(model)
        assert_same_outputs(onnxlens.run(model, inputs), outputs_of(runtime, inputs))
