"""Each is checked, drawn, inspected, run, edited and saved. CI takes a tenth of the size; ONNXLENS_EFFORT=10 all."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import onnxlens
from onnxlens.core.workbench.catalogue import make_workbench
from support.scene_models import chain, of_nodes

X = np.float32([1, -2])


def long_chain(tenths):
    return chain([f"n{k}" for k in range(10_000 * tenths)], "Neg"), X


def many_consumers(tenths):
    names = [f"v{k}" for k in range(1000 * tenths)]
    nodes = [helper.make_node("Neg", ["x"], [name]) for name in names]
    return of_nodes([*nodes, helper.make_node("Mean", names, ["y"])]), -X


def wide_concat(tenths):
    names = [f"v{k}" for k in range(500 * tenths)]
    weights = [helper.make_tensor(name, TensorProto.FLOAT, [2], [k, k]) for k, name in enumerate(names)]
    nodes = [helper.make_node("Add", ["x", name], [f"{name}+"]) for name in names]
    nodes.append(helper.make_node("Concat", [f"{name}+" for name in names], ["all"], axis=0))
    nodes += [
        helper.make_node("Constant", [], ["at"], value_ints=[-2, -1]),
        helper.make_node("Gather", ["all", "at"], ["y"]),
    ]
    return of_nodes(nodes, initializers=weights), X + len(names) - 1


def large_forest(tenths):
    """Stumps, with 25 attribute values each."""
    trees = 4000 * tenths
    ids = np.repeat(np.arange(trees), 3).tolist()
    forest = helper.make_node(
        "TreeEnsembleRegressor",
        ["row"],
        ["sum"],
        domain="ai.onnx.ml",
        n_targets=2,
        nodes_treeids=ids,
        nodes_nodeids=[0, 1, 2] * trees,
        nodes_featureids=[0] * 3 * trees,
        nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"] * trees,
        nodes_values=[0.0] * 3 * trees,
        nodes_truenodeids=[1, 0, 0] * trees,
        nodes_falsenodeids=[2, 0, 0] * trees,
        target_treeids=np.repeat(np.arange(trees), 2).tolist(),
        target_nodeids=[1, 2] * trees,
        target_ids=[0, 1] * trees,
        target_weights=[1.0] * 2 * trees,
    )
    axis = helper.make_node("Constant", [], ["axis"], value_ints=[0])
    ends = helper.make_node("Unsqueeze", ["x", "axis"], ["row"]), helper.make_node("Squeeze", ["sum", "axis"], ["y"])
    model = of_nodes([axis, ends[0], forest, ends[1]])
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    return model, np.float32([0, trees])


def nested_ifs(_):
    def branch(node):
        return helper.make_graph(
            [node], "g", [], [helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, [2])]
        )

    node = helper.make_node("Neg", ["x"], ["inmost"])
    for depth in reversed(range(30)):
        other = branch(helper.make_node("Identity", ["x"], [f"else{depth}"]))
        node = helper.make_node(
            "If", ["yes"], [f"v{depth}" if depth else "y"], then_branch=branch(node), else_branch=other
        )
    return of_nodes([node], initializers=[helper.make_tensor("yes", TensorProto.BOOL, [], [True])]), -X


@pytest.mark.parametrize("make", [long_chain, many_consumers, wide_concat, large_forest, nested_ifs])
def test_an_extreme_but_honest_model(make, effort, tmp_path):
    proto, expected = make(min(10, effort))
    onnx.save(proto, tmp_path / "model.onnx")
    model, notices = onnxlens.load(tmp_path / "model.onnx"), []
    bench = make_workbench(model)
    bench.requested.connect(lambda request: notices.append(getattr(request, "details", "")))
    bench.start()
    bench.drawing.set_blocks("open")
    assert bench.validation.errors == []
    assert len(bench.drawing.scene.boxes) >= len(proto.graph.node) - 1
    nodes = list(bench.document.index.nodes.values())
    for subject in (nodes[-1], nodes[-2], next(iter(bench.drawing.scene.nets))):
        bench.go_to(subject)
        assert len(bench.panels["inspector"].form.as_text()) < 50_000
    np.testing.assert_allclose(onnxlens.run(model, {"x": X})["y"], expected, rtol=1e-3)
    model.rename("x", "renamed")
    assert not onnxlens.diff(onnxlens.load(proto), model)
    assert onnxlens.cost(model).macs == 0
    model.save(tmp_path / "edited.onnx")
    model.undo()
    assert model.to_bytes() == proto.SerializeToString()
    assert not any(notices)
