"""Spellings that the exports lack, near misses, and where an idiom's operator differs from its parts."""

import numpy as np
import pytest

import onnxlens
from support import idioms, transforming
from support.transforming import on_runtime, operators

TOKENS, HEADS = "float[2, 3, 8]", "float[2, 4, 3, 8]"


def built(expression, inputs=f"{TOKENS} x", weights=None, opset=24):
    """The expression, in a model that has these inputs and weights. All that is not an input is a weight."""
    names = [each.rpartition(" ")[2] for each in inputs.split("; ")] + list(weights or ())
    source = f"({inputs.replace('; ', ', ')}) => (y) {{ y = stub.Stub({', '.join(names)}) }}"
    model = transforming.model(source, weights, opset=opset, imports=', "stub": 1', ir=10)
    onnxlens.replace(model, f"stub.Stub({', '.join(names)})", expression)
    return onnxlens.load(model.to_bytes())


def read_as(model):
    return [name for name, _ in idioms.ending_in(model, "y")]


QKV = f"{HEADS} q; {HEADS} k; {HEADS} v"
SCORES = "q @ Transpose(k, perm=[0, 1, 3, 2]) * 0.3"
FLAGS = f"{QKV}; bool[3, 3] m"
TURNED = f"{HEADS} x; float[3, 8] c; float[3, 8] s"
CACHED = f"{HEADS} x; float[2, 3, 4] c; float[2, 3, 4] s"
ROWS = {"w": (8,), "b": (8,)}
CENTRED = "m = ReduceMean(x, [-1]); d = x - m; "
MATRICES = {"w1": (8, 2), "w2": (2, 8)}
KERNELS = {"w1": (2, 8, 1, 1), "w2": (8, 2, 1, 1)}
PICTURE = "float[2, 8, 4, 4] x"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("LayerNorm", ("LayerNorm(x, None, b, axes=[1, 2])", f"{TOKENS} x", {"b": (3, 8)}, 9)),
        ("LayerNorm", ("LayerNorm(x, w, b)", "float16[2, 3, 8] x", dict.fromkeys("wb", np.ones(8, np.float16)), 13)),
        ("LayerNorm", ("LayerNorm(x, epsilon=1e-3)", "float[2, 3, n] x")),
        ("LayerNorm", (CENTRED + "w * d / Sqrt(ReduceMean(x * x, [-1]) - m * m + 1e-5) + b", f"{TOKENS} x", ROWS)),
        ("RMSNorm", ("x * (ReduceMean(x**2, [-1]) + 1e-6) ** -0.5 * (w + 1)", f"{TOKENS} x", ROWS)),
        ("RMSNorm", ("RMSNorm(x)", "float16[2, 3, 8] x")),
        ("L2Norm", ("LpNormalization(x, axis=1)", f"{TOKENS} x", None, 9)),
        ("L2Norm", ("x / Clip(ReduceL2(x, axes=[1, 2]), min=0.1)", f"{TOKENS} x", None, 9)),
        ("Gelu", ("x * (0.5 + 0.5 * Erf(x / Sqrt(2.0)))",)),
        ("Gelu", ("com.microsoft.FastGelu(x)",)),
        ("SiLU", ("x / (1 + Exp(-x))",)),
        ("Mish", ("x * Tanh(Log(1 + Exp(x)))",)),
        ("HardSwish", ("x * Clip(x + 3, 0, 6) * (1 / 6)", f"{TOKENS} x", None, 9)),
        ("Linear", ("x @ Transpose(w) + b", "float[n, 8] x", {"w": (5, 8), "b": (5,)})),
        ("Rotary", ("RotaryEmbedding(x, c, s)", CACHED)),
        ("Rotary", ("RotaryEmbedding(x, c, s, interleaved=1)", CACHED)),
        ("Rotary", ("RotaryEmbedding(x, c, s, p)", f"{HEADS} x; int64[2, 3] p", {"c": (99, 4), "s": (99, 4)})),
        (
            "Rotary",
            ("Rotary(x, c, s, interleaved=1)", f"{HEADS} x", dict.fromkeys("cs", np.float32([1, 2, 3, 4]).repeat(2))),
        ),
        ("RepeatKV", ("RepeatKV(x, repeats=3, axis=2)", "float[b, n, 2, 8] x")),
        ("Attention", ("ai.onnx.Attention(q, k, v, m, is_causal=1)", FLAGS)),
        ("Attention", ("ai.onnx.Attention(q, k, v)", f"{HEADS} q; float[2, 2, 5, 8] k; float[2, 2, 5, 6] v")),
        ("Attention", (f"Softmax({SCORES} + m) @ v", f"{QKV}; float[2, 1, 1, 3] m")),
        ("Attention", (f"Softmax({SCORES} + m) @ v", f"{QKV}; float[3] m")),
        ("Attention", ("Softmax(q @ k) @ v", "float[2, 3, 8] q; float[2, 8, 5] k; float[2, 5, 4] v")),
        ("Attention", ("Attention(q, k, v)", QKV.replace("float", "float16"), None, 13)),
        ("SqueezeExcitation", ("SqueezeExcitation(x, w1, w2, activation='HardSwish')", PICTURE, MATRICES)),
        ("SqueezeExcitation", ("SqueezeExcitation(x, w1, w2, channels_last=1)", "float[2, 4, 4, 8] x", KERNELS)),
    ],
    ids=lambda each: each if isinstance(each, str) else each[0][:40],
)
def test_a_spelling_is_read_and_equals_its_definition(name, arguments):
    model = built(*arguments)
    assert read_as(model) == [name]
    idioms.prove(model, [idioms.PATTERNS[name]], onnxlens.sample_inputs(model))


