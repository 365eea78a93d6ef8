"""Targets, with real builds of ONNX Runtime as the oracle."""

import random
import subprocess
import sys

import onnx
import pytest

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.document.model import document_of
from onnxlens.core.progress import Progress
from onnxlens.core.targets import judging, tables
from support import loading, named
from support.effort import EFFORT, SEED
from support.faceless import Faceless
from support.loading import verdict
from support.running import parse
from support.target_models import one_node_models

OLD, NEW = "onnxruntime-1.16", f"onnxruntime-{[*tables.limits()][-1]}"
CONV = "({0}[1,1,4,4] x, {0}[1,1,3,3] w) => ({0}[1,1,2,2] y) {{ [conv] y = Conv(x, w) }}"
NPU = """
name = "Tiny NPU"
opsets = [13, 20]
types = ["float32", "int8"]
static_shapes = true

[operators]
Conv = ["float16"]
Cast = ["float16", "float32"]
Reshape = true
Mul = true
HardSigmoid = true
NonZero = true
com.microsoft.Gelu = true
"""


def made(graph, opset=17, functions="", ir_version=8, target=None):
    proto = parse(graph, opset, functions).to_proto()
    proto.ir_version = ir_version
    proto.opset_import.add(domain="com.microsoft", version=1)
    model = onnxlens.load(proto)
    model.target = target
    return model


def objections(model):
    return [each for each in model.problems if each.code.startswith("target-")]


def codes(model):
    return [each.code.removeprefix("target-") for each in objections(model)]


def refusals(models, folder, python):
    paths = [folder / f"{number}.onnx" for number in range(len(models))]
    for path, proto in zip(paths, models, strict=True):
        onnx.save(proto, path)
    return loading.refusals(paths, python)


@pytest.fixture
def npu(tmp_path):
    (path := tmp_path / "npu.toml").write_text(NPU)
    return path


def unary(body, element="float"):
    return f"({element}[2,3] x) => ({element}[2,3] y) {{ {body} }}"


def test_each_objection_is_true_and_its_fix_makes_the_real_runtime_load_the_model(other_python, tmp_path):
    calling = (
        unary("y = local.f(x)", "double"),
        17,
        '<domain: "local", opset_import: ["": 17]> f (a) => (b) { b = Tan(a) }',
    )
    cases = [
        (made(CONV.format("double")), "type", "Compute it in fp32"),
        (made(unary("[same] a = Relu(x)\n [same] y = Neg(a)")), "name", "Number the repeated names"),
        (made(CONV.format("float"), ir_version=10), "ir-version", "Lower the IR version"),
        (made(unary("y = Gelu(x)"), 20, ir_version=9), "opset", "Convert to opset 19"),
        (made(unary("y = Add(x, x)"), 6), "operator", "Convert to opset 7"),
        (made(unary("y = Softmax(x)", "float16"), 18), "type", "Spell it out"),
        (made(unary("y = Relu(x)", "int64"), 18), "type", "Spell it out"),
        (made(unary("y, mean, inverse = LayerNormalization(x, x)", "float16"), 18), "type", "Spell it out"),
        (made(*calling), "type", "Compute it in fp32"),
    ]
    protos = []
    for model, code, title in cases:
        assert all(each.severity == "warning" for each in model.problems)
        model.target = OLD
        assert (codes(model), verdict(model)) == ([code], "will not load")
        assert document_of(model).checker.findings()[0].fix.title == title
        before = model.to_bytes()  # an objection does not keep it from being saved
        model.problems[0].fix()
        assert (codes(model), verdict(model)) == ([], "no objection")
        protos += [onnx.load_from_string(before), model.to_proto()]
        assert model.undo() and model.to_bytes() == before and codes(model) == [code] and not model.undo()
    assert [bool(each) for each in refusals(protos, tmp_path, other_python("1.16"))] == [True, False] * len(cases)


def test_no_alarm_for_what_the_runtime_casts_spells_out_or_removes(other_python, tmp_path):
    branch = "t = Constant<value = bool {1}>()\n y = If(t) <then_branch = a () => (double[2,3] p) { p = Neg(x) }, "
    unused = '<domain: "local", opset_import: ["": 5]> f (a) => (b) { b = Relu(a) }'
    models = {
        "no objection": [
            made(CONV.format("float16")),
            made(unary("y = HardSwish(x)")),
            made(unary("y = Softplus(x)", "double"), 18),
            made(unary("[c] a = Constant<value = float {2}>()\n [c] y = Mul(x, a)")),
            made(unary("y = Relu(x)"), 17, unused),
        ],
        "not known": [
            made(unary("a = Dropout(x)\n y = Transpose<perm=[0,1]>(a)", "bfloat16")),
            made("(bfloat16[2] x) => (int64[1] y) { a = Tanh(x)\n y = Shape(a) }"),
            made(unary(branch + "else_branch = b () => (double[2,3] q) { q = Atan(x) }>", "double")),
        ],
    }
    for expected, group in models.items():
        for model in group:
            model.target = NEW
            assert verdict(model) == expected
            assert all(each.severity == "warning" and "not known" in each.message for each in objections(model))
    everything = [model.to_proto() for group in models.values() for model in group]
    assert not any(refusals(everything, tmp_path, None))


