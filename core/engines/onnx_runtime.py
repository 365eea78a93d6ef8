"""ONNX Runtime as an engine, with its optimisations off so that each node runs as it is written."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from typing import Any

from onnx import ValueInfoProto, helper

from onnxlens.core.document.document import Document
from onnxlens.core.engines.engine import Engine, Start
from onnxlens.core.errors import RunError
from onnxlens.core.graph.constants import is_constant
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.submodel import submodel
from onnxlens.core.graph.types import ValueType, type_to_proto
from onnxlens.core.operators.run_context import current_run
from onnxlens.core.operators.values import Value, detached, type_of_value
from onnxlens.core.progress import Progress
from onnxlens.core.run.interpreter import require_inputs
from onnxlens.core.run.operation import Operation, node_error
from onnxlens.core.run.plan import Plan

_LARGEST_MODEL = 2**31 - 2**24  # bytes: protobuf's limit, less room for the graph


class RuntimeEngine(Engine):
    title = "ONNX Runtime"

    def prepare(self, document: Document, scope: Scope, given: Mapping[str, Value], wanted: Sequence[str]) -> Start:
        plan = document.interpreter().planner.plan(scope, given, wanted)
        require_inputs(plan, scope, given)
        model = _model_of(document, scope, plan, given)
        return lambda seed, progress: _run(model, plan, given, progress)

    def node_by_node(self, document: Document, plan: Plan) -> Plan:
        operations = [
            replace(each, compute=partial(_run_alone, document, each, each.node), schema=None, faults=())
            if each.node and not is_constant(each.node)
            else each
            for each in plan.operations
        ]
        return Plan(operations, plan.inputs, plan.outputs)


def _run_alone(document: Document, operation: Operation, node: GraphNode, *arguments: Value) -> tuple[Value, ...]:
    given = {name: value for name, value in zip(operation.inputs, arguments, strict=True) if name}
    plan = Plan([operation], list(given), [name for name in operation.outputs if name])
    try:
        with document.index.lock:
            model = _model_of(document, document.index.main, plan, given)
        results = _run(model, plan, given, _Quiet(current_run.get().progress))
    except RunError as error:
        raise node_error(node, f"cannot be compared. {error}") from error
    return tuple(results.get(name) for name in operation.outputs)


class _Quiet(Progress):
    """Stops with the whole, and leaves its count alone."""

    def __init__(self, whole: Progress) -> None:
        super().__init__()
        self._whole = whole

    def check(self) -> None:
        self._whole.check()


def _model_of(document: Document, scope: Scope, plan: Plan, given: Mapping[str, Value]) -> bytes:
    """A model of only the planned nodes, with their weights. Needs the index's lock."""
    index = document.index
    if sum(operation.weight_bytes for operation in plan.operations) > _LARGEST_MODEL:
        raise RunError("These nodes have over 2 GB of weights, too many to hand to ONNX Runtime. Run fewer at a time.")
    nodes = [operation.node for operation in plan.operations if operation.node is not None]
    model = submodel(scope, nodes, [each.outputs[0] for each in plan.operations if each.node is None])
    model.ir_version = max(4, model.ir_version)
    if not model.opset_import:  # the first IR versions imply it
        model.opset_import.extend(helper.make_opsetid(*each) for each in index.opsets.items())
    graph = model.graph
    graph.name = "selection"
    for node, operation in zip(graph.node, (each for each in plan.operations if each.node is not None), strict=True):
        node.output[:] = [f"{name} (replaced)" if name in given else name for name in operation.outputs]
    for name in plan.inputs:
        known, actual = document.checker.type_of(scope, name), type_of_value(given[name])
        open_type = known if known.inner else ValueType(actual.kind, actual.element, actual.shape, actual.inner)
        graph.input.append(helper.make_value_info(name, type_to_proto(open_type)))
    graph.output.extend(ValueInfoProto(name=name) for name in dict.fromkeys(plan.outputs) if name not in given)
    index.store.fill(model)
    return model.SerializeToString()


def _run(model: bytes, plan: Plan, given: Mapping[str, Value], progress: Progress) -> dict[str, Value]:
    try:
        import onnxruntime
    except ImportError:
        raise RunError("ONNX Runtime is not installed. Install it with: pip install 'onnxlens[onnxruntime]'") from None
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    feeds = {name: detached(given[name]) for name in plan.inputs}
    wanted = [name for name in dict.fromkeys(plan.outputs) if name not in given]
    stopper = onnxruntime.RunOptions()

    def work() -> Any:
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"]).run(wanted, feeds, stopper)

    results = []
    progress.report(0, 1)
    if wanted:
        with ThreadPoolExecutor(1) as pool:  # so that this thread can answer a request to stop, or Ctrl+C
            job = pool.submit(work)
            try:
                while not wait([job], 0.05).done:
                    progress.check()
            finally:
                stopper.terminate = True
        if error := job.exception():
            raise RunError(f"ONNX Runtime failed: {error}") from error
        results = job.result()
    progress.report(1, 1)
    values = {**feeds, **dict(zip(wanted, results, strict=True))}
    return {name: values[name] for name in plan.outputs}
