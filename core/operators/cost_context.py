"""What a cost rule works with. It counts a node's multiply-accumulates: those of its matrix products, and no others."""

from collections.abc import Callable
from typing import NamedTuple

from onnxlens.core.graph.types import Shape, is_static, static_sizes
from onnxlens.core.operators.node_view import ConflictError, GraphNodeView, NodeView, UndecidedError
from onnxlens.core.operators.record import Part, Trait, operator_of


class CostContext(GraphNodeView):
    """A size that is not a number raises UndecidedError."""

    def given(self, position: int) -> list[int]:
        return _static(self.known_shape(position))

    def made(self, position: int = 0) -> list[int]:
        return _static(self.fact_of(self.node.scope, self.outputs[position]).type.shape)


def _static(shape: Shape | None) -> list[int]:
    if shape is None or not is_static(shape):
        raise UndecidedError("a size is not known")
    return static_sizes(shape)


class WeightAxes(NamedTuple):
    channels: int  # the axis of the layer's outputs
    summed: int  # the axis that its products are summed over


cost_rule = Part[Callable[[CostContext], int]]("cost")
# Of an operator that runs graphs: how often it runs its dearest one, or None if that is not known.
repeats_rule = Part[Callable[[CostContext], int | None]]("cost")
# Takes the position and the rank of an input, and gives None unless that input is the layer's weight.
weight_rule = Part[Callable[[NodeView, int, int], WeightAxes | None]]("cost")


def multiply_accumulates(node: CostContext) -> int:
    """Raises UndecidedError with the reason why they cannot be counted."""
    operator = operator_of(node.node)
    if rule := cost_rule.find(operator, node.version):
        try:
            return rule(node)
        except (ConflictError, IndexError, ValueError):
            raise UndecidedError("its inputs do not fit the operator") from None
    may_multiply = operator.category in ("layer", "attention") or Trait.MULTIPLIES in operator.traits
    is_unknown = (
        node.schema is None or node.schema.source == "custom" or (operator.category == "custom" and not operator.family)
    )
    if may_multiply or is_unknown:
        raise UndecidedError("there is no rule for this operator")
    return 0
