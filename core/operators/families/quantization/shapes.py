"""The shapes of quantised operators."""

from functools import partial

from onnx import TensorProto

from onnxlens.core.graph import dims
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.families.convolution.shapes import conv, windows
from onnxlens.core.operators.families.matrices.shapes import gemm, matmul
from onnxlens.core.operators.families.reshaping.shapes import concat
from onnxlens.core.operators.families.shape_helpers import spatial_shape
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, same_shape, shape_rule

shape_rule("MatMulInteger")(matmul)
shape_rule("DynamicQuantizeMatMul MatMulIntegerToFloat MatMulInteger16", domain=MICROSOFT)(matmul)
shape_rule("QLinearMatMul")(partial(matmul, second=3))
shape_rule("QLinearConv")(partial(conv, weights=3, bias=8))
shape_rule("ConvInteger")(lambda node: conv(node, bias=len(node.inputs)))
shape_rule("QLinearSigmoid QLinearLeakyRelu QLinearSoftmax DequantizeLinear", domain=MICROSOFT)(same_shape)


@shape_rule("QuantizeLinear", domain=MICROSOFT)
def runtime_quantize(node: ShapeContext) -> Fact:
    return tensor(node.known_shape(), None, 0 if node.has(2) else TensorProto.UINT8)


@shape_rule("QGemm", domain=MICROSOFT)
def quantised_gemm(node: ShapeContext) -> Fact:
    return tensor(gemm(node, 3, 6).type.shape, None, node.element(8) if node.has(8) else TensorProto.FLOAT)


@shape_rule("QLinearConcat", domain=MICROSOFT)
def quantised_concat(node: ShapeContext) -> Fact:
    return tensor(concat(node, range(2, len(node.inputs), 3)).type.shape)


@shape_rule("MatMulNBits MatMulBnb4", domain=MICROSOFT)
def packed_matmul(node: ShapeContext) -> Fact:
    shape, inner, outer = node.shape(0), node.attribute("K"), node.attribute("N")
    if not node.attribute("transB", 1):
        inner, outer = outer, inner
    if isinstance(shape[-1], int) and shape[-1] != inner:
        raise node.refuse("K", f"K is {inner}, and must be the last size of {node.label(0)}.")
    return tensor([*shape[:-1], outer])


@shape_rule("QLinearAdd QLinearMul", domain=MICROSOFT)
def quantised_pair(node: ShapeContext) -> Fact:
    return tensor(node.broadcast(node.shape(0), node.shape(3), 0, 3))


@shape_rule("QLinearWhere", domain=MICROSOFT)
def quantised_where(node: ShapeContext) -> Fact:
    return tensor(node.broadcast(node.broadcast(node.shape(0), node.shape(1), 0, 1), node.shape(4), 0, 1, 4))


@shape_rule("QLinearAveragePool QLinearGlobalAveragePool", domain=MICROSOFT)
def quantised_pool(node: ShapeContext) -> Fact:
    shape, last = spatial_shape(node), node.attribute("channels_last")
    sizes = shape[1:-1] if last else shape[2:]
    kernel = node.attribute("kernel_shape")
    pooled = windows(node, sizes, kernel) if kernel else [1] * len(sizes)
    return tensor([shape[0], *pooled, shape[-1]] if last else [*shape[:2], *pooled])


@shape_rule("GatherBlockQuantized", domain=MICROSOFT)
def quantised_gather(node: ShapeContext) -> Fact:
    shape = list(node.shape(0))
    if node.element(0) == TensorProto.UINT8:  # several values to a byte
        shape[-1] = dims.multiply(shape[-1], 8 // node.attribute("bits", 4))
    (axis,) = node.axes([node.attribute("gather_axis")], len(shape), "gather_axis")
    return tensor([*shape[:axis], *node.shape(1), *shape[axis + 1 :]])
