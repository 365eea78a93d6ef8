import numpy as np
import pytest

import onnxlens
from support import editing
from support.transforming import model, on_runtime, operators, refused, transformed

LOCAL = ', "local": 1'
NORM = dict.fromkeys("sbmv", (4,))
LAYER_NORM = """(float[n,3,8] x) => (float[n,3,8] y) <float two = {2}, float eps = {1e-5}> {
    m = ReduceMean<axes=[%d]>(x) d = Sub(x, m) p = Pow(d, two) v = ReduceMean<axes=[%d]>(p) e = Add(v, eps)
    r = Sqrt(e) again = Sub(x, m) q = Div(again, r) t = Mul(q, s) y = Add(b, t) }"""
GELU = """(float[n,8] x) => (float[n,8] y) <float root = {%s}, float one = {1}, float half = {0.5}> {
    d = Div(x, root) e = Erf(d) a = Add(e, one) m = Mul(x, a) y = Mul(m, half) }"""

# A graph, its weights, its header, and the operators that must be left.
CASES = {
    "a chain on weights": (
        """(float[n,4] x) => (float[1,n,4] y) <int64[1] a = {0}, int64[1] b = {2}, int64[1] c = {4}> {
        top = Slice(w, a, b) low = Slice(w, b, c) both = Concat<axis=0>(low, top) u = Unsqueeze(both, a)
        y = MatMul(x, u) }""",
        {"w": (4, 4)},
        {},
        "MatMul",
    ),
    "a target from shapes": (
        """(float[n,s,6] x) => (float[n,s,2,3] y) <int64[2] first = {0, 1}, int64[2] rest = {2, 3}> {
        all = Shape(x) lead = Gather(all, first) to = Concat<axis=0>(lead, rest) y = Reshape(x, to) }""",
        {},
        {},
        "Reshape",
    ),
    "one size taken from two tensors": (
        """(float[n,3] x) => (int64[1] y) { r = Relu(x) a = Shape<end=1>(x) b = Shape<end=1>(r) y = Add(a, b) }""",
        {},
        {},
        "Shape Add",
    ),
    "repeats, in either order": (
        "(float[3] x, float[3] z) => (float[3] y) { a = Add(x, z) b = Add(z, x) y = Mul(a, b) }",
        {},
        {},
        "Add Mul",
    ),
    "dead nodes": ("(float[3] x) => (float[3] y) { a = Add(x, w) b = Exp(a) y = Relu(x) }", {"w": (3,)}, {}, "Relu"),
    "no-ops": (
        """(float[n,4] x) => (float[n,4] y) <int64[4] none = {0,0,0,0}, int64[2] ones = {1,1}, float one = {1},
        int64[1] zero = {0}, int64[1] end = {9223372036854775807}, int64[1] axis = {1}, bool yes = {1}> {
        r = Relu(x) a = Identity(r) b = Dropout(a) c = Cast<to=1>(b) d = Pad(c, none) e = Expand(d, ones)
        f = Mul(one, e) g = Slice(f, zero, end, axis) h = Concat<axis=0>(g) i = Transpose<perm=[0,1]>(h)
        j = Where(yes, i, x) k = Neg(j) y = Neg(k) }""",
        {},
        {},
        "Relu",
    ),
    "an input that is an output too": ("(float[3] x) => (float[3] y) { y = Dropout(x) }", {}, {}, "Identity"),
    "two outputs that are the same": (
        "(float[3] x) => (float[3] y, float[3] z) { y = Relu(x) z = Relu(x) }",
        {},
        {},
        "Relu Identity",
    ),
    "a constant output": (
        "(float[3] x) => (float[3] y, float[3] z) { y = Relu(x) z = Neg(w) }",
        {"w": (3,)},
        {},
        "Constant Relu",
    ),
    "a constant If, whose names clash": (
        """(float[3] x) => (float[3] y) <bool no = {0}> {
        a = If(no) <then_branch = p () => (float[3] u) { u = Exp(x) },
                    else_branch = q () => (float[3] u) <float k = {3}> { t = Mul(x, k) u = Sin(t) }>
        t = Cos(a) y = Abs(t) }""",
        {},
        {},
        "Mul Sin Cos Abs",
    ),
    "Conv with BatchNormalization": (
        """(float[1,4,5,5] x) => (float[1,4,3,3] y) {
        c = Conv<group=2>(x, w) y = BatchNormalization<epsilon=0.1>(c, s, b, m, v) }""",
        {"w": (4, 2, 3, 3), **NORM},
        {},
        "Conv",
    ),
    "ConvTranspose with BatchNormalization": (
        """(float[1,6,2,2] x) => (float[1,4,4,4] y) {
        c = ConvTranspose<group=2>(x, w, bias) y = BatchNormalization(c, s, b, m, v) }""",
        {"w": (6, 2, 3, 3), "bias": (4,), **NORM},
        {},
        "ConvTranspose",
    ),
    "Pad, Conv, Mul and Add": (
        """(float[1,2,5] x) => (float[1,4,8] y) <int64[6] pads = {0,0,1,0,0,2}> {
        p = Pad(x, pads) c = Conv<pads=[1,1]>(p, w) m = Mul(c, s) y = Add(b, m) }""",
        {"w": (4, 2, 3), "s": (4, 1), "b": (1, 4, 1)},
        {},
        "Conv",
    ),
    "MatMul with Add": (
        "(float[n,3] x) => (float[n,4] y) { m = MatMul(x, w) y = Add(b, m) }",
        {"w": (3, 4), "b": (4,)},
        {},
        "Gemm",
    ),
    "Transposes": (
        "(float[2,3,4] x) => (float[3,2,4] y) { a = Transpose<perm=[1,2,0]>(x) y = Transpose<perm=[0,2,1]>(a) }",
        {},
        {},
        "Transpose",
    ),
    "Reshapes, where a 0 copies from the first": (
        """(float[2,12] x) => (float[6,2,2] y) <int64[2] p = {6, 4}, int64[3] q = {0, 2, -1}> {
        a = Reshape(x, p) y = Reshape(a, q) }""",
        {},
        {},
        "Reshape",
    ),
    "a Cast there and back": (
        "(float[3] x) => (float[3] y) { a = Cast<to=11>(x) b = Cast<to=1>(a) y = Exp(b) }",
        {},
        {},
        "Exp",
    ),
    "LayerNormalization": (LAYER_NORM % (-1, -1), {"s": (8,), "b": (8,)}, {"opset": 17}, "LayerNormalization"),
    "Gelu": (GELU % "1.4142135", {}, {"opset": 20}, "Gelu"),
}

