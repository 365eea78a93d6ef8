"""Mends the QDQ ViT and ResNet-50, and SmolLM2 in fp16, and tries each on an input that was not among the samples.

ONNXLENS_EXPORTS=folder python benchmarks/restoring.py [vit] [resnet-50] [smollm2]
"""

import os
import sys
import time
from pathlib import Path

import numpy as np

import onnxlens

BUDGET = 0.05
PHOTOS = ("astronaut", "coffee", "rocket", "coins", "chelsea")  # the last is held back
TEXTS = (
    "The capital of France is",
    "def add(a, b):\n    return",
    "Once upon a time, there was",
    "The largest planet is",
)


def case(name, exports):
    original = onnxlens.load(exports / name / ("dynamo.onnx" if name == "vit" else "legacy.onnx"))
    if name == "smollm2":
        model = onnxlens.load(exports / name / "legacy.onnx")
        onnxlens.convert_precision(model, "fp16", verify=False)
        return original, model, [onnxlens.make_inputs(original, text=text) for text in TEXTS]
    samples = [onnxlens.make_inputs(original, image=exports / f"photos/{photo}.jpg") for photo in PHOTOS]
    return original, onnxlens.load(exports / name / "qdq.onnx"), samples


def report_on(when, model, held, expected):
    for engine in ("numpy", onnxlens.Runtime()):
        logits = onnxlens.run(model, held, "logits", engine=engine)["logits"]
        error = np.linalg.norm(logits - expected) / np.linalg.norm(expected)
        top, wanted = (int(each.reshape(-1, each.shape[-1])[-1].argmax()) for each in (logits, expected))
        where = "here" if engine == "numpy" else "in ONNX Runtime"
        print(f"  {when}, {where}: error {error:.3g}, top entry {top} for {wanted}", flush=True)


def main():
    if not (exports := os.environ.get("ONNXLENS_EXPORTS")):
        print("Skipped: ONNXLENS_EXPORTS names no folder of exports.")
        return
    for name in sys.argv[1:] or ("resnet-50", "vit", "smollm2"):
        print(name)
        original, model, (*samples, held) = case(name, Path(exports))
        expected = onnxlens.run(original, held, "logits")["logits"]
        report_on("before", model, held, expected)
        start = time.process_time()
        report = onnxlens.restore_precision(model, original, samples, BUDGET)
        print(f"{report}\n  {time.process_time() - start:.0f} s of processor time")
        report_on("after", model, held, expected)


if __name__ == "__main__":
    main()
