"""Counts a private copy of a model whose inputs have been given sizes."""

from collections.abc import Hashable, Iterator, Mapping

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from onnxlens.core.analysis.cost.tally import UNKNOWN, Amount, Tally, largest, summed
from onnxlens.core.check.checker import Checker
from onnxlens.core.graph import packing
from onnxlens.core.graph.constants import find_weight, is_constant
from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.graph.index import GraphNode, ModelIndex, Scope
from onnxlens.core.graph.protos import bind_attributes, rename_in
from onnxlens.core.graph.submodel import submodel
from onnxlens.core.graph.text import text
from onnxlens.core.graph.traversal import called_functions, topological_order
from onnxlens.core.graph.types import ValueType, type_to_proto
from onnxlens.core.operators.cost_context import CostContext, multiply_accumulates, repeats_rule
from onnxlens.core.operators.facts import Fact
from onnxlens.core.operators.node_view import ConflictError, UndecidedError
from onnxlens.core.operators.record import operator_of, weight_size
from onnxlens.core.progress import Progress

_DEEPEST_CALL = 32


class Counting:
    def __init__(self, index: ModelIndex, seen: Mapping[str, ValueType], progress: Progress, depth: int = 0) -> None:
        """`seen` has the types that a run gave to values of the main graph."""
        self._index, self._seen, self._progress, self._depth = index, seen, progress, depth
        self._checker = Checker(index)
        while not self._checker.work(0.05):
            progress.check()
        self._calls: dict[Hashable, Amount] = {}
        self._claimed: set[Hashable] = set()
        self._own_sizes: dict[GraphNode, tuple[int, int]] = {}
        self._repeats: dict[Scope, int | None] = {}
        self.reasons: dict[GraphNode, str] = {}

    def _type(self, scope: Scope, name: str) -> ValueType:
        seen = self._seen.get(name) if scope.home(name) is self._index.main else None
        return seen or self._checker.known_type(scope, name)

    def tallies(self) -> dict[GraphNode, Tally]:
        """Of the main graph's nodes. Each includes its subgraphs and its function."""
        main = self._index.main
        memory = self._memory(main)
        return {node: Tally(*_sizes(self._weights(node)), self.macs(node), memory[node]) for node in main.nodes}

    def parts(self, node: GraphNode, whole: Tally) -> Iterator[tuple[GraphNode, Tally]]:
        """After `tallies`: a node's tally shared out among it and the nodes of its subgraphs."""
        pending: list[tuple[GraphNode, int | None]] = [(node, 1)]
        for each, times in pending:
            if not each.subgraphs or each.function:
                macs = Amount() if times == 0 else self.macs(each).times(times)
                yield each, whole if each is node else Tally(*self._own_sizes[each], macs, whole._memory)
                continue
            yield each, Tally(*self._own_sizes[each], Amount(), whole._memory)
            for body in each.subgraphs:
                trips = self._repeats[body]
                inner = 0 if 0 in (times, trips) else None if times is None or trips is None else times * trips
                pending += [(member, inner) for member in body.nodes]

    def unread(self) -> Tally:
        """After `tallies`: the initializers that no node has claimed."""
        names = [
            (scope, name)
            for scope in self._index.scopes.values()
            for name in (*scope.initializers, *scope.sparse_initializers)
        ]
        return Tally(*_sizes([tensor for key in names if (tensor := self._claim(*key))]), _nodes=0)

    def _claim(self, scope: Scope, name: str) -> tuple[int, int] | None:
        """Its weights and bytes. A parameter that several nodes read counts once, for the first."""
        home = scope.home(name)
        if home is None or (home, name) in self._claimed:
            return None
        self._claimed.add((home, name))
        tensor = find_weight(home, name)
        return None if tensor is None else (weight_size(home, name, tensor), tensor.byte_size)

    def _weights(self, node: GraphNode) -> list[tuple[int, int]]:
        found = [tensor for name in node.inputs if (tensor := self._claim(node.scope, name))]
        self._own_sizes[node] = _sizes(found)
        for body in filter(None, (*node.subgraphs, node.function)):
            if body not in self._claimed:
                self._claimed.add(body)
                found = found + [tensor for inner in body.nodes for tensor in self._weights(inner)]
        if node.function:
            self._own_sizes[node] = _sizes(found)
        return found

    def macs(self, node: GraphNode) -> Amount:
        self._progress.check()
        if node.function or node.subgraphs:
            found = self._call(node) if node.function else self._bodies(node)
            if not found.complete:
                self.reasons.setdefault(node, "its body cannot be counted in full")
            return found
        try:
            return Amount(multiply_accumulates(CostContext(node, self._fact)))
        except UndecidedError as reason:
            self.reasons[node] = str(reason)
            return UNKNOWN

    def _bodies(self, node: GraphNode) -> Amount:
        """An If counts as its dearer branch."""
        amounts = {body: summed(map(self.macs, body.nodes)) for body in node.subgraphs}
        bodies, dearest = largest(amounts.values()), max(amounts, key=lambda body: amounts[body].least)
        trips = self._trips(node)
        self._repeats |= {body: trips if body is dearest or not amounts[body].complete else 0 for body in amounts}
        if trips is None and bodies != Amount():
            self.reasons[node] = "how often it repeats is not known"
        return bodies.times(trips)

    def _trips(self, node: GraphNode) -> int | None:
        context = CostContext(node, self._fact)
        rule = repeats_rule.find(operator_of(node), context.version)
        try:
            return rule(context) if rule else None
        except (UndecidedError, ConflictError, IndexError):
            return None

    def _fact(self, scope: Scope, name: str) -> Fact:
        return Fact(self._type(scope, name), self._checker.fact(scope, name).items)

    def _call(self, node: GraphNode) -> Amount:
        """The checker knows only what all calls of a function have in common, so each kind of call is checked alone."""
        assert node.function is not None
        scope = node.scope
        facts = [self._checker.inferred(scope.home(name) or scope, name) if name else None for name in node.inputs]
        types = [self._type(scope, name) for name in node.inputs]
        key = (
            node.function,
            *types,
            *(fact and fact.items for fact in facts),
            *(each.SerializeToString() for each in node.proto.attribute),
        )
        if key in self._calls or self._depth > _DEEPEST_CALL:
            return self._calls.get(key, UNKNOWN)
        self._calls[key] = UNKNOWN
        model = _body_as_model(node)
        for formal, actual, kind, fact in zip(node.function.inputs, node.inputs, types, facts, strict=False):
            if fact and fact.items and kind.element in ELEMENTS and all(isinstance(n, int | float) for n in fact.items):
                array = np.array(fact.items, ELEMENTS[kind.element].dtype).reshape(kind.shape)  # type: ignore[arg-type]
                model.graph.initializer.append(numpy_helper.from_array(array, formal))
            elif actual:
                model.graph.input.append(helper.make_value_info(formal, type_to_proto(kind)))
        inner = Counting(ModelIndex(model, self._index.store), {}, self._progress, self._depth + 1)
        self._calls[key] = summed(map(inner.macs, inner._index.main.nodes))
        return self._calls[key]

    def _memory(self, scope: Scope) -> dict[GraphNode, Amount]:
        """In the order of the file, with each value freed after its last reader. Weights are not activations."""
        nodes = [node for part in topological_order(scope) for node in part]
        constants = {"", *scope.initializers, *scope.sparse_initializers}
        for node in nodes:
            if is_constant(node) or (node.inputs and constants.issuperset(node.reads)):
                constants.update(node.outputs)
        last = {name: node for node in nodes for name in (*node.outputs, *node.reads)}
        live = {name: self._bytes(scope, name) for name in scope.inputs if name not in constants}
        held, vague = sum(each.least for each in live.values()), sum(not each.complete for each in live.values())
        found = {}
        for node in nodes:
            for name in node.outputs:
                if name not in constants and name not in live:
                    live[name] = size = self._bytes(scope, name)
                    held, vague = held + size.least, vague + (not size.complete)
            found[node] = Amount(held, not vague)
            for name in (*node.outputs, *node.reads):
                if last[name] is node and name in live and name not in scope.outputs:
                    size = live.pop(name)
                    held, vague = held - size.least, vague - (not size.complete)
        return found

    def _bytes(self, scope: Scope, name: str) -> Amount:
        kind, elements = self._type(scope, name), 1
        if (
            kind.kind != "tensor"
            or kind.shape is None
            or kind.element not in ELEMENTS
            or kind.element == TensorProto.STRING
        ):
            return UNKNOWN
        for size in kind.shape:
            if not isinstance(size, int):
                return UNKNOWN
            elements *= size
        return Amount(packing.raw_size(ELEMENTS[kind.element], elements))


def _sizes(tensors: list[tuple[int, int]]) -> tuple[int, int]:
    return sum(weights for weights, _ in tensors), sum(size for _, size in tensors)


def _body_as_model(call: GraphNode) -> ModelProto:
    """With the caller's attributes put in, and the inputs that it omits left empty."""
    function = call.function
    assert function is not None
    model = submodel(function, function.nodes)
    if function in called_functions(function.nodes):  # a call of itself then counts as unknown
        model.functions.remove(function.proto)  # type: ignore[arg-type]
    given = {text(each.name): each for each in (*getattr(function.proto, "attribute_proto", ()), *call.proto.attribute)}
    rename_in(model.graph, {formal: "" for k, formal in enumerate(function.inputs) if not any(call.inputs[k : k + 1])})
    bind_attributes(model.graph, given)
    return model
