"""Comparing exports with their PyTorch modules. Each is exported once, and faults go into the module."""

import copy
import functools
from pathlib import Path

import numpy as np
import pytest

import onnxlens
from onnxlens.core.analysis.numerics.measuring import ROUNDING
from support.faceless import Faceless

_LARGE = "is not installed, since it is large: see .ci/run"
EXPORTERS = ["legacy", "dynamo"]
ARCHITECTURES = ["resnet", "lstm", "vit", "bert", "llama"]


@pytest.fixture(scope="module")
def torch():
    """Imported here, so that only a process that runs these tests pays for it."""
    found = pytest.importorskip("torch", reason=f"PyTorch {_LARGE}")
    for name in ("transformers", "onnxscript"):
        pytest.importorskip(name, reason=f"{name} {_LARGE}")
    found.set_num_threads(1)
    return found


@pytest.fixture(scope="module")
def exported(torch, tmp_path_factory):
    """Gives an export, a module of its own to plant faults in, and inputs."""
    from support.torch_models import export, tiny

    folder = tmp_path_factory.mktemp("exports")
    path = functools.cache(lambda name, exporter: export(*tiny(name), folder / f"{name}-{exporter}.onnx", exporter))
    return lambda name, exporter: (onnxlens.load(path(name, exporter)), *tiny(name))


