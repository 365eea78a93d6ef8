"""Tree ensembles and linear models, in the inspector and in sheets."""

from functools import partial

import numpy as np

from onnxlens.core.analysis.forests import Forest
from onnxlens.core.errors import EditError
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.families.classical.linear_kernels import rows_of
from onnxlens.core.operators.families.classical.models import Linear, Trees
from onnxlens.core.operators.node_view import ConflictError, GraphNodeView, UndecidedError
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.scene.scene import ValueRef, value_ref
from onnxlens.core.wording import listing, one_line
from onnxlens.core.workbench.context import FeatureState, Workbench
from onnxlens.core.workbench.dialogs import whole_number
from onnxlens.core.workbench.features.running.runner import Runner
from onnxlens.core.workbench.forms import Action, Field, Form, Section, Table, table_field

_TREES, _COEFFICIENTS = "Trees", "Coefficients"
_MOST_LINES = 1000
_MOST_COLUMNS = 6  # of coefficients: with more, a laptop's panel cuts their digits


class Classical(FeatureState):
    """The model that was last read, and which tree and row of it are on show."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self._read: tuple[GraphNode, int, Forest | Linear | None] | None = None
        self._node: GraphNode | None = None
        self._tree = self._row = 0
        self._top: int | None = None  # of the part of the tree that was entered
        Runner.of(bench).watchers.append(self._watched)
        Runner.of(bench).changed.connect(self._refresh)

    def read(self, node: GraphNode) -> Forest | Linear | None:
        """None for one that the check finds fault with."""
        revision, model = self.bench.document.index.revision, None
        if self._read is None or self._read[:2] != (node, revision):
            try:
                if node.alive and has_trait(node, Trait.TREES, Trait.COEFFICIENTS):
                    view = GraphNodeView(node)
                    model = Forest(Trees(view)) if has_trait(node, Trait.TREES) else Linear(view)
            except (ConflictError, UndecidedError):
                model = None
            self._read = node, revision, model
        return self._read[2]

    def _watched(self) -> list[ValueRef]:
        node = self._node if _TREES in self.bench.sheets.titles else None
        return [value_ref(node.scope, name) for name in node.inputs[:1]] if node and node.alive else []

    def _refresh(self) -> None:
        if self.bench.sheets.current == _TREES:
            self.bench.sheet.refresh()

    def open_trees(self, node: GraphNode) -> None:
        self._node, self._tree, self._row, self._top = node, 0, 0, None
        self.bench.open_sheet(_TREES, partial(self._trees_form, node))
        Runner.of(self.bench).refresh()  # so that it holds on to the node's input

    def _rows(self, node: GraphNode, forest: Forest) -> Array | None:
        found = Runner.of(self.bench).value(node.inputs[0], node.scope) if node.inputs else None
        try:
            return rows_of(forest.trees, found.value) if found and isinstance(found.value, np.ndarray) else None
        except ConflictError:
            return None

    def _number(self, name: str, total: int) -> Field:
        def submit(text: str) -> None:
            if not 0 <= (number := whole_number(text, f"The {name}")) < total:
                raise EditError(f"The {name} is from 0 to {total - 1:,}.")
            self._tree, self._row = (number, self._row) if name == "tree" else (self._tree, number)
            self._enter(None)

        return Field(
            name, f"{name}, 0 to {total - 1:,}", str(self._tree if name == "tree" else self._row), "edit", submit=submit
        )

    def _enter(self, top: int | None) -> None:
        self._top = top
        self._refresh()

    def _turn(self, step: int, total: int) -> None:
        self._tree = (self._tree + step) % total
        self._enter(None)

    def _trees_form(self, node: GraphNode) -> Form:
        if not isinstance(forest := self.read(node), Forest):
            return Form("trees", _TREES, [], "They can no longer be read")
        trees, rows = forest.trees, self._rows(node, forest)
        rows = rows if rows is not None and len(rows) else None
        self._tree, self._row = (
            min(self._tree, len(trees.roots) - 1),
            0 if rows is None else min(self._row, len(rows) - 1),
        )
        path = [] if rows is None else forest.path(self._tree, rows[self._row])
        top = self._top if self._top is not None and self._top < len(trees.modes) else int(trees.roots[self._tree])
        lines, tested = forest.lines(top, path, _MOST_LINES), set(path[:-1])
        cells = [
            (
                line.guide + one_line(line.text, 200) + "  …" * line.is_cut,
                str(rows[self._row, trees.columns[line.node]]) if rows is not None and line.node in tested else "",
            )
            for line in lines
        ]
        end = next((k for k, line in enumerate(lines) if [line.node] == path[-1:]), -1)
        tints = ["accent" if line.node in path else "" for line in lines] if path else ()
        table = Table(("Test", "This row has" if path else ""), cells, end, min(len(cells), 8), (1,), tints=tints)
        listed = table_field("lines", table, lambda k: self._enter(lines[k].node) if lines[k].is_cut else None)
        fields = [
            self._number("tree", len(trees.roots)),
            *([] if rows is None or len(rows) == 1 else [self._number("row", len(rows))]),
        ]
        actions = [Action("root", "Back to the root", partial(self._enter, None))] * (self._top is not None)
        actions += [
            Action("previous", "The tree before", partial(self._turn, -1, len(trees.roots)), "chevron-left"),
            Action("next", "The next tree", partial(self._turn, 1, len(trees.roots)), "chevron-right"),
        ]
        subtitle = (
            f"Marked is the path taken {Runner.of(self.bench).description.basis}"
            if path
            else "Run the model to see a row's path"
        )
        return Form("trees", _TREES, [Section("", [*fields, listed])], subtitle, actions=actions)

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
    if (model := state.read(node)) is None:
        return []
    if isinstance(model, Linear):
        labels, facts = model.labels, {"features": f"{model.features:,}"}
        action = Action("coefficients", "Show the coefficients", partial(state.open_coefficients, node))
    else:
        labels = model.trees.labels
        used = ", ".join(f"x[{feature}]\xa0({times:,})" for feature, times in model.uses[:5])
        facts = {"trees": f"{len(model.trees.roots):,}", "depth": f"at most {model.depth:,}", "most tested": used}
        action = Action("trees", "Read the trees", partial(state.open_trees, node))
    facts["classes"] = one_line(listing([*map(str, labels[:1000].tolist())], 10), 300)
    fields = [Field(f"model:{name}", name, value) for name, value in facts.items() if value]
    return [*fields, Field("model:open", "", "", "buttons", actions=[action])]
