"""Nodes that run graphs: If, Loop, Scan, SequenceMap and function calls.

Their kernels are generators that yield a Call and are sent its outputs. `Nested.__call__` answers each call by
executing the body's plan; a debugger can answer it one operation at a time instead.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from onnxlens.core.errors import RunError
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.kernel import Body, Call, Calls, identity
from onnxlens.core.operators.run_context import RunContext, current_run
from onnxlens.core.operators.values import Value
from onnxlens.core.run.plan import Plan


@dataclass(frozen=True, slots=True, eq=False)
class PlannedBody(Body):
    plan: Plan
    parameters: tuple[str, ...]
    label: str = ""  # of a subgraph: the attribute that holds it


class Nested:
    """The `compute` of an operation with bodies."""

    def __init__(
        self,
        node: GraphNode,
        start: Callable[..., Calls],
        captures: Sequence[str] = (),
        bodies: Sequence[PlannedBody] = (),
    ) -> None:
        self.bodies = bodies  # those in the model, and not one that ONNX defines an operator by
        self._node = node
        self._start = start
        self._captures = captures
        self._identity = identity(node.outputs)

    def begin(self, arguments: Sequence[Value]) -> tuple[Calls, dict[str, Value]]:
        """The calls to answer, and the outer values that their bodies read."""
        own = len(arguments) - len(self._captures)
        return self._start(*arguments[:own]), dict(zip(self._captures, arguments[own:], strict=True))

    def enter(self, call: Call[PlannedBody], outer: Mapping[str, Value]) -> tuple[RunContext, dict[str, Value]]:
        """The context that a call's body runs in, and the values that it starts with."""
        context = current_run.get()
        inner = replace(context, path=(*context.path, self._identity, call.iteration or 0))
        return inner, {**outer, **dict(zip(call.body.parameters, call.arguments, strict=True))}

    def __call__(self, *arguments: Value) -> Any:
        calls, outer = self.begin(arguments)
        outputs: Any = None
        while True:
            try:
                call = calls.send(outputs)
            except StopIteration as finished:
                return finished.value
            context, values = self.enter(call, outer)
            context.progress.check()  # a body may have no nodes
            token = current_run.set(context)
            try:
                outputs = call.body.plan.execute(values)
            except RunError as error:
                raise self.placed(error, call) from error
            finally:
                current_run.reset(token)

    def placed(self, error: RunError, call: Call[PlannedBody]) -> RunError:
        where = "inside" if call.iteration is None else f"in iteration {call.iteration} of"
        in_model = error.node is not None and error.node.scope.index is self._node.scope.index
        return RunError(f"{error} That was {where} {self._node.describe()}.", error.node if in_model else self._node)
