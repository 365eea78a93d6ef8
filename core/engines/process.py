"""Starts, asks and ends the processes that hold ONNX Runtime."""

import atexit
import contextlib
import importlib.util
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, TypeVar

from onnxlens.core.engines import worker
from onnxlens.core.errors import RunError
from onnxlens.core.files.disk import cause
from onnxlens.core.progress import Progress
from onnxlens.core.wording import one_line

Result = TypeVar("Result")
Failure = Literal["error", "crash", "hang"]

LINGER = 2.0  # seconds for which an idle process waits, so that a series of runs starts only one
_START_LIMIT = 120.0
_LOG = "log.txt"
_OF_OUR_PYTHON = ("PYTHONPATH", "PYTHONHOME", "PYTHONEXECUTABLE", "__PYVENV_LAUNCHER__")


class RuntimeFailedError(RunError):
    """ONNX Runtime started, and then failed on the model. `reason` is in its own words, if it had any."""

    def __init__(self, kind: Failure, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.kind, self.reason = kind, reason


class Process:
    """One worker with a temporary folder of its own. It serves one thread at a time."""

    def __init__(self, python: Path | None, progress: Progress) -> None:
        self.python, self.is_reusable = python, True
        self._home = Path(tempfile.mkdtemp(prefix="onnxlens-runtime-"))
        self.folder = self._home / "work"  # emptied after each use
        try:
            self._child = _spawn(python, self._home)
        except OSError as error:
            shutil.rmtree(self._home, ignore_errors=True)
            raise RunError(f"{_named(python)} cannot be started: {cause(error)}.") from None
        self.pid = self._child.pid
        _alive.add(self)
        try:
            self.about: dict[str, Any] = self._wait_for(self._greeting, progress, _START_LIMIT)
        except RuntimeFailedError as failure:
            if re.search(r"No module named '(onnxruntime|numpy)'", failure.reason):
                raise _not_installed(python) from None
            reason = failure.reason or "it gave no answer. Is it a Python?"
            raise RunError(f"{_named(python)} cannot load ONNX Runtime: {reason}") from None

    def _greeting(self) -> Any:
        assert self._child.stdout
        while (line := self._child.stdout.readline(2**16)) != worker.GREETING[1:]:
            if not line:
                raise EOFError
        return worker.receive(self._child.stdout)

    def ask(self, request: dict[str, Any], progress: Progress, timeout: float | None = None) -> dict[str, Any]:
        """Raises RuntimeFailedError, or RunError if the model is not to blame."""

        def exchange() -> Any:
            assert self._child.stdin
            worker.send(self._child.stdin, {**request, "folder": str(self.folder)})
            return worker.receive(self._child.stdout)

        reply: dict[str, Any] = self._wait_for(exchange, progress, timeout)
        if "error" not in reply:
            return reply
        self.is_reusable &= request.get("provider") == worker.CPU  # a device may stay in a state of error
        reason = one_line(" ".join(reply["error"].replace(f"{self.folder}{os.sep}", "").split()), 4000)
        if reply["is_setup"]:
            raise RunError(
                f"ONNX Runtime {self.about['version']} cannot be used: {reason}. {self._last_words()}".strip()
            )
        raise RuntimeFailedError("error", f"ONNX Runtime failed: {_plain(reason)}", reason)

    def _wait_for(self, talk: Callable[[], Result], progress: Progress, timeout: float | None) -> Result:
        """The pipes are served by another thread, so that this one can answer a request to stop, or Ctrl+C."""
        outcome: list[Any] = []

        def serve() -> None:
            try:
                outcome.append(talk())
            except Exception as error:
                outcome.append(error)

        thread, began = threading.Thread(target=serve, name="onnxruntime", daemon=True), time.monotonic()
        try:
            thread.start()
            while not outcome:
                thread.join(0.05)
                progress.check()
                if not outcome and timeout is not None and time.monotonic() - began > timeout:
                    raise RuntimeFailedError("hang", f"ONNX Runtime did not finish in {timeout:g} s, and was stopped.")
            if isinstance(outcome[0], EOFError | OSError):
                raise self._crash()
            if isinstance(outcome[0], Exception):
                raise RunError(f"A value cannot be passed to or from ONNX Runtime: {outcome[0]}.") from outcome[0]
        except BaseException:
            self.end()
            raise
        result: Result = outcome[0]
        return result

    def _crash(self) -> RuntimeFailedError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(5)
        code, words = self._child.returncode or 0, self._last_words()
        how = signal.strsignal(-code) if code < 0 else f"exit code {code:#x}" if code > 255 else f"exit code {code}"
        hint = " The system may have run out of memory." * (code == -9)
        return RuntimeFailedError("crash", f"ONNX Runtime crashed ({how}).{hint} {words}".strip(), words)

    def _last_words(self) -> str:
        with contextlib.suppress(OSError, IndexError), (self._home / _LOG).open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 4000))
            text = re.sub(r"\x1b\[[\d;]*m|\0", "", log.read().decode(errors="replace"))
            return one_line(text.strip().splitlines()[-1].strip(), 600)
        return ""

    @property
    def is_alive(self) -> bool:
        return self._child.poll() is None

    def end(self) -> None:
        if self.is_alive:
            if sys.platform == "win32":
                self._child.kill()  # a virtual environment's launcher takes its Python with it
            else:
                with contextlib.suppress(OSError):
                    os.killpg(self.pid, signal.SIGKILL)  # the chosen program may be a script around Python
            self._child.wait()
        for pipe in filter(None, (self._child.stdin, self._child.stdout)):
            with contextlib.suppress(OSError, ValueError):
                pipe.close()
        for pause in (0, 0.1, 0.5):  # Windows lets go of a process's files a moment after it has ended
            if self._home.exists():
                time.sleep(pause)
                shutil.rmtree(self._home, ignore_errors=True)
        _alive.discard(self)


