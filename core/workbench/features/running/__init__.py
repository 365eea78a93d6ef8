"""The run of a workbench, whose values other features show. `debugging` has its panel and commands."""

from onnxlens.core.workbench.commands import Group
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.running.runner import Runner

__all__ = ["COMMANDS", "attach"]

COMMANDS: list[Group] = []


def attach(bench: Workbench) -> None:
    bench.computed_type = Runner.of(bench).type_of
    Runner.of(bench).inputs_changed.connect(lambda: bench.sheet.refresh())  # a report may be out of date now
