"""The primitive changes that every edit is made of. Nothing else writes to a model's protos.

`apply` changes the proto and its index together, notes what it touched, and returns the step that takes it back.
Steps trust their arguments: the functions that build them check what the user gave.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message

from onnxlens.core.graph.change import Change
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.entries import Entries
from onnxlens.core.graph.index import GraphNode, ModelIndex, Scope
from onnxlens.core.graph.wire import string_field

Target = ModelIndex | Scope | GraphNode
Patch = tuple[Array, Array]  # flat positions, and their values
ENTRY_LISTS = {
    "input": "inputs",
    "output": "outputs",
    "value_info": "value_info",
    "initializer": "initializers",
    "sparse_initializer": "sparse_initializers",
}


def entries_of(scope: Scope, field: str) -> Entries[Any]:
    entries: Entries[Any] = getattr(scope, ENTRY_LISTS[field])
    return entries


class Step(ABC):
    __slots__ = ()

    @abstractmethod
    def apply(self, change: Change) -> "Step": ...


@dataclass(frozen=True, slots=True)
class SetField(Step):
    """Set a scalar field of the model, a graph or a node. None clears it, which is not the same bytes as ''."""

    target: Target
    field: str
    value: str | bytes | int | None

    def apply(self, change: Change) -> "SetField":
        target, proto = self.target, self.target.proto
        old = getattr(proto, self.field) if proto.HasField(self.field) else None
        with _following(target, self.field, change):
            if self.value is None:
                proto.ClearField(self.field)
            elif isinstance(self.value, bytes):
                proto.MergeFromString(string_field(proto.DESCRIPTOR.fields_by_name[self.field].number, self.value))
            else:
                setattr(proto, self.field, self.value)
        return SetField(target, self.field, old)


@dataclass(frozen=True, slots=True)
class Splice(Step):
    """Replace items `start` to `stop` of a repeated field other than a graph's nodes.

    Only an inverse has `scopes`: those of the graphs that were taken out, so that undo brings back the same objects.
    """

    target: Target
    field: str
    start: int
    stop: int
    items: Sequence[Any]
    scopes: tuple[Scope, ...] = ()
    patch: Patch | None = None  # set if the new tensor is the old one with only these elements changed

    def apply(self, change: Change) -> "Splice":
        target, end = self.target, self.start + len(self.items)
        container = getattr(target.proto, self.field)
        old = container[self.start : self.stop]
        with _following(target, self.field, change):
            self._write(container)
            scopes = self._swap_scopes(old, container[self.start : end], change)
            if isinstance(target, Scope) and self.field in ENTRY_LISTS:
                names = entries_of(target, self.field).splice(self.start, self.stop, container[self.start : end])
                change.values.update((target, name) for name in names)
                if names[: len(old)] != names[len(old) :] and self.field != "value_info":
                    change.rewired.add(target)
        return Splice(target, self.field, self.start, end, old, scopes)

    def _write(self, container: Any) -> None:
        del container[self.start : self.stop]
        for position, item in enumerate(self.items, self.start):
            if isinstance(item, bytes):  # a name that is not UTF-8 can only come in through the parser
                number = self.target.proto.DESCRIPTOR.fields_by_name[self.field].number
                tail = container[position:]
                del container[position:]
                for name in (item, *tail):
                    self.target.proto.MergeFromString(string_field(number, name))
            elif isinstance(item, Message):
                _insert(container, position, item)
            else:
                container.insert(position, item)

    def _swap_scopes(self, old: list[Any], new: list[Any], change: Change) -> tuple[Scope, ...]:
        """Take out the scopes of the old items, and put in those of the new ones."""
        target = self.target
        if isinstance(target, GraphNode) and self.field == "attribute":
            return target.swap_subgraphs(self.start, old, new, self.scopes)
        if isinstance(target, ModelIndex) and self.field == "functions":
            gone = tuple(target.function_scopes[self.start : self.stop])
            come = [self.scopes[k].bind(item) if self.scopes else Scope(target, item) for k, item in enumerate(new)]
            target.function_scopes[self.start : self.stop] = come
            _exchange(target, gone, come, change)
            return gone
        return ()


@dataclass(frozen=True, slots=True)
class InsertNode(Step):
    """Put a node, new or removed earlier, into its scope."""

    node: GraphNode
    position: int

    def apply(self, change: Change) -> "RemoveNode":
        node, scope = self.node, self.node.scope
        _insert(scope.proto.node, self.position, node.proto)
        node.bind(scope.proto.node[self.position])
        _place(scope.nodes, self.position, node)
        scope.link(node)
        scope.index.nodes[node.id] = node
        _exchange(scope.index, (), node.subgraphs, change)
        _note_wiring(node, change)
        _refresh_owners(scope, change)
        return RemoveNode(node)


@dataclass(frozen=True, slots=True)
class RemoveNode(Step):
    node: GraphNode

    def apply(self, change: Change) -> InsertNode:
        node, scope = self.node, self.node.scope
        position = scope.position(node)
        del scope.proto.node[position], scope.nodes[position], scope.index.nodes[node.id]
        scope.unlink(node)
        _exchange(scope.index, node.subgraphs, (), change)
        _note_wiring(node, change)
        _refresh_owners(scope, change)
        return InsertNode(node, position)


@dataclass(frozen=True, slots=True)
class ReorderNodes(Step):
    """Put all of a scope's nodes in this order."""

    scope: Scope
    nodes: Sequence[GraphNode]

    def apply(self, change: Change) -> "ReorderNodes":
        scope, old = self.scope, tuple(self.scope.nodes)
        for position, node in enumerate(self.nodes):
            node.order = float(position)
        orders = {id(node.proto): node.order for node in old}
        scope.proto.node.sort(key=lambda proto: orders[id(proto)])
        scope.nodes[:] = self.nodes
        change.nodes.update(old)
        change.rewired.add(scope)
        return ReorderNodes(scope, old)


