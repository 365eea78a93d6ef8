"""The shapes of quantised operators, and of their scales and zero points."""

from collections.abc import Callable

from onnx import TensorProto

from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim, Shape, is_static, shape_text
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.families.convolution.shapes import Filters, conv, windows
from onnxlens.core.operators.families.matrices.shapes import gemm, matmul
from onnxlens.core.operators.families.reshaping.shapes import concat
from onnxlens.core.operators.families.shape_helpers import spatial_shape
from onnxlens.core.operators.node_view import ConflictError
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, same_shape, shape_rule


def _several(node: ShapeContext, *positions: int) -> list[int]:
    """Those of the inputs that are known not to be single values."""
    return [k for k in positions if any(isinstance(size, int) and size != 1 for size in node.known_shape(k) or ())]


def expect_per_tensor(node: ShapeContext, *positions: int) -> None:
    for position in positions:
        node.single(position)


def expect_per_channel(node: ShapeContext, channels: Dim, *positions: int) -> None:
    """Or else single values."""
    for position in _several(node, *positions):
        node.expect(position, channels)


def _expect_per_line(node: ShapeContext, operand: int, axis: int, *positions: int) -> None:
    """Single values, or one for each row of a matrix that is summed along axis -1, or each column if along -2."""
    for position in _several(node, *positions):
        lines = list(node.shape(operand)) if node.rank(operand) > 1 else [1, 1]
        lines[axis] = 1
        if node.rank(position) == 1:
            node.expect(position, lines[-3 - axis])
        else:
            node.expect_broadcast(position, tuple(lines))


def _expect_size(node: ShapeContext, position: int, *shape: Dim) -> None:
    """Older exports store these flat, so only the number of elements counts."""
    found = node.known_shape(position)
    sizes = None if found is None else dims.product(found), dims.product(shape)
    if all(isinstance(size, int) for size in sizes) and sizes[0] != sizes[1]:
        raise ConflictError(f"its input {node.label(position)} must have the shape {shape_text(shape)}.")


def _blocks(shape: Shape, axis: int, block: int) -> Shape:
    return *shape[:axis], dims.ceil_divide(shape[axis], block), *shape[axis + 1 :]


@shape_rule("QuantizeLinear DequantizeLinear")
@shape_rule("QuantizeLinear DequantizeLinear", domain=MICROSOFT)
def conversion(node: ShapeContext) -> Fact:
    node.flag("saturate", True)
    node.dtype("precision", None)
    node.dtype("output_dtype", None)
    shape, block, several = node.known_shape(0), node.integer("block_size", 0, minimum=0), _several(node, 1, 2)
    if several and any((found := node.known_shape(k)) is not None and dims.product(found) == 1 for k in (1, 2)):
        raise ConflictError(f"its inputs {node.label(1)} and {node.label(2)} differ in size.")
    if several and shape is not None:
        axis = node.axis(len(shape), 1)
        for position in filter(node.has, (1, 2)):
            try:
                node.expect(position, *(_blocks(shape, axis, block) if block else [shape[axis]]))
            except ConflictError as conflict:
                each = f"block of {block} along" if block else "index of"
                reason = f"That is one value for each {each} axis {axis} of {node.label(0)}."
                raise ConflictError(f"{conflict} {reason}") from None
    is_unsigned = node.op_type == "QuantizeLinear" and not (node.has(2) or node.attribute("output_dtype"))
    return tensor(shape, None, TensorProto.UINT8 if is_unsigned else 0)


@shape_rule("MatMulInteger")
def integer_matmul(node: ShapeContext) -> Fact:
    _expect_per_line(node, 0, -1, 2)
    _expect_per_line(node, 1, -2, 3)
    return matmul(node)


@shape_rule("QLinearMatMul")
def linear_matmul(node: ShapeContext) -> Fact:
    expect_per_tensor(node, 6, 7)
    _expect_per_line(node, 0, -1, 1, 2)
    _expect_per_line(node, 3, -2, 4, 5)
    return matmul(node, second=3)


@shape_rule("MatMulIntegerToFloat DynamicQuantizeMatMul", domain=MICROSOFT)
def matmul_to_float(node: ShapeContext) -> Fact:
    result, is_dynamic = matmul(node), node.op_type == "DynamicQuantizeMatMul"
    if not is_dynamic:
        _expect_per_line(node, 0, -1, 4)
    _expect_per_line(node, 1, -2, 3 if is_dynamic else 5)
    for position in _several(node, *((2, 4) if is_dynamic else (2, 3, 6))):  # the scales and the bias
        node.expect_broadcast(position, result.type.shape or ())
    return result


@shape_rule("QGemm", domain=MICROSOFT)
def quantised_gemm(node: ShapeContext) -> Fact:
    shape = gemm(node, 3, 6).type.shape or ()
    expect_per_tensor(node, 1, 2, 7, 8)
    expect_per_channel(node, shape[1], 4, 5)
    node.expect_together(7)
    return tensor(shape, None, node.element(8) if node.has(8) else TensorProto.FLOAT)


