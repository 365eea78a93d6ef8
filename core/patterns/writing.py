"""Selected nodes as a pattern that finds their like, and as the replacement that changes nothing."""

import ast
import keyword
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import AttributeProto

from onnxlens.core.errors import TransformError
from onnxlens.core.graph.constants import find_constant, is_constant
from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.graph.index import GraphNode, by_order
from onnxlens.core.graph.text import text
from onnxlens.core.graph.traversal import topological_order
from onnxlens.core.operators.attributes import attribute_kind
from onnxlens.core.operators.choices import ELEMENT_ATTRIBUTES
from onnxlens.core.operators.node_view import is_annotation
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.operators.schemas import schema_of
from onnxlens.core.patterns.arguments import former_attributes
from onnxlens.core.patterns.idioms import idiom_named, is_hidden
from onnxlens.core.patterns.operands import Operands, as_plain
from onnxlens.core.patterns.parsing import SIGNS

MOST_NODES = 2000
_MOST_WRITTEN = 8  # elements of a constant or an attribute; more get a name
_LONGEST_PART = 48  # characters; a longer one gets a line of its own
_InUse = dict[tuple[str, str, str, str], bool]  # by operator, setting and its value here: whether others differ
_FLOAT_KINDS = (AttributeProto.FLOAT, AttributeProto.FLOATS)


class Example(NamedTuple):
    """Inputs are named x, x2 and so on, weights w, w2, and results y, y2."""

    pattern: str
    replacement: str
    ends: tuple[GraphNode, ...]  # the nodes that give the results
    exposed: tuple[str, ...] = ()  # the names of the inner values that are outputs of the graph, such as a cache


def connected_parts(nodes: Iterable[GraphNode]) -> list[list[GraphNode]]:
    """The groups that hang together by values other than constants, in file order. Constant nodes are left out."""
    operators = sorted({node for node in nodes if not is_constant(node)}, key=lambda node: (node.scope.id, node.order))
    touching: dict[tuple[int, str], list[GraphNode]] = {}

    def values(node: GraphNode) -> list[tuple[int, str]]:
        names = (name for name in (*node.inputs, *node.outputs) if name and not find_constant(node.scope, name))
        return [(node.scope.id, name) for name in names]

    for node in operators:
        for value in values(node):
            touching.setdefault(value, []).append(node)
    parts, seen = [], set[GraphNode]()
    for node in operators:
        if node not in seen:
            part = [node]
            seen.add(node)
            for member in part:
                near = [each for value in values(member) for each in touching.pop(value, ()) if each not in seen]
                part += dict.fromkeys(near)
                seen.update(near)
            parts.append(sorted(part, key=by_order))
    return parts


def write_examples(parts: Sequence[Sequence[GraphNode]], operands: Operands) -> list[Example]:
    """One for each connected part."""
    if (total := sum(map(len, parts))) > MOST_NODES:
        raise TransformError(f"A pattern is made of at most {MOST_NODES:,} nodes, and these are {total:,}.")
    scopes = {part[0].scope for part in parts}
    places = {node: place for scope in scopes for place, node in enumerate(topological_order(scope)[0])}
    if not all(node in places and any(node.outputs) for part in parts for node in part):
        raise TransformError("These nodes are in a cycle or lack an output. Fix that first.")
    found, in_use = [], _InUse()
    for part in parts:
        order = sorted(part, key=places.__getitem__)
        pattern, replacement = (_Writer(order, operands, is_pattern, in_use) for is_pattern in (True, False))
        found.append(Example(pattern.text(), replacement.text(), tuple(pattern.ends), tuple(pattern.exposed)))
    return found


