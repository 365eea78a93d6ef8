"""Operators that compute on quantised tensors.

NumPy has no fast integer product, so sums of 8-bit products are taken in floats, in ranges where those are exact.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.activations.functions import sigmoid, softmax
from onnxlens.core.operators.families.activations.kernels import leaky_relu, over_axis
from onnxlens.core.operators.families.convolution.kernels import convolution
from onnxlens.core.operators.families.convolution.pooling_kernels import average_pooling, spatial_axes
from onnxlens.core.operators.families.kernel_helpers import (
    FLOAT32,
    is_float,
    optional,
    require_broadcast_room,
    wide,
)
from onnxlens.core.operators.families.matrices.kernels import matmul
from onnxlens.core.operators.families.quantization.kernels import (
    centred,
    dequantize,
    dynamic_quantize,
    quantize,
    rounded,
    unpack_bits,
)
from onnxlens.core.operators.families.reductions.kernels import mean
from onnxlens.core.operators.families.reshaping.kernels import concatenate
from onnxlens.core.operators.kernel import Binder, Compute, KernelNode, builtin, prepared
from onnxlens.core.operators.node_view import NodeView
from onnxlens.core.operators.real_weights import real_weight_rule
from onnxlens.core.operators.record import MICROSOFT

_EXACT_IN_FLOAT32 = 2**24


def _checked_by_shape(bind: Binder) -> Binder:
    """As `checked`, which would check again whenever a scale that is computed in the run has another value."""

    def bind_checked(node: KernelNode) -> Compute:
        compute, latest = bind(node), None

        def compute_checked(*inputs: Array | None) -> Any:
            nonlocal latest
            if (shapes := [None if each is None else each.shape for each in inputs]) != latest:
                node.guard.output_shapes(*inputs)
                latest = shapes
            return compute(*inputs)

        return compute_checked

    return bind_checked


def _per_row(parameter: Array | None) -> Any:
    return (
        parameter[:, None]
        if parameter is not None and parameter.ndim == 1 and parameter.size > 1
        else _single(parameter)
    )


def _single(parameter: Array | None) -> Any:
    return parameter.reshape(()) if parameter is not None and parameter.size == 1 else parameter


def _longest(x: Array, axis: int) -> float:
    """The greatest Euclidean length along an axis, rounded up."""
    return 1.001 * float(np.sqrt(np.square(x).sum(axis, np.float64).max(initial=0)))


def _operand(b: Array, zero: Array | None) -> tuple[Array, float, bool]:
    """The values, the longest column's length, and whether sums are exact in float32 with any left operand."""
    values, axis = centred(b, _single(zero)), -min(b.ndim, 2)
    heaviest = np.abs(values).sum(axis, np.float64).max(initial=0)
    return values, _longest(values, axis), bool(255 * heaviest < _EXACT_IN_FLOAT32)


_right_operand = prepared(_operand)
_transposed_operand = prepared(lambda b, zero: _operand(b.T, zero))


def integer_matmul(a: Array, b: Array, a_zero: Array | None = None, b_zero: Array | None = None) -> Array:
    return _integer_product(a, a_zero, *_right_operand(b, b_zero))


def _integer_product(a: Array, a_zero: Array | None, right: Array, longest: float, exact: bool) -> Array:
    left = centred(a, _per_row(a_zero))
    if exact or _longest(left, -1) * longest < _EXACT_IN_FLOAT32:  # by Cauchy-Schwarz, a bound on each partial sum
        return np.asarray(matmul(left, right)).astype(np.int32)
    return np.asarray(matmul(left.astype(np.float64), right.astype(np.float64))).astype(np.int64).astype(np.int32)


def _requantize(sums: Array, scale: Array, y_scale: Array, y_zero: Array) -> Array:
    return rounded(sums.astype(FLOAT32) * (scale / _single(wide(y_scale))), _single(y_zero), y_zero.dtype)


def _linear_matmul(
    a: Array, a_scale: Array, a_zero: Array, b: Array, b_scale: Array, b_zero: Array, y_scale: Array, y_zero: Array
) -> Array:
    a_scale, b_scale = _per_row(wide(a_scale)), _single(wide(b_scale))
    if is_float(a.dtype) or is_float(b.dtype) or is_float(y_zero.dtype):
        product = matmul(dequantize(a, a_scale, _per_row(a_zero)), dequantize(b, b_scale, _single(b_zero)))
        return quantize(product, _single(wide(y_scale)), _single(y_zero), y_zero.dtype)
    scale = a_scale * b_scale
    if scale.ndim > 1 and 1 in (a.ndim, b.ndim):  # the product lacks the axis of length 1
        scale = scale.squeeze(-1 if b.ndim == 1 else -2)
    return _requantize(integer_matmul(a, b, a_zero, b_zero), scale, y_scale, y_zero)


