"""Transforms as a person meets them: a dialog, work in the background, and a report."""

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.transforms.commands import COMMANDS

__all__ = ["COMMANDS", "attach"]


def attach(bench: Workbench) -> None:
    """It has commands only."""
