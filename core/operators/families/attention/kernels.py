"""Rotary embeddings, and ONNX Runtime's attention operators."""

from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.activations.functions import softmax
from onnxlens.core.operators.families.kernel_helpers import (
    optional,
    require_rank,
    require_shape,
    rows_at,
    scalar,
    widened,
)
from onnxlens.core.operators.families.matrices.kernels import matmul
from onnxlens.core.operators.families.normalization.kernels import standardize
from onnxlens.core.operators.families.quantization.layer_kernels import matmul_to_float
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin
from onnxlens.core.operators.record import MICROSOFT


def _split_heads(x: Array, heads: int) -> Array:
    """[batch, length, heads * size] as [batch, heads, length, size]."""
    if x.ndim != 3 or heads < 1 or x.shape[2] % heads:
        raise ValueError(f"{list(x.shape)} cannot be split into {heads} heads")
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def _join_heads(x: Array) -> Array:
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], x.shape[1] * x.shape[3])


def _by_group(a: Array, b: Array) -> Any:
    """The product of each head of `a` with the head of `b` that its group shares."""
    batch, heads, rows, depth = a.shape
    return matmul(a.reshape(batch, b.shape[1], heads // b.shape[1] * rows, depth), b).reshape(
        batch, heads, rows, b.shape[3]
    )


def _scores(query: Array, key: Array, scale: float) -> Any:
    scores = _by_group(query, key.swapaxes(2, 3))
    scores *= scale or query.shape[3] ** -0.5
    return scores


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
    width = node.integer("rotary_embedding_dim", 0, minimum=0)

    def compute(x: Array, cos: Array, sin: Array, positions: Array | None = None) -> Array:
        require_rank(x, "the input", 3, 4)
        split = x if x.ndim == 4 else _split_heads(x, heads or x.shape[2] // (2 * cos.shape[-1]))
        if cos.shape != sin.shape or cos.shape[-1] != (pairs := (width or split.shape[3]) // 2):
            raise ValueError("the caches must have one angle for each pair that is turned")
        if positions is not None:
            if positions.shape in ((), (1,)):  # where the sequence starts
                positions = positions + np.arange(split.shape[2])[None]
            cos, sin = rows_at(cos, positions), rows_at(sin, positions)
        if cos.ndim != 3 or cos.shape[1] != split.shape[2]:
            raise ValueError(f"there must be a position for each of the {split.shape[2]} tokens")
        result = _rotate(split, cos[..., :pairs], sin[..., :pairs], interleaved)
        return result if x.ndim == 4 else _join_heads(result)

    return widened(compute)


builtin("RotaryEmbedding")(_rotary)


@builtin("RotaryEmbedding", domain=MICROSOFT)
def runtime_rotary(node: KernelNode) -> Compute:
    rotate = _rotary(node)
    node.choice("is_packed_batching", (0,), 0)
    if node.number("scale", 1.0) != 1:
        raise ValueError("attribute 'scale' is supported only as 1")
    return lambda x, positions, cos, sin: rotate(x, cos, sin, positions)


def _masked_out(mask: Array, batch: int, length: int, total: int) -> Any:
    """Which keys are hidden, as [batch, 1, length or 1, total], from any of ONNX Runtime's forms of mask."""
    keys = np.arange(total)
    if mask.shape == (batch,):
        return (keys >= mask[:, None])[:, None, None]
    if mask.shape == (2 * batch,):
        return ((keys >= mask[:batch, None]) | (keys < mask[batch:, None]))[:, None, None]
    if mask.ndim == 2 and len(mask) in (1, batch) and mask.shape[1] in (1, total):
        return (mask <= 0)[:, None, None]
    if mask.shape == (batch, length, total):
        return (mask <= 0)[:, None]
    raise ValueError(f"a mask of shape {list(mask.shape)} is not supported for {batch} sequences of {total} keys")


class _MultiHead:
    def __init__(self, node: KernelNode) -> None:
        self.heads: int = node.integer("num_heads", minimum=1)
        self._causal = node.flag("unidirectional", False)
        self._scale = node.number("scale", 0.0)
        self._penalty = node.number("mask_filter_value", -10000.0)

    def attend(self, query: Array, key: Array, value: Array, mask: Array | None, bias: Array | None, past: int) -> Any:
        """The joined result and the scores before softmax."""
        scores, length, total = _scores(query, key, self._scale), query.shape[2], key.shape[2]
        if bias is not None:
            scores += bias
        if mask is not None:
            scores += _masked_out(mask, len(query), length, total) * scores.dtype.type(self._penalty)
        if self._causal and length > 1:
            scores[..., np.arange(total) > past + np.arange(length)[:, None]] = np.finfo(scores.dtype).min
        return _join_heads(_by_group(softmax(scores), value)), scores


def _self_attention(node: KernelNode) -> Compute:
    """From the projected queries, keys and values, side by side."""
    attention, sizes = _MultiHead(node), node.integers("qkv_hidden_sizes", None, minimum=1)
    node.choice("do_rotary", (0,), 0)
    node.choice("past_present_share_buffer", (0,), 0)
    node.ignore("rotary_embedding_dim")

    def compute(projected: Array, mask: Array | None, past: Array | None, bias: Array | None = None) -> Any:
        parts = np.split(projected, np.cumsum(sizes[:2]) if sizes else 3, -1)
        query, key, value = (_split_heads(part, attention.heads) for part in parts)
        if past is not None:
            key, value = np.concatenate([past[0], key], 2), np.concatenate([past[1], value], 2)
        result = attention.attend(query, key, value, mask, bias, key.shape[2] - query.shape[2])[0]
        return result, np.stack([key, value]) if node.wants(1) else None

    return compute


@builtin("Attention", domain=MICROSOFT)
def packed_attention(node: KernelNode) -> Compute:
    attend = _self_attention(node)

    def compute(x: Array, weights: Array, *others: Array | None) -> Any:
        bias, mask, past, attention_bias = optional(others, 4)
        projected = matmul(x, weights)
        return attend(projected if bias is None else projected + bias, mask, past, attention_bias)

    return widened(compute)


@builtin("QAttention", domain=MICROSOFT)
def quantized_attention(node: KernelNode) -> Compute:
    attend = widened(_self_attention(node))

    def compute(x: Array, weights: Array, bias: Array, x_scale: Array, scale: Array, *others: Array | None) -> Any:
        mask, x_zero, zero, past = optional(others, 4)
        return attend(matmul_to_float(x, weights, x_scale, scale, x_zero, zero, bias), mask, past)

    return compute


def _refuse_inputs(node: KernelNode, names: dict[int, str]) -> None:
    for position, name in names.items():
        if any(node.inputs[position : position + 1]):
            raise ValueError(f"input {name} is not supported")


@builtin("MultiHeadAttention", domain=MICROSOFT)
def multi_head_attention(node: KernelNode) -> Compute:
    attention = _MultiHead(node)
    _refuse_inputs(node, {8: "past_sequence_length", 9: "cache_indirection"})

    def compute(query: Array, *others: Any) -> tuple[Array, ...]:
        key, value, bias, mask, attention_bias, past_key, past_value = optional(others, 7)
        if query.ndim == 5:
            query, key, value = (query[:, :, :, part].reshape(*query.shape[:2], -1) for part in range(3))
        elif key.ndim == 5:
            key, value = (key[:, :, :, part].reshape(*key.shape[:2], -1) for part in range(2))
        if bias is not None:
            hidden = query.shape[2]
            query = query + bias[:hidden]
            if key.ndim == 3:  # keys that come split into heads are a cache, and have had their bias
                key, value = key + bias[hidden : 2 * hidden], value + bias[2 * hidden :]
        query, key, value = (x if x.ndim == 4 else _split_heads(x, attention.heads) for x in (query, key, value))
        past = 0 if past_key is None else past_key.shape[2]
        if past_key is not None:
            key, value = np.concatenate([past_key, key], 2), np.concatenate([past_value, value], 2)
        result, scores = attention.attend(query, key, value, mask, attention_bias, past)
        return result, key, value, scores

    return widened(compute)


def _cache(past: Array | None, new: Array, starts: Array, total: int) -> Array:
    """What each sequence had before its start, then the new entries, then zeros."""
    room = max(total, 0 if past is None else past.shape[2])
    present = np.zeros((*new.shape[:2], room, new.shape[3]), new.dtype)
    for item, start in enumerate(starts):
        if start and (past is None or start > past.shape[2]):
            raise ValueError(f"seqlens_k implies {start} earlier tokens, and the cache holds fewer")
        if past is not None:
            present[item, :, :start] = past[item, :, :start]
        present[item, :, start : start + new.shape[2]] = new[item]
    return present


@builtin("GroupQueryAttention", domain=MICROSOFT)
def group_query_attention(node: KernelNode) -> Compute:
    heads: int = node.integer("num_heads", minimum=1)
    groups: int = node.integer("kv_num_heads", minimum=1)
    scale, cap, window = node.number("scale", 0.0), node.number("softcap", 0.0), node.integer("local_window_size", -1)
    rotary, interleaved = node.flag("do_rotary", False), node.flag("rotary_interleaved", False)
    smooth, causal = node.integer("smooth_softmax", -1) == 1, node.flag("causal", True)
    shared_epsilon = node.number("qk_norm_epsilon", 1e-6)
    epsilons = [node.number(f"{side}_norm_epsilon", shared_epsilon) for side in "qk"]
    for name in ("sliding_window_cache", "kv_cache_bit_width", "qk_output"):
        node.choice(name, (0,), 0)
    for name in ("k_quant_type", "v_quant_type"):
        node.choice(name, ("NONE",), "NONE")
    _refuse_inputs(node, {12: "k_scale", 13: "v_scale", 16: "query_seqlens"})

    def compute(query: Array, key: Any, value: Any, past_key: Any, past_value: Any, last: Array, *others: Any) -> Any:
        longest, cos, sin, position_ids, bias, sinks, _, _, *norms = optional(others, 10)
        if key is None:
            query, key, value = np.split(_split_heads(query, heads + 2 * groups), [heads, heads + groups], 1)
        else:
            query, key, value = _split_heads(query, heads), _split_heads(key, groups), _split_heads(value, groups)
        if norms[0] is not None:
            sides = zip((query, key), epsilons, norms, strict=True)
            query, key = (standardize(x, (3,), epsilon, centre=False)[0] * weight for x, epsilon, weight in sides)
        length, total, lengths = query.shape[2], scalar(longest, "total_sequence_length"), last.ravel() + 1
        require_shape(lengths, "seqlens_k", len(query))
        prompt = length == total  # which may be padded on the right
        starts = np.zeros_like(lengths) if prompt else lengths - length
        if (np.minimum(starts, lengths) < 0).any() or (lengths > total).any():
            raise ValueError(f"seqlens_k must be one less than a length from {length} to {total}")
        positions = starts[:, None] + np.arange(length)
        if rotary:
            angles = positions if position_ids is None else position_ids
            query, key = (_rotate(x, rows_at(cos, angles), rows_at(sin, angles), interleaved) for x in (query, key))
        key, value = _cache(past_key, key, starts, total), _cache(past_value, value, starts, total)
        scores = _scores(query, key[:, :, :total], scale)
        if cap:
            scores = cap * np.tanh(scores / cap)
        if bias is not None:
            scores += bias[..., :total]
        keys, own = np.arange(total), positions[:, None, :, None]
        hidden = (
            (keys >= lengths[:, None, None, None]) | ((keys > own) & causal) | ((keys <= own - window) & (window > 0))
        )
        scores = np.where(hidden, np.finfo(scores.dtype).min, scores)
        if smooth or sinks is not None:  # one more term in the denominator
            extra = np.zeros((*scores.shape[:3], 1), scores.dtype) + (0 if sinks is None else sinks[:, None, None])
            scores = np.concatenate([scores, extra], 3)
        return _join_heads(_by_group(softmax(scores)[..., :total], value[:, :, :total])), key, value

    return widened(compute)
