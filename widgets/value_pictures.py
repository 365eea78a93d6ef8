"""A tensor as a small picture in HTML, chosen as the tensor view would choose it."""

import math
from contextlib import suppress
from html import escape
from typing import Any

import numpy as np

from onnxlens.core.analysis.elements import Data
from onnxlens.core.document.document import Document
from onnxlens.core.document.model import Model
from onnxlens.core.errors import Error
from onnxlens.core.graph.elements import Array
from onnxlens.core.inputs.labels import labels_for
from onnxlens.core.inputs.roles import roles_of
from onnxlens.core.inputs.state import last_positions
from onnxlens.core.inputs.tokenizing import tokenizer_for
from onnxlens.core.scene.theme import colours
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.features.tensors.pictures import Line, Scale, Tiles, png_text
from onnxlens.core.workbench.features.tensors.plates import Meaning, Plate
from onnxlens.core.workbench.features.tensors.view import TensorView
from onnxlens.core.workbench.jobs import Jobs

_HEIGHT, _WIDTH = 128, 512  # pixels
_MOST_TILES, _MOST_WORDS = 16, 32
_QUIET = "font-size:11px;opacity:.65"


class _NoJobs(Jobs):
    """A picture needs no statistics, which would read the whole of a large weight."""

    def start(self, *arguments: Any, **options: Any) -> Any:
        return None


def meaning_of(document: Document | None, inputs: dict[str, Any]) -> tuple[Meaning, str]:
    """Also why there are no labels, if a file is at fault."""
    if document is None:
        return Meaning(), ""
    roles, labels, fault, words, last = roles_of(Model(document)), None, "", [], None
    try:
        labels = labels_for(roles)
    except Error as error:
        fault = str(error)
    if np.size(tokens := inputs.get(roles.tokens or "", ())):
        words = [str(each) for each in np.atleast_2d(tokens)[0]]
        with suppress(Error):
            words = [one_line(tokenizer_for(roles).word(int(each)), 24) for each in words]
        last = int(last_positions(roles, inputs)[0]) if roles.scores else None
    return Meaning(labels, words, len(words), last), fault


def view_of(name: str, data: Data, maker: str, meaning: Meaning, is_kernel: bool = False) -> TensorView:
    view = TensorView(name, data, _NoJobs(None, print), None, maker, is_kernel, lambda: meaning)
    if view.picture == "table" and data.size > 8:
        view.set_picture(next((each for each in ("maps" * is_kernel, "map", "line") if each in view.pictures), ""))
    return view


def picture_html(view: TensorView) -> str:
    """Empty for a table or a ranking."""
    if view.picture == "maps" and (tiles := view.tiles(False)):
        return _tiles(tiles)
    if view.picture == "line" and (line := view.line()):
        return _line(line)
    return _plate(plate, view.data.size > view.rows * view.columns) if (plate := view.plate(False)) else ""


def _image(pixels: Array, height: float, width: float, is_photo: bool = False) -> str:
    style = f"display:inline-block;margin:0;height:{height:.0f}px;width:{width:.0f}px;vertical-align:top"
    style += ";image-rendering:pixelated" * (not is_photo)
    return (
        f'<img alt="Picture of the tensor" style="{style}" src="data:image/png;base64,{png_text(pixels, 2 * _HEIGHT)}">'
    )


def _caption(scale: Scale | None, note: str) -> str:
    if scale is None:
        return f'<div style="{_QUIET}">{escape(note)}</div>'
    ramp = f"display:inline-block;width:80px;height:8px;background:linear-gradient(90deg,{','.join(scale.colours)})"
    return f'<div style="{_QUIET}">{scale.ends[0]} <i style="{ramp}"></i> {scale.ends[1]} &ensp; {escape(note)}</div>'


def _tiles(tiles: Tiles) -> str:
    rows, columns = tiles.pixels.shape[1:3]
    shown = [_image(each, 56, 56 * min(max(columns / rows, 0.25), 4)) for each in tiles.pixels[:_MOST_TILES]]
    return f"<div>{' '.join(shown)}</div>" + _caption(
        tiles.scale, f"{tiles.noun}s 0 to {len(shown) - 1} of {tiles.total:,}"
    )


def _plate(plate: Plate, is_slice: bool) -> str:
    rows, columns = plate.pixels.shape[:2]
    note = plate.note or "The first slice" * (is_slice and not plate.keeps_shape)
    if not plate.column_words or max(rows, columns) > _MOST_WORDS:
        height = _HEIGHT if plate.keeps_shape else min(_HEIGHT, 16 * rows)
        width = min(_WIDTH, max(16, height * columns / rows))
        height = width * rows / columns if plate.keeps_shape else height
        return f"<div>{_image(plate.pixels, height, width, plate.keeps_shape)}</div>{_caption(plate.scale, note)}"
    beside = "".join(f"<div>{escape(word)}</div>" for word in plate.row_words)
    under = "".join(f"<div>{escape(word)}</div>" for word in reversed(plate.column_words))
    words = f"{_QUIET};line-height:16px;white-space:pre;text-align:right"
    return (
        '<div style="display:inline-grid;grid-template-columns:auto auto;gap:4px">'
        f'<div style="{words}">{beside}</div>{_image(plate.pixels, 16 * rows, 16 * columns)}<div></div>'
        f'<div style="{words};writing-mode:vertical-lr;rotate:180deg">{under}</div></div>{_caption(plate.scale, note)}'
    )


def _line(line: Line) -> str:
    span = line.high / 2 - line.low / 2 or 1
    points = " ".join(
        f"{place},{1 - (value / 2 - line.low / 2) / span:.3f}"
        for place, ends in enumerate(zip(line.lows, line.highs, strict=True))
        for value in dict.fromkeys(ends)
        if not math.isnan(value)
    )
    stroke = f'fill="none" stroke="{colours(False)["accent"]}" vector-effect="non-scaling-stroke"'
    box = f'viewBox="0 0 {max(1, len(line.lows) - 1)} 1" preserveAspectRatio="none"'
    return f'<div><svg width="{_WIDTH}" height="64" {box}><polyline {stroke} points="{points}"/></svg></div>'
