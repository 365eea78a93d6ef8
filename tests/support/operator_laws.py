"""The laws that tie an operator's shape rule to its kernel and to ONNX Runtime.

1. Whatever is inferred, a run gives, at every size at which the node runs.
2. A node whose static shapes and constants can never run is an error, and one that can run is none.
3. An input's default is not a constant.
"""

import re
import zlib

import numpy as np
from onnx import numpy_helper

import onnxlens
from onnxlens.core.document.model import document_of
from onnxlens.core.graph import dims
from onnxlens.core.operators.record import Trait, operator_named
from onnxlens.core.operators.values import type_of_value
from support import isolated_runtime
from support.effort import EFFORT, SEED
from support.node_cases import pick, varied
from support.running import assert_close
from support.runtime_quirks import is_runtime_quirk

# These refusals name what onnxlens or the machine lacks, and say nothing against the node.
_NO_VERDICT = re.compile("no kernel for|supported|out of memory")
# The checker knows what holds in every iteration of a body, and does not run them one by one.
_LATER_ITERATION = re.compile("iteration [1-9]")


class _Bounded(onnxlens.Progress):
    """Gives up on a loop that does not end."""

    def __init__(self):
        super().__init__()
        self.left = 20_000

    def check(self):
        self.left -= 1
        if self.left < 0:
            raise onnxlens.CancelledError


def _run(model, feeds):
    try:
        return list(onnxlens.run(model, feeds, progress=_Bounded()).values())
    except onnxlens.RunError as error:
        return str(error)
    except onnxlens.CancelledError:
        return "Loops that do not end are not supported."


def _errors(model):
    """A deprecated operator makes the file invalid whatever it is given, and onnxlens still runs it."""
    return [each.message for each in model.problems if each.severity == "error" and each.code != "deprecated-operator"]


def contradiction(fact, value, sizes):
    """How a fact differs from a value of a run in which the named dimensions had these sizes, or ''."""
    known, actual = fact.type, type_of_value(value)
    if known.kind == "optional":
        known = known.inner
    if known is None or known.kind == "unknown" or value is None:
        return ""
    if isinstance(value, list) and known.kind == "sequence":
        inner = (contradiction(type(fact)(known.inner), item, sizes) for item in value if known.inner)
        return next(filter(None, inner), "")
    if known.kind != actual.kind or (known.kind == "tensor" and known.element not in (0, actual.element)):
        return f"{known} is inferred, and a run gives {actual}"
    if known.kind != "tensor":
        return ""

    def differs(claims, numbers):
        claims = [claim if isinstance(claim, float) else dims.substitute(claim, sizes) for claim in claims]
        pairs = zip(claims, numbers, strict=False)
        return len(claims) != len(numbers) or any(isinstance(a, int | float) and a != b for a, b in pairs)

    if known.shape is not None and differs(known.shape, value.shape):
        return f"{known} is inferred, and a run at {sizes} gives {actual}"
    if fact.items is not None and differs(fact.items, value.ravel().tolist()):
        return f"{list(fact.items)} is inferred, and a run at {sizes} gives {value.ravel().tolist()}"
    return ""


def _contradictions(model, outputs, sizes):
    document = document_of(model)
    facts = [document.checker.inferred(document.index.main, name) for name in document.index.main.outputs]
    return filter(None, (contradiction(*pair, sizes) for pair in zip(facts, outputs, strict=True)))


def _looser_forms(case, random):
    """The same node with less declared of it: sizes that are named or open, unknown ranks, and defaults."""
    for _ in range(3):
        sizes, openness, shared = {}, pick(random, [0.3, 1]), random.random() < 0.5

        def shape_of(position, array, sizes=sizes, openness=openness, shared=shared):
            shape = list(array.shape)
            for axis, size in enumerate(shape):
                if random.random() < openness:
                    shape[axis] = None if random.random() < 0.1 else f"n{size}" if shared else f"n{position}_{axis}"
                    sizes[shape[axis]] = size
            return None if random.random() < 0.1 else tuple(shape)

        stored = {position for position in sorted(case.small) if random.random() < 0.7}
        proto, _ = case.model(stored, shape_of)
        yield "with less known", onnxlens.load(proto), {name: size for name, size in sizes.items() if name}
    if case.small:
        proto, _ = case.model()
        for position in sorted(case.small):
            default = np.asarray(np.roll(case.inputs[position], 1) == 0).astype(case.inputs[position].dtype)
            proto.graph.initializer.append(numpy_helper.from_array(default, f"x{position}"))
        yield "with defaults that are not fed", onnxlens.load(proto), {}


