"""Writes each idiom as PyTorch's two exporters spell it. An output is named after the idiom that ends in it.

pip install torch onnx onnxscript; python from_torch.py
"""

import math
from pathlib import Path

import onnx
import torch
from torch import nn
from torch.nn import functional

HERE = Path(__file__).parent
TOKENS, HEADS, PICTURE = ("batch", "length", 8), ("batch", 4, "length", 8), ("batch", 8, 5, 6)
MASK, ANGLES = ("batch", 1, "length", "length"), ("batch", 1, "length", 8)
SIZES = {"batch": 2, "length": 3}


class Case(nn.Module):
    def __init__(self, compute, *parts):
        super().__init__()
        self.compute, self.parts = compute, nn.ModuleList(parts)
        self.w, self.b = nn.Parameter(torch.empty(8)), nn.Parameter(torch.empty(8))

    def forward(self, *inputs):
        return self.compute(self, *inputs)


def plain(compute):
    return Case(lambda self, *inputs: compute(*inputs))


def channels_first(self, x):
    mean = x.mean(1, keepdim=True)
    variance = (x - mean).pow(2).mean(1, keepdim=True)
    return self.w[:, None, None] * ((x - mean) / torch.sqrt(variance + 1e-6)) + self.b[:, None, None]


def with_var(self, x):
    return (x - x.mean(-1, keepdim=True)) * torch.rsqrt(x.var(-1, unbiased=False, keepdim=True) + 1e-5) * self.w


def llama_norm(self, x):
    wide = x.float()
    return self.w.to(x.dtype) * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def rotate_halves(x, cos, sin):
    half = x.shape[-1] // 2
    return x * cos + torch.cat((-x[..., half:], x[..., :half]), -1) * sin


def rotate_chunks(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-second, first), -1) * sin


def rotate_pairs(x, cos, sin):
    return x * cos + torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2) * sin


def rotate_apart(x, cos, sin):
    first, second = x.chunk(2, -1)
    return torch.cat((first * cos - second * sin, second * cos + first * sin), -1)


def repeat_heads(x):
    batch, heads, length, size = x.shape
    return x[:, :, None, :, :].expand(batch, heads, 3, length, size).reshape(batch, heads * 3, length, size)


def excite(self, x):
    return x * self.parts[0](x.mean((2, 3), keepdim=True))


def excite_pooled(self, x):
    return self.parts[0](functional.adaptive_avg_pool2d(x, 1)) * x


def excite_linear(self, x):
    batch, channels = x.shape[:2]
    squeezed = functional.adaptive_avg_pool2d(x, 1).view(batch, channels)
    return x * self.parts[0](squeezed).view(batch, channels, 1, 1).expand_as(x)


def convolutions(activation, gate):
    return nn.Sequential(nn.Conv2d(8, 2, 1), activation, nn.Conv2d(2, 8, 1), gate)


