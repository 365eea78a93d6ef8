"""ONNX Runtime's own operators, for which onnx has no inference."""

from dataclasses import replace
from functools import partial

from onnx import TensorProto

from onnxlens.core.check.facts import Fact, tensor
from onnxlens.core.check.shapes.layers import matrix_product, windows
from onnxlens.core.check.shapes.reshaping import concat
from onnxlens.core.check.shapes.site import Site, UndecidedError, rule
from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim, Shape

microsoft = partial(rule, domain="com.microsoft")


@microsoft("Gelu FastGelu QuickGelu BiasGelu BiasAdd BiasSoftmax RotaryEmbedding GroupNorm Inverse Trilu")
@microsoft("QLinearSigmoid QLinearLeakyRelu QLinearSoftmax QuantizeLinear DequantizeLinear MoE QMoE")
@rule("Affine ImageScaler ParametricSoftplus Scale ScaledTanh ThresholdedRelu MemcpyFromHost MemcpyToHost")
def same_shape(site: Site) -> Fact:
    unsigned = site.schema.name == "QuantizeLinear" and not site.has(2)
    return tensor(site.fact(0).type.shape, None, TensorProto.UINT8 * unsigned)


@microsoft("SkipLayerNormalization SkipSimplifiedLayerNormalization")
def skip_normalization(site: Site) -> list[Fact]:
    shape = site.shape(0)
    site.same(shape[-1], site.shape(2, rank=1)[0], 0, 2)
    statistic = tensor([*shape[:-1], 1])
    return [tensor(shape), statistic, statistic, tensor(shape)]


@microsoft("EmbedLayerNormalization")
def embed_normalization(site: Site) -> list[Fact]:
    batch, length = site.shape(0, rank=2)
    embedded = tensor([batch, length, site.shape(2, rank=2)[1]])
    return [embedded, tensor([batch]), embedded]


@microsoft("DynamicQuantizeMatMul MatMulIntegerToFloat MatMulInteger16 GemmFastGelu")
def matmul(site: Site) -> Fact:
    return tensor(matrix_product(site, site.shape(0), site.shape(1)))


@microsoft("FusedMatMul TransposeMatMul")
def fused_matmul(site: Site) -> Fact:
    def arranged(shape: Shape, side: str) -> Shape:
        if site.attribute(f"transBatch{side}") and len(shape) > 2:
            shape = (*shape[1:-1], shape[0], shape[-1])
        return (*shape[:-2], shape[-1], shape[-2]) if site.attribute(f"trans{side}") and len(shape) > 1 else shape

    return tensor(matrix_product(site, arranged(site.shape(0), "A"), arranged(site.shape(1), "B")))


@microsoft("MatMulNBits MatMulBnb4")
def packed_matmul(site: Site) -> Fact:
    shape, inner, outer = site.shape(0), site.attribute("K"), site.attribute("N")
    if not site.attribute("transB", 1):
        inner, outer = outer, inner
    if isinstance(shape[-1], int) and shape[-1] != inner:
        raise site.refuse("K", f"K is {inner}, and must be the last size of {site.label(0)}.")
    return tensor([*shape[:-1], outer])


def _past_length(site: Site, position: int, rank: int) -> Dim:
    return site.shape(position, rank)[-2] if site.has(position) else 0


@microsoft("Attention QAttention")
def attention(site: Site) -> list[Fact]:
    batch, length, _ = site.shape(0, rank=3)
    widths, heads = site.attribute("qkv_hidden_sizes"), site.attribute("num_heads")
    width = widths[2] if widths else dims.floor_divide(site.shape(1, rank=2)[1], 3)
    past = _past_length(site, 4 if site.schema.name == "Attention" else 8, 5)
    kept = past if site.attribute("past_present_share_buffer") else dims.add(past, length)
    return [tensor([batch, length, width]), tensor([2, batch, heads, kept, dims.floor_divide(width, heads)])]


@microsoft("MultiHeadAttention")
def multi_head_attention(site: Site) -> list[Fact]:
    query, heads = site.shape(0), site.attribute("num_heads")
    if len(query) == 5 or not site.has(2):  # keys and values are packed in with something else
        return [tensor([*query[:2], dims.product([query[2], query[4]]) if len(query) == 5 else query[2]])]
    value = site.shape(2)
    length, size = value[2:] if len(value) == 4 else (value[1], dims.floor_divide(value[2], heads))
    kept = _past_length(site, 6, 4) if site.has(8) else dims.add(_past_length(site, 6, 4), length)
    return [
        tensor([*query[:2], dims.multiply(size, heads)]),
        tensor([query[0], heads, kept, dims.floor_divide(query[2], heads)]),
        tensor([query[0], heads, kept, size]),
    ]


@microsoft("GroupQueryAttention")
def group_query_attention(site: Site) -> list[Fact]:
    batch, length, width = site.shape(0, rank=3)
    heads, shared = site.attribute("num_heads"), site.attribute("kv_num_heads")
    size = dims.floor_divide(width, heads if site.has(1) else heads + 2 * shared)
    # The cache may be a buffer longer than what it holds, so only the input that gives the total length can tell.
    whole = (site.fact(6).items or [None])[0] if site.has(6) else None
    kept = None if isinstance(whole, float) else dims.maximum(_past_length(site, 3, 4), whole)
    element = site.fact(3 if site.has(3) else 0).type.element
    present = tensor([batch, shared, kept, site.shape(3, rank=4)[3] if site.has(3) else size], None, element)
    return [tensor([batch, length, dims.multiply(size, heads)]), present, present]


@microsoft("QLinearAdd QLinearMul")
def quantised_pair(site: Site) -> Fact:
    return tensor(site.broadcast(site.shape(0), site.shape(3), 0, 3))


@microsoft("QLinearWhere")
def quantised_where(site: Site) -> Fact:
    return tensor(site.broadcast(site.broadcast(site.shape(0), site.shape(1), 0, 1), site.shape(4), 0, 1, 4))


@microsoft("QLinearConcat")
def quantised_concat(site: Site) -> Fact:
    joined = concat(replace(site, inputs=[fact and Fact(fact.type) for fact in site.inputs[2::3]]))
    assert isinstance(joined, Fact)
    return joined


@microsoft("QLinearAveragePool QLinearGlobalAveragePool")
def quantised_pool(site: Site) -> Fact:
    shape, last = site.shape(0), site.attribute("channels_last")
    sizes = shape[1:-1] if last else shape[2:]
    kernel = site.attribute("kernel_shape")
    pooled = windows(site, sizes, kernel) if kernel else [1] * len(sizes)
    return tensor([shape[0], *pooled, shape[-1]] if last else [*shape[:2], *pooled])


@microsoft("GatherBlockQuantized")
def quantised_gather(site: Site) -> Fact:
    shape = list(site.shape(0))
    if site.fact(0).type.element == TensorProto.UINT8:  # several values to a byte
        shape[-1] = dims.multiply(shape[-1], 8 // site.attribute("bits", 4))
    (axis,) = site.axes([site.attribute("gather_axis")], len(shape), "gather_axis")
    return tensor([*shape[:axis], *site.shape(1), *shape[axis + 1 :]])


@rule("Crop")
def crop(site: Site) -> Fact:
    (batch, channels, height, width), border = site.shape(0, rank=4), site.attribute("border")
    if not border:
        raise UndecidedError
    inner = [dims.subtract(height, border[1] + border[3]), dims.subtract(width, border[0] + border[2])]
    return tensor([batch, channels, *(site.attribute("scale") or inner)])
