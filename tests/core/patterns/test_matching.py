"""What a pattern finds, and what it does not."""

import numpy as np
import pytest

import onnxlens
from support import editing
from support.transforming import model

X = "(float[2,4] x) => (float[2,4] y)"


def found(subject, pattern):
    return [[node.op_type for node in group] for group in onnxlens.find_similar(subject, pattern)]


@pytest.mark.parametrize("written", ["Add(r, x)", "Add(x, r)"])
def test_operands_of_a_commutative_operator_match_in_either_order(written):
    assert found(model(f"{X} {{ r = Relu(x) y = {written} }}"), "a + Relu(a)") == [["Relu", "Add"]]


def test_other_operands_keep_their_order():
    subject = model(f"{X} {{ r = Relu(x) y = Sub(r, x) }}")
    assert found(subject, "a - Relu(a)") == []
    assert found(subject, "Relu(a) - a") == [["Relu", "Sub"]]


def test_a_name_that_is_written_twice_is_one_value():
    subject = model("(float[2] x, float[2] z) => (float[2] y) { s = Sigmoid(z) y = Mul(x, s) }")
    assert found(subject, "a * Sigmoid(a)") == []
    assert found(subject, "a * Sigmoid(b)") == found(subject, "_ * Sigmoid(_)") == [["Sigmoid", "Mul"]]


@pytest.mark.parametrize(
    "holder",
    [
        "<float c = {0.5}> {",
        "<float[1] c = {0.5}> {",
        "{ c = Constant<value = float {0.5}>()",
        "{ c = Constant<value_float = 0.5>()",
        "<float d = {0.5}> { c = Identity(d)",
        "<double d = {0.5}> { c = Cast<to = 1>(d)",
    ],
)
def test_a_number_matches_wherever_it_is_stored(holder):
    subject = model(f"{X} {holder} y = Mul(x, c) }}")
    assert found(subject, "x * 0.5") == found(subject, "x * const(w)") == [["Mul"]]
    assert found(subject, "x * 0.5001") == []


def test_an_inputs_default_is_no_constant():
    subject = model("(float[2] x, float c) => (float[2] y) <float c = {0.5}> { y = Mul(x, c) }")
    assert found(subject, "x * 0.5") == found(subject, "x * const(w)") == []


def test_one_element_that_adds_an_axis_is_not_the_number():
    assert found(model("(float[2] x) => (float[1,2] y) <float[1,1] c = {2}> { y = Mul(x, c) }"), "x * 2") == []


def test_a_number_matches_as_closely_as_its_type_holds_it():
    subject = model("(float16[2] x) => (float16[2] y) { y = Mul(x, c) }", {"c": np.array(1.702, np.float16)})
    assert found(subject, "x * 1.702") == [["Mul"]]
    assert found(subject, "x * 1.703") == []


def test_an_attribute_matches_its_default_and_either_way_of_counting_an_axis():
    subject = model(f"{X} {{ a = Softmax(x) b = Softmax<axis = 1>(a) y = Softmax<axis = 0>(b) }}")
    assert [len(found(subject, f"Softmax(x{more})")) for more in ("", ", axis=-1", ", axis=1", ", axis=0")] == [
        3,
        2,
        2,
        1,
    ]


@pytest.mark.parametrize("pattern", ["ReduceMean(x, axes=[1])", "ReduceMean(x, [1])", "ReduceMean(x, axes=[-1])"])
def test_what_moved_from_an_attribute_to_an_input_matches_at_both_opsets(pattern):
    head = "(float[2,4] x) => (float[2,1] y)"
    old = model(f"{head} {{ y = ReduceMean<axes = [1]>(x) }}", opset=13)
    new = model(f"{head} <int64[1] a = {{1}}> {{ y = ReduceMean(x, a) }}", opset=18)
    assert found(old, pattern) == found(new, pattern) == [["ReduceMean"]]
    assert found(old, "ReduceMean(x, axes=[0])") == found(new, "ReduceMean(x, axes=[0])") == []


