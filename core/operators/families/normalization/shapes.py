"""The shapes of normalisation layers."""

from onnxlens.core.graph import dims
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.families.activations.shapes import along_axis
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, same_shape, shape_rule


@shape_rule("BatchNormalization", since=9)
@shape_rule("InstanceNormalization")
def per_channel(node: ShapeContext) -> Fact:
    shape = node.shape(0)
    for position in range(1, len(node.inputs)):
        node.same(shape[1] if len(shape) > 1 else 1, node.shape(position, rank=1)[0], 0, position)
    return tensor(shape)


@shape_rule("LayerNormalization RMSNormalization SimplifiedLayerNormalization")
def layer_normalization(node: ShapeContext) -> list[Fact]:
    shape = node.shape(0)
    axis = node.axis(len(shape))
    for position in range(1, len(node.inputs)):
        if (
            node.has(position)
            and (other := node.known_shape(position))
            and dims.product(other) != dims.product(shape[axis:])
        ):
            node.broadcast(shape, other, 0, position)
    statistic = tensor(shape[:axis] + (1,) * (len(shape) - axis), None, node.attribute("stash_type", 0))
    return [tensor(shape), statistic, statistic]


@shape_rule("SkipLayerNormalization SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def skip_normalization(node: ShapeContext) -> list[Fact]:
    shape = node.shape(0)
    node.same(shape[-1], node.shape(2, rank=1)[0], 0, 2)
    statistic = tensor([*shape[:-1], 1])
    return [tensor(shape), statistic, statistic, tensor(shape)]


@shape_rule("EmbedLayerNormalization", domain=MICROSOFT)
def embed_normalization(node: ShapeContext) -> list[Fact]:
    batch, length = node.shape(0, rank=2)
    embedded = tensor([batch, length, node.shape(2, rank=2)[1]])
    return [embedded, tensor([batch]), embedded]


shape_rule("LpNormalization")(along_axis)
shape_rule("GroupNormalization MeanVarianceNormalization")(same_shape)
shape_rule("GroupNorm", domain=MICROSOFT)(same_shape)
