"""Rewrites that give an operator another form. Each converted model runs in ONNX Runtime at two sizes."""

import numpy as np
import pytest

import onnxlens
from support.transforming import assert_same_outputs, full_check, model, on_runtime, operators, refused, transformed

ML = "ai.onnx.ml"


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def keeps_outputs(made, targets, feeds, domain=""):
    expected = [on_runtime(made, fed) for fed in feeds]
    for target in targets:
        onnxlens.convert_opset(made, target, domain=domain)
        full_check(made)
        for fed, outputs in zip(feeds, expected, strict=True):
            assert_same_outputs(on_runtime(made, fed), outputs)


def reason(made, target, domain=""):
    error = refused(made, lambda each: onnxlens.convert_opset(each, target, domain=domain))
    assert error.nodes == [made.nodes[0]]
    return str(error)


@pytest.mark.parametrize(("axis", "rows", "target"), [(1, "m", 10), (-1, "m", 9), (0, "2", 7)])
def test_gather_elements_reads_the_flattened_data(axis, rows, target):
    graph = (
        f"(float[n,3,4] x, int32[{rows},2,3] i) => (float[{rows},2,3] y) {{ y = GatherElements<axis={axis}>(x, i) }}"
    )
    sizes = [(3, 2), (5, 4 if rows == "m" else 2)]
    feeds = [{"x": noise(n, 3, 4), "i": np.resize(np.int32([-3, 2, 0, -1, 1]), (m, 2, 3))} for n, m in sizes]
    keeps_outputs(model(graph, opset=13), [target], feeds)


@pytest.mark.parametrize(
    ("call", "kind", "expected"),
    [
        ("<shape=[2, 1], value=1.5>()", "float", lambda x: np.full((2, 1), 1.5, np.float32)),
        ("<extra_shape=[2], dtype=7, value=3.0>(x)", "int64", lambda x: np.full((2, 2), 3, np.int64)),
        ("<input_as_shape=1>(x)", "float", lambda x: np.zeros(x, np.float32)),
    ],
)
@pytest.mark.parametrize("target", [8, 13])
def test_a_constant_fill_is_spelled_out(call, kind, expected, target):
    """No runtime has the operator any more, so its definition gives the expected values."""
    made = model(f"(int32[2] x) => ({kind}[a,b] y) {{ y = ConstantFill{call} }}", opset=7)
    onnxlens.convert_opset(made, target)
    full_check(made)
    for x in np.int32([[1, 2], [4, 3]]):
        assert_same_outputs(on_runtime(made, {"x": x}), {"y": expected(x)})


def test_a_constant_fill_with_two_shapes_is_refused():
    made = model("(float[2] x) => (float[a] y) { y = ConstantFill<shape=[3]>(x) }", opset=7)
    assert "either a shape" in reason(made, 13)


# Clip has to be rewritten too, and reads a value from outside the body.
BODY = """num_scan_inputs=1, body = b (float[2,3] p, float[2,3] e) => (float[2,3] q, float[2,3] o) {
    q = Add(p, e) m = Mul(q, w) o = Clip<max=0.5>(m) }"""


def batched_scan(lengths, length="t"):
    graph = f"""(float[n,2,3] s, float[n,{length},2,3] x) => (float[n,2,3] z, float[n,{length},2,3] y) {{
        z, y = Scan<directions=[1], {BODY}>({'""' if lengths is None else "lens"}, s, x) }}"""
    return model(graph, {"w": (3,)} | ({} if lengths is None else {"lens": np.int64(lengths)}), opset=8)


def test_a_batched_scan_becomes_one_within_another():
    feeds = [{"s": noise(n, 2, 3), "x": noise(n, t, 2, 3)} for n, t in ((1, 2), (3, 4))]
    keeps_outputs(batched_scan(None), [13, 8], feeds)
    transformed(batched_scan([4, 4, 4], 4), lambda each: onnxlens.convert_opset(each, 9), feeds[1])
    transformed(batched_scan([4, 2, 4], 4), lambda each: onnxlens.convert_opset(each, 9), feeds[1])


