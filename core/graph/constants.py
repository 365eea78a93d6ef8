"""Values that are known without running: initializers and the outputs of Constant nodes."""

from onnx import AttributeProto, TensorProto, helper

from onnxlens.core.errors import LoadError
from onnxlens.core.graph.elements import element_name
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.tensors import Tensor, TensorStore


def is_constant(node: GraphNode) -> bool:
    return node.op_type == "Constant" and not node.domain


def constant_tensor(node: GraphNode) -> Tensor | None:
    """What a Constant holds, in whichever attribute. None for other nodes, and for a function's `ref_attr_name`."""
    if not is_constant(node) or len(node.proto.attribute) != 1:
        return None
    return attribute_tensor(node.proto.attribute[0], node.scope.index.store)


def attribute_tensor(attribute: AttributeProto, store: TensorStore) -> Tensor | None:
    """The tensor that one of Constant's attributes stands for."""
    if attribute.ref_attr_name:
        return None
    match attribute.name:
        case "value" if attribute.HasField("t"):
            return store.tensor(attribute.t)
        case "sparse_value" if attribute.HasField("sparse_tensor"):
            return store.tensor(attribute.sparse_tensor)
        case "value_int":
            proto = helper.make_tensor("", TensorProto.INT64, [], [attribute.i])
        case "value_ints":
            proto = TensorProto(data_type=TensorProto.INT64, dims=[len(attribute.ints)], int64_data=attribute.ints)
        case "value_float":
            proto = helper.make_tensor("", TensorProto.FLOAT, [], [attribute.f])
        case "value_floats":
            proto = TensorProto(data_type=TensorProto.FLOAT, dims=[len(attribute.floats)], float_data=attribute.floats)
        case "value_string":
            proto = TensorProto(data_type=TensorProto.STRING, string_data=[attribute.s])
        case "value_strings":
            strings = attribute.strings
            proto = TensorProto(data_type=TensorProto.STRING, dims=[len(strings)], string_data=strings)
        case _:
            return None
    return store.tensor(proto)


def find_stored(scope: Scope, name: str) -> Tensor | None:
    """What the file holds for `name`, to show or edit: an initializer, a Constant or an input's default."""
    home = scope.home(name)
    if home is None:
        return None
    producer = home.producer(name)
    return constant_tensor(producer) if producer else home.initializer(name)


def can_be_fed(home: Scope, name: str) -> bool:
    """Whether a run may give this value of `home`. Before IR version 4, every weight had to be listed as an input."""
    if name not in home.inputs:
        return False
    return home.owner is not None or home.index.proto.ir_version >= 4 or not home.has_initializer(name)


def defaulted_inputs(scope: Scope) -> list[str]:
    """The initializers that are only the defaults of inputs."""
    return [name for name in scope.initializers if can_be_fed(scope, name)]


def find_constant(scope: Scope, name: str) -> Tensor | None:
    """The stored tensor, if it is readable and the same in every run. An input's default is not."""
    home = scope.home(name) if name else None
    if home is None or can_be_fed(home, name):
        return None
    tensor = find_stored(home, name)
    return None if tensor is None or tensor.fault() else tensor


def find_weight(scope: Scope, name: str) -> Tensor | None:
    """An initializer, or a Constant that is no mere shape or scalar: several floats, or more than 64 of anything."""
    tensor, home = find_stored(scope, name), scope.home(name)
    if tensor is None or home is None:
        return None
    least = 0 if home.has_initializer(name) else 1 if "float" in element_name(tensor.element) else 64
    return tensor if tensor.size > least else None


def same_elements(a: Tensor, b: Tensor) -> bool:
    """Whether both are readable and hold the same bits, however they store them. It stops at the first difference."""
    if a.type != b.type or a.fault() or b.fault():
        return False
    start, step = 0, 1024
    try:
        while start < a.size:
            x, y = (each.elements(start, start + step) for each in (a, b))
            if x.tolist() != y.tolist() if x.dtype == object else x.tobytes() != y.tobytes():
                return False
            start, step = start + step, min(8 * step, 2**20)
    except LoadError:
        return False
    return True
