"""What a replacement keeps of its match: nodes that it leaves as they are, and attributes that it does not mention."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import Any

from onnx import AttributeProto

from onnxlens.core.errors import EditError
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.text import text
from onnxlens.core.operators.attributes import attribute_value
from onnxlens.core.operators.node_view import is_annotation
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.operators.schemas import schema_of
from onnxlens.core.patterns.arguments import arrange, former_attributes
from onnxlens.core.patterns.idioms import idiom_of
from onnxlens.core.patterns.match import Bound, Match
from onnxlens.core.patterns.operands import Operand, Setting, as_plain
from onnxlens.core.patterns.terms import Call, Expression
from onnxlens.core.wording import quoted


class Twins:
    """The matched nodes that already are what a replacement asks for. They stay, with their names."""

    def __init__(self, match: Match) -> None:
        self._match = match
        self._first: dict[str, str] = {}  # exporters compute the same again and again, and any such copy will do
        self._drawn: set[GraphNode] = set()

    def same(self, a: str, b: str) -> bool:
        return self._first.get(a, a) == self._first.get(b, b)

    def find(self, call: Call, inputs: list[Operand], attributes: list[AttributeProto]) -> GraphNode | None:
        key = (call.op_type, call.domain or "")
        alike = (node for node in self._match.nodes if (node.op_type, node.domain) == key and node not in self._drawn)
        found = [n for n in alike if len(n.outputs) >= call.outputs and self._reads(n, inputs) and _sets(n, attributes)]
        if found and (has_trait(found[0], Trait.RANDOM) or found[0].subgraphs or schema_of(found[0]) is None):
            self._drawn.add(found[0])  # another such node may give other numbers
        else:
            for node in found:
                self._first.update(zip(node.outputs, found[0].outputs, strict=False))
        return found[0] if found else None

    def _reads(self, node: GraphNode, inputs: list[Operand]) -> bool:
        operands, schema = self._match.operands, schema_of(node)
        roles = former_attributes(schema) if schema else {}

        def same(position: int, wanted: Operand, name: str) -> bool:
            if isinstance(wanted, str):
                return self.same(wanted, name) or wanted == operands.source(node.scope, name)
            return operands.equals(node.scope, as_plain(wanted.value), name, node, roles.get(position, ""), True)

        orders = (node.inputs, node.inputs[::-1]) if has_trait(node, Trait.COMMUTATIVE) else (node.inputs,)
        pairs = (enumerate(zip_longest(inputs, order, fillvalue="")) for order in orders)
        return any(all(same(position, *pair) for position, pair in each) for each in pairs)


def _sets(node: GraphNode, attributes: list[AttributeProto]) -> bool:
    schema, store = schema_of(node), node.scope.index.store
    defaults = {name: spec.default for name, spec in schema.attributes.items()} if schema else {}

    def unusual(given: Iterable[AttributeProto]) -> dict[str, Any]:
        values = {text(each.name): as_plain(attribute_value(each, store)) for each in given}
        kept = (name for name, value in values.items() if value != defaults.get(name) and not is_annotation(name))
        return {name: "NaN" if values[name] != values[name] else values[name] for name in kept}  # so that it is equal

    return unusual(attributes) == unusual(node.proto.attribute)


def inherited_settings(match: Match, call: Call, replacement: Expression) -> dict[str, Bound]:
    """An operator or idiom of the pattern passes on the attributes which neither it nor the call mentions.

    Several are paired in the order that they are computed. Raises EditError if they cannot be, and differ.
    """
    old = [each for each in match.pattern.calls if each in match.operators and _kind(each) == _kind(call)]
    new = [each for each in replacement.calls if _kind(each) == _kind(call)]
    if not old or len(old) == len(new):
        return _passed_on(match, old[new.index(call)]) if old else {}
    first, *others = (_passed_on(match, each) for each in old)
    written = [
        *call.keywords,
        *(idiom.written(call) if (idiom := idiom_of(call)) else map(input_key, range(len(call.inputs)))),
    ]
    for name in sorted({name for each in (first, *others) for name in each}.difference(written)):
        values = (each.get(name, Setting(None)) for each in (first, *others))
        if len({repr(as_plain(each.value)) if isinstance(each, Setting) else each for each in values}) > 1:
            raise EditError(f"The matched {call.op_type} nodes differ in {quoted(name)}. Say which this one has.")
    return first


def _passed_on(match: Match, call: Call) -> dict[str, Bound]:
    """Inputs that only `...` stands for are among them, an operator's by `input_key`."""
    if idiom := idiom_of(call):
        names, written = match.idioms[call].names, (*idiom.written(call), *idiom.defining)
        return {name: names[name] for name in (*idiom.inputs, *idiom.settings) if name not in written}
    node = match.operators[call]
    schema = schema_of(node)
    written_inputs, roles = arrange(call, schema).inputs, former_attributes(schema) if schema else {}
    is_swapped = has_trait(node, Trait.COMMUTATIVE) and call.inputs and match.terms[call.inputs[0]] != node.inputs[0]
    inputs = enumerate(node.inputs[::-1] if is_swapped else node.inputs)
    unwritten = {input_key(k): name for k, name in inputs if name and k not in written_inputs and k not in roles}
    return _unwritten_settings(match, call) | unwritten


def input_key(position: int) -> str:
    return f"input {position + 1}"


def _kind(call: Call) -> object:
    return idiom_of(call) or (call.op_type, call.domain or "")


def lost_settings(
    match: Match, call: Call, defaults: Mapping[str, Any], given: Collection[str], data: Operand
) -> Iterator[str]:
    """A note for each default that a new operator or idiom takes, where the matched reader of its data set another."""
    for old, node in match.operators.items():
        if data not in (match.idioms[old].names.values() if old in match.idioms else node.inputs[:1]):
            continue
        written = {} if old in match.idioms else {name: match.operands.setting(node, name) for name in old.keywords}
        for name, operand in (_unwritten_settings(match, old) | written).items():
            if name not in defaults or name in given or not isinstance(operand, Setting):
                continue
            if not match.operands.equals(match.scope, defaults[name], operand, None, name):
                yield (
                    f"The new {call.op_type} has its default {name}, and not that of the {old.op_type}. "
                    f"To keep it, write {name}={name} in the pattern and in the replacement."
                )


def _unwritten_settings(match: Match, call: Call) -> dict[str, Bound]:
    """What a matched operator sets and its call does not mention: attributes, and inputs that once were attributes."""
    if call in match.idioms:
        return {name: each for name, each in match.idioms[call].names.items() if name not in call.keywords}
    node = match.operators[call]
    schema = schema_of(node)
    inputs, attributes, _ = arrange(call, schema)
    names = (text(each.name) for each in node.proto.attribute)
    found: dict[str, Bound] = {name: match.operands.setting(node, name) for name in names if name not in attributes}
    roles = former_attributes(schema) if schema else {}
    return found | {roles[k]: name for k, name in enumerate(node.inputs) if name and k in roles and k not in inputs}
