"""How these operators move between opsets."""

import numpy as np
from onnx import AttributeProto, TensorProto

from onnxlens.core.operators.families.version_helpers import (
    count_up,
    fixed_size,
    int64s,
    like,
    placed,
    size_along,
)
from onnxlens.core.operators.opset_rewriter import (
    BlockedError,
    OpsetRewriter,
    attributes_became_inputs,
    count_axes_from_front,
    downgrade,
    upgrade,
)

_LAST = 2**63 - 1


@upgrade("Split", at=2)
def split_sizes_as_attribute(node: OpsetRewriter) -> None:
    if node.has(1):
        node.set("split", node.fixed(1).astype(np.int64).tolist())
        node.keep_inputs(0)


@upgrade("Pad", at=2)
def rename_paddings(node: OpsetRewriter) -> None:
    node.set("pads", node.pop("paddings"), AttributeProto.INTS)


@upgrade("Concat", at=4)
def state_axis(node: OpsetRewriter) -> None:
    node.set("axis", node.attribute("axis", 1))


@downgrade("Reshape", at=14)
def drop_allowzero(node: OpsetRewriter) -> None:
    target = node.constant(1)
    if node.attribute("allowzero") and target is None:
        node.note("Some Reshapes lost allowzero, which matters only where a computed target holds a 0.")
    if target is None or target.all():
        node.drop("allowzero")
    elif node.attribute("allowzero"):
        node.become("Identity", np.zeros(target, node.input_dtype()))


@upgrade("Pad", at=11)
def pad_up(node: OpsetRewriter) -> None:
    node.feed(1, np.array(node.pop("pads"), np.int64), "pads")
    if value := node.pop("value"):
        node.feed(2, np.array(value, node.input_dtype()), "value")


@downgrade("Pad", at=11)
def pad_down(node: OpsetRewriter) -> None:
    node.set("pads", node.fixed(1).tolist())
    if node.input(2):
        node.set("value", float(node.fixed(2).item()))
    node.keep_inputs(0)


@downgrade("Pad", at=18)
def pad_all_axes(node: OpsetRewriter) -> None:
    if node.input(3):
        node.feed(1, placed(node, 1, node.fixed(3).tolist(), np.zeros(2 * node.rank(), np.int64), 2), "pads")
    node.keep_inputs(0, 1, 2)


@downgrade("Pad", at=19)
def gather_wrapped(node: OpsetRewriter) -> None:
    if node.attribute("mode") != "wrap":
        return
    pads, x = node.fixed(1).reshape(2, -1), node.input(0)
    if (pads < 0).any():
        raise BlockedError("it both crops and wraps around")
    axes = node.fixed(3).tolist() if node.has(3) else range(pads.shape[1])
    for axis, (front, back) in zip(axes, pads.T, strict=True):
        if front or back:
            size = size_along(node, axis)
            if isinstance(size, str):
                end = node.before("Add", size, np.array(back))
                places = node.before("Mod", node.before("Range", np.array(-front), end, np.array(1, np.int64)), size)
                x = node.before("Gather", x, places, axis=axis)
            else:
                x = node.before("Gather", x, np.arange(-front, size + back) % max(size, 1), axis=axis)
    node.become("Identity", x)


@upgrade("Crop", at=10)
def crop_by_slice(node: OpsetRewriter) -> None:
    left, top, right, bottom = node.integers("border")
    size = node.attribute("scale")
    ends = (top + size[0], left + size[1]) if size else (-bottom or _LAST, -right or _LAST)
    node.become("Slice", node.input(0), int64s(top, left), int64s(*ends), int64s(2, 3))


@downgrade("Trilu", at=14)
def choose_triangle(node: OpsetRewriter) -> None:
    rows, columns = (count_up(node, size_along(node, axis)) for axis in (-2, -1))
    diagonal = node.before("Unsqueeze", rows, int64s(1))
    diagonal = node.before("Add", diagonal, node.input(1)) if node.has(1) else diagonal
    is_cut = node.before("Less" if node.attribute("upper") else "Greater", columns, diagonal)
    if node.element() == TensorProto.BOOL:  # for which runtimes have no Where
        node.become("And", node.before("Not", is_cut), node.input(0))
    else:
        node.become("Where", is_cut, like(node, "" if node.element() == TensorProto.STRING else 0), node.input(0))


@downgrade("DepthToSpace", at=11)
@downgrade("SpaceToDepth", at=28)
def reorder_channels(node: OpsetRewriter) -> None:
    """The two modes differ only in the order of the channels."""
    if node.pop("mode") == "CRD":
        cells, channels = node.attribute("blocksize") ** 2, fixed_size(node, 1)
        if node.op_type == "DepthToSpace":
            order = np.arange(channels, dtype=np.int64).reshape(-1, cells).T.reshape(-1)
            node.feed(0, node.before("Gather", node.input(0), order, axis=1))
        else:
            node.after("Gather", np.arange(channels * cells, dtype=np.int64).reshape(cells, -1).T.reshape(-1), axis=1)


@upgrade("Tile", at=6)
def repeat_each_axis(node: OpsetRewriter) -> None:
    repeats = np.ones(node.rank(), np.int64)
    repeats[int(node.fixed(2).item())] = node.fixed(1).item()
    node.become("Tile", node.input(0), repeats)


@downgrade("Expand", at=13)
def shape_as_list(node: OpsetRewriter) -> None:
    """Runtimes take a scalar for it only from here on."""
    if node.known_shape(1) == ():
        node.feed(1, node.before("Reshape", node.input(1), int64s(1)))


@downgrade("Unsqueeze", at=13)
def no_new_axes(node: OpsetRewriter) -> None:
    if node.known_shape(1) == (0,):
        node.become("Identity", node.input(0))


attributes_became_inputs(5, "Reshape", "shape", required=True)
attributes_became_inputs(13, "Squeeze", "axes")
attributes_became_inputs(13, "Unsqueeze", "axes", required=True)
attributes_became_inputs(13, "Split", "split")
downgrade("Concat Flatten Split Squeeze Unsqueeze", at=11)(count_axes_from_front)


@downgrade("Shape", at=15)
def slice_shape(node: OpsetRewriter) -> None:
    start, end = node.pop("start"), node.pop("end", _LAST)
    if (start, end) != (0, _LAST):
        node.after("Slice", int64s(start), int64s(end))


@upgrade("Split", at=18)
def count_parts(node: OpsetRewriter) -> None:
    if not node.input(1):
        node.set("num_outputs", len(node.outputs))


@downgrade("Split", at=18)
def size_parts(node: OpsetRewriter) -> None:
    """The last part may be shorter from opset 18 on."""
    if parts := node.pop("num_outputs"):
        whole = shape[node.attribute("axis")] if (shape := node.known_shape()) else None
        if not isinstance(whole, int):
            node.note("Some Splits now need an axis of open size to divide evenly, and fail where it does not.")
        elif whole % parts:
            each = -(-whole // parts)
            node.feed(1, np.array([each] * (parts - 1) + [whole - each * (parts - 1)], np.int64), "split")
