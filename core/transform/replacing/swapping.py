"""Puts planned nodes into a draft in the place of their matches, and clears away what then has no use."""

from collections.abc import Callable, Iterable
from functools import partial
from operator import is_

from onnx import NodeProto, helper

from onnxlens.core.blocks.origins import module_entries
from onnxlens.core.edit.dead_code import drop_stale_entries, remove_unread_constants
from onnxlens.core.edit.declarations import append_entry
from onnxlens.core.edit.header import import_domain
from onnxlens.core.edit.nodes import insert_node
from onnxlens.core.edit.ordering import keep_sorted
from onnxlens.core.edit.steps import RemoveNode, Splice
from onnxlens.core.edit.values import replace_reads
from onnxlens.core.edit.weights import add_constant
from onnxlens.core.errors import TransformError
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.traversal import is_read, successors
from onnxlens.core.graph.types import UNKNOWN, ValueType, type_to_proto
from onnxlens.core.operators.schema import parameter_label
from onnxlens.core.operators.schemas import schemas
from onnxlens.core.patterns.match import Match
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.passes.bypassing import bypass
from onnxlens.core.transform.replacing.plan import NewNode, Plan, is_new
from onnxlens.core.wording import listing, quoted


class CycleError(TransformError):
    pass


class Swapper:
    """All plans are made before the first is applied, so this follows the values that earlier ones have replaced."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._moved: dict[tuple[Scope, str], str] = {}
        self._released: list[tuple[Scope, str]] = []  # values that have lost a reader
        self._matched: list[GraphNode] = []
        self._replaced: list[GraphNode] = []  # those of the matches whose results do not live on
        self._made: set[GraphNode] = set()
        self._former: dict[str, ValueType] = {}  # of the results of the match at hand
        self._domains: dict[tuple[Scope, str], None] = {}

    def _current(self, scope: Scope, name: str) -> str:
        home: Scope | None = scope
        while home is not None:
            if (home, name) in self._moved:
                name = self._moved[home, name]
            else:
                home = None if home.defines(name) else home.parent
        return name

    def swap(self, match: Match, plan: Plan) -> bool:
        """False if nothing changed."""
        draft, scope, last = self._draft, match.scope, match.nodes[-1]
        revision, after = draft.index.revision, scope.position(last) + 1
        following = next(iter(scope.nodes[after : after + 1]), None)
        results = {old if scope.defines(old) else self._current(scope, old): new for old, new in plan.results.items()}
        reads = {each for node in plan.nodes for each in node.inputs if isinstance(each, str) and not is_new(each)}
        reads |= {each for each in (*plan.results.values(), *plan.fed.values()) if not is_new(each)}
        names = {name: self._current(scope, name) for name in reads}  # '' stays: it is an input that is left out
        readers = {old: set(scope.consumers.get(old, ())) for old in results}
        self._former = {old: draft.type_of(scope, old) for old in results}  # gone once their nodes are
        for old, new in results.items():
            # A new value takes the old one's name, unless the old one lives on. An output's name must go with it.
            if is_new(new) and new not in names and (old not in reads or old in scope.outputs):
                names[new], names[old] = old, self._vacate(scope, old, is_kept=old in reads)
        made = [self._insert(last, node, names, following) for node in plan.nodes]
        for old, new in plan.fed.items():
            replace_reads(draft, scope, self._current(scope, old), names[new], among=match.nodes.__contains__)
        for old, new in results.items():
            if names[new] != old:
                self._redirect(scope, old, names[new], readers[old].__contains__)
        self._require_order(made)
        self._matched += match.nodes
        self._made.update(made)
        self._replaced += match.nodes if plan.results and not any(old in reads for old in results) else ()
        return draft.index.revision != revision

    def _vacate(self, scope: Scope, name: str, is_kept: bool) -> str:
        """Free a value's name. Gives its new one, if its node has to stay."""
        draft, node = self._draft, scope.producers[name][0]
        if not is_kept and len(node.outputs) == 1:
            self._remove(node)
            return ""
        fresh, position = draft.new_value_name(scope, f"{node.name or name}_output"), node.outputs.index(name)
        draft.apply(Splice(node, "output", position, position + 1, [fresh]))
        return fresh

    def _remove(self, node: GraphNode) -> None:
        self._released += [(node.scope, name) for name in node.reads if name]
        self._draft.apply(RemoveNode(node))

    def _insert(self, like: GraphNode, new: NewNode, names: dict[str, str], following: GraphNode | None) -> GraphNode:
        """It is named after the last matched node, and is put in that node's block."""
        draft, scope = self._draft, like.scope
        is_heir = not like.alive and like.op_type == new.op_type and names.get(new.outputs[0]) == like.outputs[0]
        folder, slash, _ = like.name.rpartition("/")
        stem = folder + slash if slash else f"{like.name}_" * bool(like.name)
        name = like.name if is_heir and like.name else draft.new_node_name(stem + (new.label or new.op_type))
        schema = schemas.find(new.op_type, new.domain, scope.opset(new.domain))
        proto = NodeProto(op_type=new.op_type, name=name, attribute=new.attributes, metadata_props=module_entries(like))
        if new.domain:
            proto.domain = new.domain
        for place, each in enumerate(new.inputs):
            role = parameter_label(schema.inputs if schema else (), place).replace("[", "_").rstrip("]")
            proto.input.append(
                names[each] if isinstance(each, str) else add_constant(draft, scope, f"{name}_{role}", each)
            )
        for place, each in enumerate(new.outputs):
            if each not in names:
                names[each] = draft.new_value_name(scope, f"{name}_output_{place}")
            elif new.is_undefined:
                self._declare_as_before(scope, names[each], new)
            proto.output.append(names[each])
        node = insert_node(draft, scope, scope.position(following) if following else len(scope.nodes), proto)
        for captured in node.captures:
            replace_reads(draft, scope, captured, self._current(scope, captured), among=partial(is_, node))
        draft.origins[node] = like
        self._domains[scope.root, new.domain] = None
        return node

    def _declare_as_before(self, scope: Scope, name: str, new: NewNode) -> None:
        draft, known = self._draft, self._former.get(name, UNKNOWN)
        draft.note(f"Nothing defines {quoted(f'{new.domain}.{new.op_type}')}, so it needs a plug-in to run.")
        if known.kind != "unknown" and name not in scope.value_info and name not in scope.outputs:
            append_entry(draft, scope, "value_info", helper.make_value_info(name, type_to_proto(known)))
            draft.note("Its outputs are declared with the types of the values that they replace.")

    def _redirect(self, scope: Scope, old: str, new: str, among: Callable[[GraphNode], bool]) -> None:
        draft, node = self._draft, scope.producers[old][0]
        if old not in scope.outputs:
            replace_reads(draft, scope, old, new, among)
            self._moved[scope, old] = new
            if source := scope.producer(new):
                self._require_order([source])
        elif len(node.outputs) > 1:
            self._vacate(scope, old, is_kept=True)
            self._require_order(
                [insert_node(draft, scope, len(scope.nodes), helper.make_node("Identity", [new], [old]))]
            )
        else:
            self._released += [(scope, name) for name in node.reads if name]
            if bypass(draft, node, [new]) and scope.home(new) is None:
                self._moved[scope, new] = old

    def _require_order(self, nodes: Iterable[GraphNode]) -> None:
        for node in nodes:
            keep_sorted(self._draft, node)
            if any(reader.order <= node.order for reader in successors(node)):
                raise CycleError(f"The new {node.op_type} would be computed from its own result, which is a cycle.")

    def finish(self) -> None:
        """Remove the matched nodes that nothing reads, and then whatever only they read, such as shape arithmetic."""
        draft = self._draft
        pending = [*self._matched]
        done = 0
        while pending or done < len(self._released):
            if not pending:
                homes = ((scope.home(name), name) for scope, name in self._released[done:])
                pending = [node for home, name in homes if home and (node := home.producer(name))]
                done = len(self._released)
            elif (node := pending.pop()).alive and not any(is_read(node.scope, name) for name in node.outputs):
                self._remove(node)
        self._note_kept()
        by_scope: dict[Scope, list[str]] = {}
        for scope, name in self._released:
            by_scope.setdefault(scope, []).append(name)
        for scope, names in by_scope.items():
            if scope.alive:
                remove_unread_constants(draft, scope, dict.fromkeys(names))
        for root, domain in self._domains:
            for each in (draft.index.main, root):
                import_domain(draft, each, domain)
        drop_stale_entries(draft)

    def _note_kept(self) -> None:
        ours = {*self._matched, *self._made}
        kept = [
            name
            for node in self._replaced
            for name in (node.outputs if node.alive else ())
            if name in node.scope.outputs or not ours.issuperset(node.scope.consumers.get(name, ()))
        ]
        if kept:
            self._draft.note(
                f"Matched nodes stay for the values that are read elsewhere: {listing([*map(quoted, kept)], 3)}."
            )
