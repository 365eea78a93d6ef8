"""What a person does while a long edit has the model comes out as it would have without the wait."""

from random import Random

import numpy as np
import pytest

from onnxlens.core.workbench.features.editing import commands, undo
from onnxlens.core.workbench.features.running.runner import Runner
from onnxlens.core.workbench.features.tensors.open_tensor import OpenTensor
from support.effort import EFFORT, SEED
from support.faceless import Faceless
from support.running import parse

NAMES = [f"n{k}" for k in range(8)]
CHAIN = "(float[2] v0) => (float[2] v8) {" + " ".join(f"[n{k}] v{k + 1} = Elu(v{k})" for k in range(8)) + "}"
WEIGHTED = (
    "(float[2,2,2] x) => (float[2,2,2] y) <float[2,2,2] w = {0,0,0,0,0,0,0,0}> { [elu] a = Elu(x) y = Add(a, w) }"
)


def type_into(person, field_id, text):
    panel = person.bench.panels["inspector"]
    person.bench.submit(panel, panel.form.id, field_id, text)


def do(person, nodes, action, name, number):
    person.bench.select([nodes[name]])
    person.bench.selection.prune()
    if action != "type":
        person.run(action)
    elif person.bench.selection.only:
        type_into(person, "attribute:alpha", str(number))


@pytest.mark.parametrize("seed", range(12 * EFFORT))
def test_actions_in_any_order_and_at_any_pace_give_the_same_model(seed, monkeypatch):
    monkeypatch.setattr(commands, "MOST_QUICK_NODES", 0)
    monkeypatch.setattr(undo, "_MOST_QUICK_STEPS", 0)
    random, people = Random(SEED + seed), [Faceless(parse(CHAIN), threaded) for threaded in (False, True)]
    nodes = [{name: person.node(name) for name in NAMES} for person in people]
    for number in range(2, 27):
        action, name = random.choice(["delete", "type", "type", "undo", "undo", "redo"]), random.choice(NAMES)
        with people[1].bench.document.index.lock:  # a person sees the model before or after an edit, not during it
            if all(each[name].alive for each in nodes):
                for person, own in zip(people, nodes, strict=True):
                    do(person, own, action, name, number)
        people[1].pump(random.choice([0, 0, 1, 3]))
    people[1].pump()
    assert people[1].model.to_bytes() == people[0].model.to_bytes()
    for person in people:
        person.close()


@pytest.fixture
def waiting():
    """Its long edit ends only when it is pumped."""
    person = Faceless(parse(WEIGHTED), threaded=True)
    person.run("run")
    person.run("run")
    person.pump()
    person.bench.edits.run("Long", tuple, lambda _: None, is_long=True)
    yield person
    person.close()


def test_cells_go_to_the_slice_that_they_were_typed_in(waiting):
    tensors = OpenTensor.of(waiting.bench)
    tensors.show(waiting.value("w"))
    tensors.view.fill(range(1), range(1), "7")
    tensors.view.set_axis(0, "1")
    tensors.show(waiting.value("a"))
    for column in (0, 1):
        tensors.view.fill(range(1), range(column, column + 1), "9")
    waiting.pump()
    assert np.argwhere(waiting.model.initializers["w"]).tolist() == [[0, 0, 0]]
    assert Runner.of(waiting.bench).value("a").value[0, 0].tolist() == [9, 9]


def test_an_entry_that_cannot_be_made_by_then_is_reported(waiting):
    waiting.bench.select([waiting.value("x")])
    type_into(waiting, "name", "image")
    type_into(waiting, "shape", "2, 2, 2")
    waiting.select("elu")
    type_into(waiting, "attribute:alpha", "words")
    waiting.bench.select([waiting.value("y")])
    waiting.pump()
    assert "'2, 2, 2' was not entered" in waiting.errors[0] and "'alpha' was not changed" in waiting.errors[-1]
    assert waiting.bench.selection.only.name == "y"
    waiting.errors.clear()


def test_a_script_s_model_is_journalled_from_its_first_long_edit_by_hand(waiting):
    waiting.bench.edits.run("Longer", lambda: waiting.model.rename("x", "image"), lambda _: None, is_long=True)
    waiting.pump()
    assert waiting.workspace.current.kept


def test_what_is_asked_for_during_a_transform_comes_after_it():
    person = Faceless(parse("(float[2] x) => (float[2] y) { a = Identity(x) y = Neg(a) }"), threaded=True)
    person.model.rename("x", "image")
    person.pump()
    person.run("simplify")
    person.answer("Simplify")
    person.run("undo")
    person.pump()
    assert (person.notices, person.model.inputs[0].name) == (["Undone: Simplify"], "image")
    person.close()
