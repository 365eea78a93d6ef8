"""The window's thread does not wait for a model that another thread is editing. It comes back later."""

import time
from collections import deque
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

from onnxlens.core.graph.index import ModelIndex
from onnxlens.core.workbench.jobs import Post

RETRY = 20  # milliseconds
_PATIENCE = 0.03  # seconds, a little over the longest slice of a check
_GLANCE, _MOST_BEHIND = 0.003, 2.0  # seconds

Task = Callable[[], None]


def is_free(index: ModelIndex) -> bool:
    """Whether no other thread has the model for long. The lock is not kept, since a face never runs under it."""
    if taken := index.lock.acquire(timeout=_PATIENCE):
        index.lock.release()
    return taken


class ModelTasks:
    """What a model's jobs and edits post to the window, in order."""

    def __init__(self, index: ModelIndex, to_window: Post, call: Callable[[Task], None], window: QObject) -> None:
        self._index, self._to_window, self._call, self._window = index, to_window, call, window
        self._tasks: deque[Task] = deque()
        self._is_put_off = False
        self._followed, self._behind_since = index.revision, 0.0

    def post(self, task: Task) -> None:
        self._tasks.append(task)
        self._to_window(self._do_next)

    def _do_next(self) -> None:
        if self._is_put_off or not self._tasks:
            return
        self._is_put_off = not is_free(self._index) or self._is_still_changing()
        if self._is_put_off:
            QTimer.singleShot(RETRY, self._window, self._try_again)
        else:
            self._followed, self._behind_since = self._index.revision, 0.0
            self._call(self._tasks.popleft())

    def _is_still_changing(self) -> bool:
        """Whether a script is in a run of edits. Following each would slow both it and the window."""
        if (revision := self._index.revision) == self._followed:
            return False
        self._behind_since = self._behind_since or time.monotonic()
        time.sleep(_GLANCE)
        return self._index.revision != revision and time.monotonic() - self._behind_since < _MOST_BEHIND

    def _try_again(self) -> None:
        self._is_put_off = False
        for _ in range(len(self._tasks)):
            self._to_window(self._do_next)
