"""A node that cannot run says why, and a tensor that cannot fit is an error."""

import numpy as np
import pytest

import onnxlens
from onnxlens.core.operators import memory
from onnxlens.core.progress import Progress
from support.running import parse, run_node

IMAGE = np.ones((1, 1, 3, 3), np.float32)
LONG = np.ones(100_000, np.float32)


def test_a_failure_names_the_node_its_operator_and_its_inputs():
    model = parse("(float[N, 3] x) => (float[N, 2] y) <float[2, 2] w = {1, 2, 3, 4}> { [dense] y = MatMul(x, w) }")
    with pytest.raises(onnxlens.RunError) as caught:
        onnxlens.run(model, {"x": np.ones((5, 3), np.float32)})
    assert str(caught.value) == (
        "MatMul 'dense' failed: [5, 3] and [2, 2] cannot be multiplied: the inner sizes differ. "
        "Its inputs: 'x' float32[5, 3], 'w' float32[2, 2]."
    )
    assert caught.value.node == model.node("dense")


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"),
    [
        ("Concat", [IMAGE], {}, "'axis' is missing"),
        ("LeakyRelu", [IMAGE], {"alpha": "much"}, "'alpha' must be a"),
        ("Conv", [IMAGE, IMAGE], {"group": 0}, "'group' must be at least 1"),
        ("Conv", [IMAGE, IMAGE], {"strides": [1]}, "'strides' is .1., and the input has 2 spatial axes"),
        ("Pad", [IMAGE, [0] * 8], {"mode": "mirror"}, "'mode' is 'mirror', and the supported"),
        ("Transpose", [IMAGE], {"perm": [1, 0]}, "'perm' is .1, 0., and the input has rank 4"),
        ("Relu", [IMAGE], {"alpha": 1.0}, "has no attribute 'alpha'"),
        ("Squeeze", [IMAGE], {"axes": [0]}, "opset 17 has no attribute 'axes'"),
        ("Add", [IMAGE, np.float64(1)], {}, "same type, and are float32 and float64"),
        ("Reshape", [IMAGE, np.float32([9])], {}, "is float32, and must be int64"),
        ("Reshape", [IMAGE, [2, -1]], {}, "9 elements cannot take the shape"),
        ("Gather", [IMAGE, [7]], {}, "index 7 is out of bounds"),
        ("MaxUnpool", [IMAGE, np.full(IMAGE.shape, -1)], {"kernel_shape": [2, 2]}, "I holds -1"),
        ("MaxUnpool", [IMAGE[:, :, :1], np.ones(IMAGE.shape, int)], {"kernel_shape": [2, 2]}, "I .* must have"),
        ("RoiAlign", [IMAGE, LONG[None, :4], [-1]], {}, "batch_indices holds -1"),
        ("QuantizeLinear", [LONG[None, :3], LONG[:1], np.uint8([1, 2, 3])], {}, "differ in size"),
        ("Div", [[1], [0]], {}, "divided by zero"),
        ("Add", [IMAGE], {}, "input B is missing"),
        ("Mish", [IMAGE], {}, "no kernel for ai.onnx/Mish at opset 17"),
    ],
)
def test_a_wrong_node_is_explained(op_type, inputs, attributes, message):
    with pytest.raises(onnxlens.RunError, match=message) as caught:
        run_node(op_type, inputs, **attributes)
    assert caught.value.node.op_type == op_type


def test_a_negative_position_is_not_wrapped_where_onnx_runtime_refuses_it():
    table, ones = np.ones((4, 2), np.float32), np.ones(2, np.float32)
    with pytest.raises(onnxlens.RunError, match="input_ids holds -1"):
        run_node(
            "EmbedLayerNormalization",
            [np.int32([[-1]]), None, table, table, None, ones, ones],
            1,
            domain="com.microsoft",
        )
    with pytest.raises(onnxlens.RunError, match="position_ids holds -1"):
        run_node("RotaryEmbedding", [np.ones((1, 1, 1, 4), np.float32), table, table, [[-1]]], 23)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes"),
    [
        ("ConstantOfShape", [[10**5, 10**4]], {}),
        ("ConstantOfShape", [[2**40, 2**40]], {}),
        ("Expand", [LONG, [10**4, 1]], {}),
        ("Tile", [LONG, [10**4]], {}),
        ("Range", [0, 10**9, 1], {}),
        ("Add", [LONG[:, None], LONG[:9999]], {}),
        ("Where", [LONG[:, None] > 0, LONG[:9999], LONG[:1]], {}),
        ("MatMul", [LONG[:, None], LONG[None, :9999]], {}),
        ("Einsum", [LONG, LONG[:9999]], {"equation": "i,j"}),
        ("Gather", [LONG[None], [0] * 9999], {}),
        ("OneHot", [[0], 10**9, LONG[:2]], {}),
        ("Pad", [LONG, [0, 10**9]], {}),
        ("Resize", [IMAGE, None, np.float32([1, 1, 1e4, 1e4])], {}),
        ("Conv", [IMAGE, IMAGE], {"pads": [15_000] * 4}),
        ("RandomNormal", [], {"shape": [10**9]}),
    ],
)
def test_a_tensor_too_large_for_memory_is_an_error(monkeypatch, op_type, inputs, attributes):
    monkeypatch.setattr(memory, "free_memory", lambda: 1 << 30)
    with pytest.raises(onnxlens.RunError, match=f"{op_type}.*out of memory: .* more is needed, and .* is free"):
        run_node(op_type, inputs, **attributes)


def test_the_real_limit_of_this_machine_is_known():
    with pytest.raises(onnxlens.RunError, match="out of memory"):
        run_node("ConstantOfShape", [[memory.free_memory() or 2**50]])


@pytest.mark.parametrize(
    "loop",
    [
        'y = Loop("", "") <body = b (int64 i, bool go) => (bool go, float[N] v) { v = Neg(x) }>',
        """none = SequenceEmpty()
        all = Loop("", "", none) <body = b (int64 i, bool go, seq(float[N]) s) => (bool go, seq(float[N]) t) {
            v = Neg(x)
            t = SequenceInsert(s, v)
        }>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(all)""",
    ],
    ids=["scan output", "sequence"],
)
def test_a_loop_that_collects_without_end_stops_before_memory_is_full(monkeypatch, loop):
    checks = iter(range(2000))
    monkeypatch.setattr(memory, "free_memory", lambda: 100 << 20)
    monkeypatch.setattr(Progress, "check", lambda self: next(checks))  # ends the loop if nothing else does
    with pytest.raises(onnxlens.RunError, match="out of memory"):
        onnxlens.run(parse(f"(float[N] x) => (float[?, N] y) {{ {loop} }}"), {"x": LONG})
