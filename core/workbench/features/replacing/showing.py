"""The matches as a person sees them: lit on the picture, and listed under it."""

from collections.abc import Sequence
from functools import partial

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.patterns.match import Match
from onnxlens.core.wording import count, one_line
from onnxlens.core.workbench.colouring import Colouring, Groups, Legend, Tint
from onnxlens.core.workbench.context import FeatureState, Workbench
from onnxlens.core.workbench.features.replacing.matches import Matches
from onnxlens.core.workbench.forms import Action, Field, Form, Section, Table, table_field
from onnxlens.core.workbench.requests import RunCommand

_SHEET = "Matches"
_MOST_ROWS = 2000
_COLUMNS = ("Block", "Ends in", "Gives", "Nodes")
_TICKED, _UNTICKED = Tint("accent", "match"), Tint("heat0", "unticked")


class MatchDisplay(FeatureState):
    """The picture gets its earlier colours back once neither the list nor the dialog is open."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self._matches = Matches.of(bench)
        self._colouring = Colouring(_SHEET, self._tints, lasting=True)
        self._displaced: Colouring | None = None
        self._is_lit = self._has_dialog = False
        self._matches.changed.connect(self._refresh)
        bench.selection.changed.connect(self._refresh_list)
        bench.changed.connect(self._follow_panels)

    @property
    def is_listed(self) -> bool:
        return _SHEET in self.bench.sheets.titles

    def open_list(self) -> None:
        self.bench.open_sheet(_SHEET, self._form, self._light)
        self._light()

    def close_list(self) -> None:
        self.bench.sheets.close(_SHEET)

    def follow_dialog(self, is_open: bool) -> None:
        self._has_dialog = is_open
        self._light() if is_open else self._follow_panels("sheet")

    def _light(self) -> None:
        self._is_lit = True
        if self.bench.colouring is not self._colouring:
            self._displaced = self.bench.colouring
            self.bench.colour_by(self._colouring)

    def _follow_panels(self, topic: str) -> None:
        if topic == "sheet" and self._is_lit and not (self._has_dialog or self.is_listed):
            self._is_lit = False
            self._matches.rest()
            if self.bench.colouring is self._colouring:
                earlier = self._displaced
                self.bench.colour_by(earlier if earlier and earlier.lasting and earlier.is_current() else None)

    def _refresh(self) -> None:
        self._refresh_list()
        if self.bench.colouring is self._colouring:
            self.bench.tell("tints")

    def _refresh_list(self) -> None:
        if self.bench.sheets.current == _SHEET:
            self.bench.sheet.refresh()

    def _tints(self, groups: Groups) -> tuple[list[Tint | None], Legend]:
        matches = self._matches
        owners = {node: match for match in matches.found.matches for node in _with_owners(match)}

        def tint(nodes: Sequence[GraphNode]) -> Tint | None:
            inside = {owners[node] for node in nodes if node in owners}
            ticked = sum(map(matches.is_ticked, inside))
            kind = _TICKED if ticked else _UNTICKED
            if len(nodes) > 1:
                return (
                    kind._replace(label=count(ticked, "match", "matches") if ticked else kind.label) if inside else None
                )
            is_end = any(nodes[0] is match.result_nodes[0] or nodes[0] not in match.nodes for match in inside)
            return kind._replace(label=kind.label * is_end) if inside else None

        has_unticked = len(matches.ticked) < len(matches.found.matches)
        return [tint(nodes) for nodes in groups], [_TICKED, *[_UNTICKED] * has_unticked]

    def _form(self) -> Form:
        bench, matches = self.bench, self._matches
        listed, selected = matches.found.matches[:_MOST_ROWS], set(bench.selection.nodes)
        first = 0 if any(matches.blocks.values()) else 1  # a small model has no blocks
        columns, rows = _COLUMNS[first:], [self._row(match)[first:] for match in listed]
        current = next((row for row, match in enumerate(listed) if selected.issuperset(match.result_nodes)), -1)
        ticks = [matches.is_ticked(match) for match in listed]
        table = Table(columns, rows, current, min(len(rows), 8), (len(columns) - 1,), ticks=ticks)
        field = table_field(
            "matches", table, lambda k: self._visit(listed[k]), tick=lambda k: matches.toggle(listed[k])
        )
        if more := len(matches.found.matches) - len(listed):
            field.detail = f"{more:,} more are not listed"
        fields = [Field("error", "", str(matches.error), "error")] if matches.error else [field] * bool(rows)
        is_all = all(ticks)
        actions = [
            Action("tick", "Untick all" if is_all else "Tick all", partial(matches.tick_only, [] if is_all else None)),
            Action("select", "Select", lambda: bench.select(node for each in matches.ticked for node in each.nodes)),
        ] * bool(rows)
        actions.append(Action("replace", "Replace…", self._replace, primary=True))
        return Form("matches", _SHEET, [Section("", fields)], matches.summary, actions=actions)

    def _row(self, match: Match) -> tuple[str, ...]:
        last, kind = match.result_nodes[0], self.bench.type_of(match.scope, match.results[0])
        name = last.name or f"{last.op_type} → {match.results[0]}"
        cells = (self._matches.blocks.get(match) or "—", name, str(kind))
        return (*(one_line(each, 160) for each in cells), f"{len(match.nodes):,}")

    def _visit(self, match: Match) -> None:
        self.bench.select(match.nodes)
        self.bench.reveal(match.result_nodes[0])

    def _replace(self) -> None:
        """It is for the list, whatever has been selected since."""
        if not self._matches.holds(self.bench.selection.nodes):
            self.bench.select([])
        self.bench.request(RunCommand("replace"))


def _with_owners(match: Match) -> list[GraphNode]:
    """A match in a subgraph shows on the nodes that hold it too."""
    nodes, scope = [*match.nodes], match.scope
    while scope.owner:
        nodes.append(scope.owner)
        scope = scope.owner.scope
    return nodes
