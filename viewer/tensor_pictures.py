"""Paints a tensor's maps, line or highest entries."""

import math
from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QImage, QMouseEvent, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.notation import short_number
from onnxlens.core.workbench.features.tensors.pictures import Line, Ranking, Tiles
from onnxlens.core.workbench.features.tensors.view import TensorView
from onnxlens.viewer import style

_LEFT, _RIGHT = (
    Qt.AlignmentFlag.AlignVCenter | side for side in (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight)
)
_CAPTION, _GAP, _AXIS = 14, 6, 56


def image_of(pixels: Array) -> QImage:
    return QImage(pixels.tobytes(), pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGBA8888).copy()


class TensorPicture(QWidget):
    picked = Signal(int)  # the index of a tile, or one along the line

    def __init__(self) -> None:
        super().__init__()
        self.shown: Tiles | Line | Ranking | None = None
        self._index_at: Callable[[QPointF], int | None] = lambda _: None
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip("Click to see the elements there")
        self.setAccessibleName("Picture of the tensor")

    def show_view(self, view: TensorView) -> None:
        drawn = {"maps": lambda: view.tiles(style.is_dark()), "line": view.line, "top": view.ranking}
        self.shown = drawn[view.picture]() if view.picture in drawn else None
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
                self._tiles(painter, self.shown, area)
            elif isinstance(self.shown, Line):
                self._line(painter, self.shown, area)
            elif isinstance(self.shown, Ranking):
                self._ranking(painter, self.shown, area)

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

    def _ranking(self, painter: QPainter, ranking: Ranking, area: QRectF) -> None:
        height = min(22.0, (area.height() - _CAPTION) / len(ranking.indices))
        most = max((share for share in ranking.shares if math.isfinite(share)), default=0) or 1

        def texts(top: float, tall: float, *cells: str) -> None:
            for left, text in zip((0, 64, 136), cells, strict=True):
                painter.drawText(QRectF(left, top, 60, tall), _RIGHT, text)

        texts(area.top(), _CAPTION, "index", "value", "softmax" if ranking.softmaxed else "share")
        painter.setFont(style.font(11))
        for row, (index, value, share) in enumerate(zip(ranking.indices, ranking.values, ranking.shares, strict=True)):
            top, known = area.top() + _CAPTION + row * height, math.isfinite(share)
            painter.setPen(style.colour("text" if math.isfinite(value) else "nonfinite"))
            texts(top, height, str(index), short_number(value), f"{share:.2%}" if known else "–")
            if known:
                bar = QRectF(208, top + 3, max(1, (area.width() - 212) * share / most), height - 6)
                painter.fillRect(bar, style.colour("accent"))
        rows = dict(enumerate(ranking.indices))
        self._index_at = lambda at: rows.get(math.floor((at.y() - area.top() - _CAPTION) / height))
