"""Small models and raw wire bytes for the tests of reading and writing."""

import numpy as np
import onnx
import onnxruntime
from onnx import ModelProto, TensorProto, helper, numpy_helper

from onnxlens.core.graph.wire import header

WIDTH = 32  # a weight is 4,096 bytes: large enough to stay on disk


def weight(number, width=WIDTH):
    return np.random.default_rng(number).standard_normal((width, width)).astype(np.float32)


def chain(count=3, width=WIDTH, seed=0):
    """x → MatMul with w0, w1, … → LeakyRelu 'act' → y."""
    nodes = [
        helper.make_node("MatMul", [f"h{k}" if k else "x", f"w{k}"], [f"h{k + 1}"], f"mm{k}") for k in range(count)
    ]
    nodes.append(helper.make_node("LeakyRelu", [f"h{count}"], ["y"], "act", alpha=0.25))
    weights = [numpy_helper.from_array(weight(seed + k, width), f"w{k}") for k in range(count)]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width]) for name in "xy")
    graph = helper.make_graph(nodes, "chain", [x], [y], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def holding(*tensors):
    """A model that is nothing but these initializers."""
    model = ModelProto(ir_version=10, opset_import=[helper.make_opsetid("", 21)])
    model.graph.name = "weights"
    for tensor in tensors:
        is_dense = isinstance(tensor, TensorProto)
        (model.graph.initializer if is_dense else model.graph.sparse_initializer).append(tensor)
    return model


def write(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def write_external(model, path, location="weights.bin", **options):
    """As onnx itself writes external data."""
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, location=location, **options)
    return path


def referring(location, dims=(WIDTH, WIDTH), name="w0", **keys):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=dims, data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, **keys}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def references(path):
    """Of each external initializer of a saved model: its keys and values."""
    tensors = onnx.load(path, load_external_data=False).graph.initializer
    return {t.name: {e.key: e.value for e in t.external_data} for t in tensors if t.data_location}


def weights_by_onnx(path):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}


def run_by_onnxruntime(model):
    """A chain's output, from a path or a proto."""
    source = model.SerializeToString() if isinstance(model, ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, providers=["CPUExecutionProvider"])
    return session.run(None, {"x": np.ones((1, session.get_inputs()[0].shape[1]), np.float32)})[0]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def field(number, *parts):
    """A length-delimited field."""
    data = b"".join(part if isinstance(part, bytes) else part.SerializeToString() for part in parts)
    return header(number, len(data)) + data


def nested_ifs(depth):
    """Ifs 'if0', 'if1', … each in the then-branch of the one before. The innermost branch has a Constant 'deepest'."""
    model = ModelProto(ir_version=8, opset_import=[helper.make_opsetid("", 17)])
    graph = model.graph
    graph.input.append(helper.make_tensor_value_info("c", TensorProto.BOOL, []))
    graph.initializer.append(numpy_helper.from_array(weight(0), "w"))

    def returning(graph, name):
        graph.name = f"graph_{name}"
        graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [WIDTH, WIDTH]))
        return graph

    for k in range(depth):
        node = returning(graph, f"y{k}").node.add(op_type="If", name=f"if{k}", input=["c"], output=[f"y{k}"])
        other = returning(node.attribute.add(name="else_branch", type=onnx.AttributeProto.GRAPH).g, f"e{k}")
        other.node.add(op_type="Identity", input=["w"], output=[f"e{k}"])
        graph = node.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
    deepest = helper.make_node("Constant", [], ["z"], "deepest", value=numpy_helper.from_array(weight(1)))
    returning(graph, "z").node.append(deepest)
    return model
