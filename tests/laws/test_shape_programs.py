"""Laws 1, 2 and 4 on models that compute with their shapes, at every pair of small sizes."""

import itertools

import numpy as np
import onnx
import pytest

import onnxlens
from onnxlens.core.document.model import document_of
from support import editing
from support.effort import EFFORT, SEED
from support.operator_laws import contradiction
from support.shape_programs import feeds, shape_program

SIZES = [{"N": n, "M": m} for n, m in itertools.product((0, 1, 2, 3, 4, 6), repeat=2)]


def runs(model):
    """Each pair of sizes at which all nodes run, with their values. ONNX Runtime runs unused nodes too."""
    needed = [name for node in model.nodes for name in node.outputs]
    reshapes = any(node.op_type == "Reshape" for node in model.nodes)
    for sizes in SIZES:
        try:
            values = onnxlens.run(model, feeds(sizes), needed)
        except onnxlens.RunError:
            continue
        # These are the two limits that docs/problems.md states.
        if not (reshapes and not any(sizes.values())) and not joins_misfits(model, feeds(sizes) | values):
            yield sizes, values


def joins_misfits(model, values):
    """Whether a Concat got an empty part whose other size does not fit, which ONNX forbids and runtimes allow."""
    joins = (node for node in model.nodes if node.op_type == "Concat")
    return any(
        len({values[name].shape[1 - node.attributes["axis"]] for name in node.inputs}) > 1
        for node in joins
        if values[node.outputs[0]].ndim == 2
    )


@pytest.mark.parametrize("part", range(4))
def test_what_is_inferred_is_what_runs_give_and_simplify_keeps_it(part):
    ran = 0
    for number in range(25 * EFFORT):
        proto = shape_program(np.random.default_rng([SEED, part, number]))
        model, simple, shown = onnxlens.load(proto), onnxlens.load(proto), onnx.printer.to_text(proto)
        if not (results := list(runs(model))):
            continue
        document, ran = document_of(model), ran + 1
        assert editing.codes(model, "error") == [] or not any(all(sizes.values()) for sizes, _ in results), shown
        try:
            onnxlens.simplify(simple)
        except onnxlens.TransformError as error:  # which is right only for a model that runs on nothing but empties
            assert error.nodes and not any(all(sizes.values()) for sizes, _ in results), shown
        for sizes, values in results:
            for name, value in values.items():
                wrong = contradiction(document.checker.fact(document.index.main, name), value, sizes)
                assert not wrong, f"{name}: {wrong}\n{shown}"
            try:
                outputs = onnxlens.run(simple, feeds(sizes))
            except onnxlens.RunError as error:
                pytest.fail(f"{sizes}: {error}\n{shown}")
            for name, value in outputs.items():
                np.testing.assert_array_equal(value, values[name], f"{sizes}\n{shown}", strict=True)
    assert ran > 10 * EFFORT


@pytest.mark.parametrize(
    ("text", "inputs", "shape"),
    [
        ("(float[N] a, float[M] b) => (int64[1] z) { y = Add(a, b) z = Shape(y) }", [(0,), (1,)], [0]),
        (
            "(float[3,1,5,1] a) => (int64[?] z) <int64[0] e = {}> { y = Squeeze(a, e) z = Shape(y) }",
            [(3, 1, 5, 1)],
            [3, 5],
        ),
        (
            "(float[2,3] a, float[N,3] b) => (int64[2] z) { s = Shape(b) y = Reshape(a, s) z = Shape(y) }",
            [(2, 3), (0, 3)],
            [2, 3],
        ),
        (
            "(float[N] a) => (int64[1] z) <int64[1] k = {4}, int64[1] o = {0}> { n = Shape(a) m = Mod(n, k)"
            " d = Sub(k, m) p = Mod(d, k) q = Concat <axis=0> (o, p) w = Pad(a, q) e = Neg(p)"
            " y = Slice(w, o, e) z = Shape(y) }",
            [(4,)],
            [0],
        ),
    ],
)
def test_simplify_writes_no_size_that_a_run_does_not_give(text, inputs, shape):
    model = editing.model(f"g {text}")
    onnxlens.simplify(model)
    assert (
        onnxlens.run(model, dict(zip("ab", map(np.float32, map(np.ones, inputs)), strict=False)))["z"].tolist() == shape
    )
