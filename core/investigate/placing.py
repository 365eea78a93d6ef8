"""Which of a model's nodes each of the runtime's kernels stands for.

The optimiser fuses, renames and inserts nodes, and keeps no record. So a kernel is first tied to one node, by its
name, by the values that it makes or by when it runs. It then takes the neighbours that no other kernel has.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from onnx import GraphProto

from onnxlens.core.engines.node_names import IN_FLOAT32, NodeNames
from onnxlens.core.graph.constants import is_constant
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.text import text, texts
from onnxlens.core.graph.traversal import graphs_in, nodes_in, predecessors, successors, topological_order
from onnxlens.core.investigate.trace import TracedKernel
from onnxlens.core.operators.record import Trait, has_trait, operator_named, operator_of

_PLUMBING = (Trait.MOVES, Trait.CASTS, Trait.QUANTISER)
_INLINED = ("_inlfunc_", "_inline_")  # how the names of a function's nodes and values begin once it is inlined


class Wiring:
    """The main graph and its subgraphs as they are now. Making one needs the index's lock, and using it does not."""

    def __init__(self, main: Scope) -> None:
        ordered = (node for scope in main.walk() for part in topological_order(scope) for node in part)
        self.nodes = [node for node in ordered if not is_constant(node)]
        self.before = {node: [each for each in predecessors(node) if not is_constant(each)] for node in self.nodes}
        self.after = {node: list(dict.fromkeys(successors(node))) for node in self.nodes}
        self.outputs = {node: node.outputs for node in self.nodes}
        self.constant: set[GraphNode] = set()  # the nodes that read only weights and each other
        for node in self.nodes:
            is_fed = any((home := node.scope.home(name)) and _varies(home, node.scope, name) for name in node.reads)
            if not is_fed and self.constant.issuperset(self.before[node]):
                self.constant.add(node)


def _varies(home: Scope, reader: Scope, name: str) -> bool:
    return not home.has_initializer(name) and (name in home.inputs or home is not reader)


@dataclass(eq=False)
class Placed:
    traced: TracedKernel
    position: int
    nodes: list[GraphNode] = field(default_factory=list)
    is_inserted: bool = False
    beside: GraphNode | None = None  # the node that it was inserted for
    inputs: Sequence[str] = ()  # in the optimised graph, if that is known
    outputs: Sequence[str] = ()
    is_named: bool = False
    has_end: bool = False  # the last of its nodes is known

    @property
    def charged(self) -> list[GraphNode]:
        """The nodes that its time goes to."""
        return self.nodes or [*filter(None, [self.beside])]

    @property
    def is_plumbing(self) -> bool:
        """Of the kind that a runtime adds for its own needs."""
        op_type = self.traced.op_type
        return op_type.startswith(("Reorder", "Memcpy")) or not operator_named("", op_type).traits.isdisjoint(_PLUMBING)

    @property
    def is_compiled(self) -> bool:
        return self.traced.name.startswith(f"{self.traced.provider}_")

    @property
    def is_inlined(self) -> bool:
        return any(mark in name for name in (self.traced.name, *self.outputs) for mark in _INLINED)


def place(
    kernels: Sequence[TracedKernel],
    wiring: Wiring,
    names: NodeNames,
    optimised: GraphProto | None = None,
    assigned: Sequence[tuple[str, Sequence[str]]] = (),
) -> list[Placed]:
    """`assigned` has the provider and the nodes' names of each part that the CPU did not take."""
    return _Placing(kernels, wiring, names, optimised).place(assigned)


