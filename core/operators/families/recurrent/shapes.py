"""The shapes of recurrent layers."""

from onnxlens.core.graph import dims
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.shape_context import ShapeContext, shape_rule


@shape_rule("RNN GRU LSTM", since=7)
def recurrent(node: ShapeContext) -> list[Fact]:
    shape, weights, recurrence = (node.shape(position, rank=3) for position in range(3))
    gates, hidden = {"RNN": 1, "GRU": 3, "LSTM": 4}[node.op_type], node.attribute("hidden_size", recurrence[2])
    directions = 2 if node.attribute("direction") == "bidirectional" else 1
    node.same(shape[2], weights[2], 0, 1)
    for name, given, have, need in (
        ("direction", node.attribute("direction"), weights[0], directions),
        ("hidden_size", hidden, weights[1], dims.multiply(hidden, gates)),
    ):
        if isinstance(have, int) and isinstance(need, int) and have != need:
            raise node.refuse(name, f"{name} is {given}, for which {node.label(1)} needs {need} where it has {have}.")
    if node.attribute("layout"):
        return [tensor([*shape[:2], directions, hidden])] + [tensor([shape[0], directions, hidden])] * 2
    return [tensor([shape[0], directions, shape[1], hidden])] + [tensor([directions, shape[1], hidden])] * 2
