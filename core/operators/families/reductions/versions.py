"""How these operators move between opsets."""

import numpy as np
from onnx import TensorProto

from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.operators.families.reductions import REDUCTIONS
from onnxlens.core.operators.families.version_helpers import (
    int64s,
    size_along,
)
from onnxlens.core.operators.opset_rewriter import (
    OpsetRewriter,
    attributes_became_inputs,
    count_axes_from_front,
    downgrade,
    widen_types,
)


@downgrade("ReduceSum", at=13)
@downgrade(REDUCTIONS, at=18)
def drop_noop_flag(node: OpsetRewriter) -> None:
    if node.pop("noop_with_empty_axes") and not (node.input(1) and node.fixed(1).size):
        # Each element is reduced alone, and a sum of squares still squares it.
        x = node.input(0)
        x = node.before("Unsqueeze", x, axes=[0]) if node.goal < 13 else node.before("Unsqueeze", x, int64s(0))
        node.become(node.op_type, x, axes=[0], keepdims=0)


@downgrade("ArgMax ArgMin", at=12)
def search_backwards(node: OpsetRewriter) -> None:
    if node.pop("select_last_index"):
        axis = node.attribute("axis")
        last = node.before("Sub", size_along(node, axis), np.array(1, np.int64))
        node.feed(0, node.before("Slice", node.input(0), *map(int64s, (-1, -(2**63), axis, -1))))
        node.after("Add", last)
        node.after("Mul", np.array(-1, np.int64))


@downgrade("ReduceMax ReduceMin", at=12)
@downgrade("ReduceMax ReduceMin", at=20)
def reduce_in_wider_type(node: OpsetRewriter) -> None:
    """An empty axis gives the end of the type's range, which has to stay that of the narrow type."""
    narrow = node.element()
    widen_types(node)
    if node.element() != narrow and (dtype := ELEMENTS[narrow].dtype).kind in "biu":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        node.after("Clip", np.array(low, np.float32), np.array(high, np.float32))
        node.after("Cast", to=TensorProto.FLOAT)


downgrade(REDUCTIONS, "ReduceSum ArgMax ArgMin", at=11)(count_axes_from_front)
attributes_became_inputs(13, "ReduceSum", "axes")
attributes_became_inputs(18, REDUCTIONS, "axes")
