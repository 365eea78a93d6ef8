"""Numbers as people and spreadsheets spell them."""

import re
from collections.abc import Sequence

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.wording import quoted

_TIDY = str.maketrans({"−": "-", "–": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})
_TIDY |= {0xFEE0 + code: chr(code) for code in b"+,-.0123456789"}  # the full-width forms
_WORDS = {"true": "1", "false": "0"}
_SPECIAL = re.compile(r"[+-]?(nan|inf|infinity)")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # or three decimals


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


def parse_numbers(cells: Sequence[str], *, usual_point: str = ".") -> Array:
    """int64 if all are whole, else float64. All must use one decimal mark. Each must pass `is_number`.

    `usual_point` settles cells such as 1,234 in its own favour. With the other mark they are a ValueError.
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
    words = [word.translate(plain) for word in words]
    for dtype in (np.int64, np.uint64):
        try:
            return np.array([int(word) for word in words], dtype)
        except (ValueError, OverflowError):
            continue
    return np.array([float(word) for word in words])
