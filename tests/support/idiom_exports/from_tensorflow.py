"""Writes each idiom as tf2onnx spells it. An output is named after the idiom that ends in it.

pip install tensorflow-cpu tf2onnx; python from_tensorflow.py
"""

from pathlib import Path

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from keras import layers

HERE = Path(__file__).parent
TOKENS, HEADS, PICTURE = (None, 3, 8), (None, 4, 3, 8), (None, 5, 6, 8)
MASK, ANGLES = (None, 1, 3, 3), (1, 1, 3, 8)
RANDOM = np.random.default_rng(0)


def weight(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def built(layer, shape):
    layer(tf.ones([size or 2 for size in shape]))
    layer.set_weights([weight(*each.shape) for each in layer.get_weights()])
    return layer


def moments(x):
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, weight(8), weight(8), 1e-12)


def rotate(x, cos, sin):
    first, second = tf.split(x, 2, -1)
    return x * cos + tf.concat([-second, first], -1) * sin


def attend(q, k, v, mask):
    return tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / 8**0.5 + mask) @ v


def excite(*parts):
    gate = built(keras.Sequential(parts), PICTURE)
    return lambda x: x * gate(x)


def cases():
    yield "LayerNorm.layer", built(layers.LayerNormalization(), TOKENS), TOKENS
    yield "LayerNorm.moments", moments, TOKENS
    yield "RMSNorm.t5", lambda x: x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), -1, True) + 1e-6) * weight(8), TOKENS
    yield "RMSNorm.layer", built(layers.RMSNormalization(), TOKENS), TOKENS
    yield "L2Norm.math", lambda x: tf.math.l2_normalize(x, -1), TOKENS
    yield "L2Norm.norm", lambda x: x / tf.norm(x, axis=-1, keepdims=True), TOKENS
    yield "Gelu.bert", lambda x: x * (0.5 * (1 + tf.math.erf(x / tf.sqrt(2.0)))), TOKENS  # tf.nn.gelu gives no ONNX
    yield "TanhGelu.nn", lambda x: tf.nn.gelu(x, True), TOKENS
    yield "SiLU.nn", tf.nn.silu, TOKENS
    yield "HardSwish.keras", keras.activations.hard_silu, TOKENS
    yield "HardSwish.mobilenet", lambda x: x * (tf.nn.relu6(x + 3) * (1 / 6)), TOKENS
    yield "Mish.keras", keras.activations.mish, TOKENS
    yield "Linear.tokens", built(layers.Dense(5), TOKENS), TOKENS
    yield "Linear.rows", built(layers.Dense(5), (None, 8)), (None, 8)
    yield "Linear.tensordot", lambda x: tf.tensordot(x, weight(8, 5), 1) + weight(5), TOKENS
    yield "Rotary.split", rotate, HEADS, ANGLES, ANGLES
    yield "RepeatKV.repeat", lambda x: tf.repeat(x, 3, 1), HEADS
    yield "Attention.matmul", attend, HEADS, HEADS, HEADS, MASK
    pooled = layers.GlobalAveragePooling2D(), layers.Reshape((1, 1, 8))
    convolved = layers.Conv2D(2, 1, activation="swish"), layers.Conv2D(8, 1, activation="sigmoid")
    yield "SqueezeExcitation.efficientnet", excite(*pooled, *convolved), PICTURE
    dense = layers.Dense(2, activation="relu"), layers.Dense(8, activation="sigmoid")
    yield "SqueezeExcitation.dense", excite(layers.GlobalAveragePooling2D(), *dense, layers.Reshape((1, 1, 8))), PICTURE


def export(opset):
    listed = list(cases())

    def together(*inputs):
        rest = iter(inputs)
        return {name: compute(*[next(rest) for _ in shapes]) for name, compute, *shapes in listed}

    specs = [tf.TensorSpec(shape, name=f"{name}.x{k}") for name, _, *given in listed for k, shape in enumerate(given)]
    model, _ = tf2onnx.convert.from_function(tf.function(together, autograph=False), specs, opset)
    for value in model.graph.input:
        if (first := value.type.tensor_type.shape.dim[0]).dim_param:
            first.dim_param = "batch"
    onnx.save(model, HERE / f"tf2onnx-{opset}.onnx")


if __name__ == "__main__":
    export(13)
    export(18)
