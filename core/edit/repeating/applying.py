"""Makes an edit again in one other layer, through the edit functions, so that a script shows it line by line."""

from functools import partial
from operator import is_

from onnx import AttributeProto

from onnxlens.core.blocks.origins import module_entries
from onnxlens.core.edit import declarations, nodes
from onnxlens.core.edit.attributes import expected_kind, is_plain, remove_attribute, set_attribute
from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.header import import_domain, remove_metadata, set_metadata
from onnxlens.core.edit.log import Slot
from onnxlens.core.edit.ordering import keep_sorted
from onnxlens.core.edit.repeating.constants import Constants, write_constants
from onnxlens.core.edit.repeating.counterparts import Counterparts
from onnxlens.core.edit.repeating.difference import NodeState
from onnxlens.core.edit.repeating.locating import Site
from onnxlens.core.edit.repeating.naming import name_in
from onnxlens.core.edit.rewiring import replace_uses
from onnxlens.core.edit.setting import write_item
from onnxlens.core.edit.values import rename_value, replace_reads
from onnxlens.core.edit.weights import remove_initializer
from onnxlens.core.errors import EditError
from onnxlens.core.graph.constants import find_stored, is_constant, same_elements
from onnxlens.core.graph.entries import renamed_entry
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.names import Names
from onnxlens.core.graph.protos import copy_of
from onnxlens.core.graph.text import text
from onnxlens.core.graph.traversal import is_read
from onnxlens.core.graph.types import type_from_proto
from onnxlens.core.operators.attributes import attribute_kind, attribute_value
from onnxlens.core.operators.schemas import schema_of
from onnxlens.core.wording import quoted

_SCALARS = (AttributeProto.INT, AttributeProto.FLOAT, AttributeProto.STRING)