def test_inputs_that_are_not_written_must_be_absent_unless_the_call_is_open():
    subject = model("(float[2,4] x) => (float[2,3] y) { y = Gemm(x, w, b) }", {"w": (4, 3), "b": (3,)})
    assert found(subject, "Gemm(x, w)") == []
    assert found(subject, "Gemm(x, ...)") == found(subject, "Gemm(x, w, b)") == [["Gemm"]]


def test_choices():
    subject = model(f"{X} {{ a = Relu(x) b = Tanh(a) y = Neg(b) }}")
    assert found(subject, "Relu(x) | Tanh(x)") == found(subject, "(Relu | Tanh)(x)") == [["Relu"], ["Tanh"]]


def test_several_outputs_and_several_results():
    subject = model(
        "(float[2,4] x) => (float[2,2] y, float[2,4] s, float[2,4] c) "
        "{ a, b = Split<axis = 1, num_outputs = 2>(x) y = Sub(a, b) s = Sin(x) c = Cos(x) }"
    )
    assert found(subject, "p, q = Split(x)\np - q") == [["Split", "Sub"]]
    assert found(subject, "p, q = Split(x)\nq - p") == []
    assert found(subject, "Sin(x), Cos(x)") == [["Sin", "Cos"]]


def test_subgraphs_and_function_bodies_are_searched():
    subject = editing.model(
        """g (float[2] x, bool c) => (float[2] y) <float h = {0.5}> {
            f = local.F(x)
            y = If(c) <then_branch = a () => (float[2] p) { p = Mul(f, h) },
                       else_branch = b () => (float[2] q) { q = Neg(f) }>
        }
        <domain: "local", opset_import: ["": 18]> F (u) => (v) { k = Constant<value_float = 0.5>() v = Mul(k, u) }""",
        imports=', "local": 1',
    )
    assert [group[0].outputs[0] for group in onnxlens.find_similar(subject, "x * 0.5")] == ["p", "v"]
    assert found(subject, "local.F(x)") == [["F"]]


def test_matches_do_not_overlap():
    subject = model(f"{X} {{ a = Relu(x) b = Relu(a) c = Relu(b) d = Relu(c) y = Relu(d) }}")
    groups = onnxlens.find_similar(subject, "Relu(Relu(x))")
    assert [[node.outputs[0] for node in group] for group in groups] == [["b", "c"], ["d", "y"]]


def test_nodes_find_their_like_with_other_weights_but_not_with_other_settings():
    subject = model(
        "(float[2,4] x) => (float[2,4] y) { a = MatMul(x, u) b = LeakyRelu<alpha = 0.2>(a) c = MatMul(b, v) "
        "d = LeakyRelu<alpha = 0.2>(c) e = MatMul(d, w) y = LeakyRelu(e) }",
        dict.fromkeys("uvw", (4, 4)),
    )
    nodes = subject.nodes
    assert onnxlens.find_similar(subject, nodes[2:4]) == [tuple(nodes[:2]), tuple(nodes[2:4])]
    assert onnxlens.find_similar(subject, nodes[4:]) == [tuple(nodes[4:])]


def test_a_whole_layer_finds_the_other_layers(named_model):
    subject = onnxlens.load(named_model("decoder-32"))
    layer = [node for node in subject.nodes if node.name.startswith("/model/layers.3/mlp/")]
    groups = onnxlens.find_similar(subject, layer)
    assert [{node.name.split("/")[2] for node in group} for group in groups] == [{f"layers.{k}"} for k in range(32)]


