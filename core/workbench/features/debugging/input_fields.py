"""The run panel's rows for where each input comes from, and for the sizes of samples."""

from collections.abc import Sequence
from functools import partial

from onnxlens.core.errors import EditError
from onnxlens.core.scene.scene import ValueRef
from onnxlens.core.wording import one_line, quoted
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.debugging.value_dialogs import ask_for_file, ask_for_numbers
from onnxlens.core.workbench.features.debugging.values import describe
from onnxlens.core.workbench.features.running.inputs import Choice
from onnxlens.core.workbench.features.running.runner import Runner
from onnxlens.core.workbench.features.tensors.open_tensor import OpenTensor
from onnxlens.core.workbench.forms import Action, Field, Section
from onnxlens.core.workbench.truncation import listed

_UPSTREAM, _SAMPLE, _FILE, _TYPED = "computed upstream", "sampled", "from a file or an image…", "typed…"
_FIRST_ROWS = 8


def input_sections(bench: Workbench) -> list[Section]:
    runner = Runner.of(bench)
    sections = [Section("Inputs", _rows(bench, "source", runner.entering))]
    if runner.nodes is not None:
        others = [value for value in runner.model_inputs if value not in runner.entering]
        sections.append(Section("The model's inputs, for what is computed upstream", _rows(bench, "fed", others), True))
    return [Section("Sizes of the samples", _dimensions(bench)), *sections]


def _rows(bench: Workbench, key: str, values: Sequence[ValueRef]) -> list[Field]:
    return listed(bench, key, values, lambda position, value: _row(bench, f"{key}:{position}", value), _FIRST_ROWS)


def _row(bench: Workbench, field_id: str, value: ValueRef) -> Field:
    runner, choice = Runner.of(bench), Runner.of(bench).inputs.choices.get(value)
    is_fed = value.scope is bench.document.index.main and value.name in value.scope.inputs
    usual = _SAMPLE if is_fed else _UPSTREAM
    shown = (
        usual
        if choice is None
        else {"sample": _SAMPLE, "typed": "as typed"}.get(choice.kind, f"from {one_line(choice.file, 60)}")
    )

    def choose(chosen: Choice | None) -> None:
        runner.set_inputs(runner.inputs.choosing(value, chosen))

    def submit(text: str) -> None:
        if text == _FILE:
            ask_for_file(bench, value, lambda found, name: choose(Choice("file", found, name)))
        elif text == _TYPED:
            ask_for_numbers(
                bench, value, f"Type {quoted(value.name)}", "Use", lambda found: choose(Choice("typed", found))
            )
        elif text != shown and text in (_UPSTREAM, _SAMPLE):
            choose(None if text == usual else Choice("sample"))

    choices = list(dict.fromkeys([usual, _SAMPLE, _FILE, _TYPED]))
    kind = "  ·  ".join(filter(None, describe(bench, value)))
    field = Field(field_id, one_line(value.name, 200), shown, "choice", kind, choices=choices, submit=submit)
    if runner.has(value):
        field.actions = [
            Action(f"{field_id}:elements", "Show its elements", partial(OpenTensor.of(bench).show, value), "table")
        ]
    return field


def _dimensions(bench: Workbench) -> list[Field]:
    runner = Runner.of(bench)

    def set_size(name: str, text: str) -> None:
        if text.strip() and not (text.strip().isdecimal() and len(text) < 12):
            raise EditError(f"{quoted(text)} is not a size: type a whole number, or nothing to have one chosen.")
        runner.set_inputs(runner.inputs.sizing(name, int(text) if text.strip() else None))

    def row(_: int, name: str) -> Field:
        value, axis = runner.dimensions[name]
        shape = kind.shape if (kind := runner.type_of(*value)) else None
        usual = f"{shape[axis]} (automatic)" if shape and axis < len(shape) else "automatic"
        text = str(runner.inputs.dims.get(name, ""))
        return Field(
            f"dim:{name}", one_line(name, 200), text, "edit", placeholder=usual, submit=partial(set_size, name)
        )

    return listed(bench, "dim", list(runner.dimensions), row)
