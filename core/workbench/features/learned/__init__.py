"""What a layer has learned, as its author would read it: trees, coefficients, and the real values of packed weights."""

from onnxlens.core.workbench.commands import Group
from onnxlens.core.workbench.context import Workbench

__all__ = ["COMMANDS", "attach"]

COMMANDS: list[Group] = []


def attach(bench: Workbench) -> None:
    """The inspector asks it for a section."""
