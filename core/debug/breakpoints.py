"""Where a run is to stop, and why it did."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from onnxlens.core.debug.conditions import Condition
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.wording import quoted

if TYPE_CHECKING:
    from onnxlens.core.debug.cursor import Cursor
    from onnxlens.core.operators.run_context import RunContext
    from onnxlens.core.run.operation import Operation

Item = TypeVar("Item")


class Stop(NamedTuple):
    kind: Literal["breakpoint", "condition", "nonfinite"]  # the first is before its node, and the others after
    node: GraphNode
    message: str


def switched(items: tuple[Item, ...], item: Item, enabled: bool) -> tuple[Item, ...]:
    return tuple(each for each in items if each != item) + (item,) * enabled


@dataclass(slots=True)
class Breakpoints:
    """Its fields are replaced and never changed in place, so that a run on another thread can read them."""

    nodes: frozenset[GraphNode] = frozenset()
    operators: tuple[str, ...] = ()
    conditions: tuple[tuple[Condition, GraphNode | None], ...] = ()  # on one node, or on every one
    nonfinite: bool = False

    def before(self, node: GraphNode) -> Stop | None:
        if node in self.nodes or node.op_type in self.operators:
            return Stop("breakpoint", node, f"Stopped at a breakpoint, before {node.describe()}.")
        return None

    def after(self, cursor: Cursor, context: RunContext, was_entered: bool) -> Stop | None:
        """About the node that has just run. If its body was watched, what that made is no news."""
        if not (self.conditions or self.nonfinite):
            return None
        from onnxlens.core.debug.nonfinite import brought_nonfinite, has_nonfinite, made_nonfinite

        frame = cursor.top
        operation, node = frame.steps.operations[frame.position - 1], frame.steps.nodes[frame.position - 1]
        conditions = [condition for condition, only in self.conditions if only in (None, node)]
        if not (conditions or self.nonfinite):
            return None
        outputs = cursor.values(frame, [name for name in operation.outputs if name], context)
        if self.nonfinite and has_nonfinite(outputs):  # only then are the inputs needed
            inputs = cursor.values(frame, operation.inputs, context)
            if brought := brought_nonfinite(node, inputs, outputs, cursor.frames[0].trace.given):
                return Stop("nonfinite", node, brought)
            if not was_entered and (what := made_nonfinite(node, inputs, outputs)):
                source = "inputs without any" if what.endswith("NaN") else "finite numbers"
                return Stop("nonfinite", node, f"{_subject(node)} made {what} from {source}.")
        met = next((each for each in conditions if each.holds(outputs, cursor.iteration)), None)
        return None if met is None else Stop("condition", node, f"{_subject(node)} met {quoted(met.text)}.")

    def reach_into(self, operation: Operation, target: GraphNode | None) -> bool:
        """Whether a run could stop in one of its bodies."""
        from onnxlens.core.run.bodies import Nested

        if not isinstance(operation.compute, Nested) or not operation.compute.bodies:
            return False
        watched = {only for _, only in self.conditions}
        return (
            self.nonfinite
            or None in watched
            or any(
                each.node in watched or each.node is target or self.before(each.node) or self.reach_into(each, target)
                for body in operation.compute.bodies
                for each in body.plan.operations
                if each.node
            )
        )


def _subject(node: GraphNode) -> str:
    subject = node.describe()
    return subject if node.name else subject[0].upper() + subject[1:]
