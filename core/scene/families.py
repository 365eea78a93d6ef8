"""Numbered graph inputs or outputs that belong together, such as a decoder's caches."""

import re
from collections.abc import Iterable

_FEWEST = 4
_NUMBERED = re.compile(r"(\D*)\d")


def family_stems(names: Iterable[str]) -> dict[str, str]:
    """For each member of a family, the start that their names share."""
    stems: dict[str, list[str]] = {}
    for name in names:
        if numbered := _NUMBERED.match(name):
            stems.setdefault(numbered[1], []).append(name)
    return {name: stem for stem, members in stems.items() if len(members) >= _FEWEST for name in members}
