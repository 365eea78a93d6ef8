"""The public `diff`."""

from collections import Counter
from contextlib import ExitStack

from onnxlens.core.analysis.diff.correspondence import Correspondence
from onnxlens.core.analysis.diff.differences import SIGNS, Difference, Kind, ValueKey
from onnxlens.core.analysis.diff.header import header_differences
from onnxlens.core.analysis.diff.listing import GraphDifferences
from onnxlens.core.display import Displayed
from onnxlens.core.document.document import Document
from onnxlens.core.document.handles import Node
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.graph.index import GraphNode, ModelIndex
from onnxlens.core.progress import Progress
from onnxlens.core.wording import count, one_line

_CLEARLY_FEWER = 0.9  # Among many differences, pairing similar nodes saves a few by chance.
_PRINTED = 40


class Diff(Displayed):
    """How a second model differs from a first. False if they differ only in names, descriptions and the like.

    `added` and `changed` are nodes of the second model, `removed` of the first. `differences` has everything.
    """

    def __init__(self, old: Document, new: Document, pairs: Correspondence, differences: list[Difference]) -> None:
        self._old, self._new, self._pairs = old, new, pairs
        self.differences = [each for each in differences if each.is_structural]
        self.renamed = [each for each in differences if not each.is_structural]
        self.added, self.removed, self.changed = self._nodes("added"), self._nodes("removed"), self._nodes("changed")
        self.changed_initializers = [
            each.title for each in self.differences if (each.kind, each.what) == ("changed", "initializer")
        ]

    def _nodes(self, kind: Kind) -> list[Node]:
        places = (each._new or each._old for each in self.differences if each.kind == kind)
        return [Node(self._old if kind == "removed" else self._new, n) for n in places if isinstance(n, GraphNode)]

    def __bool__(self) -> bool:
        return bool(self.differences)

    @property
    def summary(self) -> str:
        tallies = Counter((each.what, each.kind) for each in self.differences)
        nouns = {"metadata": ("metadata entry", "metadata entries"), "property": ("property", "properties")}
        parts = [f"{count(n, *nouns.get(what, (what, '')))} {kind}" for (what, kind), n in tallies.items()]
        beside = f"{count(len(self.renamed), 'thing')} only renamed or described anew" if self.renamed else ""
        return ", ".join(filter(None, [*(parts or ["No differences"]), beside]))

    def _listed(self) -> list[Difference]:
        """A renamed input or output matters to whoever runs the model, so it is always listed."""
        return [*(each for each in self.renamed if each.what in ("input", "output")), *self.differences]

    def _table(self) -> tuple[str, list[str], list[list[str]]]:
        rows = [[SIGNS[each.kind], each.subject, "; ".join(map(str, each.details))] for each in self._listed()]
        return self.summary, ["", "What", "How"], rows

    def __repr__(self) -> str:
        listed = self._listed()
        rest = [f"and {len(listed) - _PRINTED:,} more"] * (len(listed) > _PRINTED)
        return "\n".join([self.summary, *(one_line(str(each), 300) for each in listed[:_PRINTED]), *rest])


def _compare_graphs(old: ModelIndex, new: ModelIndex, progress: Progress) -> GraphDifferences:
    """Pairs nodes by name, unless pairing by structure gives clearly fewer differences, as after renumbering."""
    same: dict[tuple[ValueKey, ValueKey], bool] = {}

    def size(listing: GraphDifferences) -> int:
        return sum(each.is_structural for each in listing.found)

    named = GraphDifferences(Correspondence(old, new, True, progress), same, progress)
    if size(named) <= 1:
        return named
    structural = GraphDifferences(Correspondence(old, new, False, progress), same, progress)
    return structural if size(structural) < _CLEARLY_FEWER * size(named) else named


def correspond(old: Document, new: Document, progress: Progress) -> Correspondence:
    with both_locked(old, new):
        return _compare_graphs(old.index, new.index, progress).pairs


def both_locked(*documents: Document) -> ExitStack:
    with ExitStack() as stack:
        for document in sorted(documents, key=id):
            stack.enter_context(document.index.lock)
        return stack.pop_all()


def diff(a: Model, b: Model, *, progress: Progress | None = None) -> Diff:
    """How `b` differs from `a`: nodes, weights, inputs, outputs, opsets and metadata, in subgraphs too."""
    old, new, progress = document_of(a), document_of(b), progress or Progress()
    with both_locked(old, new):
        listing = _compare_graphs(old.index, new.index, progress)
        found = [*header_differences(listing.pairs), *listing.found, *listing.weights()]
    return Diff(old, new, listing.pairs, found)
