"""How these operators move between opsets."""

import numpy as np

from onnxlens.core.operators.opset_rewriter import OpsetRewriter, downgrade, drop_hints, upgrade

upgrade("Gemm", at=7)(drop_hints)


@downgrade("Gemm", at=11)
def give_bias(node: OpsetRewriter) -> None:
    if not node.input(2):
        node.feed(2, np.zeros(1, node.input_dtype()), "C")
