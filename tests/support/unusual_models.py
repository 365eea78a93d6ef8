"""Small models that onnxlens would have written in another way."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from support import editing


def quirky():
    """Spells everything in a way that onnxlens would not."""
    proto = editing.proto(
        """g (float[batch,past,4] p, float[4] w, float[batch,seq,4] x, float[batch,total] mask, bool c)
          => (float[batch,total,4] y, float[rows,4] z, float[1,2] pooled)
          <float[4] w = {1, 2, 3, 4}, int64[2] flat = {-1, 4}, float[batch,total,4] y, float[batch,total,4] s,
           float[7,7] stale, float[batch,total,4] own> {
          [join] y = Concat<axis = 1>(p, x)
          [twin] s = Mul(y, w)
          [twin] limited = Clip(s, "", "")
          stale = Reshape(limited, flat)
          own = com.example.Own<level = 3, sizes: ints = []>(s)
          call = local.Scale<gain = 2.0>(own)
          [choose] picked = If(c) <
            then_branch = yes () => (float[batch,total,4] u) { u = Softmax<axis = 1>(call) },
            else_branch = no () => (float[batch,total,4] v) { k = Constant<value_floats = [1.0]>() v = Add(s, k) }>
          shape = Constant<value = int64[2] named {-1, 4}>()
          z = Reshape(picked, shape)
          product = MatMul(z, typed)
          sums = ReduceSum<keepdims = 1, noop_with_empty_axes = 0>(product)
          pooled = Add(sums, sparse)
          labels = Gather(words, shape) }
        <domain: "local", opset_import: ["": 18]>
        Scale <gain> (i) => (o) { g = Constant<value_float: float = @gain>()  o = Mul(i, g) }""",
        imports=', "local": 1, "com.example": 1',
    )
    graph, floats = proto.graph, np.arange(1200, dtype=np.float32)
    graph.initializer.append(helper.make_tensor("typed", TensorProto.FLOAT, [4, 300], floats))
    graph.initializer.append(helper.make_tensor("words", TensorProto.STRING, [5], [b"a", b"b", b"c", b"d", b"e"]))
    graph.initializer.append(numpy_helper.from_array(floats, "outside"))
    graph.initializer.append(helper.make_tensor("half", TensorProto.FLOAT16, [2], [1, 2]))
    graph.initializer[0].doc_string, graph.initializer[1].doc_string = "a default", ""
    values, places = numpy_helper.from_array(floats[1:2], "sparse"), numpy_helper.from_array(np.array([1]))
    graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [1, 2]))
    graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    graph.output[1].type.tensor_type.shape.dim[0].dim_value = -1
    graph.output[2].type.tensor_type.ClearField("shape")
    graph.output.add(name="labels")
    graph.output[0].doc_string, graph.node[0].doc_string, graph.node[1].domain = "joined", "", "ai.onnx"
    graph.node[0].attribute[0].doc_string = "along time"
    proto.producer_name, proto.model_version = "", 0
    proto.opset_import[0].ClearField("domain")
    for key, value in (("first", None), ("second", "2"), ("third", "")):
        proto.metadata_props.add(key=key, value=value)
    return proto


def early():
    """Every weight is an input too, and the input that is fed stands between them."""
    text = """g (float[2,2] w, float[1,2] x, float[2] b, float[1,2] more) => (float[1,2] y)
      <float[2,2] w = {1, 2, 3, 4}, float[2] b = {1, 2}> {
      a = Gemm<transB = 1, alpha = 0.5>(x, w, b) y = Add(a, more) }"""
    return editing.proto(text, opset=8, ir=3)


def broken():
    text = """g (float[N,4] x) => (float[rows,8] y, float[N] lost) <float[N,8] a> {
      a = Concat<axis = 5>(x, x)  t = Transpose<perm = [0, 1]>(a)  y = Softmax<axis = 1>(t) }"""
    return editing.proto(text)
