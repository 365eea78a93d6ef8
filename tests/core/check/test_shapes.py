"""Symbolic shapes: the expressions that come out, and that ONNX Runtime agrees with them for random sizes."""

import numpy as np
import onnx
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from onnx import helper

import onnxlens
from support import editing, real_shapes

LOCAL = """<domain: "local", opset_import: ["": 18]>
Join <axis> (a, b) => (c) { c = Concat<axis: int = @axis>(a, b) }"""
BRANCHES = """then_branch = t () => (float[] p) { p = Concat<axis = 1>(x, x) },
              else_branch = e () => (float[] q) { q = Relu(x) }"""
CASES = {
    "y = Concat<axis = 1>(x, z)": ("N", "L + M", 4),
    "y = Flatten<axis = 2>(x)": ("L*N", 4),
    "s = Constant<value_ints = [0, -1]>() y = Reshape(x, s)": ("N", "4*L"),
    "j = Concat<axis = 1>(x, z) s = Constant<value_ints = [-1, 2]>() y = Reshape(j, s)": ("2*L*N + 2*M*N", 2),
    "s = Shape(x) r = Constant<value_ints = [1, 0, 2]>() t = Gather(s, r) y = Reshape(x, t)": ("L", "N", 4),
    "n = Size(x) a = Constant<value_int = 0>() d = Constant<value_int = 8>() y = Range(a, n, d)": ("(L*N + 1)//2",),
    "s = Shape(z) y = ConstantOfShape(s)": ("N", "M", 4),
    "t = Transpose<perm = [0, 2, 1]>(x) y = MaxPool<kernel_shape = [3], strides = [2], pads = [1, 1]>(t)": (
        "N",
        4,
        "(L + 1)//2",
    ),
    "y = NonZero(x)": (3, None),
    "y = local.Join<axis = 0>(x, x)": ("2*N", "L", 4),
    f"y = If(c) <{BRANCHES}>": ("N", None, 4),
    f"k = Constant<value = bool {{1}}>() y = If(k) <{BRANCHES}>": ("N", "2*L", 4),
    """n = Size(x) y = Loop(n, , x) <body = b (int64 i, bool g, float[] v) => (bool h, float[] w) {
       h = Identity(g) w = Concat<axis = 1>(v, z) }>""": ("N", None, 4),
    """n = Size(x) y = Loop(n, "") <body = b (int64 i, bool g) => (bool h, float[] w) {
       h = Identity(g) w = Relu(z) }>""": ("4*L*N", "N", "M", 4),
    """y = Scan(x) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [-1],
       body = b (float[] v) => (float[] w) { w = Relu(v) }>""": ("N", 4, "L"),
}


@pytest.mark.parametrize(("body", "shape"), CASES.items(), ids=range(len(CASES)))
def test_expressions(body, shape):
    text = f"g (float[N,L,4] x, float[N,M,4] z, bool c) => (bool o) {{ {body} o = Not(c) }} {LOCAL}"
    model = editing.model(text, imports=', "local": 1')
    assert editing.codes(model, "error") == []
    assert model.value("y").shape == shape
    inputs = {"x": np.ones((3, 5, 4), np.float32), "z": np.ones((3, 2, 4), np.float32), "c": np.array(False)}
    assert real_shapes.contradictions(model, inputs, real_shapes.run_all(model, inputs)) == []


def test_a_function_body_shows_what_its_calls_have_in_common():
    calls = "a = local.Join<axis = 0>(x, x) y = local.Join<axis = 0>(z, z)"
    model = editing.model(
        f"g (float[2,4] x, float[3,4] z) => (float[6,4] y) {{ {calls} }} {LOCAL}", imports=', "local": 1'
    )
    assert model.functions[0].value("c").shape == (None, 4)
    model.remove_node(model.nodes[0])
    assert model.functions[0].value("c").shape == (6, 4)


