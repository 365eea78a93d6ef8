"""What the checker found: a list, and marks on the picture."""

from functools import partial

from onnxlens.core.workbench.commands import Group
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.problems.form import problem_marks, problems_form

__all__ = ["COMMANDS", "attach"]

COMMANDS: list[Group] = []


def attach(bench: Workbench) -> None:
    panel = bench.add_panel("problems", partial(problems_form, bench))
    bench.validation.checked.connect(panel.refresh)
    bench.markers.append(partial(problem_marks, bench))
