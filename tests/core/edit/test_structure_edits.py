"""Edits of nodes, edges, names and interfaces. `check_edit` also undoes, redoes and replays each."""

import numpy as np
import onnx
import pytest

import onnxlens
from onnxlens.core.document.model import document_of
from onnxlens.core.edit import attributes, nodes, operands
from support import editing, file_models
from support.editing import check_edit

NETWORK = """g (uint8[N,1,8,8] x) => (float[N,2,4,4] y)
  <float[2,1,1,1] w = {1, 2}, float[N,1,8,8] c, float[N,1,4,4] p, float[N,2,4,4] v> {
  [cast] c = Cast<to = 1>(x)
  [pool] p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(c)
  [conv] v = Conv(p, w)
  [relu] y = Relu(v) }"""
BRANCHING = """g (float[2] x, bool c) => (float[2] y) { [first] a = Relu(x) [choose] y = If(c) <
  then_branch = t () => (float[2] p) { [inner] k = Neg(a) p = local.F(k) },
  else_branch = e () => (float[2] q) { q = Abs(a) }> }
<domain: "local", opset_import: ["": 18]> F (i) => (o) { [body] h = Exp(i) o = Neg(h) }"""


@pytest.fixture
def network():
    return editing.model(NETWORK)


@pytest.fixture
def branching():
    return editing.model(BRANCHING, imports=', "local": 1')


def history(model):
    return document_of(model).history


def assert_valid(model):
    assert editing.codes(model, "error") == []
    onnx.checker.check_model(model.to_proto(), full_check=True)


def declared(model):
    graph = model.to_proto().graph
    return {
        each.name: onnx.helper.printable_type(each.type) for each in (*graph.input, *graph.value_info, *graph.output)
    }


def test_bypassing_a_cast_removes_only_the_cast(network):
    check_edit(network, lambda model: model.remove_node("cast", bypass=True))
    assert [node.name for node in network.nodes] == ["pool", "conv", "relu"]
    assert [value.name for value in network.inputs + network.outputs] == ["x", "y"]
    assert network.node("pool").inputs == ("x",)


def test_deleting_a_pool_refreshes_what_is_declared_after_it(network):
    check_edit(network, lambda model: model.remove_node("pool", bypass=True))
    assert declared(network) == {
        "x": "UINT8, Nx1x8x8",
        "c": "FLOAT, Nx1x8x8",
        "v": "FLOAT, Nx2x8x8",
        "y": "FLOAT, Nx2x8x8",
    }
    assert_valid(network)


def test_shapes_are_refreshed_once_a_broken_model_is_mended(network):
    network.remove_node("pool")
    assert editing.codes(network, "error") == ["undefined-input"]
    check_edit(network, lambda model: model.connect("conv", 0, "c"))
    assert_valid(network)


def test_what_was_stale_before_or_is_declared_on_purpose_is_left():
    model = editing.model("g (float[2] x) => (float[5] y) { [n] y = LeakyRelu(x) }")
    model.node("n").attributes["alpha"] = 0.5
    assert declared(model)["y"] == "FLOAT, 5"
    with model.edit("Both"):
        model.set_type("x", shape=["a"])
        model.set_type("y", shape=["b"])
    assert declared(model)["y"] == "FLOAT, b"


def test_typing_1_into_a_batch_gives_a_number_everywhere(network):
    check_edit(network, lambda model: model.set_type("x", shape=["1", 1, 8, 8]))
    graph = network.to_proto().graph
    assert {
        each.type.tensor_type.shape.dim[0].dim_value for each in (*graph.input, *graph.value_info, *graph.output)
    } == {1}


def test_bypassing_the_last_node_keeps_the_output_name(network):
    check_edit(network, lambda model: model.remove_node("relu", bypass=True))
    assert (network.outputs[0].name, network.outputs[0].producer.name) == ("y", "conv")
    assert_valid(network)


