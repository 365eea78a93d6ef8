"""CSV as it is really saved. What could mean two things is a ValueError that names both."""

import csv
import io
import re

import numpy as np

from onnxlens.core.files.arrays.fitting import fitting_shape
from onnxlens.core.files.arrays.numerals import is_number, parse_numbers
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.types import Shape
from onnxlens.core.wording import FORMULA, count, quoted

Row = tuple[int, list[str]]  # with its line number

_MISSING = re.compile(r"(?i)n/?a|null|none|[-?]|#(n/a|nv|[a-z0/]+[!?])")  # a gap in the data, and no title or comment
_COMMA_DECIMAL = re.compile(r"\s*[+-]?\d+(,\d+)?\s*")


def read_table(text: str, shape: Shape | None, *, strings: bool | None, whole: bool = False) -> Array:
    """A column gives a vector, and more columns a matrix. `strings` is None where the file must tell."""
    delimiter = None
    if declared := re.match(r"sep=(.)(?=\r|\n)", text):
        delimiter, text = declared[1], text[declared.end() :]
    if strings:
        return _text_table(text, delimiter or ",")
    lines = [line for line in text.rstrip("\x1a\0").splitlines() if line.strip() and not line.lstrip().startswith("#")]
    delimiter = delimiter or _delimiter(lines, shape, whole)
    rows = _numeric_rows(_rows(text.rstrip("\x1a\0"), delimiter))
    if not rows and lines and strings is None:
        return _text_table(text, ",")
    if not rows:
        raise ValueError("it has no row of numbers")
    width = _width(rows)
    cells = [cell for _, row in rows for cell in row]
    table = parse_numbers(cells, usual_point="," if delimiter == ";" else ".").reshape(len(rows), width)
    if width > 1 and rows[0][1] == list(map(str, range(width))):
        table = _without_numbered_header(table, shape)
    return table[:, 0] if width == 1 else table


def _delimiter(lines: list[str], shape: Shape | None, whole: bool) -> str:
    data = [line for line in lines if not re.search(r"[^\W\d_eE]", re.sub("(?i)nan|inf(inity)?|true|false", "", line))]
    found = next((mark for mark in "\t;|," if any(mark in line for line in data or lines)), " ")
    if (
        found == ","
        and data
        and all(re.fullmatch(r"\s*([+-]?\d+(,\d+)?\s+)+[+-]?\d+(,\d+)?\s*", line) for line in data)
    ):
        return " "
    if found != "," or not data or whole or not all(map(_COMMA_DECIMAL.fullmatch, data)):
        return found
    if any("," not in line or re.search(r",0\d|-0,", line) for line in data):
        return ";"  # one column with decimal commas
    one, two = (shape is not None and fitting_shape((len(data), width), shape) is not None for width in (1, 2))
    if one and not two:
        return ";"
    if one or (shape is None and "," not in lines[0]):
        raise ValueError(
            f"{quoted(data[0])} is ambiguous: it may be one number with a decimal comma, or two numbers. "
            "Use decimal points, or put a line 'sep=;' or 'sep=,' first"
        )
    return ","


def _rows(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    rows = [(line, row) for line, row in rows if any(row) and (row[0][:1] != "#" or _MISSING.fullmatch(row[0]))]
    used = [
        column
        for column in range(max((len(row) for _, row in rows), default=0))
        if any(any(row[column : column + 1]) for _, row in rows)
    ]
    return [(line, [row[column] for column in used if column < len(row)]) for line, row in rows]


def _numeric_rows(rows: list[Row]) -> list[Row]:
    """Without the title and header above the numbers, and without an unnamed index column."""

    def is_heading(row: list[str]) -> bool:
        if row[1:] and row == ["", *map(str, range(len(row) - 1))]:
            return True
        filled = list(filter(None, row))
        labels = [not (is_number(cell) or _MISSING.fullmatch(cell)) for cell in filled]
        if not any(map(is_number, filled)):
            return any(labels)
        return labels[0] and len(filled) < len(rows[-1][1])  # a title such as "Run, 3"

    first = next((place for place, (_, row) in enumerate(rows) if not is_heading(row)), len(rows))
    header, rows = rows[first - 1][1] if first else [], rows[first:]
    if header[1:] and not header[0] and all(header[1:]):
        rows = [(line, row[1:]) for line, row in rows]
    for line, row in rows:
        for column, cell in enumerate(row, 1):
            if not is_number(cell):
                raise ValueError(
                    f"line {line}, column {column} {f'has {quoted(cell)}, which is no number' if cell else 'is empty'}"
                )
    return rows


def _width(rows: list[Row]) -> int:
    first_line, first = rows[0]
    for line, row in rows:
        if len(row) != len(first):
            raise ValueError(f"line {line} has {count(len(row), 'value')}, and line {first_line} has {len(first)}")
    return len(first)


def _without_numbered_header(table: Array, shape: Shape | None) -> Array:
    kept, dropped = (shape is None or fitting_shape(each.shape, shape) is not None for each in (table, table[1:]))
    if kept and dropped and table.dtype.kind == "f":  # among whole numbers, such a row is likely to be positions
        raise ValueError(
            "its first row, 0, 1, …, is ambiguous: it may number the columns or be data. "
            "Delete it, or write its numbers with decimals"
        )
    return table[1:] if dropped and not kept else table


def _text_table(text: str, delimiter: str) -> Array:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    rows = [
        (reader.line_num, [c[1:] if c[:1] == "'" and FORMULA.match(c) else c for c in row]) for row in reader if row
    ]
    width = _width(rows) if rows else 1
    table = np.array([row for _, row in rows], object).reshape(len(rows), width)
    return table[:, 0] if width == 1 else table


def table_text(array: Array) -> str:
    """One line for each row of the last axis, or for each element of a vector."""
    rows = array.reshape(-1, array.shape[-1] if array.ndim > 1 and array.size else 1)
    output = io.StringIO(newline="")
    if array.dtype.kind == "U":
        writer = csv.writer(output, quoting=csv.QUOTE_ALL)
        writer.writerows([f"'{cell}" if FORMULA.match(cell) else cell for cell in row] for row in rows.tolist())
    else:
        csv.writer(output).writerows(map(str, row) for row in (rows.view(np.uint8) if rows.dtype == bool else rows))
    return output.getvalue()
