import traceback

import ml_dtypes
import numpy as np
import pytest

import onnxlens
from onnxlens import BuildError, GraphBuilder
from support.transforming import full_check, on_runtime, operators

X = np.arange(-4, 4, dtype=np.float32).reshape(2, 4)


def built(builder, **inputs):
    model = builder.build()
    full_check(model)
    assert [each for each in model.problems if each.severity == "error"] == []
    return model, on_runtime(model, inputs)


def test_a_small_network():
    weight = np.arange(12).reshape(4, 3) / 10
    g = GraphBuilder(
        "net", producer="me", producer_version="2", model_version=7, domain="org.me", doc="Doc", metadata={"k": "v"}
    )
    x = g.input("x", ["batch", 4], doc="Features")
    hidden = g.LeakyRelu(x @ g.initializer("w", weight, doc="Weights") + 1, alpha=0.5, name="act", doc="Bends")
    g.output(2 - hidden / 4, "y", doc="Scores")
    model, outputs = built(g, x=X)
    linear = X @ weight + 1
    np.testing.assert_allclose(outputs["y"], 2 - np.where(linear > 0, linear, linear / 2) / 4, 1e-6)
    assert (hidden.dtype, hidden.shape, model.outputs[0].shape) == (np.float32, ("batch", 3), ("batch", 3))
    assert [model.value(name).doc_string for name in "xwy"] == ["Features", "Weights", "Scores"]
    header = (model.graph.name, model.producer_name, model.producer_version, model.model_version, model.domain)
    assert header == ("net", "me", "2", 7, "org.me")
    assert (model.doc_string, dict(model.metadata), model.node("act").doc_string) == ("Doc", {"k": "v"}, "Bends")


@pytest.mark.parametrize(("opset", "ir"), [(8, 3), (9, 4), (11, 6), (13, 7), (18, 8), (21, 10)])
def test_the_ir_version_is_the_lowest_that_the_opset_needs(opset, ir):
    g = GraphBuilder(opset=opset)
    g.output(g.input("x", [2, 4]) * 2, "y")
    model, outputs = built(g, x=X)
    assert (model.ir_version, outputs["y"].tolist()) == (ir, (X * 2).tolist())


@pytest.mark.parametrize(
    ("precision", "dtype"), [("fp16", np.float16), ("bf16", ml_dtypes.bfloat16), ("fp64", np.float64)]
)
def test_precision_is_the_type_of_inputs_and_weights(precision, dtype):
    g = GraphBuilder(precision=precision)
    g.output(np.eye(2) @ g.input("x", [2, 4]) + g.initializer("b", [0.5]), "y")
    full_check(model := g.build())
    result = onnxlens.run(model, {"x": X.astype(dtype)})["y"]
    assert (result.dtype, result.astype(np.float32).tolist()) == (dtype, (X + 0.5).tolist())


def test_plain_operands_take_the_type_that_their_place_asks_for():
    g = GraphBuilder()
    x = g.input("x", [2, 4])
    image = g.Resize(g.Reshape(x, [1, 1, 2, 4]), None, [1, 1, 1, 2])
    left, right = g.ops("Split", image, outputs=["left", "right"], axis=3, num_outputs=2)
    g.output(left)
    g.output(g.Cast(g.Clip(right, None, 0), to="int64") * 3, "whole")
    _, outputs = built(g, x=X)
    assert outputs["left"].tolist() == [[[[-4, -4, -3, -3], [0, 0, 1, 1]]]]
    assert outputs["whole"].tolist() == [[[[-6, -6, -3, -3], [0, 0, 0, 0]]]]


def test_subgraphs_read_what_is_around_them():
    g = GraphBuilder()
    x, flag = g.input("x", [2, 4]), g.input("flag", [], bool)
    with g.subgraph() as body:
        _, going, total = g.input("i", [], "int64"), g.input("going", [], bool), g.input("total", [2, 4])
        with g.subgraph() as then:
            g.output(total + x)
        with g.subgraph() as otherwise:
            g.output(total)
        g.output(going)
        g.output(g.If(flag, then_branch=then, else_branch=otherwise), "next")
    result = g.Loop(3, True, x, body=body)
    g.output(result, "y")
    assert result.shape == (2, 4)
    assert built(g, x=X, flag=np.array(True))[1]["y"].tolist() == (4 * X).tolist()
    assert built(g, x=X, flag=np.array(False))[1]["y"].tolist() == X.tolist()
    with pytest.raises(BuildError, match="only inside"):
        g.Relu(total)


def test_other_domains_are_imported():
    g = GraphBuilder(imports={"my": 3})
    scaled = g.op("Scaler", g.input("x", [2, 4]), domain="ai.onnx.ml", scale=[2.0], offset=[0.0])
    custom = g.op("Mine", scaled, domain="my", level=2)
    with pytest.raises(BuildError, match="cannot be inferred"):
        g.output(custom, "y")
    g.output(custom, "y", dtype="float32", shape=[2, 4])
    assert dict(g.build().opsets) == {"": 21, "my": 3, "ai.onnx.ml": 3}


MISTAKES = {
    "Did you mean Relu": lambda g, x: g.op("relu", x),
    "does not exist at opset 13": lambda g, x: g.Gelu(x),
    "no attribute 'alfa'": lambda g, x: g.Elu(x, alfa=1.0),
    "takes an integer": lambda g, x: g.Softmax(x, axis="last"),
    "4 must equal 3": lambda g, x: x @ np.ones((3, 3)),
    "must have one type": lambda g, x: x + g.input("i", [4], "int64"),
    "does not fit int64": lambda g, x: g.Reshape(x, [0.5]),
    "needs attribute 'axis'": lambda g, x: g.Concat(x, x),
    "named 'x' already": lambda g, x: g.input("x", [1]),
    "pass the wire": lambda g, x: g.Relu("x"),
    "not a value of this builder": lambda g, x: g.Relu(GraphBuilder().input("z", [1])),
    "not int64": lambda g, x: g.output(x, "y", dtype="int64"),
}


@pytest.mark.parametrize(("reason", "mistake"), MISTAKES.items(), ids=MISTAKES)
def test_a_mistake_is_reported_at_its_line_and_leaves_nothing(reason, mistake):
    g = GraphBuilder(opset=13)
    x = g.input("x", [2, 4])
    with pytest.raises(onnxlens.EditError, match=reason) as raised:
        mistake(g, x)
    assert mistake.__code__.co_firstlineno in [frame.lineno for frame in traceback.extract_tb(raised.tb)]
    g.output(g.Neg(x), "y")
    full_check(model := g.build())
    assert (operators(model), len(model.initializers)) == (["Neg"], 0)


def test_a_graph_needs_nodes_and_outputs():
    g = GraphBuilder()
    with pytest.raises(BuildError, match="no nodes"):
        g.build()
    g.output(g.initializer("w", [1.0]), "y")
    with pytest.raises(BuildError, match="no nodes"):
        g.build()
    g = GraphBuilder()
    g.Relu(g.input("x", [1]))
    with pytest.raises(BuildError, match="no outputs"):
        g.build()


def test_a_built_model_is_apart_from_its_builder_and_its_arrays():
    g, weight = GraphBuilder(), np.ones(1000, np.float32)
    total = g.input("x", [1000]) + weight
    g.output(total, "y")
    first, weight[0] = g.build(), 5
    g.output(-total, "z")
    g.output(total, "again")
    assert [len(each.outputs) for each in (first, g.build())] == [1, 3]
    assert built(g, x=np.zeros(1000, np.float32))[1]["again"].max() == 1
