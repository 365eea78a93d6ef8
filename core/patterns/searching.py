"""All the places in a model where a pattern fits."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from onnxlens.core.graph.index import GraphNode, ModelIndex
from onnxlens.core.graph.traversal import all_scopes
from onnxlens.core.patterns.examples import Recognised
from onnxlens.core.patterns.idioms import IDIOMS
from onnxlens.core.patterns.match import Match
from onnxlens.core.patterns.matcher import Matcher, last_operators, require_matchable
from onnxlens.core.patterns.operands import FactOf, Operands
from onnxlens.core.patterns.parsing import parse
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


class Found(NamedTuple):
    matches: list[Match]
    own: list[Match]  # those that are the example itself
    usual: list[Match]  # what a search finds without the example, as a script's would


def find_with_example(
    index: ModelIndex, pattern: Expression, fact_of: FactOf, ends: Sequence[GraphNode], progress: Progress | None = None
) -> Found:
    """Where matches overlap, those that end in the example's nodes win."""
    matches = usual = find_matches(index, pattern, fact_of, progress)
    wanted = set(ends)

    def own() -> list[Match]:
        return [match for match in matches if wanted.issuperset(match.result_nodes)]

    if wanted != {node for match in own() for node in match.result_nodes}:
        matches = find_matches(index, pattern, fact_of, progress, first=ends)
    return Found(matches, own(), usual)


def idioms_in(index: ModelIndex, fact_of: FactOf, progress: Progress) -> Iterator[tuple[Match, Recognised]]:
    """Every place of every idiom. Those of different idioms may overlap."""
    for idiom in IDIOMS:
        settings = "".join(f", {name}=_" for name in idiom.defining)
        for match in find_matches(index, parse(f"{idiom.name}(...{settings})"), fact_of, progress):
            yield match, Recognised(idiom, *match.idioms.values())
