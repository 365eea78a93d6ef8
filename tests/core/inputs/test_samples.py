import numpy as np
import onnx
import pytest

import onnxlens
from onnxlens.core.inputs.samples import complete_inputs
from support.running import parse, session


def disguised(path):
    """The model with inputs and dimensions whose names say nothing."""
    proto, names = onnx.load(path), {}
    for value in (*proto.graph.input, *proto.graph.output, *proto.graph.value_info):
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param:
                dim.dim_param = names.setdefault(dim.dim_param, f"d{len(names)}")
    model = onnxlens.load(proto)
    for position, value in enumerate(model.inputs):
        model.rename(value.name, f"in{position}")
    return model, names


@pytest.mark.parametrize("dims", [{}, {"batch": 3, "seq": 5}, {"past": 0}, {"total": 4}, {"total": 40, "seq": 1}])
def test_a_decoder_gets_a_mask_as_long_as_its_cache_and_tokens(named_model, dims):
    model, names = disguised(named_model("decoder-2"))
    inputs = onnxlens.sample_inputs(model, {names[dim]: size for dim, size in dims.items()})
    shapes = [zip(value.shape, inputs[value.name].shape, strict=True) for value in model.inputs]
    found = {dim: size for shape in shapes for dim, size in shape}
    sizes = {dim: found[name] for dim, name in names.items() if name in found}
    assert sizes["total"] == sizes["past"] + sizes["seq"]
    assert sizes.items() >= dims.items()
    mask = next(value.name for value in model.inputs if value.shape[1] == names["total"])
    assert (inputs[mask] == 1).all()
    assert all(np.isfinite(value).all() for value in onnxlens.run(model, inputs).values())


@pytest.mark.parametrize("name", ["MiniLM", "Piper", "Kokoro"])
def test_real_models_run_on_their_samples(named_model, name):
    inputs = onnxlens.sample_inputs(onnxlens.load(named_model(name)))
    assert all(value.size and np.isfinite(value).all() for value in session(named_model(name)).run(None, inputs))


def test_indices_cover_their_table_and_masks_are_ones(named_model):
    model, names = disguised(named_model("MiniLM"))
    ids, mask, kinds = onnxlens.sample_inputs(model, {names["sequence_length"]: 128}).values()
    assert 0 <= ids.min() < 1000 < 29_000 < ids.max() < 30_522
    assert (set(mask.flat), set(kinds.flat)) == ({1}, {0, 1})


def test_samples_follow_the_seed_and_leave_out_inputs_with_defaults():
    model = parse("(float[3, 9] x, float[1] w) => (float[3, 9] y) <float[1] w = {1}> { y = Add(x, w) }")
    first, again, other = (onnxlens.sample_inputs(model, seed=seed) for seed in (1, 1, 2))
    assert list(first) == ["x"]
    assert (first["x"] == again["x"]).all() and (first["x"] != other["x"]).all()


def test_given_values_fix_the_sizes_of_the_others():
    model = parse("(float[N, 2] a, float[N, 2] b) => (float[N, 2] y) { y = Add(a, b) }")
    assert complete_inputs(model, {"a": np.ones((7, 2), np.float32)}, {})["b"].shape == (7, 2)


def test_an_open_size_is_taken_from_the_weights():
    model = parse("(float[N, C] x) => (float[N, 1] y) <float[3, 1] w = {1, 2, 3}> { y = MatMul(x, w) }")
    assert onnxlens.sample_inputs(model)["x"].shape == (1, 3)


@pytest.mark.parametrize(
    ("dims", "message"),
    [
        ({"M": 1}, "named ones are: 'N'"),
        ({"N": -1}, "whole number"),
        ({"N": 1.5}, "whole"),
        ({"N": 2**50}, "No sample"),
    ],
)
def test_wrong_dimensions_are_explained(dims, message):
    with pytest.raises(onnxlens.RunError, match=message):
        onnxlens.sample_inputs(parse("(float[N] x) => (float[N] y) { y = Neg(x) }"), dims)


@pytest.mark.parametrize(
    ("declared", "nodes", "shape"),
    [
        ("n, k", "r = Relu(x) y = MatMul(r, matrix)", (1, 3)),
        ("n, s, k", "r = Relu(x) y = Sub(mean, r)", (1, 8, 3)),
        ("n, h, w, c", "t = Transpose<perm=[0, 3, 1, 2]>(x) y = Conv(t, filter)", (1, 224, 224, 3)),
    ],
)
def test_a_size_is_taken_from_weights_further_down(declared, nodes, shape):
    weights = "float[3, 1] matrix = {1, 2, 3}, float[3] mean = {1, 2, 3}, float[1, 3, 1, 1] filter = {1, 2, 3}"
    model = parse(f"(float[{declared}] x) => (float[] y) <{weights}> {{ {nodes} }}")
    assert onnxlens.sample_inputs(model)["x"].shape == shape
