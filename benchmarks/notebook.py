"""The notebook widget in a real JupyterLab, beside Netron in the same Chromium.

    PYTHONPATH=tests python benchmarks/notebook.py [opening] [panning] [messages]

It exits with 1 if a target is missed. Netron alone takes over a minute.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

import netron

from support.named import model_path
from support.notebook import Lab, chromium, jupyter_server
from support.notebook_wire import Wire
from support.time_netron import seconds_until_drawn

RUNS = 3
STEPS = 150  # far enough to open the stack of layers, and the first of them

OPEN = """async (source) => {
    const notebook = jupyterapp.shell.currentWidget.content;
    notebook.model.sharedModel.cells[0].setSource(source);
    notebook.activeCellIndex = 0;
    const start = performance.now();
    jupyterapp.commands.execute("notebook:run-cell");
    const painted = () => document.querySelector(".onnxlens")?.shadowRoot.querySelector("canvas[data-boxes]");
    while (!painted()) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return (performance.now() - start) / 1000;
}"""

# Between two callbacks that stand around the widget's own. Reading a pixel makes the browser finish rasterising.
PAN = """async (canvas) => {
    const times = [];
    for (let k = 0; k < 120; k++) {
        let start;
        requestAnimationFrame(() => (start = performance.now()));
        canvas.dispatchEvent(new WheelEvent("wheel", {deltaY: k % 60 < 30 ? step : -step, cancelable: true}));
        await new Promise(requestAnimationFrame);
        canvas.getContext("2d").getImageData(0, 0, 1, 1);
        times.push(performance.now() - start);
    }
    return times;
}"""


def row(what, figure, target="", met=True):
    print(f"{what:<66}{figure:>22}   {target}{'' if met else '   MISSED'}", flush=True)
    return met


def opening(lab, browser, scratch):
    path = model_path("decoder-32", scratch)
    source, cold, warm = f"import onnxlens\nonnxlens.show({str(path)!r})", [], []
    for _ in range(RUNS):
        lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        for times in (cold, warm):
            lab.do("pass")
            lab.clear()
            times.append(lab.page.evaluate(OPEN, source))
            lab.page.locator(".onnxlens .status").get_by_text("Checking").wait_for(state="detached")
    lab.clear()
    row("decoder-32: cell to painted graph; in a new kernel", f"{min(warm):.2f} s; {min(cold):.2f} s")
    host, port = netron.start(str(path), address=("127.0.0.1", 0), browse=False)
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    theirs = seconds_until_drawn(page, f"http://{host}:{port}/", 600) or 600
    page.close()
    netron.stop((host, port))
    figure = f"{theirs:.1f} s: {theirs / min(warm):.0f}×; {theirs / min(cold):.0f}×"
    return row("decoder-32: Netron", figure, "at least 20×", theirs / min(cold) >= 20)


def panning(lab, _, scratch):
    widgets, best = {}, {}
    lab.do("import onnxlens")
    lab.clear()
    for number, name in enumerate(("MiniLM", "decoder-126")):
        view = f"view{number}"
        widgets[name] = lab.show(f"{view} = onnxlens.show({str(model_path(name, scratch))!r})\n{view}")
        lab.do(f"{view}.unfold(); {view}.focus([n for n in {view}.model.nodes if n.op_type == 'Softmax'][3])")
        lab.until(f"{view}._session.dispatcher.idle and not {view}._session.bench.jobs.active")
        widgets[name].inspector.get_by_role("heading", name="Softmax").wait_for()
    met = True
    for zoom, presses, step in (("100%", ["0"], 30), ("26%", ["0", *"------"], 30), ("the whole graph", ["f"], 1)):
        for _ in range(RUNS):
            for name, widget in widgets.items():
                widget.root.scroll_into_view_if_needed()
                widget.canvas.focus()
                widget.keys(*presses)
                widget.frame()
                frame = statistics.median(widget.canvas.evaluate(PAN.replace("step", str(step))))
                best[zoom, name] = min(frame, best.get((zoom, name), frame))
        small, large = best[zoom, "MiniLM"], best[zoom, "decoder-126"]
        figure = f"{small:.1f}, {large:.1f} ms, {large / small:.2f}×"
        met &= row(f"Frame at {zoom}: MiniLM, decoder-126", figure, "at most 2×", large <= 2 * small)
    lab.clear()
    return met


def messages(_, __, scratch):
    wire = Wire(model_path("Kokoro", scratch))
    first = wire.opening + sum(wire.sizes)
    wire.view.close()
    met = row("Kokoro: all that is sent until it is checked", f"{first / 1e3:.0f} kB", "under 1 MB", first < 1e6)
    for name in ("MiniLM", "decoder-32", "decoder-126"):
        for everything_open in (False, True):
            edit, step = traffic(model_path(name, scratch), everything_open)
            what = f"{name}{', fully open' * everything_open}: an edit, the largest of {STEPS} steps"
            met &= row(what, f"{edit / 1e3:.1f}, {step / 1e3:.1f} kB", "under 20 kB", max(edit, step) < 20e3)
    return met


def traffic(path, everything_open):
    """The edit makes its node's card change size, so that the graph is laid out again."""
    wire = Wire(path)
    if everything_open:
        wire.view.unfold()
    step = max(wire.bytes_for(lambda: wire.command("step")) for _ in range(STEPS))
    assert wire.view.debugger.position == STEPS
    wire.command("stop")
    node = [node for node in wire.view.model.nodes if node.op_type == "Softmax"][3]
    wire.view.focus(node)
    wire.settle()
    axis = "3" if node.attributes["axis"] == -1 else "1"
    edit = wire.bytes_for(lambda: wire.submit("inspector", "attribute:axis", axis))
    wire.view.close()
    return edit, step


def main():
    parts = [each for each in (opening, panning, messages) if each.__name__ in sys.argv[1:] or not sys.argv[1:]]
    with tempfile.TemporaryDirectory() as name, chromium() as browser, jupyter_server(Path(name)) as server:
        lab = Lab(browser, server, Path(name))
        met = [part(lab, browser, Path(name)) for part in parts]
    if hasattr(os, "getloadavg"):
        print(f"Load: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
