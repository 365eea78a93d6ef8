"""A quick test of whether an idiom's spelling can end in a node, by operators alone. Most nodes end none."""

from functools import lru_cache

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.patterns.idioms import idiom_of
from onnxlens.core.patterns.operands import Operands
from onnxlens.core.patterns.parsing import parse
from onnxlens.core.patterns.terms import Call, Output, Term, alternatives


@lru_cache(maxsize=4096)
def _calls(term: Term) -> dict[str, list[Call]] | None:
    """By operator, the calls that may give a term's value. None if any value may do."""
    found: dict[str, list[Call]] = {}
    for each in alternatives(term):
        call = each.call if isinstance(each, Output) else each
        if not isinstance(call, Call):
            return None
        idiom = idiom_of(call)
        ends = (_calls(parse(spelling.text).results[0]) or {} for spelling in idiom.spellings) if idiom else ()
        for by_operator in ends if idiom else [{call.op_type: [call]}]:
            for op_type, calls in by_operator.items():
                found.setdefault(op_type, []).extend(calls)
    return found


class Outlines:
    """It remembers its answers, and so serves only while the graph does not change."""

    def __init__(self, operands: Operands) -> None:
        self._operands = operands
        self._known: dict[tuple[Call, GraphNode], bool] = {}
        self._sources: dict[GraphNode, list[list[GraphNode]]] = {}

    def may_end(self, term: Term, *nodes: GraphNode) -> bool:
        """False only if none of the nodes can give the term's value."""
        if (calls := _calls(term)) is None:
            return True
        for node in nodes:
            for call in calls.get(node.op_type, ()):
                if (fits := self._known.get((call, node))) is None:
                    fits = self._known[call, node] = self._may_be(call, node)
                if fits:
                    return True
        return False

    def _may_be(self, call: Call, node: GraphNode) -> bool:
        if (sources := self._sources.get(node)) is None:
            chains = (self._operands.producers(node.scope, name) for name in node.inputs)
            sources = self._sources[node] = [[each for each, _ in chain] for chain in chains]
        if self._may_read(call, sources):
            return True
        return len(sources) == 2 and has_trait(node, Trait.COMMUTATIVE) and self._may_read(call, sources[::-1])

    def _may_read(self, call: Call, sources: list[list[GraphNode]]) -> bool:
        return all(self.may_end(term, *nodes) for term, nodes in zip(call.inputs, sources, strict=False))