def faults(torch, module):
    """Copies with one fault each: every epsilon, every activation and the first weight of every module."""
    for path, part in module.named_modules():
        for name in ("eps", "variance_epsilon"):
            if hasattr(part, name):
                setattr((faulty := copy.deepcopy(module)).get_submodule(path), name, 1e-2)
                yield "epsilon", path, faulty
        if any(word in type(part).__name__ for word in ("ReLU", "GELU", "SiLU", "Tanh")):
            for other in (torch.nn.Softsign(), torch.nn.Identity()):
                (faulty := copy.deepcopy(module)).set_submodule(path, other)
                yield "activation", path, faulty
        if list(part.parameters(recurse=False)):
            weight = next((faulty := copy.deepcopy(module)).get_submodule(path).parameters())
            weight.data += 0.1 * torch.randn_like(weight)
            yield "weight", path, faulty


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_first_divergence_lies_in_the_module_with_the_fault(torch, exported, name, exporter):
    model, module, inputs = exported(name, exporter)
    sound = onnxlens.compare(model, module, inputs)
    assert sound.first_divergence() is None
    assert {value.name for value in model.outputs} <= {row.name for row in sound}
    kinds = set()
    for kind, path, faulty in faults(torch, module):
        kinds.add(kind)
        rows = onnxlens.compare(model, faulty, inputs)
        first = rows.first_divergence()
        if path in sound.unpaired:  # the exporter has made a constant of it
            assert (name, exporter, first.module) == ("bert", "dynamo", "embeddings")
        else:
            assert first.module == path, kind
        assert {row.module for row in rows if row.own_error > ROUNDING} == {first.module}, (kind, path)
    assert kinds == {"epsilon", "activation", "weight"}


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_two_exporters_agree_in_both_orders_but_for_a_planted_fault(exported, name):
    (legacy, _, inputs), (dynamo, _, _) = (exported(name, each) for each in EXPORTERS)
    for pair in ((legacy, dynamo), (dynamo, legacy)):
        rows = onnxlens.compare(*pair, inputs)
        assert rows.first_divergence() is None
        assert len(rows) >= 0.4 * sum(node.op_type != "Constant" for node in dynamo.nodes)
    products = [node for node in dynamo.nodes if node.op_type in ("MatMul", "Conv")]
    weights = [(node, array) for node in products if (array := dynamo.value(node.inputs[1]).array) is not None]
    node, weight = weights[len(weights) // 2]
    dynamo.set_elements(node.inputs[1], (0,) * weight.ndim, 3.0)
    assert [row.node for row in onnxlens.compare(dynamo, legacy, inputs) if row.own_error > ROUNDING] == [node]
    blamed = [row.other_name for row in onnxlens.compare(legacy, dynamo, inputs) if row.own_error > ROUNDING]
    assert blamed == [node.outputs[0]]


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_a_fault_between_two_modules_is_their_parents(exported, exporter):
    model, module, inputs = exported("llama", exporter)
    module.model.layers[1].self_attn.scaling *= 1.5
    first = onnxlens.compare(model, module, inputs).first_divergence()
    assert first.module == "model.layers.1.self_attn"
    assert "self.o_proj(" in first.source


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_a_module_that_the_export_lacks_is_named_at_the_next_one(torch, exported, exporter):
    model, module, inputs = exported("bert", exporter)
    module.embeddings.dropout = torch.nn.ReLU()
    rows = onnxlens.compare(model, module, inputs)
    assert rows.first_divergence().note == "its input is from embeddings.dropout, which has no node"
    assert "embeddings.dropout" in rows.unpaired


def test_a_row_has_both_tensors_and_the_line_that_calls_its_module(torch, exported):
    model, module, inputs = exported("lstm", "legacy")
    module.act = torch.nn.ReLU()
    rows = onnxlens.compare(model, module, inputs)
    first = rows.first_divergence()
    place, code = first.source.splitlines()
    file, _, number = place.rpartition(":")
    assert "self.act(" in code == Path(file).read_text().splitlines()[int(number) - 1].strip()
    before = module.conv(torch.from_numpy(inputs["sound"])).detach().numpy()
    np.testing.assert_allclose(rows.values(first), [np.tanh(before), np.maximum(before, 0)], atol=1e-6)


def test_the_module_is_left_as_it_was_also_when_it_fails(torch, exported):
    class Restless(torch.nn.Module):
        def __init__(self, whole):
            super().__init__()
            self.whole, self.seen, self.fails = whole, [], False
            self.register_buffer("calls", torch.zeros(1))

        def forward(self, image):
            self.calls += 1 + torch.rand(1)
            self.seen.append(image)
            self.last = self.whole(image[:, :1] if self.fails else image)
            image.zero_()
            return self.last

    def state():
        parts = [(each.training, len(each._forward_hooks), len(each._forward_pre_hooks)) for each in module.modules()]
        tensors = [*module.state_dict().values(), torch.get_rng_state(), inputs["image"]]
        return parts, [each.tolist() for each in tensors], list(vars(module)), len(module.seen)

    model, whole, inputs = exported("resnet", "legacy")
    module = Restless(whole).train()
    whole.fc.eval().register_forward_hook(lambda *_: None)
    before = state()
    with torch.inference_mode():
        rows = onnxlens.compare(model, module, inputs)
    assert (rows.first_divergence(), rows.unpaired, state()) == (None, {}, before)
    assert "in training mode" in repr(rows)
    module.fails = True
    before = state()
    with pytest.raises(
        onnxlens.RunError, match=r"The module failed in 'whole\.stem\.0' on these inputs\. RuntimeError"
    ):
        onnxlens.compare(model, module, inputs)
    assert state() == before


def test_inputs_go_by_keyword_and_else_in_the_models_order(torch, exported):
    class Named(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.whole = whole

        def forward(self, attention_mask, *, input_ids):
            return self.whole(input_ids, attention_mask)

    class InOrder(Named):
        def forward(self, words, mask):
            return self.whole(words, mask)

    class Short(Named):
        def forward(self, words):
            return self.whole(words)

    model, whole, inputs = exported("bert", "dynamo")
    backwards = {name: torch.from_numpy(inputs[name]) for name in reversed(inputs)}
    for module in (Named(), InOrder()):
        rows = onnxlens.compare(model, module, backwards)
        assert (rows.first_divergence(), len(rows)) == (None, len(onnxlens.compare(model, whole, inputs)))
    with pytest.raises(onnxlens.RunError, match="no place for 'attention_mask'"):
        onnxlens.compare(model, Short(), inputs)


def test_outputs_that_have_changed_places_are_a_divergence(exported):
    model, module, inputs = exported("lstm", "legacy")
    module.register_forward_hook(lambda _, __, results: results[::-1])
    assert onnxlens.compare(model, module, inputs).first_divergence().name == model.outputs[0].name


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize(("name", "path"), [("resnet", "layer1.1.bn1"), ("vit", "vit.layers.0.mlp.fc2")])
def test_a_dump_by_module_paths_finds_the_fault_too(torch, exported, name, path, exporter):
    def dump():
        found = {}
        hooks = [
            part.register_forward_hook(lambda _, __, output, path=path: found.update({path: copy.deepcopy(output)}))
            for path, part in module.named_modules()
            if path
        ]
        with torch.no_grad():
            module(*map(torch.from_numpy, inputs.values()))
        for hook in hooks:
            hook.remove()
        return {key: each for key, each in found.items() if torch.is_tensor(each)}

    model, module, inputs = exported(name, exporter)
    assert onnxlens.compare(model, dump(), inputs).first_divergence() is None
    module.get_submodule(path).weight.data *= 1.1
    assert onnxlens.compare(model, dump(), inputs).first_divergence().module == path


def test_a_view_of_the_model_selects_the_first_divergence_and_can_compare_again(exported):
    model, module, inputs = exported("vit", "dynamo")
    person, norm = Faceless(model), module.vit.layers[1].layernorm_after
    norm.eps = 1e-2
    first = onnxlens.compare(model, module, inputs).first_divergence()
    assert person.bench.selection.only is first.node._node
    assert "The first divergence is in vit.layers.1.layernorm_after." in person.form("sheet").find("module").value
    assert "self.layernorm_after(" in person.form("sheet").find("module").detail
    first.node.attributes["epsilon"] = 1e-2
    person.bench.press(person.bench.sheet, "again")
    assert "all equal but for rounding" in person.form("sheet").subtitle
    person.close()


def test_a_module_of_torchs_own_parts_has_no_source_line(torch, tmp_path):
    from support.torch_models import export

    module, inputs = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.LayerNorm(4)), {"input": np.eye(4, dtype="f4")}
    model = onnxlens.load(export(module.eval(), inputs, tmp_path / "model.onnx", "legacy"))
    module[1].eps = 0.1
    first = onnxlens.compare(model, module, inputs).first_divergence()
    assert (first.module, first.source) == ("1", "")