# What looks as if it could be simplified, and must not be.
UNTOUCHED = {
    "random numbers": (
        "() => (float[3] y) { a = RandomNormal<shape=[3]>() b = RandomNormal<shape=[3]>() y = Sub(a, b) }",
        {},
        {},
    ),
    "a quantised weight": (
        """(float[3] x) => (float[3] y) <float s = {0.1}> {
        q = QuantizeLinear(w, s) d = DequantizeLinear(q, s) y = Add(x, d) }""",
        {"w": (3,)},
        {},
    ),
    "a constant that would grow": (
        "(float[1] x) => (float[999,999] y) <int64[2] s = {999, 999}> { c = ConstantOfShape(s) y = Mul(x, c) }",
        {},
        {},
    ),
    "a large weight in two layouts": (
        "(float[1,300] x) => (float[1,300] y) { a = MatMul(x, w) t = Transpose(w) y = MatMul(a, t) }",
        {"w": (300, 300)},
        {},
    ),
    "an input's default": (
        """(float[6] x, int64[2] to) => (int64[2] y) <int64[2] to = {2, 3}> { r = Reshape(x, to) y = Shape(r) }""",
        {},
        {},
    ),
    "one name for two sizes": (
        "(float[n,n] x) => (int64[1] y) { a = Shape<end=1>(x) b = Shape<start=1>(x) y = Sub(a, b) }",
        {},
        {},
    ),
    "a zero that broadcasts": ("(float[1] x) => (float[2] y) <float[2] z = {0, 0}> { y = Add(x, z) }", {}, {}),
    "one over x": ("(float[2] x) => (float[2] y) <float one = {1}> { y = Div(one, x) }", {}, {}),
    "a reversing Slice": (
        """(float[3] x) => (float[3] y) <int64[1] m = {-1}, int64[1] e = {-9}, int64[1] a = {0}> {
        y = Slice(x, m, e, a, m) }""",
        {},
        {},
    ),
    "a Cast that rounds": ("(float[3] x) => (float[3] y) { a = Cast<to=10>(x) y = Cast<to=1>(a) }", {}, {}),
    "Dropout in training": (
        "(float[3] x) => (float[3] y) <float r = {0.5}, bool on = {1}> { y = Dropout(x, r, on) }",
        {},
        {},
    ),
    "a Conv that is read twice": (
        """(float[1,4,5] x) => (float[1,4,3] y, float[1,4,3] c) {
        c = Conv(x, w) y = BatchNormalization(c, s, b, m, v) }""",
        {"w": (4, 4, 3), **NORM},
        {},
    ),
    "an Add along the width": (
        "(float[1,4,6] x) => (float[1,4,4] y) { c = Conv(x, w) y = Add(c, b) }",
        {"w": (4, 4, 3), "b": (4,)},
        {},
    ),
    "a bias that Gemm cannot broadcast": (
        "(float[1,3] x) => (float[5,4] y) { m = MatMul(x, w) y = Add(m, b) }",
        {"w": (3, 4), "b": (5, 4)},
        {},
    ),
    "Gelu before its opset": (GELU % "1.4142135", {}, {"opset": 19}),
    "nearly Gelu": (GELU % "1.41", {}, {"opset": 20}),
}


