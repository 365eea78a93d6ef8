"""The models that a view has open, and the commands that open and close them."""

from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path

from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.document.document import Document
from onnxlens.core.document.model import Model
from onnxlens.core.files.model_file import ModelFile, Source
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.commands import COMMANDS
from onnxlens.core.workbench.custody import Origin
from onnxlens.core.workbench.forms import Action, Form
from onnxlens.core.workbench.requests import ChoosePath, Notice
from onnxlens.widgets.channel import Json
from onnxlens.widgets.session import Session


class Tabs:
    def __init__(self, model: Model, origin: Origin, flush: Callable[[Session], None]) -> None:
        self._flush = flush
        self.sessions: list[Session] = []
        self.current = self._add(model, origin)

    def _add(self, model: Model, origin: Origin, replacing: Session | None = None) -> Session:
        session = Session(model, self._flush, origin)
        if replacing:
            session.bench.drawing.arrangement = replacing.bench.drawing.arrangement_for_reload()
        self.sessions.insert(self.sessions.index(replacing) if replacing else len(self.sessions), session)
        return session

    def open(self, model: Model, origin: Origin, replacing: Session | None = None) -> None:
        session = next((each for each in self.sessions if each.bench.model is model), None)
        self.turn_to(session or self._add(model, origin, replacing))
        if replacing and replacing is not self.current:
            self._remove(replacing)

    def turn_to(self, session: Session) -> None:
        session.actor, self.current = self.current.actor, session
        session.turns.post(session.come_forward)

    def _remove(self, session: Session) -> None:
        self.sessions.remove(session)
        if session is self.current:
            self.turn_to(self.sessions[-1])
        session.close()

    def close(self) -> None:
        while self.sessions:
            self.sessions.pop().close()

    def data(self) -> list[Json]:
        return [
            {
                "title": one_line(each.bench.document.title, 60),
                "path": one_line(str(each.bench.document.file.path or "")),
                "modified": each.custody.is_modified,
                "current": each is self.current,
            }
            for each in self.sessions
        ]

    def run(self, name: str) -> None:
        command, bench = COMMANDS[name], self.current.bench
        if command.is_enabled(bench):
            command.run(bench) if command.run else self.face_commands()[name]()
            self.current.touch("commands")

    def face_commands(self) -> dict[str, Callable[[], object]]:
        """The commands of the table that the workbench cannot do by itself."""
        session, bench = self.current, self.current.bench
        path = bench.document.file.path
        choose = ChoosePath("Open a model", Path.cwd(), (".onnx",), self._load, existing=True)
        return {
            "open": partial(bench.request, choose),
            "open_example": partial(self._load, EXAMPLE_MODEL),
            "reload": lambda: self._unless_unsaved(partial(self._load, path, session)) if path else None,
            "close": self._close_current,
            "about": partial(bench.open_dialog, _about),
        }

    def _load(self, path: Path, replacing: Session | None = None) -> None:
        same = [each for each in self.sessions if each.bench.document.file.path == path.absolute()]
        if same and not replacing:
            self.turn_to(same[0])
            return
        source: Source = path.read_bytes() if self.current.transfers.holds(path) else path
        may_replace = replacing and replacing.custody.leave_to_replace()

        def loaded(model: Model) -> None:
            self.open(
                model, "opened", replacing if replacing in self.sessions and may_replace and may_replace() else None
            )

        self.current.bench.jobs.start(
            "load",
            f"Opening {one_line(path.name, 60)}",
            lambda progress: Model(Document(ModelFile(source, None, progress))),
            loaded,
            queue=True,
        )

    def _close_current(self) -> None:
        if len(self.sessions) > 1:
            self._unless_unsaved(partial(self._remove, self.current))
        else:
            self.current.bench.request(
                Notice("This is the view's only model. Clear the cell's output to be rid of it.")
            )

    def _unless_unsaved(self, go_on: Callable[[], None]) -> None:
        def question(heading: str) -> None:
            discard = [Action("discard", "Discard the edits", go_on)]
            lost = "They are lost if you go on without saving."
            self.current.bench.open_dialog(lambda: Form("unsaved", heading, [], lost, "warning", discard))

        self.current.custody.unless_unsaved(go_on, question)


def _about() -> Form:
    title = f"onnxlens {metadata.version('onnxlens')}"
    return Form("about", title, [], "Apache-2.0. With Inter (OFL), Lucide icons (ISC) and Preact (MIT).", "accent")
