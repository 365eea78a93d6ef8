"""Tiny PyTorch models of five architectures and their exports. Import it only where PyTorch is."""

import contextlib
import io
import warnings

import torch
import transformers
from torch import nn


class Block(nn.Module):
    """As torchvision writes it: one activation called twice, and all that can be done in place."""

    def __init__(self, width):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        out = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        out += x
        return self.relu(out)


class ResNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU())
        self.layer1 = nn.Sequential(Block(8), Block(8))
        self.pool, self.fc = nn.AdaptiveAvgPool2d(1), nn.Linear(8, 5)

    def forward(self, x):
        return self.fc(self.pool(self.layer1(self.stem(x))).flatten(1))


class Recurrent(nn.Module):
    """A convolution over time, an LSTM, and heads in a container that is never called."""

    def __init__(self):
        super().__init__()
        self.conv, self.act, self.norm = nn.Conv1d(4, 8, 3), nn.Tanh(), nn.LayerNorm(8)
        self.lstm = nn.LSTM(8, 8, batch_first=True)
        self.heads = nn.ModuleDict({"speech": nn.Linear(8, 2), "noise": nn.Linear(8, 2)})

    def forward(self, sound):
        steps, _ = self.lstm(self.norm(self.act(self.conv(sound)).transpose(1, 2)))
        return self.heads["speech"](steps), self.heads["noise"](steps)


_SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}


def _vit():
    config = transformers.ViTConfig(image_size=8, patch_size=4, **_SIZES)
    return transformers.ViTForImageClassification(config), {"pixel_values": torch.randn(2, 3, 8, 8)}


def _words():
    """As many as a head is wide, so that shapes alone do not tell a tensor from its transpose."""
    return {"input_ids": torch.randint(50, (2, 8)), "attention_mask": torch.tensor([[1] * 8, [1] * 6 + [0] * 2])}


def _bert():
    return transformers.BertModel(transformers.BertConfig(vocab_size=50, **_SIZES)), _words()


def _llama():
    config = transformers.LlamaConfig(vocab_size=50, num_key_value_heads=1, use_cache=False, **_SIZES)
    return transformers.LlamaForCausalLM(config), _words()


ARCHITECTURES = {
    "resnet": lambda: (ResNet(), {"image": torch.randn(2, 3, 8, 8)}),
    "lstm": lambda: (Recurrent(), {"sound": torch.randn(2, 4, 7)}),
    "vit": _vit,
    "bert": _bert,
    "llama": _llama,
}


def tiny(name):
    """A module and its inputs, the same each time. No two weights are equal, or an exporter would merge them."""
    torch.manual_seed(0)
    module, inputs = ARCHITECTURES[name]()
    with torch.no_grad():
        for each in module.parameters():
            each += 0.2 * torch.randn_like(each)
        for each in module.modules():
            if isinstance(each, nn.BatchNorm2d):
                each.running_mean.normal_(0, 0.2)
                each.running_var.uniform_(0.5, 2)
    return module.eval(), {name: each.numpy() for name, each in inputs.items()}


def export(module, inputs, path, exporter):
    """`exporter` is 'legacy' or 'dynamo'."""
    example = tuple(map(torch.from_numpy, inputs.values()))
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        if exporter == "legacy":
            whole = _Wrapper(module) if isinstance(module, transformers.PreTrainedModel) else module
            torch.onnx.export(whole, example, path, dynamo=False, input_names=list(inputs))
        else:
            torch.onnx.export(module, example, path, dynamo=True, input_names=list(inputs), external_data=False)
    return path


class _Wrapper(nn.Module):
    """The TorchScript exporter passes every default by position, which transformers' models do not all take."""

    def __init__(self, whole):
        super().__init__()
        self.whole = whole
        self.train(whole.training)

    def forward(self, *inputs):
        found = self.whole(*inputs)
        return found.to_tuple() if hasattr(found, "to_tuple") else found
