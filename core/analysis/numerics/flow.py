"""A main graph as a comparison sees it: which values carry data, and which are one value in another form."""

from functools import cached_property

from onnxlens.core.graph.constants import is_constant
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.traversal import fed_inputs, topological_order
from onnxlens.core.operators.record import Trait, has_trait


class Flow:
    """It needs the index's lock."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    @cached_property
    def nodes(self) -> list[GraphNode]:
        return [node for node in topological_order(self.scope)[0] if not is_constant(node)]

    @cached_property
    def varying(self) -> set[str]:
        """The inputs, and all that is computed from them."""
        return self._reached(through_shapes=True)

    @cached_property
    def data(self) -> set[str]:
        """Those that depend on more than the inputs' shapes."""
        return self._reached(through_shapes=False)

    def _reached(self, through_shapes: bool) -> set[str]:
        found = set(fed_inputs(self.scope))
        for node in self.nodes:
            if not found.isdisjoint(node.reads) and (through_shapes or not has_trait(node, Trait.READS_SHAPE)):
                found.update(filter(None, node.outputs))
        return found

    def source(self, name: str, *converters: Trait) -> str:
        """The value as it was before quantisers, and operators with these traits, had it."""
        passed = set()
        while (node := self.scope.producer(name)) and node not in passed and _converts(node, converters):
            if name != node.outputs[0]:
                break
            passed.add(node)
            name = node.inputs[0]
        return name

    def maker(self, name: str) -> GraphNode | None:
        """The node to blame for a value: the one that computes it, and not the quantisers behind that."""
        source = self.source(name)
        return (source in self.varying and self.scope.producer(source)) or self.scope.producer(name)

    def users(self, name: str, *converters: Trait) -> list[GraphNode]:
        """What reads the elements of a value, directly or behind such operators."""
        names, found = [name], []
        for each in names:
            for node in self.scope.readers(each):
                if _converts(node, converters) and node.inputs[0] == each:
                    names += [node.outputs[0]] * (node.outputs[0] not in names)
                elif not has_trait(node, Trait.READS_SHAPE):
                    found.append(node)
        return found

    def only_reader(self, name: str, kind: str | Trait) -> str | None:
        """The output of what reads a value, if all that does is of this operator or has this trait."""
        readers = self.scope.readers(name)
        fitting = (has_trait(node, kind) if isinstance(kind, Trait) else node.op_type == kind for node in readers)
        alone = readers and name not in self.scope.outputs and all(fitting)
        return readers[0].outputs[0] if alone and readers[0].inputs[0] == name else None

    def after_round_trip(self, name: str) -> str | None:
        """What the next operators see of a value that is quantised and dequantised at once."""
        codes = self.only_reader(name, "QuantizeLinear")
        return codes and self.only_reader(codes, "DequantizeLinear")


def _converts(node: GraphNode, converters: tuple[Trait, ...]) -> bool:
    return bool(node.inputs and node.outputs) and has_trait(node, Trait.QUANTISER, *converters)
