"""ONNX Runtime's products and convolutions with a fused activation, scale or transpose."""

from collections.abc import Callable
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.run.kernels.activations import ACTIVATIONS
from onnxlens.core.run.kernels.common import widened
from onnxlens.core.run.kernels.convolution import convolution
from onnxlens.core.run.kernels.matrices import general_product, matmul
from onnxlens.core.run.kernels.special import softplus
from onnxlens.core.run.node import Compute, KernelNode
from onnxlens.core.run.registry import MICROSOFT, builtin

_FUSED: dict[str, tuple[Callable[..., Array], tuple[str, ...]]] = {
    **ACTIVATIONS,
    "": (lambda x: x, ()),
    "Clip": (np.clip, ("min", "max")),
    "ParametricSoftplus": (lambda x, alpha, beta: alpha * softplus(beta * x), ("alpha", "beta")),
    "ScaledTanh": (lambda x, alpha, beta: alpha * np.tanh(beta * x), ("alpha", "beta")),
    "Tanh": (np.tanh, ()),
}


@builtin("FusedConv", domain=MICROSOFT)
def fused_convolution(node: KernelNode) -> Compute:
    convolve, (activate, names) = convolution(node), _FUSED[node.choice("activation", _FUSED, "")]
    parameters = (node.numbers("activation_params", None) or [])[: len(names)]
    if len(parameters) < len(names):
        raise ValueError(f"attribute 'activation_params' must give {' and '.join(names)}")

    def compute(x: Array, weights: Array, bias: Array | None = None, addend: Array | None = None) -> Array:
        result = convolve(x, weights, bias)
        return activate(result if addend is None else result + addend, *parameters)

    return widened(compute)


@builtin("FusedGemm", domain=MICROSOFT)
def fused_gemm(node: KernelNode) -> Compute:
    product, (activate, names) = general_product(node), _FUSED[node.choice("activation", _FUSED, "")]
    parameters: list[float] = [node.number(f"activation_{name}") for name in names]
    node.ignore("activation_alpha", "activation_beta", "activation_gamma")
    return widened(lambda *inputs: activate(product(*inputs), *parameters))


@builtin("FusedMatMul", "TransposeMatMul", domain=MICROSOFT)
def fused_matmul(node: KernelNode) -> Compute:
    alpha = node.number("alpha", 1.0)
    left, right = ((node.flag(f"trans{side}", False), node.flag(f"transBatch{side}", False)) for side in "AB")

    def arranged(x: Array, transpose: bool, transpose_batch: bool) -> Array:
        x = np.moveaxis(x, 0, -2) if transpose_batch else x
        return x.swapaxes(-1, -2) if transpose and x.ndim > 1 else x

    def compute(a: Array, b: Array) -> Any:
        result = matmul(arranged(a, *left), arranged(b, *right))
        return result if alpha == 1 else result * alpha

    return widened(compute)
