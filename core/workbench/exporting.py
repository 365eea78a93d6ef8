"""Asking where to write a file, and writing it in the background."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.files.atomic import destination, saving, write_atomically
from onnxlens.core.progress import Progress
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


def export_with_note(
    bench: Workbench, title: str, ending: str, write: Callable[[Path], object], stem: str, note: str, is_needed: bool
) -> None:
    """For a format with no place for a comment: the note goes into a text file beside it.

    A note that is not needed is written only over one that is there, which would describe the wrong file.
    """

    def note_path(path: Path) -> Path | None:
        beside = path.with_name(f"{path.name}.txt")
        return beside if is_needed or os.path.lexists(beside) else None

    def chosen(path: Path) -> None:
        beside = note_path(path)

        def work(_: Progress) -> None:
            if beside:
                with saving(beside):
                    destination(beside)  # a refusal should come before either file is replaced
            write(path)
            if beside:
                write_atomically(beside, note.encode(errors="replace"))

        also = f", and what it comes from as {one_line(beside.name)}" if beside else ""
        done = Notice(f"Exported {one_line(path.name)}{also}.")
        bench.jobs.start(SAVING, "Exporting", work, lambda _: bench.request(done), queue=True)

    bench.request(ChoosePath(title, suggested_path(bench, ending, stem), (ending,), chosen, companion=note_path))


def export_text(bench: Workbench, title: str, ending: str, text: Callable[[], str]) -> None:
    """With a byte order mark, without which Excel does not take a CSV file for UTF-8."""
    export_file(bench, title, ending, lambda path: write_atomically(path, text().encode("utf-8-sig")))


def _file_name(title: str) -> str:
    return re.sub(r"[^\w.-]+", "_", title.replace(".onnx", "")).strip("._").replace("Untitled", "model") + ".onnx"