def test_bypassing_between_an_input_and_an_output_leaves_an_identity():
    model = editing.model("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    check_edit(model, lambda model: model.remove_node(model.nodes[0], bypass=True))
    assert [(node.op_type, node.inputs, node.outputs) for node in model.nodes] == [("Identity", ("x",), ("y",))]


@pytest.mark.parametrize(
    ("source", "left"),
    [
        ("RandomUniformLike(x)", ["RandomUniformLike", "Identity"]),
        ("Dropout(x, ratio, yes)", ["Dropout", "Identity"]),
        ("Dropout(x, ratio, no)", ["Dropout"]),
    ],
)
def test_bypassing_the_last_node_keeps_the_draws_of_a_random_one(source, left):
    constants = "<float ratio = {0.5}, bool yes = {1}, bool no = {0}>"
    model = editing.model(f"g (float[64] x) => (float[64] y) {constants} {{ r = {source} [last] y = Abs(r) }}")
    inputs = {"x": np.ones(64, np.float32)}
    before = onnxlens.run(model, inputs)["y"]
    check_edit(model, lambda model: model.remove_node("last", bypass=True))
    assert [node.op_type for node in model.nodes] == left
    np.testing.assert_array_equal(onnxlens.run(model, inputs)["y"], before)


def test_the_helpers_of_passes_work_on_an_open_model_too(network):
    def edit(model):
        editor, relu = history(model), model.node("relu")._node
        with model.edit("Scale and clip"):
            operands.set_input(editor, relu, 0, operands.insert_before(editor, relu, "Mul", "v", np.array(2, "f")))
            operands.insert_after(editor, relu, "Tanh")

    check_edit(network, edit)
    assert [node.name for node in network.nodes[3:]] == ["relu_Mul", "relu", "relu_Tanh"]
    assert_valid(network)


def test_adding_and_connecting_keeps_the_nodes_sorted(network):
    def edit(model):
        with model.edit("Insert two"):
            model.add_node("LeakyRelu", ["c"], ["l"], name="leaky", alpha=0.1)
            model.add_node("Neg", ["l"], ["n"], name="neg")
            model.connect(model.node("pool"), 0, "n")

    check_edit(network, edit)
    assert [node.name for node in network.nodes] == ["cast", "leaky", "neg", "pool", "conv", "relu"]
    assert_valid(network)


@pytest.mark.parametrize("value", ["p", "y"])
def test_inserting_on_an_edge(network, value):
    node = check_edit(
        network, lambda model: nodes.insert_on_edge(history(model), history(model).index.main, value, "Tanh")
    )
    assert network.problems == []
    assert (node.outputs == ("y",)) == (value == "y")
    assert_valid(network)


def test_changing_the_operator_drops_attributes_that_it_lacks(network):
    check_edit(network, lambda model: nodes.change_operator(history(model), model.node("pool")._node, "GlobalMaxPool"))
    assert network.value("y").shape == ("N", 2, 1, 1)
    assert_valid(network)


def test_a_new_reshape_is_offered_an_int64_shape(network):
    node = nodes.insert_on_edge(history(network), history(network).index.main, "y", "Reshape")
    assert editing.codes(network) == ["input-count"]
    name = check_edit(network, lambda model: operands.add_constant_input(history(model), node, 1))
    assert network.initializers[name].dtype == np.int64
    assert_valid(network)


def test_one_attribute_on_many_nodes_is_all_or_nothing(network):
    chosen = [network.node(name)._node for name in ("pool", "conv")]
    check_edit(network, lambda model: attributes.set_attribute_on_all(history(model), chosen, "strides", [1, 2]))
    assert [network.node(name).attributes["strides"] for name in ("pool", "conv")] == [[1, 2]] * 2
    with pytest.raises(onnxlens.EditError):
        attributes.set_attribute_on_all(history(network), chosen, "group", "many")
    assert "group" not in network.node("pool").attributes


def test_renaming_follows_into_subgraphs(branching):
    check_edit(branching, lambda model: model.rename("a", "b"))
    assert branching.node("inner").inputs == ("b",)
    assert_valid(branching)


EDITS = {
    "rename in a branch": lambda model: model.rename("k", "m"),
    "rename in a function": lambda model: model.functions[0].rename("i", "given"),
    "bypass in a branch": lambda model: model.remove_node("inner", bypass=True),
    "bypass what a branch reads": lambda model: model.remove_node("first", bypass=True),
    "bypass in a function": lambda model: model.remove_node("body", bypass=True),
    "add in a branch": lambda model: model.node("choose").subgraphs["else_branch"].add_node("Neg", ["x"], ["m"]),
    "add in another domain": lambda model: model.add_node("Gelu", ["x"], ["m"], domain="com.microsoft"),
    "outputs of a branch": lambda model: model.node("choose").subgraphs["then_branch"].set_outputs(["k"]),
    "outputs": lambda model: model.set_outputs(["a", "y"]),
    "inputs": lambda model: model.set_inputs(["c", "x"]),
    "new input": lambda model: model.add_input("n", "int64", ["rows"]),
    "element type": lambda model: model.set_type("x", dtype="float16"),
    "shapes": lambda model: model.add_shapes(),
    "metadata": lambda model: model.metadata.update(author="'; import os\n", year="2026"),
    "opset": lambda model: model.opsets.__setitem__("ai.onnx.ml", 3),
    "producer": lambda model: setattr(model, "producer_name", "me"),
    "IR version": lambda model: setattr(model, "ir_version", 10),
    "graph name": lambda model: setattr(model.graph, "name", "net"),
    "function name": lambda model: setattr(model.functions[0], "name", "G"),
    "node name": lambda model: setattr(model.node("inner"), "name", "other"),
    "operator": lambda model: setattr(model.node("body"), "op_type", "Tanh"),
    "value description": lambda model: setattr(model.value("a"), "doc_string", "rectified"),
    "branch": lambda model: model.node("choose").attributes.update(
        else_branch=onnx.parser.parse_graph("e () => (float[2] q) { q = Exp(x) }")
    ),
    "paste": lambda model: model.paste_nodes(model.copy_nodes(["first", "choose"])),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_edits_in_every_kind_of_graph(branching, edit):
    check_edit(branching, edit)
    assert_valid(branching)


REFUSED = {
    "text for an integer": lambda model: model.node("choose").attributes.update(then_branch="x"),
    "a name in use": lambda model: model.rename("a", "x"),
    "a name in use inside": lambda model: model.rename("a", "k"),
    "a name in use outside": lambda model: model.rename("k", "x"),
    "no such value": lambda model: model.rename("nothing", "z"),
    "no name": lambda model: model.rename("a", ""),
    "half a character": lambda model: model.rename("a", "\ud800"),
    "inputs as one text": lambda model: model.add_node("Relu", "x", ["z"]),
    "a bad attribute": lambda model: model.add_node("Softmax", ["x"], ["z"], axis="last"),
    "a negative position": lambda model: model.connect("first", -1, "x"),
    "a negative size": lambda model: model.set_type("x", shape=[-2]),
    "no such type": lambda model: model.set_type("x", dtype="float7"),
    "a number as metadata": lambda model: model.metadata.update(a="fine", b=1),
    "text as a version": lambda model: setattr(model, "ir_version", "9"),
    "an initializer in a function": lambda model: model.functions[0].initializers.update(w=np.ones(2)),
    "a node of another model": lambda model: model.remove_node(editing.model(NETWORK).nodes[0]),
    "other bytes": lambda model: model.paste_nodes(b"hello"),
    "a step that does not fit": lambda model: model.apply_step("splice", [-1, 0], "input", 0, 5),
}


@pytest.mark.parametrize("edit", REFUSED.values(), ids=REFUSED)
def test_an_edit_that_cannot_be_represented_changes_nothing(branching, edit):
    before = editing.data(branching)
    with pytest.raises(onnxlens.EditError):
        edit(branching)
    assert editing.data(branching) == before
    assert not branching.undo()


def test_pasting_into_another_model_brings_constants_and_functions(network, branching):
    copied = branching.copy_nodes(["choose"])
    target = editing.model("g (float[2] a, bool c) => (float[2] p) { p = Relu(a) }")
    (pasted,) = check_edit(target, lambda model: model.paste_nodes(copied))
    assert pasted.subgraphs["then_branch"].outputs[0].name == "p_1"
    assert_valid(target)
    network.initializers["w"] = np.arange(600, dtype=np.float32).reshape(600, 1, 1, 1)
    (conv,) = check_edit(branching, lambda model: model.paste_nodes(network.copy_nodes(["conv"])))
    np.testing.assert_array_equal(branching.initializers[conv.inputs[1]], network.initializers["w"])
    assert network.paste_nodes(network.copy_nodes(["conv"]))[0].inputs == ("p", "w")


@pytest.mark.parametrize("external", [False, True])
def test_copied_nodes_hold_their_large_weights_whatever_becomes_of_the_file(tmp_path, external):
    proto = editing.model("g (float[9000] x) => (float[9000] y) { [add] y = Add(x, w) }").to_proto()
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weight := np.arange(9000, dtype=np.float32), "w"))
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=external, location="data")
    copied = onnxlens.load(tmp_path / "m.onnx").copy_nodes(["add"])
    for path in tmp_path.iterdir():
        path.write_bytes(b"")
    np.testing.assert_array_equal(
        onnx.numpy_helper.to_array(onnx.load_from_string(copied).graph.initializer[0]), weight
    )
    target = editing.model("g (float[9000] x) => (float[9000] p) { p = Relu(x) }")
    check_edit(target, lambda model: model.paste_nodes(copied))
    np.testing.assert_array_equal(target.initializers["w"], weight)


def test_an_if_with_deeply_nested_branches_can_be_deleted_and_brought_back():
    model = onnxlens.load(file_models.nested_ifs(60))
    before = editing.state(model), editing.data(model)
    model.remove_node(next(node for node in model.nodes if node.subgraphs))
    model.undo()
    assert (editing.state(model), editing.data(model)) == before
