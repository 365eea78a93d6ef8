"""Keeps the camera, the selection and the colours with a run as it moves."""

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.workbench.context import FeatureState, Workbench
from onnxlens.core.workbench.features.running.runner import Runner
from onnxlens.core.workbench.features.running.state import RunState
from onnxlens.core.workbench.requests import Focus


class RunFollower(FeatureState):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self._shown: GraphNode | None = None
        self._blamed: GraphNode | None = None
        self._revision: int | None = None
        self._selected_at: object = None
        self._aimed_at: object = None
        bench.navigated.connect(self._give_way)
        Runner.of(bench).changed.connect(self._follow)

    def _give_way(self, camera: bool) -> None:
        """News of what the run has done so far may still be on its way. It must not undo a later choice."""
        self._selected_at = Runner.of(self.bench).moment
        if camera:
            self._aimed_at = self._selected_at

    def _follow(self) -> None:
        self._move(Runner.of(self.bench).state)
        self._drop_old_colours()

    def _move(self, state: RunState | None) -> None:
        bench = self.bench
        here, blamed, revision = (state.here, state.blamed, state.revision) if state else (None, None, None)
        here = None if Runner.of(bench).is_waiting else here
        edited = self._revision not in (None, revision)  # an edit alone moves nothing
        may_select = state and state.moment != self._selected_at and Runner.of(bench).nodes is None and not edited
        may_aim = state and state.moment != self._aimed_at and (state.failed or not edited)
        if may_select and blamed and blamed is not self._blamed and blamed.alive:
            bench.selection.set([blamed])  # fixing it comes next
        if may_aim and here and here is not self._shown and here.alive:
            if not Runner.of(bench).unfolding and (box := bench.drawing.box_of(here)):
                bench.request(Focus(box, centre=False))
            else:
                bench.reveal(here, centre=False)
        self._shown, self._blamed, self._revision = here, blamed, revision

    def _drop_old_colours(self) -> None:
        if self.bench.colouring and not self.bench.colouring.is_current():
            self.bench.colour_by(None)
