"""A small map of the scene, to see where one is and to go elsewhere."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from onnxlens.core.scene.scene import Scene
from onnxlens.core.scene.shapes import Area
from onnxlens.viewer import style
from onnxlens.viewer.canvas import Canvas

_LONG, _SHORT, _PADDING = 220, 84, 6


class Minimap(QWidget):
    """Each axis has its own scale: a deep model is hundreds of times longer than it is wide."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self._picture: tuple[object, QImage] | None = None
        self._shown: object = None
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("Minimap")
        self.hide()

    def follow(self) -> None:
        canvas, scene = self._canvas, self._canvas.scene
        has_room = canvas.height() > _LONG + 80 and canvas.width() > 4 * _SHORT
        needed = scene is not None and not canvas.camera.area.grown(2).holds(scene.area) and has_room
        self.setVisible(needed and canvas.bench.settings.minimap)
        if scene and needed:
            width, height = (_LONG, _SHORT) if scene.area.width > scene.area.height else (_SHORT, _LONG)
            self.setGeometry(canvas.width() - width - 12, canvas.height() - height - 12, width, height)
            if (shown := (canvas.camera.area, scene)) != self._shown:  # repainting us repaints the canvas beneath
                self._shown = shown
                self.update()

    def _mapped(self, area: Area, scene: Scene) -> QRectF:
        whole = scene.area
        across, down = (
            (size - 2 * _PADDING) / max(1, extent)
            for size, extent in ((self.width(), whole.width), (self.height(), whole.height))
        )
        left, top = _PADDING + (area.left - whole.left) * across, _PADDING + (area.top - whole.top) * down
        return QRectF(left, top, area.width * across, area.height * down)

    def _draw(self, scene: Scene) -> QImage:
        ratio = self.devicePixelRatioF()
        image = QImage(self.size() * ratio, QImage.Format.Format_ARGB32_Premultiplied)
        image.setDevicePixelRatio(ratio)
        image.fill(Qt.GlobalColor.transparent)
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            pending = [scene.root]
            while pending:
                for box in pending.pop().boxes:
                    area = self._mapped(box.area, scene)
                    entered = box.inside is not None and min(area.width(), area.height()) > 9
                    ink = QColor(style.colour("faint" if box.inside else scene.card_of(box).tint))
                    ink.setAlphaF(0.13 if entered else 0.45 if box.inside else 0.85)
                    painter.fillRect(area.adjusted(0, 0, 0, max(0, 0.5 - area.height())), ink)
                    pending += [box.inside] if entered and box.inside else []
        return image

    def paintEvent(self, event: QPaintEvent) -> None:
        if (scene := self._canvas.scene) is None:
            return
        drawn_for = (scene, style.is_dark(), self._canvas.bench.colouring)
        if self._picture is None or self._picture[0] != drawn_for:
            self._picture = (drawn_for, self._draw(scene))
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            frame = QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
            painter.setPen(style.colour("line"))
            painter.setBrush(style.colour("panel"))
            painter.drawRoundedRect(frame, 8, 8)
            painter.drawImage(0, 0, self._picture[1])
            view, wash = self._mapped(self._canvas.camera.area, scene), QColor(style.colour("accent"))
            view = view.adjusted(0, 0, max(0, 4 - view.width()), max(0, 4 - view.height()))
            painter.setPen(QPen(wash, 1.2))
            wash.setAlphaF(0.12)
            painter.setBrush(wash)
            painter.drawRoundedRect(view.intersected(frame.adjusted(2, 2, -2, -2)), 2, 2)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (scene := self._canvas.scene) and event.buttons():
            across = min(1, max(0, (event.position().x() - _PADDING) / (self.width() - 2 * _PADDING)))
            down = min(1, max(0, (event.position().y() - _PADDING) / (self.height() - 2 * _PADDING)))
            whole = scene.area
            self._canvas.camera.centre_on((whole.left + across * whole.width, whole.top + down * whole.height))
            self._canvas.camera_moved()
