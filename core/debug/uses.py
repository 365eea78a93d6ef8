"""Where the numbers in a graph input end up."""

from dataclasses import dataclass

from onnxlens.core.graph.index import GraphNode, Scope

_MOST_USES = 400
# Operators whose results hold the numbers of their first input, or of all their inputs.
_REARRANGING = frozenset(
    [
        "Cast",
        "CastLike",
        "Identity",
        "Reshape",
        "Squeeze",
        "Unsqueeze",
        "Transpose",
        "Flatten",
        "Expand",
        "Tile",
        "Slice",
        "Gather",
        "GatherND",
        "GatherElements",
        "Split",
        "Pad",
        "ArrayFeatureExtractor",
        "OptionalGetElement",
        "SequenceAt",
    ]
)
_JOINING = frozenset(["Concat", "SequenceConstruct"])


@dataclass(frozen=True, slots=True)
class Use:
    node: GraphNode
    position: int
    direct: bool  # the node reads the input with its axes unchanged

    def at(self, position: int, *op_types: str) -> bool:
        return self.position == position and self.node.op_type in op_types

    def input(self, position: int) -> str:
        """The name of another input of the node, or ''."""
        return self.node.inputs[position] if position < len(self.node.inputs) else ""

    def integer(self, attribute: str, default: int) -> int:
        found = self.node.attribute(attribute)
        return default if found is None else found.i


def uses_of(scope: Scope, name: str) -> list[Use]:
    """The nodes that read a value or a rearrangement of it, nearest first, in subgraphs and functions too."""
    uses: list[Use] = []
    pending = [(scope, name, True)]
    seen = set()
    for scope, name, direct in pending:
        if (scope, name) in seen or len(uses) >= _MOST_USES:
            continue
        seen.add((scope, name))
        for node in scope.readers(name):
            pending += [(inner, name, direct) for inner in node.subgraphs if not inner.defines(name)]
            for position in (position for position, each in enumerate(node.inputs) if each == name):
                uses.append(Use(node, position, direct))
                if function := node.function:
                    pending += [(function, formal, direct) for formal in function.inputs.names[position : position + 1]]
                elif node.op_type in _JOINING or (position == 0 and node.op_type in _REARRANGING):
                    pending += [(scope, made, direct and node.op_type in ("Cast", "Identity")) for made in node.outputs]
    return uses
