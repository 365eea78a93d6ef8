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


def key_mask(d, length, total):
    ends = np.int32(d.ints(1, total, 2))
    by_key = (np.arange(total) < ends[:, None]).astype(np.int32)
    return d.pick(None, ends, by_key, by_key[:, None].repeat(length, 1))


@differential("Attention", MICROSOFT)
def test_attention(d):
    length, past = d.int(1, 4), d.pick(0, 0, 3)
    sizes = None if past else d.maybe([8, 8, 12])
    width = sum(sizes or [24])
    inputs = [d.floats(2, length, 6), d.floats(6, width) / 4, d.floats(width), key_mask(d, length, past + length)]
    inputs += [d.floats(2, 2, 2, past, 4)] if past else [None, d.maybe(d.floats(2, 2, length, length))]
    options = {"unidirectional": d.flag(), "scale": d.maybe(0.3), "qkv_hidden_sizes": sizes}
    return node(*inputs, num_heads=2, outputs=2 if past else 1, **options)


@differential("MultiHeadAttention", MICROSOFT)
def test_multi_head_attention(d):
    length, past, causal = d.int(1, 4), d.pick(0, 0, 3), d.flag()
    keys = length if past or causal else d.int(1, 5)
    inputs = [d.floats(2, length, 8), d.floats(2, keys, 8), d.floats(2, keys, 8), d.maybe(d.floats(24))]
    inputs += [key_mask(d, length, past + keys), d.maybe(d.floats(d.int(1, 2), d.int(1, 2), length, past + keys))]
    inputs += [d.floats(2, 2, past, 4), d.floats(2, 2, past, 4)] if past else []
    return node(*inputs, num_heads=2, unidirectional=causal, scale=d.maybe(0.3), outputs=3 if past else 1)


@differential("GroupQueryAttention", MICROSOFT)
def test_group_query_attention(d):
    batch, length, past = d.pick((2, 4, 0), (2, 1, 5), (1, 3, 4))
    total, rotary, groups = past + length, d.flag(), d.pick(1, 2, 4)
    parts = [d.floats(batch, length, heads * 16) for heads in (4, groups, groups)]
    inputs = d.pick(parts, [np.concatenate(parts, 2), None, None])
    inputs += [d.floats(batch, groups, past, 16) for _ in "kv"]
    inputs += [np.int32([total - 1, total - d.int(1, 3) if past else total - 1][:batch]), np.array(total, np.int32)]
    inputs += [d.floats(12, 8) / 2 if rotary else None for _ in "ab"]
    inputs += [d.maybe(d.random.integers(0, 12, (batch, length))) if past else None]
    inputs += [d.maybe(d.floats(batch, d.pick(1, 4), length, total)), d.maybe(d.floats(4))]
    options = {"softcap": d.maybe(3.0), "local_window_size": d.maybe(d.int(1, 4)), "smooth_softmax": d.flag()}
    options |= {"do_rotary": rotary, "rotary_interleaved": d.flag(), "scale": d.maybe(0.2)}
    return node(*inputs, num_heads=4, kv_num_heads=groups, outputs=3, **options)


@differential("RotaryEmbedding", MICROSOFT)
def test_rotary_embedding(d):
    width, x = d.maybe(4), d.pick(d.floats(2, 3, 5, 8), d.floats(2, 5, 24))
    positions = d.pick(d.random.integers(0, 9, (2, 5)), np.int64([d.int(0, 4)]))
    tables = [d.floats(9, (width or 8) // 2) for _ in "ab"]
    return node(x, positions, *tables, num_heads=width and 3, rotary_embedding_dim=width, interleaved=d.flag())
