"""The shapes of attention. Queries, keys and values are handled as [batch, heads, length, size]."""

from onnx import TensorProto as T

from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim, Shape
from onnxlens.core.operators.facts import Fact, as_dim, tensor
from onnxlens.core.operators.families.quantization.shapes import expect_per_channel, expect_per_tensor
from onnxlens.core.operators.node_view import ConflictError, NodeView
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, shape_rule


def _head_size(node: ShapeContext, position: int, width: Dim, heads: Dim) -> Dim:
    if heads == 0 or (isinstance(width, int) and isinstance(heads, int) and width % heads):
        raise ConflictError(f"its input {node.label(position)} cannot be split into {heads} heads.")
    return dims.floor_divide(width, heads)


def _by_head(node: ShapeContext, position: int, attribute: str) -> Shape:
    """An input of rank 4, or one of rank 3 that is split into as many heads as the attribute says."""
    if node.rank(position) == 4:
        return node.shape(position)
    (batch, length, width), heads = node.shape(position, rank=3), node.integer(attribute, minimum=1)
    return batch, heads, length, _head_size(node, position, width, heads)


def _require_groups(heads: Dim, groups: Dim) -> None:
    if groups == 0 or (isinstance(heads, int) and isinstance(groups, int) and heads % groups):
        raise ConflictError(f"its {heads} query heads cannot be shared out among {groups} key heads.")


def _attended(node: ShapeContext, query: Shape, key: Shape, value: Shape, past: int) -> list[Shape]:
    """Of the result, the keys and values with those at the position `past` before them, and the scores."""
    node.expect_together(past)
    batch, groups, new = (node.same(a, b, 1, 2) for a, b in zip(key[:3], value[:3], strict=True))
    batch, size = node.same(query[0], batch, 0, 1), node.same(query[3], key[3], 0, 1)
    _require_groups(query[1], groups)
    kept = node.expect(past + 1, *node.expect(past, batch, groups, None, size)[:3], value[3])[2]
    keys, rows = (batch, groups, dims.add(kept, new) if node.has(past) else new), (batch, *query[1:3])
    return [(*rows, value[3]), (*keys, size), (*keys, value[3]), (*rows, keys[2])]


def _joined(shape: Shape) -> Shape:
    return shape[0], shape[2], dims.multiply(shape[1], shape[3])


def softmax_precision(node: NodeView) -> int:
    """An element type, or 0 for that of the inputs."""
    name = "softmax_precision"
    return node.choice(name, (T.FLOAT, T.FLOAT16, T.DOUBLE, T.BFLOAT16)) if node.has(name) else 0


@shape_rule("Attention")
def attention(node: ShapeContext) -> list[Fact]:
    softmax_precision(node)
    node.flag("is_causal")
    node.choice("qk_matmul_output_mode", range(4))
    node.asks_onnx = None not in map(node.known_shape, range(3))  # it takes an unknown rank for that of a scalar
    rank = node.rank(0)
    for position in (1, 2):
        node.shape(position, rank)
    heads = (_by_head(node, position, "kv_num_heads" if position else "q_num_heads") for position in range(3))
    result, key, value, scores = _attended(node, next(heads), next(heads), next(heads), past=4)
    if node.has(4) and node.has(6):
        raise ConflictError("its inputs past_key and nonpad_kv_seqlen cannot be given together.")
    node.expect(6, result[0])
    last = (node.known_shape(3) or (None,))[-1]
    is_padded = node.version >= 24 and dims.at_most(last, scores[3])
    node.expect_broadcast(3, (*scores[:3], None if is_padded else scores[3]))
    return [*map(tensor, (_joined(result) if rank == 3 else result, key, value, scores))]


@shape_rule("FlexAttention", domain="ai.onnx.preview")
def flex_attention(node: ShapeContext) -> Fact:
    softmax_precision(node)
    query, key, value = (node.shape(position, rank=4) for position in range(3))
    result = _attended(node, query, key, value, past=3)[0]
    if isinstance(result[0], int) and result[0] and 0 in (*key[2:], value[3]):
        raise ConflictError("its keys or values are empty, which the ONNX function that defines it cannot reshape.")
    return tensor(result)


def _expect_key_mask(node: ShapeContext, position: int, batch: Dim, length: Dim, total: Dim) -> None:
    """ONNX Runtime's forms of mask. One of rank 4 is as large as the longest sequence may be."""
    shape = node.known_shape(position)
    if shape is None or len(shape) == 4:
        return
    if len(shape) == 2:
        node.expect_broadcast(position, (batch, total))
    elif len(shape) != 1:
        node.expect(position, batch, length, total)
    elif isinstance(batch, int) and isinstance(shape[0], int) and shape[0] not in (batch, 2 * batch, 3 * batch + 2):
        raise ConflictError(f"its input {node.label(position)} must have a length for each of {batch} sequences.")


