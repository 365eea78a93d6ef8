"""Operators that kept their signature and changed what they do, or what they allow."""

import numpy as np
from onnx import TensorProto

from onnxlens.core.edit.steps import RemoveNode, Splice
from onnxlens.core.edit.weights import put_constant
from onnxlens.core.graph.constants import constant_tensor
from onnxlens.core.transform.opsets.crossing import DOWN, UP, BlockedError, Crossing, rule
from onnxlens.core.transform.opsets.operands import REDUCTIONS

_SOFTMAXES = "Softmax LogSoftmax Hardmax"


@rule(UP, 13, _SOFTMAXES)
def softmax_up(at: Crossing) -> None:
    """It used to work on all axes from `axis` on, as one."""
    axis, shape, x = at.get("axis"), at.shape(), at.input(0)
    if axis == -1 or (shape and all(size == 1 for size in shape[axis % len(shape) + 1 :])):
        at.set("axis", axis)
        return
    at.feed(0, at.before("Flatten", x, axis=axis))
    at.set("axis", 1)
    at.after("Reshape", at.before("Shape", x))


@rule(DOWN, 13, _SOFTMAXES)
def softmax_down(at: Crossing) -> None:
    axis = at.get("axis")
    if axis != -1 and (axis := axis % at.rank()) != (last := at.rank() - 1):
        perm = [last if each == axis else axis if each == last else each for each in range(last + 1)]
        at.feed(0, at.before("Transpose", at.input(0), perm=perm))
        at.after("Transpose", perm=perm)
        axis = last
    at.set("axis", axis)


@rule(DOWN, 11, f"{REDUCTIONS} ReduceSum {_SOFTMAXES} ArgMax ArgMin Compress Concat Flatten Split Squeeze Unsqueeze")
@rule(DOWN, 11, "Gather ScatterElements TopK")
def count_axes_from_front(at: Crossing) -> None:
    for name in ("axis", "axes"):
        if at.node.attribute(name) is not None and np.min(value := at.get(name), initial=0) < 0:
            rank = at.rank() + (len(value) if at.node.op_type == "Unsqueeze" else 0)
            at.set(name, (np.array(value) % rank).tolist())


@rule(DOWN, 11, "Slice")
def count_slice_axes_from_front(at: Crossing) -> None:
    if (axes := at.known(3)) is not None and (axes < 0).any():
        at.feed(3, axes % at.rank(), "axes")


@rule(DOWN, 11, "Gather")
def count_indices_from_front(at: Crossing) -> None:
    if (indices := at.known(1)) is not None and (indices < 0).any():
        if not isinstance(size := (at.shape() or [None] * at.rank())[at.get("axis")], int):
            raise BlockedError("it counts from the end of an axis whose size is open")
        at.feed(1, np.asarray(indices % size), "indices")


@rule(UP, 11, "Scatter")
@rule(DOWN, 11, "ScatterElements")
def scatter(at: Crossing) -> None:
    at.rename("Scatter" if at.node.op_type == "ScatterElements" else "ScatterElements")


@rule(DOWN, 12, "Constant")
@rule(DOWN, 11, "Constant")
def constant_as_tensor(at: Crossing) -> None:
    if at.node.attribute("value") is None and (tensor := constant_tensor(at.node)):
        array = tensor.array()
        at.draft.apply(Splice(at.node, "attribute", 0, 1, []))
        at.set("value", array)


@rule(DOWN, 9, "Constant")
def constant_as_initializer(at: Crossing) -> None:
    """Only floats were allowed."""
    tensor, scope = constant_tensor(at.node), at.node.scope
    if tensor and isinstance(tensor.proto, TensorProto) and tensor.array().dtype.kind != "f":
        at.draft.apply(RemoveNode(at.node))
        put_constant(at.draft, scope, at.node.outputs[0], tensor.proto)


@rule(UP, 10, "Dropout")
@rule(DOWN, 10, "Dropout")
@rule(UP, 14, "BatchNormalization")
@rule(DOWN, 14, "BatchNormalization")
def first_output_only(at: Crossing) -> None:
    if at.uses_output(1):
        raise BlockedError("its further outputs mean something else there")
    if at.node.op_type == "BatchNormalization" and any(at.node.outputs[1:]):
        raise BlockedError("it is in training mode")
    if at.node.outputs[1:]:
        at.draft.apply(Splice(at.node, "output", 1, len(at.node.outputs), []))


@rule(DOWN, 13, "QuantizeLinear DequantizeLinear")
def one_scale_only(at: Crossing) -> None:
    if at.shape(1) not in ((), (1,)):
        raise BlockedError("it has a scale for each channel")
    at.drop("axis")


@rule(DOWN, 8, "Max Min Sum Mean")
def same_shapes_only(at: Crossing) -> None:
    shapes = {at.shape(position) for position in range(len(at.node.inputs))}
    if len(at.node.inputs) > 1 and (len(shapes) > 1 or None in shapes):
        raise BlockedError("it may broadcast, which it cannot there")


@rule(DOWN, 10, "MaxPool")
@rule(DOWN, 18, "LpPool")
@rule(DOWN, 19, "AveragePool")
def drop_plain_dilations(at: Crossing) -> None:
    if set(at.get("dilations", [])) <= {1}:
        at.drop("dilations")


@rule(DOWN, 14, "Reshape")
def drop_allowzero(at: Crossing) -> None:
    target = at.known(1)
    if at.get("allowzero") and target is None:
        at.draft.note("Some Reshapes lost allowzero, which matters only where a computed target holds a 0.")
    if target is None or target.all():
        at.drop("allowzero")


@rule(UP, 21, "GroupNormalization")
def scale_each_channel(at: Crossing) -> None:
    if not isinstance(channels := (at.shape() or (None, None))[1], int):
        raise BlockedError("its number of channels is not known")
    for position, role in ((1, "scale"), (2, "bias")):
        at.feed(position, np.repeat(at.fixed(position), channels // at.get("num_groups")), role)


@rule(DOWN, 28, "Mod")
def floats_need_fmod(at: Crossing) -> None:
    if not at.get("fmod") and at.dtype().kind not in "iu":
        raise BlockedError("floats need fmod=1 there")


_HAMMING = {"alpha": 25 / 46, "beta": 21 / 46}  # the only window until opset 29, whose default is another


@rule(UP, 29, "HammingWindow")
def state_coefficients(at: Crossing) -> None:
    for name, value in _HAMMING.items():
        at.set(name, value)


@rule(DOWN, 29, "HammingWindow")
def drop_coefficients(at: Crossing) -> None:
    if any(abs(at.pop(name) - value) > 1e-6 for name, value in _HAMMING.items()):
        raise BlockedError("its alpha and beta must be 25/46 and 21/46 there")


@rule(DOWN, 29, "MeanVarianceNormalization")
def state_axes(at: Crossing) -> None:
    """onnx's checker cannot expand the older one without them."""
    at.set("axes", at.get("axes"))
