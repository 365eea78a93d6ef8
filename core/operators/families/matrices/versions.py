"""How these operators move between opsets."""

import numpy as np

from onnxlens.core.operators.families.version_helpers import (
    like,
)
from onnxlens.core.operators.opset_rewriter import (
    BlockedError,
    OpsetRewriter,
    downgrade,
    drop_hints,
    upgrade,
)

upgrade("Gemm", at=7)(drop_hints)


@downgrade("Gemm", at=11)
def give_bias(node: OpsetRewriter) -> None:
    if not node.input(2):
        node.feed(2, np.zeros(1, node.input_dtype()), "C")


@downgrade("Gemm", at=29)
def matrices_only(node: OpsetRewriter) -> None:
    if node.known_shape() is None:
        node.note("Some Gemms have an input of unknown rank, which now has to be a matrix.")
    elif (rank := node.rank()) != 2:
        a, b, c = (node.input(k) for k in range(3))
        alpha, beta = node.attribute("alpha"), node.attribute("beta")
        if node.input_dtype().kind in "iu" and not (alpha.is_integer() and beta.is_integer()):
            raise BlockedError("it scales integers by a fraction, and its input is no matrix")
        if node.attribute("transA") and rank > 1:
            a = node.before("Transpose", a, perm=[*range(rank - 2), rank - 1, rank - 2])
        b = node.before("Transpose", b) if node.attribute("transB") else b
        if c and beta:
            node.after("Add", c if beta == 1 else node.before("Mul", c, like(node, beta)))
        if alpha != 1:
            node.after("Mul", like(node, alpha))
        node.become("MatMul", a, b)
