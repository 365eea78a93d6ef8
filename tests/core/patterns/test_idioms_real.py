"""Each idiom is replaced by its own definition, and by its operator, in real models.

A long run takes every model, also at an opset that has all the operators.
ONNXLENS_EXPORTS may name a folder with further models for it.
"""

import os
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxlens
from support import idioms, named, running, transforming
from support.effort import EFFORT

EXPORTS = sorted(Path(os.environ["ONNXLENS_EXPORTS"]).rglob("*.onnx")) if os.environ.get("ONNXLENS_EXPORTS") else []
long_run = pytest.mark.skipif(EFFORT == 1, reason="It needs ONNXLENS_EFFORT=10.")


def decoder(layers):
    each = {"Attention": 1, "Rotary": 2, "RepeatKV": 2, "RMSNorm": 2, "SiLU": 1, "Linear": 7}
    return Counter({name: number * layers for name, number in each.items()}) + Counter(["RMSNorm", "Linear"])


def encoder(layers):
    return {"Attention": layers, "LayerNorm": 2 * layers + 1, "Gelu": layers, "Linear": 6 * layers}


def census(path):
    return Counter(name for name, _, _ in idioms.found_in(onnxlens.load(path)))


@pytest.mark.parametrize(
    ("name", "expected"), [("decoder-2", decoder(2)), ("decoder-12-dynamo", decoder(12)), ("MiniLM", encoder(6))]
)
def test_a_model_has_the_idioms_of_its_architecture(named_model, name, expected):
    assert census(named_model(name)) == expected


@long_run
def test_so_have_those_of_tensorflow_and_paddle(corpus):
    assert census(corpus / "onnxruntime/TFBertForQuestionAnswering.onnx") == encoder(24) | {"Linear": 145}
    expected = {"HardSwish": 18, "SqueezeExcitation": 9, "Linear": 1}
    assert census(corpus / "rapidocrnet/ch_ppocr_mobile_v2.0_cls_infer.onnx") == expected


def test_a_decoder_is_fused_whole(named_model):
    model = onnxlens.load(named_model("decoder-2"))
    inputs = onnxlens.sample_inputs(model)
    expected = transforming.on_runtime(model, inputs)
    onnxlens.convert_opset(model, 24)
    onnxlens.replace(model, "Attention(q, RepeatKV(k), RepeatKV(v), mask)", "Attention(q, k, v, mask)")
    onnxlens.replace(model, "RMSNorm(x, w) | Rotary(x, cos, sin) | SiLU(x)", "fuse()")
    transforming.full_check(model)
    transforming.assert_same_outputs(transforming.on_runtime(model, inputs), expected)
    counts = Counter(transforming.operators(model))
    assert [counts[each] for each in ("Attention", "RotaryEmbedding", "RMSNormalization", "Swish")] == [2, 4, 5, 2]
    assert not counts.keys() & {"Softmax", "ReduceMean", "Sigmoid", "Neg"}


def inputs_for(model, name):
    """None if the model does not run in ONNX Runtime, or gives what cannot be compared."""
    try:
        inputs = running.speech_inputs(name, 8) if name in ("Piper", "Kokoro") else transforming.steady_inputs(model)
        outputs = transforming.on_runtime(model, inputs)
    except Exception:
        return None
    return inputs if all(isinstance(each, np.ndarray | list) for each in outputs.values()) else None


def cut_after_each_idiom(model, inputs):
    """Each idiom's result is an output, and its readers are fed what it was, so that no error is passed on."""
    proto = model.to_proto()
    results = [match.results[0] for _, match, _ in idioms.found_in(model) if match.scope.owner is None]
    results = [name for name in results if name not in {each.name for each in proto.graph.output}]
    if not results:
        return model, inputs
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in results)
    fed = {
        f"{name}.fed": value for name, value in zip(results, running.session(proto).run(results, inputs), strict=True)
    }
    for node in proto.graph.node:
        node.input[:] = [f"{name}.fed" if f"{name}.fed" in fed else name for name in node.input]
    for output, (name, value) in zip(proto.graph.output[-len(fed) :], fed.items(), strict=True):
        element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        proto.graph.input.append(onnx.helper.make_tensor_value_info(name, element, value.shape))
        output.type.CopyFrom(proto.graph.input[-1].type)
    return onnxlens.load(proto), inputs | fed


def sweep(path, name, record):
    model = onnxlens.load(path)
    found = idioms.found_in(model)
    if not found:
        pytest.skip("It has no idiom.")
    inside = {node for _, match, _ in found for node in match.nodes[:-1]}
    parts = dict.fromkeys(name for name, match, _ in found if match.nodes[-1] in inside)  # of a larger idiom
    patterns = [idioms.ANY_IDIOM, *(idioms.PATTERNS[each] for each in parts)]
    inputs = inputs_for(model, name)
    # A quantiser makes a whole step of a last bit. One in Kokoro's style moves its waveform by a quarter of the peak.
    if inputs and (name == "Kokoro" or "QuantizeLinear" in transforming.operators(model)):
        model, inputs = cut_after_each_idiom(model, inputs)
    has_halves = any(
        match.operands.element(match.scope, match.results[0]) == onnx.TensorProto.FLOAT16 for _, match, _ in found
    )
    tolerance = 1e-2 if has_halves else 1e-3
    done = idioms.prove(model, patterns, inputs, tolerance)
    try:
        onnxlens.convert_opset(model, 24)
    except onnxlens.TransformError:
        pass
    else:
        lacks_kernel = "RandomNormalLike" in transforming.operators(model)  # ONNX Runtime has none from opset 22 on
        done += idioms.prove(model, patterns, None if lacks_kernel else inputs, tolerance)
    record("replacements", len(done))
    record("idioms", len(found))
    record("ran", inputs is not None)


@long_run
def test_in_a_corpus_model(corpus_file, record_property):
    sweep(corpus_file, "", record_property)


@long_run
@pytest.mark.parametrize("name", named.NAMES)
def test_in_a_named_model(named_model, name, record_property):
    sweep(named_model(name), name, record_property)


@long_run
@pytest.mark.parametrize(
    "path", [*idioms.EXPORTS.values(), *EXPORTS], ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_in_an_export(path, record_property):
    sweep(path, "", record_property)
