"""How these operators move between opsets."""

import numpy as np

from onnxlens.core.operators.opset_rewriter import (
    BlockedError,
    OpsetRewriter,
    attributes_became_inputs,
    count_axes_from_front,
    downgrade,
    upgrade,
)

downgrade("Compress Gather ScatterElements TopK", at=11)(count_axes_from_front)


@downgrade("Slice", at=11)
def count_slice_axes_from_front(node: OpsetRewriter) -> None:
    if (axes := node.constant(3)) is not None and (axes < 0).any():
        node.feed(3, axes % node.rank(), "axes")


@downgrade("Gather", at=11)
def count_indices_from_front(node: OpsetRewriter) -> None:
    if (indices := node.constant(1)) is not None and (indices < 0).any():
        if not isinstance(size := (node.known_shape() or [None] * node.rank())[node.attribute("axis")], int):
            raise BlockedError("it counts from the end of an axis whose size is open")
        node.feed(1, np.asarray(indices % size), "indices")


@upgrade("Scatter", at=11)
@downgrade("ScatterElements", at=11)
def scatter(node: OpsetRewriter) -> None:
    node.rename("Scatter" if node.op_type == "ScatterElements" else "ScatterElements")


@downgrade("Slice", at=10)
def drop_steps(node: OpsetRewriter) -> None:
    if node.input(4) and (node.fixed(4) != 1).any():
        raise BlockedError("it has steps other than 1")
    node.keep_inputs(0, 1, 2, 3)


attributes_became_inputs(10, "Slice", "starts", "ends", "axes")
attributes_became_inputs(10, "TopK", "k")
