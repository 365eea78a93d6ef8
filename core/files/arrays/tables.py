"""CSV as people and spreadsheets save it. What could mean two things is a ValueError that names both."""

import contextlib
import csv
import io
import re
from collections.abc import Callable

import numpy as np

from onnxlens.core.files.arrays.fitting import fitting_shape
from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.names import Names
from onnxlens.core.graph.numerals import holds_whole_numbers, is_number, parse_numbers
from onnxlens.core.graph.types import Shape, ValueType
from onnxlens.core.wording import FORMULA, count, quoted

NumberedRow = tuple[int, list[str]]  # The number is that of the line in the file.

_MISSING = re.compile(r"(?i)n/?a|null|none|[-?]|#(n/a|nv|[a-z0/]+[!?])")  # These are gaps, not titles or comments.
_COMMA_DECIMAL = re.compile(r"\s*[+-]?\d+(,\d+)?\s*")


def read_table(text: str, expected: ValueType, usual_delimiter: str) -> Array:
    """One column gives a vector, and more columns a matrix. `expected` settles what the file leaves open."""
    shape, element = expected.shape, ELEMENTS.get(expected.element)
    delimiter = None
    if declared := re.match(r"sep=(.)(?=\r|\n)", text):
        delimiter, text = declared[1], text[declared.end() :]
    text_delimiters = delimiter or usual_delimiter + ",\t;"
    if element and element.dtype == object:
        return _text_table(text, text_delimiters, shape)
    if element and element.dtype.kind == "c" and re.search(r"\dj", text):
        return _text_table(text, text_delimiters, shape).astype(complex)
    lines = [line for line in text.rstrip("\x1a\0").splitlines() if line.strip() and not line.lstrip().startswith("#")]
    delimiter = delimiter or _delimiter(lines, shape, holds_whole_numbers(element))
    rows = _numeric_rows(_rows(text.rstrip("\x1a\0"), delimiter))
    if not rows and lines and element is None:
        return _text_table(text, text_delimiters, shape)
    if not rows:
        raise ValueError("it has no row of numbers")
    width = _width(rows)
    if width == 1 and '""' in lines:  # Unlike a blank line, this is how pandas and spreadsheets write a gap.
        line = text.splitlines().index('""') + 1
        raise ValueError(f"line {line} is empty")
    cells = [cell for _, row in rows for cell in row]
    table = parse_numbers(cells, element, usual_point="," if delimiter == ";" else ".").reshape(len(rows), width)
    if width > 1 and rows[0][1] == list(map(str, range(width))):
        table = _without_numbered_header(table, shape)
    return table[:, 0] if width == 1 else table


def read_labelled(text: str, is_label: Callable[[str], bool]) -> dict[str, dict[str, float]]:
    """The columns of numbers, by heading and then by label. The labels are the column with the most known ones."""
    delimiters = "\t;|, "
    if declared := re.match(r"sep=(.)(?=\r|\n)", text):
        delimiters, text = declared[1], text[declared.end() :]

    def label(cell: str) -> str:
        return cell[1:] if cell[:1] == "'" and not is_label(cell) and is_label(cell[1:]) else cell

    def split(delimiter: str) -> tuple[int, int, str, list[NumberedRow]]:
        rows = _rows(text.rstrip("\x1a\0"), delimiter)
        places = [k for _, row in rows if row[1:] for k, cell in enumerate(row) if is_label(label(cell))]
        place = max(sorted(set(places)), key=places.count, default=0)
        return places.count(place), place, delimiter, rows

    known, place, delimiter, rows = max(map(split, delimiters), key=lambda each: each[0])
    if not known:
        return {}
    ours = [(line, row) for line, row in rows if row[place:] and row[1:] and is_label(label(row[place]))]
    first, width = rows.index(ours[0]), _width(ours)
    filled = [[row[k] for _, row in ours if row[k] and not _MISSING.fullmatch(row[k])] for k in range(width)]
    numeric = [k for k, each in enumerate(filled) if k != place and 2 * sum(map(is_number, each)) >= len(each) > 0]

    def is_data(row: list[str]) -> bool:
        return len(row) == width and bool(row[place]) and all(_is_number_or_gap(row[k]) for k in numeric)

    while first and is_data(rows[first - 1][1]):
        first -= 1
    above = first - 1
    while above > 0 and len(rows[above - 1][1]) == width and all(rows[above - 1][1]):  # past a row of units
        above -= 1
    header = rows[above][1] if first else []
    if header and len(header) < width and len(header) > 1:
        raise ValueError(f"line {ours[0][0]} has {count(width, 'value')}, and the headings are {len(header)}")
    header = header if len(header) == width else [""] * width
    columns, titles = {}, Names()
    for k in numeric[1:] if numeric[1:] and numeric[0] == 0 and not header[0] and any(header) else numeric:  # an index
        cells: dict[str, str] = {}
        for line, row in rows[first:]:
            name = label(row[place]) if len(row) == width else ""
            if is_label(name) and not _is_number_or_gap(row[k]):
                raise ValueError(f"line {line}, column {k + 1} has {quoted(row[k])}, which is no number")
            if is_label(name) and name in cells:
                raise ValueError(f"line {line} names {quoted(name)} again")
            if name and is_number(row[k]):
                cells[name] = row[k]
        numbers = parse_numbers([*cells.values()], None, usual_point="," if delimiter == ";" else ".")
        title = titles.fresh(header[k] or ("Value" if width == 2 else f"Column {k + 1}"))
        columns[title] = {name: float(each) for name, each in zip(cells, numbers, strict=True) if each == each}
    return columns


