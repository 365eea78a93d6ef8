"""Transforms of real exports, judged by ONNX Runtime."""

import numpy as np
import pytest

import onnxlens
from support.editing import codes
from support.transforming import assert_same_outputs, on_runtime, passes_full_check, steady_inputs


def interface(model):
    graph, fed = model.to_proto().graph, {each.name for each in model.inputs}
    return [each for each in graph.input if each.name in fed], list(graph.output)


def assert_simplify_keeps_everything(model, expected, inputs):
    was_valid, before, errors = passes_full_check(model), interface(model), codes(model, "error")
    onnxlens.simplify(model)
    assert interface(model) == before and set(codes(model, "error")) <= set(errors)
    assert passes_full_check(model) or not was_valid
    assert not onnxlens.simplify(model).changed
    if expected is not None:
        assert_same_outputs(on_runtime(model, inputs), expected, 1e-3)


@pytest.mark.filterwarnings("ignore:The kernel of")
def test_simplify_on_the_corpus(corpus_file):
    model, inputs, expected = onnxlens.load(corpus_file), {}, None
    try:
        inputs = steady_inputs(model)
        expected = on_runtime(model, inputs)
    except Exception:  # ONNX Runtime's errors have no base of their own; the rest is checked all the same
        pass
    if expected and not all(isinstance(value, np.ndarray | list) for value in expected.values()):
        expected = None  # a sparse tensor, which it gives as an opaque object
    assert_simplify_keeps_everything(model, expected, inputs)


@pytest.mark.parametrize("name", ["MiniLM", "MiniLM-int8", "Piper", "decoder-2", "decoder-12-dynamo", "ResNet-50"])
def test_simplify_on_named_models(name, named_model):
    model = onnxlens.load(named_model(name))
    inputs = steady_inputs(model)
    assert_simplify_keeps_everything(model, on_runtime(model, inputs), inputs)


def test_minilm_fuses_at_a_newer_opset_and_goes_back(named_model):
    model = onnxlens.load(named_model("MiniLM"))
    inputs = steady_inputs(model)
    expected = on_runtime(model, inputs)
    onnxlens.convert_opset(model, 20)
    changes = onnxlens.simplify(model).changes
    assert (changes["LayerNormalization fused"], changes["Gelu fused"]) == (13, 6)
    assert_same_outputs(on_runtime(model, inputs), expected, 1e-4)
    onnxlens.convert_opset(model, 11)
    assert_same_outputs(on_runtime(model, inputs), expected, 1e-4)


@pytest.mark.parametrize(("precision", "least"), [("fp16", 0.9999), ("bf16", 0.999), ("int8", 0.998), ("int4", 0.9)])
def test_minilm_in_less_precision(precision, least, named_model):
    model = onnxlens.load(named_model("MiniLM"))
    inputs = onnxlens.sample_inputs(model, {"sequence_length": 8})
    inputs["attention_mask"][:, 5:] = 0
    (expected,) = on_runtime(model, inputs).values()
    report = onnxlens.convert_precision(model, precision, verify=inputs)
    (ours,) = onnxlens.run(model, inputs).values()
    assert report.max_abs_error == pytest.approx(np.abs(ours - expected).max(), rel=0.05)
    for actual in [ours] if precision == "bf16" else [ours, *on_runtime(model, inputs).values()]:
        assert np.vdot(actual, expected) / np.linalg.norm(actual) / np.linalg.norm(expected) > least
    assert precision != "fp16" or "clamped to ±65504" in str(report)
