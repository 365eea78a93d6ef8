"""What our objects show as a cell's last line."""

from html.parser import HTMLParser

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from support.scene_models import HOSTILE, hostile


class Words(HTMLParser):
    def __init__(self, item):
        super().__init__()
        self.texts, self.tags = [], set()
        self.feed(item._repr_mimebundle_()["text/html"])

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_a_node_a_value_and_a_problem_say_what_they_are():
    model = onnxlens.load(EXAMPLE_MODEL)
    assert {"Conv", "stem_conv", "[3, 3]", "stem.weight", "float32[8, 1, 3, 3]"} <= {*Words(model.nodes[0]).texts}
    assert {"float32[batch, 4]", "head_linear", "head_softmax"} <= {*Words(model.value("logits")).texts}
    node = model.nodes[1]
    node.attributes["alpha"] = 1.0
    assert {"Error", model.problems[0].message, "fix()"} <= {*Words(model.problems[0]).texts}
    model.remove_node(node)
    assert "stem_relu (no longer in the model)" in Words(node).texts


def test_reports_are_tables():
    model, other = onnxlens.load(EXAMPLE_MODEL), onnxlens.load(EXAMPLE_MODEL)
    other.nodes[-1].attributes["axis"] = 0
    assert "Conv" in Words(onnxlens.cost(model)).texts
    assert "head_softmax" in " ".join(Words(onnxlens.diff(model, other)).texts)
    assert "probabilities" in Words(onnxlens.compare(model, other, onnxlens.sample_inputs(model))).texts
    model.add_node("Relu", ["image"], ["unused"])
    report = onnxlens.simplify(model)
    assert report.changes and {*report.changes} <= {*Words(report).texts}
    assert report._repr_mimebundle_()["text/plain"] == str(report)


def test_a_models_text_stays_text_and_short():
    model = onnxlens.load(hostile())
    assert HOSTILE[0] in Words(model.nodes[0]).texts
    for item in (*model.nodes, *model.outputs):
        words = Words(item)
        assert words.tags <= {"div", "b", "span", "table", "tr", "td"}
        assert max(map(len, words.texts)) <= 600 and "\x1b" not in "".join(words.texts)


def test_a_debugger_shows_its_run():
    model = onnxlens.load(EXAMPLE_MODEL)
    data, _ = onnxlens.Debugger(model, onnxlens.sample_inputs(model))._repr_mimebundle_()
    assert {"application/vnd.jupyter.widget-view+json", "image/svg+xml", "text/plain"} == set(data)
