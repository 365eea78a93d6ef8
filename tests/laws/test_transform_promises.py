"""Law 4 on whole models. A transform keeps the outputs in ONNX Runtime at several sizes, or refuses and names the node.

Its report claims only what it tested. When a conversion ruins an output, the report names the first node at fault.
"""

import zlib

import numpy as np
import onnx
import pytest

import onnxlens
from onnxlens.core.operators.record import Trait, operator_named
from support import editing, isolated_runtime
from support.effort import EFFORT, SEED
from support.node_cases import pick
from support.running import assert_close
from support.shape_programs import feeds, shape_program
from support.transforming import model as from_text

SIZES = [{"N": n, "M": m} for n, m in ((1, 1), (1, 2), (2, 2), (3, 2), (2, 4), (4, 4), (6, 3))]


def on_runtime(model, inputs):
    """The outputs, or a text that says why there are none."""
    return isolated_runtime.run(model.to_proto(), inputs)


def attempt(model, transform, *arguments, **options):
    """The report, or None for a refusal that names a node and leaves no trace."""
    before = editing.data(model)
    try:
        return transform(model, *arguments, **options)
    except onnxlens.TransformError as error:
        assert error.nodes and editing.data(model) == before, error
        return None


def assert_kept(model, trials, tolerance=1e-4, shown=""):
    for inputs, expected in trials:
        actual = on_runtime(model, inputs)
        assert not isinstance(actual, str), f"{actual}\n{shown}"
        assert_close(actual, expected, tolerance, shown)


def programs(part, rounds):
    """Those that run, each with its text and with the inputs and outputs at the sizes at which it does."""
    ran = 0
    for number in range(rounds * EFFORT):
        random = np.random.default_rng([SEED, part, number])
        proto = shape_program(random)
        runs = [(sizes, feeds(sizes), isolated_runtime.run(proto, feeds(sizes))) for sizes in SIZES]
        runs = [each for each in runs if not isinstance(each[2], str) and runs_here(proto, each[1])]
        if runs:
            ran += 1
            yield random, proto, onnx.printer.to_text(proto), runs
    assert ran > rounds * EFFORT // 4


def runs_here(proto, inputs):
    """ONNX Runtime lets some misfits pass where a tensor is empty."""
    model = onnxlens.load(proto)
    try:
        values = onnxlens.run(model, inputs, [name for node in model.nodes for name in node.outputs])
    except onnxlens.RunError:
        return False
    return all(value.size for value in values.values())


def test_a_chain_of_exact_transforms_keeps_a_program():
    for random, proto, shown, runs in programs(0, 20):
        model, (sizes, *_) = onnxlens.load(proto), pick(random, runs)
        for _ in range(3):
            if (choice := random.random()) < 0.4:
                attempt(model, onnxlens.convert_opset, pick(random, (9, 10, 11, 12, 13, 17, 21, 23)))
            elif choice < 0.7 or (name := pick(random, "NM")) not in sizes:
                assert attempt(model, onnxlens.simplify), shown
            else:
                size, sizes = sizes[name], {key: each for key, each in sizes.items() if key != name}
                assert attempt(model, onnxlens.set_dims, {name: size}), shown
                runs = [each for each in runs if each[0][name] == size]
            assert_kept(model, [each[1:] for each in runs], shown=f"{shown}\n{model.script()[-400:]}")


def test_a_freed_batch_keeps_the_old_one_and_what_the_report_says_of_others_is_so():
    claims = 0
    for random, proto, shown, runs in programs(1, 30):
        if random.random() < 0.5:  # few programs mix their items on their own
            last = proto.graph.output[0]
            proto.graph.node.append(onnx.helper.make_node("Softmax", [last.name], ["mixed"], axis=pick(random, (0, 1))))
            last.name, shown = "mixed", f"{shown}\n{proto.graph.node[-1]}"
        fixed, (sizes, inputs, _) = onnxlens.load(proto), pick(random, runs)
        expected = isolated_runtime.run(proto, inputs)
        onnxlens.set_dims(fixed, sizes)
        onnxlens.simplify(fixed)  # which hard-codes the batch, as an exporter does
        freed = onnxlens.load(fixed.to_proto())
        if not (report := attempt(freed, onnxlens.make_dynamic, inputs=["a", "c"])):
            continue
        assert_kept(freed, [(inputs, expected)], shown=shown)
        if "gives each item the same result" in " ".join(report.notes):
            claims += 1
            axis = freed.outputs[0].shape.index("batch")
            for count in (2, 3, 5):
                items = [
                    inputs | {n: random.normal(size=inputs[n].shape).astype("f") for n in "ac"} for _ in range(count)
                ]
                joined = inputs | {n: np.concatenate([each[n] for each in items]) for n in "ac"}
                alone = np.concatenate([on_runtime(fixed, each)[0] for each in items], axis)
                assert_close(on_runtime(freed, joined)[0], alone, 1e-4, shown)
    assert claims


