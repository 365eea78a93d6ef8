"""The main window: its menus and bars, and the commands that need a screen."""

from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QApplication, QHBoxLayout, QMainWindow, QMenu, QStackedWidget, QVBoxLayout

from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.commands import COMMANDS
from onnxlens.core.workbench.requests import ChoosePath, notice_of
from onnxlens.core.workbench.saving import export_picture
from onnxlens.core.workbench.settings import Settings
from onnxlens.core.workbench.workbench import Workbench
from onnxlens.viewer import pictures, style
from onnxlens.viewer.actions import make_actions, make_menus, make_toolbar, update_actions
from onnxlens.viewer.dialogs import ask, choose_path
from onnxlens.viewer.editors import commit_typing
from onnxlens.viewer.model_tab import ModelTab
from onnxlens.viewer.open_models import OpenModels
from onnxlens.viewer.overlays import Toast
from onnxlens.viewer.palette import Palette
from onnxlens.viewer.parts import boxed, icon_button, panel
from onnxlens.viewer.start_page import StartPage
from onnxlens.viewer.status_bar import StatusBar

_ZOOM_STEP = 1.25


class Window(QMainWindow):
    _posted = Signal(object)

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self._apply_theme()
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)
        self.toast = Toast(self)
        self.models = OpenModels(self, settings, self._posted.emit, self.toast, self._make_tab)
        self.tabs, self.jobs, self.open = self.models.tabs, self.models.jobs, self.models.open
        self.commands = make_actions(self, self.run_command)
        self._recent_menu = QMenu("Open recent", self)
        self._recent_menu.aboutToShow.connect(self._list_recent)
        make_menus(self, self.commands)["File"].insertMenu(self.commands["open_example"], self._recent_menu)
        self.start_page, self.status = (
            StartPage(self.run_command, self.open),
            StatusBar(partial(self.run_command, "problems")),
        )
        self.tab_bar, self._pages, self._header = self.models.bar, QStackedWidget(), panel(name="header")
        self.toolbar = make_toolbar(self.commands)
        self._arrange()
        self.models.changed.connect(self._show_state)
        for keys, step in ((QKeySequence.StandardKey.NextChild, 1), (QKeySequence.StandardKey.PreviousChild, -1)):
            QShortcut(keys, self).activated.connect(partial(self.models.turn, step))
        QApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        self._show_state()

    def _arrange(self) -> None:
        row = boxed(QHBoxLayout(self._header), (6, 0, 6, 1), 4)
        row.addWidget(self.tab_bar, 0, Qt.AlignmentFlag.AlignBottom)
        row.addWidget(icon_button("plus", "Open a model", partial(self.run_command, "open")))
        row.addStretch()
        row.addWidget(self.toolbar)
        self._pages.addWidget(self.start_page)
        central = panel(self)
        column = boxed(QVBoxLayout(central))
        column.addWidget(self._header)
        column.addWidget(self._pages, 1)
        self.setCentralWidget(central)
        self.setStatusBar(self.status)
        self.setWindowIcon(style.logo())
        self.setAcceptDrops(True)
        if not self.restoreGeometry(QByteArray.fromHex(self.settings.window.encode())):
            self.resize(QSize(1400, 900).boundedTo(self.screen().availableSize()))

    def _call(self, function: Callable[[], object]) -> None:
        try:
            function()
        except Exception as error:
            self.toast.say(notice_of(error))

    @property
    def tab(self) -> ModelTab | None:
        return self.models.current

    def _make_tab(self, bench: Workbench) -> ModelTab:
        self._pages.addWidget(tab := ModelTab(bench, self.commands, self.run_command, self._pages))
        return tab

    def _show_state(self) -> None:
        tab = self.tab
        bench = tab.bench if tab else None
        if self._pages.currentWidget() is not (tab or self.start_page):
            self._pages.setCurrentWidget(tab or self.start_page)
            if tab:
                tab.canvas.setFocus()
        if tab is None:
            self.start_page.show_recent(self.settings.recent)
        self._header.setVisible(tab is not None)
        for position, each in enumerate(self.tabs):
            document = each.bench.document
            self.tab_bar.setTabText(
                position, style.caption(one_line(document.title, 40)) + " •" * self.models.custody[each].is_modified
            )
            self.tab_bar.setTabToolTip(position, style.tooltip(one_line(str(document.file.path or ""))))
        self.setWindowTitle(
            f"{one_line(bench.document.title).replace('[*]', '[*][*]')}[*] – onnxlens" if bench else "onnxlens[*]"
        )
        self.setWindowModified(tab is not None and self.models.custody[tab].is_modified)
        update_actions(self.commands, bench, self.settings.theme)
        self.status.show_state(bench, self.jobs.shown or (bench.jobs.shown if bench else None))

    def _list_recent(self) -> None:
        self._recent_menu.clear()
        for name in self.settings.recent:
            self._recent_menu.addAction(style.caption(one_line(name, 80)), partial(self.open, Path(name)))

    def _apply_theme(self) -> None:
        if isinstance(app := QApplication.instance(), QApplication):
            style.apply_theme(app, self.settings.theme)

    def _choose_theme(self, theme: str) -> None:
        self.settings.theme = theme
        self.settings.store()
        self._apply_theme()

    def run_command(self, name: str) -> None:
        command, tab = COMMANDS[name], self.tab
        if name not in ("undo", "redo"):
            commit_typing()
        if command.run is None:
            self._call(self.face_commands()[name])
        elif tab and command.is_enabled(tab.bench):
            tab.bench.attempt(partial(command.run, tab.bench))
        self._show_state()

    def face_commands(self) -> dict[str, Callable[[], object]]:
        """The commands of the table that the workbench cannot do by itself."""
        folder = Path(self.settings.recent[0]).parent if self.settings.recent else Path.cwd()
        about = f"onnxlens {metadata.version('onnxlens')}", "Apache-2.0. With Inter (OFL) and Lucide icons (ISC)."
        commands: dict[str, Callable[[], object]] = {
            "open": partial(
                choose_path, self, ChoosePath("Open a model", folder, (".onnx",), self.open, existing=True), self._call
            ),
            "open_example": partial(self.open, EXAMPLE_MODEL),
            "close": partial(self.models.close, self.tab) if self.tab else self.close,
            "quit": self.close,
            "palette": self._open_palette,
            "about": partial(ask, self, *about, {}, "Close"),
            **{f"theme_{theme}": partial(self._choose_theme, theme) for theme in ("system", "light", "dark")},
        }
        if tab := self.tab:
            canvas = tab.canvas
            commands |= {
                "reload": partial(self.models.reload, tab),
                "export_png": partial(export_picture, tab.bench, ".png", pictures.to_png),
                "export_pdf": partial(export_picture, tab.bench, ".pdf", pictures.to_pdf),
                "zoom_in": partial(canvas.zoom_to, canvas.camera.zoom * _ZOOM_STEP),
                "zoom_out": partial(canvas.zoom_to, canvas.camera.zoom / _ZOOM_STEP),
                "actual_size": partial(canvas.zoom_to, 1),
                "fit": canvas.fit,
            }
        return commands

    def _open_palette(self) -> None:
        if self.tab:
            self.tab.canvas.setFocus()  # where the keys go once the command is done
        Palette(self, self.commands)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        for url in event.mimeData().urls():
            if url.isLocalFile():
                self.open(Path(url.toLocalFile()))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.models.look_at_disk()
        super().changeEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        commit_typing()
        for tab in self.tabs:
            if self.models.custody[tab].holds_up_closing:
                event.ignore()
                self.models.close(tab, then=self.close)
                return
        self.settings.window = bytes(self.saveGeometry().toHex().data()).decode()
        self.settings.store()
        self.jobs.close()
        for tab in list(self.tabs):
            self.models.remove(tab)
