"""Pairs the nodes of two graphs.

Seeds come from names, or from hashes of all that is upstream and downstream of a node. Matches then spread along the
edges, first to nodes that are alike and at last to those that only sit in the same place.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping

from onnxlens.core.analysis.diff.contents import NodeLabels, sample
from onnxlens.core.graph.constants import find_stored
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.traversal import predecessors, successors, topological_order
from onnxlens.core.progress import Progress

Key = Callable[[GraphNode], Hashable]
_REACH = 8  # So many unmatched nodes are passed over, to find where two graphs agree again.


def _operator(node: GraphNode) -> Hashable:
    return node.domain, node.op_type


class Matcher:
    def __init__(
        self, old: Scope, new: Scope, inputs: dict[str, str], outputs: dict[str, str], progress: Progress
    ) -> None:
        """`inputs` and `outputs` give the new name for each old one that has a counterpart."""
        self.forward: dict[GraphNode, GraphNode] = {}
        self.backward: dict[GraphNode, GraphNode] = {}
        self._old, self._new, self._inputs, self._outputs, self._progress = old, new, inputs, outputs, progress
        self._orders: dict[Scope, list[GraphNode]] = {}
        self._label: Key = NodeLabels().__getitem__

    def by_names(self) -> "Matcher":
        self._unique(lambda node: node.name or None)
        self._unique(lambda node: None if node.name else (_operator(node), node.outputs))
        return self if self._complete() else self.by_structure()

    def by_structure(self) -> "Matcher":
        above = self._upstream(self._old, self._inputs) | self._upstream(
            self._new, {n: n for n in self._inputs.values()}
        )
        below = self._downstream(self._old, self._outputs, {})
        below |= self._downstream(self._new, {name: name for name in self._outputs.values()}, {})
        self._unique(lambda node: (above[node], below[node]))
        self._unique(above.__getitem__)
        self._unique(self._with_weights)
        self._unique(below.__getitem__)
        for step in (self._alike, self._same_operator, self._past_unmatched):
            self._spread(step)
        self._in_order(above.__getitem__)
        self._spread(self._replaced_operator)
        return self

    def _complete(self) -> bool:
        return len(self.forward) in (len(self._old.nodes), len(self._new.nodes))

    def _is_free(self, node: GraphNode) -> bool:
        return node not in self.forward and node not in self.backward

    def _pair(self, old: GraphNode, new: GraphNode) -> None:
        self.forward[old], self.backward[new] = new, old

    def _groups(
        self, olds: Iterable[GraphNode], news: Iterable[GraphNode], key: Key
    ) -> Iterator[tuple[list[GraphNode], list[GraphNode]]]:
        groups: dict[Hashable, tuple[list[GraphNode], list[GraphNode]]] = {}
        for side, (nodes, paired) in enumerate(((olds, self.forward), (news, self.backward))):
            for node in nodes:
                if node not in paired and (found := key(node)) is not None:
                    groups.setdefault(found, ([], []))[side].append(node)
        return (group for group in groups.values() if all(group))

    def _unique(self, key: Key) -> None:
        self._progress.check()
        for olds, news in self._groups(self._old.nodes, self._new.nodes, key):
            if len(olds) == len(news) == 1:
                self._pair(olds[0], news[0])

    def _in_order(self, key: Key) -> None:
        for olds, news in self._groups(self._old.nodes, self._new.nodes, key):
            for pair in zip(olds, news, strict=False):
                self._pair(*pair)

    def _with_weights(self, node: GraphNode) -> Hashable:
        weights = [
            tensor
            for name in node.inputs or node.outputs
            if (tensor := find_stored(node.scope, name)) and tensor.size > 1
        ]
        return (self._label(node), *((each.shape, sample(each)) for each in weights)) if weights else None

    def _order(self, scope: Scope) -> list[GraphNode]:
        if scope not in self._orders:
            self._orders[scope] = [node for part in topological_order(scope) for node in part]
        return self._orders[scope]

    def _upstream(self, scope: Scope, inputs: dict[str, str]) -> dict[GraphNode, int]:
        hashes: dict[str, Hashable] = {name: tuple(scope.initializers.get(name).dims) for name in scope.initializers}  # type: ignore[union-attr]
        hashes |= inputs
        found = {}
        for node in self._order(scope):
            found[node] = own = hash((self._label(node), *map(hashes.get, node.inputs)))
            hashes.update((name, (own, position)) for position, name in enumerate(node.outputs) if name)
        return found

    def _downstream(self, scope: Scope, outputs: Mapping[str, Hashable], sums: dict[str, int]) -> dict[GraphNode, int]:
        """`sums` gets the hash of each value's uses, as a sum, which has no order."""
        sums.update((name, hash(counterpart)) for name, counterpart in outputs.items())
        found = {}
        for node in reversed(self._order(scope)):
            found[node] = own = hash((self._label(node), *(sums.get(name, 0) for name in node.outputs)))
            uses: list[tuple[str, Hashable]] = [(name, position) for position, name in enumerate(node.inputs) if name]
            for body in node.subgraphs:
                inner: dict[str, int] = {}
                self._downstream(body, {name: position for position, name in enumerate(body.outputs)}, inner)
                uses += [(name, (body.label, inner.get(name))) for name in body.outer_names()]
            for name, use in uses:
                sums[name] = sums.get(name, 0) + hash((own, use))
        return found

    def _spread(self, step: Callable[[str, str], Iterable[tuple[GraphNode, GraphNode]]]) -> None:
        """`step` proposes pairs of nodes around two values that correspond."""
        pending = deque([*self._inputs.items(), *self._outputs.items()])
        free = [node for scope in (self._old, self._new) for node in scope.nodes if self._is_free(node)]
        for near in dict.fromkeys(each for node in free for each in (*predecessors(node), *successors(node))):
            if (old := self.backward.get(near, near)) in self.forward:
                pending += _values_of(old, self.forward[old])
        seen = set()
        while pending and not self._complete():
            self._progress.check()
            if (values := pending.popleft()) in seen:
                continue
            seen.add(values)
            for old, new in step(*values):
                if self._is_free(old) and self._is_free(new):
                    self._pair(old, new)
                    pending += _values_of(old, new)

    def _around(self, old: str, new: str, key: Key) -> Iterator[tuple[GraphNode, GraphNode]]:
        made = self._old.producer(old), self._new.producer(new)
        if made[0] and made[1] and key(made[0]) == key(made[1]):
            yield made[0], made[1]

        def reading(node: GraphNode) -> Hashable:
            return key(node), _slot(node, old if node.scope is self._old else new)

        for olds, news in self._groups(self._old.consumers.get(old, ()), self._new.consumers.get(new, ()), reading):
            if len(olds) == len(news) == 1:
                yield olds[0], news[0]

    def _alike(self, old: str, new: str) -> Iterator[tuple[GraphNode, GraphNode]]:
        return self._around(old, new, self._label)

    def _same_operator(self, old: str, new: str) -> Iterator[tuple[GraphNode, GraphNode]]:
        yield from self._alike(old, new)
        yield from self._around(old, new, _operator)

    def _past_unmatched(self, old: str, new: str) -> Iterator[tuple[GraphNode, GraphNode]]:
        """The nearest pair upstream that is alike, with nodes that only one graph has in between."""
        yield from self._same_operator(old, new)
        olds, news = self._free_above(self._old, old), self._free_above(self._new, new)
        for key in (self._label, _operator):
            ranks = [(i + k, i, k) for i, a in enumerate(olds) for k, b in enumerate(news) if key(a) == key(b)]
            if ranks:
                yield olds[min(ranks)[1]], news[min(ranks)[2]]
                return

    def _free_above(self, scope: Scope, name: str) -> list[GraphNode]:
        """The unmatched nodes upstream. Constants are left out, since distant ones would be paired by chance."""
        found = [node for node in scope.producers.get(name, ()) if self._is_free(node) and node.inputs]
        for node in found:
            more = [each for each in predecessors(node) if each.inputs and self._is_free(each) and each not in found]
            found += more[: _REACH - len(found)]
        return found

    def _replaced_operator(self, old: str, new: str) -> Iterator[tuple[GraphNode, GraphNode]]:
        """A node whose operator was changed: it makes the same value, and one of its inputs is the same."""
        yield from self._same_operator(old, new)
        before, after = self._old.producer(old), self._new.producer(new)
        if before and after and any(map(self._is_same_value, before.inputs, after.inputs)):
            yield before, after

    def _is_same_value(self, old: str, new: str) -> bool:
        source = self._old.producer(old)
        return self._inputs.get(old) == new or (source in self.forward and new in self.forward[source].outputs)


def _slot(node: GraphNode, name: str) -> int:
    return node.inputs.index(name) if name in node.inputs else -1


def _values_of(old: GraphNode, new: GraphNode) -> list[tuple[str, str]]:
    pairs = [*zip(old.inputs, new.inputs, strict=False), *zip(old.outputs, new.outputs, strict=False)]
    return [pair for pair in pairs if all(pair)]
