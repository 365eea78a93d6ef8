"""Repeating what was just edited in one layer in the other layers of its stack."""

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.repeating.commands import COMMANDS

__all__ = ["COMMANDS", "attach"]


def attach(bench: Workbench) -> None:
    """It has a command only."""
