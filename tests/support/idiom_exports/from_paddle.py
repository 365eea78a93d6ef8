"""Writes each idiom as Paddle2ONNX spells it. An output is named after the idiom that ends in it.

pip install paddlepaddle paddle2onnx; python from_paddle.py
"""

import tempfile
from pathlib import Path

import onnx
import paddle
import paddle2onnx
from paddle import nn
from paddle.nn import functional

HERE = Path(__file__).parent
TOKENS, HEADS, PICTURE = (None, 3, 8), (None, 4, 3, 8), (None, 8, 5, 6)
MASK, ANGLES = (None, 1, 3, 3), (1, 1, 3, 8)


def rms_norm(x):
    return paddle.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * x * paddle.create_parameter([8], "float32")


def rotate(x, cos, sin):
    return x * cos + paddle.concat([-x[..., 4:], x[..., :4]], -1) * sin


def repeat_heads(x):
    return x.unsqueeze(2).tile([1, 1, 3, 1, 1]).reshape([0, 12, 3, 8])


def attend(q, k, v, mask):
    return functional.softmax(paddle.matmul(q * 8**-0.5, k, transpose_y=True) + mask) @ v


def excite(x):
    reduced = functional.relu(nn.Conv2D(8, 2, 1)(functional.adaptive_avg_pool2d(x, 1)))
    return x * functional.hardsigmoid(nn.Conv2D(2, 8, 1)(reduced), slope=0.2, offset=0.5)


def excite_linear(x):
    reduced = functional.relu(nn.Linear(8, 2)(functional.adaptive_avg_pool2d(x, 1).squeeze([2, 3])))
    return x * functional.sigmoid(nn.Linear(2, 8)(reduced)).unsqueeze([2, 3])


def cases():
    yield "LayerNorm.layer", nn.LayerNorm(8), TOKENS
    yield "RMSNorm.llama", rms_norm, TOKENS
    yield "L2Norm.normalize", lambda x: functional.normalize(x, axis=-1), TOKENS
    yield "Gelu.layer", nn.GELU(), TOKENS
    yield "SiLU.silu", nn.Silu(), TOKENS
    yield "SiLU.swish", nn.Swish(), TOKENS
    yield "HardSwish.layer", nn.Hardswish(), TOKENS
    yield "Mish.layer", nn.Mish(), TOKENS
    yield "Linear.layer", nn.Linear(8, 5), TOKENS
    yield "Rotary.halves", rotate, HEADS, ANGLES, ANGLES
    yield "RepeatKV.tile", repeat_heads, HEADS
    yield "Attention.matmul", attend, HEADS, HEADS, HEADS, MASK
    yield "SqueezeExcitation.mobilenet", excite, PICTURE
    yield "SqueezeExcitation.resnet", excite_linear, PICTURE


def export(opset, scratch):
    paddle.seed(0)
    nn.initializer.set_global_initializer(nn.initializer.Uniform(), nn.initializer.Uniform())
    inputs, outputs, executor = [], {}, paddle.static.Executor()
    with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
        for name, compute, *shapes in cases():
            given = [paddle.static.data(f"{name}.x{k}", shape) for k, shape in enumerate(shapes)]
            inputs += given
            outputs[name] = compute(*given)
        executor.run(paddle.static.default_startup_program())
        paddle.static.save_inference_model(f"{scratch}/model", inputs, list(outputs.values()), executor)
    path = HERE / f"paddle-{opset}.onnx"
    files = f"{scratch}/model.json", f"{scratch}/model.pdiparams"
    paddle2onnx.export(*files, str(path), opset, auto_upgrade_opset=False, optimize_tool="None")
    model = onnx.load(path)
    names = dict(zip([each.name for each in model.graph.output], outputs, strict=True))
    for node in model.graph.node:
        node.output[:] = [names.get(each, each) for each in node.output]
    for value in model.graph.output:
        value.name = names[value.name]
    for value in model.graph.input:
        if (first := value.type.tensor_type.shape.dim[0]).dim_param:
            first.dim_param = "batch"
    onnx.save(model, path)


if __name__ == "__main__":
    paddle.enable_static()
    with tempfile.TemporaryDirectory() as folder:
        export(13, folder)
        export(18, folder)
