"""Each of ONNX's operators alone, at each of its versions and with other element types."""

import ml_dtypes
import numpy as np
import onnx
from onnx import helper

import onnxlens
from onnxlens.core.graph.protos import lowest_ir_version
from support import node_cases

TYPES = (np.float32, np.float16, np.float64, ml_dtypes.bfloat16, np.int64, np.int32, np.int8, np.uint8, np.bool_)


def one_node_models(folder):
    """The paths of those that are valid."""
    firsts = {}
    for case in node_cases.all_conformance_cases():
        if len(case.model.graph.node) == 1 and "expanded" not in case.name:
            firsts.setdefault(case.model.graph.node[0].op_type, case.model)
    for name, original in sorted(firsts.items()):
        domain = original.graph.node[0].domain
        history = [
            each for each in onnx.defs.get_all_schemas_with_history() if (each.domain, each.name) == (domain, name)
        ]
        versions = {each.since_version for each in history}
        # Whether a definition holds depends on the very opset.
        is_defined = any(each.has_function or each.has_context_dependent_function for each in history)
        others = range(13, onnx.defs.onnx_opset_version() + 1) if is_defined else (19, 24)
        for opset in sorted(versions | {version for version in others if not domain and version > min(versions)}):
            for dtype in TYPES:
                proto = _variant(original, domain, opset, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
                if proto and not node_cases.errors(onnxlens.load(proto)):
                    onnx.save(proto, path := folder / f"{name}-{opset}-{np.dtype(dtype).name}.onnx")
                    yield path


def _variant(original, domain, opset, element):
    proto = onnx.ModelProto()
    proto.CopyFrom(original)
    inputs = [each.type.tensor_type for each in proto.graph.input if each.type.HasField("tensor_type")]
    if not inputs and element != onnx.TensorProto.FLOAT:
        return None
    for each in [each for each in inputs if each.elem_type == inputs[0].elem_type]:
        each.elem_type = element
    for output in proto.graph.output:
        output.ClearField("type")
    del proto.opset_import[:]
    proto.opset_import.extend(helper.make_opsetid(*each) for each in {"": 17, domain: opset}.items())
    proto.ir_version = max(8, lowest_ir_version(proto.opset_import))
    return proto
