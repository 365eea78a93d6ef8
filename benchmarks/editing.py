"""What an edit costs with its re-validation, beside onnx's full check; and how the first validation scales.

PYTHONPATH=tests python benchmarks/editing.py
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import onnx

import onnxlens
from onnxlens.core.document.model import document_of
from support import named

SLICE = 0.005


def timed(action, *arguments, **keywords):
    start = time.perf_counter()
    action(*arguments, **keywords)
    return time.perf_counter() - start


def edits(model):
    """Edits that change no shape, in the middle of the model. Each takes the round's number."""
    softmax = [node for node in model.nodes if node.op_type == "Softmax"]
    name, values = softmax[len(softmax) // 2].name, list(softmax[len(softmax) // 2].outputs)
    weights = [name for name in model.initializers if model.value(name).dtype == "float32"]
    weight = weights[len(weights) // 2]
    corner = (0,) * model.initializers[weight].ndim

    def rename(number):
        values.append(f"renamed_{number}")
        model.rename(values[-2], values[-1])

    def insert_and_bypass(_):
        with model.edit("Insert"):
            reader = model.value(values[-1]).consumers[0]
            node = model.add_node("Relu", [values[-1]], ["inserted"])
            model.connect(reader, 0, "inserted")
        model.remove_node(node, bypass=True)

    return {
        "set an attribute": lambda number: model.node(name).attributes.update(axis=2 + number % 2),
        "edit one cell": lambda number: model.set_elements(weight, corner, number),
        "rename a value": rename,
        "insert a node, then bypass it": insert_and_bypass,
    }


def first_validation(path):
    """The least total time of three, and the median and longest slice of that run."""
    runs = []
    for _ in range(3):
        checker, slices, done = document_of(onnxlens.load(path)).checker, [], False
        while not done:
            start = time.perf_counter()
            done = checker.work(SLICE)
            slices.append(time.perf_counter() - start)
        runs.append(slices)
    best = min(runs, key=sum)
    return sum(best), statistics.median(best), max(best)


def edit_costs(paths, heading, target, full):
    models = [onnxlens.load(paths[name]) for name in ("decoder-2", "decoder-126")]
    for model in models:
        model.target = target
    plans = [edits(model) for model in models]
    print(f"{heading:32}{'decoder-2':>12}{'decoder-126':>13}{'growth':>8}{'against onnx':>14}")
    met = True
    for title in plans[0]:
        times = [[], []]
        for number in range(200):  # in turns, so that both feel the same noise
            for model, plan, samples in zip(models, plans, times, strict=True):
                samples.append(timed(plan[title], number) + timed(getattr, model, "problems"))
        small, large = map(statistics.median, times)
        met = met and large <= 2 * small and (target is not None or full >= 50 * large)
        print(f"{title:32}{small * 1e3:9.2f} ms{large * 1e3:10.2f} ms{large / small:7.2f}x{full / large:13.0f}x")
    print()
    return met


def main():
    with tempfile.TemporaryDirectory() as scratch:
        paths = {name: named.model_path(name, scratch) for name in ("decoder-2", "decoder-32", "decoder-126")}
        proto = onnx.load(paths["decoder-126"])
        full = min(timed(onnx.checker.check_model, proto, full_check=True) for _ in range(5))
        print(f"onnx's full check of decoder-126: {full * 1e3:.0f} ms\n")

        (npu := Path(scratch, "npu.toml")).write_text('operators = ["Add"]\nstatic_shapes = true')
        targets = {
            "edit and re-validation": None,
            "with ONNX Runtime 1.16": "onnxruntime-1.16",
            "with a target that has only Add": npu,
        }
        met = all([edit_costs(paths, title, target, full) for title, target in targets.items()])  # noqa: C419

        print(f"{'first validation':32}{'nodes':>8}{'total':>10}{'a node':>9}{'median slice':>14}{'longest':>10}")
        for name, path in paths.items():
            nodes, (total, median, longest) = len(onnxlens.load(path).nodes), first_validation(path)
            pauses = f"{median * 1e3:11.1f} ms{longest * 1e3:7.0f} ms"
            print(f"{name:32}{nodes:8,}{total:8.2f} s{total / nodes * 1e6:6.0f} µs{pauses}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
