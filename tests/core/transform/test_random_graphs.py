"""Random graphs, rich in what the passes look for, run at sizes that the transform never saw."""

import contextlib
import os
import random

import numpy as np
import pytest

import onnxlens
from support.transforming import assert_same_outputs, full_check, on_runtime

SEEDS = range(int(os.environ.get("ONNXLENS_GRAPHS", "16")))


def step(g, rng, x, other):
    rank = len(x.shape)
    axis, perm = rng.randrange(-rank, rank), rng.sample(range(rank), rank)
    stored = np.random.default_rng(rng.randrange(3)).uniform(
        0.5, 1.5, x.shape[-1] if isinstance(x.shape[-1], int) else 1
    )
    return rng.choice(
        [
            lambda: g.Tanh(x),
            lambda: g.Identity(x),
            lambda: x + other,
            lambda: x * rng.choice([1, 0.5, [[1.0]], stored]),
            lambda: rng.choice([0, 1]) - x,
            lambda: x + g.Neg(stored),
            lambda: x @ np.outer(stored, [0.1, 0.2]) + [1, 2] if isinstance(x.shape[-1], int) else -x,
            lambda: g.Transpose(x, perm=perm),
            lambda: g.Unsqueeze(x, [axis]),
            lambda: g.Flatten(x, axis=axis),
            lambda: g.Reshape(x, rng.choice([[-1], [0, -1], [1, -1]])),
            lambda: g.Reshape(x, g.Gather(g.Shape(x), perm)),
            lambda: g.Reshape(g.Reshape(x, [-1]), g.Shape(x)),
            lambda: g.Expand(x, rng.choice([[1], [2] + [1] * rank])),
            lambda: g.Concat(x, g.Slice(x, [0], [rng.choice([0, 1])], [axis]), axis=axis),
            lambda: g.Slice(x, [0], [rng.choice([2, 2**62])], [axis]),
            lambda: g.Softmax(x, axis=axis),
            lambda: g.ReduceSum(x, [axis]),
            lambda: x / g.Cast(g.Gather(g.Shape(other), -1), to="float32"),
            lambda: g.Where(g.Equal(g.Gather(g.Shape(x), 0), g.Gather(g.Shape(other), 0)), x, -x),
            lambda: branch(g, rng, x),
        ]
    )()


def branch(g, rng, x):
    with g.subgraph() as then:
        g.output(g.Identity(x) * g.Neg(2.0))
    with g.subgraph() as otherwise:
        g.output(x)
    is_long = g.Greater(g.Gather(g.Shape(x), rng.choice([0, -1])), 2)
    return g.If(is_long, then_branch=then, else_branch=otherwise)


def random_model(seed):
    rng, g = random.Random(seed), onnxlens.GraphBuilder(opset=13)
    wires = [g.input("a", ["n", "s", 4]), g.input("b", ["n", 1, 4])]
    while len(wires) < 25:
        x, other = rng.choice(wires[-4:]), rng.choice(wires)
        with contextlib.suppress(onnxlens.BuildError):
            made = step(g, rng, x, other if other.shape in (x.shape, (*x.shape[:1], 1, *x.shape[2:])) else x)
            wires += [made] if made.shape is not None and len(made.shape) <= 5 else []
    for wire in (wires[-1], *rng.sample(wires, 2)):
        g.output(wire)
    return g.build()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_chain_of_transforms_keeps_the_outputs(seed):
    model, trials = random_model(seed), []
    for sizes in ({"n": 1, "s": 1}, {"n": 3, "s": 2}, {"n": 4, "s": 4}):
        inputs = onnxlens.sample_inputs(model, sizes)
        trials.append((sizes, inputs, on_runtime(model, inputs)))
    for transform in (onnxlens.simplify, lambda each: onnxlens.convert_opset(each, 21), onnxlens.simplify):
        transform(model)
        full_check(model)
        for _, inputs, expected in trials:
            assert_same_outputs(on_runtime(model, inputs), expected, 1e-3)
    assert not onnxlens.simplify(model).changed
    sizes, inputs, expected = trials[-1]
    onnxlens.set_dims(model, sizes)
    onnxlens.simplify(model)
    assert_same_outputs(on_runtime(model, inputs), expected, 1e-3)
