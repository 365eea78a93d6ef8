"""Keeps the list of problems current without holding up the picture."""

import time

from psygnal import Signal

from onnxlens.core.check.checker import Checker
from onnxlens.core.check.findings import Finding
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.progress import Progress
from onnxlens.core.scene.scene import Subject, value_ref
from onnxlens.core.workbench.jobs import Jobs

_SLICE = 0.02  # seconds for which the checker may keep the model to itself


class Validation:
    checked = Signal()  # the findings, and the types, are current again

    def __init__(self, checker: Checker, jobs: Jobs) -> None:
        self._checker, self._jobs = checker, jobs
        self.findings: list[Finding] = []
        self.current = False
        self._by_node: dict[GraphNode, list[Finding]] = {}

    def update(self, is_large: bool = False) -> None:
        """Most edits are checked before this returns. The first check, and a far-reaching edit, go on behind."""
        was_current, self.current = self.current, False
        if was_current and not is_large and self._checker.work(2 * _SLICE):
            self._jobs.drop("check")
            self._take(self._checker.findings())
        else:
            self._jobs.start("check", "", self.finish, self._take)

    @property
    def is_slow(self) -> bool:
        """Whether the check has more to do than can be waited for. If it has less, this does it."""
        if not self._jobs.busy("check"):
            return False
        if not (lock := self._checker.index.lock).acquire(timeout=2 * _SLICE):
            return True
        try:
            return not self._checker.work(2 * _SLICE)
        finally:
            lock.release()

    def finish(self, progress: Progress) -> list[Finding]:
        finish_check(self._checker, progress)
        return self._checker.findings()

    def _take(self, findings: list[Finding]) -> None:
        self.findings, self.current, self._by_node = findings, True, {}
        for finding in findings:
            if finding.node:
                self._by_node.setdefault(finding.node, []).append(finding)
        self.checked.emit()

    def of(self, subject: Subject) -> list[Finding]:
        if isinstance(subject, GraphNode):
            return self._by_node.get(subject, [])
        return [finding for finding in self.findings if place_of(finding) == subject]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]


def finish_check(checker: Checker, progress: Progress) -> None:
    """For a job."""
    while not checker.work(_SLICE):
        progress.check()
        time.sleep(0.0005)  # locks are not fair: without a pause, an edit could wait for the whole check


def at_its_node(finding: Finding) -> str:
    """The message without the node's name, for where the node is plain to see."""
    return finding.message.removeprefix(f"{finding.node.describe()}: ") if finding.node else finding.message


def place_of(finding: Finding) -> Subject | None:
    if finding.node:
        return finding.node
    return value_ref(finding.scope, finding.value) if finding.scope and finding.value is not None else None
