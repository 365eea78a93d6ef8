"""Corners of convolution, resampling and the other layers, where the checker and a run must give one right answer."""

import numpy as np
import pytest

import onnxlens
from support.node_cases import Case, errors, ones, stored
from support.operator_laws import breaches
from support.running import one_node, parse, run_node, session

MICROSOFT, ML = {"domain": "com.microsoft"}, {"domain": "ai.onnx.ml"}


def test_simplify_writes_the_size_that_resize_gives():
    model = parse("""(float[1,1,1,10] x) => (int64[4] z) <float[4] s = {1, 1, 1, 0.7}> {
        y = Resize<mode = "linear">(x, "", s)
        z = Shape(y)
    }""")
    onnxlens.simplify(model)
    assert session(model.to_proto()).run(None, {"x": ones(1, 1, 1, 10)})[0].tolist() == [1, 1, 1, 7]


def assert_resized_as_in_the_runtime(inputs, opset=19, **options):
    model, feeds = stored("Resize", inputs, opset, **options)
    (expected,) = session(model.to_proto()).run(None, feeds)
    assert model.value("y0").shape == onnxlens.run(model, feeds)["y0"].shape == expected.shape


@pytest.mark.parametrize("scale", [0.7, 0.6, 0.9, 1 / 3, 1.1, 2.3, 1025 / 1024])
def test_resize_by_a_scale(scale):
    for length in (10, 30, 90, 17407):
        assert_resized_as_in_the_runtime([ones(1, length), None, np.float32([1, scale])])
        assert_resized_as_in_the_runtime([ones(1, length), np.float32([1, scale])], 10)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "axes": [1]}
    assert_resized_as_in_the_runtime([ones(1, 10), np.float32([0.2, 0.6]), np.float32([scale])], **crop)


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_resize_that_keeps_the_aspect_ratio_rounds_halves_as_the_runtime_does(policy):
    for height in (6, 10, 14, 22, 26):
        for size in range(1, 32, 2):
            sizes = np.int64([size, 999 if policy == "not_larger" else 1])
            inputs = [ones(height, height * 3 // 2), None, None, sizes]
            assert_resized_as_in_the_runtime(inputs, keep_aspect_ratio_policy=policy)


@pytest.mark.parametrize(
    ("scale", "size"), [(2, "2*N"), (1.5, "(3*N)//2"), (1 / 64, "N//64"), (0.7, None), (1025 / 1024, None)]
)
def test_a_resized_open_size_is_an_expression_only_where_that_is_exact(scale, size):
    model = parse(f'(float[N] x) => (float[?] z) <float[1] s = {{{scale}}}> {{ y = Resize(x, "", s) z = Neg(y) }}')
    assert model.value("y").shape == (size,)


IMAGE, TABLE, IDS = ones(1, 2, 4, 4), ones(3, 4), np.int32([[0, 1]])
BYTES = TABLE.astype(np.uint8)
WORDS = np.array(["ab cd", "e"], object)
TOKENS = {"mark": 0, "mincharnum": 1, "pad_value": "#", "tokenexp": "[a-z]+", **MICROSOFT}
LSTM = [ones(2, 1, 3), ones(1, 4, 3), ones(1, 4, 1)]


@pytest.mark.parametrize(
    ("op_type", "inputs", "options", "message"),
    [
        ("Einsum", [ones(1, 4, 8, 8), ones(3, 2)], {"equation": "abcd,de->abce"}, "8 against 3"),
        ("Einsum", [ones(2, 1)], {"equation": "ii->i"}, "1 must equal 2"),
        ("Einsum", [TABLE], {"equation": "ijk->i"}, "which has rank 2"),
        ("Einsum", [TABLE], {"equation": "ij,jk"}, "2 terms for 1 input"),
        ("Einsum", [TABLE], {"equation": "ij->ik"}, "one that no input has"),
        ("Einsum", [TABLE], {"equation": "...j->j"}, "no ellipsis in its output"),
        ("Gemm", [TABLE, TABLE.T, ones(2)], {"beta": 0.0}, "cannot be broadcast to [3, 3]"),
        ("Conv", [IMAGE, ones(1, 2, 5, 1)], {}, "window of 5 is wider"),
        ("FusedConv", [IMAGE, ones(1, 2, 1, 1), None, ones(2, 1, 4, 4)], MICROSOFT, "shape [1, 1, 4, 4]"),
        ("DeformConv", [IMAGE, ones(1, 2, 2, 2), ones(1, 8, 4, 4)], {}, "shape [1, 8, 3, 3]"),
        ("Col2Im", [ones(1, 4, 5), [3, 3], [2, 2]], {}, "shape [?, ?, 4]"),
        ("MaxUnpool", [ones(1, 1, 1), [[[2]]]], {"kernel_shape": [2]}, "at most 1"),
        ("GlobalMaxPool", [TABLE], {}, "at least one more"),
        ("BiasGelu", [ones(3, 1), ones(2)], MICROSOFT, "shape [1]"),
        ("SoftmaxCrossEntropyLoss", [TABLE, [0, 1, 4]], {}, "at most 3"),
        ("SkipLayerNormalization", [TABLE, ones(2, 3, 4), ones(4)], MICROSOFT, "cannot be broadcast to [3, 4]"),
        ("EmbedLayerNormalization", [IDS, None, TABLE, TABLE[:1], None, ones(4), ones(4)], MICROSOFT, "too few rows"),
        ("LSTM", [*LSTM, ones(1, 4)], {}, "shape [1, 8]"),
        ("LSTM", [*LSTM, None, np.int32([3])], {}, "at most 2"),
        ("Resize", [ones(0), None, None, [2]], {}, "an axis that is empty"),
        ("Resize", [ones(2), None, ones(1), [2]], {}, "exactly one of scales and sizes"),
        ("RoiAlign", [IMAGE, ones(1, 4), [1]], {}, "at most 0"),
        ("NonMaxSuppression", [ones(1, 3, 4), ones(1, 1, 2)], {}, "shape [1, 2, 4]"),
        ("DFT", [ones(1, 4, 3)], {}, "must end in an axis of 1"),
        ("STFT", [ones(1, 4, 1), 1, ones(5)], {}, "no frames of 5"),
        ("QuantizeLinear", [ones(1, 4, 8, 8), ones(3)], {}, "shape [4]. That is one value for each index of axis 1"),
        ("QuantizeLinear", [TABLE, ones(4), np.uint8(0)], {}, "differ in size"),
        ("QuantizeLinear", [TABLE, ones(4)], {"axis": 2}, "out of range for rank 2"),
        ("QuantizeLinear", [TABLE, ones()], {"output_dtype": 1}, "unsupported type"),
        ("QuantizeLinear", [TABLE, ones(), np.uint8(0)], {"output_dtype": 3}, "does not match"),
        ("DequantizeLinear", [BYTES, ones(3, 1)], {"block_size": 2}, "shape [3, 2]"),
        ("DequantizeLinear", [BYTES, ones(4)], {"axis": 0, **MICROSOFT}, "shape [3]"),
        ("MatMulInteger", [BYTES, BYTES.T, None, BYTES[0]], {}, "shape [3]"),
        ("QLinearSigmoid", [BYTES, ones(4), None, ones()], MICROSOFT, "must be a single value"),
        ("MatMulNBits", [ones(1, 16), BYTES, ones(3)], {"K": 16, "N": 3, "block_size": 16, **MICROSOFT}, "[3, 1, 8]"),
        ("Attention", [ones(1, 3, 2, 4), IMAGE, IMAGE], {"opset": 23}, "3 query heads cannot be shared out among 2"),
        ("MultiHeadAttention", [ones(1, 2, 5)] * 3, {"num_heads": 2, **MICROSOFT}, "cannot be split into 2 heads"),
        ("RotaryEmbedding", [IMAGE, [1], ones(4, 2), ones(4, 2)], MICROSOFT, "at most 0"),
        ("RegexFullMatch", [WORDS], {"pattern": "(?=a)"}, "no pattern of RE2"),
        ("Tokenizer", [WORDS], {**TOKENS, "tokenexp": ".", "mincharnum": 2}, "each token is one character"),
        ("StringNormalizer", [np.stack([WORDS, WORDS])], {}, "shape [1, ?]"),
        ("Scaler", [TABLE], {"scale": [1.0] * 3, "offset": [0.0], **ML}, "has 3 values, and must have 1 or 4"),
        ("LinearRegressor", [TABLE], {"coefficients": [1.0] * 5, **ML}, "must have 5 features"),
        ("ArrayFeatureExtractor", [TABLE, [4]], ML, "at most 3"),
    ],
)
def test_what_can_never_run_is_an_error_in_the_words_of_the_run(op_type, inputs, options, message):
    model, feeds = stored(op_type, inputs, **options)
    (error,) = errors(model)
    with pytest.raises(onnxlens.RunError) as caught:
        onnxlens.run(model, feeds)
    assert message in error
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("op_type", "inputs", "options", "shape"),
    [
        ("MaxPool", [ones(1, 1, 2)], {"kernel_shape": [3], "strides": [2], "ceil_mode": 1}, (1, 1, 1)),
        ("Conv", [ones(1, 1, 0), ones(2, 1, 3)], {"pads": [1, 1]}, (1, 2, 0)),
        ("DeformConv", [ones(0, 2, 4, 4), ones(1, 2, 2, 2), ones(0, 8, 3, 3)], {}, (0, 1, 3, 3)),
        ("GridSample", [ones(1, 1, 0, 2), ones(1, 3, 3, 2)], {"padding_mode": "border"}, (1, 1, 3, 3)),
        ("PRelu", [ones(3, 1), ones(2)], {}, (3, 2)),
        ("SoftmaxCrossEntropyLoss", [ones(0, 2), np.int64([])], {"reduction": "none"}, (0,)),
        ("Einsum", [ones(2, 1), ones(3, 4)], {"equation": "ij,jk"}, (2, 4)),
        ("HannWindow", [[4]], {}, (4,)),
        ("DFT", [ones(2, 4, 1), [6], 1], {"onesided": 1}, (2, 4, 2)),
        ("Tokenizer", [WORDS[:0]], TOKENS, (0,)),
        ("LinearRegressor", [ones(4)], {"coefficients": [1.0] * 8, "targets": 2, **ML}, (1, 2)),
    ],
)
def test_an_odd_node_runs_to_the_inferred_shape(op_type, inputs, options, shape):
    model, feeds = stored(op_type, inputs, **options)
    assert errors(model) == []
    assert model.value("y0").shape == onnxlens.run(model, feeds)["y0"].shape == shape


def test_a_window_that_runtimes_round_differently_is_neither_guessed_nor_run():
    model, feeds = stored("MaxPool", [ones(1, 1, 2)], kernel_shape=[3], strides=[2])
    assert model.value("y0").shape == (1, 1, None)
    with pytest.raises(onnxlens.RunError, match="not supported"):
        onnxlens.run(model, feeds)


def test_a_transform_along_a_fed_axis_leaves_every_size_open():
    model = parse("(float[2,4,1] x, int64 a) => (float[?,?,?] z) <int64 n = {3}> { y = DFT(x, n, a) z = Neg(y) }", 20)
    assert model.value("y").shape == (None, None, 2)


def test_random_equations_keep_the_laws():
    random = np.random.default_rng(0)

    def term(letters):
        chosen = list(random.choice(list(letters), random.integers(4)))
        chosen.insert(random.integers(len(chosen) + 1), "..." * (random.random() < 0.3))
        return "".join(chosen)

    for _ in range(60):
        terms = [term("ijK") for _ in range(random.integers(1, 4))]
        equation = ",".join(terms) + random.choice(["", "", f"->{term('ijK')}"])
        inputs = [ones(*random.choice([1, 2, 2, 2, 2, 3], len(each.replace("...", ".")))) for each in terms]
        case = Case.of(*one_node("Einsum", inputs, 17, equation=equation))
        assert list(breaches(case, random)) == [], case


def test_the_final_state_after_no_steps_is_zero():
    _, state = run_node("RNN", [ones(0, 1, 1), ones(1, 1, 1), ones(1, 1, 1), None, None, ones(1, 1, 1)], outputs=2)
    assert state.tolist() == [[[0]]]


def test_the_peak_of_a_blackman_window_is_one_in_integers_too():
    assert run_node("BlackmanWindow", [4], output_datatype=7).tolist() == [0, 0, 1, 0]


def test_segments_without_ids_are_all_the_first():
    tables = np.random.default_rng(0).standard_normal((3, 3, 4), np.float32)
    proto, feeds = one_node(
        "EmbedLayerNormalization", [IDS, None, *tables, ones(4), ones(4)], 1, outputs=2, **MICROSOFT
    )
    actual = onnxlens.run(onnxlens.load(proto), feeds)["y0"]
    np.testing.assert_allclose(actual, session(proto).run(None, feeds)[0], atol=1e-5)


def test_grid_sample_rounds_to_the_nearest_pixel_before_it_reflects():
    grid = np.float32([[[[x, 0] for x in (-2, -1, 0, 1, 2)]]])
    options = {"mode": "nearest", "padding_mode": "reflection"}
    proto, feeds = one_node("GridSample", [np.float32([[[[1, 2]]]]), grid], 20, **options)
    actual = onnxlens.run(onnxlens.load(proto), feeds)["y0"]
    assert actual.tolist() == session(proto).run(None, feeds)[0].tolist() == [[[[2, 1, 1, 2, 2]]]]
