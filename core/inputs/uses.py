"""Where the numbers in a graph input end up."""

from collections.abc import Iterable, Iterator
from typing import Any

from onnxlens.core.document.document import Document
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.traversal import fed_inputs
from onnxlens.core.operators.input_use import InputUse, Need
from onnxlens.core.operators.node_view import FactOf
from onnxlens.core.operators.record import Trait, has_trait

PREPROCESSING = "preprocessing"  # how the names of the nodes that add_preprocessing makes begin
_MOST_USES = 400


def uses_of(scope: Scope, name: str, fact_of: FactOf) -> list[InputUse]:
    """The nodes that read a value or a rearrangement of it, nearest first, in subgraphs and functions too."""
    uses: list[InputUse] = []
    pending = [(scope, name, True)]
    seen = set()
    for scope, name, direct in pending:
        if (scope, name) in seen or len(uses) >= _MOST_USES:
            continue
        seen.add((scope, name))
        for node in scope.readers(name):
            pending += [(inner, name, direct) for inner in node.subgraphs if not inner.defines(name)]
            for position in (position for position, each in enumerate(node.inputs) if each == name):
                uses.append(InputUse(node, fact_of, position, direct))
                if function := node.function:
                    pending += [(function, formal, direct) for formal in function.inputs.names[position : position + 1]]
                elif has_trait(node, Trait.JOINS) or (position == 0 and has_trait(node, Trait.MOVES, Trait.CASTS)):
                    pending += [(scope, made, direct and has_trait(node, Trait.KEEPS_AXES)) for made in node.outputs]
    return uses


def input_uses(document: Document) -> dict[str, list[InputUse]]:
    """Of each graph input that has no default."""
    main = document.index.main
    return {name: uses_of(main, name, document.checker.fact) for name in fed_inputs(main)}


def has_preprocessing(main: Scope, name: str) -> bool:
    return any(node.name.startswith(PREPROCESSING) for node in main.readers(name))


def answers(uses: Iterable[InputUse], kind: Need, *arguments: Any) -> Iterator[Any]:
    """From those uses that have this need, nearest first."""
    return (answer for use in uses if (answer := use.need(kind, *arguments)) is not None)