def matmul_to_float(
    a: Array,
    b: Array,
    a_scale: Array,
    b_scale: Array,
    a_zero: Array | None = None,
    b_zero: Array | None = None,
    bias: Array | None = None,
) -> Array:
    result = integer_matmul(a, b, a_zero, b_zero).astype(FLOAT32)
    result *= _single(wide(a_scale)) * _single(wide(b_scale))
    if bias is not None:
        result += _single(wide(bias))
    return result.astype(a_scale.dtype, copy=False)


def _dynamic_matmul(
    a: Array, b: Array, b_scale: Array, b_zero: Array | None = None, bias: Array | None = None
) -> Array:
    quantized, scale, zero = dynamic_quantize(a)
    return matmul_to_float(quantized, b, scale, b_scale, zero, b_zero, bias)


builtin("MatMulInteger")(_checked_by_shape(lambda node: integer_matmul))
builtin("QLinearMatMul", checked=True)(lambda node: _linear_matmul)
builtin("MatMulIntegerToFloat", domain=MICROSOFT)(_checked_by_shape(lambda node: matmul_to_float))
builtin("DynamicQuantizeMatMul", domain=MICROSOFT, checked=True)(lambda node: _dynamic_matmul)


@builtin("QGemm", domain=MICROSOFT, checked=True)
def quantized_gemm(node: KernelNode) -> Compute:
    alpha, transpose_a, transpose_b = node.number("alpha", 1.0), node.integer("transA", 0), node.integer("transB", 0)
    right = _transposed_operand if transpose_b else _right_operand

    def compute(a: Array, a_scale: Array, a_zero: Array, b: Array, b_scale: Array, b_zero: Array, *others: Any) -> Any:
        bias, y_scale, y_zero = optional(others, 3)
        sums = _integer_product(a.T if transpose_a else a, a_zero, *right(b, b_zero))
        sums, scale = sums if bias is None else sums + bias, alpha * _single(a_scale) * _single(b_scale)
        return sums.astype(FLOAT32) * scale if y_scale is None else _requantize(sums, scale, y_scale, y_zero)

    return compute


