"""The life of a window's models: opening, recovering, reloading and closing them without losing an edit."""

import gc
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QTabBar, QWidget

from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.document.document import Document
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.document.recovery import Journal, Recoverable
from onnxlens.core.files.model_file import ModelFile, Source
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.custody import Custody, Origin
from onnxlens.core.workbench.jobs import Jobs, Post
from onnxlens.core.workbench.lens import Lens
from onnxlens.core.workbench.requests import Notice, notice_of
from onnxlens.core.workbench.saving import save
from onnxlens.core.workbench.settings import Settings
from onnxlens.core.workbench.workbench import Workbench
from onnxlens.viewer.dialogs import ask
from onnxlens.viewer.editors import commit_typing
from onnxlens.viewer.model_tab import ModelTab
from onnxlens.viewer.overlays import Toast
from onnxlens.viewer.parts import icon_button


class OpenModels(QObject):
    changed = Signal()
    opened = Signal(object)  # a ModelTab
    failed = Signal(object)  # a Notice, for a model that did not open

    def __init__(
        self, window: QWidget, settings: Settings, post: Post, toast: Toast, make_tab: Callable[[Workbench], ModelTab]
    ) -> None:
        super().__init__(window)
        self._window, self._settings, self._post, self._toast, self._make_tab = window, settings, post, toast, make_tab
        self.tabs: list[ModelTab] = []
        self.custody: dict[ModelTab, Custody] = {}
        self._journals: dict[ModelTab, Journal] = {}  # of those whose model no script holds
        self._loading: set[Path] = set()
        self.jobs = Jobs(post, lambda error: toast.say(notice_of(error)))
        self.jobs.changed.connect(lambda: self.changed.emit())
        self.bar = QTabBar()
        self.bar.setMovable(True)
        self.bar.setExpanding(False)
        self.bar.setElideMode(Qt.TextElideMode.ElideMiddle)
        self.bar.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.bar.currentChanged.connect(self.changed)
        self.bar.tabMoved.connect(lambda source, target: self.tabs.insert(target, self.tabs.pop(source)))
        watch = QTimer(self, interval=1500)
        watch.timeout.connect(self.look_at_disk)
        watch.start()

    @property
    def current(self) -> ModelTab | None:
        position = self.bar.currentIndex()
        return self.tabs[position] if 0 <= position < len(self.tabs) else None

    def turn(self, step: int) -> None:
        self.bar.setCurrentIndex((self.bar.currentIndex() + step) % max(1, len(self.tabs)))

    def open(self, source: Source | Model, replacing: ModelTab | None = None) -> None:
        if isinstance(source, Model):
            self._add(source)
            return
        path = Path(source).absolute() if isinstance(source, str | Path) else None
        for position, tab in enumerate(self.tabs):
            if replacing is None and _same_file(path, tab.bench.document.file.path):
                self.bar.setCurrentIndex(position)
                return
        if path in self._loading:
            return
        self._loading.update([path] if path else [])

        may_replace = replacing and replacing in self.custody and self.custody[replacing].leave_to_replace()

        def loaded(document: Document) -> None:
            self._loading -= {path}
            if path and path != EXAMPLE_MODEL:
                self._settings.remember(path)
            self._adopt(Journal(document), replacing if may_replace and may_replace() else None)

        def failed(error: Exception) -> None:
            self._loading -= {path}
            self._toast.say(notice_of(error))
            self.failed.emit(notice_of(error))

        title = f"Opening {one_line(path.name, 60)}" if path else "Opening"
        self.jobs.start(
            "load", title, lambda progress: Document(ModelFile(source, None, progress)), loaded, failed, queue=True
        )

    def recover(self, found: Recoverable) -> None:
        """The tab takes the place of one that has the same file open, unedited."""

        def restored(journal: Journal) -> None:
            same = [
                tab for tab in self._journals if found.model_path and tab.bench.document.file.path == found.model_path
            ]
            self._adopt(journal, next((tab for tab in same if not self.custody[tab].is_modified), None))

        self.jobs.start("load", "Recovering", lambda _: found.restore(), restored, queue=True)

    def _take_over(self, model: Model) -> None:
        if isinstance(model, Lens):
            self._add(model)
        else:
            self._adopt(Journal(document_of(model)), origin="derived")

    def _adopt(self, journal: Journal, replacing: ModelTab | None = None, origin: Origin = "opened") -> None:
        self._journals[self._add(Model(journal.document), replacing, origin)] = journal

    def _add(self, model: Model, replacing: ModelTab | None = None, origin: Origin = "given") -> ModelTab:
        bench, old = Workbench(model, self._post, self._settings), replacing if replacing in self.tabs else None
        if old:
            bench.drawing.arrangement = old.bench.drawing.arrangement_for_reload()
        bench.start()
        tab, position = self._make_tab(bench), self.tabs.index(old) if old else len(self.tabs)
        self.custody[tab] = Custody(bench, origin)
        self.tabs.insert(position, tab)
        self.bar.insertTab(position, "")
        close = icon_button("x", "Close", partial(self.close, tab))
        close.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.bar.setTabButton(position, QTabBar.ButtonPosition.RightSide, close)
        self.bar.setCurrentIndex(position)
        tab.state_changed.connect(self.changed)
        tab.noticed.connect(self._toast.say)
        tab.model_offered.connect(self._take_over)
        if old:
            tab.canvas.resume_from(old.canvas)
            self.remove(old)
        self._toast.hide()
        self.changed.emit()
        self.opened.emit(tab)
        return tab

    def _unless_unsaved(self, tab: ModelTab, go_on: Callable[[], None], verb: str, offer_to_save: bool = True) -> None:
        def question(heading: str) -> None:
            self.bar.setCurrentIndex(self.tabs.index(tab))
            answers: dict[str, Callable[[], object]] = (
                {"Save": partial(save, tab.bench, then=go_on)} if offer_to_save else {}
            )
            detail = f"They are lost if you {verb} it without saving."
            ask(self._window, f"{heading}.", detail, answers | {"Discard the edits": go_on})

        if tab in self.custody:
            self.custody[tab].unless_unsaved(go_on, question)

    def close(self, tab: ModelTab, then: Callable[[], object] | None = None) -> None:
        def close() -> None:
            self.remove(tab)
            if then:
                QTimer.singleShot(0, self, then)

        commit_typing()
        self._unless_unsaved(tab, close, "close")

    def remove(self, tab: ModelTab) -> None:
        """Without asking."""
        if tab not in self.tabs:
            return
        tab.release()
        if journal := self._journals.pop(tab, None):
            journal.close()
        position = self.tabs.index(tab)
        del self.tabs[position]
        del self.custody[tab]
        self.bar.removeTab(position)
        tab.deleteLater()
        # Its files close when nothing reads them any more, which a model that was cut from this one still may.
        QTimer.singleShot(200, self, gc.collect)
        self.changed.emit()

    def reload(self, tab: ModelTab) -> None:
        if tab in self.tabs and (path := tab.bench.document.file.path):
            self._unless_unsaved(tab, partial(self.open, path, tab), "reload", offer_to_save=False)

    def look_at_disk(self) -> None:
        tab = self.current
        if tab is None:
            return
        if (journal := self._journals.get(tab)) and (failure := journal.take_failure()):
            self._toast.say(Notice(failure, "error"))
        if change := self.custody[tab].change_on_disk():
            self._toast.say(Notice(change), {"Reload": partial(self.reload, tab)})


def _same_file(a: Path | None, b: Path | None) -> bool:
    try:
        return a is not None and b is not None and (a == b or a.samefile(b))
    except (OSError, ValueError):
        return False
