"""Asking where to write a file, and writing it in the background."""

import re
from collections.abc import Callable
from pathlib import Path

from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.files.atomic import write_atomically
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.jobs import SAVING
from onnxlens.core.workbench.requests import ChoosePath, Notice


def is_the_example(path: Path | None) -> bool:
    """It belongs to the installation, so edits of it are saved elsewhere."""
    return path is not None and path.resolve() == EXAMPLE_MODEL.resolve()


def suggested_path(bench: Workbench, suffix: str, stem: str = "") -> Path:
    path = bench.document.file.path or Path(_file_name(bench.document.name)).absolute()
    path = Path(path.name).absolute() if is_the_example(path) else path
    return path.with_name((stem or path.stem) + suffix)


def export_file(bench: Workbench, title: str, ending: str, write: Callable[[Path], object], stem: str = "") -> None:
    """Ask for a path, which by default is the model's with this `ending`, and write there in the background."""

    def chosen(path: Path) -> None:
        done = Notice(f"Exported {one_line(path.name)}.")
        bench.jobs.start(SAVING, "Exporting", lambda _: write(path), lambda _: bench.request(done), queue=True)

    bench.request(ChoosePath(title, suggested_path(bench, ending, stem), (ending[ending.rindex(".") :],), chosen))


def export_text(bench: Workbench, title: str, ending: str, text: Callable[[], str]) -> None:
    """With a byte order mark, without which Excel does not take a CSV file for UTF-8."""
    export_file(bench, title, ending, lambda path: write_atomically(path, text().encode("utf-8-sig")))


def _file_name(title: str) -> str:
    return re.sub(r"[^\w.-]+", "_", title.replace(".onnx", "")).strip("._").replace("Untitled", "model") + ".onnx"
