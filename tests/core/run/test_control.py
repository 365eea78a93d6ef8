"""Bodies, functions, and how the scheduler orders, caches and frees."""

import gc
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

import onnxlens
from onnxlens.core.document.model import document_of
from onnxlens.core.errors import CancelledError
from onnxlens.core.operators import run_context
from onnxlens.core.operators.run_context import KeptConstants, RunContext
from onnxlens.core.progress import Progress
from onnxlens.core.run.interpreter import execute
from support.running import assert_close, parse, session

NESTED = """(int64 n, float[2] x) => (float[2] y, float[?, 2] all) <float[2] w = {2, 3}, int64 one = {1}> {
    outer = Neg(x)
    y, all = Loop(n, "", x) <body = b (int64 i, bool go, float[2] s) => (bool on, float[2] next, float[2] row) {
        on = Identity(go)
        late = Greater(i, one)
        next = If(late) <then_branch = t () => (float[2] p) { p = Mul(s, w) },
                         else_branch = e () => (float[2] q) { q = Sub(s, outer) }>
        row = Identity(next)
    }>
}"""
ENDLESS = """(float x) => (float y) {
    y = Loop("", "", x) <body = b (int64 i, bool go, float s) => (bool on, float t) {
        on = Identity(go)
        t = Neg(s)
    }>
}"""
ONE = {"x": np.ones(2, np.float32)}


@pytest.mark.parametrize("iterations", [0, 1, 5])
def test_bodies_read_values_of_the_graphs_around_them(iterations):
    model, inputs = parse(NESTED), {"n": np.array(iterations), "x": np.float32([1, -2])}
    for _ in ("cold", "warm"):
        assert_close(list(onnxlens.run(model, inputs).values()), session(model.to_proto()).run(None, inputs))


def test_scan_reads_and_writes_along_any_axis_in_any_direction():
    model = parse("""(float[2] x, float[2, 3] rows) => (float[2] y, float[2, 3] all) {
        y, all = Scan(x, rows) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                                scan_output_axes = [-1], scan_output_directions = [1],
            body = b (float[2] s, float[2] r) => (float[2] t, float[2] u) { t = Add(s, r) u = Mul(t, x) }>
    }""")
    inputs = onnxlens.sample_inputs(model)
    assert_close(list(onnxlens.run(model, inputs).values()), session(model.to_proto()).run(None, inputs))


def test_functions_pass_on_attributes_defaults_and_omitted_inputs():
    header = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'
    model = parse(
        """(float[2] x) => (float[2] a, float[2] b) <float top = {-0.3}> {
            a = local.Outer<slope = 0.25>(x, top)
            b = local.Outer(x)
        }""",
        functions=f"""{header} Outer <slope: float = 0.5> (v, most) => (w) {{
                u = local.Inner<a: float = @slope>(v)
                w = Clip(u, "", most)
            }}
            {header} Inner <a> (v) => (w) {{ w = LeakyRelu<alpha: float = @a>(v) }}""",
    )
    results = onnxlens.run(model, {"x": [-4, 1]})
    assert results["a"].tolist() == pytest.approx([-1, -0.3])
    assert results["b"].tolist() == [-2, 1]


def test_a_function_that_calls_itself_is_refused():
    function = '<domain: "local", opset_import: ["local" : 1]> F (v) => (w) { w = local.F(v) }'
    with pytest.raises(onnxlens.RunError, match="calls itself"):
        onnxlens.run(parse("(float[2] x) => (float[2] y) { y = local.F(x) }", functions=function), ONE)


def test_an_unsorted_graph_runs_and_a_cycle_is_named():
    assert onnxlens.run(parse("(float[2] x) => (float[2] y) { y = Add(a, a) a = Neg(x) }"), ONE)["y"][0] == -2
    with pytest.raises(onnxlens.RunError, match="depends on its own output"):
        onnxlens.run(parse("(float[2] x) => (float[2] y) { y = Add(a, x) a = Neg(y) }"), ONE)


def test_a_failure_in_a_body_names_the_node_and_the_iteration():
    model = parse("""(float[2] x) => (float[?] y) {
        [loop] y = Loop("", "") <body = b (int64 i, bool go) => (bool go, float v) { [pick] v = Gather(x, i) }>
    }""")
    with pytest.raises(onnxlens.RunError, match=r"Gather 'pick' failed.*iteration 2 of Loop 'loop'") as caught:
        onnxlens.run(model, ONE)
    assert caught.value.node == model.node("pick")


