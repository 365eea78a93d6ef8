"""How these operators move between opsets."""

import numpy as np
from onnx import TensorProto

from onnxlens.core.operators.families.version_helpers import (
    fixed_size,
    int64s,
    like,
)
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


@upgrade("BatchNormalization", at=9)
def normalize_each_element(node: OpsetRewriter) -> None:
    """Without `spatial` there are statistics for each element, though some exporters give one for each channel."""
    if not node.pop("spatial") and node.rank(1) > 1:
        first_output_only(node)
        x, scale, bias, mean, variance = node.inputs
        spread = node.before("Sqrt", node.before("Add", variance, like(node, node.attribute("epsilon"))))
        factor = node.before("Div", scale, spread)
        node.become("Add", node.before("Mul", node.before("Sub", x, mean), factor), bias)


@upgrade("BatchNormalization", at=14)
@downgrade("BatchNormalization", at=14)
def inference_only(node: OpsetRewriter) -> None:
    if any(node.outputs[1:]) and not node.is_read(1):
        raise BlockedError("it is in training mode")
    first_output_only(node)


@upgrade("GroupNormalization", at=21)
def scale_each_channel(node: OpsetRewriter) -> None:
    groups = np.arange(channels := fixed_size(node, 1), dtype=np.int64) * node.attribute("num_groups") // channels
    for position, role in ((1, "scale"), (2, "bias")):
        given = node.constant(position)
        node.feed(
            position, node.before("Gather", node.input(position), groups) if given is None else given[groups], role
        )


def _standardize(node: OpsetRewriter, axes: list[int], epsilon: float) -> None:
    x, element = node.input(0), node.element()
    if is_half := node.input_dtype().itemsize < 4:
        x = node.before("Cast", x, to=TensorProto.FLOAT)
    centred = node.before("Sub", x, _mean(node, x, axes))
    spread = node.before("Sqrt", _mean(node, node.before("Mul", centred, centred), axes))
    if epsilon:
        spread = node.before("Add", spread, np.array(epsilon, np.float32 if is_half else node.input_dtype()))
    if is_half:
        node.after("Cast", to=element)
    node.become("Div", centred, spread)


def _mean(node: OpsetRewriter, name: str, axes: list[int]) -> str:
    if node.goal < 18:
        return node.before("ReduceMean", name, axes=axes)
    return node.before("ReduceMean", name, int64s(*axes))


@upgrade("MeanVarianceNormalization", at=9)
def standardize_as_before(node: OpsetRewriter) -> None:
    """ONNX's operator always scales, and adds an epsilon."""
    axes = [0, 1, 2, 3] if node.attribute("across_channels") else [0, 2, 3]
    if node.attribute("normalize_variance"):
        _standardize(node, axes, 0)
    else:
        node.become("Sub", node.input(0), _mean(node, node.input(0), axes))


@downgrade("MeanVarianceNormalization", at=29)
def state_axes(node: OpsetRewriter) -> None:
    """onnx's checker cannot expand the older one without them."""
    axes = node.attribute("axes") or list(range(node.rank()))
    if (epsilon := node.attribute("epsilon")) == float(np.float32(1e-9)):
        node.set("axes", axes)
    else:
        _standardize(node, axes, epsilon)


@downgrade("MeanVarianceNormalization", at=9)
def spell_out_standardizing(node: OpsetRewriter) -> None:
    _standardize(node, node.attribute("axes"), 1e-9)


@expansion("LayerNormalization")
def spell_out_layer_norm(node: OpsetRewriter) -> None:
    """ONNX's own definition fails where the scale broadcasts, and takes the variance in a way that cancels badly."""
    axis, epsilon, dtype, x = node.attribute("axis"), node.attribute("epsilon"), node.input_dtype(), node.input(0)
    axes = list(range(axis if axis < 0 else axis - node.rank(), 0))
    element, is_half, stash = node.element(), dtype.itemsize < 4, node.attribute("stash_type")

    x = node.before("Cast", x, to=TensorProto.FLOAT) if is_half else x
    centred = node.before("Sub", x, centre := _mean(node, x, axes))
    variance = _mean(node, node.before("Mul", centred, centred), axes)
    spread = node.before("Sqrt", node.before("Add", variance, np.array(epsilon, np.float32 if is_half else dtype)))
    result = node.before("Div", centred, spread)
    result = node.before("Cast", result, to=element) if is_half else result
    _, mean_name, inverse_name = [*node.outputs, "", ""][:3]
    if node.has(2):
        node.become("Add", node.before("Mul", result, node.input(1)), node.input(2))
    else:
        node.become("Mul", result, node.input(1))
    if mean_name:
        node.before("Cast", centre, output=mean_name, to=stash)
    if inverse_name:
        node.before("Cast", node.before("Reciprocal", spread), output=inverse_name, to=stash)
