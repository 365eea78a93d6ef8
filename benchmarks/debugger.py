"""Stepping beside a plain run, a step in a large model beside one in a small model, and the budget for values.

    PYTHONPATH=tests python benchmarks/debugger.py [minilm] [window] [kokoro]

It exits with 1 if a target is missed. Linux only, since it reads peak memory from the system.
"""

import os
import random
import statistics
import sys
import tempfile
import time
import zlib
from pathlib import Path

from onnxlens.core.workbench.features.running.runner import Runner

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import onnxlens
from support import named

STEPS, BUDGET = 100, 500_000_000


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def step_through(model, inputs):
    debugger = onnxlens.Debugger(model, inputs)
    while debugger.step():
        pass


def minilm(scratch):
    model, met = onnxlens.load(named.model_path("MiniLM", scratch)), True
    for tokens in (8, 128):
        inputs = onnxlens.sample_inputs(model, {"sequence_length": tokens})
        actions = (lambda x=inputs: onnxlens.run(model, x), lambda x=inputs: step_through(model, x))
        run, stepping = map(min, zip(*([timed(action) for action in actions] for _ in range(12)), strict=True))
        print(
            f"MiniLM at {tokens}: run {run * 1e3:.0f} ms, stepping {stepping * 1e3:.0f} ms, {stepping / run:.2f} times"
        )
        met &= stepping <= 3 * run
    return met


def window(scratch):
    """From the command until all that it caused is painted, in two windows by turns, from the middle of each model."""
    from onnxlens.viewer.app import application
    from support.desktop import Desktop

    os.environ["ONNXLENS_HOME"] = str(scratch)
    app, desktops, painted = application(), {}, set()
    sys.setswitchinterval(0.0001)  # as the app does
    for name, layer in (("decoder-2", 1), ("decoder-126", 63)):
        desktop = desktops[name] = Desktop().open(named.model_path(name, scratch))
        desktop.canvas.painted.connect(
            lambda each=desktop: painted.add(getattr(Runner.of(each.bench).state, "position", 0))
        )
        desktop.keys("F10")
        nodes = Runner.of(desktop.bench).state.places[0].frame.steps.nodes
        Runner.of(desktop.bench).seek(next(k for k, node in enumerate(nodes) if f"layers.{layer}/" in node.name))
        desktop.settle()

    def step(desktop):
        position = Runner.of(desktop.bench).state.position
        painted.clear()
        desktop.window.commands["step"].trigger()
        while desktop.bench.jobs.active or desktop.tab._topics:
            time.sleep(0.001)
            app.processEvents()
        while position + 1 not in painted:
            app.processEvents()

    times = {name: [] for name in desktops}
    for _ in range(STEPS // 10):
        for name, desktop in desktops.items():
            desktop.settle()
            times[name] += [timed(lambda each=desktop: step(each)) for _ in range(10)]
    met = True
    for title, average in (("median", statistics.median), ("mean", statistics.mean)):
        small, large = map(average, times.values())
        print(f"A step, {title}: {small * 1e3:.1f} ms on 2 layers, {large * 1e3:.1f} on 126, {large / small:.2f} times")
        met &= large <= 2 * small
    for desktop in desktops.values():
        desktop.close()
    return met


def peak_megabytes():
    return (
        int(next(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line).split()[1])
        / 1000
    )


def kokoro(scratch):
    model = onnxlens.load(named.model_path("Kokoro", scratch))
    inputs = onnxlens.sample_inputs(model, {"sequence_length": 24})
    Path("/proc/self/clear_refs").write_text("5")
    debugger, sums, total, most, start = onnxlens.Debugger(model, inputs, budget=BUDGET), {}, 0, 0, time.perf_counter()
    while node := debugger.step():
        most = max(most, debugger._stepper.store.size)
        for name in filter(None, node.outputs):
            if hasattr(value := debugger.values[name], "nbytes"):
                sums[name], total = zlib.crc32(value.tobytes()), total + value.nbytes
    print(
        f"Kokoro: {len(debugger):,} steps in {time.perf_counter() - start:.0f} s make {total / 1e6:,.0f} MB of values"
    )
    seconds, same = [], True
    for name in random.Random(0).sample(list(sums), 30):
        seconds.append(timed(lambda name=name: debugger.values[name]))
        same &= zlib.crc32(debugger.values[name].tobytes()) == sums[name]
        most = max(most, debugger._stepper.store.size)
    print(f"  30 values looked up afterwards: median {statistics.median(seconds):.3f} s, slowest {max(seconds):.2f} s")
    print(f"  identical: {same}; at most {most / 1e6:.0f} MB kept; the whole process {peak_megabytes():,.0f} MB")
    return same and most <= BUDGET < total


def main():
    parts = {part.__name__: part for part in (kokoro, minilm, window)}
    with tempfile.TemporaryDirectory() as folder:
        met = [parts[name](Path(folder)) for name in sys.argv[1:] or parts]
    print(f"Load average: {os.getloadavg()[0]:.1f}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
