"""Some nodes with the values on show, as a model that others can run."""

import io
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

from onnxlens.core.debug.frames import Frame
from onnxlens.core.debug.stepper import Stepper
from onnxlens.core.debug.store import VALUES_BUDGET
from onnxlens.core.document.handles import Node
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.edit.nodes import draws_numbers
from onnxlens.core.engines.running import run
from onnxlens.core.errors import Error, RunError
from onnxlens.core.files.arrays.writing import write_test_data
from onnxlens.core.files.atomic import write_atomically
from onnxlens.core.graph.constants import is_constant
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.inputs.request import leaving_values
from onnxlens.core.investigate.shrink import METADATA_KEY
from onnxlens.core.operators.values import Value
from onnxlens.core.progress import Progress
from onnxlens.core.scene.scene import value_ref
from onnxlens.core.transform.extract import extract
from onnxlens.core.wording import count, one_line, quoted
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.debugging.exports import export_from_run, guard_of_run
from onnxlens.core.workbench.features.running.description import RunDescription
from onnxlens.core.workbench.features.running.inputs import boundary
from onnxlens.core.workbench.features.running.runner import Runner


def export_reproducer(bench: Workbench) -> None:
    """Of the nodes that are selected on the picture, or else of those that are being run."""
    runner, model = Runner.of(bench), bench.model
    nodes = [node for node in bench.selection.nodes_with_tucked or runner.nodes or () if node.alive]
    places = runner.state.places if runner.state else ()
    depth = next((k for k, place in reversed(list(enumerate(places, 1))) if _holds(place.frame, nodes)), 0)
    stepper = runner.debugger._stepper if runner.debugger and depth else None
    shown = runner.description if stepper else runner.of_selection(nodes)
    iterations = tuple(place.iteration for place in places[:depth] if place.iteration is not None)
    about = replace(shown, nodes=tuple(nodes), iterations=iterations)
    what = f"{nodes[0].describe() if len(nodes) == 1 else count(len(nodes), 'node')} {about.basis}"
    what += ", at the model's first visit" * (not stepper and nodes[0].scope is not bench.document.index.main)
    _refuse_inner_overrides(about)
    require_same_run = guard_of_run(bench)

    def write(path: Path, progress: Progress) -> str:
        source = stepper or _fresh_stepper(model, about, progress)
        part, feeds = _part(model, about, source, max(depth - 1, 0), progress)
        require_same_run()
        record = f"{what}. From {about.model}; its values are by {about.engine_title}."
        part.metadata[METADATA_KEY] = f"{record} {part.metadata.get(METADATA_KEY, '')}".strip()  # why it was shrunk
        return _write(path, part, feeds, what, progress)

    export_from_run(bench, f"Export a reproducer of {what}", "_reproducer.zip", write)


def _holds(frame: Frame, nodes: list[GraphNode]) -> bool:
    return all(node in frame.steps.places or is_constant(node) for node in nodes)


def _refuse_inner_overrides(about: RunDescription) -> None:
    bodies = {body: node for node in about.nodes or () for each in node.subgraphs for body in each.walk()}
    bodies |= {body: node for node in about.nodes or () if node.function for body in node.function.walk()}
    for scope, name in about.overrides:
        if scope in bodies:
            raise Error(
                f"{quoted(name)} is overridden inside {bodies[scope].describe()}, where a reproducer has no input. "
                "Select nodes in that body, or remove the override."
            )


def _fresh_stepper(model: Model, about: RunDescription, progress: Progress) -> Stepper:
    nodes = list(about.nodes or ())
    stepper = Stepper(
        document_of(model),
        about.inputs.for_nodes(model, nodes, about.overrides, progress),
        nodes,
        0,
        None,
        VALUES_BUDGET,
    )
    stepper.overrides = about.overrides
    return stepper


def _part(
    model: Model, about: RunDescription, stepper: Stepper, depth: int, progress: Progress
) -> tuple[Model, dict[str, Value]]:
    """The nodes as a model, and its inputs. An overridden value that they read or make becomes one of those."""
    document, nodes = document_of(model), list(about.nodes or ())
    with document.index.lock:
        entering, leaving = [value.name for value in boundary(nodes)], leaving_values(nodes)
        touched = (value_ref(node.scope, name) for node in nodes for name in (*node.reads, *node.outputs) if name)
        examples = {value.name: about.overrides[value].value for value in touched if value in about.overrides}
    overridden = list(examples)
    with stepper.reading(progress) as cursor:
        if depth >= len(cursor.frames):
            raise Error("The run has moved on since the reproducer was asked for.")
        frame = cursor.frames[depth]
        for name in (name for name in [*entering, *leaving] if name in frame.trace.given or name in frame.trace.makers):
            try:
                examples[name] = cursor.values(frame, [name], stepper.context(progress))[0]
            except RunError:
                if name in entering:
                    raise
    part = extract(model, overridden, nodes=[Node(document, node) for node in nodes], examples=examples)
    if missing := [value.name for value in part.inputs if value.name not in examples]:
        raise Error(f"The run has no value for {one_line(missing[0], 80)}, which the selection reads.")
    return part, {value.name: examples[value.name] for value in part.inputs}


def _write(path: Path, part: Model, feeds: dict[str, Value], what: str, progress: Progress) -> str:
    """A zip of one folder in onnx's test-data layout. Nodes that fail are worth it too, and get no outputs."""
    try:
        outputs, what = run(part, feeds, progress=progress), f"{what}. It has inputs and outputs."
    except RunError as error:
        outputs, what = {}, f"{what}. It has inputs only, since {error}"
    drawing = filter(draws_numbers, document_of(part).index.nodes.values())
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
