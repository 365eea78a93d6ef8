"""Attention and rotary embeddings."""

from dataclasses import replace

from support import isolated_runtime
from support.runtime_quirks import quirk

_EVERY = "Attention QAttention MultiHeadAttention GroupQueryAttention RotaryEmbedding"


@quirk(_EVERY, "runtime runs it")
def flag_that_is_neither_0_nor_1(case):
    """It takes any other number for 0."""
    names = ("is_causal", "unidirectional", "interleaved", "rotary_interleaved", "do_rotary")
    return any(case.attribute(name, 0) not in (0, 1) for name in names)


@quirk("Attention", "runtime runs it")
def precision_that_is_no_float(case):
    """It never reads softmax_precision."""
    return case.attribute("softmax_precision", 1) not in (1, 10, 11, 16)


def _length(x):
    return x.shape[2 if x.ndim == 4 else 1]


@quirk("Attention", "runtime values")
def single_causal_query_after_a_past(case):
    """It lets the query see every new key, and not only the first."""
    has_past = case.attribute("is_causal") and case.input(4) is not None
    return has_past and _length(case.inputs[0]) == 1 < _length(case.inputs[1])


@quirk("Attention", "runtime values")
def fewer_keys_than_causal_queries(case):
    """The first queries see no key, for which the standard asks for zeros."""
    ends = case.input(6) if case.attribute("is_causal") else None
    return ends is not None and (ends < _length(case.inputs[0])).any()


@quirk("Attention", "runtime values")
def negative_cap(case):
    """Only 0 means no cap in the standard. Its own kernel also skips a negative one."""
    return case.attribute("softcap", 0) < 0 and case.opset < 25


@quirk("Attention", "runtime runs it")
def unknown_stage_of_the_scores(case):
    """There are four modes. It looks at the mode only if the scores are asked for."""
    return case.attribute("qk_matmul_output_mode", 0) not in range(4)


@quirk("Attention", "runtime runs it")
def present_of_unequal_heads(case):
    """One tensor cannot hold keys and values of different sizes. It writes the values as if they had the keys' size."""
    return len(set(case.attribute("qkv_hidden_sizes", []))) > 1 and len(case.outputs) > 1


@quirk("Attention", "runtime values")
def scores_of_hidden_keys(case):
    """Its own kernel shows them as the lowest float, where the standard adds minus infinity."""
    mask = case.input(3)
    hides = case.attribute("is_causal") or case.input(6) is not None or (mask is not None and mask.dtype == bool)
    return hides and case.opset < 25 and len(case.outputs) == 4 and case.attribute("qk_matmul_output_mode") == 2


@quirk("Attention", "runtime runs it")
def sizes_that_only_the_function_takes(case):
    """It runs the newest version as its function, which broadcasts sizes that its own kernel requires to be equal."""
    older = replace(case, opset=24, attributes=tuple(each for each in case.attributes if "window" not in each.name))
    return case.opset >= 25 and isinstance(isolated_runtime.run(*older.model()), str)


@quirk("RotaryEmbedding", "runtime runs it")
def odd_number_to_turn(case):
    """Elements are turned in pairs. It takes an odd number of them too."""
    x = case.inputs[0]
    size = x.shape[-1] if x.ndim == 4 else x.shape[-1] // (case.attribute("num_heads") or 1)
    return (case.attribute("rotary_embedding_dim") or size) % 2


@quirk("Attention", "runtime values")
def negative_scale(case):
    """Its kernel takes one. The newest version runs as its function, which takes the scale's square root."""
    return case.attribute("scale", 0) < 0 and case.opset >= 25