def test_the_stored_table_is_what_the_wheel_says(other_python):
    asked = tables.ask_for_table(onnxlens.Runtime(python=other_python("1.16")), Progress())
    stored = tables.stored_table("1.16")
    assert (asked["ir_version"], asked["opsets"]) == (stored["ir_version"], stored["opsets"])
    assert asked["operators"]["com.microsoft:Gelu:1"] == stored["operators"]["com.microsoft:Gelu:1"]
    assert [*tables.limits()] == [f"1.{minor}" for minor in range(16, 16 + len(tables.limits()))]
    installed = tables.ask_for_table(onnxlens.Runtime(), Progress())
    release = installed["release"].rpartition(".")[0]
    if (
        sys.platform == "linux"
        and release in tables.limits()
        and tables.stored_table(release)["release"] == installed["release"]
    ):
        assert tables.stored_table(release)["operators"].keys() == installed["operators"].keys()


def test_an_installed_runtime_is_asked_and_another_provider_leaves_doubt(other_python):
    model = made(CONV.format("double"), ir_version=10)
    model.target = runtime = onnxlens.Runtime(python=other_python("1.16"))
    assert (codes(model), model.target) == (["ir-version", "type"], runtime)
    model.target = onnxlens.Runtime("OpenVINOExecutionProvider", python=other_python("openvino"))
    assert (codes(model), verdict(model)) == (["unknown"] * 2, "not known")
    with pytest.raises(onnxlens.RunError, match="has no CUDA"):
        model.target = onnxlens.Runtime("CUDAExecutionProvider", python=other_python("1.16"))
    assert codes(model) == ["unknown"] * 2
    model.target = None
    assert model.problems == []


# The runtime looks for a locale that the machine may lack.
_MISSES = ("Failed to construct locale",)


@pytest.mark.parametrize("release", ["1.16", "installed"])
def test_the_verdicts_on_the_corpus(corpus, other_python, release):
    paths, python = named.corpus_files(), other_python(release) if release == "1.16" else None
    said = loading.verdicts(paths, OLD if python else onnxlens.Runtime())
    for path, refusal, (answer, found) in zip(paths, loading.refusals(paths, python), said, strict=True):
        if refusal:
            assert answer == "will not load" or any(each in refusal for each in _MISSES), (path, refusal)
        else:
            assert answer != "will not load" and all(each.severity == "warning" for each in found), (path, found)


@pytest.mark.skipif(EFFORT == 1, reason="It loads thousands of models")
def test_no_false_alarm_on_any_operator_alone(other_python, tmp_path):
    paths = list(one_node_models(tmp_path))
    for target, python in ((OLD, other_python("1.16")), (onnxlens.Runtime(), None)):
        rows = list(zip(paths, loading.refusals(paths, python), loading.verdicts(paths, target), strict=True))
        assert [path.name for path, refusal, said in rows if said[0] == "will not load" and not refusal] == []
        refused = [said[0] for _, refusal, said in rows if refusal]
        assert refused.count("no objection") < 0.02 * len(refused)


def test_an_accelerator_objects_to_operators_types_opsets_and_open_shapes(npu):
    body = "a = Conv(x, w)\n b = HardSwish(a)\n c = Tanh(b)\n y = Reshape(c, s)\n z = NonZero(w)"
    graph = f"(float[N,1,4,4] x, float[1,1,3,3] w) => (float[4] y, int64[4,M] z) <int64[1] s = {{4}}> {{ {body} }}"
    model = made(graph, 21, ir_version=10, target=npu)
    assert codes(model) == ["opset", "shape", "type", "operator", "operator", "unknown"]
    objections(model)[0].fix()
    assert codes(model) == ["shape", "type", "operator", "operator", "unknown"]
    for _ in range(2):
        next(each for each in objections(model) if each.fix).fix()
    onnxlens.set_dims(model, {"N": 1})
    assert [(each.node.op_type, each.severity) for each in objections(model)] == [
        ("Tanh", "error"),
        ("NonZero", "warning"),
    ]


