"""Replacing beside onnxscript's rewriter, from load to save; how it grows with depth; and finding every idiom.

PYTHONPATH=tests python benchmarks/replacing.py [VIT]

VIT is google/vit-base-patch16-224 from torch.onnx.export(dynamo=False, opset_version=17). Without it, ViT is left out.
"""

import gc
import sys
import tempfile
import time
from collections import Counter
from functools import partial

import onnx
from onnxscript import ir, rewriter

import onnxlens
from support import idioms, named

ROUNDS = 5
FASTER = 3
LINEAR = 1.25  # the time for a node of decoder-126, as a multiple of that for one of decoder-32


def rms_norm(op, x, w, epsilon):
    variance = op.ReduceMean(op.Pow(x, 2.0), axes=[-1], keepdims=1)
    return op.Mul(w, op.Cast(op.Mul(x, op.Div(1.0, op.Sqrt(op.Add(variance, epsilon)))), to=1))


def plug_in(op, x, w, epsilon):
    return op.RMSNorm(x, w, epsilon=ir.convenience.get_const_tensor(epsilon).numpy().item(), _domain="plugin")


def gelu(op, x):
    return op.Mul(op.Mul(x, op.Add(op.Erf(op.Div(x, 2**0.5)), 1.0)), 0.5)


def quick_gelu(op, x):
    return op.Mul(x, op.Sigmoid(op.Mul(op.Constant(value_float=1.702), x)))


def silu(op, x):
    return op.Mul(x, op.Sigmoid(x))


# Our pattern and replacement, and their rule, which is written for just the spelling that the model has.
JOBS = {
    "RMSNorm to a plug-in": ("RMSNorm(x, w, epsilon=e)", "plugin.RMSNorm(x, w, epsilon=e)", rms_norm, plug_in),
    "SiLU to HardSwish": ("SiLU(x)", "HardSwish(x)", silu, lambda op, x: op.HardSwish(x)),
    "Gelu to its sigmoid form": ("Gelu(x)", "x * Sigmoid(1.702 * x)", gelu, quick_gelu),
}


def ours(job, path, out):
    model = onnxlens.load(path)
    onnxlens.replace(model, *JOBS[job][:2])
    model.save(out)


def theirs(job, path, out):
    model = ir.load(path)
    rewriter.rewrite(model, [rewriter.pattern.RewriteRule(*JOBS[job][2:])])
    ir.save(model, out)


def best_times(*works):
    times = [[] for _ in works]
    for _ in range(ROUNDS):  # in turns, so that all feel the same noise
        for work, samples in zip(works, times, strict=True):
            gc.collect()
            start = time.perf_counter()
            work()
            samples.append(time.perf_counter() - start)
    return [min(each) for each in times]


def operators(path):
    return Counter(node.op_type for node in onnx.load(path).graph.node if node.op_type != "Constant")


def beside_onnxscript(name, path, job, scratch):
    outs = [f"{scratch}/{tool}.onnx" for tool in ("ours", "theirs")]
    mine, other = best_times(partial(ours, job, path, outs[0]), partial(theirs, job, path, outs[1]))
    if not operators(outs[0]) == operators(outs[1]) != operators(path):
        sys.exit(f"{name}, {job}: the two did not make the same change.")
    print(f"{name:12}{job:26}{mine:8.2f} s{other:9.2f} s{other / mine:8.1f}")
    return other / mine >= FASTER


def growth(scratch):
    paths = [named.model_path(name, scratch) for name in ("decoder-32", "decoder-126")]
    models = [onnxlens.load(path) for path in paths]
    sizes, met = [len(model.nodes) for model in models], True
    works = {
        "RMSNorm to a plug-in": [partial(ours, "RMSNorm to a plug-in", path, f"{scratch}/out.onnx") for path in paths],
        "Finding every idiom": [partial(idioms.found_in, model) for model in models],
    }
    print(f"\n{'':26}{'decoder-32':>12}{'decoder-126':>13}{'for a node':>12}")
    for title, pair in works.items():
        small, large = best_times(*pair)
        ratio = (large / sizes[1]) / (small / sizes[0])
        met = met and ratio <= LINEAR
        print(f"{title:26}{small:10.2f} s{large:11.2f} s{ratio:12.2f}")
    return met


def main():
    with tempfile.TemporaryDirectory() as scratch:
        decoder = named.model_path("decoder-32", scratch)
        rows = [("decoder-32", decoder, "RMSNorm to a plug-in"), ("decoder-32", decoder, "SiLU to HardSwish")]
        rows += [("ViT", path, "Gelu to its sigmoid form") for path in sys.argv[1:2]]
        print(f"{'':38}{'onnxlens':>10}{'onnxscript':>11}{'ratio':>8}")
        met = [beside_onnxscript(*row, scratch) for row in rows]
        return 0 if all([*met, growth(scratch)]) else 1


if __name__ == "__main__":
    sys.exit(main())
