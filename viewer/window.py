"""The main window: tabs of models, and the commands that need a screen."""

import gc
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QApplication, QHBoxLayout, QMainWindow, QMenu, QStackedWidget, QTabBar, QVBoxLayout

from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.document.document import Document
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.document.recovery import Journal, Recoverable
from onnxlens.core.files.model_file import ModelFile, Source
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.commands import COMMANDS
from onnxlens.core.workbench.jobs import Jobs
from onnxlens.core.workbench.lens import Lens
from onnxlens.core.workbench.requests import ChoosePath, Notice, notice_of
from onnxlens.core.workbench.saving import export_picture, save
from onnxlens.core.workbench.settings import Settings
from onnxlens.core.workbench.workbench import Workbench
from onnxlens.viewer import pictures, style
from onnxlens.viewer.actions import make_actions, make_menus, make_toolbar, update_actions
from onnxlens.viewer.dialogs import ask, choose_path
from onnxlens.viewer.editors import commit_typing
from onnxlens.viewer.model_tab import ModelTab
from onnxlens.viewer.overlays import Toast
from onnxlens.viewer.palette import Palette
from onnxlens.viewer.parts import boxed, icon_button, panel
from onnxlens.viewer.start_page import StartPage
from onnxlens.viewer.status_bar import StatusBar

_ZOOM_STEP = 1.25


