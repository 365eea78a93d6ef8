"""The places where a model rounds what its original does not."""

from dataclasses import dataclass, field
from typing import Literal

from onnxlens.core.analysis.diff.diff import both_locked, correspond
from onnxlens.core.analysis.numerics.flow import Flow
from onnxlens.core.analysis.numerics.pairing import partners
from onnxlens.core.document.document import Document
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.progress import Progress
from onnxlens.core.transform.floats.round_trips import RoundTrip, trip_ending_in, trips_from
from onnxlens.core.transform.verifying import HALVES


@dataclass(eq=False)
class Site:
    """The weights or the activations of one layer."""

    kind: Literal["weights", "activations"]
    node: GraphNode  # for a quantised graph input, its quantiser
    twin: GraphNode | None  # in the original
    value: str  # the original's value that it changes first
    is_half: bool = False
    weights: list[int] = field(default_factory=list)  # the positions of the node's rounded constants
    trips: list[RoundTrip] = field(default_factory=list)  # its own, then those that only repeat them after a move
    clamp: GraphNode | None = None  # of the original, whose work the first quantiser does


def find_sites(model: Document, original: Document, progress: Progress) -> list[Site]:
    """Of the main graph, in an order that runs."""
    with both_locked(original, model):
        pairs = correspond(original, model, progress)
        ours, theirs, paired = Flow(model.index.main), Flow(original.index.main), partners(pairs)
    twins = {node: (twin, twin.outputs[0]) for twin, node in pairs.nodes.items() if twin.scope is theirs.scope}
    for name, partner in paired.items():
        if (node := ours.maker(name)) and (twin := partner.node) and node.op_type == twin.op_type:
            twins[node] = twin, partner.name
    finder = _Finder(model, original, ours, theirs)
    for theirs_name, name in pairs.inputs[theirs.scope].items():
        if not trips_from(theirs.scope, theirs_name) and (trips := finder.trips(name)):
            finder.sites.append(Site("activations", trips[0].quantiser, None, theirs_name, trips=trips))
    for node in ours.nodes:
        twin, value = twins.get(node, (None, ""))
        if twin and twin.op_type == node.op_type and len(twin.inputs) == len(node.inputs) and value in theirs.varying:
            finder.add(node, twin, value)
    return finder.sites


class _Finder:
    def __init__(self, model: Document, original: Document, ours: Flow, theirs: Flow) -> None:
        self._model, self._original, self._ours, self._theirs = model, original, ours, theirs
        self._claimed: set[RoundTrip] = set()
        self.sites: list[Site] = []

    def add(self, node: GraphNode, twin: GraphNode, value: str) -> None:
        if has_trait(node, Trait.QUANTISER, Trait.READS_SHAPE) or node.subgraphs or not node.outputs:
            return
        slots = zip([*node.inputs, *node.outputs], [*twin.inputs, *twin.outputs], strict=False)
        is_half = any(self._is_half(self._model, a) and not self._is_half(self._original, b) for a, b in slots)
        weights = [k for k, name in enumerate(node.inputs) if self._is_rounded_constant(name, twin.inputs[k])]
        if weights:
            self.sites.append(Site("weights", node, twin, twin.outputs[0], is_half, weights))
        if is_half:
            self.sites.append(Site("activations", node, twin, twin.outputs[0], True, weights))
        elif not trips_from(twin.scope, twin.outputs[0]) and (trips := self.trips(node.outputs[0])):
            last = twin.scope.producer(value)
            clamp = last if last is not twin else None
            self.sites.append(Site("activations", node, twin, value, trips=trips, clamp=clamp))
        for ours, theirs in zip(node.outputs[1:], twin.outputs[1:], strict=False):
            if trips := self.trips(ours):
                self.sites.append(Site("activations", node, twin, theirs, trips=trips))

    def _is_half(self, document: Document, name: str) -> bool:
        return bool(name) and document.checker.type_of(document.index.main, name).element in HALVES

    def _is_rounded_constant(self, name: str, theirs: str) -> bool:
        if not (name and theirs) or name in self._ours.varying or theirs in self._theirs.varying:
            return False
        return self._is_narrow(self._model, name) and not self._is_narrow(self._original, theirs)

    def _is_narrow(self, document: Document, name: str) -> bool:
        maker = document.index.main.producer(name)
        if maker and has_trait(maker, Trait.CASTS) and self._is_half(document, maker.inputs[0]):
            return True
        return self._is_half(document, name) or bool(maker and has_trait(maker, Trait.DEQUANTISES))

    def trips(self, name: str) -> list[RoundTrip]:
        """A quantiser puts a pair with the same scale behind each Reshape. They round once, and so go together."""
        scope = self._ours.scope
        found = [each for each in trips_from(scope, name) if each not in self._claimed]
        for trip in found:
            for reader in scope.readers(trip.result):
                if has_trait(reader, Trait.MOVES) and trip_ending_in(scope.producer(reader.inputs[0])) == trip:
                    later = (each for output in reader.outputs for each in trips_from(scope, output))
                    found += [each for each in later if trip.limits and each.limits == trip.limits]
        self._claimed.update(found)
        return found
