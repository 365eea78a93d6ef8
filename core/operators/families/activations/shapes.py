"""The shapes of activations."""

from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, same_shape, shape_rule


@shape_rule("PRelu", since=7)
def prelu(node: ShapeContext) -> Fact:
    return tensor(node.broadcast(node.shape(0), node.shape(1), 0, 1))


@shape_rule("Softmax LogSoftmax Hardmax")
def along_axis(node: ShapeContext) -> Fact:
    if node.has("axis"):
        node.axis(len(node.shape(0)))
    return tensor(node.shape(0))


shape_rule("ParametricSoftplus ScaledTanh ThresholdedRelu")(same_shape)
shape_rule("Gelu FastGelu QuickGelu BiasGelu BiasSoftmax", domain=MICROSOFT)(same_shape)
