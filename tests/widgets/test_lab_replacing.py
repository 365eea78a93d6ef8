"""Finding and replacing in JupyterLab."""

from playwright.sync_api import expect


def test_ticks_completion_and_a_marked_mistake(lab, widget):
    relus = lab.python("[each.name for each in model.find('op:Relu')]")
    widget.click(relus[0])
    expect(widget.inspector).to_contain_text("Relu")
    widget.keys("s")
    widget.bottom.get_by_role("checkbox").first.click()
    expect(widget.bottom).to_contain_text(f"{len(relus) - 1} ticked")
    lab.shot("matches")
    widget.button("Replace…").click()
    box = widget.dialog.get_by_label("Replace with", exact=True)
    expect(box).to_be_focused()
    lab.page.keyboard.type("Leak")
    expect(widget.dialog.get_by_role("option").first).to_contain_text("LeakyRelu")
    lab.shot("completion")
    widget.keys("Enter")
    expect(box).to_have_value("LeakyRelu(")
    widget.keys("Control+a")
    lab.page.keyboard.type("Leaky\nq)")  # faster than the kernel answers
    expect(box).to_have_value("LeakyRelu(q)")
    expect(widget.dialog.locator("u")).to_have_text("q")
    lab.shot("mistake")
    widget.keys("Enter", "ArrowLeft", "Backspace", "x", "Enter")
    expect(widget.dialog).to_be_hidden()
    lab.until(f"[each.name for each in model.find('op:Relu')] == {relus[:1]}")
    assert lab.python("len(model.find('op:LeakyRelu'))") == len(relus) - 1
