"""Random nodes, run by us and by ONNX Runtime. Set ONNXLENS_ROUNDS above 8 for a longer sweep."""

import os
import zlib

import numpy as np
import pytest
from onnx import TensorProto, defs

import onnxlens
from support.node_cases import Case
from support.operator_laws import assert_lawful
from support.running import assert_close, one_node, session

ROUNDS = int(os.environ.get("ONNXLENS_ROUNDS", "8"))
NEWEST = {"": 23, "ai.onnx.ml": 3}  # that every supported ONNX Runtime has


class Draw:
    """Random parts for one node."""

    def __init__(self, op_type, opset, seed):
        self.op, self.opset = op_type, opset
        self.random = np.random.default_rng([zlib.crc32(op_type.encode()), opset, seed])

    def pick(self, *options):
        return options[self.int(0, len(options) - 1)]

    def maybe(self, value, since=0):
        """The value or None, and always None before the opset `since`."""
        return self.pick(value, value, None) if self.opset >= since else None

    def flag(self, since=0):
        return self.maybe(self.int(0, 1), since)

    def int(self, low, high):
        return int(self.random.integers(low, high, endpoint=True))

    def ints(self, low, high, length):
        return [self.int(low, high) for _ in range(length)]

    def number(self, low=0.1, high=2.0):
        return float(self.random.uniform(low, high))

    def shape(self, least_rank=1, most_rank=4, smallest=1):
        return self.ints(smallest, 5, self.int(least_rank, most_rank))

    def axis(self, rank):
        return self.int(-rank if self.opset >= 11 else 0, rank - 1)

    def axes(self, rank):
        chosen = self.random.permutation(rank)[: self.int(1, rank)].tolist()
        return [axis - rank * self.int(0, self.opset >= 11) for axis in chosen]

    def narrowed(self, shape):
        """A shape that broadcasts to this one."""
        return [self.pick(size, size, 1) for size in shape[self.int(0, len(shape)) :]]

    def floats(self, *shape):
        return self.array(shape, np.float32)

    def positive(self, *shape):
        return np.asarray(self.random.uniform(0.2, 2, shape), np.float32)

    def array(self, shape, dtype):
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            return np.asarray(self.random.standard_normal(shape) * 1.5, dtype)
        if dtype.kind == "O":
            return np.asarray(self.random.choice(["a", "b", "çé", ""], shape), object)
        if dtype in (np.int8, np.uint8):
            return np.asarray(self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True))
        return np.asarray(self.random.integers(-9 * (dtype.kind == "i"), 2 if dtype.kind == "b" else 9, shape), dtype)

    def numeric(self):
        return self.pick("f4", "f4", "f4", "f8", "f2", "i4", "i8")

    def anything(self, shape):
        return self.array(shape, self.pick("f4", "f4", self.numeric(), "?", "u1", "O"))


def node(*inputs, **options):
    """What a generator returns.

    `options` are attributes, `outputs`, `steps` by which an integer may differ, a `tolerance` for floats, and
    `equivalent`: other inputs with the same result, for ONNX Runtime to run instead.
    """
    inputs = list(inputs)
    while inputs and inputs[-1] is None:
        inputs.pop()
    return inputs, options


def i64(values):
    return None if values is None else np.array(values, np.int64)


def versions(op_type, domain, since):
    """One opset for each definition of the operator. ONNX Runtime starts at 7."""
    if domain not in NEWEST:
        return [1]
    known = [s.since_version for s in defs.get_all_schemas_with_history() if (s.domain, s.name) == (domain, op_type)]
    return sorted({max(version, since or (1 if domain else 7)) for version in known if version <= NEWEST[domain]})


def differential(operators, domain="", since=0, opsets=None):
    """Makes a test of a function from a Draw to a `node`, for each of these operators at each of its opsets."""
    cases = [(name, opset) for name in operators.split() for opset in opsets or versions(name, domain, since)]

    def decorate(generate):
        @pytest.mark.parametrize(("op_type", "opset"), cases)
        def test(op_type, opset):
            assert_lawful(compare(generate, op_type, domain, opset), 5)

        return test

    return decorate


def compare(generate, op_type, domain, opset, times=1):
    """Gives the nodes that were compared: so many times the usual number."""
    compared, refusal = [], None
    for seed in range(10 * ROUNDS * times):
        inputs, options = generate(Draw(op_type, opset, seed))
        steps, equivalent = options.pop("steps", 0), options.pop("equivalent", inputs)
        tolerance = options.pop("tolerance", 1e-4)
        proto, feeds = one_node(op_type, inputs, opset, domain=domain, **options)
        their_proto, their_feeds = one_node(op_type, equivalent, opset, domain=domain, **options)
        if op_type == "MultiHeadAttention":  # ONNX Runtime cannot infer the type of its scores
            their_proto.graph.output[-1].type.tensor_type.elem_type = TensorProto.FLOAT
        try:
            expected = session(their_proto).run(None, their_feeds)
        except Exception as error:  # it lacks many types and modes
            refusal = error
            continue
        shown = [x if x is None else x.tolist() if x.size < 9 else f"{x.dtype}{x.shape}" for x in inputs]
        label = f"seed {seed}: {options} on {shown}"[:900]
        if seed % 2:  # Transpose and Slice hand on views, so a kernel meets every layout
            feeds = {name: np.asarray(value, order="F") for name, value in feeds.items()}
        try:
            actual = onnxlens.run(onnxlens.load(proto), feeds)
        except onnxlens.RunError as error:
            pytest.fail(f"{error} {label}")
        assert_close(list(actual.values()), expected, tolerance, label, steps)
        compared.append(Case.of(proto, feeds))
        if len(compared) == ROUNDS * times:
            return compared
    pytest.fail(f"ONNX Runtime ran only {len(compared)} of the nodes: {refusal}")
