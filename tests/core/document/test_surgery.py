import numpy as np
import onnx
import onnxruntime
import pytest

import onnxlens
from onnxlens.core.document import placement
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.document.recovery import Journal, find_recoverable
from onnxlens.core.scene.builder import SceneBuilder
from onnxlens.core.scene.options import Arrangement
from support import editing

NESTED = """
g (float[2] x, bool c, float[2] gain) => (float[2] y, float[2] z) <float[2] w = {1, 2}, float[2] gain = {1, 1}> {
  [abs] a = Abs(x)
  [choose] y = If(c) <
    then_branch = yes () => (float[2] u) { [inner] u = Mul(a, w) },
    else_branch = no () => (float[2] v) { [neg] v = Neg(a) }>
  [three] k = Constant<value_floats = [3.0, 3.0]>()
  [call] f = local.Twice(a)
  [sum] z = Sum(f, k, gain)
}
<domain: "local", opset_import: ["": 18]>
Twice (i) => (o) { [double] o = Add(i, i) }
"""
FEED = {"x": np.array([-1, 2], np.float32), "c": np.array(True)}


def nested():
    return editing.model(NESTED, imports=', "local": 1', ir=10)


def run(model, feed=FEED):
    onnx.checker.check_model(model.to_proto(), full_check=True)
    session = onnxruntime.InferenceSession(model.to_bytes())
    return {
        each.name: array.tolist() for each, array in zip(session.get_outputs(), session.run(None, feed), strict=True)
    }


def names(nodes):
    return [node.name for node in nodes]


def branch(model):
    return model.node("choose").subgraphs["then_branch"]


def test_walking_and_finding_go_in_file_order():
    model = nested()
    assert names(model.walk()) == ["abs", "choose", "inner", "neg", "three", "call", "sum", "double"]
    assert names(model.find("op:/^(sum|add|mul|abs)$/")) == ["abs", "inner", "sum", "double"]
    assert names(branch(model).find("type:float32")) == names(branch(model).walk()) == ["inner"]
    assert model.find("") == model.find("weight:w") == []
    assert model.node("double").graph == model.functions[0]
    model.node("neg").op_type = "Abs"
    assert names(model.find("op:Abs")) == ["abs", "neg"]
    model.undo()
    assert names(model.find("op:Abs")) == ["abs"]
    with pytest.raises(onnxlens.Error, match="not a regular expression"):
        model.find("/(/")
    with pytest.raises(onnxlens.NotFoundError):
        branch(model).node("neg")


def test_upstream_and_downstream_follow_captures():
    model = nested()
    assert names(model.node("abs").downstream()) == ["choose", "call", "sum"]
    assert names(model.node("sum").upstream()) == ["abs", "three", "call"]
    assert names(model.value("y").upstream()) == ["abs", "choose"]
    assert names(model.value("w").downstream()) == ["choose"]


def test_only_constants_have_arrays():
    model = nested()
    assert branch(model).value("w").array.tolist() == [1, 2]
    assert model.value("k").array.tolist() == [3, 3]
    assert [model.value(name).array for name in ("x", "a", "gain")] == [None] * 3


EDITS = {
    "after a captured value": (lambda m: m.insert_after("a", "Mul", 10), [10, 40], [24, 44]),
    "after an input": (lambda m: m.insert_after("x", "Clip", None, 0.5), [1, 1], [6, 5]),
    "after an output": (lambda m: m.insert_after("sum", "Sub", [1, 2]), [1, 4], [5, 6]),
    "after a branch's output": (lambda m: m.insert_after(m.node("inner"), "Neg"), [-1, -4], [6, 8]),
    "after an outer value, in a branch": (lambda m: branch(m).insert_after("a", "Add", 1), [2, 6], [6, 8]),
    "after a function's output": (lambda m: m.functions[0].insert_after("o", "Pow", 2), [1, 4], [8, 20]),
    "before": (lambda m: m.insert_before("sum", "Mul", np.zeros(2), position=1), [1, 4], [3, 5]),
    "before, in a function": (lambda m: m.insert_before("double", "Div", 2), [1, 4], [5.5, 7]),
    "a later value": (lambda m: m.replace_uses("w", "z"), [6, 16], [6, 8]),
    "a value made from the old one": (lambda m: m.replace_uses("a", "f"), [2, 8], [6, 8]),
    "an output by an input": (lambda m: m.replace_uses("y", "x"), [-1, 2], [6, 8]),
    "an output by another": (lambda m: m.replace_uses("y", "z"), [6, 8], [6, 8]),
    "an output by its source": (lambda m: m.replace_uses("z", "a"), [1, 4], [1, 2]),
    "a branch's output by an outer value": (lambda m: branch(m).replace_uses("u", "k"), [3, 3], [6, 8]),
    "a function's output by its input": (lambda m: m.functions[0].replace_uses("o", "i"), [1, 4], [5, 6]),
    "a node": (lambda m: m.add_node("Split", [np.arange(4)], num_outputs=2), [1, 4], [6, 8]),
    "text": (lambda m: m.add_node("Identity", [np.array(["a"])]), [1, 4], [6, 8]),
    "a function's constant": (lambda m: m.functions[0].add_initializer("q", [1.5]), [1, 4], [6, 8]),
    "metadata": (lambda m: m.node("inner").metadata.__setitem__("key", "it's"), [1, 4], [6, 8]),
}