def test_half_precision_keeps_a_programs_sizes_and_reports_its_error():
    for random, proto, shown, runs in programs(2, 12):
        model, (_, inputs, _) = onnxlens.load(proto), pick(random, runs)
        inputs = {name: random.normal(size=x.shape).astype("f") for name, x in inputs.items()}
        before = onnxlens.run(model, inputs)
        report = onnxlens.convert_precision(model, "fp16", verify=inputs)
        errors = [np.abs(value - before[name]).max() for name, value in onnxlens.run(model, inputs).items()]
        assert (report.max_abs_error or 0) == pytest.approx(max(errors), rel=1e-3), shown
        trials = [{name: x / 16 for name, x in each[1].items()} for each in runs]
        assert_kept(model, [(each, isolated_runtime.run(proto, each)) for each in trials], 1e-2, shown)


STEPS = {
    "Mul({0}, k)": lambda x: x * 40,
    "Mul({0}, {0})": lambda x: x * x,
    "Add({0}, {0})": lambda x: x + x,
    "Add({0}, k)": lambda x: x + 40,
    "Div({0}, k)": lambda x: x / 40,
    "Sqrt({0})": np.sqrt,
}


def test_a_ruined_output_is_blamed_on_the_first_node_that_overflows():
    ruined = 0
    for number in range(20 * EFFORT):
        random = np.random.default_rng([SEED, 3, number])
        x, steps = random.uniform(2, 9, 8), [pick(random, STEPS) for _ in range(6)]
        values = [x]
        for step in steps:
            values.append(STEPS[step](values[-1]))
        peaks = np.array([each.max() for each in values[1:]])
        if peaks.max() > 1e30 or (np.abs(peaks / 65504 - 1) < 0.05).any() or min(map(min, values)) < 1e-3:
            continue
        body = " ".join(f"[n{k}] v{k + 1} = {step.format(f'v{k}')}" for k, step in enumerate(steps))
        model = from_text(f"(float[8] v0) => (float[8] v6) <float k = {{40}}> {{ {body} }}")
        said = str(onnxlens.convert_precision(model, "fp16", verify={"v0": x.astype("f")}))
        if peaks.max() < 65504:
            assert "at fault" not in said and "most harm" not in said, body
        else:
            ruined += 1
            first = model.node(f"n{np.argmax(peaks > 65504)}")
            assert f"first node at fault is {first.op_type} '{first.name}'" in said, f"{body}\n{said}"
    assert ruined


def is_small(values):
    """Larger ones take minutes in half precision."""
    return sum(getattr(each, "size", 0) for each in values) < 200_000


def corpus_trials(model):
    """Samples at up to two sets of sizes, with ONNX Runtime's outputs."""
    names = {dim for each in model.inputs for dim in each.shape or () if isinstance(dim, str)}
    for sizes in ({}, dict.fromkeys(names, 3))[: 1 + bool(names)]:
        try:
            inputs = onnxlens.sample_inputs(model, sizes)
        except onnxlens.RunError:
            continue
        if (
            is_small(inputs.values())
            and not isinstance(expected := on_runtime(model, inputs), str)
            and is_small(expected)
        ):
            yield inputs, expected


@pytest.mark.filterwarnings("ignore:The kernel of")
def test_the_corpus(corpus_file):
    """A quick run takes one file in sixteen. Simplifying is in core/transform/test_real_transforms.py."""
    if (zlib.crc32(corpus_file.name.encode()) + SEED) % 16 >= EFFORT**2:
        pytest.skip("it needs more effort or another seed")
    original = onnxlens.load(corpus_file)
    is_random = any(Trait.RANDOM in operator_named(node.domain, node.op_type).traits for node in original.nodes)
    if is_random or editing.codes(original, "error") or not (trials := list(corpus_trials(original))):
        pytest.skip("ONNX Runtime gives it no small and steady outputs")
    for opset in (9, 11, 13, 21):
        model = onnxlens.load(corpus_file)
        if attempt(model, onnxlens.convert_opset, opset) and "NOT_IMPL" not in str(on_runtime(model, trials[0][0])):
            assert_kept(model, trials, 1e-3, f"opset {opset}")
    model, (inputs, _) = onnxlens.load(corpus_file), trials[-1]
    shapes = {name: list(x.shape) for name, x in inputs.items() if isinstance(x, np.ndarray)}
    if attempt(model, onnxlens.set_dims, shapes):
        assert_kept(model, trials[-1:], 1e-3, "fixed")
        if any(shapes.values()) and attempt(model, onnxlens.make_dynamic, verify=False):
            assert_kept(model, trials[-1:], 1e-3, "freed")
    model = onnxlens.load(corpus_file)
    report = attempt(model, onnxlens.convert_precision, "fp16")
    if report and any(each.relative_error >= 0.1 for each in report.deviations):
        assert "at fault" in str(report) or "most harm" in str(report), report
    elif report and report.deviations and "NOT_IMPL" not in str(actual := on_runtime(model, trials[0][0])):
        assert not isinstance(actual, str), actual
