"""Problems, the run and the tensor view, under the canvas. It stays out of the way while none has anything to say."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QSize
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QStackedWidget, QTabBar, QToolBar, QVBoxLayout, QWidget

from onnxlens.core.workbench.commands import RUN_TOOLBAR
from onnxlens.core.workbench.workbench import Workbench
from onnxlens.viewer.form_view import FormView
from onnxlens.viewer.parts import Label, boxed, icon_button, panel
from onnxlens.viewer.tensor_panel import TensorPanel

_TITLES = {"problems": "Problems", "run": "Run", "tensor": "Tensor"}


class BottomPanel(QWidget):
    def __init__(self, bench: Workbench, actions: Mapping[str, QAction], run_command: Callable[[str], None]) -> None:
        super().__init__()
        self._bench = bench
        self.problems = FormView(bench, bench.problems, titled=False)
        self.run = FormView(bench, bench.run_panel, titled=False, label_width=280)
        self.tensor = TensorPanel(bench, run_command)
        self._tabs, self._pages, self._run_tools = QTabBar(), QStackedWidget(), QToolBar()
        self._status = Label(role="muted", wraps=False)
        for title, page in zip(_TITLES.values(), (self.problems, self.run, self.tensor), strict=True):
            self._tabs.addTab(title)
            self._pages.addWidget(page)
        self._tabs.setExpanding(False)
        self._tabs.setUsesScrollButtons(False)
        self._run_tools.setIconSize(QSize(15, 15))
        self._run_tools.addActions([actions[name] for name in RUN_TOOLBAR])
        header = panel(name="header")
        row = boxed(QHBoxLayout(header), (6, 0, 8, 1), 10)
        for widget in (self._tabs, self._run_tools, self._status):
            row.addWidget(widget)
        row.addStretch()
        row.addWidget(icon_button("x", "Hide the panel", self.hide))
        column = boxed(QVBoxLayout(self))
        column.addWidget(header)
        column.addWidget(self._pages, 1)
        self._tabs.currentChanged.connect(self._turned)
        self.setMinimumHeight(120)
        self.hide()

    @property
    def part(self) -> str:
        return list(_TITLES)[self._tabs.currentIndex()]

    def bring_up(self, part: str) -> None:
        self.show()
        self._tabs.setTabVisible(list(_TITLES).index(part), True)
        self._tabs.setCurrentIndex(list(_TITLES).index(part))
        self._turned()

    def _turned(self) -> None:
        self._pages.setCurrentIndex(self._tabs.currentIndex())
        self.refresh(set(_TITLES))

    def refresh(self, topics: set[str]) -> None:
        bench, part = self._bench, self.part
        filled = {
            "problems": bool(bench.validation.findings),
            "run": bench.runner.state is not None,
            "tensor": bench.tensor is not None,
        }
        emptied = part in topics and not filled[part] and (part != "problems" or bool(self.problems.rows))
        if part in topics and self.isVisible():
            {"problems": self.problems.refresh, "run": self.run.refresh, "tensor": self.tensor.refresh}[part]()
        for position, name in enumerate(_TITLES):
            self._tabs.setTabVisible(position, filled[name] or (name == part and not emptied) or name == "problems")
        if emptied and not filled[self.part] and not (others := [name for name in _TITLES if filled[name]]):
            self.hide()
        elif emptied and not filled[self.part] and self.isVisible():
            self.bring_up(others[-1])
        form = (
            {"problems": bench.problems, "run": bench.run_panel}[self.part].form
            if self.part != "tensor" and self.isVisible()
            else None
        )
        self._status.set_text("  ·  ".join(filter(None, (form.title, form.subtitle))) if form else "")
        self._run_tools.setVisible(self.part == "run")
