"""Recurrent layers."""

import numpy as np

from support.runtime_quirks import quirk


@quirk("RNN", "runtime runs it")
def negative_clip(case):
    """It takes a negative threshold for none, where its own GRU and LSTM refuse it."""
    return case.attribute("clip", 0) < 0


@quirk("DynamicQuantizeLSTM", "runtime values")
def signed_weights_of_eight_bits(case):
    """On x86 without VNNI, it clips each pair of products of uint8 and int8 to 16 bits."""
    return any(each.dtype == np.int8 and np.abs(each.astype(int)).max(initial=0) > 64 for each in case.inputs[1:3])


@quirk("RNN GRU LSTM DynamicQuantizeLSTM", "runtime values")
def empty_input(case):
    """With no steps or no features, its results hold whatever was in their memory."""
    return not case.inputs[0].size


@quirk("DynamicQuantizeLSTM", "runtime values")
def saturating_scales(case):
    """Weights this large drive every gate to the tail of its sigmoid, which it only approximates."""
    return any(np.abs(case.inputs[position]).max(initial=0) > 0.1 for position in (8, 10))
