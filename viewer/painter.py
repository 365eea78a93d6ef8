"""Paints a scene with QPainter: only what is in view, and with less detail from further away."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF

from onnxlens.core.graph.index import TypeSource
from onnxlens.core.scene.cards import sticky_title
from onnxlens.core.scene.labels import edge_label
from onnxlens.core.scene.layout import Route
from onnxlens.core.scene.scene import Box, Edge, Net, Scene
from onnxlens.core.scene.shapes import Area, Rect, Shape, Text, arrowhead, controls
from onnxlens.core.scene.svg import caption_of
from onnxlens.core.scene.theme import THEME, fit, text_width
from onnxlens.core.workbench.marks import badges, outline_colour
from onnxlens.viewer import style

_ALL_TEXT = 0.5  # the zoom from which everything is painted
_TITLES = 0.3  # below it, boxes are plain patches of colour
_EDGES = 0.07
_NODES = 0.045  # below it a node is under a pixel high, and only blocks are painted
_SMALLEST_OPEN = 28  # pixels


def finest(zoom: float) -> float:
    """The size below which an open block is painted as a solid one."""
    return _SMALLEST_OPEN / zoom


@dataclass
class Highlights:
    marks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    selected: Collection[Box] = ()
    hovered: Box | None = None
    nets: Collection[Net] = ()


@lru_cache(maxsize=8192)
def _paths(route: Route, horizontal: bool) -> tuple[QPainterPath, QPainterPath]:
    """A route's lines and its arrowheads."""
    lines, heads = QPainterPath(), QPainterPath()
    for line in route.lines:
        lines.moveTo(*line.points[0])
        for start, end in pairwise(line.points):
            if start[horizontal] == end[horizontal]:
                lines.lineTo(*end)
            else:
                first, second = controls(start, end, horizontal)
                lines.cubicTo(*first, *second, *end)
        if line.arrow:
            heads.addPolygon(QPolygonF([QPointF(*corner) for corner in arrowhead(line.points[-1], horizontal)]))
    heads.setFillRule(Qt.FillRule.WindingFill)
    return lines, heads


@lru_cache(maxsize=1024)
def _title_bar(width: float, height: float, radius: float) -> QPainterPath:
    path = QPainterPath(QPointF(0, height))
    path.arcTo(0, 0, 2 * radius, 2 * radius, 180, -90)
    path.arcTo(width - 2 * radius, 0, 2 * radius, 2 * radius, 90, -90)
    path.lineTo(width, height)
    path.closeSubpath()
    return path


