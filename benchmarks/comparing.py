"""Diffs beside loading, the memory that comparing two 16 GiB models takes, and ViT against its module.

    PYTHONPATH=tests python benchmarks/comparing.py [module]

`module` measures only the last, which needs PyTorch, transformers and onnxscript.
It exits with 1 if a target is missed. Linux only, since it reads peak memory from the system.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import onnx

import onnxlens
from support import make_model, named

HEAVY = """
import sys, time, onnxlens
a, b = onnxlens.load(sys.argv[1]), onnxlens.load(sys.argv[1])
b.set_elements("layers.100.weight", (0, 0), 1)
start = time.perf_counter()
if sys.argv[2] == "diff":
    assert len(onnxlens.diff(a, b).changed_initializers) == 1
else:
    assert len(onnxlens.compare(a, b, onnxlens.sample_inputs(a))) == len(a.nodes)
print(time.perf_counter() - start, next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def best(action):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
    return min(times), result


def edited(path, nameless, scratch):
    """With one attribute changed in the middle, and on request with no name left in common."""
    proto = onnx.load(path)
    softmax = [node for node in proto.graph.node if node.op_type == "Softmax"]
    softmax[len(softmax) // 2].attribute[0].i = 2
    if nameless:
        make_model.strip_names(proto)
    onnx.save(proto, scratch / "edited.onnx")
    return scratch / "edited.onnx"


def against_module():
    """ViT-Base with random weights, which take as long as trained ones."""
    if not all(map(find_spec, ("torch", "transformers", "onnxscript"))):
        print("ViT against its module is left out: it needs PyTorch, transformers and onnxscript.")
        return True
    import torch
    import transformers

    from support.torch_models import export

    module, image = transformers.ViTForImageClassification(transformers.ViTConfig()).eval(), torch.randn(1, 3, 224, 224)
    inputs, met = {"pixel_values": image.numpy()}, True
    print(f"{'':32}{'model':>9}{'module':>9}{'compare':>9}{'times':>7}")
    for exporter in ("legacy", "dynamo"):
        with tempfile.TemporaryDirectory() as folder:
            model = onnxlens.load(export(module, inputs, Path(folder) / "vit.onnx", exporter))
            ours, _ = best(partial(onnxlens.run, model, inputs))
            with torch.no_grad():
                theirs, _ = best(partial(module, image))
            seconds, rows = best(partial(onnxlens.compare, model, module, inputs))
        assert rows.first_divergence() is None
        met &= seconds <= 4 * (ours + theirs)
        title = f"ViT, {exporter}, {len(rows)} values"
        print(f"{title:32}{ours:7.2f} s{theirs:7.2f} s{seconds:7.2f} s{seconds / (ours + theirs):7.1f}")
    return met


def main():
    met = against_module()
    if sys.argv[1:] == ["module"]:
        return 0 if met else 1
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        print(f"{'':32}{'loading both':>14}{'diff':>9}{'times':>7}{'a node':>9}")
        for nameless in (False, True):
            for name in ("decoder-32", "decoder-126"):
                paths = [path := named.model_path(name, scratch), edited(path, nameless, scratch)]
                loading, models = best(lambda paths=paths: [onnxlens.load(each) for each in paths])
                seconds, found = best(lambda models=models: onnxlens.diff(*models))
                assert len(found.differences) == 1
                met &= seconds <= 3 * loading
                title, each = name + ", renamed" * nameless, seconds / len(models[0].nodes) * 1e6
                print(f"{title:32}{loading:12.2f} s{seconds:7.2f} s{seconds / loading:7.1f}{each:6.0f} µs")
        subprocess.run([sys.executable, make_model.__file__, "heavy", scratch / "heavy.onnx"], check=True)
        for job in ("diff", "compare"):
            seconds, kilobytes = map(
                float, subprocess.check_output([sys.executable, "-c", HEAVY, scratch / "heavy.onnx", job]).split()
            )
            met &= kilobytes < 500_000
            print(f"{job} of two 16 GiB models: {seconds:.0f} s, {kilobytes / 1000:.0f} MB for the whole process")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
