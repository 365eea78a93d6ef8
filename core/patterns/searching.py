"""All the places in a model where a pattern fits."""

from collections.abc import Callable, Collection, Iterable, Sequence

from onnxlens.core.graph.index import GraphNode, ModelIndex
from onnxlens.core.graph.traversal import all_scopes
from onnxlens.core.patterns.match import Match
from onnxlens.core.patterns.matcher import Matcher, last_operators, require_matchable
from onnxlens.core.patterns.operands import FactOf, Operands
from onnxlens.core.patterns.terms import Expression
from onnxlens.core.patterns.vocabulary import require_known
from onnxlens.core.progress import Progress


def find_matches(
    index: ModelIndex,
    pattern: Expression,
    fact_of: FactOf,
    progress: Progress | None = None,
    *,
    only: Collection[GraphNode] | None = None,
    first: Sequence[GraphNode] = (),
    accept: Callable[[Match], object] = lambda match: True,
) -> list[Match]:
    """In file order, in subgraphs and functions too. No match gives a result from inside another.

    Of two that overlap, the later one wins, and so the longer. One whose results are those of `first` wins over all.
    With `only`, every result must be of those nodes.
    """
    require_known(pattern, index)
    require_matchable(pattern)
    progress = progress or Progress()
    matcher, operators = Matcher(Operands(fact_of), progress), last_operators(pattern.results[0])
    found: list[Match] = []
    inside: set[GraphNode] = set()
    ends: set[GraphNode] = set()

    def search(nodes: Iterable[GraphNode], allowed: Collection[GraphNode] | None) -> None:
        def may_end(node: GraphNode) -> bool:
            return node not in inside and (allowed is None or node in allowed)

        for node in nodes:
            if node.op_type in operators and may_end(node):
                progress.check()
                fitting = (each for each in matcher.matches(pattern, node, may_end) if ends.isdisjoint(each.nodes))
                if match := next(filter(accept, fitting), None):
                    found.append(match)
                    inside.update(match.nodes)
                    ends.update(match.result_nodes)

    search(first, set(first))
    scopes = {scope: position for position, scope in enumerate(all_scopes(index))}
    for scope in scopes:
        # Results that read the same value are met in file order, so that they keep the order of the pattern's lines.
        search(scope.nodes if len(pattern.results) > 1 else reversed(scope.nodes), only)
    return sorted(found, key=lambda match: (scopes[match.scope], match.nodes[-1].order))
