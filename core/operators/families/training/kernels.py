"""The optimisers, which onnx's reference code computes for us."""

from onnxlens.core.operators.families.kernel_helpers import borrowed
from onnxlens.core.operators.families.training import TRAINING
from onnxlens.core.operators.kernel import builtin

builtin("Adagrad Adam Momentum", domain=TRAINING, since=1, until=1)(borrowed)
