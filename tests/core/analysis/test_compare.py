import numpy as np
import pytest
from onnxruntime import quantization

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.analysis.distance import distance_between
from onnxlens.core.analysis.numerics.compare import compare
from support.scene_models import parsed

INF, NAN = np.inf, np.nan


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([3.0, 4], [3.0, 4], (0, 0, 1)),
        ([3.0, 4], [4.0, -3], (7, 2**0.5, 0)),
        ([1.0, 0], [-2.0, 0], (3, 3, -1)),
        ([0.0], [0.0], (0, 0, 1)),
        ([0.0], [1.0], (1, INF, 0)),
        ([-INF, NAN, 2], [-INF, NAN, 1], (1, 0.5, 1)),
        ([1.0, 2], [1.0, NAN], (INF, INF, NAN)),
        ([1e300, 1e300], [2e300, 2e300], (1e300, 1, 1)),
        ([2**62], [2**62 + 1], (1, 2.0**-62, 1)),
        (np.int8([-128]), np.int8([127]), (255, 255 / 128, -1)),
        ([True], [False], (1, 1, 0)),
        ([1.0], [[1.0]], (INF, INF, NAN)),
    ],
)
def test_distances(a, b, expected):
    distance = distance_between(np.array(a), np.array(b))
    assert (distance.max_abs, distance.relative, distance.cosine) == pytest.approx(expected, nan_ok=True, abs=1e-12)


def test_a_perturbed_weight_is_located_at_its_node(named_model):
    a, b = onnxlens.load(named_model("MiniLM")), onnxlens.load(named_model("MiniLM"))
    node = a.node("/encoder/layer.3/intermediate/dense/MatMul")
    b.set_elements(node.inputs[1], (5, 7), 1.0)
    inputs = onnxlens.sample_inputs(a)
    rows = compare(a, b, inputs)
    assert rows.first_divergence().node == node
    assert [row.node for row in rows if row.own_error] == [node]
    ours, theirs = (onnxlens.run(model, inputs)["last_hidden_state"].astype(float).ravel() for model in (a, b))
    assert rows[-1].name == "last_hidden_state"
    assert rows[-1].max_abs_error == np.abs(ours - theirs).max() > 0
    assert rows[-1].cosine == pytest.approx(ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs), abs=1e-12)


def test_dynamic_quantisation_errs_only_in_its_products_and_tables(named_model):
    a, b = onnxlens.load(named_model("MiniLM")), onnxlens.load(named_model("MiniLM-int8"))
    rows = compare(a, b, onnxlens.sample_inputs(a))
    assert len(rows) > 0.95 * sum(node.op_type != "Constant" for node in a.nodes)
    assert {row.node.op_type for row in rows if row.own_error > 1e-5} == {"MatMul", "Gather"}
    assert 0.9 < rows[-1].cosine < 1


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_values_are_paired_across_static_quantisation(tmp_path, form):
    a = onnxlens.load(EXAMPLE_MODEL)
    inputs = onnxlens.sample_inputs(a, {"batch": 4})

    class Reader(quantization.CalibrationDataReader):
        batches = iter([inputs])

        def get_next(self):
            return next(self.batches, None)

    a.save(tmp_path / "a.onnx")
    quantization.quantize_static(tmp_path / "a.onnx", tmp_path / "q.onnx", Reader(), quantization.QuantFormat[form])
    rows = {row.name: row for row in compare(a, onnxlens.load(tmp_path / "q.onnx"), inputs)}
    assert {"stem_relu_output", "block_add_output", "logits", "probabilities"} <= rows.keys()
    assert all(row.relative_error < 0.1 for row in rows.values()), [
        (k, r.other_name, r.relative_error) for k, r in rows.items()
    ]
    assert 0 < rows["logits"].own_error < 0.1
    back = compare(onnxlens.load(tmp_path / "q.onnx"), a, inputs)
    assert {row.other_name: row.own_error for row in back} == {name: row.own_error for name, row in rows.items()}
    if form == "QDQ":  # the other renames its nodes
        assert {row.other_name: row.node.name for row in back} == {name: row.node.name for name, row in rows.items()}
    ours, theirs = back.values(back[0])
    assert back[0].relative_error == pytest.approx(np.linalg.norm(ours - theirs) / np.linalg.norm(ours), rel=1e-5)


