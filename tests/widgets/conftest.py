import json
import shutil

import pytest
from playwright.sync_api import expect

from onnxlens.assets import EXAMPLE_MODEL
from support.notebook import Lab, chromium, chromium_path, jupyter_server
from support.notebook_wire import Wire

# The tests share a kernel, whose next view would offer the last test's edits.
GIVE_UP_EDITS = """
from onnxlens.core.workbench import unsaved_work
[kept.give_up() for kept in list(unsaved_work._all)]
"""


@pytest.fixture(scope="package")
def browser():
    if chromium_path() is None:
        pytest.skip("put Chromium on PATH, or name it in ONNXLENS_CHROMIUM")
    with chromium() as started:
        yield started


@pytest.fixture(scope="package")
def _lab(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with jupyter_server(folder) as server:
        lab = Lab(browser, server, folder)
        yield lab
        lab.context.close()


@pytest.fixture
def lab(_lab, request):
    """An empty notebook beside model.onnx. The test fails on any console error, or request off the local server."""
    _lab.page.set_viewport_size({"width": 1400, "height": 900})
    shutil.copy(EXAMPLE_MODEL, _lab.folder / "model.onnx")
    _lab.do("import ipywidgets, numpy as np, onnxlens")
    _lab.faults.clear()
    yield _lab
    _lab.shot(request.node.name.removeprefix("test_")[:40])
    faults = list(_lab.faults)
    _lab.clear()
    _lab.do("ipywidgets.Widget.close_all()")
    _lab.do(GIVE_UP_EDITS)
    assert not faults


@pytest.fixture
def widget(lab):
    """The example, as `view` and `model` in the kernel, tall enough to show all of it."""
    shown = lab.show('model = onnxlens.load("model.onnx")\nview = onnxlens.show(model, height=660)\nview')
    expect(shown.status).to_contain_text("No problems")
    shown.button("Fit to the window").click()
    return shown


@pytest.fixture
def connect():
    """Makes a view with a Wire at its other end. The test fails if the wire's state ends up other than the view's."""
    wires = []

    def make(source=EXAMPLE_MODEL):
        wires.append(Wire(source))
        return wires[-1]

    yield make
    for wire in wires:
        if wire.view._sessions:
            wire.settle()
            assert wire.state == json.loads(json.dumps(wire.view._channel.state))
        assert not [text for text in wire.notices if "Traceback" in text]
        wire.view.close()
