"""Lists of values in which a family, such as the 60 tensors of a cache, is one row until it is opened."""

from collections.abc import Callable, Sequence

from onnxlens.core.scene.families import grouped_by_family
from onnxlens.core.scene.scene import ValueRef
from onnxlens.core.wording import count, one_line
from onnxlens.core.workbench.context import FeatureState, Workbench
from onnxlens.core.workbench.forms import Field
from onnxlens.core.workbench.truncation import listed

_FIRST_ROWS = 8


class OpenFamilies(FeatureState):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.ids: set[str] = set()


def grouped_rows(
    bench: Workbench,
    key: str,
    values: Sequence[ValueRef],
    make: Callable[[str, ValueRef], Field],
    summarise: Callable[[list[ValueRef]], str] = lambda _: "",
) -> list[Field]:
    """`make` gets a field's id, which has the value's position in `values`."""
    opened, ids = OpenFamilies.of(bench).ids, {value: f"{key}:{position}" for position, value in enumerate(values)}

    def rows(title: str, members: list[ValueRef]) -> list[Field]:
        if len(members) == 1:
            return [make(ids[members[0]], members[0])]
        name = f"{key}:family:{title}"
        about = ", ".join(filter(None, [count(len(members), "value"), summarise(members)]))
        heading = Field(name, one_line(title, 200), f"{about}  ·  {'hide' if name in opened else 'list them'}", "link")
        heading.submit = lambda _: opened.symmetric_difference_update([name])
        return [heading, *(listed(bench, name, members, lambda _, v: make(ids[v], v)) if name in opened else ())]

    groups = [
        (title, [ValueRef(scope, n) for n in names]) for (scope, title), names in grouped_by_family(values).items()
    ]
    below: dict[str, list[Field]] = {}

    def first_row(_: int, group: tuple[str, list[ValueRef]]) -> Field:
        first, *rest = rows(*group)
        below[first.id] = rest
        return first

    firsts = listed(bench, key, groups, first_row, _FIRST_ROWS)
    return [each for first in firsts for each in (first, *below.get(first.id, ()))]
