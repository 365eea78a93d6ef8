"""How these operators move between opsets."""

import numpy as np
from onnx import TensorProto

from onnxlens.core.operators.families.version_helpers import (
    count_up,
    fixed_size,
    int64s,
    size_along,
)
from onnxlens.core.operators.opset_rewriter import (
    OpsetRewriter,
    attributes_became_inputs,
    count_axes_from_front,
    downgrade,
    upgrade,
    widen_types,
)

downgrade("Compress Gather ScatterElements TopK", at=11)(count_axes_from_front)


@downgrade("Slice", at=11)
def count_slice_axes_from_front(node: OpsetRewriter) -> None:
    if (axes := node.constant(3)) is not None and (axes < 0).any():
        node.feed(3, axes % node.rank(), "axes")


@downgrade("Gather", at=11)
def count_indices_from_front(node: OpsetRewriter) -> None:
    if (indices := node.constant(1)) is not None and (indices < 0).any():
        size = size_along(node, node.attribute("axis"))
        if isinstance(size, str):
            shifts = node.before("Mul", size, np.asarray(indices < 0, np.int64))
            node.feed(1, node.before("Add", shifts, indices.astype(np.int64)))
        else:
            node.feed(1, np.asarray(indices % int(size)), "indices")


@downgrade("GatherElements", at=11)
def gather_from_flat(node: OpsetRewriter) -> None:
    """Each index becomes a place in the flattened data. Old opsets compare only floats, which keep the sign."""
    rank, flat = node.rank(), ""
    for axis in range(rank):
        size = size_along(node, axis)
        if axis == node.attribute("axis") % rank:
            indices, reals = (
                node.before("Cast", node.input(1), to=to) for to in (TensorProto.INT64, TensorProto.FLOAT)
            )
            is_negative = node.before(
                "Cast", node.before("Less", reals, np.zeros((), np.float32)), to=TensorProto.INT64
            )
            places = node.before("Add", indices, node.before("Mul", is_negative, size))
        else:
            counted = count_up(node, size_along(node, axis, 1))
            places = node.before("Reshape", counted, int64s(-1, *[1] * (rank - axis - 1)))
        flat = node.before("Add", node.before("Mul", flat, size), places) if flat else places
    node.become("Gather", node.before("Reshape", node.input(0), int64s(-1)), flat)


@upgrade("Scatter", at=11)
@downgrade("ScatterElements", at=11)
def scatter(node: OpsetRewriter) -> None:
    node.rename("Scatter" if node.op_type == "ScatterElements" else "ScatterElements")


@downgrade("GatherND", at=12)
def index_the_batch(node: OpsetRewriter) -> None:
    """Each index begins with its own place in the batch."""
    if batch_dims := node.pop("batch_dims"):
        indices, rank = node.input(1), node.rank(1)
        leading = node.before("Slice", node.before("Shape", indices), int64s(0), int64s(-1))
        shape = node.before("Concat", leading, int64s(1), axis=0)
        places = []
        for axis in range(batch_dims):
            counted = node.before("Unsqueeze", count_up(node, size_along(node, axis)), axes=[*range(1, rank - axis)])
            places.append(node.before("Expand", counted, shape))
        node.feed(1, node.before("Concat", *places, indices, axis=-1))


@upgrade("DynamicSlice", at=10)
def dynamic_slice(node: OpsetRewriter) -> None:
    node.rename("Slice")


@downgrade("Slice", at=10)
def gather_steps(node: OpsetRewriter) -> None:
    """An axis with another step than 1 is gathered first, and then sliced whole."""
    if node.input(4) and (node.fixed(4) != 1).any():
        starts, ends, steps = (node.fixed(k).reshape(-1).tolist() for k in (1, 2, 4))
        for k, axis in enumerate(node.fixed(3).reshape(-1).tolist() if node.has(3) else range(len(steps))):
            if steps[k] != 1:
                size = fixed_size(node, axis)
                # Going backwards, ONNX clamps the start to the first element, where Python would take none.
                places = np.arange(size, dtype=np.int64)[max(starts[k], -size) : ends[k] : steps[k]]
                node.feed(0, node.before("Gather", node.input(0), places, axis=axis))
                starts[k], ends[k] = 0, len(places)
        node.feed(1, int64s(*starts), "starts")
        node.feed(2, int64s(*ends), "ends")
    node.keep_inputs(0, 1, 2, 3)


@downgrade("TopK", at=11)
def largest_only(node: OpsetRewriter) -> None:
    """Unsorted results may come in any order, so sorted ones will do."""
    node.drop("sorted")
    widen_types(node)
    if not node.attribute("largest") and node.input_dtype().kind == "f":
        node.drop("largest")
        node.feed(0, node.before("Neg", node.input(0)))
        node.after("Neg")


attributes_became_inputs(10, "Slice", "starts", "ends", "axes")
attributes_became_inputs(10, "TopK", "k")
