"""About how tall some items are when they are drawn, which is needed before any layout."""

from collections.abc import Sequence

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.record import Trait, has_trait

TALLEST = 1500  # pixels for a first picture, which leaves room for its pills and for the error of this estimate
FRAME = 70  # that an open block adds to its content
_BLOCK, _NODE, _ROW = 98, 58, 17  # each with the gap under it


def height(groups: Sequence[Sequence[GraphNode]], folded: Sequence[bool], badges: bool = False) -> int:
    """Along the longest path. Each group is a folded block or one node, and they are in an order that runs.

    With `badges`, a quantiser takes only the room that the essential view gives it.
    """
    bottoms: dict[str, int] = {}
    tallest = 0
    for nodes, is_block in zip(groups, folded, strict=True):
        top = max((bottoms.get(name, 0) for node in nodes for name in node.reads), default=0)
        if badges and all(has_trait(node, Trait.QUANTISER) for node in nodes):
            bottom = top + _ROW * len(nodes)
        elif is_block:
            bottom = top + _BLOCK
        else:
            stored = sum(name not in bottoms for name in nodes[0].inputs[1:])
            bottom = top + _NODE + _ROW * (min(stored, 7) + min(len(nodes[0].proto.attribute), 3))
        bottoms.update((name, bottom) for node in nodes for name in node.outputs if name)
        tallest = max(tallest, bottom)
    return tallest
