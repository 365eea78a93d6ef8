"""Facts pushed through one scope, only as far as they change."""

import heapq
from collections.abc import Mapping, Sequence
from typing import Protocol

from onnxlens.core.check import declared
from onnxlens.core.check.findings import Ledger, Work
from onnxlens.core.check.order import order_findings, runs_too_early
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.traversal import topological_order
from onnxlens.core.operators.facts import BROKEN, NOTHING, Fact, completed, constant_fact
from onnxlens.core.operators.shape_context import Inferring

# The inferred and the completed fact that each changed value had before its first change.
Replaced = dict[tuple[Scope, str], Fact | None]  # what was inferred before


class Host(Protocol):
    ledger: Ledger
    replaced: Replaced

    def infer(self, flow: "Flow", node: GraphNode) -> Inferring: ...


class Flow:
    def __init__(self, host: Host, scope: Scope) -> None:
        self.host = host
        self.scope = scope
        self.inferred: dict[str, Fact] = {}
        self.facts: dict[str, Fact] = {}  # the inferred ones, with an unknown type or rank taken from the declarations
        self.reachable = True  # False in a branch that a constant condition never takes
        self._given: dict[str, Fact] = {}
        self._outer: Mapping[str, Fact] = {}
        self._names: set[str] = set()
        self._dirty: set[GraphNode] = set()
        self._unplaced: set[GraphNode] = set()
        self._queue: list[tuple[float, int, GraphNode]] = []
        self._early: set[GraphNode] = set()  # nodes that read what a later one makes
        self._ranks: dict[GraphNode, int] = {}  # an order that runs, kept only while the file's does not
        self._tangled: set[GraphNode] = set()  # in or after a cycle
        self.touch_all()

    def fact(self, name: str) -> Fact:
        return self.facts.get(name) or self._outer.get(name) or BROKEN

    def read(self, name: str) -> Fact:
        """What a node of this scope gets. Nothing goes round a cycle, or it might never settle."""
        if self._tangled and self.scope.producer(name) in self._tangled:
            return BROKEN
        return self.fact(name)

    def touch_all(self) -> None:
        scope = self.scope
        self._dirty.update(scope.nodes)
        self._unplaced.update(scope.nodes)
        self._names.update(scope.inputs, scope.initializers, scope.sparse_initializers, self.facts)

    def touch(self, node: GraphNode) -> None:
        self._dirty.add(node)
        self._unplaced.add(node)

    def touch_name(self, name: str) -> None:
        self._names.add(name)
        self._unplaced.update(self.scope.consumers.get(name, ()))

    def enter(self, given: Sequence[Fact], outer: Mapping[str, Fact]) -> None:
        """Take the facts of a subgraph's or function's inputs, and of the outer values that it reads."""
        named = dict(zip(self.scope.inputs, given, strict=False))
        self._names.update(name for name in self.scope.inputs if named.get(name) != self._given.get(name))
        for name in outer.keys() | self._outer.keys():
            if outer.get(name) != self._outer.get(name):
                self._dirty.update(self.scope.consumers.get(name, ()))
        self._given, self._outer = named, outer

    def outputs(self) -> list[Fact]:
        return [self.fact(name) for name in self.scope.outputs]

    def run(self) -> Work:
        if self._unplaced:
            yield from self._place()
        while self._names:
            self._define(self._names.pop())
            yield
        self._queue = [self._entry(node) for node in self._dirty]
        heapq.heapify(self._queue)
        while self._queue:
            node = heapq.heappop(self._queue)[2]
            if node.alive:
                facts = yield from self.host.infer(self, node)
                for position, name in enumerate(node.outputs):
                    if name and self.scope.producer(name) is node:
                        self._set(name, facts[position] if position < len(facts) else NOTHING)
            self._dirty.discard(node)
            yield
        # A drained set keeps its table, and the next edit would pay for the size of the first check.
        self._names, self._dirty, self._unplaced = set(self._names), set(self._dirty), set(self._unplaced)

    def _entry(self, node: GraphNode) -> tuple[float, int, GraphNode]:
        return self._ranks.get(node, node.order), node.id, node

    def _place(self) -> Work:
        while len(self._unplaced) > 1:  # the last one stays until the order is settled, in case this work is dropped
            self._note_place(self._unplaced.pop())
            yield
        self._note_place(self._unplaced.pop())
        order, tangled = topological_order(self.scope) if self._early else ([], [])
        self._ranks = {node: rank for rank, node in enumerate(order + tangled)}
        for node in self._tangled.symmetric_difference(tangled):
            self._dirty.add(node)
            self._dirty.update(each for name in node.outputs for each in self.scope.consumers.get(name, ()))
        self._tangled = set(tangled)
        self.host.ledger.put(self.scope, "order", order_findings(self.scope, self._early, tangled))

    def _note_place(self, node: GraphNode) -> None:
        if node.alive and runs_too_early(node):
            self._early.add(node)
        else:
            self._early.discard(node)

    def _define(self, name: str) -> None:
        scope = self.scope
        if producer := scope.producer(name):
            self._dirty.add(producer)
            if self._tangled:
                self._dirty.update(scope.consumers.get(name, ()))
        elif name in self._given and name in scope.inputs:
            self._set(name, self._given[name])
        elif tensor := scope.initializer(name):
            self._set(name, declared.initializer_fact(scope, name, constant_fact(tensor)))
        elif name in scope.inputs:
            self._set(name, NOTHING)
        else:
            self.host.ledger.put(scope, ("value", name), [])
            if name in self.facts:
                self.host.replaced.setdefault((scope, name), self.inferred.pop(name))
                del self.facts[name]
                self._dirty.update(scope.consumers.get(name, ()))

    def _set(self, name: str, inferred: Fact) -> None:
        scope, fact = self.scope, inferred
        if declarations := declared.declarations(scope, name):
            for declaration in declarations if not inferred.doubtful else ():
                fact = Fact(completed(fact.type, declaration), fact.items)
            self.host.ledger.put(scope, ("value", name), declared.check(scope, name, inferred, declarations))
        else:
            self.host.ledger.put(scope, ("value", name), [])
        changed = fact != self.facts.get(name)
        if changed or inferred != self.inferred[name]:
            self.host.replaced.setdefault((scope, name), self.inferred.get(name))
            self.inferred[name], self.facts[name] = inferred, fact
        for reader in scope.consumers.get(name, ()) if changed else ():
            if reader not in self._dirty:
                self._dirty.add(reader)
                heapq.heappush(self._queue, self._entry(reader))
