"""The layer that an edit was made in. The model is as it was before the edit."""

from dataclasses import dataclass
from typing import NamedTuple

from onnxlens.core.blocks.hierarchy import is_inlined
from onnxlens.core.blocks.layers import Layer, Stack
from onnxlens.core.edit.repeating.difference import Difference, Slots, SpreadError
from onnxlens.core.errors import EditError
from onnxlens.core.graph.index import GraphNode, Scope, by_order
from onnxlens.core.graph.traversal import enclosing
from onnxlens.core.wording import listing, quoted


class Redirection(NamedTuple):
    """All readers of a value read another now, but for some. They may be in the next layer, or after the last."""

    new: str
    staying: list[GraphNode]


@dataclass
class Site:
    stack: Stack
    layer: Layer
    redirections: dict[str, Redirection]
    inputs: dict[GraphNode, Slots]  # the changed inputs that no redirection accounts for


def owners(scope: Scope, name: str) -> list[GraphNode]:
    """The nodes that put a value in a layer: its producer, or the readers of a constant or an input."""
    home = scope.home(name) or scope
    producer = home.producer(name)
    if producer and not is_inlined(producer):
        return [producer]
    around = list(enclosing(scope))
    doors = [each.owner for each in around]
    return [node for each in around for node in each.readers(name) if node not in doors]


def _branch_start(difference: Difference) -> set[GraphNode]:
    """Nodes that nothing reads yet belong with those that they are copies of, or else with what they read."""
    scope, added = difference.scope, difference.added
    reads = [(new, name) for new, state in added.items() for name in (*state.inputs, *state.captures) if name]
    originals = [
        node
        for new, name in reads
        for node in scope.readers(name)
        if node.op_type == new.op_type and new.name.startswith(node.name) and len(owners(scope, name)) == 1
    ]
    sources = [node for _, name in reads if len(found := owners(scope, name)) == 1 for node in found]
    return set(sorted(originals or sources, key=by_order)[-1:])


def _redirections(difference: Difference) -> dict[str, Redirection]:
    """Reading an older value is a change of the reader, unless the value that it did read is made no more."""
    scope = difference.scope
    found = {old: Redirection(new, []) for old, new in difference.taken_over.items() if scope.producer(old)}
    removed = set(difference.removed)
    moved: dict[str, dict[GraphNode, set[str]]] = {}
    for node, change in difference.changed.items():
        for position, old in enumerate(node.inputs):
            moved.setdefault(old, {}).setdefault(node, set()).add(change.inputs.get(position, old))
        for old, new in change.captures.items():
            moved.setdefault(old, {}).setdefault(node, set()).add(new)
    made = {name for state in difference.added.values() for name in state.outputs}
    for old, readers in moved.items():
        readers = {node: names for node, names in readers.items() if names != {old}}
        producer, news = scope.producer(old), {name for names in readers.values() for name in names}
        if producer is None or is_inlined(producer) or len(news) != 1 or "" in news:
            continue
        is_gone = producer in removed or (producer in difference.changed and difference.changed[producer].outputs)
        if is_gone or news <= made:
            staying = [each for each in scope.readers(old) if each not in readers and each not in removed]
            found[old] = Redirection(news.pop(), staying)
    return found


def _fixed_points(difference: Difference) -> set[GraphNode]:
    """The nodes that must be in the layer."""
    scope, lists = difference.scope, [*difference.listed.values(), *difference.unlisted.values()]
    nodes = {*difference.removed, *(node for node, change in difference.changed.items() if not change.is_rewiring)}
    values = [name for node in nodes if is_inlined(node) for name in node.outputs]
    values += [*difference.renamed, *difference.constants, *difference.declared, *difference.described]
    values += [name for names in lists for name in names]
    return {node for node in nodes if not is_inlined(node)} | {node for name in values for node in owners(scope, name)}


def _seen_from(scope: Scope, node: GraphNode) -> GraphNode:
    """The node of this scope that is this one or holds it."""
    holders = (node, *(each.owner for each in enclosing(node.scope)))
    return next((each for each in holders if each and each.scope is scope), node)


def find_sites(difference: Difference, stacks: list[Stack]) -> list[Site]:
    """One for each stack that has the whole edit in one layer. The stack with the most layers comes first."""
    scope, fixed, redirections = difference.scope, _fixed_points(difference), _redirections(difference)
    touched = fixed | {node for node, change in difference.changed.items() if change.inputs}
    sources = {old: scope.producers[old][0] for old in redirections}
    if not (touched or sources):
        touched = fixed = _branch_start(difference)
    sites: list[Site] = []
    spread: list[Layer] = []
    for stack in stacks:
        home = stack[0].scope
        near = {_seen_from(home, node) for node in (*touched, *sources.values())}
        layers = [layer for layer in stack if not near.isdisjoint(layer.members)]
        fitting = [site for layer in layers if (site := _fit(difference, stack, layer, fixed, redirections))]
        sites += sorted(fitting, key=lambda site: _likelihood(difference, site))[-1:]
        spread = max(spread, layers, key=len)
    if sites:
        return sorted(sites, key=lambda site: (-len(site.stack), -len(site.layer.nodes)))
    if len(spread) > 1:
        titles = listing([quoted(layer.title) for layer in spread], 3)
        shared = [name for name, (old, new) in difference.constants.items() if old and new and owners(scope, name)[1:]]
        if shared:
            raise SpreadError(f"{titles} share {quoted(shared[0])}, so the edit holds for them already.")
        raise SpreadError(f"The edit is not in one layer: it changed {titles}.")
    raise EditError("The edit is not inside a layer of a stack." if stacks else "This graph has no stack of layers.")


def _fit(
    difference: Difference, stack: Stack, layer: Layer, fixed: set[GraphNode], redirections: dict[str, Redirection]
) -> Site | None:
    def holds(*nodes: GraphNode) -> bool:
        return all(_seen_from(layer.scope, node) in layer.members for node in nodes)

    producers = difference.scope.producers
    own = {old: each for old, each in redirections.items() if holds(*producers[old], *each.staying)}
    inputs = {
        node: slots
        for node, change in difference.changed.items()
        if (slots := {k: name for k, name in change.inputs.items() if "".join(node.inputs[k : k + 1]) not in own})
    }
    capturing = [node for node, change in difference.changed.items() if change.captures.keys() - own.keys()]
    return Site(stack, layer, own, inputs) if holds(*fixed, *inputs, *capturing) else None


def _likelihood(difference: Difference, site: Site) -> tuple[bool, bool]:
    """A node between two layers is the first one's, unless it was named after its reader in the second."""
    readers = [node.name for node in site.inputs if node.name]
    return any(new.name.startswith(name) for new in difference.added for name in readers), bool(site.redirections)
