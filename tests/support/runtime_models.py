"""Models with something planted in them, for a real runtime to stumble over."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnxruntime

import onnxlens
from support.running import parse

X = np.float32([[1, -2, 3, -4]])
ENDLESS = """(float x) => (float y) <bool yes = {1}> {
    [before] a = Neg(x)
    [endless] b = Loop("", yes, a) <body = b (int64 i, bool go, float s) => (bool on, float t) {
        on = Identity(go)
        t = Neg(s)
    }>
    [after] y = Abs(b)
}"""


def chain(planted="v = Identity(u)", before=6, after=6, constants="", opset=17):
    """A row of harmless nodes from x to y, with some lines that lead from u to v in the middle."""

    def row(first, stem, length, last):
        names = [first, *(f"{stem}{k}" for k in range(length - 1)), last]
        return [f"[{stem}_{k}] {names[k + 1]} = {('Neg', 'Sin')[k % 2]}({names[k]})" for k in range(length)]

    lines = "\n".join([*row("x", "a", before, "u"), planted, *row("v", "b", after, "y")])
    model = parse(f"(float[N, 4] x) => (float[N, 4] y) <{constants}> {{\n{lines}\n}}".replace(" <> ", " "), opset)
    model.ir_version = 8  # which the oldest runtime reads
    return model


def failing_to_run():
    """Only a run can tell that the index is out of range."""
    planted = """[sum] s = ReduceL1<keepdims = 0>(u) [up] t = Add(s, many) [whole] i = Cast<to = 7>(t)
        [planted] g = Gather<axis = 1>(u, i) [back] v = Add(u, g)"""
    return chain(planted, constants="float many = {90}")


def failing_to_load():
    """ONNX Runtime has no float64 Conv."""
    planted = """[wide] d = Cast<to = 11>(u) [deep] e = Unsqueeze(d, one) [planted] c = Conv(e, w)
        [flat] f = Squeeze(c, one) [narrow] v = Cast<to = 1>(f)"""
    return chain(planted, constants="int64[1] one = {1}, double[1, 1, 1] w = {2}")


def harmed_by_fusion():
    """From the level 'extended' on, a product with 4-bit weights becomes a kernel that rounds its input to 8 bits."""
    planted = """[spread] s = MatMul(u, wide) [weights] w = DequantizeLinear<axis = 0, block_size = 32>(codes, scales)
        [planted] p = MatMul(s, w) [gather] v = MatMul(p, narrow)"""
    names = ("wide", "codes", "scales", "narrow")
    model = chain(planted, constants=", ".join(f"float[1] {name} = {{0}}" for name in names), opset=21)
    random = np.random.default_rng(0)
    wide, narrow = (random.standard_normal(shape, np.float32) for shape in ((4, 64), (32, 4)))
    codes, scales = random.integers(-8, 8, (64, 32)).astype(ml_dtypes.int4), np.full((2, 32), 0.01, np.float32)
    model.initializers.update(zip(names, (wide, codes, scales, narrow), strict=True))
    model.ir_version = 10
    return model


def slow():
    """One node does hundreds of times the work of all the others."""
    planted = """[one] o = ReduceMax(u) [spread] s = Expand(o, size) [planted] p = MatMul(s, s)
        [least] q = Gather(p, zero) [sum] r = ReduceMin(q) [back] v = Add(u, r)"""
    return chain(planted, constants="int64[2] size = {800, 800}, int64 zero = {0}")


def convolutional():
    """Two residual layers, whose Relus and sums the runtime fuses into the convolutions."""
    layer = """["l{0}/conv"] c{0} = Conv<pads = [1, 1, 1, 1]>(h{0}, w{0}) ["l{0}/relu"] r{0} = Relu(c{0})
        ["l{0}/again"] d{0} = Conv<pads = [1, 1, 1, 1]>(r{0}, v{0}) ["l{0}/sum"] s{0} = Add(d{0}, h{0})
        ["l{0}/out"] h{1} = Relu(s{0})"""
    weights = [f"{letter}{k}" for letter in "wv" for k in range(2)]
    declared = ", ".join(f"float[1] {name} = {{0}}" for name in [*weights, "a", "b"])
    model = parse(f"""(float[1, 16, 32, 32] x) => (float[1, 16, 32, 32] y) <{declared}> {{
        [first] h0 = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x) {layer.format(0, 1)} {layer.format(1, 2)}
        [constant] k = Add(a, b) [needless] i = Identity(h2) [last] y = Pow(i, k)
    }}""")
    random = np.random.default_rng(0)
    model.initializers.update({name: random.standard_normal((16, 16, 3, 3), np.float32) / 12 for name in weights})
    model.initializers["a"], model.ir_version = np.float32([3]), 8
    return model


def trace_of(model, folder, runs=3):
    """As someone would record it on another machine, with nothing of ours."""
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "trace")
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.to_proto().SerializeToString(), options)
    for _ in range(runs):
        session.run(None, onnxlens.sample_inputs(model))
    return Path(session.end_profiling())
