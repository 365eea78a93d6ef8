"""The shapes of activations and losses, and the attributes that activations take."""

from onnxlens.core.graph import dims
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.node_view import ConflictError, NodeView
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, same_shape, shape_rule

# The attributes of each activation, in the order in which its function takes them.
PARAMETERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(["HardSwish", "Mish", "Relu", "Sigmoid", "Softplus", "Softsign"], ()),
    **dict.fromkeys(["Celu", "Elu", "LeakyRelu", "Swish", "ThresholdedRelu"], ("alpha",)),
    **dict.fromkeys(["HardSigmoid", "ParametricSoftplus", "ScaledTanh"], ("alpha", "beta")),
    "Selu": ("alpha", "gamma"),
    "Shrink": ("lambd", "bias"),
}
_FUSED = {**PARAMETERS, "": (), "Clip": ("min", "max"), "Tanh": ()}


def parameters_of(node: NodeView) -> list[float]:
    return [node.number(name) for name in PARAMETERS[node.op_type]]


def fused_activation(node: NodeView) -> tuple[str, list[float]]:
    """The activation that ONNX Runtime has fused into a product or a convolution, and its parameters."""
    name = node.choice("activation", _FUSED, "")
    if node.op_type == "FusedGemm":
        return name, [node.number(f"activation_{each}") for each in _FUSED[name]]
    given = node.numbers("activation_params", None) or []
    if len(given) < len(_FUSED[name]):
        raise node.refuse("activation_params", f"activation_params must give {' and '.join(_FUSED[name])} for {name}.")
    return name, given[: len(_FUSED[name])]


@shape_rule("ParametricSoftplus ScaledTanh ThresholdedRelu")
def activation(node: ShapeContext) -> Fact:
    parameters_of(node)
    return same_shape(node)


@shape_rule("PRelu", since=7)
def prelu(node: ShapeContext) -> Fact:
    node.asks_onnx = False  # it never looks at the slope
    shape = node.broadcast(node.shape(0), node.shape(1), 0, 1)
    try:
        node.expect_broadcast(1, node.shape(0))
    except ConflictError:
        node.depart(f"its input {node.label(1)} enlarges {node.label(0)}, which ONNX Runtime allows and ONNX does not.")
    return tensor(shape)


@shape_rule("Softmax LogSoftmax Hardmax")
def along_axis(node: ShapeContext) -> Fact:
    node.axis(node.rank(0))
    return same_shape(node)


@shape_rule("FastGelu BiasGelu", domain=MICROSOFT)
def biased(node: ShapeContext) -> Fact:
    node.expect(1, *node.shape(0)[-1:])
    return same_shape(node)


@shape_rule("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(node: ShapeContext) -> list[Fact]:
    scores = node.shape(0)
    if len(scores) < 2:
        raise ConflictError(f"its input {node.label(0)} needs a batch axis and an axis of classes.")
    labels, (classes,) = node.expect(1, scores[0], *scores[2:]), node.expect(2, scores[1])
    node.expect_within(1, dims.multiply(classes, -1), dims.subtract(classes, 1), node.integer("ignore_index", None))
    return [tensor(labels if node.string("reduction") == "none" else ()), tensor(scores)]


shape_rule("Gelu QuickGelu BiasSoftmax", domain=MICROSOFT)(same_shape)
