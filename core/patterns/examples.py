"""Finding what is like a selection. The selection is written as a pattern, and that is matched as any other."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from onnxlens.core.errors import TransformError
from onnxlens.core.graph.constants import is_constant
from onnxlens.core.graph.index import GraphNode, by_order
from onnxlens.core.patterns.idiom import Idiom
from onnxlens.core.patterns.idioms import IDIOMS
from onnxlens.core.patterns.match import Arguments, Match
from onnxlens.core.patterns.matcher import Matcher
from onnxlens.core.patterns.operands import FactOf, Operands
from onnxlens.core.patterns.parsing import parse
from onnxlens.core.patterns.writing import Example, connected_parts, write_examples


class Recognised(NamedTuple):
    idiom: Idiom
    arguments: Arguments


def example_of(nodes: Iterable[GraphNode], fact_of: FactOf, one_by_one: bool = False) -> Example:
    """Parts that do not hang together must each be a match of the same pattern, or each be one node."""
    operands, parts = Operands(fact_of), connected_parts(nodes)
    parts = [[node] for part in parts for node in part] if one_by_one else parts
    if not parts:
        raise TransformError("Select an operator. A Constant is matched as part of the node that reads it.")
    first, *_ = examples = write_examples(parts, operands)
    if len(parts) == 1:
        return first
    ends = tuple(node for each in examples for node in each.ends)
    if all(each.pattern == first.pattern for each in examples):
        return first._replace(ends=ends)
    if not all(len(part) == len(part[0].outputs) == 1 for part in parts):
        raise TransformError(
            f"The selection has {len(parts)} separate parts that differ. Select one part, or like ones."
        )
    choices = dict.fromkeys(each.pattern.removeprefix("y = ") for each in examples)
    return Example(f"y = {' | '.join(choices)}", "y", ends)


def example_for_inserting(nodes: Sequence[GraphNode], fact_of: FactOf, after: bool) -> Example:
    """Parts that are alike, each with one result or one input, are taken whole. Otherwise each node is by itself."""
    with suppress(TransformError):
        example = example_of(nodes, fact_of)
        pattern = parse(example.pattern)
        if len(pattern.results) == 1 and (after or "x2" not in pattern.free):
            return example
    return example_of(nodes, fact_of, one_by_one=True)


def with_constants(match: Match, example: Match, selected: Iterable[GraphNode]) -> list[GraphNode]:
    """A match's nodes, with the Constant nodes that stand where the example has selected ones."""
    held = {node.outputs[0] for node in selected if is_constant(node)}
    values = (
        match.terms.get(term) for term, value in example.terms.items() if isinstance(value, str) and value in held
    )
    producers = (match.scope.producer(value) for value in values if isinstance(value, str))
    return sorted({*match.nodes, *(node for node in producers if node and is_constant(node))}, key=by_order)


def recognise(match: Match) -> Recognised | None:
    """The idiom that a match's nodes are, all of them and no more."""
    if len(match.results) == 1:
        for idiom in IDIOMS:
            for spelled, arguments in Matcher(match.operands).readings(idiom, match.result_nodes[0]):
                if spelled.nodes == match.nodes:
                    return Recognised(idiom, arguments)
    return None


def idiom_pattern(found: Recognised) -> str:
    """The pattern that finds this idiom in all its spellings, with the inputs that it has here."""
    idiom, arguments = found
    present = [name for name in idiom.inputs if arguments.has(name)]
    parts = [name if idiom.inputs.index(name) == k else f"{name}={name}" for k, name in enumerate(present)]
    parts += [f"{key}={value!r}" for key in idiom.defining if (value := arguments.plain(key)) != idiom.settings[key]]
    return f"y = {idiom.name}({', '.join(parts)})"
