"""How a picture is prepared for the model, with a preview of what that gets."""

from dataclasses import replace
from typing import Any

from onnxlens.core.errors import Error
from onnxlens.core.files.arrays.framing import FITS
from onnxlens.core.files.arrays.preprocessor_config import FILE_NAME
from onnxlens.core.inputs.pictures import PictureChoices
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.dialogs import Answers, numbers_text, open_form, typed_numbers, typed_sides
from onnxlens.core.workbench.features.running.feeding import Feeding
from onnxlens.core.workbench.features.running.loading import Loaded, load
from onnxlens.core.workbench.features.tensors.pictures import png_text
from onnxlens.core.workbench.forms import Field, Section

_PRESET = "as preset"
_ORDERS = {_PRESET: None, "red first": False, "blue first": True}
_LAYOUTS = {"as the shape suggests": "auto", "channels first": "nchw", "channels last": "nhwc"}
_THUMBNAIL, _PREVIEW = 64, 160  # pixels high


def picture_row(field_id: str, loaded: Loaded, height: int = _THUMBNAIL) -> Field:
    options, preview = loaded.options, loaded.preview
    field = Field(field_id, "picture", one_line(loaded.feed.image.name if loaded.feed.image else "", 80), "picture")
    if options and preview is not None:
        fit = "crop" if options.framing.kept != (1, 1) else options.framing.fit
        steps = [f"{preview.shape[0]} × {preview.shape[1]}, {fit}", "blue first" * options.bgr]
        steps += [f"mean {numbers_text(options.mean)}; deviation {numbers_text(options.std)}"] if options.mean else []
        field.value += "\n" + "  ·  ".join(filter(None, steps))
        field.image, field.limit, field.help = png_text(preview, 2 * height), height, "What the model gets"
    return field


def _choices(answers: Answers) -> PictureChoices:
    def numbers(key: str, word: str) -> Any:
        return typed_numbers(answers[key], word, 0) if answers[key].strip() else None

    fields: dict[str, Any] = {"fit": None if answers["fit"] == _PRESET else answers["fit"]}
    fields |= {"bgr": _ORDERS[answers["order"]], "layout": _LAYOUTS[answers["layout"]]}
    fields |= {"mean": numbers("mean", "mean"), "std": numbers("std", "deviation")}
    return PictureChoices(typed_sides(answers["size"]) or None, **fields)


def open_picture_dialog(bench: Workbench) -> None:
    feeding = Feeding.of(bench)
    now, shown = feeding.chosen.feed.picture, feeding.loaded
    preset: Loaded | None = None
    tried: object = None

    def preview(choices: PictureChoices) -> Loaded:
        assert feeding.meanings is not None
        chosen = replace(
            feeding.chosen, feed=replace(feeding.loaded.feed, text=None, picture=choices), samples=None, sources={}
        )
        return load(bench.model, feeding.meanings.roles, chosen)

    def follow(answers: Answers) -> None:
        nonlocal tried, shown
        if tried == dict(answers):
            return
        tried = dict(answers)
        try:
            choices = _choices(answers)
        except Error as error:
            shown = replace(shown, fault=str(error))
            return

        def done(found: tuple[Loaded, Loaded]) -> None:
            nonlocal preset, shown
            preset, shown = found
            bench.dialog.refresh()

        bench.jobs.start("preview", "", lambda _: (preset or preview(PictureChoices()), preview(choices)), done)

    def listed(given: Any) -> list[float]:
        return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]

    first = {
        "size": " × ".join(map(str, listed(now.size))),
        "fit": now.fit or _PRESET,
        "mean": numbers_text(listed(now.mean)),
        "std": numbers_text(listed(now.std)),
        "order": next(title for title, bgr in _ORDERS.items() if bgr is (None if now.bgr is None else bool(now.bgr))),
        "layout": next(title for title, layout in _LAYOUTS.items() if layout == now.layout),
    }

    def sections(answers: Answers) -> list[Section]:
        follow({**first, **answers})
        usual = preset.options if preset else None
        sides = " × ".join(map(str, preset.preview.shape[:2])) if preset and preset.preview is not None else ""
        fields = [
            Field("size", "Size", first["size"], "edit", placeholder=sides or "height × width"),
            Field("fit", "Fit", first["fit"], "choice", choices=[_PRESET, *FITS]),
            Field("mean", "Mean", first["mean"], "edit", placeholder=numbers_text(usual.mean if usual else ()) or "0"),
            Field(
                "std", "Deviation", first["std"], "edit", placeholder=numbers_text(usual.std if usual else ()) or "1"
            ),
            Field("order", "Channels", first["order"], "choice", choices=[*_ORDERS]),
            Field("layout", "Layout", first["layout"], "choice", choices=[*_LAYOUTS]),
        ]
        fields[3].detail = "Both are of pixels from 0 to 1"
        picture = replace(picture_row("preview", shown, _PREVIEW), label="Preview")
        picture.value = ""
        return [Section("", [*fields, Field("unfit", "", shown.fault, "warning") if shown.fault else picture])]

    def use(answers: Answers) -> None:
        feeding.choose_feed(picture=_choices(answers))

    subtitle = f"What is left empty follows the input's type, and a {FILE_NAME} beside the model"
    open_form(bench, "Prepare the picture", subtitle, sections, {"Use": use})