def _insert(container: Any, position: int, item: Message) -> None:
    """Inserting the item itself would parse it again, and protobuf's parser refuses deeply nested subgraphs."""
    container.insert(position, type(item)())
    container[position].CopyFrom(item)


def _place(nodes: list[GraphNode], position: int, node: GraphNode) -> None:
    before = nodes[position - 1].order if position else nodes[0].order - 2 if nodes else -1.0
    after = nodes[position].order if position < len(nodes) else before + 2
    node.order = (before + after) / 2
    nodes.insert(position, node)
    if not before < node.order < after:  # no float is left between the neighbours, so renumber them all
        for number, each in enumerate(nodes):
            each.order = float(number)


@contextmanager
def _following(target: Target, field: str, change: Change) -> Iterator[None]:
    """Bring the index up to date with what the body does to one field of `target`."""
    if isinstance(target, ModelIndex):
        imported = target.opsets
        yield
        if field in ("opset_import", "ir_version", "functions"):
            target.read_header()
            domains = {domain for domain, _ in imported.items() ^ target.opsets.items()}
            if field != "opset_import" or "" in domains or target.function_scopes:
                change.everything = True
            else:  # such as the import that comes with a plug-in's first node
                change.nodes.update(node for node in target.nodes.values() if node.domain in domains)
    elif isinstance(target, Scope):
        yield
        change.described.add(target)
        if target.is_function and field not in (*ENTRY_LISTS, "doc_string", "metadata_props"):
            if field != "opset_import":
                target.index.read_header()
            change.everything = True
        _refresh_owners(target, change)
    else:
        with _relinking(target, change):
            before = target.subgraphs
            yield
            target.bind(target.proto)
            gone = [scope for scope in before if scope not in target.subgraphs]
            _exchange(target.scope.index, gone, [scope for scope in target.subgraphs if scope not in before], change)
        _refresh_owners(target.scope, change)


@contextmanager
def _relinking(node: GraphNode, change: Change) -> Iterator[None]:
    reads, outputs = node.reads, node.outputs
    node.scope.unlink(node)
    try:
        yield
    finally:
        node.scope.link(node)
    change.nodes.add(node)
    if (reads, outputs) != (node.reads, node.outputs):
        names = {*reads} ^ {*node.reads} | ({*outputs, *node.outputs} if outputs != node.outputs else set())
        change.values.update((node.scope, name) for name in names if name)
        change.rewired.add(node.scope)


def _note_wiring(node: GraphNode, change: Change) -> None:
    change.nodes.add(node)
    change.values.update((node.scope, name) for name in node.reads + node.outputs if name)
    change.rewired.add(node.scope)


def _refresh_owners(scope: Scope, change: Change) -> None:
    """A change inside a subgraph is a change to every node around it, and to what those capture."""
    while owner := scope.owner:
        change.nodes.add(owner)
        touched = [name for place, name in change.values if place is scope]
        if any(_reads_from_outside(owner, name) != (name in owner.captures) for name in touched):
            with _relinking(owner, change):
                owner.captures = owner.find_captures()
        scope = owner.scope


def _reads_from_outside(owner: GraphNode, name: str) -> bool:
    return any((name in body.consumers or name in body.outputs) and not body.defines(name) for body in owner.subgraphs)


def _exchange(index: ModelIndex, gone: Sequence[Scope], come: Sequence[Scope], change: Change) -> None:
    for root in gone:
        index.unregister(root)
    for root in come:
        index.register(root)
    for root in (*gone, *come):
        for scope in root.walk():
            change.nodes.update(scope.nodes)
            change.rewired.add(scope)
