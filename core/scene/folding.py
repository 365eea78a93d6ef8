"""Which blocks are open before anyone has chosen."""

from itertools import islice

from onnxlens.core.blocks.hierarchy import SMALL, Block, Hierarchy, Item
from onnxlens.core.graph.constants import is_constant
from onnxlens.core.graph.index import ModelIndex, Scope

_ONE_SCREEN = 13  # boxes
_FEW = 40  # operators


def is_small(index: ModelIndex) -> bool:
    """Such a model opens with every operator drawn."""
    return next(islice((node for node in index.nodes.values() if not is_constant(node)), _FEW, None), None) is None


def open_at_first(hierarchy: Hierarchy) -> set[Block]:
    """Open the blocks that hold most of the graph, for as long as the overview still reads on one screen."""
    shown: list[Item] = list(hierarchy.children)
    opened: set[Block] = set()
    while blocks := [item for item in shown if isinstance(item, Block) and item.kind != "stack"]:
        block = max(blocks, key=lambda block: len(block.nodes))
        is_the_bulk = block.kind == "module" and len(block.nodes) >= 0.6 * len(hierarchy.nodes)
        if len(shown) > 1 and not (is_the_bulk and len(shown) + len(block.children) - 1 <= _ONE_SCREEN):
            break
        shown.remove(block)
        shown += block.children
        opened.add(block)
    return opened


def bodies_open_at_first(scope: Scope) -> bool:
    """Subgraphs are shown in place if all of it is small, or if the graph around them is only a shell."""
    return len(scope.nodes) <= _ONE_SCREEN // 2 or sum(len(inner.nodes) for inner in scope.walk()) <= SMALL
