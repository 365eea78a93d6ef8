"""The questions that an edit may have to ask, and the edits that follow from the answers."""

from functools import partial

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.editing.commands import COMMANDS
from onnxlens.core.workbench.features.editing.marks import edit_marks

__all__ = ["COMMANDS", "attach"]


def attach(bench: Workbench) -> None:
    bench.markers.append(partial(edit_marks, bench))
