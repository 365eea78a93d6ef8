"""`shrink`: planted failures in real runtimes, and a test of one's own."""

import contextlib
import sys
import threading

import numpy as np
import onnx
import pytest

import onnxlens
from onnxlens import RunError, Runtime, shrink
from onnxlens.core.engines import process
from support import runtime_models
from support.running import parse
from support.runtime_models import ENDLESS, X, chain


def names(part):
    return [node.name for node in part.nodes]


@pytest.mark.parametrize("build", ["current", "1.16"])
@pytest.mark.parametrize("make", [runtime_models.failing_to_run, runtime_models.failing_to_load])
def test_a_planted_failing_node_is_all_that_is_left(make, build, other_python):
    model, runtime = make(), Runtime(python=None if build == "current" else other_python(build))
    before = model.to_bytes()
    part, inputs = found = shrink(model, {"x": X}, engine=runtime)
    assert (names(part), found.optimisation, model.to_bytes()) == (["planted"], "none", before)
    onnx.checker.check_model(part.to_proto(), full_check=True)
    for name, real in onnxlens.run(model, {"x": X}, list(inputs)).items():
        np.testing.assert_array_equal(inputs[name], real)
    with pytest.raises(RunError) as caught:
        onnxlens.run(part, inputs, engine=runtime)
    assert str(caught.value) == found.failure
    assert runtime.version in part.metadata["onnxlens.reproducer"]


def test_a_disagreement_keeps_the_nodes_that_are_fused_and_names_the_level():
    model = runtime_models.harmed_by_fusion()
    found = shrink(model, {"x": X})
    assert (names(found[0]), found.optimisation) == (["weights", "planted"], "extended")
    assert "disagrees" in found.failure
    for options in ({"engine": Runtime(optimise="basic")}, {"tolerance": 0.5}):
        with pytest.raises(RunError, match="nothing to shrink"):
            shrink(model, {"x": X}, **options)


def test_a_refusal_that_takes_two_nodes_keeps_both():
    model = chain("[twin] p = Cos(u) q = Neg(p) r = Sin(q) [twin] v = Cos(r)")
    assert names(shrink(model, {"x": X})[0]) == ["twin", "twin"]


def test_it_stays_with_the_first_failure():
    """Without the Conv the model loads, and then fails in the Gather."""
    planted = """[wide] d = Cast<to = 11>(u) [far] g = Gather(d, nine) [deep] e = Unsqueeze(d, one) c = Conv(e, w)
        [flat] f = Squeeze(c, one) [both] h = Add(f, g) [narrow] v = Cast<to = 1>(h)"""
    model = chain(planted, constants="int64[1] one = {1}, int64 nine = {9}, double[1, 1, 1] w = {2}")
    assert [node.op_type for node in shrink(model, {"x": X})[0].nodes] == ["Conv"]


def test_a_hang_is_shrunk_within_a_time_limit():
    model = parse(ENDLESS)
    found = shrink(model, {"x": 2.0}, engine=Runtime(optimise=False, timeout=1))
    assert (names(found[0]), found[1], "did not finish" in found.failure) == (["endless"], {"a": -2}, True)


@pytest.mark.skipif(not sys.platform.startswith("linux"), reason="it limits another process")
def test_a_crash_is_shrunk():
    """The system ends each process after two seconds of work, which only the endless Loop takes."""
    import resource

    stop = threading.Event()

    def limit():
        while not stop.wait(0.05):
            for each in list(process._alive):
                with contextlib.suppress(ProcessLookupError):
                    resource.prlimit(each.pid, resource.RLIMIT_CPU, (2, 2))

    process._end_all()
    (limiter := threading.Thread(target=limit)).start()
    try:
        found = shrink(parse(ENDLESS), {"x": 2.0}, engine=Runtime(optimise=False, threads=1))
    finally:
        stop.set()
        limiter.join()
        process._end_all()
    assert (names(found[0]), "crashed" in found.failure) == (["endless"], True)


def test_a_test_of_ones_own_gets_real_values_and_few_calls():
    model, calls = chain("[root] r = Sqrt(u) [planted] v = Reciprocal(r)", 100, 100), []

    def fails(part, inputs):
        calls.append(len(part.nodes))
        is_finite = all(np.isfinite(each).all() for each in inputs.values())
        part.metadata["touched"] = "yes"
        return is_finite and any(np.isnan(each).any() for each in onnxlens.run(part, inputs).values())

    part, inputs = found = shrink(model, {"x": X}, fails=fails)
    assert (names(part), found.optimisation, "touched" in part.metadata) == (["root"], None, False)
    np.testing.assert_array_equal(inputs["u"], onnxlens.run(model, {"x": X}, "u")["u"])
    assert len(calls) < 25


def test_nodes_that_are_far_apart_are_both_kept():
    part, _ = shrink(chain(before=30, after=30), {"x": X}, fails=lambda part, _: {"a_3", "b_20"} <= set(names(part)))
    assert names(part) == ["a_3", "b_20"]


def test_random_numbers_are_no_disagreement_and_wrong_requests_are_refused():
    with pytest.raises(RunError, match="nothing to shrink"):
        shrink(chain("v = RandomUniformLike(u)"), {"x": X})
    for options, message in [
        ({"fails": lambda *_: False}, "does not fail"),
        ({"fails": bool, "engine": Runtime()}, "takes the place"),
        ({"engine": "numpy"}, "must be a Runtime"),
        ({"engine": Runtime("NoSuchExecutionProvider")}, "has no NoSuch"),
        ({"inputs": {}}, "'x'.* must be given"),
    ]:
        with pytest.raises(RunError, match=message):
            shrink(chain(), **options)