@pytest.mark.parametrize(("graph", "weights", "header", "left"), CASES.values(), ids=CASES)
def test_simplifies_to_a_fixed_point(graph, weights, header, left):
    simple = model(graph, weights, **header)
    interface = simple.to_proto().graph
    report = transformed(simple, onnxlens.simplify)
    assert operators(simple) == left.split()
    assert report.changes and report.nodes_after == len(simple.nodes)
    assert (simple.to_proto().graph.input, simple.to_proto().graph.output) == (interface.input, interface.output)
    assert not onnxlens.simplify(simple).changed


@pytest.mark.parametrize(("graph", "weights", "header"), UNTOUCHED.values(), ids=UNTOUCHED)
def test_leaves_alone(graph, weights, header):
    same = model(graph, weights, **header)
    assert editing.codes(same, "error") == []
    assert not onnxlens.simplify(same).changed
    assert not same.undo()


def test_the_tanh_form_of_gelu_is_fused_on_request():
    gelu = model(
        """(float[n,8] x) => (float[n,8] y) <float k = {0.044715}, float c = {0.7978846}, float three = {3},
        float one = {1}, float half = {0.5}> { p = Pow(x, three) q = Mul(k, p) s = Add(x, q) u = Mul(s, c) t = Tanh(u)
        a = Add(one, t) h = Mul(half, x) y = Mul(h, a) }""",
        opset=20,
    )
    assert not onnxlens.simplify(gelu).changed
    transformed(gelu, lambda each: onnxlens.simplify(each, add=["tanh_gelu"]))
    assert (operators(gelu), gelu.nodes[0].attributes["approximate"]) == (["Gelu"], "tanh")


def test_a_normalisation_over_an_inner_axis_is_no_layer_norm():
    other = model(LAYER_NORM % (1, 1), {"s": (8,), "b": (8,)}, opset=17)
    transformed(other, onnxlens.simplify)
    assert "LayerNormalization" not in operators(other)


def test_a_folded_weight_goes_unless_a_subgraph_reads_it():
    graph = """(float[2,2] x, bool c) => (float[2,2] y) { t = Transpose(w) m = MatMul(x, t)
        y = If(c) <then_branch = p () => (float[2,2] u) { u = Add(m, %s) },
                   else_branch = q () => (float[2,2] v) { v = Neg(m) }> }"""
    for operand, kept in (("x", {"t"}), ("w", {"t", "w"})):
        folded = model(graph % operand, {"w": (2, 2)})
        transformed(folded, onnxlens.simplify)
        assert set(folded.initializers) == kept


