"""What the latest edits have changed, however they went about it. It is found by taking them back for a moment."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from onnx import TypeProto, ValueInfoProto

from onnxlens.core.edit.declarations import DECLARING
from onnxlens.core.edit.editor import Formula
from onnxlens.core.edit.history import History, Transaction
from onnxlens.core.edit.log import EditLog
from onnxlens.core.edit.steps import entries_of
from onnxlens.core.errors import EditError
from onnxlens.core.graph.constants import constant_tensor, find_stored, same_elements
from onnxlens.core.graph.index import GraphNode, Scope, by_order
from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.graph.text import text
from onnxlens.core.graph.traversal import enclosing, is_read, scopes_reading

INTERFACE = ("input", "output")
Slots = dict[int, str]  # names by position


class SpreadError(EditError):
    """The edits reach further than one layer, so taking in earlier ones cannot help."""


class NodeState(NamedTuple):
    fields: dict[str, str]
    attributes: dict[str, object]  # only to compare
    metadata: dict[str, str]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    captures: tuple[str, ...]
    is_constant: bool


class ValueState(NamedTuple):
    source: object  # a node and its port, "stored" or "input"; None if nothing defines it
    tensor: Tensor | None
    entries: dict[str, Any]  # by the DECLARING fields
    is_read: bool
    identity: object  # of a constant; it stays through a renaming


def _node_state(node: GraphNode) -> NodeState | None:
    if not node.alive:
        return None
    proto = node.proto
    fields = {"op_type": node.op_type, "domain": node.domain, "name": node.name, "doc_string": text(proto.doc_string)}
    attributes: dict[str, object] = {}
    for each in proto.attribute:  # a graph that is edited stays the same scope
        graphs = [scope for scope in node.subgraphs if scope.label.partition("[")[0] == each.name]
        attributes[text(each.name)] = graphs or each.SerializeToString()
    metadata = {text(each.key): text(each.value) for each in proto.metadata_props}
    is_constant = len(node.outputs) == 1 and constant_tensor(node) is not None
    return NodeState(fields, attributes, metadata, node.inputs, node.outputs, node.captures, is_constant)


def _value_state(log: EditLog, scope: Scope, name: str) -> ValueState:
    producer, tensor = scope.producer(name), find_stored(scope, name) if scope.defines(name) else None
    source: object = "stored" if tensor else "input" if name in scope.inputs else None
    if producer and not tensor:
        source = producer, producer.outputs.index(name)
    entries = {each: entry for each in DECLARING if (entry := entries_of(scope, each).get(name)) is not None}
    return ValueState(source, tensor, entries, is_read(scope, name), producer or log.first_name(scope, name))


class NodeChange(NamedTuple):
    """In each mapping, the new contents of what differs. None is an item that went."""

    fields: dict[str, str]
    attributes: list[str]
    metadata: dict[str, str | None]
    inputs: Slots
    outputs: Slots
    captures: dict[str, str]  # what its subgraphs read in place of a value

    @property
    def is_rewiring(self) -> bool:
        return not (self.fields or self.attributes or self.metadata or self.outputs)


@dataclass
class Difference:
    """Of one graph. A value that was renamed goes by its old name, and a Constant counts as a value."""

    scope: Scope
    formulas: list[Formula]
    renamed: dict[str, str] = field(default_factory=dict)
    added: dict[GraphNode, NodeState] = field(default_factory=dict)
    removed: list[GraphNode] = field(default_factory=list)
    changed: dict[GraphNode, NodeChange] = field(default_factory=dict)
    constants: dict[str, tuple[Tensor | None, Tensor | None]] = field(default_factory=dict)  # before and after
    listed: dict[str, dict[str, Any]] = field(default_factory=dict)  # new inputs and outputs, with their entries
    unlisted: dict[str, dict[str, str]] = field(default_factory=dict)  # those that went, with any that took the place
    declared: dict[str, ValueInfoProto] = field(default_factory=dict)  # values that were given a type
    described: dict[str, str] = field(default_factory=dict)
    taken_over: dict[str, str] = field(default_factory=dict)  # graph outputs whose names passed to older values
    gaps: set[str] = field(default_factory=set)  # values and constants that are gone, and still read

    @property
    def is_structural(self) -> bool:
        return any((self.added, self.removed, self.changed, self.constants, self.listed, self.unlisted, self.declared))

    def __bool__(self) -> bool:
        return self.is_structural or bool(self.renamed or self.described)


class Rewinder:
    """Within a rehearsal: takes back one edit after another, and keeps how they had left what they touched."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._nodes: dict[GraphNode, NodeState | None] = {}
        self._order: dict[GraphNode, float] = {}
        self._values: dict[Scope, dict[str, ValueState]] = {}
        self._lists: dict[tuple[Scope, str], list[str]] = {}
        self._gone: set[Scope] = set()
        self._formulas: list[Formula] = []

    def take_back(self, transaction: Transaction) -> None:
        change = transaction.change
        for node in change.nodes - self._nodes.keys():
            self._nodes[node], self._order[node] = _node_state(node), node.order
            self._values.setdefault(node.scope, {})
        for scope, name in [*change.values, *((n.scope, name) for n in change.nodes for name in n.outputs if name)]:
            if name not in (known := self._values.setdefault(scope, {})):
                known[name] = _value_state(self._history.log, scope, name)
        for scope in self._values:
            if (scope, "input") not in self._lists:
                self._lists |= {(scope, each): list(entries_of(scope, each)) for each in INTERFACE}
                self._gone |= set() if scope.alive else {scope}
        self._formulas[:0] = transaction.formulas
        for step in reversed(transaction.steps):
            self._history.apply(step)

    def difference(self) -> Difference | None:
        """From the model as it is now to what the edits made of it."""
        scopes = [scope for scope in self._values if scope.alive and scope not in self._gone]
        found = [each for each in map(self._difference_in, scopes) if each]
        if any(each.added or each.removed or each.changed or each.constants for each in found):
            found = [
                each for each in found if any((each.added, each.removed, each.changed, each.constants, each.renamed))
            ]
        found = [inner for inner in found if not any(_follows(inner, outer) for outer in found)]
        if found[1:]:
            raise SpreadError("The edit is in several graphs, and not in one layer.")
        return _where_read(found[0]) if found else None

    def _difference_in(self, scope: Scope) -> Difference:
        result = Difference(scope, list(self._formulas))
        values = {
            name: (_value_state(self._history.log, scope, name), after)
            for name, after in sorted(self._values[scope].items())
        }
        result.renamed = _renamings(values)
        old_names = {new: old for old, new in result.renamed.items()}
        for old, new in result.renamed.items():
            values[old] = values[old][0], values.pop(new)[1]
        lists = {each: [old_names.get(name, name) for name in self._lists[scope, each]] for each in INTERFACE}
        result.taken_over = _taken_over(values)
        old_names |= result.taken_over

        def as_before(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(old_names.get(name, name) for name in names)

        for node in sorted((each for each in self._nodes if each.scope is scope), key=self._order.__getitem__):
            before, after = _node_state(node), self._nodes[node]
            if after:
                inputs, outputs, captures = map(as_before, (after.inputs, after.outputs, after.captures))
                after = after._replace(inputs=inputs, outputs=outputs, captures=captures)
            if before and after:
                if any(change := _node_change(before, after)):
                    result.changed[node] = change
            elif after and not after.is_constant:
                result.added[node] = after
            elif before and not before.is_constant:
                result.removed.append(node)
        result.removed.sort(key=by_order)
        for name, (was, now) in values.items():
            if (was.tensor or now.tensor) and not _holds_the_same(was.tensor, now.tensor):
                result.constants[name] = was.tensor, now.tensor
            if now.is_read and ((was.source and not now.source) or (was.tensor and not now.tensor)):
                result.gaps.add(name)
        for each in INTERFACE:
            _compare_lists(result, each, lists[each], values)
        _compare_declarations(result, values)
        return result


Values = dict[str, tuple[ValueState, ValueState]]  # before and after


def _where_read(difference: Difference) -> Difference:
    """A weight that only subgraphs read is theirs, wherever it is stored. Merged decoders have their layers there."""
    names = [*difference.constants, *difference.renamed]
    others = replace(difference, constants={}, renamed={}, gaps=set())
    if others or not names or not all(find_stored(difference.scope, name) for name in names):
        return difference
    reading = (
        each
        for each in scopes_reading(difference.scope, names[0])
        for node in each.readers(names[0])
        if names[0] in node.inputs
    )
    return replace(difference, scope=next(reading, difference.scope))


def _follows(inner: Difference, outer: Difference) -> bool:
    """Whether a subgraph has changed only in that a value which it captures was renamed or replaced."""
    if (
        outer.scope not in enclosing(inner.scope.parent)
        or inner.added
        or inner.removed
        or inner.constants
        or inner.renamed
    ):
        return False
    moves = {*outer.renamed.items(), *(move for change in outer.changed.values() for move in change.captures.items())}
    return all(
        change.is_rewiring
        and moves.issuperset(("".join(node.inputs[k : k + 1]), new) for k, new in change.inputs.items())
        for node, change in inner.changed.items()
    )


def _holds_the_same(old: Tensor | None, new: Tensor | None) -> bool:
    return bool(old and new and (old.proto == new.proto or same_elements(old, new)))


def _renamings(values: Values) -> dict[str, str]:
    """A name has gone without a trace, and a new one stands for the same port, tensor or input."""
    come: dict[object, list[str]] = {}
    for name, (was, now) in values.items():
        if now.source and not (was.source or was.is_read):
            come.setdefault(_meaning(now), []).append(name)
    gone = [name for name, (was, now) in values.items() if was.source and not (now.source or now.is_read)]
    return {old: heirs.pop(0) for old in gone if (heirs := come.get(_meaning(values[old][0])))}


def _meaning(state: ValueState) -> object:
    if state.source == "input":
        return getattr(state.entries["input"], "type", TypeProto()).SerializeToString()
    return state.identity if state.tensor else state.source


def _taken_over(values: Values) -> dict[str, str]:
    """When the node before a graph output is bypassed, what it read takes that output's name."""
    gone = {was.source: name for name, (was, now) in values.items() if not (now.source or now.is_read)}
    outputs = ((name, now.source) for name, (was, now) in values.items() if "output" in was.entries and was.source)
    return {name: gone[source] for name, source in outputs if isinstance(source, tuple) and source in gone}


def _slots(old: tuple[str, ...], new: tuple[str, ...]) -> Slots:
    padded = [[*names, *[""] * (max(len(old), len(new)) - len(names))] for names in (old, new)]
    return {position: now for position, (was, now) in enumerate(zip(*padded, strict=True)) if was != now}


def _node_change(old: NodeState, new: NodeState) -> NodeChange:
    holds_value = old.is_constant and new.is_constant
    attributes = [key for key in old.attributes | new.attributes if old.attributes.get(key) != new.attributes.get(key)]
    gone = [name for name in old.captures if name not in new.captures]
    come = [name for name in new.captures if name not in old.captures]
    return NodeChange(
        {key: value for key, value in new.fields.items() if value != old.fields[key]},
        [] if holds_value else attributes,
        {key: now for key in old.metadata | new.metadata if (now := new.metadata.get(key)) != old.metadata.get(key)},
        _slots(old.inputs, new.inputs),
        _slots(old.outputs, new.outputs),
        dict(zip(gone, come, strict=True)) if len(gone) == len(come) and not attributes else {},
    )


def _compare_lists(result: Difference, which: str, new: list[str], values: Values) -> None:
    old = entries_of(result.scope, which).names
    was_there, is_there = set(old), set(new)
    if which == "input" and result.scope.index.proto.ir_version < 4:  # a weight's entry comes and goes with it
        was_there |= {name for name, (before, after) in result.constants.items() if after and not before}
        is_there |= {name for name, (_, after) in result.constants.items() if not after}
    come = {name: values[name][1].entries[which] for name in new if name not in was_there}
    places = dict(zip(old, new, strict=False))
    if gone := {name: places[name] if places.get(name) in come else "" for name in old if name not in is_there}:
        result.unlisted[which] = gone
    if come:
        result.listed[which] = come


def _compare_declarations(result: Difference, values: Values) -> None:
    """Other edits refresh the types downstream, and will again in each layer. Only those of inputs never follow."""
    follows = result.is_structural
    for name, (was, now) in values.items():
        for which, entry in now.entries.items():
            old = was.entries.get(which)
            if not isinstance(entry, ValueInfoProto) or (old is None and which != "value_info"):
                continue
            if entry.doc_string != (old.doc_string if old else ""):
                result.described[name] = text(entry.doc_string)
            elif (old is None or old.type != entry.type) and (not follows or (which == "input" and not now.tensor)):
                result.declared[name] = entry
        if was.tensor and now.tensor and (doc := _doc(now.tensor)) != _doc(was.tensor):
            result.described[name] = doc
    # One type was set, and the rest followed from it.
    inputs = {name: entry for name, entry in result.declared.items() if name in result.scope.inputs}
    made = [(node.order, name) for name in result.declared if (node := result.scope.producer(name))]
    result.declared = inputs or {name: result.declared[name] for _, name in sorted(made)[:1]}


def _doc(tensor: Tensor) -> str:
    return text(getattr(tensor.proto, "doc_string", ""))
