"""The debugger as a person uses it: inputs, breakpoints, values and reports."""

from functools import partial

from onnxlens.core.workbench.commands import later
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.debugging.commands import COMMANDS
from onnxlens.core.workbench.features.debugging.following import RunFollower
from onnxlens.core.workbench.features.debugging.marks import run_marks
from onnxlens.core.workbench.features.debugging.panel import run_form
from onnxlens.core.workbench.features.running.runner import Runner

__all__ = ["COMMANDS", "attach"]


def attach(bench: Workbench) -> None:
    RunFollower.of(bench)
    panel = bench.add_panel("run", partial(run_form, bench))
    Runner.of(bench).changed.connect(panel.refresh)
    begin = later("debugging", "real_inputs.begin")
    Runner.of(bench).changed.connect(lambda: Runner.of(bench).state and begin(bench))
    bench.markers.append(partial(run_marks, bench))