def test_large_weights_fold_when_they_only_move_and_growth_can_be_allowed():
    chain = model(
        """(float[1,400] x) => (float[1,400] y) <int64[1] a = {0}, int64[1] b = {100}, int64[1] c = {400}> {
        top = Slice(w, a, b) low = Slice(w, b, c) both = Concat<axis=0>(low, top) y = MatMul(x, both) }""",
        {"w": (400, 400)},
    )
    transformed(chain, lambda each: onnxlens.simplify(each, max_growth=0))
    assert operators(chain) == ["MatMul"]
    growing = model(UNTOUCHED["a constant that would grow"][0])
    assert "would add over" in str(onnxlens.simplify(growing))
    onnxlens.simplify(growing, max_growth=4_000_000)
    assert operators(growing) == ["Mul"]


def test_duplicate_weights_are_told_apart_by_their_last_byte():
    weight = np.ones(5000, np.float32)
    nearly = np.append(weight[:-1], np.float32(2))
    twice = model(
        "(float[5000] x) => (float[5000] y) { y = Sum(x, a, b, c, d) }",
        {"a": weight, "b": nearly, "c": weight, "d": weight.reshape(-1) * -1},
    )
    transformed(twice, onnxlens.simplify)
    assert list(twice.initializers) == ["a", "b", "d"]


def test_an_empty_cache_still_reshapes():
    cache = model(
        """(float[b,past,4] x) => (float[b,past,2,2] y) <int64[2] rest = {2, 2}> {
        lead = Shape<end=2>(x) to = Concat<axis=0>(lead, rest) y = Reshape<allowzero=1>(x, to) }"""
    )
    transformed(cache, onnxlens.simplify, {"x": np.zeros((2, 0, 4), np.float32)})
    assert operators(cache) == ["Reshape"]


def test_loop_bodies_are_simplified_and_keep_their_loop():
    looping = model(
        """(float[3] x) => (float[3] y) <int64 n = {4}, bool go = {1}> {
        y = Loop(n, go, x) <body = b (int64 i, bool c, float[3] s) => (bool d, float[3] t) {
            d = Identity(c) k = Neg(w) a = Add(s, k) again = Add(s, k) t = Mul(a, again) }> }""",
        {"w": (3,)},
    )
    (loop,) = looping.nodes
    transformed(looping, onnxlens.simplify)
    assert looping.nodes == (loop,)
    assert operators(loop.subgraphs["body"])[-2:] == ["Add", "Mul"]
    assert "Neg" not in operators(loop.subgraphs["body"])


FUNCTIONS = """(float[2] x, int64[2] i) => (float[2] y, float[2] z) { y = local.Outer<slope=0.5>(x) z = local.Inner(i) }
    <domain: "local", opset_import: ["": 18, "local": 1]> Outer <slope> (p) => (r) {
        q = local.Inner(p) same = Identity(q) r = LeakyRelu<alpha: float = @slope>(same) }
    <domain: "local", opset_import: ["": 18]> Inner (p) => (r) {
        q = Cast<to=1>(p) a = Constant<value_float=2.0>() b = Neg(a) r = Mul(q, b) }
    <domain: "local", opset_import: ["": 18]> Unused (p) => (r) { r = Abs(p) }"""


def test_function_bodies_are_simplified_for_any_caller():
    calling = model(FUNCTIONS, imports=LOCAL)
    transformed(calling, onnxlens.simplify)
    assert [operators(each) for each in calling.functions] == [["Inner", "LeakyRelu"], ["Constant", "Cast", "Mul"]]


def test_functions_are_inlined_on_request():
    calling = model(FUNCTIONS, imports=LOCAL)
    transformed(calling, lambda each: onnxlens.simplify(each, add=["functions", "shapes"]))
    assert (operators(calling), calling.functions) == (["Mul", "LeakyRelu", "Cast", "Mul"], ())
    assert calling.nodes[1].attributes["alpha"] == 0.5
    assert len(calling.to_proto().graph.value_info) == 2


