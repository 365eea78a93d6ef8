"""Simplify's rewrites, each with a pattern of core/patterns, and the loop that applies them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnxlens.core.edit.dead_code import remove_unread_constants
from onnxlens.core.edit.nodes import make_node, set_node_inputs
from onnxlens.core.edit.steps import RemoveNode, SetField, Splice
from onnxlens.core.edit.weights import add_constant
from onnxlens.core.graph.constants import find_constant
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.traversal import is_read
from onnxlens.core.graph.types import Shape
from onnxlens.core.patterns.match import Match as Found
from onnxlens.core.patterns.matcher import Matcher, last_operators
from onnxlens.core.patterns.operands import Operands
from onnxlens.core.patterns.parsing import parse
from onnxlens.core.patterns.terms import Call, Expression, Stored, Term, alternatives
from onnxlens.core.transform.passes.bypassing import bypass
from onnxlens.core.transform.passes.context import PassContext, refers_to_caller


@dataclass
class Rewrite:
    """What the matched node becomes. Arrays become constants. With `like`, it takes that node's name and attributes."""

    op_type: str
    inputs: Sequence[str | Array]
    attributes: Mapping[str, Any] = field(default_factory=dict)  # None removes one
    like: GraphNode | None = None


class Match:
    """`match["x"]` is the value that a name stands for. Methods take those names, or a position among the inputs."""

    def __init__(self, context: PassContext, found: Found) -> None:
        self.context, self.root, self._found = context, found.result_nodes[0], found

    def __getitem__(self, key: str | int) -> str:
        if isinstance(key, int):
            return self.root.inputs[key] if key < len(self.root.inputs) else ""
        return self.root.outputs[0] if key == "result" else self._found[key]

    def node(self, name: str) -> GraphNode:
        found = self._found.node(name)
        assert found is not None
        return found

    def attribute(self, name: str, default: Any = None, of: str = "") -> Any:
        return self.context.draft.attribute(self.node(of) if of else self.root, name, default)

    def operand(self, position: int, attribute: str, of: str = "") -> list[Any] | None:
        """Numbers that are an attribute in old opsets and an input in new ones. [] if not given, None if not stored."""
        node = self.node(of) if of else self.root
        if position >= len(node.inputs) or not node.inputs[position]:
            return list(np.ravel(self.context.draft.attribute(node, attribute, [])).tolist())
        tensor = find_constant(node.scope, node.inputs[position])
        return list(tensor.array().reshape(-1).tolist()) if tensor else None

    def array(self, key: str | int) -> Array:
        tensor = find_constant(self.root.scope, self[key])
        assert tensor is not None
        return tensor.array()

    def shape(self, key: str | int) -> Shape | None:
        return self.context.shape(self.root.scope, self[key])

    def element(self, key: str | int) -> int:
        found = self.context.draft.fact(self.root.scope, self[key]).type
        return found.element if found.kind == "tensor" else 0


Rewriter = Callable[[Match], Rewrite | str | None]  # a name is a value that equals the result


@dataclass(frozen=True)
class Pattern:
    title: str
    expression: Expression
    shared: tuple[str, ...]
    rewrite: Rewriter
    since: int


class Patterns:
    def __init__(self, *parts: "Patterns") -> None:
        """It begins with the patterns of these parts, which are tried in this order."""
        self._by_root: dict[str, list[Pattern]] = {}
        for op_type, patterns in (each for part in parts for each in part._by_root.items()):
            self._by_root.setdefault(op_type, []).extend(patterns)

    def add(
        self, title: str, *texts: str, since: int = 7, shared: tuple[str, ...] = ()
    ) -> Callable[[Rewriter], Rewriter]:
        """Register a rewrite, from this opset on. Before 7, arithmetic broadcast by other rules.

        Nothing outside a match may read its inner values, except for those named in `shared`.
        """

        def register(rewrite: Rewriter) -> Rewriter:
            for expression in map(parse, texts):
                for op_type in last_operators(expression.results[0], False):
                    self._by_root.setdefault(op_type, []).append(Pattern(title, expression, shared, rewrite, since))
            return rewrite

        return register

    def apply(self, context: PassContext) -> None:
        """From the last node to the first, so that the longest match wins."""
        faulty = {finding.node for finding in context.draft.errors()}  # their attributes may be anything
        # Scripts replay simplify, so it takes the nodes as they are written, and fuses no more than it always has.
        matcher = Matcher(Operands(context.draft.fact, as_written=True), context.draft.progress)
        for scope in context.draft.scopes():
            opset = scope.opset("") or 0
            for node in reversed(list(scope.nodes)):
                for pattern in self._by_root.get(node.op_type, ()):
                    if node.alive and opset >= pattern.since and _try(context, matcher, pattern, node, faulty):
                        context.draft.changes[pattern.title] += 1
                        break


