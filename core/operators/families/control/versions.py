"""How these operators move between opsets."""

import numpy as np

from onnxlens.core.operators.opset_rewriter import (
    OpsetRewriter,
    downgrade,
    unrelated,
    upgrade,
)

upgrade("Scan", at=9)(unrelated)
downgrade("Scan", at=9)(unrelated)


@downgrade("OptionalGetElement OptionalHasElement", at=18)
def settle_plain_values(node: OpsetRewriter) -> None:
    """They take only optionals there."""
    if not node.has(0) or node.fact(0).type.kind in ("tensor", "sequence"):
        node.become("Identity", node.input(0) if node.op_type == "OptionalGetElement" else np.array(node.has(0)))
