"""Operators that ONNX dropped before opset 10. Early model zoos use them, and ONNX Runtime still runs them."""

from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.run.kernels.common import require_rank, widened
from onnxlens.core.run.kernels.reductions import mean
from onnxlens.core.run.kernels.special import softplus
from onnxlens.core.run.node import Compute, KernelNode
from onnxlens.core.run.registry import builtin


@builtin("Affine", since=1, until=9)
def affine(node: KernelNode) -> Compute:
    alpha, beta = node.number("alpha", 1.0), node.number("beta", 0.0)
    return widened(lambda x: x * alpha + beta)


@builtin("Scale", since=1, until=9)
def scale(node: KernelNode) -> Compute:
    factor = node.number("scale", 1.0)
    return widened(lambda x: x * factor)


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


@builtin("ImageScaler", since=1, until=9)
def image_scaler(node: KernelNode) -> Compute:
    factor, bias = node.number("scale", 1.0), node.numbers("bias", None)

    def compute(x: Array) -> Any:
        require_rank(x, "the input", 4)
        if bias and len(bias) != x.shape[1]:
            raise ValueError(f"attribute 'bias' has {len(bias)} values for {x.shape[1]} channels")
        return x * factor + np.array(bias or 0, x.dtype).reshape(-1, 1, 1)

    return widened(compute)


@builtin("Crop", since=1, until=9)
def crop(node: KernelNode) -> Compute:
    border: list[int] = node.integers("border", minimum=0)
    size = node.integers("scale", None, minimum=0)
    if len(border) != 4 or (size and len(size) != 2):
        raise ValueError("attribute 'border' must have 4 values, and 'scale' 2")
    left, top, right, bottom = border

    def compute(x: Array) -> Array:
        require_rank(x, "the input", 4)
        rows, columns = size or (x.shape[2] - top - bottom, x.shape[3] - left - right)
        result = x[:, :, top : top + rows, left : left + columns]
        if result.shape[2:] != (rows, columns):
            raise ValueError("the crop is larger than the image")
        return result

    return compute


@builtin("MeanVarianceNormalization", since=1, until=8)
def early_mean_variance_normalization(node: KernelNode) -> Compute:
    axes = (0, 1, 2, 3) if node.flag("across_channels", False) else (0, 2, 3)
    scaling = node.flag("normalize_variance", True)

    def compute(x: Array) -> Any:
        require_rank(x, "the input", 4)
        centred = x - mean(x, axes)
        return centred / np.sqrt(mean(np.square(centred), axes)) if scaling else centred

    return widened(compute)
