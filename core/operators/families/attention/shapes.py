"""The shapes of attention."""

from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, same_shape, shape_rule


@shape_rule("Attention")
def attention(node: ShapeContext) -> list[Fact]:
    query, key, value = map(node.shape, range(3))
    if len(query) == 3:
        heads, shared = node.attribute("q_num_heads"), node.attribute("kv_num_heads")
        query, key, value = (
            (shape[0], number, shape[1], dims.floor_divide(shape[2], number))
            for shape, number in ((query, heads), (key, shared), (value, shared))
        )
    length = dims.add(key[2], node.shape(4, rank=4)[2] if node.has(4) else 0)
    packed = (query[0], query[2], dims.multiply(query[1], value[3]))
    return [
        tensor(packed if len(node.shape(0)) == 3 else (*query[:3], value[3])),
        tensor([*key[:2], length, key[3]]),
        tensor([*value[:2], length, value[3]]),
        tensor([*query[:3], length]),
    ]


@shape_rule("FlexAttention", domain="ai.onnx.preview")
def flex_attention(node: ShapeContext) -> Fact:
    return tensor([*node.shape(0, rank=4)[:3], node.shape(2, rank=4)[3]])


def _past_length(node: ShapeContext, position: int, rank: int) -> Dim:
    return node.shape(position, rank)[-2] if node.has(position) else 0


@shape_rule("Attention QAttention", domain=MICROSOFT)
def packed_attention(node: ShapeContext) -> list[Fact]:
    batch, length, _ = node.shape(0, rank=3)
    widths, heads = node.attribute("qkv_hidden_sizes"), node.attribute("num_heads")
    width = widths[2] if widths else dims.floor_divide(node.shape(1, rank=2)[1], 3)
    past = _past_length(node, 4 if node.op_type == "Attention" else 8, 5)
    kept = past if node.attribute("past_present_share_buffer") else dims.add(past, length)
    return [tensor([batch, length, width]), tensor([2, batch, heads, kept, dims.floor_divide(width, heads)])]


@shape_rule("MultiHeadAttention", domain=MICROSOFT)
def multi_head_attention(node: ShapeContext) -> list[Fact]:
    query, heads = node.shape(0), node.attribute("num_heads")
    if len(query) == 5 or not node.has(2):  # keys and values are packed in with something else
        return [tensor([*query[:2], dims.product([query[2], query[4]]) if len(query) == 5 else query[2]])]
    value = node.shape(2)
    length, size = value[2:] if len(value) == 4 else (value[1], dims.floor_divide(value[2], heads))
    kept = _past_length(node, 6, 4) if node.has(8) else dims.add(_past_length(node, 6, 4), length)
    return [
        tensor([*query[:2], dims.multiply(size, heads)]),
        tensor([query[0], heads, kept, dims.floor_divide(query[2], heads)]),
        tensor([query[0], heads, kept, size]),
    ]


@shape_rule("GroupQueryAttention", domain=MICROSOFT)
def group_query_attention(node: ShapeContext) -> list[Fact]:
    batch, length, width = node.shape(0, rank=3)
    heads, shared = node.attribute("num_heads"), node.attribute("kv_num_heads")
    size = dims.floor_divide(width, heads if node.has(1) else heads + 2 * shared)
    # The cache may be a buffer longer than what it holds, so only the input that gives the total length can tell.
    whole = (node.fact(6).items or [None])[0] if node.has(6) else None
    kept = None if isinstance(whole, float) else dims.maximum(_past_length(node, 3, 4), whole)
    element = node.fact(3 if node.has(3) else 0).type.element
    present = tensor([batch, shared, kept, node.shape(3, rank=4)[3] if node.has(3) else size], None, element)
    return [tensor([batch, length, dims.multiply(size, heads)]), present, present]


shape_rule("RotaryEmbedding", domain=MICROSOFT)(same_shape)
