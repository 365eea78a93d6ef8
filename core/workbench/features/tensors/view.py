"""A tensor as a table, a heatmap and statistics. Only what is on show is read."""

import math
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from psygnal import Signal

from onnxlens.core.analysis.elements import Data, as_real, take
from onnxlens.core.analysis.statistics import Statistics, measure
from onnxlens.core.errors import CancelledError, EditError, Error, LoadError
from onnxlens.core.graph.elements import Array, find_element
from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.operators.notation import shape_text, short_number
from onnxlens.core.operators.record import Trait, operator_named
from onnxlens.core.wording import count, quoted
from onnxlens.core.workbench.element_text import element_text, exact_text, parse_elements
from onnxlens.core.workbench.features.tensors.pictures import (
    MOST_TILES,
    PLATES,
    TILE_SIDE,
    Line,
    Picture,
    Tiles,
    colourise,
    line_of,
    scale_of,
    suggested,
)
from onnxlens.core.workbench.features.tensors.plates import (
    PLATE_SIDE,
    Meaning,
    Plate,
    class_colours,
    colour_axes,
    in_colour,
    laid_over,
    lies_over,
)
from onnxlens.core.workbench.jobs import Jobs

if TYPE_CHECKING:
    from onnxlens.core.inputs.ranking import Ranking

_BINS = 48
_SHORTEST_SOUND = 256  # samples
_CLASS_TYPES = ("bool", "int32", "int64")
_LONGEST_LINE = 1 << 22  # elements that are read at once for a line or a ranking
_HEATMAP = 256  # pixels a side; a larger slice is sampled


