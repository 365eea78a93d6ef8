"""Activation functions and the Softmax family."""

import math
from collections.abc import Callable

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.activations.functions import gelu, log_softmax, sigmoid, softmax, softplus
from onnxlens.core.operators.families.kernel_helpers import plain, widened
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import axis_in


def relu(x: Array) -> Array:
    return x.clip(0, np.inf) if x.size > 4096 and x.dtype.kind == "f" else np.maximum(x, 0)  # clip has the faster loop


def leaky_relu(x: Array, alpha: float) -> Array:
    if 0 < alpha <= 1:  # several times faster than a selection
        scaled = np.multiply(x, alpha, out=np.empty_like(x))
        return np.maximum(x, scaled, out=scaled)
    return np.where(x < 0, x * alpha, x)


def hard_sigmoid(x: Array, alpha: float, beta: float) -> Array:
    return np.clip(x * alpha + beta, 0, 1)


def elu(x: Array, alpha: float) -> Array:
    return np.where(x < 0, alpha * np.expm1(x), x)


# Each function takes the input and then the attributes named beside it.
ACTIVATIONS: dict[str, tuple[Callable[..., Array], tuple[str, ...]]] = {
    "Celu": (lambda x, alpha: np.maximum(x, 0) + np.minimum(alpha * np.expm1(x / alpha), 0), ("alpha",)),
    "Elu": (elu, ("alpha",)),
    "HardSigmoid": (hard_sigmoid, ("alpha", "beta")),
    "HardSwish": (lambda x: x * hard_sigmoid(x, 1 / 6, 0.5), ()),
    "LeakyRelu": (leaky_relu, ("alpha",)),
    "Mish": (lambda x: x * np.tanh(softplus(x)), ()),
    "Relu": (relu, ()),
    "Selu": (lambda x, alpha, gamma: gamma * elu(x, alpha), ("alpha", "gamma")),
    "Shrink": (
        lambda x, limit, bias: np.where(x < -limit, x + bias, np.where(x > limit, x - bias, 0)).astype(x.dtype),
        ("lambd", "bias"),
    ),
    "Sigmoid": (sigmoid, ()),
    "Softplus": (softplus, ()),
    "Softsign": (lambda x: x / (1 + np.abs(x)), ()),
    "Swish": (lambda x, alpha: x * sigmoid(x * alpha), ("alpha",)),
    "ThresholdedRelu": (lambda x, alpha: np.where(x > alpha, x, 0), ("alpha",)),
}


@builtin(*ACTIVATIONS)
def activation(node: KernelNode) -> Compute:
    function, names = ACTIVATIONS[node.op_type]
    parameters: list[float] = [node.number(name) for name in names]
    return widened(lambda x: function(x, *parameters))


@builtin("PRelu")
def parametric_relu(node: KernelNode) -> Compute:
    def compute(x: Array, slope: Array) -> Array:
        if node.opset < 7 and slope.ndim == 1 and x.ndim > 2 and len(slope) == x.shape[1]:
            slope = slope.reshape(-1, *[1] * (x.ndim - 2))  # one slope for each channel, before broadcasting came
        return np.where(x < 0, x * np.broadcast_to(slope, x.shape), x)

    return widened(compute)


@builtin("Gelu")
def standard_gelu(node: KernelNode) -> Compute:
    approximate = node.choice("approximate", ("none", "tanh")) == "tanh"
    return widened(lambda x: gelu(x, approximate))


plain("Gelu", widened(gelu), MICROSOFT)
plain("BiasGelu", widened(lambda x, bias: gelu(x + bias)), MICROSOFT)
plain("FastGelu", widened(lambda x, bias=None: gelu(x if bias is None else x + bias, approximate=True)), MICROSOFT)


@builtin("QuickGelu", domain=MICROSOFT)
def quick_gelu(node: KernelNode) -> Compute:
    alpha = node.number("alpha", 1.702)
    return widened(lambda x: x * sigmoid(x * alpha))


def _hardmax(x: Array, axis: int) -> Array:
    result = np.zeros_like(x)
    if x.size:
        np.put_along_axis(result, x.argmax(axis, keepdims=True), 1, axis)
    return result


_NORMALISERS: dict[str, Callable[[Array, int], Array]] = {
    "Softmax": softmax,
    "LogSoftmax": log_softmax,
    "Hardmax": _hardmax,
}


def over_axis(function: Callable[[Array, int], Array], axis: int, opset: int) -> Compute:
    """Before opset 13, all axes from `axis` on count as one."""

    def compute(x: Array) -> Array:
        first = axis_in(axis, x.ndim)
        if opset >= 13 or first == x.ndim - 1:
            return function(x, first)
        return function(x.reshape(*x.shape[:first], math.prod(x.shape[first:])), first).reshape(x.shape)

    return widened(compute)


@builtin(*_NORMALISERS)
def normaliser(node: KernelNode) -> Compute:
    return over_axis(_NORMALISERS[node.op_type], node.integer("axis"), node.opset)


# ONNX dropped these before opset 10. Early model zoos use them, and ONNX Runtime still runs them.
@builtin("ScaledTanh", "ParametricSoftplus", since=1, until=9)
def scaled_activation(node: KernelNode) -> Compute:
    function: Compute = np.tanh if node.op_type == "ScaledTanh" else softplus
    alpha: float = node.number("alpha")
    beta: float = node.number("beta")
    return widened(lambda x: alpha * function(beta * x))


@builtin("ThresholdedRelu", since=1, until=9)
def thresholded_relu(node: KernelNode) -> Compute:
    alpha = node.number("alpha", 1.0)
    return widened(lambda x: np.where(x > alpha, x, 0))


# What ONNX Runtime can fuse into a product or a convolution.
FUSED: dict[str, tuple[Callable[..., Array], tuple[str, ...]]] = {
    **ACTIVATIONS,
    "": (lambda x: x, ()),
    "Clip": (np.clip, ("min", "max")),
    "ParametricSoftplus": (lambda x, alpha, beta: alpha * softplus(beta * x), ("alpha", "beta")),
    "ScaledTanh": (lambda x, alpha, beta: alpha * np.tanh(beta * x), ("alpha", "beta")),
    "Tanh": (np.tanh, ()),
}
