"""Stepping through a model, forwards and backwards."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from psygnal import Signal

from onnxlens.core.debug.nonfinite import makes_nonfinite
from onnxlens.core.debug.request import given_values, public_errors, scope_of
from onnxlens.core.debug.trace import Trace
from onnxlens.core.document.handles import Node
from onnxlens.core.document.model import Model, document_of, graph_node
from onnxlens.core.errors import NotFoundError
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.progress import Progress
from onnxlens.core.run.context import RunContext
from onnxlens.core.run.interpreter import require_inputs
from onnxlens.core.run.operation import Operation
from onnxlens.core.run.registry import KernelRegistry
from onnxlens.core.run.values import Value, detached, frozen
from onnxlens.core.wording import quoted


class Debugger:
    """Runs a model, or a selection of `nodes`, one node at a time. `len` gives the number of steps.

    It follows edits to the model: what depended on a change is computed again when it is next needed.
    """

    _moved = Signal()  # after the position changed, on the thread that changed it

    def __init__(
        self,
        model: Model,
        inputs: Mapping[str, Any],
        *,
        nodes: Iterable[Node | str] | None = None,
        seed: int = 0,
        kernels: KernelRegistry | None = None,
    ) -> None:
        self.model = model
        self.break_on_nonfinite = False
        self._document = document_of(model)
        self._planner = self._document.interpreter(kernels).planner
        self._selection = None if nodes is None else [graph_node(model, node) for node in nodes]
        self._seed = seed
        self._breakpoints: set[GraphNode] = set()
        self._lock = threading.RLock()  # of the trace and the position; taken after the index's, never before
        self._revision = -1
        self._steps: list[Operation] = []
        self._made_at: dict[str, int] = {}  # the position from which a value counts as computed
        self._position = 0
        self._stopped_at: GraphNode | None = None
        self._trace: Trace | None = None
        with self._document.index.lock:
            given = given_values(self._document, scope_of(self._document, self._selection or [], []), inputs)
        self._given = {name: frozen(detached(value)) for name, value in given.items()}
        self._current_trace()

    def __len__(self) -> int:
        self._current_trace()
        return len(self._steps)

    def __bool__(self) -> bool:
        return True

    @property
    def position(self) -> int:
        """How many steps have been taken."""
        self._current_trace()
        return self._position

    @property
    def last(self) -> Node | None:
        """The node that ran last."""
        return self._node_at(self.position - 1)

    @property
    def next(self) -> Node | None:
        """The node about to run."""
        return self._node_at(self.position)

    @property
    def values(self) -> Mapping[str, Any]:
        """The inputs and every value computed so far, read-only."""
        return _Values(self)

    def step(self) -> Node | None:
        """Run one node and return it; None at the end. If it fails, it stays the next one."""
        node = self.next
        if node is not None:
            self._advance(Progress(), watch=False)
            self._moved.emit()
        return node

    def back(self) -> Node | None:
        """Take the last step back and return its node; None at the start."""
        node = self.last
        if node is not None:
            self._move_to(self._position - 1)
        return node

    def restart(self) -> None:
        """Go back to before the first node. Breakpoints stay."""
        self._move_to(0)
        self._stopped_at = None

    def break_at(self, node: Node | str, enabled: bool = True) -> None:
        """Make `resume` stop before this node, or no longer."""
        target = graph_node(self.model, node)
        self._breakpoints.add(target) if enabled else self._breakpoints.discard(target)

    def resume(self, *, progress: Progress | None = None) -> None:
        """Run to the next breakpoint, or to the end."""
        progress = progress or Progress()
        try:
            while self.position < len(self._steps):
                node = self._steps[self._position].node
                if node in self._breakpoints and node is not self._stopped_at:
                    self._stopped_at = node
                    return
                progress.report(self._position, len(self._steps))
                if self._advance(progress, watch=self.break_on_nonfinite, stop=False):
                    return
        finally:
            self._moved.emit()

    def _advance(self, progress: Progress, *, watch: bool, stop: bool = True) -> bool:
        """Run the next node. True if it is watched and makes NaN or inf."""
        trace, context = self._current_trace(), RunContext(self._seed, progress)
        with self._lock, public_errors(self._document):
            operation = self._steps[self._position]
            outputs = trace.values([name for name in operation.outputs if name in trace.makers], context)
            self._position += 1
            self._stopped_at = self._pending() if stop else None
            return watch and makes_nonfinite(trace.values(operation.inputs, context), outputs)

    def _move_to(self, position: int) -> None:
        with self._lock:
            self._position = position
            self._stopped_at = self._pending()
        self._moved.emit()

    def _pending(self) -> GraphNode | None:
        return self._steps[self._position].node if self._position < len(self._steps) else None

    def _node_at(self, position: int) -> Node | None:
        node = self._steps[position].node if 0 <= position < len(self._steps) else None
        return None if node is None else Node(self._document, node)

    def _value(self, name: str) -> Value:
        trace = self._current_trace()
        with self._lock, public_errors(self._document):
            return trace.values([name], RunContext(self._seed))[0]

    def _current_trace(self) -> Trace:
        index = self._document.index
        if self._trace is None or self._revision != index.revision:
            with index.lock, self._lock, public_errors(self._document):
                self._trace = self._plan_again()
                self._revision = index.revision
        return self._trace

    def _plan_again(self) -> Trace:
        whole = self._selection is None
        selection = [node for node in self._selection or () if node.alive]
        scope = scope_of(self._document, selection, [])
        outputs = list(scope.outputs) if whole else [name for node in selection for name in node.outputs if name]
        plan = self._planner.plan(scope, self._given, outputs)
        require_inputs(plan, scope, self._given)
        trace = Trace(plan, self._given)
        if self._trace is not None:
            trace.inherit(self._trace)
        chosen = set(selection)
        steps = [each for each in plan.operations if each.node is not None and (whole or each.node in chosen)]
        self._position = _same_place(self._steps, self._position, steps)
        self._steps = steps
        self._made_at = dict.fromkeys(self._given, 0)
        for position, operation in enumerate(steps):
            for name in operation.inputs:  # a selection's boundary is computed upstream when it is asked for
                if name in trace.makers and trace.makers[name].node is not None:
                    self._made_at.setdefault(name, position)
            for name in filter(None, operation.outputs):
                self._made_at.setdefault(name, position + 1)
        return trace


def _same_place(before: list[Operation], position: int, now: list[Operation]) -> int:
    """After the last node that had run, but never past one that had not."""
    done = {operation.node for operation in before[:position]}
    waiting = {operation.node for operation in before[position:]}
    place = 0
    for count, operation in enumerate(now, 1):
        if operation.node in waiting:
            break
        if operation.node in done:
            place = count
    return place


class _Values(Mapping[str, Any]):
    def __init__(self, debugger: Debugger) -> None:
        self._debugger = debugger

    def __contains__(self, name: object) -> bool:
        position = self._debugger.position
        return isinstance(name, str) and self._debugger._made_at.get(name, position + 1) <= position

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise NotFoundError(f"{quoted(str(name))} has not been computed.")
        return self._debugger._value(name)

    def __iter__(self) -> Iterator[str]:
        position = self._debugger.position
        return iter([name for name, made_at in self._debugger._made_at.items() if made_at <= position])

    def __len__(self) -> int:
        return sum(1 for _ in self)
