"""Asking a person for a value: typed, or from a file or an image."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onnxlens.core.graph.constants import find_stored
from onnxlens.core.graph.elements import element_name
from onnxlens.core.graph.types import ValueType
from onnxlens.core.inputs.conforming import conform
from onnxlens.core.inputs.request import expected_type
from onnxlens.core.operators.text import format_shape
from onnxlens.core.operators.values import Value
from onnxlens.core.scene.scene import ValueRef
from onnxlens.core.wording import one_line, quoted
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.dialogs import ask
from onnxlens.core.workbench.features.running.runner import Runner
from onnxlens.core.workbench.forms import Action, Field
from onnxlens.core.workbench.requests import ChoosePath
from onnxlens.core.workbench.typed_tensors import ELEMENT_NAMES, LONGEST_LINE, typed_tensor, values_text

_ARRAYS = (".npy", ".npz", ".pb", ".json", ".csv", ".tsv", ".txt")
_LAYOUTS: dict[str, Any] = {"as the shape suggests": "auto", "NCHW": "nchw", "NHWC": "nhwc"}
_RANGES: dict[str, Any] = {
    "as the type suggests": "auto",
    "as stored": "none",
    "0 to 255": "byte",
    "0 to 1": "unit",
    "−1 to 1": "signed",
    "ImageNet's mean and deviation": "imagenet",
}


def _expected(bench: Workbench, value: ValueRef) -> ValueType:
    with bench.document.index.lock:
        return expected_type(bench.document, *value)


def ask_for_numbers(
    bench: Workbench,
    value: ValueRef,
    title: str,
    verb: str,
    use: Callable[[Value], None],
    actions: Sequence[Action] = (),
) -> None:
    """The fields start out with what the value is now. A list that does not fill the shape is taken as one row."""
    kind, computed, constant = (
        bench.label_type(*value),
        Runner.of(bench).value(value.name, value.scope),
        find_stored(*value),
    )
    now = computed.value if computed else constant.array() if constant and constant.size <= LONGEST_LINE else None
    text = values_text(now) if isinstance(now, np.ndarray) and 0 < now.size <= LONGEST_LINE else "0"
    sizes = None if kind.shape is None else tuple(size if isinstance(size, int) else 1 for size in kind.shape)
    shape = format_shape(sizes)
    fields = [
        Field("values", "values", text, "edit", help="A list, or one number to fill the shape with."),
        Field(
            "type", "type", element_name(kind.element) if kind.element else "float32", "choice", choices=ELEMENT_NAMES
        ),
        Field("shape", "shape", shape, "edit", placeholder="as the values are"),
    ]

    def take(typed: Mapping[str, str]) -> None:
        listed = typed_tensor({**typed, "shape": ""})
        if sizes and typed["shape"] == shape and listed.size not in (1, np.prod(sizes)) and np.prod(sizes[:-1]) == 1:
            array = listed.reshape(*sizes[:-1], -1)
        else:
            array = typed_tensor(typed)
        use(conform(value.name, array, _expected(bench, value)))

    ask(bench, title, fields, verb, take, subtitle=f"It is {one_line(str(kind), 200)} now", actions=actions)


def ask_for_file(bench: Workbench, value: ValueRef, use: Callable[[Value, str], None]) -> None:
    """`use` gets the value and the file's name."""
    from onnxlens.core.files.arrays import ImageOptions, read_value
    from onnxlens.core.files.arrays.reading import IMAGE_SUFFIXES

    def read(path: Path, expected: ValueType, image: ImageOptions | None = None) -> None:
        bench.jobs.start(
            "input",
            f"Reading {one_line(path.name, 60)}",
            lambda _: read_value(path, expected, name=value.name, image=image),
            lambda found: bench.attempt(lambda: use(found, path.name)),
            queue=True,
        )

    def chosen(path: Path) -> None:
        if path.suffix.lower() not in IMAGE_SUFFIXES:
            read(path, _expected(bench, value))
            return
        fields = [
            Field("layout", "layout", next(iter(_LAYOUTS)), "choice", choices=[*_LAYOUTS]),
            Field("range", "pixels", next(iter(_RANGES)), "choice", choices=[*_RANGES]),
            Field("bgr", "blue first", "", "check"),
        ]
        kind = bench.type_of(*value)

        def take(typed: Mapping[str, str]) -> None:
            read(path, kind, ImageOptions(_LAYOUTS[typed["layout"]], _RANGES[typed["range"]], bool(typed["bgr"])))

        ask(bench, f"Read {one_line(path.name, 60)}", fields, "Read", take, subtitle=f"as {one_line(str(kind), 200)}")

    folder = own.parent if (own := bench.document.file.path) else Path()
    bench.request(
        ChoosePath(f"A file for {quoted(value.name)}", folder, (*_ARRAYS, *IMAGE_SUFFIXES), chosen, existing=True)
    )
