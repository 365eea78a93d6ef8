"""Differences, numerical comparison and cost, on the picture."""

from functools import partial
from typing import Any

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.analysis.commands import COMMANDS

__all__ = ["COMMANDS", "attach"]


def attach(bench: Workbench) -> None:
    if bench.is_read_only:
        from onnxlens.core.workbench.features.analysis.differences import DiffBrowser

        DiffBrowser.of(bench)

    def show(rows: Any) -> None:
        from onnxlens.core.workbench.features.analysis.comparing import show_comparison

        bench.jobs.call_soon(partial(bench.attempt, partial(show_comparison, bench, rows)))

    bench.document.compared.connect(show)
    bench.closing.connect(lambda: bench.document.compared.disconnect(show))