class Repetition:
    """The edited layer is as the edit left it, and is the model for attributes and declarations."""

    def __init__(
        self, editor: Editor, site: Site, constants: Constants, found: Counterparts, old_names: dict[GraphNode, str]
    ) -> None:
        self._editor, self._site, self._constants, self._found = editor, site, constants, found
        self._difference, self._scope = constants.difference, found.scope
        self._twins = dict(found.nodes)
        self._names = {"": ""} | {k: v if isinstance(v, str) else v.name for k, v in found.values.items()}
        self._old_names = old_names
        self._known = {old_names[node]: twin.name for node, twin in found.nodes.items() if twin.name}
        self._known |= {old: new for old, new in self._names.items() if old not in self._known}
        self._new_names = Names()
        self.shown: list[GraphNode] = []  # the nodes that show the result best

    def run(self) -> None:
        """Within a transaction. Raises EditError if the edit does not fit."""
        difference = self._difference
        self._require_new()
        node_names = {node: self._name_node(node, state) for node, state in difference.added.items()}
        self._name_values()
        self._make_way()
        write_constants(self._editor, self._constants, self._found, self._names)
        for node, state in difference.added.items():
            self._add(node, state, node_names[node])
        self._change_nodes()
        self._change_inputs()
        self._change_outputs()
        self._declare()
        self._redirect()
        self._clear_away()
        self._rename()
        near = [
            *difference.added,
            *difference.changed,
            *(n for name in difference.constants for n in self._readers(name)),
        ]
        self.shown = [twin for node in near if (twin := self._twins.get(node)) and twin.alive]

    def _readers(self, name: str) -> list[GraphNode]:
        return self._difference.scope.readers(name)

    def _require_new(self) -> None:
        """The same node may have been put into this layer by hand."""
        known = dict(self._names)
        for node, change in self._difference.changed.items():  # where a new node takes over the name of a value
            known |= {name: "".join(self._twins[node].outputs[k : k + 1]) for k, name in change.outputs.items()}
        paired = set(self._found.nodes.values())
        for node, state in list(self._difference.added.items())[:1]:
            read = next(filter(None, map(known.get, state.inputs)), "")
            for other in self._scope.readers(read):
                is_alike = other.op_type == node.op_type and other.proto.attribute == node.proto.attribute
                if (
                    is_alike
                    and other not in paired
                    and self._is_own(other, read)
                    and self._reads_alike(state, other, known)
                ):
                    raise EditError(f"It has {other.describe()} there already.")

    def _is_own(self, reader: GraphNode, name: str) -> bool:
        """Whether a node is in this layer, or follows it and is in no other."""
        home = next((layer for layer in self._site.stack if reader in layer.members), None)
        if home or reader in self._difference.added:
            return home is self._found.layer
        return self._scope.producer(name) in self._found.nodes.values()

    def _reads_alike(self, state: NodeState, other: GraphNode, known: dict[str, str]) -> bool:
        def is_same(name: str, theirs: str) -> bool:
            new, own = self._constants.fresh.get(name), find_stored(self._scope, theirs)
            return bool(own and same_elements(new, own)) if new else known.get(name) == theirs

        return len(state.inputs) == len(other.inputs) and all(map(is_same, state.inputs, other.inputs))

    def _name_here(self, name: str) -> str:
        return name_in(self._found.layer, self._site.layer, name, self._known)

    def _neighbour(self, state: NodeState) -> GraphNode | None:
        """A node of this layer beside a new one: the nearest that it comes from, or else that it feeds."""
        scope, pending = self._difference.scope, [state]
        for each in pending:
            for producer in filter(None, (scope.producer(self._difference.renamed.get(n, n)) for n in each.inputs)):
                if producer in self._found.nodes:
                    return self._found.nodes[producer]
                if (added := self._difference.added.get(producer)) and added not in pending:
                    pending.append(added)
        around = (*self._difference.removed, *self._site.inputs, *self._difference.changed)
        return next((self._found.nodes[node] for node in around if node in self._found.nodes), None)

    def _name_node(self, node: GraphNode, state: NodeState) -> str:
        old, neighbour = state.fields["name"], self._neighbour(state)
        name = self._name_here(old)
        folders, title = neighbour.name.split("/")[:-1] if neighbour else [], self._found.layer.module
        if old and "/" not in old and title in folders:
            name = "/".join([*folders[: folders.index(title) + 1], old])
        leaving = [self._twins[each] for each in self._difference.removed]

        def is_taken(name: str) -> bool:
            return any(each not in leaving for each in self._editor.index.named(name))

        self._known[old] = name = name and self._new_names.fresh(name, is_taken)
        return name

    def _fresh_value(self, name: str) -> str:
        editor, scope = self._editor, self._scope
        return self._new_names.fresh(self._name_here(name), lambda each: editor.new_value_name(scope, each) != each)

    def _name_values(self) -> None:
        difference = self._difference
        self._new_names = Names()
        news = [name for state in difference.added.values() for name in (*state.inputs, *state.outputs)]
        news += [
            name
            for change in difference.changed.values()
            for name in (*change.inputs.values(), *change.outputs.values())
        ]
        news += [name for name, (_, new) in difference.constants.items() if new]
        for name in (*news, *(name for names in difference.listed.values() for name in names)):
            if name not in self._names:
                self._names[name] = self._fresh_value(name)

    def _make_way(self) -> None:
        """Free the names that the edit gives to something else."""
        difference, editor = self._difference, self._editor
        taken = {name for state in difference.added.values() for name in (*state.outputs, state.fields["name"])}
        taken |= {name for change in difference.changed.values() for name in change.outputs.values()}
        taken |= {*difference.gaps, *difference.constants, *difference.listed.get("input", ())}
        for node in difference.removed:
            if not (taken - {""}).isdisjoint((*node.outputs, self._old_names[node])):
                nodes.remove_node(editor, self._twins[node])
        for node, change in difference.changed.items():
            for position, name in change.outputs.items():
                nodes.set_output(editor, self._twins[node], position, self._names[name])
        for name, (_, new) in difference.constants.items():
            if new is None and name in self._names and name in difference.gaps:
                self._remove_constant(self._names[name])

    def _remove_constant(self, name: str) -> None:
        if self._scope.has_initializer(name):
            remove_initializer(self._editor, self._scope, name)
        for node in [each for each in self._scope.producers.get(name, ()) if is_constant(each)]:
            nodes.remove_node(self._editor, node)

    def _add(self, node: GraphNode, state: NodeState, name: str) -> None:
        editor, scope, neighbour = self._editor, self._scope, self._neighbour(state)
        inputs, outputs = ([self._names[each] for each in names] for names in (state.inputs, state.outputs))
        twin = self._twins[node] = nodes.add_node(editor, scope, node.op_type, inputs, outputs, name, node.domain)
        for attribute in state.attributes:
            self._copy_attribute(node, twin, attribute)
        if doc := state.fields["doc_string"]:
            nodes.set_node_field(editor, twin, "doc_string", doc)
        modules = [each.key for each in module_entries(node)]
        metadata = {key: value for key, value in state.metadata.items() if key not in modules}
        metadata |= {text(each.key): text(each.value) for each in (module_entries(neighbour) if neighbour else ())}
        for key, value in metadata.items():
            set_metadata(editor, key, value, twin)
        if schema_of(twin) is None and twin.function is None:  # nothing can infer its outputs
            for old, new in zip(node.outputs, outputs, strict=True):
                if (entry := node.scope.value_info.get(old)) and new not in scope.outputs:
                    write_item(editor, Slot(scope, "value_info", new), renamed_entry(entry, new))

    def _copy_attribute(self, node: GraphNode, twin: GraphNode, name: str) -> None:
        editor, attribute = self._editor, node.attribute(name)
        if attribute is None:
            if twin.attribute(name):
                remove_attribute(editor, twin, name)
            return
        kind = attribute_kind(attribute)
        expected = expected_kind(twin, name)
        keeps_kind = not attribute.ref_attr_name and (expected == kind or (expected is None and kind in _SCALARS))
        if keeps_kind and is_plain(value := attribute_value(attribute, editor.index.store)):
            set_attribute(editor, twin, name, value)
            return
        captures = twin.captures
        write_item(editor, Slot(twin, "attribute", name), copy_of(attribute))
        for old in [each for each in twin.captures if each not in captures]:
            if old not in self._names:
                raise EditError(f"It is not known what stands for {quoted(old)}, which the new {name} reads.")
            replace_reads(editor, self._scope, old, self._names[old], among=partial(is_, twin))
        keep_sorted(editor, twin)

    def _change_nodes(self) -> None:
        editor = self._editor
        for node, change in self._difference.changed.items():
            if change.is_rewiring:
                continue
            twin = self._twins[node]
            for field, value in change.fields.items():
                if field == "name" and value:
                    value = self._name_here(value)
                    value = value if value == twin.name else editor.new_node_name(value)
                nodes.set_node_field(editor, twin, field, value)
            import_domain(editor, self._scope.root, twin.domain)
            stale = [text(each.name) for each in twin.proto.attribute] if "op_type" in change.fields else []
            schema = schema_of(twin)
            for name in (*change.attributes, *(each for each in stale if schema and each not in schema.attributes)):
                self._copy_attribute(node, twin, name)
            for key, entry in change.metadata.items():
                if entry is not None:
                    set_metadata(editor, key, entry.replace(self._site.layer.title, self._found.layer.title), twin)
                elif Slot(twin, "metadata_props", key).current():
                    remove_metadata(editor, key, twin)

    def _change_inputs(self) -> None:
        editor, scope, names = self._editor, self._scope, self._names
        for node, slots in self._site.inputs.items():
            for position, name in sorted(slots.items(), reverse=True):
                nodes.connect(editor, self._twins[node], position, names[name])
        for node, change in self._difference.changed.items():
            for old in change.captures.keys() - self._site.redirections.keys():
                new = names[change.captures[old]]
                replace_reads(editor, scope, names[old], new, among=partial(is_, self._twins[node]))
        for name in self._difference.unlisted.get("input", ()):
            if names[name] in scope.inputs:
                declarations.remove_input(editor, scope, names[name])
        for name, entry in self._difference.listed.get("input", {}).items():
            if names[name] not in scope.inputs:
                declarations.append_entry(editor, scope, "input", renamed_entry(entry, names[name]))

    def _change_outputs(self) -> None:
        names, scope = self._names, self._scope
        gone = {names[old]: names[new] for old, new in self._difference.unlisted.get("output", {}).items()}
        wanted = [new for name in scope.outputs if (new := gone.get(name, name))]
        wanted += [names[name] for name in self._difference.listed.get("output", ()) if names[name] not in wanted]
        if wanted != scope.outputs.names:
            declarations.set_outputs(self._editor, scope, wanted)

    def _declare(self) -> None:
        editor, scope = self._editor, self._scope
        for name, entry in self._difference.declared.items():
            declarations.set_value_type(editor, scope, self._names[name], type_from_proto(entry.type))
        for name, doc in self._difference.described.items():
            declarations.set_value_doc(editor, scope, self._names.get(name, name), doc)

    def _redirect(self) -> None:
        editor, scope, difference = self._editor, self._scope, self._difference
        spared = {self._twins[node] for node in (*difference.added, *difference.removed)}
        moves = []
        for name, (new, staying) in self._site.redirections.items():
            left = spared | {self._twins[node] for node in staying if node in self._twins}
            left |= {self._twins[node] for node, slots in self._site.inputs.items() if name in slots.values()}
            old = self._names[name]
            moves.append((name, old, self._names[new], [each for each in scope.readers(old) if each not in left]))
        for _, old, new, readers in moves:
            for reader in readers:
                for position in [k for k, each in enumerate(reader.inputs) if each == old]:
                    nodes.connect(editor, reader, position, new)
                if old in reader.captures:
                    replace_reads(editor, scope, old, new, among=partial(is_, reader))
                    keep_sorted(editor, reader)
        for name, old, new, _ in moves:  # the last layer may feed a graph output where the others feed a layer
            if old in scope.outputs and (name in difference.taken_over or name not in difference.scope.outputs):
                replace_uses(editor, scope, old, new)

    def _clear_away(self) -> None:
        scope = self._scope
        for twin in [self._twins[node] for node in reversed(self._difference.removed) if self._twins[node].alive]:
            if used := [name for name in twin.outputs if name and is_read(scope, name)]:
                raise EditError(f"It still needs {quoted(used[0])}, which the edit would remove.")
            nodes.remove_node(self._editor, twin)
        for name, (_, new) in self._difference.constants.items():
            if new is None and name in self._names and not is_read(scope, self._names[name]):
                self._remove_constant(self._names[name])

    def _rename(self) -> None:
        ours, theirs = self._difference.scope, self._scope
        for old, new in self._difference.renamed.items():
            name = self._names[old]
            if name in theirs.outputs and new not in ours.outputs:
                raise EditError(f"{quoted(name)} is a graph output, whose name callers rely on.")
            if self._name_here(new) != name:
                rename_value(self._editor, theirs, name, self._fresh_value(new))
