"""What is under the pointer, and what lights up with it."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from onnxlens.core.scene.cards import FRAME_HEADER, TOGGLE
from onnxlens.core.scene.scene import Box, Family, Net, Scene, Subject, ValueRef, value_ref
from onnxlens.core.scene.shapes import Area, Point, controls


def hit(scene: Scene, point: Point, reach: float, finest: float = 0) -> Box | Net | None:
    """A box, an open block by its title bar, or an edge within `reach`. `finest` is as in Scene.visible."""
    found: Box | Net | None = None
    spot = Area(*point, *point)
    for panel, boxes, edges in scene.visible(spot.grown(reach), finest):
        local = (point[0] - panel.x, point[1] - panel.y)
        near = [
            (_distance(line.points, local, reach, scene.horizontal), edge)
            for edge in edges
            for line in edge.route.lines
        ]
        distance, edge = min(near, key=lambda pair: pair[0], default=(reach + 1, None))
        found = edge.net if edge and distance <= reach else found
        for box in boxes:
            solid = not box.inside or min(box.card.width, box.card.height) < finest
            if box.area.holds(spot) and (solid or local[1] - box.y < FRAME_HEADER):
                found = box
    return found


def on_toggle(box: Box, point: Point) -> bool:
    area = box.area
    return box.card.toggle and point[0] > area.right - TOGGLE and point[1] < area.top + TOGGLE


def _distance(points: tuple[Point, ...], to: Point, reach: float, horizontal: bool) -> float:
    along, best = 0 if horizontal else 1, reach + 1
    for start, end in pairwise(points):
        if min(start[along], end[along]) - reach <= to[along] <= max(start[along], end[along]) + reach:
            for a, b in pairwise(flattened(start, end, horizontal)):
                best = min(best, _to_segment(a, b, to))
    return best


def flattened(start: Point, end: Point, horizontal: bool) -> Iterator[Point]:
    """Points along the curve between two successive points of an edge."""
    first, second = controls(start, end, horizontal)
    steps = 1 if start[horizontal] == end[horizontal] else 12
    for t in (k / steps for k in range(steps + 1)):
        weights = ((1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3)
        x, y = (sum(w * p[axis] for w, p in zip(weights, (start, first, second, end), strict=True)) for axis in (0, 1))
        yield x, y


def _to_segment(a: Point, b: Point, point: Point) -> float:
    start, way = complex(*a), complex(*b) - complex(*a)
    share = ((complex(*point) - start) / way).real if way else 0
    return abs(start + way * min(1, max(0, share)) - complex(*point))


def net_subject(net: Net) -> Subject:
    if len(net.names) == 1:
        return value_ref(net.scope, net.names[0])
    return Family(net.scope, f"{len(net.names):,} values", tuple(net.names))


def nets_of(scene: Scene, subjects: Iterable[Subject]) -> set[Net]:
    """The edges of these values."""
    values = [value for each in subjects for value in _values(each)]
    return {net for value in values for net in scene.nets.get(value, ())}


def nets_at(box: Box) -> set[Net]:
    """The edges that start or end at a box."""
    return {edge.net for edge in box.panel.edges if edge.net.source is box or box in edge.net.targets}


def _values(subject: Subject) -> list[ValueRef]:
    if isinstance(subject, Family):
        return [value_ref(subject.scope, name) for name in subject.names]
    return [subject] if isinstance(subject, ValueRef) else []


def far_end(net: Net, point: Point) -> Box:
    """The end of an edge that is further from a point on it."""

    def distance(box: Box) -> float:
        return abs(complex(*box.area.centre) - complex(*point))

    return max(net.source, min(net.targets, key=distance), key=distance)
