import numpy as np
import pytest

import onnxlens
from support import editing
from support.transforming import assert_same_outputs, full_check, model, on_runtime, operators, refused

CHAIN = "(float[n,4] x, float[n,4] z) => (float[n,4] y) { a = Mul(x, w) b = Relu(a) c = Add(b, z) y = Mul(c, v) }"
WEIGHTS = {"w": (4,), "v": (4,)}
BRANCHING = """(float[3] x, bool c) => (float[3] y) { a = Relu(x) outer = Exp(x)
    b = If(c) <then_branch = p () => (float[3] u) { t = Mul(a, w) u = Add(t, outer) },
               else_branch = q () => (float[3] v) { v = local.Twice(a) }>
    y = local.Other(b) }
    <domain: "local", opset_import: ["": 18]> Twice (p) => (r) { r = Add(p, p) }
    <domain: "local", opset_import: ["": 18]> Other (p) => (r) { r = Neg(p) }"""


def names(values):
    return [value.name for value in values]


def assert_computes_as(part, whole):
    full_check(part)
    inputs = onnxlens.run(whole, onnxlens.sample_inputs(whole), names(part.inputs))
    expected = onnxlens.run(whole, onnxlens.sample_inputs(whole), names(part.outputs))
    assert_same_outputs(on_runtime(part, inputs), expected)


def test_an_inner_value_becomes_the_input_and_all_above_it_goes():
    whole = model(CHAIN, WEIGHTS)
    part = onnxlens.extract(whole, inputs=["b"])
    assert (names(part.inputs), operators(part), list(part.initializers)) == (["b", "z"], ["Add", "Mul"], ["v"])
    assert part.value("b").shape == ("n", 4)
    assert_computes_as(part, whole)
    part.initializers["v"] = np.zeros(4, np.float32)
    assert whole.initializers["v"].all() and not whole.undo()


def test_a_selection_takes_its_constants_along():
    whole = model(CHAIN, WEIGHTS)
    part = onnxlens.extract(whole, nodes=[whole.nodes[3], whole.nodes[0]])
    assert (names(part.inputs), names(part.outputs)) == (["x", "c"], ["a", "y"])
    assert_computes_as(part, whole)


def test_what_only_a_branch_reads_comes_along():
    whole = model(BRANCHING, {"w": (3,)}, imports=', "local": 1')
    part = onnxlens.extract(whole, inputs=["a"], outputs=["b"])
    assert (names(part.inputs), operators(part), list(part.initializers)) == (["a", "x", "c"], ["Exp", "If"], ["w"])
    assert [each.name for each in part.functions] == ["Twice"]
    assert_computes_as(part, whole)


def test_nodes_of_a_branch_become_a_model():
    whole = model(BRANCHING, {"w": (3,)}, imports=', "local": 1')
    part = onnxlens.extract(whole, nodes=whole.nodes[2].subgraphs["then_branch"].nodes)
    assert (names(part.inputs), names(part.outputs), list(part.initializers)) == (["a", "outer"], ["u"], ["w"])
    assert_computes_as(part, whole)


def test_one_output_of_a_node_may_be_given_while_another_is_computed():
    whole = model("(float[4] x) => (float[2] y) { a, b = Split<num_outputs=2>(x) y = Sub(a, b) }")
    assert_computes_as(onnxlens.extract(whole, inputs=["a"]), whole)


def test_an_unknown_type_is_refused_or_taken_from_an_example():
    whole = model("(float[2] x) => (float[2] y) { a = my.Op(x) y = Relu(a) }", imports=', "my": 1')
    assert "'a' is not known" in str(refused(whole, lambda each: onnxlens.extract(each, inputs=["a"])))
    part = onnxlens.extract(whole, inputs=["a"], examples={"a": np.ones(2, np.float32)})
    assert (part.inputs[0].dtype, part.inputs[0].shape) == (np.float32, (None,))


@pytest.mark.parametrize(("options", "reason"), [({}, "Nothing is chosen"), ({"outputs": ["yy"]}, "no value 'yy'")])
def test_a_part_must_be_named(options, reason):
    assert reason in str(refused(model(CHAIN, WEIGHTS), lambda each: onnxlens.extract(each, **options)))


def test_cutting_in_place_keeps_the_nodes_themselves():
    whole, cut = model(CHAIN, WEIGHTS), model(CHAIN, WEIGHTS)
    middle = cut.nodes[1:3]
    editing.check_edit(cut, lambda each: onnxlens.cut(each, ["a"], ["c"]))
    assert (cut.nodes, names(cut.inputs), names(cut.outputs), len(cut.initializers)) == (middle, ["a", "z"], ["c"], 0)
    assert_computes_as(cut, whole)


