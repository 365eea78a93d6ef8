"""Background work, in lanes. Each lane does one job at a time, and hands results to the face's own thread."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from psygnal import Signal

from onnxlens.core.progress import Progress

Post = Callable[[Callable[[], None]], None]
Result = TypeVar("Result")
SAVING = "save"  # the lane that writes files, whose work is finished even if the face goes away


@dataclass(eq=False)
class Job:
    lane: str
    title: str  # '' for one that is not worth showing
    work: Callable[[Progress], Any]
    done: Callable[[Any], None]
    failed: Callable[[Exception], None]
    progress: Progress = field(default_factory=Progress)
    superseded: bool = False


class Jobs:
    changed = Signal()

    def __init__(self, post: Post | None, failed: Callable[[Exception], None]) -> None:
        """`post` calls a function on the face's thread. Without one, every job is done before `start` returns."""
        self._post, self._failed = post, failed
        self._lock = threading.Lock()
        self._queues: dict[str, deque[Job]] = {}
        self._threads: list[threading.Thread] = []
        self.active: list[Job] = []
        self._closed = False

    def start(
        self,
        lane: str,
        title: str,
        work: Callable[[Progress], Result],
        done: Callable[[Result], None],
        failed: Callable[[Exception], None] | None = None,
        queue: bool = False,
    ) -> Job:
        """Unless it is to `queue` behind them, this stops the lane's other jobs and drops their results."""
        job = Job(lane, title, work, done, failed or self._failed)
        if not queue:
            self.drop(lane)
        self.active.append(job)
        if self._post is None:
            self._do(job)()
            return job
        with self._lock:
            if lane not in self._queues:
                self._queues[lane] = deque()
                thread = threading.Thread(target=self._serve, args=(lane, self._post), name=lane, daemon=lane != SAVING)
                self._threads = [*(each for each in self._threads if each.is_alive()), thread]
                thread.start()
            self._queues[lane].append(job)
        self.changed.emit()
        return job

    def call_soon(self, function: Callable[[], None]) -> None:
        """Call on the face's thread, from any."""
        self._post(function) if self._post else function()

    def busy(self, lane: str) -> bool:
        return any(job.lane == lane and not job.superseded for job in self.active)

    @property
    def shown(self) -> Job | None:
        """The job whose progress a face should show."""
        return next((job for job in reversed(self.active) if job.title and not job.superseded), None)

    def drop(self, lane: str) -> None:
        """Stop a lane's jobs without a word."""
        for job in self.active:
            if job.lane == lane:
                job.superseded = True
                job.progress.cancel()

    def close(self) -> None:
        self._closed = True
        for job in self.active:
            job.superseded = True
            if job.lane != SAVING:
                job.progress.cancel()

    def wait(self) -> None:
        """After `close`, give the threads a moment to end. Never call it with a model's lock held."""
        for thread in self._threads:
            thread.join(2)

    def _serve(self, lane: str, post: Post) -> None:
        while True:
            with self._lock:
                if not self._queues[lane]:
                    del self._queues[lane]
                    return
                job = self._queues[lane].popleft()
            post(self._do(job))

    def _do(self, job: Job) -> Callable[[], None]:
        failure: Exception | None = None
        try:
            job.progress.check()
            result = job.work(job.progress)
        except Exception as error:
            failure = error
            if self._closed and job.lane == SAVING:
                logging.getLogger("onnxlens").error("%s failed after its view was closed: %s", job.title, error)

        def finish() -> None:
            self.active.remove(job)
            try:
                if not job.superseded:
                    job.done(result) if failure is None else job.failed(failure)
            finally:
                self.changed.emit()

        return finish
