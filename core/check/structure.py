"""Runs the rules that need no types, on what has changed."""

from collections.abc import Iterator

from onnxlens.core.check.findings import Finding, Ledger, Work
from onnxlens.core.check.functions import check_functions
from onnxlens.core.check.model_rules import check_header, check_scope
from onnxlens.core.check.node_rules import check_node, check_node_name
from onnxlens.core.check.value_rules import check_value
from onnxlens.core.graph.change import Change
from onnxlens.core.graph.index import GraphNode, ModelIndex, Scope


class Structure:
    def __init__(self, index: ModelIndex) -> None:
        self._index = index
        self._ledger = Ledger()
        self._about_functions: list[Finding] = []
        self._known: set[Scope] = set()
        self._nodes: set[GraphNode] = set()
        self._values: dict[Scope, set[str]] = {}
        self._namesakes: set[tuple[Scope, str]] = set()  # node names to look at
        self._clashes: set[tuple[Scope, str]] = set()  # node names that were found repeated

    def findings(self) -> Iterator[Finding]:
        yield from check_header(self._index)
        yield from self._about_functions
        yield from self._ledger

    def check_calls(self, refused: set[Scope]) -> None:
        self._about_functions = list(check_functions(self._index, refused))

    def absorb(self, change: Change) -> None:
        for scope in self._index.scopes.values() if change.everything else change.rewired:
            if scope.alive and (change.everything or scope not in self._known):
                self._known.add(scope)
                self._nodes.update(scope.nodes)
                lists = (scope.inputs, scope.outputs, scope.value_info, scope.initializers, scope.sparse_initializers)
                self._values.setdefault(scope, set()).update(scope.producers, scope.consumers, *lists)
        for scope in change.rewired:
            self._values.setdefault(scope, set())
            if not scope.alive:
                self._known.discard(scope)
                self._ledger.drop(scope)
        names = set()
        for scope, name in change.values:
            names.add(name)
            self._values.setdefault(scope, set()).add(name)
            self._nodes.update(scope.producers.get(name, ()))
        for scope in change.described:
            self._values.setdefault(scope, set())
        for node in change.nodes:
            self._nodes.add(node)
            names.update(node.outputs)
            self._values.setdefault(node.scope, set()).update(node.reads, node.outputs)
            for inner in node.subgraphs:  # messages about a subgraph name its node
                self._values.setdefault(inner, set()).update(inner.outputs, [""])
        self._namesakes |= self._clashes
        for scope in self._index.scopes.values() if names else ():
            if scope.owner and (
                mentioned := _mentioned(scope, names)
            ):  # what is defined around it decides their meaning
                self._values.setdefault(scope, set()).update(mentioned)

    def run(self) -> Work:
        while self._nodes:
            node = self._nodes.pop()
            alive = node.alive
            self._ledger.put(node.scope, node, check_node(node) if alive else [])
            if alive and node.name and len(self._index.named(node.name)) > 1:
                self._namesakes.add((node.scope, node.name))
            yield
        self._nodes.clear()  # gives back its table, which each later pop would have to scan
        while self._namesakes:
            scope, name = key = self._namesakes.pop()
            found = check_node_name(scope, name)
            self._ledger.put(scope, ("node name", name), found)
            (self._clashes.add if found else self._clashes.discard)(key)
            yield
        for scope, names in list(self._values.items()):
            while names and scope.alive:
                name = names.pop()
                self._ledger.put(scope, name, check_value(scope, name))
                yield
            self._ledger.put(scope, scope, check_scope(scope) if scope.alive else [])
            del self._values[scope]


def _mentioned(scope: Scope, names: set[str]) -> set[str]:
    """It goes through whichever are fewer, so that many names and many subgraphs do not multiply."""
    tables = scope.consumers, scope.producers, scope.outputs
    if len(names) > len(scope.consumers) + len(scope.producers):
        return {name for table in tables for name in table if name in names}
    return {name for name in names if any(name in table for table in tables)}
