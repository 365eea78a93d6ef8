"""Finding what is like a selection or fits a pattern, and replacing it everywhere."""

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.replacing.commands import COMMANDS

__all__ = ["COMMANDS", "attach"]


def attach(bench: Workbench) -> None:
    """It has commands only. Its state is made on first use."""
