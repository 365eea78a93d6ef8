"""The optimisers, which onnx's reference code computes for us."""

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.kernel_helpers import borrowed
from onnxlens.core.operators.families.training import TRAINING
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin


@builtin("Adagrad Adam Momentum", domain=TRAINING, since=1, until=1, checked=True)
def optimiser(node: KernelNode) -> Compute:
    update = borrowed(node)

    def compute(rate: Array, step: Array, *tensors: Array) -> tuple[Array, ...]:
        results = update(rate.reshape(()), step.reshape(()), *tensors)
        return tuple(np.asarray(each, tensors[0].dtype) for each in results)  # the step's type widens them

    return compute
