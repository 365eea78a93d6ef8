"""Search as you type: words, "phrases", /patterns/ and filters such as op:Conv, all of which must match."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onnxlens.core.blocks.origins import short_path
from onnxlens.core.errors import Error
from onnxlens.core.graph.elements import element_name
from onnxlens.core.graph.index import GraphNode, ModelIndex, Scope
from onnxlens.core.graph.text import text
from onnxlens.core.graph.traversal import all_scopes
from onnxlens.core.graph.types import ValueType, dim_text
from onnxlens.core.operators.notation import attribute_text
from onnxlens.core.operators.record import operator_of
from onnxlens.core.progress import Progress
from onnxlens.core.scene.labels import TypeSource
from onnxlens.core.scene.scene import ValueRef
from onnxlens.core.wording import one_line

FILTERS = ("op", "name", "value", "weight", "attr", "type", "shape")
HINT = "op:Conv  attr:axis=1  shape:384  type:int64  weight:bias  /regex/"
_TERM = re.compile(r'(?:(\w+):)?("[^"]*"?|\S+)')
_PATTERN = re.compile(r"/(.+)/")
_MAY_EXPLODE = re.compile(r"\)[*+{]|\(\?|([*+?{].*){3}")  # a repeated or special group, or three repeats
_PATIENCE = 2.0  # seconds, for a regular expression over one column
Mask = NDArray[np.bool_]


class QueryError(Error):
    pass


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


class _Column:
    """One searchable text for each entry. Models repeat themselves, so each distinct text is tested once."""

    def __init__(self, texts: list[str]) -> None:
        codes: dict[str, int] = {}
        self.codes = np.array([codes.setdefault(each, len(codes)) for each in texts], np.int32)
        self.texts = [each.lower() for each in codes]

    def where(self, test: Callable[[list[str]], list[bool]]) -> Mask:
        return np.array(test(self.texts), bool)[self.codes]


class SearchIndex:
    """A snapshot of one revision. Its entries are the nodes, then the values, of every graph."""

    def __init__(self, index: ModelIndex, type_of: TypeSource, progress: Progress | None = None) -> None:
        self._type_of = type_of
        self.subjects: list[GraphNode | ValueRef] = []
        rows: list[tuple[str, ...]] = []
        self._type_texts: dict[ValueType, tuple[str, str]] = {}
        with index.lock:
            scopes = [(scope, list(scope.nodes), list(_values(scope))) for scope in all_scopes(index)]
        # Without the lock, so that an edit never waits. One that comes meanwhile makes this index obsolete anyway.
        for scope, nodes, _ in scopes:
            for node in nodes:
                if progress:
                    progress.check()
                attributes = [f"{text(each.name)}={attribute_text(each, index.store)}" for each in node.proto.attribute]
                made = self._texts(scope, node.outputs[0] if node.outputs else "")
                rows.append((node.op_type, node.name, "", "", "\n".join(attributes).replace(" ", ""), *made))
            self.subjects += nodes
        self._nodes = len(rows)
        for scope, _, names in scopes:
            for name in names:
                rows.append(("", "", name, name if scope.has_initializer(name) else "", "", *self._texts(scope, name)))
            self.subjects += [ValueRef(scope, name) for name in names]
        self._columns = {key: _Column([row[k] for row in rows]) for k, key in enumerate(FILTERS)}

    def _texts(self, scope: Scope, name: str) -> tuple[str, str]:
        found = self._type_of(scope, name)
        if found not in self._type_texts:
            kind = element_name(found.element) if found.kind == "tensor" else str(found)
            dims = ",".join(map(dim_text, found.shape or ())).replace(" ", "")
            self._type_texts[found] = (kind, "" if found.shape is None else f",{dims},")
        return self._type_texts[found]

    def search(self, query: str, limit: int = 300) -> Results:
        """Raises QueryError for a pattern that is not one."""
        terms = list(_terms(query))
        if not terms:
            return Results([], 0, [])
        mask, exact = np.ones(len(self.subjects), bool), np.zeros(len(self.subjects), bool)
        for key, word in terms:
            mask &= self._matches(key, word)
            for column in () if key else ("op", "name", "value"):
                exact |= self._equal(column, word)
        found = np.concatenate([np.flatnonzero(mask & exact), np.flatnonzero(mask & ~exact)]).tolist()
        subjects = [self.subjects[number] for number in found]
        return Results([self._hit(subject) for subject in subjects[:limit]], len(found), subjects)

    def _equal(self, key: str, word: str) -> Mask:
        word = word.lower()
        return self._columns[key].where(lambda texts: [each == word for each in texts])

    def _matches(self, key: str, word: str) -> Mask:
        if key == "op" and (whole := self._equal(key, word)).any():  # op:Conv does not mean ConvTranspose too
            return whole
        found = np.zeros(len(self.subjects), bool)
        for column in [key] if key else FILTERS:
            found |= self._columns[column].where(_test(column, word))
        if key == "name":
            found |= self._columns["value"].where(_test(key, word))
        return found

    def _hit(self, subject: GraphNode | ValueRef) -> Hit:
        if isinstance(subject, GraphNode):
            name = short_path(subject, subject.name or next(iter(subject.outputs), ""))
            return Hit(subject, one_line(subject.op_type, 80), one_line(name, 200), operator_of(subject).category)
        scope, name = subject
        kind = "input_line" if name in scope.inputs else "output_line" if name in scope.outputs else "card_line"
        path, _, last = short_path(scope.producer(name), name).rpartition("/")
        detail = f"{path}  {self._type_of(scope, name)}".strip() if last else str(self._type_of(scope, name))
        return Hit(subject, one_line(last or name, 200), one_line(detail, 200), kind)


def _values(scope: Scope) -> Iterator[str]:
    return iter(
        dict.fromkeys(
            [*scope.inputs, *scope.outputs, *scope.initializers, *scope.sparse_initializers, *scope.producers]
        )
    )


def _terms(query: str) -> Iterator[tuple[str, str]]:
    for found in _TERM.finditer(query):
        key, word = (found[1].lower(), found[2]) if (found[1] or "").lower() in FILTERS else ("", found[0])
        if word.strip('"') and not (word.endswith(":") and word[:-1].lower() in FILTERS):
            yield key, word.strip('"')


def _test(column: str, word: str) -> Callable[[list[str]], list[bool]]:
    # Names are full of slashes, so '/encoder/layer.0/' must also find what it spells.
    needle = word.lower()
    if column == "shape":
        needle = "," + ",".join(filter(None, re.split(r"[,×\[\]]|(?<=\d)x|x(?=\d)", needle))) + ","
    if found := _PATTERN.fullmatch(word):
        return partial(_matching, found[1], needle)
    if column == "attr" and re.search(r"=([^\[]+|.*\])$", needle):  # a whole value: group=2 is not group=24
        return lambda texts: [f"{needle}\n" in f"{each}\n" for each in texts]
    if column == "type":  # int8 is not uint8
        whole = re.compile(rf"(?<![a-z]){re.escape(needle)}" + r"(?!\d)" * needle[-1].isdigit())
        return lambda texts: [bool(whole.search(each)) for each in texts]
    return lambda texts: [needle in each for each in texts]


def _matching(pattern: str, needle: str, texts: list[str]) -> list[bool]:
    import regex  # unlike re it can give up, and a pattern that is half typed may take years

    deadline = time.monotonic() + _PATIENCE
    unwatched = 0 if _MAY_EXPLODE.search(pattern) else 200  # characters; a timeout costs more than a plain search

    def matches(text: str) -> bool:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return bool(search(text) if len(text) <= unwatched else search(text, timeout=left))

    try:
        search = regex.compile(pattern, regex.IGNORECASE | regex.MULTILINE).search
        return [bool(each) and (needle in each or matches(each)) for each in texts]
    except regex.error as error:
        raise QueryError(f"/{one_line(pattern, 60)}/ is not a regular expression: {error}.") from None
    except TimeoutError:
        raise QueryError(
            f"/{one_line(pattern, 60)}/ takes too long. Try it without a repeat inside a repeat."
        ) from None
