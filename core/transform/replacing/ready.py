"""The replacements that need no expression: spell_out(), fuse() and function("Name")."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from onnx import FunctionProto, GraphProto, helper

from onnxlens.core.blocks.origins import module_entries
from onnxlens.core.edit.steps import Splice
from onnxlens.core.errors import TransformError
from onnxlens.core.graph.constants import find_constant
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.names import Names
from onnxlens.core.graph.protos import copy_of, defined_in, rename_in
from onnxlens.core.graph.text import canonical_domain
from onnxlens.core.graph.traversal import nodes_in
from onnxlens.core.operators.schemas import STANDARD_DOMAINS, schemas
from onnxlens.core.patterns.match import Match
from onnxlens.core.patterns.terms import Call, Expression, Given
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.expanding import expand
from onnxlens.core.transform.inlining import inline_call
from onnxlens.core.transform.opset import raise_ir_version
from onnxlens.core.transform.replacing.plan import NewNode, Plan, new_value
from onnxlens.core.wording import quoted

READY = {  # each with how it is written, and what it does
    "spell_out": ("spell_out()", "Write an idiom, a function or an operator that ONNX defines by one in its parts."),
    "fuse": ("fuse()", "Make one operator of an idiom, where the opset has one."),
    "function": ('function("Name", domain="local")', "Make a function of the matched nodes, and call it."),
}
_MOST_INSIDE = 64  # elements of a constant that goes into a function's body
_FIRST_IR_WITH_FUNCTIONS = 8


class Ready(NamedTuple):
    kind: str
    name: str = ""  # of a function
    domain: str = ""


def ready_replacement(replacement: Expression) -> Ready | None:
    """None for an expression. Raises PatternError."""
    call = next((each for each in replacement.calls if each.domain is None and each.op_type in READY), None)
    if call is None:
        return None
    if replacement.results != (call,) or replacement.assigned:
        raise replacement.error(f"{call.op_type}() is a whole replacement by itself.", call.span)
    if call.op_type == "function":
        return _function(replacement, call)
    if call.inputs or call.keywords:
        raise replacement.error(f"{call.op_type}() takes nothing: it works on what the pattern matches.", call.span)
    return Ready(call.op_type)


def _function(replacement: Expression, call: Call) -> Ready:
    terms = [*call.inputs, call.keywords.get("domain", Given(call.span, "local"))]
    words = [each.value for each in terms if isinstance(each, Given) and isinstance(each.value, str) and each.value]
    if len(words) != len(terms) or len(terms) != 2 or set(call.keywords) - {"domain"}:
        raise replacement.error(f"It is written as {READY['function'][0]}.", call.span)
    name, domain = words
    if canonical_domain(domain) in STANDARD_DOMAINS or schemas.versions(name, domain):
        raise replacement.error(f"A function needs a domain of its own, and {quoted(domain)} is taken.", terms[1].span)
    return Ready("function", name, domain)


def spell_out_nodes(draft: Draft, nodes: Iterable[GraphNode]) -> bool:
    """Put the body of each node in its place. False if none of them has one."""
    is_done = False
    for node in nodes:
        before = len(draft.origins)
        if node.alive and (inline_call(draft, node) if node.function else expand(draft, node)):
            is_done, metadata = True, module_entries(node)
            for new in list(_added_since(draft, before)) if metadata else ():
                if new.alive and not new.proto.metadata_props:
                    draft.apply(Splice(new, "metadata_props", 0, 0, metadata))
    return is_done


def _added_since(draft: Draft, count: int) -> Iterator[GraphNode]:
    return (node for node, _ in zip(reversed(draft.origins), range(len(draft.origins) - count), strict=False))


class FunctionMaker:
    """Matches with equal bodies share a function. Another body gets the name with a number."""

    def __init__(self, draft: Draft, name: str, domain: str) -> None:
        self._draft, self._name, self._domain = draft, name, domain
        self._names = Names(each for home, each, _ in draft.index.functions if home == domain)
        self._made: dict[bytes, FunctionProto] = {}

    def plan(self, match: Match) -> Plan:
        made_here = (name for node in match.nodes for name in node.outputs)
        results = [*dict.fromkeys([*match.results, *(name for name in made_here if name in match.scope.outputs)])]
        function, inputs = self._body(match, results)
        made = self._made.setdefault(function.SerializeToString(), function)
        made.name = made.name or self._names.fresh(self._name)
        outputs = [new_value(position) for position in range(len(results))]
        call = NewNode(made.name, self._domain, [*inputs], outputs)
        return Plan([call], dict(zip(results, outputs, strict=True)))

    def _body(self, match: Match, results: list[str]) -> tuple[FunctionProto, list[str]]:
        """Weights, and whatever else the pattern names, are inputs. Small constants besides go inside."""
        scope, nodes = match.scope, _from_the_results(match)
        if any(each.ref_attr_name for node in nodes_in(each.proto for each in nodes) for each in node.attribute):
            raise TransformError("These nodes take attributes from their function's caller. Inline it first.", nodes)
        made = {name for node in nodes for name in node.outputs}
        outside = [
            name for name in dict.fromkeys(name for node in nodes for name in node.reads) if name and name not in made
        ]
        named = {match[name]: name for name in reversed(list(match.pattern.free))}
        for given in match.idioms.values():
            named = {given[name]: name for name in given.names} | named
        graph, inputs = GraphProto(), []
        for name in outside:
            tensor = None if name in named else find_constant(scope, name)
            if tensor and tensor.size <= _MOST_INSIDE:
                graph.node.append(
                    helper.make_node("Constant", [], [name], value=self._draft.new_tensor("", tensor.array()))
                )
            else:
                inputs.append(name)
        order = [*match.pattern.free]
        inputs.sort(key=lambda name: order.index(named[name]) if named.get(name) in order else len(order))
        graph.node.extend(copy_of(node.proto) for node in nodes)
        taken = Names()
        names = {name: taken.fresh(named.get(name, "input")) for name in inputs}
        names |= {name: taken.fresh("y") for name in results}
        names |= {name: taken.fresh("t") for name in dict.fromkeys(defined_in(graph)) if name not in names}
        rename_in(graph, names)
        for node in nodes_in(graph.node):
            for field in ("name", "doc_string", "metadata_props"):  # which differ from match to match
                node.ClearField(field)
        domains = sorted({canonical_domain(node.domain) for node in nodes_in(graph.node)})
        function = FunctionProto(domain=self._domain, node=graph.node)
        function.input.extend(names[name] for name in inputs)
        function.output.extend(names[name] for name in results)
        function.opset_import.extend(helper.make_opsetid(each, scope.opset(each) or 1) for each in domains)
        return function, inputs

    def finish(self) -> None:
        draft, end = self._draft, len(self._draft.index.function_scopes)
        raise_ir_version(draft, _FIRST_IR_WITH_FUNCTIONS)
        draft.apply(Splice(draft.index, "functions", end, end, list(self._made.values())))
        draft.changes["Functions made"] += len(self._made)
        if len(self._made) > 1:
            draft.note("The matches differ in their attributes, constants or spelling, so there are several functions.")


def _from_the_results(match: Match) -> list[GraphNode]:
    """The nodes in an order that runs, and that is the same for like matches however the file has them."""
    members, order = set(match.nodes), dict[GraphNode, None]()
    pending = [(node, False) for node in reversed(match.result_nodes)]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            order[node] = None
        elif node not in order:
            sources = (node.scope.producer(name) for name in reversed(node.reads))
            pending += [(node, True), *((each, False) for each in sources if each and each in members)]
    return list(order)
