"""Moving through the picture, and choosing how it is drawn."""

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.navigation import select_commands, view_commands

__all__ = ["COMMANDS", "attach"]

COMMANDS = [*select_commands.COMMANDS, *view_commands.COMMANDS]


def attach(bench: Workbench) -> None:
    """It has commands only."""
