"""A file of measurements that was made elsewhere: a trace, or any numbers by node name."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.investigate.numbers import NodeNumbers, read_measurements
from onnxlens.core.investigate.reading import SUFFIXES
from onnxlens.core.progress import Progress
from onnxlens.core.wording import count, listing, one_line, quoted
from onnxlens.core.workbench.colouring import by_numbers
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.exporting import suggested_path
from onnxlens.core.workbench.features.running.runner import Runner
from onnxlens.core.workbench.features.runtime.profiling import Measured, ProfileSheet
from onnxlens.core.workbench.forms import Action, Field, Form, Section
from onnxlens.core.workbench.requests import ChoosePath
from onnxlens.core.workbench.sorted_table import Column, SortedTable

_SHEET = "Numbers"
_MOST_COLUMNS = 24
_FIRST = 2  # the column of the table where the file's begin


def choosing(bench: Workbench) -> ChoosePath:
    title, folder = "Open a trace, or numbers by node name", suggested_path(bench, ".json").parent
    return ChoosePath(title, folder, SUFFIXES, partial(open_file, bench), existing=True)


def ask(bench: Workbench) -> None:
    bench.request(choosing(bench))


def open_file(bench: Workbench, path: Path) -> None:
    run = Runner.of(bench).of_whole_model()

    def work(_: Progress) -> Measured | NodeNumbers:
        found = read_measurements(bench.document, path)
        return found if isinstance(found, NodeNumbers) else Measured.of(found, run, is_trace=True)

    def done(found: Measured | NodeNumbers) -> None:
        ProfileSheet.of(bench).show(found) if isinstance(found, Measured) else _Sheet(bench, found, path.name).show()

    bench.jobs.start("measurements", "Reading", work, done, queue=True)


class _Sheet:
    def __init__(self, bench: Workbench, numbers: NodeNumbers, name: str) -> None:
        self._bench, self._numbers, self._name = bench, numbers, one_line(name, 60)
        self._titles = list(numbers.columns)[:_MOST_COLUMNS]
        self._nodes = list(dict.fromkeys(node for title in self._titles for node in numbers.columns[title]))
        names = [
            Column[GraphNode]("Node", lambda n: n.name or n.describe()),
            Column[GraphNode]("Operator", lambda n: n.op_type),
        ]
        self._table = SortedTable([*names, *map(self._column, self._titles)], by=_FIRST)
        self._current: GraphNode | None = None
        self._adds = True

    def _column(self, title: str) -> Column[GraphNode]:
        known = self._numbers.columns[title]
        return Column(
            one_line(title, 40),
            lambda n: f"{known[n]:,.10g}" if n in known else "",
            lambda n: known.get(n, -float("inf")),
        )

    def show(self) -> None:
        self._bench.open_sheet(_SHEET, self._form, self._colour)
        self._colour()

    def _colour(self) -> None:
        title = self._titles[max(0, self._table.by - _FIRST)]
        combine = sum if self._adds else max
        colouring = by_numbers(one_line(title, 40), self._numbers.columns[title], combine=combine, lasting=True)
        self._bench.colour_by(replace(colouring, about=f"From {self._name}."))

    def _combine(self, adds: bool) -> None:
        self._adds = adds
        self._colour()
        self._bench.sheet.refresh()

    def _choose(self, node: GraphNode) -> None:
        self._current = node
        self._bench.go_to(node)
        self._bench.sheet.refresh()

    def _form(self) -> Form:
        nodes, strangers, notes = [node for node in self._nodes if node.alive], self._numbers.strangers, []
        if strangers:
            names = listing([*map(quoted, strangers)], 3)
            notes.append(f"{count(len(strangers), 'name matches', 'names match')} no node: {names}.")
        if (more := len(self._numbers.columns) - _MOST_COLUMNS) > 0:
            notes.append(f"The last {count(more, 'column')} are left out.")
        fields = [Field("left", "", " ".join(notes), "note")] * bool(notes)
        fields.append(self._table.field(nodes, self._choose, self._current, self._colour))
        actions = [
            Action(name, f"Blocks show the {name}", partial(self._combine, adds), primary=adds == self._adds)
            for name, adds in (("sum", True), ("largest", False))
        ]
        return Form(
            "numbers", _SHEET, [Section("", fields)], f"{count(len(nodes), 'node')} in {self._name}", "", actions
        )