@shape_rule("Attention QAttention", domain=MICROSOFT)
def packed_attention(node: ShapeContext) -> list[Fact]:
    mask, past = (3, 4) if node.op_type == "Attention" else (5, 8)
    (batch, length, depth), heads = node.shape(0, rank=3), node.integer("num_heads", minimum=1)
    node.flag("unidirectional")
    widths = node.integers("qkv_hidden_sizes", None, minimum=1)
    (projected,) = node.expect(2, node.expect(1, depth, sum(widths) if widths else None)[1])
    if not widths:
        size = _head_size(node, 1, projected, 3 * heads)
    elif len(widths) != 3 or widths[0] != widths[1] or widths[0] % heads or widths[2] % heads:
        sentence = f"qkv_hidden_sizes is {widths}, and must be three multiples of num_heads, the first two equal."
        raise node.refuse("qkv_hidden_sizes", sentence)
    elif widths[0] != widths[2] and (node.has(past) or node.wants(1)):
        raise node.refuse("qkv_hidden_sizes", f"qkv_hidden_sizes is {widths}, and a past or present needs equal ones.")
    else:
        size = widths[2] // heads
    kept = node.expect(past, 2, batch, heads, None, size)[3] if node.has(past) else 0
    is_shared = node.attribute("past_present_share_buffer") and node.has(past)  # a buffer of a fixed length
    total = None if is_shared else dims.add(kept, length)
    _expect_key_mask(node, mask, batch, length, total)
    if node.op_type == "Attention":
        node.expect_broadcast(5, (batch, heads, length, total))
    else:
        expect_per_tensor(node, 3, 6)
        expect_per_channel(node, projected, 4, 7)
    return [
        tensor(_joined((batch, heads, length, size))),
        tensor([2, batch, heads, kept if is_shared else total, size]),
    ]


@shape_rule("MultiHeadAttention", domain=MICROSOFT)
def multi_head_attention(node: ShapeContext) -> list[Fact]:
    heads = node.integer("num_heads", minimum=1)
    node.flag("unidirectional")

    def unpacked(position: int, parts: int) -> Shape:
        batch, length, _, _, size = node.expect(position, None, None, heads, parts, None)
        return batch, heads, length, size

    if not node.has(1):
        node.expect_together(1)
        query = key = value = unpacked(0, 3)
    else:
        node.shape(0, rank=3)
        query = _by_head(node, 0, "num_heads")
        if node.has(2):
            node.shape(2, node.rank(1))
        key, value = (_by_head(node, k, "num_heads") if node.has(2) else unpacked(1, 2) for k in (1, 2))
    node.same(heads, key[1], 0, 1)
    result, key, value, scores = _attended(node, query, key, value, past=6)
    node.expect(3, dims.multiply(heads, dims.add(value[3], key[3], 2)))
    if node.has(8):  # the past is a buffer of a fixed length, which the present shares
        room = node.shape(6, rank=4)[2] if node.has(6) else key[2]
        key, value, scores = (*key[:2], room, key[3]), (*value[:2], room, value[3]), (*scores[:3], None)
    _expect_key_mask(node, 4, scores[0], *scores[2:])
    node.expect_broadcast(5, scores)
    return [*map(tensor, (_joined(result), key, value, scores))]


def length_bounds(length: Dim, new: Dim, past: Dim, total: Dim) -> tuple[Dim, Dim]:
    """Of each sequence in a GroupQueryAttention. Only a padded first prompt may be shorter than the queries."""
    is_later = isinstance(length, int) and isinstance(total, int) and length != total
    return length if is_later else 1, dims.minimum(dims.maximum(past, total), dims.add(past, new))