def assert_chains(merged, first, second):
    full_check(merged)
    inputs = onnxlens.sample_inputs(first)
    (between,) = on_runtime(first, inputs).values()
    assert_same_outputs(on_runtime(merged, inputs), on_runtime(second, {second.inputs[0].name: between}))


def test_a_model_can_follow_itself_and_keeps_its_interface():
    one = model("(float[n,4] x) => (float[n,4] y) { [scale] a = Mul(x, w) [squash] y = Tanh(a) }", {"w": (4,)})
    merged = onnxlens.merge(one, one, connect={"y": "x"})
    assert (names(merged.inputs), names(merged.outputs), merged.problems) == (["x"], ["y"], [])
    assert len({node.name for node in merged.nodes}) == 4
    assert_chains(merged, one, one)


@pytest.mark.parametrize("reverse", [False, True])
def test_the_older_opset_is_converted(reverse):
    old = model(
        "(float[2,3,4] x, float[4] w) => (float[2,3,4] y) { a = Mul(x, w) y = Softmax(a) }", {"w": (4,)}, opset=8, ir=3
    )
    new = model("(float[n,3,4] x) => (float[n,3,4] y) { y = LayerNormalization(x, w) }", {"w": (4,)})
    first, second = (new, old) if reverse else (old, new)
    merged = onnxlens.merge(first, second)
    assert (merged.opsets[""], len(merged.to_proto().graph.input)) == (18, 1)
    full_check(merged)
    inputs = {"x": onnxlens.sample_inputs(old)["x"]}
    assert_same_outputs(on_runtime(merged, inputs), on_runtime(second, {"x": on_runtime(first, inputs)["y"]}))


def test_functions_and_subgraphs_that_share_names_stay_apart():
    graph = """(float[3] x) => (float[3] y) <bool c = {1}> {
        y = If(c) <then_branch = p () => (float[3] u) { u = local.F(x) },
                   else_branch = q () => (float[3] u) { u = Abs(x) }> }
        <domain: "local", opset_import: ["": 18]> F (p) => (r) { r = %s(p) }"""
    first, second = (model(graph % op_type, imports=', "local": 1') for op_type in ("Neg", "Exp"))
    assert_chains(onnxlens.merge(first, second), first, second)
    assert len(onnxlens.merge(first, first).functions) == 1


def test_what_is_not_connected_stays_in_the_interface_with_its_own_dimensions():
    first = model("(float[n] x) => (float[n] a, float[n] b) { a = Neg(x) b = Exp(x) }")
    second = model("(float[m] p, float[n] x) => (float[m] p, float[n] y) { y = Relu(x) }")
    merged = onnxlens.merge(first, second, {"a": "p"})
    full_check(merged)
    assert [(each.name, each.shape) for each in merged.inputs] == [("x", ("n",)), ("x_1", ("n_1",))]
    assert [(each.name, each.shape) for each in merged.outputs] == [("b", ("n",)), ("p", ("n",)), ("y", ("n_1",))]


@pytest.mark.parametrize(
    ("taken", "connect", "reason"),
    [
        ("int64[2] p", None, "cannot feed 'p', which is int64"),
        ("float[3] p", None, "cannot feed"),
        ("float[2,1] p", None, "cannot feed"),
        ("float[2] p", {"y": "q"}, "no input 'q'"),
        ("float[2] p, float[2] q", None, "Say which"),
    ],
)
def test_models_that_do_not_fit_are_refused(taken, connect, reason):
    first, second = (
        model("(float[2] x) => (float[2] y) { y = Neg(x) }"),
        model(f"({taken}) => (int64 r) {{ r = Size(p) }}"),
    )
    with pytest.raises(onnxlens.TransformError, match=reason):
        onnxlens.merge(first, second, connect)


@pytest.mark.parametrize("in_place", [False, True])
def test_a_new_input_does_not_clash_with_its_namesake_in_an_earlier_branch(in_place):
    whole = model("""(float[1] x, bool c) => (float[1] y) {
        b = If(c) <then_branch = p () => (float[1] u) { t = Neg(x) u = Add(t, t) },
                   else_branch = q () => (float[1] v) { v = Relu(x) }>
        t = Exp(x) y = Add(b, t) }""")
    if in_place:
        editing.check_edit(whole, lambda each: onnxlens.cut(each, inputs=["t"]))
    part = whole if in_place else onnxlens.extract(whole, inputs=["t"])
    full_check(part)
    assert on_runtime(part, {"x": np.float32([1]), "t": np.float32([10]), "c": np.array(True)})["y"] == 8


def test_connections_must_be_pairs():
    whole = model(CHAIN, WEIGHTS)
    with pytest.raises(onnxlens.TransformError, match="a mapping such as"):
        onnxlens.merge(whole, whole, ["y", "x"])
    assert names(onnxlens.merge(whole, whole, {whole.outputs[0]: whole.inputs[0]}).inputs) == ["x", "z", "z_1"]
