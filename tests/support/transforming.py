"""What must hold after any transform, with onnx's checker and ONNX Runtime as the judges."""

import numpy as np
import onnx
from onnx import numpy_helper

import onnxlens
from support import editing, running


def model(graph, weights=None, **header):
    """From ONNX's text syntax. `weights` are arrays, or the shapes of random ones."""
    proto, random = editing.proto(f"g {graph}", **header), np.random.default_rng(0)
    for name, given in (weights or {}).items():
        array = random.uniform(0.5, 1.5, given).astype(np.float32) if isinstance(given, tuple) else given
        proto.graph.initializer.append(numpy_helper.from_array(array, name))
    return onnxlens.load(proto)


def operators(graph):
    return [node.op_type for node in graph.nodes]


def on_runtime(model, inputs):
    session = running.session(model.to_proto())
    return dict(zip([each.name for each in session.get_outputs()], session.run(None, inputs), strict=True))


def full_check(model):
    onnx.checker.check_model(model.to_proto(), full_check=True)


def passes_full_check(model):
    try:
        full_check(model)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def steady_inputs(model):
    """Samples on which a model draws no noise, as Piper does unless its scales say not to."""
    inputs = onnxlens.sample_inputs(model)
    return inputs | {"scales": np.array([0, 1, 0], np.float32)} if "input_lengths" in inputs else inputs


def assert_same_outputs(actual, expected, tolerance=1e-5):
    assert list(actual) == list(expected)
    for name, value in expected.items():
        running.assert_close(actual[name], value, tolerance, name)


def transformed(model, transform, inputs=None, tolerance=1e-5, engine=on_runtime):
    """Checks that it is one scripted undo step whose result is valid and computes the same. Gives the report."""
    inputs = onnxlens.sample_inputs(model) if inputs is None else inputs
    expected = engine(model, inputs)
    report = editing.check_edit(model, transform)
    full_check(model)
    assert editing.codes(model, "error") == []
    assert_same_outputs(engine(model, inputs), expected, tolerance)
    return report


def refused(model, transform):
    """The error of a transform that must leave no trace."""
    before = editing.data(model)
    try:
        transform(model)
    except onnxlens.TransformError as error:
        assert editing.data(model) == before
        assert not model.undo()
        return error
    raise AssertionError("It was not refused.")
