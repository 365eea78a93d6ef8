"""Attention and rotary embeddings. Where a schema of ONNX Runtime's is silent, its kernel for the CPU decides."""

from functools import partial
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.operators.families.activations.functions import softmax
from onnxlens.core.operators.families.attention.shapes import length_bounds, softmax_precision
from onnxlens.core.operators.families.kernel_helpers import optional, rows_at, wide, widened
from onnxlens.core.operators.families.matrices.kernels import matmul
from onnxlens.core.operators.families.normalization.kernels import standardize
from onnxlens.core.operators.families.quantization.layer_kernels import matmul_to_float
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin
from onnxlens.core.operators.memory import require_room
from onnxlens.core.operators.record import MICROSOFT

_NO_PRESENT = "past_key without the outputs present_key and present_value is not supported: ONNX Runtime misreads it"


def _split_heads(x: Array, heads: int) -> Array:
    """[batch, length, heads * size] as [batch, heads, length, size]. One of rank 4 is split already."""
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def _join_heads(x: Array) -> Array:
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], x.shape[1] * x.shape[3])


def _by_group(a: Array, b: Array) -> Any:
    """The product of each head of `a` with the head of `b` that its group shares."""
    (batch, heads, rows, depth), groups = a.shape, b.shape[1]
    return matmul(a.reshape(batch, groups, heads // groups * rows, depth), b).reshape(batch, heads, rows, b.shape[3])


def _scores(query: Array, key: Array, scale: float | None) -> Any:
    scores = _by_group(query, key.swapaxes(2, 3))
    scores *= (query.shape[3] or 1) ** -0.5 if scale is None else scale
    return scores


def _capped(scores: Array, cap: float) -> Any:
    return cap * np.tanh(scores / cap) if cap > 0 else scores


def _after(past: Array | None, new: Array) -> Array:
    return new if past is None else np.concatenate([past, new], 2)


def _positions(starts: Any, length: int) -> Any:
    """Of the queries, as [batch or 1, length]."""
    return np.reshape(starts, (-1, 1)) + np.arange(length)


def _out_of_sight(positions: Array, ends: Any, total: int, left: int, right: int) -> Any:
    """Which keys lie past their sequence's end or outside a query's window, as [batch or 1, 1, length or 1, total].

    A negative bound leaves that side of the window open.
    """
    keys, own = np.arange(total), positions[:, None, :, None]
    hidden = keys >= np.reshape(ends, (-1, 1, 1, 1))
    if left >= 0:
        hidden = hidden | (own - keys > left)
    return hidden | (keys - own > right) if right >= 0 else hidden


@builtin("Attention", checked=True)
def attention(node: KernelNode) -> Compute:
    heads, groups = node.integer("q_num_heads", 0), node.integer("kv_num_heads", 0)
    scale, cap = node.number("scale", None), abs(node.number("softcap"))  # the formula is even in the cap
    left, right = (node.integer(f"{side}_window_size", -1, minimum=-1) for side in ("left", "right"))
    right = 0 if node.flag("is_causal") else right
    stage, precision = node.choice("qk_matmul_output_mode", range(4)), softmax_precision(node)

    def compute(query: Array, key: Array, value: Array, *others: Any) -> tuple[Array | None, ...]:
        mask, past_key, past_value, ends = optional(others, 4)
        key, value = _after(past_key, _split_heads(key, groups)), _after(past_value, _split_heads(value, groups))
        products = _scores(wide(_split_heads(query, heads)), wide(key), scale)
        length, total = products.shape[2:]
        starts = ends - length if ends is not None else 0 if past_key is None else past_key.shape[2]
        bias = np.zeros(total, products.dtype)
        if mask is not None:
            bias = np.where(mask, bias.dtype.type(0), -np.inf) if mask.dtype == bool else mask.astype(bias.dtype)
            if node.version >= 24 and bias.ndim and bias.shape[-1] < total:
                bias = np.pad(bias, [*[(0, 0)] * (bias.ndim - 1), (0, total - bias.shape[-1])], constant_values=-np.inf)
        hidden = _out_of_sight(_positions(starts, length), total if ends is None else ends, total, left, right)
        bias = np.where(hidden, -np.inf, bias)
        capped = _capped(products, cap)
        scores = capped + bias
        weights = widened(softmax)(scores.astype(ELEMENTS[precision].dtype) if precision else scores)
        weights = weights.astype(scores.dtype, copy=False)
        np.copyto(weights, 0, where=np.isneginf(bias).all(3, keepdims=True))
        result = _by_group(weights, wide(value)).astype(query.dtype, copy=False)
        shown = (products, capped, scores, weights)[stage].astype(query.dtype) if node.wants(3) else None
        return result if query.ndim == 4 else _join_heads(result), key, value, shown

    return compute


def _rotate(x: Array, cos: Array, sin: Array, interleaved: bool) -> Array:
    """Turn the first pairs of [batch, heads, length, size] by the angles of [batch, length, pairs]."""
    pairs, cos, sin = cos.shape[-1], cos[:, None], sin[:, None]
    first = np.s_[..., : 2 * pairs : 2] if interleaved else np.s_[..., :pairs]
    second = np.s_[..., 1 : 2 * pairs : 2] if interleaved else np.s_[..., pairs : 2 * pairs]
    result = x.copy()
    result[first], result[second] = x[first] * cos - x[second] * sin, x[first] * sin + x[second] * cos
    return result


def _rotary(node: KernelNode) -> Compute:
    interleaved, heads = node.flag("interleaved", False), node.integer("num_heads", 0, minimum=0)
    turned = node.integer("rotary_embedding_dim", 0, minimum=0)

    def compute(x: Array, cos: Array, sin: Array, positions: Array | None = None) -> Array:
        if turned not in (0, 2 * cos.shape[-1]):
            raise ValueError("a cos_cache wider than rotary_embedding_dim is not supported: ONNX Runtime misreads it")
        if not x.size:
            return x
        split = _split_heads(x, heads or x.shape[-1] // (2 * cos.shape[-1]))
        if positions is not None:
            if positions.ndim < 2:  # where the sequence starts
                positions = _positions(positions, split.shape[2])
            cos, sin = rows_at(cos, positions), rows_at(sin, positions)
        result = _rotate(split, cos, sin, interleaved)
        return result if x.ndim == 4 else _join_heads(result)

    return widened(compute)


builtin("RotaryEmbedding", checked=True)(_rotary)


@builtin("RotaryEmbedding", domain=MICROSOFT, checked=True)
def runtime_rotary(node: KernelNode) -> Compute:
    rotate = _rotary(node)
    node.ignore("is_packed_batching")  # it only lifts ONNX Runtime's limit on the length
    if node.number("scale", 1.0) != 1:
        raise ValueError("attribute 'scale' is supported only as 1")
    return lambda x, positions, cos, sin: rotate(x, cos, sin, positions)


def _masked_out(mask: Array, batch: int, total: int) -> Any:
    """Which keys are hidden, as [batch, 1, length or 1, total], from any of ONNX Runtime's forms of mask."""
    if mask.ndim == 4:
        raise ValueError("a mask of rank 4 is not supported")
    if mask.ndim > 1:
        return (mask <= 0)[:, None] if mask.ndim == 3 else (mask <= 0)[:, None, None]
    keys, starts = np.arange(total), mask[batch:, None] if len(mask) == 2 * batch else 0
    return ((keys >= mask[:batch, None]) | (keys < starts))[:, None, None]


class _MultiHead:
    def __init__(self, node: KernelNode) -> None:
        self.heads: int = node.integer("num_heads", minimum=1)
        self._causal = node.flag("unidirectional", False)
        self._scale = node.number("scale", 0.0) or None
        self._penalty = np.float32(node.number("mask_filter_value", -10000.0))

    def attend(self, query: Array, key: Array, value: Array, mask: Array | None, bias: Array | None, past: int) -> Any:
        """The joined result and the scores before softmax."""
        scores, length, total = _scores(query, key, self._scale), query.shape[2], key.shape[2]
        added = None if mask is None else np.where(_masked_out(mask, len(query), total), self._penalty, 0)
        if self._causal:
            future = np.arange(total) > past + np.arange(length)[:, None]
            future[-1:] = False  # the last query sees every key, also where there are more keys than queries
            added = np.where(future, np.finfo(np.float32).min, 0 if added is None else added)
        if bias is not None:
            added = bias if added is None else bias + added
        if added is not None:
            scores += added
        return _join_heads(_by_group(softmax(scores), value)), scores


def _self_attention(node: KernelNode) -> Compute:
    """From the projected queries, keys and values, side by side."""
    multi_head, sizes = _MultiHead(node), node.integers("qkv_hidden_sizes", None, minimum=1)
    node.choice("do_rotary", (0,), 0)
    node.choice("past_present_share_buffer", (0,), 0)
    node.ignore("rotary_embedding_dim")

    def compute(projected: Array, mask: Array | None, past: Array | None, bias: Array | None = None) -> Any:
        parts = np.split(projected, np.cumsum(sizes[:2]) if sizes else 3, -1)
        query, key, value = (_split_heads(part, multi_head.heads) for part in parts)
        if past is not None:
            key, value = _after(past[0], key), _after(past[1], value)
        if mask is not None and mask.shape[1:] == (1,) and mask.shape != (len(key), key.shape[2]):
            mask = None  # broadcast, it treats all keys alike, so ONNX Runtime drops it
        result = multi_head.attend(query, key, value, mask, bias, key.shape[2] - query.shape[2])[0]
        return result, np.stack([key, value]) if node.wants(1) else None

    return compute


@builtin("Attention", domain=MICROSOFT, checked=True)
def packed_attention(node: KernelNode) -> Compute:
    attend = _self_attention(node)

    def compute(x: Array, weights: Array, *others: Array | None) -> Any:
        bias, mask, past, attention_bias = optional(others, 4)
        projected = matmul(x, weights)
        return attend(projected if bias is None else projected + bias, mask, past, attention_bias)

    return widened(compute)


@builtin("QAttention", domain=MICROSOFT, checked=True)
def quantized_attention(node: KernelNode) -> Compute:
    attend = widened(_self_attention(node))

    def compute(x: Array, weights: Array, bias: Array, x_scale: Array, scale: Array, *others: Array | None) -> Any:
        mask, x_zero, zero, past = optional(others, 4)
        return attend(matmul_to_float(x, weights, x_scale, scale, x_zero, zero, bias), mask, past)

    return compute


def _refuse_inputs(node: KernelNode, *positions: int) -> None:
    for position in filter(node.has, positions):
        raise ValueError(f"input {node.role(position)} is not supported")


@builtin("MultiHeadAttention", domain=MICROSOFT, checked=True)
def multi_head_attention(node: KernelNode) -> Compute:
    multi_head = _MultiHead(node)
    _refuse_inputs(node, 9, 8)

    def compute(query: Array, *others: Any) -> tuple[Array, ...]:
        key, value, bias, mask, attention_bias, past_key, past_value = optional(others, 7)
        past = 0 if past_key is None else past_key.shape[2]
        if past and not (node.wants(1) and node.wants(2)):
            raise ValueError(_NO_PRESENT)
        is_cache = value is not None and value.ndim == 4  # which has had its bias
        if key is None:
            query, key, value = query.transpose(3, 0, 2, 1, 4)
        elif value is None:
            key, value = key.transpose(3, 0, 2, 1, 4)
        query, key, value = (_split_heads(x, multi_head.heads) for x in (query, key, value))
        if bias is not None:
            width = multi_head.heads * query.shape[3]
            shifts = [
                _split_heads(each, multi_head.heads) for each in np.split(bias[None, None], [width, 2 * width], 2)
            ]
            query = query + shifts[0]
            if not is_cache:
                key, value = key + shifts[1], value + shifts[2]
        key, value = _after(past_key, key), _after(past_value, value)
        result, scores = multi_head.attend(query, key, value, mask, attention_bias, past)
        return result, key, value, scores

    return widened(compute)


def _cache(past: Array | None, new: Array, kept: Array, room: int) -> Array:
    """So many entries of each sequence's past, then the new entries, then zeros."""
    shape = (*new.shape[:2], room, new.shape[3])
    require_room(shape, new.itemsize)
    present = np.zeros(shape, new.dtype)
    for item, start in enumerate(kept):
        if past is not None:
            present[item, :, :start] = past[item, :, :start]
        present[item, :, start : start + new.shape[2]] = new[item]
    return present


@builtin("GroupQueryAttention", domain=MICROSOFT, checked=True)
def group_query_attention(node: KernelNode) -> Compute:
    heads: int = node.integer("num_heads", minimum=1)
    groups: int = node.integer("kv_num_heads", minimum=1)
    scale, cap, window = node.number("scale", 0.0), node.number("softcap", 0.0), node.integer("local_window_size")
    if window == 0:
        raise ValueError("attribute 'local_window_size' is 0, which hides every key and is not supported")
    rotary, interleaved = node.flag("do_rotary", False), node.flag("rotary_interleaved", False)
    smooth, causal = node.integer("smooth_softmax") == 1, node.flag("causal")
    shared_epsilon, stage = node.number("qk_norm_epsilon"), node.choice("qk_output", range(3))
    epsilons = [node.number(f"{side}_norm_epsilon", shared_epsilon) for side in "qk"]
    for name in ("sliding_window_cache", "kv_cache_bit_width"):
        node.choice(name, (0,), 0)
    for name in ("k_quant_type", "v_quant_type"):
        node.choice(name, ("NONE",))
    _refuse_inputs(node, 12, 13, 16)

    def compute(query: Array, key: Any, value: Any, past_key: Any, past_value: Any, last: Array, *others: Any) -> Any:
        longest, cos, sin, position_ids, bias, sinks, _, _, *norms = optional(others, 10)
        if key is None:
            query, key, value = np.split(_split_heads(query, heads + 2 * groups), [heads, heads + groups], 1)
        else:
            query, key, value = _split_heads(query, heads), _split_heads(key, groups), _split_heads(value, groups)
        if past_key is not None and past_key.dtype != key.dtype:
            raise ValueError("a past_key of another type than the query is not supported")
        if norms[0] is not None:
            sides = zip((query, key), epsilons, norms, strict=True)
            query, key = (standardize(x, (3,), epsilon, centre=False)[0] * weight for x, epsilon, weight in sides)
        length, new, past = query.shape[2], key.shape[2], 0 if past_key is None else past_key.shape[2]
        total, ends = longest.item(), last.ravel() + 1
        least, most = length_bounds(length, new, past, total)
        if ((ends < least) | (ends > most)).any():
            raise ValueError(f"seqlens_k must be one less than a length from {least} to {most}")
        is_prompt = length == total
        starts = np.zeros_like(ends) if is_prompt else ends - length
        if new and starts.any() and not (node.wants(1) and node.wants(2)):
            raise ValueError(_NO_PRESENT)
        if rotary:
            positions = _positions(starts, length)
            if position_ids is not None:
                positions = positions + position_ids.ravel()[:1] if is_prompt else position_ids[:, :length]
            turn = partial(_rotate, cos=rows_at(cos, positions), sin=rows_at(sin, positions), interleaved=interleaved)
            query, key = turn(query), turn(key) if new else key
        kept, room, seen = starts if new else ends, max(past, total), ends.max(initial=total)
        if seen > total and (bias is not None or stage):
            raise ValueError("a length above total_sequence_length is not supported with attention_bias or qk_output")
        key, value = _cache(past_key, key, kept, room), _cache(past_value, value, kept, room)
        scores = _capped(_scores(query, key[:, :, :seen], scale or None), cap)
        if bias is not None:
            scores += bias
        own = np.minimum(_positions(starts, length), ends[:, None] - 1)  # padding sees what the last token sees
        hidden = _out_of_sight(own, ends, seen, window - 1, 0 if causal else -1)
        weights = np.where(hidden, -np.inf, scores)
        if smooth or sinks is not None:  # one more term in the denominator
            extra = np.zeros((*scores.shape[:3], 1), scores.dtype) + (0 if sinks is None else sinks[:, None, None])
            weights = np.concatenate([weights, extra], 3)
        weights = softmax(weights)[..., :seen]
        np.copyto(weights, 0, where=hidden.all(3, keepdims=True))
        shown = np.where(hidden, 0, scores) if stage == 1 else weights
        return _join_heads(_by_group(weights, value[:, :, :seen])), key, value, shown

    return widened(compute)
