"""A run's values as a file."""

from collections.abc import Callable
from pathlib import Path

from onnxlens.core.errors import SaveError
from onnxlens.core.files.arrays.writing import write_named
from onnxlens.core.operators.memory import require_room
from onnxlens.core.operators.values import Value
from onnxlens.core.progress import Progress
from onnxlens.core.wording import count, one_line
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.exporting import suggested_path
from onnxlens.core.workbench.features.running.runner import Runner
from onnxlens.core.workbench.jobs import SAVING
from onnxlens.core.workbench.requests import ChoosePath, Notice


def export_from_run(bench: Workbench, title: str, ending: str, write: Callable[[Path, Progress], str]) -> None:
    """`write` gives the end of a sentence on what it wrote."""

    def chosen(path: Path) -> None:

        def done(what: str) -> None:
            bench.request(Notice(f"Exported {one_line(path.name)}: {what}"))

        bench.jobs.start(SAVING, "Exporting", lambda progress: write(path, progress), done, queue=True)

    bench.request(ChoosePath(title, suggested_path(bench, ending), (Path(ending).suffix,), chosen))


def guard_of_run(bench: Workbench) -> Callable[[], None]:
    """A function that raises once the values on show now can no longer be had. A run that was only stopped has them."""
    index, debugger = bench.document.index, Runner.of(bench).debugger

    def moment() -> object:
        return index.revision, debugger and (debugger._stepper.epoch, debugger._stepper.overrides)

    asked_at = moment()

    def require_same_run() -> None:
        if moment() != asked_at:
            raise SaveError("Nothing was exported, since the model or the run has changed meanwhile. Export it again.")

    return require_same_run


def save_values(bench: Workbench) -> None:
    if (debugger := Runner.of(bench).debugger) is None:
        return
    stepper, run = debugger._stepper, Runner.of(bench).description
    require_same_run = guard_of_run(bench)

    def write(path: Path, progress: Progress) -> str:
        values: dict[str, Value] = {}
        with stepper.reading(progress) as cursor:
            holders = {name: frame for frame in cursor.frames for name in frame.names()}
            try:
                require_room([sum(frame.trace.sizes.get(name, 0) for name, frame in holders.items())], 3)
            except MemoryError as error:
                raise SaveError(
                    f"The values cannot be saved at once: {error}. Run a selection, and save that."
                ) from None
            for done, (name, frame) in enumerate(holders.items()):
                progress.report(done, len(holders))
                values[name] = cursor.values(frame, [name], stepper.context(progress))[0]
        require_same_run()
        write_named(path, values, run.record.rstrip())
        return f"{count(len(values), 'value')} {run.basis}."

    export_from_run(bench, "Save the values", "_values.npz", write)