@pytest.mark.parametrize(("edit", "y", "z"), EDITS.values(), ids=EDITS)
def test_an_edit_runs_undoes_replays_and_is_recovered(edit, y, z, tmp_path):
    model = nested()
    editing.check_edit(model, edit)
    assert run(model) == {"y": y, "z": z}
    (line,) = model.script().partition("def apply(model):\n")[2].splitlines()
    assert "apply_step" not in line

    nested().save(tmp_path / "model.onnx")
    edited = onnxlens.load(tmp_path / "model.onnx")
    journal = Journal(document_of(edited), tmp_path / "journals")
    edit(edited)
    written = journal._path.read_bytes()
    journal.close()
    journal._path.write_bytes(written)
    (found,) = find_recoverable(tmp_path / "journals")
    restored = found.restore()
    assert Model(restored.document).to_bytes() == model.to_bytes()
    restored.close()


def test_an_output_keeps_its_name_and_gets_its_new_type():
    model = nested()
    model.insert_after("z", "Cast", to=7)
    assert model.to_proto().graph.output[1].type.tensor_type.elem_type == 7
    assert run(model)["z"] == [6, 8]


@pytest.mark.parametrize(
    ("operator", "operands", "dtypes"),
    [
        ("Mul", ["h", 1.702], ["float16"]),
        ("Mul", [np.ones(2), "h"], ["float16"]),
        ("Add", ["n", 2.0], ["int32"]),
        ("Clip", ["h", None, 6], ["float16"]),
        ("Reshape", ["h", [-1, 1]], ["int64"]),
        ("Reshape", ["h", np.array([2], np.int32)], ["int64"]),
        ("Gather", ["h", 0], ["int64"]),
        ("Pow", ["h", 0.5], ["float32"]),
        ("Where", [[True, False], 0, 1.5], ["bool", "float32", "float32"]),
        ("Where", [True, 0, np.float16(1)], ["bool", "float16", "float16"]),
        ("Concat", [[1], "n", []], ["int32", "int32"]),
        ("Sqrt", [4], ["float32"]),
    ],
)
def test_literals_take_the_type_of_their_place(operator, operands, dtypes):
    model = editing.model("g (float16[2] h, int32[2] n) => (float16[2] y) { y = Neg(h) }")
    axis = 0 if operator == "Concat" else None
    node = editing.check_edit(model, lambda m: m.add_node(operator, operands, axis=axis))
    assert [model.value(name).array.dtype.name for name in node.inputs if name not in ("", "h", "n")] == dtypes
    onnx.checker.check_model(model.to_proto(), full_check=True)


POLYMORPHIC = """g (float[1] a, double[1] b) => (float[1] p, double[1] q) { p = local.F(a)  q = local.F(b) }
<domain: "local", opset_import: ["": {opset}]> F (i) => (o) { o = Neg(i) }"""


