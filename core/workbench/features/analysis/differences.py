"""The differences between two models, on one picture of both."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from onnxlens.core.analysis.cost.cost import Cost, cost, open_dimensions
from onnxlens.core.analysis.diff.diff import Diff, diff
from onnxlens.core.analysis.diff.differences import Difference, NodeOrValue
from onnxlens.core.blocks.hierarchy import Hierarchy, is_inlined
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.operators.facts import Fact
from onnxlens.core.progress import Progress
from onnxlens.core.scene.scene import ValueRef
from onnxlens.core.transform.copying import model_from
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.colouring import Colouring, Groups, Legend, Tint
from onnxlens.core.workbench.context import FeatureState, Workbench
from onnxlens.core.workbench.features.analysis.side_by_side import cost_table, difference_form, node_form
from onnxlens.core.workbench.features.analysis.union import Union
from onnxlens.core.workbench.features.inspector.inspector import Inspector
from onnxlens.core.workbench.forms import Action, Field, Form, Section, Table, table_field
from onnxlens.core.workbench.read_only import ReadOnlyModel
from onnxlens.core.workbench.requests import CloseTab, Notice, OpenModel

_SIGNS = {"added": "+", "removed": "−", "changed": "~"}
_OPENED_FOR = 12  # differences up to which the blocks around all of them start open
_PAGE = 300


class DiffPicture(ReadOnlyModel):
    def __init__(self, old: Model, new: Model, titles: tuple[str, str], progress: Progress) -> None:
        """The models must be copies that nothing edits."""
        self.diff: Diff = diff(old, new, progress=progress)
        self.union, self.titles, self.models = Union(self.diff._pairs), titles, (old, new)
        super().__init__(self.union.file, " → ".join(titles))
        for each in self.models:
            while not document_of(each).checker.work(0.05):
                progress.check()
        self.structural = sorted(self.diff.differences, key=_is_bookkeeping)
        self.listed = [*self.structural, *self.diff.renamed]
        self.places = [self._place(each) for each in self.listed]
        self.hierarchy = Hierarchy(self.union.file.index.main)  # here, since this is made behind the face
        self.apply: Callable[[], None] | None = None  # of a preview: makes the new model of the old
        self.remarks: Sequence[Field] = ()  # of a preview: what its transform reports
        self.originals = {ours: node for node, ours in self.union.nodes.items()}

    def _ours(self, place: NodeOrValue) -> GraphNode | ValueRef | None:
        if isinstance(place, GraphNode):
            readers = (self.diff._pairs.nodes.get(each) for name in place.outputs for each in place.scope.readers(name))
            return self.union.nodes.get(place) or next((self.union.nodes[each] for each in readers if each), None)
        found = place and ValueRef(*self.union.value(*place))
        return found if found and found.scope.home(found.name) else None

    def _place(self, difference: Difference) -> GraphNode | ValueRef | None:
        """A weight shows on its first reader."""
        place = self._ours(difference._new or difference._old)
        if difference.what == "initializer" and isinstance(place, ValueRef):
            return next(iter(place.scope.readers(place.name)), place)
        return place

    def known_fact(self, scope: Scope, name: str) -> Fact:
        old, new = (document_of(each).checker for each in self.models)
        if name in self.union.old_values:
            return old.known_fact(*self.union.old_values[name])
        if scope in self.union.new_scopes:
            return new.known_fact(self.union.new_scopes[scope], name)
        return Fact(scope.declared_type(name))


class DiffBrowser(FeatureState):
    """Colours a `DiffPicture`, lists its differences and steps through them."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        assert isinstance(bench.model, DiffPicture)
        self._picture = bench.model
        self._costs: list[Cost] = []
        self._position = -1
        Inspector.of(bench).replacement = self._inspect
        bench.starting.connect(self._prepare)
        bench.drawing.redrawn.connect(self._drawn)

    def _drawn(self) -> None:
        self.bench.drawing.redrawn.disconnect(self._drawn)
        self.bench.jobs.call_soon(self._begin)

    def _marks(self) -> dict[GraphNode, Counter[str]]:
        """By the node that is drawn for it, and for those around a subgraph. A node's own difference comes first."""
        marks: dict[GraphNode, Counter[str]] = {}
        for difference, place in zip(self._picture.structural, self._picture.places, strict=False):
            if not isinstance(place, GraphNode) or _is_bookkeeping(difference):
                continue
            is_itself = self._picture.originals[place] in (difference._old, difference._new)
            hierarchy = self.bench.drawing.builder.hierarchy(place.scope)
            drawn = [place] if place not in hierarchy.inlined else hierarchy.drawn_as(place)
            for node in drawn:
                marks.setdefault(node, Counter())[difference.kind if is_itself and node is place else "part"] += 1
            callers = (
                [each for each in self._picture.union.file.index.nodes.values() if each.function is place.scope]
                if place.scope.is_function
                else []
            )
            while owner := place.scope.owner:
                callers.append(place := owner)
            for node in [*callers, *filter(None, [hierarchy.hosts.get(drawn[0])] if drawn else [])]:
                marks.setdefault(node, Counter())["part"] += 1
        return marks

    def _prepare(self) -> None:
        builder = self.bench.drawing.builder
        builder.keep(self._picture.hierarchy)
        marks = self._marks()
        kinds = {node: next((kind for kind in _SIGNS if kind in found), "changed") for node, found in marks.items()}

        def tint(nodes: Sequence[GraphNode]) -> Tint | None:
            found = Counter(kinds[node] for node in nodes if node in kinds)
            colour = next(iter(found)) if len(found) == 1 else "changed"
            label = " ".join(f"{sign}{found[kind]:,}" for kind, sign in _SIGNS.items() if kind in found)
            return None if not found else Tint(colour, colour if len(nodes) == 1 else label)

        def choose(groups: Groups) -> tuple[list[Tint | None], Legend]:
            return [tint(nodes) for nodes in groups], [Tint(kind, kind) for kind in _SIGNS]

        few = kinds if len(kinds) <= _OPENED_FOR else {}
        around = [block for node in few for block in builder.hierarchy(node.scope).around(node)]
        opened = {block.key: True for block in around} | {f"n{node.id}": True for node in few if node.subgraphs}
        blocks = "folded" if few or not kinds else "auto"
        self.bench.drawing.arrangement = replace(self.bench.drawing.arrangement, blocks=blocks, opened=opened)  # type: ignore[arg-type]
        self.bench.colour_by(Colouring("Differences", choose, lasting=True))
        self.bench.selection.changed.connect(self._follow)

    def _begin(self) -> None:
        def count(progress: Progress) -> list[Cost]:
            return [
                cost(each, dict.fromkeys(open_dimensions(each), 1), progress=progress) for each in self._picture.models
            ]

        def counted(costs: list[Cost]) -> None:
            self._costs = costs
            self.bench.panels["inspector"].refresh()

        self.bench.jobs.start("cost", "Counting", count, counted)
        self.bench.open_sheet("Differences", self._sheet)
        if len(self._picture.diff.differences) <= _OPENED_FOR and any(self._picture.places):
            self.go_to(next(k for k, place in enumerate(self._picture.places) if place))

    def _follow(self) -> None:
        only = self.bench.selection.only
        if (
            only in self._picture.places
            and only is not None
            and (self._position < 0 or self._picture.places[self._position] != only)
        ):
            self._position = self._picture.places.index(only)
            self.bench.sheet.refresh()

    def go_to(self, position: int) -> None:
        self._position = position
        self.bench.go_to(place) if (place := self._picture.places[position]) else self.bench.selection.set([])
        self.bench.panels["inspector"].refresh()
        self.bench.sheet.refresh()

    def step(self, by: int) -> None:
        if self._picture.listed:
            self.go_to((max(self._position, -1 if by > 0 else 0) + by) % len(self._picture.listed))

    def _sheet(self) -> Form:
        start = max(0, self._position - _PAGE // 2) // (_PAGE // 3) * (_PAGE // 3)
        page = self._picture.listed[start : start + _PAGE]
        rows = [
            (one_line(each.subject, 200), each.kind, one_line("; ".join(map(str, each.details)), 200)) for each in page
        ]
        tints = [each.kind if each.is_structural else "" for each in page]
        table = Table(("What", "", "How"), rows, self._position - start, min(len(rows), 8), tints=tints)
        field = table_field("differences", table, lambda row: self.go_to(start + row))
        if len(page) < (total := len(self._picture.listed)):
            field.detail = f"{start + 1:,} to {start + len(page):,} of {total:,}; the list follows the selection"
        actions = [
            Action("previous", "Previous difference", partial(self.step, -1), "chevron-up"),
            Action("next", "Next difference", partial(self.step, 1), "chevron-down"),
        ]
        if apply := self._picture.apply:
            actions.insert(0, Action("apply", "Apply", partial(self._apply, apply), primary=True))
        return Form(
            "differences",
            "Differences",
            [Section("", [*self._picture.remarks, *[field] * bool(rows)])],
            self._picture.diff.summary,
            "",
            actions,
        )

    def _apply(self, apply: Callable[[], None]) -> None:
        apply()
        self.bench.request(CloseTab())

    def _inspect(self) -> Form | None:
        only = self.bench.selection.only
        here = [
            each
            for each, place in zip(self._picture.listed, self._picture.places, strict=True)
            if place == only and only
        ]
        if isinstance(only, GraphNode) and (node := self._picture.originals.get(only)):
            is_new = node.scope.index is self._picture.diff._pairs.new
            before, after = (self._picture.diff._pairs.sources.get(node), node) if is_new else (node, None)
            return node_form(before, after, here, [document_of(each) for each in self._picture.models])
        if here:
            return difference_form(here[0])
        if self.bench.selection.subjects:
            return None
        names = [
            Field(side, side, one_line(title, 200))
            for side, title in zip(("before", "after"), self._picture.titles, strict=True)
        ]
        sections = [
            Section("", names),
            Section("Cost", [cost_table(self._picture.models, self._costs)] if self._costs else []),
        ]
        if self._position >= 0 and self._picture.places[self._position] is None:
            sections += difference_form(self._picture.listed[self._position]).sections
        return Form("diff", "Differences", sections, self._picture.diff.summary, "changed")


def _is_bookkeeping(difference: Difference) -> bool:
    """A constant that comes or goes. If that matters to a reader, the reader has a difference of its own."""
    node = difference._new or difference._old
    is_constant = is_inlined(node) if isinstance(node, GraphNode) else difference.what == "initializer"
    return is_constant and difference.kind != "changed"


def show_differences(
    bench: Workbench,
    old: Model | Callable[[], Model],
    new: Model | Callable[[], Model],
    titles: tuple[str, str] | None = None,
    apply: Callable[[], None] | None = None,
    remarks: Sequence[Field] = (),
) -> None:
    """Open the picture beside the model, once it is worked out in the background."""

    def work(progress: Progress) -> DiffPicture:
        return picture_of(
            old if isinstance(old, Model) else old(), new if isinstance(new, Model) else new(), progress, titles
        )

    def done(picture: DiffPicture) -> None:
        picture.apply, picture.remarks = apply, remarks
        bench.request(
            OpenModel(picture) if picture.diff or picture.diff.renamed else Notice("There are no differences.")
        )

    bench.jobs.start("analysis", "Finding the differences", work, done)


def picture_of(old: Model, new: Model, progress: Progress, titles: tuple[str, str] | None = None) -> DiffPicture:
    first, second = document_of(old), document_of(new)
    copies = [model_from(each.file.snapshot(), each.index.store, each.file.data_folder) for each in (first, second)]
    return DiffPicture(copies[0], copies[1], titles or (first.title, second.title), progress)
