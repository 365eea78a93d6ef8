"""Follows renamed values, so that what a person has chosen for them stays with them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from onnxlens.core.graph.index import Scope
from onnxlens.core.scene.scene import ValueRef

if TYPE_CHECKING:
    from onnxlens.core.debug.renames import Definitions


class RenameWatch:
    """It reads only the graphs that hold a watched value, so it costs nothing while there is none."""

    def __init__(self) -> None:
        self._definitions: dict[Scope, Definitions] = {}

    def watch(self, values: Iterable[tuple[Scope, str]]) -> None:
        from onnxlens.core.debug.renames import Definitions

        scopes = {scope for scope, _ in values}
        self._definitions = {scope: self._definitions.get(scope) or Definitions(scope) for scope in scopes}

    def catch_up(self) -> dict[ValueRef, ValueRef]:
        """The new values by the old, since the last call."""
        return {
            ValueRef(scope, old): ValueRef(scope, new)
            for scope, definitions in self._definitions.items()
            for old, new in definitions.catch_up().items()
        }
