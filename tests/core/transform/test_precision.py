import ml_dtypes
import numpy as np
import pytest

import onnxlens
from support import editing
from support.transforming import full_check, model, on_runtime, operators, refused, transformed

LAYERS = """(float[n,64] x) => (float[n,64] y) {
    [first] a = MatMul(x, w) [soft] s = Softmax(a) [second] y = Gemm<transB=1>(s, v, b) }"""
RANDOM = np.random.default_rng(0)
WEIGHTS = {name: (RANDOM.standard_normal((64, 64)) / 8).astype(np.float32) for name in "wv"} | {"b": (64,)}
LOCAL = ', "local": 1'


def to(precision, **options):
    return lambda each: onnxlens.convert_precision(each, precision, **options)


def types(each):
    return {name: each.value(name).dtype.name for node in each.nodes for name in node.outputs}


def test_fp16_keeps_the_interface_and_reports_size_and_error():
    half = model(LAYERS, WEIGHTS, opset=11, ir=6)
    report = transformed(half, to("fp16"), tolerance=2e-3)
    assert operators(half) == ["Cast", "MatMul", "Softmax", "Gemm", "Cast"]
    assert {each.dtype.name for each in half.initializers.values()} == {"float16"}
    assert (half.opsets[""], half.ir_version) == (11, 6)
    assert report.bytes_after == pytest.approx(len(half.to_bytes()), rel=0.02)
    assert report.bytes_after < 0.52 * report.bytes_before and 0 < report.max_abs_error < 0.01
    assert not onnxlens.convert_precision(half, "fp16").changed


def test_the_interface_can_follow_and_all_comes_back():
    half = model(LAYERS, WEIGHTS)
    editing.check_edit(half, to("fp16", keep_interface=False))
    full_check(half)
    assert (half.inputs[0].dtype, half.outputs[0].dtype, len(half.nodes)) == (np.float16, np.float16, 3)
    for options in ({"keep_interface": False}, {"keep": ["soft"]}):
        back = model(LAYERS, WEIGHTS)
        onnxlens.convert_precision(back, "fp16", **options)
        onnxlens.convert_precision(back, "fp32")
        full_check(back)
        assert types(back) == dict.fromkeys("asy", "float32")


@pytest.mark.parametrize("keep", ["soft", "Softmax"])
def test_chosen_nodes_stay(keep):
    half = model(LAYERS, WEIGHTS)
    transformed(half, to("fp16", keep=[keep]), tolerance=2e-3)
    assert (types(half)["a"], types(half)["s"]) == ("float16", "float32")
    with pytest.raises(onnxlens.Error, match="No node is named 'sotf'"):
        onnxlens.convert_precision(half, "fp16", keep=["sotf"])


def test_nodes_that_overflow_go_back_to_fp32_one_by_one():
    half = model(
        "(float[2] x) => (float[2] y) { [a] p = Abs(x) [square] q = Mul(p, p) [root] r = Sqrt(q) [z] y = Neg(r) }"
    )
    inputs = {"x": np.array([300, 2], np.float32)}
    assert onnxlens.convert_precision(half, "fp16", verify=inputs).max_abs_error == np.inf
    for name in ("square", "root"):
        editing.check_edit(half, to("fp32", nodes=[name]))
    full_check(half)
    assert onnxlens.run(half, inputs)["y"].tolist() == [-300, -2]
    assert operators(half) == ["Cast", "Abs", "Cast", "Mul", "Sqrt", "Cast", "Neg", "Cast"]


def test_a_mask_constant_is_clamped_and_an_epsilon_survives():
    masked = model(
        """(float[2] x) => (float[2] y, float[2] z) <float eps = {1e-12}, int64[1] n = {2}> {
        least = Constant<value_float=-3.4e38>() y = Mul(x, least)
        fill = ConstantOfShape<value=float[1] {1e30}>(n) e = Add(x, eps) d = Div(x, e) z = Mul(d, fill) }"""
    )
    report = onnxlens.convert_precision(masked, "fp16")
    full_check(masked)
    assert report.changes["Constants clamped"] == 2 and "'least'" in str(report) and "'eps'" in str(report)
    outputs = onnxlens.run(masked, {"x": np.array([0, 1], np.float32)})
    assert (outputs["y"].tolist(), outputs["z"].tolist()) == ([0, -65504], [0, 65504])


