"""People open a broken model to repair it, so editing must hold up where nothing else does."""

import contextlib
import os
import random
import traceback

import numpy as np
import onnx
import pytest

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from support import editing, named
from support.mutations import mutated


def graphs_in(graph):
    yield graph
    for node in graph.nodes:
        for inner in node.subgraphs.values():
            yield from graphs_in(inner)


def edits_of(model, chance):
    """Edits at one place, which is mostly the place of a problem."""
    graphs = [each for root in (model.graph, *model.functions) for each in graphs_in(root)]
    pairs = [(graph, node) for graph in graphs for node in graph.nodes]
    faulty = {problem.node for problem in model.problems}
    fixes = [problem.fix for problem in model.problems if problem.fix]
    if not pairs:
        return [*fixes, model.add_shapes]
    graph, node = chance.choices(pairs, [1 + 10 * (node in faulty) for _, node in pairs])[0]
    value = chance.choice([*node.inputs, *node.outputs, *(each.name for each in graph.inputs)] or ["x"])
    attribute = chance.choice([*node.attributes, "axis"])
    return [
        *fixes[:4],
        model.add_shapes,
        lambda: setattr(node, "name", "mended"),
        lambda: setattr(node, "op_type", "Identity"),
        lambda: node.attributes.__setitem__(attribute, chance.choice([1, [1, 0], "a"])),
        lambda: node.attributes.__setitem__(attribute, node.attributes.get(attribute, 0)),
        lambda: attribute in node.attributes and node.attributes.__delitem__(attribute),
        lambda: model.connect(node, 0, value),
        lambda: model.set_node_output(node, 0, "fresh"),
        lambda: model.remove_node(node, bypass=chance.random() < 0.5),
        lambda: graph.paste_nodes(model.copy_nodes([node])),
        lambda: graph.add_node("Neg", [value], ["negated"]),
        lambda: graph.rename(value, "renamed"),
        lambda: graph.set_type(value, "float32", [2, "n"]),
        lambda: graph.set_elements(value, ..., 1),
        lambda: graph.initializers.__setitem__(value, np.ones(2, np.float32)),
        lambda: graph.set_inputs(graph.inputs[1:]),
        lambda: graph.set_outputs([*graph.outputs[1:], value]),
    ]


def state(model):
    """An edit writes a name that is not UTF-8 as text, and saving restores it: so the count of its places varies."""
    problems, types = editing.state(model)
    others = [each for each in problems if each[1] != "not-utf8"]
    return others, len(others) < len(problems), types


def repair(model, chance):
    original = editing.data(model)
    for _ in range(6):
        edit, before = chance.choice(edits_of(model, chance)), editing.data(model)
        try:
            edit()
        except onnxlens.Error:
            assert editing.data(model) == before
    assert state(model) == state(onnxlens.load(editing.data(model)))
    while model.undo():
        pass
    assert editing.data(model) == original


def test_edits_to_a_damaged_model_are_followed_and_undone_exactly(effort):
    sources = [EXAMPLE_MODEL, *(path for path in named.corpus_files() if 0 < path.stat().st_size < 8000)]
    failures, opened, first = {}, 0, int(os.environ.get("ONNXLENS_SEED", "0"))
    for seed in range(first, first + 200 * effort):
        chance = random.Random(seed)
        with contextlib.suppress(onnxlens.LoadError):
            model = onnxlens.load(mutated(chance.choice(sources).read_bytes(), chance))
            opened += 1
            try:
                repair(model, chance)
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1][:2]
                failures.setdefault(place, f"seed {seed}: {traceback.format_exc(-3)}")
    assert opened > 120 * effort
    assert not failures, "\n".join(failures.values())


@pytest.mark.parametrize("location", [None, "", "absent.data", "../outside.data", "/absolute.data"])
@pytest.mark.parametrize("size", [2, 2**16])
def test_values_given_to_a_tensor_whose_data_is_lost_are_saved(tmp_path, location, size):
    proto = editing.proto(f"g (float[{size}] x) => (float[{size}] y) {{ y = Add(x, w) }}")
    lost = proto.graph.initializer.add(name="w", dims=[size], data_type=1, data_location=onnx.TensorProto.EXTERNAL)
    if location is not None:
        lost.external_data.add(key="location", value=location)
    model, values = onnxlens.load(proto, folder=tmp_path), np.arange(size, dtype=np.float32)
    assert model.problems
    model.initializers["w"] = values
    model.save(tmp_path / "mended.onnx")
    for saved in (onnx.load(tmp_path / "mended.onnx"), onnx.load_from_string(model.to_bytes())):
        onnx.checker.check_model(saved, full_check=True)
        np.testing.assert_array_equal(onnx.numpy_helper.to_array(saved.graph.initializer[0]), values)
