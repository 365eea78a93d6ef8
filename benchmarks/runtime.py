"""How much of the runtime's time is placed on nodes, and what profiling costs beside its own loading and runs.

    PYTHONPATH=tests python benchmarks/runtime.py [MODEL.onnx]...

It takes MiniLM and the named files, or those in ONNXLENS_EXPORTS/*/. It exits with 1 if a target is missed.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import onnxruntime
from onnxruntime.quantization import CalibrationDataReader, quantize_static

import onnxlens
from onnxlens.core.engines import process
from support import named


def inputs_of(model):
    """128 tokens for an encoder of text."""
    dims = {dim for value in model.inputs for dim in value.shape or ()}
    is_encoder = "sequence_length" in dims and not any("past" in value.name for value in model.inputs)
    return onnxlens.sample_inputs(model, {"sequence_length": 128} if is_encoder else {})


def quantised(path, scratch):
    class OneSample(CalibrationDataReader):
        samples = iter([inputs_of(onnxlens.load(path))])

        def get_next(self):
            return next(self.samples, None)

    quantize_static(path, scratch / "qdq.onnx", OneSample())
    return scratch / "qdq.onnx"


def session_of(path, folder=None):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    if folder:
        options.enable_profiling, options.profile_file_prefix = True, str(folder / "trace")
    return onnxruntime.InferenceSession(path, options)


def alone(path, inputs, runs):
    start, session = time.perf_counter(), session_of(path)
    for _ in range(runs):
        session.run(None, inputs)
    return time.perf_counter() - start


def ours(model, inputs):
    process._end_all()  # so that starting the process is counted
    start = time.perf_counter()
    measured = onnxlens.profile(model, inputs)
    return time.perf_counter() - start, measured


def traced(path, model, inputs, scratch):
    session = session_of(path, scratch)
    for _ in range(6):
        session.run(None, inputs)
    return onnxlens.profile(model, trace=session.end_profiling())


def share(measured, counts):
    return sum(each.seconds for each in measured.kernels if counts(each)) / sum(
        each.seconds for each in measured.kernels
    )


def main():
    exports = sorted(Path(folder).glob("*/*.onnx")) if (folder := os.environ.get("ONNXLENS_EXPORTS")) else []
    met = True
    print(f"{'':24}{'placed':>8}{'inserted':>10}{'of a trace':>12}{'runtime':>10}{'profile':>10}{'allowed':>10}")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        paths = {"MiniLM": named.model_path("MiniLM", scratch)}
        paths["MiniLM, QDQ"] = quantised(paths["MiniLM"], scratch)
        paths |= {f"{each.parent.name}/{each.stem}": each for each in [*map(Path, sys.argv[1:])] or exports}
        for name, path in paths.items():
            inputs = inputs_of(model := onnxlens.load(path))
            seconds, measured = ours(model, inputs)
            runs = 1 + len(measured._placed[0].traced.times) + len(measured.runs)  # cold, profiled and not
            theirs = alone(path, inputs, runs)
            placed, inserted = share(measured, lambda k: k.nodes), share(measured, lambda k: k.inserted)
            from_trace = share(traced(path, model, inputs, scratch), lambda k: k.nodes)
            met &= placed >= 0.95 and seconds <= 2 * theirs + 1
            times = "".join(f"{each:8.1f} s" for each in (theirs, seconds, 2 * theirs + 1))
            print(f"{name:24}{placed:8.1%}{inserted:10.1%}{from_trace:12.1%}{times}", flush=True)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
