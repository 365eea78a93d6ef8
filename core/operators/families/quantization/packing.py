"""How many weights a packed tensor stands for. Its scales and zero points are part of the packing."""

from onnx import TensorProto

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.tensors import Tensor

_BIAS = 5  # of MatMulNBits


def _number(node: GraphNode, name: str, default: int = 0) -> int:
    return attribute.i if (attribute := node.attribute(name)) else default


def matrix_size(node: GraphNode, position: int, tensor: Tensor) -> int:
    if position == 1:
        return max(0, _number(node, "K") * _number(node, "N")) or tensor.size
    return tensor.size if position in (0, _BIAS) else 0


def table_size(node: GraphNode, position: int, tensor: Tensor) -> int:
    if position == 0 and tensor.element == TensorProto.UINT8:
        return tensor.size * 8 // max(1, _number(node, "bits", 4))
    return tensor.size if position < 2 else 0