def test_a_number_in_a_function_of_several_types_follows_each_call():
    model = editing.model(POLYMORPHIC.replace("{opset}", "18"), imports=', "local": 1')
    editing.check_edit(model, lambda m: m.functions[0].insert_after("o", "Mul", 0.1))
    assert run(model, {"a": np.ones(1, np.float32), "b": np.ones(1)}) == {"p": [-float(np.float32(0.1))], "q": [-0.1]}
    old = editing.model(POLYMORPHIC.replace("{opset}", "13"), opset=13, imports=', "local": 1')
    with pytest.raises(onnxlens.EditError, match="NumPy value"):
        old.functions[0].insert_after("o", "Mul", 0.1)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.add_node("Reshape", [[1.0], [0.5]]), "shape of Reshape: 0.5 does not fit int64"),
        (lambda m: m.add_node("Mul", ["x", ["2"]]), "is float32"),
        (lambda m: m.add_node("Mul", ["x", {}]), "not a value, a number or an array"),
        (lambda m: m.add_node("Mul", ["typo", 2]), "no value named 'typo'"),
        (lambda m: m.add_node("Neg", "x"), "list"),
        (lambda m: m.add_node("Neg", ["x"], 0), "number of outputs"),
        (lambda m: m.add_node("Neg", [m.node("inner")]), "cannot be read in the graph"),
        (lambda m: m.add_node("Neg", [nested().node("abs")]), "does not have"),
        (lambda m: m.add_initializer("a", 1), "in use"),
        (lambda m: m.replace_uses("a", "typo"), "no value named 'typo'"),
        (lambda m: m.replace_uses("a", m.value("u")), "cannot be read in the graph"),
        (lambda m: branch(m).replace_uses("a", "y"), "cannot be read inside it"),
        (lambda m: m.insert_before("abs", "Neg", position=1), "no input 1"),
        (lambda m: m.insert_after("a", "Mul", 1e300), "does not fit float32"),
        (lambda m: branch(m).remove_unused(inputs=True), "by position"),
        (lambda m: m.node("abs").metadata.update(a="1", b=2), "is text"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(edit, message):
    model = nested()
    with pytest.raises(onnxlens.EditError, match=message):
        edit(model)
    assert model.to_bytes() == nested().to_bytes()
    assert not model.undo()


def test_what_only_a_dead_node_of_a_branch_read_is_unused_too():
    model = nested()
    branch(model).replace_uses("u", "x")
    model.set_outputs(["y"])
    model.node("neg").graph.connect("neg", 0, "x")
    model = onnxlens.load(model.to_bytes())
    editing.check_edit(model, lambda m: m.remove_unused(inputs=True))
    assert [node.op_type for node in model.walk()] == ["If", "Identity", "Neg", "Add"]
    assert (list(model.initializers), [each.name for each in model.to_proto().graph.input]) == ([], ["x", "c"])


def layers(in_metadata):
    g = onnxlens.GraphBuilder(ir_version=10)
    x = g.Neg(g.input("x", [2]), name="/embed/Neg")
    for k in range(4):
        for place in ("attention/Abs", "attention/Softmax", "mlp/Exp", "mlp/Relu", "act/Tanh"):
            x = g.op(place.split("/")[1], x, name=f"/encoder/layer.{k}/{place}")
    g.output(x, "y")
    model = g.build()
    for number, node in enumerate(model.nodes if in_metadata else ()):
        parts = node.name.split("/")[1:-1]
        scopes = ["", *(".".join(parts[: k + 1]) for k in range(len(parts))), "op"]
        node.name, node.metadata["pkg.torch.onnx.name_scopes"] = f"node_{number}", repr(scopes)
    return model


@pytest.mark.parametrize("in_metadata", [False, True])
def test_blocks_are_those_of_the_picture_and_follow_edits(in_metadata):
    model = layers(in_metadata)
    (softmax,), (tanh,) = model.find("op:Softmax layer.2"), model.find("op:Tanh module:layer.2")
    assert (model.nodes[0].block, softmax.block, tanh.block) == ("", "encoder/layer.2/attention", "encoder/layer.2")
    assert model.insert_after(softmax, "Clip", 0, 1).block == softmax.block
    model.insert_before(tanh, "Neg")
    assert tanh.block == "encoder/layer.2/act"

    index = document_of(model).index
    scenes = SceneBuilder(index)
    scenes.group(index.main)
    scene = scenes.build(index.main, Arrangement(blocks="open"))
    for node in model.nodes[1:]:
        assert node.block.endswith(scene.shown_in[node._node].panel.frame.name)
    model.undo()
    assert tanh.block == "encoder/layer.2"
    document_of(model).history.stepped.connect(scenes.invalidate)
    tanh.metadata.clear()
    assert scenes.is_current(index.main) != in_metadata
    tanh.name = "/encoder/layer.2/mlp/Tanh"
    assert tanh.block == "encoder/layer.2/mlp"


def test_a_graph_is_grouped_once_for_many_questions(monkeypatch):
    model, made, group = layers(False), [], placement.Hierarchy
    monkeypatch.setattr(placement, "Hierarchy", lambda *given, **more: made.append(1) or group(*given, **more))
    for node in model.walk():
        node.metadata["block"] = node.block
    with model.edit("Clip"):
        for node in model.walk():
            if node.block.endswith("mlp"):
                model.insert_after(node, "Relu")
    assert len(made) == 1
