"""Small models for the interpreter's tests, and ONNX Runtime as their oracle."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper

import onnxlens


def session(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options)


def parse(graph, opset=17, functions=""):
    """A model from a graph in ONNX's text syntax."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    return onnxlens.load(onnx.parser.parse_model(f"{header}\ng {graph}\n{functions}"))


def one_node(op_type, inputs, opset, /, outputs=1, domain="", **attributes):
    """A model of one node, and its inputs by name. None omits an input or an attribute."""
    names = ["" if value is None else f"x{position}" for position, value in enumerate(inputs)]
    feeds = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    made = [f"y{position}" for position in range(outputs)] if isinstance(outputs, int) else outputs
    node = helper.make_node(op_type, names, made, domain=domain, **attributes)
    declared = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape) for n, v in feeds.items()
    ]
    graph = helper.make_graph([node], "g", declared, [onnx.ValueInfoProto(name=name) for name in made if name])
    opsets = [helper.make_opsetid(*entry) for entry in {"": 17, domain: opset}.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def run_node(op_type, inputs, opset=17, **options):
    proto, feeds = one_node(op_type, inputs, opset, **options)
    results = list(onnxlens.run(onnxlens.load(proto), feeds).values())
    return results[0] if len(results) == 1 else results


def assert_close(actual, expected, tolerance=1e-3, name="", steps=0):
    """The same structure, type and shape. Floats may differ by `tolerance` of the peak, and integers by `steps`."""
    if isinstance(expected, dict):
        assert list(actual) == list(expected), name
        assert_close(*(np.array(list(each.values())) for each in (actual, expected)), tolerance, name)
    elif isinstance(expected, list):
        assert len(actual) == len(expected), name
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair, tolerance, name, steps)
    elif expected is None:
        assert actual is None, name
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
        if expected.dtype.kind == "f":
            peak = np.abs(expected[np.isfinite(expected)]).max(initial=1e-30).astype(float)
            allowed = peak * (max(tolerance, 1e-2) if expected.dtype == np.float16 else tolerance)
            np.testing.assert_allclose(actual, expected, rtol=0, atol=allowed, err_msg=name)
        elif steps:
            np.testing.assert_allclose(actual.astype(int), expected.astype(int), rtol=0, atol=steps, err_msg=name)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=name)


def speech_inputs(name, tokens):
    """Inputs on which Piper or Kokoro draws no random numbers and speaks for a usual time."""
    random = np.random.default_rng(0)
    ids = random.integers(1, 100, (1, tokens))
    if name == "Piper":
        return {"input": ids, "input_lengths": np.int64([tokens]), "scales": np.float32([0, 1, 0])}
    return {"input_ids": ids, "style": random.standard_normal((1, 256), np.float32) / 10, "speed": np.float32([1])}
