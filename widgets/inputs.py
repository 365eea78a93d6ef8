"""What a browser may ask of a session. Each public method is a message, and its result is the answer."""

from functools import partial

from onnxlens.core.scene.hits import net_subject
from onnxlens.core.scene.scene import Box, Net
from onnxlens.core.scene.shapes import Area
from onnxlens.core.workbench.hover import hover_text
from onnxlens.core.workbench.requests import Notice
from onnxlens.core.workbench.selection import boxes_in
from onnxlens.core.workbench.wiring import drop_wire
from onnxlens.widgets.channel import Json
from onnxlens.widgets.session import Session
from onnxlens.widgets.tensor_data import heatmap_data, line_data, ranking_data, tiles_data

Target = str | list[int] | None  # a box's key; or a scene's version and the number of one of its nets
Block = list[int]  # of cells: top, left, bottom and right, the last two exclusive
_MOST_CELLS = 1_000_000


class Inputs:
    def __init__(self, session: Session) -> None:
        self._session, self._bench = session, session.bench

    def _find(self, target: Target) -> Box | Net | None:
        """None also for what the browser still showed but is gone."""
        scene, encoder = self._bench.drawing.scene, self._session.encoder
        if scene is None or target is None:
            return None
        if isinstance(target, str):
            return scene.boxes.get(target)
        return list(encoder.nets)[target[1]] if target[0] == encoder.version else None

    def click(self, target: Target, extend: bool = False) -> None:
        found, selection = self._find(target), self._bench.selection
        if isinstance(found, Box):
            self._bench.select_box(found, extend)
        elif found is not None:
            selection.toggle(net_subject(found)) if extend else selection.set([net_subject(found)])
        elif target is None and not extend:
            selection.set([])

    def toggle(self, key: str) -> None:
        if isinstance(box := self._find(key), Box):
            self._bench.drawing.toggle(box)

    def activate(self, key: str, y: float | None = None) -> None:
        if isinstance(box := self._find(key), Box):
            self._bench.activate(box, y)

    def go_to(self, key: str) -> None:
        if isinstance(box := self._find(key), Box):
            self._bench.go_to(box.subject)

    def band(self, area: list[float]) -> None:
        if scene := self._bench.drawing.scene:
            selection = self._bench.selection
            selection.set([*selection.subjects, *(box.subject for box in boxes_in(scene, Area(*area)))])

    def drag(self, key: str, dx: float, dy: float) -> None:
        if isinstance(box := self._find(key), Box):
            self._bench.drawing.drag(box, dx, dy)

    def wire(self, source: str, target: str | None) -> None:
        start, end = self._find(source), self._find(target)
        if isinstance(start, Box) and (target is None or isinstance(end, Box)):
            drop_wire(self._bench, start, end if isinstance(end, Box) else None)

    def pasted(self, text: str) -> None:
        then, self._session.pasting = self._session.pasting, None
        if then:
            then(text)

    def hover(self, target: Target) -> str:
        return hover_text(self._bench, found) if (found := self._find(target)) else ""

    def trail(self, position: int) -> None:
        for scope in self._bench.drawing.trail[position : position + 1]:
            self._bench.enter(scope)

    def prepare_search(self) -> None:
        self._bench.prepare_search()

    def search(self, query: str) -> None:
        self._bench.search(query)

    def hit(self, position: int) -> None:
        found = self._bench.results
        for hit in () if isinstance(found, str) else found.hits[position : position + 1]:
            self._bench.go_to(hit.subject)

    def outline(self, key: str, switch: bool = False) -> None:
        self._session.tree.switch(key) if switch else self._session.tree.choose(key)
        self._session.touch("tree")

    def submit(self, slot: str, form: str, field: str, text: str = "") -> bool:
        return self._session.slots[slot].submit(form, field, text)

    def press(self, slot: str, form: str, action: str) -> None:
        """A button is meant for the form that it was seen in: the same id in the next may delete something else."""
        place = self._session.slots[slot]
        if place.form is not None and place.form.id == form:
            self._bench.press(place, action)

    def dismiss(self) -> None:
        self._bench.open_dialog(None)

    def _block(self, block: Block) -> tuple[range, range]:
        view, (top, left, bottom, right) = self._bench.tensor, block
        return range(top, min(bottom, view.rows if view else 0)), range(left, min(right, view.columns if view else 0))

    def cells(self, block: Block) -> list[list[str]] | None:
        view, (rows, columns) = self._bench.tensor, self._block(block)
        if len(rows) * len(columns) > _MOST_CELLS:
            self._bench.request(Notice("That is too many cells for the clipboard. Export the tensor instead."))
            return None
        return view.cells(rows, columns) if view and rows and columns else None

    def write_cells(self, name: str, block: Block, text: str, paste: bool = False) -> None:
        view, (rows, columns) = self._bench.tensor, self._block(block)
        if view and view.name == name and rows and columns:
            self._bench.attempt(partial(view.paste if paste else view.fill, rows, columns, text))

    def axis(self, axis: int, role: str) -> None:
        if (view := self._bench.tensor) and axis < len(view.index):
            view.set_axis(axis, role)

    def picture(self, kind: str, dark: bool) -> bytes | Json | None:
        if (view := self._bench.tensor) is None:
            return None
        if kind in ("heatmap", "maps"):
            return (heatmap_data if kind == "heatmap" else tiles_data)(view, dark)
        return (line_data if kind == "line" else ranking_data)(view)

    def set_picture(self, name: str) -> None:
        if view := self._bench.tensor:
            view.set_picture(name)

    def open_tile(self, index: int) -> None:
        if view := self._bench.tensor:
            view.open_tile(index)

    def along_line(self, index: int) -> tuple[int, int] | None:
        view = self._bench.tensor
        return view.go_to(view.position_on_line(index)) if view and view.picture != "table" else None

    def first_nonfinite(self) -> tuple[int, int] | None:
        view = self._bench.tensor
        position = view.statistics.first_nonfinite if view and view.statistics else None
        return None if view is None or position is None else view.go_to(position)

    def upload(self, start: int, data: bytes, name: str, last: bool) -> bool:
        self._session.transfers.receive(name, start, data, last)
        return True

    def download(self, ticket: str, start: int) -> bytes:
        return self._session.transfers.read(ticket, start)