@shape_rule("GroupQueryAttention", domain=MICROSOFT)
def group_query_attention(node: ShapeContext) -> list[Fact]:
    heads, groups = (node.integer(name, minimum=1) for name in ("num_heads", "kv_num_heads"))
    _require_groups(heads, groups)
    node.expect_together(1, 3, 7, 14)
    if node.flag("do_rotary", False) and not node.has(7):
        raise node.refuse("do_rotary", "do_rotary needs the inputs cos_cache and sin_cache.")
    if node.wants(3) and not node.choice("qk_output", range(3)):
        raise node.refuse("qk_output", "qk_output must be 1 or 2 for the output output_qk.")
    batch, length, width = node.shape(0, rank=3)
    size = _head_size(node, 0, width, heads if node.has(1) else heads + 2 * groups)
    new = node.expect(2, *node.expect(1, batch, None, dims.multiply(size, groups)))[1] if node.has(1) else length
    if new != 0 or not node.has(3):  # a layer may bring no keys of its own, and read the cache of another
        node.same(length, new, 0, 1)
    stored = dims.ceil_divide(size, 2) if node.attribute("kv_cache_bit_width") == 4 else size
    _, _, past, stored = node.expect(4, *node.expect(3, batch, groups, None if node.has(3) else 0, stored))
    if (lengths := node.known_shape(5)) is not None:
        node.same(batch, dims.product(lengths), 0, 5)
    # The cache may be a buffer longer than what it holds, so only the input that gives the total length can tell.
    total, is_windowed = as_dim(node.single(6)), node.attribute("sliding_window_cache")
    if not (is_windowed or node.has(16)):
        node.expect_within(6, length)
        least, most = length_bounds(length, new, past, total)
        node.expect_within(5, dims.subtract(least, 1), dims.subtract(most, 1))
    if node.has(7) and node.attribute("do_rotary"):
        _expect_angles(node, batch, length, total, size)
    node.expect_broadcast(10, (batch, heads, length, total))
    for position, count in ((11, heads), (14, size), (15, size)):
        node.expect(position, count)
    room = past if is_windowed else dims.maximum(past, total)
    present = tensor([batch, groups, room, stored], None, node.element(3 if node.has(3) else 0))
    return [tensor(_joined((batch, heads, length, size))), present, present, tensor([batch, heads, length, total])]


def _expect_angles(node: ShapeContext, batch: Dim, length: Dim, total: Dim, size: Dim) -> None:
    """The caches of a GroupQueryAttention need a row for each position. A first prompt gives only where it starts."""
    rows, pairs = node.expect(8, *node.shape(7, rank=2))
    _require_pairs(node, 7, pairs, size)
    if isinstance(rows, int) and isinstance(total, int) and rows < total:
        raise ConflictError(f"its input {node.label(7)} needs a row for each of {total} positions.")
    if not node.has(9):
        node.expect_within(5, None, dims.subtract(rows, 1))
    columns = node.expect(9, batch, None)[1]
    if isinstance(columns, int) and isinstance(length, int) and isinstance(total, int):
        node.expect(9, batch, max(columns, length))
        is_prompt, items = length == total, node.fact(9).items or ()
        used = items[:1] if is_prompt else [item for place, item in enumerate(items) if place % columns < length]
        for item in used:
            if isinstance(item, int) and isinstance(rows, int) and not 0 <= item <= rows - (length if is_prompt else 1):
                raise ConflictError(f"its input position_ids holds {item}, which leads outside {node.label(7)}.")


def _require_pairs(node: ShapeContext, cache: int, pairs: Dim, size: Dim) -> None:
    if isinstance(pairs, int) and isinstance(size, int) and 2 * pairs > size:
        raise ConflictError(f"its input {node.label(cache)} has more angles than a head of {size} has pairs.")


@shape_rule("RotaryEmbedding")
@shape_rule("RotaryEmbedding", domain=MICROSOFT)
def rotary_embedding(node: ShapeContext) -> Fact:
    is_standard = node.role(1) == "cos_cache"
    cache, positions = (1, 3) if is_standard else (2, 1)
    node.flag("interleaved", False)
    heads, turned = (node.integer(name, 0, minimum=0) for name in ("num_heads", "rotary_embedding_dim"))
    if node.known_shape(0) is None:
        return tensor(None)
    *rows, pairs = node.expect(cache + 1, *node.shape(cache, rank=2 if node.has(positions) else 3))
    if heads or is_standard or node.rank(0) != 3:
        batch, _, length, size = _by_head(node, 0, "num_heads")
    else:  # the caches tell the size of a head
        (batch, length, width), size = node.shape(0), dims.multiply(pairs, 2)
        _head_size(node, 0, width, size)
    if isinstance(span := turned or size, int) and span % 2:
        raise node.refuse("rotary_embedding_dim", f"it would turn {span} elements of each head, which make no pairs.")
    _require_pairs(node, cache, turned // 2, size)
    # ONNX Runtime's schema also allows caches as wide as for the whole head.
    if is_standard or not turned or (isinstance(size, int) and pairs != size // 2):
        node.expect(cache, *rows, dims.floor_divide(span, 2))
    if not node.has(positions):
        node.expect(cache, None, length, None)
        node.expect_broadcast(cache, (batch, length, pairs))
    elif node.known_shape(positions) is not None and node.rank(positions) < 2 and not is_standard:
        node.single(positions)  # where the sequence starts
        if length != 0:
            node.expect_within(positions, 0, dims.subtract(rows[0], length))
    elif node.known_shape(positions) is not None:
        node.expect(positions, None, length)
        node.expect_broadcast(positions, (batch, length))
        node.expect_within(positions, 0, dims.subtract(rows[0], 1))
    return tensor(node.shape(0))