def test_an_accelerator_without_float32_gets_the_whole_model_converted(npu):
    npu.write_text('types = ["float16"]\nir_version = 7')
    model = made(CONV.format("float"), target=str(npu))
    while objections(model):
        objections(model)[0].fix()
    assert (model.ir_version, model.value("x").dtype) == (7, "float16")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "sets none of operators"),
        ("operators = [Conv]", "not TOML.*line 1"),
        ("opset = 17", "Did you mean opsets"),
        ('operators = ["Cnov"]', "no operator 'Cnov'.*Did you mean Conv"),
        ('operators = "Conv"', "must be a list"),
        ('types = ["fp61"]', "'fp61' in types is no type"),
        ("opsets = [17, 11]", "oldest and the newest"),
        ('opsets = "17"', "whole number"),
        ('static_shapes = "yes"', "true or false"),
        ("[operators]\nConv = true\nstatic_shapes = true", "must come before"),
        ("version = 2", "format is version 2"),
    ],
)
def test_a_bad_file_names_its_cause_and_changes_nothing(npu, text, cause):
    npu.write_text(text)
    model = made(CONV.format("double"), target=OLD)
    with pytest.raises(onnxlens.LoadError, match=f"npu.toml.*{cause}"):
        model.target = npu
    assert (model.target, codes(model)) == (OLD, ["type"])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("onnxruntime-1.9", "only for 1.16 to"), ("tensorrt", "is no target"), ("no.toml", "no such file")],
)
def test_a_bad_name_names_its_cause(name, cause):
    with pytest.raises(onnxlens.LoadError, match=cause):
        made(CONV.format("float"), target=name)


def test_after_any_edits_the_objections_are_those_of_a_fresh_check(npu):
    chance = random.Random(SEED)
    bodies = "then_branch = p () => (d) { d = Tan(a) }, else_branch = q () => (e) { [call] e = local.f(a) }"
    graph = f"""(float[2,3] x) => (y) {{ [cast] a = Cast<to=1>(x)\n [t] t = Constant<value = bool {{1}}>()
        [if] b = If(t) <{bodies}>\n [one] c = Tan(b)\n [two] y = Tan(c) }}"""
    function = '<domain: "local", opset_import: ["": 17]> f (a) => (b) { b = Atan(a) }'
    edits = [
        lambda m: m.node("cast").attributes.update(to=chance.choice([1, 10, 11])),
        lambda m: m.node("t").attributes.update(value=onnx.numpy_helper.to_array(_truth(chance))),
        lambda m: setattr(m.node(chance.choice(["one", "two"])), "op_type", chance.choice(["Tan", "Shape", "Mish"])),
        lambda m: m.remove_node(chance.choice(["if", "one", "call"])),
        lambda m: setattr(m, "ir_version", chance.choice([8, 10])),
        *[lambda m: m.undo()] * 2,
        lambda m: m.redo(),
    ]
    for target in (OLD, npu):
        model = made(graph, 17, function, target=target)
        for _ in range(60 * EFFORT):
            try:
                chance.choice(edits)(model)
            except onnxlens.Error:
                continue
            fresh = onnxlens.load(model.to_proto())
            document_of(fresh).checker.set_watch(document_of(model).checker.watch.on(document_of(fresh)))
            assert [*map(str, model.problems)] == [*map(str, fresh.problems)]


def _truth(chance):
    return onnx.helper.make_tensor("", onnx.TensorProto.BOOL, [], [chance.random() < 0.5])


def test_an_edit_has_no_more_nodes_judged_in_a_larger_model():
    def judged(length):
        chain = "\n".join(f"[n{k}] v{k + 1} = Tan(v{k})" for k in range(length))
        model = made(f"(double[2] v0) => (double[2] v{length}) {{ {chain} }}", target=OLD)
        assert f"{length - 1} more places" in model.problems[0].message
        calls = []
        sys.setprofile(lambda frame, event, _: calls.append(frame.f_code) if event == "call" else None)
        try:
            model.node("n5").op_type = "Neg"
            assert f"{length - 2} more places" in model.problems[0].message
        finally:
            sys.setprofile(None)
        assert 0 < calls.count(judging.Judge.rule.__code__) < 5
        return len(calls)

    judged(20)  # it fills the caches
    assert judged(900) <= 1.1 * judged(20)


def test_nothing_of_the_targets_is_loaded_without_one():
    program = f"import onnxlens, sys; onnxlens.load({str(EXAMPLE_MODEL)!r}).problems; print(*sys.modules)"
    assert "core.targets" not in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_a_view_follows_a_script_and_a_reload_keeps_the_target(tmp_path):
    made(CONV.format("double")).save(path := tmp_path / "conv.onnx")
    face = Faceless(onnxlens.load(path))
    face.model.target = OLD
    assert [each.code for each in face.bench.validation.errors] == ["target-type"]
    before = face.bench
    face.run("reload")
    assert face.bench is not before and [each.code for each in face.bench.validation.errors] == ["target-type"]
    face.close()
