"""Tensors as another program would dump them."""

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL


def changed_example():
    """With one weight of 'block_conv' changed."""
    model = onnxlens.load(EXAMPLE_MODEL)
    model.set_elements(model.node("block_conv").inputs[1], (0, 0, 0, 0), 2.0)
    return model


def dump_of(model):
    """Its inputs, which are not the usual samples, and all its values."""
    inputs = onnxlens.sample_inputs(model, seed=5)
    return inputs | onnxlens.run(model, inputs, [each for node in model.nodes for each in node.outputs])
