"""Which tensor is on show, and keeping it current through edits and steps."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from onnxlens.core.analysis.elements import Data
from onnxlens.core.graph.constants import constant_tensor, find_stored
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.attributes import attribute_value
from onnxlens.core.scene.scene import ValueRef
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.editing.constants import write_elements
from onnxlens.core.workbench.requests import Show
from onnxlens.core.workbench.tensor_view import TensorView

if TYPE_CHECKING:
    from onnxlens.core.workbench.workbench import Workbench

TensorPlace = ValueRef | tuple[GraphNode, str]  # a value, or a node's attribute


class OpenTensor:
    def __init__(self, bench: "Workbench", changed: Callable[[], None]) -> None:
        self._bench, self._changed = bench, changed
        self.view: TensorView | None = None
        self.place: TensorPlace | None = None

    def show(self, place: TensorPlace | None) -> None:
        bench = self._bench
        if place and not isinstance(place, ValueRef) and constant_tensor(place[0]) and any(place[0].outputs):
            place = ValueRef(place[0].scope, place[0].outputs[0])  # as a value, a Constant can be edited
        data = None if place is None else self._data(place)
        if isinstance(place, ValueRef) and self._is_stored(place):
            self._open(place, TensorView(one_line(place.name, 200), data, bench.jobs, partial(self._write, place)))
        elif isinstance(place, ValueRef) and bench.runner.has(place):
            write, maker = partial(self._write, place), place.scope.producer(place.name)
            self._open(
                place,
                TensorView(one_line(place.name, 200), data, bench.jobs, write, maker.op_type if maker else "input"),
            )
            self.refresh()
            bench.runner.refresh()  # so that it holds on to this value, or computes it again
        elif place is not None and data is not None:
            self._open(place, TensorView(one_line(place[1], 200), data, bench.jobs))
        else:
            self._open(None, None)

    def show_array(self, name: str, array: Array) -> None:
        """One that is no part of the model, and that no edit changes."""
        self._open(None, TensorView(one_line(name, 200), array, self._bench.jobs))

    def _open(self, place: TensorPlace | None, view: TensorView | None) -> None:
        self.place, self.view = place, view
        if view is not None:
            view.changed.connect(self._changed)
            self._bench.request(Show("tensor"))
        self._changed()

    def _is_stored(self, value: ValueRef) -> bool:
        return value not in self._bench.runner.overrides and find_stored(*value) is not None

    def _write(self, value: ValueRef, positions: Array, elements: Array) -> None:
        """A weight is edited, and a computed value overridden."""
        if self._is_stored(value):
            write_elements(self._bench, value, positions, elements)
        elif isinstance(data := self._data(value), np.ndarray) and (debugger := self._bench.runner.debugger):
            changed = np.array(data, order="C")
            changed.reshape(-1)[positions] = elements
            debugger._stepper.override(*value, changed)

    def _data(self, place: TensorPlace) -> Data | None:
        if isinstance(place, ValueRef):
            if self._is_stored(place):
                return find_stored(*place)
            computed = self._bench.runner.value(place.name, place.scope)
            return computed.value if computed and isinstance(computed.value, np.ndarray) else None
        attribute, store = place[0].attribute(place[1]), self._bench.document.index.store
        if attribute is None:
            return None
        if attribute.HasField("t") or attribute.HasField("sparse_tensor"):
            return store.tensor(attribute.t if attribute.HasField("t") else attribute.sparse_tensor)
        value = attribute_value(attribute, store)
        return np.array(value, np.float32 if attribute.floats else np.int64 if attribute.ints else object)

    def refresh(self) -> None:
        view, place, runner = self.view, self.place, self._bench.runner
        if view is None or place is None:
            return
        if (data := self._data(place)) is not None:
            if data is not view.data or view.fault:
                view.show(data)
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
