"""Which blocks are open before anyone has chosen."""

from onnxlens.core.graph.index import Scope
from onnxlens.core.scene.blocks import SMALL, Block, Hierarchy, Item

_ONE_SCREEN = 13  # boxes


def open_at_first(hierarchy: Hierarchy) -> set[Block]:
    """Open the largest blocks for as long as the overview still reads on one screen."""
    shown: list[Item] = list(hierarchy.children)
    opened: set[Block] = set()
    while True:
        closed = [item for item in shown if isinstance(item, Block)]
        for block in sorted(closed, key=lambda block: -len(block.nodes)):
            large = len(block.nodes) * 4 >= len(hierarchy.nodes)
            if (large and block.kind == "module" and len(shown) + len(block.children) - 1 <= _ONE_SCREEN) or (
                len(shown) == 1 and block.kind != "stack"
            ):
                shown.remove(block)
                shown += block.children
                opened.add(block)
                break
        else:
            return opened


def bodies_open_at_first(scope: Scope) -> bool:
    """Subgraphs are shown in place if all of it is small, or if the graph around them is only a shell."""
    return len(scope.nodes) <= _ONE_SCREEN // 2 or sum(len(inner.nodes) for inner in scope.walk()) <= SMALL
