"""Saving the model, and exporting its picture."""

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.files.commands import COMMANDS

__all__ = ["COMMANDS", "attach"]


def attach(bench: Workbench) -> None:
    """It has commands only."""