def _try(
    context: PassContext, matcher: Matcher, pattern: Pattern, node: GraphNode, faulty: set[GraphNode | None]
) -> bool:
    if not _has_operators(pattern.expression.results[0], node):
        return False
    for found in matcher.matches(pattern.expression, node):
        match, shared = Match(context, found), [*map(found.node, pattern.shared)]
        inner = [each for each in found.nodes if each is not node and each not in shared]
        if any(each in faulty or each.function or refers_to_caller(each) for each in found.nodes):
            continue
        if _is_closed(inner, {node, *inner}) and (result := pattern.rewrite(match)) is not None:
            if isinstance(result, Rewrite):
                _become(context, node, result)
            elif not bypass(context.draft, node, [result]):
                return False
            _remove_unread(context, [each for each in found.nodes if each is not node])
            return True
    return False


def _has_operators(term: Term, node: GraphNode | None) -> bool:
    """Whether the operators are there at all. Most nodes lack them, and the matcher is slower to say so."""
    for choice in alternatives(term):
        if not isinstance(choice, Call):
            return True
        if node is not None and node.op_type == choice.op_type and _has_constants(choice, node):
            before = [*map(node.scope.producer, node.inputs), None]
            if all(any(_has_operators(part, each) for each in before) for part in choice.inputs):
                return True
    return False


def _has_constants(call: Call, node: GraphNode) -> bool:
    wants_one = any(isinstance(part, Stored) for part in call.inputs)
    return not wants_one or any(find_constant(node.scope, name) for name in node.inputs if name)


def _is_closed(inner: list[GraphNode], members: set[GraphNode]) -> bool:
    return all(
        name not in node.scope.outputs and members.issuperset(node.scope.consumers.get(name, ()))
        for node in inner
        for name in node.outputs
    )


def _become(context: PassContext, node: GraphNode, rewrite: Rewrite) -> None:
    draft, reads, like = context.draft, node.inputs, rewrite.like
    stem = (like or node).name or node.outputs[0]
    inputs = [
        each if isinstance(each, str) else add_constant(draft, node.scope, f"{stem}_input_{position}", each)
        for position, each in enumerate(rewrite.inputs)
    ]
    kept = [each for each in like.proto.attribute if each.name not in rewrite.attributes] if like else []
    attributes = [*kept, *make_node(draft, "", [], [], **rewrite.attributes).attribute]
    if attributes != list(node.proto.attribute):
        draft.apply(Splice(node, "attribute", 0, len(node.proto.attribute), attributes))
    if rewrite.op_type != node.op_type:
        draft.apply(SetField(node, "op_type", rewrite.op_type))
    if like and like.name != node.name:
        draft.apply(SetField(node, "name", like.name or None))
    if len(node.outputs) > 1:
        draft.apply(Splice(node, "output", 1, len(node.outputs), []))
    set_node_inputs(draft, node, inputs)
    remove_unread_constants(draft, node.scope, reads)


def _remove_unread(context: PassContext, nodes: Sequence[GraphNode]) -> None:
    for node in reversed(nodes):
        if node.alive and not any(is_read(node.scope, name) for name in node.outputs):
            context.draft.apply(RemoveNode(node))
            remove_unread_constants(context.draft, node.scope, node.inputs)
