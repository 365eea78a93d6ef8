"""The state that shows on boxes. A folded block carries the marks of what it holds."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.scene.scene import Box, Subject, ValueRef, value_ref
from onnxlens.core.scene.shapes import Icon, Rect, Shape
from onnxlens.core.scene.theme import THEME
from onnxlens.core.workbench.debugging.progress_marks import finished_keys
from onnxlens.core.workbench.validation import place_of

if TYPE_CHECKING:
    from onnxlens.core.workbench.workbench import Workbench

Marks = dict[str, tuple[str, ...]]  # by box key, names from the theme's "marks"


def collect_marks(bench: "Workbench") -> Marks:
    found: dict[Box, dict[str, None]] = {}

    def mark(name: str, subjects: Iterable[Subject | None]) -> None:
        for subject in subjects:
            if subject is not None and (box := bench.drawing.box_of(subject)):
                found.setdefault(box, {})[name] = None

    findings = bench.validation.findings
    mark("error", [place_of(each) for each in findings if each.severity == "error"])
    mark("warning", [place_of(each) for each in findings if each.severity == "warning"])
    mark("edited", _edited(bench))
    runner, done = bench.runner, list[str]()
    points = runner.breakpoints
    mark(
        "breakpoint",
        [node for node in (*points.nodes, *(only for _, only in points.conditions)) if node and node.alive],
    )
    mark("overridden", [ValueRef(*key) for key in runner.overrides if key[0].alive])
    if (state := runner.current) and (scene := bench.drawing.scene):
        mark("failed", [state.failed])
        mark("nonfinite", [state.stop.node] if state.stop and state.stop.kind == "nonfinite" else [])
        mark("next", [state.next] if state.next is not state.failed else [])
        done = [key for place in state.places for key in finished_keys(scene, place.frame.steps, place.position)]
    marks: Marks = dict.fromkeys(done, ("done",))
    for box, names in found.items():
        shown = [name for name in names if name != "warning" or "error" not in names]
        marks[box.key] = (*shown, *(() if {"next", "failed", "nonfinite"} & names.keys() else marks.get(box.key, ())))
    return marks


def _edited(bench: "Workbench") -> set[Subject]:
    """What the edits since opening touched."""
    edited: set[Subject] = set()
    for transaction in bench.document.history.done:
        change = transaction.change
        if len(change.nodes) < 200:  # marking all that a sort or a simplification moved would say nothing
            edited |= {node for node in change.nodes if isinstance(node, GraphNode) and node.alive}
        if not change.nodes:
            edited |= {value_ref(scope, name) for scope, name in change.values if scope.alive}
    return edited


def outline_colour(marks: tuple[str, ...]) -> str:
    """The colour of a ring around the box, or ''."""
    return next((str(THEME["marks"][name]["colour"]) for name in marks if THEME["marks"][name]["outline"]), "")


@cache
def badges(marks: tuple[str, ...]) -> tuple[Shape, ...]:
    """From a box's top left corner."""
    shapes: list[Shape] = []
    for position, name in enumerate(marks):
        style, x = THEME["marks"][name], position * 15 - 8
        shapes += [Rect(x, -9, 16, 16, 8, style["colour"], "canvas"), Icon(x + 3, -6, 10, style["icon"], "on_accent")]
    return tuple(shapes)
