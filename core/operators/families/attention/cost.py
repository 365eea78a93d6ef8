"""The cost of attention."""

import math

from onnxlens.core.operators.cost_context import CostContext, cost_rule
from onnxlens.core.operators.record import MICROSOFT


@cost_rule("Attention")
def attention_cost(node: CostContext) -> int:
    """Scores and their use, for every query and key: what a mask leaves out is counted too."""
    query, key = node.given(0), node.given(1)
    keys = key[-2] + (node.given(4)[-2] if node.has(4) else 0)
    return keys * (math.prod(query) + math.prod(node.made()))


@cost_rule("Attention QAttention", domain=MICROSOFT)
def packed_attention_cost(node: CostContext) -> int:
    (batch, length, width), projected = node.given(0), node.given(1)[1]
    past, values = 8 if node.op_type == "QAttention" else 4, node.made()[-1]
    keys = length + (node.given(past)[-2] if node.has(past) else 0)
    return batch * length * (width * projected + keys * ((projected - values) // 2 + values))


@cost_rule("MultiHeadAttention GroupQueryAttention", domain=MICROSOFT)
def heads_cost(node: CostContext) -> int:
    past = 6 if node.op_type == "MultiHeadAttention" else 3
    keys = node.given(0)[1] if not node.has(1) else (key := node.given(1))[2 if len(key) == 4 else 1]
    queries = node.given(0) if node.has(1) else node.made()
    return (keys + (node.given(past)[2] if node.has(past) else 0)) * (math.prod(queries) + math.prod(node.made()))


cost_rule("RotaryEmbedding")(lambda node: 0)
cost_rule("RotaryEmbedding", domain=MICROSOFT)(lambda node: 0)
