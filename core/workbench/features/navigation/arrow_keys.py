"""Where an arrow key leads on the picture."""

from typing import Literal

from onnxlens.core.scene.scene import Box, Scene

Direction = Literal["up", "down", "left", "right"]


def box_beside(scene: Scene, box: Box, direction: Direction) -> Box | None:
    """Where an arrow key leads: along an edge with or against the flow, or to the nearest box to one side."""
    if scene.horizontal:
        turned: dict[Direction, Direction] = {"left": "up", "right": "down", "up": "left", "down": "right"}
        direction = turned[direction]
    across, along = (1, 0) if scene.horizontal else (0, 1)
    here = box.area.centre

    def offset(other: Box, axis: int) -> float:
        return other.area.centre[axis] - here[axis]

    if direction in ("left", "right"):
        sign = -1 if direction == "left" else 1
        beside = [other for other in box.panel.boxes if sign * offset(other, across) > 20]
        return min(beside, key=lambda o: abs(offset(o, across)) + 4 * abs(offset(o, along)), default=None)
    nets = [edge.net for edge in box.panel.edges]
    inner = [each for each in box.inside.boxes if each.kind != "tag"] if box.inside else []
    if direction == "down":
        linked = inner[:1] or [target for net in nets if net.source is box for target in net.targets]
    else:
        linked = [net.source for net in nets if box in net.targets] or (
            [box.panel.frame] if box.inside and box.panel.frame else []
        )
    return min(linked, key=lambda o: abs(offset(o, across)) + abs(offset(o, along)), default=box.twin)