@pytest.mark.parametrize(
    ("pattern", "marked", "said"),
    [
        ("Relu(x", "(", "never closed"),
        ("Rleu(x)", "Rleu", "Relu"),
        ("Softmax(x, axsi=1)", "axsi", "axis"),
        ("Relu(x) ^ 2", "Relu(x) ^ 2", "**"),
        ("x", "x", "needs an operator"),
        ("a = Relu(b)\nb = Neg(a)", "b", "cycle"),
        ("a = Relu(x)\nNeg(x)", "Relu", "no part"),
        ("Sin(a), Cos(b)", "Cos", "shares no name"),
        ("é = Relu(x)\né * Rleu(é)", "Rleu", "Relu"),
        ("Relu(x) * 9**9**9", "9**9**9", "no real number"),
        ("Relu([[1], [2, 3]])", "[[1], [2, 3]]", "differ in length"),
        ("Relu(x).shape", "Relu(x).shape", "cannot be part"),
        ("import os", "import os", "A line is an expression"),
    ],
)
def test_a_mistake_has_its_place_in_the_text(pattern, marked, said):
    with pytest.raises(onnxlens.PatternError) as caught:
        onnxlens.find_similar(model(f"{X} {{ y = Relu(x) }}"), pattern)
    assert pattern[slice(*caught.value.span)] == marked
    assert said in caught.value.reason
    assert "^" in str(caught.value)


@pytest.mark.parametrize(
    "text",
    ["open({path!r}, 'w')", "__import__('pathlib').Path({path!r}).touch()", "Relu(f'{{open({path!r}, \"w\")}}')"],
)
def test_nothing_is_evaluated(text, tmp_path):
    subject, text = model(f"{X} {{ y = Relu(x) }}"), text.format(path=str(tmp_path / "made"))
    for texts in ((text, "x"), ("Relu(x)", text)):
        with pytest.raises(onnxlens.PatternError):
            onnxlens.replace(subject, *texts)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("text", ["Relu(" * 5000 + "x" + ")" * 5000, "x" + " + x" * 20_000, "x" * 200_000], ids=len)
def test_a_text_past_the_limits_is_refused(text):
    with pytest.raises(onnxlens.PatternError, match=r"nested|characters"):
        onnxlens.find_similar(model(f"{X} {{ y = Relu(x) }}"), text)


def test_a_pattern_that_fits_in_countless_ways_is_refused_or_cancelled():
    def tree(depth, leaf):
        return leaf if not depth else f"({tree(depth - 1, leaf)} + {tree(depth - 1, leaf)})"

    lines = " ".join(f"a{k + 1} = Add(a{k}, b{k}) b{k + 1} = Add(b{k}, a{k})" for k in range(7))
    subject = model(f"(float[2] a0, float[2] b0, float[2] z) => (float[2] y) {{ {lines} n = Neg(z) y = Sub(a7, n) }}")
    pattern = f"{tree(6, '_')} - Abs(q)"
    with pytest.raises(onnxlens.PatternError, match="too many ways"):
        onnxlens.find_similar(subject, pattern)
    progress = onnxlens.Progress()
    progress.cancel()
    with pytest.raises(onnxlens.CancelledError):
        onnxlens.find_similar(subject, pattern, progress=progress)


def test_a_selected_operator_is_not_taken_for_the_idiom_of_its_name():
    subject = model(f"{X} {{ m = Mish(x) s = Softplus(m) t = Tanh(s) y = Mul(m, t) }}")
    assert (found(subject, subject.nodes[:1]), len(found(subject, "Mish(x)"))) == ([["Mish"]], 2)


@pytest.mark.parametrize(("automatic", "matches"), [("NOTSET", 1), ("VALID", 1), ("SAME_UPPER", 0)])
def test_absent_pads_are_zeros_unless_they_are_worked_out(automatic, matches):
    graph = f'(float[1,1,5,5] x) => (float[1,1,h,v] y) {{ y = Conv<auto_pad = "{automatic}">(x, w) }}'
    assert len(found(model(graph, {"w": (1, 1, 3, 3)}), "Conv(x, w, pads=[0, 0, 0, 0])")) == matches
