"""A workbench expects one thread, and a kernel has several. The dispatcher lets them in one at a time."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

_PAUSE = 0.02  # seconds between two background turns: Jupyter drops messages that come faster than 1,000 a second
_PATIENCE = 0.05

Task = Callable[[], None]


class Dispatcher:
    """A turn holds the model's lock, so that it never sees half an edit, and the lock that the view's tabs share.

    Observers and answers to the browser wait until both are released.
    """

    def __init__(
        self,
        model_lock: "threading.RLock",
        view_lock: "threading.RLock",
        attempt: Callable[[Task], None],
        flush: Task,
    ) -> None:
        """`flush` ends every turn."""
        self._model_lock, self._view_lock, self._attempt, self._flush = model_lock, view_lock, attempt, flush
        self._posted: deque[Task] = deque()  # by jobs, and by edits from anywhere
        self._input: deque[Task] = deque()  # from the browser; never done inside a cell's own transaction
        self._unlocked: list[tuple[bool, Task]] = []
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

    def after_unlocking(self, task: Task, last: bool = False) -> None:
        """Within a turn: do this when its changes have been sent and its locks are free. It must not raise."""
        self._unlocked.append((last, task))

    def handle(self, task: Task) -> None:
        """At once if it can be, so that observers print into the notebook; but the kernel is never held up."""
        self._input.append(task)
        if self._try_locks():
            with self._locked_turn():
                self._drain(self._input)
        else:
            self._wake()

    def turn(self) -> AbstractContextManager[None]:
        while not self._try_locks():
            time.sleep(0.001)
        return self._locked_turn()

    def _try_locks(self) -> bool:
        """Both or neither: another tab's turn may hold the view's lock and need this model."""
        if not self._model_lock.acquire(timeout=_PATIENCE):
            return False
        if not self._view_lock.acquire(timeout=_PATIENCE):
            self._model_lock.release()
            return False
        return True

    @contextmanager
    def _locked_turn(self) -> Iterator[None]:
        self._depth += 1
        unlocked: list[tuple[bool, Task]] = []
        try:
            if self._depth == 1:
                self._drain(self._posted)
            yield
        finally:
            try:
                if self._depth == 1:
                    self._drain(self._posted)
                    self._attempt(self._flush)
                    unlocked, self._unlocked = self._unlocked, []
            finally:
                self._depth -= 1
                self._ended = time.monotonic()
                self._view_lock.release()
                self._model_lock.release()
            for _, task in sorted(unlocked, key=lambda each: each[0]):
                task()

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
