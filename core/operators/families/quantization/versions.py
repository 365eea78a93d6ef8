"""How these operators move between opsets."""

from onnxlens.core.operators.opset_rewriter import BlockedError, OpsetRewriter, downgrade


@downgrade("QuantizeLinear DequantizeLinear", at=13)
def one_scale_only(node: OpsetRewriter) -> None:
    if node.known_shape(1) not in ((), (1,)):
        raise BlockedError("it has a scale for each channel")
    node.drop("axis")