class ScenePainter:
    """For one picture. `area` is the part of the scene to paint, and lands at the painter's origin."""

    def __init__(self, painter: QPainter, scene: Scene, area: Area, zoom: float, dark: bool) -> None:
        self._painter, self._scene, self._area, self._zoom = painter, scene, area, zoom
        self._colours = style.qt_colours(dark)
        dpi = painter.device().logicalDpiY()
        self._fonts = {
            name: style.font(each["size"], each["weight"] != "Regular", dpi) for name, each in THEME["fonts"].items()
        }
        self._base = painter.transform()

    def paint(
        self, type_of: TypeSource | None = None, highlights: Highlights | None = None, detailed: bool = False
    ) -> None:
        painter, lit = self._painter, highlights or Highlights()
        zoom = 1 if detailed else self._zoom
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, zoom >= _EDGES)
        shown = list(self._scene.visible(self._area.grown(12), 0 if detailed else finest(zoom)))
        visible = [box for _, boxes, _ in shown for box in boxes]
        if zoom < _NODES:
            shown = [(panel, [box for box in boxes if box.inside or not panel.frame], []) for panel, boxes, _ in shown]
        for panel, boxes, edges in shown:
            if not (boxes or edges or zoom >= _TITLES):
                continue
            self._move_to(panel.x, panel.y)
            if zoom >= _EDGES:
                self._edges(edges, lit.nets, zoom)
            if panel.frame and zoom >= _TITLES:
                self._shapes(sticky_title(panel.frame.card, self._area.left - panel.x), zoom)
            if type_of and zoom >= _ALL_TEXT:
                self._shapes(
                    [label for edge in edges if (label := edge_label(edge, type_of, self._scene.dimension_names))], zoom
                )
            if zoom < _TITLES:
                self._patches(boxes)
                continue
            for box in boxes:
                self._move_to(panel.x + box.x, panel.y + box.y)
                entered = box.inside and (detailed or min(box.card.width, box.card.height) >= finest(zoom))
                self._shapes(box.card.shapes[:1] if entered else self._scene.card_of(box).shapes, zoom)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if zoom < _ALL_TEXT and type_of:
            self._far_titles([box for _, boxes, _ in shown for box in boxes])
        self._highlights(visible, lit)
        painter.restore()

    def paint_caption(self) -> None:
        """For an exported picture, whose area starts where `picture_area` does."""
        self._painter.save()
        self._move_to(self._area.left, self._area.top)
        self._shapes(caption_of(self._scene), 1)
        self._painter.restore()

    def _move_to(self, x: float, y: float, scaled: bool = True) -> None:
        painter, zoom = self._painter, self._zoom
        painter.setTransform(self._base)
        # On half pixels, so that at actual size a line of width 1 is sharp.
        painter.translate(round((x - self._area.left) * zoom) + 0.5, round((y - self._area.top) * zoom) + 0.5)
        if scaled:
            painter.scale(zoom, zoom)

    def _pen(self, role: str, width: float = 1, dashed: bool = False) -> QPen:
        pen = QPen(self._colours[role], width, Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)
        pen.setCapStyle(Qt.PenCapStyle.FlatCap)
        return pen

    def _edges(self, edges: list[Edge], lit: Collection[Net], zoom: float) -> None:
        painter = self._painter
        plain = self._pen("edge" if zoom >= _TITLES else "faint", 1 if zoom >= _TITLES else 0.6 / zoom)
        thick, bright = self._pen("edge", 2), self._pen("accent", max(2, 1.5 / zoom))
        for edge in sorted(edges, key=lambda edge: edge.net in lit) if lit else edges:
            pen = bright if edge.net in lit else thick if len(edge.net.names) > 1 else plain
            lines, heads = _paths(edge.route, self._scene.horizontal)
            painter.setPen(pen)
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawPath(lines)
            if zoom >= _TITLES:
                painter.fillPath(heads, pen.color())

    def _shapes(self, shapes: Iterable[Shape], zoom: float) -> None:
        painter, colours = self._painter, self._colours
        for shape in shapes:
            if isinstance(shape, Rect):
                painter.setPen(self._pen(shape.stroke, dashed=shape.dashed) if shape.stroke else Qt.PenStyle.NoPen)
                painter.setBrush(colours[shape.fill] if shape.fill else Qt.BrushStyle.NoBrush)
                if shape.square_bottom:
                    painter.drawPath(_title_bar(shape.width, shape.height, shape.radius))
                else:
                    painter.drawRoundedRect(QRectF(*shape[:4]), shape.radius, shape.radius)
            elif isinstance(shape, Text):
                if zoom >= _ALL_TEXT or shape.font in ("title", "heading", "pill"):
                    painter.setPen(colours[shape.colour])
                    painter.setFont(self._fonts[shape.font])
                    painter.drawText(QPointF(shape.x - 0.5, shape.y - 0.5), shape.text)
            elif zoom >= _ALL_TEXT:
                area = QRectF(shape.x, shape.y, shape.size, shape.size)
                style.paint_icon(painter, shape.name, area, colours[shape.colour], 3 if shape.size < 12 else 2)

    def _patches(self, boxes: list[Box]) -> None:
        painter, least = self._painter, 1 / self._zoom
        painter.setPen(self._pen("frame_line", 0))
        for box in boxes:
            area = QRectF(box.x, box.y, max(least, box.card.width), max(least, box.card.height))
            if box.inside:
                solid = min(box.card.width, box.card.height) < finest(self._zoom)
                painter.setBrush(self._colours["card_line" if solid else box.card.tint])
                painter.drawRect(area)
            else:
                painter.fillRect(area, self._colours[self._scene.card_of(box).tint])

    def _far_titles(self, boxes: list[Box]) -> None:
        """Like names on a map: blocks keep a title that can be read, where there is room for one."""
        taken: list[Area] = []
        for box in boxes:
            if box.card.toggle and box.card.height * self._zoom > 22 and (box.inside or self._zoom < _TITLES):
                title, area = fit(box.title, "key", 200), box.area
                x, y = (area.left - self._area.left) * self._zoom, (area.top - self._area.top) * self._zoom
                label = Area(x, y, x + text_width(title, "key") + 10, y + 16)
                if y > -16 and not any(label.meets(other) for other in taken):
                    taken.append(label)
                    self._move_to(area.left, area.top, scaled=False)
                    self._shapes(
                        [Rect(0, 0, label.width, 16, 4, "panel", "frame_line"), Text(5, 12, title, "key", "muted")], 1
                    )

    def _highlights(self, boxes: list[Box], lit: Highlights) -> None:
        painter, zoom = self._painter, self._zoom
        for box in boxes if lit.marks or lit.selected or lit.hovered else ():
            marks, selected = lit.marks.get(box.key, ()), box in lit.selected
            if not (marks or selected or box is lit.hovered):
                continue
            self._move_to(*box.area[:2], scaled=False)
            size, radius = QRectF(0, 0, box.card.width * zoom, box.card.height * zoom), box.card.radius * zoom
            rings = [role for role in (outline_colour(marks), "accent" if selected else "") if role]
            painter.setBrush(Qt.BrushStyle.NoBrush)
            for position, role in enumerate(rings or (["accent"] if box is lit.hovered else [])):
                gap, ink = 2.5 + 3 * position, QColor(self._colours[role])
                ink.setAlphaF(1 if rings else 0.35)
                painter.setPen(QPen(ink, 2))
                painter.drawRoundedRect(size.adjusted(-gap, -gap, gap, gap), radius + gap, radius + gap)
            self._shapes(badges(marks if zoom >= _TITLES else tuple(name for name in marks if name != "done")), 1)
