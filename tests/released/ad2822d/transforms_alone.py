"""Edits made with onnxlens (script format 1). To repeat them:

model = onnxlens.load("original.onnx")
apply(model)
model.save("edited.onnx")
"""

import onnxlens
import zlib


def expect(model, digest):
    """Later lines go by position, so they must find the graph that the transform gave when they were written."""
    outline = [[(node.op_type, *node.outputs) for node in model.nodes], list(model.initializers)]
    if zlib.crc32(ascii(outline).encode()) != digest:
        raise onnxlens.EditError("The transform gave another graph than when this script was written.")


def apply(model):
    onnxlens.make_dynamic(model, 'batch', axis=0, verify=False)
    expect(model, 914113706)
    onnxlens.simplify(model, passes=['constants', 'branches', 'noops', 'patterns', 'common', 'duplicates', 'dead', 'functions'])
    expect(model, 4285175544)
    with model.edit('Change doc_string'):
        model.apply_step('set', [-1, 0], 'doc_string', items=['The stem'])
    onnxlens.convert_opset(model, 21)
    onnxlens.convert_precision(model, 'int8', verify=False)
    onnxlens.convert_precision(model, 'fp16', keep=[model.node('softmax')], verify=False)
    onnxlens.set_dims(model, {'batch': 2})
    onnxlens.cut(model, outputs=['b'])
