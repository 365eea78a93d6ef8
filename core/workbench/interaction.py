"""What the pointer does on the picture. A face finds what is under the pointer, and calls these."""

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.scene.card_contents import RowSubject, row_at
from onnxlens.core.scene.hits import net_subject, nets_at, nets_of
from onnxlens.core.scene.scene import Box, Net, Scene, ValueRef, value_ref
from onnxlens.core.scene.shapes import Area
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.learned.section import enter_trees
from onnxlens.core.workbench.requests import Focus, Show

Target = Box | Net | None


def click(bench: Workbench, target: Target, extend: bool = False, on_its_toggle: bool = False) -> None:
    selection = bench.selection
    if isinstance(target, Box):
        bench.drawing.toggle(target) if on_its_toggle and not extend else bench.select_box(target, extend)
    elif target is not None:
        selection.toggle(net_subject(target)) if extend else selection.set([net_subject(target)])
    elif not extend:
        selection.set([])


def right_click(bench: Workbench, target: Target) -> None:
    """Before the menu opens. A click on what is selected keeps the whole selection."""
    if target is not None and target not in bench.selected_boxes:
        click(bench, target)


def select_area(bench: Workbench, area: Area) -> None:
    """What a rubber band does: it adds the nodes and folded blocks that it touches."""
    if scene := bench.drawing.scene:
        touched = (box for _, boxes, _ in scene.visible(area) for box in boxes)
        subjects = [box.subject for box in touched if not box.inside and box.kind not in ("value", "tag")]
        bench.selection.set([*bench.selection.subjects, *subjects])


def lit_nets(bench: Workbench, scene: Scene) -> set[Net]:
    """The selected values' edges, and those of a box that is selected alone."""
    if scene.figure:
        return scene.lit
    boxes = bench.selected_boxes
    return nets_of(scene, bench.selection.subjects) | (nets_at(next(iter(boxes))) if len(boxes) == 1 else set())


def activate(bench: Workbench, box: Box, y: float | None = None) -> None:
    """What Enter does, or a double click at this height in the scene."""
    subject = box.subject
    if box.twin:
        bench.request(Focus(box.twin))
    elif box.kind == "tag" and isinstance(subject, GraphNode):  # a part of a figure
        bench.drawing.toggle(box)
    elif isinstance(subject, GraphNode) and has_trait(subject, Trait.TREES):
        enter_trees(bench, subject)
    elif isinstance(subject, GraphNode) and (body := subject.function or next(iter(subject.subgraphs), None)):
        bench.enter(body)
    elif isinstance(subject, GraphNode) and y is not None and (row := _row_at(bench, subject, box, y)) is not None:
        _edit_row(bench, subject, row)
    elif box.card.toggle:
        bench.drawing.toggle(box)
    elif isinstance(subject, ValueRef) and subject.scope is not bench.drawing.scope:
        bench.go_to_source(subject)
    else:
        bench.request(Show("inspector"))


def _row_at(bench: Workbench, node: GraphNode, box: Box, y: float) -> RowSubject:
    arrangement, essence = bench.drawing.arrangement, bench.drawing.builder.latest_essence(node.scope)
    results = essence.parameters.results(node) if essence and arrangement.only is None else {}
    return row_at(node, arrangement.look, box.card, y - box.area.top, results)


def _edit_row(bench: Workbench, node: GraphNode, row: int | str) -> None:
    if isinstance(row, int):
        bench.selection.set([value_ref(node.scope, node.inputs[row])])
    bench.request(Show("inspector", "values" if isinstance(row, int) else f"attribute:{row}"))
