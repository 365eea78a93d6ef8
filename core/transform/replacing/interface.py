"""`replace` and `find_similar`, and a match as a user's function gets it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from onnxlens.core.document.document import Document
from onnxlens.core.document.handles import Node, Value
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.edit.literals import literal_array
from onnxlens.core.errors import NotFoundError, TransformError
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.inputs.request import selected
from onnxlens.core.patterns.examples import example_of, with_constants
from onnxlens.core.patterns.match import Bound, Derived
from onnxlens.core.patterns.match import Match as Place
from onnxlens.core.patterns.operands import Setting
from onnxlens.core.patterns.parsing import parse
from onnxlens.core.patterns.searching import Found, find_matches, find_with_example
from onnxlens.core.progress import Progress
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.proposal import Proposal, Verify
from onnxlens.core.transform.replacing.recipe import Chooser, Places, places_of, replacing
from onnxlens.core.transform.report import Report
from onnxlens.core.wording import listing, quoted

Nodes = Iterable[Node | str] | Node


class Match:
    """One place where a pattern fits. `match["x"]` is a Value, an attribute's value, or None if it is left out.

    A replacement function may assign a number or an array to a name, for the expression that it then returns.
    """

    def __init__(self, document: Document, found: Place, originals: Mapping[GraphNode, GraphNode]) -> None:
        self._document, self._found = document, found
        self._added: dict[str, Bound] = {}
        self.nodes = tuple(Node(document, originals[node]) for node in found.nodes)

    def __getitem__(self, name: str) -> Any:
        pattern, scope = self._found.pattern, self.nodes[0]._node.scope
        if name not in self._added and pattern.term(name) is None:
            known = listing([*pattern.free, *pattern.assigned])
            raise NotFoundError(f"The pattern has no {quoted(str(name))}. It has {known or 'no names'}.")
        found = self._added.get(name, self._found.names.get(name, ""))
        if isinstance(found, Derived):
            raise NotFoundError(f"The model has {quoted(name)} only in another form: {found.expression.text}.")
        if isinstance(found, Setting):
            return found.value
        return Value(self._document, scope.home(found) or scope, found) if found else None

    def __setitem__(self, name: str, value: Any) -> None:
        if not isinstance(value, Value | str | None):
            literal_array(value)  # refuses what is no number or array
        self._added[name] = value.name if isinstance(value, Value) else Setting(value)

    def __repr__(self) -> str:
        return f"<Match that ends in {self._found.nodes[-1].describe()}>"


def find_similar(model: Model, nodes: Nodes | str, *, progress: Progress | None = None) -> list[tuple[Node, ...]]:
    """Each group of nodes that computes what these do, with other inputs and weights. These are among them.

    In place of nodes it takes a pattern. Groups, and the nodes in each, are in file order.
    """
    document = document_of(model)
    with document.index.lock:
        if isinstance(nodes, str):
            groups = [
                match.nodes for match in find_matches(document.index, parse(nodes), document.checker.fact, progress)
            ]
        else:
            given = selected(model, nodes)
            _, (matches, own, _) = _by_example(document, given, progress)
            groups = [tuple(with_constants(match, own[0], given)) for match in matches]
        return [tuple(Node(document, node) for node in group) for group in groups]


def _by_example(document: Document, nodes: list[GraphNode], progress: Progress | None) -> tuple[str, Found]:
    example = example_of(nodes, document.checker.fact)
    found = find_with_example(document.index, parse(example.pattern), document.checker.fact, example.ends, progress)
    if not found.own:
        raise TransformError(f"These nodes cannot be told by a pattern. The nearest is: {example.pattern}")
    return example.pattern, found


def replace(
    model: Model,
    pattern: str | Nodes,
    replacement: str | Callable[[Match], str | None],
    *,
    everywhere: bool = True,
    only: Nodes | None = None,
    skip: Nodes = (),
    where: Callable[[Match], object] | None = None,
    verify: Verify = False,
    progress: Progress | None = None,
) -> Report:
    """Put the replacement in the place of each match, as one undo step. Neither text is ever evaluated.

    The pattern may be nodes, whose inputs are then named x, x2 and so on, their weights w, w2 and their results y, y2.
    Without `everywhere`, only those nodes are replaced, or the first match of a text. `only` and `skip` choose among
    the matches by the nodes that give their results, and `where` by a function. With `verify`, True or some inputs,
    the report says how far the outputs moved.
    """
    document = document_of(model)
    if not (isinstance(replacement, str) or callable(replacement)):
        raise TransformError("The replacement is an expression as text, or a function that returns one.")
    originals: dict[GraphNode, GraphNode] = {}

    def public(draft: Draft, found: Place) -> Match:
        originals.update(() if originals else ((twin, node) for node, twin in draft.twins.items()))
        return Match(document, found, originals)

    def choose(draft: Draft, found: Place) -> tuple[str, Mapping[str, Bound]] | None:
        assert callable(replacement)
        match = public(draft, found)
        written = replacement(match)
        if not isinstance(written, str | None):
            raise TransformError("A replacement function returns an expression as text, or None to leave the match.")
        return None if written is None else (written, match._added)

    with document.index.lock:
        allowed, skipped = None if only is None else _nodes(model, only), _nodes(model, skip)
        if not isinstance(pattern, str):
            pattern, (matches, own, usual) = _by_example(document, selected(model, pattern), progress)
            chosen = [m for m in (matches if everywhere else own) if allowed is None or {*m.result_nodes} <= {*allowed}]
            by_example = places_of(chosen, usual if everywhere else [])
            allowed, skipped, everywhere = by_example.only, [*by_example.skip, *skipped], True
    condition = None if where is None else lambda draft, found: where(public(draft, found))
    chooser: str | Chooser = replacement if isinstance(replacement, str) else choose
    recipe = replacing(pattern, chooser, Places(allowed, skipped, everywhere, condition))
    return Proposal(model, [recipe], verify, progress).commit()


def _nodes(model: Model, nodes: Nodes) -> Sequence[GraphNode]:
    """Groups of nodes, as `find_similar` gives them, are taken too."""
    groups = [nodes] if isinstance(nodes, Node | str) else nodes
    listed = [each for group in groups for each in (group if isinstance(group, tuple) else [group])]
    return selected(model, listed) if listed else []
