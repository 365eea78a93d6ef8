"""A tensor as a table, a heatmap and statistics. Only what is on show is read."""

import math
from collections.abc import Callable

import numpy as np
from psygnal import Signal

from onnxlens.core.analysis.elements import Data, as_real, take
from onnxlens.core.analysis.statistics import Statistics, measure
from onnxlens.core.errors import CancelledError, EditError, Error, LoadError
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.scene.notation import shape_text, short_number
from onnxlens.core.scene.theme import THEME, colours
from onnxlens.core.wording import quoted
from onnxlens.core.workbench.element_text import element_text, exact_text, parse_elements
from onnxlens.core.workbench.jobs import Jobs

_BINS = 48
_HEATMAP = 256  # pixels a side; a larger slice is sampled


class TensorView:
    """Shows two axes of a tensor, with each of the others held at an index."""

    changed = Signal()

    def __init__(self, name: str, data: Data, jobs: Jobs, write: Callable[[Array, Array], None] | None = None) -> None:
        """`write` takes row-major positions and their new values."""
        self.name, self.write, self._jobs = name, write, jobs
        self.shape: tuple[int, ...] | None = None
        self.show(data)

    def show(self, data: Data) -> None:
        """Take new data, and keep the slice if the shape is the same."""
        self.data = data
        if data.shape != self.shape:
            self.shape, rank = data.shape, len(data.shape)
            long = [axis for axis, size in enumerate(data.shape) if size != 1]
            axes: list[int | None] = list(long[-2:] or range(rank)[-2:])
            self.row_axis, self.column_axis = [*axes, None, None][:2]
            self.index = [0] * rank
        self.statistics: Statistics | None = None
        self.fault = (fault[1] if (fault := data.fault()) else "") if isinstance(data, Tensor) else ""
        self.changed.emit()
        if not self.fault:
            title = "Measuring" if data.size > 1 << 24 else ""
            self._jobs.start(
                "statistics", title, lambda progress: measure(data, _BINS, progress), self._measured, self._failed
            )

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
        self.changed.emit()

    def go_to(self, position: int) -> tuple[int, int]:
        """Turn to the slice that holds a row-major position, and give its row and column."""
        self.index = [int(each) for each in np.unravel_index(position, self.data.shape)]
        self.changed.emit()
        row, column = (0 if axis is None else self.index[axis] for axis in (self.row_axis, self.column_axis))
        return row, column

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
        if self.write is None or not isinstance(self.data, Tensor):
            raise EditError(f"{quoted(self.name)} is not an initializer or a Constant, and cannot be edited here.")
        values = parse_elements(texts, self.data.element)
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

    def heatmap(self, dark: bool) -> Array | None:
        """The slice as RGBA pixels: blue to red about zero if it has both signs, else dark to bright."""
        if not self.rows:
            return None
        picked = [np.linspace(0, size - 1, min(size, _HEATMAP)).round() for size in (self.rows, self.columns)]
        try:
            values = as_real(take(self.data, self.positions(*picked)))
        except Error:
            return None
        return None if values is None else colourise(values, dark)

    @property
    def heatmap_is_sampled(self) -> bool:
        return max(self.rows, self.columns) > _HEATMAP


def colourise(values: Array, dark: bool) -> Array:
    finite = np.isfinite(values)
    low, high = (float(values[finite].min()), float(values[finite].max())) if finite.any() else (0.0, 0.0)
    signed = low < 0 < high
    if signed:  # a few outliers must not wash out all the rest
        high = float(np.percentile(np.abs(values[finite]), 99.5)) or max(high, -low)
        low = -high
    ramp = np.array([_rgb(colour) for colour in THEME["ramps"]["diverging" if signed else "sequential"]])
    shares = (np.where(finite, values, low) / 2 - low / 2) / (high / 2 - low / 2 or 1)
    pixels = np.full((*values.shape, 4), 255, np.uint8)
    for channel in range(3):
        pixels[..., channel] = np.interp(shares, np.linspace(0, 1, len(ramp)), ramp[:, channel])
    pixels[~finite, :3] = _rgb(colours(dark)["nonfinite"])
    return pixels


def _rgb(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))