@pytest.mark.parametrize("engine", ["numpy", "onnxruntime"])
def test_an_endless_loop_can_be_cancelled_from_another_thread(engine):
    progress = Progress(lambda done, total: threading.Timer(0.05, progress.cancel).start())
    with pytest.raises(CancelledError):
        onnxlens.run(parse(ENDLESS), {"x": 1.0}, engine=engine, progress=progress)


def test_progress_rises_to_the_total():
    model = parse("(float[2] x) => (float[2] y) { a = Neg(x) b = Neg(a) y = Neg(b) }")
    for _ in ("cold", "warm"):
        seen = []
        onnxlens.run(model, ONE, progress=Progress(lambda *report, seen=seen: seen.append(report)))
        assert seen == [(0, 3), (1, 3), (2, 3), (3, 3)]


def test_kept_constants_follow_edits_and_undo():
    model = parse("(float[2] x) => (float[2] y) <float[2] w = {-1, 2}> { [leak] c = LeakyRelu(w) y = Add(x, c) }")

    def result():
        first, second = (onnxlens.run(model, ONE)["y"].tolist() for _ in "12")
        assert first == second
        return first

    before = result()
    model.node("leak").attributes["alpha"] = 0.5
    assert result() == [0.5, 3]
    model.initializers["w"] = np.float32([-4, 4])
    assert result() == [-1, 5]
    model.undo(), model.undo()
    assert result() == before


def test_results_share_nothing_with_inputs_weights_or_later_results():
    model = parse("(float[2] x) => (float[2] a, float[2] b) <float[2] w = {1, 2}> { a = Identity(x) b = Identity(w) }")
    inputs = {"x": np.float32([5, 6])}
    for _ in ("cold", "warm", "again"):
        results = onnxlens.run(model, inputs)
        assert [each.tolist() for each in results.values()] == [[5, 6], [1, 2]]
        results["a"][:] = results["b"][:] = 0
    assert inputs["x"].flags.writeable


def test_intermediates_are_freed_after_their_last_use():
    chain = " ".join(f"v{i + 1} = Sin(v{i})" for i in range(40))
    model, x = parse(f"(float[N] v0) => (float[N] v40) {{ {chain} }}"), np.ones(1 << 20, np.float32)
    onnxlens.run(parse("(float[2] x) => (float[2] y) { y = Sin(x) }"), ONE)  # loads the kernels
    for _ in ("cold", "warm"):
        tracemalloc.start()
        onnxlens.run(model, {"v0": x})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 4 * x.nbytes


def test_a_model_that_has_run_is_freed():
    model = parse(NESTED)
    onnxlens.run(model, {"n": 2, **ONE})
    index = weakref.ref(document_of(model).index)
    del model
    gc.collect()
    assert index() is None


def test_threads_may_run_one_model_at_once():
    model, results = parse(NESTED), {}

    def work(n):
        results[n] = [len(onnxlens.run(model, {"n": n, **ONE}, ["all", "y"][: 1 + n % 2])["all"]) for _ in range(20)]

    threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert results == {n: [n] * 20 for n in range(4)}


def chain_of_weights(count, size):
    model = parse("(float[N] v0) => (float[N] v0) {}")
    with model.edit("Build"):
        for i in range(count):
            model.initializers[f"w{i}"] = np.full(size, i, np.float32)
            model.add_node("Neg", [f"w{i}"], [f"c{i}"])
            model.add_node("Sub", [f"v{i}", f"c{i}"], [f"v{i + 1}"])
        model.set_outputs([f"v{count}"])
    return model


@pytest.mark.parametrize(
    ("budget", "kept_arrays", "warm_steps"), [(40_000, 10, 10), (39_999, 9, 12), (30_000, 5, 20), (20_000, 0, 30)]
)
def test_constants_are_kept_only_within_the_budget(budget, kept_arrays, warm_steps):
    document, inputs = document_of(chain_of_weights(10, 1000)), {"v0": np.zeros(1000, np.float32)}
    plan, _ = document.interpreter().prepare(document.index.main, inputs, ["v10"])
    context = RunContext(kept=KeptConstants(budget))
    for _ in ("cold", "warm"):
        assert (execute(plan, inputs, context)["v10"] == 45).all()
    assert (len(context.kept.held), context.progress.total) == (kept_arrays, warm_steps)


