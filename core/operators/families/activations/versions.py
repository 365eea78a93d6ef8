"""How these operators move between opsets."""

from onnxlens.core.operators.families.version_helpers import pad_axes_after
from onnxlens.core.operators.opset_rewriter import OpsetRewriter, count_axes_from_front, downgrade, upgrade

_SOFTMAXES = "Softmax LogSoftmax Hardmax"


@upgrade(_SOFTMAXES, at=13)
def softmax_up(node: OpsetRewriter) -> None:
    """Before opset 13 it works on all axes from `axis` on, as one."""
    axis, shape, x = node.attribute("axis"), node.known_shape(), node.input(0)
    if axis == -1 or (shape and all(size == 1 for size in shape[axis % len(shape) + 1 :])):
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


downgrade(_SOFTMAXES, at=11)(count_axes_from_front)
