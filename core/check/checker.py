"""Keeps a model's problems and types current."""

from onnxlens.core.check.findings import Finding
from onnxlens.core.graph.change import Change
from onnxlens.core.graph.index import ModelIndex, Scope
from onnxlens.core.graph.types import UNKNOWN, ValueType


class Checker:
    """Does nothing until asked. Every method takes the index's lock."""

    def __init__(self, index: ModelIndex) -> None:
        self.index = index

    def invalidate(self, change: Change) -> None:
        """Note what a step touched. Cheap: the work waits for the next question."""

    def work(self, seconds: float | None = None) -> bool:
        """Catch up for about this long, or until done. True if all is current."""
        return True

    def findings(self) -> list[Finding]:
        """All current findings, errors first and then in file order."""
        return []

    def type_of(self, scope: Scope, name: str) -> ValueType:
        """The current inferred type of what `name` means in `scope`."""
        return self.known_type(scope, name)

    def known_type(self, scope: Scope, name: str) -> ValueType:
        """Like type_of, but does no work and takes no lock: before `work` is done, it may be only the declared type."""
        home = scope.home(name)
        return home.declared_type(name) if home else UNKNOWN
