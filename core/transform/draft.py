"""A private copy of a model's graph for a transform to work on. The open model stays usable and untouched meanwhile."""

from collections import ChainMap, Counter
from collections.abc import Iterator
from typing import Any, cast

from onnx import ModelProto, TensorProto

from onnxlens.core.check.checker import Checker
from onnxlens.core.check.findings import Finding
from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.steps import Step
from onnxlens.core.files.external import external_tensors
from onnxlens.core.graph.change import Change
from onnxlens.core.graph.constants import find_constant
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode, ModelIndex, Scope
from onnxlens.core.graph.names import Names
from onnxlens.core.graph.tensor_fields import tensors_in
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.graph.traversal import all_scopes
from onnxlens.core.graph.types import UNKNOWN, ValueType
from onnxlens.core.operators.facts import NOTHING, Fact, constant_fact
from onnxlens.core.operators.node_view import ConflictError, GraphNodeView, UndecidedError
from onnxlens.core.progress import Progress
from onnxlens.core.transform.report import TransformError


class DraftStore(TensorStore):
    """Reads a model's tensors, and keeps new ones apart, so that a draft that is dropped leaves nothing behind."""

    def __init__(self, base: TensorStore) -> None:
        vars(self).update(vars(base))
        self._base = base
        self._blobs = cast(Any, ChainMap({}, base._blobs))
        self._typed = cast(Any, ChainMap({}, base._typed))

    def hand_over(self, proto: ModelProto) -> None:
        """Give the model's own store the new tensors that this proto holds."""
        new = cast(Any, self._blobs).maps[0]
        for tensor in tensors_in(proto) if new else ():
            if (token := tensor.raw_data) in new:
                self._base._blobs[token] = new[token]


class Draft(Editor):
    """An editor without undo. A new name differs from every name that any of the model's graphs has had.

    Facts are those of the last `infer`. They stay true through changes that keep what each named value holds.
    """

    def __init__(self, proto: ModelProto, store: TensorStore, progress: Progress) -> None:
        self.store = DraftStore(store)
        super().__init__(ModelIndex(proto, self.store))
        self.progress = progress
        self.checker = Checker(self.index)
        self.changes: Counter[str] = Counter()
        self.notes: list[str] = []
        self.twins: dict[GraphNode, GraphNode] = {}  # for each node of the open model, its copy here
        self.origins: dict[GraphNode, GraphNode] = {}  # for a new node, the older one that it does a part of
        self.interim_facts: dict[tuple[Scope, str], Fact] = {}  # of new values, until the next `infer`
        self._unchecked = Change()
        self.rescan()

    def rescan(self) -> None:
        """Note which names are taken, and where large new constants belong."""
        self._is_external = _is_mostly_external(self.index)
        scopes = self.index.scopes.values()
        lists = ((each.producers, each.consumers, each.inputs, each.initializers, each.value_info) for each in scopes)
        self.value_names = Names(name for group in lists for names in group for name in names)
        self.value_names.taken.update(name for scope in scopes for name in scope.sparse_initializers)
        self.node_names = Names(node.name for node in self.index.nodes.values())

    def apply(self, step: Step) -> None:
        self.progress.check()
        step.apply(self._unchecked)
        self.index.revise()

    def new_value_name(self, scope: Scope, stem: str) -> str:
        return self.value_names.fresh(stem, scope.home)

    def new_node_name(self, stem: str) -> str:
        return self.node_names.fresh(stem)

    def new_tensor(self, name: str, array: Array, like: TensorProto | None = None) -> TensorProto:
        """A large one is external if most of the model's data is."""
        tensor = super().new_tensor(name, array, like)
        if like is None and self._is_external and self.store.stored(tensor.raw_data):
            tensor.data_location = TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value="new")  # a save chooses the real one
        return tensor

    def note(self, sentence: str) -> None:
        if sentence and sentence not in self.notes:
            self.notes.append(sentence)

    def origin_of(self, node: GraphNode) -> GraphNode:
        """The node to name to the user, who has never seen those that a rewrite has added."""
        return self.origins.get(node, node)

    def scopes(self) -> Iterator[Scope]:
        """Every graph and function body, outer ones first. Those that go meanwhile are left out."""
        return (scope for scope in all_scopes(self.index) if scope.alive)

    def nodes(self) -> Iterator[GraphNode]:
        return (node for scope in self.scopes() for node in list(scope.nodes) if node.alive)

    def infer(self) -> None:
        """Bring the facts up to date."""
        self.checker.invalidate(self._unchecked)
        self._unchecked = Change()
        self.interim_facts.clear()
        while not self.checker.work(0.05):
            self.progress.check()

    def errors(self) -> list[Finding]:
        self.infer()
        return [finding for finding in self.checker.findings() if finding.severity == "error"]

    def type_of(self, scope: Scope, name: str) -> ValueType:
        """In a function's body, this is what its present calls have in common."""
        return self.checker.known_type(scope, name) if name else UNKNOWN

    def fact(self, scope: Scope, name: str) -> Fact:
        """What a rewrite may rely on. It leaves out what follows an error, or depends on a function's callers."""
        home = scope.home(name) if name else None
        if home is None:
            return NOTHING
        found = None if self.index.function_scopes and home.root.is_function else self.checker.inferred(home, name)
        if found is None:
            tensor = find_constant(home, name)
            return Fact(tensor.type) if tensor else NOTHING
        if found.doubtful:
            return NOTHING
        completed = self.checker.known_type(home, name)  # this adds the declared type, which is all that an input has
        return found if completed == found.type else Fact(completed, found.items)

    def latest_fact(self, scope: Scope, name: str) -> Fact:
        """Like `fact`, with what is known of new values, and in a function with what its present calls share."""
        if (scope, name) in self.interim_facts:
            return self.interim_facts[scope, name]
        if (known := self.type_of(scope, name)).kind == "unknown" and (tensor := find_constant(scope, name)):
            return constant_fact(tensor)
        return Fact(known, self.fact(scope, name).items)

    def attribute(self, node: GraphNode, name: str, default: Any = None) -> Any:
        """The node's value, or else the schema's default, or else `default`."""
        try:
            return GraphNodeView(node).attribute(name, default)
        except (ConflictError, UndecidedError) as error:
            raise TransformError(f"Fix {node.describe()} first: {error}.", [node]) from None


def _is_mostly_external(index: ModelIndex) -> bool:
    outside = sum(index.store.tensor(each).byte_size for each in external_tensors(index.proto))
    return outside > 0 and 2 * outside > sum(index.store.tensor(each).byte_size for each in tensors_in(index.proto))
