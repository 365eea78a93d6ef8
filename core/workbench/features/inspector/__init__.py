"""The form that describes, and edits, whatever is selected."""

from onnxlens.core.workbench.commands import Group
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.inspector.inspector import Inspector

__all__ = ["COMMANDS", "attach"]

COMMANDS: list[Group] = []


def attach(bench: Workbench) -> None:
    Inspector.of(bench)
