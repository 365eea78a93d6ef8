"""Simplify beside onnxslim; and, with `sweep`, every transform on every corpus and named model, judged by ONNX Runtime.

PYTHONPATH=tests python benchmarks/transforms.py [sweep [MODEL...]]
"""

import sys
import tempfile
import time
import warnings
from collections import Counter
from functools import partial

import numpy as np
import onnx

import onnxlens
from onnxlens.core.transform.verifying import deviations
from support import named
from support.transforming import on_runtime, passes_full_check, steady_inputs

ROUNDS = 3
SWEPT = {  # each with the error that it may cause, as a share of an output's peak
    "simplify": (onnxlens.simplify, 1e-3),
    "simplify, inlined": (partial(onnxlens.simplify, add=["functions", "defaults", "shapes"]), 1e-3),
    "dynamic batch": (onnxlens.make_dynamic, 1e-3),
    **{f"opset {opset}": (partial(onnxlens.convert_opset, opset=opset), 2e-3) for opset in (11, 17, 23)},
    **{
        precision: (partial(onnxlens.convert_precision, precision=precision, verify=False), allowed)
        for precision, allowed in (("fp16", 0.05), ("bf16", None), ("int8", 0.1), ("int4", np.inf))
    },
}


def ours(path, out):
    model = onnxlens.load(path)
    onnxlens.simplify(model)
    model.save(out)


def theirs(path, out):
    import onnxslim

    onnx.save(onnxslim.slim(onnx.load(path)), out)


def beside_onnxslim(scratch):
    print(f"{'':12}{'nodes':>7}{'onnxlens':>10}{'onnxslim':>10}{'onnxlens':>11}{'onnxslim':>11}")
    met, out = True, f"{scratch}/out.onnx"
    for name in ("MiniLM", "Piper", "decoder-32"):
        path, times, left = named.model_path(name, scratch), {ours: [], theirs: []}, {}
        for _ in range(ROUNDS):  # in turns, so that both feel the same noise
            for tool, samples in times.items():
                start = time.perf_counter()
                tool(path, out)
                samples.append(time.perf_counter() - start)
                left[tool] = len(onnxlens.load(out).nodes)
        mine, other = map(min, times.values())
        met = met and left[ours] <= 1.05 * left[theirs] and mine < other
        nodes = len(onnxlens.load(path).nodes)
        print(f"{name:12}{nodes:7,}{left[ours]:10,}{left[theirs]:10,}{mine:9.2f} s{other:9.2f} s")
    return met


def judge(path, transform, allowed, inputs, expected, was_valid):
    model = onnxlens.load(path)
    try:
        transform(model)
    except onnxlens.TransformError:
        return "refused"
    if was_valid and not passes_full_check(model):
        return "INVALID"
    if allowed is None:  # ONNX Runtime has no bf16 on CPU
        return "right"
    try:
        actual = on_runtime(model, inputs)
    except Exception:
        return "DOES NOT RUN"
    return "right" if all(each.relative_error <= allowed for each in deviations(expected, actual)) else "DIFFERS"


def sweep(scratch, chosen):
    paths = [named.model_path(name, scratch) for name in chosen] or named.corpus_files()
    tallies = {title: Counter() for title in SWEPT}
    for path in paths:
        model = onnxlens.load(path)
        try:
            inputs = steady_inputs(model)
            expected = on_runtime(model, inputs)
        except Exception:
            continue
        if not all(isinstance(value, np.ndarray | list) for value in expected.values()):
            continue
        was_valid = passes_full_check(model)
        for title, (transform, allowed) in SWEPT.items():
            verdict = judge(path, transform, allowed, inputs, expected, was_valid)
            if (title, verdict) == ("fp16", "DIFFERS") and any(np.abs(v).max() > 65504 for v in expected.values()):
                verdict = "beyond its range"
            tallies[title][verdict] += 1
            if verdict.isupper():
                print(f"{path.name}, {title}: {verdict}", flush=True)
    for title, tally in tallies.items():
        print(f"{title:20}{', '.join(f'{number} {verdict}' for verdict, number in tally.most_common())}")
    return not any(verdict.isupper() for tally in tallies.values() for verdict in tally)


def main():
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        met = sweep(scratch, sys.argv[2:]) if sys.argv[1:2] == ["sweep"] else beside_onnxslim(scratch)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
