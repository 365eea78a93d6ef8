"""Numbers as people and spreadsheets spell them."""

import contextlib
import re
from collections.abc import Sequence

import numpy as np

from onnxlens.core.graph.elements import Array, Element
from onnxlens.core.wording import one_line, quoted

_TIDY = str.maketrans({"−": "-", "–": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})
_TIDY |= {0xFEE0 + code: chr(code) for code in b"+,-.0123456789"}  # These are the full-width forms.
_WORDS = {"true": "1", "false": "0"}
_SPECIAL = re.compile(r"[+-]?(nan|inf|infinity)")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # It may as well be a number with three decimals.


def _spelling(point: str, groups: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{groups}]\d{{3}})+)"
    return re.compile(rf"[+-]?({whole}([{point}]\d*)?|[{point}]\d+)(e[+-]?\d+)?")


_SPELLINGS = {".": _spelling(".", ", '"), ",": _spelling(",", ". '")}


def _tidy(cell: str) -> str:
    word = (cell if cell.isascii() else cell.translate(_TIDY)).strip().lower()
    return _WORDS.get(word, word)


def is_number(cell: str) -> bool:
    word = _tidy(cell)
    return any(pattern.fullmatch(word) for pattern in (*_SPELLINGS.values(), _SPECIAL))


def parse_numbers(cells: Sequence[str], wanted: Element | None, *, usual_point: str = ".") -> Array:
    """Like `parse_plain`, for cells that pass `is_number`. All must use the same decimal mark.

    A cell such as 1,234 has decimals if its mark is `usual_point`. Otherwise other cells must show what it means.
    """
    words = list(map(_tidy, cells))
    marked = [word for word in words if "," in word or "." in word]
    misfits = {
        point: next((word for word in marked if not pattern.fullmatch(word)), None)
        for point, pattern in _SPELLINGS.items()
    }
    points = [point for point, misfit in misfits.items() if misfit is None]
    if not points:
        raise ValueError(f"it mixes decimal commas and points, as in {' and '.join(map(repr, misfits.values()))}")
    unsure = next((word for word in marked if usual_point not in word and _THOUSANDS.fullmatch(word)), None)
    if len(points) == 2 and unsure:
        raise ValueError(
            f"{quoted(unsure)} is ambiguous: its mark may set off decimals or thousands. "
            "Save the file with commas between cells, decimal points and no thousands separators"
        )
    point = usual_point if usual_point in points else points[0]
    plain = str.maketrans({**dict.fromkeys(".,' "), point: "."})
    return parse_plain([word.translate(plain) for word in words], wanted)


def holds_whole_numbers(element: Element | None) -> bool:
    return element is not None and ("int" in element.name or element.name == "bool")


def parse_plain(words: Sequence[str], wanted: Element | None) -> Array:
    """Numbers in Python's spelling, as 64-bit integers or floats that convert to `wanted` without losing a digit."""
    from decimal import Decimal

    with contextlib.suppress(ValueError):
        return _integers(list(map(int, words)))
    floats = np.array(list(map(float, words)))
    for position in np.flatnonzero(np.isinf(floats)).tolist():
        if "inf" not in words[position]:
            raise ValueError(f"it holds {quoted(words[position])}, which is too large for any type")
    if wanted and holds_whole_numbers(wanted):
        return _integers([_whole_number(word, wanted) for word in words])
    if wanted is not None and wanted.dtype == np.float32:
        # A float64 that lies halfway between two float32 no longer shows to which of them the digits are nearer.
        for position in np.flatnonzero(floats.view(np.uint64) % 2**29 == 2**28).tolist():
            side = Decimal(words[position]).compare(Decimal(floats[position]))
            floats[position] += int(side) * abs(np.spacing(floats[position]))
    return floats


def _whole_number(word: str, wanted: Element) -> int:
    from decimal import Decimal

    with contextlib.suppress(ArithmeticError, ValueError):
        if (number := Decimal(word)) == int(number):
            return int(number)
    raise ValueError(f"it holds {one_line(word, 60)}, which {wanted.name} cannot")


def _integers(numbers: list[int]) -> Array:
    low, high = min(numbers, default=0), max(numbers, default=0)
    for dtype in (np.int64, np.uint64):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return np.array(numbers, dtype)
    raise ValueError(f"it holds numbers from {low} to {high}, which no integer type can")


def with_decimal_point(typed: str) -> str:
    """One typed number with a point for its decimal comma. Other text, and an ambiguous 1,000, stay as they are."""
    word = typed.strip()
    is_decimal = re.fullmatch(r"[+\-−]?\d*,\d+([eE][+-]?\d+)?", word) and not _THOUSANDS.fullmatch(_tidy(word))
    return word.replace(",", ".") if is_decimal else typed