@pytest.mark.parametrize("target", [9, 13, 21])
def test_a_scan_with_lengths_reads_nothing_past_them(target):
    """The padding holds an index that is out of range, so a body that ran on it would fail."""
    graph = """(int64[n] lens, float[n,3] s, int64[n,t] i, float[n,t,3] x)
        => (float[n,3] z, float[n,t,3] y, int64[n,t] j) {
        z, y, j = Scan<num_scan_inputs=2, directions=[0, 1], body = b (float[3] p, int64 k, float[3] e)
            => (float[3] q, float[3] o, int64 l) {
            g = Gather(w, k) m = Mul(p, g) q = Add(m, e) o = Clip<max=0.5>(q) l = Identity(k) }>(lens, s, i, x) }"""
    feeds = []
    for lens, t in (([1], 1), ([4, 1, 3], 4), ([2, 2], 5)):
        n, indices = len(lens), np.where(np.arange(t) < np.c_[lens], np.arange(t), 99)
        feeds.append({"lens": np.int64(lens), "s": noise(n, 3), "i": indices, "x": noise(n, t, 3)})
    keeps_outputs(model(graph, {"w": (4, 3)}, opset=8), [target], feeds)


def test_a_scan_gets_a_batch_of_one():
    def scan(length, backwards):
        graph = f"""(float[2,3] s, float[2,3,{length}] x) => (float[2,3] z, float[2,{length},3] y) {{
            z, y = Scan<scan_input_axes=[2], scan_input_directions=[1], scan_output_axes=[1],
                        scan_output_directions=[{backwards}], {BODY}>(s, x) }}"""
        return model(graph, {"w": (3,)}, opset=9)

    feeds = [{"s": noise(2, 3), "x": noise(2, 3, t)} for t in (1, 4)]
    keeps_outputs(scan("t", 0), [8], feeds)
    keeps_outputs(scan(4, 1), [8], feeds[1:])
    assert "is open" in reason(scan("t", 1), 8)


def encoder(given, result, options, version=2, **header):
    graph = f"({given}[n] x) => ({result}[n] y) {{ y = {ML}.LabelEncoder<{options}>(x) }}"
    return model(graph, imports=f', "{ML}": {version}', **header)


def test_a_label_encoder_becomes_a_category_mapper():
    texts, numbers = np.array(["b", "?", "a"], object), np.int64([7, 0, -2])
    forwards = encoder("string", "int64", 'keys_strings=["a", "b"], values_int64s=[7, 7], default_int64=4')
    keeps_outputs(forwards, [1], [{"x": texts[:1]}, {"x": texts}], ML)
    backwards = encoder("int64", "string", 'keys_int64s=[-2, 7], values_strings=["a", "b"]')
    keeps_outputs(backwards, [1], [{"x": numbers[:1]}, {"x": numbers}], ML)
    assert "NaN" in reason(encoder("float", "int64", "keys_floats=[nan], values_int64s=[1]"), 1, ML)
    assert "twice" in reason(encoder("int64", "string", 'keys_int64s=[1, 1], values_strings=["a", "b"]'), 1, ML)


KEYS = {
    "string": ('["b", "0", "1"]', np.array(["1", "?", "b", "0", ""], object)),
    "int64": ("[2, -5, 0]", np.int64([0, 1, 2, -5, 3])),
    "float": ("[0.0, nan, 1.5]", np.float32([1.5, np.nan, 2, 0, np.inf])),
}
VALUES = {"string": ('["x", "x", ""]', '"?"'), "int64": ("[7, 7, 0]", "-3"), "float": ("[0.5, 0.5, -2.0]", "9.0")}


@pytest.mark.parametrize("given", KEYS)
@pytest.mark.parametrize("result", VALUES)
@pytest.mark.parametrize("opset", [9, 21])
def test_a_label_encoder_of_any_pair_of_types_is_rewritten(given, result, opset):
    (keys, x), (values, default) = KEYS[given], VALUES[result]
    options = f"keys_{given}s={keys}, values_{result}s={values}" + f", default_{result}={default}" * (opset == 9)
    made = encoder(given, result, options, 4, opset=opset)
    keeps_outputs(made, [1], [{"x": x[:1]}, {"x": x}], ML)
    assert "float" in (given, result) or set(operators(made)) == {"CategoryMapper"}


ONE_VOTE = "target_treeids=[0,0,0,1], target_nodeids=[1,3,4,0], target_ids=[0,1,0,1], target_weights=[1.,2.,-3.,4.]"
ANY_VOTES = "target_treeids=[0,0,0,1], target_nodeids=[1,1,4,0], target_ids=[0,1,1,0], target_weights=[1.,2.,-3.,4.]"


# The second tree is one leaf.
TREES = """nodes_treeids=[0,0,0,0,0,1], nodes_nodeids=[0,1,2,3,4,0], nodes_featureids=[0,0,1,0,0,0],
    nodes_modes=["BRANCH_LEQ","LEAF","BRANCH_GT","LEAF","LEAF","LEAF"], nodes_values=[0.,0.,0.25,0.,0.,0.],
    nodes_truenodeids=[1,0,3,0,0,0], nodes_falsenodeids=[2,0,4,0,0,0], nodes_missing_value_tracks_true=[0,0,1,0,0,0]"""
