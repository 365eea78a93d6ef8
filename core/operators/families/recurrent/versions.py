"""How these operators move between opsets."""

from onnxlens.core.operators.opset_rewriter import OpsetRewriter, downgrade, drop_hints, upgrade

upgrade("GRU LSTM RNN", at=7)(drop_hints)


@downgrade("GRU LSTM RNN", at=14)
def time_first(node: OpsetRewriter) -> None:
    if not node.pop("layout"):
        return
    for position in filter(node.has, (0, 5, 6)):  # the sequence and the first states
        node.feed(position, node.before("Transpose", node.input(position), perm=[1, 0, 2]))
    for position in filter(node.wants, range(3)):
        node.after("Transpose", position=position, perm=[1, 0, 2] if position else [2, 0, 1, 3])
