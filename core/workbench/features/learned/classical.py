"""Tree ensembles and linear models, in the inspector and in sheets."""

from collections.abc import Callable
from functools import partial

import numpy as np

from onnxlens.core.errors import EditError
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.families.classical.linear_kernels import rows_of
from onnxlens.core.operators.families.classical.models import Linear, Trees
from onnxlens.core.operators.node_view import ConflictError, GraphNodeView, UndecidedError
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.scene.forests import Forest, headline
from onnxlens.core.scene.options import Figure
from onnxlens.core.scene.scene import ValueRef, value_ref
from onnxlens.core.wording import listing, one_line
from onnxlens.core.workbench.context import FeatureState, Workbench
from onnxlens.core.workbench.dialogs import whole_number
from onnxlens.core.workbench.features.running.runner import Runner
from onnxlens.core.workbench.forms import Action, Field, Form, Section, Table, table_field

_TREES, _COEFFICIENTS = "Trees", "Coefficients"
_MOST_LINES = 1000
_READ_AT_ONCE = 20_000  # tests and leaves
_MOST_COLUMNS = 6  # of coefficients: with more, a laptop's panel cuts their digits


class Classical(FeatureState):
    """The model that was last read, and which tree and row of it are on show."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self._read: tuple[GraphNode, int, Forest | Linear | None] | None = None
        self._tree = self._row = 0
        Runner.of(bench).watchers.append(self._watched)
        Runner.of(bench).changed.connect(self._follow)
        bench.edited.connect(self._follow)
        bench.drawing.redrawn.connect(self._drawn)

    def read(self, node: GraphNode) -> Forest | Linear | None:
        """None for one that the check finds fault with."""
        revision, model = self.bench.document.index.revision, None
        if (read := self._read) is None or read[:2] != (node, revision):
            try:
                if node.alive and has_trait(node, Trait.TREES, Trait.COEFFICIENTS):
                    view = GraphNodeView(node)
                    model = Forest(Trees(view)) if has_trait(node, Trait.TREES) else Linear(view)
            except (ConflictError, UndecidedError):
                model = None
            read = self._read = node, revision, model
        return read[2]

    def is_ready(self, node: GraphNode, then: Callable[[], None]) -> bool:
        """Whether `read` would answer at once. If not, it reads in the background and calls back."""
        is_read = self._read is not None and self._read[:2] == (node, self.bench.document.index.revision)
        if is_read or all(len(each.ints) <= _READ_AT_ONCE for each in node.proto.attribute):
            return True
        self.bench.jobs.start("forest", "Reading the trees", lambda _: self.read(node), lambda _: then())
        return False

    @property
    def _entered(self) -> GraphNode | None:
        figure = self.bench.drawing.arrangement.figure
        return figure.node if figure else None

    def _watched(self) -> list[ValueRef]:
        return [value_ref(node.scope, name) for name in node.inputs[:1]] if (node := self._entered) else []

    def _drawn(self) -> None:
        if not self._entered and _TREES in self.bench.sheets.titles:
            self.bench.sheets.close(_TREES)

    def open_trees(self, node: GraphNode) -> None:
        if not self.is_ready(node, partial(self.open_trees, node)):
            return
        if not isinstance(self.read(node), Forest):
            raise EditError(f"The trees of {node.describe()} cannot be read. Its problems say why.")
        self._tree = self._row = 0
        self.bench.drawing.enter(node.scope)
        self._draw(node)
        self.bench.open_sheet(_TREES, partial(self._trees_form, node))
        self.bench.select([node])
        Runner.of(self.bench).refresh()  # so that it holds on to the node's input

    def _follow(self) -> None:
        if (node := self._entered) and self.is_ready(node, self._follow):
            self._draw(node)
            self.bench.sheet.refresh()

    def _draw(self, node: GraphNode) -> None:
        drawing, forest = self.bench.drawing, self.read(node)
        if not isinstance(forest, Forest):
            drawing.show_figure(None)
            return
        rows = self._rows(node, forest)
        self._tree = min(self._tree, len(forest.trees.roots) - 1)
        self._row = 0 if rows is None else min(self._row, len(rows) - 1)
        figure = Figure(node, forest, self._tree, [] if rows is None else forest.path(self._tree, rows[self._row]))
        if figure != drawing.arrangement.figure:
            drawing.show_figure(figure)

    def _rows(self, node: GraphNode, forest: Forest) -> Array | None:
        found = Runner.of(self.bench).value(node.inputs[0], node.scope) if node.inputs else None
        try:
            rows = rows_of(forest.trees, found.value) if found and isinstance(found.value, np.ndarray) else None
        except ConflictError:
            return None
        return rows if rows is not None and len(rows) else None

    def _number(self, name: str, total: int) -> Field:
        def submit(text: str) -> None:
            if not 0 <= (number := whole_number(text, f"The {name}")) < total:
                raise EditError(f"The {name} is from 0 to {total - 1:,}.")
            self._tree, self._row = (number, self._row) if name == "tree" else (self._tree, number)
            self._follow()

        return Field(
            name, f"{name}, 0 to {total - 1:,}", str(self._tree if name == "tree" else self._row), "edit", submit=submit
        )

    def _turn(self, step: int, total: int) -> None:
        self._tree = (self._tree + step) % total
        self._follow()

    def _trees_form(self, node: GraphNode) -> Form:
        if (figure := self.bench.drawing.arrangement.figure) is None:
            return Form("trees", _TREES, [])
        _, forest, _, path = figure
        total, rows = len(forest.trees.roots), self._rows(node, forest)
        fields = [self._number("tree", total)]
        subtitle = "Run the model to see a row's path"
        if path and rows is not None and self._row < len(rows):
            subtitle = f"Lit is the path taken {Runner.of(self.bench).description.basis}"
            fields += [self._number("row", len(rows))] * (len(rows) > 1)
            tested = dict.fromkeys(forest.trees.columns[path[:-1]].tolist())
            values = ",  ".join(f"x[{column}]\xa0=\xa0{rows[self._row, column]!s}" for column in tested)
            fields += [Field("values", "this row has", values)] * bool(values)
            fields.append(Field("leaf", "its leaf gives", one_line(", ".join(forest.words(path[-1])), 300)))
        actions = [
            Action("previous", "The tree before", partial(self._turn, -1, total), "chevron-left"),
            Action("next", "The next tree", partial(self._turn, 1, total), "chevron-right"),
        ]
        return Form("trees", _TREES, [Section("", fields)], subtitle, actions=actions)

    def open_coefficients(self, node: GraphNode, first: int = 0) -> None:
        self.bench.open_sheet(_COEFFICIENTS, partial(self._coefficients_form, node, first))

    def _coefficients_form(self, node: GraphNode, first: int) -> Form:
        """Of the scores from `first` on."""
        if not isinstance(model := self.read(node), Linear):
            return Form("coefficients", _COEFFICIENTS, [], "They can no longer be read")
        total = len(model.weights)
        first = first if first < total else 0
        page, spell = slice(first, first + _MOST_COLUMNS), "{:.3g}".format
        weights = model.weights[page, :_MOST_LINES]
        names = model.labels[1:] if model.is_binary else model.labels if len(model.labels) else range(total)
        rows = [("intercept", *map(spell, model.intercepts[page].tolist()))] * bool(model.intercepts.size)
        rows += [(f"x[{k}]", *map(spell, column)) for k, column in enumerate(weights.T.tolist())]
        columns = ("Feature", *(one_line(str(each), 30) for each in names[page]))
        table = Table(columns, rows, -1, min(len(rows), 14), range(1, len(columns)))
        shown = [f"Scores {first + 1:,} to {first + len(weights):,} of {total:,}"] * (total > _MOST_COLUMNS)
        shown += [f"The first {_MOST_LINES:,} features. The attribute has them all"] * (model.features > _MOST_LINES)
        turns = (
            ("previous", "Earlier scores", first - _MOST_COLUMNS, "chevron-left"),
            ("next", "Further scores", first + _MOST_COLUMNS, "chevron-right"),
        )
        actions = [
            Action(name, title, partial(self.open_coefficients, node, start), icon)
            for name, title, start, icon in turns
            if 0 <= start < total
        ]
        sections = [Section("", [table_field("table", table)])]
        return Form("coefficients", _COEFFICIENTS, sections, ". ".join(shown), actions=actions)


def classical_fields(bench: Workbench, node: GraphNode) -> list[Field]:
    state = Classical.of(bench)
    if not state.is_ready(node, bench.panels["inspector"].refresh):
        return [Field(f"model:{name}", name, value) for name, value in headline(node)]
    if (model := state.read(node)) is None:
        return []
    if isinstance(model, Linear):
        labels, facts = model.labels, {"features": f"{model.features:,}"}
        action = Action("coefficients", "Show the coefficients", partial(state.open_coefficients, node))
    else:
        labels = model.trees.labels
        used = ", ".join(f"x[{feature}]\xa0({times:,})" for feature, times in model.uses[:5])
        facts = {"trees": f"{len(model.trees.roots):,}", "depth": f"at most {model.depth:,}", "most tested": used}
        action = Action("trees", "Enter the trees", partial(state.open_trees, node))
    facts["classes"] = one_line(listing([*map(str, labels[:1000].tolist())], 10), 300)
    fields = [Field(f"model:{name}", name, value) for name, value in facts.items() if value]
    return [*fields, Field("model:open", "", "", "buttons", actions=[action])]