def cases(opset, dynamo):
    """Each is a name, a module and the shapes of its inputs."""
    root, attend = math.sqrt(2 / math.pi), functional.scaled_dot_product_attention
    yield "LayerNorm.module", nn.LayerNorm(8), TOKENS
    yield "LayerNorm.bare", nn.LayerNorm(8, elementwise_affine=False), TOKENS
    yield "LayerNorm.two_axes", nn.LayerNorm((5, 6), eps=1e-3, bias=False), PICTURE
    yield "LayerNorm.channels_first", Case(channels_first), PICTURE
    yield "LayerNorm.var", Case(with_var), TOKENS
    yield "RMSNorm.llama", Case(llama_norm), TOKENS
    yield "RMSNorm.half", Case(lambda self, x: llama_norm(self, x.half())), TOKENS
    yield "RMSNorm.divided", plain(lambda x: x / torch.sqrt((x * x).mean(-1, keepdim=True) + 1e-5)), TOKENS
    if dynamo:
        yield "RMSNorm.module", nn.RMSNorm(8, eps=1e-5), TOKENS
    yield "L2Norm.normalize", plain(lambda x: functional.normalize(x, dim=-1)), TOKENS
    yield "L2Norm.norm", plain(lambda x: x / x.norm(dim=1, keepdim=True)), PICTURE
    yield "Gelu.module", nn.GELU(), TOKENS
    yield "Gelu.bert", plain(lambda x: x * 0.5 * (1 + torch.erf(x / math.sqrt(2)))), TOKENS
    yield "TanhGelu.module", nn.GELU("tanh"), TOKENS
    yield "TanhGelu.gpt2", plain(lambda x: 0.5 * x * (1 + torch.tanh(root * (x + 0.044715 * x**3)))), TOKENS
    yield "TanhGelu.fast", plain(lambda x: 0.5 * x * (1 + torch.tanh(x * root * (1 + 0.044715 * x * x)))), TOKENS
    yield "SiLU.module", nn.SiLU(), TOKENS
    yield "HardSwish.module", nn.Hardswish(), TOKENS
    yield "HardSwish.relu6", plain(lambda x: x * functional.relu6(x + 3) / 6), TOKENS
    yield "HardSwish.gate", plain(lambda x: x * functional.hardsigmoid(x)), TOKENS
    yield "Mish.module", nn.Mish(), TOKENS
    yield "Mish.parts", plain(lambda x: x * functional.softplus(x).tanh()), TOKENS
    yield "Linear.tokens", nn.Linear(8, 5), TOKENS
    yield "Linear.rows", nn.Linear(8, 5), ("batch", 8)
    yield "Linear.unbiased", nn.Linear(8, 5, bias=False), TOKENS
    yield "Rotary.halves", plain(rotate_halves), HEADS, ANGLES, ANGLES
    yield "Rotary.chunks", plain(rotate_chunks), HEADS, ANGLES, ANGLES
    yield "Rotary.pairs", plain(rotate_pairs), HEADS, ANGLES, ANGLES
    yield "Rotary.apart", plain(rotate_apart), HEADS, (*ANGLES[:3], 4), (*ANGLES[:3], 4)
    yield "RepeatKV.expand", plain(repeat_heads), HEADS
    yield "RepeatKV.interleave", plain(lambda x: x.repeat_interleave(3, 1)), HEADS
    yield (
        "Attention.divided",
        plain(lambda q, k, v: (q @ k.transpose(2, 3) / math.sqrt(8)).softmax(-1) @ v),
        HEADS,
        HEADS,
        HEADS,
    )
    yield "Attention.timm", plain(lambda q, k, v: ((q * 0.25) @ k.transpose(2, 3)).softmax(-1) @ v), *[HEADS] * 3
    masked = plain(lambda q, k, v, mask: (q @ k.transpose(2, 3) * 0.25 + mask).softmax(-1, torch.float32) @ v)
    yield "Attention.masked", masked, HEADS, HEADS, HEADS, MASK
    filled = plain(lambda q, k, v, m: (q @ k.transpose(2, 3) * 0.25).masked_fill(m > 9, -math.inf).softmax(-1) @ v)
    yield "Attention.filled", filled, HEADS, HEADS, HEADS, MASK
    if opset >= 14:
        yield "Attention.sdpa", plain(attend), HEADS, HEADS, HEADS
        yield "Attention.sdpa_mask", plain(attend), HEADS, HEADS, HEADS, MASK
        yield "Attention.sdpa_flags", plain(lambda q, k, v, m: attend(q, k, v, m > 0.2)), HEADS, HEADS, HEADS, MASK
        yield "Attention.sdpa_causal", plain(lambda *qkv: attend(*qkv, is_causal=True, scale=0.3)), *[HEADS] * 3
    yield "SqueezeExcitation.timm", Case(excite, convolutions(nn.SiLU(), nn.Sigmoid())), PICTURE
    yield "SqueezeExcitation.torchvision", Case(excite_pooled, convolutions(nn.ReLU(), nn.Hardsigmoid())), PICTURE
    dense = nn.Sequential(nn.Linear(8, 2, bias=False), nn.ReLU(), nn.Linear(2, 8), nn.Sigmoid())
    yield "SqueezeExcitation.senet", Case(excite_linear, dense), PICTURE


class Together(nn.Module):
    def __init__(self, listed):
        super().__init__()
        self.cases, self.counts = nn.ModuleList(each[1] for each in listed), [len(each) - 2 for each in listed]

    def forward(self, *inputs):
        rest = iter(inputs)
        return tuple(case(*[next(rest) for _ in range(n)]) for case, n in zip(self.cases, self.counts, strict=True))


def export(opset, dynamo, is_dynamic):
    torch.manual_seed(0)
    listed = list(cases(opset, dynamo))
    module = Together(listed).eval()
    for parameter in module.parameters():
        nn.init.uniform_(parameter, -1, 1)
    shapes = {f"{name}.x{k}": shape for name, _, *given in listed for k, shape in enumerate(given)}
    axes = {name: {k: size for k, size in enumerate(shape) if size in SIZES} for name, shape in shapes.items()}
    options = {"dynamic_shapes": (tuple(axes.values()),)} if dynamo else {"dynamic_axes": axes}
    path = HERE / f"{'dynamo' if dynamo else 'torchscript'}-{opset}.onnx"
    torch.onnx.export(
        module,
        tuple(torch.rand([SIZES.get(size, size) for size in shape]) for shape in shapes.values()),
        path,
        input_names=list(shapes),
        output_names=[each[0] for each in listed],
        opset_version=opset,
        dynamo=dynamo,
        external_data=False,
        **(options if is_dynamic else {}),
    )
    model = onnx.load(path)
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.value_info):
        part.ClearField("metadata_props")  # stack traces, with this machine's paths
    onnx.save(model, path)


if __name__ == "__main__":
    for settings in [(11, False, False), (14, False, True), (20, False, True), (18, True, True), (23, True, False)]:
        export(*settings)
