"""What the opset rules of several families share."""

from onnxlens.core.operators.opset_rewriter import OpsetRewriter


def pad_axes_after(node: OpsetRewriter, axis: int) -> None:
    """Before opset 7 a second input lined up with the first from `axis`. Now it lines up at the end."""
    rank = node.rank(1)
    if (missing := node.rank() - axis - rank) > 0:
        node.feed(1, node.before("Unsqueeze", node.input(1), axes=list(range(rank, rank + missing))))
