"""What stands in another layer for each node and value that an edit involves. The model is as before the edit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from onnxlens.core.blocks.hierarchy import is_inlined
from onnxlens.core.blocks.layers import Layer
from onnxlens.core.blocks.pairing import Pairs, Wiring, pair_nodes
from onnxlens.core.edit.repeating.difference import Difference
from onnxlens.core.edit.repeating.locating import Site, owners
from onnxlens.core.errors import EditError
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.traversal import enclosing
from onnxlens.core.wording import quoted


class Port(NamedTuple):
    """A value by where it is wired, since repeating the edit in the layer before may put another there."""

    node: GraphNode
    is_output: bool
    position: int

    @property
    def name(self) -> str:
        names = self.node.outputs if self.is_output else self.node.reads
        return "".join(names[self.position : self.position + 1])


@dataclass
class Counterparts:
    layer: Layer
    scope: Scope
    nodes: Pairs
    values: dict[str, Port | str]


def _values_involved(difference: Difference, site: Site) -> Iterator[str]:
    yield from (*difference.renamed, *difference.constants, *difference.declared, *difference.described)
    for names in (*difference.listed.values(), *difference.unlisted.values()):
        yield from names
    for old, redirection in site.redirections.items():
        yield from (old, redirection.new)
    for state in difference.added.values():
        yield from (*state.inputs, *state.captures, *state.outputs)
    for node, change in difference.changed.items():
        yield from (*site.inputs.get(node, {}).values(), *change.outputs.values())
        yield from (name for pair in change.captures.items() for name in pair)


class Translator:
    def __init__(self, difference: Difference, site: Site) -> None:
        self._difference, self._site, self._scope = difference, site, difference.scope
        changed = [node for node, change in difference.changed.items() if not change.is_rewiring]
        self._nodes = list(dict.fromkeys([*difference.removed, *changed, *site.inputs]))
        # What has only lost its last reader need not have a counterpart.
        unread = {name for name, (_, new) in difference.constants.items() if not new and name not in difference.gaps}
        self._optional = unread - {*difference.listed.get("input", ())}
        self.values = [name for name in dict.fromkeys(_values_involved(difference, site)) if self._scope.home(name)]
        self._pairs: dict[tuple[Layer, Layer], Pairs] = {}

    def _paired(self, ours: Layer, theirs: Layer) -> Pairs:
        if (ours, theirs) not in self._pairs:
            self._pairs[ours, theirs] = pair_nodes(ours.wiring, theirs.wiring)
        return self._pairs[ours, theirs]

    def counterparts(self, layer: Layer, also: Iterable[str] = ()) -> Counterparts:
        """Raises EditError with what the layer lacks. The values in `also` are looked for, and may be missing."""
        found = Counterparts(layer, layer.scope, dict(self._paired(self._site.layer, layer)), {})
        self._enter_subgraphs(found)
        for node in self._nodes:
            if is_inlined(node) and (port := self._read_at(found, node.outputs[0])):
                found.nodes |= {node: twin} if (twin := found.scope.producer(port.name)) and is_inlined(twin) else {}
            if node not in found.nodes:
                raise EditError(f"It has nothing like {node.describe()}.")
        for name in dict.fromkeys([*self.values, *also]):
            if place := self._find_value(found, name):
                found.values[name] = place
            elif name in self.values and name not in self._optional:
                maker = self._scope.producer(name)
                raise EditError(f"It has nothing like {maker.describe() if maker else quoted(name)}.")
        self._require_same_wiring(found)
        return found

    def _enter_subgraphs(self, found: Counterparts) -> None:
        scopes = list(enclosing(self._scope))
        for inner in reversed(scopes[: scopes.index(found.scope)]):
            assert inner.owner
            twin = found.nodes.get(inner.owner)
            body = next((each for each in twin.subgraphs if each.label == inner.label), None) if twin else None
            if body is None:
                raise EditError(f"It has nothing like {inner.describe()}.")
            found.nodes |= pair_nodes(Wiring(inner.nodes), Wiring(body.nodes))
            found.scope = body

    def _find_value(self, found: Counterparts, name: str) -> Port | str | None:
        home = self._scope.home(name)
        assert home
        producer = home.producer(name)
        if producer in found.nodes:
            port = Port(found.nodes[producer], True, producer.outputs.index(name))
            return port if port.name else None
        if producer in self._site.layer.members:  # only a value that all layers share can stand for itself
            read = self._read_at(found, name)
            return read if read and read.name == name and not self._is_changed(name, producer) else None
        return self._read_at(found, name) or self._from_outside(found, home, name)

    def _is_changed(self, name: str, producer: GraphNode) -> bool:
        difference = self._difference
        names = [*difference.renamed, *difference.declared, *difference.described, *self._site.redirections]
        return producer in self._nodes or name in names or name in difference.listed.get("output", ())

    def _read_at(self, found: Counterparts, name: str) -> Port | None:
        """What the counterpart of a reader reads. Those that the edit changed know best."""
        readers = [node for scope in enclosing(self._scope) for node in scope.readers(name) if node in found.nodes]
        readers.sort(key=lambda node: node not in self._nodes)
        ports = (Port(found.nodes[node], False, node.reads.index(name)) for node in readers)
        return next((port for port in ports if port.name), None)

    def _from_outside(self, found: Counterparts, home: Scope, name: str) -> Port | str | None:
        """A value of a neighbouring layer is that of the other layer's neighbour. Any other stands for itself."""
        stack, holders = self._site.stack, owners(home, name)
        if home not in enclosing(found.scope):
            return (
                "".join(found.scope.inputs.names[home.inputs.names.index(name) :][:1]) if name in home.inputs else None
            )
        inside = [k for k, layer in enumerate(stack) if not layer.members.isdisjoint(holders)]
        if len(inside) != 1:
            return name
        place = inside[0] + stack.index(found.layer) - stack.index(self._site.layer)
        twin = self._paired(stack[inside[0]], stack[place]).get(holders[0]) if 0 <= place < len(stack) else None
        if twin is None:
            return None
        is_output = name in holders[0].outputs
        return Port(twin, is_output, (holders[0].outputs if is_output else holders[0].reads).index(name))

    def _require_same_wiring(self, found: Counterparts) -> None:
        """An earlier edit of that layer alone may have put a node between two that this edit takes for neighbours."""
        for node in self._nodes:
            for position, name in enumerate(node.inputs):
                place, twin = found.values.get(name), found.nodes[node]
                if isinstance(place, Port) and place.is_output and place.name != Port(twin, False, position).name:
                    raise EditError(f"It is wired otherwise at {twin.describe()}.")
