"""Which tensor is on show, and keeping it current through edits and steps."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from onnxlens.core.analysis.elements import Data
from onnxlens.core.errors import EditError
from onnxlens.core.graph.constants import constant_tensor, find_stored
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.attributes import attribute_value
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.scene.scene import ValueRef
from onnxlens.core.wording import one_line, quoted
from onnxlens.core.workbench.context import FeatureState, Workbench
from onnxlens.core.workbench.features.editing.constants import SharedConstants, write_elements
from onnxlens.core.workbench.features.running.description import RunDescription
from onnxlens.core.workbench.features.running.runner import Runner
from onnxlens.core.workbench.requests import ClearError, Show

if TYPE_CHECKING:
    from onnxlens.core.workbench.features.tensors.plates import Meaning
    from onnxlens.core.workbench.features.tensors.view import TensorView

TensorPlace = ValueRef | tuple[GraphNode, str]  # a value, or a node's attribute


class OpenTensor(FeatureState):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.view: TensorView | None = None
        self.place: TensorPlace | None = None
        self._array_run: RunDescription | None = None
        bench.edited.connect(self.refresh)
        Runner.of(bench).changed.connect(self.refresh)
        Runner.of(bench).watchers.append(lambda: [self.place] if isinstance(self.place, ValueRef) else [])
        SharedConstants.of(bench).copied.connect(self._follow_copy)

    @property
    def readable(self) -> TensorView | None:
        return self.view if self.view and not self.view.fault else None

    @property
    def run(self) -> RunDescription | None:
        """The run that the tensor on show comes from, or None for a stored one."""
        if (place := self.place) is None:
            return self._array_run
        is_computed = isinstance(place, ValueRef) and not self._is_stored(place)
        return Runner.of(self.bench).description if is_computed else None

    @property
    def basis(self) -> str:
        """That run in a few words."""
        if (run := self.run) is None:
            return ""
        return Runner.of(self.bench).origin_of(self.place) if isinstance(self.place, ValueRef) else run.basis

    def _changed(self) -> None:
        self.bench.tell("tensor", "commands")

    def _follow_copy(self, value: ValueRef, copy: ValueRef) -> None:
        if self.place == value:
            self.show(copy)

    def show(self, place: TensorPlace | None) -> None:
        from onnxlens.core.workbench.features.tensors.view import TensorView

        bench = self.bench
        if place and not isinstance(place, ValueRef) and constant_tensor(place[0]) and any(place[0].outputs):
            place = ValueRef(place[0].scope, place[0].outputs[0])  # as a value, a Constant can be edited
        data = None if place is None else self._data(place)
        if isinstance(place, ValueRef) and self._is_stored(place):
            readers = place.scope.readers(place.name)
            is_kernel = any(has_trait(each, Trait.HAS_FILTERS) for each in readers)
            write = partial(self._write, place)
            self._open(place, TensorView(one_line(place.name, 200), data, bench.jobs, write, is_kernel=is_kernel))
        elif isinstance(place, ValueRef) and Runner.of(bench).has(place):
            write, maker = partial(self._write, place), place.scope.producer(place.name)
            operator, meaning = maker.op_type if maker else "input", partial(self._meaning, place)
            self._open(place, TensorView(one_line(place.name, 200), data, bench.jobs, write, operator, False, meaning))
            self.refresh()
            Runner.of(bench).refresh()  # so that it holds on to this value, or computes it again
        elif place is not None and data is not None:
            self._open(place, TensorView(one_line(place[1], 200), data, bench.jobs))
        else:
            self._open(None, None)

    def _meaning(self, value: ValueRef) -> Meaning:
        from onnxlens.core.workbench.features.running.feeding import Feeding
        from onnxlens.core.workbench.features.tensors.plates import Meaning

        feeding, main = Feeding.of(self.bench), self.bench.document.index.main
        if (found := feeding.meanings) is None:
            return Meaning()
        (earlier, fed), tokenizer, picture = feeding.tokens(padded=True), found.tokenizer, found.roles.picture or ""
        words = [one_line(tokenizer.word(each), 24) if tokenizer else str(each) for each in (*earlier, *fed)]
        last = len(feeding.tokens()[1]) - 1 if fed and found.roles.scores else None
        is_fed = feeding.feeds(ValueRef(main, picture)) and (main, picture) not in Runner.of(self.bench).overrides
        photo = feeding.fed.preview if is_fed else None
        return Meaning(found.labels, words, len(fed), last, photo, photo is not None and value == (main, picture))

    def go_to_typed(self, text: str) -> tuple[int, int] | None:
        self.bench.request(ClearError())
        return self.view.go_to_typed(text) if self.view and self.view.rows else None

    def show_array(self, name: str, array: Array, run: RunDescription | None = None, is_kernel: bool = False) -> None:
        """One that is no part of the model, and that no edit changes."""
        from onnxlens.core.workbench.features.tensors.view import TensorView

        self._array_run = run
        self._open(None, TensorView(one_line(name, 200), array, self.bench.jobs, is_kernel=is_kernel))

    def _open(self, place: TensorPlace | None, view: TensorView | None) -> None:
        self.place, self.view = place, view
        if view is not None:
            view.changed.connect(self._changed)
            self.bench.request(Show("tensor"))
        self._changed()

    def _is_stored(self, value: ValueRef) -> bool:
        return value not in Runner.of(self.bench).overrides and find_stored(*value) is not None

    def _write(self, value: ValueRef, positions: Array, elements: Array) -> None:
        """A weight is edited, and a computed value overridden."""
        runner, shown = Runner.of(self.bench), self._data(value)

        def write() -> None:
            if self._is_stored(value):
                write_elements(self.bench, value, positions, elements)
                return
            data = override.value if (override := runner.overrides.get(value)) else shown
            if not isinstance(data, np.ndarray) or runner.state is None:
                raise EditError(f"{quoted(value.name)} is not computed now, so its cells cannot be overridden.")
            changed = np.array(data, order="C")
            changed.reshape(-1)[positions] = elements
            runner.override(value, changed)

        self.bench.edits.when_ready(write)

    def _data(self, place: TensorPlace) -> Data | None:
        if isinstance(place, ValueRef):
            if self._is_stored(place):
                return find_stored(*place)
            computed = Runner.of(self.bench).value(place.name, place.scope)
            return computed.value if computed and isinstance(computed.value, np.ndarray) else None
        attribute, store = place[0].attribute(place[1]), self.bench.document.index.store
        if attribute is None:
            return None
        if attribute.HasField("t") or attribute.HasField("sparse_tensor"):
            return store.tensor(attribute.t if attribute.HasField("t") else attribute.sparse_tensor)
        value = attribute_value(attribute, store)
        return np.array(value, np.float32 if attribute.floats else np.int64 if attribute.ints else object)

    def refresh(self) -> None:
        view, place, runner = self.view, self.place, Runner.of(self.bench)
        if view is None or place is None:
            return
        if (data := self._data(place)) is not None:
            if data is not view.data or view.fault:
                view.show(data)
            elif view.picture == "top":  # its labels may be others now
                view.changed.emit()
        elif not (
            runner.state and isinstance(place, ValueRef) and place.scope.alive and place.scope.defines(place.name)
        ):
            self.show(None)
        elif runner.stale:
            view.withhold("This value is out of date. Computing it again…")
        elif found := runner.value(place.name, place.scope):
            view.withhold(f"This is not a tensor: {found.summary}")
        else:
            view.withhold("Computing this value again…" if runner.has(place) else "Not computed yet at this step.")
