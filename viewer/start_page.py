"""What the window shows while no model is open."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QLabel, QVBoxLayout, QWidget

from onnxlens.core.wording import one_line
from onnxlens.viewer import style
from onnxlens.viewer.lists import ListRow, RowList
from onnxlens.viewer.parts import Label, boxed, text_button


class StartPage(QWidget):
    def __init__(self, run_command: Callable[[str], None], open_path: Callable[[Path], None]) -> None:
        super().__init__()
        self.setObjectName("start")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._paths: list[Path] = []
        self.recent = RowList(two_lines=True)
        self.recent.setObjectName("floating")
        self.recent.setCursor(Qt.CursorShape.PointingHandCursor)
        self.recent.itemClicked.connect(lambda item: open_path(self._paths[self.recent.row(item)]))
        self.recent.itemActivated.connect(lambda item: open_path(self._paths[self.recent.row(item)]))
        self._heading = Label("Recent", "muted", style.font(12, bold=True))
        logo = QLabel()
        logo.setPixmap(style.logo().pixmap(52, 52))
        names, top, buttons = (
            boxed(QVBoxLayout()),
            boxed(QHBoxLayout(), spacing=14),
            boxed(QHBoxLayout(), (0, 18, 0, 0), 8),
        )
        names.addWidget(Label("onnxlens", font=style.font(24, bold=True)))
        names.addWidget(Label("View, edit and debug ONNX models", "muted", style.font(13)))
        top.addWidget(logo)
        top.addLayout(names, 1)
        buttons.addWidget(text_button("Open a model…", partial(run_command, "open"), primary=True))
        buttons.addWidget(text_button("Try the example", partial(run_command, "open_example")))
        buttons.addWidget(Label("or drop a file here", "muted", wraps=False), 1)
        card = QWidget()
        card.setFixedWidth(440)
        column = boxed(QVBoxLayout(card), spacing=6)
        column.addLayout(top)
        column.addLayout(buttons)
        column.addSpacing(22)
        column.addWidget(self._heading)
        column.addWidget(self.recent)
        page = boxed(QVBoxLayout(self))
        page.addStretch(2)
        page.addWidget(card, 0, Qt.AlignmentFlag.AlignHCenter)
        page.addStretch(3)

    def show_recent(self, names: list[str]) -> None:
        self._paths = [Path(name) for name in names[:8]]
        self.recent.show_rows(
            [ListRow(one_line(path.name), one_line(str(path.parent)), "file") for path in self._paths]
        )
        self.recent.setFixedHeight(38 * len(self._paths) + 10)
        for widget in (self._heading, self.recent):
            widget.setVisible(bool(self._paths))
