"""One graph being stepped through: the model, a selection, or one call of a body."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

from onnxlens.core.debug.trace import Trace
from onnxlens.core.errors import RunError
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.operators.kernel import Call
from onnxlens.core.operators.run_context import RunContext
from onnxlens.core.operators.values import Value
from onnxlens.core.run.bodies import Nested, PlannedBody
from onnxlens.core.run.operation import Operation
from onnxlens.core.run.plan import Plan, running


class Steps:
    """The nodes of a plan that a person steps over. It never changes, so any thread may read it."""

    def __init__(self, plan: Plan, chosen: Collection[GraphNode] | None = None) -> None:
        self.operations = [each for each in plan.operations if each.node and (chosen is None or each.node in chosen)]
        self.nodes = [each.node for each in self.operations if each.node]
        self.places = {node: place for place, node in enumerate(self.nodes)}
        self.made_at: dict[str, int] = {}  # the position from which a value counts as computed
        computed = {name for each in plan.operations if each.node or not each.pure for name in each.outputs if name}
        for position, operation in enumerate(self.operations):
            for name in operation.inputs:  # a selection's boundary is computed upstream when it is asked for
                if name in computed:
                    self.made_at.setdefault(name, position)
            for name in filter(None, operation.outputs):
                self.made_at.setdefault(name, position + 1)

    def __len__(self) -> int:
        return len(self.nodes)

    def same_place(self, before: "Steps", position: int) -> int:
        """After an edit: after the last node that had run, but never past one that had not."""
        if position and position == len(before) and self.nodes[-1:] == before.nodes[-1:]:
            return len(self)
        place = 0
        for count, node in enumerate(self.nodes, 1):
            if (old := before.places.get(node)) is not None:
                if old >= position:
                    break
                place = count
        return place


@dataclass(slots=True, eq=False)
class Frame:
    scope: Scope
    trace: Trace
    steps: Steps
    path: tuple[int, ...] = ()  # of its RunContext
    visit: "Visit | None" = None  # of a body: the run of the node that called it
    position: int = 0

    @property
    def pending(self) -> Operation | None:
        operations = self.steps.operations
        return operations[self.position] if self.position < len(operations) else None

    def context(self, base: RunContext) -> RunContext:
        return replace(base, path=self.path) if self.path else base

    def has(self, name: str, position: int) -> bool:
        return name in self.trace.given or self.steps.made_at.get(name, position + 1) <= position

    def names(self) -> Iterator[str]:
        yield from self.trace.given
        yield from (name for name, made_at in self.steps.made_at.items() if made_at <= self.position)


def can_enter(operation: Operation | None) -> bool:
    return operation is not None and isinstance(operation.compute, Nested) and bool(operation.compute.bodies)


class Visit:
    """A node with bodies, part of the way through its calls. It cannot go back: another visit replays them."""

    def __init__(self, caller: Frame, base: RunContext) -> None:
        operation = caller.pending
        assert operation and operation.node and isinstance(operation.compute, Nested)
        self.operation, self.node, self.nested = operation, operation.node, operation.compute
        self.number = -1  # of the current call
        self.call: Call[PlannedBody] | None = None
        self.seconds = 0.0
        self._caller = caller
        self._arguments = caller.trace.values(operation.inputs, caller.context(base))
        self._steps: dict[Plan, Steps] = {}
        try:
            operation.check(self._arguments)
            self._calls, self._outer = self.nested.begin(self._arguments)
        except Exception as error:
            raise operation.failure(error, self._arguments) from error

    def answer(self, outputs: Any, base: RunContext) -> bool:
        """Hand over the current call's outputs. False if there is no other: the node's results are then recorded."""
        try:
            with running(self._caller.context(base)):
                try:
                    self.call = self._calls.send(outputs)
                except StopIteration as finished:
                    self._caller.trace.record(self.operation, self.operation.results(finished.value), self.seconds)
                    return False
        except Exception as error:
            raise self.operation.failure(error, self._arguments) from error
        self.number += 1
        return True

    def skip_to(self, number: int, base: RunContext) -> bool:
        """Run whole calls until this one is the current. False if there are fewer."""
        outputs = None
        while self.answer(outputs, base):
            if self.number == number:
                return True
            call, context, values = self._entered(base)
            context.progress.check()
            start = perf_counter()
            try:
                with running(context):
                    outputs = call.body.plan.execute(values)
            except RunError as error:
                raise self.nested.placed(error, call) from error
            self.seconds += perf_counter() - start
        return False

    def frame(self, base: RunContext) -> Frame:
        """At the start of the current call."""
        call, context, values = self._entered(base)
        plan = call.body.plan
        if plan not in self._steps:
            self._steps[plan] = Steps(plan)
        scopes = self.node.subgraphs or (self.node.function or self.node.scope,)
        scope = next((each for each in scopes if each.label == call.body.label), scopes[0])
        return Frame(scope, Trace(plan, values, self._caller.trace.store), self._steps[plan], context.path, self)

    def _entered(self, base: RunContext) -> tuple[Call[PlannedBody], RunContext, dict[str, Value]]:
        assert self.call is not None
        with running(self._caller.context(base)):
            return self.call, *self.nested.enter(self.call, self._outer)