def _runs_on_other_data(model, feeds):
    for fill in (np.zeros_like, np.ones_like):
        filled = {name: fill(x) if isinstance(x, np.ndarray) and x.dtype != object else x for name, x in feeds.items()}
        texts = {name: np.full(x.shape, "1", object) for name, x in feeds.items() if getattr(x, "dtype", 0) == "O"}
        if not isinstance(_run(model, filled | texts), str):
            return True
    # No type tells the length of a sequence.
    lengths = (0, 2000) if any(isinstance(x, list) for x in feeds.values()) else ()
    resized = ({name: x[:1] * length if isinstance(x, list) else x for name, x in feeds.items()} for length in lengths)
    return any(not isinstance(_run(model, each), str) for each in resized)


def _differences(case, ours, theirs):
    if Trait.RANDOM not in operator_named(case.domain, case.op_type).traits:
        try:
            assert_close(ours, theirs, 1e-3, steps=0)
        except AssertionError as error:
            yield " ".join(str(error).split())[:300]


def _forms_within_the_premises(case):
    """How many forms count, where docs/problems.md says that inference assumes what is not so here. None for all."""
    if case.op_type == "Concat":
        axis = case.attribute("axis")
        return 0 if len({tuple(np.delete(x.shape, axis)) for x in case.inputs}) > 1 else None
    return 1 if case.op_type in ("Loop", "Scan") and _makes_no_iteration(case) else None


def _makes_no_iteration(case):
    if case.op_type == "Loop":
        return any(x is not None and x.item() <= 0 for x in map(case.input, (0, 1)))
    scanned = case.inputs[-case.attribute("num_scan_inputs")]
    return 0 in (scanned.shape[:2] if case.opset < 9 else [scanned.shape[case.attribute("scan_input_axes", [0])[0]]])


def breaches(case, random):
    """Each is a kind and a sentence. The kinds that begin with 'runtime' are where ONNX Runtime disagrees."""
    proto, feeds = case.model(case.small)
    model = onnxlens.load(proto)
    errors, ours = _errors(model), _run(model, feeds)
    theirs = isolated_runtime.run(proto, feeds)
    if not isinstance(ours, str):
        forms = [("as it is", model, {}), *_looser_forms(case, random)]
        forms = forms[: _forms_within_the_premises(case)]
        for label, form, sizes in forms:
            yield from (("false error", f"{label}, it runs, but: {error}") for error in _errors(form)[:1])
            yield from (("wrong inference", f"{label}, {each}") for each in _contradictions(form, ours, sizes))
    elif not (errors or _NO_VERDICT.search(ours) or _LATER_ITERATION.search(ours) or _runs_on_other_data(model, feeds)):
        yield "missed error", f"it has no error, but: {ours}"
    if isinstance(theirs, str):
        return
    if errors:
        yield "runtime runs it", f"ONNX Runtime runs it, but: {errors[0]}"
    elif wrong := next(_contradictions(model, theirs, {}), ""):
        yield "runtime shape", f"in ONNX Runtime, {wrong}"
    elif not isinstance(ours, str):
        yield from (("runtime values", f"ONNX Runtime differs: {each}") for each in _differences(case, ours, theirs))
    elif not _NO_VERDICT.search(ours):
        yield "runtime runs it", f"ONNX Runtime runs it, but: {ours}"


def assert_lawful(cases, rounds):
    """Of so many variations of these cases of one operator, times the effort."""
    random = np.random.default_rng([SEED, zlib.crc32(cases[0].op_type.encode()), cases[0].opset])
    found = {}
    for _ in range(rounds * EFFORT):
        case = varied(pick(random, cases), random)
        for kind, sentence in breaches(case, random):
            if not (kind.startswith("runtime") and is_runtime_quirk(case, kind)):
                found.setdefault(
                    (kind, re.sub(r"\[.*?\]|[-\d.]+", "", sentence)[:110]), f"{kind}: {case}\n    {sentence[:400]}"
                )
    assert not found, f"{len(found)} kinds of breach:\n" + "\n".join(list(found.values())[:12])