@pytest.mark.parametrize(
    "bodies",
    [
        ("p = Transpose<perm=[1, 0, 2]>(x)  q = Exp(p)  y = Transpose<perm=[1, 0, 2]>(q)",
         "a = Transpose<perm=[0, 2, 1]>(x)  b = Exp(a)  y = Transpose<perm=[0, 2, 1]>(b)"),
        ("p = Mul(x, two)  q = Relu(p)  y = Mul(q, three)", "a = Mul(x, three)  b = Relu(a)  y = Mul(b, two)"),
        ("p = Shape(x)  q = Flatten<axis=1>(x)  y = Reshape(q, p)",
         "a = Shape(x)  b = Flatten<axis=2>(x)  y = Reshape(b, a)"),
    ],
)  # fmt: skip
def test_two_ways_to_one_result_have_no_divergence(bodies):
    a, b = (
        onnxlens.load(parsed(f"g (float[3, 3, 3] x) => (y) <float two = {{2}}, float three = {{3}}> {{ {body} }}"))
        for body in bodies
    )
    for pair in ((a, b), (b, a)):
        rows = compare(*pair, onnxlens.sample_inputs(a))
        assert rows[-1].name == "y"
        assert max(max(row.own_error, row.relative_error) for row in rows) < 1e-6


def test_a_fault_is_located_without_a_name_in_common():
    a, b = (
        onnxlens.load(parsed(f"g (float[9] x) => (y) {{ {p} = Sin(x)  {q} = Elu<alpha={alpha}>({p})  y = Exp({q}) }}"))
        for p, q, alpha in (("p", "q", 1.0), ("r", "s", 9.0))
    )
    assert [row.name for row in compare(a, b, onnxlens.sample_inputs(a)) if row.own_error] == ["q"]


def test_onnx_runtime_agrees_but_for_its_own_random_numbers():
    model = onnxlens.load(
        parsed("g (float[99] x) => (z) { a = Exp(x)  noise = RandomNormalLike(a)  z = Add(a, noise) }")
    )
    rows = compare(model, model, onnxlens.sample_inputs(model), engine="onnxruntime")
    assert [(row.relative_error > 1e-5, row.own_error > 1e-5) for row in rows] == [
        (False, False),
        (True, True),
        (True, False),
    ]


def test_differing_interfaces_are_named_and_can_be_mapped():
    a, b = onnxlens.load(EXAMPLE_MODEL), onnxlens.load(EXAMPLE_MODEL)
    b.rename("image", "pixels")
    inputs = onnxlens.sample_inputs(a)
    with pytest.raises(
        onnxlens.RunError, match=r"needs 'pixels' \(float32\[batch, 1, 16, 16\]\). The first has 'image'"
    ):
        compare(a, b, inputs)
    rows = compare(a, b, inputs, input_names={"pixels": "image"})
    assert [row.max_abs_error for row in rows] == [0] * 10


def test_a_failure_names_the_node_in_its_own_model():
    a, b = onnxlens.load(EXAMPLE_MODEL), onnxlens.load(EXAMPLE_MODEL)
    b.node("head_linear").attributes["transB"] = 0
    with pytest.raises(onnxlens.RunError) as caught:
        compare(a, b, onnxlens.sample_inputs(a))
    assert caught.value.node == b.node("head_linear")


def test_an_output_that_is_only_stored_is_said_not_to_be_compared():
    a, b = (onnxlens.load(parsed(f"g () => (float y) {{ y = Constant<value_float = {n}>() }}")) for n in (1.0, 4.0))
    assert (
        compare(a, b, {}).summary
        == "0 values compared; not compared, since one model lacks or only stores it: output 'y'"
    )
