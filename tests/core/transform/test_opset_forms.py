"""Rewrites that give an operator another form. Each converted model runs in ONNX Runtime at two sizes."""

import numpy as np
import pytest

import onnxlens
from support.transforming import assert_same_outputs, full_check, model, on_runtime, refused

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