@shape_rule("MatMulNBits MatMulBnb4", domain=MICROSOFT)
def packed_matmul(node: ShapeContext) -> Fact:
    inner, outer = node.integer("K", minimum=1), node.integer("N", minimum=1)
    if node.op_type == "MatMulNBits" and not node.attribute("weight_prepacked"):
        block, bits = node.integer("block_size", minimum=1), node.integer("bits", minimum=1)
        blocks = -(-inner // block)
        if block * bits % 8:
            raise node.refuse("block_size", f"a block of {block} values of {bits} bits does not fill whole bytes.")
        weights = node.known_shape(1)
        if weights is not None and is_static(weights) and 0 not in weights:  # empty weights leave the product out
            _expect_size(node, 1, outer, blocks, block * bits // 8)
            _expect_size(node, 2, outer, blocks)
            if node.element(3):
                _expect_size(node, 3, outer, -(-blocks * bits // 8) if node.element(3) == TensorProto.UINT8 else blocks)
            if node.expect(4, None) != (blocks * block,):
                node.expect(4, inner)
            node.expect_within(4, 0, blocks - 1)
        node.expect(5, outer)
    if not node.attribute("transB", 1):
        inner, outer = outer, inner
    shape = node.shape(0)
    if not shape or (isinstance(shape[-1], int) and shape[-1] != inner):
        raise node.refuse("K", f"K is {inner}, and must be the last size of {node.label(0)}.")
    return tensor([*shape[:-1], outer])


@shape_rule("ConvInteger")
def integer_conv(node: ShapeContext) -> Fact:
    result = conv(node, bias=len(node.inputs))
    expect_per_tensor(node, 2)
    expect_per_channel(node, (result.type.shape or ())[1], 3)
    return result


def _in_layout(node: ShapeContext, rule: Callable[[Shape], Shape], rank: int | None = None) -> Fact:
    """ONNX Runtime's operators may have the channels last. `rule` takes and gives a shape that has them second."""
    shape = spatial_shape(node, rank)
    if not node.flag("channels_last", False):
        return tensor(rule(shape))
    batch, channels, *sizes = rule((shape[0], shape[-1], *shape[1:-1]))
    return tensor([batch, *sizes, channels])


@shape_rule("QLinearConv")
@shape_rule("QLinearConv", domain=MICROSOFT)
def linear_conv(node: ShapeContext) -> Fact:
    def convolved(shape: Shape) -> Shape:
        channels, kernel = Filters(node).fit(shape, node.shape(3, rank=len(shape)), node.known_shape(8))
        expect_per_channel(node, channels, 4, 5)
        return shape[0], channels, *windows(node, shape[2:], kernel)

    expect_per_tensor(node, 1, 2, 6, 7)
    return _in_layout(node, convolved, len(node.known_shape(3) or ()) or None)


@shape_rule("QLinearAveragePool QLinearGlobalAveragePool", domain=MICROSOFT)
def quantised_pool(node: ShapeContext) -> Fact:
    def pooled(shape: Shape) -> Shape:
        is_global = "Global" in node.op_type
        return *shape[:2], *(
            [1] * len(shape[2:]) if is_global else windows(node, shape[2:], node.integers("kernel_shape"))
        )

    expect_per_tensor(node, 1, 2, 3, 4)
    return _in_layout(node, pooled)


@shape_rule("QLinearSigmoid QLinearLeakyRelu QLinearSoftmax", domain=MICROSOFT)
def quantised_activation(node: ShapeContext) -> Fact:
    expect_per_tensor(node, 1, 2, 3, 4)
    if node.op_type == "QLinearSoftmax":
        node.axis(node.rank(0), -1)
    return same_shape(node)


@shape_rule("QLinearConcat", domain=MICROSOFT)
def quantised_concat(node: ShapeContext) -> Fact:
    count = len(node.inputs)
    if count < 5 or count % 3 != 2:
        raise ConflictError("after the first two, its inputs must come in threes: a tensor, its scale and zero point.")
    expect_per_tensor(node, *(position for position in range(count) if position % 3 != 2))
    return tensor(concat(node, range(2, count, 3)).type.shape)


@shape_rule("QLinearAdd QLinearMul", domain=MICROSOFT)
def quantised_pair(node: ShapeContext) -> Fact:
    expect_per_tensor(node, 1, 2, 4, 5, 6, 7)
    return tensor(node.broadcast_inputs((0, 3)))


@shape_rule("QLinearWhere", domain=MICROSOFT)
def quantised_where(node: ShapeContext) -> Fact:
    expect_per_tensor(node, 2, 3, 5, 6, 7, 8)
    return tensor(node.broadcast_inputs((0, 1, 4)))


@shape_rule("GatherBlockQuantized", domain=MICROSOFT)
def quantised_gather(node: ShapeContext) -> Fact:
    shape, block = node.shape(0), node.integer("block_size", minimum=0)
    gathered, blocked = (
        node.axes([node.integer(name)], len(shape), name)[0] for name in ("gather_axis", "quantize_axis")
    )
    if not node.element(0):
        return tensor(None)
    in_a_byte = 8 // node.choice("bits", (2, 4, 8)) if node.element(0) == TensorProto.UINT8 else 1
    shape = (*shape[:-1], dims.multiply(shape[-1], in_a_byte))
    if node.element(0) in (TensorProto.UINT8, TensorProto.UINT4, TensorProto.INT4):
        scales = node.expect(2, *_blocks(shape, blocked, node.integer("block_size", minimum=1)))
        node.expect(3, *_blocks(scales, len(scales) - 1, in_a_byte))
    else:  # floats may share their scales
        scales = _blocks(shape, blocked, block) if block else (*shape[:blocked], 1, *shape[blocked + 1 :])
        node.expect_broadcast(2, scales)
        node.expect(2, *[None] * blocked, scales[blocked], *[None] * len(shape[blocked + 1 :]))
    return tensor([*shape[:gathered], *node.shape(1), *shape[gathered + 1 :]])


shape_rule("MatMulInteger16", domain=MICROSOFT)(matmul)
