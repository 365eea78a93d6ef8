"""A workbench expects one thread. A kernel has several, so they take turns, by the lock of the model itself."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PAUSE = 0.02  # seconds between two background turns: Jupyter drops messages that come faster than 1,000 a second
_PATIENCE = 0.05

Task = Callable[[], None]


class Turns:
    """With the model's lock, a view never sees half an edit, and there is no second lock to deadlock with."""

    def __init__(self, lock: "threading.RLock", attempt: Callable[[Task], None], after: Task) -> None:
        """`after` ends every turn."""
        self._lock, self._attempt, self._after = lock, attempt, after
        self._posted: deque[Task] = deque()  # by jobs, and by edits from anywhere
        self._input: deque[Task] = deque()  # from the browser; never done inside a cell's own transaction
        self._last: deque[Task] = deque()
        self._guard = threading.Lock()
        self._worker: threading.Thread | None = None
        self._depth = 0
        self._ended = 0.0

    @property
    def idle(self) -> bool:
        return self._worker is None

    def post(self, task: Task) -> None:
        self._posted.append(task)
        self._wake()

    def afterwards(self, task: Task) -> None:
        """Within a turn: do this when the turn's changes have been sent."""
        self._last.append(task)

    def handle(self, task: Task) -> None:
        """At once if it can be, so that observers print into the notebook; but the kernel is never held up."""
        self._input.append(task)
        if self._lock.acquire(timeout=_PATIENCE):
            try:
                with self.turn():
                    self._drain(self._input)
            finally:
                self._lock.release()
        else:
            self._wake()

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._lock:
            self._depth += 1
            try:
                if self._depth == 1:
                    self._drain(self._posted)
                yield
            finally:
                try:
                    if self._depth == 1:
                        self._drain(self._posted)
                        self._attempt(self._after)
                        self._drain(self._last)
                finally:
                    self._depth -= 1
                    self._ended = time.monotonic()

    def _drain(self, tasks: deque[Task]) -> None:
        while tasks:
            self._attempt(tasks.popleft())

    def _wake(self) -> None:
        with self._guard:
            if self._worker is None:
                self._worker = threading.Thread(target=self._serve, name="onnxlens view", daemon=True)
                self._worker.start()

    def _serve(self) -> None:
        while True:
            time.sleep(max(0, self._ended + _PAUSE - time.monotonic()))
            with self._guard:
                if not (self._posted or self._input):
                    self._worker = None
                    return
            with self.turn():
                self._drain(self._input)
