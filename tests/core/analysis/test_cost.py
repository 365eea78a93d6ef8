import csv
import io

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.analysis.cost.cost import cost
from onnxlens.core.analysis.summary import summarise
from onnxlens.core.document.model import document_of
from onnxlens.core.graph.constants import find_stored
from support import editing, scene_models
from support.scene_models import of_nodes


def counted(graph, functions="", **dims):
    proto = scene_models.parsed(graph, functions, opset=23)
    proto.opset_import.extend(onnx.helper.make_opsetid(name, 1) for name in ("com.microsoft", "com.example"))
    return cost(onnxlens.load(proto), dims)


def test_resnet_50(named_model):
    assert cost(onnxlens.load(named_model("ResNet-50"))).macs == pytest.approx(4.09e9, rel=0.01)


def test_minilm_by_the_formula_and_its_parts_add_up(named_model):
    model, tokens = onnxlens.load(named_model("MiniLM")), 128
    found = cost(model, {"batch_size": 2, "sequence_length": tokens})
    layer = 2 * tokens * (4 * 384 * 384 + 2 * 384 * 1536 + 2 * tokens * 384)
    assert found.macs == 6 * layer == found.operators["MatMul"].macs == sum(each.macs for each in found.nodes.values())
    assert found.blocks["encoder/layer/layer.2"].macs == layer
    assert found.parameters == sum(array.size for array in model.initializers.values())
    assert (
        cost(onnxlens.load(named_model("MiniLM-int8")), {"batch_size": 2, "sequence_length": tokens}).macs == found.macs
    )


@pytest.mark.parametrize(
    ("inputs", "node", "macs"),
    [
        ("float[2,6,8,8] x, float[4,3,3,3] w", "Conv<group=2, strides=[2,2]>(x, w)", 2 * 4 * 3 * 3 * 27),
        ("float[1,6,5] x, float[6,4,3] w", "ConvTranspose(x, w)", 30 * 12),
        ("float[5,3] x, float[5,7] w", "Gemm<transA=1>(x, w)", 3 * 5 * 7),
        ("float[2,1,3,5] x, float[4,5,7] w", "MatMul(x, w)", 8 * 3 * 5 * 7),
        ("float[5] x, float[5] w", "MatMul(x, w)", 5),
        ("float[2,3,5] x, float[1,5,7] w", 'Einsum<equation="...ij,...jk->...ik">(x, w)', 2 * 3 * 5 * 7),
        ("float[9,2,3] x, float[1,16,3] w, float[1,16,4] r", "LSTM<hidden_size=4>(x, w, r)", 18 * 16 * 7),
        ("float[1,4,3,8] q, float[1,2,5,8] k, float[1,2,5,6] v", "Attention(q, k, v)", 4 * 3 * 5 * (8 + 6)),
        (
            "float[1,3,8] x, float[8,24] w, float[24] b",
            "com.microsoft.Attention<num_heads=2>(x, w, b)",
            3 * 8 * 24 + 2 * 9 * 8,
        ),
        ("float[1,3,8] q, float[1,5,8] k", "com.microsoft.MultiHeadAttention<num_heads=2>(q, k, k)", 2 * 3 * 5 * 8),
        ("float[n,3] x", "Relu(x)", 0),
        ("float[n,3] x, float[3,3] w", "MatMul(x, w)", None),
        ("float[3] x", "com.example.Mystery(x)", None),
        ("float[1,8,1] x", "DFT(x)", None),
    ],
)
def test_operators(inputs, node, macs):
    found = counted(f"g ({inputs}) => (y) {{ y = {node} }}")
    assert (found.macs, len(found.unknown)) == (macs, macs is None)


@pytest.mark.parametrize(("trips", "macs"), [("five", 5 * 27), ("n", None)])
def test_a_loop_counts_for_each_trip(trips, macs):
    body = "b (int64 i, bool c, float[3,3] s) => (bool d, float[3,3] t) { d = Identity(c)  t = MatMul(s, s) }"
    graph = f'g (float[3,3] x, int64 n) => (y) <int64 five = {{5}}> {{ y = Loop({trips}, "", x) <body = {body}> }}'
    assert counted(graph).macs == counted(graph).operators["MatMul"].macs == macs


