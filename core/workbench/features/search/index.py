"""What a query finds, as the rows of a list."""

from dataclasses import dataclass
from typing import NamedTuple

from onnxlens.core.blocks.origins import short_path
from onnxlens.core.document.search import FILTERS, SearchTable
from onnxlens.core.graph.index import GraphNode, ModelIndex, TypeSource
from onnxlens.core.operators.record import operator_of
from onnxlens.core.progress import Progress
from onnxlens.core.scene.scene import ValueRef
from onnxlens.core.wording import one_line

HINT = "op:Conv  attr:axis=1  shape:384  type:int64  weight:bias  /regex/"


class Hit(NamedTuple):
    subject: GraphNode | ValueRef
    title: str
    detail: str
    tint: str


@dataclass(frozen=True)
class Results:
    hits: list[Hit]  # the first of them, best first
    total: int
    subjects: list[GraphNode | ValueRef]  # all of them

    @property
    def summary(self) -> str:
        if not self.total:
            return f"Nothing found. Filters: {HINT}"
        return f"{self.total:,} found" + (
            f", the first {len(self.hits):,} listed" if self.total > len(self.hits) else ""
        )


class SearchIndex:
    """A snapshot of one revision. An edit that comes while it is made makes it obsolete anyway."""

    def __init__(self, index: ModelIndex, type_of: TypeSource, progress: Progress | None = None) -> None:
        self._type_of = type_of
        self._table = table = SearchTable(index, type_of)
        self.subjects: list[GraphNode | ValueRef] = [*table.nodes, *map(ValueRef._make, table.values)]
        self.columns = {key: table.column(key, progress) for key in FILTERS}

    def search(self, query: str, limit: int = 300) -> Results:
        """Raises QueryError for a pattern that is not one."""
        subjects = [self.subjects[number] for number in self._table.matching(query)]
        return Results([self._hit(subject) for subject in subjects[:limit]], len(subjects), subjects)

    def _hit(self, subject: GraphNode | ValueRef) -> Hit:
        if isinstance(subject, GraphNode):
            name = short_path(subject, subject.name or next(iter(subject.outputs), ""))
            return Hit(subject, one_line(subject.op_type, 80), one_line(name, 200), operator_of(subject).category)
        scope, name = subject
        kind = "input_line" if name in scope.inputs else "output_line" if name in scope.outputs else "card_line"
        path, _, last = short_path(scope.producer(name), name).rpartition("/")
        detail = f"{path}  {self._type_of(scope, name)}".strip() if last else str(self._type_of(scope, name))
        return Hit(subject, one_line(last or name, 200), one_line(detail, 200), kind)
