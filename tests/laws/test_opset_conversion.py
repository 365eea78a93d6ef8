"""Law 4 for opsets: a conversion keeps the outputs in ONNX Runtime, or refuses and names the node."""

import re
import zlib
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import defs

import onnxlens
from onnxlens.core.document.model import document_of, graph_node
from onnxlens.core.operators.record import Trait, operator_named
from onnxlens.core.operators.schemas import newest_opset
from support import editing, isolated_runtime
from support.effort import EFFORT, SEED
from support.node_cases import conformance_cases, pick, varied
from support.running import assert_close
from support.runtime_quirks import is_runtime_quirk

OPERATORS = sorted({(each.domain, each.name) for each in defs.get_all_schemas() if each.domain in ("", "ai.onnx.ml")})
TYPES = (np.int8, np.uint8, np.int32, np.int64, np.float16, np.float32, np.float64, np.bool_)
# ONNX Runtime lacks the operator at that opset or for that type, or its older pooling kernel a stride past the window.
_LACKING = re.compile("NOT_IMPLEMENTED|under development|Unsupported model IR|padding values must be non-negative")


def ours(model, feeds):
    try:
        return list(onnxlens.run(model, feeds).values())
    except onnxlens.RunError as error:
        return str(error)


def comparable(values):
    """NumPy's comparisons know NaN only in its own types."""
    is_foreign = [isinstance(x, np.ndarray) and x.dtype.type.__module__ == "ml_dtypes" for x in values]
    return [[np.array(x.dtype.name), x.astype(np.float16)] if k else x for x, k in zip(values, is_foreign, strict=True)]


def is_noise(value):
    """A result that is all rounding error, such as the ends of a window, has no peak to measure against."""
    return isinstance(value, np.ndarray) and value.dtype == np.float32 and (np.abs(value) < 1e-7).all()


def difference(actual, expected):
    if isinstance(actual, str):
        return actual
    try:
        if not all(map(is_noise, (*actual, *expected))) or list(map(np.shape, actual)) != list(map(np.shape, expected)):
            assert_close(comparable(actual), comparable(expected), 1e-3)
    except AssertionError as error:
        return " ".join(str(error).split()) or "The structure differs."
    return ""


def borders(case):
    """The opsets on both sides of each change of the operator, and the two ends."""
    oldest, newest = 1 if case.domain else 7, newest_opset(case.domain)
    changes = [each.since_version for each in onnxlens.operators.versions(case.op_type, case.domain)]
    return sorted({oldest, newest, *(each - k for each in changes for k in (0, 1) if each - k >= oldest)})


def retyped(case, random):
    """Older versions lack many types."""
    first, dtype = case.input(0), pick(random, TYPES)
    if not isinstance(first, np.ndarray) or first.dtype not in TYPES:
        return case
    kinds = [each.type for each in case.schema.inputs]
    kinds += kinds[-1:] * len(case.inputs)
    with np.errstate(all="ignore"):
        inputs = [x if x is None or kinds[k] != kinds[0] else x.astype(dtype) for k, x in enumerate(case.inputs)]
    return replace(case, inputs=tuple(inputs))


def declared(case, random):
    """A model of the case, with its small inputs stored or fed and its sizes fixed or named, and feeds for it."""
    stored = {k for k in sorted(case.small) if k and random.random() < 0.8}
    is_open = random.random() < 0.4

    def shape_of(position, array):
        return tuple(f"n{size}" if is_open and size > 1 and array.ndim > 1 else size for size in array.shape)

    proto, feeds = case.model(stored, shape_of)
    proto.ir_version = min(proto.ir_version, 11)
    trials = [feeds]
    if is_open:
        sizes = {f"n{n}": n + pick(random, (0, 1, 2)) for x in feeds.values() for n in getattr(x, "shape", ())}
        shapes = {n: [sizes.get(dim, dim) for dim in shape_of(0, x)] for n, x in feeds.items() if hasattr(x, "shape")}
        trials.append(feeds | {name: np.resize(feeds[name], shape) for name, shape in shapes.items()})
    return proto, trials


def runnable(proto, trials, case):
    """Each trial with its outputs, and whether ONNX Runtime gave them. It is no judge where we differ from it."""
    model = onnxlens.load(proto)
    if set(editing.codes(model, "error")) - {"deprecated-operator"}:
        return
    for feeds in trials:
        if isinstance(own := ours(model, feeds), str):
            continue
        theirs = isolated_runtime.run(proto, feeds)
        if not isinstance(theirs, str) and not difference(own, theirs):
            yield feeds, theirs, True
        elif isinstance(theirs, str) or is_runtime_quirk(case, "runtime values"):
            yield feeds, own, False


def breach(model, target, domain, results, notes):
    """How converting the model breaks the law, or ''. It may stop running where one of the notes so far says so."""
    before, nodes = model.to_bytes(force=True), set(document_of(model).index.nodes.values())
    try:
        report = onnxlens.convert_opset(model, target, domain=domain)
    except onnxlens.TransformError as error:
        is_named = (
            error.nodes
            and {graph_node(model, each) for each in error.nodes} <= nodes
            and model.to_bytes(force=True) == before
        )
        return "" if is_named else f"The refusal names no node, or leaves a trace: {error}"
    notes += report.notes
    proto, assumes = model.to_proto(), any("now need" in note for note in notes)
    for feeds, expected, on_runtime in results:
        actual = isolated_runtime.run(proto, feeds) if on_runtime else "NOT_IMPLEMENTED"
        if isinstance(actual, str) and _LACKING.search(actual):
            actual = ours(model, feeds)
        if (found := difference(actual, expected)) and not (assumes and isinstance(actual, str)):
            return f"{found[:300]}\n{onnx.printer.to_text(proto.graph)[:600]}"
    return ""


def breaches(key, rounds):
    random = np.random.default_rng([SEED, zlib.crc32(key[1].encode())])
    for _ in range(rounds):
        case = pick(random, conformance_cases()[key])
        case = varied(case, random) if random.random() < 0.6 else case
        case = retyped(case, random) if random.random() < 0.2 else case
        if case.attribute("output_datatype", 1) not in (1, 10, 11, 16):
            continue  # a window of integers turns on the last bit of a cosine
        proto, trials = declared(case, random)
        if not (results := list(runnable(proto, trials, case))):
            continue
        # A second conversion starts from an older form than onnx has cases of.
        model, path, notes = onnxlens.load(proto), [], []
        for _ in range(3):
            path.append(pick(random, borders(case)))
            if found := breach(model, path[-1], case.domain, results, notes):
                yield f"{case} to {path}: {found}"
                break


@pytest.mark.parametrize("key", OPERATORS, ids=lambda key: f"{operator_named(*key).family}-{key[1]}")
def test_a_conversion_keeps_the_outputs_or_names_the_node(key):
    if key not in conformance_cases() or (Trait.RANDOM in operator_named(*key).traits and key[1] != "Dropout"):
        pytest.skip("onnx has no small conformance case of this operator alone, or its outputs are random")
    found = list(breaches(key, 2 * EFFORT))
    assert not found, f"{len(found)} breaches:\n" + "\n".join(found[:3])
