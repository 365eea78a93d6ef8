"""The view as a cell uses it."""

import gc
import subprocess
import sys
import threading
import weakref
from xml.etree import ElementTree

import numpy as np
import pytest

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL


def titles(wire):
    scene = wire.state["scene"]
    return {title: key in scene["panels"] for key, title in scene["titles"].items()}


def test_the_selection_goes_both_ways(connect):
    wire = connect()
    view, model, seen = wire.view, wire.view.model, []
    view.observe(lambda change: seen.append(change["new"]), "selection")
    wire.ask("click", target=wire.bench.drawing.box_of(model.nodes[1]._node).key)
    assert seen == [(model.node("stem_relu"),)]
    view.select("head_linear", model.value("image"), "logits")
    assert view.selection == (model.node("head_linear"), model.value("image"), model.value("logits"))
    assert len(wire.state["selection"]["boxes"]) == 2 and wire.state["selection"]["nets"]
    model.remove_node(model.node("head_linear"))
    wire.settle()
    assert view.selection == (model.value("image"), model.value("logits"))


def test_an_observer_that_fails_is_told_of_and_stops_nothing(connect):
    wire = connect()
    wire.view.observe(lambda change: 1 / 0, "selection")
    wire.command("walk_down")
    assert "ZeroDivisionError" in wire.events.pop()["text"]
    assert wire.view.selection == (wire.view.model.value("image"),)
    assert wire.state["inspector"]["title"] == "image"


def test_what_is_not_in_the_model_is_refused_and_changes_nothing(connect):
    view, other = connect().view, onnxlens.load(EXAMPLE_MODEL)
    view.select("stem_conv")
    for stranger in ("nowhere", other.nodes[0], other.inputs[0], 5):
        with pytest.raises(onnxlens.Error):
            view.select(stranger)
    with pytest.raises(onnxlens.Error, match="0 blocks"):
        view.fold("nowhere")
    assert view.selection == (view.model.node("stem_conv"),)
    with pytest.raises(onnxlens.LoadError):
        onnxlens.show(b"not a model")


def test_a_cell_focuses_folds_and_colours(connect, named_model):
    wire = connect(named_model("decoder-2"))
    view = wire.view
    softmax = [node for node in view.model.nodes if node.op_type == "Softmax"][1]
    view.fold()
    wire.settle()
    assert not any(titles(wire).values())
    view.focus(softmax)
    wire.settle()
    key = wire.bench.drawing.box_of(softmax._node).key
    assert wire.state["focus"]["key"] == key
    assert wire.state["inspector"]["title"] == "Softmax"
    view.fold("layers.1/self_attn")
    wire.settle()
    block = wire.bench.drawing.box_of(softmax._node)
    assert block.name == "self_attn"
    wire.ask("click", target=block.key)
    assert softmax in view.selection and len(view.selection) > 20
    with pytest.raises(onnxlens.Error, match="2 blocks"):
        view.unfold("self_attn")

    view.colour({softmax: 3.5, view.model.nodes[-1].name: np.float32(1)}, "Mine")
    tints = wire.state["tints"]
    assert tints["title"] == "Mine"
    assert "3.5" in str(tints["cards"][str(tints["boxes"][block.key])])
    view.colour(None)
    view.unfold()
    wire.settle()
    blocks = [box for box in wire.bench.drawing.scene.boxes.values() if box.kind == "block"]
    assert wire.state["tints"] is None and len(blocks) > 8 and all(titles(wire)[box.title] for box in blocks)


def test_the_debugger_is_shared_with_the_cell(connect):
    wire = connect()
    view = wire.view
    assert view.debugger is None
    wire.command("step")
    view.debugger.step()
    wire.settle()
    assert "step 2 of" in wire.state["run"]["subtitle"]

    other = onnxlens.load(EXAMPLE_MODEL)
    view.debugger = debugger = onnxlens.Debugger(other, onnxlens.sample_inputs(other))
    wire.settle()
    wire.command("step")
    assert (view.model, view.debugger, debugger.position) == (other, debugger, 1)
    view.debugger = None
    assert wire.state["run"] is None


def test_a_new_model_does_not_cost_the_edits_that_only_the_view_holds(connect):
    wire = connect()
    first = wire.view.model
    first.nodes[-1].attributes["axis"] = 0
    wire.view.model = onnxlens.load(EXAMPLE_MODEL)
    wire.settle()
    assert [(tab["modified"], tab["current"]) for tab in wire.state["tabs"]] == [(True, False), (False, True)]
    wire.ask("tab", position=0)
    wire.command("close")
    assert "unsaved edits" in wire.state["dialog"]["title"]
    wire.press("dialog", "discard")
    assert len(wire.state["tabs"]) == 1 and wire.view.model is not first


def test_a_view_can_be_used_inside_an_edit_and_the_browser_waits_for_its_end(connect):
    model = onnxlens.load(EXAMPLE_MODEL)
    wire = connect(model)
    wire.view.select("head_softmax")
    entry = {"slot": "inspector", "form": wire.state["inspector"]["id"], "field": "attribute:axis", "text": "0"}
    with pytest.raises(ZeroDivisionError), model.edit("Fails"):
        model.rename("logits", "scores")
        handler = threading.Thread(target=lambda: wire._exchange("submit", **entry))
        handler.start()
        handler.join()
        wire.view.focus("head_softmax")
        assert wire.view._repr_mimebundle_()
        raise ZeroDivisionError
    wire.settle()
    assert model.node("head_softmax").inputs == ("logits",)
    assert model.node("head_softmax").attributes["axis"] == 0


def test_a_storm_of_edits_takes_few_messages(connect):
    wire = connect()
    node, before = wire.view.model.nodes[-1], wire.number
    wire.view.select(node)
    for axis in range(1000):
        node.attributes["axis"] = axis
    wire.settle()
    assert "999" in str(wire.state["inspector"])
    assert wire.number - before < 500


def test_closing_frees_the_model():
    view = onnxlens.show(EXAMPLE_MODEL)
    view._repr_mimebundle_()
    view._session.wait(lambda: view._session.dispatcher.idle and not view._session.bench.jobs.active, 60)  # noqa: F821
    bench, model = weakref.ref(view._session.bench), view.model
    view.close()
    model.nodes[-1].attributes["axis"] = 0
    gc.collect()
    assert bench() is None
    with pytest.raises(onnxlens.Error, match="closed"):
        view.focus("stem_conv")
    document = weakref.ref(model._document)
    del view, model
    gc.collect()
    assert document() is None


def test_a_saved_notebook_has_a_picture_and_no_weights(named_model):
    view = onnxlens.show(named_model("MiniLM"))
    data, _ = view._repr_mimebundle_()
    assert data["application/vnd.jupyter.widget-view+json"]["model_id"] == view.model_id
    assert "encoder/layer" in "".join(ElementTree.fromstring(data["image/svg+xml"]).itertext())
    assert len(str(data)) < 30_000 and len(str(view.get_state())) < 250_000
    view.close()


def test_showing_loads_no_qt():
    code = "import sys, onnxlens; onnxlens.show(sys.argv[1])._repr_mimebundle_(); assert 'PySide6' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, EXAMPLE_MODEL], check=True)
