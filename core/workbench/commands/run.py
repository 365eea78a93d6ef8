"""The Run menu."""

from onnxlens.core.workbench.commands.command import Command, Menu
from onnxlens.core.workbench.requests import Show
from onnxlens.core.workbench.workbench import Workbench


def _start(bench: Workbench, to_the_end: bool) -> None:
    bench.runner.start(bench.selection.nodes or None, to_the_end)
    bench.request(Show("run"))


def _step(bench: Workbench) -> None:
    """The first step is of the whole model, unless several nodes are selected."""
    if bench.runner.state is not None and (bench.runner.debugger is not None or bench.jobs.busy("run")):
        bench.runner.step()
    else:
        nodes = bench.selection.nodes
        bench.runner.start(nodes if len(nodes) > 1 else None, to_the_end=False)
    bench.request(Show("run"))


def _has_next(bench: Workbench) -> bool:
    return bench.runner.state is not None and bench.runner.state.next is not None


def _has_run(bench: Workbench) -> bool:
    return bench.runner.state is not None and bench.runner.state.position > 0


RUN: Menu = [
    [
        Command(
            "run",
            "Run",
            ("F5",),
            "play",
            lambda bench: _start(bench, to_the_end=True),
            detail=lambda bench: "the selection" if bench.selection.nodes else "the model",
        ),
    ],
    [
        Command("step", "Step", ("F10",), "step-forward", _step, lambda bench: _has_next(bench) or not _has_run(bench)),
        Command("step_back", "Step back", ("Shift+F10",), "step-back", lambda bench: bench.runner.back(), _has_run),
        Command("resume", "Continue", ("F8",), "fast-forward", lambda bench: bench.runner.resume(), _has_next),
        Command("restart", "Restart", ("Ctrl+Shift+F5",), "rotate-ccw", lambda bench: bench.runner.restart(), _has_run),
        Command("stop", "Stop", ("Shift+F5",), "square", lambda bench: bench.runner.stop(), lambda b: b.runner.state),
    ],
]
