"""The shapes of the optimisers."""

from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.families.training import TRAINING
from onnxlens.core.operators.node_view import ConflictError
from onnxlens.core.operators.shape_context import ShapeContext, shape_rule


@shape_rule("Adagrad Adam Momentum", domain=TRAINING)
def optimiser(node: ShapeContext) -> list[Fact]:
    """After the rate and the step come all tensors, all gradients, and all of each kind of state."""
    node.asks_onnx = False  # it knows nothing of their broadcasting
    states = 2 if node.op_type == "Adam" else 1
    number, left_over = divmod(len(node.inputs) - 2, 2 + states)
    if left_over or not all(node.inputs) or len(node.outputs) != number * (1 + states):
        raise ConflictError(f"besides R and T, it needs {2 + states} inputs and {1 + states} outputs for each tensor.")
    node.single(0)
    node.single(1)

    def updated(item: int, *kinds: int) -> Fact:
        positions = [2 + item + kind * number for kind in (0, 1, *kinds)]
        is_known = all(node.known_shape(position) is not None for position in positions)
        return tensor(node.broadcast_inputs(positions) if is_known else None, None, node.element(2 + item))

    every = range(2, 2 + states)
    return [updated(item, *kinds) for kinds in (every, *zip(every)) for item in range(number)]
