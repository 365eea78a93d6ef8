"""Moving a box by hand, with the ends of its edges."""

from onnxlens.core.scene.cards import FRAME_HEADER
from onnxlens.core.scene.compose import place_docks
from onnxlens.core.scene.layout import Route
from onnxlens.core.scene.scene import Box, Scene
from onnxlens.core.scene.shapes import Area, Point


def drag(scene: Scene, box: Box, dx: float, dy: float) -> Point:
    """Move a box as far as the block around it allows, and return how far that was."""
    panel = box.panel
    if panel.frame:
        height = box.card.height + sum(dock.card.height + 2 for dock in box.docks)
        dx = min(max(dx, 2 - box.x), panel.frame.card.width - box.card.width - box.x - 2)
        dy = min(max(dy, FRAME_HEADER - box.y), panel.frame.card.height - height - box.y - 2)
    box.x, box.y = box.x + dx, box.y + dy
    place_docks(box)
    pending = [box.inside] if box.inside else []
    while pending:
        inner = pending.pop()
        inner.x, inner.y = inner.x + dx, inner.y + dy
        pending += [each.inside for each in inner.boxes if each.inside]
    piece = panel.boxes.index(box)
    for edge in panel.edges:
        if any(piece in (line.source, line.target) for line in edge.route.lines):
            edge.route = _followed(edge.route, piece, dx, dy)
    panel.forget_areas()
    scene.area = scene.area.joined(box.area)
    return dx, dy


def _followed(route: Route, piece: int, dx: float, dy: float) -> Route:
    lines, area = [], route.area
    for line in route.lines:
        points = list(line.points)
        for position in (0, 1) * (line.source == piece) + (-2, -1) * (line.target == piece):
            x, y = points[position] = (points[position][0] + dx, points[position][1] + dy)
            area = area.joined(Area(x, y, x, y).grown(4))
        lines.append(line._replace(points=tuple(points)))
    label = route.label
    if label and any(line.source == piece for line in lines):
        label = label._replace(x=label.x + dx, y=label.y + dy)
    return Route(tuple(lines), label, area)
