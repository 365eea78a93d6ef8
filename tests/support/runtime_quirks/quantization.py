"""Quantised operators."""

import numpy as np

import onnxlens
from support import isolated_runtime
from support.runtime_quirks import quirk

# The position of the second factor.
_PRODUCTS = {"MatMulInteger": 1, "ConvInteger": 1, "MatMulIntegerToFloat": 1, "DynamicQuantizeMatMul": 1}
_PRODUCTS |= {"QLinearMatMul": 3, "QLinearConv": 3, "QGemm": 3, "QAttention": 1}
_POOLS = "QLinearAveragePool QLinearGlobalAveragePool"


@quirk(" ".join(_PRODUCTS), "runtime values")
def saturated_sums(case):
    """On x86 without VNNI, it adds pairs of products of uint8 and int8 in 16 bits."""
    weights = case.inputs[_PRODUCTS[case.op_type]]
    return case.inputs[0].dtype != np.int8 and weights.dtype == np.int8 and (abs(weights.astype(int)) > 64).any()


@quirk(" ".join(_PRODUCTS), "runtime values")
def sums_of_nothing(case):
    """Where the factors are empty and the product is not, it leaves its output as it found the memory."""
    return not case.inputs[0].size


@quirk(f"QLinearMatMul QLinearConv QGemm QLinearAdd QLinearMul QLinearSoftmax {_POOLS}", "runtime values")
def rounding_near_a_half(case):
    """It applies the scales in another order, so a result that is near a half may go to the other neighbour."""
    proto, feeds = case.model()
    (ours,), (theirs,) = onnxlens.run(onnxlens.load(proto), feeds).values(), isolated_runtime.run(proto, feeds)
    if ours.dtype.kind == "f" or ours.shape != theirs.shape:
        return False
    steps = abs(ours.astype(int) - theirs)
    return steps.max() == 1 and steps.sum() <= max(2, steps.size / 10)


@quirk(f"QuantizeLinear QLinearConv {_POOLS}", "runtime runs it")
def flag_that_is_neither_0_nor_1(case):
    """It takes any other number for 1."""
    return any(case.attribute(name, 0) not in (0, 1) for name in ("saturate", "channels_last", "ceil_mode"))


@quirk("MatMulIntegerToFloat DynamicQuantizeMatMul", "runtime runs it")
def bias_of_another_shape(case):
    """The bias must be a vector. It only counts its elements, and not even that if the product is empty."""
    bias, (a, b) = case.input(4 if case.op_type == "DynamicQuantizeMatMul" else 6), case.inputs[:2]
    return bias is not None and (bias.ndim != 1 or 0 in (*a.shape[:-1], b.shape[-1]))


@quirk("QGemm", "runtime runs it")
def half_a_quantisation(case):
    """The zero point decides the output's type, and the scale decides what it writes there. So it needs both."""
    return (case.input(7) is None) != (case.input(8) is None)


_OUTPUT_SCALES = {"QLinearAdd": 6, "QLinearMul": 6, "QLinearMatMul": 6, "QLinearConv": 6, "QGemm": 7}
_OUTPUT_SCALES |= dict.fromkeys([*_POOLS.split(), "QLinearSigmoid", "QLinearLeakyRelu"], 3)


@quirk(" ".join(_OUTPUT_SCALES), "runtime values")
def scale_of_zero(case):
    """It converts an infinite quotient to an integer before it saturates."""
    return case.input(_OUTPUT_SCALES[case.op_type]) == 0


@quirk("QLinearSoftmax", "runtime values")
def scale_that_does_not_divide_1(case):
    """It multiplies by the inverse of the output's scale, which it first rounds down to a whole number."""
    return not case.inputs[3].item() or (1 / case.inputs[3].item()) % 1


@quirk("QLinearSoftmax", "runtime runs it")
def several_scales(case):
    """Each scale and zero point must be a single value. It reads the first."""
    return any(each is not None and each.size != 1 for each in case.inputs[1:])


@quirk("QLinearConv ConvInteger", "runtime values")
def automatic_padding_below_zero(case):
    """Where the strides leave part of the input over, it crops the start, though no padding can be negative."""
    kernel = case.inputs[_PRODUCTS[case.op_type]].shape[2:]
    skips = any(stride > size + 1 for stride, size in zip(case.attribute("strides", []), kernel, strict=False))
    return skips and case.attribute("auto_pad", b"").startswith(b"SAME")
