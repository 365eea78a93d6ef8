"""`Runtime`: real processes and real wheels, and what is left after they fail."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import venv
from pathlib import Path

import ml_dtypes
import numpy as np
import onnxruntime
import pytest

import onnxlens
from onnxlens import RunError, Runtime
from onnxlens.core.engines import process
from support import runtime_models
from support.effort import EFFORT
from support.running import assert_close, one_node, parse
from support.runtime_models import ENDLESS, X, chain

posix = pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The folder for temporary files, with no process left from an earlier test."""
    process._end_all()
    (folder := tmp_path / "temporary é").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def busy_worker(folder):
    until(lambda: [*folder.glob("*/work/model.onnx")])
    return next(iter(process._alive)).pid


def assert_gone(pid, folder):
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert [*folder.iterdir()] == []


@pytest.mark.parametrize("build", ["current", "1.16", "openvino"])
def test_each_build_runs_a_model_with_its_unsaved_edits(build, other_python):
    python = None if build == "current" else other_python(build)
    runtime = Runtime(f"{'OpenVINO' if build == 'openvino' else 'CPU'}ExecutionProvider", python=python, threads=1)
    assert runtime.version == {"current": onnxruntime.__version__, "1.16": "1.16.3", "openvino": "1.24.1"}[build]
    assert runtime.provider in runtime.providers
    model = chain("[planted] p = MatMul(u, w) v = MatMul(p, z)", constants="float[1] w = {0}, float[1] z = {0}")
    random = np.random.default_rng(0)
    model.initializers["w"] = random.standard_normal((4, 5000), np.float32) / 70  # large enough for the data file
    model.initializers["z"] = random.standard_normal((5000, 4), np.float32)
    for outputs in (None, ["p", "x"]):
        theirs, ours = (onnxlens.run(model, {"x": X}, outputs, engine=each) for each in (runtime, "numpy"))
        assert list(theirs) == list(ours)
        assert_close(list(theirs.values()), list(ours.values()), 0.05 if build == "openvino" else 1e-4)


def test_an_old_build_refuses_a_new_file_in_its_own_words(other_python):
    model = chain()
    model.ir_version = 10
    with pytest.raises(RunError, match=r"^ONNX Runtime failed: Unsupported model IR version: 10"):
        onnxlens.run(model, {"x": X}, engine=Runtime(python=other_python("1.16").parent.parent))


@pytest.mark.parametrize("build", ["current", "1.16"])
@pytest.mark.parametrize("name", ["planted", "", 'it\'s (a) "name"'])
@pytest.mark.parametrize("make", [runtime_models.failing_to_run, runtime_models.failing_to_load])
def test_an_error_has_the_node_that_it_names(make, name, build, other_python):
    model = make()
    node = model.node("planted")
    node.name = name
    with pytest.raises(RunError, match="ONNX Runtime failed") as caught:
        onnxlens.run(model, {"x": X}, engine=Runtime(python=None if build == "current" else other_python(build)))
    assert caught.value.node == node


def test_errors_name_nodes_in_bodies_and_nodes_that_share_a_name():
    inner = parse("""(float[4] x, int64 i, bool c) => (float y) { [outer] y = If(c) <
        then_branch = a () => (float p) { [inner] p = Gather(x, i) },
        else_branch = b () => (float q) { q = ReduceMax<keepdims = 0>(x) }>
    }""")
    twins = parse("(float[4] x) => (float[4] y) { [first] a = Abs(x) [twin] b = Neg(a) [twin] y = Sin(b) }")
    for model, inputs, name in ((inner, {"x": X[0], "i": 9, "c": True}, "inner"), (twins, {"x": X[0]}, "twin")):
        with pytest.raises(RunError) as caught:
            onnxlens.run(model, inputs, engine=Runtime())
        assert caught.value.node.name == name


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4, np.float16, bool])
def test_types_that_numpy_lacks_go_in_and_come_out(dtype):
    array = np.arange(6).reshape(2, 3).astype(dtype)[:, ::-1]
    proto, feeds = one_node("Transpose", [array], 21)
    (result,) = onnxlens.run(onnxlens.load(proto), feeds, engine=Runtime()).values()
    assert (result.dtype, result.tolist(), result.flags.writeable) == (array.dtype, array.T.tolist(), True)


def test_a_comparison_sees_what_the_optimiser_does():
    model, inputs = runtime_models.harmed_by_fusion(), {"x": X}
    optimised = onnxlens.run(model, inputs, engine=Runtime())["y"]
    assert onnxlens.compare(model, model, inputs, engine=Runtime(optimise=False)).first_divergence() is None
    rows = onnxlens.compare(model, model, inputs, engine=Runtime())
    assert rows.first_divergence().node.name == "planted"
    assert rows[-1].max_abs_error == pytest.approx(np.abs(optimised - onnxlens.run(model, inputs)["y"]).max(), 0.01)


@posix
def test_a_crash_is_an_error_and_leaves_nothing(temporary):
    pids = []
    killer = threading.Thread(target=lambda: (pids.append(busy_worker(temporary)), os.kill(pids[0], signal.SIGSEGV)))
    killer.start()
    with pytest.raises(RunError, match=r"ONNX Runtime crashed \(Segmentation fault"):
        onnxlens.run(parse(ENDLESS), {"x": 1.0}, engine=Runtime())
    killer.join()
    assert_gone(pids[0], temporary)
    assert onnxlens.run(chain(), {"x": X}, engine=Runtime())["y"].shape == X.shape


