"""The shapes of normalisation layers."""

from onnx import TensorProto

from onnxlens.core.graph import dims
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.families.activations.shapes import along_axis
from onnxlens.core.operators.families.shape_helpers import spatial_shape
from onnxlens.core.operators.node_view import ConflictError, NodeView
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, axes_in, same_shape, shape_rule


def is_spatial(node: NodeView) -> bool:
    """Whether a BatchNormalization has statistics for each channel, and not for each element of an item."""
    return node.flag("spatial", True) or node.opset < 7


@shape_rule("BatchNormalization InstanceNormalization")
def per_channel(node: ShapeContext) -> list[Fact]:
    shape = node.shape(0) if node.op_type == "BatchNormalization" else spatial_shape(node)
    node.asks_onnx = len(node.outputs) > 1 or bool(
        node.attribute("training_mode")
    )  # it knows which outputs training needs
    each = (shape[1:2] if is_spatial(node) else shape[1:]) or (1,)
    for position in range(1, len(node.inputs)):
        each = node.expect(position, *each)
    return [tensor(shape), *[tensor(each)] * 4]


@shape_rule("GroupNormalization")
def group_normalization(node: ShapeContext) -> Fact:
    node.dtype("stash_type", None)
    shape, groups = node.shape(0), node.integer("num_groups", minimum=1)
    if len(shape) < 2 or (isinstance(shape[1], int) and shape[1] % groups):
        raise ConflictError(f"the channels of its input {node.label(0)} do not divide into {groups} groups.")
    for position in (1, 2):
        node.expect(position, shape[1] if node.version >= 21 else groups)
    return tensor(shape)


@shape_rule("LayerNormalization RMSNormalization SimplifiedLayerNormalization")
def layer_normalization(node: ShapeContext) -> list[Fact]:
    node.dtype("stash_type", None)
    shape = node.shape(0)
    axis = node.axis(len(shape))
    for position in (1, 2):
        node.expect_broadcast(position, shape)
    statistic = tensor(shape[:axis] + (1,) * (len(shape) - axis), None, node.attribute("stash_type", 0))
    return [tensor(shape), statistic, statistic]


@shape_rule("SkipLayerNormalization SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def skip_normalization(node: ShapeContext) -> list[Fact]:
    shape = node.shape(0)
    if not shape:
        raise ConflictError(f"its input {node.label(0)} cannot be a scalar.")
    node.expect_broadcast(1, shape)
    for position in range(2, len(node.inputs)):
        node.expect(position, shape[-1])
    statistic = tensor([*shape[:-1], 1], None, TensorProto.FLOAT)
    return [tensor(shape), statistic, statistic, tensor(shape)]


@shape_rule("EmbedLayerNormalization", domain=MICROSOFT)
def embed_normalization(node: ShapeContext) -> list[Fact]:
    batch, length = node.expect(7, *node.expect(1, *node.shape(0, rank=2)))
    (width,) = node.expect(6, *node.expect(5, None))
    for indices, table in ((0, 2), (8, 3), (1, 4)):
        rows, width = node.expect(table, None, width)
        if node.has(table):
            node.expect_within(indices, 0, dims.subtract(rows, 1))
    node.expect(8, None, length)
    node.expect_broadcast(8, (batch, length))
    positions = node.shape(3, rank=2)[0]
    if not node.has(8) and isinstance(length, int) and isinstance(positions, int) and length > positions:
        raise ConflictError(f"its input {node.label(3)} has too few rows for {node.label(0)}.")
    embedded = tensor([batch, length, width])
    return [embedded, tensor([batch]), embedded]


@shape_rule("MeanVarianceNormalization")
def mean_variance_normalization(node: ShapeContext) -> Fact:
    shape = node.shape(0, rank=4 if node.version < 9 else None)
    axes_in(node.attribute("axes", ()), len(shape))
    return tensor(shape)


shape_rule("LRN")(lambda node: tensor(spatial_shape(node)))
shape_rule("LpNormalization")(along_axis)
shape_rule("GroupNorm", domain=MICROSOFT)(same_shape)
