"""Which node of one layer does what a node of another does. It goes by the wiring, since exporters number freely."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from onnxlens.core.graph.index import GraphNode

Pairs = dict[GraphNode, GraphNode]
_REACH = 4  # edges from a node up to which its surroundings are compared


class Wiring:
    """The edges among some nodes, and for each node a digest of what lies within 0, 1, … edges of it."""

    def __init__(self, nodes: Sequence[GraphNode], modules: Mapping[GraphNode, Hashable] | None = None) -> None:
        """`modules` has the place of a node within its layer, where names tell it."""
        self.nodes, self.modules = nodes, modules or {}
        made = {name: (node, port) for node in nodes for port, name in enumerate(node.outputs) if name}
        self.above = {node: {k: made[name] for k, name in enumerate(node.reads) if name in made} for node in nodes}
        self.below: dict[GraphNode, dict[GraphNode, tuple[int, int]]] = {node: {} for node in nodes}
        for node, sources in self.above.items():
            for position, (source, port) in sources.items():
                self.below[source].setdefault(node, (port, position))
        self.digests = [{node: hash((node.domain, node.op_type)) for node in nodes}]
        for _ in range(_REACH):
            last = self.digests[-1]
            self.digests.append({node: self._digest(node, last) for node in nodes})

    def _digest(self, node: GraphNode, last: Mapping[GraphNode, int]) -> int:
        above = [(position, last[source], port) for position, (source, port) in self.above[node].items()]
        below = sorted([(last[reader], edge) for reader, edge in self.below[node].items()])
        return hash((last[node], *above, None, *below))


def pair_nodes(ours: Wiring, theirs: Wiring) -> Pairs:
    """The surest pairs come first, and each brings its neighbours. A node that the other side lacks is left out."""
    pairing = _Pairing(ours, theirs)
    pairing.seed(lambda side, node: (side.modules[node], node.op_type) if node in side.modules else None, spread=False)
    for reach in (_REACH, 2, 1):
        pairing.seed(lambda side, node, reach=reach: side.digests[reach][node])  # type: ignore[misc]
    pairing.break_ties()
    if not pairing.pairs:
        pairing.seed(lambda side, node: side.digests[0][node])
    return pairing.pairs


Key = Callable[[Wiring, GraphNode], Hashable]


class _Pairing:
    def __init__(self, ours: Wiring, theirs: Wiring) -> None:
        self._ours, self._theirs = ours, theirs
        self.pairs: Pairs = {}
        self._paired: set[GraphNode] = set()  # of both sides
        self._pending: list[GraphNode] = []

    def _add(self, node: GraphNode, twin: GraphNode) -> None:
        if node not in self._paired and twin not in self._paired:
            self.pairs[node] = twin
            self._paired |= {node, twin}
            self._pending.append(node)

    def _groups(
        self, key: Key, nodes: Iterable[GraphNode], twins: Iterable[GraphNode]
    ) -> Iterator[tuple[list[GraphNode], list[GraphNode]]]:
        """The unpaired nodes of both sides that have the same key."""
        groups: dict[Hashable, tuple[list[GraphNode], list[GraphNode]]] = {}
        for number, (side, members) in enumerate([(self._ours, nodes), (self._theirs, twins)]):
            for node in members:
                if node not in self._paired:
                    groups.setdefault(key(side, node), ([], []))[number].append(node)
        return (group for found, group in groups.items() if found is not None)

    def _add_unique(self, key: Key, nodes: Iterable[GraphNode], twins: Iterable[GraphNode]) -> None:
        for own, other in self._groups(key, nodes, twins):
            if len(own) == len(other) == 1:
                self._add(own[0], other[0])

    def seed(self, key: Key, spread: bool = True) -> None:
        self._add_unique(key, self._ours.nodes, self._theirs.nodes)
        if spread:
            self._spread()

    def break_ties(self) -> None:
        """Branches that nothing tells apart go in their order."""
        for own, other in self._groups(lambda side, n: side.digests[-1][n], self._ours.nodes, self._theirs.nodes):
            for node, twin in zip(own, other, strict=True) if len(own) == len(other) else ():
                self._add(node, twin)
                self._spread()

    def _spread(self) -> None:
        """An input has one source, and an output many readers, so all that lies upstream is paired first."""
        waiting: list[GraphNode] = []
        while self._pending or waiting:
            if self._pending:
                waiting.append(self._pending.pop())
                self._pair_sources(waiting[-1])
            else:
                self._pair_readers(waiting.pop())

    def _pair_sources(self, node: GraphNode) -> None:
        ours, theirs = self._ours, self._theirs
        for position, (source, port) in ours.above[node].items():
            twin, twin_port = theirs.above[self.pairs[node]].get(position, (None, None))
            if twin and port == twin_port and ours.digests[0][source] == theirs.digests[0][twin]:
                self._add(source, twin)

    def _pair_readers(self, node: GraphNode) -> None:
        readers = {self._ours: self._ours.below[node], self._theirs: self._theirs.below[self.pairs[node]]}
        for reach in (_REACH, 1, 0):
            if not self._paired.issuperset(readers[self._ours]):
                self._add_unique(
                    lambda side, each, reach=reach: (readers[side][each], side.digests[reach][each]),  # type: ignore[misc]
                    *readers.values(),
                )
