"""How long a user waits for a fresh process, as multiples of what its libraries take to import in the same run.

    PYTHONPATH=tests xvfb-run -s "-screen 0 1600x1000x24" python benchmarks/opening.py [ROUNDS]

Each round runs every command once, and the best time of each counts, since other load only ever adds to it.
If MODEL_EXPLORER names the Python of an environment with `model-explorer-onnx`, that is timed too, once.
It exits with 1 if a target is missed by the clock. Linux only, like viewer.py, whose first paint it shares.
"""

import compileall
import os
import resource
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from onnxlens.assets import EXAMPLE_MODEL
from support import named

HERE = Path(__file__).resolve().parent
ONNXLENS = ("-c", "import sys; from onnxlens.cli import main; sys.exit(main())")  # as the installed script does
ONNX, QT = "import onnx", "import onnx, PySide6.QtWidgets"
SCREENSHOT_TARGETS = {"MiniLM": 2.8, "Piper": 4.5, "decoder-32": 4.5}


def first_paint(path):
    viewer = runpy.run_path(str(HERE / "viewer.py"))
    return "-c", viewer["LEAVE"] + viewer["AT_FIRST_PAINT"], path


def cases(scratch):
    """By title: the arguments of Python, the title of the floor, and the target."""
    paths = {name: named.model_path(name, scratch) for name in SCREENSHOT_TARGETS}
    picture = scratch / "window.png"
    return {
        QT: (("-c", QT), QT, None),
        **{
            f"--screenshot of {name}": ((*ONNXLENS, paths[name], "--screenshot", picture), QT, target)
            for name, target in SCREENSHOT_TARGETS.items()
        },
        "first paint of MiniLM": (first_paint(paths["MiniLM"]), QT, 1.8),
        ONNX: (("-c", ONNX), ONNX, None),
        **{f"{name} of the example": ((*ONNXLENS, name, EXAMPLE_MODEL), ONNX, 1.6) for name in ("info", "check")},
    }


def timed(arguments):
    """Seconds on the clock and of the processor, in a home that holds nothing from an earlier run."""
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"ONNXLENS_HOME": home}
        used, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
        subprocess.run([sys.executable, *arguments], env=environment, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def beside_model_explorer(python, scratch):
    script = Path(named.__file__).with_name("time_model_explorer.py")
    print(f"\n{'Model Explorer':20}{'server':>9}{'page':>9}{'our first paint':>18}{'times':>7}")
    for name in SCREENSHOT_TARGETS:
        path = shutil.copyfile(named.model_path(name, scratch), scratch / "model.onnx")  # the hub's are symlinks
        server, page = map(float, subprocess.check_output([sys.executable, script, python, path]).split())
        ours, _ = timed(first_paint(path))
        print(f"{name:20}{server:7.2f} s{page:7.2f} s{ours:16.2f} s{(server + page) / ours:7.1f}", flush=True)


def main(rounds=7):
    for folder in ("onnxlens", "core", "viewer"):  # as an installation does
        compileall.compile_dir(HERE.parent / folder, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        table = cases(Path(folder))
        runs = [{title: timed(arguments) for title, (arguments, *_) in table.items()} for _ in range(rounds)]
    best = {title: [min(run[title][k] for run in runs) for k in (0, 1)] for title in table}
    print(f"{f'best of {rounds}':32}{'clock':>8}{'times':>7}{'processor':>12}{'times':>7}{'target':>8}")
    met = True
    for title, (_, floor, target) in table.items():
        (clock, used), (clock_floor, used_floor) = best[title], best[floor]
        met &= target is None or clock <= target * clock_floor
        figures = f"{clock:6.2f} s{clock / clock_floor:7.2f}{used:10.2f} s{used / used_floor:7.2f}"
        print(f"{title:32}{figures}{target or '':8}")
    if python := os.environ.get("MODEL_EXPLORER"):
        with tempfile.TemporaryDirectory() as folder:
            beside_model_explorer(python, Path(folder))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
