"""The changes between versions that are more than a new type, or an attribute that comes or goes with its default."""

from typing import Any

import numpy as np
from onnx import AttributeProto, TensorProto

from onnxlens.core.edit.steps import Splice
from onnxlens.core.graph.constants import constant_tensor
from onnxlens.core.graph.elements import element_named
from onnxlens.core.transform.opsets.crossing import DOWN, UP, BlockedError, Crossing, rule

__all__ = ["DOWN", "UP"]  # complete once this module has run

_REDUCTIONS = "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare"
_SOFTMAXES = "Softmax LogSoftmax Hardmax"
_EMPTY = np.zeros(0, np.float32)


def _moved(opset: int, names: str, *attributes: str, dtype: Any = np.int64, scalar: bool = False) -> None:
    """These attributes became the inputs after the first. A `dtype` of None is that of the first."""

    @rule(UP, opset, names)
    def to_inputs(at: Crossing) -> None:
        for position, name in enumerate(attributes, 1):
            if at.node.attribute(name) is None or (opset > 12 and at.pass_on(name, position)):
                continue
            if np.size(value := at.pop(name)) or at.node.op_type in ("Reshape", "Unsqueeze"):
                array = np.array(value, dtype or at.dtype())
                at.feed(position, array if scalar else array.reshape(-1), name)

    @rule(DOWN, opset, names)
    def to_attributes(at: Crossing) -> None:
        values = {name: at.fixed(k) for k, name in enumerate(attributes, 1) if at.input(k)}
        for name, array in values.items():
            if array.size:
                is_float = dtype is not np.int64
                value = array.astype(np.float32 if is_float else np.int64).reshape(-1).tolist()
                at.set(name, value[0] if scalar or name == "k" else value)
        at.keep_inputs(0, *[len(at.node.inputs)] * len(attributes), *range(len(attributes) + 1, len(at.node.inputs)))


@rule(DOWN, 13, "ReduceSum")
@rule(DOWN, 18, _REDUCTIONS)
def drop_noop_flag(at: Crossing) -> None:
    if at.input(1) and at.fixed(1).size:
        at.drop("noop_with_empty_axes")


@rule(DOWN, 10, "Slice")
def drop_steps(at: Crossing) -> None:
    if at.input(4) and (at.fixed(4) != 1).any():
        raise BlockedError("it has steps other than 1")
    at.keep_inputs(0, 1, 2, 3)


@rule(DOWN, 12, "Dropout")
def drop_training(at: Crossing) -> None:
    if at.input(2) and at.fixed(2).any():
        raise BlockedError("it is in training mode")
    at.drop("seed")
    at.keep_inputs(0, *[1] * (at.known(1) is not None))


@rule(UP, 11, "Pad")
def pad_up(at: Crossing) -> None:
    at.feed(1, np.array(at.pop("pads"), np.int64), "pads")
    if value := at.pop("value"):
        at.feed(2, np.array(value, at.dtype()), "value")


@rule(DOWN, 11, "Pad")
def pad_down(at: Crossing) -> None:
    at.set("pads", at.fixed(1).tolist())
    if at.input(2):
        at.set("value", float(at.fixed(2).item()))
    at.keep_inputs(0)


@rule(DOWN, 18, "Pad")
def pad_all_axes(at: Crossing) -> None:
    if at.input(3):
        pads = np.zeros((2, at.rank()), np.int64)
        pads[:, at.fixed(3)] = at.fixed(1).reshape(2, -1)
        at.feed(1, pads.reshape(-1), "pads")
    at.keep_inputs(0, 1, 2)


_moved(5, "Reshape", "shape")
_moved(9, "Upsample", "scales", dtype=np.float32)
_moved(10, "Slice", "starts", "ends", "axes")
_moved(10, "TopK", "k")
_moved(11, "Clip", "min", "max", dtype=None, scalar=True)
_moved(12, "Dropout", "ratio", dtype=np.float32, scalar=True)
_moved(13, "ReduceSum Squeeze Unsqueeze", "axes")
_moved(13, "Split", "split")
_moved(18, _REDUCTIONS, "axes")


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


