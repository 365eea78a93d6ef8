import numpy as np
import pytest

import onnxlens
from onnxlens.core.run.registry import default_registry
from support.running import parse

INPUTS = {"x": np.float32([-1, 2])}


def model_with(node, opset=17):
    return parse(f"(float[2] x) => (float[2] y) {{ a = Neg(x) [mine] y = {node} }}", opset)


def test_a_global_kernel_serves_a_custom_operator(monkeypatch):
    monkeypatch.setattr(default_registry, "_own", {})
    model = model_with("local.Times<by = 3.0>(a)")
    with pytest.raises(onnxlens.RunError, match="no kernel for local/Times"):
        onnxlens.run(model, INPUTS)

    @onnxlens.kernel("Times", domain="local")
    def times(node):
        factor = node.number("by")
        return lambda x: x * factor

    assert onnxlens.run(model, INPUTS)["y"].tolist() == [3, -6]


def test_an_override_holds_only_in_its_registry_and_its_opsets():
    kernels = onnxlens.KernelRegistry()
    kernels.kernel("Relu", since=13, until=14)(lambda node: np.abs)
    for opset, expected in {12: [1, 0], 13: [1, 2], 14: [1, 2], 15: [1, 0]}.items():
        model = model_with("Relu(a)", opset)
        assert onnxlens.run(model, INPUTS, kernels=kernels)["y"].tolist() == expected
        assert onnxlens.run(model, INPUTS)["y"].tolist() == [1, 0]


def test_an_override_gets_the_defaults_of_the_schema():
    kernels = onnxlens.KernelRegistry()
    kernels.kernel("LeakyRelu")(lambda node: lambda x: np.full_like(x, node.number("alpha")))
    assert onnxlens.run(model_with("LeakyRelu(a)"), INPUTS, kernels=kernels)["y"][0] == pytest.approx(0.01)


def test_a_registry_may_hold_only_chosen_operators():
    model = model_with("Relu(a)")
    assert onnxlens.run(model, INPUTS, kernels=onnxlens.KernelRegistry(["Neg", "ai.onnx/Relu"]))["y"][0] == 1
    with pytest.raises(onnxlens.RunError, match=r"no kernel for ai\.onnx/Relu"):
        onnxlens.run(model, INPUTS, kernels=onnxlens.KernelRegistry(["Neg"]))
    with pytest.raises(onnxlens.Error, match="no built-in kernel for 'Rleu'"):
        onnxlens.KernelRegistry(["Rleu"])


def test_an_attribute_that_is_never_read_is_reported():
    kernels = onnxlens.KernelRegistry()
    kernels.kernel("Times", domain="local")(lambda node: lambda x: x)
    with pytest.warns(UserWarning, match="'mine' never reads its attribute 'by'"):
        onnxlens.run(model_with("local.Times<by = 3.0>(a)"), INPUTS, kernels=kernels)


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda x: np.negative(x, out=x), "read-only"),
        (lambda x: 1 // 0, "ZeroDivisionError"),
        (lambda x: {1, 2}, "returned a set, not an array"),
        (lambda x: None, "returned nothing"),
        (None, "must return a function"),
    ],
)
def test_a_faulty_kernel_is_an_error_on_its_node(compute, message):
    kernels = onnxlens.KernelRegistry()
    kernels.kernel("Relu")(lambda node: compute)
    with pytest.raises(onnxlens.RunError, match=message) as caught:
        onnxlens.run(model_with("Relu(a)"), INPUTS, kernels=kernels)
    assert caught.value.node.name == "mine"