def single(op_type, operands, opset=19, domain="", outputs=1, **attributes):
    """One node. An operand is a shape to feed, in which a name's size is its length, a constant, or None."""
    graph, inputs, names = helper.make_graph([], "g", [], []), {}, []
    for position, operand in enumerate(operands):
        names.append("" if operand is None else f"in{position}")
        if isinstance(operand, tuple):
            graph.input.append(helper.make_tensor_value_info(names[-1], onnx.TensorProto.FLOAT, operand))
            inputs[names[-1]] = np.ones([len(dim) if isinstance(dim, str) else dim for dim in operand], np.float32)
        elif operand is not None:
            graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(operand), names[-1]))
    made = [f"out{k}" for k in range(outputs)]
    graph.node.append(helper.make_node(op_type, names, made, domain=domain, **attributes))
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return onnxlens.load(helper.make_model(graph, opset_imports=imports, ir_version=9)), inputs


def agrees(model, inputs):
    try:
        real = real_shapes.run_all(model, inputs)
    except Exception:  # ONNX Runtime's errors share no narrower base
        assume(False)
    assert set(editing.codes(model, "error")) == {"no-outputs"}
    assert real_shapes.contradictions(model, inputs, real) == []


sizes = st.integers(1, 12).flatmap(lambda size: st.sampled_from([size, "n" * size]))
bounds = st.integers(-14, 14) | st.sampled_from([2**63 - 1, -(2**63), -(2**63) + 1, 2**31 - 1])
small, pads = st.integers(1, 3), st.lists(st.integers(0, 2), min_size=2, max_size=2)
paddings = st.sampled_from(["VALID", "SAME_UPPER", "SAME_LOWER"]).map(lambda mode: {"auto_pad": mode}) | pads.map(
    lambda each: {"pads": each}
)


@settings(max_examples=300)
@given(sizes, bounds, bounds, st.sampled_from([1, 2, 3, -1, -2]))
def test_slice(size, start, end, step):
    agrees(*single("Slice", [(size,), [start], [end], [0], [step]]))


@given(st.sampled_from(["Conv", "ConvTranspose"]), sizes, small, small, small, paddings)
def test_convolution(op_type, size, kernel, stride, dilation, padding):
    weights = np.ones((2, 2, kernel), np.float32)
    agrees(*single(op_type, [("b", 2, size), weights], strides=[stride], dilations=[dilation], **padding))


@settings(max_examples=200)
@given(
    st.sampled_from(["MaxPool", "AveragePool"]),
    st.sampled_from([12, 22]),
    sizes,
    small,
    small,
    st.integers(0, 1),
    paddings,
)
def test_pooling(op_type, opset, size, kernel, stride, ceil, padding):
    assume(isinstance(size, int) or len(size) >= kernel)  # an expression takes it that the window fits
    agrees(
        *single(op_type, [("b", 2, size)], opset, kernel_shape=[kernel], strides=[stride], ceil_mode=ceil, **padding)
    )


@given(sizes, st.sampled_from([0.5, 0.25, 0.6, 1 / 3, 1.5, 2, 300]))
def test_resize(size, scale):
    agrees(*single("Resize", [(1, size), None, np.array([1, scale], np.float32)]))


@given(sizes, small)
def test_split(size, parts):
    agrees(*single("Split", [(size, 2)], outputs=parts, num_outputs=parts))


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


