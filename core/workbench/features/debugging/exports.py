"""A run's values, and a selection as a reproducer, as files."""

import io
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from onnxlens.core.debug.stepper import Stepper
from onnxlens.core.debug.store import VALUES_BUDGET
from onnxlens.core.document.handles import Node
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.engines.running import run
from onnxlens.core.errors import Error, RunError, SaveError
from onnxlens.core.files.arrays.writing import write_named, write_test_data
from onnxlens.core.files.atomic import write_atomically
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.inputs.request import leaving_values
from onnxlens.core.operators.memory import require_room
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.operators.values import Value
from onnxlens.core.progress import Progress
from onnxlens.core.run.overrides import Overrides
from onnxlens.core.transform.extract import extract
from onnxlens.core.wording import count, one_line
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.exporting import suggested_path
from onnxlens.core.workbench.features.running.inputs import Inputs, boundary
from onnxlens.core.workbench.features.running.runner import LANE, Runner
from onnxlens.core.workbench.requests import ChoosePath, Notice


def _export(bench: Workbench, title: str, ending: str, write: Callable[[Path, Progress], str]) -> None:
    """In the run's lane, so that it does not move meanwhile. `write` gives the end of a sentence on what it wrote."""

    def chosen(path: Path) -> None:

        def done(what: str) -> None:
            bench.request(Notice(f"Exported {one_line(path.name)}: {what}"))

        bench.jobs.start(LANE, "Exporting", lambda progress: write(path, progress), done, queue=True)

    bench.request(ChoosePath(title, suggested_path(bench, ending), (Path(ending).suffix,), chosen))


def save_values(bench: Workbench) -> None:
    if (debugger := Runner.of(bench).debugger) is None:
        return
    stepper = debugger._stepper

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
        write_named(path, values)
        return f"{count(len(values), 'value')}."

    _export(bench, "Save the values", "_values.npz", write)


def export_reproducer(bench: Workbench) -> None:
    """Of the selection that has been run, or else of the one on the picture."""
    runner = Runner.of(bench)
    nodes = runner.nodes if runner.state and runner.nodes and len(bench.selection.nodes) < 2 else bench.selection.nodes
    inputs, overrides = runner.inputs, runner.overrides

    def write(path: Path, progress: Progress) -> str:
        return write_reproducer(path, bench.model, [node for node in nodes if node.alive], inputs, overrides, progress)

    _export(bench, "Export a reproducer", "_reproducer.zip", write)


def write_reproducer(
    path: Path, model: Model, nodes: list[GraphNode], inputs: Inputs, overrides: Overrides, progress: Progress
) -> str:
    """A zip of one folder in onnx's test-data layout. Nodes that fail are worth it too, and get no outputs."""
    document = document_of(model)
    stepper = Stepper(document, inputs.for_nodes(model, nodes, progress), nodes, 0, None, VALUES_BUDGET)
    stepper.overrides = overrides
    with document.index.lock:
        entering, leaving = [value.name for value in boundary(nodes)], leaving_values(nodes)
    examples: dict[str, Value] = {}
    with stepper.reading(progress) as cursor:
        trace, context = cursor.top.trace, stepper.context(progress)
        for name in (name for name in [*entering, *leaving] if name in trace.given or name in trace.makers):
            try:
                examples[name] = trace.values([name], context)[0]
            except RunError:
                if name in entering:
                    raise
    part = extract(model, nodes=[Node(document, node) for node in nodes], examples=examples)
    if missing := [value.name for value in part.inputs if value.name not in examples]:
        raise Error(f"The run has no value for {one_line(missing[0], 80)}, which the selection reads.")
    feeds, what = {value.name: examples[value.name] for value in part.inputs}, count(len(nodes), "node")
    try:
        outputs, what = run(part, feeds, progress=progress), f"{what} with their inputs and outputs."
    except RunError as error:
        outputs, what = {}, f"{what} with their inputs only, since {error}"
    drawing = (
        node
        for node in document_of(part).index.nodes.values()
        if has_trait(node, Trait.RANDOM) and node.op_type != "Dropout"
    )
    if outputs and (random := next(drawing, None)):
        what += f" {random.describe()} is random, so another runtime will give other outputs."
    buffer = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(buffer, "w") as archive:
        part.save(Path(folder, "model.onnx"), force=True)
        write_test_data(Path(folder, "test_data_set_0"), feeds, outputs)
        for file in sorted(Path(folder).rglob("*")):
            archive.write(file, Path(path.stem, file.relative_to(folder)))
    progress.check()
    write_atomically(path, buffer.getvalue())
    return what
