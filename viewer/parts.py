"""Small widgets that the panels are made of. None of them takes a model's text for markup."""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QFont,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextLayout,
    QTextOption,
    QWheelEvent,
)
from PySide6.QtWidgets import (
    QBoxLayout,
    QLayout,
    QPushButton,
    QSizePolicy,
    QTextBrowser,
    QToolButton,
    QWidget,
)

from onnxlens.core.workbench.forms import Action
from onnxlens.viewer import style

Layout = TypeVar("Layout", bound=QBoxLayout)
_JOINT = re.compile(r"(?<=[_/.])(?=[A-Za-z])")  # where a name may break, so that it need not in a word


def boxed(layout: Layout, margins: tuple[int, int, int, int] = (0, 0, 0, 0), spacing: int = 0) -> Layout:
    layout.setContentsMargins(*margins)
    layout.setSpacing(spacing)
    return layout


def empty(layout: QLayout) -> None:
    """The widgets go later, since one of them may be in the middle of the click that brought us here."""
    while item := layout.takeAt(0):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()
        elif inner := item.layout():
            empty(inner)
            inner.deleteLater()


def panel(parent: QWidget | None = None, name: str = "panel") -> QWidget:
    widget = QWidget(parent)
    widget.setObjectName(name)
    widget.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
    return widget


class _OnceButton(QToolButton):
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Qt would take the second half of a double click for another press."""


def icon_button(icon: str, title: str, pressed: Callable[[], object], once: bool = False) -> QToolButton:
    button = _OnceButton() if once else QToolButton()
    button.setObjectName("small")
    button.setIcon(style.icon(icon))
    button.setIconSize(QSize(14, 14))
    button.setToolTip(style.tooltip(title))
    button.setAccessibleName(title)
    button.clicked.connect(lambda: pressed())
    return button


def text_button(title: str, pressed: Callable[[], object], primary: bool = False, small: bool = False) -> QPushButton:
    button = QPushButton(style.caption(title))
    button.setObjectName("small" if small else "")
    button.setProperty("primary", primary)
    button.setAutoDefault(False)
    button.clicked.connect(lambda: pressed())
    return button


def action_button(action: Action, press: Callable[[str], object]) -> QWidget:
    pressed = partial(press, action.id)
    if action.icon:
        return icon_button(action.icon, action.title, pressed, action.once)
    return text_button(action.title, pressed, action.primary, small=True)


def flag(widget: QWidget, name: str, value: bool) -> None:
    """Set a property that the style sheet looks at."""
    if bool(widget.property(name)) != value:
        widget.setProperty(name, value)
        widget.style().polish(widget)


class Label(QWidget):
    """Plain text that wraps anywhere, as long names need, or keeps to one line. It may be a link."""

    clicked = Signal()

    def __init__(self, text: str = "", role: str = "text", font: QFont | None = None, wraps: bool = True) -> None:
        super().__init__()
        self._text, self._role, self._wraps, self._is_link = "", role, wraps, False
        self._font = font or style.font()
        self._height = ("", -1, 0)  # of a text at a width
        policy = QSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(wraps)
        self.setSizePolicy(policy)
        self.setFont(self._font)
        self.set_text(text)

    def text(self) -> str:
        return self._text

    def set_text(self, text: str, role: str | None = None) -> None:
        self._role = role or self._role
        if text != self._text:
            self._text = text
            self.setAccessibleName(text)
            self.updateGeometry()
        self.update()

    def set_link(self, is_link: bool) -> None:
        self._is_link = is_link
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus if is_link else Qt.FocusPolicy.NoFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor if is_link else Qt.CursorShape.ArrowCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover, is_link)

    def _laid_out(self, width: int, underline: bool = False) -> tuple[QTextLayout, int]:
        font, option, height = QFont(self._font), QTextOption(), 0.0
        font.setUnderline(underline)
        option.setWrapMode(
            QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere if self._wraps else QTextOption.WrapMode.NoWrap
        )
        shown = (
            _JOINT.sub("\u200b", self._text)
            if self._wraps
            else self.fontMetrics().elidedText(self._text, Qt.TextElideMode.ElideMiddle, width)
        )
        layout = QTextLayout(shown.replace("\n", "\u2028"), font)
        layout.setTextOption(option)
        layout.beginLayout()
        while (line := layout.createLine()).isValid():
            line.setLineWidth(width)
            line.setPosition(QRectF(0, height, 0, 0).topLeft())
            height += line.height() + 1
        layout.endLayout()
        return layout, round(height)

    def heightForWidth(self, width: int) -> int:
        if self._height[:2] != (self._text, width):  # a layout asks again and again
            self._height = self._text, width, self._laid_out(width)[1]
        return self._height[2]

    def sizeHint(self) -> QSize:
        metrics = self.fontMetrics()
        return QSize(min(560, metrics.horizontalAdvance(self._text[:200]) + 3), metrics.height() + 1)

    def minimumSizeHint(self) -> QSize:
        return QSize(16, self.fontMetrics().height() + 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(style.colour(self._role))
            layout, height = self._laid_out(self.width(), self._is_link and (self.underMouse() or self.hasFocus()))
            layout.draw(painter, QRectF(0, 0 if self._wraps else (self.height() - height + 1) // 2, 0, 0).topLeft())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (
            self._is_link
            and event.button() == Qt.MouseButton.LeftButton
            and self.rect().contains(event.position().toPoint())
        ):
            self.clicked.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        event.setAccepted(self._is_link)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self.clicked.emit()
        else:
            event.ignore()


class Prose(QTextBrowser):
    """Text that can be selected, and is as high as its content. It follows no links and loads nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.setOpenLinks(False)
        self.document().setDocumentMargin(0)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setFixedHeight(16)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)

    def _fit(self) -> None:
        if self.isVisible():
            self.setFixedHeight(round(self.document().size().height()) + 1)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.setFixedHeight(round(self.document().size().height()) + 1)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()
