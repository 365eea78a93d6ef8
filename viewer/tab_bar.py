"""The workspace's tabs."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtWidgets import QTabBar, QWidget

from onnxlens.core.wording import one_line
from onnxlens.core.workbench.workspace import Workspace
from onnxlens.viewer import style
from onnxlens.viewer.parts import icon_button


class TabBar(QTabBar):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.setMovable(True)
        self.setExpanding(False)
        self.setElideMode(Qt.TextElideMode.ElideMiddle)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.currentChanged.connect(lambda position: workspace.turn_to(workspace.tabs[position]))
        self.tabMoved.connect(workspace.move)

    def turn(self, step: int) -> None:
        self.setCurrentIndex((self.currentIndex() + step) % max(1, self.count()))

    def minimumSizeHint(self) -> QSize:
        return QSize(120, super().minimumSizeHint().height())

    def minimumTabSizeHint(self, index: int) -> QSize:
        """Many tabs scroll, and do not shrink until their names cannot be read."""
        wanted = self.tabSizeHint(index)
        return QSize(min(140, wanted.width()), wanted.height())

    def follow(self) -> None:
        tabs, current = self._workspace.tabs, self._workspace.current
        with QSignalBlocker(self):
            while self.count() > len(tabs):
                self.removeTab(self.count() - 1)
            while self.count() < len(tabs):
                close = icon_button("x", "Close", tuple, once=True)
                close.clicked.connect(partial(self._close, close))
                close.setFocusPolicy(Qt.FocusPolicy.NoFocus)
                self.setTabButton(self.addTab(""), QTabBar.ButtonPosition.RightSide, close)
            for position, tab in enumerate(tabs):
                self.setTabText(position, style.caption(one_line(tab.title, 40)) + " •" * tab.is_modified)
                self.setTabToolTip(position, style.tooltip(one_line(str(tab.document.file.path or ""))))
            self.setCurrentIndex(tabs.index(current) if current else -1)

    def _close(self, button: QWidget, *_: object) -> None:
        buttons = [self.tabButton(k, QTabBar.ButtonPosition.RightSide) for k in range(self.count())]
        self._workspace.close(self._workspace.tabs[buttons.index(button)])
