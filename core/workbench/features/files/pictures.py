"""The picture as a file."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from onnxlens.core.files.atomic import write_atomically
from onnxlens.core.graph.index import TypeSource
from onnxlens.core.scene.export import picture_text
from onnxlens.core.scene.scene import Scene
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.exporting import export_file


def export_picture(bench: Workbench, suffix: str, paint: Callable[[Scene, TypeSource], bytes] | None = None) -> None:
    """A face gives `paint` for a format that needs its toolkit."""

    def write(path: Path) -> None:
        scene, type_of = bench.drawing.scene, bench.example_type
        assert scene is not None
        if not bench.is_read_only:
            bench.document.checker.work()
        if said := bench.example_caption:
            scene = replace(scene, caption=[*scene.caption, one_line(f"Shapes are for {said}.", 200)])
        write_atomically(path, paint(scene, type_of) if paint else picture_text(scene, type_of, suffix).encode())

    export_file(bench, "Export the picture", suffix, write)
