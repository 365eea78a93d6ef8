"""A scene as JSON, as web/scene.ts reads it. Lengths are whole tenths of a pixel, but for those within a card."""

from collections.abc import Iterable
from operator import sub
from typing import Any

from onnxlens.core.graph.index import TypeSource
from onnxlens.core.scene.labels import net_label
from onnxlens.core.scene.layout import Route
from onnxlens.core.scene.scene import Box, Net, Panel, Scene
from onnxlens.core.scene.shapes import Card, Point, Shape
from onnxlens.core.workbench.colouring import Tints
from onnxlens.core.workbench.features.editing.wiring import handle_of
from onnxlens.widgets.channel import Json


def _tenths(lengths: Iterable[float]) -> list[int]:
    return [round(length * 10) for length in lengths]


def shape_data(shape: Shape) -> list[Any]:
    return [type(shape).__name__, *(round(each, 2) if isinstance(each, float) else each for each in shape)]


def panel_key(panel: Panel) -> str:
    return panel.frame.key if panel.frame else ""


def _steps(numbers: list[int], stride: int) -> list[int]:
    """Each number less the one `stride` before it. Layers repeat, and then so do these."""
    return numbers[:stride] + list(map(sub, numbers[stride:], numbers))


def _route_data(route: Route) -> tuple[list[int], list[list[int]]]:
    """Its top left corner, and from there: its size; its label's place, if it has one; and each line, as whether it
    has an arrow and then its points."""
    corner, spot = _tenths(route.area[:2]), route.label

    def relative(points: Iterable[Point]) -> list[int]:
        return [round(point[axis] * 10) - corner[axis] for point in points for axis in (0, 1)]

    return corner, [
        relative([(route.area.right, route.area.bottom)]),
        [*relative([(spot.x, spot.y)]), int(spot.leftwards)] if spot else [],
        *([int(line.arrow), *relative(line.points)] for line in route.lines),
    ]


class _CardTable:
    """Numbers cards by how they look, so that the same card is never sent twice."""

    def __init__(self) -> None:
        self._looks: dict[object, tuple[int, Json]] = {}
        self._last_card = 0

    def data(self) -> Json:
        return {str(number): data for number, data in self._looks.values()}

    def number(self, cards: Iterable[Card]) -> dict[Card, int]:
        known, self._looks, numbers = self._looks, {}, {}
        for card in dict.fromkeys(cards):
            look = (card.width, card.height, card.shapes, card.tint, card.toggle)
            if (found := self._looks.get(look) or known.get(look)) is None:
                self._last_card += 1
                shapes = [shape_data(shape) for shape in card.shapes]
                size = {"width": round(card.width, 1), "height": round(card.height, 1)}
                found = self._last_card, size | {"shapes": shapes, "tint": card.tint, "toggle": card.toggle}
            self._looks[look], numbers[card] = found, found[0]
        return numbers


class SceneEncoder:
    def __init__(self) -> None:
        self.version = 0  # of the scene, by which a browser says where it found an edge
        self.nets: dict[Net, int] = {}
        self._scene: Scene | None = None
        self._routes: dict[Route, tuple[list[int], list[list[int]]]] = {}
        self._cards, self._tinted = _CardTable(), _CardTable()

    def encode(self, scene: Scene, anchor: str | None = None) -> Json:
        if scene is not self._scene:
            self._scene, self.version = scene, self.version + 1
        panels = list(scene.panels())
        cards = self._cards.number(box.card for box in scene.boxes.values())
        used = {edge.route for panel in panels for edge in panel.edges}
        routes = self._routes = {route: self._routes.get(route) or _route_data(route) for route in used}
        self.nets = {net: k for k, net in enumerate({edge.net: None for panel in panels for edge in panel.edges})}
        values: dict[object, int] = {}

        def net_data(net: Net) -> list[Any]:
            first = values.setdefault((net.scope, *net.names), self.nets[net])
            return [self.nets[net] - first, len(net.names), net.source.key, *(box.key for box in net.targets)]

        def panel_data(panel: Panel) -> Json:
            return {
                "keys": [box.key for box in panel.boxes],
                "cards": [cards[box.card] for box in panel.boxes],
                "places": _steps(_tenths(each for box in panel.boxes for each in (box.x, box.y)), 2),
                "handles": _tenths(each for box in panel.boxes for each in _handle(scene, box)),
                "corners": _steps([each for edge in panel.edges for each in routes[edge.route][0]], 2),
                "routes": [routes[edge.route][1] for edge in panel.edges],
                "nets": _steps([self.nets[edge.net] for edge in panel.edges], 1),
            }

        return {
            "version": self.version,
            "graph": f"{id(scene.scope.index)}:{scene.scope.id}{scene.figure}",
            "anchor": anchor or "",
            "refinement": scene.is_refinement,
            "horizontal": scene.horizontal,
            "area": _tenths(scene.area),
            "cards": self._cards.data(),
            "panels": {panel_key(panel): panel_data(panel) for panel in panels},
            "nets": [net_data(net) for net in self.nets],
            "titles": {box.key: box.title for box in scene.boxes.values() if box.card.toggle},
        }

    def encode_tints(self, tints: Tints | None) -> Json | None:
        if tints is None:
            return None
        numbers = self._tinted.number(tints.cards.values())
        boxes = {key: numbers[card] for key, card in tints.cards.items()}
        legend = [list(each) for each in tints.legend]
        return {
            "title": tints.title,
            "legend": legend,
            "cards": self._tinted.data(),
            "boxes": boxes,
            "caption": list(tints.caption),
        }


def _handle(scene: Scene, box: Box) -> Point:
    """From the box's corner. A box without one gives the corner itself."""
    point = handle_of(scene, box)
    return (point[0] - box.panel.x - box.x, point[1] - box.panel.y - box.y) if point else (0, 0)


def labels_data(scene: Scene, type_of: TypeSource) -> Json:
    """By panel, the text beside each of its edges."""
    names = scene.dimension_names
    return {
        panel_key(panel): [
            net_label(edge.net, type_of, names, spot.room) if (spot := edge.route.label) else "" for edge in panel.edges
        ]
        for panel in scene.panels()
    }


def keys_of(boxes: Iterable[Box]) -> list[str]:
    return sorted(box.key for box in boxes)
