"""Problems, the run, the tensor view and reports, under the canvas. It hides while none has anything to say."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import QSize
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QStackedWidget, QToolBar, QToolButton, QVBoxLayout, QWidget

from onnxlens.core.workbench.catalogue import RUN_TOOLBAR
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.running.runner import Runner
from onnxlens.core.workbench.features.tensors.open_tensor import OpenTensor
from onnxlens.core.workbench.forms import Action
from onnxlens.viewer import style
from onnxlens.viewer.form_view import FormView
from onnxlens.viewer.parts import Label, boxed, empty, icon_button, panel, text_button
from onnxlens.viewer.run_panel import RunPanel
from onnxlens.viewer.tensor_panel import TensorPanel

_TITLES = {"problems": "Problems", "run": "Run", "tensor": "Tensor", "sheet": ""}


class BottomPanel(QWidget):
    def __init__(self, bench: Workbench, actions: Mapping[str, QAction], run_command: Callable[[str], None]) -> None:
        super().__init__()
        self._bench = bench
        self.problems = FormView(bench, bench.panels["problems"], titled=False)
        self._run_page = RunPanel(bench)
        self.run, self.timeline = self._run_page.view, self._run_page.timeline
        self.tensor = TensorPanel(bench, run_command)
        self.sheet = FormView(bench, bench.sheet, titled=False, label_width=160, buttons=False)
        self.part = "problems"
        self._views: dict[str, FormView | TensorPanel] = {
            "problems": self.problems,
            "run": self.run,
            "tensor": self.tensor,
            "sheet": self.sheet,
        }
        self._tabs = {part: QToolButton() for part in _TITLES}
        self._pages, self._run_tools, self._status = QStackedWidget(), QToolBar(), Label(role="muted", wraps=False)
        self._filled: list[str] = []
        self._run_tools.setIconSize(QSize(15, 15))
        self._run_tools.addActions([actions[name] for name in RUN_TOOLBAR])
        header = panel(name="header")
        row = boxed(QHBoxLayout(header), (6, 0, 8, 1), 4)
        for part, tab in self._tabs.items():
            tab.setText(_TITLES[part])
            tab.setCheckable(True)
            tab.setObjectName("tab")
            tab.clicked.connect(partial(lambda part, *_: self.bring_up(part), part))
            row.addWidget(tab)
            self._pages.addWidget(self._run_page if part == "run" else self._views[part])
        row.addSpacing(10)
        row.addWidget(self._run_tools)
        row.addWidget(self._status)
        row.addStretch()
        self._sheet_buttons = boxed(QHBoxLayout(), spacing=6)
        self._offered: object = None
        row.addLayout(self._sheet_buttons)
        row.addWidget(icon_button("x", "Hide the panel", self.hide))
        column = boxed(QVBoxLayout(self))
        column.addWidget(header)
        column.addWidget(self._pages, 1)
        self.setMinimumSize(240, 100)  # whatever it shows, it must not widen the window
        self.hide()

    def bring_up(self, part: str) -> None:
        if part == self.part == "run" and self.isVisible():  # each step asks
            return
        self.part = part
        self.show()
        self._pages.setCurrentIndex(list(_TITLES).index(part))
        self.refresh({part})

    def refresh(self, topics: set[str]) -> None:
        bench, before = self._bench, self._filled
        contents = {
            "problems": bench.validation.findings,
            "run": Runner.of(bench).state,
            "tensor": OpenTensor.of(bench).view,
            "sheet": bench.sheet.form,
        }
        self._filled = [part for part, content in contents.items() if content]
        if self.isHidden():
            return
        if self.part in before and self.part not in self._filled:
            self.bring_up(self._filled[-1]) if self._filled else self.hide()
            return
        view = self._views[self.part]
        if self.part in topics:
            self._run_page.refresh() if view is self.run else view.refresh()
        for part, tab in self._tabs.items():
            tab.setVisible(part in self._filled or part == self.part)
            tab.setChecked(part == self.part)
        form = view.form if isinstance(view, FormView) else None
        told = () if form is None else (form.subtitle,) if view is self.sheet else (form.title, form.subtitle)
        self._status.set_text("  ·  ".join(filter(None, told)))
        self._tabs["sheet"].setText(style.caption(bench.sheet.form.title) if bench.sheet.form else "")
        self._offer(list(form.actions) if form and view is self.sheet else [])
        self._run_tools.setVisible(self.part in ("run", "tensor") and Runner.of(bench).state is not None)

    def _offer(self, actions: list[Action]) -> None:
        if actions != self._offered:
            self._offered = actions
            empty(self._sheet_buttons)
            for action in actions:
                press = partial(self._bench.press, self._bench.sheet, action.id)
                self._sheet_buttons.addWidget(
                    icon_button(action.icon, action.title, press)
                    if action.icon
                    else text_button(action.title, press, action.primary, small=True)
                )

    def wanted_height(self) -> int:
        return min(260, 90 + 48 * len(self.problems.rows)) if self.part == "problems" else 290
