"""The widget's main jobs, with mouse and keyboard, in a real JupyterLab."""

from playwright.sync_api import expect

SOFTMAX = "/encoder/layer.0/attention/self/Softmax"
TRANSPOSE = "/encoder/layer.0/attention/self/Transpose"


def test_minilm_is_browsed_edited_undone_and_stepped(lab, named_model):
    widget = lab.show(f"model = onnxlens.load({str(named_model('MiniLM'))!r})\nview = onnxlens.show(model)\nview")
    expect(widget.status).to_contain_text("No problems")
    lab.shot("opened")
    folded = widget.boxes
    widget.click("embeddings", click_count=2)
    expect(widget.canvas).not_to_have_attribute("data-boxes", str(folded))

    widget.find(f"op:Transpose {TRANSPOSE}")
    expect(widget.inspector).to_contain_text(TRANSPOSE)
    assert lab.python("[node.name for node in view.selection]") == [TRANSPOSE]
    widget.enter("perm", "[0, 2, 1, 9]")
    expect(widget.status).to_contain_text("1 error")
    expect(widget.bottom).to_contain_text("perm")
    assert lab.python(f"list(model.node({TRANSPOSE!r}).attributes['perm'])") == [0, 2, 1, 9]
    lab.shot("error")
    widget.keys("Control+z")
    expect(widget.status).to_contain_text("No problems")
    expect(widget.inspector.get_by_label("perm", exact=True)).to_have_value("0, 2, 1, 3")

    for position in (1, 2, 3):
        widget.button("Step").click()
        expect(widget.bottom).to_contain_text(f"step {position} of")
        assert lab.python("view.debugger.position") == position
        expect(widget.bottom).to_contain_text(lab.python("view.debugger.last.outputs[0]"))
