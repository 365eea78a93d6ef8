"""How these operators move between opsets."""

from onnx import TensorProto

from onnxlens.core.operators.facts import INTEGERS
from onnxlens.core.operators.families.version_helpers import like, pad_axes_after
from onnxlens.core.operators.opset_rewriter import (
    BlockedError,
    OpsetRewriter,
    count_axes_from_front,
    downgrade,
    expand_if,
    expansion,
    upgrade,
)

_SOFTMAXES = "Softmax LogSoftmax Hardmax"


@upgrade(_SOFTMAXES, at=13)
def softmax_up(node: OpsetRewriter) -> None:
    """Before opset 13 it works on all axes from `axis` on, as one."""
    axis, shape, x = node.attribute("axis"), node.known_shape(), node.input(0)
    # An empty input has nothing to work on, and the Reshape would misread its 0.
    if axis == -1 or (shape and (0 in shape or all(size == 1 for size in shape[axis % len(shape) + 1 :]))):
        node.set("axis", axis)
        return
    node.feed(0, node.before("Flatten", x, axis=axis))
    node.set("axis", 1)
    node.after("Reshape", node.before("Shape", x))


@downgrade(_SOFTMAXES, at=13)
def softmax_down(node: OpsetRewriter) -> None:
    axis = node.attribute("axis")
    if axis != -1 and (axis := axis % node.rank()) != (last := node.rank() - 1):
        perm = [last if each == axis else axis if each == last else each for each in range(last + 1)]
        node.feed(0, node.before("Transpose", node.input(0), perm=perm))
        node.after("Transpose", perm=perm)
        axis = last
    node.set("axis", axis)


@upgrade("PRelu", at=7)
def align_slope(node: OpsetRewriter) -> None:
    """A flat slope had one value for each channel."""
    if node.rank(1) == 1:
        pad_axes_after(node, 1)


@upgrade("ScaledTanh ParametricSoftplus", at=10)
def scale_on_both_sides(node: OpsetRewriter) -> None:
    inner = node.before("Mul", node.input(0), like(node, node.number("beta")))
    curve = node.before("Tanh" if node.op_type == "ScaledTanh" else "Softplus", inner)
    node.become("Mul", curve, like(node, node.number("alpha")))


@downgrade("ThresholdedRelu", at=10)
def choose_by_threshold(node: OpsetRewriter) -> None:
    x = node.input(0)
    node.become("Where", node.before("Greater", x, like(node, node.attribute("alpha"))), x, like(node, 0))


@downgrade("Relu", at=14)
def integer_relu(node: OpsetRewriter) -> None:
    if node.element() in INTEGERS:
        node.become("Max", node.input(0), like(node, 0))


@expansion("Celu")
def celu_by_its_formula(node: OpsetRewriter) -> None:
    """ONNX's function for it holds only for a positive alpha."""
    given = node.node.attribute("alpha")
    if given is None or given.ref_attr_name or given.f > 0:
        return
    if not given.f:
        raise BlockedError("its alpha is 0")
    x, alpha = node.input(0), like(node, given.f)
    curve = node.before("Sub", node.before("Exp", node.before("Div", x, alpha)), like(node, 1))
    below = node.before("Neg", node.before("Relu", node.before("Mul", curve, like(node, -given.f))))
    node.become("Add", node.before("Relu", x), below)


expand_if("Celu", at=28)(lambda node: node.element() not in (0, TensorProto.FLOAT))
downgrade(_SOFTMAXES, at=11)(count_axes_from_front)