def _spawn(python: Path | None, home: Path) -> "subprocess.Popen[bytes]":
    """It starts in its own folder, so that no module beside the model can be imported."""
    environment = {key: value for key, value in os.environ.items() if python is None or key not in _OF_OUR_PYTHON}
    environment["ORT_DISABLE_TELEMETRY"] = "1"  # or importing it starts an uploader, and leaves its files behind
    apart: dict[str, Any]
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    else:
        apart = {"start_new_session": True}  # Ctrl+C is ours to answer
    with (home / _LOG).open("wb") as log:
        command = [str(python or sys.executable), str(Path(worker.__file__).resolve()), str(home)]
        return subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, cwd=home, env=environment, **apart
        )


def _named(python: Path | None) -> str:
    return f"'{one_line(str(python))}'" if python else "This Python"


def _not_installed(python: Path | None) -> RunError:
    if python is None:
        return RunError("ONNX Runtime is not installed. Install it with: pip install 'onnxlens[onnxruntime]'")
    command = f'"{one_line(str(python))}" -m pip install onnxruntime'
    return RunError(f"ONNX Runtime is not installed in {_named(python)}. Install it with: {command}")


def _plain(reason: str) -> str:
    """Without the status code, and without the places in ONNX Runtime's own source."""
    reason = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : (Load model from \S+ failed:)?", "", reason)
    place = r"\S*[/\\]\S+\.(?:cc|h|cpp|cu):\d+ "
    function = (
        r"(?:[\w:<>,*& ]*?onnxruntime::[\w:<>~]+(?:\((?:[^()]|\([^()]*\))*\))?(?: const)?(?: \[with [^\]]*\])? )?"
    )
    return re.sub(place + function, "", reason)


_lock = threading.Lock()
_alive: set[Process] = set()
_idle: dict[Process, float] = {}  # with the time at which each is to end
_reaper: threading.Thread | None = None


@contextlib.contextmanager
def borrowed(python: Path | None, progress: Progress) -> Iterator[Process]:
    """A process with an empty `folder`. None is the Python that onnxlens runs in."""
    if python is None and importlib.util.find_spec("onnxruntime") is None:
        raise _not_installed(None)
    with _lock:
        process = next((each for each in _idle if each.python == python and each.is_alive), None)
        if process:
            del _idle[process]
    try:
        process = process or Process(python, progress)
        process.folder.mkdir()
        yield process
    except RuntimeFailedError:
        raise
    except BaseException as error:
        if process:
            process.is_reusable = False
        if isinstance(error, OSError):
            raise RunError(f"The model cannot be handed over in '{tempfile.gettempdir()}': {cause(error)}.") from None
        raise
    finally:
        if process:
            _give_back(process)


def _give_back(process: Process) -> None:
    global _reaper
    if process.is_reusable:
        shutil.rmtree(process.folder, ignore_errors=True)
    if not process.is_alive or process.folder.exists() or not process.is_reusable:
        process.end()
        return
    with _lock:
        _idle[process] = time.monotonic() + LINGER
        if _reaper is None:
            _reaper = threading.Thread(target=_reap, name="idle runtimes", daemon=True)
            _reaper.start()


def _reap() -> None:
    global _reaper
    while True:
        time.sleep(LINGER / 8)
        with _lock:
            for process in [each for each, due in _idle.items() if due < time.monotonic()]:
                del _idle[process]
                process.end()
            if not _idle:
                _reaper = None
                return


@atexit.register
def _end_all() -> None:
    for process in list(_alive):
        process.end()


def _disown() -> None:
    """A forked child must neither use nor end its parent's processes."""
    global _lock, _reaper
    _lock, _reaper = threading.Lock(), None
    _alive.clear()
    _idle.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
