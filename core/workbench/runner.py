"""Running and stepping from a face. The debugger is only touched in the background; the face reads snapshots."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from psygnal import Signal

from onnxlens.core.debug.debugger import Debugger
from onnxlens.core.debug.samples import sample_inputs
from onnxlens.core.document.handles import Node
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.errors import CancelledError, Error, RunError
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.progress import Progress
from onnxlens.core.workbench.element_text import describe_value
from onnxlens.core.workbench.jobs import Jobs

_MOST_RESULTS = 200


class Computed(NamedTuple):
    value: Any
    type: str
    summary: str


@dataclass(frozen=True)
class RunState:
    position: int = 0
    total: int = 0
    last: GraphNode | None = None
    next: GraphNode | None = None
    done: frozenset[GraphNode] = frozenset()
    results: tuple[str, ...] = ()  # the names of what the run is for, as far as they are computed
    values: dict[str, Computed] = field(default_factory=dict)  # the results, and what is around `last` or is watched
    error: str = ""
    failed: GraphNode | None = None


class Runner:
    changed = Signal()

    def __init__(self, model: Model, jobs: Jobs, watched: Callable[[], list[str]]) -> None:
        """`watched` names the values that the face wants to see beside the run's own."""
        self._model, self._document, self._jobs, self._watched = model, document_of(model), jobs, watched
        self.debugger: Debugger | None = None
        self.nodes: list[GraphNode] | None = None  # the selection being run, or None for the whole model
        self.dims: dict[str, int] = {}
        self.state: RunState | None = None  # None while there is no run
        self.stale = False  # an edit came after the state was taken
        self._moving = False

    def adopt(self, debugger: Debugger) -> None:
        """Show a debugger that someone else made."""
        self._take(debugger)
        self.state = RunState()
        self.refresh()

    def start(self, nodes: list[GraphNode] | None, to_the_end: bool) -> None:
        self.stop()
        self.nodes, self.state, dims = nodes, RunState(), dict(self.dims)
        handles = None if nodes is None else [Node(self._document, node) for node in nodes]

        def begin(progress: Progress) -> None:
            debugger = Debugger(self._model, sample_inputs(self._model, dims), nodes=handles)
            progress.check()
            self._take(debugger)
            debugger.resume(progress=progress) if to_the_end else debugger.step()

        self._move(begin)
        self.changed.emit()

    def _take(self, debugger: Debugger) -> None:
        self.debugger = debugger
        debugger._stepper.changed.connect(self._moved_by_another)

    def _moved_by_another(self) -> None:
        if not self._moving:
            self._jobs.call_soon(self.refresh)

    def stop(self) -> None:
        self._jobs.drop("run")
        if self.debugger is not None:
            self.debugger._stepper.changed.disconnect(self._moved_by_another)
        self.debugger, self.state, self.stale = None, None, False
        self.changed.emit()

    def step(self) -> None:
        self._with_debugger(lambda debugger, _: debugger.step())

    def back(self) -> None:
        self._with_debugger(lambda debugger, _: debugger.back())

    def restart(self) -> None:
        self._with_debugger(lambda debugger, _: debugger.restart())

    def resume(self) -> None:
        self._with_debugger(lambda debugger, progress: debugger.resume(progress=progress))

    def refresh(self) -> None:
        if self.state is not None:
            self._move(None)

    def follow_edit(self) -> None:
        if self.state is not None:
            self.stale = True
            self.changed.emit()
            self.refresh()

    def _with_debugger(self, action: Callable[[Debugger, Progress], object]) -> None:
        self._move(lambda progress: None if self.debugger is None else action(self.debugger, progress))

    def _move(self, action: Callable[[Progress], object] | None) -> None:
        watched, revision = self._watched(), self._document.index.revision

        def work(progress: Progress) -> RunState:
            failure: Error | None = None
            self._moving = True
            try:
                if action:
                    action(progress)
            except CancelledError:
                pass  # a pause: what has run stays
            except Error as error:
                failure = error
            finally:
                self._moving = False
            return self._snapshot(watched, failure, keep_error=action is None and not self.stale)

        def done(state: RunState) -> None:
            self.state, self.stale = state, revision != self._document.index.revision
            self.changed.emit()

        self._jobs.start("run", "Running" if action else "", work, done, queue=True)

    def _snapshot(self, watched: list[str], failure: Error | None, keep_error: bool) -> RunState:
        debugger, before = self.debugger, self.state or RunState()
        error, failed = (before.error, before.failed) if keep_error else _blame(failure)
        if debugger is None:
            return RunState(error=error or before.error, failed=failed or before.failed)
        try:
            last, upcoming = (None if node is None else node._node for node in (debugger.last, debugger.next))
            results = [name for name in self._result_names() if name in debugger.values][:_MOST_RESULTS]
            around = [*(last.outputs if last else ()), *(failed.inputs if failed else ())]
            values = {
                name: _computed(debugger.values[name])
                for name in dict.fromkeys([*results, *around, *watched])
                if name in debugger.values
            }
            done = frozenset(debugger._stepper._cursor.frames[0].steps.nodes[: debugger.position])
            return RunState(
                debugger.position, len(debugger), last, upcoming, done, tuple(results), values, error, failed
            )
        except Error as problem:  # after an edit, what had run may no longer run
            error, failed = _blame(problem)
            return RunState(error=error, failed=failed)

    def _result_names(self) -> Iterable[str]:
        if self.nodes is None:
            return list(self._document.index.main.outputs)
        chosen = set(self.nodes)
        return [
            name
            for node in self.nodes
            for name in filter(None, node.outputs)
            if name in node.scope.outputs
            or not (readers := node.scope.consumers.get(name))
            or not chosen.issuperset(readers)
        ]

    def value(self, name: str) -> Computed | None:
        """A value of the run, if it is at hand and current."""
        return None if self.state is None or self.stale else self.state.values.get(name)


def _computed(value: Any) -> Computed:
    return Computed(value, *describe_value(value))


def _blame(error: Error | None) -> tuple[str, GraphNode | None]:
    node = error.node if isinstance(error, RunError) else None
    return str(error or ""), node._node if isinstance(node, Node) else None