class _Placing:
    def __init__(
        self, kernels: Sequence[TracedKernel], wiring: Wiring, names: NodeNames, optimised: GraphProto | None
    ) -> None:
        self._wiring, self._names = wiring, names
        self._kernels = [Placed(each, position) for position, each in enumerate(kernels)]
        self._owners: dict[GraphNode, Placed] = {}
        self._surviving: set[str] = set()
        self._makers: dict[str, Placed] = {}
        self._readers: dict[str, list[Placed]] = {}
        self._earliest: dict[GraphNode, float] = {}  # the last kernel that a node must wait for
        self._latest: dict[GraphNode, float] = {}  # the first that waits for it
        if optimised is not None:
            self._wire(optimised)

    def _wire(self, graph: GraphProto) -> None:
        protos = list(nodes_in(graph.node))
        named = {text(proto.name): proto for proto in protos}
        nameless = [proto for proto in protos if not proto.name]
        for kernel in self._kernels:
            proto = named.get(kernel.traced.name)
            if proto is None:  # Both lists are in the order of execution.
                place = next((k for k, each in enumerate(nameless) if each.op_type == kernel.traced.op_type), None)
                proto = None if place is None else nameless.pop(place)
            if proto is not None:
                kernel.inputs, kernel.outputs = ([*filter(None, texts(each))] for each in (proto.input, proto.output))
            self._makers |= dict.fromkeys(kernel.outputs, kernel)
            for name in kernel.inputs:
                self._readers.setdefault(name, []).append(kernel)
        graphs = [graph, *(inner for proto in protos for inner in graphs_in(proto))]
        self._surviving = {text(each.name) for inner in graphs for each in inner.initializer} | self._makers.keys()

    def place(self, assigned: Sequence[tuple[str, Sequence[str]]]) -> list[Placed]:
        kernels = [each for each in self._kernels if not each.is_compiled]
        for kernel in kernels:
            self._by_name(kernel)
        for kernel in kernels:
            self._by_values(kernel)
        for kernel in reversed(kernels):
            if kernel.is_inlined and not kernel.nodes:
                later = (each for name in kernel.outputs for each in self._readers.get(name, ()))
                kernel.nodes = next((each.nodes[:1] for each in later if each.nodes), [])
        self._find_windows()
        self._compiled(assigned)
        for kernel in kernels:
            if not kernel.nodes and not kernel.is_inserted:
                self._by_time(kernel)
        self._find_windows()
        fused = [each for each in kernels if each.nodes and not each.is_inlined and not self._is_unchanged(each)]
        for kernel in fused:
            self._grow_up(kernel, is_last_chance=False)
        for kernel in fused:
            self._grow_down(kernel)
        for kernel in fused:
            self._grow_up(kernel, is_last_chance=True)
        for kernel in kernels:
            if kernel.is_inserted:
                kernel.beside = self._served_by(kernel) or kernel.beside
        return self._kernels

    def _take(self, kernel: Placed, node: GraphNode) -> None:
        self._owners.setdefault(node, kernel)
        if node not in kernel.nodes:
            kernel.nodes.append(node)

    def _by_name(self, kernel: Placed) -> None:
        traced = kernel.traced
        node = self._names.behind(traced.name)
        if node and (traced.name in self._names.nodes or node.op_type == traced.op_type or not kernel.is_plumbing):
            self._take(kernel, node)
            kernel.is_named = True
        elif kernel.is_plumbing and not kernel.is_inlined:
            kernel.is_inserted, kernel.beside = True, node

    def _by_values(self, kernel: Placed) -> None:
        """An inserted kernel may have been given the output's name of the kernel before it."""
        is_cast = kernel.is_inserted and Trait.CASTS in operator_named("", kernel.traced.op_type).traits
        outputs = (name if is_cast else name.removeprefix(IN_FLOAT32) for name in kernel.outputs)
        for node in filter(None, map(self._names.makers.get, outputs)):
            if kernel.is_inserted and node not in self._owners and node.op_type == kernel.traced.op_type:
                kernel.is_inserted = False
            source: Placed | None = kernel
            while source and source.is_inserted:
                is_renamed = source.inputs and source.inputs[0] not in self._names.makers
                source = self._makers.get(source.inputs[0]) if is_renamed else None
            if source and (node not in self._owners or not source.nodes):
                self._take(source, node)
            if source and node in source.nodes:
                source.has_end = True

    def _find_windows(self) -> None:
        def when(node: GraphNode, otherwise: dict[GraphNode, float], default: float) -> float:
            return self._owners[node].position if node in self._owners else otherwise.get(node, default)

        wiring = self._wiring
        for node in wiring.nodes:
            self._earliest[node] = max((when(each, self._earliest, -1) for each in wiring.before[node]), default=-1)
        for node in reversed(wiring.nodes):
            later = (when(each, self._latest, math.inf) for each in wiring.after[node])
            self._latest[node] = min(later, default=math.inf)

    def _compiled(self, assigned: Sequence[tuple[str, Sequence[str]]]) -> None:
        """A compiled kernel takes the first of its provider's parts that can run by then, or else all such nodes."""
        parts = [(provider, [*filter(None, map(self._names.behind, names))]) for provider, names in assigned]
        for kernel in (each for each in self._kernels if each.is_compiled):
            if parts:
                own = [part for part in parts if part[0] == kernel.traced.provider and part[1]]
                own = [part for part in own if all(self._can_be(kernel, node) for node in part[1])] or own
                nodes = own[0][1] if own else []
                parts = [part for part in parts if not own or part is not own[0]]
            else:
                nodes = [node for node in self._wiring.nodes if self._is_free_for(kernel, node) and not assigned]
            for node in nodes:
                self._take(kernel, node)
            self._find_windows()

    def _can_be(self, kernel: Placed, node: GraphNode) -> bool:
        return self._earliest[node] <= kernel.position <= self._latest[node]

    def _is_free_for(self, kernel: Placed, node: GraphNode) -> bool:
        return node not in self._owners and node not in self._wiring.constant and self._can_be(kernel, node)

    def _by_time(self, kernel: Placed) -> None:
        """Of the nodes that can run just then, one of a like operator, and of those the last to become ready."""
        op_type, name = kernel.traced.op_type, kernel.traced.name
        if kernel.is_inlined:
            starts = {node: tuple(each + node.op_type for each in _INLINED) for node in self._wiring.nodes}
            found = [node for node in starts if name.startswith(starts[node]) and self._can_be(kernel, node)]
        else:
            free = [node for node in self._wiring.nodes if self._is_free_for(kernel, node)]
            found = [node for node in free if node.op_type in op_type]
            if not found and operator_named("", op_type).category not in ("shape", "data"):
                found = [
                    node for node in free if has_trait(node, Trait.ELEMENTWISE) and not has_trait(node, *_PLUMBING)
                ]
        if found:
            self._take(kernel, max(found, key=self._earliest.__getitem__))

    def _is_unchanged(self, kernel: Placed) -> bool:
        is_alone = len(kernel.nodes) == 1 and kernel.nodes[0].op_type == kernel.traced.op_type
        return is_alone and (kernel.traced.name in self._names.nodes or kernel.is_plumbing)

    def _is_gone(self, node: GraphNode) -> bool:
        """No kernel has it, and none of its outputs is left in the optimised graph."""
        return node not in self._owners and self._surviving.isdisjoint(self._wiring.outputs[node])

    def _grow_up(self, kernel: Placed, is_last_chance: bool) -> None:
        """What comes before the kernel's own operator is likelier to be the tail of an earlier kernel."""
        wiring = self._wiring
        for node in kernel.nodes:  # which grows meanwhile
            if has_trait(node, Trait.DEQUANTISES):
                continue
            is_head = kernel.is_named and node.op_type in kernel.traced.op_type and not is_last_chance
            for source in filter(self._is_gone, wiring.before[node]):
                if has_trait(source, Trait.DEQUANTISES):
                    self._take(kernel, source)
                elif not is_head and source not in wiring.constant and not has_trait(source, Trait.READS_SHAPE):
                    readers = (self._owners.get(each, kernel) for each in wiring.after[source])
                    if all(each is kernel for each in readers) and self._can_be(kernel, source):
                        self._take(kernel, source)

    def _grow_down(self, kernel: Placed) -> None:
        """Through what a kernel can do to its result as it writes it, as far as a quantiser."""
        for node in () if kernel.has_end else kernel.nodes:
            readers = self._wiring.after[node]
            if has_trait(node, Trait.QUANTISER) or any(
                self._owners.get(each, kernel) is not kernel for each in readers
            ):
                continue
            for reader in readers if self._surviving.isdisjoint(self._wiring.outputs[node]) else ():
                is_tail = has_trait(reader, Trait.ELEMENTWISE, Trait.QUANTISER) and not has_trait(
                    reader, Trait.DEQUANTISES
                )
                if is_tail and self._is_free_for(kernel, reader) and (len(readers) == 1 or not kernel.is_named):
                    self._take(kernel, reader)

    def _served_by(self, kernel: Placed) -> GraphNode | None:
        """The node on the side where the value has lost its name, which is the side that needs the other form."""
        if not kernel.outputs:  # With no wiring to go by, it is a kernel that runs beside it and was replaced.
            sides = [
                each
                for place in (1, -1)
                for each in self._kernels[kernel.position + place : kernel.position + place + 1]
            ]
            return next((main_node(each.nodes) for each in sides if each.nodes and not self._is_unchanged(each)), None)
        before, after = [kernel], [kernel]  # past any other inserted kernels
        for each in before:
            before += filter(None, map(self._makers.get, each.inputs[:1])) if each.is_inserted else ()
        for each in after:
            after += (r for name in each.outputs for r in self._readers.get(name, ())) if each.is_inserted else ()
        restores = any(name in self._names.makers for name in kernel.outputs)
        # A copy in another layout is for the kernel whose operator the runtime has replaced.
        sides = sorted([*before, *after] if restores else [*after, *before], key=self._is_unchanged)
        return next((main_node(each.nodes) for each in sides if each.nodes), None)


def is_heavy(node: GraphNode) -> bool:
    return operator_of(node).category in ("layer", "attention")


def main_node(nodes: Sequence[GraphNode]) -> GraphNode:
    return next(filter(is_heavy, nodes), nodes[0])
