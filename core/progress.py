"""How long work reports on itself and is asked to stop."""

from collections.abc import Callable

from onnxlens.core.errors import CancelledError


class Progress:
    """Passed into long work. Any thread may cancel it, or read `done` and `total`."""

    __slots__ = ("_listener", "cancelled", "done", "total")

    def __init__(self, listener: Callable[[int, int], None] | None = None) -> None:
        self._listener = listener
        self.cancelled = False
        self.done = 0
        self.total = 0

    def cancel(self) -> None:
        self.cancelled = True

    def check(self) -> None:
        """Raise CancelledError if the work should stop."""
        if self.cancelled:
            raise CancelledError("Cancelled.")

    def report(self, done: int, total: int) -> None:
        """Record how far the work is, and stop it here if it was cancelled."""
        self.done, self.total = done, total
        if self._listener is not None:
            self._listener(done, total)
        self.check()
