"""Finds the edits that were just made in one layer, and makes them in the others as one undo step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile

from onnxlens.core.blocks.layers import Layer, Stack, find_stacks
from onnxlens.core.edit.history import History, Transaction
from onnxlens.core.edit.repeating.applying import Repetition
from onnxlens.core.edit.repeating.constants import Constants, trace_constants
from onnxlens.core.edit.repeating.counterparts import Counterparts, Translator
from onnxlens.core.edit.repeating.difference import Difference, Rewinder, SpreadError
from onnxlens.core.edit.repeating.locating import Site, find_sites
from onnxlens.core.errors import EditError, LoadError
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.traversal import enclosing

LABEL = "Repeat in the other layers"
MOST_EDITS = 50
_MOST_TOUCHED = 10  # nodes, for each of a layer's: its Constants and its neighbours count too


@dataclass
class Outcome:
    layer: Layer
    refusal: str = ""
    shown: list[GraphNode] = field(default_factory=list)


@dataclass
class Repeated:
    """What became of some edits in each of the other layers."""

    edits: list[Transaction]
    source: Layer
    outcomes: list[Outcome]
    stacks: list[Stack]  # all that have the edits in one layer
    new_weights: list[str]  # of which each layer got a copy
    step: Transaction | None = None


def _latest_edits(history: History) -> list[Transaction]:
    """The edits since the last repetition, latest first."""
    return list(takewhile(lambda each: each.label != LABEL, reversed(history.done[-MOST_EDITS:])))


def repeat_edits(history: History, most: int = MOST_EDITS, stack: int = 0) -> Repeated:
    """Repeat the latest edits, as far back as they are all in one layer. `stack` chooses among nested ones.

    Raises EditError if the last edit is not in a layer. A layer in which they do not fit stays as it is.
    """
    with history.transaction(LABEL):
        edits = _edits_in_one_layer(history, _latest_edits(history)[:most])
        with history.rehearsal():
            rewinder = Rewinder(history)
            for edit in edits:
                rewinder.take_back(edit)
            difference, sites = _locate(rewinder)
            site = sites[min(stack, len(sites) - 1)]
            constants, translator = trace_constants(difference, site.layer.nodes), Translator(difference, site)
            plans = {layer: _plan(translator, layer, constants) for layer in site.stack if layer is not site.layer}
            names = {node: node.name for plan in plans.values() if not isinstance(plan, str) for node in plan.nodes}
        outcomes = [
            Outcome(layer, plan)
            if isinstance(plan, str)
            else _repeat(history, Repetition(history, site, constants, plan, names), layer)
            for layer, plan in plans.items()
        ]
        before = history.latest
    result = Repeated(edits[::-1], site.layer, outcomes, [each.stack for each in sites], constants.new_weights)
    result.step = None if history.latest is before else history.latest
    return result


def _locate(
    rewinder: Rewinder, stacks_of: Callable[[Scope], list[Stack]] = find_stacks
) -> tuple[Difference, list[Site]]:
    difference = rewinder.difference()
    if difference is None:
        raise EditError("The edit changed no node or value, so it is in no layer.")
    stacks = [stack for scope in enclosing(difference.scope) for stack in stacks_of(scope)]
    if not stacks and difference.scope.root.is_function:
        raise EditError("The edit is in a function, so it holds already for every layer that calls it.")
    return difference, find_sites(difference, stacks)


def _edits_in_one_layer(history: History, edits: list[Transaction]) -> list[Transaction]:
    """A late edit may be in no layer on its own, such as one of a node that an earlier edit has added."""
    if not edits:
        raise EditError("Edit one layer first." if not history.done else "The last edit has been repeated already.")
    fitting, refusal, layer = 0, None, set[GraphNode]()
    with history.rehearsal():
        rewinder, stacks_of = Rewinder(history), cache(find_stacks)
        for number, edit in enumerate(edits, 1):
            if fitting and not (edit.change.nodes or edit.change.values):
                continue  # the header is the same for all layers
            if fitting and len(edit.change.nodes) > _MOST_TOUCHED * len(layer):
                break  # taking back a transform of the whole model would take long, and show the same
            rewinder.take_back(edit)
            if edit.change.rewired:
                stacks_of.cache_clear()
            try:
                found = _locate(rewinder, stacks_of)[1][0].layer.members
            except EditError as error:
                refusal = refusal or error
                if fitting or isinstance(error, SpreadError):
                    break
            else:
                if fitting and layer.isdisjoint(found):
                    break
                fitting, layer = number, found
    if refusal and not fitting:
        raise refusal
    return edits[:fitting]


def _plan(translator: Translator, layer: Layer, constants: Constants) -> Counterparts | str:
    try:
        return translator.counterparts(layer, constants.sources)
    except EditError as error:
        return str(error)


def _repeat(history: History, repetition: Repetition, layer: Layer) -> Outcome:
    revision = history.index.revision
    try:
        with history.transaction(LABEL):
            repetition.run()
    except (EditError, LoadError) as error:
        return Outcome(layer, str(error))
    return Outcome(layer, "It is so already." * (history.index.revision == revision), repetition.shown)
