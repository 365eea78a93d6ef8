"""What must hold of every scene."""

from itertools import pairwise

import numpy as np

from onnxlens.core.document.model import document_of
from onnxlens.core.scene.builder import SceneBuilder
from onnxlens.core.scene.hits import flattened
from onnxlens.core.scene.options import Arrangement, Look


def scene_of(model, blocks="auto", **look):
    document = document_of(model)
    if look.get("essential"):
        document.checker.work()
    return SceneBuilder(document.index, document.checker).build(document.index.main, Arrangement(Look(**look), blocks))


def assert_tidy(scene):
    """Boxes lie apart and inside their block, no edge passes through one, and edges join up from end to end."""
    seen = set()
    for panel in scene.panels():
        layout = (tuple((b.x, b.y, b.card.width, b.card.height) for b in panel.boxes), *(e.route for e in panel.edges))
        if panel.boxes and layout not in seen:
            seen.add(layout)
            _assert_panel_tidy(scene, panel)
    for net in {net for nets in scene.nets.values() for net in nets}:
        _assert_joined(net)


def _assert_panel_tidy(scene, panel):
    left, top, right, bottom = np.array([box.area.moved(-panel.x, -panel.y) for box in panel.boxes]).T
    for k, box in enumerate(panel.boxes):
        touching = (left < right[k]) & (left[k] < right) & (top < bottom[k]) & (top[k] < bottom)
        assert touching.sum() == 1, f"{box.key} overlaps another box"
        assert panel.frame is None or panel.frame.area.holds(box.area), f"{box.key} is outside its block"
    for edge in panel.edges:
        for line in edge.route.lines:
            points = np.array([p for a, b in pairwise(line.points) for p in flattened(a, b, scene.horizontal)])
            low, high = np.minimum(points[:-1], points[1:]), np.maximum(points[:-1], points[1:])
            crossed = (low[:, :1] < right - 0.1) & (high[:, :1] > left + 0.1)
            crossed &= (low[:, 1:] < bottom - 0.1) & (high[:, 1:] > top + 0.1)
            assert not crossed.any(), f"{edge.net.names} crosses {panel.boxes[crossed.any(0).argmax()].key}"


def _assert_joined(net):
    def at(edge, point):
        return round(edge.panel.x + point[0], 2), round(edge.panel.y + point[1], 2)

    def touches(point, box):
        return any(each.area.grown(2.5).holds(type(each.area)(*point, *point)) for each in (box, *box.docks))

    lines = [(edge, line) for edge in net.edges for line in edge.route.lines]
    starts, ends = ({at(edge, line.points[k]) for edge, line in lines} for k in (0, -1))
    tips = [at(edge, line.points[-1]) for edge, line in lines if line.arrow]
    assert any(touches(start, net.source) for start in starts), f"{net.names} does not start at its source"
    assert len(tips) == len(net.targets)
    assert len(tips) > 50 or all(any(touches(tip, box) for tip in tips) for box in net.targets)
    assert ends - set(tips) <= starts, f"{net.names} is broken at the border of a block"


def assert_complete(scene):
    """Every operator has a box or is held by one, and every value that passes between boxes has its edge."""
    tucked = {node for box in scene.boxes.values() for node in box.tucked}
    for node in scene.scope.nodes:
        box = scene.shown_in.get(node)
        assert box is not None or node.op_type == "Constant"
        assert box is None or scene.boxes[box.key] is box
        for name in node.reads if box and node not in tucked else ():
            source = None if (producer := scene.scope.producer(name)) in tucked else scene.shown_in.get(producer)
            if source is not None and source is not box and source not in box.docks:
                nets = scene.nets[scene.scope, name]
                assert any(net.source is source or source in net.source.docks for net in nets), name
                assert any(box in net.targets for net in nets), name
