import numpy as np
import pytest

import onnxlens
from support import editing
from support.transforming import assert_same_outputs, full_check, model, on_runtime, operators, refused, transformed


def declared(each):
    graph = each.to_proto().graph
    shapes = {
        entry.name: entry.type.tensor_type.shape.dim for entry in (*graph.input, *graph.output, *graph.value_info)
    }
    return {name: [dim.dim_param or dim.dim_value for dim in dims] for name, dims in shapes.items()}


def test_sizes_reach_every_declaration():
    frozen = model(
        "(float[n,s] x) => (float[n,twice] y) <float[n,s] r> { r = Relu(x) y = Concat<axis=1>(r, r) }",
    )
    report = transformed(frozen, lambda each: onnxlens.set_dims(each, {"s": 3}), {"x": np.ones((2, 3), np.float32)})
    assert declared(frozen) == {"x": ["n", 3], "y": ["n", 6], "r": ["n", 3]}
    assert "Still open: 'n'" in str(report)
    assert "Every shape is static" in str(onnxlens.set_dims(frozen, {"n": 1}, verify=True))


def test_dimensions_without_names_are_set_by_shape():
    frozen = model("(float[?,3,?] x) => (float[?,3,?] y) { y = Relu(x) }")
    onnxlens.set_dims(frozen, {"x": [2, None, 5]})
    assert declared(frozen) == {"x": [2, 3, 5], "y": [2, 3, 5]}


@pytest.mark.parametrize(
    ("dims", "reason"),
    [({"m": 1}, "no dimension 'm'.*'n'"), ({"x": [1, 5]}, "does not fit"), ({"n": 3, "k": 2}, "3 against 2")],
)
def test_sizes_that_do_not_fit_are_refused(dims, reason):
    adding = model("(float[n,4] x, float[k,4] z) => (float[n,4] y) { y = Add(x, z) }")
    with pytest.raises(onnxlens.TransformError, match=reason):
        onnxlens.set_dims(adding, dims)
    with pytest.raises(onnxlens.EditError, match="whole number"):
        onnxlens.set_dims(adding, {"n": -1})
    assert not adding.undo()


FIXED = {
    "a target of [1, -1]": ("(float[1,4,2] x) => (float[1,8] y) <int64[2] s = {1, -1}> { y = Reshape(x, s) }", {}),
    "a target that a weight shares": (
        """(float[1,4,2] x) => (float[1,8] y) <int64[2] s = {1, 8}> {
        a = Reshape(x, s) b = Reshape(w, s) y = Add(a, b) }""",
        {"w": (2, 4)},
    ),
    "a batch of four": (
        """(float[4,2,4] x) => (float[4,8] y) <int64[2] s = {4, -1}, float[4,1] same = {2, 2, 2, 2}> {
        a = Reshape(x, s) y = Mul(a, same) }""",
        {},
    ),
    "heads folded into the batch": (
        """(float[1,2,3,4] x) => (float[1,2,3,4] y) <int64[3] p = {2, -1, 4}, int64[4] q = {1, 2, 3, 4}> {
        a = Reshape(x, p) b = Softmax(a) y = Reshape(b, q) }""",
        {},
    ),
    "the batch in second place": (
        """(float[1,5,4] x) => (float[1,5,4] y) <int64[2] p = {5, 4}, int64[3] q = {5, 1, 4}> {
        t = Transpose<perm=[1,0,2]>(x) a = Reshape(t, p) m = MatMul(a, w) b = Reshape(m, q)
        y = Transpose<perm=[1,0,2]>(b) }""",
        {"w": (4, 4)},
    ),
    "a target that is partly computed": (
        """(float[1,s,6] x) => (float[1,s,2,3] y) <int64[1] one = {1}, int64[2] rest = {2, 3}> {
        n = Shape<start=1,end=2>(x) to = Concat<axis=0>(one, n, rest) y = Reshape(x, to) }""",
        {},
    ),
    "a class token": ("(float[1,3,4] x) => (float[1,4,4] y) { y = Concat<axis=1>(token, x) }", {"token": (1, 1, 4)}),
    "the sizes of a Resize": (
        '(float[1,2,2,2] x) => (float[1,2,4,4] y) <int64[4] s = {1, 2, 4, 4}> { y = Resize(x, "", "", s) }',
        {},
    ),
    "a first state": (
        """(float[1,5,3] x) => (float[1,1,2] y) { t = Transpose<perm=[1,0,2]>(x)
        all, last = GRU<hidden_size=2>(t, w, r, "", "", h) y = Transpose<perm=[1,0,2]>(last) }""",
        {"w": (1, 6, 3), "r": (1, 6, 2), "h": (1, 1, 2)},
    ),
    "a Reshape in a branch": (
        """(float[1,4,2] x) => (float[1,8] y) <int64[2] s = {1, 8}, bool c = {1}> {
        y = If(c) <then_branch = p () => (float[1,8] u) { u = Reshape(x, s) },
                   else_branch = q () => (float[1,8] v) { v = Flatten(x) }> }""",
        {},
    ),
    "a Reshape in a function": (
        """(float[1,4,2] x) => (float[1,8] y) { y = local.Flat(x) }
        <domain: "local", opset_import: ["": 18]> Flat (p) => (r) {
        s = Constant<value_ints=[1,8]>() r = Reshape(p, s) }""",
        {},
    ),
}


