"""Search as you type."""

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.search.commands import COMMANDS
from onnxlens.core.workbench.features.search.search import Search

__all__ = ["COMMANDS", "attach"]


def attach(bench: Workbench) -> None:
    Search.of(bench)