AWKWARD = {
    "scales that must be float32": """(float[1,1,2,2] x) => (float[1,1,4,4] y) <float[4] s = {1, 1, 2, 2}> {
        y = Resize(x, "", s) }""",
    "arithmetic on sizes": """(float[n] x) => (int64[1] y) <float k = {1001}> {
        s = Shape(x) f = Cast<to=1>(s) m = Mul(f, k) a = Mul(m, k) y = Cast<to=7>(a) r = Relu(x) }""",
    "a constant that both sides read": """(float[3] x) => (float[3] y) <float z = {0}, float n = {3}, float one = {1}> {
        r = Range(z, n, one) a = Add(x, n) y = Mul(a, r) }""",
    "an output that is read on": "(float[3] x) => (float[3] y, float[3] z) { y = Relu(x) z = Exp(y) }",
    "an input as an output": "(float[3] x) => (float[3] x, float[3] y) { y = Exp(x) }",
    "random numbers": """(float[3] x) => (float[3] y) {
        r = RandomUniform<shape=[3], low=1.0, high=1.0001>() y = Mul(x, r) }""",
    "sequences": """(float[3] x) => (float[6] y) {
        a = Relu(x) s = SequenceConstruct(a, x) c = ConcatFromSequence<axis=0>(s) y = Exp(c) }""",
    "a loop that reads outer values": """(float[3] x) => (float[3] y, float[2,3] all) <int64 n = {2}, bool go = {1}> {
        y, all = Loop(n, go, x) <body = b (int64 i, bool c, float[3] s) => (bool d, float[3] t, float[3] e)
            <float k = {0.5}> { d = Identity(c) m = Mul(s, k) t = Add(m, x) e = Identity(t) }> }""",
    "a function": """(float[3] x) => (float[3] y) { a = local.F(x) y = local.F(a) }
        <domain: "local", opset_import: ["": 18]> F (p) => (r) { k = Constant<value_float=0.5>() r = Mul(p, k) }""",
    "a function for two types": """(float[3] x, int64[3] i) => (float[3] y, int64[3] j) {
        y = local.F(x) j = local.F(i) }
        <domain: "local", opset_import: ["": 18]> F (p) => (r) { r = Add(p, p) }""",
    "sums of integers": """(float[1,64] x) => (float[1,1] y) <float unit = {1e-6}, int64[2] n = {64, 1}> {
        w = ConstantOfShape<value=uint8[1] {200}>(n) q, s, z = DynamicQuantizeLinear(x) i = MatMulInteger(q, w)
        f = Cast<to=1>(i) both = Mul(s, unit) m = Mul(f, both) y = Abs(m) }""",
}


@pytest.mark.parametrize("graph", AWKWARD.values(), ids=AWKWARD)
def test_awkward_graphs_stay_valid_there_and_back(graph):
    half = model(graph, imports=LOCAL)
    inputs = onnxlens.sample_inputs(half)
    assert transformed(half, to("fp16"), inputs, 5e-3).max_abs_error < np.inf
    transformed(half, to("fp32"), inputs, 5e-3)


def test_bits_are_read_from_the_type_that_they_were():
    bits = model("(float[2] x) => (int32[2] y) { a = Abs(x) y = BitCast<to=6>(a) }", opset=26, ir=13)
    transformed(bits, to("fp16"), {"x": np.array([-1.5, 2], np.float32)}, engine=onnxlens.run)


def test_an_unknown_operator_keeps_its_types():
    custom = model("(float[2] x) => (float[2] y) { a = Relu(x) b = my.Op(a) y = Neg(b) }", imports=', "my": 1')
    report = onnxlens.convert_precision(custom, "fp16")
    assert operators(custom) == ["Cast", "Relu", "Cast", "Op", "Neg"]
    assert "Op (1)" in str(report) and report.max_abs_error is None


def test_a_classical_model_gains_the_import_that_casts_need():
    proto = editing.proto(
        "g (float[2] x) => (float[2] y) { y = ai.onnx.ml.Scaler<scale=[2.0], offset=[0.0]>(x) }",
        imports=', "ai.onnx.ml": 1',
    )
    del proto.opset_import[0]
    classical = onnxlens.load(proto)
    onnxlens.convert_precision(classical, "fp16", keep_interface=False)
    assert on_runtime(classical, {"x": np.ones(2, np.float16)})["y"].tolist() == [2, 2]


@pytest.mark.parametrize(("body", "opset"), [("y = MatMul(x, w)", 13), ("y = Conv(x, w)", 22)])
def test_bf16_raises_the_opset_as_far_as_its_operators_need(body, opset):
    brain = model(f"(float[1,4,4] x) => (float[1,a,b] y) {{ {body} }}", {"w": (1, 4, 2)}, opset=11, ir=6)
    transformed(brain, to("bf16"), tolerance=2e-2, engine=onnxlens.run)
    assert (brain.opsets[""], brain.initializers["w"].dtype) == (opset, ml_dtypes.bfloat16)


