"""The difference between two JSON values, as web/patches.ts applies it."""

from typing import Any

SAME = 0


def difference(old: Any, new: Any) -> Any:
    """Whole numbers go as what was added to them: when a layout shifts, that is one number many times over."""
    if old is new or old == new:
        return SAME
    if isinstance(old, dict) and isinstance(new, dict):
        changes = {key: difference(old[key], value) if key in old else ["=", value] for key, value in new.items()}
        return ["{", {key: each for key, each in changes.items() if each}, [key for key in old if key not in new]]
    if not (isinstance(old, list) and isinstance(new, list)):
        return ["=", new]
    if len(old) != len(new):
        return _splice(old, new)
    if all(type(before) is int and type(after) is int for before, after in zip(old, new, strict=True)):
        return ["+", [after - before for before, after in zip(old, new, strict=True)]]
    return ["[", list(map(difference, old, new))]


def _splice(old: list[Any], new: list[Any]) -> list[Any]:
    most, start, end = min(len(old), len(new)), 0, 0
    while start < most and old[start] == new[start]:
        start += 1
    while start + end < most and old[-1 - end] == new[-1 - end]:
        end += 1
    return ["~", start, len(old) - end, new[start : len(new) - end]]
