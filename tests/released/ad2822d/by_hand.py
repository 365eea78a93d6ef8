"""Edits made with onnxlens (script format 1). To repeat them:

model = onnxlens.load("original.onnx")
apply(model)
model.save("edited.onnx")
"""

import numpy as np
import onnx
from google.protobuf import text_format
from pathlib import Path


def proto(kind, source, data=()):
    """A message from its text or bytes. Each of `data` is the path of a tensor inside it, and that tensor's bytes."""
    message = kind.FromString(source) if isinstance(source, bytes) else text_format.Parse(source, kind())
    for path, array in data:
        tensor = message
        for part in path:
            tensor = tensor[part] if isinstance(part, int) else getattr(tensor, part)
        tensor.raw_data = array.tobytes()
    return message


def apply(model):
    arrays = dict(np.load(Path(__file__).with_name('by_hand.arrays.npz')))
    model.node('softmax').attributes['axis'] = -1
    model.set_elements('weights', (3, 2), 0.5)
    model.initializers['filters'] = arrays['array_0']
    model.rename('d', 'logits')
    model.remove_node(model.node('pass'), bypass=True)
    model.add_node('ArgMax', ['y'], ['best'], name='argmax', axis=1)
    model.set_outputs(['y', 'best'])
    model.metadata['author'] = 'Zoë'
    with model.edit('Paste 1 node'):
        model.apply_step('splice', [-1], 'node', 8, 8, items=[proto(onnx.NodeProto, 'input: "x" input: "filters" output: "c_1" name: "conv_1" op_type: "Conv" attribute { name: "pads" ints: 1 ints: 1 ints: 1 ints: 1 type: INTS } domain: ""')])
    with model.edit('Change doc_string'):
        model.apply_step('set', [-1, 0], 'doc_string', items=['The stem'])
    with model.edit('Change attribute'):
        model.apply_step('splice', [-1, 1], 'attribute', 0, 0, items=[proto(onnx.AttributeProto, 'name: "epsilon" f: 0.25 type: FLOAT')])
    with model.edit('Change node'):
        model.apply_step('reorder', [-1], 'node', items=[8, 0, 1, 2, 3, 4, 5, 6, 7])
