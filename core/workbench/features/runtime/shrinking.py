"""Finding what the runtime gets wrong, and opening the smallest part that shows it."""

from functools import partial

from onnxlens.core.errors import CancelledError
from onnxlens.core.investigate.shrink import NoFailureError, Reproducer, level_sentence, shrink
from onnxlens.core.progress import Progress
from onnxlens.core.scene.scene import ValueRef
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.analysis.comparing import compare_values
from onnxlens.core.workbench.features.running.inputs import Choice
from onnxlens.core.workbench.features.running.runner import Runner
from onnxlens.core.workbench.features.runtime.choosing import LANE, chosen_runtime, report
from onnxlens.core.workbench.forms import Action, Field, Form, Section
from onnxlens.core.workbench.requests import Notice, OpenModel, RunCommand


def compare(bench: Workbench) -> None:
    runtime = chosen_runtime()
    compare_values(bench, bench.model, runtime._title(), runtime)


def start(bench: Workbench) -> None:
    run, runtime = Runner.of(bench).of_whole_model(), chosen_runtime()

    def work(progress: Progress) -> Reproducer:
        return shrink(bench.model, run.inputs.for_model(bench.model), engine=runtime, progress=progress)

    def done(found: Reproducer) -> None:
        if origins := [node for node in found._origins if node.alive]:
            bench.go_to(origins[0])
            bench.selection.set(origins)
        show = partial(_show, found, f"The inputs here are from a run of the whole {run.basis}")
        bench.request(OpenModel(found[0], f"Reproducer from {bench.document.title}", show))

    def failed(error: Exception) -> None:
        if isinstance(error, NoFailureError | CancelledError):
            bench.request(Notice(str(error)))
        else:
            report(bench, error, can_shrink=False)

    bench.jobs.start(LANE, "Shrinking", work, done, failed)


def _show(found: Reproducer, basis: str, bench: Workbench) -> None:
    """In the part's own tab, where its values are the chosen inputs."""
    main = bench.document.index.main
    Runner.of(bench).choose({ValueRef(main, name): Choice("given", value) for name, value in found[1].items()})
    revision = bench.document.index.revision

    def export() -> None:
        bench.select(main.nodes)
        bench.request(RunCommand("reproducer"))

    def form() -> Form:
        fields = [
            Field("failure", "", found.failure, "error"),
            Field("level", "", level_sentence(found.optimisation), detail=f"{found._heading}. {basis}."),
        ]
        if bench.document.index.revision != revision:
            fields.insert(0, Field("stale", "", "The part was edited after this.", "note"))
        actions = [
            Action("again", "Shrink again", partial(bench.request, RunCommand("shrink"))),
            Action("export", "Export with its inputs…", export, "download"),
        ]
        return Form("reproducer", "Reproducer", [Section("", fields)], "", "", actions)

    bench.open_sheet("Reproducer", form)
