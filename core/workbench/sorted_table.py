"""A table that a click on a heading sorts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from onnxlens.core.wording import one_line
from onnxlens.core.workbench.forms import Field, Table, table_field

Item = TypeVar("Item")
_MOST_ROWS = 300


@dataclass(frozen=True)
class Column(Generic[Item]):
    title: str
    text: Callable[[Item], str]
    number: Callable[[Item], float] | None = None  # to sort by, largest first


class SortedTable(Generic[Item]):
    """Keep it for as long as the order should last."""

    def __init__(self, columns: Sequence[Column[Item]], by: int, height: int = 12) -> None:
        self.columns, self.by, self._height = columns, by, height
        self.descending = columns[by].number is not None

    def _sort(self, column: int) -> None:
        self.descending = not self.descending if column == self.by else self.columns[column].number is not None
        self.by = column

    def field(
        self,
        items: Sequence[Item],
        chosen: Callable[[Item], object],
        current: Item | None = None,
        sorted_anew: Callable[[], object] = tuple,
    ) -> Field:
        """The bars under the first column show the one that is sorted by."""
        column = self.columns[self.by]
        number = column.number

        def rank(item: Item) -> tuple[float, str]:
            if number is None:
                return 0, column.text(item)
            return (math.inf if math.isnan(value := number(item)) else value), ""

        def sort(position: int) -> None:
            self._sort(position)
            sorted_anew()

        ordered = sorted(items, key=rank, reverse=self.descending)
        shown = ordered[:_MOST_ROWS]
        if current is not None and current not in shown and current in ordered:
            shown.append(current)
        most = max((value for item in items if math.isfinite(value := rank(item)[0])), default=0)
        table = Table(
            [each.title for each in self.columns],
            [[one_line(each.text(item), 200) for each in self.columns] for item in shown],
            shown.index(current) if current is not None and current in shown else -1,
            min(self._height, len(shown)),
            [position for position, each in enumerate(self.columns) if each.number],
            self.by,
            self.descending,
            [min(1, max(0, rank(item)[0] / most)) for item in shown] if most > 0 else (),
        )
        field = table_field("table", table, lambda row: chosen(shown[row]), sort)
        field.detail = f"The first {_MOST_ROWS} of {len(items):,}" if len(items) > _MOST_ROWS else ""
        return field