class Window(QMainWindow):
    opened = Signal(object)  # a ModelTab
    failed = Signal(object)  # a Notice, for a model that did not open
    _posted = Signal(object)

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.tabs: list[ModelTab] = []
        self._own: dict[ModelTab, Journal] = {}  # those whose model no script holds
        self._told_of_change: set[ModelTab] = set()
        self._loading: set[Path] = set()
        self._apply_theme()
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)
        self.jobs = Jobs(self._posted.emit, lambda error: self.toast.say(notice_of(error)))
        self.jobs.changed.connect(self._show_state)
        self.commands = make_actions(self, self.run_command)
        self._recent_menu = QMenu("Open recent", self)
        self._recent_menu.aboutToShow.connect(self._list_recent)
        make_menus(self, self.commands)["File"].insertMenu(self.commands["open_example"], self._recent_menu)
        self.start_page, self.status = (
            StartPage(self.run_command, self.open),
            StatusBar(partial(self.run_command, "problems")),
        )
        self.tab_bar, self._pages, self._header = QTabBar(), QStackedWidget(), panel(name="header")
        self.toolbar = make_toolbar(self.commands)
        self._arrange()
        self.toast = Toast(self)
        self.tab_bar.currentChanged.connect(self._show_state)
        self.tab_bar.tabMoved.connect(lambda source, target: self.tabs.insert(target, self.tabs.pop(source)))
        for keys, step in ((QKeySequence.StandardKey.NextChild, 1), (QKeySequence.StandardKey.PreviousChild, -1)):
            QShortcut(keys, self).activated.connect(partial(self._turn_tab, step))
        QApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        watch = QTimer(self, interval=1500)
        watch.timeout.connect(self._offer_reload)
        watch.start()
        self._show_state()

    def _arrange(self) -> None:
        self.tab_bar.setMovable(True)
        self.tab_bar.setExpanding(False)
        self.tab_bar.setElideMode(Qt.TextElideMode.ElideMiddle)
        self.tab_bar.setFocusPolicy(Qt.FocusPolicy.NoFocus)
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
        position = self.tab_bar.currentIndex()
        return self.tabs[position] if 0 <= position < len(self.tabs) else None

    def _turn_tab(self, step: int) -> None:
        self.tab_bar.setCurrentIndex((self.tab_bar.currentIndex() + step) % max(1, len(self.tabs)))

    def open(self, source: Source | Model, replacing: ModelTab | None = None) -> None:
        if isinstance(source, Model):
            self._add_tab(source, None)
            return
        path = Path(source).absolute() if isinstance(source, str | Path) else None
        for position, tab in enumerate(self.tabs):
            if path and path == tab.bench.document.file.path and replacing is None:
                self.tab_bar.setCurrentIndex(position)
                return
        if path in self._loading:
            return
        self._loading.update([path] if path else [])

        def loaded(document: Document) -> None:
            self._loading -= {path}
            if path and path != EXAMPLE_MODEL:
                self.settings.remember(path)
            self._adopt(Journal(document), replacing)

        def failed(error: Exception) -> None:
            self._loading -= {path}
            self.toast.say(notice_of(error))
            self.failed.emit(notice_of(error))

        title = f"Opening {one_line(path.name, 60)}" if path else "Opening"
        self.jobs.start(
            "load", title, lambda progress: Document(ModelFile(source, None, progress)), loaded, failed, queue=True
        )

    def recover(self, found: Recoverable) -> None:
        """The tab takes the place of one that has the same file open, unedited."""

        def restored(journal: Journal) -> None:
            same = [tab for tab in self._own if found.model_path and tab.bench.document.file.path == found.model_path]
            self._adopt(journal, next((tab for tab in same if not tab.bench.document.history.modified), None))

        self.jobs.start("load", "Recovering", lambda _: found.restore(), restored, queue=True)

    def _take_over(self, model: Model) -> None:
        self._add_tab(model, None) if isinstance(model, Lens) else self._adopt(Journal(document_of(model)))

    def _adopt(self, journal: Journal, replacing: ModelTab | None = None) -> None:
        self._own[self._add_tab(Model(journal.document), replacing)] = journal

    def _add_tab(self, model: Model, replacing: ModelTab | None) -> ModelTab:
        bench = Workbench(model, self._posted.emit, self.settings)
        if replacing in self.tabs:
            bench.drawing.arrangement = replacing.bench.drawing.arrangement_for_reload()
        bench.start()
        tab = ModelTab(bench, self.commands, self.run_command, self._pages)
        position = self.tabs.index(replacing) if replacing in self.tabs else len(self.tabs)
        self.tabs.insert(position, tab)
        self._pages.addWidget(tab)
        self.tab_bar.insertTab(position, "")
        close = icon_button("x", "Close", partial(self.close_tab, tab))
        close.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tab_bar.setTabButton(position, QTabBar.ButtonPosition.RightSide, close)
        self.tab_bar.setCurrentIndex(position)
        tab.state_changed.connect(self._show_state)
        tab.noticed.connect(self.toast.say)
        tab.model_offered.connect(self._take_over)
        if replacing in self.tabs:
            tab.canvas.resume_from(replacing.canvas)
            self._remove_tab(replacing)
        self.toast.hide()
        self._show_state()
        self.opened.emit(tab)
        return tab

    def _unless_unsaved(self, tab: ModelTab, go_on: Callable[[], None], verb: str, offer_to_save: bool = True) -> None:
        """A script's model keeps its edits when the window goes, so there is nothing to ask."""
        document = tab.bench.document
        if tab.bench.jobs.busy("save"):
            self.toast.say(Notice(f"{one_line(document.title)} is still being written."))
        elif not document.history.modified or tab not in self._own:
            go_on()
        else:
            self.tab_bar.setCurrentIndex(self.tabs.index(tab))
            answers: dict[str, Callable[[], object]] = (
                {"Save": partial(save, tab.bench, then=go_on)} if offer_to_save else {}
            )
            ask(
                self,
                f"{one_line(document.title)} has unsaved edits.",
                f"They are lost if you {verb} it without saving.",
                answers | {"Discard the edits": go_on},
            )

    def close_tab(self, tab: ModelTab, then: Callable[[], object] | None = None) -> None:
        def close() -> None:
            self._remove_tab(tab)
            if then:
                QTimer.singleShot(0, self, then)

        commit_typing()
        self._unless_unsaved(tab, close, "close")

    def _remove_tab(self, tab: ModelTab) -> None:
        tab.release()
        if journal := self._own.pop(tab, None):
            journal.close()
        self._told_of_change.discard(tab)
        position = self.tabs.index(tab)
        del self.tabs[position]
        self.tab_bar.removeTab(position)
        self._pages.removeWidget(tab)
        tab.deleteLater()
        # Its files close when nothing reads them any more, which a model that was cut from this one still may.
        QTimer.singleShot(200, self, gc.collect)
        self._show_state()

    def _reload(self, tab: ModelTab) -> None:
        if tab in self.tabs and (path := tab.bench.document.file.path):
            self._unless_unsaved(tab, partial(self.open, path, tab), "reload", offer_to_save=False)

    def _offer_reload(self) -> None:
        tab = self.tab
        if tab is None or tab.bench.jobs.busy("save"):
            return
        if (journal := self._own.get(tab)) and (failure := journal.take_failure()):
            self.toast.say(Notice(failure, "error"))
        if not tab.bench.document.file.changed_on_disk():
            self._told_of_change.discard(tab)
        elif tab not in self._told_of_change:
            self._told_of_change.add(tab)
            notice = Notice(f"{one_line(tab.bench.document.title)} was changed by another program.")
            self.toast.say(notice, {"Reload": partial(self._reload, tab)})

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
                position, style.caption(one_line(document.title, 40)) + " •" * document.history.modified
            )
            self.tab_bar.setTabToolTip(position, style.tooltip(one_line(str(document.file.path or ""))))
        self.setWindowTitle(
            f"{one_line(bench.document.title).replace('[*]', '[*][*]')}[*] – onnxlens" if bench else "onnxlens[*]"
        )
        self.setWindowModified(bench is not None and bench.document.history.modified)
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
            "close": partial(self.close_tab, self.tab) if self.tab else self.close,
            "quit": self.close,
            "palette": partial(Palette, self, self.commands),
            "about": partial(ask, self, *about, {}, "Close"),
            **{f"theme_{theme}": partial(self._choose_theme, theme) for theme in ("system", "light", "dark")},
        }
        if tab := self.tab:
            canvas = tab.canvas
            commands |= {
                "reload": partial(self._reload, tab),
                "export_png": partial(export_picture, tab.bench, ".png", pictures.to_png),
                "export_pdf": partial(export_picture, tab.bench, ".pdf", pictures.to_pdf),
                "zoom_in": partial(canvas.zoom_to, canvas.camera.zoom * _ZOOM_STEP),
                "zoom_out": partial(canvas.zoom_to, canvas.camera.zoom / _ZOOM_STEP),
                "actual_size": partial(canvas.zoom_to, 1),
                "fit": canvas.fit,
            }
        return commands

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        for url in event.mimeData().urls():
            if url.isLocalFile():
                self.open(Path(url.toLocalFile()))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self._offer_reload()
        super().changeEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        commit_typing()
        for tab in self.tabs:
            if tab.bench.jobs.busy("save") or (tab in self._own and tab.bench.document.history.modified):
                event.ignore()
                self.close_tab(tab, then=self.close)
                return
        self.settings.window = bytes(self.saveGeometry().toHex().data()).decode()
        self.settings.store()
        self.jobs.close()
        for tab in list(self.tabs):
            self._remove_tab(tab)
