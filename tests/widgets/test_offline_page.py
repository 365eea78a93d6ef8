"""`onnxlens render -o model.html`, opened from the disk in Chromium."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

import onnxlens
from onnxlens.core.document.model import document_of
from onnxlens.core.workbench.features.search.index import SearchIndex
from support.notebook import Watched
from support.notebook_widget import Widget
from support.scene_models import HOSTILE, branching, hostile


@pytest.fixture
def page_of(browser, tmp_path):
    path = tmp_path / "model.html"
    host = Watched(browser, path.as_uri(), offline=True)

    def open_page(model=None):
        if model is not None:
            onnxlens.render(model, path)
        host.page.goto(path.as_uri())
        widget = Widget(host, host.page.locator(".onnxlens"))
        widget.wait_until_painted()
        return widget

    yield open_page
    host.context.close()
    assert not host.faults


def test_minilm_is_browsed_searched_and_inspected(page_of, named_model, tmp_path):
    source, path = named_model("MiniLM"), tmp_path / "model.html"
    subprocess.run([sys.executable, "-m", "onnxlens", "render", source, "-o", path], check=True)
    assert path.stat().st_size < 1_500_000  # of 90 MB
    widget = page_of()
    expect(widget.inspector).to_contain_text("last_hidden_state")
    folded = widget.boxes
    widget.button("Zoom in").click()
    widget.root.get_by_role("option", name="embeddings").click()
    expect(widget.inspector.locator("h1")).to_have_text("embeddings")
    widget.frame()
    corner = widget.canvas.bounding_box()
    widget.page.mouse.dblclick(corner["x"] + corner["width"] / 2, corner["y"] + corner["height"] / 2)
    expect(widget.canvas).not_to_have_attribute("data-boxes", str(folded))
    assert folded < widget.boxes < folded + 30
    widget.keys("Space")
    widget.expect_boxes(folded)

    widget.find("op:Softmax layer.4")
    expect(widget.inspector).to_contain_text("/encoder/layer.4/attention/self/Softmax")
    widget.inspector.get_by_role("button", name="Documentation").click()
    expect(widget.inspector.locator(".prose")).to_contain_text("softmax")
    assert not widget.inspector.locator("input, textarea, select").count()
    widget.host.shot("offline")
    widget.inspector.get_by_role("link", name="Softmax_output_0").click()
    widget.inspector.get_by_role("link", name="MatMul_1").click()
    expect(widget.inspector.locator("h1")).to_have_text("MatMul")
    widget.button("Back").click()
    expect(widget.inspector.locator("h1")).to_contain_text("Softmax_output_0")

    document = document_of(onnxlens.load(source))
    index = SearchIndex(document.index, document.checker.type_of)
    for query in (
        "add",
        "op:Mul",
        "shape:384x1536",
        "attr:axis=3",
        "/layer\\.[12]/ weight:bias",
        'name:"Add_1"',
        "zzz",
    ):
        widget.root.get_by_placeholder("Search").fill(query)
        expect(widget.root.locator(".summary")).to_have_text(index.search(query).summary)
        for position, hit in enumerate(index.search(query).hits[:3]):
            expect(widget.root.get_by_role("option").nth(position)).to_have_text(hit.title + hit.detail)


def test_functions_are_entered_and_problems_lead_to_their_nodes(page_of):
    model = onnxlens.load(branching())
    model.node("neg").attributes["alpha"] = 1
    before = model.to_bytes(force=True)
    widget = page_of(model)
    assert model.to_bytes(force=True) == before
    widget.bottom.get_by_role("link").click()
    expect(widget.inspector.locator("h1")).to_have_text("Neg")
    widget.find("double")
    expect(widget.root.get_by_role("navigation")).to_have_text("Main graph›Twice")
    widget.button("Main graph").click()
    expect(widget.root.get_by_role("navigation")).to_have_count(0)


def test_a_models_text_stays_text(page_of):
    widget = page_of(hostile())
    expect(widget.inspector).to_contain_text(HOSTILE[0])
    assert widget.page.locator("script").count() == 3
    assert widget.root.locator("img").count() == 1