def _unpacking(node: NodeView) -> Callable[..., Array]:
    """Gives MatMulNBits' weights, as [K, N]."""
    depth: int = node.integer("K", minimum=1)
    width: int = node.integer("N", minimum=1)
    block: int = node.integer("block_size", minimum=1)
    bits, blocks = node.choice("bits", (2, 4, 8), 4), -(-depth // block)
    node.choice("weight_prepacked", (0,), 0)

    def weights(packed: Array, scales: Array, zeros: Array | None, groups: Array | None) -> Array:
        if not packed.size:
            return np.zeros((depth, width), FLOAT32)
        values, scales = (
            unpack_bits(packed.reshape(width, blocks, block * bits // 8), bits),
            scales.reshape(width, blocks),
        )
        if zeros is None:
            zeros = np.full(scales.shape, 2 ** (bits - 1))
        else:
            zeros = zeros.reshape(width, -(-blocks * bits // 8) if zeros.dtype == np.uint8 else blocks)
            zeros = unpack_bits(zeros, bits)[:, :blocks] if zeros.dtype == np.uint8 else zeros
        if groups is not None:
            return dequantize(
                values.reshape(width, -1)[:, :depth], scales[:, groups[:depth]], zeros[:, groups[:depth]]
            ).T
        return dequantize(values, scales[..., None], zeros[..., None]).reshape(width, -1)[:, :depth].T

    return weights


@real_weight_rule("MatMulNBits", domain=MICROSOFT)
def n_bit_weights(node: NodeView) -> Array:
    return _unpacking(node)(*(node.constant(k) if node.has(k) else None for k in range(1, 5)))


@builtin("MatMulNBits", domain=MICROSOFT, checked=True)
def matmul_n_bits(node: KernelNode) -> Compute:
    weights = prepared(_unpacking(node))
    node.ignore("accuracy_level")  # the least precision that a runtime may use

    def compute(a: Array, packed: Array, scales: Array, *others: Array | None) -> Any:
        zeros, groups, bias = optional(others, 3)
        result = matmul(wide(a), weights(packed, scales, zeros, groups))
        return (result if bias is None else result + wide(bias)).astype(a.dtype, copy=False)

    return compute


def _integer_convolution(node: KernelNode) -> Compute:
    convolve = convolution(node)

    @prepared
    def filters(weights: Array, zero: Array | None) -> tuple[Array, float]:
        values = centred(weights, None if zero is None else zero.reshape(-1, *[1] * (weights.ndim - 1)))
        return values, float(np.abs(values).sum(tuple(range(1, weights.ndim)), np.float64).max(initial=0))

    def compute(x: Array, weights: Array, x_zero: Array | None = None, weights_zero: Array | None = None) -> Any:
        data, (values, heaviest) = centred(x, _single(x_zero)), filters(weights, weights_zero)
        if 255 * heaviest < _EXACT_IN_FLOAT32:
            return convolve(data, values).astype(np.int32)
        return convolve(data.astype(np.float64), values.astype(np.float64)).astype(np.int64).astype(np.int32)

    return compute


builtin("ConvInteger")(_checked_by_shape(_integer_convolution))


def _in_layout(node: KernelNode, compute: Compute) -> Compute:
    """ONNX Runtime's operators may have the channels last."""
    if not node.flag("channels_last", False):
        return compute
    return lambda x, *others: np.moveaxis(compute(np.moveaxis(x, -1, 1), *others), 1, -1)


@builtin("QLinearConv", domain=MICROSOFT, checked=True)
@builtin("QLinearConv", checked=True)
def linear_convolution(node: KernelNode) -> Compute:
    convolve = _integer_convolution(node)

    def compute(
        x: Array,
        x_scale: Array,
        x_zero: Array,
        weights: Array,
        scale: Array,
        zero: Array,
        y_scale: Array,
        y_zero: Array,
        bias: Array | None = None,
    ) -> Array:
        sums, by_channel = convolve(x, weights, x_zero, zero), (-1, *[1] * (x.ndim - 2))
        if bias is not None:
            sums += bias.reshape(by_channel)
        return _requantize(sums, (x_scale * scale).reshape(by_channel), y_scale, y_zero)

    return _in_layout(node, compute)


def _through_floats(function: Compute) -> Compute:
    """For operators that take each tensor with its scale and zero point, and then the result's scale and zero point."""

    def compute(*inputs: Any) -> Array:
        padded = (*inputs, None) if len(inputs) % 3 == 1 else inputs
        operands = [dequantize(x, _single(s), _single(z)) for x, s, z in zip(*[iter(padded[:-2])] * 3, strict=True)]
        return quantize(function(*operands), _single(padded[-2]), _single(padded[-1]), inputs[0].dtype)

    return compute


@builtin("QLinearAdd", "QLinearMul", domain=MICROSOFT, checked=True)
def linear_arithmetic(node: KernelNode) -> Compute:
    combine = np.add if node.op_type == "QLinearAdd" else np.multiply

    def function(a: Array, b: Array) -> Any:
        require_broadcast_room(a, b)
        return combine(a, b)

    return _through_floats(function)


builtin("QLinearSigmoid", domain=MICROSOFT, checked=True)(lambda node: _through_floats(sigmoid))


@builtin("QLinearWhere", domain=MICROSOFT, checked=True)
def linear_where(node: KernelNode) -> Compute:
    return lambda mask, *others: _through_floats(partial(np.where, mask))(*others)


@builtin("QLinearLeakyRelu", domain=MICROSOFT, checked=True)
def linear_leaky_relu(node: KernelNode) -> Compute:
    alpha = node.number("alpha", 0.01)
    return _through_floats(lambda x: leaky_relu(x, alpha))


@builtin("QLinearSoftmax", domain=MICROSOFT, checked=True)
def linear_softmax(node: KernelNode) -> Compute:
    return _through_floats(over_axis(softmax, node.integer("axis", -1), node.integer("opset")))


@builtin("QLinearAveragePool", domain=MICROSOFT, checked=True)
def linear_average_pool(node: KernelNode) -> Compute:
    return _in_layout(node, _through_floats(average_pooling(node)))


@builtin("QLinearGlobalAveragePool", domain=MICROSOFT, checked=True)
def linear_global_average_pool(node: KernelNode) -> Compute:
    return _in_layout(node, _through_floats(lambda x: mean(x, spatial_axes(x))))


@builtin("QLinearConcat", domain=MICROSOFT, checked=True)
def linear_concat(node: KernelNode) -> Compute:
    axis: int = node.integer("axis")
    compute = _through_floats(lambda *parts: concatenate(parts, axis))
    return lambda y_scale, y_zero, *inputs: compute(*inputs, y_scale, y_zero)