@rule(DOWN, 11, f"{_REDUCTIONS} ReduceSum {_SOFTMAXES} ArgMax ArgMin Compress Concat Flatten Split Squeeze Unsqueeze")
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


@rule(UP, 10, "Upsample")
def upsample_up(at: Crossing) -> None:
    at.rename("Resize")
    if at.get("mode") == "bilinear":
        at.set("mode", "linear")


@rule(DOWN, 10, "Resize")
def resize_to_upsample(at: Crossing) -> None:
    if (at.fixed(1) < 1).any():
        raise BlockedError("it shrinks, which Upsample cannot")
    at.rename("Upsample")


def _rounding(at: Crossing, position: int) -> str:
    """At opset 10, ONNX Runtime rounds to a neighbour upwards on an axis that shrinks, and downwards on others."""
    scales = at.known(position)
    if at.get("mode") != "nearest" or scales is None or (scales >= 1).all():
        return "floor"
    if (scales > 1).any():
        raise BlockedError("it shrinks one axis and stretches another, which are rounded differently at opset 10")
    return "ceil"


@rule(UP, 11, "Resize")
def resize_up(at: Crossing) -> None:
    at.set("coordinate_transformation_mode", "asymmetric")
    at.set("nearest_mode", _rounding(at, 1))
    at.feed(2, at.input(1))
    at.feed(1, _EMPTY, "roi")


@rule(DOWN, 11, "Resize")
def resize_down(at: Crossing) -> None:
    if at.input(3) or at.pop("coordinate_transformation_mode") != "asymmetric":
        raise BlockedError("only scales, with asymmetric coordinates, exist there")
    if at.pop("nearest_mode") != _rounding(at, 2) and at.get("mode") == "nearest":
        raise BlockedError("its nearest_mode does not exist there")
    at.drop("cubic_coeff_a", "extrapolation_value")
    at.keep_inputs(0, 2)


@rule(UP, 13, "Resize")
def omit_empty_operands(at: Crossing) -> None:
    at.keep_inputs(*(len(at.node.inputs) if k in (1, 2) and at.shape(k) == (0,) else k for k in range(4)))


@rule(UP, 13, "Resize")
def replace_tensorflow_coordinates(at: Crossing) -> None:
    """They lie half a pixel past half_pixel's, so rounding them down is rounding those to the nearest."""
    modes = at.get("coordinate_transformation_mode"), at.get("mode"), at.get("nearest_mode")
    if modes == ("tf_half_pixel_for_nn", "nearest", "floor"):
        at.set("coordinate_transformation_mode", "half_pixel")
        at.set("nearest_mode", "round_prefer_ceil")


@rule(DOWN, 13, "Resize")
def give_empty_operands(at: Crossing) -> None:
    for position, role in ((1, "roi"), (2, "scales")):
        if not at.input(position):
            at.feed(position, _EMPTY, role)


@rule(UP, 11, "Scatter")
@rule(DOWN, 11, "ScatterElements")
def scatter(at: Crossing) -> None:
    at.rename("Scatter" if at.node.op_type == "ScatterElements" else "ScatterElements")


@rule(DOWN, 11, "Gemm")
def give_bias(at: Crossing) -> None:
    if not at.input(2):
        at.feed(2, np.zeros(1, at.dtype()), "C")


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
        at.draft.remove(at.node)
        at.draft.put_constant(scope, at.node.outputs[0], tensor.proto)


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


@rule(DOWN, 15, "Shape")
def slice_shape(at: Crossing) -> None:
    start, end = at.pop("start"), at.pop("end", 2**63 - 1)
    if (start, end) != (0, 2**63 - 1):
        scope, stem = at.node.scope, at.node.outputs[0]
        at.after(
            "Slice", *(at.draft.add_constant(scope, f"{stem}_bound", np.array([n], np.int64)) for n in (start, end))
        )


