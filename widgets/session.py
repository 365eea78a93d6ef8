"""One model in a view: turns what its workbench says into parts of the browser's state, and into events."""

import itertools
import time
from collections.abc import Callable, Mapping
from typing import Any

from onnxlens.core.debug.debugger import Debugger
from onnxlens.core.workbench.features.running.runner import Runner
from onnxlens.core.workbench.features.tensors.open_tensor import OpenTensor
from onnxlens.core.workbench.forms import Action, Form, FormSlot
from onnxlens.core.workbench.jobs import Jobs
from onnxlens.core.workbench.requests import (
    ChoosePath,
    ClearError,
    Copy,
    Focus,
    Notice,
    Paste,
    Question,
    Request,
    Show,
)
from onnxlens.core.workbench.tab import Tab
from onnxlens.widgets import panel_data
from onnxlens.widgets.channel import Json
from onnxlens.widgets.chooser import Chooser
from onnxlens.widgets.dispatcher import Dispatcher
from onnxlens.widgets.scene_data import SceneEncoder, labels_data
from onnxlens.widgets.tensor_data import tensor_data
from onnxlens.widgets.transfers import Transfers
from onnxlens.widgets.tree import Tree

_focus_counts = itertools.count(1)  # across sessions, so that going back to a tab does not repeat its last focus


class Session:
    def __init__(self, tab: Tab, dispatcher: Dispatcher) -> None:
        self.tab, self.bench, self.dispatcher = tab, tab.bench, dispatcher
        self.encoder, self.tree, self.slots = SceneEncoder(), Tree(self.bench), self.bench.panels
        self.transfers = Transfers(self.bench, self.tell)
        self.actor = ""  # the browser view that spoke last, which gets what is meant for one person
        self.pasting: Callable[[str], None] | None = None
        self.offers: Mapping[str, Callable[[], object]] = {}  # of the notice on show
        self.dismissed: Callable[[], object] = tuple  # of the question on show
        self.events: list[Json] = []
        self.was_checked = False
        self._focus: Json = {"count": 0}  # state and not an event, for a browser that has yet to load
        self._topics: set[str] = set()
        self._tensor_version = 0
        self.bench.changed.connect(self.touch)

    def touch(self, *topics: str) -> None:
        self._topics.update(topics)

    def come_forward(self) -> None:
        """Become the tab on show."""
        self.touch("scene", "outline", "search", "tensor", "commands", *self.slots)

    def adopt(self, debugger: Debugger | None) -> None:
        Runner.of(self.bench).stop()
        if debugger is not None:
            Runner.of(self.bench).adopt(debugger)
            self.bench.request(Show("run"))

    def job_data(self, loading: Jobs) -> Json | None:
        """None while nothing runs. It takes no lock, since the job may hold them."""
        if (job := loading.shown or self.bench.jobs.shown) is None:
            return {"title": ""} if loading.active or self.bench.jobs.active else None
        total = job.progress.total
        return {"title": job.title, "share": round(job.progress.done / total, 3) if total else None}

    def tell(self, kind: str, personal: bool = False, **details: Any) -> None:
        self.events.append({"kind": kind, **details} | ({"to": self.actor} if personal else {}))

    def close(self) -> None:
        self.bench.changed.disconnect(self.touch)
        self.transfers.close()

    def wait(self, until: Callable[[], object], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not until() and time.monotonic() < deadline:
            time.sleep(0.004)

    def answer(self, request: Request) -> None:
        match request:
            case Notice(text, kind, details, offers):
                self.offers = offers
                self.tell("notice", text=text, error=kind == "error", details=details, offers=list(offers))
            case ClearError():
                self.tell("clear_error")
            case Question():
                self._ask(request)
            case Focus(box, centre):
                self._focus = {"count": next(_focus_counts), "key": box.key, "centre": centre}
            case Copy(text):
                self.tell("copy", personal=True, text=text)
            case ChoosePath():
                self.bench.open_dialog(Chooser(self.bench, request, self.transfers).form)
            case Paste(then):
                self.pasting = then
                self.tell("paste", personal=True)
            case Show(part, field):
                self.tell("show", personal=part == "search", part=part, field=field)

    def _ask(self, question: Question) -> None:
        actions = [
            Action(title.split()[0].lower(), title, action, primary=not (position or question.is_risky))
            for position, (title, action) in enumerate(question.answers.items())
        ]
        tint = "warning" if actions else "accent"
        form = Form("question", question.heading, [], question.detail, tint, actions[::-1], question.dismissal)
        self.bench.open_dialog(lambda: form)
        self.dismissed = question.dismissed

    def dismiss_dialog(self) -> None:
        was_question = self.bench.dialog.form is not None and self.bench.dialog.form.id == "question"
        self.bench.open_dialog(None)
        if was_question:
            self.dismissed()

    def _form_data(self, slot: FormSlot) -> Any:
        """A form that cannot be made is left out, and the picture and the other panels stay current."""
        try:
            return panel_data.plain(slot.form)
        except Exception as error:
            self.bench.report(error)
            return None

    def changed_parts(self) -> Json:
        bench, scene = self.bench, self.bench.drawing.scene
        topics, self._topics = self._topics, set()
        parts: Json = {name: self._form_data(slot) for name, slot in self.slots.items() if name in topics}
        parts |= {"focus": self._focus}
        self.was_checked |= bench.validation.current
        if topics - {"jobs"}:
            parts |= {"commands": panel_data.commands_data(bench), "status": panel_data.status_data(bench)}
        if "sheet" in topics:
            parts["sheets"] = {"titles": bench.sheets.titles, "current": bench.sheets.current}
        if "search" in topics:
            parts["search"] = panel_data.search_data(bench)
        if "tensor" in topics:
            self._tensor_version += 1
            view = OpenTensor.of(bench).view
            parts["tensor"] = tensor_data(view, OpenTensor.of(bench).basis, self._tensor_version) if view else None
        if scene is None:
            self._topics |= topics & {"outline"}  # it would only wait for the blocks that the layout is making
            return parts | {"scene": None, "outline": None}
        if topics & {"scene", "cards"}:
            parts["scene"] = self.encoder.encode(scene, bench.drawing.anchor)
        if topics & {"scene", "labels", "run"}:
            parts["labels"] = labels_data(scene, bench.edge_type)
        if topics & {"scene", "marks"}:
            parts["marks"] = {key: list(names) for key, names in bench.marks.items()}
        if topics & {"scene", "cards", "tints"}:
            parts["tints"] = self.encoder.encode_tints(bench.tints)
        if topics & {"scene", "selection"}:
            parts["selection"] = panel_data.selection_data(bench, self.encoder)
        if bench.drawing.is_regrouping:
            self._topics |= topics & {"outline", "folded", "selection", "tree"}
            return parts
        if "outline" in topics:
            self.tree.forget()
        if topics & {"outline", "selection"}:
            self.tree.follow_selection(opening="selection" in topics)
        if "folded" in topics:
            self.tree.fold_all()
        if topics & {"outline", "selection", "tree"}:
            parts["outline"] = self.tree.data()
        return parts
