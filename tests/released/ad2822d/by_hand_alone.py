"""Edits made with onnxlens (script format 1). To repeat them:

model = onnxlens.load("original.onnx")
apply(model)
model.save("edited.onnx")
"""

import base64
import io
import numpy as np
import onnx
from google.protobuf import text_format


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
    arrays = dict(np.load(io.BytesIO(base64.b64decode(ARRAYS))))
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


ARRAYS = """
UEsDBC0AAAAIAAAAIQDuBF0f//////////8LABQAYXJyYXlfMC5ucHkBABAAAAUAAAAAAABlAgAA
AAAAAJ1TO2gbQRTcgAoTXKhw4cLFFQIpcIUgV4hEt1whggvFXJGAA4ZIRDIqRHxIIhjiwJUuDWlU
qnSpUhDfojKly5QqU6p0mZm8gfQReuzt7vvNvNnvZ+/f5h+euS/ua3M0nn+aNV9Fze5l0oyj5uXV
bDEbfv54NRuNef5mOJ2PcT6fDIsx9q1OHCVx9BL/F3H0LfqP33Pn2t6529S58rVz+8q5n7BpcO4C
dg1rwSL4LOGTY+Uvx3eB79+Mg626zu1gFzyrzP+ed4gdYJ9gv8V9gX1NcazL3O9gHW+1mOcc6yNi
sgfkwZrDFsFy9WA3wXJn8L3D6lgjtbwFfLeIu8H3CWwBK3G2wf1IGGL2gvUxNf8M+y4xYr9TX8xd
igv24B7srueNF+Is4bPE3RrndfWxqcwvS42n+8r6IgfryuKfsB7C9xfrwybBMLNeyxveOnvEeoDz
I2890mck7MzLmom426G/U2++xMX8B95yu9Ry/uUkGA/knLWJue+Nb65rYTzRnAbKcVeZRvrBdFKK
73P2Rn5gJXqYKLb8YXHkjvVYa6Uecs2C8+asiNkpD+PalfFPDHXxzbMdbI/Yp9S4Y23OoYH7U1gW
TFeF+iJPU87Wm2Z64oo8UhcNb/0SG3l0XYu91ZyoDfqwD2pxo7mR52NphnUYs5dOqIlVanwk0gm1
NtUbYn8N6ZW/hXJQM9Tatd4DuU3EdV94WGMgbmNxyv1S3NbJV2V4ibsT7E3WpLm99HQcDN9RsJhM
3Bx645jY2um/N1vTWxopH2dGP2ou09uIxGepd0VeqRdySb63miffBTG3pa1O+ANQSwECLQMtAAAA
CAAAACEA7gRdH2UCAAAABQAACwAAAAAAAAAAAAAAgAEAAAAAYXJyYXlfMC5ucHlQSwUGAAAAAAEA
AQA5AAAAogIAAAAA
"""
