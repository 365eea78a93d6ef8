"""A workspace with one model and no face. Its jobs are done at once, and forms are worked by their ids."""

import itertools
from queue import SimpleQueue

from onnxlens.core.scene.scene import ValueRef
from onnxlens.core.workbench.requests import ChoosePath, Notice
from onnxlens.core.workbench.settings import Settings
from onnxlens.core.workbench.workspace import Workspace


class Faceless:
    def __init__(self, model, threaded=False):
        """If `threaded`, jobs run on their own threads, and what they post waits for `pump`."""
        self.posted = SimpleQueue()
        self.workspace = Workspace(Settings(), lambda _: self.posted.put if threaded else None)
        self.notices, self.errors, self.choosers = [], [], []
        self.workspace.requested.connect(self._answer)
        self.workspace.show(model)

    @property
    def bench(self):
        return self.workspace.current.bench

    @property
    def model(self):
        return self.bench.model

    def _answer(self, tab, request):
        if isinstance(request, Notice):
            (self.errors if request.kind == "error" else self.notices).append(request.details or request.text)
        elif isinstance(request, ChoosePath):
            self.choosers.append(request)

    def pump(self, most=None):
        """Do so many of the posted tasks, or all until no job is left."""
        for _ in itertools.count() if most is None else range(most):
            if self.posted.empty() and not self.bench.jobs.active:
                return
            self.posted.get(timeout=60)()

    def close(self):
        self.workspace.shut_down()
        assert self.errors == []

    def run(self, command):
        self.workspace.run(command)

    def node(self, name):
        return self.bench.document.index.named(name)[0]

    def box(self, name):
        return self.bench.drawing.box_of(self.node(name))

    def value(self, name):
        return ValueRef(next(each for each in self.bench.document.index.scopes.values() if each.defines(name)), name)

    def select(self, *names):
        self.bench.select(map(self.node, names))

    def form(self, panel):
        return self.bench.panels[panel].form

    def submit(self, panel, field_id, text=""):
        assert self.form(panel).find(field_id), [each.id for each in self.form(panel).fields()]
        return self.bench.panels[panel].submit(self.form(panel).id, field_id, text)

    def answer(self, button, **fields):
        """Fill in the dialog, and press one of its buttons."""
        for field_id, text in fields.items():
            self.submit("dialog", field_id, text)
        assert self.form("dialog").action(button), [each.id for each in self.form("dialog").actions]
        self.bench.press(self.bench.dialog, button)

    def choose_path(self, path):
        request = self.choosers.pop()
        request.chosen(path)
        return request
