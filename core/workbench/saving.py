"""Saving and exporting from a face."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.document.saving import save_document
from onnxlens.core.document.script import export_script
from onnxlens.core.errors import InvalidModelError, SaveError
from onnxlens.core.files.atomic import write_atomically
from onnxlens.core.files.model_file import SaveReport
from onnxlens.core.files.text_forms import TEXT_SUFFIXES
from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.progress import Progress
from onnxlens.core.scene.export import picture_text
from onnxlens.core.scene.labels import TypeSource
from onnxlens.core.scene.scene import Scene
from onnxlens.core.wording import count, one_line
from onnxlens.core.workbench.forms import Action, Field, Form, Section
from onnxlens.core.workbench.jobs import SAVING
from onnxlens.core.workbench.requests import ChoosePath, Notice, Show

if TYPE_CHECKING:
    from onnxlens.core.workbench.workbench import Workbench

_REASONS_SHOWN = 6


def _is_the_example(path: Path | None) -> bool:
    """It belongs to the installation, so edits of it are saved elsewhere."""
    return path is not None and path.resolve() == EXAMPLE_MODEL.resolve()


def suggested_path(bench: "Workbench", suffix: str, stem: str = "") -> Path:
    path = bench.document.file.path or Path("model").absolute()
    path = Path(path.name).absolute() if _is_the_example(path) else path
    return path.with_name((stem or path.stem) + suffix)


def save(
    bench: "Workbench", ask: bool = False, then: Callable[[], None] | None = None, external: bool | None = None
) -> None:
    """`then` is called only if the model does get saved."""
    path = bench.document.file.path
    if ask or path is None or _is_the_example(path) or path.suffix.lower() in TEXT_SUFFIXES:
        bench.request(
            ChoosePath(
                "Save the model",
                suggested_path(bench, ".onnx"),
                (".onnx",),
                lambda chosen: _save_to(bench, chosen, False, then, external),
                moves_the_model=True,
            )
        )
    elif path.exists() and bench.document.file.changed_on_disk():
        overwrite = Action("overwrite", "Overwrite it", partial(_save_to, bench, path, False, then, external))
        elsewhere = Action("elsewhere", "Save as…", partial(save, bench, True, then, external), primary=True)
        title, subtitle = f"{one_line(path.name, 60)} has changed on disk", "Saving over it loses those changes."
        bench.open_dialog(lambda: Form("overwrite", title, [], subtitle, "warning", [overwrite, elsewhere]))
    else:
        _save_to(bench, path, False, then, external)


def _save_to(
    bench: "Workbench", path: Path, force: bool, then: Callable[[], None] | None, external: bool | None
) -> None:
    def saved(report: SaveReport) -> None:
        bench.settings.remember(report.path)
        bench.request(Notice(" ".join([f"Saved {one_line(report.path.name)}.", *report.notes])))
        bench.inspector.refresh()
        bench.sheet.refresh()
        bench.changed.emit("commands")
        if then and not bench.document.history.modified:
            then()

    def failed(error: Exception) -> None:
        if isinstance(error, InvalidModelError):
            bench.open_dialog(lambda: refusal_form(bench, error, lambda: _save_to(bench, path, True, then, external)))
        else:
            bench.report(error)

    def work(progress: Progress) -> SaveReport:
        return save_document(
            bench.document, path, external_data=external, force=force, progress=progress, log_notes=False
        )

    bench.jobs.start(SAVING, "Saving", work, saved, failed, queue=True)


def refusal_form(bench: "Workbench", error: InvalidModelError, force: Callable[[], None]) -> Form:
    reasons = [
        Field(f"reason:{k}", "", each.message, "error") for k, each in enumerate(error.problems[:_REASONS_SHOWN])
    ]
    if len(error.problems) > _REASONS_SHOWN:
        reasons.append(Field("more", "", f"And {len(error.problems) - _REASONS_SHOWN:,} more.", "note"))
    actions = [
        Action("force", "Save anyway", force),
        Action("problems", "Show problems", lambda: bench.request(Show("problems")), primary=True),
    ]
    subtitle = "Other tools may refuse to load it. Nothing has been written."
    return Form(
        "refusal",
        f"The model has {count(len(error.problems), 'error')}",
        [Section("", reasons)],
        subtitle,
        "error",
        actions,
    )


def export_picture(bench: "Workbench", suffix: str, paint: Callable[[Scene, TypeSource], bytes] | None = None) -> None:
    """A face gives `paint` for a format that needs its toolkit."""

    def chosen(path: Path) -> None:
        scene = bench.drawing.scene

        def work(_: Progress) -> None:
            assert scene is not None
            type_of = bench.type_of if bench.lens else bench.document.checker.type_of
            write_atomically(
                not_the_model(bench, path),
                paint(scene, type_of) if paint else picture_text(scene, type_of, suffix).encode(),
            )

        bench.jobs.start(SAVING, "Exporting", work, lambda _: _exported(bench, path), queue=True)

    bench.request(ChoosePath("Export the picture", suggested_path(bench, suffix), (suffix,), chosen))


def export_tensor(bench: "Workbench", suffix: str) -> None:
    if bench.tensor is None:
        return
    data, name = bench.tensor.data, bench.tensor.name

    def write(path: Path) -> None:
        from onnxlens.core.files.arrays import write_array

        write_array(not_the_model(bench, path), data.array() if isinstance(data, Tensor) else np.asarray(data))

    def chosen(path: Path) -> None:
        bench.jobs.start(SAVING, "Exporting", lambda _: write(path), lambda _: _exported(bench, path), queue=True)

    stem = (
        "".join(letter if letter.isalnum() or letter in "-." else "_" for letter in name[-100:]).strip("._") or "tensor"
    )
    bench.request(ChoosePath("Export the tensor", suggested_path(bench, suffix, stem), (suffix,), chosen))


def export_file(bench: "Workbench", title: str, ending: str, write: Callable[[Path], object]) -> None:
    """Ask for a path, which by default is the model's with this `ending`, and write there in the background."""

    def chosen(path: Path) -> None:
        def work(_: Progress) -> None:
            write(not_the_model(bench, path))

        bench.jobs.start(SAVING, "Exporting", work, lambda _: _exported(bench, path), queue=True)

    bench.request(ChoosePath(title, suggested_path(bench, ending), (Path(ending).suffix,), chosen))


def export_text(bench: "Workbench", title: str, ending: str, text: Callable[[], str]) -> None:
    """With a byte order mark, without which Excel does not take a CSV file for UTF-8."""
    export_file(bench, title, ending, lambda path: write_atomically(path, text().encode("utf-8-sig")))


def export_edits(bench: "Workbench") -> None:
    export_file(bench, "Export the edits", "_edits.py", partial(export_script, bench.document.history))


def not_the_model(bench: "Workbench", path: Path) -> Path:
    own = bench.document.file.path
    if own and own.exists() and path.exists() and path.samefile(own):
        raise SaveError("That is the model itself. Choose another name.")
    return path


def _exported(bench: "Workbench", path: Path) -> None:
    bench.request(Notice(f"Exported {one_line(path.name)}."))
