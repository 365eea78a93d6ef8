"""The fused operators of optimised exports, against ONNX Runtime."""

import numpy as np

from support.differential import differential, node

MICROSOFT = "com.microsoft"


@differential("Gelu BiasGelu FastGelu QuickGelu", MICROSOFT)
def test_gelu(d):
    bias = {"BiasGelu": d.floats(6), "FastGelu": d.maybe(d.floats(6))}.get(d.op)
    return node(d.floats(*d.shape(1, 2), 6), bias, alpha=d.maybe(1.0) if d.op == "QuickGelu" else None)


@differential("FusedConv", MICROSOFT)
def test_fused_convolution(d):
    choices = {"Relu": None, "Tanh": None, "LeakyRelu": [0.2], "Clip": [0.0, 6.0], "HardSigmoid": [0.2, 0.4]}
    name = d.pick(*choices)
    inputs = d.floats(2, 3, 5, 5), d.floats(4, 3, 3, 3) / 4, d.maybe(d.floats(4)), d.maybe(d.floats(2, 4, 5, 5))
    return node(*inputs, pads=[1] * 4, activation=name, activation_params=choices[name])


@differential("FusedGemm", MICROSOFT)
def test_fused_gemm(d):
    name = d.pick("Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid")
    options = {"activation_alpha": 0.3 if name in ("LeakyRelu", "HardSigmoid") else None}
    options["activation_beta"] = 0.4 if name == "HardSigmoid" else None
    return node(d.floats(4, 4), d.floats(4, 4), d.floats(4), transB=d.flag(), activation=name, **options)


@differential("FusedMatMul", MICROSOFT)
def test_fused_matmul(d):
    flags = {name: d.flag() for name in ("transA", "transB", "transBatchA", "transBatchB")}
    shape = [3] * d.int(3, 4)
    return node(d.floats(*shape), d.floats(*shape), alpha=d.maybe(0.5), **flags)


@differential("TransposeMatMul", MICROSOFT)
def test_transposed_matmul(d):
    return node(d.floats(2, 3, 3), d.floats(*d.pick((3, 3), (2, 3, 3))), transA=d.flag(), transB=d.flag())


@differential("SkipLayerNormalization SkipSimplifiedLayerNormalization", MICROSOFT)
def test_skip_layer_normalization(d):
    x, skip = d.floats(2, 3, 8), d.floats(*d.pick((2, 3, 8), (1, 3, 8), (3, 8)))
    others = [d.maybe(d.floats(8)) for _ in range(1 if "Simplified" in d.op else 2)]
    return node(x, skip, d.floats(8), *others, epsilon=d.pick(1e-5, 0.1), outputs=d.pick(1, ["y", "", "", "sum"]))


@differential("EmbedLayerNormalization", MICROSOFT)
def test_embed_layer_normalization(d):
    ids, kinds, positions = (d.random.integers(0, size, (2, 4), np.int32) for size in (9, 2, 6))
    kinds, table = d.pick((kinds, d.floats(2, 8)), (None, None))
    mask = d.maybe((np.arange(4) < np.c_[d.ints(1, 4, 2)]).astype(np.int32))
    tables = d.floats(9, 8), d.floats(6, 8), table
    return node(ids, kinds, *tables, d.floats(8), d.floats(8), mask, d.maybe(positions), outputs=d.int(2, 3))