def _is_number_or_gap(cell: str) -> bool:
    return not cell or is_number(cell) or bool(_MISSING.fullmatch(cell))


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
    return ";" if _is_one_column(data, lines, shape) else ","


def _is_one_column(data: list[str], lines: list[str], shape: Shape | None) -> bool:
    """Whether lines such as '1,5' have a decimal comma. It separates two cells wherever the shape allows."""
    as_one, as_two = (_fits((len(data), width), shape) for width in (1, 2))
    is_ragged = any("," not in line for line in data)
    if is_ragged and (shape is None or not as_two):
        return True
    if not (as_one and as_two):
        return as_one
    has_one_heading = "," not in lines[max(lines.index(data[0]) - 1, 0)]
    is_padded = shape is None and any(re.search(r",0\d|-0,", line) for line in data)
    if is_ragged or has_one_heading or is_padded:
        example = next(line for line in data if "," in line)
        raise ValueError(
            f"{quoted(example)} is ambiguous: it may be one number with a decimal comma, or two numbers. "
            "Use decimal points, or put a line 'sep=;' or 'sep=,' first"
        )
    return False


def _fits(sizes: tuple[int, ...], shape: Shape | None) -> bool:
    return shape is None or fitting_shape(sizes, shape) is not None


def _rows(text: str, delimiter: str) -> list[NumberedRow]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    rows = [(line, row) for line, row in rows if any(row) and (row[0][:1] != "#" or _MISSING.fullmatch(row[0]))]
    used = [
        column
        for column in range(max((len(row) for _, row in rows), default=0))
        if any(any(row[column : column + 1]) for _, row in rows)
    ]
    return [(line, [row[column] for column in used if column < len(row)]) for line, row in rows]


def _numeric_rows(rows: list[NumberedRow]) -> list[NumberedRow]:
    """Without the title and header above the numbers, and without an unnamed index column."""

    def is_heading(row: list[str]) -> bool:
        if row[1:] and row == ["", *map(str, range(len(row) - 1))]:
            return True
        filled = list(filter(None, row))
        labels = [not (is_number(cell) or _MISSING.fullmatch(cell)) for cell in filled]
        if not any(map(is_number, filled)):
            return any(labels)
        return labels[0] and len(filled) < len(rows[-1][1])  # This is a title such as "Run, 3".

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


def _width(rows: list[NumberedRow]) -> int:
    first_line, first = rows[0]
    for line, row in rows:
        if len(row) != len(first):
            raise ValueError(f"line {line} has {count(len(row), 'value')}, and line {first_line} has {len(first)}")
    return len(first)


def _without_numbered_header(table: Array, shape: Shape | None) -> Array:
    kept, dropped = (_fits(each.shape, shape) for each in (table, table[1:]))
    if kept and dropped and table.dtype.kind == "f":  # Among whole numbers, such a row is likely to be data.
        raise ValueError(
            "its first row, 0, 1, …, is ambiguous: it may number the columns or be data. "
            "Delete it, or write its numbers with decimals"
        )
    return table[1:] if dropped and not kept else table


def _text_table(text: str, delimiters: str, shape: Shape | None) -> Array:
    """Split at the first of the delimiters that suits the shape. An error is about the first delimiter."""
    is_list = shape is not None and (len(shape) < 2 or shape[-1] == 1)
    for delimiter in delimiters:
        with contextlib.suppress(ValueError, csv.Error):
            table = _split_text(text, delimiter)
            if _fits(table.shape, shape) and (is_list or table.ndim == 2):
                return table
    return _split_text(text, delimiters[0])


def _split_text(text: str, delimiter: str) -> Array:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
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
    if array.dtype.kind in "OU":
        writer = csv.writer(output, quoting=csv.QUOTE_ALL)
        writer.writerows([f"'{cell}" if FORMULA.match(cell) else cell for cell in row] for row in rows.tolist())
    else:
        csv.writer(output).writerows(map(str, row) for row in (rows.view(np.uint8) if rows.dtype == bool else rows))
    return output.getvalue()
