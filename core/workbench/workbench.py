"""One model as a person has it open. A face calls in with what the person does, and repaints on `changed`."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal

from psygnal import Signal

from onnxlens.core.document.model import Model, document_of
from onnxlens.core.errors import Error
from onnxlens.core.graph.change import Change
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.types import ValueType
from onnxlens.core.progress import Progress
from onnxlens.core.scene.looks import RowSubject, row_at
from onnxlens.core.scene.options import Arrangement, Look
from onnxlens.core.scene.scene import Box, Subject, ValueRef, value_ref
from onnxlens.core.workbench.colouring import Colouring, Tints, tints_of
from onnxlens.core.workbench.debugging.following import RunFollower
from onnxlens.core.workbench.debugging.state import values_of
from onnxlens.core.workbench.drawing import Drawing
from onnxlens.core.workbench.forms import Form, FormSlot
from onnxlens.core.workbench.inspector import inspector_form
from onnxlens.core.workbench.jobs import Jobs, Post
from onnxlens.core.workbench.lens import Lens
from onnxlens.core.workbench.marks import Marks, collect_marks
from onnxlens.core.workbench.open_tensor import OpenTensor, TensorPlace
from onnxlens.core.workbench.problems_form import problems_form
from onnxlens.core.workbench.requests import Focus, Request, Show, notice_of
from onnxlens.core.workbench.run_form import run_form
from onnxlens.core.workbench.runner import Runner
from onnxlens.core.workbench.search import Results, SearchIndex
from onnxlens.core.workbench.selection import Selection
from onnxlens.core.workbench.settings import Settings
from onnxlens.core.workbench.tensor_view import TensorView
from onnxlens.core.workbench.validation import Validation

Topic = Literal[
    "scene",  # drawing.scene is a new one
    "cards",  # some boxes of the same scene look different or were dragged
    "labels",  # types changed
    "marks",
    "tints",
    "selection",
    "outline",
    "search",
    "inspector",
    "problems",
    "run",
    "dialog",
    "sheet",
    "tensor",
    "commands",  # what is enabled or checked, the title, the modified marker
    "jobs",
]


class Workbench:
    changed = Signal(str)  # a Topic
    requested = Signal(object)  # a Request

    def __init__(self, model: Model, post: Post | None = None, settings: Settings | None = None) -> None:
        """All calls come on one thread, and `post` gets a function onto it. Without `post`, nothing runs behind."""
        self.model, self.document = model, document_of(model)
        self.lens = model if isinstance(model, Lens) else None
        self.settings = chosen = settings or Settings()
        self.jobs = Jobs(post, self.report)
        look = Look(chosen.attributes, chosen.weights, chosen.names, chosen.horizontal)
        self.drawing = Drawing(
            self.document.index, self.jobs, Arrangement(look, "open" if chosen.open_all else "auto"), self.report
        )
        self.selection = Selection(self.drawing.builder)
        self.validation = Validation(self.document.checker, self.jobs)
        self.validation.current = self.lens is not None  # there is nothing to check
        self.runner = Runner(model, self.jobs, self._watched, self.report)
        self.inspector = self._slot("inspector", inspector_form)
        self.problems = self._slot("problems", problems_form)
        self.run_panel = self._slot("run", run_form)
        self.dialog = self._slot("dialog", lambda _: self._make_dialog() if self._make_dialog else None)
        self.sheet = self._slot("sheet", lambda _: self._make_sheet() if self._make_sheet else None)
        self.colouring: Colouring | None = None
        self.changed_for_all: set[ValueRef] = set()  # shared constants that need not be asked about again
        self._open_tensor = OpenTensor(self, partial(self._tell, "tensor", "commands"))
        self.query = ""
        self.results: Results | str = Results([], 0, [])  # or why the query is not one
        self.list_limits: dict[str, int] = {}  # rows shown of each long list in the inspector
        self._make_dialog: Callable[[], Form] | None = None
        self._make_sheet: Callable[[], Form] | None = None
        self.tints: Tints | None = None
        self._sheet_follows_run = False
        self._search_index: SearchIndex | None = None
        self._marks: Marks | None = None
        self._follower = RunFollower(self)
        self._picked = ""
        self._closed = False
        self._connect()

    def _slot(self, topic: Topic, make: Callable[["Workbench"], Form | None]) -> FormSlot:
        return FormSlot(partial(make, self), partial(self._tell, topic))

    def _connect(self) -> None:
        self.document.history.stepped.connect(self.drawing.builder.invalidate)
        self.document.history.committed.connect(self._committed)
        self.jobs.changed.connect(partial(self._tell, "jobs"))
        self.drawing.redrawn.connect(partial(self._tell, "scene", "marks", "commands"))
        self.drawing.retouched.connect(lambda _: self._tell("cards", "commands"))
        self.selection.changed.connect(self._selected)
        self.validation.checked.connect(self._checked)
        self.runner.changed.connect(self._ran)

    def start(self) -> None:
        """Draw first and check afterwards, so that the check does not hold up the picture."""
        if self.lens:
            self.lens.prepare(self)
        self.drawing.redraw()
        then = partial(self.lens.begin, self) if self.lens else self.validation.update
        self.drawing.when_drawn(lambda: self.jobs.call_soon(then))

    def close(self) -> None:
        self._closed = True
        self.document.history.stepped.disconnect(self.drawing.builder.invalidate)
        self.document.history.committed.disconnect(self._committed)
        self.runner.stop()
        self.jobs.close()

    def _tell(self, *topics: Topic) -> None:
        if "marks" in topics:
            self._marks = None
        if self.colouring and {"scene", "cards"} & {*topics}:
            topics = (*topics, "tints")
        if "tints" in topics and (scene := self.drawing.scene):
            self.tints = tints_of(self.colouring, scene) if self.colouring else None
            scene.recoloured = self.tints.cards if self.tints else {}
        for topic in topics:
            self.changed.emit(topic)

    def request(self, request: Request) -> None:
        self.requested.emit(request)

    def report(self, error: Exception) -> None:
        self.request(notice_of(error))

    def attempt(self, action: Callable[[], object]) -> None:
        """Do what a person asked for, and tell them if it cannot be done."""
        try:
            action()
        except Exception as error:
            self.report(error)

    def type_of(self, scope: Scope, name: str) -> ValueType:
        return (self.lens.type_of if self.lens else self.document.checker.known_type)(scope, name)

    def label_type(self, scope: Scope, name: str) -> ValueType:
        """For an edge's label: the actual type and shape if the run has computed the value."""
        return self.runner.type_of(scope, name) or self.type_of(scope, name)

    @property
    def marks(self) -> Marks:
        if self._marks is None:
            self._marks = collect_marks(self)
        return self._marks

    def colour_by(self, colouring: Colouring | None) -> None:
        self.colouring = colouring
        self._tell("tints", "commands")

    @property
    def selected_boxes(self) -> set[Box]:
        if self.selection.only and (cursor := self.cursor) and cursor.subject == self.selection.only:
            return {cursor}
        return {box for subject in self.selection.subjects if (box := self._own_box(subject))}

    def _own_box(self, subject: Subject) -> Box | None:
        if isinstance(subject, ValueRef) and self.drawing.scene and subject in self.drawing.scene.nets:
            return self.drawing.scene.shown_in.get(subject)  # its edges light up instead
        return self.drawing.box_of(subject)

    @property
    def cursor(self) -> Box | None:
        """The box that keys act on. One value or function can have several, so the one last picked is remembered."""
        subject, scene = self.selection.subjects[-1] if self.selection.subjects else None, self.drawing.scene
        picked = scene.boxes.get(self._picked) if scene else None
        return picked if picked and picked.subject == subject else self.drawing.box_of(subject) if subject else None

    def select_box(self, box: Box, extend: bool = False) -> None:
        self._picked = box.key
        self.selection.toggle(box.subject) if extend else self.selection.set([box.subject])
        self._tell("selection")

    def select(self, subjects: Iterable[Subject]) -> None:
        self._follower.give_way(camera=False)
        self.selection.set(subjects)

    def go_to(self, subject: Subject, centre: bool = True) -> None:
        """Select something, open what hides it, and bring it into view."""
        self._follower.give_way(camera=True)
        self.selection.set([subject])
        self.reveal(subject, centre)

    def go_to_new(self, *subjects: Subject) -> None:
        """Select what an edit has just made, once the picture has heard of the edit."""

        def go() -> None:
            self.selection.set(subjects)
            self.selection.prune()
            if self.selection.subjects and not self._closed:
                self.reveal(self.selection.subjects[0], centre=False)

        self.jobs.call_soon(go)

    def reveal(self, subject: Subject, centre: bool = True) -> None:
        self.drawing.reveal(subject, lambda box: self.request(Focus(box, centre)))

    def activate(self, box: Box, y: float | None = None) -> None:
        """What Enter does, or a double click at this height in the scene."""
        subject = box.subject
        if box.twin:
            self.request(Focus(box.twin))
        elif (
            isinstance(subject, GraphNode)
            and not box.inside
            and (body := subject.function or next(iter(subject.subgraphs), None))
        ):
            self.enter(body)
        elif box.card.toggle:
            self.drawing.toggle(box)
        elif isinstance(subject, ValueRef) and subject.scope is not self.drawing.scope:
            self.go_to(subject.scope.producer(subject.name) or subject)
        elif isinstance(subject, GraphNode) and y is not None:
            self._edit_row(subject, row_at(subject, self.drawing.arrangement.look, box.card, y - box.area.top))
        else:
            self.request(Show("inspector"))

    def _edit_row(self, node: GraphNode, row: RowSubject) -> None:
        if isinstance(row, int):
            self.selection.set([value_ref(node.scope, node.inputs[row])])
        self.request(Show("inspector", "" if row is None else "values" if isinstance(row, int) else f"attribute:{row}"))

    def enter(self, scope: Scope) -> None:
        """Show another graph. On the way out, the node that we came in by is selected."""
        trail = self.drawing.trail
        door = trail[trail.index(scope) + 1].owner if scope in trail[:-1] else None
        self.drawing.enter(scope)
        self.go_to(door) if door else self.selection.set([])
        self.inspector.refresh()

    def press(self, slot: FormSlot, action_id: str) -> None:
        """Do one of a form's actions. One of a dialog's own buttons also closes it, unless it fails."""
        form = slot.form
        if form is None or (action := form.action(action_id)) is None:
            return
        shown = self._make_dialog

        def run() -> None:
            action.run()
            if slot is self.dialog and action in form.actions and action.closes:
                self.close_dialog(shown)

        self.attempt(run)

    def open_dialog(self, make: Callable[[], Form] | None) -> None:
        self._make_dialog = make
        self.dialog.refresh(forget_refusal=True)

    def close_dialog(self, make: Callable[[], Form] | None) -> None:
        """Unless another has taken its place."""
        if self._make_dialog is make:
            self.open_dialog(None)

    def open_sheet(self, make: Callable[[], Form] | None, follows_run: bool = False) -> None:
        """Show a report under the canvas. It is made again after each edit."""
        self._make_sheet, self._sheet_follows_run = make, follows_run
        self.sheet.refresh(forget_refusal=True)
        if make:
            self.request(Show("sheet"))

    def search(self, query: str) -> None:
        self.query, index = query, self._search_index
        if index is None:
            self.prepare_search()
            return

        def work(_: Progress) -> Results | str:
            try:
                return index.search(query)
            except Error as error:
                return str(error)

        def done(results: Results | str) -> None:
            self.results = results
            self._tell("search")

        self.jobs.start("search", "", work, done)

    def prepare_search(self) -> None:
        """Index the model, so that the first keystroke need not wait. A face calls it when search gets the focus."""

        def done(index: SearchIndex) -> None:
            self._search_index = index
            self.search(self.query)

        if self._search_index is None and not self.jobs.busy("index"):
            self.jobs.start("index", "", partial(SearchIndex, self.document.index, self.type_of), done)

    @property
    def tensor(self) -> TensorView | None:
        return self._open_tensor.view

    @property
    def tensor_place(self) -> TensorPlace | None:
        return self._open_tensor.place

    def show_tensor(self, place: TensorPlace | None) -> None:
        self._open_tensor.show(place)

    def show_array(self, name: str, array: Array) -> None:
        self._open_tensor.show_array(name, array)

    def _watched(self) -> list[ValueRef]:
        node, place = self.selection.only, self.tensor_place
        values = [*values_of(node, node.inputs), *values_of(node, node.outputs)] if isinstance(node, GraphNode) else []
        return values + [each for each in (node, place) if isinstance(each, ValueRef)]

    def _committed(self, change: Change) -> None:
        self.jobs.call_soon(lambda: self.attempt(partial(self._edited, change)))  # a script may edit on any thread

    def _edited(self, change: Change) -> None:
        if self._closed:
            return
        self.drawing.follow(change)
        self.selection.prune()
        self.runner.follow_edit()
        self._open_tensor.refresh()
        self.inspector.refresh(forget_refusal=True)
        if self.colouring and not self.colouring.lasting:
            self.colour_by(None)
        if self._make_sheet:
            self.sheet.refresh()
        self.validation.update()
        self._tell("marks", "outline", "commands")

    def _selected(self) -> None:
        self.list_limits.clear()
        self.runner.refresh()
        self.inspector.refresh()
        self._tell("selection", "commands")

    def _checked(self) -> None:
        self._search_index = None
        self.jobs.drop("index")
        if self.query or not self.document.index.revision:  # not after every edit: that would follow the model's size
            self.prepare_search()
        self.inspector.refresh()
        self.problems.refresh()
        self._tell("labels", "marks", "commands")

    def _ran(self) -> None:
        self._follower.follow()
        self._open_tensor.refresh()
        if self._sheet_follows_run:
            self.sheet.refresh() if self.runner.state else self.open_sheet(None)
        self.run_panel.refresh()
        self._tell("marks", "commands")
