"""Differences, numerical comparison and cost, on the picture."""

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.analysis.commands import COMMANDS

__all__ = ["COMMANDS", "attach"]


def attach(bench: Workbench) -> None:
    if bench.is_read_only:
        from onnxlens.core.workbench.features.analysis.differences import DiffBrowser

        DiffBrowser.of(bench)