@pytest.mark.parametrize(("graph", "weights"), FIXED.values(), ids=FIXED)
def test_each_item_of_any_batch_gets_what_it_got_alone(graph, weights):
    original, freed = (model(graph, weights, imports=', "local": 1') for _ in range(2))
    editing.check_edit(freed, onnxlens.make_dynamic)
    full_check(freed)
    assert freed.problems == [] and declared(freed)["x"][0] == declared(freed)["y"][0] == "batch"
    batches = [onnxlens.sample_inputs(original, seed=seed)["x"] for seed in range(3)]
    expected = np.concatenate([on_runtime(original, {"x": batch})["y"] for batch in batches])
    for size in (1, 3):
        assert_same_outputs(on_runtime(freed, {"x": np.concatenate(batches)[:size]}), {"y": expected[:size]})


def test_a_plain_target_stays_constant():
    freed = model(FIXED["a target of [1, -1]"][0])
    onnxlens.make_dynamic(freed, "n")
    assert operators(freed) == ["Reshape"]
    assert [each.tolist() for each in freed.initializers.values()] == [[0, -1]]


@pytest.mark.parametrize(
    "body",
    ["y = Squeeze(a, zero)", "y = Gather(a, first)", "y = Squeeze(a)", "y = MatMul(column, a)"],
)
def test_the_node_that_cannot_follow_is_named(body):
    stuck = model(
        f"(float[1,4] x) => (float[4] y) <int64[1] zero = {{0}}, int64 first = {{0}}, float[1] column = {{2}}> "
        f"{{ a = Relu(x) {body} }}"
    )
    error = refused(stuck, onnxlens.make_dynamic)
    assert error.nodes == [stuck.nodes[1]] and stuck.nodes[1].op_type in str(error)


def test_each_input_may_have_its_own_axis_and_settings_are_left():
    graph = """(float[3] knobs, float[1,4] x, float[2,1,4] state) => (float[2,1,4] y) {
        k = ReduceSum(knobs) a = Mul(x, k) y = Add(state, a) }"""
    freed = model(graph)
    assert "'knobs', 'state'" in str(onnxlens.make_dynamic(freed))
    freed = model(graph)
    onnxlens.make_dynamic(freed, inputs={"x": 0, "state": 1})
    assert declared(freed) == {"knobs": [3], "x": ["batch", 4], "state": [2, "batch", 4], "y": [2, "batch", 4]}


def test_items_that_affect_each_other_are_reported():
    mixing = model("(float[1,4] x) => (float[1,4] y) { y = Softmax<axis=0>(x) }")
    assert "depends on the other items" in str(onnxlens.make_dynamic(mixing))


@pytest.mark.parametrize("body", ['Concat<axis="first">(a, a)', 'Reshape<allowzero="no">(a, target)'])
def test_a_node_with_an_attribute_of_the_wrong_kind_is_named(body):
    broken = model(f"(float[1,4] x) => (float[p,q] y) <int64[2] target = {{1, -1}}> {{ a = Relu(x) y = {body} }}")
    error = refused(broken, onnxlens.make_dynamic)
    assert error.nodes == [broken.nodes[1]] and "must be an integer" in str(error)
