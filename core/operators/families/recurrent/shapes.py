"""The shapes of recurrent layers."""

from typing import NamedTuple

from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.node_view import NodeView
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, shape_rule

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_DEFAULT_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}


class Layer(NamedTuple):
    kind: str
    backwards: list[bool]  # for each direction
    activations: list[list[str]]  # for each direction
    size: int | None
    limit: float | None
    batch_first: bool


def read_layer(node: NodeView) -> Layer:
    kind = node.op_type.removeprefix("DynamicQuantize")
    ways = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
    backwards, each = ways[node.choice("direction", ways)], len(_DEFAULT_ACTIVATIONS[kind])
    names = node.strings("activations", None) or _DEFAULT_ACTIVATIONS[kind] * len(backwards)
    if len(names) < each * len(backwards):
        raise node.refuse("activations", f"activations has {len(names)} of the {each * len(backwards)} that it needs.")
    limit = node.number("clip", None)
    if limit is not None and limit < 0:
        raise node.refuse("clip", f"clip is {limit:g}, and cannot be negative.")
    activations = [names[way * each : (way + 1) * each] for way in range(len(backwards))]
    size = node.integer("hidden_size", None, minimum=1)
    return Layer(kind, backwards, activations, size, limit, node.flag("layout", False))


@shape_rule("RNN GRU LSTM")
@shape_rule("DynamicQuantizeLSTM", domain=MICROSOFT)
def recurrent(node: ShapeContext) -> list[Fact]:
    layer, order = read_layer(node), -1 if node.op_type == "DynamicQuantizeLSTM" else 1  # its matrices are transposed
    shape, weights, recurrence = (node.shape(position, rank=3) for position in range(3))
    steps, batch = shape[1::-1] if layer.batch_first else shape[:2]
    directions, hidden = len(layer.backwards), layer.size or recurrence[1:][::order][1]
    rows = dims.multiply(hidden, _GATES[layer.kind])
    for name, have, need in (("direction", weights[0], directions), ("hidden_size", weights[1:][::order][0], rows)):
        if node.has(name) and isinstance(have, int) and isinstance(need, int) and have != need:
            given = node.attribute(name)
            raise node.refuse(name, f"{name} is {given}, for which {node.label(1)} needs {need} where it has {have}.")
    node.expect(1, directions, *(rows, shape[2])[::order])
    node.expect(2, directions, *(rows, hidden)[::order])
    node.expect(3, directions, dims.multiply(rows, 2))
    (batch,) = node.expect(4, batch)
    node.expect_within(4, 0, steps)
    state: tuple[Dim, ...] = (batch, directions, hidden) if layer.batch_first else (directions, batch, hidden)
    state = node.expect(6, *node.expect(5, *state))
    node.expect(7, directions, dims.multiply(hidden, 3))
    for position in range(8, len(node.inputs)):  # scales and zero points, for each direction or for each column
        if (given := node.known_shape(position)) is not None:
            node.expect(position, *(directions, rows)[: max(1, len(given))])
    sequence = (batch, steps, directions, hidden) if layer.batch_first else (steps, directions, batch, hidden)
    return [tensor(sequence), tensor(state), tensor(state)]
