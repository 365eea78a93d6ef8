"""Setting something and setting it back gives the original bytes, which scripts, journals, undo and redo reproduce."""

import contextlib
import random
import shutil

import onnx
import pytest

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.document.recovery import Journal, find_recoverable
from onnxlens.core.graph.tensor_fields import tensors_in
from onnxlens.core.graph.traversal import all_scopes, is_sorted
from support import editing, named
from support.detours import (
    HARMLESS,
    KINDS,
    connection,
    detours,
    difference,
    new_node,
    node_on_edge,
    node_output,
    operator,
    renaming,
)
from support.effort import EFFORT, SEED
from support.unusual_models import broken, early, quirky


def go(edits):
    """An edit that is refused changes nothing, and the way goes on."""
    for edit in edits:
        with contextlib.suppress(onnxlens.EditError):
            edit()


def one_round(path, seed, folder):
    """Gives the number of detours that changed the model."""
    chance = random.Random(seed)
    model, plain = onnxlens.load(path), onnxlens.load(path)
    document, original = document_of(model), editing.data(model)
    journal = Journal(document, folder)

    if chance.random() < 0.3:  # start from a model that has been edited
        kinds = chance.choices(KINDS, k=2)
        for each in (model, plain):
            go(edit for detour in detours(each, f"{seed} before", kinds) if detour for edit in detour.away)
    kinds, staying = (
        chance.choices(KINDS, k=chance.choice([1, 1, 2, 4])),
        chance.choices(HARMLESS, k=chance.choice([0, 0, 2])),
    )
    if any(node.scope.opset(node.domain) is None for node in document.index.nodes.values()):  # the import would stay
        kinds = [kind for kind in kinds if kind not in (new_node, operator)]
    if not all(map(is_sorted, all_scopes(document.index))):  # edits sort what they touch, for good
        kinds = [kind for kind in kinds if kind not in (connection, node_output, new_node, node_on_edge, renaming)]
    has_errors = bool(editing.codes(plain, "error"))  # mended and then broken anew, it keeps the mended types
    kinds = kinds[:1] if has_errors else kinds
    ours, theirs = (detours(each, seed, kinds + staying) for each in (model, plain))
    taken = [detour for detour in ours[: len(kinds)] if detour]
    print(f"seed {seed}:", [kind.__name__ for kind, detour in zip(kinds + staying, ours, strict=True) if detour])

    in_one_step = chance.random() < 0.15
    with model.edit("All at once") if in_one_step else contextlib.nullcontext():
        go(edit for detour in taken for edit in detour.away[: 1 if has_errors else None])
        changed = editing.data(model) != editing.data(plain)
        for detours_that_stay in (ours, theirs):
            go(edit for detour in detours_that_stay[len(kinds) :] if detour for edit in detour.away)
        if not in_one_step and chance.random() < 0.3:
            done = len(document.history.done)
            document.history.go_to(chance.randint(0, done))
            document.history.go_to(done)
        if not in_one_step and chance.random() < 0.2:
            model.save(path.with_name("between.onnx"), force=True)
        for detour in chance.sample(taken, len(taken)) if chance.random() < 0.5 else reversed(taken):
            detour.back()
    result = editing.data(model)
    script = model.script()
    assert result == editing.data(plain), f"{difference(plain, model)}\n{script[script.index('def apply') :][:3000]}"

    assert editing.data(editing.replayed(script, path)) == result
    for written in list(folder.glob("*.journal")):  # a copy is what a crash would leave
        shutil.copy(written, folder / "crashed.journal")
    journal.close()
    for found in find_recoverable(folder):
        recovered = found.restore()
        again = Model(recovered.document)
        if document.file.path == path:
            assert editing.data(again) == editing.data(editing.replayed(again.script(), path)) == result
        else:  # it starts from the saved file, where an edited weight may have gone into a data file
            assert with_data(again) == with_data(model)
        recovered.close()
    done = len(document.history.done)
    document.history.go_to(0)
    assert editing.data(model) == original
    document.history.go_to(done)
    assert editing.data(model) == result
    return len(taken) * changed


def with_data(model):
    proto = model.to_proto()
    for tensor in tensors_in(proto):
        tensor.ClearField("data_location")
    return proto


def assert_law(path, rounds, folder):
    """The model is copied, with its data, so that it can be saved beside itself."""
    for file in {path, *(file.path for file in document_of(onnxlens.load(path)).file._data.files.values())}:
        shutil.copy(file, folder)
    seeds = range(SEED * 10**6, SEED * 10**6 + rounds * EFFORT)
    return sum(one_round(folder / path.name, f"{path.stem} {seed}", folder) for seed in seeds)


@pytest.mark.parametrize(("make", "rounds"), [(quirky, 100), (early, 30), (broken, 30)])
def test_in_a_small_model(make, rounds, tmp_path):
    (folder := tmp_path / "source").mkdir()
    onnx.save(make(), folder / f"{make.__name__}.onnx", save_as_external_data=True, location="weights.bin")
    assert assert_law(folder / f"{make.__name__}.onnx", rounds, tmp_path) > rounds / 2


@pytest.mark.parametrize(("name", "rounds"), [("example", 15), ("decoder-2", 4), ("decoder-12-dynamo", 1)])
def test_in_an_exported_model(name, rounds, tmp_path):
    assert_law(EXAMPLE_MODEL if name == "example" else named.model_path(name, None), rounds, tmp_path)


def test_in_the_corpus(corpus_file, tmp_path):
    assert_law(corpus_file, 1, tmp_path)
