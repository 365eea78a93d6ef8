"""Trees, coefficients and packed weights as a person reads them, with ONNX Runtime as the judge."""

import numpy as np
import pytest

import onnxlens
from onnxlens.core.scene.shapes import Text
from onnxlens.core.workbench import interaction
from onnxlens.core.workbench.features.running.runner import Runner
from onnxlens.core.workbench.features.tensors.open_tensor import OpenTensor
from support.faceless import Faceless
from support.scene_checks import assert_tidy
from support.transforming import model, on_runtime

ML = ', "ai.onnx.ml": 3'
FOREST = """(float[5,2] x) => (float[5,1] y) { [forest] y = ai.onnx.ml.TreeEnsembleRegressor<n_targets = 1,
    nodes_treeids = [0, 0, 0, 0, 0, 1, 1, 1], nodes_nodeids = [0, 1, 2, 3, 4, 0, 1, 2],
    nodes_modes = ["BRANCH_LEQ", "BRANCH_GT", "LEAF", "LEAF", "LEAF", "BRANCH_LT", "LEAF", "LEAF"],
    nodes_featureids = [1, 0, 0, 0, 0, 1, 0, 0], nodes_values = [0.25, -0.5, 0.0, 0.0, 0.0, -0.1, 0.0, 0.0],
    nodes_truenodeids = [1, 3, 0, 0, 0, 1, 0, 0], nodes_falsenodeids = [2, 4, 0, 0, 0, 2, 0, 0],
    target_treeids = [0, 0, 0, 1, 1], target_nodeids = [2, 3, 4, 1, 2], target_ids = [0, 0, 0, 0, 0],
    target_weights = [1.0, 2.0, 4.0, 8.0, 16.0]>(x) }"""


def opened(subject, name, action):
    face = Faceless(subject)
    face.select(name)
    face.bench.press(face.bench.panels["inspector"], action)
    return face


def test_a_forest_states_its_size_and_each_tree_reads_as_one():
    face = opened(model(FOREST, imports=ML), "forest", "trees")
    facts = {each.label: each.value for each in face.form("inspector").fields()}
    assert (facts["trees"], facts["depth"], facts["most tested"]) == ("2", "at most 2", "x[1]\xa0(2), x[0]\xa0(1)")
    drawing = face.bench.drawing
    edges = [(net.source.name, net.label, net.targets[0].name) for nets in drawing.scene.nets.values() for net in nets]
    root, inner = "x[1] ≤ 0.25", "x[0] > -0.5"
    assert edges == [(root, "yes", inner), (root, "no", "1"), (inner, "yes", "2"), (inner, "no", "4")]
    assert_tidy(drawing.scene)
    assert not face.submit("sheet", "tree", "2")
    face.run("delete")
    assert drawing.crumbs == ["Main graph"] and face.form("sheet") is None
    face.close()


def test_a_tree_is_entered_and_left_like_a_body():
    face = Faceless(model(FOREST, imports=ML))
    drawing = face.bench.drawing
    said = [each.text for each in face.box("forest").card.shapes if isinstance(each, Text)]
    assert said[1:5] == ["trees", "2", "tests and leaves", "8"]
    face.select("forest")
    face.run("enter")
    face.bench.press(face.bench.sheet, "next")
    assert drawing.crumbs == ["Main graph", "Tree 1"] and len(drawing.scene.boxes) == 3
    interaction.activate(face.bench, face.box("forest"), 30)
    assert len(drawing.scene.boxes) == 1
    face.run("leave")
    assert face.box("forest").kind == "node" and face.bench.selection.only is face.node("forest")
    face.close()


def test_the_lit_paths_lead_to_what_the_runtime_gives():
    face = opened(model(FOREST, imports=ML), "forest", "trees")
    face.select()
    face.run("run")
    face.run("run")
    totals = np.zeros(5)
    for row, tree in np.ndindex(5, 2):
        face.submit("sheet", "row", str(row))
        face.submit("sheet", "tree", str(tree))
        lit = interaction.lit_nets(face.bench, face.bench.drawing.scene)
        (leaf,) = {net.targets[0] for net in lit} - {net.source for net in lit}
        assert leaf.name == face.form("sheet").find("leaf").value
        totals[row] += float(leaf.name)
    assert len(set(totals)) > 1
    np.testing.assert_array_equal(
        totals, on_runtime(face.model, {"x": Runner.of(face.bench).value("x").value})["y"][:, 0]
    )
    face.close()


