"""A scene as a self-contained SVG."""

import base64
from html import escape

from onnxlens.assets import FOLDER
from onnxlens.core.graph.index import GraphNode, TypeSource
from onnxlens.core.scene.labels import edge_label
from onnxlens.core.scene.layout import Route
from onnxlens.core.scene.scene import Box, Scene
from onnxlens.core.scene.shapes import Area, Rect, Shape, Text, arrowhead, controls
from onnxlens.core.scene.theme import FONT_FAMILY, THEME, colours, icons, text_width
from onnxlens.core.wording import one_line

_WEIGHTS = {"Regular": 400, "SemiBold": 600}
_MARGIN, _LINE = 24, 15


def picture_area(scene: Scene) -> Area:
    """The scene with its outermost labels, its caption and a margin."""
    area = scene.area
    for edge in scene.root.edges:
        area = area.joined(edge.route.area)
    if scene.caption:
        right = max(area.right, *(area.left + text_width(line, "row") for line in scene.caption))
        area = area._replace(top=area.top - _LINE * (len(scene.caption) + 1), right=right)
    return area.grown(_MARGIN)


def caption_of(scene: Scene) -> list[Text]:
    """From the top left corner of the picture's area."""
    return [Text(_MARGIN, _MARGIN + _LINE * k, line, "row", "muted") for k, line in enumerate(scene.caption)]


def to_svg(scene: Scene, type_of: TypeSource, dark: bool = False, embed_font: bool = True) -> str:
    """Positions are absolute, with no transforms, so that any tool can read a box's place from its first rect."""
    palette, area = colours(dark), picture_area(scene)
    size = f'width="{area.width:.0f}" height="{area.height:.0f}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {area.width:.0f} {area.height:.0f}" '
        f'font-family="{FONT_FAMILY}, Helvetica, Arial, sans-serif" xml:space="preserve">',
        f"<style>{_font_faces()}</style>" if embed_font else "",
        f'<rect {size} fill="{palette["canvas"]}"/>',
    ]
    writer = _Writer(scene, palette)
    parts += [writer.shape(line, 0, 0) for line in caption_of(scene)]
    for panel in scene.panels():
        x, y = panel.x - area.left, panel.y - area.top
        lines = [writer.route(edge.route, x, y, scene.horizontal) for edge in panel.edges]
        labels = [
            writer.shape(label, x, y)
            for edge in panel.edges
            if (label := edge_label(edge, type_of, scene.dimension_names))
        ]
        if frame := panel.frame:
            parts.append(writer.box(frame, x, y, "".join(lines)))
        else:
            parts += lines
        parts += labels
        parts += [writer.box(box, x + box.x, y + box.y) for box in panel.boxes if not box.inside]
    return "\n".join([*parts, "</svg>\n"])


def _font_faces() -> str:
    return "".join(
        f"@font-face{{font-family:{FONT_FAMILY};font-weight:{weight};src:url(data:font/woff2;base64,"
        f"{base64.b64encode((FOLDER / 'fonts' / f'Inter-{name}.woff2').read_bytes()).decode()})}}"
        for name, weight in _WEIGHTS.items()
    )


def _number(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


class _Writer:
    def __init__(self, scene: Scene, palette: dict[str, str]) -> None:
        self._scene = scene
        self.palette = palette | {"": "none"}

    def box(self, box: Box, x: float, y: float, under_title: str = "") -> str:
        card = self._scene.card_of(box)
        kind = "block" if box.inside else box.kind
        name = box.name or (box.subject.op_type if isinstance(box.subject, GraphNode) else "")
        outline, *rest = [self.shape(shape, x, y) for shape in card.shapes]
        return f'<g class="{kind}"><title>{escape(one_line(name))}</title>{outline}{under_title}{"".join(rest)}</g>'

    def shape(self, shape: Shape, x: float, y: float) -> str:
        x, y = x + shape.x, y + shape.y
        if isinstance(shape, Rect):
            paint = f'fill="{self.palette[shape.fill]}"' + (
                f' stroke="{self.palette[shape.stroke]}"' * bool(shape.stroke)
            )
            paint += ' stroke-dasharray="3 2"' * shape.dashed
            width, height, r = shape.width, shape.height, shape.radius
            if shape.square_bottom:
                top = f"a{r:g} {r:g} 0 0 1 {r:g} {-r:g}h{width - 2 * r:g}a{r:g} {r:g} 0 0 1 {r:g} {r:g}"
                return f'<path d="M{_number(x)} {_number(y + height)}v{r - height:g}{top}v{height - r:g}z" {paint}/>'
            size = f'width="{_number(width)}" height="{_number(height)}"'
            return f'<rect x="{_number(x)}" y="{_number(y)}" {size} rx="{r:g}" {paint}/>'
        colour = self.palette[shape.colour]
        if isinstance(shape, Text):
            font = THEME["fonts"][shape.font]
            style = f'font-size="{font["size"]}" font-weight="{_WEIGHTS[font["weight"]]}" fill="{colour}"'
            return f'<text x="{_number(x)}" y="{_number(y)}" {style}>{escape(shape.text)}</text>'
        return (
            f'<g transform="translate({_number(x)} {_number(y)}) scale({shape.size / 24:.3f})" fill="none" '
            f'stroke="{colour}" stroke-width="2" stroke-linecap="round">{icons()[shape.name]}</g>'
        )

    def route(self, route: Route, x: float, y: float, horizontal: bool) -> str:
        def at(*points: tuple[float, float]) -> str:
            return " ".join(f"{_number(x + px)},{_number(y + py)}" for px, py in points)

        lines, arrows = [], []
        for line in route.lines:
            lines.append(f"M{at(line.points[0])}")
            for start, end in zip(line.points, line.points[1:], strict=False):
                straight = start[horizontal] == end[horizontal]
                lines.append(f"L{at(end)}" if straight else f"C{at(*controls(start, end, horizontal), end)}")
            if line.arrow:
                arrows.append(f"M{at(*arrowhead(line.points[-1], horizontal))}z")
        colour = self.palette["edge"]
        heads = f'<path d="{"".join(arrows)}" fill="{colour}"/>' if arrows else ""
        return f'<g class="edge"><path d="{"".join(lines)}" fill="none" stroke="{colour}"/>{heads}</g>'
