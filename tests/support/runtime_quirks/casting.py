"""Casts."""

import ml_dtypes
from onnx import TensorProto

from onnxlens.core.operators.usage import allowed_types
from support.runtime_quirks import quirk


@quirk("Cast CastLike", "runtime shape")
def float8_as_bytes(case):
    """Its Python interface hands back a tensor of float8e4m3fn as uint8."""
    if case.op_type == "Cast":
        return case.attribute("to") == TensorProto.FLOAT8E4M3FN
    return case.inputs[1].dtype == ml_dtypes.float8_e4m3fn


@quirk("Cast CastLike", "runtime shape")
def saturate_that_is_no_flag(case):
    """It must be 0 or 1. With any other number, the output is memory that was never written."""
    return case.attribute("saturate", 1) not in (0, 1)


@quirk("Cast", "runtime runs it")
def type_of_a_later_opset(case):
    """It does not hold the output to the types of the node's own opset."""
    allowed = {each.element for each in allowed_types(case.schema, case.schema.outputs[0].type)}
    return case.attribute("to") in set(TensorProto.DataType.values()) - allowed
