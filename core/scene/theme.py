"""The one theme file, and text measured in the bundled font, so that a scene is the same in every face."""

import json
import unicodedata
from functools import cache, lru_cache
from typing import Any

from onnxlens.assets import FOLDER
from onnxlens.core.wording import one_line

THEME: dict[str, Any] = json.loads((FOLDER / "theme.json").read_text("utf-8"))
FONT_FAMILY = "Inter"


def colours(dark: bool) -> dict[str, str]:
    return {role: pair[dark] for role, pair in THEME["colours"].items()}


@cache
def icons() -> dict[str, str]:
    """By name, SVG elements to be stroked 2 wide in a 24 by 24 box."""
    found: dict[str, str] = json.loads((FOLDER / "icons" / "icons.json").read_text("utf-8"))
    return found


def icon_svg(name: str, colour: str, stroke: float = 2) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="{colour}" color="{colour}" '
        f'stroke-width="{stroke}" stroke-linecap="round" stroke-linejoin="round">{icons()[name]}</svg>'
    )


@cache
def _letter_widths() -> dict[str, dict[str, float]]:
    found: dict[str, dict[str, float]] = json.loads((FOLDER / "fonts" / "widths.json").read_text("utf-8"))
    return found


@lru_cache(maxsize=20_000)
def text_width(text: str, font: str) -> float:
    style = THEME["fonts"][font]
    widths = _letter_widths()[style["weight"]]
    size: float = style["size"]
    return size * sum(widths[letter] if letter in widths else _fallback_width(letter) for letter in text)


def _fallback_width(letter: str) -> float:
    """Generous, since a letter that the bundled font lacks is painted in whichever system font has it."""
    return 1.25 if unicodedata.east_asian_width(letter) in "WF" else 0.9


def fit(text: str, font: str, room: float) -> str:
    """A model's text on one line, cut in the middle if it is wider than `room`."""
    line = one_line(text, 200)
    while len(line) > 1 and (width := text_width(line, font)) > room:
        line = one_line(line, max(1, min(len(line) - 1, int(len(line) * room / width) + 1)))
    return line
