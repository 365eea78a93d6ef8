"""What the picture says."""

from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnxlens
from onnxlens.core.graph.types import ValueType
from onnxlens.core.scene.labels import type_label
from onnxlens.core.scene.shapes import Text
from onnxlens.core.scene.theme import text_width
from support import scene_models
from support.scene_checks import scene_of

SVG = "{http://www.w3.org/2000/svg}"


def words(scene, model, name):
    return [shape.text for shape in scene.shown_in[model.node(name)._node].card.shapes if isinstance(shape, Text)]


def conv():
    node = helper.make_node("Conv", ["x", "w", "b"], ["y"], "conv", strides=[2, 2], dilations=[1, 1], group=1)
    arrays = {"w": np.zeros((8, 3, 3, 3), np.float32), "b": np.zeros(8, np.float32)}
    return onnxlens.load(
        scene_models.of_nodes([node], initializers=map(numpy_helper.from_array, arrays.values(), arrays))
    )


@pytest.mark.parametrize(
    ("look", "expected"),
    [
        ({}, ["Conv", "W", "‹8×3×3×3›", "B", "‹8›", "strides", "[2, 2]"]),
        ({"weights": False}, ["Conv", "strides", "[2, 2]"]),
        ({"attributes": False, "weights": False, "names": True}, ["Conv", "conv"]),
    ],
)
def test_rows_follow_the_toggles_and_leave_out_defaults(look, expected):
    model = conv()
    assert words(scene_of(model, **look), model, "conv") == expected


@pytest.mark.parametrize(("array", "shown"), [(np.int64(-1), "-1"), (np.False_, "false"), (np.array([0.5]), "[0.5]")])
def test_a_small_constant_is_a_row_with_its_value(array, shown):
    constant = helper.make_node("Constant", [], ["c"], value=numpy_helper.from_array(np.asarray(array)))
    model = onnxlens.load(scene_models.of_nodes([constant, helper.make_node("Add", ["x", "c"], ["y"], "add")]))
    scene = scene_of(model)
    assert words(scene, model, "add") == ["Add", "B", shown]
    assert sum(box.kind == "node" for box in scene.boxes.values()) == 1


def test_a_branch_shows_what_it_reads_from_outside_as_outer():
    model = onnxlens.load(scene_models.branching())
    scene = scene_of(model)
    assert words(scene, model, "add") == ["Add", "B (outer)", "[1, 2]"]
    assert {box.name for box in scene.boxes.values() if box.key.startswith("outer")} == {"a", "b"}


def test_a_value_that_only_a_loop_body_reads_has_an_edge_to_the_loop():
    model = onnxlens.load(
        scene_models.parsed("""g (float[2] x, int64 n) => (float[2] y) {
          [relu] a = Relu(x)
          [loop] y = Loop(n, "", x) <body = b (int64 i, bool c, float[2] s) => (bool c, float[2] t) { t = Add(s, a) }>
        }""")
    )
    scene = scene_of(model, "folded")
    (net,) = scene.nets[scene.scope, "a"]
    assert (net.source.name, [box.name for box in net.targets]) == ("relu", ["loop"])


def test_an_open_loop_shows_the_constants_that_it_takes():
    model = onnxlens.load(
        scene_models.parsed("""g (float[2] x) => (float[2] y, float[2] z) <float[2] w = {1, 2}> {
          n = Constant<value = int64 {3}>()
          [add] z = Add(x, w)
          [loop] y = Loop(n, "", w) <body = b (int64 i, bool c, float[2] s) => (bool c, float[2] t) { t = Add(s, x) }>
        }""")
    )
    scene = scene_of(model, "open")
    for name in ("n", "w"):
        (net,) = scene.nets[scene.scope, name]
        assert (net.source.key.startswith("weight"), [box.name for box in net.targets]) == (True, ["loop"])
    assert (scene.scope, "w") not in scene_of(model, "folded").nets


def test_svg_has_a_group_for_each_operator_and_block(named_model, tmp_path):
    model = onnxlens.load(named_model("decoder-2"))
    onnxlens.render(model, tmp_path / "all.svg", expand=True)
    groups = ElementTree.parse(tmp_path / "all.svg").getroot().findall(f"{SVG}g")
    names = {kind: [g.find(f"{SVG}title").text for g in groups if g.get("class") == kind] for kind in ("node", "block")}
    assert sorted(names["node"]) == sorted(node.name for node in model.nodes if node.op_type != "Constant")
    assert names["block"].count("self_attn") == 2
    assert all(float(g.find(f"{SVG}rect").get("width")) > 0 for g in groups if g.get("class") in names)


def test_an_operator_with_open_bodies_is_still_a_node_in_svg(tmp_path):
    onnxlens.render(scene_models.branching(), tmp_path / "g.svg", expand=True)
    groups = ElementTree.parse(tmp_path / "g.svg").getroot().findall(f"{SVG}g")
    titles = {g.find(f"{SVG}title").text for g in groups if g.get("class") in ("node", "block")}
    assert titles >= {"relu", "call", "double", "choice", "add", "neg"}


def test_names_stay_text_in_svg(tmp_path):
    onnxlens.render(scene_models.hostile(), tmp_path / "g.svg")
    root = ElementTree.parse(tmp_path / "g.svg").getroot()
    assert {each.tag.removeprefix(SVG) for each in root.iter()} <= {
        "svg",
        "style",
        "g",
        "title",
        "rect",
        "text",
        "path",
    }
    titles = {title.text for title in root.iter(f"{SVG}title")}
    assert titles >= {*scene_models.HOSTILE[:2], "line\\nbreak\\x1b[31m", *scene_models.HOSTILE[3:]}


def test_names_stay_text_in_dot(tmp_path):
    onnxlens.render(scene_models.hostile(), tmp_path / "g.dot")
    graph = pygraphviz.AGraph(string=(tmp_path / "g.dot").read_text("utf-8"))
    assert (len(graph.nodes()), len(graph.edges())) == (11, 10)
    drawn = {text.text for text in ElementTree.fromstring(graph.draw(format="svg", prog="dot")).iter(f"{SVG}text")}
    assert drawn >= {scene_models.HOSTILE[1], scene_models.HOSTILE[3]}
    assert any(text.startswith("<b>bold</b>") for text in drawn)


def test_labels_shorten_names_only_while_they_stay_apart():
    names = frozenset({"batch_size", "sequence_length", "source_length"})
    value_type = ValueType("tensor", TensorProto.FLOAT, ("batch_size", "sequence_length + source_length", 384))
    labels = list(dict.fromkeys(type_label(value_type, names, room) for room in range(400, 0, -2)))
    assert labels[:3] == ["f32[batch×(seq+source)×384]", "[batch×(seq+source)×384]", "f32[B×(seq+source)×384]"]
    numbered = ValueType("tensor", TensorProto.FLOAT, ("p2o.DynamicDimension.0", "p2o.DynamicDimension.1", "past"))
    assert type_label(numbered, frozenset(numbered.shape), 300) == "f32[P0×P1×past]"
    halved = ValueType("tensor", TensorProto.FLOAT, ("((p2o.DynamicDimension.1) + 1)//2",))
    assert type_label(halved, frozenset(numbered.shape), 300) == "f32[⌈P1/2⌉]"
    padded = ValueType("tensor", TensorProto.FLOAT, ("((p2o.DynamicDimension.1) + 3)//2",))
    assert type_label(padded, frozenset(numbered.shape), 300) == "f32[((P1+3)//2)]"
    assert labels[-3:] == ["[B×…×384]", "f32", ""]
    assert all(text_width(type_label(value_type, names, room), "label") <= room for room in range(300))
