"""Facts and operator findings for graphs, their subgraphs, and the functions that they call."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from onnx import AttributeProto, FunctionProto

from onnxlens.core.check.findings import Finding, Fix, Ledger, arrange, sentence
from onnxlens.core.check.flow import Flow, Replaced
from onnxlens.core.edit.attributes import remove_attribute
from onnxlens.core.edit.operands import cast_input
from onnxlens.core.graph.elements import element_name
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.text import text
from onnxlens.core.operators.attributes import FIELDS
from onnxlens.core.operators.facts import BROKEN, NOTHING, Fact
from onnxlens.core.operators.node_inference import Outcome, Usage, check_signature, evaluate, has_error, shape_context
from onnxlens.core.operators.node_view import ConflictError
from onnxlens.core.operators.record import Trait, operator_named
from onnxlens.core.operators.schemas import STANDARD_DOMAINS, schemas
from onnxlens.core.operators.shape_context import Inferring, graph_rule
from onnxlens.core.operators.usage import Objection, check_attributes
from onnxlens.core.wording import count, quoted

_MOST_OUTCOMES = 50_000
# Nodes inside calls that one check goes through. Functions that each call the next twice have no other end.
_MOST_IN_CALLS, _MORE_FOR_A_NODE = 20_000, 20
_BESIDE_GRAPH = set(FIELDS.values()) - {"g"}  # a value in one of these makes a graph attribute malformed
Bindings = dict[str, bytes | None]  # a function's attributes, serialised; None where callers differ


class FunctionCall(NamedTuple):
    function: Scope
    inputs: tuple[Fact | None, ...]
    attributes: tuple[tuple[str, bytes | None], ...]


@dataclass
class Memory:
    """Answers that every inference over one model shares."""

    outcomes: dict[Usage, Outcome] = field(default_factory=dict)
    calls: dict[FunctionCall, tuple[Sequence[Fact], Finding | None]] = field(default_factory=dict)
    refused: set[Scope] = field(default_factory=set)  # functions that are recursive or nested too deep
    spent: int = 0  # nodes inside calls, in the present check
    unfinished: set[FunctionCall] = field(default_factory=set)


class Inference:
    """One shows the model itself. Each distinct call of a function gets another, of which only the result is kept."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.ledger = Ledger()
        self.replaced: Replaced = {}
        self.flows: dict[Scope, Flow] = {}
        self.bindings: dict[Scope, Bindings] = {}
        self.omitted: dict[Scope, set[str]] = {}  # a function's inputs that its caller leaves out
        self.calls: dict[Scope, dict[GraphNode, FunctionCall]] = {}
        self.recalled: set[Scope] = set()  # functions whose calls have changed
        self.on_visit: Callable[[GraphNode], None] | None = None  # hears of each node that is inferred anew, or gone
        self._callee: dict[GraphNode, Scope] = {}

    def flow(self, scope: Scope) -> Flow:
        if scope not in self.flows:
            self.flows[scope] = Flow(self, scope)
        return self.flows[scope]

    def findings(self) -> Iterator[Finding]:
        for finding in self.ledger:
            if (
                finding.node
                and finding.code in ("shape-conflict", "attribute-value")
                and not self.is_reachable(finding.node)
            ):
                yield replace(finding, severity="warning", message=f"{finding.message} Its branch is never taken.")
            else:
                yield finding

    def is_reachable(self, node: GraphNode) -> bool:
        return self.flows[node.scope].reachable and (node.scope.owner is None or self.is_reachable(node.scope.owner))

    def forget(self, node: GraphNode) -> None:
        self.ledger.put(node.scope, node, [])
        if self.on_visit:
            self.on_visit(node)
        if function := self._callee.pop(node, None):
            del self.calls[function][node]
            self.recalled.add(function)

    def infer(self, flow: Flow, node: GraphNode) -> Inferring:
        self.forget(node)
        omitted = self.omitted.get(node.scope.root, ()) if self.omitted else ()
        inputs = tuple([flow.read(name) if name and name not in omitted else None for name in node.inputs])
        attributes = self._attributes(node)
        opset = node.scope.opset(node.domain)
        schema = None if opset is None and not node.domain else schemas.find(node.op_type, node.domain, opset)
        entered: set[Scope] = set()
        if (function := node.function) and not (schema and schema.source == "onnx"):
            outcome = yield from self._call(node, function, inputs, attributes)
        elif schema is None:
            doubtful = (
                opset is None or node.domain in STANDARD_DOMAINS or any(each and each.doubtful for each in inputs)
            )
            objections = check_attributes(None, [AttributeProto.FromString(data) for data in attributes])
            outcome = Outcome([BROKEN if doubtful else NOTHING] * len(node.outputs), objections)
        else:
            use = Usage(schema, attributes, inputs, tuple(map(bool, node.outputs)))
            if Trait.RUNS_GRAPHS in operator_named(schema.domain, schema.name).traits:
                outcome = yield from self._control(flow, node, use, entered)
            else:
                outcome = self._operator(use, node)
        for scope in node.subgraphs:
            if scope not in entered:
                yield from self._enter(flow, scope, (), True)
        if outcome.objections:
            self.ledger.put(node.scope, node, [_finding(node, each) for each in outcome.objections])
        return outcome.outputs

    def _attributes(self, node: GraphNode) -> tuple[bytes, ...]:
        """Serialised, with references followed where they can be, and subgraphs left empty."""
        found = []
        for attribute in node.proto.attribute:
            if reference := attribute.ref_attr_name:
                bindings = self.bindings.get(node.scope.root)
                if bindings is not None and text(reference) not in bindings:
                    continue
                if bindings and (bound := bindings[text(reference)]):
                    name, attribute = text(attribute.name), AttributeProto.FromString(bound)
                    attribute.name = name
                else:  # its form is for the node's own rules to check
                    attribute = AttributeProto(
                        name=text(attribute.name), type=attribute.type, ref_attr_name=text(reference)
                    )
            elif node.subgraphs and attribute.HasField("g"):
                others = {each.name: value for each, value in attribute.ListFields() if each.name in _BESIDE_GRAPH}
                attribute = AttributeProto(name=text(attribute.name), type=attribute.type, **others)
                attribute.g.SetInParent()
            found.append(attribute.SerializeToString())
        return tuple(found)

    def _operator(self, use: Usage, node: GraphNode) -> Outcome:
        outcomes = self.memory.outcomes
        if (outcome := outcomes.get(use)) is None:
            if len(outcomes) >= _MOST_OUTCOMES:
                outcomes.clear()
            outcome = outcomes[use] = evaluate(use, node.scope.index.store)
        return outcome

    def _enter(self, flow: Flow, scope: Scope, given: Sequence[Fact], reachable: bool) -> Inferring:
        inner = self.flow(scope)
        inner.reachable = reachable
        inner.enter(given, {name: flow.read(name) for name in scope.owner.captures} if scope.owner else {})
        yield from inner.run()
        return inner.outputs()

    def _control(self, flow: Flow, node: GraphNode, use: Usage, entered: set[Scope]) -> Generator[None, None, Outcome]:
        def enter(scope: Scope, given: Sequence[Fact], reachable: bool) -> Inferring:
            entered.add(scope)
            return self._enter(flow, scope, given, reachable)

        attributes = [AttributeProto.FromString(data) for data in use.attributes]
        objections, _ = check_signature(use, attributes)
        rule = graph_rule.find(operator_named(use.schema.domain, use.schema.name), use.schema.since_version)
        labels = {name for name, spec in use.schema.attributes.items() if spec.kind == AttributeProto.GRAPH}
        bodies = {scope.label: scope for scope in node.subgraphs if scope.label in labels}
        if has_error(objections):
            return Outcome([BROKEN] * len(node.outputs), objections)
        if rule is None or len(bodies) != len(labels) or any(each.ref_attr_name for each in attributes):
            return Outcome([], objections)
        try:
            outputs = yield from rule(shape_context(use, attributes, node.scope.index.store), bodies, enter)
        except ConflictError as conflict:
            return Outcome([BROKEN] * len(node.outputs), [*objections, conflict.objection])
        return Outcome(outputs, objections)

    def _call(
        self, node: GraphNode, function: Scope, inputs: tuple[Fact | None, ...], attributes: tuple[bytes, ...]
    ) -> Generator[None, None, Outcome]:
        protos = [AttributeProto.FromString(data) for data in attributes]
        objections = check_attributes(None, protos) + _check_call(node, function, protos)
        if has_error(objections) or function in self.memory.refused:
            return Outcome([BROKEN] * len(node.outputs), objections)
        bindings: Bindings = {
            text(each.name): None if each.ref_attr_name else each.SerializeToString()
            for each in [*_signature(function).attribute_proto, *protos]
        }
        call = FunctionCall(
            function, inputs + (None,) * (len(function.inputs) - len(inputs)), tuple(sorted(bindings.items()))
        )
        memory, most = self.memory, _MOST_IN_CALLS + _MORE_FOR_A_NODE * len(function.index.nodes)
        if call not in memory.calls and memory.spent <= most:
            memory.spent += len(function.nodes) + 1
            inner = Inference(memory)
            yield from inner.run_function(call)
            errors = arrange(each for each in inner.findings() if each.severity == "error")
            memory.calls[call] = inner.flows[function].outputs(), next(iter(errors), None)
            memory.unfinished.update([call] * (memory.spent > most))
        outputs, error = memory.calls.get(call, ((), None))
        if (call in memory.unfinished or call not in memory.calls) and not node.scope.root.is_function:
            words = "the model has too many different calls to check this one in full, so some types are not known."
            objections.append(Objection("function-unchecked", words, severity="warning"))
        self.calls.setdefault(function, {})[node] = call
        self._callee[node] = function
        self.recalled.add(function)
        if error:
            message = sentence(f"{node.describe()} fails inside its function. {error.message}")
            self.ledger.put(
                node.scope, node, [Finding("error", "function-call", message, node, cause=(error.node, error.code))]
            )
            return Outcome(outputs)
        return Outcome(outputs, objections)

    def run_function(self, call: FunctionCall) -> Generator[None, None, None]:
        function, flow = call.function, self.flow(call.function)
        omitted = {name for name, fact in zip(function.inputs, call.inputs, strict=False) if fact is None}
        if (dict(call.attributes), omitted) != (self.bindings.get(function), self.omitted.get(function)):
            self.bindings[function], self.omitted[function] = dict(call.attributes), omitted
            for scope in function.walk():
                self.flow(scope).touch_all()
        flow.enter([fact or NOTHING for fact in call.inputs], {})
        yield from flow.run()


