import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper

import onnxlens
from onnxlens.core.scene.dragging import drag
from onnxlens.core.scene.hits import hit
from support import named, scene_models
from support.scene_checks import assert_complete, assert_tidy, scene_of


def check(model, **look):
    for blocks in ("auto", "open"):
        scene = scene_of(model, blocks, **look)
        assert_tidy(scene)
        assert_complete(scene)
    return scene


def test_corpus_is_drawn_tidily(corpus_file):
    check(model := onnxlens.load(corpus_file))
    check(model, essential=True)


@pytest.mark.parametrize("name", named.NAMES)
def test_named_models_are_drawn_tidily(named_model, name):
    check(model := onnxlens.load(named_model(name)))
    if name != "decoder-126":  # which would only repeat decoder-32's layers
        check(model, essential=True)


@pytest.mark.parametrize(("name", "essential"), [("decoder-2", False), ("decoder-2", True), ("ResNet-50", False)])
def test_left_to_right(named_model, name, essential):
    scene = check(onnxlens.load(named_model(name)), horizontal=True, names=True, essential=essential)
    assert scene.area.width > 5 * scene.area.height


@st.composite
def tangles(draw):
    """Any wiring, with cycles, dangling inputs, repeated outputs and scopes that interleave."""
    size = draw(st.integers(1, 30))
    value = st.sampled_from(["x", "", "nowhere", *(f"v{k}" for k in range(size))])
    scopes = st.sampled_from(["", "/a/", "/b/", "/a/c/", "/layer.0/", "/layer.1/", "/layer.2/"])
    nodes = [
        helper.make_node(
            draw(st.sampled_from(["Add", "Constant", "Concat", "Shape"])),
            draw(st.lists(value, max_size=3)),
            [f"v{k}", *draw(st.lists(value, max_size=1))],
            f"{draw(scopes)}n",
        )
        for k in range(size)
    ]
    return scene_models.of_nodes(nodes, outputs=draw(st.lists(value, max_size=3)))


@settings(max_examples=150)
@given(tangles(), st.booleans(), st.booleans())
def test_any_broken_graph_is_drawn_tidily(proto, horizontal, essential):
    from onnxlens.core.scene.builder import SceneBuilder
    from onnxlens.core.scene.options import Arrangement, Look

    document, look = onnxlens.load(proto)._document, Look(horizontal=horizontal, essential=essential)
    index, builder = document.index, SceneBuilder(document.index, document.checker)
    document.checker.work()
    assert_tidy(builder.build(index.main, Arrangement(look)))
    builder.group(index.main)
    for blocks in ("folded", "open"):
        assert_tidy(builder.build(index.main, Arrangement(look, blocks)))


def test_a_very_wide_graph_is_drawn():
    nodes = [helper.make_node("Relu", ["x"], [f"v{k}"]) for k in range(1500)]
    nodes.append(helper.make_node("Concat", [f"v{k}" for k in range(1500)], ["y"], axis=0))
    check(onnxlens.load(scene_models.of_nodes(nodes)))


def test_edges_that_skip_most_of_a_graph_end_in_tags_that_know_each_other():
    """A training graph: every forward value is read again on the way back."""
    depth = 300
    nodes = [helper.make_node("Relu", [f"f{k}"], [f"f{k + 1}"]) for k in range(depth)]
    back = [f"f{depth}", *(f"b{k}" for k in range(depth))]
    nodes += [helper.make_node("Mul", [back[k], f"f{depth - k - 1}"], [back[k + 1]]) for k in range(depth)]
    scene = check(onnxlens.load(scene_models.of_nodes(nodes, ["f0"], back[-1:])))
    tags = [box for box in scene.boxes.values() if box.kind == "tag"]
    assert len(tags) > depth
    assert all(tag.twin.name == tag.name for tag in tags)


def test_equal_layers_share_one_layout(named_model):
    scene = scene_of(onnxlens.load(named_model("decoder-32")), "open")
    layers = [box for box in scene.boxes.values() if box.name == "self_attn"]
    assert len(layers) == 32
    assert len({layer.inside.edges[0].route for layer in layers}) <= 3


def test_a_dragged_box_takes_its_edges_along():
    model = onnxlens.load(scene_models.chain(["a", "b", "c"]))
    scene = scene_of(model)
    box = scene.shown_in[model.node("b")._node]
    before = box.area
    drag(scene, box, 200, 0)
    assert box.area == before.moved(200, 0)
    assert hit(scene, box.area.centre, 1) is box
    assert hit(scene, (box.area.centre[0], box.area.top - 3), 1).names == ["v0"]
    assert hit(scene, (box.area.centre[0], box.area.bottom + 3), 1).names == ["v1"]