@pytest.mark.parametrize(
    "arguments",
    [
        ("x * Sigmoid(1.702 * x)",),
        ("x * 0.5 * (1 + Erf(x / 1.414))",),
        ("x * 0.5 * (1 + Tanh(x / 2**0.5))",),
        ("x * HardSigmoid(x)",),
        ("x * Clip(x + 3, 0, 6) / 6", "int32[8] x"),
        (CENTRED + "d / (Sqrt(ReduceMean(d * d, [-1])) + 1e-5)",),
        (CENTRED + "d / Sqrt(ReduceMean(d * d, [-1]) * (8 / 7) + 1e-5)",),
        ("x / Sqrt(ReduceMean(x * x, [-1], keepdims=0) + 1e-5)", "float[8, 8] x"),
        ("x / Sqrt(ReduceMean(x * x, [-1]) + w)", f"{TOKENS} x", ROWS),
        ("x / Sqrt(ReduceMean(x * x, [-1]) + 1e-5) * g", f"{TOKENS} x; float[8] g"),
        ("x / (ReduceL2(x, [-1]) + 1e-6)",),
        ("x / Clip(ReduceL2(x, [-1]), 1e-6, 2)",),
        ("LpNormalization(x, p=1)",),
        ("x @ g", f"{TOKENS} x; float[8, 8] g"),
        ("Gemm(x, w, b, alpha=2)", "float[3, 8] x", {"w": (8, 5), "b": (5,)}),
        ("x * c + Concat(-Slice(x, [0], [4], [3]), Slice(x, [4], [8], [3]), axis=3) * s", TURNED),
        ("a, b = Split(x, [2, 6], axis=3); x * c + Concat(-b, a, axis=3) * s", TURNED),
        ("Reshape(Expand(Unsqueeze(x, [1]), [1, 4, 1, 1, 1]), [2, 16, 3, 8])", f"{HEADS} x"),
        (f"Softmax({SCORES}, axis=2) @ v", QKV),
        (f"Softmax(Where(m, -10000, {SCORES})) @ v", FLAGS),
        ("ai.onnx.Attention(q, k, v, softcap=30)", QKV),
        ("x * Sigmoid(Conv(Relu(Conv(GlobalMaxPool(x), w1)), w2))", PICTURE, KERNELS),
        (
            "x * Sigmoid(Conv(Relu(Conv(GlobalAveragePool(x), w1, pads=[1, 1, 1, 1], strides=[3, 3])), w2))",
            PICTURE,
            KERNELS,
        ),
    ],
    ids=lambda each: each[0][:50],
)
def test_a_near_miss_is_no_match(arguments):
    assert read_as(built(*arguments)) == []


def test_tensorflows_gelu_is_made_to_run():
    source = "(float[8] x) => (float[8] y) { n = Neg(x) s = Mul(n, r) e = Erfc(s) h = Mul(half, x) y = Mul(h, e) }"
    model = transforming.model(source, {"r": np.float32(0.5**0.5), "half": np.float32(0.5)}, opset=20)
    onnxlens.replace(model, "Gelu(x)", "fuse()")
    assert operators(model) == ["Gelu"]


