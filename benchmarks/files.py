"""Opening and saving, beside onnx in the same run.

    PYTHONPATH=tests python benchmarks/files.py

Each figure is the best of several fresh processes, with the file in the page cache and the imports done. It exits
with 1 if a target is missed. Linux and macOS only, since it reads peak memory from the system.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx

from onnxlens import load
from onnxlens.core.document.model import document_of
from onnxlens.core.edit.weights import set_elements

RUNS = 5
HEAVY_WEIGHT = "layers.100.weight"


def edit_attribute(path: Path) -> None:
    model = load(path)
    model.nodes[1].attributes["alpha"] += 0.125
    model.save(path)


def edit_cell(path: Path) -> None:
    model = load(path)
    document = document_of(model)
    value = np.random.default_rng().random(1, np.float32)
    set_elements(document.history, document.index.main, HEAVY_WEIGHT, np.array([5]), value)
    model.save(path)


def edit_weight(path: Path) -> None:
    model = load(path)
    model.initializers[HEAVY_WEIGHT] = model.initializers[HEAVY_WEIGHT] + 1
    model.save(path)


def copy_by_us(path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        load(path).save(Path(folder, "copy.onnx"), force=True)


def copy_by_onnx(path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(onnx.load(path), Path(folder, "copy.onnx"))


JOBS = {
    "load": load,
    "onnx.load": onnx.load,
    "load and save": copy_by_us,
    "onnx.load and save": copy_by_onnx,
    "an attribute": edit_attribute,
    "one cell": edit_cell,
    "a whole weight": edit_weight,
}


def peak_megabytes() -> float:
    if sys.platform == "linux":  # there, getrusage starts at the peak of the parent process
        line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
        return int(line.split()[1]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def work(job: str, path: Path) -> None:
    before, start = peak_megabytes(), time.perf_counter()
    _result = JOBS[job](path)  # kept, so that freeing it is not timed
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "added": peak_megabytes() - before, "peak": peak_megabytes()}))


def measure(*cases: tuple[str, Path], runs: int = RUNS) -> list[dict[str, float]]:
    """Least time and most memory of each case. They take turns, so that a busy moment falls on all alike."""
    results: list[list[dict[str, float]]] = [[] for _ in cases]
    for _ in range(runs):
        for found, case in zip(results, cases, strict=True):
            found.append(json.loads(subprocess.check_output([sys.executable, __file__, *case])))
    return [
        {key: (min if key == "seconds" else max)(run[key] for run in found) for key in found[0]} for found in results
    ]


def main() -> int:
    from support import make_model, named

    missed = []

    def report(line: str, met: bool = True) -> None:
        print(line if met else f"{line}  MISSED", flush=True)
        missed.append(not met)

    with tempfile.TemporaryDirectory() as scratch:
        kokoro = named.model_path("Kokoro", scratch)
        ours, theirs = measure(("load", kokoro), ("onnx.load", kokoro))
        speed = theirs["seconds"] / ours["seconds"]
        report(f"Kokoro, load: {ours['seconds']:.3f} s, onnx {theirs['seconds']:.3f} s: {speed:.1f}× (5×)", speed >= 5)
        report(f"Kokoro, memory added: {ours['added']:.0f} MB, onnx {theirs['added']:.0f} MB (50)", ours["added"] < 50)

        ours, theirs = measure(("load and save", kokoro), ("onnx.load and save", kokoro), runs=3)
        report(
            f"Kokoro, load and save: {ours['seconds']:.2f} s and {ours['added']:.0f} MB, "
            f"onnx {theirs['seconds']:.2f} s and {theirs['added']:.0f} MB"
        )

        decoders = [named.model_path("decoder-32", scratch), named.decoder(320, False, scratch)]
        sizes = [len(onnx.load(path).graph.node) for path in decoders]
        times = [result["seconds"] for result in measure(*(("load", path) for path in decoders))]
        growth = (times[1] / sizes[1]) / (times[0] / sizes[0])
        report(
            f"Decoders, load: {times[0]:.3f} s for {sizes[0]:,} nodes, {times[1]:.3f} s for {sizes[1]:,}: "
            f"{growth:.2f}× the time per node (1.5×)",
            growth <= 1.5,
        )

        heavy = Path(scratch, "heavy.onnx")
        heavy.write_bytes(make_model.heavy(16, Path(scratch, "heavy.onnx.data")).SerializeToString())
        for job in ("an attribute", "one cell", "a whole weight"):
            (result,) = measure((job, heavy), runs=3)
            line = f"16 GiB, open, edit {job}, save in place: {result['seconds']:.2f} s, {result['peak']:.0f} MB in all"
            report(f"{line} (300)", result["peak"] < 300)
    return int(any(missed))


if __name__ == "__main__":
    sys.exit(work(sys.argv[1], Path(sys.argv[2])) if len(sys.argv) > 1 else main())
