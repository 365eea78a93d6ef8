"""The latest call decides what is on show, however late the work for an earlier one ends."""

import threading
from contextlib import contextmanager
from functools import partial

import pytest

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.workbench.features.running.runner import Runner
from support.scene_models import branching


@contextmanager
def held_up(wire, lane):
    begun, gate = threading.Event(), threading.Event()
    with wire.view._turn() as bench:
        bench.jobs.start(lane, "", lambda _: (begun.set(), gate.wait()), lambda _: None)
    try:
        assert begun.wait(60)
        yield
    finally:
        gate.set()
    wire.settle()


def in_focus(wire):
    return wire.bench.drawing.scene.boxes[wire.state["focus"]["key"]].name


def selected(wire):
    return [each.name for each in wire.view.selection]


@pytest.fixture
def wire(connect):
    """Its run makes a NaN at the node 'log'."""
    model = onnxlens.load(EXAMPLE_MODEL)
    model.add_node("Log", ["block_conv_output"], ["logarithm"], name="log")
    model.connect(model.node("block_relu"), 0, "logarithm")
    return connect(model)


@pytest.fixture
def debugger(wire):
    debugger = onnxlens.Debugger(wire.view.model, onnxlens.sample_inputs(wire.view.model))
    debugger.break_on_nonfinite = True
    return debugger


@pytest.mark.parametrize("move", [lambda _: None, onnxlens.Debugger.step, onnxlens.Debugger.resume])
def test_a_focus_outlasts_what_the_debugger_did_before_it(wire, debugger, move):
    with held_up(wire, "run"):
        wire.view.debugger = debugger
        move(debugger)
        wire.view.focus("head_softmax")
    assert (in_focus(wire), selected(wire)) == ("head_softmax", ["head_softmax"])


def test_a_selection_outlasts_an_earlier_stop_and_leaves_it_the_camera(wire, debugger):
    with held_up(wire, "run"):
        wire.view.debugger = debugger
        debugger.resume()
        wire.view.select("stem_conv")
    assert (in_focus(wire), selected(wire)) == ("log", ["stem_conv"])


def test_a_move_after_a_focus_is_followed(wire, debugger):
    with held_up(wire, "run"):
        wire.view.debugger = debugger
        wire.view.focus("head_softmax")
        debugger.resume()
    assert (in_focus(wire), selected(wire)) == ("log", ["log"])


def test_a_run_that_is_under_way_shows_where_it_stops(wire, debugger):
    wire.view.debugger = debugger
    wire.settle()
    with held_up(wire, "run"):
        with wire.view._turn() as bench:
            Runner.of(bench).move(type(debugger._stepper).resume)
        wire.view.focus("head_softmax")
    assert (in_focus(wire), selected(wire)) == ("log", ["log"])


def test_a_failure_that_an_edit_causes_after_a_focus_is_shown(wire, debugger):
    debugger.resume()
    with held_up(wire, "run"):
        wire.view.debugger = debugger
        wire.view.focus("head_softmax")
        wire.view.model.node("stem_conv").attributes["group"] = 7
    assert in_focus(wire) == "stem_conv"


def test_a_focus_comes_back_from_the_subgraph_of_the_one_before(connect):
    wire = connect(branching())
    inner = wire.view.model.node("choice").subgraphs["then_branch"].nodes[0]
    with held_up(wire, "layout"):
        wire.view.fold()
        wire.view.focus(inner)
        wire.view.focus("relu")
    assert (in_focus(wire), len(wire.bench.drawing.trail)) == ("relu", 1)


def test_observers_of_two_views_may_read_each_other_s_model(connect):
    wires, both_inside, read = [connect(), connect()], threading.Barrier(2), []

    def read_the_other(other, _):
        both_inside.wait(30)
        with other.view._turn():
            read.append(len(other.view.model.to_bytes()))

    for wire, other in (wires, wires[::-1]):
        wire.view.observe(partial(read_the_other, other), "selection")
    keys = [wire.state["scene"]["panels"][""]["keys"][1] for wire in wires]
    clicks = [
        threading.Thread(target=partial(wire.ask, "click", target=key), daemon=True)
        for wire, key in zip(wires, keys, strict=True)
    ]
    for click in clicks:
        click.start()
    for click in clicks:
        click.join(60)
    assert len(read) == 2
