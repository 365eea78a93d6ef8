"""Stepping through a model, forwards and backwards."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from onnxlens.core.debug.breakpoints import switched
from onnxlens.core.debug.conditions import parse_condition
from onnxlens.core.debug.stepper import Stepper
from onnxlens.core.debug.store import VALUES_BUDGET
from onnxlens.core.display import Displayed
from onnxlens.core.document.handles import Node
from onnxlens.core.document.model import Model, document_of, graph_node
from onnxlens.core.errors import NotFoundError, RunError
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.inputs.request import scope_of, selected
from onnxlens.core.progress import Progress
from onnxlens.core.run.registry import KernelRegistry
from onnxlens.core.wording import quoted


class Debugger(Displayed):
    """Runs a model, or a selection of `nodes`, one node at a time. `len` gives the number of steps.

    It follows edits to the model: what depended on a change is computed again when it is next needed. So is a value
    that was dropped to keep within `budget` bytes.
    """

    __slots__ = ("__weakref__", "_document", "_stepper", "model")  # so that assigning a misspelt setting is an error

    def __init__(
        self,
        model: Model,
        inputs: Mapping[str, Any],
        *,
        nodes: Iterable[Node | str] | Node | str | None = None,
        seed: int = 0,
        kernels: KernelRegistry | None = None,
        budget: int = VALUES_BUDGET,
    ) -> None:
        if budget < 0:
            raise RunError(f"The budget is a number of bytes from 0 up, not {budget}.")
        self.model = model
        self._document = document_of(model)
        selection = None if nodes is None else selected(model, nodes)
        self._stepper = Stepper(self._document, inputs, selection, seed, kernels, budget)

    def __len__(self) -> int:
        with self._stepper.reading() as cursor:
            return len(cursor.frames[0].steps)

    def __repr__(self) -> str:
        return f"<Debugger of {quoted(self._document.title)}>"

    def __bool__(self) -> bool:
        return True

    @property
    def position(self) -> int:
        """How many steps have been taken, not counting those inside bodies."""
        with self._stepper.reading() as cursor:
            return cursor.frames[0].position

    @property
    def last(self) -> Node | None:
        """The node that ran last."""
        with self._stepper.reading() as cursor:
            return self._handle(cursor.last)

    @property
    def next(self) -> Node | None:
        """The node about to run. At the end of a body, that is the node that called it."""
        with self._stepper.reading() as cursor:
            return self._handle(cursor.next)

    @property
    def stack(self) -> tuple[tuple[Node, int | None], ...]:
        """The nodes that have been stepped into, outermost first, each with its iteration if it is a loop."""
        with self._stepper.reading() as cursor:
            visits = [frame.visit for frame in cursor.frames if frame.visit]
            return tuple((Node(self._document, each.node), each.call.iteration) for each in visits if each.call)

    @property
    def reason(self) -> str:
        """A sentence on the breakpoint that stopped the latest move, or ''."""
        with self._stepper.reading():
            return self._stepper.stop.message if self._stepper.stop else ""

    @property
    def values(self) -> Mapping[str, Any]:
        """The inputs and every value computed so far, read-only. In a body, its own come first."""
        return _Values(self._stepper)

    @property
    def times(self) -> dict[Node, float]:
        """The seconds that each step so far took, in order."""
        self._stepper.catch_up(Progress())
        with self._stepper.reading() as cursor:
            root = cursor.frames[0]
            done = root.steps.operations[: root.position]
            return {Node(self._document, each.node): root.trace.seconds[each] for each in done if each.node}

    @property
    def break_on_nonfinite(self) -> bool:
        """Whether to stop after a node that makes NaN or inf, or that is handed one by a weight or an input."""
        return self._stepper.breakpoints.nonfinite

    @break_on_nonfinite.setter
    def break_on_nonfinite(self, enabled: bool) -> None:
        self._stepper.breakpoints.nonfinite = bool(enabled)
        self._stepper.changed.emit()

    def step(self) -> Node | None:
        """Run one node and return it; None at the end. If it fails, it stays the next one."""
        return self._handle(self._stepper.step())

    def step_into(self) -> Node | None:
        """Like `step`, but stop at the start of the body of an If, Loop, Scan or function call."""
        return self._handle(self._stepper.step(into=True))

    def step_out(self, *, progress: Progress | None = None) -> None:
        """Finish the node that was stepped into, unless a breakpoint comes first."""
        self._stepper.step_out(progress or Progress())

    def back(self) -> Node | None:
        """Take the last step back and return its node; None at the start."""
        return self._handle(self._stepper.back(Progress()))

    def restart(self) -> None:
        """Go back to before the first node. Breakpoints and overrides stay."""
        self._stepper.restart()

    def seek(self, position: int, *, progress: Progress | None = None) -> None:
        """Go forwards or backwards to a position, past any breakpoint."""
        self._stepper.seek(position, progress or Progress())

    def resume(self, *, progress: Progress | None = None) -> None:
        """Run to the next breakpoint, or to the end. A failure stops it at the failing node, in a body too."""
        self._stepper.resume(progress or Progress())

    def run_to(self, node: Node | str, *, progress: Progress | None = None) -> None:
        """Make this node the next, unless a breakpoint comes first. If it has run, go back to it."""
        self._stepper.run_to(graph_node(self.model, node), progress or Progress())

    def break_at(self, node: Node | str, enabled: bool = True) -> None:
        """Make `resume` stop before this node, or no longer."""
        points, target = self._stepper.breakpoints, {graph_node(self.model, node)}
        points.nodes = points.nodes | target if enabled else points.nodes - target
        self._stepper.changed.emit()

    def break_at_operator(self, op_type: str, enabled: bool = True) -> None:
        """Make `resume` stop before every node of this operator, or no longer."""
        points = self._stepper.breakpoints
        points.operators = switched(points.operators, op_type, enabled)
        self._stepper.changed.emit()

    def break_when(self, condition: str, node: Node | str | None = None, enabled: bool = True) -> None:
        """Make `resume` stop after any node, or this one, whose output meets a condition such as 'abs > 1e4'."""
        points, only = self._stepper.breakpoints, None if node is None else graph_node(self.model, node)
        points.conditions = switched(points.conditions, (parse_condition(condition), only), enabled)
        self._stepper.changed.emit()

    def override(self, name: str, value: Any) -> None:
        """Use this in place of any value, in every iteration. The model does not change."""
        self._stepper.override(self._home(name), name, value)

    def clear_override(self, name: str) -> None:
        """Let the value be computed again."""
        self._stepper.put_override(self._home(name), name, None)

    def _home(self, name: str) -> Scope:
        with self._stepper.reading() as cursor:
            scopes = [frame.scope for frame in reversed(cursor.frames)]
        with self._document.index.lock:
            return next(filter(None, (scope.home(name) for scope in scopes)), None) or scope_of(
                self._document, [], [name]
            )

    def _handle(self, node: GraphNode | None) -> Node | None:
        return None if node is None else Node(self._document, node)


class _Values(Mapping[str, Any], Displayed):
    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper

    def __contains__(self, name: object) -> bool:
        with self._stepper.reading() as cursor:
            return isinstance(name, str) and cursor.holder(name) is not None

    def __getitem__(self, name: str) -> Any:
        with self._stepper.reading() as cursor:
            if (frame := cursor.holder(name)) is None:
                raise NotFoundError(f"{quoted(str(name))} has not been computed.")
            return cursor.values(frame, [name], self._stepper.context(None))[0]

    def __iter__(self) -> Iterator[str]:
        with self._stepper.reading() as cursor:
            return iter(dict.fromkeys(name for frame in cursor.frames for name in frame.names()))

    def __len__(self) -> int:
        return sum(1 for _ in self)
