"""The differences that follow from a correspondence."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest

from onnx import AttributeProto, FunctionProto

from onnxlens.core.analysis.diff.contents import attribute_key, same_tensor, tensor_change, tensors_of, written_alike
from onnxlens.core.analysis.diff.correspondence import Correspondence, weight_names
from onnxlens.core.analysis.diff.differences import Detail, Difference, Kind, ValueKey, What, node_title
from onnxlens.core.edit.header import MODEL_FIELDS
from onnxlens.core.graph.constants import find_stored
from onnxlens.core.graph.index import GraphNode, ModelIndex, Scope
from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.graph.text import canonical_domain, text
from onnxlens.core.graph.traversal import fed_inputs
from onnxlens.core.operators.registry import schema_of
from onnxlens.core.progress import Progress
from onnxlens.core.scene.looks import input_label
from onnxlens.core.scene.notation import attribute_text, tensor_text


def header_differences(old: ModelIndex, new: ModelIndex) -> Iterator[Difference]:
    def tables(index: ModelIndex) -> dict[What, dict[str, str]]:
        proto = index.proto
        fields = {label: getattr(proto, name) for name, label in MODEL_FIELDS.items()}
        return {
            "opset": {domain or "ai.onnx": str(version) for domain, version in index.opsets.items()},
            "property": {
                label: str(value) if isinstance(value, int) else text(value) for label, value in fields.items()
            },
            "metadata": {
                text(each.key): text(each.value) for each in (*proto.graph.metadata_props, *proto.metadata_props)
            },
            "function": {"/".join(filter(None, key)): _signature(body) for key, body in index.functions.items()},
        }

    after = tables(new)
    for what, before in tables(old).items():
        yield from _keyed(what, before, after[what])
    for label, name in (("graph name", "name"), ("graph description", "doc_string")):
        if (texts := [text(getattr(each.proto.graph, name)) for each in (old, new)])[0] != texts[1]:
            yield Difference("renamed" if name == "name" else "described", "property", label, (Detail("", *texts[:2]),))


def _signature(body: Scope) -> str:
    proto = body.proto
    assert isinstance(proto, FunctionProto)
    opsets = [f"{canonical_domain(each.domain) or 'ai.onnx'} {each.version}" for each in proto.opset_import]
    return ", ".join(sorted(map(text, proto.attribute)) + sorted(opsets))


def _keyed(what: What, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Difference]:
    for key in {**old, **new}:
        if old.get(key) != new.get(key):
            kind: Kind = "added" if key not in old else "removed" if key not in new else "changed"
            yield Difference(kind, what, key, (Detail("", old.get(key, ""), new.get(key, "")),))


class Listing:
    def __init__(self, pairs: Correspondence, same: dict[tuple[ValueKey, ValueKey], bool], progress: Progress) -> None:
        self.pairs, self._same, self._progress = pairs, same, progress
        pairs.pair_weights(same)
        self.found: list[Difference] = []
        for old, new in pairs.scopes.items():
            if isinstance(old.proto, FunctionProto) and isinstance(new.proto, FunctionProto):
                defaults = tuple(self._attributes(old.proto.attribute_proto, new.proto.attribute_proto))
                self.found += [Difference("changed", "function", text(new.proto.name), defaults)] * bool(defaults)
            self.found += [*self._inputs(old, new), *self._nodes(old, new), *self._outputs(old, new)]

    def _inputs(self, old: Scope, new: Scope) -> Iterator[Difference]:
        known = {name: found[1] for name in fed_inputs(old) if (found := self.pairs.values.get((old, name)))}
        return self._interface("input", old, new, fed_inputs(old), fed_inputs(new), known)

    def _outputs(self, old: Scope, new: Scope) -> Iterator[Difference]:
        return self._interface("output", old, new, [*old.outputs], [*new.outputs], self.pairs.outputs[old])

    def _interface(
        self, what: What, old: Scope, new: Scope, olds: list[str], news: list[str], known: dict[str, str]
    ) -> Iterator[Difference]:
        kept = set(known.values())
        old_places = _places(name for name in olds if name in known)
        new_places = _places(name for name in news if name in kept)
        for name in olds:
            if name not in known:
                yield Difference(
                    "removed", what, name, (Detail("", str(old.declared_type(name)), ""),), _old=(old, name)
                )
        for before, places in old_places.items():
            after, details = known[before], []
            if places != new_places[after]:
                listed = (_places(olds)[before], _places(news)[after])
                details.append(Detail("position", ", ".join(map(str, listed[0])), ", ".join(map(str, listed[1]))))
            if old.declared_type(before) != new.declared_type(after) and old is old.index.main:
                details.append(Detail("type", str(old.declared_type(before)), str(new.declared_type(after))))
            if what == "output" and not self.pairs.reads_the_same((old, before), (new, after)):
                details.append(Detail("comes from", _source(old, before), _source(new, after)))
            renamed = [Detail("name", before, after)] * (before != after)
            if details or (renamed and old is old.index.main):
                kind: Kind = "changed" if details else "renamed"
                yield Difference(kind, what, after, (*renamed, *details), None, (old, before), (new, after))
        for name in news:
            if name not in kept:
                yield Difference("added", what, name, (Detail("", "", str(new.declared_type(name))),), _new=(new, name))

    def _nodes(self, old: Scope, new: Scope) -> Iterator[Difference]:
        """In the new graph's order, each removed node after the last one before it that stayed."""
        pairs, last = self.pairs, None
        removed: dict[GraphNode | None, list[Difference]] = {}
        for node in old.nodes:
            if node in pairs.nodes:
                last = pairs.nodes[node]
            else:
                removed.setdefault(last, []).append(Difference("removed", "node", node_title(node), _old=node))
        yield from removed.get(None, ())
        for node in new.nodes:
            if (before := pairs.sources.get(node)) is None:
                yield Difference("added", "node", node_title(node), _new=node)
            elif found := self._node(before, node):
                yield found
            yield from removed.get(node, ())

    def _node(self, old: GraphNode, new: GraphNode) -> Difference | None:
        self._progress.check()
        details = []
        if (old.domain, old.op_type, old.proto.overload) != (new.domain, new.op_type, new.proto.overload):
            details.append(Detail("operator", operator_name(old), operator_name(new)))
        if old.proto.attribute or new.proto.attribute:
            details += self._attributes(old.proto.attribute, new.proto.attribute)
        for position, (before, after) in enumerate(zip_longest(old.inputs, new.inputs, fillvalue="")):
            if not self.pairs.reads_the_same((old.scope, before), (new.scope, after)):
                label = f"input {input_label(new, position, schema_of(new))}"
                details.append(Detail(label, _source(old.scope, before), _source(new.scope, after)))
        renamed = [Detail("name", old.name, new.name)] * (old.name != new.name)
        for position, (before, after) in enumerate(zip_longest(old.outputs, new.outputs, fillvalue="")):
            if before != after:
                (renamed if before and after else details).append(Detail(f"output {position}", before, after))
        kind: Kind = "changed" if details else "renamed" if renamed else "described"
        if old.proto.doc_string != new.proto.doc_string:
            renamed.append(Detail("description", text(old.proto.doc_string), text(new.proto.doc_string)))
        return (
            Difference(kind, "node", node_title(new), (*details, *renamed), None, old, new)
            if details or renamed
            else None
        )

    def _attributes(self, old: Iterable[AttributeProto], new: Iterable[AttributeProto]) -> Iterator[Detail]:
        olds, news = ({text(each.name): each for each in side} for side in (old, new))
        stores = self.pairs.old.store, self.pairs.new.store
        for name in {**olds, **news}:
            before, after = olds.get(name), news.get(name)
            notes = []
            if before is not None and after is not None:
                if written_alike(before, after):
                    continue
                tensors = zip(tensors_of(before, stores[0]), tensors_of(after, stores[1]), strict=False)
                notes = [
                    tensor_change(*pair, self._progress)[0]
                    for pair in tensors
                    if not same_tensor(*pair, self._progress)
                ]
                if not notes and attribute_key(before) == attribute_key(after):
                    continue
            shown = [
                "" if each is None else attribute_text(each, store)
                for each, store in zip((before, after), stores, strict=True)
            ]
            note = "; ".join(notes) if shown[0] == shown[1] or "‹" in shown[0] else ""
            yield Detail(name, shown[0], shown[1], note or "other values" * (shown[0] == shown[1]))

    def weights(self) -> Iterator[Difference]:
        """One that only added or removed nodes read goes without saying."""
        pairs = self.pairs
        total, done = sum(len(weight_names(scope)) for scope in pairs.scopes), 0
        for old, new in pairs.scopes.items():
            for name in weight_names(old):
                self._progress.report(done := done + 1, total)
                if partner := pairs.values.get((old, name)):
                    yield from self._weight((old, name), partner)
                elif _stands_alone(old, name, pairs.nodes):
                    yield Difference(
                        "removed", "initializer", name, (Detail("", _type(old, name), ""),), _old=(old, name)
                    )
            for name in weight_names(new):
                if not pairs.has_source((new, name)) and _stands_alone(new, name, pairs.sources):
                    yield Difference(
                        "added", "initializer", name, (Detail("", "", _type(new, name)),), _new=(new, name)
                    )

    def _weight(self, old: ValueKey, new: ValueKey) -> Iterator[Difference]:
        before, after = old[0].initializer(old[1]), new[0].initializer(new[1])
        assert before is not None
        assert after is not None
        renamed = [Detail("name", old[1], new[1])] * (old[1] != new[1])
        fed = ["yes" if name in scope.inputs else "no" for scope, name in (old, new)]
        if fed[0] != fed[1] and min(self.pairs.old.proto.ir_version, self.pairs.new.proto.ir_version) >= 4:
            yield Difference("changed", "input", new[1], (Detail("can be fed", fed[0], fed[1]),), None, old, new)
        if self._same.get((old, new)) or ((old, new) not in self._same and same_tensor(before, after, self._progress)):
            yield from [Difference("renamed", "initializer", new[1], (*renamed,), None, old, new)] * bool(renamed)
            return
        note, distance = tensor_change(before, after, self._progress)
        retyped = [Detail("type", str(before.type), str(after.type))] * (before.type != after.type)
        details = (*renamed, *retyped, Detail("values", _spelled(before), _spelled(after), note))
        yield Difference("changed", "initializer", new[1], details, distance.max_abs if distance else None, old, new)


def _places(names: Iterable[str]) -> dict[str, list[int]]:
    """A graph may give one value as several of its outputs."""
    found: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        found.setdefault(name, []).append(place)
    return found


def operator_name(node: GraphNode) -> str:
    return "/".join(filter(None, (node.domain, node.op_type, text(node.proto.overload))))


def _stands_alone(scope: Scope, name: str, matched: Mapping[GraphNode, GraphNode]) -> bool:
    readers = scope.consumers.get(name, ())
    return not readers or any(node in matched for node in readers)


def _type(scope: Scope, name: str) -> str:
    return str(scope.declared_type(name))


def _spelled(tensor: Tensor) -> str:
    return "" if (shown := tensor_text(tensor)).startswith("‹") else shown


def _source(scope: Scope, name: str) -> str:
    """A value by its name, and what tells it from a namesake."""
    if (constant := find_stored(scope, name)) is not None:
        return f"{name} = {tensor_text(constant)}"
    producer = (scope.home(name) or scope).producer(name)
    return f"{name} ({producer.op_type})" if producer else name