ROWS = np.float32([[0, 1], [1, 1], [1, 0.25], [np.nan, np.nan]])


def regressor(options):
    graph = f"(float[n,2] x) => (float[n,k] y) {{ y = {ML}.TreeEnsembleRegressor<n_targets=2, {options}, {TREES}>(x) }}"
    return model(graph, imports=f', "{ML}": 3')


@pytest.mark.parametrize(
    "options",
    [
        f"{ONE_VOTE}, base_values=[0.0, 8.0]",
        f"{ANY_VOTES}, base_values=[0.5, 0.0]",
        *(f'{ANY_VOTES}, post_transform="{each}"' for each in ("SOFTMAX_ZERO", "SOFTMAX", "LOGISTIC")),
        *(f'{ONE_VOTE}, aggregate_function="{each}"' for each in ("AVERAGE", "MIN", "MAX")),
    ],
    ids=range(8),
)
def test_a_tree_regressor_becomes_a_tree_ensemble(options):
    keeps_outputs(regressor(options), [5], [{"x": ROWS[:1]}, {"x": ROWS}], ML)


def test_a_base_value_counts_for_a_target_without_votes():
    """ONNX Runtime leaves it out of the regressor, so our own kernel is the judge."""
    made, fed = regressor(f"{ANY_VOTES}, base_values=[0.5, 8.0]"), {"x": np.float32([[1, 1]])}
    transformed(made, lambda each: onnxlens.convert_opset(each, 5, domain=ML), fed, engine=onnxlens.run)


def test_a_tree_regressor_without_an_equal_is_refused():
    assert "one vote" in reason(regressor(f'{ANY_VOTES}, aggregate_function="MIN"'), 5, ML)
    single = regressor(f'{ONE_VOTE}, post_transform="LOGISTIC"')
    single.nodes[0].attributes.update(n_targets=1, target_ids=[0] * 4)
    single = onnxlens.load(single.to_proto())
    assert "LOGISTIC to one target" in reason(single, 5, ML)


# The first leaf has a tie. At the second, every vote is below the 0 of a class that has none.
SOME_CLASSES = """class_treeids=[0,0,0,0,1], class_nodeids=[1,1,3,4,0], class_ids=[2,1,1,2,1],
    class_weights=[1.,2.,-3.,4.,-1.]"""
ALL_CLASSES = """class_treeids=[0,0,0,1,1,1], class_nodeids=[1,3,4,0,0,0], class_ids=[1,0,2,0,1,2],
    class_weights=[0.25,0.5,0.5,0.125,0.375,0.25]"""


def classifier(options, labels='classlabels_strings=["a", "b", "c"]', **header):
    kind = "string" if "strings" in labels else "int64"
    graph = f"""(float[n,2] x) => ({kind}[n] label, float[n,k] y) {{
        label, y = {ML}.TreeEnsembleClassifier<{labels}, {options}, {TREES}>(x) }}"""
    return model(graph, imports=f', "{ML}": 3', **header)


@pytest.mark.parametrize(
    "votes", [SOME_CLASSES, ALL_CLASSES, f"{SOME_CLASSES}, base_values=[0.5, 0., -1.]"], ids=range(3)
)
@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"])
def test_a_tree_classifier_becomes_a_tree_ensemble_and_a_choice_of_label(votes, transform):
    made = classifier(f'{votes}, post_transform="{transform}"')
    keeps_outputs(made, [5], [{"x": ROWS[:1]}, {"x": ROWS}], ML)
    assert ("Where" in operators(made)) == (votes == SOME_CLASSES)


@pytest.mark.parametrize("opset", [None, 9, 21])
def test_what_chooses_the_label_is_written_for_the_model_s_own_opset(opset):
    made = classifier(f'{SOME_CLASSES}, post_transform="SOFTMAX"', "classlabels_int64s=[7, -1, 3]", opset=opset or 13)
    if opset is None:
        del made.opsets[""]
    transformed(made, lambda each: onnxlens.convert_opset(each, 5, domain=ML), {"x": ROWS})
    assert made.opsets[""] == (opset or 13)


def test_a_classifier_of_two_classes_is_refused():
    votes = "class_treeids=[0], class_nodeids=[1], class_ids=[0], class_weights=[1.]"
    assert "fewer than three classes" in reason(classifier(votes, "classlabels_int64s=[0, 1]"), 5, ML)
