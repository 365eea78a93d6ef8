"""Inferred types set against a run in ONNX Runtime."""

import numpy as np
import onnxruntime

from onnxlens.core.document.model import document_of


def session(proto):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(proto.SerializeToString(), options, providers=["CPUExecutionProvider"])


def run_all(model, inputs):
    """Every value of the main graph."""
    proto = model.to_proto()
    declared = {output.name for output in proto.graph.output}
    for name in [name for node in proto.graph.node for name in node.output if name and name not in declared]:
        proto.graph.output.add(name=name)
    return dict(zip((output.name for output in proto.graph.output), session(proto).run(None, inputs), strict=True))


def contradictions(model, inputs, real):
    """Expressions are evaluated as the Python that they claim to be."""
    sizes = {
        dim: size
        for value in model.inputs
        for dim, size in zip(value.shape or (), getattr(inputs[value.name], "shape", ()), strict=False)
        if isinstance(dim, str)
    }
    found = []
    for name, array in real.items():
        value = model.value(name)
        if not isinstance(array, np.ndarray):
            continue
        if value.dtype is not None and value.dtype != array.dtype:
            found.append((name, value.dtype, array.dtype))
        if value.shape is not None:
            shape = [_evaluate(dim, sizes) for dim in value.shape]
            if len(shape) != array.ndim or any(a not in (None, b) for a, b in zip(shape, array.shape, strict=True)):
                found.append((name, value.shape, array.shape))
    return found


def _evaluate(dim, sizes):
    if not isinstance(dim, str) or dim in sizes:
        return sizes.get(dim, dim)
    for name, size in sizes.items():
        dim = dim if name.isidentifier() else dim.replace(f"({name})", str(size))
    try:
        return eval(
            dim, {"min": min, "max": max, "broadcast": lambda *n: np.broadcast_shapes(*n)[0], "__builtins__": {}}, sizes
        )
    except NameError:  # a name that the file declares for something that cannot be inferred
        return None


def coverage(model):
    """The shares of node outputs that have a type and a rank, and that have every dimension too."""
    document = document_of(model)
    types = [
        document.checker.type_of(node.scope, name)
        for node in document.index.nodes.values()
        for name in node.outputs
        if name
    ]
    ranked = [each for each in types if each.element and each.shape is not None]
    return len(ranked) / len(types), sum(None not in each.shape for each in ranked) / len(types)