def test_each_call_of_a_function_counts_at_its_own_sizes():
    function = '<domain: "local", opset_import: ["": 23]> Square <t> (a) => (b) { b = Gemm<transA: int = @t>(a, a) }'
    found = counted(
        "g (float[2,2] x, float[3,n] z) => (y, v) { y = local.Square(x)  v = local.Square<t=1>(z) }", function, n=5
    )
    assert [each.macs for each in found.nodes.values()] == [8, 75]


def test_peak_memory_frees_each_value_after_its_last_reader():
    graph = "g (float[n] x) => (y) { a = Concat<axis=0>(x, x)  b = Relu(a)  c = ReduceSum(b)  y = Add(x, c) }"
    assert [each.peak_memory for each in counted(graph, n=10).nodes.values()] == [120, 200, 124, 84]
    assert counted(graph).peak_memory is None


def test_sizes_that_depend_on_the_data_come_from_a_run(named_model):
    model = onnxlens.load(named_model("Piper"))
    inputs = onnxlens.sample_inputs(model)
    still, run = cost(model, {"batch_size": 1, "phonemes": inputs["input"].shape[1]}), cost(model, inputs=inputs)
    assert still.macs is None
    assert run.macs > still.counted_macs > 0


def test_a_dimension_without_a_name_goes_by_its_place_and_a_wrong_name_is_refused():
    model = onnxlens.load(EXAMPLE_MODEL)
    expected = cost(model, {"batch": 3}).macs
    model.set_type("image", shape=[None, 1, 16, 16])
    assert cost(model, {"image[0]": 3}).macs == expected
    with pytest.raises(onnxlens.Error, match=r"no dimension 'batch'. It has 'image\[0\]'"):
        cost(model, {"batch": 3})


def test_in_csv_names_stay_text_and_the_unknown_is_not_zero():
    model = onnxlens.load(scene_models.chain(["=1+1", 'a,"b"\nc'], "Mystery"))
    rows = list(csv.DictReader(io.StringIO(cost(model).to_csv(), newline="")))
    assert [(row["node"], row["macs"]) for row in rows] == [("'=1+1", "unknown"), ('a,"b"\nc', "unknown")]


def test_weights_in_constants_and_branches_count_everywhere(corpus):
    model = onnxlens.load(next(corpus.rglob("silero_vad.onnx")))
    found = cost(model, {"input[0]": 1, "input[1]": 512, "state[1]": 1})
    convolutions = [node for node in document_of(model).index.nodes.values() if node.op_type == "Conv"]
    weights = [find_stored(node.scope, name).size for node in convolutions for name in node.inputs[1:]]
    assert found.operators["Conv"].parameters == sum(size for size in weights if size > 1)
    assert sum(each.parameters for each in found.operators.values()) == found.parameters
    assert summarise(document_of(model).index).weights == found.parameters


@pytest.mark.parametrize(
    ("trips", "start", "again", "macs"),
    [(3, "yes", "yes", 24), (3, '""', "c", 24), (3, '""', "flag", None), (3, "no", "flag", 0), (-1, "yes", "c", 0)],
)
def test_a_loop_is_counted_by_the_trips_that_it_makes(trips, start, again, macs):
    graph = f"""(float[2,2] x, bool flag) => (float[2,2] y)
        <int64 n = {{{trips}}}, bool yes = {{1}}, bool no = {{0}}> {{
        y = Loop(n, {start}, x) <body = b (int64 i, bool c, float[2,2] a) => (bool d, float[2,2] o) {{
            d = Identity({again}) o = MatMul(a, a) }}> }}"""
    assert onnxlens.cost(editing.model(f"g {graph}")).macs == macs


@pytest.mark.parametrize(("bits", "block"), [(4, 32), (8, 16)])
def test_packed_weights_count_as_what_they_stand_for(bits, block):
    blocks = 64 // block
    packed = np.zeros((10, blocks, block * bits // 8), np.uint8)
    weights = {"b": packed, "scales": np.ones((10, blocks), np.float32), "bias": np.ones(10, np.float32)}
    inputs = ["x", "b", "scales", "", "", "bias"]
    node = helper.make_node(
        "MatMulNBits", inputs, ["y"], domain="com.microsoft", K=64, N=10, bits=bits, block_size=block
    )
    model = onnxlens.load(of_nodes([node], initializers=[numpy_helper.from_array(a, n) for n, a in weights.items()]))
    counted = onnxlens.cost(model)
    assert counted.parameters == summarise(document_of(model).index).weights == 64 * 10 + 10
    assert counted.bytes == sum(each.nbytes for each in weights.values())