class _Writer:
    def __init__(self, nodes: Sequence[GraphNode], operands: Operands, is_pattern: bool, in_use: _InUse) -> None:
        self._nodes, self._operands, self._is_pattern, self._scope = nodes, operands, is_pattern, nodes[0].scope
        self._reads = Counter(name for node in nodes for name in node.inputs if name)
        self.ends = [node for node in nodes if not any(self._reads[name] for name in node.outputs)]
        self.exposed: list[str] = []
        self._written: dict[str, ast.expr] = {}
        self._numbers: Counter[str] = Counter()
        self._in_use = in_use

    def _fresh(self, stem: str) -> ast.Name:
        self._numbers[stem] += 1
        return ast.Name(stem + str(self._numbers[stem]) * (self._numbers[stem] > 1))

    def text(self) -> str:
        lines = []
        for node in self._nodes:
            written, is_end = self._node(node), node in self.ends
            source = ast.unparse(written)
            if (
                len(node.outputs) == 1
                and not is_end
                and self._reads[node.outputs[0]] == 1
                and node.outputs[0] not in self._scope.outputs
                and len(source) <= _LONGEST_PART
            ):
                self._written[node.outputs[0]] = written
                continue
            named = [
                name for name in node.outputs if name and (is_end or self._reads[name] or name in self._scope.outputs)
            ]
            targets = {name: self._fresh("y" if is_end else "t") for name in named}
            self._written |= targets
            self.exposed += [each.id for name, each in targets.items() if not is_end and name in self._scope.outputs]
            lines.append(
                f"{', '.join(targets[each].id if each in targets else '_' for each in node.outputs)} = {source}"
            )
        if not self._is_pattern and len(self.ends) == len(self.ends[0].outputs) == 1:
            lines[-1] = lines[-1].removeprefix("y = ")
        return "\n".join(lines)

    def _node(self, node: GraphNode) -> ast.expr:
        schema = schema_of(node)
        roles = former_attributes(schema) if schema else {}
        names = list(node.inputs)
        while names and not names[-1]:
            names.pop()
        inputs = [self._input(node, name, position in roles) for position, name in enumerate(names)]
        keywords = self._attributes(node)
        for position, role in roles.items():
            if position >= len(names) and self._is_pattern and self._differs(node, role, position):
                keywords.append(ast.keyword(role, ast.Constant(None)))
        is_symmetric = has_trait(node, Trait.COMMUTATIVE) and all(isinstance(each, ast.Name) for each in inputs)
        if self._is_pattern and (is_symmetric or node.op_type == "MatMul"):
            # The same operator also joins two values, and so only this tells the weight from the data.
            inputs = [
                _call("const", each) if isinstance(each, ast.Name) and each.id[0] == "w" else each for each in inputs
            ]
        has_value = any(not self._is_literal(node, name, False) for name in names)
        if (
            node.op_type in SIGNS
            and not (node.domain or keywords or node.outputs[1:])
            and len(inputs) == 2
            and has_value
        ):
            inputs = [ast.Name(f"({ast.unparse(each)})") if _needs_brackets(node, each) else each for each in inputs]
            return ast.BinOp(inputs[0], SIGNS[node.op_type][0](), inputs[1])
        return ast.Call(callee(node), inputs, keywords)

    def _is_literal(self, node: GraphNode, name: str, is_setting: bool) -> bool:
        """Whether it is part of what the node does. Weights, and a quantiser's scales, differ between like nodes."""
        tensor = find_constant(self._scope, self._operands.source(self._scope, name))
        if tensor is None or tensor.size > _MOST_WRITTEN or has_trait(node, Trait.QUANTISER):
            return False
        if tensor.size == 0 and len(tensor.shape) > 1:
            return False
        name = ELEMENTS[tensor.element].name
        if "complex" in name or "string" in name:
            return False
        return name in ("int64", "int32") or is_setting or len(tensor.shape) <= 1 >= tensor.size

    def _input(self, node: GraphNode, name: str, is_setting: bool) -> ast.expr:
        if not name:
            return ast.Constant(None)
        if name not in self._written:
            if self._is_literal(node, name, is_setting):
                return _literal(self._operands.contents(self._scope, name))
            is_weight = find_constant(self._scope, self._operands.source(self._scope, name)) is not None
            self._written[name] = self._fresh("w" if is_weight else "x")
        return self._written[name]

    def _attributes(self, node: GraphNode) -> list[ast.keyword]:
        """An attribute that is not written matches anything. So those are written that other such nodes differ in."""
        schema, found = schema_of(node), []
        own = {text(each.name): each for each in node.proto.attribute if not is_annotation(text(each.name))}
        for name in dict.fromkeys([*own, *(schema.attributes if schema else ())]):
            value, spec = self._operands.setting(node, name).value, schema.attributes.get(name) if schema else None
            is_default = name not in own or (spec is not None and as_plain(value) == spec.default)
            if is_default and not self._differs(node, name):
                continue
            kind = attribute_kind(own[name]) if name in own else spec.kind if spec else 0
            written = self._setting(name, value, kind)
            if not is_default or self._is_pattern:
                found.append(ast.keyword(name, written) if _is_word(name) else ast.keyword(None, _entry(name, written)))
        return found

    def _setting(self, name: str, value: Any, kind: int) -> ast.expr:
        if name in ELEMENT_ATTRIBUTES and isinstance(value, int) and value in ELEMENTS:
            return ast.Name(ELEMENTS[value].name)
        items = value if isinstance(value, list) else [value]
        if len(items) > _MOST_WRITTEN or not all(isinstance(each, int | float | str | bytes | None) for each in items):
            return self._fresh("a")
        return _literal(np.array(value, np.float32) if kind in _FLOAT_KINDS and value is not None else value)

    def _differs(self, node: GraphNode, name: str, position: int | None = None) -> bool:
        """Whether another node of the operator sets what this one leaves at its default."""
        usual = as_plain(self._operands.setting(node, name).value)
        key = (node.domain, node.op_type, name, repr(usual))
        if key not in self._in_use:
            kin = [each for each in node.scope.index.nodes.values() if (each.domain, each.op_type) == key[:2]]
            if position is None:
                settings = (self._operands.setting(each, name).value for each in kin if each.attribute(name))
                self._in_use[key] = any(as_plain(each) != usual for each in settings)
            else:
                self._in_use[key] = any(any(each.inputs[position : position + 1]) for each in kin)
        return self._in_use[key]