@posix
@pytest.mark.parametrize("way", ["cancel", "timeout"])
def test_a_hang_can_be_ended_and_leaves_nothing(way, temporary):
    pids, progress = [], onnxlens.Progress()
    watcher = threading.Thread(
        target=lambda: (pids.append(busy_worker(temporary)), way == "cancel" and progress.cancel())
    )
    watcher.start()
    with pytest.raises(onnxlens.Error, match="Cancelled" if way == "cancel" else "did not finish in 1 s"):
        onnxlens.run(
            parse(ENDLESS), {"x": 1.0}, engine=Runtime(timeout=1 if way == "timeout" else None), progress=progress
        )
    watcher.join()
    assert_gone(pids[0], temporary)


@posix
def test_a_series_of_runs_shares_a_process_which_then_ends(temporary):
    pids = set()
    for _ in range(3):
        onnxlens.run(chain(), {"x": X}, engine="onnxruntime")
        pids |= {each.pid for each in process._alive}
    (pid,) = pids
    until(lambda: not process._alive)
    assert_gone(pid, temporary)


@posix
def test_the_process_and_its_files_go_when_onnxlens_is_killed(tmp_path):
    parse(ENDLESS).save(tmp_path / "endless.onnx", force=True)
    (folder := tmp_path / "temporary").mkdir()
    program = "import onnxlens as o; o.run(o.load('endless.onnx'), {'x': 1.0}, engine=o.Runtime())"
    with subprocess.Popen(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | {"TMPDIR": str(folder)}
    ) as parent:
        try:
            until(lambda: [*folder.glob("*/work/model.onnx")])
        finally:
            parent.kill()
    until(lambda: not [*folder.glob("onnxlens-*")])


def test_a_worker_that_nobody_hears_removes_its_files(tmp_path):
    (home := tmp_path / "home").mkdir()
    with process._spawn(None, home) as child:
        child.stdout.close()
        child.wait(60)
        assert not home.exists()


@posix
def test_a_run_leaves_no_telemetry_behind(tmp_path, monkeypatch, temporary):
    for name in ("HOME", "XDG_CACHE_HOME", "TMPDIR"):
        monkeypatch.setenv(name, str(temporary))
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    onnxlens.run(chain(), {"x": X}, engine=Runtime())
    process._end_all()
    assert [*temporary.iterdir()] == []


def test_no_module_beside_the_model_is_imported(tmp_path, monkeypatch, temporary):
    for name in ("onnxruntime", "numpy", "sitecustomize"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(3)")
    chain().save(tmp_path / "m.onnx")
    monkeypatch.chdir(tmp_path)
    assert onnxlens.run(onnxlens.load("m.onnx"), {"x": X}, engine=Runtime())["y"].shape == X.shape


def test_a_wrong_choice_says_what_to_do(tmp_path, temporary):
    venv.create(tmp_path / "empty", symlinks=sys.platform != "win32")
    (tmp_path / "notes.txt").write_text("no program")
    for options, message in [
        ({"python": tmp_path / "empty"}, r"not installed in .*empty.* -m pip install onnxruntime"),
        ({"python": tmp_path / "notes.txt"}, "cannot be started"),
        ({"python": tmp_path / "nowhere"}, "There is no Python at"),
        ({"python": "no-such-python"}, "on the PATH"),
        ({"provider": "CUDA"}, "has no CUDA, only .*CPUExecutionProvider"),
        ({"optimise": "most"}, "must be True, False, 'none'"),
        ({"threads": 0}, "from 1 to"),
        ({"timeout": -1}, "above 0"),
    ]:
        with pytest.raises(RunError, match=message):
            onnxlens.run(chain(), {"x": X}, engine=Runtime(**options))
    assert [*temporary.iterdir()] == []


def test_a_missing_data_file_is_named_before_the_runtime_looks_for_it(tmp_path):
    model = chain("v = Add(u, w)", constants="float[1] w = {0}")
    model.initializers["w"] = np.ones((500, 4), np.float32)
    model.save(tmp_path / "m.onnx", external_data=True, force=True)
    (data,) = (each for each in Path(tmp_path).iterdir() if each.name != "m.onnx")
    data.unlink()
    with pytest.raises(RunError, match=r"'w' cannot be read.*missing"):
        onnxlens.run(onnxlens.load(tmp_path / "m.onnx"), {"x": X}, engine=Runtime())


@pytest.mark.skipif(EFFORT == 1, reason="it writes 2.4 GB; set ONNXLENS_EFFORT")
def test_a_model_over_2_gb_runs():
    model = parse("""(int64 i) => (float[1000] y) <float[1] v = {0}, float[1] w = {0}> {
        a = Gather(v, i)  b = Gather(w, i)  y = Add(a, b)
    }""")
    for name, last in (("v", 1), ("w", 2)):
        weight = np.zeros((300_000, 1000), np.float32)
        weight[-1] = last
        model.initializers[name] = weight
    assert set(onnxlens.run(model, {"i": -1}, engine=Runtime())["y"]) == {3}