@pytest.mark.parametrize(("free", "budget"), [(3 << 20, 1 << 20), (1 << 40, 4 << 30), (None, 1 << 30)])
def test_the_budget_follows_free_memory_and_a_huge_model_keeps_nothing(monkeypatch, free, budget):
    monkeypatch.setattr(run_context, "free_memory", lambda: free)
    assert (KeptConstants().share_for(budget), KeptConstants().share_for(16 << 30)) == (budget, 0)


SIZED = """(float[N] x, float[M] past) => (float[?] y, int64[1] twice, int64[?] places, int64[2] found) {
    n = Shape(x)
    twice = Add(n, n)
    hits = NonZero(x)
    found = Shape(hits)
    both = Concat<axis = 0>(past, x)
    m = Shape(past)
    all = Add(m, n)
    ones = ConstantOfShape<value = int64[1] {1}>(all)
    axis = Constant<value_int = 0>()
    places = CumSum(ones, axis)
    y = Reshape(both, all)
}"""


def test_shape_arithmetic_follows_each_change_of_size_or_of_data():
    model, random = parse(SIZED), np.random.default_rng(0)
    for n, m in random.choice([1, 2, 9000], (60, 2), p=[0.7, 0.2, 0.1]):
        x, past = random.integers(2, size=n).astype(np.float32), np.zeros(m, np.float32)
        results = onnxlens.run(model, {"x": x, "past": past})
        expected = [[*past, *x], [2 * n], [*range(1, n + m + 1)], [1, x.sum()]]
        assert [each.tolist() for each in results.values()] == expected
        for each in results.values():
            each[...] = -1  # they are the caller's own


def test_only_the_shape_arithmetic_whose_sizes_changed_runs_again():
    document, ran = document_of(parse(SIZED)), []
    inputs, main = {"x": np.ones(2, np.float32), "past": np.ones(3, np.float32)}, document.index.main
    plan, kept = document.interpreter().prepare(main, inputs, main.outputs.names)
    for each in plan.operations:
        each.compute = lambda *given, own=each.compute, name=each.outputs[0]: ran.append(name) or own(*given)

    def nodes_run(**changed):
        ran.clear()
        execute(plan, inputs | changed, RunContext(kept=kept))
        return " ".join(ran)

    assert [nodes_run() for _ in range(3)][-1] == "hits both y"
    assert nodes_run(past=np.ones(4, np.float32)) == "hits both m all ones places y"


def test_a_node_runs_again_for_the_one_of_its_constants_that_did_not_fit():
    model = parse("""(float[1] x) => (float[1] y, float[3] z) <int64[1] n = {4}, int64[2] parts = {1, 3}> {
        all = ConstantOfShape<value = float[1] {2}>(n)
        a, b = Split(all, parts)
        y = Add(x, a)
        z = Mul(x, b)
    }""")
    document, inputs = document_of(model), {"x": np.float32([3])}
    plan, _ = document.interpreter().prepare(document.index.main, inputs, ["y", "z"])
    context = RunContext(kept=KeptConstants(16))
    for _ in range(3):
        assert [each.tolist() for each in execute(plan, inputs, context).values()] == [[5], [6, 6, 6]]
    assert len(context.kept.held) == 1


@pytest.mark.parametrize("external", [False, True])
def test_a_model_runs_on_after_it_is_saved_over_its_own_file(tmp_path, external):
    chain_of_weights(4, 1000).save(tmp_path / "m.onnx", external_data=external)
    model, inputs = onnxlens.load(tmp_path / "m.onnx"), {"v0": np.zeros(1000, np.float32)}
    debugger = onnxlens.Debugger(model, inputs)
    with model.edit("Change a weight"):
        assert onnxlens.run(model, inputs)["v4"][0] == 6
        model.initializers["w0"] = np.full(1000, 10, np.float32)
        assert onnxlens.run(model, inputs)["v4"][0] == 16
    debugger.step()
    model.save(tmp_path / "m.onnx", external_data=not external)
    debugger.resume()
    assert onnxlens.run(model, inputs)["v4"][0] == debugger.values["v4"][0] == 16
    model.undo()
    assert onnxlens.run(model, inputs)["v4"][0] == debugger.values["v4"][0] == 6
