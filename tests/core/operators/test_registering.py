"""A user's operator gets all that a built-in one has, from one call. Each test has a domain of its own."""

import os
import subprocess
import sys

import numpy as np
import pytest

import onnxlens
from support import editing


@pytest.fixture
def domain(request):
    return f"com.example.{request.node.originalname}"


def model_of(domain, text, version=1):
    return editing.model("g " + text.replace("ours.", f"{domain}."), imports=f', "{domain}": {version}')


def fold_shapes(node):
    batch, length = node.shape(0, rank=2)
    return [(batch, length // node.integer("factor"), node.integer("factor"))]


def fold_check(node):
    if node.shape(0, rank=2)[1] % node.integer("factor"):
        raise ValueError("its length is no multiple of its factor")


def fold_kernel(node):
    factor = node.integer("factor")
    return lambda x: x.reshape(len(x), -1, factor)


def register_fold(domain, **changes):
    parts = {"kernel": fold_kernel, "shapes": fold_shapes, "check": fold_check, "category": "shape"}
    parts |= {"cost": lambda node: np.prod(node.shape(0))}
    signature = {"inputs": {"x": "T"}, "outputs": {"y": "T"}, "types": {"T": ["float32"]}, "attributes": {"factor": 2}}
    onnxlens.operators.register("Fold", domain, **signature, **parts | changes)


def test_one_call_gives_shapes_checks_cost_and_a_kernel_to_an_open_model(domain):
    model = model_of(domain, "(float[N, L] x) => (float[?,?,?] z) { [fold] y = ours.Fold(x) z = Relu(y) }")
    assert model.value("y").shape is None
    register_fold(domain)
    assert (model.value("z").dtype, model.value("z").shape) == (np.float32, ("N", "L//2", 2))
    assert model.problems == []
    assert onnxlens.run(model, {"x": np.ones((3, 8), np.float32)})["z"].shape == (3, 4, 2)
    assert onnxlens.cost(model, {"N": 3, "L": 8}).macs == 24
    assert onnxlens.cost(model).macs is None
    with pytest.raises(onnxlens.RunError, match="no multiple of its factor"):
        onnxlens.run(model, {"x": np.ones((2, 7), np.float32)})
    model.set_type("x", shape=[2, 7])
    assert [each.message for each in model.problems] == ["Fold 'fold': its length is no multiple of its factor."]


def test_a_rule_that_branches_on_an_open_size_claims_nothing(domain):
    register_fold(domain, shapes=lambda node: [(1,) if node.shape(0)[0] == 1 else (2,)])
    assert (
        model_of(domain, "(float[N, 4] x) => (float y) { a = ours.Fold(x) y = ReduceSum <keepdims=0> (a) }")
        .value("a")
        .shape
        is None
    )


def test_a_faulty_rule_is_a_warning_and_an_uncounted_node(domain):
    register_fold(domain, shapes=lambda node: {}["oops"], cost=lambda node: "many")
    model = model_of(domain, "(float[1, 4] x) => (float[?,?,?] y) { y = ours.Fold(x) }")
    assert [(each.severity, "KeyError('oops')" in each.message) for each in model.problems] == [("warning", True)]
    assert "cost rule failed" in next(iter(onnxlens.cost(model).unknown.values()))


@pytest.mark.parametrize(("traits", "folded"), [(["elementwise"], True), (["elementwise", "random"], False)])
def test_traits_decide_shapes_and_what_is_folded(domain, traits, folded):
    onnxlens.operators.register(
        "Mix", domain, inputs=["a", "b"], outputs=["y"], kernel=lambda node: np.add, traits=traits
    )
    text = (
        "(float[N, 1] x) => (float[N, 2] y) <float[2] w = {1, 2}> { c = ours.Mix(w, w) m = ours.Mix(x, c) y = Relu(m) }"
    )
    model = model_of(domain, text)
    assert model.value("m").shape == ("N", 2)
    onnxlens.simplify(model)
    assert ("c" in model.initializers) == folded


def test_opset_rules_carry_a_node_both_ways(domain):
    def downgrade(node):
        if node.integer("percent") % 100:
            raise ValueError("its percent is no whole factor")
        node.set("factor", node.pop("percent") // 100)

    def upgrade(node):
        node.set("percent", node.pop("factor") * 100)

    signature = {"inputs": ["x"], "outputs": ["y"]}
    onnxlens.operators.register(
        "Gain", domain, **signature, attributes={"percent": int}, since_version=2, upgrade=upgrade, downgrade=downgrade
    )
    onnxlens.operators.register("Gain", domain, **signature, attributes={"factor": int})
    model = model_of(domain, "(float[2] x) => (float[2] y) { [gain] y = ours.Gain <factor = 3> (x) }")
    editing.check_edit(model, lambda each: onnxlens.convert_opset(each, 2, domain=domain))
    assert (dict(model.node("gain").attributes), model.opsets[domain]) == ({"percent": 300}, 2)
    model.node("gain").attributes["percent"] = 250
    with pytest.raises(onnxlens.TransformError, match="Gain 'gain': its percent is no whole factor"):
        onnxlens.convert_opset(model, 1, domain=domain)


@pytest.mark.parametrize("wrong", [{"category": "pink"}, {"traits": ["fast"]}, {"kernel": "np.add"}])
def test_a_wrong_part_registers_nothing(domain, wrong):
    with pytest.raises(onnxlens.EditError):
        register_fold(domain, **wrong)
    assert onnxlens.operators.find("Fold", domain) is None


def test_an_installed_package_registers_its_operators_and_a_broken_one_is_named(tmp_path):
    (tmp_path / "twice-1.0.dist-info").mkdir()
    (tmp_path / "twice-1.0.dist-info/METADATA").write_text("Name: twice\nVersion: 1.0\n")
    entries = "[onnxlens.operators]\nbroken = absent_module:register\ntwice = twice:register\n"
    (tmp_path / "twice-1.0.dist-info/entry_points.txt").write_text(entries)
    (tmp_path / "twice.py").write_text(
        "import onnxlens\n"
        "def register():\n"
        "    twice = lambda node: lambda x: 2 * x\n"
        "    onnxlens.operators.register('Twice', 'acme', inputs=['x'], outputs=['y'], kernel=twice)\n"
    )
    model_of("acme", "(float[1] x) => (float[1] y) { y = ours.Twice(x) }").save(tmp_path / "m.onnx")
    path = os.pathsep.join([str(tmp_path), *sys.path])
    line = [sys.executable, "-m", "onnxlens", "run", tmp_path / "m.onnx"]
    done = subprocess.run(line, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()[-1]) == (0, "2.0")
    assert "absent_module:register could not be loaded" in done.stderr
