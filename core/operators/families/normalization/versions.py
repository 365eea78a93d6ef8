"""How these operators move between opsets."""

import numpy as np
from onnx import TensorProto

from onnxlens.core.graph.text import text
from onnxlens.core.operators.opset_rewriter import (
    BlockedError,
    OpsetRewriter,
    downgrade,
    drop_hints,
    expansion,
    first_output_only,
    upgrade,
)

upgrade("BatchNormalization", at=7)(drop_hints)


@upgrade("BatchNormalization", at=14)
@downgrade("BatchNormalization", at=14)
def inference_only(node: OpsetRewriter) -> None:
    if any(node.outputs[1:]) and not node.is_read(1):
        raise BlockedError("it is in training mode")
    first_output_only(node)


@upgrade("GroupNormalization", at=21)
def scale_each_channel(node: OpsetRewriter) -> None:
    if not isinstance(channels := (node.known_shape() or (None, None))[1], int):
        raise BlockedError("its number of channels is not known")
    for position, role in ((1, "scale"), (2, "bias")):
        node.feed(position, np.repeat(node.fixed(position), channels // node.attribute("num_groups")), role)


@downgrade("MeanVarianceNormalization", at=29)
def state_axes(node: OpsetRewriter) -> None:
    """onnx's checker cannot expand the older one without them."""
    node.set("axes", node.attribute("axes"))


@expansion("LayerNormalization")
def spell_out_layer_norm(node: OpsetRewriter) -> None:
    """ONNX's own definition fails where the scale broadcasts, and takes the variance in a way that cancels badly."""
    axis, epsilon, dtype, x = node.attribute("axis"), node.attribute("epsilon"), node.input_dtype(), node.input(0)
    axes = list(range(axis if axis < 0 else axis - node.rank(), 0))
    element, is_half, stash = node.element(), dtype.itemsize < 4, node.attribute("stash_type")

    def mean(name: str) -> str:
        if node.opset < 18:
            return node.before("ReduceMean", name, axes=axes)
        return node.before("ReduceMean", name, np.array(axes, np.int64))

    x = node.before("Cast", x, to=TensorProto.FLOAT) if is_half else x
    centred = node.before("Sub", x, centre := mean(x))
    variance = mean(node.before("Mul", centred, centred))
    spread = node.before("Sqrt", node.before("Add", variance, np.array(epsilon, np.float32 if is_half else dtype)))
    result = node.before("Div", centred, spread)
    result = node.before("Cast", result, to=element) if is_half else result
    has_bias, (_, mean_name, inverse_name) = node.has(2), [*node.outputs, "", ""][:3]
    node.feed(0, node.before("Mul", result, node.input(1)) if has_bias else result)
    node.keep_inputs(0, 2 if has_bias else 1)
    node.drop(*(text(each.name) for each in node.node.proto.attribute))
    node.keep_outputs(1)
    node.rename("Add" if has_bias else "Mul")
    if mean_name:
        node.before("Cast", centre, output=mean_name, to=stash)
    if inverse_name:
        node.before("Cast", node.before("Reciprocal", spread), output=inverse_name, to=stash)
