"""The picture as a file."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from onnxlens.core.files.atomic import write_atomically
from onnxlens.core.graph.index import Scope, TypeSource
from onnxlens.core.graph.types import ValueType
from onnxlens.core.scene.export import picture_text
from onnxlens.core.scene.labels import at_sizes
from onnxlens.core.scene.scene import Scene
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.exporting import export_file


def export_picture(bench: Workbench, suffix: str, paint: Callable[[Scene, TypeSource], bytes] | None = None) -> None:
    """A face gives `paint` for a format that needs its toolkit."""

    def write(path: Path) -> None:
        scene, sizes = bench.drawing.scene, bench.example_sizes
        inferred = bench.type_of if bench.is_read_only else bench.document.checker.type_of
        assert scene is not None

        def type_of(scope: Scope, name: str) -> ValueType:
            return at_sizes(inferred(scope, name), sizes)

        if sizes:
            said = ", ".join(f"{name} = {size}" for name, size in sizes.items())
            scene = replace(scene, caption=[*scene.caption, one_line(f"Shapes are for {said}.", 200)])
        write_atomically(path, paint(scene, type_of) if paint else picture_text(scene, type_of, suffix).encode())

    export_file(bench, "Export the picture", suffix, write)
