"""Patterns over nodes, and the loop that rewrites what they match.

A pattern is a tree of `Op`s. Its leaves are a name for any value, `Const` for a stored one, or a number for a scalar
that is near it. The same name or `Op` object in two places means the same value. Add and Mul match in either order.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import TensorProto

from onnxlens.core.edit.dead_code import remove_unread_constants
from onnxlens.core.edit.nodes import make_node, set_node_inputs
from onnxlens.core.edit.steps import RemoveNode, SetField, Splice
from onnxlens.core.edit.weights import add_constant
from onnxlens.core.graph.constants import find_constant
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.traversal import is_read
from onnxlens.core.graph.types import Shape
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.transform.passes.bypassing import bypass
from onnxlens.core.transform.passes.context import PassContext, refers_to_caller

_PRECISION: dict[int, float] = {
    TensorProto.FLOAT: 1e-6,
    TensorProto.DOUBLE: 1e-12,
    TensorProto.FLOAT16: 1e-3,
    TensorProto.BFLOAT16: 8e-3,
}


@dataclass(frozen=True)
class Const:
    name: str
    optional: bool = False


class Op:
    """One of these operators, apart by spaces, read at its first output. Inputs past the given ones are free.

    Unless it is `shared`, nothing outside the match may read it, and it goes with the rewrite.
    """

    def __init__(self, types: str, *inputs: "Part", name: str = "", shared: bool = False) -> None:
        self.types, self.inputs, self.name, self.shared = types.split(), inputs, name, shared


class Either:
    def __init__(self, *choices: "Part") -> None:
        self.choices = choices


Part = str | float | Const | Op | Either
Bound = dict[str | Op, Any]  # names to values, and Ops to nodes


@dataclass
class Rewrite:
    """What the matched node becomes. Arrays become constants. With `like`, it takes that node's name and attributes."""

    op_type: str
    inputs: Sequence[str | Array]
    attributes: Mapping[str, Any] = field(default_factory=dict)  # None removes one
    like: GraphNode | None = None


class Match:
    """`match["x"]` is the value that a name stands for. Methods take those names, or a position among the inputs."""

    def __init__(self, context: PassContext, root: GraphNode, bound: Bound) -> None:
        self.context, self.root, self._bound = context, root, bound
        self.nodes = {key: node for key, node in bound.items() if isinstance(key, Op)}

    def __getitem__(self, key: str | int) -> str:
        if isinstance(key, int):
            return self.root.inputs[key] if key < len(self.root.inputs) else ""
        return self.root.outputs[0] if key == "result" else str(self._bound.get(key, ""))

    def node(self, name: str) -> GraphNode:
        found: GraphNode = next(node for key, node in self.nodes.items() if key.name == name)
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
    root: Op
    rewrite: Rewriter
    since: int


class Patterns:
    def __init__(self, *parts: "Patterns") -> None:
        """It begins with the patterns of these parts, which are tried in this order."""
        self._by_root: dict[str, list[Pattern]] = {}
        for op_type, patterns in (each for part in parts for each in part._by_root.items()):
            self._by_root.setdefault(op_type, []).extend(patterns)

    def add(self, title: str, *roots: Op, since: int = 7) -> Callable[[Rewriter], Rewriter]:
        """Register a rewrite, from this opset on. Before 7, arithmetic broadcast by other rules."""

        def register(rewrite: Rewriter) -> Rewriter:
            for root in roots:
                for op_type in root.types:
                    self._by_root.setdefault(op_type, []).append(Pattern(title, root, rewrite, since))
            return rewrite

        return register

    def apply(self, context: PassContext) -> None:
        """From the last node to the first, so that the longest match wins."""
        faulty = {finding.node for finding in context.draft.errors()}  # their attributes may be anything
        for scope in context.draft.scopes():
            opset = scope.opset("") or 0
            for node in reversed(list(scope.nodes)):
                for pattern in self._by_root.get(node.op_type, ()):
                    if node.alive and opset >= pattern.since and _try(context, pattern, node, faulty):
                        context.draft.changes[pattern.title] += 1
                        break


def _try(context: PassContext, pattern: Pattern, node: GraphNode, faulty: set[GraphNode | None]) -> bool:
    for bound in _match_node(context, pattern.root, node, {}):
        match = Match(context, node, bound)
        inner = [each for key, each in match.nodes.items() if each is not node and not key.shared]
        if node in faulty or not faulty.isdisjoint(match.nodes.values()):
            continue
        if _is_closed(inner, {node, *inner}) and (result := pattern.rewrite(match)) is not None:
            if isinstance(result, Rewrite):
                _become(context, node, result)
            elif not bypass(context.draft, node, [result]):
                return False
            _remove_unread(context, match)
            return True
    return False


def _is_closed(inner: list[GraphNode], members: set[GraphNode]) -> bool:
    return all(
        name not in node.scope.outputs and members.issuperset(node.scope.consumers.get(name, ()))
        for node in inner
        for name in node.outputs
    )


def _match_node(context: PassContext, op: Op, node: GraphNode, bound: Bound) -> Iterator[Bound]:
    if op in bound:
        yield from [bound] * (bound[op] is node)
        return
    if node.op_type not in op.types or node.domain or node.function or not node.outputs or refers_to_caller(node):
        return
    swaps = has_trait(node, Trait.COMMUTATIVE) and len(node.inputs) == 2
    for inputs in (node.inputs, node.inputs[::-1]) if swaps else (node.inputs,):
        yield from _match_all(context, node, op.inputs, inputs, bound | {op: node})


def _match_all(
    context: PassContext, node: GraphNode, parts: Sequence[Part], names: Sequence[str], bound: Bound
) -> Iterator[Bound]:
    if not parts:
        yield bound
        return
    for further in _match_value(context, node, parts[0], names[0] if names else "", bound):
        yield from _match_all(context, node, parts[1:], names[1:], further)


def _match_value(context: PassContext, reader: GraphNode, part: Part, name: str, bound: Bound) -> Iterator[Bound]:
    scope = reader.scope
    if isinstance(part, Either):
        for choice in part.choices:
            yield from _match_value(context, reader, choice, name, bound)
    elif isinstance(part, Op):
        if (producer := scope.producer(name)) and producer.outputs[0] == name:
            yield from _match_node(context, part, producer, bound)
    elif isinstance(part, str):
        if name and bound.get(part, name) == name:
            yield bound | {part: name}
    elif isinstance(part, Const):
        if find_constant(scope, name) if name else part.optional:
            yield bound | {part.name: name}
    elif (tensor := find_constant(scope, name)) and tensor.size == 1 and tensor.element != TensorProto.STRING:
        adds_no_axis = not tensor.shape or any(
            len(context.shape(scope, other) or ()) >= len(tensor.shape) for other in reader.inputs if other != name
        )
        exact = float(part).is_integer()
        tolerance = 0 if exact else _PRECISION.get(tensor.element, 0) * abs(part)
        if adds_no_axis and abs(tensor.array().item() - part) <= tolerance:
            yield bound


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


def _remove_unread(context: PassContext, match: Match) -> None:
    for node in sorted(set(match.nodes.values()), key=lambda node: -node.order):
        if node is not match.root and node.alive and not any(is_read(node.scope, name) for name in node.outputs):
            context.draft.apply(RemoveNode(node))
            remove_unread_constants(context.draft, node.scope, node.inputs)