def _needs_brackets(node: GraphNode, operand: ast.expr) -> bool:
    """Few readers know that @ binds no tighter than *."""
    if not isinstance(operand, ast.BinOp):
        return False
    sign = SIGNS[node.op_type][0]
    return sign is ast.MatMult or (isinstance(operand.op, ast.MatMult) and sign in (ast.Mult, ast.Div))


def callee(node: GraphNode) -> ast.expr:
    is_ambiguous = bool(node.function or idiom_named(node.op_type))
    return ast.parse(operator_text(node.domain or "ai.onnx" * is_ambiguous, node.op_type), mode="eval").body


def operator_text(domain: str, op_type: str) -> str:
    """How an operator is written, whatever characters its names have."""
    domain = domain or "ai.onnx" * is_hidden(op_type)
    words = [*(domain.split(".") if domain else ()), op_type]
    return ".".join(words) if all(map(_is_word, words)) and words != ["const"] else f"op({domain!r}, {op_type!r})"


def _is_word(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


def _call(name: str, *inputs: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name), list(inputs), [])


def _entry(name: str, value: ast.expr) -> ast.Dict:
    return ast.Dict([ast.Constant(name)], [value])


def _literal(value: Any) -> ast.expr:
    """Floats get the fewest digits that give the same number in their own type."""
    if isinstance(value, np.ndarray) and "float" in value.dtype.name:
        value = np.array([float(str(each)) for each in value.flat]).reshape(value.shape)
    return ast.parse(repr(as_plain(value)), mode="eval").body
