"""What all transforms share: all or nothing, verification, and weights that stay on disk."""

import numpy as np
import pytest

import onnxlens
from onnxlens.core.document.model import document_of
from onnxlens.core.edit.steps import SetField
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.extract import cutting
from onnxlens.core.transform.proposal import Proposal, Recipe
from onnxlens.core.transform.simplify import simplifying
from support import editing, running
from support.transforming import assert_same_outputs, model, operators, refused

GRAPH = "(float[n,64] x) => (float[n,64] y) { t = Transpose(w) a = MatMul(x, t) b = MatMul(a, v) y = Relu(b) }"
WEIGHTS = {"w": (64, 64), "v": (64, 64)}


def last_becomes(op_type):
    return Recipe("Swap", lambda draft: draft.apply(SetField(draft.index.main.nodes[-1], "op_type", op_type)), "pass")


def test_verifying_refuses_another_result():
    error = refused(model(GRAPH, WEIGHTS), lambda each: Proposal(each, [last_becomes("Neg")], verify=True))
    assert "not the same" in str(error) and "'y'" in str(error)
    report = onnxlens.simplify(model(GRAPH, WEIGHTS), verify={"x": np.ones((5, 64), np.float32)})
    assert [each.name for each in report.deviations] == ["y"] and report.max_abs_error < 1e-2


def test_a_result_with_new_errors_is_refused_and_names_the_node():
    original = model(GRAPH, WEIGHTS)
    assert refused(original, lambda each: Proposal(each, [last_becomes("Add")])).nodes == [original.nodes[-1]]


def test_a_model_that_does_not_run_cannot_be_verified():
    custom = model("(float[2] x) => (float[2] y) { a = Identity(x) y = my.Op(a) }", imports=', "my": 1')
    assert "does not run" in str(refused(custom, lambda each: onnxlens.simplify(each, verify=True)))
    assert onnxlens.simplify(custom).max_abs_error is None
    assert operators(custom) == ["Op"]


@pytest.mark.parametrize("after", [1, 5, 12])
def test_cancelling_leaves_nothing(after):
    original, calls = model(GRAPH, WEIGHTS), []
    before, blobs = editing.data(original), len(document_of(original).index.store._blobs)
    progress = onnxlens.Progress(lambda *_: calls.append(0) or (len(calls) == after and progress.cancel()))
    with pytest.raises(onnxlens.CancelledError):
        onnxlens.simplify(original, progress=progress)
    assert (editing.data(original), len(document_of(original).index.store._blobs)) == (before, blobs)


def test_an_edit_made_meanwhile_is_not_overwritten():
    original = model(GRAPH, WEIGHTS)
    proposal = Proposal(original, [simplifying()])
    original.rename("b", "mine")
    with pytest.raises(onnxlens.TransformError, match="was edited"):
        proposal.commit()
    assert len(original.nodes) == 4 and len(proposal.as_model().nodes) == 3


@pytest.mark.parametrize("cuts", [False, True])
def test_the_model_can_be_edited_all_the_while_and_the_result_is_verified_against_a_snapshot(cuts, monkeypatch):
    original, seen = model(GRAPH, WEIGHTS), []
    lock = document_of(original).index.lock

    def edit(*_):
        seen.append(lock._is_owned())
        original.initializers["v"] = np.full((64, 64), len(seen), np.float32)

    rescan = Draft.rescan  # which is part of making the draft
    monkeypatch.setattr(Draft, "rescan", lambda draft: edit() or rescan(draft))
    monkeypatch.setattr("onnxlens.core.transform.extract._rename_clashes", edit)
    recipe = cutting(original, [], ["b", "y"]) if cuts else simplifying()
    proposal = Proposal(original, [recipe], verify=True, progress=onnxlens.Progress(edit))
    assert len(seen) > 2 and not any(seen) and proposal.report.max_abs_error < 1e-2
    with pytest.raises(onnxlens.TransformError, match="was edited"):
        proposal.commit()


def test_transforms_join_an_edit_and_its_script():
    original = model(GRAPH, WEIGHTS)

    def both(each):
        with each.edit("Prepare"):
            each.set_type("x", shape=[3, 64])
            onnxlens.simplify(each)
            onnxlens.convert_precision(each, "fp16", keep=[each.nodes[-1]])

    editing.check_edit(original, both)
    assert original.problems == [] and "onnxlens.simplify(model)" in original.script()


TRANSFORMS = {
    "simplify": onnxlens.simplify,
    "fp16": lambda each: onnxlens.convert_precision(each, "fp16"),
    "int8": lambda each: onnxlens.convert_precision(each, "int8"),
    "int4": lambda each: onnxlens.convert_precision(each, "int4"),
    "extract": lambda each: onnxlens.extract(each, inputs=["x"]),
    "merge": lambda each: onnxlens.merge(each, each),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_external_data_gives_the_same_result_and_stays_external(transform, tmp_path):
    (source := tmp_path / "in").mkdir()
    (target := tmp_path / "out").mkdir()
    model(GRAPH, WEIGHTS).save(source / "m.onnx", external_data=True)
    files = {path: path.read_bytes() for path in source.iterdir()}
    results = []
    for each in (onnxlens.load(source / "m.onnx"), model(GRAPH, WEIGHTS)):
        made = transform(each)
        results.append(made if isinstance(made, onnxlens.Model) else each)
    results[0].save(target / "m.onnx")
    inputs = onnxlens.sample_inputs(results[1])
    assert_same_outputs(
        {"y": running.session(target / "m.onnx").run(None, inputs)[0]},
        {"y": next(iter(onnxlens.run(results[1], inputs).values()))},
        5e-3,
    )
    assert len(list(target.iterdir())) > 1
    assert {path: path.read_bytes() for path in source.iterdir()} == files


def test_a_model_with_training_graphs_is_refused():
    proto = model(GRAPH, WEIGHTS).to_proto()
    proto.training_info.add().update_binding.add(key="w", value="new_w")
    assert "training" in str(refused(onnxlens.load(proto), onnxlens.simplify))


def test_missing_data_is_never_converted(tmp_path):
    model(GRAPH, WEIGHTS).save(tmp_path / "m.onnx", external_data=True)
    next(path for path in tmp_path.iterdir() if path.name != "m.onnx").unlink()
    broken = onnxlens.load(tmp_path / "m.onnx")
    assert "is missing" in str(refused(broken, TRANSFORMS["fp16"]))
    assert not onnxlens.simplify(broken).changed


def test_an_edit_that_was_taken_back_does_not_outdate_a_proposal():
    original = model(GRAPH, WEIGHTS)
    proposal = Proposal(original, [simplifying()])
    with document_of(original).history.rehearsal():
        original.nodes[-1].op_type = "Neg"
        midway = Proposal(original, [simplifying()])
    assert proposal.is_current and not midway.is_current
    original.nodes[-1].op_type = "Abs"
    assert not proposal.is_current and not midway.is_current