@pytest.mark.parametrize(
    ("precision", "opset", "ir", "share", "error"), [("int8", 13, 7, 0.3, 0.01), ("int4", 21, 10, 0.2, 0.1)]
)
def test_weights_become_integers_and_floats_again(precision, opset, ir, share, error):
    small = model(LAYERS, WEIGHTS, opset=11, ir=6)
    report = transformed(small, to(precision), tolerance=error)
    assert operators(small) == ["DequantizeLinear", "MatMul", "Softmax", "DequantizeLinear", "Gemm"]
    assert (small.opsets[""], small.ir_version, small.initializers["w_quantized"].dtype.name) == (opset, ir, precision)
    assert report.bytes_after < share * report.bytes_before and report.max_abs_error > 0
    transformed(small, to("fp32"), tolerance=1e-5)
    assert operators(small) == ["MatMul", "Softmax", "Gemm"]
    steps = np.abs(small.initializers["w"] - WEIGHTS["w"]) / np.abs(WEIGHTS["w"]).max(0)
    assert steps.max() <= (0.5001 / 127 if precision == "int8" else 0.5001 / 7)


@pytest.mark.parametrize("precision", ["int8", "int4"])
def test_each_kind_of_layer_is_quantised_along_its_outputs(precision):
    sizes = np.logspace(-3, 3, 40, dtype=np.float32)  # one scale for all would lose the small channels
    rows = RANDOM.uniform(0.5, 1, (40, 40)).astype(np.float32) * sizes[:, None]
    layers = model(
        """(float[1,40] x, float[1,40,1] z, int64[3] i)
        => (float[1,40] a, float[1,40] b, float[1,40,1] c, float[3,40] d) {
        a = MatMul(x, columns) t = Transpose(turned) b = MatMul(x, t) c = Conv(z, kernels) d = Gather(table, i) }""",
        {"columns": rows.T.copy(), "turned": rows, "kernels": rows[..., None], "table": rows},
    )
    inputs = {"x": np.ones((1, 40), np.float32), "z": np.ones((1, 40, 1), np.float32), "i": np.array([0, 20, 39])}
    expected = on_runtime(layers, inputs)
    assert onnxlens.convert_precision(layers, precision).changes["Weights quantised"] == 4
    for name, value in on_runtime(layers, inputs).items():
        np.testing.assert_allclose(value, expected[name], rtol=0.01 if precision == "int8" else 0.15)


def test_nothing_to_quantise_changes_nothing():
    bare = model("(float[2] x) => (float[2] y) { y = Relu(x) }", opset=11)
    assert not onnxlens.convert_precision(bare, "int4").changed
    kept = model(LAYERS, WEIGHTS)
    assert onnxlens.convert_precision(kept, "int8", keep=["first"]).changes["Weights quantised"] == 1
    assert "one of fp32" in str(refused(bare, to("fp8")))


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_weight_that_can_no_longer_be_fed_is_named(precision):
    fed = model("(float[1,64] x, float[64,64] w) => (float[1,64] y) { y = MatMul(x, w) }", {"w": WEIGHTS["w"]})
    assert "can no longer be fed as before: 'w'." in str(onnxlens.convert_precision(fed, precision))


def test_a_tree_ensemble_keeps_the_type_of_its_attributes():
    graph = """(float[1,1] x) => (float[1,1] y) { a = Relu(x) y = ai.onnx.ml.TreeEnsemble<n_targets=1, tree_roots=[0],
        nodes_modes=uint8[1] {0}, nodes_featureids=[0], nodes_splits=float[1] {0.5}, nodes_truenodeids=[0],
        nodes_trueleafs=[1], nodes_falsenodeids=[1], nodes_falseleafs=[1], leaf_targetids=[0, 0],
        leaf_weights=float[2] {1, 2}>(a) }"""
    trees = model(graph, imports=', "ai.onnx.ml": 5', ir=10)
    transformed(trees, to("fp16"))
    assert operators(trees) == ["Cast", "Relu", "Cast", "TreeEnsemble"]


def test_a_block_is_kept_by_its_path():
    nodes = '["/a/1/Neg"] p = Neg(x) ["/a/10/Neg"] q = Neg(p) y = Neg(q)'
    model = editing.model(f"g (float[2] x) => (float[2] y) {{ {nodes} }}")
    onnxlens.convert_precision(model, "fp16", keep="/a/1")
    assert [model.value(name).dtype for name in "pq"] == [np.float32, np.float16]
