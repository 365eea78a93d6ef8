"""How these operators move between opsets."""

import numpy as np
from onnx import AttributeProto

from onnxlens.core.operators.opset_rewriter import (
    OpsetRewriter,
    attributes_became_inputs,
    count_axes_from_front,
    downgrade,
    unrelated,
    upgrade,
)


@upgrade("Split", at=2)
def split_sizes_as_attribute(node: OpsetRewriter) -> None:
    if node.has(1):
        unrelated(node)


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
        pads = np.zeros((2, node.rank()), np.int64)
        pads[:, node.fixed(3)] = node.fixed(1).reshape(2, -1)
        node.feed(1, pads.reshape(-1), "pads")
    node.keep_inputs(0, 1, 2)


upgrade("Tile", at=6)(unrelated)
attributes_became_inputs(5, "Reshape", "shape", required=True)
attributes_became_inputs(13, "Squeeze", "axes")
attributes_became_inputs(13, "Unsqueeze", "axes", required=True)
attributes_became_inputs(13, "Split", "split")
downgrade("Concat Flatten Split Squeeze Unsqueeze", at=11)(count_axes_from_front)


@downgrade("Shape", at=15)
def slice_shape(node: OpsetRewriter) -> None:
    start, end = node.pop("start"), node.pop("end", 2**63 - 1)
    if (start, end) != (0, 2**63 - 1):
        node.after("Slice", np.array([start], np.int64), np.array([end], np.int64))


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