def _signature(function: Scope) -> FunctionProto:
    assert isinstance(function.proto, FunctionProto)
    return function.proto


def attribute_names(function: Scope) -> list[str]:
    proto = _signature(function)
    return [text(name) for name in [*proto.attribute, *(each.name for each in proto.attribute_proto)]]


def _check_call(node: GraphNode, function: Scope, attributes: list[AttributeProto]) -> list[Objection]:
    objections = [
        Objection(f"{side}-count", f"it has {count(have, side)}, and its function has {most}.")
        for side, have, most in (
            ("input", len(node.inputs), len(function.inputs)),
            ("output", len(node.outputs), len(function.outputs)),
        )
        if have > most
    ]
    for name in (text(attribute.name) for attribute in attributes):
        if name not in attribute_names(function):
            objections.append(
                Objection("attribute-unknown", f"its function has no attribute {quoted(name)}.", name, "warning")
            )
    return objections


def _finding(node: GraphNode, objection: Objection) -> Finding:
    name, fix = objection.attribute, None
    if name and objection.code == "attribute-unknown":
        fix = Fix(f"Remove {quoted(name)}", lambda history: remove_attribute(history, node, name))
    elif objection.cast and node.op_type != "Cast":
        position, element = objection.cast
        fix = Fix(f"Cast it to {element_name(element)}", lambda history: cast_input(history, node, position, element))
    message = sentence(f"{node.describe()}: {objection.text}")
    return Finding(objection.severity, objection.code, message, node, attribute=name, fix=fix)
