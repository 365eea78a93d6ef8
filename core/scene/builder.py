"""Builds scenes of one model, and keeps between them what an edit or a fold leaves true."""

from onnxlens.core.blocks.hierarchy import Block, Hierarchy
from onnxlens.core.blocks.origins import grouping_key
from onnxlens.core.graph.change import Change
from onnxlens.core.graph.index import GraphNode, ModelIndex, Scope
from onnxlens.core.progress import Progress
from onnxlens.core.scene import card_contents
from onnxlens.core.scene.compose import compose
from onnxlens.core.scene.dragging import drag
from onnxlens.core.scene.labels import dimension_names
from onnxlens.core.scene.options import Arrangement, Look
from onnxlens.core.scene.plan import Plan, ScopePlanner
from onnxlens.core.scene.scene import Box, Panel, Scene
from onnxlens.core.scene.shapes import Card


class _EditedMeanwhileError(Exception):
    pass


class SceneBuilder:
    def __init__(self, index: ModelIndex) -> None:
        self.index = index
        self._hierarchies: dict[Scope, Hierarchy] = {}
        self._grouped: dict[Scope, bool] = {}  # remembered, so that one more node does not regroup a picture
        self._cards: dict[GraphNode, Card] = {}
        self._stale: Change | None = None
        self._look = Look()
        self._latest: dict[Scope, Hierarchy] = {}  # also those that are out of date
        self._changes = 0  # counts what may have spoilt a reading of the model

    def hierarchy(self, scope: Scope) -> Hierarchy:
        if (found := self._hierarchies.get(scope)) is None:
            with self.index.lock:  # whoever holds it may be making the same
                found = self._hierarchies.get(scope) or self.keep(Hierarchy(scope, self._grouped.get(scope)))
        return found

    def keep(self, hierarchy: Hierarchy) -> Hierarchy:
        scope = hierarchy.scope
        self._hierarchies[scope], self._latest[scope], self._grouped[scope] = hierarchy, hierarchy, hierarchy.grouped
        return hierarchy

    def latest_hierarchy(self, scope: Scope) -> Hierarchy:
        """The blocks on show, which an edit may have made out of date. Asking never waits for a layout."""
        return self._latest.get(scope) or self.hierarchy(scope)

    def group(self, scope: Scope) -> None:
        """Give blocks even to a graph that is small enough to be drawn flat."""
        with self.index.lock:
            if not self._grouped.get(scope):
                self._grouped[scope] = True
                self._changes += 1
                self._hierarchies.pop(scope, None)

    def invalidate(self, change: Change) -> None:
        """Call with the index's lock held."""
        self._changes += 1
        if change.everything:
            self._hierarchies.clear()
            self._cards.clear()
        for scope in change.rewired:
            self._hierarchies.pop(scope, None)
        for node in change.nodes:
            known = self._hierarchies.get(node.scope)
            if known and known.origins.get(node) != grouping_key(node):
                del self._hierarchies[node.scope]
        self._stale = self._stale or Change()
        self._stale.merge(change)  # not now: each step of a renaming would visit all readers again

    def card(self, node: GraphNode, hierarchy: Hierarchy) -> Card:
        if self._stale:
            for each in redrawn_nodes(self._stale):
                self._cards.pop(each, None)
            self._stale = None
        if caption := hierarchy.captions.get(node):
            return card_contents.node_card(node, self._look, caption)
        if (found := self._cards.get(node)) is None:
            found = self._cards[node] = card_contents.node_card(node, self._look)
        return found

    def is_current(self, scope: Scope) -> bool:
        """Whether the blocks last made for a scope still hold."""
        return scope in self._hierarchies

    def card_for(self, box: Box) -> Card | None:
        """The card that a plain node's or a folded block's box should have now. None for other boxes."""
        subject = box.subject
        with self.index.lock:
            if isinstance(subject, Block):
                return card_contents.block_card(subject, self.hierarchy(subject.nodes[0].scope))
            if isinstance(subject, GraphNode) and not box.docks:
                hierarchy = self.hierarchy(subject.scope)
                return None if subject in hierarchy.hosts else self.card(subject, hierarchy)
        return None

    def _plan(self, scope: Scope, arrangement: Arrangement, progress: Progress) -> Plan | None:
        """None if an edit came between. It reads without the lock, so that no edit has to wait for a picture."""
        lock = self.index.lock
        with lock:
            if arrangement.look != self._look:
                self._look, self._cards = arrangement.look, {}
            began, names = self._changes, dimension_names(self.index.main)
            scene = Scene(scope, self.index.revision, arrangement.look.horizontal, Panel(), names)

        def require_unchanged() -> None:
            if self._changes != began:
                raise _EditedMeanwhileError

        def hierarchy(scope: Scope) -> Hierarchy:
            found = self._hierarchies.get(scope) or Hierarchy(scope, self._grouped.get(scope))
            with lock:
                require_unchanged()
                return self._hierarchies.get(scope) or self.keep(found)

        def card(node: GraphNode, blocks: Hierarchy) -> Card:
            with lock:
                require_unchanged()
                progress.check()
                return self.card(node, blocks)

        plan = Plan(scene, arrangement, hierarchy, card, progress)
        try:
            ScopePlanner(plan, scope, scene.root).run()
        except Exception:  # half of an edit can raise anything
            with lock:
                if self._changes == began:
                    raise
        with lock:
            return plan if self._changes == began else None

    def build(self, scope: Scope, arrangement: Arrangement, progress: Progress | None = None) -> Scene:
        progress = progress or Progress()
        if (plan := self._plan(scope, arrangement, progress)) is None:
            progress.check()  # as a rule, the edit has asked for another picture
            with self.index.lock:
                plan = self._plan(scope, arrangement, progress)
        assert plan is not None
        scene = plan.scene
        compose(plan)
        for key, (dx, dy) in arrangement.dragged.items():
            if (box := scene.boxes.get(key)) and not any(box in each.docks for each in box.panel.boxes):
                drag(scene, box, dx, dy)
        return scene


def redrawn_nodes(change: Change) -> set[GraphNode]:
    """The changed nodes, and those that may show a changed constant as a row."""
    nodes = set(change.nodes)
    pending = [*change.values, *((node.scope, name) for node in nodes if not node.inputs for name in node.outputs)]
    while pending:
        scope, name = pending.pop()
        for reader in scope.consumers.get(name, ()):
            nodes.add(reader)
            pending += [(body, name) for body in reader.subgraphs]
    return nodes