HIDDEN, CACHE, SCALE, ZERO = ("bb", "sss", 32), ("bb", 2, "ppppp", 16), np.float32(0.1), np.uint8(1)
RUNTIME = [
    ("Attention", [HIDDEN, ones(32, 96), ones(96), None, (2, *CACHE)], {"num_heads": 2, "outputs": 2}),
    ("MultiHeadAttention", [HIDDEN] * 3 + [None] * 3 + [CACHE] * 2, {"num_heads": 2, "outputs": 3}),
    (
        "GroupQueryAttention",
        [("b", "sss", 64), ("b", "sss", 32), ("b", "sss", 32), *[("b", *CACHE[1:])] * 2, np.int32([7]), np.int32(8)],
        {"num_heads": 4, "kv_num_heads": 2, "outputs": 3},
    ),
    ("SkipLayerNormalization", [HIDDEN, HIDDEN, ones(32)], {}),
    ("SkipSimplifiedLayerNormalization", [HIDDEN, HIDDEN, ones(32)], {}),
    (
        "EmbedLayerNormalization",
        [ones(2, 3, dtype=np.int32), None, ones(9, 8), ones(9, 8), None, ones(8), ones(8)],
        {"outputs": 2},
    ),
    ("FastGelu", [HIDDEN], {}),
    ("BiasGelu", [HIDDEN, ones(32)], {}),
    ("RotaryEmbedding", [HIDDEN, [0], ones(9, 8), ones(9, 8)], {}),
    ("FusedMatMul", [HIDDEN, ("bb", "kkkk", 32)], {"transB": 1}),
    ("FusedMatMul", [("sss", "bb", 32), ("bb", 32, 5)], {"transBatchA": 1}),
    ("FusedGemm", [("sss", 4), ones(5, 4)], {"transB": 1, "activation": "Relu"}),
    ("FusedConv", [("b", 2, "sssss", 7), ones(3, 2, 3, 3)], {"strides": [2, 2], "activation": "Relu"}),
    ("MatMulNBits", [HIDDEN, ones(6, 1, 16, dtype=np.uint8), ones(6)], {"K": 32, "N": 6, "bits": 4, "block_size": 32}),
    ("DynamicQuantizeMatMul", [HIDDEN, ones(32, 6, dtype=np.uint8), SCALE], {}),
    ("MatMulIntegerToFloat", [ones(3, 4, dtype=np.uint8), ones(4, 6, dtype=np.uint8), SCALE, SCALE], {}),
    ("QuantizeLinear", [HIDDEN, SCALE, ZERO], {}),
    ("DequantizeLinear", [ones(3, 4, dtype=np.uint8), SCALE, ZERO], {}),
    ("QLinearAdd", [ones(3, 1, dtype=np.uint8), SCALE, ZERO, ones(4, dtype=np.uint8), SCALE, ZERO, SCALE, ZERO], {}),
    ("QLinearConcat", [SCALE, ZERO] + [ones(3, 4, dtype=np.uint8), SCALE, ZERO] * 2, {"axis": 1}),
    ("QLinearGlobalAveragePool", [ones(1, 2, 4, 4, dtype=np.uint8), SCALE, ZERO, SCALE, ZERO], {}),
    ("QLinearAveragePool", [ones(1, 2, 4, 4, dtype=np.uint8), SCALE, ZERO, SCALE, ZERO], {"kernel_shape": [2, 2]}),
    ("QGemm", [ones(3, 4, dtype=np.uint8), SCALE, ZERO, ones(4, 5, dtype=np.uint8), SCALE, ZERO], {}),
    (
        "QGemm",
        [ones(3, 4, dtype=np.uint8), SCALE, ZERO, ones(4, 5, dtype=np.uint8), SCALE, ZERO, None, SCALE, ZERO],
        {},
    ),
    ("GatherBlockQuantized", [ones(5, 16, dtype=np.uint8), [[1, 2]], ones(5, 2)], {"block_size": 16}),
]


@pytest.mark.parametrize(("op_type", "operands", "attributes"), RUNTIME, ids=[case[0] for case in RUNTIME])
def test_runtime_operators(op_type, operands, attributes):
    model, inputs = single(op_type, operands, domain="com.microsoft", **attributes)
    assert set(editing.codes(model, "error")) == {"no-outputs"}
    assert real_shapes.coverage(model) == (1, 1)
    assert real_shapes.contradictions(model, inputs, real_shapes.run_all(model, inputs)) == []
