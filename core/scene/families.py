"""Numbered graph inputs or outputs that belong together, such as a decoder's caches."""

import re
from collections.abc import Iterable, Sequence

from onnxlens.core.graph.index import Scope

_FEWEST = 4
_SHORT_LIST = 8
_NUMBERED = re.compile(r"(\D*)\d")


def family_stems(names: Iterable[str]) -> dict[str, str]:
    """For each member of a family, the start that their names share."""
    stems: dict[str, list[str]] = {}
    for name in names:
        if numbered := _NUMBERED.match(name):
            stems.setdefault(numbered[1], []).append(name)
    return {name: stem for stem, members in stems.items() if len(members) >= _FEWEST for name in members}


def grouped_by_family(values: Sequence[tuple[Scope, str]]) -> dict[tuple[Scope, str], list[str]]:
    """The names under the title of their row. In a long list, each family is one row, such as 'present.*'."""
    stems = family_stems(name for _, name in values) if len(values) > _SHORT_LIST else {}
    rows: dict[tuple[Scope, str], list[str]] = {}
    for scope, name in values:
        rows.setdefault((scope, f"{stems[name]}*" if name in stems else name), []).append(name)
    return rows
