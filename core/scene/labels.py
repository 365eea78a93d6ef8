"""The text beside an edge. It is made when painted, since types become known, and change, after the layout."""

from collections.abc import Callable

from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.types import ValueType
from onnxlens.core.scene.notation import type_label
from onnxlens.core.scene.scene import Edge
from onnxlens.core.scene.shapes import Text
from onnxlens.core.scene.theme import text_width

TypeSource = Callable[[Scope, str], ValueType]


def edge_label(edge: Edge, type_of: TypeSource) -> Text | None:
    spot, net = edge.route.label, edge.net
    if spot is None:
        return None
    text = (
        type_label(type_of(net.scope, net.names[0]), spot.room) if len(net.names) == 1 else f"{len(net.names):,} values"
    )
    width = text_width(text, "label")
    if not text or width > spot.room:
        return None
    return Text(spot.x - width if spot.leftwards else spot.x, spot.y, text, "label", "muted")
