"""Starts Qt and the window."""

import os
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QBuffer, QEvent, QEventLoop, QObject, QSize, Qt, QTimer, qInstallMessageHandler
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication

from onnxlens.core.document.model import Model
from onnxlens.core.errors import Error, LoadError
from onnxlens.core.files.atomic import write_atomically
from onnxlens.core.files.model_file import Source
from onnxlens.core.workbench.recovering import offer_unsaved_work
from onnxlens.core.workbench.requests import Notice, notice_of
from onnxlens.core.workbench.settings import Settings
from onnxlens.core.workbench.tab import Tab
from onnxlens.viewer import style
from onnxlens.viewer.window import Window

_ONLY_FOR_PICTURES = "onlyForPictures"  # a property of an application that was started without its screen


def has_display() -> bool:
    return sys.platform in ("win32", "darwin") or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    )


def application(offscreen: bool = False) -> QApplication:
    if isinstance(running := QApplication.instance(), QApplication):
        return running
    # Windows has no fonts on Qt's offscreen platform, and needs no display for its own.
    app = QApplication(["onnxlens", *(["-platform", "offscreen"] if offscreen and sys.platform != "win32" else [])])
    if app.platformName() == "offscreen":
        qInstallMessageHandler(_unless_about_the_plugin)
    app.setProperty(_ONLY_FOR_PICTURES, offscreen and sys.platform != "win32")
    app.setApplicationName("onnxlens")
    app.setDesktopFileName("onnxlens")
    return app


def _unless_about_the_plugin(kind: object, context: object, message: str) -> None:
    if not message.startswith("This plugin does not support"):
        print(message, file=sys.stderr)


class _FileOpener(QObject):
    """macOS hands over a double-clicked file as an event, not as an argument."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent) and isinstance(window := self.parent(), Window):
            window.open(Path(event.file()))
        return False


def show_window(sources: Sequence[Source | Model]) -> None:
    if isinstance(running := QApplication.instance(), QApplication) and running.property(_ONLY_FOR_PICTURES):
        style.forget_application()  # Qt cannot change its platform, so it is started anew
        running.shutdown()
    if QApplication.instance() is None and not has_display():
        raise Error("There is no display to open a window on. Use --screenshot, `onnxlens render`, or a notebook.")
    app = application()
    window = Window(Settings.load())
    window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if sys.platform == "darwin":
        app.installEventFilter(_FileOpener(window))
    for source in sources:
        window.open(source)
    window.show()
    offer_unsaved_work(window.workspace)
    loop = QEventLoop()
    window.destroyed.connect(loop.quit)
    _run(loop, window)


def _run(loop: QEventLoop, window: Window) -> None:
    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        hook(kind, error, trace)
        if isinstance(error, Exception):
            window.toast.say(notice_of(error))

    hook, sys.excepthook = sys.excepthook, report
    interval = sys.getswitchinterval()
    sys.setswitchinterval(0.0001)  # each call into Qt may hand the interpreter to a worker for this long
    on_main_thread = threading.current_thread() is threading.main_thread()
    interrupt = (
        signal.signal(signal.SIGINT, lambda *_: QTimer.singleShot(0, window, window.close)) if on_main_thread else None
    )
    try:
        loop.exec()
    finally:
        sys.excepthook = hook
        sys.setswitchinterval(interval)
        if interrupt is not None:
            signal.signal(signal.SIGINT, interrupt)


def screenshot(sources: Sequence[Source | Model], path: Path) -> None:
    """Open the window as a new user would see it, and save it once the graph is drawn."""
    application(offscreen=not has_display())
    window, loop = Window(Settings()), QEventLoop()
    failures: list[Notice] = []
    waiting = [len(sources)]

    def settled(notice: Notice | None = None) -> None:
        failures.extend([notice] if notice else [])
        waiting[0] -= 1

    def watch(tab: Tab) -> None:
        tab.bench.requested.connect(lambda request: settled(request) if isinstance(request, Notice) else None)
        tab.bench.drawing.when_drawn(settled)
        tab.bench.jobs.changed.connect(lambda: tab.bench.jobs.drop("index"))  # nobody will search

    def look() -> None:
        bench = window.tab.bench if window.tab else None
        if waiting[0] > 0 or window.jobs.active:
            return
        if bench is None or failures or (bench.validation.current and not bench.jobs.busy("layout")):
            loop.quit()

    window.workspace.opened.connect(watch)
    window.workspace.failed.connect(settled)
    window.resize(QSize(1400, 900))
    for source in sources:
        window.open(source)
    window.show()
    timer = QTimer(window, interval=5)
    timer.timeout.connect(look)
    timer.start()
    _run(loop, window)
    for _ in range(3):  # a change, the layouts that it asks for, and theirs
        QApplication.processEvents()
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    window.grab().save(buffer, "JPG" if path.suffix.lower() in (".jpg", ".jpeg") else "PNG")
    window.close()
    write_atomically(path, bytes(buffer.data().data()))
    if failures:
        raise LoadError(failures[0].details or failures[0].text)
