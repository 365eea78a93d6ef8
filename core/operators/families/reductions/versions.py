"""How these operators move between opsets."""

from onnxlens.core.operators.families.reductions import REDUCTIONS
from onnxlens.core.operators.opset_rewriter import (
    OpsetRewriter,
    attributes_became_inputs,
    count_axes_from_front,
    downgrade,
)


@downgrade("ReduceSum", at=13)
@downgrade(REDUCTIONS, at=18)
def drop_noop_flag(node: OpsetRewriter) -> None:
    if node.input(1) and node.fixed(1).size:
        node.drop("noop_with_empty_axes")


downgrade(REDUCTIONS, "ReduceSum ArgMax ArgMin", at=11)(count_axes_from_front)
attributes_became_inputs(13, "ReduceSum", "axes")
attributes_became_inputs(18, REDUCTIONS, "axes")