def test_a_pattern_chooses_by_settings():
    model = built("LayerNorm(LayerNorm(x, w, b, epsilon=1e-3), w, b)", weights=ROWS, opset=13)
    wanted = {"epsilon=1e-3": 1, "epsilon=1e-4": 0, "axes=[2]": 2, "axes=[-1]": 2, "axes=[0]": 0}
    assert {each: len(onnxlens.find_similar(model, f"LayerNorm(x, w, b, {each})")) for each in wanted} == wanted


def test_another_idiom_says_which_settings_it_drops():
    model = built("LayerNorm(x, w, b, epsilon=1e-3)", weights=ROWS)
    (note,) = onnxlens.replace(model, "LayerNorm(x, w, b)", "RMSNorm(x, w)").notes
    assert "write epsilon=epsilon" in note


@pytest.mark.parametrize(
    "arguments",
    [
        ("Rotary(x, c, s)", TURNED),  # nothing shows that the halves of the tables are equal
        ("L2Norm(x, epsilon=1e-12)",),
        ("LayerNorm(x, axes=[1])",),
        ("LayerNorm(x)", "double[2, 8] x"),
        ("Linear(x, w)", f"{TOKENS} x", {"w": (8, 5)}),
        ("Attention(q, k, v, m)", f"float[1, 4, 3, 8] q; float[1, 4, 3, 8] k; float[1, 4, 3, 8] v; {HEADS[:-3]} 3] m"),
    ],
    ids=lambda each: each[0],
)
def test_an_operator_that_would_compute_something_else_is_not_used(arguments):
    pattern = idioms.PATTERNS[arguments[0].partition("(")[0]]
    error = transforming.refused(built(*arguments), lambda model: onnxlens.replace(model, pattern, "fuse()"))
    assert "no operator for this" in str(error)


def test_a_row_that_is_all_masked_keeps_its_zeros_and_fusing_warns_of_them():
    model = built("ai.onnx.Attention(q, k, v, m)", FLAGS)
    inputs = onnxlens.sample_inputs(model) | {"m": np.tri(3, k=-1, dtype=bool)}
    assert not on_runtime(model, inputs)["y"][:, :, 0].any()
    assert idioms.prove(model, ["Attention(...)"], inputs)
    model = built(f"Softmax(Where(m, {SCORES}, -inf)) @ v", FLAGS)
    assert np.isnan(on_runtime(model, inputs)["y"][:, :, 0]).all()
    assert "keys are all masked" in onnxlens.replace(model, "Attention(...)", "fuse()").notes[0]


def test_a_vector_of_zeros_keeps_its_zeros():
    assert idioms.prove(built("LpNormalization(x)"), ["L2Norm(x)"], {"x": np.zeros((2, 3, 8), np.float32)})


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("LayerNorm(x, axes=[3])",), "distinct axes of x"),
        (("L2Norm(x, axes='last')",), "distinct axes of x"),
        (("L2Norm(x, epsilon=-1)",), "cannot be negative"),
        (("RepeatKV(x)",), "4 axes"),
        (("RepeatKV(x, repeats=1.5)", f"{HEADS} x"), "whole number"),
        (("Rotary(x, x, x)", "float[2, 7] x"), "even size"),
        (("Attention(q, k, v, scale=q)", QKV), "one number"),
        (("Attention(q, k, v, softcap=30)", QKV), "The operator itself is ai.onnx.Attention"),
        (("SqueezeExcitation(x, w1, w2, gate='Tanh')", PICTURE, MATRICES), "'Sigmoid' or 'HardSigmoid'"),
    ],
    ids=lambda each: "" if isinstance(each, str) else each[0],
)
def test_arguments_that_do_not_fit_are_refused(arguments, reason):
    with pytest.raises(onnxlens.TransformError, match=reason):
        built(*arguments)


def test_a_function_gets_its_weights_as_inputs():
    model = built("LayerNorm(x, w, b)", weights=ROWS)
    onnxlens.replace(model, "LayerNorm(x, w, b)", "spell_out()")
    onnxlens.replace(model, "LayerNorm(x, w, b)", 'function("Block")')
    ((_, match, given),) = idioms.found_in(model)
    assert match.scope.is_function
    assert given.has("bias")
    assert idioms.prove(model, ["LayerNorm(x, w, b)"], onnxlens.sample_inputs(model))


def test_an_operator_with_an_idioms_name_is_found_by_example():
    model = built("ai.onnx.Attention(x, x, x, q_num_heads=2, kv_num_heads=2)")
    assert read_as(model) == []
    assert onnxlens.find_similar(model, model.nodes) == [tuple(model.nodes)]
    transforming.transformed(model, lambda model: onnxlens.replace(model, "ai.onnx.Attention(...)", "spell_out()"))