def test_a_linear_model_has_a_column_for_each_class():
    graph = """(float[1,2] x) => (string[1] label, float[1,3] scores) {
        [linear] label, scores = ai.onnx.ml.LinearClassifier<
        classlabels_strings = ["a", "b", "c"], coefficients = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0],
        intercepts = [7.0, 8.0, 9.0]>(x) }"""
    face = opened(model(graph, imports=ML), "linear", "coefficients")
    table = face.form("sheet").find("table").table
    assert table.columns == ("Feature", "a", "b", "c")
    assert table.rows == [("intercept", "7", "8", "9"), ("x[0]", "1", "3", "5"), ("x[1]", "2", "4", "6")]
    face.close()


def test_every_classical_model_of_the_corpus_can_be_read(corpus):
    read = 0
    for path in corpus.rglob("*.onnx"):
        if any(word in path.read_bytes() for word in (b"TreeEnsemble", b"LinearClassifier", b"LinearRegressor")):
            face = Faceless(onnxlens.load(path))
            for node in face.model.find("op:/^(TreeEnsemble|Linear)/"):
                face.bench.select([node._node])
                face.bench.press(face.bench.panels["inspector"], "trees" if "Tree" in node.op_type else "coefficients")
                table = face.form("sheet").find("table")
                read += bool(table.table.rows if table else face.bench.drawing.scene.figure)
                assert_tidy(face.bench.drawing.scene)
            face.close()
    assert read >= 7


@pytest.mark.parametrize(
    "nodes",
    [
        "[layer] y = com.microsoft.MatMulNBits<K = 16, N = 4, bits = 4, block_size = 16>(x, packed, scales)",
        "w = DequantizeLinear(whole, scales) [layer] y = MatMul(x, w)",
    ],
)
def test_real_values_are_what_the_runtime_multiplies_by(nodes):
    random = np.random.default_rng(0)
    weights = {
        "packed": random.integers(0, 256, (4, 1, 8), np.uint8),
        "whole": random.integers(-9, 9, (16, 4), np.int8),
    }
    graph = f"(float[16,16] x) => (float[16,4] y) {{ {nodes} }}"
    face = opened(model(graph, weights | {"scales": (4,)}, imports=', "com.microsoft": 1'), "layer", "real")
    expected = on_runtime(face.model, {"x": np.eye(16, dtype=np.float32)})["y"]
    np.testing.assert_allclose(OpenTensor.of(face.bench).view.data, expected, rtol=1e-5)
    face.close()


def test_a_convolutions_weight_is_shown_as_its_filters():
    weight = np.zeros((5, 2, 3, 3), np.float32)
    weight[4, 1, 0, 2] = 1
    face = Faceless(model("(float[1,2,8,8] x) => (float[1,5,6,6] y) { [layer] y = Conv(x, w) }", {"w": weight}))
    face.select("layer")
    face.run("show_elements")
    view = OpenTensor.of(face.bench).view
    view.set_axis(1, "1")
    tiles = view.tiles(dark=False)
    assert (view.pictures["maps"], tiles.noun, tiles.total) == ("Filters", "filter", 5)
    assert np.argwhere((tiles.pixels != tiles.pixels[0, 0, 0]).any(-1)).tolist() == [[4, 0, 2]]
    face.close()


def test_many_scores_are_shown_a_page_at_a_time():
    numbers = [float(k) for k in range(8)]
    node = f"[linear] y = ai.onnx.ml.LinearRegressor<targets = 8, coefficients = {numbers}, intercepts = {numbers}>(x)"
    face = opened(model(f"(float[1,1] x) => (float[1,8] y) {{ {node} }}", imports=ML), "linear", "coefficients")
    face.bench.press(face.bench.sheet, "next")
    table = face.form("sheet").find("table").table
    assert (table.columns, table.rows) == (("Feature", "6", "7"), [("intercept", "6", "7"), ("x[0]", "6", "7")])
    assert [each.id for each in face.form("sheet").actions] == ["previous"]
    face.close()