class TensorView:
    """Shows two axes of a tensor, with each of the others held at an index."""

    changed = Signal()

    def __init__(
        self,
        name: str,
        data: Data | None,
        jobs: Jobs,
        write: Callable[[Array, Array], None] | None = None,
        maker: str = "",
        is_kernel: bool = False,
        meaning: Callable[[], Meaning] = Meaning,
    ) -> None:
        """`write` takes row-major positions and their new values. `maker` is the operator of a computed value.

        `is_kernel` is for the weight of a convolution, whose first axis counts its filters.
        """
        self.name, self.write, self._jobs, self._maker, self._is_kernel = name, write, jobs, maker, is_kernel
        self.shape: tuple[int, ...] | None = None
        self._meaning = meaning
        self.picture: Picture = "table"
        self.show(np.empty(0, np.float32) if data is None else data)

    def show(self, data: Data) -> None:
        """Take new data, and keep the slice and the picture if the shape is the same."""
        self.data = data
        if data.shape != self.shape:
            self.shape, rank = data.shape, len(data.shape)
            long = [axis for axis, size in enumerate(data.shape) if size != 1]
            axes: list[int | None] = list(long[-2:] or range(rank)[-2:])
            self.row_axis, self.column_axis = [*axes, None, None][:2]
            self.index = [0] * rank
            picture, meaning = self._suggested(), self._meaning()
            if picture == "top" and meaning.last is not None and rank == 3 and data.shape[1] == meaning.fed:
                self.index[1] = meaning.last
            self.picture = picture if self._maker and picture in self.pictures else "table"
        self.statistics: Statistics | None = None
        self.fault = (fault[1] if (fault := data.fault()) else "") if isinstance(data, Tensor) else ""
        self.changed.emit()
        if not self.fault:
            title = "Measuring" if data.size > 1 << 24 else ""
            self._jobs.start(
                "statistics", title, lambda progress: measure(data, _BINS, progress), self._measured, self._failed
            )

    def _suggested(self) -> Picture:
        shape, meaning, is_float = self.data.shape, self._meaning(), "float" in element_text(self.data)
        usual = suggested(shape, is_float, self._maker, self.name)
        if any(self._words(axis) for axis in (self.row_axis, self.column_axis)):
            return "map"
        if meaning.is_photo or (len(shape) == 4 and colour_axes(shape) and not meaning.words):
            return "colour" if colour_axes(shape) else usual
        is_scored = is_float and meaning.labels and len(shape) == 2 and shape[-1] == meaning.labels.size
        return "top" if is_scored else usual

    def withhold(self, reason: str) -> None:
        """Show a sentence in place of data that is no longer current."""
        self._jobs.drop("statistics")
        self.fault, self.statistics = reason, None
        self.changed.emit()

    def _measured(self, statistics: Statistics | None) -> None:
        self.statistics = statistics
        self.changed.emit()

    def _failed(self, error: Exception) -> None:
        if isinstance(error, LoadError):
            self.fault = str(error)
            self.changed.emit()
        elif not isinstance(error, CancelledError):
            raise error

    @property
    def description(self) -> str:
        return f"{element_text(self.data)}  {shape_text(self.data.shape)}"

    def _extent(self, axis: int | None) -> int:
        return 0 if self.fault or not self.data.size else 1 if axis is None else self.data.shape[axis]

    @property
    def rows(self) -> int:
        return self._extent(self.row_axis)

    @property
    def columns(self) -> int:
        return self._extent(self.column_axis)

    def set_axis(self, axis: int, role: str) -> None:
        """Show an axis as 'rows' or 'columns', or hold it at the index that `role` spells."""
        if role == "rows":
            self.row_axis, self.column_axis = axis, self.row_axis if self.column_axis == axis else self.column_axis
        elif role == "columns":
            self.row_axis, self.column_axis = self.column_axis if self.row_axis == axis else self.row_axis, axis
        else:
            self.index[axis] = min(max(0, int(role)), self.data.shape[axis] - 1)
        self.picture = self.picture if self.picture in self.pictures else "table"
        self.changed.emit()

    def go_to(self, position: int) -> tuple[int, int]:
        """Turn to the slice that holds a row-major position, and give its row and column."""
        self.index, self.picture = [int(each) for each in np.unravel_index(position, self.data.shape)], "table"
        self.changed.emit()
        return self.cursor

    def go_to_typed(self, text: str) -> tuple[int, int]:
        """Like `go_to`, for a row, a row and a column, or an index on every axis."""
        words, shape = re.findall(r"[^\s,;\[\]()]+", text), self.data.shape
        shown = [axis for axis in (self.row_axis, self.column_axis) if axis is not None]
        axes = list(range(len(shape))) if len(words) == len(shape) > len(shown) else shown
        if not 0 < len(words) <= len(axes) or not all(re.fullmatch(r"-?\d{1,19}", word) for word in words):
            raise EditError(f"{quoted(text)} is not a place: type a row, a row and a column, or a whole index.")
        index = list(self.index)
        for axis, at in zip(axes, map(int, words), strict=False):
            if not -shape[axis] <= at < shape[axis]:
                raise EditError(f"Axis {axis} has {count(shape[axis], 'place')}, from 0 on, and none is {at}.")
            index[axis] = at % shape[axis]
        self.index = index
        self.changed.emit()
        return self.cursor

    @property
    def cursor(self) -> tuple[int, int]:
        """The table's current row and column. A line or a ranking is of that row."""
        row, column = (0 if axis is None else self.index[axis] for axis in (self.row_axis, self.column_axis))
        return row, column

    def move_cursor(self, row: int, column: int) -> None:
        """The face has moved it already, so nothing is painted again."""
        for axis, at in ((self.row_axis, row), (self.column_axis, column)):
            if axis is not None and 0 <= at < self.data.shape[axis]:
                self.index[axis] = at

    @property
    def holds_text(self) -> bool:
        return element_text(self.data) == "string"

    def positions(self, rows: Array, columns: Array) -> Array:
        shape = self.data.shape
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        held = sum(self.index[a] * strides[a] for a in range(len(shape)) if a not in (self.row_axis, self.column_axis))
        down, along = (0 if axis is None else strides[axis] for axis in (self.row_axis, self.column_axis))
        return np.asarray(held + np.asarray(rows, np.int64)[:, None] * down + np.asarray(columns, np.int64) * along)

    def cells(self, rows: range, columns: range) -> list[list[str]]:
        """Text that reads back as exactly the same values."""
        try:
            block = take(self.data, self.positions(np.array(rows), np.array(columns)))
        except Error:
            return [["?"] * len(columns) for _ in rows]
        return [[exact_text(value) for value in row] for row in block]

    def paste(self, rows: range, columns: range, text: str) -> None:
        """Write a spreadsheet's cells from the corner of this block on, or one cell into all of it, as one edit."""
        lines = [line.split("\t") for line in text.splitlines() or [""]]
        height, width = len(lines), len(lines[0])
        if any(len(line) != width for line in lines):
            raise EditError("The pasted rows are not all of one length.")
        if rows.start + height > self.rows or columns.start + width > self.columns:
            room = f"{self.rows - rows.start}×{self.columns - columns.start}"
            raise EditError(f"{height}×{width} cells do not fit: there is room for {room} from here.")
        if height * width > 1:
            rows, columns = range(rows.start, rows.start + height), range(columns.start, columns.start + width)
        self._write(rows, columns, [cell for line in lines for cell in line])

    def fill(self, rows: range, columns: range, text: str) -> None:
        self._write(rows, columns, [text])

    def _write(self, rows: range, columns: range, texts: list[str]) -> None:
        element = find_element(self.data.element if isinstance(self.data, Tensor) else self.data.dtype)
        if self.write is None or element is None:
            raise EditError(f"{quoted(self.name)} is not an initializer or a Constant, and cannot be edited here.")
        values = parse_elements(texts, element.code)
        positions = self.positions(np.arange(rows.start, rows.stop), np.arange(columns.start, columns.stop)).reshape(-1)
        self.write(positions, np.broadcast_to(values, positions.shape))

    def summary(self) -> list[tuple[str, str]]:
        found = self.statistics
        if found is None:
            return [("elements", f"{self.data.size:,}")]
        numbers = {"min": found.minimum, "max": found.maximum, "mean": found.mean, "deviation": found.deviation}
        tallies = {"zeros": found.zeros, "NaN": found.nans, "inf": found.infinities, "elements": found.size}
        return [
            *((name, short_number(value) if found.finite else "–") for name, value in numbers.items()),
            *((name, f"{value:,}") for name, value in tallies.items()),
        ]

    @property
    def brief(self) -> str:
        """The statistics in a few words, for where they have no room."""
        found = self.statistics
        return f"{short_number(found.minimum)} to {short_number(found.maximum)}" if found and found.finite else ""

    def heatmap(self, dark: bool) -> Array | None:
        """The slice as RGBA pixels: blue to red about zero if it has both signs, else dark to bright."""
        if not self.rows:
            return None
        picked = [np.linspace(0, size - 1, min(size, _HEATMAP)).round() for size in (self.rows, self.columns)]
        values = self._numbers(self.positions(*picked))
        return None if values is None else colourise(values, dark)

    @property
    def heatmap_is_sampled(self) -> bool:
        return max(self.rows, self.columns) > _HEATMAP

    @property
    def pictures(self) -> dict[Picture, str]:
        """The ways to show this tensor, with their titles."""
        found: dict[Picture, str] = {"table": "Table"}
        if self.data.size > 1 and element_text(self.data) != "string":
            if self.tile_axis is not None and self.column_axis is not None:
                found["maps"] = "Filters" if self._has_filters else "Heads" if self._is_attention else "Maps"
            if self.column_axis is not None:
                found["map"] = "Tokens" if self._words(self.column_axis) else "Heatmap"
            if colour_axes(self.data.shape):
                found["colour"] = "Colour"
            found |= self._overlays
            if self.line_axis is not None and self.data.shape[self.line_axis] <= _LONGEST_LINE:
                found |= {"line": "Line", "top": "Top 10"}
        return found

    @property
    def _overlays(self) -> dict[Picture, str]:
        meaning, shape, down, across = self._meaning(), self.data.shape, self.row_axis, self.column_axis
        if meaning.photo is None or meaning.is_photo or self._is_attention or down is None or across is None:
            return {}
        if not lies_over(shape[down], shape[across], meaning.photo):
            return {}
        has_classes = self.tile_axis is not None and meaning.labels and 1 < shape[self.tile_axis] == meaning.labels.size
        return {"overlay": "Overlay", "classes": "Classes"} if has_classes else {"overlay": "Overlay"}

    @property
    def drawn_axes(self) -> tuple[int | None, ...]:
        """Those that the picture runs along. The others are held."""
        if self.picture == "colour":
            return colour_axes(self.data.shape) or ()
        if self.picture in ("line", "top"):
            return (self.line_axis,)
        return (self.row_axis, self.column_axis, *[self.tile_axis] * (self.picture == "classes"))

    @property
    def is_waveform(self) -> bool:
        kind, size = element_text(self.data), self.data.size
        is_row = size >= _SHORTEST_SOUND and size in self.data.shape
        return is_row and ("float" in kind or kind == "int16") and self._suggested() != "top"

    def _words(self, axis: int | None) -> Sequence[str]:
        """The tokens along an axis of an attention map. The last axis has those in the cache too."""
        shape = self.data.shape
        if axis is None or len(shape) < 3 or not (self._is_attention or "att" in self.name.lower()):
            return ()
        meaning = self._meaning()
        if not meaning.fed or shape[-2:] != (meaning.fed, len(meaning.words)) or self.index[0] * (len(shape) > 3):
            return ()
        return {len(shape) - 1: meaning.words, len(shape) - 2: meaning.words[-meaning.fed :]}.get(axis, ())

    def set_picture(self, picture: str) -> None:
        self.picture = next((each for each in self.pictures if each == picture), "table")
        self.changed.emit()

    @property
    def _is_attention(self) -> bool:
        return Trait.WEIGHS in operator_named("", self._maker).traits and len(self.data.shape) > 2

    @property
    def _has_filters(self) -> bool:
        return self._is_kernel and len(self.data.shape) == 4 and (self.row_axis, self.column_axis) == (2, 3)

    @property
    def tile_axis(self) -> int | None:
        """The axis that the maps are of: the last held one with a choice, as are channels and heads."""
        if self._has_filters:
            return 0
        held = [axis for axis in range(len(self.data.shape)) if axis not in (self.row_axis, self.column_axis)]
        return next((axis for axis in reversed(held) if self.data.shape[axis] > 1), held[-1] if held else None)

    @property
    def line_axis(self) -> int | None:
        """The axis that a line or a ranking runs along. All others are held, the rows' too."""
        return self.row_axis if self.column_axis is None else self.column_axis

    def _stride(self, axis: int) -> int:
        return math.prod(self.data.shape[axis + 1 :])

    def _numbers(self, positions: Array) -> Array | None:
        try:
            return as_real(take(self.data, positions))
        except Error:
            return None

    def tiles(self, dark: bool) -> Tiles | None:
        """The page of maps that holds the index on the tile axis."""
        if (axis := self.tile_axis) is None or not self.rows:
            return None
        first, total = self.index[axis] - self.index[axis] % MOST_TILES, self.data.shape[axis]
        picked = [np.linspace(0, size - 1, min(size, TILE_SIDE)).round() for size in (self.rows, self.columns)]
        offsets = (np.arange(first, min(first + MOST_TILES, total)) - self.index[axis]) * self._stride(axis)
        values = self._numbers(offsets[:, None, None] + self.positions(*picked))
        noun = "head" if self._is_attention else "channel" if len(self.data.shape) == 4 and axis == 1 else "map"
        noun = "filter" if self._has_filters else noun
        if values is None:
            return None
        return Tiles(colourise(values, dark, scale := scale_of(values)), first, total, noun, scale)

    def _drawn_numbers(self, most: int) -> Array | None:
        """Along the drawn axes, of which the first two are sampled down to so many."""
        axes, shape = [axis for axis in self.drawn_axes if axis is not None], self.data.shape
        picked = [
            np.linspace(0, shape[a] - 1, min(shape[a], most) if a in axes[:2] else shape[a]).round() for a in axes
        ]
        held = sum(at * self._stride(axis) for axis, at in enumerate(self.index) if axis not in axes)
        offsets = np.ix_(*(each.astype(np.int64) * self._stride(axis) for axis, each in zip(axes, picked, strict=True)))
        return self._numbers(np.asarray(sum(offsets, np.int64(held))))

    def plate(self, dark: bool) -> Plate | None:
        picture, meaning = self.picture, self._meaning()
        if picture not in PLATES or picture not in self.pictures or not self.rows:
            return None
        if picture == "colour" and meaning.is_photo and meaning.photo is not None:
            return Plate(meaning.photo, note="With the mean and deviation taken back", keeps_shape=True)
        if (values := self._drawn_numbers(_HEATMAP if picture == "classes" else PLATE_SIDE)) is None:
            return None
        if picture == "colour":
            return in_colour(values)
        is_mask = picture == "classes" or (picture == "overlay" and element_text(self.data) in _CLASS_TYPES)
        scale = None if is_mask else scale_of(values)
        pixels = (
            colourise(values, dark, scale) if scale else class_colours(values.argmax(2) if values.ndim > 2 else values)
        )
        if picture != "map" and meaning.photo is not None:
            return Plate(laid_over(pixels, meaning.photo), scale, keeps_shape=True)
        is_sampled = max(self.rows, self.columns) > PLATE_SIDE
        words = [() if is_sampled else self._words(axis) for axis in (self.row_axis, self.column_axis)]
        if words[1] and not words[0] and len(self.data.shape) == 4 and self.row_axis == 1:  # one token is fed
            words[0] = [f"head {each}" for each in range(self.data.shape[1])]
        return Plate(pixels, scale, words[0], words[1], "Sampled" * is_sampled)

    def _index_at(self, down: float, across: float, tile: int | None) -> list[int]:
        index, shape = list(self.index), self.data.shape
        for axis, share in zip(self.drawn_axes, (down, across), strict=False):
            if axis is not None:
                index[axis] = min(max(0, int(share * shape[axis])), shape[axis] - 1)
        if tile is not None and self.tile_axis is not None:
            index[self.tile_axis] = min(max(0, tile), shape[self.tile_axis] - 1)
        return index

    def position_at(self, down: float, across: float) -> int:
        """Row-major, of the element at these shares of a plate's height and width."""
        return int(np.ravel_multi_index(self._index_at(down, across, None), self.data.shape))

    def text_at(self, down: float, across: float, tile: int | None = None) -> str:
        """What is under the pointer, which is at these shares of the height and width of a plate or a tile."""
        if not self.rows or self.picture not in (*PLATES, "maps"):
            return ""
        index, (depth,) = self._index_at(down, across, tile), self.drawn_axes[2:] or (None,)
        if depth is not None:
            index[depth] = 0
        offsets = np.zeros(1, np.int64) if depth is None else np.arange(self.data.shape[depth]) * self._stride(depth)
        if (values := self._numbers(np.ravel_multi_index(index, self.data.shape) + offsets)) is None:
            return ""
        place = ", ".join(":" if axis == depth else str(at) for axis, at in enumerate(index))
        labels, text = self._meaning().labels, ", ".join(map(short_number, values[:3].tolist()))
        if self.picture == "classes" and labels:
            text = f"class {values.argmax()}, {labels.shown(int(values.argmax()))}"
        elif self.picture == "overlay" and labels and element_text(self.data) in _CLASS_TYPES:
            text = f"{text}  {labels.shown(int(values[0]))}"
        words = [f"“{each[index[axis]]}”" for axis in range(len(index))[-2:] if (each := self._words(axis))]
        return f"{' → '.join(words)}  [{place}]  {text}".strip()

    def open_tile(self, index: int) -> None:
        """Show one of the maps: large if it has tokens on its axes, and else as a table."""
        if self.tile_axis is not None:
            self.picture = "map" if self._words(self.column_axis) else "table"
            self.set_axis(self.tile_axis, str(index))

    def position_on_line(self, index: int) -> int:
        """Row-major, for `go_to`."""
        held = (index if axis == self.line_axis else at for axis, at in enumerate(self.index))
        return sum(at * self._stride(axis) for axis, at in enumerate(held))

    def _along_line(self) -> Array | None:
        if (axis := self.line_axis) is None or not self.rows:
            return None
        return self._numbers(self.position_on_line(0) + np.arange(self.data.shape[axis]) * self._stride(axis))

    def line(self) -> Line | None:
        return None if (values := self._along_line()) is None else line_of(values)

    def ranking(self) -> "Ranking | None":
        from onnxlens.core.inputs.ranking import ranking_of

        return None if (values := self._along_line()) is None else ranking_of(values, self._meaning().labels)
