"""The tensor view as JSON and pixels. The state holds no elements: the browser asks for those that it shows."""

import math
import struct

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.notation import short_number
from onnxlens.core.workbench.features.tensors.pictures import MOST_TILES, Scale, png_text
from onnxlens.core.workbench.features.tensors.view import TensorView
from onnxlens.widgets.channel import Json


def tensor_data(view: TensorView, basis: str, version: int) -> Json:
    found = view.statistics
    return {
        "version": version,
        "name": view.name,
        "description": view.description,
        "basis": basis,
        "brief": view.brief,
        "cursor": list(view.cursor),
        "text": view.holds_text,
        "fault": view.fault,
        "axes": _axes(view),
        "rows": view.rows,
        "columns": view.columns,
        "editable": view.write is not None,
        "summary": [list(pair) for pair in view.summary()],
        "histogram": [int(each) for each in found.histogram] if found else [],
        "nonfinite": found is not None and found.first_nonfinite is not None,
        "sampled": view.heatmap_is_sampled,
        "pictures": dict(view.pictures),
        "picture": view.picture,
        "sound": view.is_waveform,
    }


def _axes(view: TensorView) -> list[Json]:
    """Those that have a control. A table's can be given another role; the axis of the maps turns by pages."""
    shape, roles = view.data.shape, {view.row_axis: "rows", view.column_axis: "columns"}
    if view.picture == "table":
        shown = [axis for axis, size in enumerate(shape) if len(shape) > 2 and (size > 1 or axis in roles)]
        return [{"axis": axis, "at": view.index[axis], "step": 1, "role": roles.get(axis, "at")} for axis in shown]
    steps = [MOST_TILES if view.picture == "maps" and axis == view.tile_axis else 1 for axis in range(len(shape))]
    return [
        {"axis": axis, "at": view.index[axis], "step": step}
        for axis, step in enumerate(steps)
        if axis not in view.drawn_axes and shape[axis] > step
    ]


def _images(pixels: Array, first: int = 0, noun: str = "") -> bytes:
    """Their number, height and width and the index of the first; then RGBA pixels; then what one is called."""
    return struct.pack("<4I", *pixels.shape[:3], first) + pixels.tobytes() + noun.encode()


def heatmap_data(view: TensorView, dark: bool) -> bytes | None:
    return None if (pixels := view.heatmap(dark)) is None else _images(pixels[None])


def tiles_data(view: TensorView, dark: bool) -> bytes | None:
    return None if (tiles := view.tiles(dark)) is None else _images(tiles.pixels, tiles.first, tiles.noun)


def _scale(scale: Scale | None) -> Json | None:
    return {"ends": list(scale.ends), "colours": scale.colours} if scale else None


def scale_data(view: TensorView, dark: bool) -> Json | None:
    return _scale(tiles.scale) if (tiles := view.tiles(dark)) else None


def plate_data(view: TensorView, dark: bool) -> Json | None:
    if (plate := view.plate(dark)) is None:
        return None
    return {
        "image": png_text(plate.pixels, 1024),
        "size": list(plate.pixels.shape[:2]),
        "scale": _scale(plate.scale),
        "words": [list(plate.row_words), list(plate.column_words)],
        "note": plate.note,
        "photo": plate.keeps_shape,
    }


def line_data(view: TensorView) -> Json | None:
    """Heights are shares of the range, and None in a gap."""
    if (line := view.line()) is None:
        return None
    span = line.high / 2 - line.low / 2

    def height(value: float) -> float | None:
        return None if math.isnan(value) else round((value / 2 - line.low / 2) / span, 4) if span else 0.5

    ticks = dict.fromkeys([line.low, line.high, *([0.0] if line.low < 0 < line.high else [])])
    return {
        "lows": list(map(height, line.lows)),
        "highs": list(map(height, line.highs)),
        "ticks": [[height(value), short_number(value)] for value in ticks],
        "nonfinite": line.nonfinite,
        "stride": line.stride,
        "length": line.length,
    }


def ranking_data(view: TensorView) -> Json | None:
    if (ranking := view.ranking()) is None:
        return None
    rows = zip(ranking.indices, ranking.values, ranking.shares, strict=True)
    return {
        "heading": ranking.heading,
        "labels": ranking.labels,
        "rows": [[index, short_number(value), share if math.isfinite(share) else None] for index, value, share in rows],
    }