def test_passes_can_be_chosen():
    graph = "(float[3] x) => (float[3] y) { dead = Exp(x) k = Neg(w) a = Add(x, k) y = Identity(a) }"
    for options, left in (
        ({"passes": ["dead"]}, "Neg Add Identity"),
        ({"skip": ["dead", "noops"]}, "Exp Add Identity"),
    ):
        partly = model(graph, {"w": (3,)})
        transformed(partly, lambda each, options=options: onnxlens.simplify(each, **options))
        assert operators(partly) == left.split()
    assert "no pass 'fold'" in str(
        refused(model(graph, {"w": (3,)}), lambda each: onnxlens.simplify(each, add=["fold"]))
    )


def test_defaults_can_be_fixed():
    defaulted = model(UNTOUCHED["an input's default"][0])
    assert "'defaults'" in str(onnxlens.simplify(defaulted))
    transformed(defaulted, lambda each: onnxlens.simplify(each, add=["defaults"]))
    assert operators(defaulted) == ["Constant"]


def test_an_old_model_lists_its_new_initializers_as_inputs():
    old = model("(float[3] x, float[3] w) => (float[3] y) { k = Neg(w) y = Add(x, k) }", {"w": (3,)}, opset=8, ir=3)
    transformed(old, onnxlens.simplify)
    assert ([each.name for each in old.to_proto().graph.input], old.ir_version) == (["x", "k"], 3)


def test_nodes_are_sorted_and_a_cycle_is_refused():
    unsorted = model("(float[3] x) => (float[3] y) { y = Exp(a) a = Neg(x) }")
    expected = on_runtime(unsorted, {"x": np.ones(3, np.float32)})
    onnxlens.simplify(unsorted, passes=[])
    assert (operators(unsorted), unsorted.problems) == (["Neg", "Exp"], [])
    np.testing.assert_allclose(onnxlens.run(unsorted, {"x": np.ones(3, np.float32)})["y"], expected["y"], 1e-6)
    assert "cycle" in str(
        refused(model("(float[3] x) => (float[3] y) { y = Add(x, a) a = Neg(y) }"), onnxlens.simplify)
    )


def test_a_folded_output_is_valid_before_constant_took_integers():
    old = model("(float[2,3] x) => (int64[2] y) { y = Shape(x) }", opset=7)
    assert transformed(old, onnxlens.simplify).changed


@pytest.mark.parametrize("external", [False, True])
def test_folded_weights_are_stored_as_the_others_are(tmp_path, external):
    made = model("(float[1,64] x) => (float[1,64] y) { t = Transpose(w) y = MatMul(x, t) }", {"w": (64, 64)})
    made.save(tmp_path / "before.onnx", external_data=external)
    opened = onnxlens.load(tmp_path / "before.onnx")
    onnxlens.simplify(opened)
    opened.save(tmp_path / "after.onnx")
    assert ((tmp_path / "after.onnx").stat().st_size < 1000) == external
    assert (onnxlens.load(tmp_path / "after.onnx").initializers["t"] == made.initializers["w"].T).all()


@pytest.mark.parametrize(
    "edit",
    [
        onnxlens.simplify,
        lambda each: onnxlens.convert_precision(each, "fp16"),
        lambda each: each.remove_node(each.nodes[2], bypass=True),
    ],
)
def test_names_that_are_not_utf8_stay_connected(edit):
    graph = "(float[1,4] x) => (float[1,4] y) { tQ = Transpose(wQ) mQ = MatMul(x, tQ) iQ = Identity(mQ) y = Neg(iQ) }"
    data = model(graph, {"wQ": np.eye(4, dtype=np.float32)}).to_bytes().replace(b"Q", b"\xff")
    edited = onnxlens.load(data)
    edit(edited)
    assert on_runtime(edited, {"x": np.float32([[1, 2, 3, 4]])})["y"].tolist() == [[-1, -2, -3, -4]]
    assert (edited.undo(), edited.to_bytes()) == (True, data)
