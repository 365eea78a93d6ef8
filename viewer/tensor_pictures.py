"""Paints a tensor's maps, line or highest entries."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QLinearGradient, QMouseEvent, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.notation import short_number
from onnxlens.core.workbench.features.tensors.pictures import PLATES, Line, Scale, Tiles
from onnxlens.core.workbench.features.tensors.plates import Plate
from onnxlens.core.workbench.features.tensors.view import TensorView
from onnxlens.viewer import style

if TYPE_CHECKING:
    from onnxlens.core.inputs.ranking import Ranking

_LEFT, _RIGHT = (
    Qt.AlignmentFlag.AlignVCenter | side for side in (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight)
)
_CAPTION, _GAP, _AXIS = 14, 6, 56
_WORD, _LINE = 72, 10  # pixels: the most for a word on an axis, and the fewest from one to the next


def _shares(at: QPointF, place: QRectF) -> tuple[float, float]:
    return (at.y() - place.top()) / place.height(), (at.x() - place.left()) / place.width()


def image_of(pixels: Array) -> QImage:
    height, width, bands = pixels.shape
    kind = QImage.Format.Format_RGBA8888 if bands == 4 else QImage.Format.Format_RGB888
    return QImage(pixels.tobytes(), width, height, width * bands, kind).copy()


class TensorPicture(QWidget):
    picked = Signal(int)  # the index of a tile, or one along the line, or a row-major position in a plate

    def __init__(self) -> None:
        super().__init__()
        self.shown: Tiles | Plate | Line | Ranking | None = None
        self.readout = ""  # what is under the pointer
        self._view: TensorView | None = None
        self._maps: dict[int | None, QRectF] = {}  # where each tile is, or the plate
        self.setMouseTracking(True)
        self._index_at: Callable[[QPointF], int | None] = lambda _: None
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("Picture of the tensor")

    def show_view(self, view: TensorView) -> None:
        drawn = {"maps": lambda: view.tiles(style.is_dark()), "line": view.line, "top": view.ranking}
        self.shown = drawn[view.picture]() if view.picture in drawn else view.plate(style.is_dark())
        self._view, self._maps, self.readout = view, {}, ""
        self.setToolTip("" if view.picture in (*PLATES, "maps") else "Click to see the elements there")
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at, self.readout = event.position(), ""
        for tile, place in self._maps.items():
            if self._view and place.contains(at):
                self.readout = self._view.text_at(*_shares(at, place), tile)
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self.readout = ""
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.shown and (index := self._index_at(event.position())) is not None:
            self.picked.emit(index)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setFont(style.font(10))
            painter.setPen(style.colour("muted"))
            area = QRectF(self.rect()).adjusted(0, 2, 0, -8)
            if isinstance(self.shown, Tiles):
                self._tiles(painter, self.shown, self._legend(painter, self.shown.scale, "", area))
            elif isinstance(self.shown, Plate):
                self._plate(painter, self.shown, self._legend(painter, self.shown.scale, self.shown.note, area))
            elif isinstance(self.shown, Line):
                self._line(painter, self.shown, area)
            elif self.shown:
                self._ranking(painter, self.shown, area)

    def _legend(self, painter: QPainter, scale: Scale | None, note: str, area: QRectF) -> QRectF:
        """A line with the scale and what is under the pointer. Gives the room that is left."""
        line = QRectF(area.left(), area.top(), area.width(), _CAPTION)
        if scale:
            (low, high), ramp = scale.ends, QRectF(0, line.top() + 3, 80, _CAPTION - 6)
            ramp.moveLeft(painter.drawText(line, _LEFT, low).right() + _GAP)
            gradient = QLinearGradient(ramp.topLeft(), ramp.topRight())
            for position, colour in enumerate(scale.colours):
                gradient.setColorAt(position / (len(scale.colours) - 1), QColor(colour))
            painter.fillRect(ramp, gradient)
            line.setLeft(ramp.right() + _GAP)
            line.setLeft(painter.drawText(line, _LEFT, high).right() + 3 * _GAP)
        painter.setPen(style.colour("text" if self.readout else "muted"))
        painter.drawText(line, _LEFT, self.readout or note)
        painter.setPen(style.colour("muted"))
        return area.adjusted(0, _CAPTION + 4, 0, 0)

    def _plate(self, painter: QPainter, plate: Plate, area: QRectF) -> None:
        metrics, (rows, columns) = painter.fontMetrics(), plate.pixels.shape[:2]
        left, widest = (
            min(_WORD, max(map(metrics.horizontalAdvance, words)) + _GAP) if words else 0
            for words in (plate.row_words, plate.column_words)
        )
        is_upright = widest * columns <= area.width() - left
        place = area.adjusted(left, 0, 0, -(_CAPTION if is_upright and widest else widest))
        if plate.keeps_shape:
            zoom = min(place.width() / columns, place.height() / rows)
            place.setSize(QSizeF(columns * zoom, rows * zoom))
        else:
            place.setWidth(min(place.width(), columns * max(place.height() / rows, widest if is_upright else _CAPTION)))
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, plate.keeps_shape)
        painter.drawImage(place, image_of(plate.pixels))
        self._maps, view = {None: place}, self._view
        self._index_at = lambda at: view.position_at(*_shares(at, place)) if view and place.contains(at) else None
        high, wide = max(place.height(), 1) / rows, max(place.width(), 1) / columns
        for row in range(0, len(plate.row_words), math.ceil(_LINE / high)):
            middle = place.top() + (row + 0.5) * high
            painter.drawText(QRectF(0, middle - 7, left - 4, 14), _RIGHT, plate.row_words[row])
        for column in range(0, len(plate.column_words), math.ceil(_LINE / wide)):
            painter.save()
            painter.translate(place.left() + (column + 0.5) * wide, place.bottom() + 2)
            if is_upright:
                painter.drawText(
                    QRectF(-wide / 2, 0, wide, 14), Qt.AlignmentFlag.AlignCenter, plate.column_words[column]
                )
            else:
                painter.rotate(-90)
                painter.drawText(QRectF(-widest, -7, widest - 2, 14), _RIGHT, plate.column_words[column])
            painter.restore()

    def _tiles(self, painter: QPainter, tiles: Tiles, area: QRectF) -> None:
        number, rows, columns = tiles.pixels.shape[:3]
        aspect = min(max(rows / columns, 0.25), 4)

        def width_with(across: int) -> float:
            return min(area.width() / across - _GAP, (area.height() / math.ceil(number / across) - _CAPTION) / aspect)

        across = max(range(1, number + 1), key=width_with)
        width, places = max(4, math.floor(width_with(across))), []
        for position in range(number):
            down, along = divmod(position, across)
            top = area.top() + down * (width * aspect + _CAPTION) + _CAPTION
            places.append(place := QRectF(along * (width + _GAP), top, width, width * aspect))
            painter.drawImage(place, image_of(tiles.pixels[position]))
            caption = f"{tiles.noun} " * (width >= 60) + str(tiles.first + position)
            painter.drawText(QRectF(place.left(), top - _CAPTION, width + _GAP, _CAPTION), _LEFT, caption)
        self._maps = dict(enumerate(places, tiles.first))
        self._index_at = lambda point: next(
            (k for k, each in enumerate(places, tiles.first) if each.contains(point)), None
        )

    def _line(self, painter: QPainter, line: Line, area: QRectF) -> None:
        plot, span = area.adjusted(_AXIS, 6, -4, -_CAPTION), line.high / 2 - line.low / 2
        step = plot.width() / max(1, len(line.lows) - 1)

        def y(value: float) -> float:
            return plot.bottom() - plot.height() * ((value / 2 - line.low / 2) / span if span else 0.5)

        for value in {line.low, line.high, *([0.0] if line.low < 0 < line.high else [])}:
            painter.fillRect(QRectF(plot.left(), round(y(value)), plot.width(), 1), style.colour("line"))
            if value or min(abs(y(0) - y(end)) for end in (line.low, line.high)) > 12 or value in (line.low, line.high):
                painter.drawText(QRectF(0, y(value) - 7, _AXIS - 6, 14), _RIGHT, short_number(value))
        under = QRectF(plot.left(), plot.bottom() + 2, plot.width(), _CAPTION)
        painter.drawText(under, _LEFT, "0")
        painter.drawText(under, _RIGHT, f"{line.length - 1:,}")
        for point in line.nonfinite:
            painter.fillRect(
                QRectF(plot.left() + point * step - 1, plot.top(), 2, plot.height()), style.colour("nonfinite")
            )
        path, joined = QPainterPath(), False
        for point, (low, high) in enumerate(zip(line.lows, line.highs, strict=True)):
            if not math.isnan(low):
                (path.lineTo if joined else path.moveTo)(plot.left() + point * step, y(low))
                path.lineTo(plot.left() + point * step, y(high))
            joined = not math.isnan(low)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.strokePath(path, QPen(style.colour("accent"), 1))
        self._index_at = lambda at: min(max(0, round((at.x() - plot.left()) / step) * line.stride), line.length - 1)

    def _ranking(self, painter: QPainter, ranking: "Ranking", area: QRectF) -> None:
        height = min(22.0, (area.height() - _CAPTION) / len(ranking.indices))
        most = max((share for share in ranking.shares if math.isfinite(share)), default=0) or 1

        def texts(top: float, tall: float, *cells: str) -> None:
            for left, text in zip((0, 64, 136), cells, strict=True):
                painter.drawText(QRectF(left, top, 60, tall), _RIGHT, text)

        texts(area.top(), _CAPTION, "index", "value", ranking.heading)
        painter.setFont(style.font(11))
        metrics = painter.fontMetrics()
        words = min(max(map(metrics.horizontalAdvance, ranking.labels), default=-12) + 12, (area.width() - 212) * 0.75)
        for row, (index, value, share) in enumerate(zip(ranking.indices, ranking.values, ranking.shares, strict=True)):
            top, known = area.top() + _CAPTION + row * height, math.isfinite(share)
            painter.setPen(style.colour("text" if math.isfinite(value) else "nonfinite"))
            texts(top, height, str(index), short_number(value), f"{share:.2%}" if known else "–")
            for label in ranking.labels[row : row + 1]:
                cut = metrics.elidedText(label, Qt.TextElideMode.ElideRight, int(words) - 8)
                painter.drawText(QRectF(208, top, words, height), _LEFT, cut)
            if known:
                bar = QRectF(208 + words, top + 3, max(1, (area.width() - 212 - words) * share / most), height - 6)
                painter.fillRect(bar, style.colour("accent"))
        rows = dict(enumerate(ranking.indices))
        self._index_at = lambda at: rows.get(math.floor((at.y() - area.top() - _CAPTION) / height))
