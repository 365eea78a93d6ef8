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

    def check_again() -> None:
        bench.validation.update()
        bench.tell("commands")

    def retargeted() -> None:  # a script may do it on any thread
        bench.jobs.call_soon(check_again)

    if not bench.is_read_only:
        bench.document.retargeted.connect(retargeted)
        bench.closing.connect(lambda: bench.document.retargeted.disconnect(retargeted))
