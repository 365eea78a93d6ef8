"""Keeps the camera, the selection and the colours with a run as it moves."""

from typing import TYPE_CHECKING

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.workbench.debugging.state import RunState
from onnxlens.core.workbench.requests import Focus

if TYPE_CHECKING:
    from onnxlens.core.workbench.workbench import Workbench


class RunFollower:
    def __init__(self, bench: "Workbench") -> None:
        self._bench = bench
        self._shown: GraphNode | None = None
        self._blamed: GraphNode | None = None
        self._revision: int | None = None
        self._ends: object = None
        self._selected_at: object = None
        self._aimed_at: object = None

    def give_way(self, camera: bool) -> None:
        """News of what the run has done so far may still be on its way. It must not undo a later choice."""
        self._selected_at = self._bench.runner.moment
        if camera:
            self._aimed_at = self._selected_at

    def follow(self) -> None:
        bench = self._bench
        self._move(bench.runner.state)
        self._drop_old_colours(bench.runner.state)
        ends = current.ends if (current := bench.runner.current) else None
        if bench.selection.subjects or ends is None or ends != self._ends:  # the model's form lists only those
            bench.inspector.refresh()
        self._ends = ends

    def _move(self, state: RunState | None) -> None:
        bench = self._bench
        here, blamed, revision = (state.here, state.blamed, state.revision) if state else (None, None, None)
        edited = self._revision not in (None, revision)  # an edit alone moves nothing
        may_select = state and state.moment != self._selected_at and bench.runner.nodes is None and not edited
        may_aim = state and state.moment != self._aimed_at and (state.failed or not edited)
        if may_select and blamed and blamed is not self._blamed and blamed.alive:
            bench.selection.set([blamed])  # fixing it comes next
        if may_aim and here and here is not self._shown and here.alive:
            if not bench.runner.unfolding and (box := bench.drawing.box_of(here)):
                bench.request(Focus(box, centre=False))
            else:
                bench.reveal(here, centre=False)
        self._shown, self._blamed, self._revision = here, blamed, revision

    def _drop_old_colours(self, state: RunState | None) -> None:
        bench = self._bench
        colouring, trace = bench.runner.coloured
        if colouring and not (state and state.places and state.places[0].frame.trace is trace):
            bench.runner.coloured = (None, None)
            bench.colour_by(None if bench.colouring is colouring else bench.colouring)
