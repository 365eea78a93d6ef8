"""Every idiom, in what PyTorch's two exporters, tf2onnx and Paddle2ONNX really write."""

import numpy as np
import pytest

import onnxlens
from support import idioms
from support.effort import EFFORT

TOGETHER = ("SqueezeExcitation", "SiLU"), ("SqueezeExcitation", "Linear")  # one is a part of the other


@pytest.mark.parametrize("export", idioms.EXPORTS)
def test_each_is_found_whole_and_as_nothing_else(export):
    model = onnxlens.load(idioms.EXPORTS[export])
    found = idioms.found_in(model)
    ends = {
        (name, match.operands.source(match.scope, match.results[0])): (match, given) for name, match, given in found
    }
    operands, scope = found[0][1].operands, found[0][1].scope
    wanted = {(idioms.idiom_named(each.name), operands.source(scope, each.name)): each.name for each in model.outputs}
    assert [output for key, output in wanted.items() if key not in ends] == []
    for key, output in wanted.items():
        _, given = ends[key]
        first = operands.source(scope, given["q" if key[0] == "Attention" else "x"])
        assert output == "RMSNorm.half" or first.startswith(f"{output}.x0"), output
        assert given.plain("approximate") == {"Gelu": "none", "TanhGelu": "tanh"}.get(output.partition(".")[0])
    for key in ends.keys() - wanted.keys():
        assert any((name, key[0]) in TOGETHER and {*ends[key][0].nodes} < {*match.nodes} for name, match, _ in found)


def test_each_exporter_has_every_idiom():
    for path in idioms.EXPORTS.values():
        assert {idioms.idiom_named(each.name) for each in onnxlens.load(path).outputs} == set(idioms.PATTERNS)


@pytest.mark.parametrize(
    ("export", "output", "settings"),
    [
        ("torchscript-11", "LayerNorm.two_axes", {"axes": [-2, -1], "epsilon": 1e-3}),
        ("dynamo-18", "LayerNorm.two_axes", {"axes": [-2, -1], "epsilon": 1e-3}),
        ("dynamo-18", "LayerNorm.channels_first", {"axes": [-3], "epsilon": 1e-6}),
        ("tf2onnx-13", "LayerNorm.layer", {"axes": [-1], "epsilon": 1e-3}),
        ("paddle-18", "LayerNorm.layer", {"axes": [-1], "epsilon": 1e-5}),
        ("torchscript-14", "RMSNorm.half", {"axes": [-1], "epsilon": 1e-6}),
        ("torchscript-14", "L2Norm.normalize", {"axes": [-1], "epsilon": 1e-12}),
        ("torchscript-14", "L2Norm.norm", {"axes": [-3], "epsilon": 0}),
        ("tf2onnx-13", "L2Norm.math", {"epsilon": 1e-6}),
        ("dynamo-18", "Rotary.pairs", {"interleaved": 1}),
        ("paddle-13", "RepeatKV.tile", {"repeats": 3, "axis": 1}),
        ("torchscript-14", "Attention.sdpa", {"scale": 8**-0.5, "guarded": 0}),
        ("dynamo-18", "Attention.sdpa_flags", {"scale": 8**-0.5, "guarded": 1}),
        ("dynamo-23", "Attention.sdpa_causal", {"scale": 0.3, "is_causal": 1}),
        ("paddle-13", "Attention.matmul", {"scale": 8**-0.5}),
        ("paddle-13", "SqueezeExcitation.mobilenet", {"activation": "Relu", "gate": "HardSigmoid", "slope": 0.2}),
        ("tf2onnx-13", "SqueezeExcitation.efficientnet", {"activation": "SiLU", "channels_last": 1}),
    ],
)
def test_its_settings_are_read(export, output, settings):
    ((_, given),) = idioms.ending_in(onnxlens.load(idioms.cases(export)[output]), output)
    for name, value in settings.items():
        assert given.plain(name) == (pytest.approx(value, rel=1e-6, abs=0) if isinstance(value, float) else value), name


def spread_inputs(model):
    """Wide enough to reach both ends of every activation, with no two open sizes alike."""
    random, sizes = np.random.default_rng(0), {}
    shapes = {
        each.name: [size if isinstance(size, int) else sizes.setdefault(size, len(sizes) + 2) for size in each.shape]
        for each in model.inputs
    }
    inputs = {name: random.normal(0, 3, shape).astype(np.float32) for name, shape in shapes.items()}
    for name in inputs.keys() & {"Attention.sdpa_flags.x3"}:
        inputs[name][..., 0] = 1  # a row that is all masked has a test of its own
    return inputs


@pytest.mark.parametrize("export", idioms.EXPORTS if EFFORT > 1 else ["dynamo-18", "tf2onnx-13", "paddle-18"])
def test_its_definition_and_its_operator_compute_the_same(export):
    model = onnxlens.load(idioms.EXPORTS[export])
    if export.endswith(("18", "20")):
        onnxlens.convert_opset(model, 24)  # which has every operator
        model = onnxlens.load(model.to_bytes())
    steps = [step for _, step in idioms.prove(model, [idioms.ANY_IDIOM], spread_inputs(model))]
    assert steps[0] == "spell_out()"
    assert ("fuse()" in steps) == (export != "paddle-13")  # opset 13 has an operator for none of that export's
