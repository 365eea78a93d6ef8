"""ONNX Runtime as an engine."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from onnxlens.core.document.document import Document
from onnxlens.core.engines.engine import Engine, Start
from onnxlens.core.engines.handover import Handover
from onnxlens.core.engines.process import RuntimeFailedError
from onnxlens.core.engines.runtime import Runtime
from onnxlens.core.graph.constants import can_be_fed, is_constant
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.text import texts
from onnxlens.core.graph.traversal import fed_inputs
from onnxlens.core.operators.run_context import current_run
from onnxlens.core.operators.values import Value, detached
from onnxlens.core.progress import Progress
from onnxlens.core.run.interpreter import require_inputs
from onnxlens.core.run.operation import Operation, node_error
from onnxlens.core.run.ordering import needed_operations
from onnxlens.core.run.plan import Plan


class RuntimeEngine(Engine):
    def __init__(self, runtime: Runtime | None = None) -> None:
        """Without a runtime it is a second opinion: each needed node runs as it is written, whatever is declared."""
        self._runtime, self._takes_whole = runtime or Runtime(optimise=False), runtime is not None
        self.title = runtime._title() if runtime else "ONNX Runtime"
        self._kept: dict[Document, set[str]] = {}  # the values that are left after optimisation

    def hand_over(
        self, document: Document, scope: Scope, given: Mapping[str, Value], wanted: Sequence[str]
    ) -> tuple[Handover, dict[str, Value]]:
        """The model for a run, and what to feed it. Needs the index's lock."""
        if self._takes_whole and _is_whole(scope, given, wanted):
            return Handover.whole(document), dict(given)
        plan = document.interpreter().planner.plan(scope, given, wanted)
        require_inputs(plan, scope, given)
        feeds = {name: given[name] for name in plan.inputs}
        return Handover.part(document, scope, plan.operations, feeds, _computed(wanted, given)), feeds

    def prepare(self, document: Document, scope: Scope, given: Mapping[str, Value], wanted: Sequence[str]) -> Start:
        handover, feeds = self.hand_over(document, scope, given, wanted)

        def start(seed: int, progress: Progress) -> dict[str, Value]:
            progress.report(0, 1)
            computed = _computed(wanted, given)
            results = handover.run(self._runtime, feeds, computed, progress) if computed else {}
            progress.report(1, 1)
            return {name: results[name] if name in results else detached(given[name]) for name in wanted}

        return start

    def study(self, document: Document, progress: Progress) -> None:
        if self._runtime.level == "none" or document in self._kept:
            return
        with document.index.lock:
            handover, outputs = Handover.whole(document), set(document.index.main.outputs)
        with handover.asking(self._runtime, "load", progress, saves_graph=True) as answer:
            graph = answer.optimised_graph()
        self._kept[document] = outputs.union(*(texts(node.output) for node in (graph.node if graph else ())))

    def node_by_node(self, document: Document, plan: Plan) -> Plan:
        """A value that is left after optimisation is computed together with the nodes that were fused into it."""
        makers = {name: each for each in plan.operations for name in each.outputs if name not in plan.inputs}
        self.study(document, Progress())
        kept = self._kept.get(document)

        def there(operation: Operation, node: GraphNode) -> Operation:
            group, inputs = [operation], list(operation.inputs)
            if kept is not None and not kept.isdisjoint(operation.outputs):
                group, inputs = needed_operations(
                    [name for name in operation.outputs if name in makers],
                    lambda name: makers.get(name) if name in operation.outputs or name not in kept else None,
                )
            compute = partial(_run_group, self._runtime, document, node, group, inputs)
            return replace(operation, inputs=tuple(inputs), compute=compute, schema=None, faults=(), captures=0)

        operations = [
            there(each, each.node) if each.node and not is_constant(each.node) else each for each in plan.operations
        ]
        return Plan(operations, plan.inputs, plan.outputs)


def _is_whole(scope: Scope, given: Collection[str], wanted: Sequence[str]) -> bool:
    if scope is not scope.index.main or set(wanted) != set(scope.outputs):
        return False
    return all(can_be_fed(scope, name) for name in given) and all(name in given for name in fed_inputs(scope))


def _computed(wanted: Sequence[str], given: Collection[str]) -> list[str]:
    return [name for name in dict.fromkeys(wanted) if name not in given]


def _run_group(
    runtime: Runtime, document: Document, node: GraphNode, group: list[Operation], inputs: list[str], *arguments: Value
) -> tuple[Value, ...]:
    given = {name: value for name, value in zip(inputs, arguments, strict=True) if name}
    outputs = next(each.outputs for each in group if each.node is node)
    wanted = _computed([name for name in outputs if name], given)
    with document.index.lock:
        handover = Handover.part(document, document.index.main, group, given, wanted)
    try:
        results = handover.run(runtime, given, wanted, current_run.get().progress)
    except RuntimeFailedError as error:
        raise node_error(error.node or node, f"cannot be compared. {error}") from error
    return tuple(results.get(name) for name in outputs)