@rule(UP, 16, "RoiAlign")
def roi_align_up(at: Crossing) -> None:
    at.set("coordinate_transformation_mode", "output_half_pixel")


@rule(DOWN, 16, "RoiAlign")
def roi_align_down(at: Crossing) -> None:
    if at.pop("coordinate_transformation_mode") != "output_half_pixel":
        raise BlockedError("half_pixel coordinates do not exist there")


@rule(UP, 18, "Split")
def count_parts(at: Crossing) -> None:
    if not at.input(1):
        at.set("num_outputs", len(at.node.outputs))


@rule(DOWN, 18, "Split")
def size_parts(at: Crossing) -> None:
    """The last part may be shorter from opset 18 on."""
    if parts := at.pop("num_outputs"):
        whole = shape[at.get("axis")] if (shape := at.shape()) else None
        if not isinstance(whole, int):
            at.draft.note("Some Splits now need an axis of open size to divide evenly, and fail where it does not.")
        elif whole % parts:
            each = -(-whole // parts)
            at.feed(1, np.array([each] * (parts - 1) + [whole - each * (parts - 1)], np.int64), "split")


@rule(UP, 20, "GridSample")
@rule(DOWN, 20, "GridSample")
def spell_mode(at: Crossing) -> None:
    if at.schema.since_version >= 20 and at.rank() != 4:
        raise BlockedError("only images can be sampled there")
    other = {"bilinear": "linear", "bicubic": "cubic", "linear": "bilinear", "cubic": "bicubic"}
    at.set("mode", other.get(at.get("mode"), "nearest"))


@rule(UP, 20, "DFT")
def dft_up(at: Crossing) -> None:
    at.feed(2, np.array(at.pop("axis"), np.int64), "axis")


@rule(DOWN, 20, "DFT")
def dft_down(at: Crossing) -> None:
    at.set("axis", (int(at.fixed(2).item()) if at.input(2) else -2) % at.rank())
    at.keep_inputs(0, 1)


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


@rule(UP, 2, "Split")
@rule(UP, 6, "Tile")
@rule(UP, 9, "Scan")
@rule(DOWN, 9, "Scan")
def unrelated(at: Crossing) -> None:
    if at.node.op_type != "Split" or at.input(1):
        raise BlockedError("its inputs mean something else there")


@rule(UP, 2, "Pad")
def rename_paddings(at: Crossing) -> None:
    at.set("pads", at.pop("paddings"), AttributeProto.INTS)


@rule(UP, 2, "LpPool GlobalLpPool")
def whole_power(at: Crossing) -> None:
    if not float(power := at.get("p")).is_integer():
        raise BlockedError("its p is not a whole number")
    at.set("p", int(power))


@rule(UP, 4, "Concat")
def state_axis(at: Crossing) -> None:
    at.set("axis", at.get("axis", 1))


@rule(UP, 6, "Cast")
def number_type(at: Crossing) -> None:
    if element := element_named(str(at.get("to"))):
        at.set("to", element.code)


@rule(UP, 7, "Add Sub Mul Div Pow And Or Xor Equal Greater Less PRelu")
def align_operand(at: Crossing) -> None:
    """The second operand began at `axis`, or at the channels, where it now ends with the last axis."""
    is_slope = at.node.op_type == "PRelu"
    axis = (1 if at.rank(1) == 1 else None) if is_slope else at.pop("axis")
    if (is_slope or at.pop("broadcast")) and axis is not None:
        rank = at.rank(1)
        if (missing := at.rank() - axis - rank) > 0:
            at.feed(1, at.before("Unsqueeze", at.input(1), axes=list(range(rank, rank + missing))))


@rule(UP, 7, "BatchNormalization Dropout Gemm GRU LSTM RNN")
def drop_hints(at: Crossing) -> None:
    at.drop("is_test", "broadcast", "output_sequence")


@rule(UP, 7, "Upsample")
def join_scales(at: Crossing) -> None:
    at.set("scales", [1.0, 1.0, at.pop("height_scale"), at.pop("width_scale")])
