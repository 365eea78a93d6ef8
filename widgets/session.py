"""One model in a view: turns what its workbench says into parts of the browser's state, and into events."""

import itertools
import time
from collections.abc import Callable
from typing import Any

from onnxlens.core.debug.debugger import Debugger
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.workbench.custody import Custody, Origin
from onnxlens.core.workbench.forms import FormSlot
from onnxlens.core.workbench.requests import ChoosePath, Copy, Focus, Notice, OpenModel, Paste, Request, Show
from onnxlens.core.workbench.workbench import Workbench
from onnxlens.widgets import panel_data
from onnxlens.widgets.channel import Json
from onnxlens.widgets.chooser import Chooser
from onnxlens.widgets.scene_data import SceneEncoder, labels_data
from onnxlens.widgets.tensor_data import tensor_data
from onnxlens.widgets.transfers import Transfers
from onnxlens.widgets.tree import Tree
from onnxlens.widgets.turns import Turns

_focus_counts = itertools.count(1)  # across sessions, so that going back to a tab does not repeat its last focus


class Session:
    def __init__(self, model: Model, flush: Callable[["Session"], None], origin: Origin) -> None:
        self.turns = Turns(document_of(model).index.lock, lambda task: self.bench.attempt(task), lambda: flush(self))
        self.bench = Workbench(model, self.turns.post)
        self.custody = Custody(self.bench, origin)
        self.encoder, self.tree, self.slots = SceneEncoder(), Tree(self.bench), panel_data.slots_of(self.bench)
        self.transfers = Transfers(self.bench, self.tell)
        self.actor = ""  # the browser view that spoke last, which gets what is meant for one person
        self.pasting: Callable[[str], None] | None = None
        self.opened: list[Model] = []  # for the view to give a tab each
        self.events: list[Json] = []
        self.was_checked = False
        self._started = False
        self._focus: Json = {"count": 0}  # state and not an event, for a browser that has yet to load
        self._topics: set[str] = set()
        self._tensor_version = 0
        self.bench.changed.connect(self.touch)
        self.bench.requested.connect(self._requested)

    def touch(self, *topics: str) -> None:
        self._topics.update(topics)

    def come_forward(self) -> None:
        """Become the tab on show."""
        if not self._started:
            self._started = True
            self.bench.start()
        self.touch("scene", "outline", "search", "tensor", "commands", *self.slots)

    def adopt(self, debugger: Debugger | None) -> None:
        self.bench.runner.stop()
        if debugger is not None:
            self.bench.runner.adopt(debugger)
            self.bench.request(Show("run"))

    def watch_the_file(self) -> None:
        if change := self.custody.change_on_disk():
            self.bench.request(Notice(f"{change} File › Reload opens it anew."))

    def job_data(self) -> Json | None:
        """None while nothing runs. It takes no lock, since the job may hold them."""
        jobs = self.bench.jobs
        if (job := jobs.shown) is None:
            return {"title": ""} if jobs.active else None
        total = job.progress.total
        return {"title": job.title, "share": round(job.progress.done / total, 3) if total else None}

    def tell(self, kind: str, personal: bool = False, **details: Any) -> None:
        self.events.append({"kind": kind, **details} | ({"to": self.actor} if personal else {}))

    def close(self) -> None:
        self.bench.changed.disconnect(self.touch)
        self.bench.requested.disconnect(self._requested)
        self.bench.close()
        self.transfers.close()

    def wait(self, until: Callable[[], object], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not until() and time.monotonic() < deadline:
            time.sleep(0.004)

    def _requested(self, request: Request) -> None:
        match request:
            case Notice(text, kind, details):
                self.tell("notice", text=text, error=kind == "error", details=details)
            case Focus(box, centre):
                self._focus = {"count": next(_focus_counts), "key": box.key, "centre": centre}
            case Copy(text):
                self.tell("copy", personal=True, text=text)
            case ChoosePath():
                self.bench.open_dialog(Chooser(self.bench, request, self.transfers).form)
            case Paste(then):
                self.pasting = then
                self.tell("paste", personal=True)
            case OpenModel(model):
                self.opened.append(model)
            case Show(part, field):
                self.tell("show", personal=part == "search", part=part, field=field)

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
        parts |= {"job": self.job_data(), "focus": self._focus}
        self.was_checked |= bench.validation.current
        if topics - {"jobs"}:
            parts |= {"commands": panel_data.commands_data(bench), "status": panel_data.status_data(bench)}
        if "search" in topics:
            parts["search"] = panel_data.search_data(bench)
        if "tensor" in topics:
            self._tensor_version += 1
            parts["tensor"] = tensor_data(bench.tensor, self._tensor_version) if bench.tensor else None
        if scene is None:
            self._topics |= topics & {"outline"}  # it would only wait for the blocks that the layout is making
            return parts | {"scene": None, "outline": None}
        if topics & {"scene", "cards"}:
            parts["scene"] = self.encoder.encode(scene, bench.drawing.anchor)
        if topics & {"scene", "labels", "run"}:
            parts["labels"] = labels_data(scene, bench.label_type)
        if topics & {"scene", "marks"}:
            parts["marks"] = {key: list(names) for key, names in bench.marks.items()}
        if topics & {"scene", "cards", "tints"}:
            parts["tints"] = self.encoder.encode_tints(bench.tints)
        if topics & {"scene", "selection"}:
            parts["selection"] = panel_data.selection_data(bench, self.encoder)
        if bench.drawing.is_regrouping:
            self._topics |= topics & {"outline", "selection", "tree"}
            return parts
        if "outline" in topics:
            self.tree.forget()
        if topics & {"outline", "selection"}:
            self.tree.follow_selection()
        if topics & {"outline", "selection", "tree"}:
            parts["outline"] = self.tree.data()
        return parts
