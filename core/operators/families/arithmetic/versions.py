"""How these operators move between opsets."""

from onnxlens.core.operators.families.version_helpers import pad_axes_after
from onnxlens.core.operators.opset_rewriter import (
    BlockedError,
    OpsetRewriter,
    attributes_became_inputs,
    downgrade,
    upgrade,
)


@upgrade("Add Sub Mul Div Pow And Or Xor Equal Greater Less", at=7)
def align_operand(node: OpsetRewriter) -> None:
    """The second operand began at `axis`, where it now ends with the last axis."""
    axis = node.pop("axis")
    if node.pop("broadcast") and axis is not None:
        pad_axes_after(node, axis)


@downgrade("Max Min Sum Mean", at=8)
def same_shapes_only(node: OpsetRewriter) -> None:
    shapes = {node.known_shape(position) for position in range(len(node.inputs))}
    if len(node.inputs) > 1 and (len(shapes) > 1 or None in shapes):
        raise BlockedError("it may broadcast, which it cannot there")


@downgrade("Mod", at=28)
def floats_need_fmod(node: OpsetRewriter) -> None:
    if not node.attribute("fmod") and node.input_dtype().kind not in "iu":
        raise BlockedError("floats need fmod=1 there")


attributes_became_inputs(11, "Clip", "min", "max", dtype=None, scalar=True)
