"""Take assets/screenshots/notebook.png in a real JupyterLab.

PYTHONPATH=tests python scripts/make_notebook_screenshot.py
"""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from support.named import model_path
from support.notebook import Lab, chromium, jupyter_server

PICTURE = Path(__file__).parent.parent / "assets" / "screenshots" / "notebook.png"
CELL = 'import onnxlens\n\nview = onnxlens.show("minilm.onnx", height=640)\nview'
NODE = "/encoder/layer.0/attention/self/Softmax"


def main():
    with tempfile.TemporaryDirectory() as name, chromium() as browser, jupyter_server(Path(name)) as server:
        shutil.copy(model_path("MiniLM", name), Path(name, "minilm.onnx"))
        lab = Lab(browser, server, Path(name), "minilm.ipynb", width=1400, height=900, device_scale_factor=1.5)
        widget = lab.show(CELL)
        lab.do(
            "debugger = onnxlens.Debugger(view.model, onnxlens.sample_inputs(view.model))\n"
            f"debugger.break_at({NODE!r})\ndebugger.resume()\nview.debugger = debugger"
        )
        widget.button("Step").click()
        expect(widget.bottom).to_contain_text("Softmax_output_0")
        lab.do(f"view.focus({NODE!r})")
        expect(widget.inspector.locator("h1")).to_have_text("Softmax")
        widget.canvas.press("t")
        widget.bottom.get_by_text("Heads", exact=True).click()
        expect(widget.bottom.locator(".maps canvas")).to_have_count(12)
        lab.page.mouse.move(0, 0)
        lab.page.wait_for_timeout(1000)
        lab.page.screenshot(path=PICTURE)


if __name__ == "__main__":
    main()
