"""The state that shows on boxes. A folded block carries the marks of what it holds."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache

from onnxlens.core.scene.shapes import Icon, Rect, Shape
from onnxlens.core.scene.theme import THEME

Marks = dict[str, tuple[str, ...]]  # by box key, names from the theme's "marks"


Marker = Callable[[], Mapping[str, Iterable[str]]]  # gives, for each of its marks, the keys of the boxes that have it
_HIDDEN_BY = {"warning": {"error"}, "done": {"next", "failed", "nonfinite"}}


def collect_marks(markers: Iterable[Marker]) -> Marks:
    marks: Marks = {}
    for marker in markers:
        for name, keys in marker().items():
            others = _HIDDEN_BY.get(name, set()) | {name}
            added: Marks = dict.fromkeys(keys, (name,))
            for key in added.keys() & marks.keys():
                added[key] = (*marks[key], name) if others.isdisjoint(marks[key]) else marks[key]
            marks |= added
    return marks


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
