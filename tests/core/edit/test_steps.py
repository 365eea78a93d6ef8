"""Each step gives the expected bytes, an index equal to a fresh one, and an inverse that restores both."""

import onnx
import pytest
from onnx import helper

from onnxlens.core.edit.history import History
from onnxlens.core.edit.records import follow, path_of
from onnxlens.core.edit.steps import InsertNode, RemoveNode, ReorderNodes, SetField, Splice
from onnxlens.core.graph.index import GraphNode, ModelIndex

TEXT = """<ir_version: 9, opset_import: ["": 18, "local": 1]>
g (float[2] x, bool c) => (float[2] y) <float[2] w = {1, 2}> {
  a = Relu(x)
  b = local.Twice(a)
  y = If(c) <then_branch = t () => (float[2] p) { p = Add(b, w) }, else_branch = e () => (float[2] q) { q = Neg(a) }>
}
<domain: "local", opset_import: ["": 18]> Twice (i) => (o) { o = Add(i, i) }"""


def picture(index):
    def of(scope):
        links = [
            {name: sorted(scope.position(node) for node in nodes) for name, nodes in table.items()}
            for table in (scope.producers, scope.consumers)
        ]
        assert [node.proto for node in scope.nodes] == list(scope.proto.node)
        nodes = [(node.name, node.reads, node.outputs, [of(inner) for inner in node.subgraphs]) for node in scope.nodes]
        return scope.label, links, nodes, scope.inputs.names, scope.outputs.names, scope.initializers.names

    assert set(index.scopes.values()) == {scope for root in index.roots for scope in root.walk()}
    assert set(index.nodes.values()) == {node for scope in index.scopes.values() for node in scope.nodes}
    return [of(root) for root in index.roots], index.opsets, list(index.functions)


def branch(index):
    return index.main.nodes[2].subgraphs[0]


def constant_branch():
    return helper.make_attribute("then_branch", onnx.parser.parse_graph("t () => (float[2] p) { p = Abs(x) }"))


STEPS = {
    "name a node": lambda index: SetField(index.main.nodes[0], "name", "first"),
    "a name that is not UTF-8": lambda index: SetField(index.main.nodes[0], "name", b"\xff"),
    "clear a field": lambda index: SetField(index.main, "name", None),
    "rewire": lambda index: Splice(index.main.nodes[1], "input", 0, 1, ["x"]),
    "an input that is not UTF-8": lambda index: Splice(branch(index).nodes[0], "input", 0, 1, [b"\xfe"]),
    "rewire in a branch": lambda index: Splice(branch(index).nodes[0], "input", 0, 1, ["x"]),
    "replace a branch": lambda index: Splice(index.main.nodes[2], "attribute", 0, 1, [constant_branch()]),
    "remove a branch": lambda index: Splice(index.main.nodes[2], "attribute", 0, 1, []),
    "repeat a branch": lambda index: Splice(index.main.nodes[2], "attribute", 1, 1, [constant_branch()]),
    "name an If": lambda index: SetField(index.main.nodes[2], "name", "choice"),
    "remove an initializer": lambda index: Splice(index.main, "initializer", 0, 1, []),
    "remove a function": lambda index: Splice(index, "functions", 0, 1, []),
    "change the opset": lambda index: Splice(index, "opset_import", 0, 1, [helper.make_opsetid("", 13)]),
    "remove an If": lambda index: RemoveNode(index.main.nodes[2]),
    "insert": lambda index: InsertNode(GraphNode(index.main, helper.make_node("Abs", ["a"], ["z"])), 1),
    "reorder": lambda index: ReorderNodes(index.main, index.main.nodes[::-1]),
}


@pytest.mark.parametrize("branches", [("then_branch", "else_branch"), ("twice", "twice"), ("a[0]", "a")], ids=str)
@pytest.mark.parametrize("make_step", STEPS.values(), ids=STEPS)
def test_step_applies_and_inverts(make_step, branches):
    proto = onnx.parser.parse_model(TEXT)
    proto.graph.node[2].attribute[0].name, proto.graph.node[2].attribute[1].name = branches
    index = ModelIndex(proto)
    history = History(index)
    before, nodes = index.proto.SerializeToString(), dict(index.nodes)
    with history.transaction("test"):
        history.apply(make_step(index))
    after = index.proto.SerializeToString()
    assert after != before
    for expected, move in ((after, history.undo), (before, history.redo), (after, history.undo)):
        assert index.proto.SerializeToString() == expected
        assert picture(index) == picture(ModelIndex(onnx.ModelProto.FromString(expected)))
        assert move()
    assert index.nodes == nodes
    assert all(follow(index, path_of(node)) is node for node in nodes.values())


def test_a_node_in_a_restored_subgraph_still_writes_to_the_model():
    index = ModelIndex(onnx.parser.parse_model(TEXT))
    history, inner = History(index), branch(index).nodes[0]
    with history.transaction("remove"):
        history.apply(RemoveNode(index.main.nodes[2]))
    history.undo()
    with history.transaction("name"):
        history.apply(SetField(inner, "name", "inner"))
    assert index.proto.graph.node[2].attribute[0].g.node[0].name == "inner"


def test_an_exception_takes_back_only_the_transaction_it_leaves():
    index = ModelIndex(onnx.parser.parse_model(TEXT))
    history = History(index)
    with history.transaction("outer"):
        history.apply(SetField(index, "producer_name", "kept"))
        with pytest.raises(ZeroDivisionError), history.transaction("inner"):
            history.apply(SetField(index, "producer_name", "dropped"))
            raise ZeroDivisionError
    assert index.proto.producer_name == "kept"
    assert [each.label for each in history.done] == ["outer"]


def test_many_insertions_at_one_place_keep_positions_right():
    index = ModelIndex(onnx.parser.parse_model(TEXT))
    history = History(index)
    with history.transaction("many"):
        for k in range(80):
            history.apply(InsertNode(GraphNode(index.main, helper.make_node("Abs", ["a"], [f"z{k}"])), 2))
    assert [index.main.position(node) for node in index.main.nodes] == list(range(83))
