"""Train the bundled example, assets/example.onnx: a small network that tells four shapes apart.

It draws its own training pictures, so the model owes nothing to anyone's data. The convolutions are fixed edge
filters and seeded random ones; the classifier on top is fitted by gradient descent.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

SIZE = 16
CLASSES = ["square", "ring", "plus", "cross"]
random = np.random.default_rng(0)


def draw(shape):
    y, x = np.mgrid[:SIZE, :SIZE] - random.uniform(6, 9, (2, 1, 1))
    radius = random.uniform(3.5, 6)
    reach = np.maximum(abs(x), abs(y))
    distance = {
        "square": abs(reach - radius),
        "ring": abs(np.hypot(x, y) - radius),
        "plus": np.where(reach < radius, np.minimum(abs(x), abs(y)), 9),
        "cross": np.where(reach < radius, abs(abs(x) - abs(y)) / 1.4, 9),
    }[shape]
    return np.clip(1.2 - distance, 0, 1) + random.normal(0, 0.05, (SIZE, SIZE))


def pictures(count):
    labels = random.integers(len(CLASSES), size=count)
    return np.array([[draw(CLASSES[label])] for label in labels], np.float32), labels


def build(weights):
    def node(op_type, name, inputs, output=None, **attributes):
        return helper.make_node(op_type, inputs, [output or f"{name}_output"], name, **attributes)

    same = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}
    nodes = [
        node("Conv", "stem_conv", ["image", "stem.weight", "stem.bias"], **same),
        node("Relu", "stem_relu", ["stem_conv_output"]),
        node("MaxPool", "stem_pool", ["stem_relu_output"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", "block_conv", ["stem_pool_output", "block.weight", "block.bias"], **same),
        node("Relu", "block_relu", ["block_conv_output"]),
        node("Add", "block_add", ["stem_pool_output", "block_relu_output"]),
        node("AveragePool", "head_pool", ["block_add_output"], kernel_shape=[4, 4], strides=[2, 2]),
        node("Flatten", "head_flatten", ["head_pool_output"], "features", axis=1),
        node("Gemm", "head_linear", ["features", "head.weight", "head.bias"], "logits", transB=1),
        node("Softmax", "head_softmax", ["logits"], "probabilities", axis=1),
    ]
    graph = helper.make_graph(
        nodes,
        "shapes",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 1, SIZE, SIZE])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["batch", len(CLASSES)])],
        [numpy_helper.from_array(array.astype(np.float32), name) for name, array in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    model.producer_name = "onnxlens"
    model.doc_string = "Tells a square, a ring, a plus and a cross apart in a 16×16 grey picture."
    helper.set_model_props(model, {"classes": ", ".join(CLASSES)})
    return model


def main():
    y, x = np.mgrid[-1:2, -1:2]
    angles = np.arange(8) * np.pi / 4
    weights = {
        "stem.weight": np.array([[(x * np.cos(angle) + y * np.sin(angle)) / 3] for angle in angles]),
        "stem.bias": np.full(8, -0.2),
        "block.weight": random.normal(0, 0.2, (8, 8, 3, 3)),
        "block.bias": np.zeros(8),
        "head.weight": np.zeros((len(CLASSES), 72)),
        "head.bias": np.zeros(len(CLASSES)),
    }
    images, labels = pictures(800)
    (features,) = ReferenceEvaluator(build(weights)).run(["features"], {"image": images})
    for _ in range(2000):
        scores = np.exp(features @ weights["head.weight"].T + weights["head.bias"])
        error = (scores / scores.sum(1, keepdims=True) - np.eye(len(CLASSES))[labels]) / len(labels)
        weights["head.weight"] -= 0.3 * error.T @ features
        weights["head.bias"] -= 0.3 * error.sum(0)
    model = build(weights)
    onnx.checker.check_model(model, full_check=True)
    images, labels = pictures(200)
    (probabilities,) = ReferenceEvaluator(model).run(None, {"image": images})
    print(f"Right on {np.mean(probabilities.argmax(1) == labels):.1%} of 200 new pictures")
    onnx.save(model, Path(__file__).parent.parent / "assets" / "example.onnx")


if __name__ == "__main__":
    main()
