"""The longest time for which the window does not answer, while large work is done to its model.

    PYTHONPATH=tests python benchmarks/pauses.py [renames] [paste] [checking] [diff] [transforms]

A timer on the window's thread ticks every 5 ms, and the longest gap between two ticks is the pause. It exits with 1 if
one is over the target, or if work of more than a second showed no progress.
"""

import gc
import os
import sys
import tempfile
import threading
import time
from itertools import pairwise
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtTest import QTest

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.workbench.features.transforms.launching import launch
from onnxlens.viewer.app import application
from support import named
from support.desktop import Desktop

TARGET = 0.25  # seconds


def measure(title, desktop, start, is_done=lambda: True, shows_progress=True):
    """From `start` until it is done, and all that it caused is painted."""
    loop, ticks, shown = QEventLoop(), [], set()

    def tick():
        ticks.append(time.perf_counter())
        tabs = desktop.window.tabs
        shown.update(job.title for tab in tabs if (job := tab.bench.jobs.shown))
        if len(ticks) == 1:
            start()
        elif len(ticks) > 10 and is_done() and not any(tab.bench.jobs.active or tab._topics for tab in tabs):
            loop.quit()

    timer = QTimer(interval=5)
    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    pause, whole = max(b - a for a, b in pairwise(ticks)), ticks[-1] - ticks[0]
    print(f"{title}: longest pause {pause:.2f} s of {whole:.1f} s; showed {sorted(shown) or 'nothing'}", flush=True)
    return pause <= TARGET and (bool(shown) or whole < 1 or not shows_progress)


def opened(name, scratch):
    return Desktop().open(onnxlens.load(named.model_path(name, scratch)))


def edit_by_hand(desktop):
    """Through the inspector, whose node has been selected."""
    panel = desktop.bench.panels["inspector"]
    desktop.bench.submit(panel, panel.form.id, "attribute:axis", "3")


def renames(scratch):
    desktop = opened("decoder-32", scratch)
    model = desktop.model
    names = [name for node in model.nodes for name in node.outputs][:6000]
    script = threading.Thread(target=lambda: [model.rename(name, f"{name}_new") for name in names])
    yield measure("6,000 renames from a script", desktop, script.start, lambda: not script.is_alive(), False)
    desktop.close()


def paste(scratch):
    desktop = opened("decoder-32", scratch)
    yield measure("Selecting all of decoder-32", desktop, lambda: desktop.window.run_command("select_all"))
    yield measure("Copying it", desktop, lambda: desktop.window.run_command("copy"))
    desktop.open(onnxlens.load(EXAMPLE_MODEL))
    yield measure("Pasting it", desktop, lambda: desktop.window.run_command("paste"))
    assert len(desktop.model.nodes) > 7000
    desktop.close()


def checking(scratch):
    desktop, model = Desktop(), onnxlens.load(named.model_path("decoder-126", scratch))
    desktop.window.open(model)
    desktop.bench.selection.set([node := desktop.node("Softmax")])
    while not desktop.bench.jobs.busy("check"):
        QTest.qWait(5)
        time.sleep(0.005)
    yield measure("An edit during the first check of decoder-126", desktop, lambda: edit_by_hand(desktop))
    assert node.attribute("axis").i == 3
    desktop.close()


def diff(scratch):
    desktop = opened("decoder-126", scratch)
    desktop.model.metadata["note"] = "edited"
    desktop.click("Softmax")

    def start():
        desktop.window.run_command("changes")
        QTimer.singleShot(500, lambda: edit_by_hand(desktop))

    yield measure("An edit during a diff of decoder-126", desktop, start, lambda: len(desktop.window.tabs) > 1)
    assert len(desktop.window.tabs[0].bench.document.history.done) == 2
    desktop.close()


def transforms(scratch):
    from onnxlens.core.transform.precision import converting_precision
    from onnxlens.core.transform.simplify import simplifying

    for title, recipe in (("Converting to fp16", converting_precision("fp16")), ("Simplifying", simplifying())):
        desktop = opened("decoder-126", scratch)
        yield measure(f"{title}, decoder-126", desktop, lambda d=desktop, r=recipe: launch(d.bench, [r], None))
        assert desktop.bench.document.history.done
        yield measure("  and undoing that", desktop, lambda d=desktop: d.window.run_command("undo"))
        assert not desktop.bench.document.history.done
        desktop.close()


def main():
    parts = {part.__name__: part for part in (renames, paste, checking, diff, transforms)}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ONNXLENS_HOME"] = folder
        application()
        gc.set_threshold(50_000, 3, 300)  # as the command line does
        sys.setswitchinterval(0.0001)  # as the app does
        met = [each for name in sys.argv[1:] or parts for each in parts[name](Path(folder))]
    print(f"Load average: {os.getloadavg()[0]:.1f}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
